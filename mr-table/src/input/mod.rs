//! Reads tables whose format and columns are known only at run time.
//!
//! ```text
//! detect, headers   the format of the files, and the columns of CSV and TSV
//! delimited, json   the fields of each row, as its file holds them (text: what the two share; usual_lines)
//! fields            those of any format, for a sink (address: one of them by its name)
//! spelling          what a cell's text spells (lookalike: what only people read; typing, notation: what they state)
//! key               a key from some of them
//! columns           a first pass, which finds each column's type (fits: that of one cell)
//! convert           a row's fields in the form that an output writes
//! keyed             each row with its keys, already in that form (rows: of one batch)
//! lines             the same for the engine's columns: keys apart, and rows left in their files
//! ```

mod address;
mod columns;
pub(crate) mod convert;
mod delimited;
mod detect;
mod fields;
mod fits;
mod headers;
mod json;
pub(crate) mod key;
mod keyed;
pub(crate) mod lines;
mod lookalike;
mod notation;
mod rows;
mod sink;
mod spelling;
mod text;
pub(crate) mod typing;
mod usual_lines;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

pub use self::columns::{ColumnsBatch, ColumnsInput, ColumnsReader};
pub use self::json::{ColumnFacts, FoundColumns};
pub use self::key::{Collation, Comparison, KeyColumn, KeyPrinter, Spelling};
pub use self::keyed::{KeyedBatch, KeyedInput, KeyedReader};
pub use self::notation::TimeFormat;
pub use self::rows::{Key, KeyedRow};
pub use self::typing::{ColumnType, TypingOptions};
use mr_io::input::{ReadLimits, Source, TextOptions};
use mr_io::{Result, hive};

use self::detect::Detector;
use self::text::{TextTable, text_files};
use crate::parquet::ParquetTableInput;
use crate::table::format::Delimiters;
use crate::table::names::ColumnNames;
use crate::table::{Column, Schema, TableFormat, Type};

/// How [`TableInput::open`] reads files.
#[derive(Clone, Debug, Default)]
pub struct TableInputOptions {
    /// The format of every file. By default their names and first bytes tell it.
    pub format: Option<TableFormat>,
    /// The format of a file whose name does not tell, unless its first bytes say otherwise.
    pub fallback: Option<TableFormat>,
    /// The separator and the quoting of CSV and TSV, and the encoding of any text.
    pub text: TextOptions,
    /// Columns that should exist. A header is the first row that names one, and lines of JSON are
    /// searched until each has been seen.
    pub expected: Vec<String>,
    /// Whether CSV and TSV have a header. With none, the columns are called `1`, `2` and so on. By
    /// default they have one, and an `expected` name that could be such a number is an error.
    pub has_header: Option<bool>,
    /// Skips rows of CSV and TSV whose cells are all empty, which are otherwise rows of nulls.
    pub skip_empty_rows: bool,
    /// Takes no columns from directories such as `date=2026-01-01`.
    pub ignore_directories: bool,
    /// Declares that each file is in the order of the job's key. A row out of place then fails the
    /// job, and files are merged rather than sorted where the job allows.
    pub is_sorted: bool,
    /// The job's memory, which limits what is held while headers are read.
    pub memory: Option<u64>,
    /// Where a pipe is [spooled](Source::spooled). By default the system's directory.
    pub temp_dir: Option<PathBuf>,
    /// How cells of text become keys and typed columns.
    pub typing: TypingOptions,
}

impl TableInputOptions {
    /// The format that [`TableInput::open`] takes these files for. A pipe among them must be
    /// [spooled](Source::spooled), since this reads its start.
    pub fn format_of(&self, sources: &[Arc<Source>]) -> Result<TableFormat> {
        let files = text_files(&self.text)?;
        let sample = &|source: &_| files.sample(source, self.limits());
        Detector { stated: self.format, fallback: self.fallback, sample }.format_of(sources)
    }

    /// For a look at the first rows, before any job.
    fn limits(&self) -> ReadLimits {
        const BATCH_SIZE: usize = 64 << 10;
        const DEFAULT_MEMORY: u64 = 4 << 30;
        let max_record = self.memory.unwrap_or(DEFAULT_MEMORY) / 16;
        ReadLimits {
            batch_size: BATCH_SIZE,
            max_record: max_record.try_into().unwrap_or(usize::MAX),
        }
    }
}

/// Parquet, CSV, TSV or JSON Lines of any columns. It is cheap to clone.
///
/// The files' columns are united by name, in any letter case, and those of [Hive directories](mr_io::hive) follow. Cells
/// of CSV, TSV and directories are [untyped](Type::Untyped).
#[derive(Clone)]
pub struct TableInput {
    format: TableFormat,
    schema: Schema,
    /// The names in its files of text.
    spellings: Arc<ColumnNames>,
    files: Files,
    /// It is `false` for JSON Lines until all of them have been looked at.
    has_all_columns: bool,
    /// Those of the first lines of JSON are taken for all, and a line with another fails the job.
    columns_are_guessed: bool,
    /// See [`Self::prefer_types`].
    preferred: Option<Schema>,
    /// Its files name no column, as when they are empty. So none can be said to be missing.
    is_blank: bool,
    /// See [`TableInputOptions::is_sorted`].
    pub(crate) is_sorted: bool,
    typing: TypingOptions,
    /// For the samples of its keys.
    limits: ReadLimits,
}

#[derive(Clone)]
enum Files {
    Parquet(ParquetTableInput),
    Text(Arc<TextTable>),
}

impl TableInput {
    /// Reads the footers, headers or first lines of these files.
    pub fn open(sources: Vec<Arc<Source>>, options: &TableInputOptions) -> Result<Self> {
        let temp_dir = options.temp_dir.clone().unwrap_or_else(std::env::temp_dir);
        let mut sources: Vec<_> = sources.into_iter().map(|it| it.spooled(&temp_dir)).collect();
        // Markers such as `done.flag`, whatever program left them.
        let is_marker =
            |it: &Arc<Source>| detect::is_empty(it) && TableFormat::from_path(it.path()).is_none();
        if !sources.iter().all(is_marker) {
            sources.retain(|source| !is_marker(source));
        }
        let format = options.format_of(&sources)?;
        let (mut directories, mut spellings) = (Vec::new(), Arc::default());
        let (typing, limits) = (options.typing.clone(), options.limits());
        for source in sources.iter().filter(|_| !options.ignore_directories) {
            add_names(&mut directories, hive::columns(source.path()).iter().map(|it| &it.0));
        }
        let (mut columns, files) = if format == TableFormat::Parquet {
            let input = ParquetTableInput::from_sources(sources)?;
            let input = directories.into_iter().try_fold(input, with_directory)?;
            if !input.schema().columns().is_empty() {
                let schema = input.schema().clone();
                let files = Files::Parquet(input);
                return Ok(TableInput {
                    format,
                    schema,
                    spellings,
                    files,
                    has_all_columns: true,
                    columns_are_guessed: false,
                    preferred: None,
                    is_blank: false,
                    is_sorted: options.is_sorted,
                    typing,
                    limits,
                });
            }
            (Vec::new(), Files::Parquet(input))
        } else {
            let mut table = TextTable::new(sources, format, directories, options)?;
            let (columns, found) = table.read_columns(options)?;
            spellings = Arc::new(found);
            (columns, Files::Text(Arc::new(table)))
        };
        let is_blank = columns.is_empty();
        if is_blank {
            let mut names = Vec::new();
            add_names(&mut names, &options.expected);
            let ty = if format == TableFormat::JsonLines { Type::Json } else { Type::Null };
            columns.extend(names.into_iter().map(|name| Column::new(name, ty.clone())));
        }
        let has_all_columns = format != TableFormat::JsonLines;
        Ok(TableInput {
            format,
            schema: Schema::new(columns),
            spellings,
            files,
            has_all_columns,
            columns_are_guessed: false,
            preferred: None,
            is_blank,
            is_sorted: options.is_sorted,
            typing,
            limits,
        })
    }

    /// The format of its files.
    pub fn format(&self) -> TableFormat {
        self.format
    }

    /// Its columns. Of JSON Lines, these are only the ones seen so far: see [`Self::columns_input`].
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    fn parquet(&self) -> Option<&ParquetTableInput> {
        match &self.files {
            Files::Parquet(input) => Some(input),
            Files::Text(_) => None,
        }
    }

    fn text(&self) -> Option<&TextTable> {
        match &self.files {
            Files::Text(table) => Some(table),
            Files::Parquet(_) => None,
        }
    }

    pub(crate) fn has_all_columns(&self) -> bool {
        self.has_all_columns
    }

    /// Whether it is text in regular files of this machine, which cost little to read again.
    pub(crate) fn is_local_text(&self) -> bool {
        self.text().is_some_and(|text| text.sources.iter().all(|source| source.is_local_file()))
    }

    /// The same JSON Lines, if the columns seen so far are all. Reading them checks that.
    pub(crate) fn with_guessed_columns(&self) -> Self {
        TableInput { has_all_columns: true, columns_are_guessed: true, ..self.clone() }
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.is_blank
    }

    pub(crate) fn delimiters(&self) -> Option<Delimiters> {
        self.text()?.delimiters
    }

    /// Whether its rows stand under a header, or in a format that needs none.
    pub(crate) fn has_names(&self) -> bool {
        self.text().is_none_or(|table| table.delimiters.is_none() || table.has_header)
    }

    /// Whether it is CSV or TSV.
    pub(crate) fn is_delimited(&self) -> bool {
        matches!(self.format, TableFormat::Csv | TableFormat::Tsv)
    }

    /// Whether some columns come from directories, and so are in no line of text.
    pub(crate) fn has_directories(&self) -> bool {
        self.text().is_some_and(|table| !table.directories.is_empty())
    }
}

/// Adds those that are new.
fn add_names<'n>(names: &mut Vec<String>, more: impl IntoIterator<Item = &'n String>) {
    let mut known: HashSet<_> = names.iter().cloned().collect();
    names.extend(more.into_iter().filter(|&name| known.insert(name.clone())).cloned());
}

/// Adds the column that directories give, in the type that it has in any file that holds it too.
fn with_directory(input: ParquetTableInput, name: String) -> Result<ParquetTableInput> {
    let stored = input.schema().columns().iter().find(|column| column.name == name);
    let ty = stored.map(|column| column.ty.clone()).filter(|ty| *ty != Type::Null);
    let column = Column::new(name, ty.unwrap_or(Type::Untyped));
    input.constant(column.clone(), move |source| {
        crate::table::directory::directory_cell(source.path(), &column)
    })
}
