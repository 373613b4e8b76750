//! Sorts lines: the shuffle does all of the work.

use mr_core::Result;
use mr_core::cli::JobArgs;

/// Sort lines of any bytes, in byte order
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mr sort huge.txt -o sorted --memory 256M")]
pub struct Args {
    #[command(flatten)]
    common: JobArgs,
    /// Sort the lines of each file as it is stored: decompress, decode and refuse nothing
    #[arg(long, help_heading = "Input", conflicts_with = "encoding")]
    raw: bool,
}

/// Writes the lines, in order across all part files.
pub fn run(Args { common, raw }: Args) -> Result<()> {
    let text = common.text().keep_lone_cr();
    let input = if raw { text.raw() } else { text.bytes() };
    let lines = common.job("sort").map(input, |line, out| out.emit(line, ()));
    common.run_lines(lines.total_order().sorted())
}
