//! The builder: a [`Job`] gets inputs and becomes [`Mapped`], then gets a reducer and is [`Ready`].

mod check;
mod checkpoint;
mod cogroup;
mod join;
mod mapped;
mod misuse;
mod ready;
mod sorter;

pub use check::CheckReport;
pub use cogroup::CoGroup;
pub use join::Join;
pub use mapped::{Mapped, Shuffled, TakesInputs, Unshuffled};
pub use ready::Ready;
pub use sorter::{Sorter, SorterHandle};

use std::path::{Path, PathBuf};
use std::sync::Arc;

use mr_io::{Audience, BoxError, InputFormat, Result, SortKey, Writable};

pub(crate) use self::checkpoint::Checkpointing;
use crate::emit::{Emitter, Outcome};
use crate::exec::{Backend, Dataset, Lineage, Settings, config_error};
use crate::map::{Input, Inputs, MapTask, Mapper, Plan, SideTable, Stateless};
use crate::memory::MemoryPool;
use crate::runtime::{JobHandle, Report};

/// A job's name and settings. [`Self::map`] gives it an input.
///
/// It is cheap to clone, so one `Job` can start every stage of a chain.
#[derive(Clone, Debug)]
#[must_use = "a job does nothing until it is run"]
pub struct Job {
    pub(crate) settings: Settings,
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) checkpointing: Checkpointing,
}

impl Job {
    /// A job with one reducer, all cores, and half of the memory.
    pub fn new(name: impl Into<String>) -> Self {
        let (settings, backend) = (Settings::new(name.into()), Arc::new(crate::DEFAULT_BACKEND));
        Job { settings, backend, checkpointing: Checkpointing::default() }
    }

    /// The same settings under another name, as for the next stage of a chain.
    pub fn named(&self, name: impl Into<String>) -> Self {
        self.clone().with(|it| it.name = name.into())
    }

    /// The number of partitions, each with its own part file, from 1 to [`MAX_REDUCERS`](crate::MAX_REDUCERS).
    ///
    /// One reducer already uses every core, so set this only to shape the output.
    pub fn reducers(self, reducers: usize) -> Self {
        self.with(|it| it.reducers = reducers)
    }

    /// The most threads to use. Each needs [`MIN_MEMORY`](crate::MIN_MEMORY) of the budget, so a small one lowers it.
    pub fn threads(self, threads: usize) -> Self {
        self.with(|it| it.threads = Some(threads))
    }

    /// A budget in bytes, which this job shares with its clones. It covers all but what user code
    /// holds and 16 MiB of fixed cost. Jobs that set none share half of what the machine or its
    /// cgroup allows.
    pub fn memory(self, bytes: u64) -> Self {
        self.memory_pool(&MemoryPool::new(bytes))
    }

    /// A budget that this job shares with all others that are given it.
    pub fn memory_pool(self, pool: &MemoryPool) -> Self {
        self.with(|it| it.pool = Some(pool.clone()))
    }

    /// The input of one map task in bytes. The default grows with the input, from 1 to 128 MiB.
    pub fn split_size(self, bytes: u64) -> Self {
        self.with(|it| it.split_size = Some(bytes))
    }

    /// Where spills go. The default is beside the output. For a job with no output directory it is
    /// `TMPDIR`, or else `/var/tmp`, since `/tmp` is often held in memory.
    pub fn temp_dir(self, dir: impl Into<PathBuf>) -> Self {
        self.with(|it| it.temp_dir = Some(dir.into()))
    }

    /// Replaces an earlier job's output, once the new one is complete. A directory that holds
    /// anything else is still refused.
    pub fn overwrite(self, overwrite: bool) -> Self {
        self.with(|it| it.overwrite = overwrite)
    }

    /// Adds the directories of a [`PartitionedOutput`](crate::PartitionedOutput) to a local table, or
    /// replaces those of their names, all in one step. Its other files stay as they are.
    pub fn replace_partitions(self, replace_partitions: bool) -> Self {
        self.with(|it| it.replace_partitions = replace_partitions)
    }

    /// Makes the output a file in place of a directory: the job's only part, which appears whole or
    /// not at all. [`Self::overwrite`] then replaces any file but an input.
    pub fn one_file(self, one_file: bool) -> Self {
        self.with(|it| it.one_file = one_file)
    }

    /// Goes on in a new file once a part has about this many bytes on disk, as in
    /// `part-r-00000-00001`. A group's records stay in one file, unless they alone are larger. The
    /// tasks of a map-only job share their files.
    ///
    /// It applies to part files, those of a [`PartitionedOutput`](crate::PartitionedOutput) too.
    /// Files that a format or the job's code names itself are not cut.
    pub fn max_file_size(self, bytes: u64) -> Self {
        self.with(|it| it.max_file_size = Some(bytes))
    }

    /// Sets up to `records` bad records aside in the output's `_rejects`, and fails on the next.
    ///
    /// A record is bad if it cannot be parsed, or if its mapper returns an error before it emits.
    /// An input whose records are all bad fails the job in any case.
    pub fn skip_bad(self, records: u64) -> Self {
        self.with(|it| it.skip_bad = records)
    }

    /// Lets `handle` cancel the job and follow its progress.
    pub fn handle(self, handle: &JobHandle) -> Self {
        self.with(|it| it.handle = handle.clone())
    }

    /// The size of its memory budget, in bytes.
    pub fn budget(&self) -> u64 {
        self.settings.pool().size()
    }

    /// Divides every buffer by `factor`, so that a test's small input spills and merges.
    #[doc(hidden)]
    pub fn shrink_buffers(self, factor: usize) -> Self {
        self.with(|it| it.shrink = factor.max(1))
    }

    /// Adds an input, whose records `mapper` is called on from many threads.
    pub fn map<'j, I, K, V, F, R>(self, input: I, mapper: F) -> Mapped<'j, K, V>
    where
        I: InputFormat + 'j,
        K: Writable,
        V: Writable,
        F: Fn(I::Record<'_>, &mut Emitter<'_, K, V>) -> R + Sync + 'j,
        R: Outcome,
    {
        Mapped::new(self).map(input, mapper)
    }

    /// Adds the records of a dataset as they are: see [`Mapped::read`].
    pub fn read<K: SortKey, V: Writable>(self, dataset: &Dataset<K, V>) -> Mapped<'_, K, V> {
        Mapped::new(self).read(dataset)
    }

    /// Adds an input with a [`Mapper`], which `setup` makes for each task.
    pub fn map_with<'j, I, M, F>(self, input: I, setup: F) -> Mapped<'j, M::Key, M::Value>
    where
        I: InputFormat + 'j,
        M: Mapper<I>,
        F: Fn(&MapTask) -> Result<M, BoxError> + Sync + 'j,
    {
        Mapped::new(self).map_with(input, setup)
    }

    /// Loads the keys and values that `mapper` emits into memory, for a join on the map side.
    ///
    /// A key that is emitted twice is an error, and so is any bad record.
    pub fn side_table<I, K, V, F, R>(&self, input: I, mapper: F) -> Result<SideTable<K, V>>
    where
        I: InputFormat,
        K: SortKey,
        V: Writable,
        F: Fn(I::Record<'_>, &mut Emitter<'_, K, V>) -> R + Sync,
        R: Outcome,
    {
        let mut input = Input::boxed(input, Stateless(mapper));
        input.make_strict();
        let inputs = Inputs(vec![input]);
        let load = || {
            let plan = self.plan(|split_size| inputs.plan(split_size))?;
            self.note(&plan);
            let context =
                Settings { threads: Some(1), ..self.settings.clone() }.start(&plan, 0, None)?;
            let mut lookups =
                context.runtime.enter(|| SideTable::load(&context, &plan, &inputs))?;
            lookups.lineage = Some(Arc::new(Lineage::of(&plan)));
            Ok(lookups)
        };
        self.backend.side_table(&self.settings, &load).map(SideTable::new)
    }

    /// Fails as running a job into `dir` would, if that cannot be written. A chain of jobs calls
    /// this before its first stage.
    pub fn check_output(&self, dir: impl AsRef<Path>) -> Result<()> {
        self.backend.step("a check of the output", || {
            let check = || self.settings.stage_apart_from(dir.as_ref(), &[]).map(drop);
            self.checkpointing.check_output(dir.as_ref(), check)
        })
    }

    /// Copies a dataset to the new directory `dir`, for [`Dataset::open`]. See [`Ready::save`].
    pub fn save<K: Writable, V: Writable>(
        &self,
        dataset: &Dataset<K, V>,
        dir: impl AsRef<Path>,
    ) -> Result<Report> {
        self.clone()
            .map(dataset, |(key, value), out: &mut Emitter<'_, K, V>| out.emit_ref(&key, &value))
            .map_only()
            .save_in_order(dir, dataset.order()?)
    }

    fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// Checks the settings, then has `plan` list the inputs with the split size.
    fn plan(&self, plan: impl FnOnce(Option<u64>) -> Result<Plan>) -> Result<Plan> {
        self.settings.validate()?;
        plan(self.settings.split_size).inspect(|plan| self.backend.check_plan(plan))
    }

    /// For a `method` that hands the records to this process, as `output`.
    fn require_local_records(&self, method: &str, output: &str) -> Result<()> {
        let (problem, advice) = match (self.backend.is_local(), self.settings.skip_bad) {
            (true, 0) => return Ok(()),
            (true, _) => (
                format!("{output} has no `_rejects` for bad records"),
                "use `store` or `run`, or no `skip_bad`",
            ),
            (false, _) => (
                format!("`{method}` cannot run on Spark, where the records are on other machines"),
                "use `run`, or `store` and then read the dataset",
            ),
        };
        Err(config_error(problem).advise(Audience::Library, advice))
    }
}
