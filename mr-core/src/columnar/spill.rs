//! Writes arrays to temporary files, and reads any of their rows back.
//!
//! A run is [blocks](super::spill_block) of equally many rows.

use std::ops::Range;
use std::sync::Arc;

use mr_io::Result;
use mr_table::table::Type;
use parking_lot::Mutex;

use super::array::{Array, Dictionary, Meaning, OpenArray};
use super::bitmap::Bitmap;
use super::heap::{HeapBuilder, HeapWriter};
use super::layout::Layout;
use super::spill_block::{ColumnDecoder, ColumnEncoder, Format, LENGTH, Target};
use super::vector::{BLOCK, Workspace, declined};
use crate::memory::Reservation;
use crate::shuffle::{Block, Compressor, SpillFiles};
use crate::store::block::HEADER;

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

impl Run {
    pub fn has(&self, column: usize) -> bool {
        self.formats[column].is_some()
    }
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
            let earlier = std::mem::replace(&mut self.layouts[column], array.layout());
            assert!(earlier.width() <= array.words.width, "a layout only widens");
            if let Meaning::Code(dictionary) = &array.meaning {
                let earlier =
                    std::mem::replace(&mut self.dictionaries[column], Arc::clone(dictionary));
                assert!(
                    earlier.entries.len() <= dictionary.entries.len(),
                    "a dictionary only grows"
                );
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
        let mut arrays = Vec::new();
        for (column, &layout) in self.layouts.iter().enumerate() {
            let given = slices.iter().filter(|(run, _)| run.has(column));
            let len: usize = given.map(|(_, rows)| rows.len()).sum();
            let bytes = workspace.vector(len * layout.width())?;
            let dictionary = Some(Arc::clone(&self.dictionaries[column]));
            arrays.push(Some(OpenArray { bytes, layout, nulls: None, dictionary }));
        }
        self.fill(&mut arrays, slices, |_, _| 0, &heap)?;
        let heap = Arc::new(heap.finish()?);
        Ok(arrays.into_iter().flatten().map(|array| array.close(&heap)).collect())
    }

    /// Puts these rows of each run into the array of each of its columns, whose layout is no narrower
    /// than any that was written. `gap` gives the rows to pass over before a slice, in a column.
    pub fn fill(
        &self,
        arrays: &mut [Option<OpenArray>],
        slices: &[(&Run, Range<usize>)],
        gap: impl Fn(usize, usize) -> usize,
        heap: &HeapBuilder,
    ) -> Result<()> {
        let (mut targets, mut unfilled) = (Vec::new(), Vec::new());
        for (column, array) in arrays.iter_mut().enumerate() {
            let Some(OpenArray { bytes, layout, nulls, .. }) = array else { continue };
            let formats = || slices.iter().filter_map(|(run, _)| run.formats[column]);
            if nulls.is_none() && formats().any(|format| format.has_nulls) {
                *nulls = Some(Bitmap::new(self.workspace, bytes.len() / layout.width())?);
            }
            let mut entry_views = Vec::new();
            if *layout == Layout::Views && formats().any(|format| format.layout != *layout) {
                let entries = &self.dictionaries[column].entries;
                entry_views.resize(entries.len(), 0);
                let entry = |code: usize| (&entries[code][..], entries[code].len());
                heap.writer().add(entry, &mut entry_views)?;
            }
            let nulls = nulls.as_mut().map(Mutex::new);
            targets.push(Target { column, layout: *layout, nulls, entry_views });
            unfilled.push(Unfilled { next_row: 0, bytes, width: layout.width() });
        }

        let mut tasks = Vec::new();
        for (slice, &(run, ref rows)) in slices.iter().enumerate() {
            for (unfilled, target) in unfilled.iter_mut().zip(&targets) {
                unfilled.take(gap(slice, target.column));
            }
            for rows in cut_tasks(run, rows.clone()) {
                let decoders =
                    unfilled.iter_mut().zip(&targets).filter_map(|(unfilled, target)| {
                        let (format, next_row) = (run.formats[target.column]?, unfilled.next_row);
                        Some(ColumnDecoder {
                            format,
                            target,
                            next_row,
                            out: unfilled.take(rows.len()),
                        })
                    });
                tasks.push((run, rows.clone(), decoders.collect::<Vec<_>>()));
            }
        }
        self.workspace.for_each(tasks, |(run, rows, mut decoders)| {
            self.read_rows(run, rows, &mut decoders, &mut heap.writer())
        })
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

/// The rows of an array that no task has been given yet.
struct Unfilled<'u> {
    next_row: usize,
    bytes: &'u mut [u8],
    width: usize,
}

impl<'u> Unfilled<'u> {
    fn take(&mut self, rows: usize) -> &'u mut [u8] {
        self.next_row += rows;
        self.bytes.split_off_mut(..rows * self.width).expect("they were counted")
    }
}
