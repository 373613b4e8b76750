//! `mr sort`: sorts lines, or has `mr-tools` sort a table.

use mr_core::cli::TableArgs;
use mr_core::table::TableFormat;
use mr_core::{Error, ErrorKind, Result};

use super::sort_check::{Numbering, check_order};

/// How much of a line an error shows, in characters.
const SHOWN: usize = 60;

/// Sort a table by its columns, or lines of any bytes in byte order
#[derive(clap::Args)]
#[command(mut_arg("check", |arg| {
    let help = "Sort nothing: check that the input is in order, and name the first row that is not";
    arg.help(help).conflicts_with("skip_bad")
}))]
#[command(after_help = "Examples:
  mr sort huge.txt -o sorted --memory 256M
  mr sort orders/ --by day,price:desc --output-file orders.parquet
  mr sort orders.parquet --by day --check")]
pub struct Args {
    /// Sort Parquet, CSV, TSV or JSON Lines by these columns, each as COL[:desc][:text|:natural]
    #[arg(long, value_name = "COL,...", value_delimiter = ',', conflicts_with = "raw")]
    by: Vec<String>,
    #[command(flatten)]
    tables: TableArgs,
    /// Sort the lines of each file as it is stored: decompress, decode and refuse nothing, and keep each CR
    #[arg(long, help_heading = "Input", conflicts_with = "encoding")]
    raw: bool,
}

/// Writes the lines or rows, in order across all part files.
pub fn run(Args { by, tables, raw }: Args) -> Result<()> {
    let only_checks = tables.common().take_check();
    if !by.is_empty() {
        return match only_checks {
            true => check_rows(&tables, &by),
            false => mr_tools::sort::run(&tables, &tables.common().inputs(), &by),
        };
    }
    if tables.asks_for_a_table() || tables.types_cells() {
        return Err(Error::new(ErrorKind::Config, "name the columns to sort a table by with --by"));
    }
    let common = tables.common();
    let text = common.text();
    let input = if raw { text.delimiter("\n").raw() } else { text.keep_lone_cr().bytes() };
    if only_checks {
        let lines = check_order(common, input, Numbering::Lines, show_line)?;
        return common.tell_passed(lines, "in order");
    }
    tables.check_name_for_lines()?;
    let lines = common.job("sort").map(input, |line, out| out.emit(line, ()));
    let lines = if tables.is_sorted() { lines.presorted() } else { lines };
    common.run_lines(lines.total_order().sorted())
}

fn show_line(line: &[u8]) -> String {
    let start: String = String::from_utf8_lossy(line).chars().take(SHOWN).collect();
    format!("{start:?}{}", if start.len() < line.len() { "…" } else { "" })
}

fn check_rows(tables: &TableArgs, by: &[String]) -> Result<()> {
    let (mut table, by) = mr_tools::sort::open(tables, &tables.common().inputs(), by)?;
    // Rows that stay in their format are not converted.
    let output = tables.output(&mut table, &Default::default())?;
    let input = table.keyed([&by], &output)?;
    let printer = input.key_printer(0);
    let numbering = match table.format() {
        TableFormat::Parquet => Numbering::Rows,
        _ => Numbering::Lines,
    };
    let rows = check_order(tables.common(), input, numbering, |key| printer.show(key))?;
    tables.common().tell_passed(rows, "in order")
}
