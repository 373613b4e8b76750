//! The levels and cells of one leaf column, gathered from rows or from nested cells.

use std::ops::Range;

use mr_io::Result;
use parquet::schema::types::ColumnDescPtr;

use super::chunk::{Chunk, ChunkWriter};
use super::values::{Cells, ColumnValues, Levels};
use crate::parquet::buffer::{Buffer, copy_short};
use crate::parquet::word::{NumberKind, Word};
use crate::table::cell::array;
use crate::table::{Column, Type};

pub struct StagedLeaf {
    /// See [`Levels`].
    pub defs: Vec<u8>,
    pub reps: Vec<u8>,
    values: Values,
}

/// Numbers are kept as their offsets from the least of their type.
enum Values {
    Flags(Vec<u8>),
    Narrow { least: u32, offsets: Vec<u32> },
    Wide { least: u64, offsets: Vec<u64> },
    Other(StagedCells),
}

struct StagedCells {
    bytes: Buffer,
    /// Where the first starts, and where each ends.
    ends: Vec<u32>,
}

impl StagedLeaf {
    /// With room for `count` cells, which have `size` bytes in all if they are no numbers.
    pub fn new(ty: &Type, count: usize, size: usize) -> Self {
        let values = match (NumberKind::of(ty), ty.width()) {
            (Some(_), Some(1)) => Values::Flags(Vec::with_capacity(count)),
            (Some(kind), Some(4)) => {
                Values::Narrow { least: kind.least(4) as u32, offsets: Vec::with_capacity(count) }
            }
            (Some(kind), _) => {
                Values::Wide { least: kind.least(8), offsets: Vec::with_capacity(count) }
            }
            (None, _) => {
                let (mut bytes, mut ends) = (Buffer::default(), Vec::with_capacity(count + 1));
                bytes.room(size);
                ends.push(0);
                Values::Other(StagedCells { bytes, ends })
            }
        };
        StagedLeaf { defs: Vec::new(), reps: Vec::new(), values }
    }

    pub fn clear(&mut self) {
        self.defs.clear();
        self.reps.clear();
        match &mut self.values {
            Values::Flags(flags) => flags.clear(),
            Values::Narrow { offsets, .. } => offsets.clear(),
            Values::Wide { offsets, .. } => offsets.clear(),
            Values::Other(StagedCells { bytes, ends }) => {
                bytes.clear();
                ends.truncate(1);
            }
        }
    }

    /// The memory that it holds.
    pub fn capacity(&self) -> usize {
        let values = match &self.values {
            Values::Flags(flags) => flags.capacity(),
            Values::Narrow { offsets, .. } => offsets.capacity() * size_of::<u32>(),
            Values::Wide { offsets, .. } => offsets.capacity() * size_of::<u64>(),
            Values::Other(cells) => {
                cells.bytes.capacity() + cells.ends.capacity() * size_of::<u32>()
            }
        };
        values + self.defs.capacity() + self.reps.capacity()
    }

    /// Adds cells, each given as the bytes from its start on, and its length.
    #[inline(always)]
    pub fn add<'a>(&mut self, cells: impl ExactSizeIterator<Item = (&'a [u8], usize)> + Clone) {
        match &mut self.values {
            Values::Flags(flags) => flags.extend(cells.map(|(bytes, _)| bytes[0])),
            Values::Narrow { least, offsets } => {
                let least = *least;
                offsets.extend(cells.map(|(bytes, _)| u32::from_le_bytes(array(bytes)) ^ least));
            }
            Values::Wide { least, offsets } => {
                let least = *least;
                offsets.extend(cells.map(|(bytes, _)| u64::from_le_bytes(array(bytes)) ^ least));
            }
            Values::Other(staged) => {
                let lengths = cells.clone().map(|(_, len)| len);
                // No length has a higher bit than the bound.
                let (size, bound) =
                    lengths.fold((0, 0), |(sum, bits), len| (sum + len, bits | len));
                match bound {
                    ..16 => staged.add::<16>(cells, size),
                    16..32 => staged.add::<32>(cells, size),
                    _ => staged.add::<64>(cells, size),
                }
            }
        }
    }

    /// Appends its pages to `out`.
    pub fn write(
        &self,
        writer: &mut ChunkWriter,
        descriptor: &ColumnDescPtr,
        leaf: &Column,
        out: &mut Vec<u8>,
    ) -> Result<Chunk> {
        fn numbers<T: Word>(least: T, offsets: &[T]) -> ColumnValues<'_, T, StagedCells> {
            ColumnValues::Numbers { base: least.widen(), offsets }
        }
        let levels = Levels { defs: &self.defs, reps: &self.reps };
        match &self.values {
            Values::Flags(flags) => writer.write(descriptor, leaf, levels, numbers(0, flags), out),
            Values::Narrow { least, offsets } => {
                writer.write(descriptor, leaf, levels, numbers(*least, offsets), out)
            }
            Values::Wide { least, offsets } => {
                writer.write(descriptor, leaf, levels, numbers(*least, offsets), out)
            }
            Values::Other(cells) => {
                writer.write(descriptor, leaf, levels, ColumnValues::<u8, _>::Cells(cells), out)
            }
        }
    }
}

impl StagedCells {
    /// Adds cells of `size` bytes in all. Those of up to `SHORT` take no branch.
    #[inline(always)]
    fn add<'a, const SHORT: usize>(
        &mut self,
        cells: impl ExactSizeIterator<Item = (&'a [u8], usize)>,
        size: usize,
    ) {
        let (start, first) = (self.bytes.len(), self.ends.len());
        self.ends.resize(first + cells.len(), 0);
        let (room, mut at) = (self.bytes.room(size), 0);
        for (end, (bytes, len)) in self.ends[first..].iter_mut().zip(cells) {
            copy_short::<SHORT>(bytes, len, &mut room[at..]);
            at += len;
            *end = (start + at) as u32;
        }
        self.bytes.advance(size);
    }
}

impl Cells for StagedCells {
    fn count(&self) -> usize {
        self.ends.len() - 1
    }

    fn size(&self, range: Range<usize>) -> usize {
        (self.ends[range.end] - self.ends[range.start]) as usize
    }

    #[inline(always)]
    fn iter(&self, range: Range<usize>) -> impl ExactSizeIterator<Item = (&[u8], usize)> {
        let bytes = self.bytes.padded();
        let spans = self.ends[range.start..=range.end].array_windows();
        spans.map(|&[start, end]| (&bytes[start as usize..], (end - start) as usize))
    }
}
