//! The flags of a job on tables of any columns, and the inputs and output that they describe.

use std::path::{Path, PathBuf};

use clap::builder::EnumValueParser;
use clap::builder::TypedValueParser;
use mr_io::codec::Codec;
use mr_io::input::{JsonColumns, KeyPrinter, Paths, TableInput, TableInputOptions};
use mr_io::output::{NullOutput, TableOutput, TableOutputOptions};
use mr_io::table::TableFormat;
use mr_io::{Result, SortKey, Writable};

use super::args::{Format, Target};
use super::{JobArgs, wrong_call};
use crate::{Emitter, GroupSize, Mapped, PartitionedOutput, Ready, Report, Shuffled};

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
    /// The format of every input [default: by each file's name]
    #[arg(long, value_name = "FORMAT", help_heading = "Input")]
    input_format: Option<InputFormat>,
    /// Write a directory COL=value for each value of these columns
    #[arg(long, value_name = "COL,...", value_delimiter = ',', help_heading = "Output")]
    #[arg(conflicts_with = "reducers")]
    partition_by: Vec<String>,
    /// Write one file in place of a directory
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    #[arg(conflicts_with_all = ["output", "reducers", "partition_by", "skip_bad"])]
    output_file: Option<PathBuf>,
    #[command(flatten)]
    common: JobArgs,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum InputFormat {
    Parquet,
    Csv,
    Tsv,
    Jsonl,
}

impl From<InputFormat> for TableFormat {
    fn from(format: InputFormat) -> Self {
        match format {
            InputFormat::Parquet => TableFormat::Parquet,
            InputFormat::Csv => TableFormat::Csv,
            InputFormat::Tsv => TableFormat::Tsv,
            InputFormat::Jsonl => TableFormat::JsonLines,
        }
    }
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
    /// The flags that every job has.
    pub fn common(&self) -> &JobArgs {
        self.output_file.iter().for_each(|file| _ = self.common.output_file.set(file.clone()));
        &self.common
    }

    /// Whether a flag is given that only tables have a use for.
    pub fn asks_for_a_table(&self) -> bool {
        self.input_format.is_some()
            || !self.partition_by.is_empty()
            || matches!(self.common.output_format, Some(Format::Table(_)))
    }

    /// Whether `--output-file` is given.
    pub fn writes_one_file(&self) -> bool {
        self.output_file.is_some()
    }

    /// Whether `--output-format sequence` is given, which a [`TableWriter`] refuses.
    pub fn writes_sequence(&self) -> bool {
        self.common.output_format == Some(Format::Sequence)
    }

    /// Makes `-o -` and `--output-file` wrong calls, for a job that writes other files too.
    pub fn require_directory(&self, reason: &str) -> Result<()> {
        if self.writes_one_file() || matches!(self.common.target(), Target::Stdout) {
            return Err(wrong_call(format!("the output must be a directory: {reason}")));
        }
        Ok(())
    }

    /// The flags about input, for a table that should have these columns.
    pub fn input_options<'n>(
        &self,
        expected: impl IntoIterator<Item = &'n String>,
    ) -> TableInputOptions {
        TableInputOptions {
            format: self.input_format.map(TableFormat::from),
            text: self.common.line_options(),
            expected: expected.into_iter().cloned().collect(),
            memory: self.common.memory.as_ref().map(crate::MemoryPool::size),
            ..TableInputOptions::default()
        }
    }

    /// Opens these files as a table.
    pub fn open(&self, paths: impl Into<Paths>, options: &TableInputOptions) -> Result<TableInput> {
        TableInput::open(paths.into().recursive(options.text.recursive).list()?, options)
    }

    /// The flags about output. The name of an `--output-file` tells what they leave open.
    pub fn output_options(&self) -> TableOutputOptions {
        let file = self.output_file.as_deref();
        TableOutputOptions {
            format: match self.common.output_format {
                Some(Format::Table(format)) => Some(format),
                _ => None,
            },
            named_format: file.and_then(TableFormat::from_path),
            codec: self.common.compress.or(file.and_then(Codec::from_path)),
            partition_by: self.partition_by.clone(),
            ..TableOutputOptions::default()
        }
    }

    /// If `table` is JSON Lines, finds all of its columns with a job.
    pub fn find_columns(&self, table: &mut TableInput) -> Result<()> {
        let Some(input) = table.json_columns() else { return Ok(()) };
        let job =
            self.common().job("columns").map(input, |(name, kinds), out| out.emit(name, kinds));
        let mut columns = JsonColumns::default();
        let found = self.common.store(job.map_only())?;
        found.try_for_each(|name, kinds| columns.add(name, kinds))?;
        table.set_json_columns(&columns);
        Ok(())
    }

    /// The output for the rows of `table`, whose columns are found first if it needs them.
    pub fn output(
        &self,
        table: &mut TableInput,
        options: &TableOutputOptions,
    ) -> Result<TableOutput> {
        if options.needs_json_columns(table) {
            self.find_columns(table)?;
        }
        TableOutput::new(table, options)
    }

    /// Writes the rows that come from these `inputs` to `output`, wherever the flags say.
    pub fn writer(&self, inputs: &[&TableInput], output: TableOutput) -> Result<TableWriter<'_>> {
        let common = self.common();
        if inputs.iter().any(|it| matches!(it.format(), TableFormat::Csv | TableFormat::Tsv)) {
            common.text_options();
        }
        common.refuse_unused_input_flags()?;
        let is_parquet = output.format() == TableFormat::Parquet;
        let prints = matches!(common.target(), Target::Stdout);
        let is_named_compressed = self.output_file.as_deref().and_then(Codec::from_path).is_some();
        let refusals = [
            (self.writes_sequence(), "a table is not written as a SequenceFile"),
            (
                is_parquet && (prints || common.output_format == Some(Format::Text)),
                "Parquet is not text; choose --output-format csv or jsonl",
            ),
            (prints && !self.partition_by.is_empty(), "--partition-by needs a directory"),
            (
                is_parquet && is_named_compressed,
                "Parquet is compressed inside; end the name in .parquet, and use --compress",
            ),
            (
                self.output_file.as_deref() == Some(Path::new("-")),
                "standard output is `-o -`, not an --output-file",
            ),
        ];
        if let Some((_, refusal)) = refusals.iter().find(|(applies, _)| *applies) {
            return Err(wrong_call(*refusal));
        }
        let names = output.partition_by();
        let partitions = (!names.is_empty()).then(|| PartitionedOutput::new(names, output.clone()));
        Ok(TableWriter { common, partitions: partitions.transpose()?, output })
    }
}

/// The engine shows a table's key as any bytes, in `b"..."`. This shows its cells.
pub(super) fn with_keys_shown(mut report: Report, printer: Option<&KeyPrinter>) -> Report {
    for GroupSize { key, .. } in &mut report.largest_groups {
        if let Some((printer, (_, escaped))) = printer.zip(key.split_once("b\"")) {
            *key = printer.show(&unescape(escaped));
        }
    }
    report
}

/// Undoes `escape_ascii`, up to the closing quote or to where the text was cut.
fn unescape(text: &str) -> Vec<u8> {
    let mut rest = text.as_bytes();
    let next = || match *rest.split_off_first()? {
        b'\\' => match *rest.split_off_first()? {
            b'x' => u8::from_str_radix(str::from_utf8(rest.split_off(..2)?).ok()?, 16).ok(),
            b't' => Some(b'\t'),
            b'r' => Some(b'\r'),
            b'n' => Some(b'\n'),
            byte => Some(byte),
        },
        byte => Some(byte).filter(|&byte| byte != b'"' && byte.is_ascii()),
    };
    std::iter::from_fn(next).collect()
}

/// The bytes of a row, as a job's value.
type Row = &'static [u8];

/// Takes a job's rows to part files, one file, Hive directories or standard output.
pub struct TableWriter<'a> {
    common: &'a JobArgs,
    output: TableOutput,
    partitions: Option<PartitionedOutput<(), Row>>,
}

impl TableWriter<'_> {
    /// Has the summary show the job's keys by their cells.
    #[must_use]
    pub fn showing_keys(self, printer: KeyPrinter) -> Self {
        self.common.key_printer.get_or_init(|| printer);
        self
    }

    /// What the rows are made for.
    pub fn output(&self) -> &TableOutput {
        &self.output
    }

    /// Emits a row from the last mapper or reducer of a job.
    #[inline]
    pub fn emit(&self, row: &[u8], out: &mut Emitter<'_, (), Row>) {
        match &self.partitions {
            None => out.emit((), row),
            Some(partitions) => {
                let (values, row) = self.output.split(row);
                out.emit_to_partition(partitions, values, (), row);
            }
        }
    }

    /// Runs a job whose rows go through [`Self::emit`], as [`JobArgs::run`] does.
    pub fn run(&self, job: Ready<'_, (), Row>) -> Result<()> {
        match self.partitions {
            Some(_) => self.common.finish(job, NullOutput),
            None => self.run_whole(job),
        }
    }

    /// Runs a job that writes every row in the order of its key.
    pub fn run_sorted<'j, K: SortKey>(&'j self, rows: Mapped<'j, K, Row, Shuffled>) -> Result<()> {
        if self.partitions.is_none() {
            return self.run_whole(rows.sorted());
        }
        self.run(rows.reduce(|_, rows, out| {
            while let Some(row) = rows.next_value() {
                self.emit(row, out);
            }
        }))
    }

    fn run_whole<K: Writable>(&self, job: Ready<'_, K, Row>) -> Result<()> {
        match self.common.target() {
            Target::Stdout => self.common.print(job, &self.output.header()?, &self.output),
            _ => self.common.finish(job, self.output.clone()),
        }
    }
}
