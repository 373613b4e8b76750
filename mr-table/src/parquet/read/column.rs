//! Reads one column of one row group, whatever the others do.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use mr_io::input::{ReadLimits, Source};
use mr_io::lender::{self, Loan};
use mr_io::{Error, ErrorKind, Result};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};

use super::cast::Cast;
use super::chunk::ChunkReader;
use super::files::in_file;
use super::footer::Footer;
use super::pages::{Address, File, Room, Sizes, Stop};
use super::step::{STEP, Step, StepRoom, StepValues, StoredCells};
use super::{ParquetBatch, ParquetTableInput};
use crate::parquet::word::NumberKind;
use crate::table::{Column, Schema};

/// A dictionary and a page as most writers cut them, and the same page compressed.
const USUAL_PAGES: usize = 4 << 20;
/// No page is cut, as that goes through a temporary file.
const SIZES: Sizes = Sizes { read_ahead: 256 << 10, max_page: usize::MAX };

/// A row group of a [`ParquetTableInput`].
pub struct StoredRowGroup<'g> {
    input: &'g ParquetTableInput,
    source: &'g Arc<Source>,
    footer: &'g Arc<Footer>,
    /// The place of each of the file's columns, by the table's name for it.
    positions: Arc<HashMap<&'g str, usize>>,
    index: usize,
    /// `None` until it is [opened](Self::open).
    metadata: Option<ParquetMetaData>,
}

/// What a footer suggests about a column chunk. A file can be wrong in all of it.
#[derive(Default)]
pub struct ChunkProfile {
    /// The bits of its least cell and of its greatest, if they are integers.
    pub bounds: Option<(u64, u64)>,
    /// Whether it holds nothing but nulls.
    pub is_all_null: bool,
    /// Whether it starts with a dictionary, which its writer seems not to have given up.
    pub is_coded: bool,
    /// Its bytes once they are decompressed.
    pub size: u64,
}

/// Where a page of a column chunk starts. By default it is the first.
#[derive(Clone, Copy, Default)]
pub struct PageStart {
    /// Its first row, counted in its row group.
    pub row: usize,
    address: Address,
}

impl<'g> StoredRowGroup<'g> {
    /// Those of `input`, in order.
    pub fn all(input: &'g ParquetTableInput) -> Vec<Self> {
        let (mut groups, mut by_schema) = (Vec::new(), HashMap::new());
        for (source, footer) in input.files.iter() {
            let positions = by_schema.entry(Arc::as_ptr(&footer.schema)).or_insert_with(|| {
                let names = footer.schema.columns.iter().map(|it| &it.name[..]);
                Arc::new(names.zip(0..).collect())
            });
            groups.extend((0..footer.row_groups.len()).map(|index| {
                let positions = Arc::clone(positions);
                StoredRowGroup { input, source, footer, positions, index, metadata: None }
            }));
        }
        groups
    }

    /// Whether it is the first of its file.
    pub fn starts_file(&self) -> bool {
        self.index == 0
    }

    /// How many rows it has.
    pub fn rows(&self) -> u64 {
        self.footer.row_groups[self.index].rows
    }

    /// About how many rows take as long to read as it takes to start on each column alone. A column
    /// that is nested or missing decodes the metadata of all the others again.
    pub fn overhead_in_rows(&self) -> u64 {
        const FOR_A_CHUNK: usize = 1000;
        const FOR_EACH_INDIRECT: usize = 50;
        let stored = |column: &Column| {
            Some(&self.footer.schema.columns[*self.positions.get(&column.name[..])?])
        };
        let is_indirect = |column: &&Column| !stored(column).is_some_and(is_flat);
        let indirect = self.input.schema().columns().iter().filter(is_indirect).count();
        (FOR_A_CHUNK + FOR_EACH_INDIRECT * indirect) as u64
    }

    /// About the memory that [`Self::open`] takes.
    pub fn metadata_size(&self) -> usize {
        let encoded = &self.footer.row_groups[self.index].metadata;
        let chunks = self.footer.schema.descriptor.num_columns();
        chunks * size_of::<ColumnChunkMetaData>() + (encoded.end - encoded.start) as usize
    }

    /// Reads its part of the footer, which the other methods need.
    pub fn open(&mut self) -> Result<()> {
        let read = || self.footer.read_row_group_with_bounds(&self.source.open()?, self.index);
        self.metadata = Some(read().map_err(|error| in_file(self.source, error))?);
        Ok(())
    }

    /// The file's column that gives `column`, and its chunk, if it is a single one with values.
    fn flat_chunk(&self, column: &Column) -> Option<(&Column, &ColumnChunkMetaData)> {
        let position = *self.positions.get(&column.name[..])?;
        let (from, stored) =
            (&self.footer.schema.columns[position], &self.footer.schema.stored[position]);
        let chunks = self.metadata.as_ref().expect("it was opened").row_group(0).columns();
        is_flat(from).then(|| (from, &chunks[stored.first_leaf]))
    }

    /// The bytes of all leaves of the file's column that gives `column`, once they are decompressed.
    fn nested_size(&self, column: &Column) -> u64 {
        let Some(&position) = self.positions.get(&column.name[..]) else { return 0 };
        let chunks = self.metadata.as_ref().expect("it was opened").row_group(0).columns();
        let first_leaf = |position: usize| {
            self.footer.schema.stored.get(position).map_or(chunks.len(), |it| it.first_leaf)
        };
        let leaves = chunks.get(first_leaf(position)..first_leaf(position + 1)).unwrap_or_default();
        leaves.iter().map(size_of_chunk).fold(0, u64::saturating_add)
    }

    /// What is known of `column` before it is read.
    pub fn profile(&self, column: &Column) -> ChunkProfile {
        let Some((from, chunk)) = self.flat_chunk(column) else {
            return ChunkProfile { size: self.nested_size(column), ..ChunkProfile::default() };
        };
        let statistics = chunk.statistics();
        let is_integer = NumberKind::of(&column.ty).is_some_and(|kind| kind != NumberKind::Float);
        let cast = Cast::new(chunk.column_descr(), from, column);
        let bits = |stored: Option<&[u8]>| {
            let cast = cast.as_ref().map(|cast| cast.apply(stored?, 1, Room(usize::MAX)).ok());
            let cell = match &cast {
                Some(cell) => &cell.as_ref()?[..],
                None => stored?,
            };
            let fits = is_integer && Some(cell.len()) == column.ty.width();
            fits.then(|| cell.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte)))
        };
        ChunkProfile {
            bounds: statistics
                .and_then(|it| bits(it.min_bytes_opt()).zip(bits(it.max_bytes_opt()))),
            is_all_null: statistics.and_then(|it| it.null_count_opt()) == Some(self.rows()),
            is_coded: seems_coded(chunk),
            size: size_of_chunk(chunk),
        }
    }

    /// The pages of `column`. One that is nested has none to start at.
    pub fn page_starts(&self, column: &Column) -> Result<Vec<PageStart>> {
        let Some((from, chunk)) = self.flat_chunk(column) else { return Ok(Vec::new()) };
        let find = || {
            let (file, mut reader) = (self.file()?, ChunkReader::new(chunk, from, column, SIZES));
            let (mut starts, mut row) = (Vec::new(), 0);
            while !reader.is_done()
                && let address = reader.next_page()
                && let Some(entries) =
                    reader.skip_page(&file, usize::MAX).map_err(|it| reader.in_column(it))?
            {
                starts.push(PageStart { row, address });
                row += entries;
            }
            Ok(starts)
        };
        find().map_err(|error| in_file(self.source, error))
    }

    fn file(&self) -> Result<File> {
        Ok(File::new(self.source.open()?, self.source.size()))
    }

    /// Gives `visit` these `rows` of `column`, a step at a time. They start in `page` or later.
    /// A level of 0 is a null.
    pub fn read(
        &self,
        column: &Column,
        page: PageStart,
        rows: Range<usize>,
        limits: ReadLimits,
        visit: &mut dyn FnMut(Step) -> Result<()>,
    ) -> Result<()> {
        let read = match self.flat_chunk(column) {
            Some((from, chunk)) => self.read_chunk(
                ChunkReader::new(chunk, from, column, SIZES),
                page,
                rows,
                limits,
                visit,
            ),
            None => self.read_rows(column, rows, limits, visit),
        };
        read.map_err(|error| match error.kind() {
            ErrorKind::Cancelled => error,
            _ => in_file(self.source, error),
        })
    }

    fn read_chunk(
        &self,
        mut reader: ChunkReader,
        page: PageStart,
        rows: Range<usize>,
        limits: ReadLimits,
        visit: &mut dyn FnMut(Step) -> Result<()>,
    ) -> Result<()> {
        let (file, mut room, mut row) = (self.file()?, StepRoom::new(), page.row);
        if page.row > 0 {
            reader.skip_to(&file, page.address, page.row).map_err(|it| reader.in_column(it))?;
        }
        while row < rows.start
            && let Some(entries) =
                reader.skip_page(&file, rows.start - row).map_err(|it| reader.in_column(it))?
        {
            row += entries;
        }
        let mut limit = USUAL_PAGES;
        let mut _loan = lender::borrow(limit)?;
        while row < rows.end {
            let is_wanted = row >= rows.start;
            let count = STEP.min(if is_wanted { rows.end - row } else { rows.start - row });
            let consume = |step: Step| {
                row += step.entries;
                if is_wanted { visit(step) } else { Ok(()) }
            };
            match reader.read_step(&file, limit, count, &mut room, consume) {
                Ok(()) => {}
                Err(Stop::Failed(error)) => return Err(reader.in_column(error)),
                Err(Stop::NeedsRoom(more)) => {
                    limit = limit.saturating_add(more);
                    if limit / 8 > limits.max_record {
                        return Err(Error::new(
                            ErrorKind::Limit,
                            "a page takes half of the budget",
                        ));
                    }
                    limit += limit / 4;
                    _loan = Loan::default();
                    _loan = lender::borrow(limit)?;
                }
            }
        }
        file.reader().verify()
    }

    /// For a column that is nested, or that the file does not hold.
    fn read_rows(
        &self,
        column: &Column,
        rows: Range<usize>,
        limits: ReadLimits,
        visit: &mut dyn FnMut(Step) -> Result<()>,
    ) -> Result<()> {
        let schema = Schema::new(vec![column.clone()]);
        let mut reader =
            self.input.reader(self.source, self.index..self.index + 1, &schema, limits)?;
        let mut batch = ParquetBatch::default();
        let (mut defs, mut bytes, mut spans) = (Vec::new(), Vec::new(), Vec::new());
        // The last part reads on to the end, where the column is checked.
        let (mut next_row, is_last) = (0, rows.end as u64 == self.rows());
        while (next_row < rows.end || is_last) && reader.fill(&mut batch)? {
            defs.clear();
            bytes.clear();
            spans.clear();
            for (_, row) in batch.rows() {
                next_row += 1;
                if !rows.contains(&(next_row - 1)) {
                    continue;
                }
                let cell = schema.cell(row, 0).bytes;
                defs.push(u8::from(cell.is_some()));
                spans.extend(cell.map(|cell| (bytes.len() as u32, cell.len() as u32)));
                bytes.extend_from_slice(cell.unwrap_or_default());
            }
            let cells = StoredCells { count: spans.len(), bytes: &bytes, spans: &spans };
            let (entries, values) = (defs.len(), StepValues::Cells(cells));
            visit(Step {
                entries,
                defs: if cells.count < entries { &defs } else { &[] },
                reps: &[],
                values,
            })?;
        }
        Ok(())
    }
}

/// Whether a file's column is one chunk with values.
fn is_flat(column: &Column) -> bool {
    column.ty.children().is_empty() && !column.is_all_null()
}

fn size_of_chunk(chunk: &ColumnChunkMetaData) -> u64 {
    chunk.uncompressed_size().try_into().unwrap_or(0)
}

/// Whether `chunk` has a dictionary, and its other pages are no larger than codes would be.
fn seems_coded(chunk: &ColumnChunkMetaData) -> bool {
    const CODE_SIZE: i64 = 3;
    const PAGE_HEADERS: i64 = 4 << 10;
    chunk.dictionary_page_offset().filter(|&offset| offset > 0).is_some_and(|offset| {
        let dictionary = chunk.data_page_offset().saturating_sub(offset);
        let data = chunk.compressed_size().saturating_sub(dictionary);
        data.saturating_sub(PAGE_HEADERS) / CODE_SIZE <= chunk.num_values()
    })
}
