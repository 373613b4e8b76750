//! Writes arrays as a Parquet file, with the bytes that the same rows give through the shuffle.
//! Each column of each row group is a task.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mr_io::Result;
use mr_io::lender::with_lender;
use mr_io::output::{Piece, PieceWriter};
use mr_table::parquet::ParquetTableOutput;
use mr_table::parquet::columns::{
    Cells, Chunk, ChunkWriter, ColumnValues, Encoder, RowGroupWriter, Word,
};
use mr_table::table::Column;
use parking_lot::Mutex;

use super::array::{Array, Meaning, with_word};
use super::bitmap::is_set;
use super::heap::{HeapReader, PADDING, view_len};
use super::loans::Loans;
use super::row_groups::{Cuts, chunk_size, cut_row_groups};
use super::spill::{Run, Spill};
use super::vector::{BLOCK, Workspace};
use crate::runtime::Phase;
use crate::writer::{Files, Ordered, Parts, Sizes};

/// A thread's pages and dictionaries, whatever the size of a chunk.
const ENCODER_MEMORY: usize = 8 << 20;
/// A thread holds the pages of one chunk. Those of another may wait, and those of a third be spare.
const CHUNKS_HELD: usize = 3;
/// Past so many threads, another is worth its buffers only for so many row groups of a fast codec.
const FEW_ENCODERS: usize = 8;
const ROW_GROUPS_AN_ENCODER: usize = 4;
/// The open row group is read back whole, so its blocks need not be small.
const OPEN_BLOCK: usize = 128 << 10;

/// Takes the rows of the output, some at a time.
pub(super) struct Writer<'w> {
    pub workspace: &'w Workspace<'w>,
    output: &'w ParquetTableOutput,
    parts: &'w Parts<'w>,
    encoder: Encoder,
    /// It is opened with the first row group.
    file: Option<RowGroupWriter>,
    /// The rows so far of the row group that is open. They wait on disk, where they keep no batch alive.
    open: Vec<Run>,
    open_size: usize,
    spill: Spill<'w>,
    rows: usize,
    /// For each column, the bytes of its latest chunks. The next are about as many.
    chunk_sizes: Vec<AtomicUsize>,
}

/// The columns that hold a row group, and its rows there.
type RowGroup<'g> = (&'g [Array], Range<usize>);

impl<'w> Writer<'w> {
    pub fn new(
        workspace: &'w Workspace<'w>,
        output: &'w ParquetTableOutput,
        parts: &'w Parts<'w>,
    ) -> Result<Self> {
        let spill = Spill::new(workspace, output.schema().columns().iter().map(|it| &it.ty))?;
        let (encoder, (file, open, open_size, rows)) = (output.encoder()?, Default::default());
        let chunk_sizes = output.schema().columns().iter().map(|_| AtomicUsize::new(0)).collect();
        Ok(Writer {
            workspace,
            output,
            parts,
            encoder,
            file,
            open,
            open_size,
            spill,
            rows,
            chunk_sizes,
        })
    }

    pub fn columns(&self) -> &'w [Column] {
        self.output.schema().columns()
    }

    pub fn is_unused(&self) -> bool {
        self.rows == 0 && self.file.is_none()
    }

    /// What it should be left, if the largest column has this share of a row's bytes.
    pub fn memory(&self, largest_share: f64) -> usize {
        let (budget, row_group) = (&self.workspace.runtime.budget, self.output.row_group_size());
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

    /// Writes the row groups that these rows fill.
    pub fn append(&mut self, columns: Vec<Array>, is_last: bool) -> Result<()> {
        let len = columns[0].len();
        let Cuts { mut ends, open_size } =
            cut_row_groups(self.workspace, self.output, &columns, self.open_size)?;
        ends.extend((is_last && open_size > 0).then_some(len));

        let (mut row_groups, mut start, completed) = (Vec::new(), 0, &mut Vec::new());
        let mut ends = ends.into_iter();
        if !self.open.is_empty()
            && let Some(end) = ends.next()
        {
            self.keep_open(&columns, 0..end)?;
            let slices: Vec<_> = self.open.iter().map(|run| (run, 0..run.rows)).collect();
            *completed = self.spill.read(&slices)?;
            row_groups.push((&completed[..], 0..completed[0].len()));
            self.open.clear();
            self.spill.rewind();
            start = end;
        }
        row_groups.extend(ends.map(|end| (&columns[..], std::mem::replace(&mut start, end)..end)));
        self.write(&row_groups, self.is_unused() && is_last)?;
        (self.open_size, self.rows) = (open_size, self.rows + len);
        self.keep_open(&columns, start..len)
    }

    fn keep_open(&mut self, columns: &[Array], rows: Range<usize>) -> Result<()> {
        if !rows.is_empty() {
            let columns: Vec<_> = columns.iter().map(Some).collect();
            self.open.push(self.spill.write(&columns, rows, OPEN_BLOCK)?);
        }
        Ok(())
    }

    /// If these `are_all` of the file, they are a phase of the job.
    fn write(&mut self, row_groups: &[RowGroup], are_all: bool) -> Result<()> {
        let (workspace, runtime, types) = (self.workspace, self.workspace.runtime, self.columns());
        let rows: usize = row_groups.iter().map(|(_, rows)| rows.len()).sum();
        let largest = workspace.map(row_groups, |(columns, rows)| {
            let sizes = columns
                .iter()
                .zip(types)
                .map(|(it, column)| chunk_size(it, &column.ty, rows.clone()));
            Ok(sizes.max().unwrap_or(0))
        })?;
        let largest = largest.into_iter().max().unwrap_or(0).min(2 * self.output.row_group_size());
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
        let ahead =
            if workers > 1 && are_all { spare.min(2 * self.output.row_group_size()) } else { 0 };
        let _memory = workspace.reserve(workers * for_each + 2 * ahead)?;
        if are_all {
            runtime.begin(Phase::Reduce, rows as u64);
        }

        let (encoder, waiting) = (&self.encoder, workers * largest + ahead);
        let writer = match &mut self.file {
            Some(writer) => writer,
            none => none.insert(self.output.open_columns(&self.parts.output(0, 1), encoder)?),
        };
        let (writer, encoded) = (Mutex::new(writer), Mutex::default());
        let file = File { workspace, writer, name: self.parts.name(&0), row_groups, encoded };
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

    /// Ends the file, once the last rows were appended. Returns its rows.
    pub fn finish(mut self) -> Result<usize> {
        if self.file.is_none() {
            self.write(&[], true)?;
        }
        self.file.map_or(Ok(()), RowGroupWriter::close).map(|()| self.rows)
    }
}

/// The one file. Each task hands it one piece, which holds the pages of its chunks.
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
