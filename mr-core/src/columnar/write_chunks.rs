//! Encodes row groups of arrays into a Parquet file. Each column of each row group is a task.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mr_io::Result;
use mr_io::lender::with_lender;
use mr_io::output::{Piece, PieceWriter, TaskOutput};
use mr_table::parquet::ParquetTableOutput;
use mr_table::parquet::columns::{
    Cells, Chunk, ChunkWriter, ColumnValues, Encoder, RawRowGroup, RowGroupWriter, Word,
};
use parking_lot::Mutex;

use super::array::{Array, Meaning, with_word};
use super::bitmap::is_set;
use super::heap::{HeapReader, PADDING, view_len};
use super::loans::Loans;
use super::row_groups::chunk_size;
use super::vector::{BLOCK, Workspace};
use crate::writer::{Files, Ordered, Sizes};

/// A thread's pages and dictionaries, whatever the size of a chunk.
const ENCODER_MEMORY: usize = 8 << 20;
/// A thread holds the pages of one chunk. Those of another may wait, and those of a third be spare.
const CHUNKS_HELD: usize = 3;
/// Past so many threads, another is worth its buffers only for so many row groups of a fast codec.
const FEW_ENCODERS: usize = 8;
const ROW_GROUPS_AN_ENCODER: usize = 4;

/// The columns that hold a row group, and its rows there.
pub(super) type RowGroup<'g> = (&'g [Array], Range<usize>);

/// One file after another.
pub(super) struct FileWriter<'w> {
    workspace: &'w Workspace<'w>,
    output: &'w ParquetTableOutput,
    encoder: Encoder,
    pub row_group_size: usize,
    task: TaskOutput,
    /// It is opened with the first row group.
    writer: Option<RowGroupWriter>,
    /// For each column, the bytes of its latest chunks. The next are about as many.
    chunk_sizes: Vec<AtomicUsize>,
}

impl<'w> FileWriter<'w> {
    pub fn new(
        workspace: &'w Workspace<'w>,
        output: &'w ParquetTableOutput,
        task: TaskOutput,
    ) -> Result<Self> {
        let (encoder, row_group_size) =
            (output.encoder()?, output.row_group_size_for(task.max_file_size()));
        let chunk_sizes = output.schema().columns().iter().map(|_| AtomicUsize::new(0)).collect();
        Ok(FileWriter {
            workspace,
            output,
            encoder,
            row_group_size,
            task,
            writer: None,
            chunk_sizes,
        })
    }

    pub fn is_open(&self) -> bool {
        self.writer.is_some()
    }

    pub fn open(&mut self) -> Result<&mut RowGroupWriter> {
        Ok(match &mut self.writer {
            Some(writer) => writer,
            none => none.insert(self.output.open_columns(&self.task, &self.encoder)?),
        })
    }

    pub fn copy(&mut self, group: &RawRowGroup) -> Result<()> {
        self.workspace.runtime.check()?;
        self.open()?.copy(group)
    }

    /// Ends the file. The next is that of `task`, if there is one.
    pub fn close(&mut self, next: Option<&TaskOutput>) -> Result<()> {
        self.open()?;
        if let Some(next) = next {
            self.task = next.clone();
        }
        self.writer.take().map_or(Ok(()), RowGroupWriter::close)
    }

    /// What it should be left, if the largest column has this share of a row's bytes.
    pub fn memory(&self, largest_share: f64) -> usize {
        let (budget, row_group) = (&self.workspace.runtime.budget, self.row_group_size);
        let for_each = ENCODER_MEMORY + CHUNKS_HELD * (row_group as f64 * largest_share) as usize;
        // Of many threads, some can wait for memory at less cost than a spill has.
        let few = (budget.memory / 2 / for_each).min(FEW_ENCODERS);
        let workers = few.max(budget.memory / 4 / for_each).clamp(1, budget.threads);
        workers * for_each + row_group / 2
    }

    /// The threads that would not merely wait for the file, with buffers that each has to clear.
    fn useful_workers(&self, row_groups: usize) -> usize {
        let (threads, earned) = (self.workspace.threads(), row_groups / ROW_GROUPS_AN_ENCODER);
        if self.encoder.is_fast() { earned.max(FEW_ENCODERS).min(threads) } else { threads }
    }

    /// If these `are_all` from one batch, they count as the progress of a phase.
    pub fn write(&mut self, row_groups: &[RowGroup], are_all: bool) -> Result<()> {
        if row_groups.is_empty() {
            return Ok(());
        }
        self.open()?;
        let (workspace, runtime, types) =
            (self.workspace, self.workspace.runtime, self.output.schema().columns());
        let rows: usize = row_groups.iter().map(|(_, rows)| rows.len()).sum();
        let largest = workspace.map(row_groups, |(columns, rows)| {
            let sizes = columns
                .iter()
                .zip(types)
                .map(|(it, column)| chunk_size(it, &column.ty, rows.clone()));
            Ok(sizes.max().unwrap_or(0))
        })?;
        let largest = largest.into_iter().max().unwrap_or(0).min(2 * self.row_group_size);
        let (tasks, for_each) =
            (row_groups.len() * types.len(), ENCODER_MEMORY + CHUNKS_HELD * largest);
        let workers = if rows * types.len() < BLOCK {
            1
        } else {
            self.useful_workers(row_groups.len()).min(tasks)
        };
        let workers = workers.min(workspace.room() / for_each).max(1);
        // While one thread has a row group's largest chunk, the others get through many small ones.
        let spare = workspace.room().saturating_sub(workers * for_each) / 4;
        let ahead = if workers > 1 && are_all { spare.min(2 * self.row_group_size) } else { 0 };
        let _memory = workspace.reserve(workers * for_each + 2 * ahead)?;

        let (encoder, waiting) = (&self.encoder, workers * largest + ahead);
        let name = self.task.part_name().to_owned();
        let (writer, encoded) =
            (Mutex::new(self.writer.as_mut().expect("it is open")), Mutex::default());
        let file = File { workspace, writer, name, row_groups, encoded };
        // A task's piece is its whole chunk, in a buffer of our own.
        let sizes = Sizes { piece: 0, usual: waiting, most: waiting, long_morsel: u64::MAX };
        let ordered = Ordered::new(&file, Some(()), &runtime.signal, &runtime.serial, sizes)?;
        let taken = AtomicUsize::new(0);
        let work = || {
            let (help, mut chunk_writer) = (|| Ok(false), encoder.chunk_writer()?);
            let mut outlet = ordered.outlet(&help);
            while let task = taken.fetch_add(1, Relaxed)
                && task < tasks
            {
                let ((columns, rows), position) =
                    (&row_groups[task / types.len()], task % types.len());
                outlet.begin_morsel(task as u64);
                outlet.begin_file(())?;
                let size = &self.chunk_sizes[position];
                outlet.piece.bytes = room_for_pages(workspace, size.load(Relaxed));
                let column =
                    ColumnSlice { array: &columns[position], rows: rows.clone(), position };
                let chunks = column.encode(encoder, &mut chunk_writer, &mut outlet.piece.bytes)?;
                size.store(outlet.piece.bytes.len(), Relaxed);
                file.encoded.lock().insert(task, chunks);
                outlet.end_morsel()?;
                runtime.advance(if are_all && position == 0 { rows.len() as u64 } else { 0 }, 0);
            }
            Ok(())
        };
        runtime.parallel(workers, &|_| with_lender(&Loans::new(workspace), work))?;
        ordered.finish()
    }
}

/// The open file. Each task hands it one piece, which holds the pages of its chunks.
struct File<'f> {
    workspace: &'f Workspace<'f>,
    writer: Mutex<&'f mut RowGroupWriter>,
    name: String,
    row_groups: &'f [RowGroup<'f>],
    /// The chunks whose pieces wait, by their tasks.
    encoded: Mutex<BTreeMap<usize, Vec<Chunk>>>,
}

/// For about `size` bytes. New memory would cost a page fault for each 4 KiB.
fn room_for_pages(workspace: &Workspace, size: usize) -> Vec<u8> {
    // A new one has more to spare than is asked for, so that it suits the next chunk too.
    let spare = workspace.take_buffer(size + size / 16);
    let mut buffer = spare.unwrap_or_else(|| Vec::with_capacity(size + size / 8));
    buffer.clear();
    buffer
}

impl Files<()> for File<'_> {
    fn open(&self, (): &()) -> Result<Box<dyn PieceWriter + '_>> {
        Ok(Box::new(OpenFile { file: self, next_task: 0 }))
    }

    fn prepare(&self, (): &(), _: &mut Piece) -> Result<()> {
        Ok(())
    }

    fn name(&self, (): &()) -> String {
        self.name.clone()
    }
}

struct OpenFile<'o, 'f> {
    file: &'o File<'f>,
    next_task: usize,
}

impl OpenFile<'_, '_> {
    fn width(&self) -> usize {
        self.file.row_groups[0].0.len()
    }
}

impl PieceWriter for OpenFile<'_, '_> {
    fn write(&mut self, pages: &[u8]) -> Result<()> {
        let chunks =
            self.file.encoded.lock().remove(&self.next_task).expect("pieces come in order");
        let (mut writer, row_group) = (self.file.writer.lock(), self.next_task / self.width());
        writer.append(chunks, pages)?;
        self.next_task += 1;
        match self.next_task.is_multiple_of(self.width()) {
            true => writer.end_row_group(self.file.row_groups[row_group].1.len()),
            false => Ok(()),
        }
    }

    fn write_piece(&mut self, piece: &mut Piece) -> Result<()> {
        self.write(&piece.bytes)?;
        self.file.workspace.keep_buffer(std::mem::take(&mut piece.bytes));
        Ok(())
    }

    /// More row groups may follow.
    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

/// One column of one row group.
struct ColumnSlice<'c> {
    array: &'c Array,
    rows: Range<usize>,
    position: usize,
}

impl ColumnSlice<'_> {
    fn encode(
        &self,
        encoder: &Encoder,
        writer: &mut ChunkWriter,
        out: &mut Vec<u8>,
    ) -> Result<Vec<Chunk>> {
        with_word!(self.array.words.width, T => self.encode_as::<T>(encoder, writer, out))
    }

    fn encode_as<T: Word>(
        &self,
        encoder: &Encoder,
        writer: &mut ChunkWriter,
        out: &mut Vec<u8>,
    ) -> Result<Vec<Chunk>> {
        let mut words = &self.array.words.as_slice::<T>()[self.rows.clone()];
        let (mut is_present, mut present) = (Vec::new(), Vec::new());
        if let Some(nulls) = self.array.nulls.as_ref().filter(|it| it.count(self.rows.clone()) > 0)
        {
            let nulls = &nulls.words[..];
            is_present.extend(self.rows.clone().map(|row| u8::from(!is_set(nulls, row))));
            present.resize(words.len(), T::zeroed());
            let mut count = 0;
            for (&word, &is_present) in words.iter().zip(&is_present) {
                present[count] = word;
                count += usize::from(is_present);
            }
            words = &present[..count];
        }
        let strings;
        let values = match &self.array.meaning {
            &Meaning::Offset { base } => ColumnValues::Numbers { base, offsets: words },
            Meaning::Code(dictionary) => {
                ColumnValues::Codes { codes: words, entries: &dictionary.entries }
            }
            Meaning::View(heap) => {
                strings = Strings { views: bytemuck::cast_slice(words), heap: heap.reader() };
                ColumnValues::Cells(&strings)
            }
        };
        encoder.write_column(self.position, &is_present, values, writer, out)
    }
}

struct Strings<'s> {
    views: &'s [u64],
    heap: HeapReader<'s>,
}

impl Cells for Strings<'_> {
    fn count(&self) -> usize {
        self.views.len()
    }

    fn size(&self, range: Range<usize>) -> usize {
        self.views[range].iter().map(|&view| view_len(view)).sum()
    }

    #[inline(always)]
    fn iter(&self, range: Range<usize>) -> impl ExactSizeIterator<Item = (&[u8], usize)> {
        self.heap.strings::<PADDING>(self.views, range)
    }
}
