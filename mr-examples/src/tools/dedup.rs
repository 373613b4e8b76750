//! `mr dedup`: the flags of `mr-tools`' function.

use mr_core::Result;
use mr_core::cli::TableArgs;
use mr_core::input::TableInput;
use mr_tools::RowOrder;

/// Keep one row of a table for each key
#[derive(clap::Args)]
#[command(after_help = "Example:
  mr dedup mr-examples/data/accounts.jsonl --key id --latest version -o accounts")]
pub struct Args {
    /// The columns that identify a row, each as COL[:text|:value]
    #[arg(long, value_name = "COL,...")]
    key: String,
    /// Keep the row where these columns are greatest, the later on a tie; each as COL[:desc][:text|:natural] [default: the first row]
    #[arg(long, value_name = "COL,...")]
    latest: Option<String>,
    /// Drop each key whose chosen row has this column true
    #[arg(long, value_name = "COL")]
    deleted: Option<String>,
    /// Write the kept rows in the order of the input, not by key
    #[arg(long)]
    input_order: bool,
    #[command(flatten)]
    tables: TableArgs,
}

/// Writes the chosen rows unchanged.
pub fn run(Args { key, latest, deleted, input_order, tables }: Args) -> Result<()> {
    let order = if input_order { RowOrder::Input } else { RowOrder::Key };
    let inputs = tables.common().inputs();
    mr_tools::dedup::run(&tables, &inputs, &[key], latest.as_slice(), deleted.as_deref(), order)
}

/// Opens the inputs as `dedup` does.
pub(super) fn open(tables: &TableArgs, expected: &[String]) -> Result<(TableInput, bool)> {
    mr_tools::dedup::open(tables, &tables.common().inputs(), expected)
}
