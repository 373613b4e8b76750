//! Writes arrays to temporary files, and reads any of their rows back.
//!
//! A run is blocks of equally many rows. A block has, for each of the run's columns:
//!
//! ```text
//! [a bit for each row, if it has nulls][each row's word]
//! [a bit for each row, if it has nulls][each string's length, u32][the strings]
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
use super::layout::Layout;
use super::vector::{BLOCK, Workspace, declined};
use crate::memory::Reservation;
use crate::shuffle::{Block, Compressor, SpillFiles};
use crate::store::block::HEADER;

const LENGTH: usize = size_of::<u32>();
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
        let write = |room: &mut Room, (task, (blocks, first)): (usize, (&mut [Block], usize))| {
            let own = first..rows.end.min(first + task_rows);
            room.reserve(workspace, encoders.iter().map(|it| it.size(own.clone())).sum())?;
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
        workspace.runtime.for_each(workspace.threads(), tasks.enumerate(), write)?;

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
        let (workspace, heap) = (self.workspace, HeapBuilder::new(self.workspace)?);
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
        workspace.runtime.for_each(
            workspace.threads(),
            tasks.into_iter(),
            |room, (run, rows, mut decoders)| {
                self.read_rows(run, rows, &mut decoders, &mut heap.writer(), room)
            },
        )?;

        let heap = Arc::new(heap.finish());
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
        room: &mut Room,
    ) -> Result<()> {
        let first_block = rows.start / run.block_rows;
        let blocks = &run.blocks[first_block..rows.end.div_ceil(run.block_rows)];
        let size = blocks.iter().map(|block| block.size as usize).sum();
        room.reserve(self.workspace, size)?;
        room.bytes.resize(room.bytes.len().max(size + PADDING), 0);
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
                decoder.decode(&mut payload, count, wanted.clone(), heap, &mut room.scratch)?;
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

/// What one thread keeps from task to task.
#[derive(Default)]
struct Room {
    bytes: Vec<u8>,
    scratch: Scratch,
    memory: Option<Reservation>,
}

#[derive(Default)]
struct Scratch {
    nulls: Vec<u64>,
    starts: Vec<usize>,
}

impl Room {
    fn reserve(&mut self, workspace: &Workspace, bytes: usize) -> Result<()> {
        let memory = self.memory.get_or_insert_with(|| workspace.runtime.account.reservation());
        workspace.grow(memory, bytes.saturating_sub(2 * TASK_SIZE))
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

    /// Without the nulls.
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
        let (start, size) = (out.len(), self.size(rows.clone()));
        out.resize(start + size + PADDING, 0);
        let (lengths, strings) = out[start..].split_at_mut(LENGTH * rows.len());
        let mut end = 0;
        let cells = heap.strings(words.as_slice(), rows);
        for (length, (bytes, len)) in lengths.as_chunks_mut().0.iter_mut().zip(cells) {
            *length = (len as u32).to_le_bytes();
            copy_short::<PADDING>(bytes, len, &mut strings[end..]);
            end += len;
        }
        out.truncate(start + size);
    }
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
        Scratch { nulls, starts }: &mut Scratch,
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
            let lengths = take(LENGTH * count).as_chunks().0;
            let mut end = 0;
            starts.clear();
            starts.push(0);
            starts.extend(lengths.iter().map(|&length| {
                end += u32::from_le_bytes(length) as usize;
                end
            }));
            let (strings, starts) = (*block, &starts[wanted.start..]);
            *block = &strings[end..];
            let string = |at: usize| (&strings[starts[at]..], starts[at + 1] - starts[at]);
            heap.add(string, bytemuck::cast_slice_mut(out))?;
        } else {
            let words = &take(count * from.width())[wanted.start * from.width()..];
            if from == to {
                out.copy_from_slice(&words[..out.len()]);
                return Ok(());
            }
            with_word!(to.width(), T => self.widen::<T>(words, bytemuck::cast_slice_mut(out)));
        }
        if !nulls.is_empty() {
            with_word!(to.width(), T => clear_nulls::<T>(bytemuck::cast_slice_mut(out), nulls, wanted));
        }
        Ok(())
    }

    /// Turns the words of an earlier run into those of the target.
    fn widen<T: Word>(&self, words: &[u8], out: &mut [T]) {
        let Target { layout: to, entry_views, .. } = self.target;
        for (slot, bytes) in out.iter_mut().zip(words.chunks(self.format.layout.width())) {
            let word = bytes.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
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
