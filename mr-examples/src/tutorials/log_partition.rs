//! Splits lines between two reducers with a partitioner.

use mr_core::Result;
use mr_core::cli::JobArgs;

/// Sort lines with a keyword into part-r-00000, and the rest into part-r-00001
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  mr log-partition mr-examples/data/urls.txt -o parts --keyword sina"
)]
pub struct Args {
    #[command(flatten)]
    common: JobArgs,
    /// The text to look for
    #[arg(long, value_name = "TEXT", default_value = "tipdm")]
    keyword: String,
}

/// Writes both part files, each sorted.
pub fn run(Args { common, keyword }: Args) -> Result<()> {
    common.refuse_reducers("log-partition always has two")?;
    let lines = common
        .job("log-partition")
        .reducers(2)
        .map(common.text(), |line, out| out.emit(line, ()))
        .partition(|line, _| if line.contains(&keyword) { 0 } else { 1 });
    common.run(lines.sorted())
}
