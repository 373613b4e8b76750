//! The bytes of some rows in a spill. A block has, for each of its run's columns:
//!
//! ```text
//! [a bit for each row, if it has nulls][each row's word]
//! [a bit for each row, if it has nulls][the width of a length, u8][each string's length][the strings]
//! ```

use std::ops::Range;

use mr_io::Result;
use mr_table::parquet::columns::{Word, copy_short};
use parking_lot::Mutex;

use super::array::{Array, with_word};
use super::bitmap::{Bitmap, WORD_BITS, bits_from, is_set};
use super::heap::{HeapReader, HeapWriter, PADDING, view_len};
use super::layout::{Layout, width_for};

/// What a string's length mostly takes.
pub(super) const LENGTH: usize = 1;

#[derive(Clone, Copy)]
pub(super) struct Format {
    pub layout: Layout,
    pub has_nulls: bool,
}

pub(super) struct ColumnEncoder<'e> {
    array: &'e Array,
    heap: Option<HeapReader<'e>>,
}

impl<'e> ColumnEncoder<'e> {
    pub fn new(array: &'e Array) -> Self {
        ColumnEncoder { array, heap: array.heap_reader() }
    }

    /// About that, without the nulls.
    pub fn size(&self, rows: Range<usize>) -> usize {
        let words = &self.array.words;
        match self.heap {
            Some(_) => words.as_slice()[rows].iter().map(|&view| LENGTH + view_len(view)).sum(),
            None => rows.len() * words.width,
        }
    }

    pub fn encode(&self, rows: Range<usize>, out: &mut Vec<u8>) {
        let Array { words, nulls, .. } = self.array;
        if let Some(nulls) = nulls {
            for row in rows.clone().step_by(WORD_BITS) {
                out.extend_from_slice(&bits_from(&nulls.words, row).to_le_bytes());
            }
        }
        let Some(heap) = &self.heap else {
            return out
                .extend_from_slice(&words.bytes[rows.start * words.width..rows.end * words.width]);
        };
        let views = words.as_slice::<u64>();
        let lengths = || views[rows.clone()].iter().map(|&view| view_len(view) as u64);
        // No length has a higher bit than this, and it is quicker to find than the greatest.
        let (size, bound) = lengths().fold((0, 0), |(size, bits), len| (size + len, bits | len));
        let width = width_for(bound);
        out.push(width as u8);
        let (start, size) = (out.len(), width * rows.len() + size as usize);
        out.resize(start + size + PADDING, 0);
        let (slots, strings) = out[start..].split_at_mut(width * rows.len());
        with_word!(width, T => {
            for (slot, len) in slots.chunks_exact_mut(size_of::<T>()).zip(lengths()) {
                slot.copy_from_slice(&len.to_le_bytes()[..size_of::<T>()]);
            }
        });
        // The strings lie all over the heap, and a short copy mostly waits for one cache line alone.
        match bound {
            ..16 => copy_strings::<16>(heap, views, rows, strings),
            16..32 => copy_strings::<32>(heap, views, rows, strings),
            _ => copy_strings::<PADDING>(heap, views, rows, strings),
        }
        out.truncate(start + size);
    }
}

/// Puts strings one after the other. Those of up to `SHORT` bytes take no branch.
#[inline(never)]
fn copy_strings<const SHORT: usize>(
    heap: &HeapReader,
    views: &[u64],
    rows: Range<usize>,
    out: &mut [u8],
) {
    let mut end = 0;
    for (bytes, len) in heap.strings::<SHORT>(views, rows) {
        copy_short::<SHORT>(bytes, len, &mut out[end..]);
        end += len;
    }
}

/// The numbers that these bytes hold, each as a little-endian `T`.
#[inline(always)]
fn numbers<T: Word>(bytes: &[u8]) -> impl Iterator<Item = u64> {
    let number = |bytes: &[u8]| bytes.iter().rfold(0, |high, &low| high << 8 | u64::from(low));
    bytes.chunks_exact(size_of::<T>()).map(number)
}

/// The array that one column is read into.
pub(super) struct Target<'t> {
    pub column: usize,
    pub layout: Layout,
    pub nulls: Option<Mutex<&'t mut Bitmap>>,
    /// The view of each entry, where some runs have codes and the array has views.
    pub entry_views: Vec<u64>,
}

/// Fills one task's part of an array.
pub(super) struct ColumnDecoder<'d, 't> {
    pub format: Format,
    pub target: &'d Target<'t>,
    pub next_row: usize,
    pub out: &'d mut [u8],
}

impl ColumnDecoder<'_, '_> {
    /// Takes its `count` cells off the front of a block, and keeps those that are `wanted`.
    pub fn decode(
        &mut self,
        block: &mut &[u8],
        count: usize,
        wanted: Range<usize>,
        heap: &mut HeapWriter,
        nulls: &mut Vec<u64>,
    ) -> Result<()> {
        let (from, to) = (self.format.layout, self.target.layout);
        let mut take = |len: usize| block.split_off(..len).expect("its checksum is right");
        nulls.clear();
        if let Some(all) = self.target.nulls.as_ref().filter(|_| self.format.has_nulls) {
            let bytes = take(count.div_ceil(WORD_BITS) * size_of::<u64>());
            nulls.extend(bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word)));
            all.lock().copy_from(self.next_row, nulls, wanted.clone());
        }
        self.next_row += wanted.len();
        let out = self.out.split_off_mut(..wanted.len() * to.width()).expect("it was counted");

        if from == Layout::Views {
            let (width, views) = (usize::from(take(1)[0]), bytemuck::cast_slice_mut(out));
            let lengths = take(width * count);
            let (skipped, size) = with_word!(width, T => {
                let from_wanted = numbers::<T>(&lengths[wanted.start * width..]);
                views.iter_mut().zip(from_wanted).for_each(|(view, len)| *view = len);
                let sum = |rows: usize| numbers::<T>(&lengths[..rows * width]).sum::<u64>() as usize;
                (sum(wanted.start), sum(count))
            });
            heap.add_adjacent(&take(size)[skipped..], views)?;
        } else {
            let words = &take(count * from.width())[wanted.start * from.width()..];
            if from == to {
                out.copy_from_slice(&words[..out.len()]);
                return Ok(());
            }
            with_word!(from.width(), U => with_word!(to.width(), T => {
                self.widen::<T>(numbers::<U>(words), bytemuck::cast_slice_mut(out));
            }));
        }
        if !nulls.is_empty() {
            with_word!(to.width(), T => clear_nulls::<T>(bytemuck::cast_slice_mut(out), nulls, wanted));
        }
        Ok(())
    }

    /// Turns the words of an earlier run into those of the target.
    fn widen<T: Word>(&self, words: impl Iterator<Item = u64>, out: &mut [T]) {
        let Target { layout: to, entry_views, .. } = self.target;
        for (slot, word) in out.iter_mut().zip(words) {
            *slot = T::truncate(match (self.format.layout, *to) {
                (Layout::Offsets { base: old, .. }, Layout::Offsets { base: new, .. }) => {
                    word.wrapping_add(old).wrapping_sub(new)
                }
                (_, Layout::Views) => entry_views.get(word as usize).copied().unwrap_or(0),
                _ => word,
            });
        }
    }
}

/// Gives each null a zero. `words` are these `rows` of the `nulls`.
fn clear_nulls<T: Word>(words: &mut [T], nulls: &[u64], rows: Range<usize>) {
    for (word, row) in words.iter_mut().zip(rows) {
        *word = T::truncate(word.widen() * u64::from(!is_set(nulls, row)));
    }
}
