//! The rows of a table as a job's records: keys to sort by, and bytes to write.

use std::any::Any;
use std::sync::Arc;

use mr_io::Result;
use mr_io::input::{InputFormat, Located, Overhead, ReadLimits, Source, Split};

use super::convert::RowWriter;
use super::fields::{FieldBatch, FieldInput, FieldReader};
use super::key::{self, Collation, Comparison, KeyPart, KeyPrinter};
use super::rows::{Buffers, KeyedRow, Rows};
use super::{Files, TableInput};
use crate::parquet::columns::RawRowGroup;

/// Gives each row of a table with `N` keys. [`TableInput::keyed`] makes one.
///
/// Rows are converted for the output here, where a bad one has a place. One that needs no change is
/// lent as it was read.
#[derive(Clone)]
pub struct KeyedInput<const N: usize> {
    pub(super) fields: FieldInput,
    keys: [Vec<KeyPart>; N],
    pub(super) writer: RowWriter,
    /// About what is made for a row, however short it is.
    pub(super) row_cost: usize,
}

/// The position of a [`KeyedInput`] in one split.
pub struct KeyedReader(FieldReader);

/// Whole rows of a [`KeyedInput`], not yet parsed.
#[derive(Default)]
pub struct KeyedBatch {
    fields: FieldBatch,
    rows: Buffers,
}

impl KeyedBatch {
    /// Calls `visit` with the offset of each line, also of those that start no row. Parquet has none.
    pub fn for_each_line(&self, visit: impl FnMut(u64)) {
        self.fields.for_each_line(visit);
    }
}

impl<const N: usize> KeyedInput<N> {
    pub(crate) fn new(
        table: &TableInput,
        keys: [Vec<KeyPart>; N],
        writer: RowWriter,
    ) -> Result<Self> {
        let key_columns = keys.iter().flatten().map(|part| part.address.index);
        let positions: Vec<_> = writer.columns().chain(key_columns).collect();
        let fields = match writer.copies() {
            true => FieldInput::new(table, positions.into_iter()),
            false => FieldInput::narrowed(table, &positions)?,
        };
        let row_cost = Rows::<N>::ENTRY_SIZE + writer.least_len()?;
        Ok(KeyedInput { fields, keys, writer, row_cost })
    }

    /// How the cells of the key at `index` are read.
    pub(crate) fn parts(&self, index: usize) -> &[KeyPart] {
        &self.keys[index]
    }

    /// Reads the same fields.
    pub(super) fn without_keys(&self) -> KeyedInput<0> {
        let KeyedInput { fields, writer, row_cost, .. } = self.clone();
        KeyedInput { fields, keys: [], writer, row_cost }
    }

    /// Its files, if they are Parquet.
    pub(crate) fn parquet(&self) -> Option<&crate::parquet::ParquetTableInput> {
        self.fields.table.parquet()
    }

    pub(crate) fn is_declared_sorted(&self) -> bool {
        self.fields.table.is_sorted
    }

    /// The same rows, with each first key that `sort` may have had when it wrote them from another
    /// format. There are none if that key's cells have a type, or the user has said how they compare.
    #[doc(hidden)]
    pub fn other_readings(&self) -> impl Iterator<Item = KeyedInput<1>> {
        const COLLATIONS: [Option<Collation>; 3] =
            [None, Some(Collation::Text), Some(Collation::Value)];
        /// Each one more triples the readings.
        const MOST_COLUMNS: usize = 3;
        let (table, parts) = (&self.fields.table, &self.keys[0]);
        let open: Vec<_> = (0..parts.len())
            .filter(|&at| parts[at].has_other_orders())
            .take(MOST_COLUMNS)
            .collect();
        let count = if open.is_empty() { 0 } else { COLLATIONS.len().pow(open.len() as u32) };
        (0..count).filter_map(move |mut digits| {
            let mut columns: Vec<_> = parts.iter().map(|part| part.column.clone()).collect();
            columns.iter_mut().for_each(|column| column.comparison = Comparison::Order);
            for &at in &open {
                columns[at].collation = COLLATIONS[digits % COLLATIONS.len()];
                digits /= COLLATIONS.len();
            }
            KeyedInput::new(table, key::resolve(table, [&columns]).ok()?, self.writer.clone()).ok()
        })
    }

    /// Whether some of its rows can be read only once.
    #[doc(hidden)]
    pub fn has_stream(&self) -> bool {
        self.sources().is_ok_and(|sources| sources.iter().any(|source| source.is_stream()))
    }

    /// Reads no row of these row groups, if it reads all columns.
    pub(crate) fn leave_out<'g>(&mut self, groups: impl Iterator<Item = &'g RawRowGroup>) {
        if let Files::Parquet(input) = &mut self.fields.table.files {
            input.leave_out(groups);
        }
    }

    /// What shows the key at `index` of each row.
    pub fn key_printer(&self, index: usize) -> KeyPrinter {
        KeyPrinter(self.keys[index].clone())
    }
}

impl<const N: usize> InputFormat for KeyedInput<N> {
    type Record<'a> = KeyedRow<'a, N>;
    type Reader = KeyedReader;
    type Batch = KeyedBatch;

    fn sources(&self) -> Result<Vec<Arc<Source>>> {
        self.fields.sources()
    }

    fn splits(&self, source: &Arc<Source>, split_size: u64) -> Result<Vec<Split>> {
        self.fields.splits(source, split_size)
    }

    fn open(&self, split: &Split, limits: ReadLimits) -> Result<KeyedReader> {
        split.source.stop_spooling();
        self.fields.open(split, limits, self.row_cost).map(KeyedReader)
    }

    fn skipped_lines(&self, reader: &KeyedReader) -> u64 {
        reader.0.skipped_lines()
    }

    fn fill(&self, reader: &mut KeyedReader, batch: &mut KeyedBatch) -> Result<bool> {
        self.fields.fill(&mut reader.0, &mut batch.fields)
    }

    #[inline]
    fn parse<'a>(
        &'a self,
        batch: &'a mut KeyedBatch,
        visit: impl FnMut(u64, Result<KeyedRow<'a, N>>) -> Result<()>,
    ) -> Result<()> {
        let mut rows = Rows::new(&self.keys, &self.writer, &mut batch.rows);
        self.fields.parse(&mut batch.fields, &mut rows)?;
        rows.visit(visit)
    }

    fn locate(&self, split: &Split, batch: &KeyedBatch, offset: u64) -> Result<Located> {
        self.fields.locate(split, &batch.fields, offset)
    }

    fn dependencies(&self) -> Vec<Arc<dyn Any + Send + Sync>> {
        let mut all = self.fields.dependencies();
        all.push(Arc::new(Overhead { held: self.writer.file_memory(), per_thread: 0 }));
        all
    }
}
