//! Splits lines between two named files with an output format.

use mr_core::cli::JobArgs;
use mr_core::output::{Layout, OutputFile, TaskOutput};
use mr_core::{OutputFormat, RecordWriter, Result};

/// Sort lines with a keyword into tipdm.txt, and the rest into other.txt
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mr log-split mr-examples/data/urls.txt -o split")]
pub struct Args {
    #[command(flatten)]
    common: JobArgs,
    /// The text to look for
    #[arg(long, value_name = "TEXT", default_value = "tipdm")]
    keyword: String,
}

/// Writes both files, each sorted and the same for any number of reducers.
pub fn run(Args { common, keyword }: Args) -> Result<()> {
    let lines = common.job("log-split").map(common.text(), |line, out| out.emit(line, ()));
    common.run_with(lines.total_order().sorted(), SplitFormat { keyword })
}

struct SplitFormat {
    keyword: String,
}

impl OutputFormat<&'static str, ()> for SplitFormat {
    fn open(&self, task: TaskOutput) -> Result<impl RecordWriter<&'static str, ()>> {
        let (matching, other) = (task.create("tipdm.txt")?, task.create("other.txt")?);
        Ok(SplitWriter { keyword: &self.keyword, matching, other })
    }

    fn layout(&self) -> Layout {
        Layout::FixedNames
    }
}

struct SplitWriter<'a> {
    keyword: &'a str,
    matching: OutputFile,
    other: OutputFile,
}

impl RecordWriter<&'static str, ()> for SplitWriter<'_> {
    fn write(&mut self, line: &&str, (): &()) -> Result<()> {
        let file = if line.contains(self.keyword) { &mut self.matching } else { &mut self.other };
        file.append(line.as_bytes())?;
        file.append(b"\n")
    }
}
