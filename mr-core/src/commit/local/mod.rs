//! Publishes an output on a file system.
//!
//! Files are written to a hidden directory beside the output, synced, and moved into place by one
//! rename. A manifest lists them, so that an overwrite deletes nothing but an earlier job's files.

mod attempt;
mod manifest;
mod store;
mod target;
#[cfg(test)]
mod tests;
mod work_dir;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use mr_io::Result;
use mr_io::fs::attempt;
use mr_io::output::OutputStore;

pub(super) use self::attempt::Attempt;
use self::manifest::Tree;
pub(super) use self::store::LocalStore;
use self::target::Target;
#[cfg(feature = "cli")]
pub(super) use self::work_dir::abandon_all;
pub(super) use self::work_dir::{WorkDir, remove_stale};
use crate::os;

/// An output that is being written. Dropping it removes everything that was not published.
pub(crate) struct Staging {
    store: Arc<LocalStore>,
    // Dropped before `target`, which can then remove the parents that it created.
    work: WorkDir,
    target: Target,
}

/// How the new output took its place, which says how to take it back.
enum Move {
    Renamed,
    Exchanged,
}

impl Staging {
    /// Checks that `output` can be written without harm to `inputs` or to anyone's files, and
    /// cleans up after killed jobs beside it.
    pub(super) fn begin(output: &Path, overwrite: bool, inputs: &[&Path]) -> Result<Staging> {
        Self::begin_at(Target::resolve(output, overwrite)?, inputs)
    }

    pub(super) fn begin_file(output: &Path, overwrite: bool, inputs: &[&Path]) -> Result<Staging> {
        let mut target = Target::resolve(output, overwrite)?;
        target.is_file = true;
        Self::begin_at(target, inputs)
    }

    fn begin_at(target: Target, inputs: &[&Path]) -> Result<Staging> {
        // First, since it may bring back an output that a killed job had moved aside.
        remove_stale(target.parent());
        if target.check()? {
            target.check_apart_from(inputs)?;
        }
        let work = WorkDir::create(target.parent())?;
        Ok(Staging { store: Arc::new(LocalStore::new(work.staged())), work, target })
    }

    pub(super) fn store(&self) -> Arc<dyn OutputStore> {
        self.store.clone()
    }

    pub(super) fn dir(&self) -> &Path {
        self.work.path()
    }

    pub(super) fn location(&self) -> String {
        self.work.attempts().to_string_lossy().into_owned()
    }

    pub(super) fn adopt(&self, receipt: &[u8]) -> Result<()> {
        attempt::adopt(receipt, &self.work.attempts(), &self.work.staged())
    }

    pub(super) fn publish(self, last_check: &dyn Fn() -> Result<()>) -> Result<()> {
        self.publish_with(os::exchange, last_check)
    }

    fn publish_with(
        self,
        exchange: fn(&Path, &Path) -> io::Result<()>,
        last_check: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        let (mut staged, output) = (self.work.staged(), self.target.path());
        let mut tree = Tree::list(&staged)?;
        if self.target.is_file {
            staged = super::only_file(tree.files)?;
            sync(&staged)?;
        } else {
            manifest::seal(&staged, &mut tree)?;
            sync_all(&tree.files)?;
            sync_all(&tree.dirs)?;
        }
        last_check()?;

        let moved = loop {
            // Checked again, since the job may have run for hours.
            if self.target.check()? {
                let swap = || unless(io::ErrorKind::Unsupported, exchange(&staged, output));
                if attempt("replace", output, swap)?.is_some() {
                    break Move::Exchanged;
                }
                if self.target.is_file {
                    // This too takes one step, but cannot be taken back.
                    attempt("replace", output, || fs::rename(&staged, output))?;
                    return sync(self.target.parent());
                }
                self.work.set_aside(output)?;
            }
            let rename = || os::rename_exclusive(&staged, output);
            if attempt("create", output, || unless(io::ErrorKind::AlreadyExists, rename()))?
                .is_some()
            {
                break Move::Renamed;
            }
        };

        sync(self.target.parent()).or_else(|error| {
            attempt("withdraw this output, which may not be durable", output, || match moved {
                Move::Renamed => fs::rename(output, &staged),
                Move::Exchanged => exchange(output, &staged),
            })?;
            Err(error)
        })
    }
}

fn sync(path: &Path) -> Result<()> {
    attempt("sync", path, || os::sync(path))
}

/// Syncs from several threads if there are many paths, so that they share flushes of the disk.
fn sync_all(paths: &[PathBuf]) -> Result<()> {
    /// Each holds a descriptor, and a job has to work with 32.
    const THREADS: usize = 8;
    const LEAST_SHARE: usize = 16;

    super::in_parallel(paths, THREADS, LEAST_SHARE, |path| sync(path))
}

/// Turns one expected kind of error into `None`.
fn unless<T>(expected: io::ErrorKind, result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == expected => Ok(None),
        result => result.map(Some),
    }
}

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    unless(io::ErrorKind::NotFound, result)
}
