//! The flags of a job on tables of any columns, and the inputs and output that they describe.

mod layout;
mod runner;
mod typing;

use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::EnumValueParser;
use clap::builder::TypedValueParser;
use mr_io::input::{Paths, Source};
use mr_io::{Audience, Result};
use mr_table::input::{TableInput, TableInputOptions};
use mr_table::output::{FileContents, TableOutput, TableOutputOptions};
use mr_table::table::TableFormat;

use self::layout::LayoutFlags;
use self::typing::TypingArgs;
use super::args::{Format, Target};
use super::{JobArgs, wrong_call};
use crate::runner::Runner;

/// Takes a job's rows to part files, one file, Hive directories or standard output.
pub type TableWriter<'a> = crate::runner::TableWriter<'a, TableArgs>;

/// [`JobArgs`] with the flags of a job on Parquet, CSV, TSV or JSON Lines of any columns.
#[derive(Debug, clap::Args)]
#[command(mut_arg("output", |arg| arg.required_unless_present("output_file")))]
#[command(mut_arg("output_format", |arg| {
    let help = "The output's format, if not the input's";
    arg.help(help).value_parser(EnumValueParser::<AnyFormat>::new().map(Format::from))
}))]
#[command(mut_arg("separator", |arg| {
    arg.help(r"What stands between cells, such as ';' or '\001' [default: comma for CSV, tab for TSV]")
}))]
pub struct TableArgs {
    #[command(flatten)]
    layout: LayoutFlags,
    /// Each input file is sorted by the key already; fail at a row that is not
    #[arg(long, help_heading = "Input")]
    sorted: bool,
    /// Write only these columns, in this order
    #[arg(long, value_name = "COL,...", value_delimiter = ',', help_heading = "Output")]
    columns: Vec<String>,
    /// Write a directory COL=value for each value of these columns
    #[arg(long, value_name = "COL,...", value_delimiter = ',', help_heading = "Output")]
    #[arg(conflicts_with = "reducers")]
    partition_by: Vec<String>,
    /// Add these directories to the output, or replace those of their names, and keep the others
    #[arg(long, requires = "partition_by", conflicts_with = "overwrite", help_heading = "Output")]
    replace_partitions: bool,
    /// Write one file in place of a directory
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    #[arg(conflicts_with_all = ["output", "reducers", "max_file_size", "partition_by", "skip_bad"])]
    output_file: Option<PathBuf>,
    /// Make Parquet smaller, with an encoding of integers that fastparquet and older engines misread
    #[arg(long, help_heading = "Output")]
    delta_encoding: bool,
    #[command(flatten)]
    typing: TypingArgs,
    #[command(flatten)]
    common: JobArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum AnyFormat {
    Parquet,
    Csv,
    Tsv,
    Jsonl,
    Text,
    Sequence,
}

impl From<AnyFormat> for Format {
    fn from(format: AnyFormat) -> Self {
        match format {
            AnyFormat::Parquet => Format::Table(TableFormat::Parquet),
            AnyFormat::Csv => Format::Table(TableFormat::Csv),
            AnyFormat::Tsv => Format::Table(TableFormat::Tsv),
            AnyFormat::Jsonl => Format::Table(TableFormat::JsonLines),
            AnyFormat::Text => Format::Text,
            AnyFormat::Sequence => Format::Sequence,
        }
    }
}

impl TableArgs {
    /// The flags that every job has, with `--output-file` as their target.
    pub fn common(&self) -> &JobArgs {
        // Clap fills in `JobArgs` without these flags.
        if let Some(file) = &self.output_file {
            self.common.output_file.get_or_init(|| file.clone());
        }
        self.common.replace_partitions.get_or_init(|| self.replace_partitions);
        &self.common
    }

    /// Whether a flag is given that only tables have a use for.
    pub fn asks_for_a_table(&self) -> bool {
        self.layout.is_given()
            || !self.columns.is_empty()
            || !self.partition_by.is_empty()
            || matches!(self.common.output_format, Some(Format::Table(_)))
    }

    /// Whether a flag is given that says how cells are read.
    pub fn types_cells(&self) -> bool {
        self.typing.is_given()
    }

    /// Whether `--sorted` is given.
    pub fn is_sorted(&self) -> bool {
        self.sorted
    }

    /// Whether `--output-file` is given.
    pub fn writes_one_file(&self) -> bool {
        self.output_file.is_some()
    }

    /// Whether `--output-format sequence` is given, which a [`TableWriter`] refuses for a table.
    pub fn writes_sequence(&self) -> bool {
        self.common.output_format == Some(Format::Sequence)
    }

    /// Makes `-o -` and `--output-file` wrong calls, for a job that writes other files too.
    pub fn require_directory(&self, reason: &str) -> Result<()> {
        if self.writes_one_file() || matches!(self.common().target(), Target::Stdout) {
            return Err(wrong_call(format!("the output must be a directory: {reason}")));
        }
        Ok(())
    }

    /// Refuses an `--output-file` whose name does not fit the lines of the inputs, as they are.
    pub fn check_name_for_lines(&self) -> Result<()> {
        let named = self.output_file.as_deref().and_then(TableFormat::from_path);
        let mut inputs = self.common.inputs.iter().filter_map(|it| TableFormat::from_path(it));
        let contents = match named {
            _ if self.writes_sequence() => FileContents::Sequence,
            Some(named) if named != TableFormat::Parquet && inputs.all(|it| it == named) => {
                FileContents::Table(named)
            }
            _ => FileContents::Lines,
        };
        self.check_file_name(contents).map_err(|error| match (named, contents) {
            (Some(named), FileContents::Lines) => error
                .advise(Audience::Command, format!("write {named} by naming columns with --by")),
            _ => error,
        })
    }

    /// The flags about input, for a table that should have these columns.
    pub fn input_options<'n>(
        &self,
        expected: impl IntoIterator<Item = &'n String>,
    ) -> TableInputOptions {
        TableInputOptions {
            format: self.layout.format(),
            has_header: self.layout.has_header(),
            is_sorted: self.sorted,
            text: self.common.line_options(),
            expected: expected.into_iter().cloned().collect(),
            memory: self.common.memory.as_ref().map(crate::MemoryPool::size),
            temp_dir: Some(self.temp_dir()),
            typing: self.typing.options(),
            ..TableInputOptions::default()
        }
    }

    fn temp_dir(&self) -> PathBuf {
        self.common().temp_dir().unwrap_or_else(crate::os::temp_dir_on_disk)
    }

    /// Lists these files as the flags say. A pipe among them can be looked into, and read again.
    pub fn list(&self, paths: impl Into<Paths>) -> Result<Vec<Arc<Source>>> {
        Runner::list(self, &self.common.paths(paths))
    }

    /// Opens these files as a table.
    pub fn open(&self, paths: impl Into<Paths>, options: &TableInputOptions) -> Result<TableInput> {
        TableInput::open(self.list(paths)?, options)
    }

    /// The flags about output. The name of an `--output-file` tells what they leave open.
    pub fn output_options(&self) -> TableOutputOptions {
        let options = TableOutputOptions {
            format: match self.common.output_format {
                Some(Format::Table(format)) => Some(format),
                _ => None,
            },
            codec: self.common.compress,
            columns: self.columns.clone(),
            delta_encoding: self.delta_encoding,
            partition_by: self.partition_by.clone(),
            ..TableOutputOptions::default()
        };
        options.named_by(self.output_file.as_deref())
    }

    /// If `table` is of text, finds all of its columns and their types with a job.
    pub fn find_columns(&self, table: &mut TableInput) -> Result<()> {
        Runner::find_columns(self, table)
    }

    /// The output for the rows of `table`, whose columns are found first if it needs them.
    pub fn output(
        &self,
        table: &mut TableInput,
        options: &TableOutputOptions,
    ) -> Result<TableOutput> {
        Runner::output(self, table, options)
    }

    /// Writes the rows that come from these `inputs` to `output`, wherever the flags say.
    pub fn writer(&self, inputs: &[&TableInput], output: TableOutput) -> Result<TableWriter<'_>> {
        TableWriter::new(self, inputs, output)
    }
}
