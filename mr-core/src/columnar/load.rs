//! Reads columns of Parquet files into arrays. Each chunk is a task, or several if it is large, so
//! that even a file of one row group keeps all threads busy.

use std::ops::Range;
use std::sync::OnceLock;

use mr_io::lender::with_lender;
use mr_io::{Error, ErrorKind, Result};
use mr_table::parquet::columns::{
    PageStart, Step, StepValues, StoredCells, StoredRowGroup, Word, bad_code,
};
use mr_table::table::{Column, Type};
use parking_lot::Mutex;

use super::array::{OpenArray, with_word};
use super::bitmap::{Bitmap, WORD_BITS};
use super::filter::Filter;
use super::heap::{HeapBuilder, HeapWriter};
use super::layout::{Coding, Layout, Misfit, cell_at, write_offsets};
use super::loans::Loans;
use super::vector::{Vector, Workspace, declined};
use crate::memory::Reservation;

/// What a thread takes to read a chunk as most writers cut its pages, and its block of the heap.
const READER_MEMORY: usize = 8 << 20;
/// A smaller task would spend much of its time on the chunk's dictionary.
const LEAST_TASK: usize = 4 << 20;

/// Where the rows of an array come from.
pub(super) struct ColumnSource<'s> {
    pub parts: Vec<ChunkPart<'s>>,
    /// The rows of the array after those of the last part, which others fill.
    pub last_gap: usize,
    /// Every chunk is read as this.
    pub ty: &'s Type,
    pub coding: &'s Coding,
}

/// Some rows of a column chunk.
#[derive(Clone)]
pub(super) struct ChunkPart<'p> {
    pub group: &'p StoredRowGroup<'p>,
    pub column: &'p Column,
    /// These rows and the group's first, by their numbers in the scan.
    pub rows: Range<usize>,
    pub first_in_group: usize,
    /// One at or before the first of the rows.
    pub page: PageStart,
    /// About the bytes of their pages.
    pub size: usize,
    /// The rows of the array just before these, which others fill.
    pub gap: usize,
}

impl ChunkPart<'_> {
    /// Cuts it between pages, into parts of about `size` bytes.
    fn cut(self, size: usize) -> Result<Vec<Self>> {
        let least_rows = (self.rows.len() as f64 * size as f64 / self.size as f64) as usize;
        let mut parts = vec![self.clone()];
        for page in self.group.page_starts(self.column)? {
            let (row, last) = (self.first_in_group + page.row, parts.len() - 1);
            if row <= self.rows.start {
                parts[0].page = page;
            } else if row > parts[last].rows.start + least_rows && row < self.rows.end {
                parts[last].rows.end = row;
                parts.push(ChunkPart { rows: row..self.rows.end, page, gap: 0, ..self.clone() });
            }
        }
        Ok(parts)
    }
}

/// The threads that read at once. Under a small budget, arrays need most of the memory.
fn readers(workspace: &Workspace) -> usize {
    (workspace.runtime.budget.memory / 4 / READER_MEMORY).clamp(1, workspace.threads())
}

pub(super) fn reader_memory(workspace: &Workspace) -> usize {
    readers(workspace) * READER_MEMORY
}

/// An array for each source, with all of its rows or those that are `wanted`.
pub(super) fn load(
    workspace: &Workspace,
    mut sources: Vec<ColumnSource>,
    wanted: Option<&Bitmap>,
    heap: &HeapBuilder,
) -> Result<Vec<OpenArray>> {
    cut_large_parts(workspace, &mut sources)?;
    let mut loaded: Vec<Option<Loaded>> = sources.iter().map(|_| None).collect();
    while loaded.iter().any(Option::is_none) {
        let missing: Vec<usize> = (0..sources.len()).filter(|&at| loaded[at].is_none()).collect();
        let attempts = missing.iter().map(|&at| Attempt::new(workspace, &sources[at], wanted));
        let mut attempts = attempts.collect::<Result<Vec<_>>>()?;
        let mut tasks: Vec<_> = attempts.iter_mut().flat_map(Attempt::tasks).collect();
        // The largest come first, so that the threads end together.
        tasks.sort_by_key(|task| std::cmp::Reverse(task.part.size.checked_ilog2()));
        workspace.runtime.for_each(
            readers(workspace),
            tasks.into_iter(),
            |lender: &mut Option<Loans>, task| {
                let lender = lender.get_or_insert_with(|| Loans::new(workspace));
                with_lender(lender, || task.run(workspace, heap, wanted))
            },
        )?;
        for (at, Attempt { source, loaded: attempt, .. }) in missing.into_iter().zip(attempts) {
            match attempt.column.misfit.get() {
                Some(&misfit) => source.coding.widen(workspace, source.ty, misfit),
                None => loaded[at] = Some(attempt),
            }
        }
    }
    workspace.drop_large_buffers();
    workspace.map(loaded.into_iter().flatten(), |Loaded { bytes, column }| {
        let OpenColumn { layout, coding, nulls, .. } = column;
        let has_codes = matches!(layout, Layout::Codes { .. });
        let dictionary = has_codes.then(|| coding.dictionary(workspace)).transpose()?;
        Ok(OpenArray { bytes, layout, nulls: nulls.into_inner(), dictionary })
    })
}

/// Cuts each part that one thread would still be reading when the others have ended.
fn cut_large_parts(workspace: &Workspace, sources: &mut [ColumnSource]) -> Result<()> {
    let size: usize = sources.iter().flat_map(|it| &it.parts).map(|part| part.size).sum();
    let least = workspace.runtime.budget.scaled(LEAST_TASK);
    let most = (size / (4 * readers(workspace))).max(least);
    let is_large = |part: &ChunkPart| part.size > 2 * most;
    let large = sources.iter_mut().filter(|source| source.parts.iter().any(is_large));
    workspace.for_each(large.collect::<Vec<_>>(), |source| {
        for part in std::mem::take(&mut source.parts) {
            source.parts.extend(if is_large(&part) { part.cut(most)? } else { vec![part] });
        }
        Ok(())
    })
}

/// Reading one column with one layout.
struct Attempt<'a> {
    source: &'a ColumnSource<'a>,
    /// How many rows each part gives.
    counts: Vec<usize>,
    loaded: Loaded<'a>,
}

struct Loaded<'l> {
    bytes: Vector<u8>,
    column: OpenColumn<'l>,
}

/// What the tasks of one column share.
struct OpenColumn<'c> {
    layout: Layout,
    rows: usize,
    coding: &'c Coding,
    nulls: Mutex<Option<Bitmap>>,
    misfit: OnceLock<Misfit>,
}

impl<'a> Attempt<'a> {
    fn new(
        workspace: &Workspace,
        source: &'a ColumnSource,
        wanted: Option<&Bitmap>,
    ) -> Result<Self> {
        let count = |ChunkPart { rows, .. }: &ChunkPart| {
            wanted.map_or(rows.len(), |wanted| wanted.count(rows.clone()))
        };
        let counts: Vec<usize> = source.parts.iter().map(count).collect();
        let gaps = source.parts.iter().map(|part| part.gap).sum::<usize>() + source.last_gap;
        let (rows, coding) = (counts.iter().sum::<usize>() + gaps, source.coding);
        let (layout, (nulls, misfit)) = (coding.layout(), Default::default());
        let column = OpenColumn { layout, rows, coding, nulls, misfit };
        let bytes = workspace.vector(rows * layout.width())?;
        Ok(Attempt { source, counts, loaded: Loaded { bytes, column } })
    }

    fn tasks(&mut self) -> Vec<Task<'_>> {
        let Loaded { bytes, column: open } = &mut self.loaded;
        let (mut unfilled, width) = (&mut bytes[..], open.layout.width());
        let (mut tasks, mut array_row) = (Vec::new(), 0);
        for (part, &count) in self.source.parts.iter().zip(&self.counts) {
            let own = unfilled.split_off_mut(..(part.gap + count) * width);
            let out = &mut own.expect("they were counted")[part.gap * width..];
            array_row += part.gap;
            if count > 0 {
                tasks.push(Task { part, open, array_row, out });
            }
            array_row += count;
        }
        tasks
    }
}

/// Reading one part.
struct Task<'t> {
    part: &'t ChunkPart<'t>,
    open: &'t OpenColumn<'t>,
    /// The number of its first row in the array.
    array_row: usize,
    out: &'t mut [u8],
}

impl Task<'_> {
    fn run(self, workspace: &Workspace, heap: &HeapBuilder, wanted: Option<&Bitmap>) -> Result<()> {
        let Task { part, open, array_row, out } = self;
        let ChunkPart { group, column, rows, first_in_group, page, .. } = part;
        let mut filter = wanted.map(|wanted| Filter::new(wanted, rows.start));
        let (rows, cell_width) =
            (rows.start - first_in_group..rows.end - first_in_group, column.ty.width());
        let mut converter = Converter { workspace, open, cell_width, heap: heap.writer() };
        let limits = workspace.runtime.budget.read_limits();
        let read = with_word!(open.layout.width(), T => {
            let out = bytemuck::cast_slice_mut(out);
            let mut filler = Filler::<T> { out, next_row: array_row, dictionary: None };
            open.check_layout().and_then(|()| group.read(column, *page, rows, limits, &mut |step| {
                workspace.runtime.check()?;
                open.check_layout()?;
                let step = filter.as_mut().map_or(step, |filter| filter.apply(step, cell_width));
                filler.add(step, &mut converter)
            }))
        });
        match read {
            Err(error) if error.kind() == ErrorKind::Limit && open.misfit.get().is_some() => Ok(()),
            read => read,
        }
    }
}

impl OpenColumn<'_> {
    /// Ends a task once any has found that the layout will not do.
    fn check_layout(&self) -> Result<()> {
        if self.misfit.get().is_some() { Err(declined("the layout is too narrow")) } else { Ok(()) }
    }

    fn note(&self, fit: Result<(), Misfit>) -> Result<()> {
        fit.or_else(|misfit| {
            _ = self.misfit.set(misfit);
            self.check_layout()
        })
    }

    /// Sets a bit for each level of 0, the first of which is that of `first_row`.
    fn add_nulls(&self, workspace: &Workspace, first_row: usize, defs: &[u8]) -> Result<()> {
        let bits_of =
            |defs: &[u8]| defs.iter().rfold(0, |bits, &def| bits << 1 | u64::from(def == 0));
        let words: smallvec::SmallVec<[u64; 16]> = defs.chunks(WORD_BITS).map(bits_of).collect();
        let mut nulls = self.nulls.lock();
        let nulls = match &mut *nulls {
            Some(nulls) => nulls,
            empty => empty.insert(Bitmap::new(workspace, self.rows)?),
        };
        let rows = (first_row..).step_by(WORD_BITS);
        words.into_iter().zip(rows).for_each(|(bits, row)| nulls.set_all(row, bits));
        Ok(())
    }
}

/// Turns cells into words.
struct Converter<'c> {
    workspace: &'c Workspace<'c>,
    open: &'c OpenColumn<'c>,
    cell_width: Option<usize>,
    heap: HeapWriter<'c>,
}

impl Converter<'_> {
    fn convert<T: Word>(
        &mut self,
        cells: &StoredCells,
        is_dictionary: bool,
        out: &mut [T],
    ) -> Result<()> {
        let open = self.open;
        match (open.layout, self.cell_width) {
            _ if out.is_empty() => Ok(()),
            (Layout::Offsets { base, .. }, Some(width)) => {
                open.note(write_offsets(cells.bytes, width, base, out))
            }
            (Layout::Codes { .. }, width) if is_dictionary => {
                open.note(open.coding.write_codes(self.workspace, cells, width, out)?)
            }
            (Layout::Views, None) => {
                self.heap.add(|at| cell_at(cells, None, at), bytemuck::cast_slice_mut(out))
            }
            (Layout::Views, width) => {
                self.heap.add(|at| cell_at(cells, width, at), bytemuck::cast_slice_mut(out))
            }
            _ => open.note(Err(Misfit::Other)),
        }
    }
}

/// Fills one chunk's part of an array.
struct Filler<'f, T> {
    out: &'f mut [T],
    next_row: usize,
    /// The word of each entry of the chunk's dictionary, after the ID of that.
    dictionary: Option<(u64, Vec<T>, Reservation)>,
}

impl<T: Word> Filler<'_, T> {
    fn add(&mut self, step: Step, converter: &mut Converter) -> Result<()> {
        let too_many =
            || Error::new(ErrorKind::Corrupt, "a column has more rows than its row group");
        let out = self.out.split_off_mut(..step.entries).ok_or_else(too_many)?;
        let present = &mut out[..step.values.count()];
        match step.values {
            StepValues::Cells(cells) => converter.convert(&cells, false, present)?,
            StepValues::Codes { codes, entries, id } => {
                let words = match self.dictionary.take().filter(|(own, ..)| *own == id) {
                    Some(known) => &self.dictionary.insert(known).1,
                    None => {
                        let memory = converter.workspace.reserve(entries.count * size_of::<T>())?;
                        let mut words = vec![T::zeroed(); entries.count];
                        converter.convert(&entries, true, &mut words)?;
                        &self.dictionary.insert((id, words, memory)).1
                    }
                };
                for (slot, &code) in present.iter_mut().zip(codes) {
                    *slot = *words.get(code as usize).ok_or_else(bad_code)?;
                }
            }
        }
        if !step.defs.is_empty() {
            spread(out, step.defs, step.values.count());
            converter.open.add_nulls(converter.workspace, self.next_row, step.defs)?;
        }
        self.next_row += step.entries;
        Ok(())
    }
}

/// Moves the first `present` words to the places whose level is 1, and puts zeros between them.
fn spread<T: Word>(words: &mut [T], defs: &[u8], mut present: usize) {
    for (index, &def) in defs.iter().enumerate().rev() {
        present -= usize::from(def);
        // A product, since a branch on whether a cell is null is often a coin toss.
        words[index] = T::truncate(words[present].widen() * u64::from(def));
    }
}
