//! Runs the stages of a job on tables as the flags say.

use std::path::Path;

use mr_io::output::{NullOutput, PieceBuffer, PieceFormat, PieceWriter, TaskOutput};
use mr_io::sequence::SequenceOutput;
use mr_io::{OutputFormat, RecordWriter, Result, Writable};
use mr_table::input::{TableInput, TableInputOptions};
use mr_table::output::{TableOutput, TableOutputOptions};
use mr_table::plan::ColumnPlan;
use mr_table::table::TableFormat;

use super::{TableArgs, TableWriter};
use crate::cli::args::{Format, Target};
use crate::cli::sequence::ReadableSequence;
use crate::cli::wrong_call;
use crate::runner::{RowBytes, Runner};
use crate::{Dataset, Job, Ready};

impl Runner for TableArgs {
    /// The report is printed.
    type Outcome = ();

    fn reading(&self) -> TableInputOptions {
        self.input_options([])
    }

    fn writing(&self) -> TableOutputOptions {
        self.output_options()
    }

    fn output_file(&self) -> Option<&Path> {
        self.output_file.as_deref()
    }

    fn output_dir(&self) -> Option<&Path> {
        self.common().output_dir()
    }

    fn job(&self, name: &str) -> Job {
        self.common().job(name)
    }

    fn store<K: Writable, V: Writable>(&self, stage: Ready<'_, K, V>) -> Result<Dataset<K, V>> {
        self.common().store(stage)
    }

    fn accept(&self, inputs: &[&TableInput], output: &TableOutput) -> Result<()> {
        let common = self.common();
        if inputs.iter().any(|it| matches!(it.format(), TableFormat::Csv | TableFormat::Tsv)) {
            common.accept_field_flags();
        } else if self.layout.has_header().is_some() {
            return Err(wrong_call("--header and --no-header apply only to CSV and TSV"));
        }
        common.refuse_unused_input_flags()?;
        let is_parquet = output.format() == TableFormat::Parquet;
        let is_plain_lines = output.options().omit_extension;
        let prints = matches!(common.target(), Target::Stdout);
        let refusals = [
            (self.writes_sequence() && !is_plain_lines, "a table is not written as a SequenceFile"),
            (
                is_parquet && (prints || common.output_format == Some(Format::Text)),
                "Parquet is not text; choose --output-format csv or jsonl",
            ),
            (prints && !self.partition_by.is_empty(), "--partition-by needs a directory"),
            (
                self.output_file.as_deref() == Some(Path::new("-")),
                "standard output is `-o -`, not an --output-file",
            ),
        ];
        match refusals.iter().find(|(applies, _)| *applies) {
            Some((_, refusal)) => Err(wrong_call(*refusal)),
            None => Ok(()),
        }
    }

    fn try_columns(&self, name: &str, plan: &ColumnPlan) -> Result<Option<()>> {
        Ok((!self.writes_sequence() && self.common().try_columns(name, plan)?).then_some(()))
    }

    fn finish<K: Writable>(
        &self,
        stage: Ready<'_, K, RowBytes>,
        writer: &TableWriter<'_>,
    ) -> Result<()> {
        let (common, output) = (self.common(), writer.output());
        if let Some(labels) = &writer.labels {
            common.key_labels.get_or_init(|| labels.clone());
        }
        match common.target() {
            _ if writer.is_partitioned() => common.finish(stage, NullOutput),
            Target::Stdout => common.print(stage, &output.header()?, output),
            _ if self.writes_sequence() => {
                let output = SequenceOutput.compress(common.compress);
                common.finish(stage, LinesAsKeys(ReadableSequence { output, separator: "\t" }))
            }
            _ => common.finish(stage, output.clone()),
        }
    }
}

/// Writes each row as the key of a SequenceFile, as any job's lines are.
struct LinesAsKeys(ReadableSequence<'static>);

impl<K: Writable> OutputFormat<K, RowBytes> for LinesAsKeys {
    fn open(&self, task: TaskOutput) -> Result<impl RecordWriter<K, RowBytes>> {
        Ok(PieceBuffer::new(self, PieceFormat::<K, RowBytes>::open_part(self, &task)?))
    }

    fn pieces(&self) -> Option<&impl PieceFormat<K, RowBytes>> {
        Some(self)
    }
}

impl<K: Writable> PieceFormat<K, RowBytes> for LinesAsKeys {
    fn encode(&self, _: &K::At<'_>, line: &&[u8], piece: &mut Vec<u8>) -> Result<()> {
        PieceFormat::<RowBytes, ()>::encode(&self.0, line, &(), piece)
    }

    fn open_part(&self, task: &TaskOutput) -> Result<Box<dyn PieceWriter>> {
        PieceFormat::<RowBytes, ()>::open_part(&self.0, task)
    }
}
