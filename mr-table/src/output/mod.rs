//! Writes tables whose format and columns are known only at run time.

mod choice;
mod file_name;
mod join;
mod splice;

use std::path::Path;

pub use self::file_name::FileContents;
pub use self::join::{JoinKind, TableJoin};
use mr_io::codec::Codec;
use mr_io::internal::part::open_part;
use mr_io::internal::rows::HeaderBytes;
use mr_io::output::{
    Inserts, OutputFormat, Piece, PieceBuffer, PieceFormat, PieceWriter, RecordWriter, TaskOutput,
};
use mr_io::row::FieldWriter;
use mr_io::{Error, ErrorKind, Result, ToFields, Writable};

use self::choice::Choice;
use crate::input::convert::{Coding, Projection, RowWriter};
use crate::input::typing::Rooms;
use crate::input::{KeyColumn, KeyedInput, TableInput, key};
use crate::parquet::columns::{Copies, SortOrder};
use crate::parquet::{ParquetOutput, ParquetTableOutput};
use crate::table::field::Field;
use crate::table::format::Delimiters;
use crate::table::nested::take_part;
use crate::table::{Schema, SortColumn, TableFormat, TableRow};

/// How a [`TableOutput`] writes.
#[derive(Clone, Debug, Default)]
pub struct TableOutputOptions {
    /// By default the input's, with its separator and quoting.
    pub format: Option<TableFormat>,
    /// The format where `format` is not given, as a file's name tells it. If that is the input's,
    /// the separator and quoting stay too.
    pub named_format: Option<TableFormat>,
    /// By default Snappy for Parquet, and none for text.
    pub codec: Option<Codec>,
    /// Makes Parquet smaller, as [`ParquetOutput::delta_encoding`] does.
    pub delta_encoding: bool,
    /// The columns to write, in this order. By default all. Of Parquet, the others are never read.
    pub columns: Vec<String>,
    /// Columns that name [Hive directories](mr_io::hive), and are left out of the files.
    pub partition_by: Vec<String>,
    /// Gives files of text no `.csv`, `.tsv` or `.jsonl`.
    pub omit_extension: bool,
}

impl TableOutputOptions {
    /// Lets the name of the `file` that is written tell the format and the codec, where these
    /// options leave them open.
    #[must_use]
    pub fn named_by(mut self, file: Option<&Path>) -> Self {
        self.named_format = self.named_format.or(file.and_then(TableFormat::from_path));
        self.codec = self.codec.or(file.and_then(Codec::from_path));
        self
    }

    fn format_for(&self, input: &TableInput) -> TableFormat {
        self.format.or(self.named_format).unwrap_or(input.format())
    }

    /// Whether the [columns](TableInput::columns_input) of `input` should be found first. Those of
    /// JSON Lines must be. Those of CSV and TSV would otherwise be text in Parquet.
    pub fn needs_columns(&self, input: &TableInput) -> bool {
        self.needs_json_columns(input)
            || input.is_delimited() && self.format_for(input) == TableFormat::Parquet
    }

    fn needs_json_columns(&self, input: &TableInput) -> bool {
        !input.has_all_columns()
            && (self.format_for(input) != TableFormat::JsonLines
                || !self.columns.is_empty()
                || !self.partition_by.is_empty()
                || input.has_directories())
    }
}

/// Writes the [bytes](crate::input::KeyedRow::bytes) of rows, which a job emits as its values.
/// Keys only order the rows, and are not written.
///
/// Parts are named as in `part-r-00000.csv`, and each of CSV or TSV starts with the header, unless
/// the input had none.
#[derive(Clone, Debug)]
pub struct TableOutput {
    format: TableFormat,
    coding: Coding,
    schema: Schema,
    /// For each of its columns, the position among those that it was chosen from.
    origins: Vec<Option<usize>>,
    /// The positions of the columns that name directories.
    partition: Vec<usize>,
    parquet: ParquetTableOutput,
    options: TableOutputOptions,
    /// The line that starts each file of CSV or TSV, and the same without its line break.
    header: Option<(Vec<u8>, HeaderBytes)>,
}

impl TableOutput {
    /// Writes the columns of `input`.
    pub fn new(input: &TableInput, options: &TableOutputOptions) -> Result<Self> {
        require_columns(options.needs_json_columns(input))?;
        Self::with_columns(input, Choice::new(input.schema(), options, input.is_blank())?, options)
    }

    fn with_columns(
        input: &TableInput,
        Choice { schema, origins }: Choice,
        options: &TableOutputOptions,
    ) -> Result<Self> {
        let format = options.format_for(input);
        let delimiters =
            input.delimiters().filter(|_| options.format.is_none() && format == input.format());
        let coding = match delimiters.or(Delimiters::of(format)) {
            Some(delimiters) => Coding::Delimited(delimiters),
            None if format == TableFormat::Parquet => Coding::Typed,
            None => Coding::Json,
        };
        let partition = options.partition_by.iter().map(|name| schema.index_of(name));
        let partition = partition.collect::<Result<Vec<_>>>()?;
        let refuse = |message| Err(Error::new(ErrorKind::Config, message));
        if (1..partition.len()).any(|at| partition[..at].contains(&partition[at])) {
            return refuse("a column cannot name two levels of directories");
        }
        if !partition.is_empty() && partition.len() == schema.columns().len() {
            return refuse("every column would name a directory, which leaves none for the files");
        }
        let schema = coding.naming(schema);
        let parquet = options.codec.map_or(ParquetOutput, |codec| ParquetOutput.compress(codec));
        let parquet =
            parquet.delta_encoding(options.delta_encoding).table(&schema).without(&partition);
        // Directories take the table's spelling of a name, and not the caller's.
        let partition_by = partition.iter().map(|&at| schema.columns()[at].name.clone()).collect();
        let options = TableOutputOptions { partition_by, ..options.clone() };
        let mut output = TableOutput {
            format,
            coding,
            schema,
            origins,
            partition,
            parquet,
            options,
            header: None,
        };
        if let Coding::Delimited(delimiters) = coding
            && input.has_names()
        {
            output.header = Some(output.header_line(delimiters)?);
        }
        Ok(output)
    }

    /// Tells readers of Parquet that the rows are in the order of the first key of `input`, which is
    /// not checked. It names the columns only as far as that is the order of the written values.
    #[must_use]
    pub fn sorted_by<const N: usize>(self, input: &KeyedInput<N>) -> Self {
        let columns = self.schema.columns();
        let in_order = |part: &key::KeyPart| {
            let index = self.origins.iter().position(|&it| it == Some(part.address.index))?;
            let column = SortColumn { index, descending: part.column.descending };
            part.keeps_order_of(&columns[index].ty).then_some(column)
        };
        let by: Vec<_> = input.parts(0).iter().map_while(in_order).collect();
        let mut parquet = self.parquet.clone().sorted_by(&by);
        let parts = input.parts(0);
        if by.len() == parts.len() && parts.iter().all(key::KeyPart::is_plain_column) {
            parquet.order = SortOrder::new(&self.schema, &by);
        }
        TableOutput { parquet, ..self }
    }

    /// Has its one part take these row groups too.
    pub(crate) fn insert(&mut self, copies: Copies) {
        self.parquet.copies = Some(copies.into());
    }

    /// The format of its files.
    pub fn format(&self) -> TableFormat {
        self.format
    }

    /// Its options, with names as the table spells them.
    pub fn options(&self) -> &TableOutputOptions {
        &self.options
    }

    /// What writes its rows, if that is Parquet with no directories.
    pub(crate) fn whole_parquet(&self) -> Option<&ParquetTableOutput> {
        (self.coding == Coding::Typed && self.partition.is_empty()).then_some(&self.parquet)
    }

    /// Whether its rows are lines of text, with no directories.
    pub(crate) fn is_whole_text(&self) -> bool {
        self.coding != Coding::Typed && self.partition.is_empty()
    }

    /// The columns that name directories.
    pub fn partition_by(&self) -> &[String] {
        &self.options.partition_by
    }

    /// The values of those columns in `row`, and the rest of it, which is what a file takes.
    #[inline]
    pub fn partition_values<'a>(&self, row: &'a [u8]) -> (impl ToFields + use<'a>, &'a [u8]) {
        let mut rest = row;
        self.partition.iter().for_each(|_| _ = take_part(None, &mut rest));
        (PartitionValues(&row[..row.len() - rest.len()]), rest)
    }

    /// The line that starts each file, if the format has one and the input had.
    pub fn header(&self) -> Result<Vec<u8>> {
        Ok(self.header.as_ref().map_or_else(Vec::new, |(line, _)| line.clone()))
    }

    fn header_line(&self, delimiters: Delimiters) -> Result<(Vec<u8>, HeaderBytes)> {
        let (columns, mut line) = (self.schema.columns(), Vec::new());
        let name = |at: usize| Field::Delimited { text: &columns[at].name, is_quoted: false };
        let names = self.projection(0..columns.len(), Some);
        names.write(&name, &mut Rooms::default(), &mut line)?;
        let separator = char::from(delimiters.separator).to_string();
        let bytes = HeaderBytes::new(&line, &separator, names.schema.columns().len());
        line.push(b'\n');
        Ok((line, bytes))
    }

    /// Writes these of its columns, each from the input's column that `source` gives. Rows for
    /// Parquet keep the columns of directories until they are written.
    fn projection(
        &self,
        columns: impl Iterator<Item = usize>,
        source: impl Fn(usize) -> Option<usize>,
    ) -> Projection {
        let kept =
            columns.filter(|at| self.coding == Coding::Typed || !self.partition.contains(at));
        let columns = kept.map(|at| (self.schema.columns()[at].clone(), source(at)));
        let projection = Projection::new(self.coding, columns);
        if self.options.columns.is_empty() { projection } else { projection.in_strict_order() }
    }

    /// Writes the rows of the table that its columns were chosen from.
    fn row_writer(&self, input: &TableInput) -> RowWriter {
        let body = self.projection(0..self.origins.len(), |at| self.origins[at]);
        let directories = self.partition.iter().map(|&at| self.origins[at]).collect();
        RowWriter::new(input, directories, Vec::new(), body)
    }
}

impl TableInput {
    /// Its rows, ready for `output`, each with `N` keys that are made of these columns. It
    /// reads the first rows, which choose the types of those that hold text.
    pub fn keyed<const N: usize>(
        &self,
        keys: [&[KeyColumn]; N],
        output: &TableOutput,
    ) -> Result<KeyedInput<N>> {
        let ours = Choice::new(self.schema(), &output.options, self.is_blank())?;
        let schema = output.coding.naming(ours.schema);
        if schema.columns() != output.schema.columns() || ours.origins != output.origins {
            let message = "the output has other columns than the input";
            return Err(Error::new(ErrorKind::Config, message));
        }
        KeyedInput::new(self, key::resolve(self, keys)?, output.row_writer(self))
    }
}

fn require_columns(are_missing: bool) -> Result<()> {
    let message = "the columns of JSON Lines are not known; call `TableInput::set_columns` first";
    if are_missing { Err(Error::new(ErrorKind::Config, message)) } else { Ok(()) }
}

struct PartitionValues<'a>(&'a [u8]);

impl ToFields for PartitionValues<'_> {
    const COUNT: Option<usize> = None;

    fn write_fields(&self, out: &mut impl FieldWriter) -> Result<()> {
        let mut rest = self.0;
        while let Some(value) = take_part(None, &mut rest) {
            match value {
                Some(text) => out.text(text)?,
                None => out.null()?,
            }
        }
        Ok(())
    }
}

impl TableOutput {
    /// Ends the row of text that `piece` has from `start` on.
    #[inline(always)]
    fn end_line(&self, start: usize, piece: &mut Vec<u8>) -> Result<()> {
        let has_quotes = matches!(self.coding, Coding::Delimited(it) if it.quotes);
        match (&self.header, &piece[start..]) {
            // Many readers would skip a blank line.
            (_, []) if has_quotes => piece.extend_from_slice(b"\"\""),
            (Some((_, header)), row) if header.would_misread(row) => {
                let row = header.unmistakable(row, has_quotes)?;
                piece.splice(start.., row);
            }
            _ => {}
        }
        piece.push(b'\n');
        Ok(())
    }

    fn parquet(
        &self,
    ) -> Option<&(impl PieceFormat<(), TableRow<'static>> + OutputFormat<(), TableRow<'static>>)>
    {
        (self.coding == Coding::Typed).then_some(&self.parquet)
    }
}

impl<K: Writable> OutputFormat<K, &'static [u8]> for TableOutput {
    fn open(&self, task: TaskOutput) -> Result<impl RecordWriter<K, &'static [u8]>> {
        Ok(PieceBuffer::new(self, PieceFormat::<K, _>::open_part(self, &task)?))
    }

    fn pieces(&self) -> Option<&impl PieceFormat<K, &'static [u8]>> {
        Some(self)
    }

    fn working_memory(&self) -> usize {
        let of_text = || self.options.codec.map_or(0, Codec::working_memory);
        self.parquet().map_or_else(of_text, OutputFormat::working_memory)
    }
}

impl<K: Writable> PieceFormat<K, &'static [u8]> for TableOutput {
    #[inline]
    fn encode(&self, _: &K::At<'_>, row: &&[u8], piece: &mut Vec<u8>) -> Result<()> {
        if let Some(parquet) = self.parquet() {
            return parquet.encode(&(), &TableRow::from_bytes(row), piece);
        }
        let start = piece.len();
        piece.extend_from_slice(row);
        self.end_line(start, piece)
    }

    fn prepare(&self, piece: &mut Piece) -> Result<()> {
        self.parquet().map_or(Ok(()), |parquet| parquet.prepare(piece))
    }

    fn open_part(&self, task: &TaskOutput) -> Result<Box<dyn PieceWriter>> {
        if let Some(parquet) = self.parquet() {
            return parquet.open_part(task);
        }
        let mut part = match self.options.omit_extension {
            true => open_part(task, self.options.codec)?,
            false => open_part(&task.with_extension(self.format.extension()), self.options.codec)?,
        };
        part.write(&self.header()?)?;
        Ok(part)
    }

    fn inserts(&self) -> Option<&dyn Inserts> {
        self.parquet()?.inserts()
    }
}
