//! Finds the rows that are in order in their files already. What a footer claims plays no part.

use std::ops::Range;

use mr_io::Result;

use super::batch::{Batch, distinct};
use super::scan::{BatchShape, Scan};
use super::table_key::TableKey;
use super::vector::{Workspace, declined};

/// A file's keys are read only if its first rows are in order.
const PROBED_ROWS: usize = 64;
const FILES_AT_ONCE: usize = 256;
/// Rows in order that take less memory than this are not worth a run of their own.
const LEAST_RUN: usize = 64 << 10;
/// The keys of so many rows are compared in the L2 cache.
const STEP: usize = 16 << 10;
/// A key may take a rank, and a row may be noted as out of order.
const ROW_OVERHEAD: usize = 12;

/// Rows of a scan that are in order.
pub(super) struct SortedRows {
    pub in_scan: Range<usize>,
    /// Those of them that are wanted, in a batch with their keys.
    pub in_batch: Range<usize>,
}

/// Calls `visit` with batches of the keys of one table, and the long runs in each, in input order.
/// `shape` is that of whole rows.
pub(super) fn for_each_run(
    scan: &Scan,
    table: usize,
    key: &TableKey,
    shape: &BatchShape,
    mut visit: impl FnMut(&Batch, Vec<SortedRows>) -> Result<()>,
) -> Result<()> {
    let (workspace, columns) = (scan.workspace, &distinct(&key.numbers));
    let of_keys = BatchShape { columns, row_overhead: ROW_OVERHEAD, kept_free: 0, ..*shape };
    let find = |rows: Range<usize>| {
        let mut batch = Batch::new(scan, std::slice::from_ref(&rows), shape.wanted);
        let starts = run_starts(workspace, &mut batch, key)?;
        let (len, size) = (shape.count(rows.clone()), scan.memory_of(shape, rows.clone()));
        let least = workspace.runtime.budget.scaled(LEAST_RUN) as f64 * len as f64 / size as f64;

        let (mut runs, mut next_row, mut passed) = (Vec::new(), rows.start, 0);
        let ends = starts.iter().map(|&start| start as usize).chain([len]);
        for (start, end) in [0].into_iter().chain(ends.clone()).zip(ends) {
            if end > start && (end - start) as f64 >= least {
                let first_row = shape.skip(next_row..rows.end, start - passed);
                (next_row, passed) = (shape.skip(first_row..rows.end, end - start), end);
                let run = SortedRows { in_scan: first_row..next_row, in_batch: start..end };
                runs.extend(is_worth_seeking(scan, shape, &run.in_scan).then_some(run));
            }
        }
        Ok((batch, runs))
    };
    for rows in promising_files(scan, table, key)? {
        scan.for_each_batch(&of_keys, rows, find, |(batch, runs)| visit(&batch, runs))?;
    }
    Ok(())
}

/// Declines if a file of the first `tables` was declared sorted and is not. The shuffle then finds the row.
pub(super) fn check_declared(scan: &Scan, tables: usize, key: &TableKey) -> Result<()> {
    let columns = &distinct(&key.numbers);
    let shape = BatchShape { columns, wanted: None, row_overhead: ROW_OVERHEAD, kept_free: 0 };
    if !key.is_declared_sorted() {
        return Ok(());
    }
    let files = (0..tables).flat_map(|table| scan.files_of(table));
    let file_starts: Vec<_> = files.map(|rows| rows.start).collect();
    let check = |rows: Range<usize>| {
        let rows = rows.start.saturating_sub(1)..rows.end;
        let mut batch = Batch::new(scan, std::slice::from_ref(&rows), None);
        require_order(scan.workspace, &mut batch, key, rows.start, &file_starts)
    };
    if scan.fits(&shape) {
        return check(scan.rows());
    }
    scan.for_each_batch(&shape, scan.rows(), check, Ok).map(|()| scan.start_over())
}

/// Declines unless each run of `batch` starts at one of `file_starts`. Those count its first row as `first`.
pub(super) fn require_order(
    workspace: &Workspace,
    batch: &mut Batch,
    key: &TableKey,
    first: usize,
    file_starts: &[usize],
) -> Result<()> {
    let starts_file = |row: u32| file_starts.binary_search(&(first + row as usize)).is_ok();
    match run_starts(workspace, batch, key)?.into_iter().all(starts_file) {
        true => Ok(()),
        false => Err(declined("a file is not sorted")),
    }
}

/// Inside a row group, each run has the pages at its ends decoded once more.
fn is_worth_seeking(scan: &Scan, shape: &BatchShape, rows: &Range<usize>) -> bool {
    scan.are_whole_groups(rows)
        || scan.memory_of(shape, rows.clone()) >= scan.cost_of_seek(shape, rows.clone())
}

/// The rows of the files that start in order. Those of neighbours are one range.
fn promising_files(scan: &Scan, table: usize, key: &TableKey) -> Result<Vec<Range<usize>>> {
    let mut promising = Vec::<Range<usize>>::new();
    for files in scan.files_of(table).chunks(FILES_AT_ONCE) {
        let head = |rows: &Range<usize>| rows.start..rows.end.min(rows.start + PROBED_ROWS);
        let heads: Vec<_> = files.iter().map(head).collect();
        let starts = run_starts(scan.workspace, &mut Batch::new(scan, &heads, None), key)?;
        let mut first = 0;
        for (file, head) in files.iter().zip(heads) {
            let next_start = starts.get(starts.partition_point(|&start| start as usize <= first));
            first += head.len();
            if next_start.is_some_and(|&start| (start as usize) < first) {
                continue;
            }
            match promising.last_mut().filter(|last| last.end == file.start) {
                Some(last) => last.end = file.end,
                None => promising.push(file.clone()),
            }
        }
    }
    Ok(promising)
}

/// The rows of `batch` whose key is less than the one before, in order.
fn run_starts(workspace: &Workspace, batch: &mut Batch, key: &TableKey) -> Result<Vec<u32>> {
    batch.load(&key.numbers)?;
    let arrays = batch.get(&key.numbers);
    let (key, len) = (key.as_stored(workspace, &arrays)?, arrays[0].len());
    let _memory = workspace.reserve(2 * len * size_of::<u32>())?;
    let starts = workspace.map((0..len).step_by(STEP), |start| {
        let mut starts = key.descents(start..len.min(start + STEP));
        starts.sort_unstable();
        Ok(starts)
    })?;
    Ok(starts.concat())
}
