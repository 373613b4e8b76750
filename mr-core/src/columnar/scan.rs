//! The columns that an operation works on, and the batches of their rows that fit the budget.
//!
//! A join scans two tables as one. Their rows are numbered in turn, and a column has the rows of
//! those tables that give it.

use std::ops::Range;

use mr_io::{ErrorKind, Result};
use mr_table::parquet::ParquetTableInput;
use mr_table::parquet::columns::{PageStart, StoredRowGroup};
use mr_table::table::{Column, Type};

use super::bitmap::Bitmap;
use super::layout::{Coding, Layout};
use super::load::{ChunkPart, ColumnSource, reader_memory};
use super::sort::MAX_ROWS;
use super::vector::{Workspace, declined, planned};
use crate::memory::Reservation;
use crate::runtime::Phase;

/// So many cells take a few milliseconds either way.
const NEGLIGIBLE_CELLS: u64 = 2 << 20;
/// A batch that does not fit after all is halved, up to so many times.
const MAX_HALVINGS: u32 = 3;
/// A smaller batch would spend its time on opening chunks.
const LEAST_BATCH: usize = 4 << 20;
/// The length that stands before a string in a page.
const PREFIX: usize = size_of::<u32>();

pub(super) struct Scan<'s> {
    pub workspace: &'s Workspace<'s>,
    groups: Vec<RowGroup<'s>>,
    /// The rows of each table.
    tables: Vec<Range<usize>>,
    columns: Vec<ScanColumn>,
    /// The bytes of the files, by which progress is told.
    input_size: u64,
    memory: Reservation,
}

struct RowGroup<'g> {
    stored: StoredRowGroup<'g>,
    table: usize,
    rows: Range<usize>,
}

struct ScanColumn {
    /// What it is in each table that gives it. All have one type.
    origins: Vec<Option<Column>>,
    ty: Type,
    coding: Coding,
    /// For each row group, the bytes of its pages once they are decompressed.
    stored_sizes: Vec<usize>,
    is_written: bool,
}

impl<'s> Scan<'s> {
    pub fn open(
        workspace: &'s Workspace<'s>,
        inputs: &[&'s ParquetTableInput],
        input_size: u64,
    ) -> Result<Self> {
        let (mut groups, mut tables, mut end) = (Vec::new(), Vec::new(), 0_usize);
        for (table, input) in inputs.iter().enumerate() {
            let (first_row, mut overhead) = (end, 0);
            for stored in StoredRowGroup::all(input) {
                let start = end;
                let rows = usize::try_from(stored.rows()).ok().filter(|&rows| rows <= MAX_ROWS);
                end += rows.ok_or_else(|| declined("too many rows"))?;
                overhead += stored.overhead_in_rows();
                groups.push(RowGroup { stored, table, rows: start..end });
            }
            // Opening a chunk has a cost of its own, which the reader of rows pays once for all columns.
            let columns = input.schema().columns().len() as u64;
            if overhead > (end - first_row) as u64 && overhead * columns > NEGLIGIBLE_CELLS {
                return Err(declined("the row groups are too small"));
            }
            tables.push(first_row..end);
        }
        let memory = workspace.reserve(groups.iter().map(|it| it.stored.metadata_size()).sum())?;
        workspace.for_each(&mut groups, |group| group.stored.open())?;
        Ok(Scan { workspace, groups, tables, columns: Vec::new(), input_size, memory })
    }

    /// Those of all tables.
    pub fn rows(&self) -> Range<usize> {
        0..self.tables.last().map_or(0, |last| last.end)
    }

    pub fn rows_of(&self, table: usize) -> Range<usize> {
        self.tables[table].clone()
    }

    pub fn types(&self) -> impl Iterator<Item = &Type> {
        self.columns.iter().map(|column| &column.ty)
    }

    /// The number of the column that has these `origins`, one for each table. It is added if new.
    pub fn column(&mut self, origins: &[Option<&Column>]) -> Result<usize> {
        self.columns.iter().position(|it| it.has(origins)).map_or_else(|| self.add(origins), Ok)
    }

    /// The same for a column of the output, which shares its array with no other of those.
    pub fn written_column(&mut self, origins: &[Option<&Column>], keys: &[usize]) -> Result<usize> {
        let is_free =
            |&&key: &&usize| !self.columns[key].is_written && self.columns[key].has(origins);
        let number = keys.iter().find(is_free).copied().map_or_else(|| self.add(origins), Ok)?;
        self.columns[number].is_written = true;
        Ok(number)
    }

    fn add(&mut self, origins: &[Option<&Column>]) -> Result<usize> {
        let ty = origins.iter().flatten().next().expect("some table gives a column").ty.clone();
        let (mut profiles, mut stored_sizes) = (Vec::new(), Vec::new());
        for group in &self.groups {
            let profile = origins[group.table].map(|column| group.stored.profile(column));
            stored_sizes.push(profile.as_ref().map_or(0, |it| it.size.min(1 << 40) as usize));
            profiles.extend(profile);
        }
        let held = self.memory.bytes() + size_of::<ScanColumn>() + size_of_val(&*stored_sizes);
        self.workspace.grow(&mut self.memory, held)?;
        let coding = Coding::new(self.workspace, Layout::guess(&ty, &profiles));
        let origins = origins.iter().map(|origin| origin.cloned()).collect();
        self.columns.push(ScanColumn { origins, ty, coding, stored_sizes, is_written: false });
        Ok(self.columns.len() - 1)
    }

    /// The bytes of a word of each of these columns, together.
    pub fn width_of(&self, columns: &[usize]) -> usize {
        columns.iter().map(|&column| self.columns[column].coding.layout().width()).sum()
    }

    /// About the memory that these columns take for the `wanted` of these `rows`.
    pub fn memory_of(&self, shape: &BatchShape, rows: Range<usize>) -> usize {
        let sizes = self
            .parts(rows)
            .map(|(group, part)| shape.count(part) as f64 * self.row_size(shape, group));
        sizes.sum::<f64>() as usize
    }

    fn row_size(&self, shape: &BatchShape, group: usize) -> f64 {
        let size: usize = self.array_sizes(shape, group).map(|(_, size)| size).sum();
        size as f64 / self.groups[group].rows.len() as f64 + shape.row_overhead as f64
    }

    /// The type of each column of `shape` that a row group has, and about the memory of its rows.
    fn array_sizes(
        &self,
        shape: &BatchShape,
        group: usize,
    ) -> impl Iterator<Item = (&Type, usize)> {
        let RowGroup { table, rows, .. } = &self.groups[group];
        let columns = shape.columns.iter().map(|&column| &self.columns[column]);
        let given = columns.filter(|column| column.origins[*table].is_some());
        given.map(move |column| (&column.ty, column.array_size(group, rows.len())))
    }

    /// About the part of a row that the largest of these columns takes.
    pub fn largest_share(&self, columns: &[usize]) -> f64 {
        let size = |&column: &usize| {
            let ScanColumn { ty, origins, stored_sizes, .. } = &self.columns[column];
            let given = origins.iter().zip(&self.tables).filter(|(origin, _)| origin.is_some());
            let rows: usize = given.map(|(_, rows)| rows.len()).sum();
            let of_string = || (stored_sizes.iter().sum::<usize>() / rows.max(1)).max(2 * PREFIX);
            ty.width().unwrap_or_else(of_string)
        };
        let sizes = columns.iter().map(size);
        sizes.clone().max().unwrap_or(0) as f64 / sizes.sum::<usize>().max(1) as f64
    }

    /// The memory that a batch may take, beside its readers and what is kept for later steps.
    pub fn room(&self, shape: &BatchShape) -> usize {
        self.workspace.room_beside(self.kept_free(shape))
    }

    fn kept_free(&self, shape: &BatchShape) -> usize {
        shape.kept_free.max(reader_memory(self.workspace))
    }

    /// Whether all rows are likely to fit at once.
    pub fn fits(&self, shape: &BatchShape) -> bool {
        self.workspace.may_hold_all()
            && self.rows().len() <= MAX_ROWS
            && self.memory_of(shape, self.rows()) <= self.room(shape)
    }

    /// The memory of each batch, if the rows do not fit at once.
    pub fn batch_size(&self, shape: &BatchShape) -> Result<usize> {
        let size = planned(self.room(shape));
        match size < self.workspace.runtime.budget.scaled(LEAST_BATCH) / 2 {
            true => Err(declined("the budget is too small for batches")),
            false => Ok(size),
        }
    }

    /// Cuts the `rows` of one table into batches. `prepare` may be called again with fewer rows if
    /// it runs out of memory, so whatever lasts is for `consume` to do.
    pub fn for_each_batch<T>(
        &self,
        shape: &BatchShape,
        mut rows: Range<usize>,
        mut prepare: impl FnMut(Range<usize>) -> Result<T>,
        mut consume: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        self.workspace.expect_batches(self.kept_free(shape));
        self.check_nested(shape, rows.clone())?;
        let mut halvings = 0;
        while !rows.is_empty() {
            let end = self.batch_end(shape, rows.clone(), self.batch_size(shape)? >> halvings);
            match prepare(rows.start..end) {
                Ok(prepared) => consume(prepared)?,
                Err(error)
                    if error.kind() == ErrorKind::Limit
                        && self.workspace.take_ran_out()
                        && halvings < MAX_HALVINGS =>
                {
                    halvings += 1;
                    continue;
                }
                Err(error) => return Err(error),
            }
            self.advance(rows.start..end);
            rows.start = end;
        }
        Ok(())
    }

    /// A nested column is read from the start of its row group for each batch, so few may share one.
    fn check_nested(&self, shape: &BatchShape, rows: Range<usize>) -> Result<()> {
        const MAX_BATCHES: usize = 8;
        let is_nested = |&column: &usize| !self.columns[column].ty.children().is_empty();
        let most = MAX_BATCHES * self.batch_size(shape)?;
        let is_large = |(_, part)| self.memory_of(shape, part) > most;
        match shape.columns.iter().any(is_nested) && self.parts(rows).any(is_large) {
            true => Err(declined("a row group of nested columns takes many batches")),
            false => Ok(()),
        }
    }

    /// Tells that the rows are read a second time.
    pub fn start_over(&self) {
        self.workspace.runtime.begin(Phase::Map, self.input_size);
    }

    /// Counts these rows as read.
    pub fn advance(&self, rows: Range<usize>) {
        let all = self.rows().len().max(1) as u128;
        let size_before = |row: usize| (u128::from(self.input_size) * row as u128 / all) as u64;
        let size = size_before(rows.end) - size_before(rows.start);
        self.workspace.runtime.advance(size, rows.len() as u64);
    }

    /// It is the end of a row group, unless that would leave much of `size` unused.
    fn batch_end(&self, shape: &BatchShape, rows: Range<usize>, size: usize) -> usize {
        let rows = rows.start..rows.end.min(rows.start + MAX_ROWS / 2);
        let mut left = size as f64;
        for (group, part) in self.parts(rows.clone()) {
            let needed = shape.count(part.clone()) as f64 * self.row_size(shape, group);
            if needed > left && left < size as f64 / 4.0 {
                return part.start;
            } else if needed > left {
                return part.start + ((part.len() as f64 * left / needed) as usize).max(1);
            }
            left -= needed;
        }
        rows.end
    }

    /// Each row group that has some of `rows`, and those.
    fn parts(&self, rows: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>)> {
        let first = self.groups.partition_point(|group| group.rows.end <= rows.start);
        let part = move |group: &RowGroup| {
            Some(group.rows.start.max(rows.start)..group.rows.end.min(rows.end))
                .filter(|part| !part.is_empty())
        };
        (first..).zip(self.groups[first..].iter().map_while(part))
    }

    /// Whether the table that has `row` gives `column`.
    pub fn gives(&self, column: usize, row: usize) -> bool {
        let table = self.tables.partition_point(|rows| rows.end <= row);
        self.columns[column].origins[table].is_some()
    }

    /// The rows of each file that has any, in one table.
    pub fn files_of(&self, table: usize) -> Vec<Range<usize>> {
        let groups = self.groups.chunk_by(|a, b| a.table == b.table && !b.stored.starts_file());
        let files = groups.filter(|groups| groups[0].table == table);
        let rows = files.map(|groups| groups[0].rows.start..groups[groups.len() - 1].rows.end);
        rows.filter(|rows| !rows.is_empty()).collect()
    }

    pub fn are_whole_groups(&self, rows: &Range<usize>) -> bool {
        self.parts(rows.clone()).all(|(group, part)| part == self.groups[group].rows)
    }

    /// About the memory of the rows that are decoded in vain, to start and stop among these `rows`.
    pub fn cost_of_seek(&self, shape: &BatchShape, rows: Range<usize>) -> usize {
        /// What most writers keep a page to, and what it takes to open a chunk.
        const PAGE: usize = 1 << 20;
        const OPENING: usize = 16 << 10;
        let cost = |(ty, size): (&Type, usize)| {
            OPENING + if ty.children().is_empty() { size.min(PAGE) } else { size }
        };
        let cost_in = |(group, _)| self.array_sizes(shape, group).map(cost).sum::<usize>();
        self.workspace.runtime.budget.scaled(self.parts(rows).map(cost_in).max().unwrap_or(0))
    }

    /// Where these `rows` of a column come from. `gap` gives the rows that others fill, before each
    /// range by its index, and after the last.
    pub fn source(
        &self,
        column: usize,
        rows: &[Range<usize>],
        gap: impl Fn(usize) -> usize,
    ) -> ColumnSource<'_> {
        let ScanColumn { origins, ty, coding, stored_sizes, .. } = &self.columns[column];
        let (mut parts, mut unfilled) = (Vec::new(), gap(0));
        for (range, rows) in rows.iter().enumerate() {
            for (index, rows) in self.parts(rows.clone()) {
                let RowGroup { stored: group, table, rows: all } = &self.groups[index];
                let Some(column) = &origins[*table] else { continue };
                let size =
                    (stored_sizes[index] as f64 * rows.len() as f64 / all.len() as f64) as usize;
                let (page, gap) = (PageStart::default(), std::mem::take(&mut unfilled));
                parts.push(ChunkPart {
                    group,
                    column,
                    rows,
                    first_in_group: all.start,
                    page,
                    size,
                    gap,
                });
            }
            unfilled += gap(range + 1);
        }
        ColumnSource { parts, last_gap: unfilled, ty, coding }
    }
}

impl ScanColumn {
    fn has(&self, origins: &[Option<&Column>]) -> bool {
        let is_same = |(ours, theirs): (&Option<Column>, &Option<&Column>)| {
            ours.as_ref().map(|it| (&it.name, &it.ty)) == theirs.map(|it| (&it.name, &it.ty))
        };
        self.origins.iter().zip(origins).all(is_same)
    }

    /// About the memory of the `rows` of one row group.
    fn array_size(&self, group: usize, rows: usize) -> usize {
        let strings = self.stored_sizes[group].saturating_sub(PREFIX * rows);
        match self.coding.layout() {
            Layout::Offsets { width, .. } => rows * width,
            // Most writers start with a dictionary, and give it up once it is large.
            Layout::Codes { width } if strings == 0 => rows * width,
            _ => strings + rows * Layout::Views.width(),
        }
    }
}

/// What decides the memory of a batch.
pub(super) struct BatchShape<'b> {
    pub columns: &'b [usize],
    /// The only rows that are loaded.
    pub wanted: Option<&'b Bitmap>,
    /// The bytes that the operation takes for each row, beside its cells.
    pub row_overhead: usize,
    /// The bytes that the batch must leave for what is done with it.
    pub kept_free: usize,
}

impl BatchShape<'_> {
    pub fn count(&self, rows: Range<usize>) -> usize {
        self.wanted.map_or(rows.len(), |wanted| wanted.count(rows))
    }

    /// Where these `rows` go on, after `count` that are loaded.
    pub fn skip(&self, rows: Range<usize>, count: usize) -> usize {
        self.wanted.map_or(rows.end.min(rows.start + count), |wanted| wanted.skip(rows, count))
    }
}
