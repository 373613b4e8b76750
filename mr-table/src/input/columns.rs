//! A first pass over a table of text, for what its head does not tell: all columns of JSON Lines,
//! and the type that holds each column's cells in Parquet.

use std::any::Any;
use std::sync::Arc;

use mr_io::input::{InputFormat, Located, ReadLimits, Source, Split};
use mr_io::internal::excerpt;
use mr_io::{Audience, Error, ErrorKind, Result};

use super::TableInput;
use super::fields::{FieldBatch, FieldInput, FieldReader};
use super::fits::Fits;
use super::json::{ColumnFacts, FoundColumns};
use super::sink::RowSink;
use super::typing::{CellSyntax, ColumnType, Rooms};
use crate::table::field::Field;
use crate::table::{Column, Schema, Type};

/// Gives a column's id, and what the rows tell of it, for each column of each batch of rows.
pub struct ColumnsInput {
    table: TableInput,
    fields: FieldInput,
    /// Of CSV and TSV, the columns that may get a type.
    untyped: Vec<UntypedColumn>,
}

struct UntypedColumn {
    index: usize,
    /// Two columns may have one name, so this is its position.
    id: String,
    stated: Option<ColumnType>,
    /// Its [preferred](TableInput::prefer_types) type is one of numbers, so only their values count.
    prefers_numbers: bool,
    syntax: CellSyntax,
}

/// The position of a [`ColumnsInput`] in one split.
pub struct ColumnsReader(FieldReader);

/// Whole rows of a [`ColumnsInput`], not yet parsed.
#[derive(Default)]
pub struct ColumnsBatch {
    fields: FieldBatch,
    json_columns: FoundColumns,
}

impl TableInput {
    /// Of CSV, TSV or JSON Lines, an input that finds all columns and their types. Add its records
    /// to a [`FoundColumns`] in order, and call [`Self::set_columns`].
    pub fn columns_input(&self) -> Option<ColumnsInput> {
        self.text()?;
        let untyped = self.untyped_columns();
        if self.is_delimited() && untyped.is_empty() {
            return None;
        }
        let fields = FieldInput::new(self, untyped.iter().map(|column| column.index));
        Some(ColumnsInput { table: self.clone(), fields, untyped })
    }

    fn untyped_columns(&self) -> Vec<UntypedColumn> {
        let untyped = |(index, column): (usize, &Column)| {
            let stated = self.stated_type(&column.name).cloned();
            let stays_text =
                stated.as_ref().map_or(self.typing.keeps_text, |it| *it == ColumnType::Text);
            let is_wanted = self.is_delimited() && column.ty == Type::Untyped && !stays_text;
            let syntax = self.syntax(&column.name);
            let preferred = self.preferred_type(&column.name);
            let prefers_numbers = matches!(preferred, Some(Type::Decimal { .. } | Type::F64));
            let id = index.to_string();
            is_wanted.then_some(UntypedColumn { index, id, stated, prefers_numbers, syntax })
        };
        self.schema.columns().iter().enumerate().filter_map(untyped).collect()
    }

    /// Has [`Self::set_columns`] give each column its type in `schema`, if that holds all of its cells.
    /// It comes before [`Self::columns_input`].
    pub fn prefer_types(&mut self, schema: Schema) {
        self.preferred = Some(schema);
    }

    fn preferred_type(&self, name: &str) -> Option<&Type> {
        let schema = self.preferred.as_ref()?;
        Some(&schema.columns()[schema.index_of(name).ok()?].ty)
    }

    /// Gives each column the type that holds all of its cells exactly. Where there is none, a column
    /// of JSON Lines is JSON, and one of CSV or TSV stays text.
    pub fn set_columns(&mut self, found: &FoundColumns) -> Result<()> {
        let columns = match self.is_delimited() {
            true => self.typed_columns(found)?,
            false => self.json_columns(found),
        };
        (self.schema, self.has_all_columns) = (Schema::new(columns), true);
        Ok(())
    }

    fn typed_columns(&self, found: &FoundColumns) -> Result<Vec<Column>> {
        let mut columns = self.schema.columns().to_vec();
        for UntypedColumn { index, id, stated, .. } in self.untyped_columns() {
            let (column, fits) = (&mut columns[index], found.fits_of(&id).unwrap_or(Fits::ALL));
            let preferred = self.preferred_type(&column.name);
            column.ty = match (fits.is_empty(), fits.best(), stated) {
                (.., None) if preferred == Some(&Type::Text) => Type::Untyped,
                _ if let Some(ty) = preferred.filter(|ty| **ty != Type::Text && fits.holds(ty)) => {
                    ty.clone()
                }
                (true, _, Some(ColumnType::Time(_))) => Type::Date,
                (true, _, Some(_)) => Type::I64,
                (false, Some(ty), _) => ty,
                (false, None, Some(_)) => return Err(no_common_type(&column.name)),
                (_, _, None) => Type::Untyped,
            };
        }
        Ok(columns)
    }

    fn json_columns(&mut self, found: &FoundColumns) -> Vec<Column> {
        let (seen, spellings) = found.united();
        self.spellings = Arc::new(spellings);
        let Some(table) = self.text() else { return self.schema.columns().to_vec() };
        let seen = seen.into_iter().map(|(name, fits)| {
            let preferred =
                self.preferred_type(&name).filter(|ty| **ty == Type::Json || fits.holds(ty));
            table.column(name, &preferred.cloned().or(fits.best()).unwrap_or(Type::Json))
        });
        let unseen = self.schema.columns().iter().filter(|it| found.fits_of(&it.name).is_none());
        let of_nulls = |Column { name, .. }: &Column| {
            let preferred = self.preferred_type(name).filter(|ty| Fits::ALL.holds(ty));
            table.column(name.clone(), preferred.unwrap_or(&Type::Null))
        };
        seen.chain(unseen.map(of_nulls)).collect()
    }
}

fn no_common_type(name: &str) -> Error {
    let message = format!(
        "no one type of Parquet holds all cells of the column `{name}`, as with times of which only \
         some have a zone"
    );
    keep_as_text(Error::new(ErrorKind::Ambiguous, message), name)
}

fn keep_as_text(error: Error, name: &str) -> Error {
    error
        .advise(Audience::Library, "state no type for it")
        .advise(Audience::Command, format!("keep it as text with --type '{name}=text'"))
}

/// Narrows the types of the columns of CSV or TSV by the rows of one batch.
struct Narrower<'i> {
    columns: &'i [UntypedColumn],
    fits: Vec<Fits>,
    /// The positions in `columns` of those that are not text yet.
    open: Vec<usize>,
    rooms: Rooms,
    /// The first cell that is not of its stated type: its row's offset, its column, and itself.
    misfit: Option<(u64, usize, String)>,
}

impl<'a> RowSink<'a> for Narrower<'_> {
    #[inline]
    fn add<'f>(
        &mut self,
        offset: u64,
        _: Option<&'a [u8]>,
        field: impl Fn(usize) -> Field<'f>,
    ) -> Result<()> {
        let Narrower { columns, fits, open, rooms, misfit } = self;
        open.retain(|&at| {
            let UntypedColumn { index, stated, prefers_numbers, syntax, .. } = &columns[at];
            let Ok(Some(cell)) = field(*index).text(&mut rooms.text) else { return true };
            let taken_for = stated.as_ref().or(prefers_numbers.then_some(&ColumnType::Number));
            fits[at] = fits[at].and_cell(cell, taken_for, syntax, &mut rooms.usual);
            if fits[at] != Fits::NONE {
                return true;
            }
            if stated.is_some() {
                misfit.get_or_insert((offset, *index, excerpt(&String::from_utf8_lossy(cell))));
            }
            false
        });
        Ok(())
    }
}

impl ColumnsInput {
    fn misfit(&self, index: usize, shown: &str) -> Error {
        let name = &self.table.schema.columns()[index].name;
        let message = format!(
            "the column `{name}` is read as its stated type, and no such type of Parquet holds \
             {shown} with the cells before it"
        );
        let error = Error::new(ErrorKind::Ambiguous, message)
            .advise(Audience::Command, format!("give --null {shown} if it is a null"));
        keep_as_text(error, name)
    }
}

impl InputFormat for ColumnsInput {
    type Record<'a> = (&'a [u8], ColumnFacts);
    type Reader = ColumnsReader;
    type Batch = ColumnsBatch;

    fn sources(&self) -> Result<Vec<Arc<Source>>> {
        self.fields.sources()
    }

    fn splits(&self, source: &Arc<Source>, split_size: u64) -> Result<Vec<Split>> {
        self.fields.splits(source, split_size)
    }

    fn open(&self, split: &Split, limits: ReadLimits) -> Result<ColumnsReader> {
        self.fields.open(split, limits, 0).map(ColumnsReader)
    }

    fn fill(&self, reader: &mut ColumnsReader, batch: &mut ColumnsBatch) -> Result<bool> {
        self.fields.fill(&mut reader.0, &mut batch.fields)
    }

    fn parse<'a>(
        &'a self,
        ColumnsBatch { fields, json_columns }: &'a mut ColumnsBatch,
        mut visit: impl FnMut(u64, Result<Self::Record<'a>>) -> Result<()>,
    ) -> Result<()> {
        let start = fields.text().offset_of(0);
        if let Some(table) = self.table.text().filter(|_| !self.table.is_delimited()) {
            json_columns.truncate(0);
            json_columns.scan(table, fields.text())?;
            return json_columns.records().try_for_each(|record| visit(start, Ok(record)));
        }
        let mut narrower = Narrower {
            columns: &self.untyped,
            fits: vec![Fits::ALL; self.untyped.len()],
            open: (0..self.untyped.len()).collect(),
            rooms: Rooms::default(),
            misfit: None,
        };
        self.fields.parse(fields, &mut narrower)?;
        if let Some((offset, index, shown)) = narrower.misfit {
            return visit(offset, Err(self.misfit(index, &shown)));
        }
        let mut columns = self.untyped.iter().zip(narrower.fits);
        columns.try_for_each(|(column, fits)| {
            visit(start, Ok((column.id.as_bytes(), (fits.0, false))))
        })
    }

    fn locate(&self, split: &Split, batch: &ColumnsBatch, offset: u64) -> Result<Located> {
        self.fields.locate(split, &batch.fields, offset)
    }

    fn dependencies(&self) -> Vec<Arc<dyn Any + Send + Sync>> {
        self.fields.dependencies()
    }
}
