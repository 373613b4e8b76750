//! How a column's cells become the words of an array.
//!
//! The layout is guessed from the footers. If a cell does not fit it, the column is read again with
//! a wider one, so no footer is trusted.

use std::sync::Arc;

use mr_io::Result;
use mr_table::parquet::columns::{ChunkProfile, NumberKind, StoredCells, Word};
use mr_table::table::Type;
use parking_lot::{Mutex, RwLock};

use super::array::Dictionary;
use super::vector::Workspace;
use crate::memory::Reservation;

/// Larger dictionaries save little, and threads would wait for each other to add to them.
const MAX_DICTIONARY_SIZE: usize = 4 << 20;
/// About the memory of an entry, apart from its bytes.
pub(super) const ENTRY_SIZE: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Layout {
    Offsets { base: u64, width: usize },
    Codes { width: usize },
    Views,
}

impl Layout {
    pub fn guess(ty: &Type, chunks: &[ChunkProfile]) -> Self {
        let mut with_values = chunks.iter().filter(|chunk| !chunk.is_all_null);
        let (Some(kind), Some(cell_width)) = (NumberKind::of(ty), ty.width()) else {
            let is_coded = with_values.all(|chunk| chunk.is_coded);
            return if is_coded { Layout::Codes { width: 1 } } else { Layout::Views };
        };
        if kind == NumberKind::Float {
            return Layout::Offsets { base: 0, width: cell_width };
        }
        // As offsets from the type's least number, signed and unsigned ones compare alike.
        let (origin, last) = (kind.least(cell_width), greatest(cell_width));
        let bounds = with_values.try_fold((last, 0), |(least, most), chunk| {
            let (own_least, own_most) = chunk.bounds?;
            Some((least.min(own_least ^ origin), most.max(own_most ^ origin)))
        });
        let (least, most) = bounds.unwrap_or((0, last));
        let width = width_for(most.saturating_sub(least)).min(cell_width);
        // No offset may take a number past its type's greatest, or their order would be wrong.
        Layout::Offsets { base: least.min(last - greatest(width)) ^ origin, width }
    }

    /// The next to try, after a cell did not fit.
    fn widen(self, ty: &Type, misfit: Misfit) -> Self {
        match (self, misfit) {
            (Layout::Codes { width: 1 }, Misfit::TooManyEntries) => Layout::Codes { width: 2 },
            (Layout::Offsets { .. }, _) => Layout::guess(ty, &[ChunkProfile::default()]),
            _ => Layout::Views,
        }
    }

    /// The bytes of a word.
    pub fn width(self) -> usize {
        match self {
            Layout::Offsets { width, .. } | Layout::Codes { width } => width,
            Layout::Views => size_of::<u64>(),
        }
    }
}

/// Why a layout cannot hold a column.
#[derive(Clone, Copy)]
pub(super) enum Misfit {
    TooManyEntries,
    Other,
}

/// The bytes of the smallest word that holds `number`.
pub(super) fn width_for(number: u64) -> usize {
    [1, 2, 4].into_iter().find(|&width| number <= greatest(width)).unwrap_or(8)
}

/// The greatest unsigned integer of `width` bytes.
pub(super) fn greatest(width: usize) -> u64 {
    u64::MAX >> (64 - 8 * width)
}

/// Writes the offset of each number of `cell_width` bytes from `base`.
#[inline]
pub(super) fn write_offsets<T: Word>(
    cells: &[u8],
    cell_width: usize,
    base: u64,
    out: &mut [T],
) -> Result<(), Misfit> {
    /// Returns all bits that are set in any offset.
    #[inline(always)]
    fn write<const WIDTH: usize, T: Word>(
        cells: &[u8],
        offset: impl Fn([u8; WIDTH]) -> u64,
        out: &mut [T],
    ) -> u64 {
        out.iter_mut().zip(cells.as_chunks().0).fold(0, |bits, (slot, &cell)| {
            *slot = T::truncate(offset(cell));
            bits | offset(cell)
        })
    }
    let bits = match cell_width {
        1 => write(cells, |[cell]| cell.wrapping_sub(base as u8).into(), out),
        4 => write(cells, |cell| u32::from_le_bytes(cell).wrapping_sub(base as u32).into(), out),
        _ => write(cells, |cell| u64::from_le_bytes(cell).wrapping_sub(base), out),
    };
    if bits <= greatest(size_of::<T>()) { Ok(()) } else { Err(Misfit::Other) }
}

/// The cell at `index`, as the bytes from its start on, and its length.
#[inline(always)]
pub(super) fn cell_at<'c>(
    cells: &StoredCells<'c>,
    width: Option<usize>,
    index: usize,
) -> (&'c [u8], usize) {
    let (start, len) = match width {
        Some(width) => (index * width, width),
        None => (cells.spans[index].0 as usize, cells.spans[index].1 as usize),
    };
    (&cells.bytes[start..], len)
}

/// How one column is loaded. It lasts from batch to batch, so that a word keeps its meaning.
pub(super) struct Coding {
    layout: Mutex<Layout>,
    entries: RwLock<Entries>,
}

/// The dictionaries of all chunks, united. The codes depend on timing, which no result shows.
struct Entries {
    codes: foldhash::HashMap<Box<[u8]>, u64>,
    size: usize,
    memory: Reservation,
    /// The same in the order of the codes, unless some were added since.
    listed: Option<Arc<Dictionary>>,
}

impl Entries {
    fn new(workspace: &Workspace) -> Self {
        let memory = workspace.runtime.account.reservation();
        Entries { codes: Default::default(), size: 0, memory, listed: None }
    }
}

impl Coding {
    pub fn new(workspace: &Workspace, layout: Layout) -> Self {
        Coding { layout: layout.into(), entries: Entries::new(workspace).into() }
    }

    pub fn layout(&self) -> Layout {
        *self.layout.lock()
    }

    /// Goes on with the next layout, after a cell did not fit.
    pub fn widen(&self, workspace: &Workspace, ty: &Type, misfit: Misfit) {
        let mut layout = self.layout.lock();
        *layout = layout.widen(ty, misfit);
        if *layout == Layout::Views {
            *self.entries.write() = Entries::new(workspace);
        }
    }

    /// Writes the code of each entry of a chunk's dictionary.
    pub fn write_codes<T: Word>(
        &self,
        workspace: &Workspace,
        cells: &StoredCells,
        width: Option<usize>,
        out: &mut [T],
    ) -> Result<Result<(), Misfit>> {
        if cells.count as u64 > greatest(size_of::<T>()) + 1 {
            return Ok(Err(Misfit::TooManyEntries));
        }
        let cell = |index: usize| {
            let (bytes, len) = cell_at(cells, width, index);
            &bytes[..len]
        };
        // Most entries are known from earlier chunks, and all threads can look those up at once.
        let (known, mut missing) = (self.entries.read(), Vec::new());
        for (index, slot) in out.iter_mut().enumerate() {
            match known.codes.get(cell(index)) {
                Some(&code) => *slot = T::truncate(code),
                None => missing.push(index),
            }
        }
        drop(known);
        if missing.is_empty() {
            return Ok(Ok(()));
        }
        let entries = &mut *self.entries.write();
        let added = workspace.runtime.serial.time(|| {
            missing.into_iter().try_for_each(|index| {
                out[index] = T::truncate(entries.add(cell(index), greatest(size_of::<T>()))?);
                Ok(())
            })
        });
        let size = entries.size + ENTRY_SIZE * entries.codes.len();
        workspace.grow(&mut entries.memory, size).map(|()| added)
    }

    /// The entries so far.
    pub fn dictionary(&self, workspace: &Workspace) -> Result<Arc<Dictionary>> {
        let Entries { codes, memory, listed, .. } = &mut *self.entries.write();
        if let Some(listed) = listed {
            return Ok(Arc::clone(listed));
        }
        let _memory = workspace.reserve(memory.bytes())?;
        let mut entries = vec![Box::default(); codes.len()];
        codes.iter().for_each(|(entry, &code)| entries[code as usize] = entry.clone());
        let longest = codes.keys().map(|entry| entry.len()).max().unwrap_or(0);
        Ok(Arc::clone(listed.insert(Arc::new(Dictionary { entries, longest, _memory }))))
    }
}

impl Entries {
    /// The code of an entry that may be new.
    fn add(&mut self, entry: &[u8], last_code: u64) -> Result<u64, Misfit> {
        let next = self.codes.len() as u64;
        match self.codes.get(entry) {
            Some(&code) => return Ok(code),
            None if next > last_code => return Err(Misfit::TooManyEntries),
            None if self.size + entry.len() > MAX_DICTIONARY_SIZE => return Err(Misfit::Other),
            None => self.codes.insert(entry.into(), next),
        };
        (self.size, self.listed) = (self.size + entry.len(), None);
        Ok(next)
    }
}
