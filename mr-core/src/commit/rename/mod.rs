//! Publishes an output on a file system: this machine's, or HDFS.
//!
//! Files are written to a hidden directory beside the output, synced, and moved into place by one
//! rename. A manifest lists them, so that an overwrite deletes nothing but an earlier job's files.

mod access;
mod attempt;
mod checkpoint_dir;
mod file_system;
#[cfg(feature = "hdfs")]
mod hdfs;
#[cfg(feature = "hdfs")]
mod hdfs_acl;
mod local;
mod local_acl;
mod local_file;
mod partitions;
mod permissions;
#[cfg(all(test, target_os = "linux"))]
mod permissions_tests;
mod store;
mod target;
#[cfg(test)]
pub(super) mod tests;
mod tree;
mod work_dir;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mr_io::Result;
use mr_io::fs::attempt;
use mr_io::output::OutputStore;

pub(super) use self::attempt::Attempt;
pub(crate) use self::checkpoint_dir::CheckpointDir;
pub(super) use self::file_system::Fs;
use self::file_system::unless;
#[cfg(feature = "hdfs")]
pub(super) use self::hdfs::Hdfs;
pub(super) use self::local::Local;
use self::partitions::{Plan, Turn};
use self::permissions::Permissions;
pub(super) use self::store::Store;
use self::store::make_private;
use self::target::{Kind, Target};
use self::tree::Tree;
#[cfg(feature = "cli")]
pub(super) use self::work_dir::abandon_all;
pub(super) use self::work_dir::{WorkDir, remove_stale};

/// An output that is being written. Dropping it removes everything that was not published.
pub(crate) struct Staging {
    store: Arc<Store>,
    // Dropped before `target`, which can then remove the parents that it created.
    work: WorkDir,
    target: Target,
    spill_dir: PathBuf,
    /// Those of the output that was there when the job began.
    old_permissions: Option<Permissions>,
    /// Only this user is to read the output.
    is_private: AtomicBool,
}

/// How the new output took its place, which says how to take it back.
enum Move {
    Renamed,
    Exchanged,
}

impl Staging {
    /// Checks that `output` can be written without harm to `inputs` or to anyone's files, and
    /// cleans up after killed jobs beside it.
    pub(super) fn begin(fs: Fs, output: &Path, overwrite: bool, inputs: &[&Path]) -> Result<Self> {
        Self::begin_at(Target::resolve(fs, output, Kind::Directory, overwrite)?, inputs)
    }

    pub(super) fn begin_file(
        fs: Fs,
        output: &Path,
        overwrite: bool,
        inputs: &[&Path],
    ) -> Result<Self> {
        Self::begin_at(Target::resolve(fs, output, Kind::File, overwrite)?, inputs)
    }

    pub(super) fn begin_partitions(fs: Fs, table: &Path, inputs: &[&Path]) -> Result<Self> {
        let staging = Self::begin_at(Target::resolve(fs, table, Kind::Partitions, true)?, inputs)?;
        if fs.has_hard_links() {
            // Between two renames, another job could take the table for missing, and start it anew.
            let verb = "replace partitions here, which takes an exchange of two directories";
            attempt(verb, table, || staging.work.try_exchanging())?;
        }
        Ok(staging)
    }

    /// For a checkpoint's stage, which is private unless executors of another user must read it.
    pub(super) fn keep_private(&self) {
        self.is_private.store(true, Relaxed);
    }

    fn begin_at(target: Target, inputs: &[&Path]) -> Result<Staging> {
        let fs = target.fs;
        // First, since it may bring back an output that a killed job had moved aside.
        remove_stale(fs, target.parent());
        let old_permissions = target.check()?;
        if old_permissions.is_some() {
            target.check_apart_from(inputs)?;
        }
        let work = WorkDir::create(fs, target.parent())?;
        target.rehearse(&work, old_permissions.is_some())?;
        let (store, spill_dir) =
            (Arc::new(Store::new(fs, work.staged())), fs.spill_dir(work.path()));
        Ok(Staging { store, work, target, spill_dir, old_permissions, is_private: false.into() })
    }

    pub(super) fn store(&self) -> Arc<dyn OutputStore> {
        self.store.clone()
    }

    pub(super) fn dir(&self) -> &Path {
        &self.spill_dir
    }

    pub(super) fn location(&self) -> String {
        self.work.shared().to_string_lossy().into_owned()
    }

    pub(super) fn share(&self) -> Result<PathBuf> {
        if self.work.may_have_other_writers()? {
            self.is_private.store(false, Relaxed);
            if self.old_permissions.is_some() {
                // Others are about to be let through the directory around it.
                make_private(self.target.fs, &self.work.staged())?;
            }
        }
        self.work.share().map(|()| self.work.shared())
    }

    pub(super) fn adopt(&self, receipt: &[u8]) -> Result<()> {
        attempt::adopt(self.target.fs, receipt, &self.work.shared(), &self.work.staged())
    }

    pub(super) fn publish(self, last_check: &dyn Fn() -> Result<()>) -> Result<()> {
        let fs = self.target.fs;
        self.publish_with(&|a, b| fs.exchange(a, b), last_check)
    }

    fn publish_with(
        self,
        exchange: &dyn Fn(&Path, &Path) -> io::Result<()>,
        last_check: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        let (fs, mut staged, output) = (self.target.fs, self.work.staged(), self.target.path());
        let mut tree = Tree::list(fs, &staged)?;
        let (mut _turn, mut plan) = (None, None);
        if self.target.kind == Kind::Partitions {
            // The slow part comes before the turn.
            sync_all(fs, &tree.files)?;
            _turn = Some(Turn::take(fs, output, last_check)?);
            // The job before may have been killed with a partition moved aside.
            remove_stale(fs, self.target.parent());
            let plan = plan.insert(Plan::new(fs, output, &staged, &mut tree)?);
            if fs.has_hard_links() {
                plan.carry_over(&staged, &mut tree)?;
            }
        }
        if self.target.is_file() {
            staged = super::only_file(std::mem::take(&mut tree.files))?;
            sync(fs, &staged)?;
        } else {
            tree::seal(fs, &staged, &mut tree, plan.as_ref().map_or(&[], |plan| &plan.listed))?;
            sync_all(fs, &tree.files)?;
            sync_all(fs, &tree.dirs)?;
        }
        last_check()?;

        let moved = loop {
            // Checked again, since the job may have run for hours.
            let existing = self.target.check()?;
            self.set_permissions(&staged, &tree, existing.as_ref())?;
            if let Some(plan) = &plan {
                plan.check_unchanged()?;
                if existing.is_some() && !fs.has_hard_links() {
                    return plan.move_in(&self.work, &tree);
                }
            }
            if existing.is_some() {
                let swap = || unless(io::ErrorKind::Unsupported, exchange(&staged, output));
                if attempt("replace", output, swap)?.is_some() {
                    break Move::Exchanged;
                }
                if self.target.is_file() {
                    // This too takes one step, but cannot be taken back.
                    attempt("replace", output, || fs.rename(&staged, output))?;
                    return sync(fs, self.target.parent());
                }
                if self.target.kind == Kind::Partitions {
                    return attempt("replace", output, || Err(io::ErrorKind::Unsupported.into()));
                }
                self.work.set_aside(output)?;
            }
            let rename = || fs.rename_exclusive(&staged, output);
            if attempt("create", output, || unless(io::ErrorKind::AlreadyExists, rename()))?
                .is_some()
            {
                break Move::Renamed;
            }
        };

        sync(fs, self.target.parent()).or_else(|error| {
            attempt("withdraw this output, which may not be durable", output, || match moved {
                Move::Renamed => fs.rename(output, &staged),
                Move::Exchanged => exchange(output, &staged),
            })?;
            Err(error)
        })
    }

    /// `staged` is the file or the directory that is about to replace the `existing` output.
    fn set_permissions(
        &self,
        staged: &Path,
        tree: &Tree,
        existing: Option<&Permissions>,
    ) -> Result<()> {
        let fs = self.target.fs;
        if self.is_private.load(Relaxed) {
            return tree.files.iter().chain(&tree.dirs).try_for_each(|path| make_private(fs, path));
        }
        // An output that is gone may only be between the two renames of another job.
        match existing.or(self.old_permissions.as_ref()) {
            Some(old) if self.target.is_file() => old.give_to_file(fs, staged, self.target.path()),
            Some(old) => old.give_to_tree(fs, staged, tree),
            None => Ok(()),
        }
    }
}

fn sync(fs: Fs, path: &Path) -> Result<()> {
    attempt("sync", path, || fs.sync(path))
}

/// Syncs from several threads if there are many paths, so that they share flushes of the disk.
fn sync_all(fs: Fs, paths: &[PathBuf]) -> Result<()> {
    /// Each holds a descriptor, and a job has to work with 32.
    const THREADS: usize = 8;
    const LEAST_SHARE: usize = 16;

    super::in_parallel(paths, THREADS, LEAST_SHARE, |path| sync(fs, path))
}
