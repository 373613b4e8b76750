//! Keeps each finished stage of a chain, for a rerun.
//!
//! A stage is published into the checkpoint like any output, and then given a [`Receipt`]. A rerun
//! takes the same steps, and reuses each stage whose receipt has the key that it would get now.

mod chain;
mod claim;
mod receipt;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mr_io::location::Location;
use mr_io::{ErrorKind, Result};
use parking_lot::Mutex;

use self::chain::{Chain, Step, digest_arguments};
use self::receipt::Receipt;
use super::Job;
use crate::commit::CheckpointDir;
use crate::emit::NEEDS_DIRECTORY;
use crate::exec::{Program, Settings, Stored, config_error};
use crate::map::Plan;
use crate::runtime::{CommandLog, Report};
use crate::store::KeptFile;

/// A job's settings about checkpoints.
#[derive(Clone, Default)]
pub(crate) struct Checkpointing {
    chain: Option<Arc<Chain>>,
    keys: Vec<Vec<u8>>,
    /// Their digest. `None` is all of the process's.
    arguments: Option<u128>,
    /// Those that the job or a clone has named so far, each with its digest at that time.
    side_files: Arc<Mutex<BTreeMap<PathBuf, Option<u64>>>>,
}

// Keys and arguments may hold secrets.
impl std::fmt::Debug for Checkpointing {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.chain.fmt(f)
    }
}

impl Job {
    /// Keeps each stage that this job and its clones [`store`](super::Ready::store) in `dir`, so that
    /// a rerun after a kill or a failure starts at the first unfinished one. A successful
    /// [`run`](super::Ready::run) clears it.
    ///
    /// A stage is reused only by the same program with the same arguments, and if it and all before
    /// it have the same names, types, settings, input files, side files and piped commands. Name
    /// anything else that shapes a result with [`Self::checkpoint_key`].
    pub fn checkpoint(mut self, dir: impl Into<PathBuf>) -> Self {
        let chain = Chain::new(dir.into());
        self.settings.commands = Some(Arc::clone(&chain.commands));
        self.checkpointing.chain = Some(Arc::new(chain));
        // The files that this chain names are not to count for other chains of the same job.
        let side_files = self.checkpointing.side_files.lock().clone();
        self.checkpointing.side_files = Arc::new(Mutex::new(side_files));
        self
    }

    /// Names something that shapes the result, and that a checkpoint cannot see: an environment
    /// variable, a request's parameter, the contents of a file that your own code reads. Each call
    /// adds one.
    pub fn checkpoint_key(mut self, key: impl AsRef<[u8]>) -> Self {
        self.checkpointing.keys.push(key.as_ref().to_vec());
        self
    }

    /// The arguments that shape the result, in place of all of the process's. Leave out those that
    /// only set the threads or the memory, and a rerun may change them.
    pub fn checkpoint_args(mut self, arguments: impl IntoIterator<Item: Into<OsString>>) -> Self {
        self.checkpointing.arguments =
            Some(digest_arguments(arguments.into_iter().map(Into::into)));
        self
    }

    /// Clears the checkpoint of a chain that does not end in [`run`](super::Ready::run). Its
    /// datasets can still be read.
    pub fn clear_checkpoint(&self) -> Result<()> {
        let Some(chain) = &self.checkpointing.chain else { return Ok(()) };
        self.backend.step("the end of a checkpoint", || chain.succeed())
    }

    /// Makes later stages depend on a job that is not kept, since their code may use its result.
    pub(super) fn note(&self, plan: &Plan) {
        self.checkpointing.chain.iter().for_each(|chain| chain.note(&Step::of(self, plan, "")));
    }

    /// Makes later stages depend on a file that their code reads.
    #[cfg(feature = "spark")]
    pub(crate) fn note_side_file(&self, path: &Path) {
        let digest = crate::runtime::file_digest(path);
        self.checkpointing.side_files.lock().insert(path.to_owned(), digest);
    }

    /// Runs a job that ends a chain.
    pub(super) fn publish(&self, program: &Program<'_>, output: &Path) -> Result<Report> {
        let Some(chain) = &self.checkpointing.chain else {
            return self.backend.run(program, output);
        };
        let plan = || (program.plan)().inspect(|plan| self.note(plan));
        let expect = || {
            CheckpointDir::check_apart(chain.path(), output)?;
            let dir = &chain.dir()?.files;
            if dir.has_ended_in(output)? {
                self.check_output(output)?;
            }
            // Where the output may exist, a rerun publishes again, and clears it then.
            let may_exist = self.settings.overwrite || self.settings.replace_partitions;
            dir.expect(Some(output).filter(|_| !may_exist))
        };
        let published = self.backend.step("a note of the output", expect).and_then(|()| {
            self.backend.run(&Program { plan: &plan, ..*program }, output).inspect_err(|_| {
                _ = self.backend.step("a failed output", || chain.dir()?.files.expect(None));
            })
        });
        let report = published.inspect_err(|_| chain.fail(None))?;
        self.clear_checkpoint().map(|()| report)
    }

    /// Runs a job that stores, unless an earlier run has.
    pub(super) fn keep(&self, program: &Program<'_>) -> Result<(Stored, Plan)> {
        let Some(chain) = &self.checkpointing.chain else { return self.backend.store(program) };
        let plan = (program.plan)().inspect_err(|_| chain.fail(None))?;
        let step = Step::of(self, &plan, program.phases.type_name());
        let stored =
            self.keep_stage(chain, &step, &Program { plan: &|| Ok(plan.clone()), ..*program });
        Ok((stored.inspect_err(|_| chain.fail(Some(&step)))?, plan))
    }

    fn keep_stage(&self, chain: &Chain, step: &Step, program: &Program<'_>) -> Result<Stored> {
        let (place, key) = chain.begin(step);
        let commands = Arc::new(CommandLog::for_stage());
        let (number, found) = self.backend.step("a look at the checkpoint", || {
            let dir = chain.open_dir(!self.backend.is_local())?;
            let number = dir.number_stage(place, key);
            let found = Receipt::find(&dir.files, number, key, &commands, &self.settings.handle)?;
            if found.is_none() {
                dir.files.remove_stage(number)?;
            }
            Ok((number, found))
        })?;
        let stage = CheckpointDir::stage(chain.path(), number);
        let is_reused = found.is_some();
        let receipt = found.map_or_else(
            || {
                let settings = Settings {
                    overwrite: true,
                    one_file: false,
                    is_stage: true,
                    commands: Some(Arc::clone(&commands)),
                    ..self.settings.clone()
                };
                let report =
                    self.backend.run(&Program { settings: &settings, ..*program }, &stage)?;
                self.backend.step("a stage's receipt", || {
                    let dir = &chain.dir()?.files;
                    if report.counters.named_output_records > 0 {
                        dir.discard_stage(number)?;
                        return Err(config_error(NEEDS_DIRECTORY));
                    }
                    Receipt::write(dir, number, key, &commands, &report)
                })
            },
            Ok,
        )?;
        chain.end(&receipt);
        let (is_local, dir) = (self.backend.is_local(), chain.held_dir());
        let mut stored = if is_local && dir.is_none() && !receipt.describes(&stage, None) {
            // An executor cannot see the driver's own disk, or a stage that has been cleared since.
            // It repeats the job, as it does any local one that stores.
            self.backend.store(program)?.0
        } else if is_local && Location::parse(&stage)?.local().is_some() {
            // An open local file outlives its name.
            receipt.open(&stage, KeptFile::opened)?
        } else {
            Stored { owner: dir.map(|dir| dir as _), ..receipt.open(&stage, Ok)? }
        };
        stored.report.is_reused = is_reused;
        tracing::info!(name = stored.report.name, number, is_reused, "stage kept");
        Ok(stored)
    }
}

impl Checkpointing {
    /// Has `check` look at an output. If that exists because a run was killed just after
    /// publishing it, this clears the checkpoint which that run left.
    pub(super) fn check_output(&self, output: &Path, check: impl Fn() -> Result<()>) -> Result<()> {
        let Some(chain) = &self.chain else { return check() };
        CheckpointDir::check_apart(chain.path(), output)?;
        match check() {
            Err(error)
                if error.kind() == ErrorKind::OutputExists
                    && CheckpointDir::exists(chain.path())?
                    && chain.dir()?.files.has_ended_in(output)? =>
            {
                chain.succeed()?;
                Err(error
                    .with_note("an earlier run finished it, and its checkpoint is now cleared"))
            }
            result => result,
        }
    }
}
