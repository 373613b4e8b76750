//! Adds and replaces Hive partitions of a table on a file system.
//!
//! Locally, the staged directory gets a hard link to each file of the table that stays, and then
//! replaces the table in one step, as any output does. HDFS has no links, so there the partitions
//! move one by one. Jobs take turns at either, so each builds on the last one's table.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::io::ErrorKind::{AlreadyExists, WouldBlock};
use std::path::{Path, PathBuf};
use std::time::Duration;

use mr_io::Result;
use mr_io::fs::attempt;
use xxhash_rust::xxh3::xxh3_64;

use super::WorkDir;
use super::file_system::{Fs, Lock, unless};
use super::store::create_dir;
use super::tree::{self, Tree, find_foreign_file, is_marker, name_in, name_under, read_manifest};
use crate::commit::partitions::{Change, refuse};

/// The right to replace one table.
pub(super) struct Turn {
    fs: Fs,
    path: PathBuf,
    _lock: Lock,
}

impl Turn {
    /// Waits for it, for as long as `check` passes.
    pub fn take(fs: Fs, table: &Path, check: &dyn Fn() -> Result<()>) -> Result<Turn> {
        const PAUSE: Duration = Duration::from_millis(10);
        let name = xxh3_64(table.file_name().unwrap_or_default().as_encoded_bytes());
        let path = table.with_file_name(format!(".mr-turn-{name:016x}"));
        loop {
            if let Some(_lock) = attempt("lock", &path, || unless(WouldBlock, fs.lock(&path)))? {
                return Ok(Turn { fs, path, _lock });
            }
            check()?;
            std::thread::sleep(PAUSE);
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // One that stays is taken by the next job.
        _ = attempt("remove", &self.path, || self.fs.remove_file(&self.path));
    }
}

/// What becomes of the files that a table has now.
pub(super) struct Plan<'t> {
    fs: Fs,
    table: &'t Path,
    change: Change,
    old: Tree,
    kept: Vec<PathBuf>,
    /// The names of those that are kept and that a job wrote.
    pub listed: Vec<Vec<u8>>,
}

impl<'t> Plan<'t> {
    /// Checks the `new` tree at `staged` against `table`, if that exists. Its files that are in no
    /// partition get names that are free there.
    pub fn new(fs: Fs, table: &'t Path, staged: &Path, new: &mut Tree) -> Result<Self> {
        let (old, manifest) = (Tree::list_remains(fs, table)?, read_manifest(fs, table)?);
        let change = Change::new(table, new.files.iter().map(|file| name_in(staged, file)))?;
        let (mut kept, mut listed) = (Vec::new(), Vec::new());
        for file in old.files.iter().filter(|file| !is_marker(name_in(table, file))) {
            let (name, entry) = (name_in(table, file), name_under(table, file));
            match (change.partition_of(name), manifest.lists(&entry)) {
                (None, true) => {
                    kept.push(file.clone());
                    listed.push(entry);
                }
                (None, false) => {
                    change.check_spelling(name)?;
                    kept.push(file.clone());
                }
                (Some(_), true) => {}
                // It may be an output of its own.
                (Some(dir), false) if find_foreign_file(fs, &table.join(dir))?.is_none() => {}
                (Some(_), false) => {
                    let problem = format!("no job wrote {}; move that file", name.display());
                    return Err(refuse(table, &problem));
                }
            }
        }
        let names: Vec<_> = old.files.iter().map(|file| name_in(table, file)).collect();
        change.check_layout(&names)?;
        #[cfg(feature = "parquet")]
        change.check_types(&names, staged)?;

        for file in new.files.iter_mut().filter(|file| file.parent() == Some(staged)) {
            let is_free = |name: &OsStr| !kept.contains(&table.join(name));
            let free = staged.join(numbered(file.file_name().unwrap_or_default(), is_free));
            if free != *file {
                attempt("create", &free, || fs.rename(file, &free))?;
                *file = free;
            }
        }
        Ok(Plan { fs, table, change, old, kept, listed })
    }

    /// Links what stays into `staged`. The `new` tree there gains its directories.
    pub fn carry_over(&self, staged: &Path, new: &mut Tree) -> Result<()> {
        for name in self.old.dirs.iter().skip(1).map(|dir| name_in(self.table, dir)) {
            let copy = staged.join(name);
            let create = || unless(AlreadyExists, create_dir(self.fs, &copy));
            if self.change.partition_of(name).is_none()
                && attempt("create", &copy, create)?.is_some()
            {
                new.dirs.push(copy);
            }
        }
        self.kept.iter().try_for_each(|file| {
            attempt("link", file, || {
                std::fs::hard_link(file, staged.join(name_in(self.table, file)))
            })
        })
    }

    /// Fails if a program that takes no turn has added or removed files since.
    pub fn check_unchanged(&self) -> Result<()> {
        let now = Tree::list_remains(self.fs, self.table)?;
        match BTreeSet::from_iter(&now.files) == BTreeSet::from_iter(&self.old.files) {
            true => Ok(()),
            false => Err(refuse(self.table, "another program is changing it; run the job again")),
        }
    }

    /// Moves the `new` tree, which is sealed, from `work` into the table, a partition at a time.
    pub fn move_in(&self, work: &WorkDir, new: &Tree) -> Result<()> {
        let (fs, table, staged) = (self.fs, self.table, work.staged());
        let try_moving = |name: &Path| {
            let (from, to) = (staged.join(name), table.join(name));
            attempt("create", &to, || unless(AlreadyExists, fs.rename_exclusive(&from, &to)))
        };
        // Wherever this stops, the old manifest and the new together list all files.
        let (markers, others): (Vec<_>, Vec<_>) =
            tree::files_beside(&staged, new).partition(|name| is_marker(name));
        markers.iter().try_for_each(|name| try_moving(name).map(drop))?;
        for partition in &self.change.partitions {
            let parent = table.join(partition.parent().unwrap_or(partition));
            attempt("create", &parent, || fs.create_dir_all(&parent))?;
            while try_moving(partition)?.is_none() {
                work.set_aside_partition(table, partition)?;
            }
        }
        for name in others {
            attempt("create", &table.join(name), || {
                fs.rename_exclusive(&staged.join(name), &table.join(name))
            })?;
        }
        let markers = BTreeSet::from_iter(markers);
        let mut stale = tree::files_beside(table, &self.old)
            .filter(|name| is_marker(name) && !markers.contains(name))
            .map(|name| table.join(name));
        stale.try_for_each(|page| attempt("remove", &page, || fs.remove_file(&page)))
    }
}

/// `name`, or else the first of `_rejects-2`, `_rejects-3` and so on that `is_free`.
fn numbered(name: &OsStr, is_free: impl Fn(&OsStr) -> bool) -> PathBuf {
    let text = name.to_string_lossy();
    let (stem, extension) =
        text.split_at(text.find('.').filter(|&at| at > 0).unwrap_or(text.len()));
    let later = (2..).map(|number| PathBuf::from(format!("{stem}-{number}{extension}")));
    let mut all = [PathBuf::from(name)].into_iter().chain(later);
    all.find(|name| is_free(name.as_os_str())).expect("the numbers do not end")
}
