//! Sorts rows in any amount: at once if they fit, and otherwise in runs that are then merged.
//!
//! A merge loads a *window* of blocks from all runs, and sorts that as any other rows. The last row
//! of each block is its *fence*. The order of the fences tells which block is needed next, and the
//! least fence that has a block after it tells up to where a window has all rows.

use std::ops::Range;

use mr_io::Result;
use mr_table::table::Type;

use super::array::{Array, Selection};
use super::groups::{starts_group, unmark, unmarked};
use super::scan::{Batch, BatchShape, Scan, distinct};
use super::sort::{MAX_ROWS, sort};
use super::spill::{Run, Spill};
use super::table_key::TableKey;
use super::vector::{Vector, Workspace, declined, planned};
use crate::runtime::Phase;

/// A window reads a block of each run a second time. Those are at most this part of it.
const REREAD_SHARE: usize = 16;
const LEAST_BLOCK: usize = 16 << 10;
const MAX_BLOCK: usize = 128 << 10;
/// With less of each column in a block, rows are quicker.
const LEAST_COLUMN_BYTES: usize = 128;

/// The next rows in the order of the keys.
pub(super) struct Window<'w> {
    pub batch: Batch<'w>,
    /// With the first of each group marked.
    pub sorted: Vector<u32>,
    /// Where the group starts that the next window goes on with, or else the end.
    pub open_from: usize,
    /// So many of the batch's first rows are [held](Runs::hold_all_so_far).
    pub held_rows: usize,
    pub is_last: bool,
}

/// Gives `visit` all rows of a scan in order. Those of the first of two tables are held.
/// `shapes` are those of each table's runs, and `whole` that of a window.
pub(super) fn for_each_window(
    scan: &Scan,
    key: &TableKey,
    shapes: &[BatchShape],
    whole: &BatchShape,
    mut visit: impl FnMut(Window) -> Result<()>,
) -> Result<()> {
    let workspace = scan.workspace;
    let held = if shapes.len() > 1 { scan.rows_of(0) } else { 0..0 };
    if scan.fits(whole) {
        let mut batch = scan.batch(&[scan.rows()], whole.wanted);
        key.load_whole(workspace, &mut batch)?;
        let sorted = sort_batch(workspace, &mut batch, key)?;
        scan.advance(scan.rows());
        let (open_from, held_rows) = (sorted.len(), held.len());
        return visit(Window { batch, sorted, open_from, held_rows, is_last: true });
    }

    let mut runs = Runs::new(scan, scan.types(), key, whole)?;
    for (table, shape) in shapes.iter().enumerate() {
        runs.hold_all_so_far();
        let sort_rows = |rows: Range<usize>| {
            let mut batch = scan.batch(&[rows], shape.wanted);
            let selection = unmark(workspace, sort_batch(workspace, &mut batch, key)?)?;
            batch.select(&distinct(shape.columns), &selection).map(|()| batch)
        };
        scan.for_each_batch(shape, scan.rows_of(table), sort_rows, |batch| {
            runs.add(&batch.arrays)
        })?;
    }
    runs.merge(whole, visit)
}

pub(super) fn sort_batch(
    workspace: &Workspace,
    batch: &mut Batch,
    key: &TableKey,
) -> Result<Vector<u32>> {
    batch.load(&key.numbers)?;
    let arrays = batch.get(&key.numbers);
    sort(workspace, &key.of(workspace, &arrays)?, arrays[0].len())
}

/// Sorted runs on disk. Equal keys come out in the order of their runs.
pub(super) struct Runs<'r> {
    workspace: &'r Workspace<'r>,
    key: &'r TableKey<'r>,
    spill: Spill<'r>,
    block_size: usize,
    runs: Vec<Run>,
    /// For each run, the keys of its fences.
    fences: Vec<Run>,
    held_runs: usize,
}

impl<'r> Runs<'r> {
    /// Declines if one pass cannot merge as many runs as the rows of `scan` are likely to make.
    pub fn new<'t>(
        scan: &'r Scan,
        types: impl Iterator<Item = &'t Type>,
        key: &'r TableKey,
        shape: &BatchShape,
    ) -> Result<Self> {
        let (workspace, window) = (scan.workspace, scan.batch_size(shape)?);
        let runs = scan.memory_of(shape, scan.rows()).div_ceil(window).max(1);
        let least = LEAST_BLOCK.max(LEAST_COLUMN_BYTES * shape.columns.len());
        let least = workspace.runtime.budget.scaled(least);
        if runs * least > window / 2 {
            return Err(declined("there would be too many runs"));
        }
        let block_size = (window / REREAD_SHARE / runs).min(MAX_BLOCK).max(least);
        let (spill, runs, fences) = (Spill::new(workspace, types)?, Vec::new(), Vec::new());
        Ok(Runs { workspace, key, spill, block_size, runs, fences, held_runs: 0 })
    }

    /// Makes the rows of these runs stay for as long as their group is open: each window that has
    /// a part of the group has them all.
    pub fn hold_all_so_far(&mut self) {
        self.held_runs = self.runs.len();
    }

    /// Adds rows that are in order.
    pub fn add(&mut self, arrays: &[Option<Array>]) -> Result<()> {
        let (workspace, keys) = (self.workspace, &self.key.numbers);
        let arrays: Vec<_> = arrays.iter().map(Option::as_ref).collect();
        let len = arrays[keys[0]].map_or(0, Array::len);
        if len == 0 {
            return Ok(());
        }
        let run = self.spill.write(&arrays, 0..len, self.block_size)?;

        let mut rows = workspace.vector::<u32>(run.blocks.len())?;
        let ends = (1..).map(|blocks| len.min(blocks * run.block_rows));
        rows.iter_mut().zip(ends).for_each(|(row, end)| *row = end as u32 - 1);
        let selection = Selection { rows, has_gaps: false };
        let mut fences: Vec<_> = arrays.iter().map(|_| None).collect();
        for &key in keys {
            fences[key] = arrays[key].map(|it| it.take(workspace, &selection)).transpose()?;
        }
        let fences: Vec<_> = fences.iter().map(Option::as_ref).collect();
        self.fences.push(self.spill.write(&fences, 0..run.blocks.len(), MAX_BLOCK)?);

        let counters = &mut workspace.runtime.report.lock().counters;
        (counters.spills, counters.merge_passes) = (counters.spills + 1, 1);
        counters.spilled_records += len as u64;
        counters.spilled_bytes +=
            run.blocks.iter().map(|it| u64::from(it.stored_size)).sum::<u64>();
        self.runs.push(run);
        Ok(())
    }

    /// The run of each fence, in the order of the fences.
    fn order_fences(&self) -> Result<Vector<u32>> {
        let slices: Vec<_> = self.fences.iter().map(|run| (run, 0..run.rows)).collect();
        let mut batch = Batch::of_arrays(self.workspace, self.spill.read(&slices)?);
        let mut order = sort_batch(self.workspace, &mut batch, self.key)?;
        let ends = ends_of(&slices);
        order.iter_mut().for_each(|fence| *fence = slice_of(&ends, *fence) as u32);
        Ok(order)
    }

    /// `shape` tells what memory `visit` needs beside a window.
    pub fn merge(
        self,
        shape: &BatchShape,
        mut visit: impl FnMut(Window) -> Result<()>,
    ) -> Result<()> {
        let workspace = self.workspace;
        workspace.expect_batches(shape.kept_free);
        let order = self.order_fences()?;
        let mut fences = &order[..];
        let cursor = |run| {
            let row_overhead = shape.row_overhead + self.spill.growth_of_row(run);
            Cursor { run, next_row: 0, end_block: 1, row_overhead }
        };
        let mut cursors: Vec<_> = self.runs.iter().map(cursor).collect();
        let rows: usize = self.runs.iter().map(|run| run.rows).sum();
        workspace.runtime.begin(Phase::Reduce, rows as u64);
        loop {
            let size = planned(workspace.room_beside(shape.kept_free));
            let boundary = extend(&mut cursors, &mut fences, size);
            let window = self.load_window(&mut cursors, boundary)?;
            workspace.runtime.advance(window.sorted.len() as u64, 0);
            visit(window)?;
            if boundary.is_none() {
                return self.spill.clear();
            }
        }
    }

    /// Gives the rows before the last that is loaded of the `boundary`, and moves the cursors on.
    fn load_window(&self, cursors: &mut [Cursor], boundary: Option<usize>) -> Result<Window<'r>> {
        let slices: Vec<_> = cursors.iter().map(|it| (it.run, it.rows())).collect();
        let ends = ends_of(&slices);
        if ends.last().is_some_and(|&len| len > MAX_ROWS) {
            return Err(declined("too many rows"));
        }
        let mut batch = Batch::of_arrays(self.workspace, self.spill.read(&slices)?);
        let mut sorted = sort_batch(self.workspace, &mut batch, self.key)?;
        let held_rows = ends[..self.held_runs].last().copied().unwrap_or(0);
        let Some(boundary) = boundary else {
            return Ok(Window { batch, open_from: sorted.len(), sorted, held_rows, is_last: true });
        };

        let fence = ends[boundary] as u32 - 1;
        let end = sorted.iter().rposition(|&row| unmarked(row) == fence).expect("it is loaded");
        let open_from = sorted[..=end].iter().rposition(|&row| starts_group(row)).unwrap_or(0);
        let is_held = |row: &&u32| (unmarked(**row) as usize) < held_rows;
        let left_over = sorted[open_from..end].iter().take_while(is_held).chain(&sorted[end..]);
        cursors.iter_mut().for_each(|cursor| cursor.next_row = cursor.rows().end);
        left_over.for_each(|&row| cursors[slice_of(&ends, row)].next_row -= 1);
        sorted.truncate(end);
        Ok(Window { batch, sorted, open_from, held_rows, is_last: false })
    }
}

/// What the next window has of one run.
struct Cursor<'c> {
    run: &'c Run,
    next_row: usize,
    end_block: usize,
    /// The bytes that a row takes in a window, beyond those in its block.
    row_overhead: usize,
}

impl Cursor<'_> {
    fn rows(&self) -> Range<usize> {
        self.next_row..self.run.rows.min(self.end_block * self.run.block_rows)
    }

    fn memory_of(&self, block: usize) -> usize {
        let block = &self.run.blocks[block];
        block.size as usize + block.records as usize * self.row_overhead
    }
}

/// Passes fences, and adds the block after each, until the window has `size` bytes. It adds at
/// least one. Returns the run of the next fence, unless no block is left.
fn extend(cursors: &mut [Cursor], fences: &mut &[u32], size: usize) -> Option<usize> {
    let held = cursors.iter().filter(|cursor| !cursor.rows().is_empty()).flat_map(|cursor| {
        let blocks = cursor.next_row / cursor.run.block_rows..cursor.end_block;
        blocks.map(|block| cursor.memory_of(block))
    });
    let (mut taken, mut has_added) = (held.sum::<usize>(), false);
    // Held rows may fill a window alone. It then grows, or each block would have them sorted again.
    let size = size.max(taken + taken / 2);
    while let Some((&run, later)) = fences.split_first() {
        let cursor = &mut cursors[run as usize];
        if cursor.end_block < cursor.run.blocks.len() {
            taken += cursor.memory_of(cursor.end_block);
            if taken > size && has_added {
                return Some(run as usize);
            }
            (cursor.end_block, has_added) = (cursor.end_block + 1, true);
        }
        *fences = later;
    }
    None
}

/// Where each of these slices ends, once they are read.
fn ends_of(slices: &[(&Run, Range<usize>)]) -> Vec<usize> {
    let mut end = 0;
    let add = |(_, rows): &(_, Range<usize>)| {
        end += rows.len();
        end
    };
    slices.iter().map(add).collect()
}

fn slice_of(ends: &[usize], row: u32) -> usize {
    ends.partition_point(|&end| end <= unmarked(row) as usize)
}
