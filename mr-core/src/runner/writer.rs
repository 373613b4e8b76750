//! Takes the rows of a job on tables to its output.

use mr_io::{Error, ErrorKind, OutputFormat, Result, SortKey};
use mr_table::input::{KeyPrinter, KeyedInput, KeyedRow, TableInput};
use mr_table::output::{FileContents, TableOutput};
use mr_table::parquet::columns::SortCells;
use mr_table::plan::{ColumnPlan, RowOrder};
use mr_table::untouched::Survey;

use super::declared::with_declared_order;
use super::{KeyLabels, RowBytes, Runner};
use crate::exec::{MapOnly, Settings};
use crate::{Dataset, Emitter, Job, Mapped, PartitionedOutput, Ready, Shuffled};

/// Takes a job's rows to part files, one file or Hive directories.
pub struct TableWriter<'a, R> {
    runner: &'a R,
    /// Those of its jobs.
    settings: Settings,
    is_local: bool,
    output: TableOutput,
    partitions: Option<PartitionedOutput<(), RowBytes>>,
    pub(crate) labels: Option<KeyLabels>,
}

impl<'a, R: Runner> TableWriter<'a, R> {
    /// Writes the rows that come from these `inputs` to `output`, wherever `runner` says.
    pub fn new(runner: &'a R, inputs: &[&TableInput], output: TableOutput) -> Result<Self> {
        runner.accept(inputs, &output)?;
        runner.reading().typing.check_names(inputs)?;
        runner.check_file_name(FileContents::Table(output.format()))?;
        let names = output.partition_by();
        if !names.is_empty() && runner.output_file().is_some() {
            return Err(Error::new(ErrorKind::Config, "one file cannot hold directories"));
        }
        let Job { settings, backend, .. } = runner.job("");
        if !names.is_empty() {
            let writing = OutputFormat::<(), RowBytes>::working_memory(&output);
            settings.require_memory(0, writing)?;
        }
        let partitions = (!names.is_empty()).then(|| PartitionedOutput::new(names, output.clone()));
        let (partitions, is_local) = (partitions.transpose()?, backend.is_local());
        Ok(TableWriter { runner, settings, is_local, partitions, output, labels: None })
    }

    /// Has the report show the job's keys by their cells.
    #[must_use]
    /// For the input's `order`, they are those of the stage before [the last](Self::run_numbered).
    pub fn showing_keys(self, printer: KeyPrinter, order: RowOrder) -> Self {
        TableWriter {
            labels: Some(KeyLabels { printer, is_before_last: order == RowOrder::Input }),
            ..self
        }
    }

    /// What the rows are made for.
    pub fn output(&self) -> &TableOutput {
        &self.output
    }

    /// Whether its rows go to named outputs, and the job has no part files.
    pub(crate) fn is_partitioned(&self) -> bool {
        self.partitions.is_some()
    }

    /// Emits a row from the last mapper or reducer of a job.
    #[inline]
    pub fn emit(&self, row: &[u8], out: &mut Emitter<'_, (), RowBytes>) {
        match &self.partitions {
            None => out.emit((), row),
            Some(partitions) => {
                let (values, row) = self.output.partition_values(row);
                out.emit_to_partition(partitions, values, (), row);
            }
        }
    }

    /// Runs a last stage whose rows go through [`Self::emit`].
    pub fn run(&self, job: Ready<'_, (), RowBytes>) -> Result<R::Outcome> {
        self.runner.finish(job, self)
    }

    /// Whether the output is one part, which this process writes.
    pub fn can_run_in_order(&self) -> bool {
        self.is_one_reducer() && self.settings.max_file_size.is_none()
    }

    fn is_one_reducer(&self) -> bool {
        !self.is_partitioned() && self.settings.reducers == 1 && self.is_local
    }

    /// Finds the row groups of `input` that its `plan` would write as they are. The output then copies
    /// them, and `input` leaves them out.
    #[doc(hidden)]
    pub fn copy_untouched<const N: usize>(
        &mut self,
        input: &mut KeyedInput<N>,
        plan: impl for<'p> FnOnce(&KeyedInput<N>, &'p TableOutput) -> Option<ColumnPlan<'p>>,
    ) -> Result<()> {
        let (runner, max_file_size) = (self.runner, self.settings.max_file_size);
        let writes_files = runner.output_dir().is_some() || runner.output_file().is_some();
        let survey = match plan(input, &self.output) {
            Some(ColumnPlan::Parquet(plan)) if writes_files && self.is_one_reducer() => {
                Survey::new(
                    &plan.operation,
                    &self.output,
                    runner.reading().is_sorted,
                    max_file_size,
                )
            }
            _ => None,
        };
        let run = |survey: &Survey| {
            let job =
                runner.job("survey").map(survey, |(number, ends), out| out.emit(number, ends));
            runner.store::<u64, (SortCells, SortCells)>(job.map_only())?.to_vec()
        };
        let Some(survey) = survey else { return Ok(()) };
        let sample = run(&survey)?;
        let survey = survey.after_sample(sample);
        let ends = run(&survey)?;
        let Some(survey) = survey.after_ends(ends) else { return Ok(()) };
        let touched = run(&survey)?;
        survey.apply(touched, input, &mut self.output);
        Ok(())
    }

    /// Runs a last stage with no shuffle, where it [can](Self::can_run_in_order). Its output is that
    /// of one reducer that gets the rows in the order of the input.
    pub fn run_in_order(&self, rows: Mapped<'_, (), RowBytes>) -> Result<R::Outcome> {
        let (job, map) = rows.into_parts();
        self.run(Ready::new(job, MapOnly { inputs: map.inputs, has_one_part: true }))
    }

    /// Runs a last stage, called `name`, that writes every row of `table` in the order of its key.
    pub fn run_sorted(self, name: &str, table: KeyedInput<1>) -> Result<R::Outcome> {
        let (printer, is_sorted) = (table.key_printer(0), self.runner.reading().is_sorted);
        if let Some(partitions) = self.sorting_partitions().filter(|_| !is_sorted) {
            let rows = self.runner.job(name).map(table, |KeyedRow { keys: [key], bytes }, out| {
                self.sort_into(partitions, key.bytes, bytes, out);
            });
            return self.run(rows.map_only());
        }
        let writer = self.showing_keys(printer, RowOrder::Key);
        with_declared_order(writer.runner, &[&table], |is_sorted| {
            let job = writer.runner.job(name);
            let rows = job.map(table.clone(), |row, out| out.emit(row.keys[0].bytes, row.bytes));
            writer.run_shuffled(rows.presorted_if(is_sorted).total_order())
        })
    }

    /// Runs a last stage, called `name`, that writes `rows` in the order of their numbers.
    pub fn run_numbered(&self, name: &str, rows: &Dataset<u64, RowBytes>) -> Result<R::Outcome> {
        let job = self.runner.job(name);
        if let Some(partitions) = self.sorting_partitions() {
            let rows = job.map(rows, |(number, row), out| {
                self.sort_into(partitions, &number.to_be_bytes(), row, out);
            });
            return self.run(rows.map_only());
        }
        let rows = job.map(rows, |(number, row), out| out.emit(number, row));
        self.run_shuffled::<u64>(rows.total_order())
    }

    /// In one process, the shuffle that takes rows to their directories can sort them too.
    fn sorting_partitions(&self) -> Option<&PartitionedOutput<(), RowBytes>> {
        self.partitions.as_ref().filter(|_| self.is_local)
    }

    #[inline]
    fn sort_into(
        &self,
        partitions: &PartitionedOutput<(), RowBytes>,
        key: &[u8],
        row: &[u8],
        out: &mut Emitter<'_, (), RowBytes>,
    ) {
        let (values, row) = self.output.partition_values(row);
        out.sort_into_partition(partitions, values, key, &row);
    }

    fn run_shuffled<'j, K: SortKey>(
        &'j self,
        rows: Mapped<'j, K, RowBytes, Shuffled>,
    ) -> Result<R::Outcome> {
        if self.partitions.is_none() {
            return self.runner.finish(rows.sorted(), self);
        }
        self.run(rows.reduce(|_, rows, out| {
            while let Some(row) = rows.next_value() {
                self.emit(row, out);
            }
        }))
    }
}
