//! Counts words, adding them up in the mappers.

use mr_core::Result;
use mr_core::cli::JobArgs;
use mr_core::row::words;

/// Count each word; words end at ASCII white space
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mr word-count books/ -o counts")]
pub struct Args {
    #[command(flatten)]
    common: JobArgs,
}

/// Writes `word TAB count`, by word.
pub fn run(Args { common }: Args) -> Result<()> {
    let ones = common.job("word-count").map(common.text(), |line, out| {
        for word in words(line) {
            out.emit(word, 1_u64);
        }
    });
    common.run(ones.sum())
}
