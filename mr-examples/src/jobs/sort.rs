//! Sorts lines: the shuffle does all of the work.

use std::cell::RefCell;

use mr_core::Result;
use mr_core::cli::JobArgs;
use mr_core::parquet::{ParquetOutput, ParquetTableInput};
use mr_core::table::{KeyEncoder, SortColumn};

/// Sort lines of any bytes, in byte order
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mr sort huge.txt -o sorted --memory 256M")]
pub struct Args {
    #[command(flatten)]
    common: JobArgs,
    /// Sort the lines of each file as it is stored: decompress, decode and refuse nothing
    #[arg(long, help_heading = "Input", conflicts_with = "encoding")]
    raw: bool,
    /// Sort Parquet files by these columns, each as COL or COL:desc
    #[arg(long, value_name = "COL,...", value_delimiter = ',', conflicts_with = "raw")]
    by: Vec<String>,
}

/// Writes the lines, in order across all part files.
pub fn run(Args { common, raw, by }: Args) -> Result<()> {
    if !by.is_empty() {
        return sort_table(&common, &by);
    }
    let text = common.text().keep_lone_cr();
    let input = if raw { text.raw() } else { text.bytes() };
    let lines = common.job("sort").map(input, |line, out| out.emit(line, ()));
    common.run_lines(lines.total_order().sorted())
}

fn sort_table(common: &JobArgs, by: &[String]) -> Result<()> {
    thread_local!(static KEY: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    let input = ParquetTableInput::open(common.inputs())?;
    let schema = input.schema().clone();
    let column = |name: &String| match name.strip_suffix(":desc") {
        Some(name) => schema.index_of(name).map(SortColumn::descending),
        None => schema.index_of(name).map(SortColumn::ascending),
    };
    let by = by.iter().map(column).collect::<Result<Vec<_>>>()?;
    let keys = KeyEncoder::new(&schema, &by);
    let rows = common.job("sort").map(input, |row, out| {
        Ok(KEY.with_borrow_mut(|key| keys.encode(row, key).map(|key| out.emit(key, row)))?)
    });
    common.run_with(rows.total_order().sorted(), ParquetOutput.table(&schema).sorted_by(&by))
}
