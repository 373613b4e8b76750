//! Reads tables of text twice: first for their keys, and then for the rows that are wanted.
//!
//! Files are cut into *stretches*, each a task. The first pass keeps of a row only its keys and its
//! place. The second parses nothing. A join scans two tables as one, as it does those of Parquet.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use mr_io::Result;
use mr_io::lender::with_lender;
use mr_table::plan::{KeyCells, LineInput, Lines, Span, Stretch};

use super::array::Array;
use super::bitmap::Bitmap;
use super::heap::{self, Heap, MAX_BLOCKS, view_of};
use super::loans::Loans;
use super::sort::MAX_ROWS;
use super::staged::{StagedCells, concatenate};
use super::vector::{Vector, Workspace, declined, split_by};
use crate::memory::Reservation;

/// With the row that it ends in, a stretch mostly fits a block of 1 MiB.
const STRETCH: usize = (1 << 20) - (48 << 10);
/// A longer one is hardly a task, and might not fit a block.
const MAX_STRETCH: u64 = 12 << 20;

/// The rows of all tables, numbered in turn.
pub(super) struct TextScan<'s> {
    workspace: &'s Workspace<'s>,
    pub stretches: Vec<ScannedStretch>,
    /// The stretches of each table.
    tables: Vec<Range<usize>>,
    pub skipped_lines: u64,
    _memory: Reservation,
}

pub(super) struct ScannedStretch {
    stretch: Stretch,
    pub rows: Range<usize>,
    starts_file: bool,
    places: Places,
}

/// Where the rows of a stretch are.
struct Places {
    spans: Vector<Span>,
    made: Vector<u8>,
    /// Whether any row is left in the file.
    lends: bool,
}

/// Rows in memory.
pub(super) struct HeldRows {
    pub views: Vector<u64>,
    pub heap: Heap,
}

/// What the budget must have room for, beside the keys and the places of the rows.
pub(super) struct Needs {
    pub for_each_row: usize,
    pub once: usize,
}

impl<'s> TextScan<'s> {
    /// The first pass, which also gives an array for each column of each key.
    pub fn read(
        workspace: &'s Workspace<'s>,
        inputs: &[LineInput],
        needs: &Needs,
    ) -> Result<(Self, Vec<Array>)> {
        let _memory = workspace.reserve(inputs.iter().map(overhead).sum::<Result<usize>>()?)?;
        let room = workspace.room_beside(needs.once);
        if room == 0 {
            return Err(declined("the rows do not fit"));
        }
        let (mut tasks, mut tables, mut skipped_lines) = (Vec::new(), Vec::new(), 0);
        for input in inputs {
            let (first, stretches) = (tasks.len(), cut(workspace, input, &mut skipped_lines)?);
            tasks.extend(stretches.into_iter().map(|stretch| Task {
                input,
                stretch,
                staged: None,
            }));
            tables.push(first..tasks.len());
        }
        FirstPass::new(workspace, inputs, room, needs.for_each_row).run(&mut tasks)?;

        let mut columns: Vec<Vec<_>> = inputs[0].may_be_integers().map(|_| Vec::new()).collect();
        let (mut stretches, mut end) = (Vec::new(), 0);
        for Task { stretch, staged, .. } in tasks {
            let Staged { keys, places } = staged.expect("all were read");
            columns.iter_mut().zip(keys).for_each(|(column, cells)| column.push(cells));
            let rows = end..end + places.spans.len();
            end = rows.end;
            let goes_on = |last: &ScannedStretch| {
                let (earlier, later) = (&last.stretch.split, &stretch.split);
                Arc::ptr_eq(&earlier.source, &later.source) && earlier.start < later.start
            };
            let starts_file = !stretches.last().is_some_and(goes_on);
            stretches.push(ScannedStretch { stretch, rows, starts_file, places });
        }
        if end > MAX_ROWS {
            return Err(declined("too many rows"));
        }
        let arrays = columns.into_iter().map(|pieces| concatenate(workspace, pieces));
        let arrays = arrays.collect::<Result<_>>()?;
        Ok((TextScan { workspace, stretches, tables, skipped_lines, _memory }, arrays))
    }

    /// The rows of all tables.
    pub fn len(&self) -> usize {
        self.stretches.last().map_or(0, |last| last.rows.end)
    }

    /// The first row of each file.
    pub fn file_starts(&self) -> Vec<usize> {
        self.stretches.iter().filter(|it| it.starts_file).map(|it| it.rows.start).collect()
    }

    pub fn stretches_of(&self, table: usize) -> &[ScannedStretch] {
        &self.stretches[self.tables[table].clone()]
    }

    pub fn rows_of(&self, table: usize) -> usize {
        self.stretches_of(table).iter().map(|stretch| stretch.rows.len()).sum()
    }

    /// The second pass, for the rows of a table that are `wanted`, or for all.
    pub fn hold(&self, table: usize, wanted: Option<&Bitmap>) -> Result<HeldRows> {
        let (workspace, stretches) = (self.workspace, self.stretches_of(table));
        let count = |ScannedStretch { rows, .. }: &ScannedStretch| {
            wanted.map_or(rows.len(), |wanted| wanted.count(rows.clone()))
        };
        let counts: Vec<_> = stretches.iter().map(count).collect();
        let mut views = workspace.vector(counts.iter().sum())?;
        let mut blocks: Vec<_> = stretches.iter().map(|_| None).collect();
        let outs = split_by(&mut views, counts).into_iter().zip(&mut blocks);
        let tasks = stretches.iter().enumerate().zip(outs);
        workspace.runtime.for_each(workspace.threads(), tasks, |buffer, task| {
            let ((number, stretch), (views, block)) = task;
            *block = Some(stretch.hold(workspace, wanted, (number, views), buffer)?);
            Ok(())
        })?;
        let heap = Heap::of_blocks(workspace, blocks.into_iter().flatten().collect())?;
        Ok(HeldRows { views, heap })
    }
}

/// A thread's room for one stretch after another.
#[derive(Default)]
pub(super) struct StretchBuffer(Option<Vector<u8>>);

impl ScannedStretch {
    /// Where a `row` of the scan is among the bytes that are [loaded](Self::load).
    #[inline(always)]
    pub fn span(&self, row: usize) -> Range<usize> {
        let [start, len] = self.places.spans[row - self.rows.start];
        start as usize..start as usize + len as usize
    }

    pub fn size(&self) -> usize {
        self.stretch.split.length as usize + self.places.made.len()
    }

    /// Its bytes in its file, and then its rows that were made.
    pub fn load<'b>(
        &self,
        workspace: &Workspace,
        buffer: &'b mut StretchBuffer,
    ) -> Result<&'b [u8]> {
        let bytes = match buffer.0.take().filter(|bytes| bytes.len() >= self.size()) {
            Some(bytes) => bytes,
            None => workspace.vector(self.size() + self.size() / 32)?,
        };
        let bytes = buffer.0.insert(bytes);
        self.load_into(bytes).map(|()| &bytes[..])
    }

    fn load_into(&self, bytes: &mut [u8]) -> Result<()> {
        let split = &self.stretch.split;
        let (stored, made) = bytes[..self.size()].split_at_mut(split.length as usize);
        made.copy_from_slice(&self.places.made);
        if self.places.lends {
            split.source.open()?.read_exact_at(stored, split.start)?;
            split.source.verify()?;
        }
        Ok(())
    }

    /// The block of a heap, of this `number`, with the `wanted` rows. Each gets one of `views`.
    fn hold(
        &self,
        workspace: &Workspace,
        wanted: Option<&Bitmap>,
        (number, views): (usize, &mut [u64]),
        buffer: &mut StretchBuffer,
    ) -> Result<Vector<u8>> {
        let mut size = 0;
        self.for_each_span(wanted, |span| size += span.len());
        let (mut views, mut used) = (views.iter_mut(), 0);
        let mut add = |start: usize, len: usize| {
            *views.next().expect("they were counted") = view_of(number, start, len);
        };
        // Where most bytes stay, leaving the others out costs more than it saves.
        if size > self.size() / 4 * 3 {
            let mut block = heap::block(workspace, self.size())?;
            self.for_each_span(wanted, |span| add(span.start, span.len()));
            return self.load_into(&mut block).map(|()| block);
        }
        let mut block = heap::block(workspace, size)?;
        let all = if size > 0 { self.load(workspace, buffer)? } else { &[] };
        self.for_each_span(wanted, |span| {
            let row = all.get(span).unwrap_or_default();
            block[used..][..row.len()].copy_from_slice(row);
            add(used, row.len());
            used += row.len();
        });
        Ok(block)
    }

    #[inline(always)]
    pub fn for_each_span(&self, wanted: Option<&Bitmap>, mut visit: impl FnMut(Range<usize>)) {
        match wanted {
            Some(wanted) => wanted.for_each(self.rows.clone(), |row| visit(self.span(row))),
            None => self.rows.clone().for_each(|row| visit(self.span(row))),
        }
    }
}

/// About what the stretches of `input` take, however few rows they have.
fn overhead(input: &LineInput) -> Result<usize> {
    /// Each file is opened three times, so the shuffle reads many small ones faster.
    const LEAST_USUAL_FILE: usize = 32 << 10;
    const FEW_FILES: usize = 64;
    const FOR_A_VECTOR: usize = 160;
    let (files, size) =
        (input.sources().len(), usize::try_from(input.size()).unwrap_or(usize::MAX));
    let stretches = files + size / STRETCH;
    if files > FEW_FILES + size / LEAST_USUAL_FILE || stretches >= MAX_BLOCKS {
        return Err(declined("there are too many files or bytes"));
    }
    let vectors = 3 * (1 + input.may_be_integers().count());
    Ok(files * input.memory_per_file() + stretches * vectors * FOR_A_VECTOR)
}

/// The stretches of all files of `input`.
fn cut(workspace: &Workspace, input: &LineInput, skipped_lines: &mut u64) -> Result<Vec<Stretch>> {
    let (size, mut stretches) = (workspace.runtime.budget.scaled(STRETCH), Vec::new());
    let files = workspace.map(input.sources(), |source| input.open(source))?;
    let offsets = |file: &Stretch| (0..file.split.length).step_by(size).skip(1);
    let tasks = files.iter().flat_map(|(file, _)| offsets(file).map(move |offset| (file, offset)));
    let mut found =
        workspace.map(tasks, |(file, offset)| input.cut_near(file, offset))?.into_iter();
    for (file, skipped) in &files {
        let inner = found.by_ref().take(offsets(file).count()).flatten();
        let mut cuts: Vec<_> = inner.chain([0, file.split.length]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        stretches.extend(cuts.array_windows().map(|&[start, end]| file.part(start..end)));
        *skipped_lines += skipped;
    }
    match stretches.iter().all(|stretch| stretch.split.length <= MAX_STRETCH) {
        true => Ok(stretches),
        false => Err(declined("the rows are too long to be cut between")),
    }
}

struct Task<'t> {
    input: &'t LineInput,
    stretch: Stretch,
    staged: Option<Staged>,
}

/// What the first pass keeps of a stretch.
struct Staged {
    keys: Vec<StagedCells>,
    places: Places,
}

struct FirstPass<'p> {
    workspace: &'p Workspace<'p>,
    /// For each column, whether all of its cells so far are.
    are_integers: Vec<AtomicBool>,
    room: usize,
    for_each_row: usize,
    /// The bytes of the files: all, and those read so far. And the memory that those need.
    size: u64,
    read: AtomicUsize,
    needed: AtomicUsize,
}

impl<'p> FirstPass<'p> {
    fn new(
        workspace: &'p Workspace,
        inputs: &[LineInput],
        room: usize,
        for_each_row: usize,
    ) -> Self {
        let mut are_integers: Vec<_> = inputs[0].may_be_integers().map(AtomicBool::new).collect();
        for input in inputs {
            let columns = are_integers.iter_mut().zip(input.may_be_integers());
            columns.for_each(|(all, own)| *all.get_mut() &= own);
        }
        let size = inputs.iter().map(LineInput::size).sum();
        let (read, needed) = Default::default();
        FirstPass { workspace, are_integers, room, for_each_row, size, read, needed }
    }

    /// A stretch is read again if a later one shows that its integers must be keys of bytes.
    fn run(&self, tasks: &mut [Task]) -> Result<()> {
        let is_current = |staged: &Staged| {
            let mut columns = staged.keys.iter().zip(&self.are_integers);
            columns.all(|(cells, all)| cells.are_integers() == all.load(Relaxed))
        };
        loop {
            let is_due = |task: &&mut Task| !task.staged.as_ref().is_some_and(is_current);
            let due: Vec<_> = tasks.iter_mut().filter(is_due).collect();
            if due.is_empty() {
                return Ok(());
            }
            let work = |(lines, loans): &mut (Lines, Option<Loans<'p>>), task: &mut Task| {
                let is_first = task.staged.take().is_none();
                let loans = loans.get_or_insert_with(|| Loans::new(self.workspace));
                let staged = with_lender(loans, || self.read(task, lines))?;
                let staged = task.staged.insert(staged);
                if is_first { self.count(&task.stretch, staged) } else { Ok(()) }
            };
            self.workspace.runtime.for_each(self.workspace.threads(), due.into_iter(), work)?;
        }
    }

    fn read(&self, Task { input, stretch, .. }: &Task, lines: &mut Lines) -> Result<Staged> {
        let workspace = self.workspace;
        lines.keys.resize_with(self.are_integers.len(), KeyCells::default);
        for (cells, all) in lines.keys.iter_mut().zip(&self.are_integers) {
            cells.are_integers = all.load(Relaxed);
        }
        input.read(stretch, workspace.runtime.budget.read_limits(), lines)?;
        for (_, all) in lines.keys.iter().zip(&self.are_integers).filter(|it| !it.0.are_integers) {
            all.store(false, Relaxed);
        }
        let keys = lines.keys.iter_mut().map(|cells| StagedCells::new(workspace, cells));
        let keys = keys.collect::<Result<_>>()?;
        let places = Places {
            spans: workspace.copy_of(&lines.spans)?,
            made: workspace.copy_of(&lines.made)?,
            lends: lines.spans.iter().any(|&[start, _]| u64::from(start) < stretch.split.length),
        };
        Ok(Staged { keys, places })
    }

    /// Declines as soon as the stretches so far show that all would not fit.
    fn count(&self, stretch: &Stretch, staged: &Staged) -> Result<()> {
        let (size, rows) = (stretch.split.length as usize, staged.places.spans.len());
        self.workspace.runtime.advance(size as u64, rows as u64);
        let for_keys: usize = staged.keys.iter().map(StagedCells::memory).sum();
        let own =
            for_keys + staged.places.made.len() + rows * (size_of::<Span>() + self.for_each_row);
        let read = self.read.fetch_add(size, Relaxed) + size;
        let needed = self.needed.fetch_add(own, Relaxed) + own;
        // The first few may be of a small table, or unlike the rest.
        let has_sample = read >= self.workspace.runtime.budget.scaled(4 * STRETCH);
        match has_sample && needed as f64 * self.size as f64 > self.room as f64 * read as f64 {
            true => Err(declined("the keys do not fit")),
            false => Ok(()),
        }
    }
}
