//! A whole column in memory: a number for each row, in as few bytes as will do.

use std::sync::Arc;

use mr_io::Result;
use mr_table::parquet::columns::Word;

use super::bitmap::{Bitmap, WORD_BITS, is_set};
use super::heap::{Heap, HeapReader};
use super::layout::Layout;
use super::vector::{BLOCK, Vector, Workspace};
use crate::memory::Reservation;
use crate::prefetch::prefetch;

/// Among the rows to [`take_all`], it gives a null.
pub(super) const NO_ROW: u32 = u32::MAX;

/// Runs `$body` with `$name` as the unsigned integer of `$width` bytes.
macro_rules! with_word {
    ($width:expr, $name:ident => $body:expr) => {
        with_word!($width, $name => $body, 1 u8, 2 u16, 4 u32, _ u64)
    };
    ($width:expr, $name:ident => $body:expr, $($size:tt $word:ty),*) => {
        match $width {
            $($size => {
                type $name = $word;
                $body
            })*
        }
    };
}
pub(super) use with_word;

pub(super) struct Array {
    /// A null has a zero.
    pub words: Words,
    pub meaning: Meaning,
    /// `None` if there are none.
    pub nulls: Option<Bitmap>,
}

/// An array that is still being filled, and whose strings go to a heap that others share.
pub(super) struct OpenArray {
    pub bytes: Vector<u8>,
    pub layout: Layout,
    pub nulls: Option<Bitmap>,
    /// For codes.
    pub dictionary: Option<Arc<Dictionary>>,
}

impl OpenArray {
    pub fn close(self, heap: &Arc<Heap>) -> Array {
        let meaning = match (self.layout, self.dictionary) {
            (Layout::Offsets { base, .. }, _) => Meaning::Offset { base },
            (Layout::Codes { .. }, Some(dictionary)) => Meaning::Code(dictionary),
            _ => Meaning::View(Arc::clone(heap)),
        };
        let words = Words { bytes: self.bytes, width: self.layout.width() };
        Array { words, meaning, nulls: self.nulls }
    }
}

/// What the words of an [`Array`] stand for.
#[derive(Clone)]
pub(super) enum Meaning {
    /// Added to the base, each gives the bits of a cell. Those of integers are in their order.
    Offset {
        base: u64,
    },
    Code(Arc<Dictionary>),
    View(Arc<Heap>),
}

/// The distinct cells of a column, in no order.
pub(super) struct Dictionary {
    pub entries: Vec<Box<[u8]>>,
    pub longest: usize,
    pub _memory: Reservation,
}

/// Unsigned integers of one width.
pub(super) struct Words {
    pub bytes: Vector<u8>,
    pub width: usize,
}

impl Words {
    pub fn len(&self) -> usize {
        self.bytes.len() / self.width
    }

    #[inline(always)]
    pub fn as_slice<T: Word>(&self) -> &[T] {
        assert_eq!(size_of::<T>(), self.width);
        bytemuck::cast_slice(&self.bytes)
    }

    pub fn get(&self, row: usize) -> u64 {
        with_word!(self.width, T => self.as_slice::<T>()[row].widen())
    }

    /// The result of `change` for each word.
    pub fn map<T: Word, U: Word>(
        &self,
        workspace: &Workspace,
        change: impl Fn(T) -> U + Sync,
    ) -> Result<Words> {
        let mut changed = workspace.vector::<U>(self.len())?;
        let blocks = self.as_slice::<T>().chunks(BLOCK).zip(changed.chunks_mut(BLOCK));
        workspace.for_each(blocks, |(from, to)| {
            from.iter().zip(to).for_each(|(from, to)| *to = change(*from));
            Ok(())
        })?;
        Ok(Words { bytes: changed.cast(), width: size_of::<U>() })
    }
}

/// The rows of a table that a result has, in its order.
pub(super) struct Selection {
    pub rows: Vector<u32>,
    /// Whether any is [`NO_ROW`].
    pub has_gaps: bool,
}

impl Selection {
    /// Whether it is all of `len` rows as they stand.
    fn is_identity(&self, workspace: &Workspace, len: usize) -> Result<bool> {
        let is_in_place = |(block, rows): (usize, &[u32])| {
            let first = (block * BLOCK) as u32;
            // The first test saves reading a block that is out of order.
            Ok(rows[rows.len() / 2] == first + rows.len() as u32 / 2
                && rows.iter().zip(first..).fold(true, |all, (&row, place)| all & (row == place)))
        };
        Ok(self.rows.len() == len
            && workspace
                .map(self.rows.chunks(BLOCK).enumerate(), is_in_place)?
                .iter()
                .all(|&it| it))
    }
}

impl Array {
    pub fn len(&self) -> usize {
        self.words.len()
    }

    pub fn layout(&self) -> Layout {
        let width = self.words.width;
        match self.meaning {
            Meaning::Offset { base } => Layout::Offsets { base, width },
            Meaning::Code(_) => Layout::Codes { width },
            Meaning::View(_) => Layout::Views,
        }
    }

    /// Its strings, if its words are views.
    pub fn heap_reader(&self) -> Option<HeapReader<'_>> {
        match &self.meaning {
            Meaning::View(heap) => Some(heap.reader()),
            _ => None,
        }
    }

    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| is_set(&nulls.words, row))
    }

    /// The bytes of one cell, which has `width` of them if it is a number.
    pub fn cell(&self, row: usize, width: Option<usize>) -> Option<Vec<u8>> {
        let word = self.words.get(row);
        (!self.is_null(row)).then(|| match &self.meaning {
            Meaning::Offset { base } => {
                base.wrapping_add(word).to_le_bytes()[..width.unwrap_or(0)].to_vec()
            }
            Meaning::Code(dictionary) => dictionary.entries[word as usize].to_vec(),
            Meaning::View(heap) => heap.reader().get(word).to_vec(),
        })
    }

    /// The cells of these rows.
    pub fn take(&self, workspace: &Workspace, selection: &Selection) -> Result<Array> {
        let (rows, width) = (&selection.rows[..], self.words.width);
        let mut bytes = workspace.vector::<u8>(rows.len() * width)?;
        workspace.for_each(
            rows.chunks(BLOCK).zip(bytes.chunks_mut(BLOCK * width)),
            |(rows, out)| {
                with_word!(width, T => {
                    take_words::<T>(self.words.as_slice(), rows, bytemuck::cast_slice_mut(out));
                });
                Ok(())
            },
        )?;
        let may_have_nulls = self.nulls.is_some() || selection.has_gaps;
        let nulls = may_have_nulls.then(|| self.take_nulls(workspace, rows)).transpose()?;
        Ok(Array { words: Words { bytes, width }, meaning: self.meaning.clone(), nulls })
    }

    fn take_nulls(&self, workspace: &Workspace, rows: &[u32]) -> Result<Bitmap> {
        let mut words = workspace.vector::<u64>(rows.len().div_ceil(WORD_BITS))?;
        let own = self.nulls.as_ref().map(|nulls| &nulls.words[..]);
        let is_null = |row: u32| row == NO_ROW || own.is_some_and(|own| is_set(own, row as usize));
        let blocks = rows.chunks(BLOCK).zip(words.chunks_mut(BLOCK / WORD_BITS));
        workspace.for_each(blocks, |(rows, words)| {
            for (word, rows) in words.iter_mut().zip(rows.chunks(WORD_BITS)) {
                *word = rows.iter().rfold(0, |bits, &row| bits << 1 | u64::from(is_null(row)));
            }
            Ok(())
        })?;
        Ok(Bitmap { words })
    }
}

/// The selected rows of some arrays of one length.
pub(super) fn take_all(
    workspace: &Workspace,
    arrays: Vec<Array>,
    selection: &Selection,
) -> Result<Vec<Array>> {
    if arrays.is_empty() || selection.is_identity(workspace, arrays[0].len())? {
        return Ok(arrays);
    }
    let take = |array: Array| array.take(workspace, selection);
    // A long column goes alone, so that it stays in the processor's last cache while it is read.
    match selection.rows.len() > BLOCK {
        true => arrays.into_iter().map(take).collect(),
        false => workspace.map(arrays, take),
    }
}

/// So many rows are copied together if they are neighbours, as most are when a table is nearly sorted.
const STRETCH: usize = 16;

/// The words of these `rows`, if each follows the one before.
#[inline(always)]
fn neighbours<'w, T>(words: &'w [T], rows: &[u32; STRETCH]) -> Option<&'w [T; STRETCH]> {
    let stray = |at: usize| rows[at] ^ rows[0].wrapping_add(at as u32);
    let are_neighbours =
        stray(STRETCH - 1) == 0 && (0..STRETCH).fold(0, |any, at| any | stray(at)) == 0;
    are_neighbours.then(|| words.get(rows[0] as usize..)?.first_chunk())?
}

/// [`NO_ROW`] gives a zero.
#[inline(never)]
pub(super) fn take_words<T: Word>(words: &[T], rows: &[u32], out: &mut [T]) {
    /// Far more loads than the processor would start early by itself.
    const PREFETCH_DISTANCE: usize = 192;
    let word = |row: u32| words.get(row as usize).copied().unwrap_or(T::zeroed());
    let ahead = rows.get(PREFETCH_DISTANCE..).unwrap_or_default().as_chunks::<STRETCH>().0;
    let stretches = out.as_chunks_mut::<STRETCH>().0.iter_mut().zip(rows.as_chunks::<STRETCH>().0);
    for ((out, rows), ahead) in stretches.zip(ahead) {
        if let Some(neighbours) = neighbours(words, rows) {
            *out = *neighbours;
            continue;
        }
        for ((slot, &row), &ahead) in out.iter_mut().zip(rows).zip(ahead) {
            prefetch(words.as_ptr().wrapping_add(ahead as usize));
            *slot = word(row);
        }
    }
    for (slot, &row) in out.iter_mut().zip(rows).skip(ahead.len() * STRETCH) {
        *slot = word(row);
    }
}
