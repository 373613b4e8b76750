//! A bit for each row.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mr_io::Result;

use super::vector::{BLOCK, Vector, Workspace};

pub(super) const WORD_BITS: usize = u64::BITS as usize;

pub(super) struct Bitmap {
    pub words: Vector<u64>,
}

impl Bitmap {
    /// No bit is set.
    pub fn new(workspace: &Workspace, len: usize) -> Result<Self> {
        Ok(Bitmap { words: workspace.zeros(len.div_ceil(WORD_BITS))? })
    }

    /// Has these of `len` rows.
    pub fn of_rows(workspace: &Workspace, rows: &[u32], len: usize) -> Result<Self> {
        let mut bitmap = Bitmap::new(workspace, len)?;
        let shared = bitmap.shared();
        workspace.for_each(rows.chunks(BLOCK), |rows| {
            rows.iter().for_each(|&row| shared.set(row as usize));
            Ok(())
        })?;
        Ok(bitmap)
    }

    pub fn shared(&mut self) -> SharedBitmap<'_> {
        SharedBitmap(self.words.atomics())
    }

    /// Sets the bits of these `rows` of other `words`, from `first_row` on.
    pub fn copy_from(&mut self, first_row: usize, words: &[u64], rows: Range<usize>) {
        for row in rows.clone().step_by(WORD_BITS) {
            let past_end = u64::MAX.unbounded_shl((rows.end - row).min(WORD_BITS) as u32);
            self.set_all(first_row + row - rows.start, bits_from(words, row) & !past_end);
        }
    }

    /// Sets those of `bits`, the lowest of which stands for `first_row`.
    pub fn set_all(&mut self, first_row: usize, bits: u64) {
        let (index, shift) = (first_row / WORD_BITS, first_row % WORD_BITS);
        let shifted = u128::from(bits) << shift;
        self.words[index] |= shifted as u64;
        if let Some(next) = self.words.get_mut(index + 1) {
            *next |= (shifted >> WORD_BITS) as u64;
        }
    }

    /// The words that hold these rows, each with the row of its lowest bit, and with no other rows.
    fn words_of(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
        let indices = rows.start / WORD_BITS..rows.end.div_ceil(WORD_BITS);
        let first_rows = indices.clone().map(|index| index * WORD_BITS);
        first_rows.zip(&self.words[indices]).map(move |(first_row, word)| {
            let from_start = u64::MAX << rows.start.saturating_sub(first_row);
            let from_end = u64::MAX.unbounded_shl((rows.end - first_row).min(WORD_BITS) as u32);
            (first_row, word & from_start & !from_end)
        })
    }

    pub fn count(&self, rows: Range<usize>) -> usize {
        self.words_of(rows).map(|(_, word)| word.count_ones() as usize).sum()
    }

    /// The first of these rows whose bit is set and comes after `count` others, or else their end.
    pub fn skip(&self, rows: Range<usize>, mut count: usize) -> usize {
        for (first_row, word) in self.words_of(rows.clone()) {
            let Some(later) = count.checked_sub(word.count_ones() as usize) else {
                let rest = (0..count).fold(word, |word, _| word & (word - 1));
                return first_row + rest.trailing_zeros() as usize;
            };
            count = later;
        }
        rows.end
    }

    /// Calls `visit` with each of these rows whose bit is set.
    #[inline(always)]
    pub fn for_each(&self, rows: Range<usize>, mut visit: impl FnMut(usize)) {
        for (first_row, mut word) in self.words_of(rows) {
            while word != 0 {
                visit(first_row + word.trailing_zeros() as usize);
                word &= word - 1;
            }
        }
    }
}

/// A bitmap in which any thread can set a bit.
pub(super) struct SharedBitmap<'b>(&'b [AtomicU64]);

impl SharedBitmap<'_> {
    #[inline(always)]
    pub fn set(&self, row: usize) {
        self.0[row / WORD_BITS].fetch_or(1 << (row % WORD_BITS), Relaxed);
    }
}

/// The bits of `row` and of the rows after it, among the words of a bitmap.
#[inline(always)]
pub(super) fn bits_from(words: &[u64], row: usize) -> u64 {
    let (index, shift) = (row / WORD_BITS, row % WORD_BITS);
    let next = words.get(index + 1).copied().unwrap_or(0);
    ((u128::from(next) << WORD_BITS | u128::from(words[index])) >> shift) as u64
}

/// Whether the bit of `row` is set among the words of a bitmap.
#[inline(always)]
pub(super) fn is_set(words: &[u64], row: usize) -> bool {
    words[row / WORD_BITS] >> (row % WORD_BITS) & 1 != 0
}
