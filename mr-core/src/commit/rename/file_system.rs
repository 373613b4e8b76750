//! The calls that a commit by rename is made of.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use mr_io::Result;
use mr_io::output::StoredFile;

use super::access::Access;

/// What is at a path. A link is neither a file nor a directory.
pub(crate) struct Status {
    pub is_file: bool,
    pub is_dir: bool,
    pub len: u64,
    pub mode: u32,
    /// Whether this process's user owns it.
    pub is_own: bool,
}

/// Shows that a job is alive, for as long as it is kept.
pub(crate) type Lock = Box<dyn Send + Sync>;

/// Creates a file that does not exist, in a directory that does.
pub(crate) type CreateFile = Box<dyn Fn(PathBuf) -> Result<Box<dyn StoredFile>> + Send + Sync>;

pub(crate) type Fs = &'static dyn FileSystem;

/// This machine's files, or HDFS. A call with no comment is that of `std::fs`.
pub(crate) trait FileSystem: Sync {
    fn absolute(&self, path: &Path) -> io::Result<PathBuf>;

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf>;

    fn status(&self, path: &Path) -> io::Result<Status>;

    /// Visits each entry, and says whether it is a directory.
    fn list(&self, dir: &Path, visit: &mut dyn FnMut(PathBuf, bool)) -> io::Result<()>;

    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;

    /// For files that share one limit on descriptors.
    fn file_creator(&self) -> CreateFile;

    /// The umask applies to `mode`. If the directory exists, this may or may not fail.
    fn create_dir(&self, path: &Path, mode: u32) -> io::Result<()>;

    fn create_dir_all(&self, path: &Path) -> io::Result<()>;

    fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()>;

    fn access(&self, path: &Path) -> io::Result<Access>;

    /// Leaves what is `None` as it is.
    fn set_owner(&self, path: &Path, owner: Option<&str>, group: Option<&str>) -> io::Result<()>;

    /// Replaces its ACL and its default ACL by those of `access`. The mode is to be set next.
    fn set_acls(&self, path: &Path, access: &Access) -> io::Result<()>;

    fn remove_file(&self, path: &Path) -> io::Result<()>;

    fn remove_dir(&self, path: &Path) -> io::Result<()>;

    fn remove_dir_all(&self, path: &Path) -> io::Result<()>;

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Fails with `AlreadyExists` if `to` exists.
    fn rename_exclusive(&self, from: &Path, to: &Path) -> io::Result<()>;

    /// Swaps two paths in one step, or fails with `Unsupported`.
    fn exchange(&self, a: &Path, b: &Path) -> io::Result<()>;

    /// Whether its paths are those of `std::fs::hard_link`.
    fn has_hard_links(&self) -> bool;

    /// A local directory for the unnamed files of a job that has this directory to `work` in.
    fn spill_dir(&self, work: &Path) -> PathBuf;

    /// Makes a file's bytes, or a directory's entries, durable.
    fn sync(&self, path: &Path) -> io::Result<()>;

    /// Creates a lock file and holds it. `None` if a clean-up has removed it meanwhile.
    fn create_lock(&self, path: &Path) -> io::Result<Option<Lock>>;

    /// Holds another job's lock file, only if that job is known to be dead.
    fn take_over(&self, path: &Path) -> io::Result<Lock>;

    /// Holds a lock file that runs take in turn, and creates it if need be. Fails with `WouldBlock`
    /// if a live one has it.
    fn lock(&self, path: &Path) -> io::Result<Lock>;

    /// The first of `inputs` that lies in `output`, or is a directory around it.
    fn find_overlap<'a>(&self, output: &Path, inputs: &[&'a Path]) -> Result<Option<&'a Path>>;
}

/// Turns one expected kind of error into `None`.
pub(super) fn unless<T>(expected: ErrorKind, result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == expected => Ok(None),
        result => result.map(Some),
    }
}

pub(super) fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    unless(ErrorKind::NotFound, result)
}
