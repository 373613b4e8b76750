//! A complete job, and the ways to run it.

use std::path::Path;

use mr_io::output::NullOutput;
use mr_io::{OutputFormat, Owned, Result, Writable};

use super::Job;
use crate::exec::{Dataset, DatasetFormat, Pipeline, Program};
use crate::map::Plan;
use crate::runtime::Report;
use crate::writer::FormatAdapter;

/// A complete job, whose output has keys of type `K` and values of type `V`.
#[must_use = "a job does nothing until it is run"]
pub struct Ready<'j, K, V> {
    pub(crate) job: Job,
    pub(crate) pipeline: Box<dyn Pipeline<K, V> + 'j>,
}

impl<'j, K: Writable, V: Writable> Ready<'j, K, V> {
    pub(crate) fn new(job: Job, pipeline: impl Pipeline<K, V> + 'j) -> Self {
        Ready { job, pipeline: Box::new(pipeline) }
    }

    /// Runs the job, and writes its output to the new directory `dir`.
    ///
    /// The directory appears whole, with a `_SUCCESS` file, or not at all. If it exists, the job is
    /// refused before any work, unless [`Job::overwrite`] is set.
    pub fn run(self, dir: impl AsRef<Path>, format: impl OutputFormat<K, V>) -> Result<Report> {
        self.with_program(&FormatAdapter::new(format), |program| {
            self.job.publish(program, dir.as_ref())
        })
    }

    /// Runs the job as [`Self::run`] does, and saves its records for [`Dataset::open`].
    pub fn save(self, dir: impl AsRef<Path>) -> Result<Report> {
        self.save_in_order(dir, None)
    }

    /// The same for records that are known to have an `order`, as a dataset tells it.
    pub(super) fn save_in_order(
        mut self,
        dir: impl AsRef<Path>,
        order: Option<String>,
    ) -> Result<Report> {
        self.job.settings.one_file = false;
        let format = DatasetFormat::new(self.job.settings.shrink).in_order(order);
        self.run(dir, format)
    }

    /// Runs the job, and keeps its output as the typed input of later jobs.
    pub fn store(self) -> Result<Dataset<K, V>> {
        let format = FormatAdapter::new(DatasetFormat::new(self.job.settings.shrink));
        let (stored, plan) = self.with_program(&format, |program| self.job.keep(program))?;
        self.job.backend.hold(&stored);
        Ok(Dataset::new(stored, &plan))
    }

    /// Runs the job, and returns its output. The vector is outside the memory budget.
    pub fn collect(self) -> Result<Vec<(K, V)>>
    where
        K: Owned,
        V: Owned,
    {
        self.job.require_local_records("collect", "a vector")?;
        self.store()?.to_vec()
    }

    pub(super) fn plan(&self) -> Result<Plan> {
        self.job.plan(|split_size| self.pipeline.plan(self.job.settings.reducers, split_size))
    }

    pub(super) fn with_program<F: OutputFormat<K, V>, T>(
        &self,
        format: &FormatAdapter<K, V, F>,
        run: impl FnOnce(&Program<'_>) -> T,
    ) -> T {
        run(&Program {
            settings: &self.job.settings,
            plan: &|| self.plan(),
            phases: &*self.pipeline,
            format,
            write: &|execution, parts| self.pipeline.write(execution, format, parts),
        })
    }
}

impl Ready<'_, (), ()> {
    /// Runs a job that emits only to [named outputs](crate::NamedOutput). It writes no part files.
    pub fn run_named(self, dir: impl AsRef<Path>) -> Result<Report> {
        self.run(dir, NullOutput)
    }
}
