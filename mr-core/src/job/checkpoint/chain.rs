//! Gives each stage a key, which covers all that the chain has done before it.
//!
//! A stage's code may use any earlier result, such as a counter or a side table, unseen by the engine.

use std::ffi::OsString;
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};
use std::{env, fmt};

use mr_io::Result;
use parking_lot::Mutex;
use xxhash_rust::xxh3::Xxh3;

use super::claim::{Claim, OpenDir, with_entry};
use super::receipt::Receipt;
use crate::Job;
use crate::commit::CheckpointDir;
use crate::exec::Settings;
use crate::map::{Footprint, Plan};
use crate::runtime::{CommandLog, file_digest};

static PROCESS_ARGUMENTS: LazyLock<u128> =
    LazyLock::new(|| digest_arguments(env::args_os().skip(1)));

pub(super) fn digest_arguments(arguments: impl Iterator<Item = OsString>) -> u128 {
    digest(arguments.collect::<Vec<_>>())
}

pub(super) fn digest(value: impl Hash) -> u128 {
    let mut hasher = Xxh3::new();
    value.hash(&mut hasher);
    hasher.digest128()
}

/// All that is known of one job before it runs.
pub(super) struct Step {
    digest: u128,
    /// Whether a change to any of its inputs would show in `digest`.
    is_known: bool,
    reads_pipe: bool,
}

impl Step {
    pub fn of(job: &Job, plan: &Plan, types: &str) -> Self {
        // Every field is named, so that a new one has to be thought about.
        let Settings {
            name,
            reducers,
            split_size,
            max_file_size,
            skip_bad,
            shrink,
            threads: _,
            pool: _,
            temp_dir: _,
            overwrite: _,
            replace_partitions: _,
            one_file: _,
            handle: _,
            combiner: _,
            is_open_ended: _,
            is_stage: _,
            commands: _,
        } = &job.settings;
        let tables =
            plan.dependencies::<Footprint>().filter(|footprint| footprint.memory.is_some());
        let sources: Vec<_> =
            plan.sources.iter().chain(tables.flat_map(|it| &it.sources)).collect();
        let inputs: Vec<_> =
            sources.iter().map(|it| (it.path(), it.size(), it.version())).collect();
        let own = &job.checkpointing;
        let arguments = own.arguments.unwrap_or_else(|| *PROCESS_ARGUMENTS);
        // Spark sends a side file as it was when it was named, and a local job reads it as it is.
        let side_files = own.side_files.lock();
        let side_files: Vec<_> = side_files.iter().map(|it| (it.1, file_digest(it.0))).collect();
        let settings = (name, reducers, split_size, max_file_size, skip_bad, shrink);
        Step {
            digest: digest((
                settings,
                types,
                plan.outline(),
                inputs,
                side_files,
                arguments,
                &own.keys,
            )),
            is_known: sources.iter().all(|source| source.version().is_some()),
            reads_pipe: sources.iter().any(|source| source.is_stream()),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct History {
    digest: u128,
    stages: usize,
    /// After a failure: the digest of the stage that failed, if it was one.
    failed: Option<Option<u128>>,
}

impl History {
    fn add(&mut self, value: impl Hash) {
        self.digest = digest((self.digest, value));
    }

    fn add_commands(&mut self, log: &CommandLog) {
        log.take().iter().for_each(|used| self.add(used));
    }
}

/// The stages of one call of [`Job::checkpoint`].
pub(super) struct Chain {
    path: PathBuf,
    history: Mutex<(History, Life)>,
    /// Made on first use, and given up when the chain succeeds or fails.
    claim: Mutex<Option<Claim>>,
    /// What jobs that are no stages have started since the last step.
    pub commands: Arc<CommandLog>,
}

#[derive(PartialEq)]
enum Life {
    New,
    Running,
    Cleared,
}

impl Chain {
    pub fn new(path: PathBuf) -> Self {
        let history = Mutex::new((History::default(), Life::New));
        Chain { path, history, claim: Mutex::default(), commands: Arc::default() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn dir(&self) -> Result<Arc<OpenDir>> {
        self.open_dir(false)
    }

    /// The same, before a job's first use of it. A new one is private, unless it `is_for_cluster`.
    pub fn open_dir(&self, is_for_cluster: bool) -> Result<Arc<OpenDir>> {
        let mut held = self.claim.lock();
        let claim = held.take().map_or_else(|| Claim::new(&self.path, is_for_cluster), Ok)?;
        Ok(Arc::clone(&held.insert(claim).0))
    }

    /// `None` on an executor, which leaves the directory to the driver.
    pub fn held_dir(&self) -> Option<Arc<OpenDir>> {
        self.claim.lock().as_ref().map(|claim| Arc::clone(&claim.0))
    }

    pub fn note(&self, step: &Step) {
        self.add(step, !step.is_known);
    }

    /// Returns the stage's place in the chain, from 1, and its key.
    pub fn begin(&self, step: &Step) -> (usize, u128) {
        let digest = self.add(step, step.reads_pipe);
        let history = &mut self.history.lock().0;
        history.stages += 1;
        // Such a stage runs again, and its result then tells whether later ones must.
        (history.stages, if step.is_known { digest } else { fastrand::u128(..) })
    }

    pub fn end(&self, receipt: &Receipt) {
        self.history.lock().0.add(receipt.result());
    }

    pub fn fail(&self, stage: Option<&Step>) {
        self.history.lock().0.failed = Some(stage.map(|step| step.digest));
        *self.claim.lock() = None;
    }

    /// Clears the directory, as soon as no dataset needs it.
    pub fn succeed(&self) -> Result<()> {
        if CheckpointDir::exists(&self.path)? {
            self.dir()?.finish();
        }
        *self.claim.lock() = None;
        self.history.lock().1 = Life::Cleared;
        with_entry(&self.path, |entry| entry.left_off = None);
        Ok(())
    }

    /// If the step `is_opaque`, no later stage is reused.
    fn add(&self, step: &Step, is_opaque: bool) -> u128 {
        let (history, life) = &mut *self.history.lock();
        if std::mem::replace(life, Life::Running) == Life::New {
            // After a failure the chain starts again, unless this is another try at a later stage.
            let goes_on = |left: &History| {
                left.failed.is_none_or(|stage| stage == Some(step.digest) && left.stages > 1)
            };
            let left = with_entry(&self.path, |entry| entry.left_off.take());
            *history = left.filter(goes_on).unwrap_or_default();
        }
        history.failed = None;
        history.add_commands(&self.commands);
        history.add((step.digest, is_opaque.then(|| fastrand::u128(..))));
        history.digest
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        let (history, life) = self.history.get_mut();
        if std::thread::panicking() {
            history.failed.get_or_insert(None);
        }
        if *life == Life::Running {
            history.add_commands(&self.commands);
            with_entry(&self.path, |entry| entry.left_off = Some(*history));
        }
    }
}

impl fmt::Debug for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.path.fmt(f)
    }
}
