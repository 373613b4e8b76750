//! A job's settings, and the one place that makes a running job of them.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use mr_io::{Audience, BoxError, Error, ErrorKind, Result};

use crate::commit::Staging;
use crate::emit::Context;
use crate::map::{Footprint, Plan};
use crate::memory::{
    LEAST_CLAIM, LEAST_SORTER_SHARE, MIN_MEMORY, MemoryPool, Request, advise_more_memory,
};
use crate::os;
use crate::runtime::{Budget, CombinerUse, CommandLog, JobHandle, Runtime, Signal, is_in_job};
use crate::shuffle::KeyLayout;

/// The most reducers that a job can have: 65,536.
pub const MAX_REDUCERS: usize = KeyLayout::MAX_PARTITIONS;

#[derive(Clone, Debug)]
pub(crate) struct Settings {
    pub name: String,
    pub reducers: usize,
    pub threads: Option<usize>,
    /// `None` is the process's own.
    pub pool: Option<MemoryPool>,
    pub split_size: Option<u64>,
    pub temp_dir: Option<PathBuf>,
    pub overwrite: bool,
    pub replace_partitions: bool,
    pub one_file: bool,
    pub max_file_size: Option<u64>,
    pub skip_bad: u64,
    pub handle: JobHandle,
    pub shrink: usize,
    pub combiner: CombinerUse,
    /// See [`Request::is_open_ended`].
    pub is_open_ended: bool,
    /// Its output is a checkpoint's, which holds nothing of earlier stages.
    pub is_stage: bool,
    /// See [`Runtime::commands`].
    pub commands: Option<Arc<CommandLog>>,
}

impl Settings {
    pub fn new(name: String) -> Self {
        let (threads, pool, split_size, temp_dir, overwrite, skip_bad, handle) = Default::default();
        let (reducers, shrink, combiner) = (1, 1, CombinerUse::Freely);
        Settings {
            name,
            reducers,
            threads,
            pool,
            split_size,
            temp_dir,
            overwrite,
            replace_partitions: false,
            one_file: false,
            max_file_size: None,
            skip_bad,
            handle,
            shrink,
            combiner,
            is_open_ended: false,
            is_stage: false,
            commands: None,
        }
    }

    pub fn pool(&self) -> &MemoryPool {
        static OF_PROCESS: LazyLock<MemoryPool> =
            LazyLock::new(|| MemoryPool::new((os::memory_limit() / 2).max(MIN_MEMORY)));
        self.pool.as_ref().unwrap_or_else(|| &OF_PROCESS)
    }

    pub fn validate(&self) -> Result<()> {
        let (reducers, memory) = (self.reducers, self.pool().size());
        if !(1..=MAX_REDUCERS).contains(&reducers) {
            return Err(config_error(format!(
                "a job has 1 to {MAX_REDUCERS} reducers, not {reducers}"
            ))
            .advise(Audience::Library, "for a map-only job, give it no reducer"));
        }
        if self.threads == Some(0) || self.split_size == Some(0) || self.max_file_size == Some(0) {
            return Err(config_error(
                "the number of threads, the split size and the file size must be at least 1",
            ));
        }
        if memory < MIN_MEMORY {
            return Err(config_error(format!(
                "a memory budget of {memory} bytes is too small; the minimum is 16 MiB (16M)"
            )));
        }
        self.temp_dir.as_deref().map_or(Ok(()), |dir| os::unnamed_file(dir).map(drop))
    }

    /// Begins an output that must not harm any file that the job, or one before it, has read.
    pub fn stage(&self, dir: &Path, plan: &Plan) -> Result<Staging> {
        let origins = plan.origins();
        let inputs: Vec<_> = origins.iter().map(|source| source.path()).collect();
        self.stage_apart_from(dir, &inputs)
    }

    pub fn stage_apart_from(&self, output: &Path, inputs: &[&Path]) -> Result<Staging> {
        if self.one_file && (self.reducers > 1 || self.max_file_size.is_some() || self.skip_bad > 0)
        {
            return Err(config_error("one file can hold neither several parts nor `_rejects`"));
        }
        if self.is_stage {
            return Staging::begin_private(output, self.overwrite, inputs);
        }
        if self.replace_partitions && (self.overwrite || self.one_file) {
            return Err(config_error(
                "a job that replaces partitions cannot replace its whole output",
            ));
        }
        if self.replace_partitions {
            return Staging::begin_partitions(output, inputs);
        }
        let begin = if self.one_file { Staging::begin_file } else { Staging::begin };
        begin(output, self.overwrite, inputs)
    }

    /// Refuses a budget that would be exceeded by what the job has `held` and by one thread, whose
    /// format takes `of_format` bytes.
    pub fn require_memory(&self, held: usize, of_format: usize) -> Result<()> {
        // A format also needs some slack, since the heap keeps part of what it frees.
        let needed = (of_format + held.max(of_format / 4)).max(held + LEAST_CLAIM) as u64;
        let budget = self.pool().size();
        if needed <= budget || self.shrink > 1 {
            return Ok(());
        }
        let message = format!(
            "the job's formats, columns and list of files need a memory budget of {}M, and it has {}M",
            needed.div_ceil(1 << 20),
            budget >> 20
        );
        Err(advise_more_memory(Error::new(ErrorKind::Limit, message)))
    }

    /// Waits for the job's share of its pool. Each thread needs `writing` bytes for the output's format.
    pub fn start(
        &self,
        plan: &Plan,
        writing: usize,
        beside_output: Option<&Path>,
    ) -> Result<Context> {
        let pool = self.pool();
        let tables =
            plan.dependencies::<Footprint>().filter_map(|footprint| footprint.memory.as_ref());
        let of_other_pools =
            tables.filter(|table| !table.account.is_in(pool)).map(|table| table.bytes());
        let of_plan = plan.memory() as usize;
        let held = of_plan + of_other_pools.sum::<usize>();
        // Each thread has an input open. Spills, outputs and the user's code get the rest.
        let descriptors =
            os::open_file_limit().map_or(usize::MAX, |limit| (limit as usize / 4).max(1));
        let threads = self.threads.unwrap_or_else(os::cores).min(descriptors);
        let reading = plan.reading_memory();
        let of_format = reading.max(writing);
        let per_thread = MIN_MEMORY as usize + of_format.saturating_sub(4 << 20);
        self.require_memory(of_plan, of_format)?;
        let (is_nested, is_open_ended) = (is_in_job(), self.is_open_ended);
        let request = Request { threads, per_thread, held, is_nested, is_open_ended };
        let signal = Signal::new(self.handle.clone());
        let (account, threads, memory) = pool.admit(&request, || signal.check())?;

        let max_record = (pool.size() / 16).min(1 << 30) as usize;
        let sorter_share = is_open_ended.then(|| Arc::new(LEAST_SORTER_SHARE.into()));
        let (shrink, combiner) = (self.shrink, self.combiner);
        let budget = Budget { memory, sorter_share, threads, max_record, shrink, combiner };
        let temp_dir = self
            .temp_dir
            .as_deref()
            .or(beside_output)
            .map_or_else(os::temp_dir_on_disk, Path::to_owned);
        let mut runtime = Runtime::new(&self.name, budget, account, temp_dir, self.handle.clone());
        (runtime.commands, runtime.max_file_size) = (self.commands.clone(), self.max_file_size);
        // A sorter's own thread reserves by its share, so that starting one never waits.
        if !is_open_ended {
            runtime
                .working_memory
                .lock()
                .grow(held + threads * reading + runtime.budget.working_memory())?;
        }
        Ok(Context::new(runtime, self.skip_bad))
    }
}

pub(crate) fn config_error(message: impl Into<BoxError>) -> Error {
    Error::new(ErrorKind::Config, message)
}
