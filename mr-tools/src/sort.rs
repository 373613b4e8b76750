//! Sorts a table by its columns: the shuffle does all of the work.

use std::path::Path;

use mr_core::input::{Comparison, KeyColumn, Paths, TableInput, TableInputOptions};
use mr_core::output::TableOutputOptions;
use mr_core::plan::ColumnPlan;
use mr_core::runner::{JobRunner, Runner, TableWriter};
use mr_core::{Job, Report, Result};

/// What [`sort`] does.
#[derive(Clone, Debug, Default)]
pub struct SortOptions {
    /// The columns to sort by, each as `COL[:desc][:text|:natural]`.
    pub by: Vec<String>,
    /// How the table is read.
    pub input: TableInputOptions,
    /// Which columns are written, and how.
    pub output: TableOutputOptions,
    #[doc(hidden)]
    pub rows_only: bool,
}

/// Writes every row of `table` to `path`, in order across all parts. Equal keys stay in input order.
pub fn sort(
    job: &Job,
    table: impl Into<Paths>,
    path: impl AsRef<Path>,
    options: &SortOptions,
) -> Result<Report> {
    let SortOptions { by, input, output, rows_only } = options;
    let runner = JobRunner { job, path: path.as_ref(), input, output, rows_only: *rows_only };
    run(&runner, &table.into(), by)
}

/// [`sort`], for any runner.
pub fn run<R: Runner>(runner: &R, paths: &Paths, by: &[String]) -> Result<R::Outcome> {
    let (mut table, by) = open(runner, paths, by)?;
    let output = runner.output(&mut table, &runner.writing())?;
    // Rows are converted for the output as they are read, so that a bad one is named by its place.
    let mut input = table.keyed([&by], &output)?;
    let mut writer = TableWriter::new(runner, &[&table], output.sorted_by(&input))?;
    writer.copy_untouched(&mut input, |input, output| ColumnPlan::sort(input, output))?;
    if let Some(plan) = ColumnPlan::sort(&input, writer.output())
        && let Some(outcome) = runner.try_columns("sort", &plan)?
    {
        return Ok(outcome);
    }
    writer.run_sorted("sort", input)
}

/// Opens a table, and reads the columns that it is to be sorted `by`.
pub fn open(
    runner: &impl Runner,
    paths: &Paths,
    by: &[String],
) -> Result<(TableInput, Vec<KeyColumn>)> {
    crate::require_key(by)?;
    let by: Vec<_> = by.iter().map(|text| KeyColumn::parse(text, Comparison::Order)).collect();
    let mut options = runner.reading();
    options.expected.extend(by.iter().map(|column| column.name.clone()));
    Ok((TableInput::open(runner.list(paths)?, &options)?, by))
}
