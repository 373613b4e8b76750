//! The arrays of some rows, from the files of a scan or from a spill.

use std::mem::discriminant;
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

    /// The columns of `shape` for some slices, in their order. If any is stored, `spill` has no others.
    pub fn of_slices(
        scan: &'b Scan,
        spill: &Spill,
        shape: &BatchShape,
        slices: &[Slice],
    ) -> Result<Self> {
        let (mut stored, mut spilled) = (Vec::new(), Vec::new());
        // For each of either kind, the slices of the other since the last of its own.
        let (mut before_stored, mut before_spilled) = (vec![&slices[..0]], Vec::new());
        let mut previous = &slices[..0];
        for alike in slices.chunk_by(|a, b| discriminant(a) == discriminant(b)) {
            for slice in alike {
                let others = std::mem::take(&mut previous);
                match slice {
                    Slice::Stored(rows) => {
                        stored.push(rows.clone());
                        before_stored.insert(before_stored.len() - 1, others);
                    }
                    &Slice::Spilled(run, ref rows) => {
                        spilled.push((run, rows.clone()));
                        before_spilled.push(others);
                    }
                }
            }
            previous = alike;
        }
        if stored.is_empty() && !spilled.is_empty() {
            return spill.read(&spilled).map(|arrays| Batch::of_arrays(scan.workspace, arrays));
        }
        if let [Slice::Spilled(..), ..] = previous {
            before_stored[stored.len()] = previous;
        }
        let rows_in = |slices: &[Slice], column: usize| {
            slices.iter().map(|slice| slice.rows_in(scan, shape, column)).sum()
        };

        let (workspace, heap) = (scan.workspace, HeapBuilder::new(scan.workspace));
        let source = |&column: &usize| {
            scan.source(column, &stored, |index| rows_in(before_stored[index], column))
        };
        let sources = shape.columns.iter().map(source).collect();
        let mut arrays: Vec<_> = scan.types().map(|_| None).collect();
        for (&column, array) in
            shape.columns.iter().zip(load(workspace, sources, shape.wanted, &heap)?)
        {
            arrays[column] = Some(array);
        }
        let gap = |index: usize, column| rows_in(before_spilled[index], column);
        spill.fill(&mut arrays, &spilled, gap, &heap)?;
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
