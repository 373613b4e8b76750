//! Runs jobs on a Spark cluster: see [`Job::spark`], and `docs/cluster.md` for a guide.
//!
//! A closure cannot be sent to another machine. So each task starts the program again with the same
//! arguments, and when it comes to the job's `run` or `store`, it does its part and exits. Earlier
//! jobs return at once with what they returned on the driver. Code before a job must therefore be
//! repeatable: it builds the same jobs in the same order, and deletes or rewrites no files.

mod address;
mod cluster;
mod driver;
mod executor;
mod frames;
mod handover;
mod history;
mod scratch;
mod session;
mod side_files;
mod slots;
mod task;
mod wire;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mr_io::Result;

use crate::Job;
use crate::exec::{Backend, Local, Program, Settings, Stored};
use crate::map::{Lookups, Plan};
use crate::runtime::Report;

/// A Spark cluster, and what to pass to its `spark-submit`. A master's URL converts into one.
#[derive(Clone)]
#[must_use = "pass it to `Job::spark`"]
pub struct Spark {
    options: Vec<OsString>,
    scratch: Option<PathBuf>,
}

impl Spark {
    /// The cluster whose master is at this URL, such as `spark://host:7077` or `yarn`.
    pub fn new(master: impl Into<OsString>) -> Self {
        Spark { options: vec!["--master".into(), master.into()], scratch: None }
    }

    /// Sets a Spark property, such as `spark.task.cpus`.
    pub fn conf(self, key: &str, value: impl std::fmt::Display) -> Self {
        self.arg("--conf").arg(format!("{key}={value}"))
    }

    /// Passes one argument to `spark-submit` as it is. No shell sees it.
    pub fn arg(mut self, argument: impl Into<OsString>) -> Self {
        self.options.push(argument.into());
        self
    }

    /// A directory or `s3://` prefix that the driver and all executors can write, for what passes
    /// between jobs. [`Ready::store`](crate::Ready::store) needs it; `run` defaults to a
    /// hidden place by its output.
    pub fn scratch(self, location: impl Into<PathBuf>) -> Self {
        Spark { scratch: Some(location.into()), ..self }
    }
}

// The options may hold secrets.
impl std::fmt::Debug for Spark {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Spark").field("scratch", &self.scratch).finish_non_exhaustive()
    }
}

impl From<&str> for Spark {
    fn from(master: &str) -> Self {
        Spark::new(master)
    }
}

impl From<String> for Spark {
    fn from(master: String) -> Self {
        Spark::new(master)
    }
}

impl Job {
    /// Runs the job on a Spark cluster. Executors run this program's `main` again up to the job,
    /// so read the [module's page](crate::spark) first.
    pub fn spark(mut self, spark: impl Into<Spark>) -> Self {
        self.backend = Arc::new(OnSpark(Some(spark.into())));
        self
    }
}

/// The backend of every job in a program that may use Spark. One with no cluster runs in this
/// process, but executors must not repeat it.
#[derive(Debug)]
pub(crate) struct OnSpark(pub Option<Spark>);

impl Backend for OnSpark {
    fn run(&self, program: &Program<'_>, dir: &Path) -> Result<Report> {
        driver::run(program, self.0.as_ref(), dir)
    }

    fn store(&self, program: &Program<'_>) -> Result<(Stored, Plan)> {
        match &self.0 {
            Some(spark) => driver::store(program, spark),
            None => Local.store(program),
        }
    }

    fn side_table(
        &self,
        settings: &Settings,
        load: &dyn Fn() -> Result<Lookups>,
    ) -> Result<Lookups> {
        if self.is_local() { load() } else { side_files::side_table(settings, load) }
    }

    fn once(&self, label: &str, step: &dyn Fn() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        history::step(label, step, Vec::clone, Ok)
    }

    /// Executors can repeat a local job.
    fn hold(&self, dataset: &Stored) {
        if !self.is_local() {
            cluster::lock().owners.extend(dataset.owner.clone());
        }
    }

    /// Spark removes it with the application.
    #[cfg(feature = "pipe")]
    fn local_dir(&self) -> Option<PathBuf> {
        executor::current().map(|executor| executor.spills.clone())
    }

    /// An executor that repeats a local job of the driver's would find its pipe empty.
    fn check_plan(&self, plan: &Plan) {
        if let Some(executor) = executor::current()
            && let Some(pipe) = plan.sources.iter().find(|source| source.is_stream())
        {
            executor.diverge(&format!("cannot read the pipe {}", pipe.path().display()));
        }
    }

    fn is_local(&self) -> bool {
        self.0.is_none()
    }
}
