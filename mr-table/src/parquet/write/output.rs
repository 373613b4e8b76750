//! The settings of Parquet output, and its format for rows of any columns.

use std::any::TypeId;
use std::sync::{Arc, OnceLock};

use mr_io::codec::Codec;
use mr_io::output::{Inserts, Piece, PieceBuffer, PieceFormat, PieceWriter, TaskOutput};
use mr_io::{Error, ErrorKind, OutputFormat, RecordWriter, Result, Writable};
use parquet::file::metadata::{KeyValue, SortingColumn};

use super::copy::Copies;
use super::encoder::Encoder;
use super::file::{FileWriter, RowGroupWriter, find_ends};
use crate::parquet::notes;
use crate::parquet::order::{SortOrder, has_parquets_order};
use crate::table::{Schema, SortColumn, TableRow, Type};

const DEFAULT_ROW_GROUP_SIZE: usize = 16 << 20;
/// More leaf columns than this take so much memory themselves that row groups give way.
const MANY_LEAVES: usize = 2000;
/// A page's size must fit 31 bits, even with a row of the largest size added to a full row group.
const MAX_ROW_GROUP_SIZE: usize = 512 << 20;
/// About what a leaf column takes while a row group is encoded: its buffers, and its metadata.
const LEAF_MEMORY: usize = 1500;

/// Writes Parquet files, named as in `part-r-00000.parquet`: the columns of the key, then those of
/// the value.
///
/// A struct with `#[derive(Row)]` has a column for each field, and `()` has none. Anything else is a
/// column called `key` or `value`, and the elements of a tuple are `value_0`, `value_1` and so on.
///
/// ```
/// # use mr_io::codec::Codec;
/// # use mr_table::parquet::ParquetOutput;
/// let snappy = ParquetOutput;
/// let smaller = ParquetOutput.compress(Codec::Zstd).row_group_size(64 << 20);
/// ```
#[derive(Clone, Debug)]
pub struct ParquetOutput {
    pub(super) codec: Option<Codec>,
    pub(super) row_group_size: Option<usize>,
    pub(super) allows_delta: bool,
    pub(super) column_types: Vec<(String, Type)>,
    /// The schema of the first key and value types that it wrote.
    pub(super) schema: OnceLock<(TypeId, Schema)>,
}

/// Parquet output with Snappy, in row groups of 16 MiB.
#[allow(non_upper_case_globals, clippy::declare_interior_mutable_const)]
pub const ParquetOutput: ParquetOutput = ParquetOutput {
    codec: Some(Codec::Snappy),
    row_group_size: None,
    allows_delta: false,
    column_types: Vec::new(),
    schema: OnceLock::new(),
};

impl Default for ParquetOutput {
    fn default() -> Self {
        ParquetOutput
    }
}

impl ParquetOutput {
    /// Compresses pages with Snappy, zstd, gzip or LZ4, or not at all.
    #[must_use]
    pub fn compress(self, codec: impl Into<Option<Codec>>) -> Self {
        ParquetOutput { codec: codec.into(), ..self }
    }

    /// Ends a row group once its rows take this many bytes before they are encoded: by default
    /// 16 MiB, or half of that for over 2,000 leaf columns, and at most 512 MiB. Each thread that
    /// writes needs 2.5 times as much memory. A row of over 1 MiB starts a new row group, unless
    /// the open one has room for it four times.
    #[must_use]
    pub fn row_group_size(self, bytes: usize) -> Self {
        ParquetOutput { row_group_size: Some(bytes), ..self }
    }

    /// Whether integers that seldom repeat are stored as differences, in Parquet's
    /// DELTA_BINARY_PACKED. That makes files smaller. It is off by default, since fastparquet
    /// misreads it, and Impala and Spark before 3.3 lack it.
    #[must_use]
    pub fn delta_encoding(self, allows_delta: bool) -> Self {
        ParquetOutput { allows_delta, ..self }
    }

    /// Gives a time another unit than microseconds, or a decimal other digits than (38, 18). A field
    /// of a nested struct is named as in `order.price`.
    ///
    /// Nothing is rounded: a value that its column cannot hold exactly is an error.
    #[must_use]
    pub fn column_type(mut self, name: impl Into<String>, ty: Type) -> Self {
        self.column_types.push((name.into(), ty));
        ParquetOutput { schema: OnceLock::new(), ..self }
    }

    /// Writes [`TableRow`]s of `schema` with these settings.
    pub fn table(self, schema: &Schema) -> ParquetTableOutput {
        let columns = (0..schema.columns().len()).collect();
        ParquetTableOutput {
            settings: self,
            schema: schema.clone(),
            columns,
            sorted_by: Vec::new(),
            order: None,
            copies: None,
        }
    }

    fn row_group_size_with(&self, leaves: usize) -> usize {
        let share = if leaves > MANY_LEAVES { 2 } else { 1 };
        self.row_group_size.unwrap_or(DEFAULT_ROW_GROUP_SIZE / share)
    }

    /// What a thread needs to write so many leaf columns.
    pub(super) fn memory(&self, leaves: usize) -> usize {
        // One block as it turns from rows into columns and then pages, and a share of two that wait.
        let size = self.row_group_size_with(leaves).min(MAX_ROW_GROUP_SIZE);
        2 * size + size / 2 + self.codec.map_or(0, Codec::working_memory) + leaves * LEAF_MEMORY
    }
}

/// Writes values that are [`TableRow`]s as Parquet. Keys only order the rows, and are not written.
///
/// ```
/// # use mr_table::parquet::ParquetOutput;
/// # use mr_table::table::{Column, Schema, SortColumn, Type};
/// let schema = Schema::new(vec![Column::new("day", Type::Date), Column::new("id", Type::I64)]);
/// let output = ParquetOutput.table(&schema).without(&[0]).sorted_by(&[SortColumn::ascending(1)]);
/// ```
#[derive(Clone, Debug)]
pub struct ParquetTableOutput {
    settings: ParquetOutput,
    schema: Schema,
    /// Those that are written.
    columns: Vec<usize>,
    sorted_by: Vec<SortColumn>,
    /// The same, if those are the whole key of its job.
    pub(crate) order: Option<SortOrder>,
    pub(crate) copies: Option<Arc<Copies>>,
}

impl ParquetTableOutput {
    /// Leaves out the columns at these positions, such as those that a directory's name gives.
    #[must_use]
    pub fn without(mut self, columns: &[usize]) -> Self {
        self.columns.retain(|column| !columns.contains(column));
        self
    }

    /// Tells readers that the rows of each file are in this order, which is not checked. A column
    /// that is left out must have one value in each file. The file gets a page index and checksums.
    #[must_use]
    pub fn sorted_by(self, columns: &[SortColumn]) -> Self {
        ParquetTableOutput { sorted_by: columns.to_vec(), ..self }
    }

    /// Starts a file called exactly `name`. Its pieces are the [bytes](TableRow::bytes) of rows, one
    /// after another.
    pub fn create(&self, task: &TaskOutput, name: &str) -> Result<Box<dyn PieceWriter>> {
        let encoder = self.encoder()?;
        let file = self.open_file(task, name, &encoder)?;
        let size = self.row_group_size_for(task.max_file_size());
        Ok(Box::new(FileWriter::new(file, encoder, size, self.copies.clone(), task)))
    }

    /// The columns of its rows.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The bytes of rows at which a row group ends.
    pub fn row_group_size(&self) -> usize {
        self.settings.row_group_size_with(self.leaves())
    }

    /// The same in a file that ends near some size, and so must have several.
    #[doc(hidden)]
    pub fn row_group_size_for(&self, max_file_size: Option<u64>) -> usize {
        const LEAST_ROW_GROUPS: u64 = 8;
        let most = max_file_size.map_or(u64::MAX, |size| size.div_ceil(LEAST_ROW_GROUPS));
        most.min(self.row_group_size() as u64) as usize
    }

    /// That of its rows, if it follows from their cells.
    #[doc(hidden)]
    pub fn order(&self) -> Option<&SortOrder> {
        self.order.as_ref()
    }

    #[doc(hidden)]
    pub fn copies(&self) -> Option<&Copies> {
        self.copies.as_deref()
    }

    fn leaves(&self) -> usize {
        self.schema.columns().iter().map(|column| leaves(&column.ty)).sum()
    }

    #[doc(hidden)]
    pub fn encoder(&self) -> Result<Encoder> {
        let ParquetOutput { codec, allows_delta, .. } = self.settings;
        if self.row_group_size() > MAX_ROW_GROUP_SIZE {
            return Err(Error::new(ErrorKind::Config, "a row group's size is over 512 MiB"));
        }
        let mut encoder = Encoder::new(&self.schema, &self.columns, codec, allows_delta)?;
        encoder.sorting = self.sorting(&encoder);
        Ok(encoder)
    }

    /// Starts the task's part, for columns that are encoded already.
    #[doc(hidden)]
    pub fn open_columns(&self, task: &TaskOutput, encoder: &Encoder) -> Result<RowGroupWriter> {
        self.open_file(task, &part_name(task), encoder)
    }

    fn open_file(
        &self,
        task: &TaskOutput,
        name: &str,
        encoder: &Encoder,
    ) -> Result<RowGroupWriter> {
        let all = self.schema.columns();
        let columns: Vec<_> = self.columns.iter().map(|&at| &all[at]).collect();
        let is_left_out = |at: &usize| self.columns.binary_search(at).is_err();
        let left_out: Vec<_> = (0..all.len()).filter(is_left_out).map(|at| &all[at]).collect();
        let key_values = notes::write(&columns, &left_out, self.schema.metadata())?;
        let key_values =
            key_values.into_iter().map(|(key, value)| KeyValue::new(key, value)).collect();
        RowGroupWriter::new(task, name, encoder, key_values)
    }

    /// The first sort columns, as far as their order is Parquet's too.
    fn sorting(&self, encoder: &Encoder) -> Vec<SortingColumn> {
        let written = self.sorted_by.iter().filter_map(|by| {
            encoder.columns.iter().find(|(index, _)| *index == by.index).map(|it| (by, &it.1))
        });
        let written =
            written.take_while(|(by, _)| has_parquets_order(&self.schema.columns()[by.index]));
        let sorting = written.map(|(by, node)| SortingColumn {
            column_idx: node.leaves.start as i32,
            descending: by.descending,
            nulls_first: !by.descending,
        });
        sorting.collect()
    }

    pub(super) fn create_part(&self, task: &TaskOutput) -> Result<Box<dyn PieceWriter>> {
        self.create(task, &part_name(task))
    }
}

fn leaves(ty: &Type) -> usize {
    ty.children().iter().map(|child| leaves(&child.ty)).sum::<usize>().max(1)
}

fn part_name(task: &TaskOutput) -> String {
    format!("{}.parquet", task.part_name())
}

impl<K: Writable> OutputFormat<K, TableRow<'static>> for ParquetTableOutput {
    fn open(&self, task: TaskOutput) -> Result<impl RecordWriter<K, TableRow<'static>>> {
        Ok(PieceBuffer::new(self, self.create_part(&task)?))
    }

    fn pieces(&self) -> Option<&impl PieceFormat<K, TableRow<'static>>> {
        Some(self)
    }

    fn working_memory(&self) -> usize {
        self.settings.memory(self.leaves())
    }
}

impl<K: Writable> PieceFormat<K, TableRow<'static>> for ParquetTableOutput {
    #[inline]
    fn encode(&self, _: &K::At<'_>, row: &TableRow<'_>, piece: &mut Vec<u8>) -> Result<()> {
        if self.schema.row_len(row.bytes()) != Some(row.bytes().len()) {
            return Err(Error::new(
                ErrorKind::UserCode,
                "a row does not have the output's columns",
            ));
        }
        piece.extend_from_slice(row.bytes());
        Ok(())
    }

    fn prepare(&self, piece: &mut Piece) -> Result<()> {
        find_ends(&self.schema, piece);
        Ok(())
    }

    fn open_part(&self, task: &TaskOutput) -> Result<Box<dyn PieceWriter>> {
        self.create_part(task)
    }

    fn inserts(&self) -> Option<&dyn Inserts> {
        self.copies().map(|copies| copies as _)
    }
}
