//! Writes arrays as Parquet, with the files and the bytes that the same rows give through the shuffle.

use std::ops::Range;

use mr_io::Result;
use mr_io::output::{Inserts, TaskOutput};
use mr_table::parquet::ParquetTableOutput;
use mr_table::parquet::columns::{SortCells, cells_of};
use mr_table::table::Column;

use super::array::Array;
use super::row_groups::RowSizes;
use super::spill::{Run, Spill};
use super::vector::Workspace;
use super::write_chunks::FileWriter;
use crate::runtime::Phase;
use crate::writer::{Cutter, Parts, Series, first_where};

/// The open row group is read back whole, so its blocks need not be small.
const OPEN_BLOCK: usize = 128 << 10;

/// Takes the rows of the output, some at a time.
pub(super) struct Writer<'w> {
    pub workspace: &'w Workspace<'w>,
    cutter: Cutter<'w>,
    state: State<'w>,
    rows: usize,
}

/// What lasts from one batch to the next.
struct State<'w> {
    output: &'w ParquetTableOutput,
    file: FileWriter<'w>,
    /// The rows so far of the row group that is open. They wait on disk, where they keep no batch alive.
    open: Vec<Run>,
    open_size: usize,
    spill: Spill<'w>,
    /// That of the last row, if the output has an order.
    last_key: Option<SortCells>,
}

/// The rows of one batch, on their way into row groups.
struct Rows<'r, 'w> {
    state: &'r mut State<'w>,
    columns: &'r [Array],
    sizes: RowSizes<'r>,
    /// Those that the open file is to have, and that are in no row group yet.
    waiting: Range<usize>,
    /// The output has no others.
    are_all: bool,
}

impl<'w> Writer<'w> {
    pub fn new(
        workspace: &'w Workspace<'w>,
        output: &'w ParquetTableOutput,
        parts: &'w Parts<'w>,
    ) -> Result<Self> {
        let spill = Spill::new(workspace, output.schema().columns().iter().map(|it| &it.ty))?;
        let inserts = output.copies().map(|copies| copies as &dyn Inserts);
        let cutter = Cutter::new(parts.output(0, 1), parts.max_file_size(), inserts);
        let file = FileWriter::new(workspace, output, cutter.task().clone())?;
        let state = State { output, file, open: Vec::new(), open_size: 0, spill, last_key: None };
        Ok(Writer { workspace, cutter, state, rows: 0 })
    }

    pub fn columns(&self) -> &'w [Column] {
        self.state.output.schema().columns()
    }

    pub fn is_unused(&self) -> bool {
        self.rows == 0 && !self.state.file.is_open()
    }

    /// What it should be left, if the largest column has this share of a row's bytes.
    pub fn memory(&self, largest_share: f64) -> usize {
        self.state.file.memory(largest_share)
    }

    /// Writes the row groups that these rows fill.
    pub fn append(&mut self, columns: Vec<Array>, is_last: bool) -> Result<()> {
        let (len, are_all) = (columns.first().map_or(0, Array::len), self.is_unused() && is_last);
        if are_all {
            self.workspace.runtime.begin(Phase::Reduce, len as u64);
        }
        self.rows += len;
        let sizes = RowSizes::new(self.workspace, self.state.output.schema(), &columns)?;
        let mut rows =
            Rows { state: &mut self.state, columns: &columns, sizes, waiting: 0..0, are_all };
        self.cutter.feed(&mut rows)?;
        if is_last {
            self.cutter.finish(&mut rows)?;
        }
        rows.flush(is_last)?;
        rows.keep_open(rows.waiting.clone())?;
        if len > 0 {
            rows.state.last_key = rows.key(len - 1);
        }
        Ok(())
    }

    /// Ends the file, once the last rows were appended. Returns its rows.
    pub fn finish(mut self) -> Result<usize> {
        // A table with no rows has no batch.
        self.append(Vec::new(), true)?;
        self.state.file.close(None).map(|()| self.rows)
    }
}

impl Rows<'_, '_> {
    fn key(&self, row: usize) -> Option<SortCells> {
        let types = self.state.output.schema().columns();
        let cell = |index: usize| self.columns[index].cell(row, types[index].ty.width());
        Some(self.state.output.order()?.indices().map(cell).collect())
    }

    fn size_of(&self, rows: Range<usize>) -> usize {
        self.sizes.before(rows.end) - self.sizes.before(rows.start)
    }

    /// Writes the row groups that the waiting rows fill, and the open one too if it `ends`.
    fn flush(&mut self, ends: bool) -> Result<()> {
        let State { open_size, ref file, .. } = *self.state;
        let mut cuts = self.sizes.cut(self.waiting.clone(), open_size, file.row_group_size);
        let is_open = cuts
            .last()
            .map_or(open_size > 0 || !self.waiting.is_empty(), |&last| last < self.waiting.end);
        cuts.extend((ends && is_open).then_some(self.waiting.end));

        let (mut row_groups, completed) = (Vec::new(), &mut Vec::new());
        let mut cuts = cuts.into_iter();
        if open_size > 0
            && let Some(end) = cuts.next()
        {
            self.keep_open(self.waiting.start..end)?;
            let State { open, open_size, spill, .. } = self.state;
            let slices: Vec<_> = open.iter().map(|run| (run, 0..run.rows)).collect();
            *completed = spill.read(&slices)?;
            row_groups.push((&completed[..], 0..completed[0].len()));
            open.clear();
            spill.rewind();
            (*open_size, self.waiting.start) = (0, end);
        }
        for end in cuts {
            row_groups.push((self.columns, self.waiting.start..end));
            self.waiting.start = end;
        }
        self.state.file.write(&row_groups, self.are_all)
    }

    fn keep_open(&mut self, rows: Range<usize>) -> Result<()> {
        if !rows.is_empty() {
            self.state.open_size += self.size_of(rows.clone());
            let columns: Vec<_> = self.columns.iter().map(Some).collect();
            self.state.open.push(self.state.spill.write(&columns, rows, OPEN_BLOCK)?);
        }
        Ok(())
    }
}

impl Series for Rows<'_, '_> {
    fn count(&self) -> usize {
        self.columns.first().map_or(0, Array::len)
    }

    fn offset(&self, row: usize) -> u64 {
        self.sizes.before(row) as u64
    }

    /// In an output with no order, each row has a key of its own.
    fn group_start(&self, row: usize) -> usize {
        let before = if row > 0 { self.key(row - 1) } else { self.state.last_key.clone() };
        first_where(row..self.count(), |row| before.is_none() || self.key(row) != before)
    }

    fn follows(&self, row: usize, index: usize) -> bool {
        let copies = self.state.output.copies().zip(self.key(row));
        copies.is_some_and(|(copies, key)| copies.is_before(index, cells_of(&key)))
    }

    fn write(&mut self, rows: Range<usize>) -> Result<()> {
        self.waiting.end = rows.end;
        Ok(())
    }

    fn settle(&mut self) -> Result<usize> {
        self.state.file.open()?;
        self.flush(false)?;
        Ok(self.state.open_size + self.size_of(self.waiting.clone()))
    }

    fn insert(&mut self, index: usize) -> Result<()> {
        self.flush(true)?;
        let copies = self.state.output.copies().expect("they are its inserts");
        self.state.file.copy(&copies.groups[index].1)
    }

    fn reopen(&mut self, task: &TaskOutput) -> Result<()> {
        self.flush(true)?;
        self.state.file.close(Some(task))
    }
}
