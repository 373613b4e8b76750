//! Sorts rows in any amount: at once if they fit, and otherwise in runs that are then merged.
//!
//! A merge loads a *window* of blocks from all runs, and sorts that as any other rows. Rows that are
//! in order in their files are a run as they lie, and only the others are spilled.

use std::ops::Range;

use mr_io::Result;
use mr_table::table::Type;

use super::array::{Array, Selection};
use super::batch::{Batch, Slice};
use super::cursor::{Cursor, Place, SortedRun, extend, rows_through};
use super::groups::{starts_group, unmark, unmarked};
use super::presorted::{self, SortedRows};
use super::scan::{BatchShape, Scan};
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

/// A window decodes some rows of each stored run in vain. Past so many times its own, a spill is quicker.
const MAX_WASTE: usize = 2;
/// A stored run's block is at most this part of a window.
const LEAST_BLOCKS: usize = 64;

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
        let mut batch = Batch::new(scan, &[scan.rows()], whole.wanted);
        key.load_whole(workspace, &mut batch)?;
        let sorted = sort_batch(workspace, &mut batch, key)?;
        scan.advance(scan.rows());
        let (open_from, held_rows) = (sorted.len(), held.len());
        return visit(Window { batch, sorted, open_from, held_rows, is_last: true });
    }

    let mut runs = Runs::new(scan, scan.types(), key, whole)?;
    let stored = runs.find_stored(shapes)?;
    let stored_size: usize =
        stored.iter().map(|(rows, _)| scan.memory_of(whole, rows.clone())).sum();
    runs.expect_spills(scan.memory_of(whole, scan.rows()).saturating_sub(stored_size))?;
    scan.start_over();
    let mut stored = stored.into_iter().peekable();
    for (table, shape) in shapes.iter().enumerate() {
        runs.hold_all_so_far();
        let mut rows = scan.rows_of(table);
        while let Some((own, run)) = stored.next_if(|(own, _)| own.start < rows.end) {
            runs.sort_and_spill(shape, rows.start..own.start)?;
            runs.runs.push(run);
            rows.start = own.end;
            scan.advance(own);
        }
        runs.sort_and_spill(shape, rows)?;
    }
    runs.merge(visit)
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

/// Sorted runs. Equal keys come out in the order of their runs.
pub(super) struct Runs<'r> {
    scan: &'r Scan<'r>,
    key: &'r TableKey<'r>,
    /// That of a window, with the memory that is needed beside it.
    shape: &'r BatchShape<'r>,
    window_size: usize,
    spill: Spill<'r>,
    block_size: usize,
    runs: Vec<SortedRun>,
    held_runs: usize,
}

impl<'r> Runs<'r> {
    pub fn new<'t>(
        scan: &'r Scan,
        types: impl Iterator<Item = &'t Type>,
        key: &'r TableKey,
        shape: &'r BatchShape,
    ) -> Result<Self> {
        let (window_size, spill) = (scan.batch_size(shape)?, Spill::new(scan.workspace, types)?);
        let (block_size, runs) = (MAX_BLOCK, Vec::new());
        Ok(Runs { scan, key, shape, window_size, spill, block_size, runs, held_runs: 0 })
    }

    /// Declines if one pass cannot merge as many runs as rows of this `size` are likely to make.
    pub fn expect_spills(&mut self, size: usize) -> Result<()> {
        let (window, runs) = (self.window_size, size.div_ceil(self.window_size).max(1));
        let least = LEAST_BLOCK.max(LEAST_COLUMN_BYTES * self.shape.columns.len());
        let least = self.scan.workspace.runtime.budget.scaled(least);
        if runs * least > window / 2 {
            return Err(declined("there would be too many runs"));
        }
        self.block_size = (window / REREAD_SHARE / runs).min(MAX_BLOCK).max(least);
        Ok(())
    }

    /// Makes the rows of these runs stay for as long as their group is open: each window that has
    /// a part of the group has them all.
    pub fn hold_all_so_far(&mut self) {
        self.held_runs = self.runs.len();
    }

    /// The runs that need no spill, in input order, each after its rows in the scan. `shapes` are
    /// those of each table.
    fn find_stored(&mut self, shapes: &[BatchShape]) -> Result<Vec<(Range<usize>, SortedRun)>> {
        let (scan, key, mut ranges, mut runs) = (self.scan, self.key, Vec::new(), Vec::new());
        let block_size = MAX_BLOCK.min(self.window_size / LEAST_BLOCKS);
        for (table, shape) in shapes.iter().enumerate() {
            presorted::for_each_run(scan, table, key, shape, |keys, found| {
                for SortedRows { in_scan, in_batch } in found {
                    let rows = in_batch.len();
                    let row_size = scan.memory_of(self.shape, in_scan.clone()).div_ceil(rows);
                    let block_rows = (block_size / row_size).max(1);
                    let fences = self.spill_fences(&keys.arrays, in_batch, block_rows)?;
                    ranges.push(in_scan.clone());
                    let place = Place::Stored { in_scan, row_size };
                    runs.push(SortedRun { place, rows, block_rows, fences });
                }
                Ok(())
            })?;
        }

        let cost = |rows: &Range<usize>| scan.cost_of_seek(self.shape, rows.clone());
        let costs: Vec<_> = ranges.iter().map(cost).collect();
        let pays = self.overlap_little(&runs, &costs, block_size)?;
        Ok(ranges.into_iter().zip(runs).filter(|_| pays).collect())
    }

    /// Whether a window has room for a block of each stored run that reaches into it, and their
    /// `costs` of a seek are on average within [`MAX_WASTE`].
    fn overlap_little(
        &self,
        runs: &[SortedRun],
        costs: &[usize],
        block_size: usize,
    ) -> Result<bool> {
        let (order, mut passed) = (self.order_fences(runs)?, vec![0; runs.len()]);
        let (mut open_runs, mut most_open, mut waste, mut all_waste) = (0, 0, 0, 0_u128);
        for run in order.iter().map(|&run| run as usize) {
            if passed[run] == 0 {
                (open_runs, waste) = (open_runs + 1, waste + costs[run]);
            }
            passed[run] += 1;
            (most_open, all_waste) = (open_runs.max(most_open), all_waste + waste as u128);
            if passed[run] == runs[run].fences.rows {
                (open_runs, waste) = (open_runs - 1, waste - costs[run]);
            }
        }
        Ok(all_waste <= (MAX_WASTE * self.window_size) as u128 * order.len() as u128
            && most_open * block_size <= self.window_size / 4)
    }

    fn sort_and_spill(&mut self, shape: &BatchShape, rows: Range<usize>) -> Result<()> {
        let (scan, key, workspace) = (self.scan, self.key, self.scan.workspace);
        if shape.count(rows.clone()) == 0 {
            return Ok(());
        }
        let sort_rows = |rows: Range<usize>| {
            let mut batch = Batch::new(scan, &[rows], shape.wanted);
            let selection = unmark(workspace, sort_batch(workspace, &mut batch, key)?)?;
            batch.select(shape.columns, &selection).map(|()| batch)
        };
        scan.for_each_batch(shape, rows, sort_rows, |batch| self.add(&batch.arrays))
    }

    /// Spills rows that are in order.
    pub fn add(&mut self, arrays: &[Option<Array>]) -> Result<()> {
        let rows = arrays[self.key.numbers[0]].as_ref().map_or(0, Array::len);
        if rows == 0 {
            return Ok(());
        }
        let columns: Vec<_> = arrays.iter().map(Option::as_ref).collect();
        let run = self.spill.write(&columns, 0..rows, self.block_size)?;
        let (block_rows, size) =
            (run.block_rows, run.blocks.iter().map(|it| u64::from(it.stored_size)));
        let fences = self.spill_fences(arrays, 0..rows, block_rows)?;

        let counters = &mut self.scan.workspace.runtime.report.lock().counters;
        (counters.spills, counters.merge_passes) = (counters.spills + 1, 1);
        counters.spilled_records += rows as u64;
        counters.spilled_bytes += size.sum::<u64>();
        self.runs.push(SortedRun { place: Place::Spilled(run), rows, block_rows, fences });
        Ok(())
    }

    /// For a run that is these `rows` of some arrays.
    fn spill_fences(
        &mut self,
        arrays: &[Option<Array>],
        rows: Range<usize>,
        block_rows: usize,
    ) -> Result<Run> {
        let (workspace, count) = (self.scan.workspace, 1 + rows.len().div_ceil(block_rows));
        let mut selection = Selection { rows: workspace.vector(count)?, has_gaps: false };
        for (fence, row) in selection.rows.iter_mut().enumerate() {
            *row = (rows.start + rows_through(fence, rows.len(), block_rows) - 1) as u32;
        }
        let mut fences: Vec<_> = arrays.iter().map(|_| None).collect();
        for &key in &self.key.numbers {
            fences[key] =
                arrays[key].as_ref().map(|it| it.take(workspace, &selection)).transpose()?;
        }
        let fences: Vec<_> = fences.iter().map(Option::as_ref).collect();
        self.spill.write(&fences, 0..count, MAX_BLOCK)
    }

    /// The run of each fence, in the order of the fences.
    fn order_fences(&self, runs: &[SortedRun]) -> Result<Vector<u32>> {
        let slices: Vec<_> = runs.iter().map(|run| (&run.fences, 0..run.fences.rows)).collect();
        let mut batch = Batch::of_arrays(self.scan.workspace, self.spill.read(&slices)?);
        let mut order = sort_batch(self.scan.workspace, &mut batch, self.key)?;
        let ends = ends_of(slices.into_iter().map(|(_, rows)| rows));
        order.iter_mut().for_each(|fence| *fence = run_of(&ends, *fence) as u32);
        Ok(order)
    }

    pub fn merge(self, mut visit: impl FnMut(Window) -> Result<()>) -> Result<()> {
        let (workspace, shape) = (self.scan.workspace, self.shape);
        workspace.expect_batches(shape.kept_free);
        let order = self.order_fences(&self.runs)?;
        let mut fences = &order[..];
        let growth = |run: &SortedRun| match &run.place {
            Place::Spilled(run) => self.spill.growth_of_row(run),
            Place::Stored { .. } => 0,
        };
        let cursor = |run| Cursor::new(run, shape.row_overhead + growth(run));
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

    /// A column's layout must not narrow from one window to the next. So if any run is stored, every
    /// window has the layouts of the scan, which may be wider than all that were spilled.
    fn load(&self, slices: &[Slice]) -> Result<Batch<'r>> {
        if self.runs.iter().any(|run| matches!(run.place, Place::Stored { .. })) {
            return Batch::of_slices(self.scan, &self.spill, self.shape, slices);
        }
        let spilled = slices.iter().filter_map(|slice| match slice {
            Slice::Spilled(run, rows) => Some((*run, rows.clone())),
            Slice::Stored(_) => None,
        });
        let arrays = self.spill.read(&spilled.collect::<Vec<_>>())?;
        Ok(Batch::of_arrays(self.scan.workspace, arrays))
    }

    /// Gives the rows before the last that is loaded of the `boundary`, and moves the cursors on.
    fn load_window(&self, cursors: &mut [Cursor], boundary: Option<usize>) -> Result<Window<'r>> {
        let ends = ends_of(cursors.iter().map(Cursor::rows));
        if ends.last().is_some_and(|&len| len > MAX_ROWS) {
            return Err(declined("too many rows"));
        }
        let slices: Vec<_> = cursors.iter().filter_map(|it| it.slice(self.shape)).collect();
        let mut batch = self.load(&slices)?;
        let mut sorted = sort_batch(self.scan.workspace, &mut batch, self.key)?;
        let held_rows = ends[..self.held_runs].last().copied().unwrap_or(0);
        let Some(boundary) = boundary else {
            return Ok(Window { batch, open_from: sorted.len(), sorted, held_rows, is_last: true });
        };

        let fence = ends[boundary] as u32 - 1;
        let end = sorted.iter().rposition(|&row| unmarked(row) == fence).expect("it is loaded");
        let open_from = sorted[..=end].iter().rposition(|&row| starts_group(row)).unwrap_or(0);
        let is_held = |row: &&u32| (unmarked(**row) as usize) < held_rows;
        let mut left_over = vec![0; cursors.len()];
        for &row in sorted[open_from..end].iter().take_while(is_held).chain(&sorted[end..]) {
            left_over[run_of(&ends, row)] += 1;
        }
        cursors.iter_mut().zip(left_over).for_each(|(it, rows)| it.advance(self.shape, rows));
        sorted.truncate(end);
        Ok(Window { batch, sorted, open_from, held_rows, is_last: false })
    }
}

/// Where each of these ranges ends, once they follow each other.
fn ends_of(ranges: impl Iterator<Item = Range<usize>>) -> Vec<usize> {
    let mut end = 0;
    let add = |rows: Range<usize>| {
        end += rows.len();
        end
    };
    ranges.map(add).collect()
}

fn run_of(ends: &[usize], row: u32) -> usize {
    ends.partition_point(|&end| end <= unmarked(row) as usize)
}
