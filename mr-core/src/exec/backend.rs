//! The seam between the builder and the place where a job runs.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::Path;
use std::sync::Arc;

use mr_io::output::{OutputDir, OutputStore, StoredFile};
use mr_io::{Owned, Result};
use parking_lot::Mutex;

use super::dataset::{Lineage, RECORDS, Stored};
use super::pipeline::{Execution, Phases, Reducers};
use super::settings::{Settings, config_error};
use crate::emit::{Context, NEEDS_DIRECTORY, REJECTS};
use crate::map::{Lookups, Plan};
use crate::runtime::{Phase, Report, Runtime};
use crate::store::{ReadAt, Store, decode, encode};
use crate::writer::{ErasedFormat, Parts};

/// A whole job with its output format, and no types.
#[derive(Clone, Copy)]
pub(crate) struct Program<'p> {
    pub settings: &'p Settings,
    pub plan: &'p dyn Fn() -> Result<Plan>,
    pub phases: &'p dyn Phases,
    pub format: &'p dyn ErasedFormat,
    /// Runs the phases, and writes these parts.
    pub write: &'p dyn Fn(&Execution<'_>, &Parts<'_>) -> Result<()>,
}

/// Where jobs run. Each method's default is this process.
pub(crate) trait Backend: Debug + Send + Sync + std::panic::RefUnwindSafe {
    /// Runs a job, and publishes its output in `dir`.
    fn run(&self, program: &Program<'_>, dir: &Path) -> Result<Report> {
        let plan = (program.plan)()?;
        let staging = program.settings.stage(dir, &plan)?;
        let context = program.start(&plan, Some(staging.dir()))?;
        let lineage = program.lineage(&plan);
        context.runtime.enter(|| {
            program.execute(
                &context,
                &plan,
                &OutputDir::new(staging.store()),
                &lineage.rejects(),
            )?;
            staging.publish(&|| context.runtime.check())
        })?;
        Ok(Report { earlier_stages: lineage.reports(), ..context.runtime.finish() })
    }

    /// Runs a job whose format is that of a dataset, and keeps its output.
    fn store(&self, program: &Program<'_>) -> Result<(Stored, Plan)> {
        let plan = (program.plan)()?;
        let context = program.start(&plan, None)?;
        let files = StoreDir::new(&context.runtime);
        context
            .runtime
            .enter(|| program.execute(&context, &plan, &OutputDir::new(files.clone()), &[]))?;
        let [records, rejects] =
            [RECORDS, REJECTS].map(|name| files.stores.lock().remove(name).map(|it| it as _));
        let records = records.expect("every job opens its first part");
        Ok((Stored { records, rejects, report: context.runtime.finish(), owner: None }, plan))
    }

    /// Gets a side table, which `load` reads from its input.
    fn side_table(&self, _: &Settings, load: &dyn Fn() -> Result<Lookups>) -> Result<Lookups> {
        load()
    }

    /// Takes a step that has an effect outside the process, or whose result the program's own jobs
    /// may change. Other processes of the program get the bytes that it returned here.
    fn once(&self, _label: &str, step: &dyn Fn() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        step()
    }

    /// Keeps a dataset's files for as long as other processes of the program may read them.
    fn hold(&self, _: &Stored) {}

    /// Where this process spills, if a cluster has given it a place.
    #[cfg(feature = "pipe")]
    fn local_dir(&self) -> Option<std::path::PathBuf> {
        None
    }

    /// Sees each plan before it is used.
    fn check_plan(&self, _: &Plan) {}

    /// Whether a job's records pass through this process.
    fn is_local(&self) -> bool {
        true
    }
}

impl dyn Backend {
    /// [`Backend::once`], for any type of result.
    pub fn step<T: Owned>(&self, label: &str, step: impl Fn() -> Result<T>) -> Result<T> {
        decode(&self.once(label, &|| encode(&step()?))?)
    }
}

#[derive(Debug)]
pub(crate) struct Local;

impl Backend for Local {}

impl Program<'_> {
    fn start(&self, plan: &Plan, beside_output: Option<&Path>) -> Result<Context> {
        let writing = self.phases.writing_memory(self.format);
        let start = || self.settings.start(plan, writing, beside_output);
        self.phases.started().unwrap_or_else(start)
    }

    /// The earlier stages whose reports and rejects its output has.
    pub fn lineage(&self, plan: &Plan) -> Lineage {
        if self.settings.is_stage { Lineage::default() } else { Lineage::of(plan) }
    }

    pub fn parts<'a>(&'a self, context: &'a Context, dir: &'a Arc<OutputDir>) -> Parts<'a> {
        let (reducers, is_one) = (self.phases.reducers(), self.phases.has_one_part());
        let describe_key = reducers.as_ref().map(|it| it.describe_key);
        let mut parts = Parts::new(&context.runtime, dir, self.format, describe_key, is_one);
        // Hashed partitions in turn are in no order.
        let is_sorted =
            |it: &Reducers| it.total_order || self.settings.reducers == 1 || !parts.are_shared();
        parts.key_order = reducers.filter(is_sorted).and_then(|it| it.key_order);
        parts
    }

    /// Writes every file of the output, whose `_rejects` starts with `earlier_rejects`.
    fn execute(
        &self,
        context: &Context,
        plan: &Plan,
        dir: &Arc<OutputDir>,
        earlier_rejects: &[&dyn ReadAt],
    ) -> Result<()> {
        let runtime = &context.runtime;
        (self.write)(
            &Execution::new(context, plan, self.settings.reducers),
            &self.parts(context, dir),
        )?;
        if let Some(inserts) = self.format.inserts() {
            runtime.report.lock().counters.add_copied(inserts.records());
        }
        runtime.report.lock().require_accepted_records()?;
        runtime.begin(Phase::Commit, 0);
        context.named.write(dir, earlier_rejects, &|_| None)?;
        plan.verify_sources()?;
        runtime.report.lock().counters.bytes_written = dir.verify()?;
        runtime.check()
    }
}

/// Takes the place of the output directory for a job whose output is a dataset.
pub(crate) struct StoreDir {
    runtime: Arc<Runtime>,
    stores: Mutex<BTreeMap<String, Arc<Store>>>,
}

impl StoreDir {
    pub fn new(runtime: &Arc<Runtime>) -> Arc<Self> {
        Arc::new(StoreDir { runtime: Arc::clone(runtime), stores: Mutex::default() })
    }
}

impl OutputStore for StoreDir {
    fn create(&self, name: &str) -> Result<Box<dyn StoredFile>> {
        if ![RECORDS, REJECTS].contains(&name) {
            return Err(config_error(NEEDS_DIRECTORY));
        }
        let Runtime { temp_dir, account, budget, .. } = &*self.runtime;
        let store = Store::new(temp_dir, Some(&account.pool).filter(|_| budget.shrink == 1));
        self.stores.lock().insert(name.to_owned(), Arc::clone(&store));
        Ok(Box::new(OpenStore(store)))
    }
}

struct OpenStore(Arc<Store>);

impl StoredFile for OpenStore {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.append(bytes.into())
    }

    fn append_owned(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.0.append(bytes.into())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
