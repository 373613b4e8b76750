//! Writes arrays to temporary files, and reads any of their rows back.
//!
//! A run is blocks of equally many rows. A block has, for each of the run's columns:
//!
//! ```text
//! [a bit for each row, if it has nulls][each row's word]
//! [a bit for each row, if it has nulls][the width of a length, u8][each string's length][the strings]
//! ```

use std::ops::Range;
use std::sync::Arc;

use mr_io::Result;
use mr_table::parquet::columns::{Word, copy_short};
use mr_table::table::Type;
use parking_lot::Mutex;

use super::array::{Array, Dictionary, Meaning, Words, with_word};
use super::bitmap::{Bitmap, WORD_BITS, bits_from, is_set};
use super::heap::{HeapBuilder, HeapReader, HeapWriter, PADDING, view_len};
use super::layout::{Layout, width_for};
use super::vector::{BLOCK, Workspace, declined};
use crate::memory::Reservation;
use crate::shuffle::{Block, Compressor, SpillFiles};
use crate::store::block::HEADER;

/// What a string's length mostly takes.
const LENGTH: usize = 1;
/// A thread writes or reads about so many bytes at a time. Its working memory covers twice that.
const TASK_SIZE: usize = 512 << 10;
/// Views may share their bytes. If a run would repeat them this often, the shuffle's does better.
const MAX_REPEATS: usize = 8;

/// The runs of one set of columns.
pub(super) struct Spill<'s> {
    workspace: &'s Workspace<'s>,
    files: SpillFiles,
    /// They remember from run to run that blocks do not shrink.
    compressors: Mutex<Vec<Compressor>>,
    /// A column's layout only widens from run to run, so the latest holds the cells of all.
    layouts: Vec<Layout>,
    /// For each column, the latest. It starts with the entries of all earlier ones.
    dictionaries: Vec<Arc<Dictionary>>,
}

pub(super) struct Run {
    /// `None` for a column that it does not have.
    formats: Vec<Option<Format>>,
    pub blocks: Vec<Block>,
    pub block_rows: usize,
    pub rows: usize,
    _memory: Reservation,
}

#[derive(Clone, Copy)]
struct Format {
    layout: Layout,
    has_nulls: bool,
}

impl<'s> Spill<'s> {
    pub fn new<'t>(
        workspace: &'s Workspace<'s>,
        types: impl Iterator<Item = &'t Type>,
    ) -> Result<Self> {
        let layouts: Vec<_> = types.map(|ty| Layout::guess(ty, &[])).collect();
        let empty = Arc::new(Dictionary {
            entries: Vec::new(),
            longest: 0,
            _memory: workspace.reserve(0)?,
        });
        let (files, dictionaries) =
            (SpillFiles::new(workspace.runtime), vec![empty; layouts.len()]);
        Ok(Spill { workspace, files, compressors: Mutex::default(), layouts, dictionaries })
    }

    /// The bytes that a row of `run` gains when it is read.
    pub fn growth_of_row(&self, run: &Run) -> usize {
        let growth = |(format, layout): (&Option<Format>, &Layout)| match format.map(|it| it.layout)
        {
            Some(Layout::Views) => layout.width() - LENGTH,
            Some(stored) => layout.width() - stored.width(),
            None => 0,
        };
        run.formats.iter().zip(&self.layouts).map(growth).sum()
    }

    /// Frees the space of all runs, which takes the system a while.
    pub fn clear(&self) -> Result<()> {
        self.workspace.for_each(&self.files.stores, |store| {
            store.clear();
            Ok(())
        })
    }

    /// Drops all runs, and keeps their space for the next.
    pub fn rewind(&self) {
        self.files.stores.iter().for_each(|store| store.rewind());
    }

    /// Writes some `rows` of the arrays that there are, in blocks of about `block_size` bytes.
    pub fn write(
        &mut self,
        arrays: &[Option<&Array>],
        rows: Range<usize>,
        block_size: usize,
    ) -> Result<Run> {
        for (column, array) in arrays.iter().enumerate() {
            let Some(array) = array else { continue };
            self.layouts[column] = array.layout();
            if let Meaning::Code(dictionary) = &array.meaning {
                self.dictionaries[column] = Arc::clone(dictionary);
            }
        }
        let workspace = self.workspace;
        let encoders: Vec<_> = arrays.iter().flatten().map(|it| ColumnEncoder::new(it)).collect();
        let size = self.measure(&encoders, rows.clone())?;
        let block_rows = (block_size * rows.len() / size.max(1)).clamp(1, BLOCK);
        let task_rows = block_rows * (TASK_SIZE / block_size).max(1);
        let mut blocks = vec![Block::default(); rows.len().div_ceil(block_rows)];
        let _memory = workspace.reserve(size_of_val(&*blocks) + size_of_val(arrays))?;

        let tasks = blocks.chunks_mut(task_rows / block_rows).zip(rows.clone().step_by(task_rows));
        let write = |(task, (blocks, first)): (usize, (&mut [Block], usize))| {
            let own = first..rows.end.min(first + task_rows);
            let size = encoders.iter().map(|it| it.size(own.clone())).sum();
            let mut room = Room::new(workspace, size)?;
            room.bytes.clear();
            let mut compressor = self.compressors.lock().pop().unwrap_or_default();
            for (block, start) in blocks.iter_mut().zip(own.clone().step_by(block_rows)) {
                let rows = start..own.end.min(start + block_rows);
                let fill =
                    |out: &mut _| encoders.iter().for_each(|it| it.encode(rows.clone(), out));
                *block = self.files.buffer_block(&mut room.bytes, &mut compressor, fill);
                block.records = rows.len() as u32;
            }
            self.compressors.lock().push(compressor);
            let store = task % self.files.stores.len();
            let start = self.files.stores[store].append_blocks(&mut room.bytes)?;
            for block in blocks {
                (block.store, block.offset) = (store as u8, start + block.offset);
            }
            Ok(())
        };
        workspace.for_each(tasks.enumerate(), write)?;

        let format =
            |array: &Array| Format { layout: array.layout(), has_nulls: array.nulls.is_some() };
        let formats = arrays.iter().map(|array| array.map(format)).collect();
        Ok(Run { formats, blocks, block_rows, rows: rows.len(), _memory })
    }

    /// The bytes that these rows will take.
    fn measure(&self, encoders: &[ColumnEncoder], rows: Range<usize>) -> Result<usize> {
        let sizes = self.workspace.map(encoders, |encoder| Ok(encoder.size(rows.clone())))?;
        let size = sizes.into_iter().sum();
        match size > MAX_REPEATS * self.workspace.runtime.budget.memory {
            true => Err(declined("long strings repeat")),
            false => Ok(size),
        }
    }

    /// An array for each column, with these rows of each run that has it.
    pub fn read(&self, slices: &[(&Run, Range<usize>)]) -> Result<Vec<Array>> {
        let (workspace, heap) = (self.workspace, HeapBuilder::new(self.workspace));
        let (mut words, mut targets) = (Vec::new(), Vec::new());
        for (column, &layout) in self.layouts.iter().enumerate() {
            let given =
                || slices.iter().filter_map(|(run, rows)| Some((run.formats[column]?, rows)));
            let len = given().map(|(_, rows)| rows.len()).sum();
            let has_nulls = given().any(|(format, _)| format.has_nulls);
            let nulls = has_nulls.then(|| Bitmap::new(workspace, len)).transpose()?.map(Mutex::new);
            let mut entry_views = Vec::new();
            if layout == Layout::Views && given().any(|(format, _)| format.layout != layout) {
                let entries = &self.dictionaries[column].entries;
                entry_views.resize(entries.len(), 0);
                heap.writer()
                    .add(|code| (&entries[code], entries[code].len()), &mut entry_views)?;
            }
            words.push(workspace.vector::<u8>(len * layout.width())?);
            targets.push(Target { layout, nulls, entry_views });
        }

        let mut unfilled: Vec<_> = words.iter_mut().map(|bytes| (0, &mut bytes[..])).collect();
        let mut tasks = Vec::new();
        for &(run, ref rows) in slices {
            for rows in cut_tasks(run, rows.clone()) {
                let given = unfilled.iter_mut().zip(&targets).zip(&run.formats);
                let places = given.filter_map(|(((next_row, bytes), target), format)| {
                    let format = (*format)?;
                    let out = bytes.split_off_mut(..rows.len() * target.layout.width())?;
                    let first_row = std::mem::replace(next_row, *next_row + rows.len());
                    Some(ColumnDecoder { format, target, next_row: first_row, out })
                });
                tasks.push((run, rows.clone(), places.collect::<Vec<_>>()));
            }
        }
        workspace.for_each(tasks, |(run, rows, mut decoders)| {
            self.read_rows(run, rows, &mut decoders, &mut heap.writer())
        })?;

        let heap = Arc::new(heap.finish()?);
        let columns = words.into_iter().zip(targets).zip(&self.dictionaries);
        let arrays = columns.map(|((bytes, Target { layout, nulls, .. }), dictionary)| Array {
            words: Words { bytes, width: layout.width() },
            meaning: match layout {
                Layout::Offsets { base, .. } => Meaning::Offset { base },
                Layout::Codes { .. } => Meaning::Code(Arc::clone(dictionary)),
                Layout::Views => Meaning::View(Arc::clone(&heap)),
            },
            nulls: nulls.map(Mutex::into_inner),
        });
        Ok(arrays.collect())
    }

    fn read_rows(
        &self,
        run: &Run,
        rows: Range<usize>,
        decoders: &mut [ColumnDecoder],
        heap: &mut HeapWriter,
    ) -> Result<()> {
        let first_block = rows.start / run.block_rows;
        let blocks = &run.blocks[first_block..rows.end.div_ceil(run.block_rows)];
        let size = blocks.iter().map(|block| block.size as usize).sum();
        let (mut room, mut nulls) = (Room::new(self.workspace, size)?, Vec::new());
        room.bytes.resize(room.bytes.len().max(size), 0);
        self.files.read(blocks, &mut room.bytes)?;

        let mut bytes = &room.bytes[..];
        for (block, first) in
            blocks.iter().zip((first_block * run.block_rows..).step_by(run.block_rows))
        {
            let count = block.records as usize;
            self.files.verify(block, &bytes[..block.size as usize])?;
            let wanted = rows.start.saturating_sub(first)..count.min(rows.end - first);
            let mut payload = &bytes[HEADER..];
            for decoder in &mut *decoders {
                decoder.decode(&mut payload, count, wanted.clone(), heap, &mut nulls)?;
            }
            bytes = &bytes[block.size as usize..];
        }
        Ok(())
    }
}

/// Cuts some rows of a run between blocks.
fn cut_tasks(run: &Run, mut rows: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let (start, mut size) = (rows.start, 0);
        while !rows.is_empty() && size < TASK_SIZE {
            let block = rows.start / run.block_rows;
            size += run.blocks[block].size as usize;
            rows.start = rows.end.min((block + 1) * run.block_rows);
        }
        Some(start..rows.start).filter(|task| !task.is_empty())
    })
}

/// The buffer of one task.
struct Room<'r> {
    workspace: &'r Workspace<'r>,
    bytes: Vec<u8>,
    _memory: Reservation,
}

impl<'r> Room<'r> {
    /// For about `size` bytes.
    fn new(workspace: &'r Workspace<'r>, size: usize) -> Result<Self> {
        let _memory = workspace.reserve(size.saturating_sub(2 * TASK_SIZE))?;
        // Most are then of one size, and have room for the nulls and the headers.
        let len = (size + size / 8).max(workspace.runtime.budget.scaled(TASK_SIZE / 2 * 3));
        let bytes = workspace.take_buffer(len).unwrap_or_else(|| Vec::with_capacity(len));
        Ok(Room { workspace, bytes, _memory })
    }
}

impl Drop for Room<'_> {
    fn drop(&mut self) {
        self.workspace.keep_buffer(std::mem::take(&mut self.bytes));
    }
}

struct ColumnEncoder<'e> {
    array: &'e Array,
    heap: Option<HeapReader<'e>>,
}

impl<'e> ColumnEncoder<'e> {
    fn new(array: &'e Array) -> Self {
        let heap = match &array.meaning {
            Meaning::View(heap) => Some(heap.reader()),
            _ => None,
        };
        ColumnEncoder { array, heap }
    }

    /// About that, without the nulls.
    fn size(&self, rows: Range<usize>) -> usize {
        let words = &self.array.words;
        match self.heap {
            Some(_) => words.as_slice()[rows].iter().map(|&view| LENGTH + view_len(view)).sum(),
            None => rows.len() * words.width,
        }
    }

    fn encode(&self, rows: Range<usize>, out: &mut Vec<u8>) {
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
struct Target {
    layout: Layout,
    nulls: Option<Mutex<Bitmap>>,
    /// The view of each entry, where some runs have codes and the array has views.
    entry_views: Vec<u64>,
}

/// Fills one task's part of an array.
struct ColumnDecoder<'d> {
    format: Format,
    target: &'d Target,
    next_row: usize,
    out: &'d mut [u8],
}

impl ColumnDecoder<'_> {
    /// Takes its `count` cells off the front of a block, and keeps those that are `wanted`.
    fn decode(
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
