//! The arrays of some rows, from the files of a scan or from a spill.

use std::ops::Range;

use mr_io::Result;

use super::array::{Array, Selection, take_all};
use super::bitmap::Bitmap;
use super::heap::HeapBuilder;
use super::load::load;
use super::scan::{BatchShape, Scan};
use super::spill::{Run, Spill};
use super::vector::Workspace;

/// Consecutive rows of a batch.
pub(super) enum Slice<'s> {
    /// Those that are wanted of these, in one table of a scan.
    Stored(Range<usize>),
    Spilled(&'s Run, Range<usize>),
}

impl Slice<'_> {
    fn rows_in(&self, scan: &Scan, shape: &BatchShape, column: usize) -> usize {
        match self {
            Slice::Stored(rows) if scan.gives(column, rows.start) => shape.count(rows.clone()),
            Slice::Spilled(run, rows) if run.has(column) => rows.len(),
            _ => 0,
        }
    }
}

/// Some rows, whose columns are loaded as late as they can be.
pub(super) struct Batch<'b> {
    workspace: &'b Workspace<'b>,
    /// By the numbers of the scan's columns.
    pub arrays: Vec<Option<Array>>,
    /// `None` if all that it has were loaded from the start.
    source: Option<BatchSource<'b>>,
}

struct BatchSource<'b> {
    scan: &'b Scan<'b>,
    rows: Vec<Range<usize>>,
    wanted: Option<&'b Bitmap>,
}

impl<'b> Batch<'b> {
    /// The `wanted` rows of these ranges, with no column loaded yet.
    pub fn new(scan: &'b Scan, rows: &[Range<usize>], wanted: Option<&'b Bitmap>) -> Self {
        let arrays = scan.types().map(|_| None).collect();
        let source = Some(BatchSource { scan, rows: rows.to_vec(), wanted });
        Batch { workspace: scan.workspace, arrays, source }
    }

    /// The columns of `shape` for some slices, in their order and in the scan's latest layouts.
    pub fn of_slices(
        scan: &'b Scan,
        spill: &Spill,
        shape: &BatchShape,
        slices: &[Slice],
    ) -> Result<Self> {
        let (mut stored, mut spilled) = (Vec::new(), Vec::new());
        for slice in slices {
            match slice {
                Slice::Stored(rows) => stored.push(rows.clone()),
                Slice::Spilled(run, rows) => spilled.push((*run, rows.clone())),
            }
        }
        // The rows of a column that the other kind fills: before each slice of one, and after the last.
        let gaps = |column: usize, is_own: fn(&Slice) -> bool| -> Vec<usize> {
            let rows =
                |others: &[Slice]| others.iter().map(|it| it.rows_in(scan, shape, column)).sum();
            slices.split(is_own).map(rows).collect()
        };

        let (workspace, heap) = (scan.workspace, HeapBuilder::new(scan.workspace));
        let source = |&column: &usize| {
            let gaps = gaps(column, |slice| matches!(slice, Slice::Stored(_)));
            scan.source(column, &stored, |index| gaps[index])
        };
        let loaded =
            load(workspace, shape.columns.iter().map(source).collect(), shape.wanted, &heap)?;
        let mut arrays: Vec<_> = scan.types().map(|_| None).collect();
        shape.columns.iter().zip(loaded).for_each(|(&column, array)| arrays[column] = Some(array));

        let of_spill = |column| gaps(column, |slice| matches!(slice, Slice::Spilled(..)));
        let gaps: Vec<_> = (0..arrays.len()).map(of_spill).collect();
        spill.fill(&mut arrays, &spilled, |index, column| gaps[column][index], &heap)?;
        let heap = heap.finish()?.into();
        let arrays = arrays.into_iter().map(|array| Some(array?.close(&heap))).collect();
        Ok(Batch { workspace, arrays, source: None })
    }

    pub fn of_arrays(workspace: &'b Workspace<'b>, arrays: Vec<Array>) -> Self {
        Batch { workspace, arrays: arrays.into_iter().map(Some).collect(), source: None }
    }

    pub fn load(&mut self, columns: &[usize]) -> Result<()> {
        let Some(BatchSource { scan, rows, wanted }) = &self.source else { return Ok(()) };
        let mut missing = distinct(columns);
        missing.retain(|&column| self.arrays[column].is_none());
        let sources = missing.iter().map(|&column| scan.source(column, rows, |_| 0)).collect();
        let heap = HeapBuilder::new(self.workspace);
        let (arrays, heap) =
            (load(self.workspace, sources, *wanted, &heap)?, heap.finish()?.into());
        for (&column, array) in missing.iter().zip(arrays) {
            self.arrays[column] = Some(array.close(&heap));
        }
        Ok(())
    }

    /// Columns that were loaded.
    pub fn get(&self, columns: &[usize]) -> Vec<&Array> {
        columns.iter().map(|&column| self.arrays[column].as_ref().expect("it is loaded")).collect()
    }

    /// Frees all but these columns.
    pub fn retain(&mut self, columns: &[usize]) {
        let mut is_kept = vec![false; self.arrays.len()];
        columns.iter().for_each(|&column| is_kept[column] = true);
        let dropped = self.arrays.iter_mut().zip(is_kept).filter(|(_, is_kept)| !is_kept);
        dropped.for_each(|(array, _)| *array = None);
    }

    /// Replaces each of these columns with its selected rows.
    pub fn select(&mut self, columns: &[usize], selection: &Selection) -> Result<()> {
        let arrays = self.remove(columns)?;
        for (&column, array) in columns.iter().zip(take_all(self.workspace, arrays, selection)?) {
            self.arrays[column] = Some(array);
        }
        Ok(())
    }

    /// Gives up these columns, which must differ.
    pub fn remove(&mut self, columns: &[usize]) -> Result<Vec<Array>> {
        self.load(columns)?;
        Ok(columns
            .iter()
            .map(|&column| self.arrays[column].take().expect("it is loaded"))
            .collect())
    }
}

/// These columns in order, each once.
pub(super) fn distinct(columns: &[usize]) -> Vec<usize> {
    let mut columns = columns.to_vec();
    columns.sort_unstable();
    columns.dedup();
    columns
}
