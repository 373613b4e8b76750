//! A job's hidden directory beside its output, and the clean-up of those that killed jobs left.
//!
//! ```text
//! .mr-staging-X.lock         held while the job lives; made first and removed last
//! .mr-staging-X/new/         the output to be; after an exchange, the one that it replaced
//! .mr-staging-X/old/NAME/    the output being replaced, where the file system cannot exchange
//! .mr-staging-X/table/NAME/  the same for one partition of it: `a=1/b=2/old` there was `a=1/b=2`
//! .mr-staging-X/shared/KEY/  where the other processes of a job on a cluster write
//! ```
//!
//! Only its user can enter it, until it is shared.
//!
//! The lock is on a file because NFS does not share a directory's lock between hosts.

use std::collections::BTreeSet;
use std::io::ErrorKind::{AlreadyExists, CrossesDevices, NotFound, PermissionDenied, ResourceBusy};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{io, iter};

use mr_io::Result;
use mr_io::fs::attempt;
use parking_lot::Mutex;

use super::file_system::{Fs, Lock, Status, if_found, unless};
use super::store::{PRIVATE, SHARED, allow, has_other_writers};
use super::sync;
use super::tree::name_in;
use crate::commit::unique_name;
use crate::os;

pub(super) const PREFIX: &str = ".mr-staging-";
const LOCK: &str = "lock";
const OLD: &str = "old";
const TABLE: &str = "table";

/// Others may pass through such a directory, but only to a name that they know.
const PASSAGE: u32 = 0o711;

/// This process's directories.
static LIVE: Mutex<Vec<(Fs, PathBuf)>> = Mutex::new(Vec::new());

/// Marks of this host, in each name. Its own outlasts a restart, and its containers share the other.
static HOST: LazyLock<[String; 2]> = LazyLock::new(|| {
    let ids = [os::host_name(), os::boot_id().unwrap_or_else(os::host_name)];
    ids.map(|id| format!("{:08x}", crc32fast::hash(&id)))
});

pub(super) fn is_from_this_host(lock: &Path) -> bool {
    let name = lock.file_name().and_then(|name| name.to_str()?.strip_prefix(PREFIX));
    iter::zip(name.unwrap_or_default().split('-'), &*HOST).any(|(theirs, ours)| theirs == ours)
}

pub(crate) struct WorkDir {
    fs: Fs,
    path: PathBuf,
    /// With it, the directory is removed when this is dropped.
    lock: Option<Lock>,
    key: String,
}

impl WorkDir {
    pub(crate) fn create(fs: Fs, parent: &Path) -> Result<WorkDir> {
        let work = loop {
            let path = parent.join(format!("{PREFIX}{}-{}", HOST.join("-"), &unique_name()[..16]));
            let create_lock = || match fs.create_lock(&path.with_extension(LOCK)) {
                // A job that failed has just removed the parent that it made.
                Err(error) if error.kind() == NotFound => fs
                    .create_dir_all(parent)
                    .and_then(|()| fs.create_lock(&path.with_extension(LOCK))),
                created => created,
            };
            if let Some(lock) = attempt("write in this directory", parent, create_lock)? {
                LIVE.lock().push((fs, path.clone()));
                break WorkDir::new(fs, path, Some(lock));
            }
        };
        let (staged, passage) = (work.staged(), work.passage());
        for (dir, mode) in [(&work.path, PRIVATE), (&staged, SHARED), (&passage, PASSAGE)] {
            attempt("create", dir, || fs.create_dir(dir, mode))?;
        }
        attempt("create", &work.shared(), || fs.create_dir(&work.shared(), SHARED))?;
        Ok(work)
    }

    fn new(fs: Fs, path: PathBuf, lock: Option<Lock>) -> WorkDir {
        WorkDir { fs, path, lock, key: unique_name() }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// The directory that becomes the output.
    pub(super) fn staged(&self) -> PathBuf {
        self.path.join("new")
    }

    fn passage(&self) -> PathBuf {
        self.path.join("shared")
    }

    /// The directory in which other processes write.
    pub(crate) fn shared(&self) -> PathBuf {
        self.passage().join(&self.key)
    }

    /// Whether the parent lets other users write, so that executors may be among them.
    pub(super) fn may_have_other_writers(&self) -> Result<bool> {
        attempt("share", &self.path, || has_other_writers(self.fs, &self.path.join("..")))
    }

    /// If the parent lets other users write, opens [`Self::shared`] to all who are told its name.
    pub(crate) fn share(&self) -> Result<()> {
        if !self.may_have_other_writers()? {
            return Ok(());
        }
        attempt("share", &self.path, || {
            allow(self.fs, &self.path, PASSAGE)?;
            allow(self.fs, &self.passage(), PASSAGE)?;
            allow(self.fs, &self.shared(), SHARED)
        })
    }

    pub(super) fn try_naming(&self, output: &Path) -> io::Result<()> {
        self.fs.create_dir(&self.passage().join(output.file_name().unwrap_or_default()), PASSAGE)
    }

    pub(super) fn try_exchanging(&self) -> io::Result<()> {
        let [a, b] = ["a", "b"].map(|name| self.path.join(name));
        [&a, &b].into_iter().try_for_each(|dir| self.fs.create_dir(dir, PRIVATE))?;
        self.fs.exchange(&a, &b)
    }

    /// Fails if the directory `output` could not be moved out of the way.
    pub(super) fn try_moving(&self, output: &Path) -> io::Result<()> {
        // A rename never replaces a directory that holds anything, but that is its last check.
        match self.fs.rename(output, &self.passage()) {
            Err(error)
                if matches!(error.kind(), CrossesDevices | ResourceBusy | PermissionDenied) =>
            {
                Err(error)
            }
            Err(_) => Ok(()),
            Ok(()) => self.fs.rename(&self.passage(), output),
        }
    }

    /// Moves `output` out of the way. It goes back unless the staged directory takes its place.
    pub(super) fn set_aside(&self, output: &Path) -> Result<()> {
        let old = self.path.join(OLD);
        attempt("replace", output, || {
            // What an earlier try set aside has since been put back, or replaced by another job.
            self.discard(&old)?;
            self.fs.create_dir(&old, SHARED)?;
            if_found(self.fs.rename(output, &old.join(output.file_name().unwrap_or_default())))
        })
        .map(drop)
    }

    /// The same for one `partition` of `table`. The one before it is then gone for good.
    pub(super) fn set_aside_partition(&self, table: &Path, partition: &Path) -> Result<()> {
        let (root, path) = (self.path.join(TABLE), table.join(partition));
        let around = root.join(table.file_name().unwrap_or_default()).join(partition);
        attempt("replace", &path, || {
            self.discard(&root)?;
            self.fs.create_dir_all(&around)?;
            if_found(self.fs.rename(&path, &around.join(OLD)))
        })
        .map(drop)
    }

    /// Any job may do this at any time: an owner that is alive sets the output aside again.
    fn put_back(&self) -> Result<()> {
        let name = |path: &Path| self.path.with_file_name(path.file_name().unwrap_or_default());
        if let Some(aside) = self.only_entry(&self.path.join(OLD))? {
            self.restore(&aside, &self.staged(), &name(&aside))?;
        }
        let Some(table) = self.only_entry(&self.path.join(TABLE))? else { return Ok(()) };
        let mut around = table.clone();
        while let Some(entry) = self.only_entry(&around)? {
            if entry.ends_with(OLD) {
                let partition = name_in(&table, &around);
                let successor = self.staged().join(partition);
                return self.restore(&entry, &successor, &name(&table).join(partition));
            }
            around = entry;
        }
        Ok(())
    }

    fn only_entry(&self, dir: &Path) -> Result<Option<PathBuf>> {
        let mut found = None;
        attempt("list", dir, || if_found(self.fs.list(dir, &mut |path, _| found = Some(path))))?;
        Ok(found)
    }

    /// Moves `aside` back to its `place`, unless its `successor` has gone there.
    fn restore(&self, aside: &Path, successor: &Path, place: &Path) -> Result<()> {
        if attempt("inspect", successor, || if_found(self.fs.status(successor)))?.is_none() {
            return Ok(());
        }
        // Another job may have published there since, or have put it back.
        let rename = || if_found(unless(AlreadyExists, self.fs.rename_exclusive(aside, place)));
        attempt("restore", place, rename)?;
        place.parent().map_or(Ok(()), |parent| sync(self.fs, parent))
    }

    /// Takes a directory's name away first, so that nobody refills it or finds half of it.
    fn discard(&self, dir: &Path) -> io::Result<()> {
        let ended = self.path.join(unique_name());
        if if_found(self.fs.rename(dir, &ended))?.is_some() {
            // What resists goes with the rest.
            _ = self.fs.remove_dir_all(&ended);
        }
        Ok(())
    }

    fn remove(&self) -> Result<()> {
        self.put_back()?;
        attempt("remove", &self.passage(), || self.discard(&self.passage()))?;
        // The staged directory goes first, or a kill could get half of an old output put back.
        for dir in [&self.staged(), &self.path] {
            attempt("remove", dir, || if_found(self.fs.remove_dir_all(dir)))?;
        }
        let lock = self.path.with_extension(LOCK);
        attempt("remove", &lock, || if_found(self.fs.remove_file(&lock))).map(drop)
    }
}

impl Drop for WorkDir {
    fn drop(&mut self) {
        if self.lock.is_some() {
            // The outcome is settled. What resists two tries keeps its lock file, for a clean-up.
            _ = self.remove().or_else(|_| self.remove());
            LIVE.lock().retain(|(_, path)| *path != self.path);
        }
    }
}

/// Removes this process's directories.
#[cfg(feature = "cli")]
pub(crate) fn abandon_all() {
    let live = LIVE.lock().clone();
    live.into_iter().for_each(|(fs, path)| drop(WorkDir::new(fs, path, Some(Box::new(())))));
}

/// Puts back the outputs that this user's jobs have set aside in `parent`, and removes what the
/// dead ones left. What resists is no reason to fail a job, and waits for the next clean-up.
pub(crate) fn remove_stale(fs: Fs, parent: &Path) {
    let mut found = BTreeSet::new();
    let mut add = |path: PathBuf, _| {
        if path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(PREFIX.as_bytes())) {
            found.insert(path.with_extension(""));
        }
    };
    _ = attempt("list", parent, || fs.list(parent, &mut add));
    for path in found {
        let lock = path.with_extension(LOCK);
        let is_own_dir = |dir: Option<Status>| dir.is_none_or(|dir| dir.is_dir && dir.is_own);
        if if_found(fs.status(&path)).is_ok_and(is_own_dir) {
            let is_own_lock = fs.status(&lock).is_ok_and(|lock| lock.is_file && lock.is_own);
            let held = is_own_lock.then(|| attempt("lock", &lock, || fs.take_over(&lock)).ok());
            _ = WorkDir::new(fs, path, held.flatten()).put_back();
        }
    }
}
