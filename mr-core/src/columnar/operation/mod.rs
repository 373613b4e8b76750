//! The steps of each operation, from the footers to the file.

mod dedup;
mod figures;
mod join;
mod sort;
mod text;

use mr_io::{ErrorKind, Result};
use mr_table::plan::{ColumnPlan, Operation, ParquetPlan};

use self::figures::Figures;
use super::vector::Workspace;
use super::write::Writer;
use crate::os;
use crate::runtime::{Phase, Runtime};
use crate::writer::Parts;

/// The bytes that a sort takes for each row: a word, a row number and perhaps a rank.
const SORT_BYTES: usize = 16;
/// The bytes of a joined row's numbers: on the left, on the right, and among the rows of both.
const PAIR_BYTES: usize = 3 * size_of::<u32>();

/// A smaller input may need no thread but its caller's.
const LEAST_SHARED_INPUT: u64 = 1 << 20;

// The numbers of a join's tables in a scan.
const RIGHT: usize = 0;
const LEFT: usize = 1;

/// Writes the job's only part, and says whether it did. If not, its output must be dropped.
pub(crate) fn try_write(
    runtime: &Runtime,
    plan: &ColumnPlan,
    input_size: u64,
    parts: &Parts,
) -> Result<bool> {
    runtime.begin(Phase::Map, input_size);
    let run = || match plan {
        ColumnPlan::Parquet(plan) => run_parquet(&Workspace::new(runtime), plan, input_size, parts),
        ColumnPlan::Text(plan) => text::run(&Workspace::new(runtime), plan, parts),
    };
    match if input_size < LEAST_SHARED_INPUT { run() } else { runtime.lead(run) } {
        Ok((figures, rows)) => figures.report(rows, &mut runtime.report.lock()),
        // The shuffle may well manage, and if not it says why, with the row's place.
        Err(error) if matches!(error.kind(), ErrorKind::Limit | ErrorKind::BadRecord) => {
            tracing::debug!(%error, "the table goes through the shuffle");
            os::trim_heap();
            return Ok(false);
        }
        Err(error) => return Err(error),
    }
    Ok(true)
}

/// Writes the file, and gives its rows.
fn run_parquet(
    workspace: &Workspace,
    plan: &ParquetPlan,
    input_size: u64,
    parts: &Parts,
) -> Result<(Figures, usize)> {
    let mut writer = Writer::new(workspace, plan.file(), parts)?;
    let run = |writer: &mut Writer| match &plan.operation {
        Operation::Sort(operation) => sort::run(operation, input_size, writer),
        Operation::Dedup(operation) => dedup::run(operation, input_size, writer),
        Operation::Join(operation) => join::run(operation, input_size, writer),
    };
    let mut outcome = run(&mut writer);
    // The footers promised that all would fit.
    if outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::Limit)
        && workspace.take_ran_out()
        && workspace.may_hold_all()
        && writer.is_unused()
    {
        workspace.expect_batches(0);
        workspace.runtime.begin(Phase::Map, input_size);
        outcome = run(&mut writer);
    }
    Ok((outcome?, writer.finish()?))
}
