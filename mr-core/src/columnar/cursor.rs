//! How far a merge has come in each of its runs.
//!
//! A run's first row is a *fence*, and so is the last of each of its blocks. The order of all fences
//! tells which block is needed next. The least fence with rows after it tells where a window ends.

use std::ops::Range;

use super::batch::Slice;
use super::scan::BatchShape;
use super::spill::Run;

/// Rows in order, in blocks.
pub(super) struct SortedRun {
    pub place: Place,
    pub rows: usize,
    pub block_rows: usize,
    /// The keys of its fences.
    pub fences: Run,
}

pub(super) enum Place {
    Spilled(Run),
    /// They are those that are wanted of these rows of a scan, and each takes `row_size` in a window.
    Stored {
        in_scan: Range<usize>,
        row_size: usize,
    },
}

/// How many of a run's `rows` lie up to the `fence`, that one included.
pub(super) fn rows_through(fence: usize, rows: usize, block_rows: usize) -> usize {
    (fence * block_rows).clamp(1, rows)
}

/// What the next window has of one run.
pub(super) struct Cursor<'c> {
    run: &'c SortedRun,
    next_row: usize,
    /// That row's number in the scan, if it is stored.
    next_in_scan: usize,
    /// The last fence that the window has. Until the first is reached, nothing is read.
    fence: Option<usize>,
    /// The bytes that a spilled row takes in a window, beyond those in its block.
    row_overhead: usize,
}

impl<'c> Cursor<'c> {
    pub fn new(run: &'c SortedRun, row_overhead: usize) -> Self {
        let next_in_scan = match &run.place {
            Place::Stored { in_scan, .. } => in_scan.start,
            Place::Spilled(_) => 0,
        };
        Cursor { run, next_row: 0, next_in_scan, fence: None, row_overhead }
    }

    pub fn rows(&self) -> Range<usize> {
        let SortedRun { rows, block_rows, .. } = *self.run;
        self.next_row..self.fence.map_or(0, |fence| rows_through(fence, rows, block_rows))
    }

    /// Where its rows are, if it has any.
    pub fn slice(&self, shape: &BatchShape) -> Option<Slice<'c>> {
        (!self.rows().is_empty()).then(|| match &self.run.place {
            Place::Spilled(run) => Slice::Spilled(run, self.rows()),
            Place::Stored { in_scan, .. } => {
                let end = shape.skip(self.next_in_scan..in_scan.end, self.rows().len());
                Slice::Stored(self.next_in_scan..end)
            }
        })
    }

    /// Passes its rows, but for the last that are `left_over`.
    pub fn advance(&mut self, shape: &BatchShape, left_over: usize) {
        let passed = self.rows().len() - left_over;
        self.next_row += passed;
        if let Place::Stored { in_scan, .. } = &self.run.place {
            self.next_in_scan = shape.skip(self.next_in_scan..in_scan.end, passed);
        }
    }

    fn memory_of(&self, block: usize) -> usize {
        match &self.run.place {
            Place::Spilled(run) => {
                let block = &run.blocks[block];
                block.size as usize + block.records as usize * self.row_overhead
            }
            Place::Stored { row_size, .. } => self.run.block_rows.min(self.run.rows) * row_size,
        }
    }

    fn memory(&self) -> usize {
        let end = self.fence.filter(|_| !self.rows().is_empty()).unwrap_or(0);
        (self.next_row / self.run.block_rows..end).map(|block| self.memory_of(block)).sum()
    }
}

/// Passes `fences`, each the number of its run, and adds the block after each, until the window has
/// `size` bytes. It adds at least one. Returns the run of the next fence, unless no block is left.
pub(super) fn extend(cursors: &mut [Cursor], fences: &mut &[u32], size: usize) -> Option<usize> {
    let (mut taken, mut has_added) = (cursors.iter().map(Cursor::memory).sum::<usize>(), false);
    // Held rows may fill a window alone. It then grows, or each block would have them sorted again.
    let size = size.max(taken + taken / 2);
    while let Some((&run, later)) = fences.split_first() {
        let cursor = &mut cursors[run as usize];
        let block = *cursor.fence.get_or_insert(0);
        if block < cursor.run.rows.div_ceil(cursor.run.block_rows) {
            taken += cursor.memory_of(block);
            if taken > size && has_added {
                return Some(run as usize);
            }
            (cursor.fence, has_added) = (Some(block + 1), true);
        }
        *fences = later;
    }
    None
}
