//! Reads the rows of a table of any format as fields, for whatever is to be made of them.

use std::any::Any;
use std::sync::Arc;

use mr_io::Result;
use mr_io::input::{
    InputFormat, Located, Overhead, ReadLimits, Source, Split, TextBatch, TextReader,
};
use mr_io::internal::text::{Cut, Framing};

use super::json::{self, Names};
use super::sink::RowSink;
use super::text::{FileLayout, TextTable};
use super::{Files, TableInput, delimited};
use crate::parquet::{ParquetBatch, ParquetReader, ParquetTableInput};
use crate::table::Schema;
use crate::table::field::Field;

/// What even a batch of the shortest rows may grow by.
const MAX_GROWTH: usize = 4 << 20;
/// A batch of text is so small that its keys and the list of its rows stay in the cache with it.
const TEXT_BATCH: usize = 96 << 10;

/// About the bytes of a column in the schemas and names of a job, in the header of CSV, and in the
/// layout of an open file.
const COLUMN_HELD: usize = 750;
const COLUMN_OF_HEADER: usize = 300;
const COLUMN_OF_THREAD: usize = 320;

/// Like an [`InputFormat`], but gives its rows to a [`RowSink`].
#[derive(Clone)]
pub struct FieldInput {
    pub table: TableInput,
    /// Those of the columns whose fields a sink may ask for.
    positions: Vec<usize>,
    /// The fields of JSON that are looked for, and each column's position among them.
    wanted: Names,
    slots: Vec<usize>,
    /// What reads only the wanted columns of Parquet, in the order of their slots.
    narrowed: Option<ParquetTableInput>,
}

/// The position of a [`FieldInput`] in one split.
pub enum FieldReader {
    Parquet(Box<ParquetReader>),
    Text(Box<TextReader>, Arc<FileLayout>),
}

impl FieldReader {
    pub fn of_text(
        table: &TextTable,
        layout: Arc<FileLayout>,
        (split, cut): (&Split, Cut),
        limits: ReadLimits,
        row_cost: usize,
    ) -> Result<Self> {
        // A short row grows when it gets the columns that it lacks, or their names.
        let rows = MAX_GROWTH / (row_cost + layout.constants_len()).max(1);
        let batch_size = rows.max(1).saturating_mul(layout.shortest_row()).min(TEXT_BATCH);
        let limits = ReadLimits { batch_size: batch_size.min(limits.batch_size), ..limits };
        Ok(FieldReader::Text(table.open_split(split, limits, cut)?.into(), layout))
    }

    pub fn skipped_lines(&self) -> u64 {
        match self {
            FieldReader::Parquet(_) => 0,
            FieldReader::Text(_, layout) => layout.skipped_lines(),
        }
    }
}

/// Whole rows of a [`FieldInput`], not yet parsed.
#[derive(Default)]
pub struct FieldBatch {
    parquet: ParquetBatch,
    text: TextBatch,
    layout: Option<Arc<FileLayout>>,
    room: delimited::Room,
}

impl FieldBatch {
    /// Its lines, if it is of text.
    pub fn text(&self) -> &TextBatch {
        &self.text
    }

    pub fn for_each_line(&self, mut visit: impl FnMut(u64)) {
        // Only the closure could make it fail.
        _ = self.text.for_each(&Framing::Lines, |offset, _| {
            visit(offset);
            Ok(())
        });
    }
}

impl FieldInput {
    /// A sink may ask for the fields of the columns at these positions.
    pub fn new(table: &TableInput, positions: impl Iterator<Item = usize>) -> Self {
        let columns = table.schema.columns();
        let (mut wanted, mut slots) = (Names::default(), vec![0; columns.len()]);
        // Only a search for all columns shows that a line has no others.
        let all = 0..if table.columns_are_guessed { columns.len() } else { 0 };
        let positions: Vec<_> = all.chain(positions).collect();
        for &index in &positions {
            slots[index] = wanted.add(columns[index].name.as_bytes());
        }
        FieldInput { table: table.clone(), positions, wanted, slots, narrowed: None }
    }

    /// Like [`Self::new`], for a sink with no use for whole rows. Of Parquet, the other columns are
    /// never read.
    pub fn narrowed(table: &TableInput, positions: &[usize]) -> Result<Self> {
        let mut fields = FieldInput::new(table, positions.iter().copied());
        let Some(input) = table.parquet() else { return Ok(fields) };
        let (all, mut wanted) = (table.schema.columns(), Vec::new());
        for &index in positions {
            if fields.slots[index] == wanted.len() {
                wanted.push(all[index].clone());
            }
        }
        if (1..all.len()).contains(&wanted.len()) {
            fields.narrowed = Some(input.clone().read_as(&Schema::new(wanted))?);
        }
        Ok(fields)
    }

    pub fn sources(&self) -> Result<Vec<Arc<Source>>> {
        match &self.table.files {
            Files::Parquet(input) => input.sources(),
            Files::Text(table) => Ok(table.sources.clone()),
        }
    }

    pub fn splits(&self, source: &Arc<Source>, split_size: u64) -> Result<Vec<Split>> {
        match &self.table.files {
            Files::Parquet(input) => input.splits(source, split_size),
            Files::Text(table) => table.files.splits(source, split_size),
        }
    }

    /// `row_cost` is about the bytes that the sink makes for a row, however short it is.
    pub fn open(&self, split: &Split, limits: ReadLimits, row_cost: usize) -> Result<FieldReader> {
        Ok(match &self.table.files {
            Files::Parquet(input) => {
                let input = self.narrowed.as_ref().unwrap_or(input);
                FieldReader::Parquet(input.open(split, limits)?.into())
            }
            Files::Text(table) => {
                let layout = table.layout(&split.source, &self.table.schema, &self.table.spellings);
                FieldReader::of_text(
                    table,
                    layout.into(),
                    (split, Cut::Anywhere),
                    limits,
                    row_cost,
                )?
            }
        })
    }

    pub fn fill(&self, reader: &mut FieldReader, batch: &mut FieldBatch) -> Result<bool> {
        match (&self.table.files, reader) {
            (Files::Parquet(input), FieldReader::Parquet(reader)) => {
                input.fill(reader, &mut batch.parquet)
            }
            (Files::Text(table), FieldReader::Text(reader, layout)) => {
                batch.layout = Some(Arc::clone(layout));
                table.files.fill(reader, &mut batch.text)
            }
            _ => unreachable!("an input reads only the splits that it opened"),
        }
    }

    #[inline(always)]
    pub fn parse<'a>(
        &'a self,
        batch: &'a mut FieldBatch,
        rows: &mut impl RowSink<'a>,
    ) -> Result<()> {
        let FieldBatch { parquet, text, layout, room } = batch;
        match (&self.table.files, layout.as_deref()) {
            _ if let Some(input) = &self.narrowed => input.parse(parquet, |number, row| {
                let (schema, row) = (input.schema(), row?);
                rows.add(number, None, |at| Field::Typed(schema.cell(row, self.slots[at])))
            }),
            (Files::Parquet(input), _) => input.parse(parquet, |number, row| {
                let (schema, row) = (input.schema(), row?);
                rows.add(number, Some(row.bytes()), |at| Field::Typed(schema.cell(row, at)))
            }),
            (Files::Text(table), Some(layout)) if table.delimiters.is_some() => {
                delimited::parse(table, (layout, &self.positions), (text, room), rows)
            }
            (Files::Text(table), Some(layout)) => {
                let are_all = self.table.columns_are_guessed;
                json::parse(table, layout, (&self.wanted, &self.slots, are_all), text, rows)
            }
            (Files::Text(_), None) => Ok(()),
        }
    }

    pub fn dependencies(&self) -> Vec<Arc<dyn Any + Send + Sync>> {
        let columns = self.table.schema.columns().len();
        let mut all = self.table.parquet().map_or_else(Vec::new, InputFormat::dependencies);
        let per_thread = columns * COLUMN_OF_THREAD;
        let of_header = if self.table.is_delimited() { COLUMN_OF_HEADER } else { 0 };
        all.push(Arc::new(Overhead { held: columns * (COLUMN_HELD + of_header), per_thread }));
        all
    }

    pub fn locate(&self, split: &Split, batch: &FieldBatch, offset: u64) -> Result<Located> {
        match &self.table.files {
            Files::Parquet(input) => input.locate(split, &batch.parquet, offset),
            Files::Text(table) => table.files.locate(split, &batch.text, offset),
        }
    }
}
