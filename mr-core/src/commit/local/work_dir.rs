//! A job's hidden directory beside its output, and the clean-up of those that killed jobs left.
//!
//! ```text
//! .mr-staging-X.lock       locked while the job lives; made first and removed last
//! .mr-staging-X/new/       the output to be; after an exchange, the one that it replaced
//! .mr-staging-X/old/NAME/  the output being replaced, where the file system cannot exchange
//! .mr-staging-X/attempts/  a directory for each task attempt of a job on a cluster
//! ```
//!
//! The lock is on a file because NFS does not share a directory's lock between hosts.

use std::fs::{self, DirEntry, File};
use std::io::ErrorKind::{AlreadyExists, DirectoryNotEmpty, NotFound, Unsupported};
use std::path::{Path, PathBuf};

use mr_io::Result;
use mr_io::fs::attempt;
use parking_lot::Mutex;

use super::{if_found, sync, unless};
use crate::os;

const PREFIX: &str = ".mr-staging-";
const LOCK_SUFFIX: &str = ".lock";
const OLD: &str = "old";

/// The lock files of this process's directories.
static LIVE: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A locked directory, which is removed when dropped.
pub(crate) struct WorkDir {
    path: PathBuf,
    lock_path: PathBuf,
    lock: File,
}

impl WorkDir {
    pub(crate) fn create(parent: &Path) -> Result<WorkDir> {
        let create_lock = || {
            let mut builder = tempfile::Builder::new();
            let builder = builder.prefix(PREFIX).rand_bytes(12).suffix(LOCK_SUFFIX);
            let created = match builder.tempfile_in(parent) {
                // A job that failed has just removed the parent that it made.
                Err(error) if error.kind() == NotFound => {
                    fs::create_dir_all(parent).and_then(|()| builder.tempfile_in(parent))
                }
                created => created,
            };
            Ok(created?.keep()?)
        };
        let work = loop {
            let (lock, lock_path) = attempt("write in this directory", parent, create_lock)?;
            let work = WorkDir::new(lock, lock_path);
            // A clean-up that got the lock first has removed the file by the time that we get it.
            // Without locks there are no clean-ups either.
            let hold = || unless(Unsupported, work.lock.lock()).and(work.lock_path.try_exists());
            if attempt("lock", &work.lock_path, hold)? {
                break work;
            }
        };
        for dir in [&work.path, &work.staged(), &work.attempts()] {
            attempt("create", dir, || fs::create_dir(dir))?;
        }
        Ok(work)
    }

    fn new(lock: File, lock_path: PathBuf) -> WorkDir {
        LIVE.lock().push(lock_path.clone());
        WorkDir { path: lock_path.with_extension(""), lock_path, lock }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// The directory that becomes the output.
    pub(super) fn staged(&self) -> PathBuf {
        self.path.join("new")
    }

    /// The directory in which other processes write.
    pub(crate) fn attempts(&self) -> PathBuf {
        self.path.join("attempts")
    }

    /// Moves `output` out of the way. It goes back unless the staged directory takes its place.
    pub(super) fn set_aside(&self, output: &Path) -> Result<()> {
        let old = self.path.join(OLD);
        attempt("replace", output, || {
            // What an earlier try set aside has since been replaced by another job's output.
            if_found(fs::remove_dir_all(&old))?;
            fs::create_dir(&old)?;
            if_found(fs::rename(output, old.join(output.file_name().unwrap_or_default())))
        })
        .map(drop)
    }

    fn put_back(&self) -> Result<()> {
        let old = self.path.join(OLD);
        let find = || match if_found(fs::read_dir(&old))? {
            Some(mut entries) if self.staged().try_exists()? => entries.next().transpose(),
            _ => Ok(None),
        };
        let Some(entry) = attempt("list", &old, find)? else { return Ok(()) };
        let output = self.path.with_file_name(entry.file_name());
        attempt("restore", &output, || match fs::rename(entry.path(), &output) {
            // Another job has published there since.
            Err(error) if matches!(error.kind(), DirectoryNotEmpty | AlreadyExists) => Ok(()),
            result => result,
        })?;
        output.parent().map_or(Ok(()), sync)
    }

    fn remove(&self) -> Result<()> {
        self.put_back()?;
        // Attempts that still run lose their path, and so cannot refill what is being emptied.
        let (attempts, ended) = (self.attempts(), self.path.join("ended"));
        attempt("remove", &attempts, || if_found(fs::rename(&attempts, &ended)))?;
        // The staged directory goes first, or a kill could get half of an old output put back.
        for dir in [&self.staged(), &self.path] {
            attempt("remove", dir, || if_found(fs::remove_dir_all(dir)))?;
        }
        attempt("remove", &self.lock_path, || if_found(fs::remove_file(&self.lock_path))).map(drop)
    }
}

impl Drop for WorkDir {
    fn drop(&mut self) {
        // The job's outcome is settled. What resists two tries keeps its lock file, for a clean-up.
        _ = self.remove().or_else(|_| self.remove());
        LIVE.lock().retain(|path| *path != self.lock_path);
    }
}

/// Removes this process's directories.
#[cfg(feature = "cli")]
pub(crate) fn abandon_all() {
    let live = LIVE.lock().clone();
    for path in live {
        if let Ok(lock) = attempt("open", &path, || File::open(&path)) {
            drop(WorkDir::new(lock, path));
        }
    }
}

/// Removes what this user's dead jobs left in `parent`. What resists is no reason to fail a job,
/// and waits for the next clean-up.
pub(crate) fn remove_stale(parent: &Path) {
    let Ok(entries) = attempt("list", parent, || fs::read_dir(parent)) else { return };
    for entry in entries.map_while(Result::ok).filter(is_own_lock) {
        let path = entry.path();
        let take_over = || {
            let lock = File::options().write(true).open(&path)?;
            lock.try_lock()?;
            Ok(lock)
        };
        if let Ok(lock) = attempt("lock", &path, take_over) {
            drop(WorkDir::new(lock, path));
        }
    }
}

fn is_own_lock(entry: &DirEntry) -> bool {
    let is_lock = |name: &str| name.starts_with(PREFIX) && name.ends_with(LOCK_SUFFIX);
    entry.file_name().to_str().is_some_and(is_lock)
        && entry.metadata().is_ok_and(|lock| lock.is_file() && os::is_own(&lock))
        && match entry.path().with_extension("").symlink_metadata() {
            Ok(dir) => dir.is_dir() && os::is_own(&dir),
            Err(error) => error.kind() == NotFound,
        }
}
