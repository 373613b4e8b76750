//! Runs the stages of a job on tables for a program, which gets the report.

use std::path::Path;

use mr_io::output::NullOutput;
use mr_io::{Result, Writable};
use mr_table::input::TableInputOptions;
use mr_table::output::TableOutputOptions;
use mr_table::plan::ColumnPlan;

use super::{RowBytes, Runner, TableWriter, with_labels};
use crate::{Dataset, Job, MemoryPool, Ready, Report};

/// A [`Runner`] whose stages have the settings of a [`Job`].
#[derive(Clone, Copy, Debug)]
pub struct JobRunner<'a> {
    /// Its name starts that of each stage.
    pub job: &'a Job,
    /// The directory to create, or the file if the job writes [one](Job::one_file).
    pub path: &'a Path,
    /// How tables are read. The memory and the temporary directory are the job's by default.
    pub input: &'a TableInputOptions,
    /// How the result is written.
    pub output: &'a TableOutputOptions,
    /// Sends a table through the shuffle even where its columns fit, for tests.
    #[doc(hidden)]
    pub rows_only: bool,
}

impl Runner for JobRunner<'_> {
    type Outcome = Report;

    fn reading(&self) -> TableInputOptions {
        let (settings, mut options) = (&self.job.settings, self.input.clone());
        options.memory = options.memory.or(settings.pool.as_ref().map(MemoryPool::size));
        options.temp_dir = options.temp_dir.or_else(|| settings.temp_dir.clone());
        options
    }

    fn writing(&self) -> TableOutputOptions {
        self.output.clone().named_by(self.output_file())
    }

    fn output_file(&self) -> Option<&Path> {
        self.job.settings.one_file.then_some(self.path)
    }

    fn output_dir(&self) -> Option<&Path> {
        (!self.job.settings.one_file).then_some(self.path)
    }

    fn job(&self, name: &str) -> Job {
        self.job.named(format!("{}: {name}", self.job.settings.name))
    }

    fn store<K: Writable, V: Writable>(&self, stage: Ready<'_, K, V>) -> Result<Dataset<K, V>> {
        self.job.check_output(self.path)?;
        stage.store()
    }

    fn try_columns(&self, name: &str, plan: &ColumnPlan) -> Result<Option<Report>> {
        if self.rows_only { Ok(None) } else { self.job(name).try_columns(plan, self.path) }
    }

    fn finish<K: Writable>(
        &self,
        stage: Ready<'_, K, RowBytes>,
        writer: &TableWriter<'_, Self>,
    ) -> Result<Report> {
        let report = match writer.is_partitioned() {
            true => stage.run(self.path, NullOutput)?,
            false => stage.run(self.path, writer.output().clone())?,
        };
        Ok(with_labels(report, writer.labels.as_ref()))
    }
}
