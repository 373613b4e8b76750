//! This machine's files as a [`FileSystem`].

use std::collections::HashMap;
use std::fs::{self, File};
use std::io;
use std::path::{self, Path, PathBuf};

use mr_io::Result;
use mr_io::fs::attempt;
use same_file::Handle;

use super::access::Access;
use super::file_system::{CreateFile, FileSystem, Lock, Status, if_found};
use super::{local_acl, local_file, work_dir};
use crate::os;

pub(crate) struct Local;

impl FileSystem for Local {
    fn absolute(&self, path: &Path) -> io::Result<PathBuf> {
        path::absolute(path)
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        path.canonicalize()
    }

    fn status(&self, path: &Path) -> io::Result<Status> {
        let found = path.symlink_metadata()?;
        let (is_file, is_dir, len) = (found.is_file(), found.is_dir(), found.len());
        Ok(Status { is_file, is_dir, len, mode: os::mode(&found), is_own: os::is_own(&found) })
    }

    fn list(&self, dir: &Path, visit: &mut dyn FnMut(PathBuf, bool)) -> io::Result<()> {
        fs::read_dir(dir)?.try_for_each(|entry| {
            let entry = entry?;
            entry.file_type().map(|kind| visit(entry.path(), kind.is_dir()))
        })
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        fs::read(path)
    }

    fn file_creator(&self) -> CreateFile {
        local_file::creator()
    }

    fn create_dir(&self, path: &Path, mode: u32) -> io::Result<()> {
        os::create_dir(path, mode)
    }

    fn create_dir_all(&self, path: &Path) -> io::Result<()> {
        fs::create_dir_all(path)
    }

    fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        os::set_mode(path, mode)
    }

    fn access(&self, path: &Path) -> io::Result<Access> {
        // What counts for a link is the access to its target.
        let found = path.metadata()?;
        let [owner, group] = os::owner_and_group(&found).map(|id| id.to_string());
        let mut acl = local_acl::read(path, local_acl::ACCESS)?;
        acl.retain(|entry| !entry.holder.is_in_mode());
        let default_acl = local_acl::read(path, local_acl::DEFAULT)?;
        Ok(Access { owner, group, mode: os::mode(&found), acl, default_acl })
    }

    fn set_owner(&self, path: &Path, owner: Option<&str>, group: Option<&str>) -> io::Result<()> {
        let parse = |id: Option<&str>| id.map(local_acl::parse_id).transpose();
        os::set_owner(path, parse(owner)?, parse(group)?)
    }

    fn set_acls(&self, path: &Path, access: &Access) -> io::Result<()> {
        local_acl::write(path, local_acl::ACCESS, &access.whole_acl())?;
        local_acl::write(path, local_acl::DEFAULT, &access.default_acl)
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir(path)
    }

    fn remove_dir_all(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir_all(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn rename_exclusive(&self, from: &Path, to: &Path) -> io::Result<()> {
        os::rename_exclusive(from, to)
    }

    fn exchange(&self, a: &Path, b: &Path) -> io::Result<()> {
        os::exchange(a, b)
    }

    fn has_hard_links(&self) -> bool {
        true
    }

    fn spill_dir(&self, work: &Path) -> PathBuf {
        work.to_owned()
    }

    fn sync(&self, path: &Path) -> io::Result<()> {
        os::sync(path)
    }

    fn create_lock(&self, path: &Path) -> io::Result<Option<Lock>> {
        create_lock_with(path, File::lock)
    }

    /// A network file system may keep each host's locks to itself.
    fn take_over(&self, path: &Path) -> io::Result<Lock> {
        if !work_dir::is_from_this_host(path) {
            return Err(io::ErrorKind::WouldBlock.into());
        }
        let file = File::options().write(true).open(path)?;
        file.try_lock()?;
        Ok(Box::new(file))
    }

    fn lock(&self, path: &Path) -> io::Result<Lock> {
        let file = File::options().append(true).create(true).open(path)?;
        file.try_lock()?;
        // Its last holder removes it before letting go, and a third run may have made it anew.
        let held = Held(Handle::from_file(file)?);
        match if_found(Handle::from_path(path))?.is_some_and(|named| named == held.0) {
            true => Ok(Box::new(held)),
            false => Err(io::ErrorKind::WouldBlock.into()),
        }
    }

    fn find_overlap<'a>(&self, output: &Path, inputs: &[&'a Path]) -> Result<Option<&'a Path>> {
        // Many inputs share a few directories, so most cost a single call.
        let mut real_dirs = HashMap::new();
        for &input in inputs {
            let mut resolve = || {
                let dir = input.parent().filter(|dir| !dir.as_os_str().is_empty());
                match (dir, input.file_name()) {
                    (Some(dir), Some(name)) if input.symlink_metadata()?.is_file() => {
                        if !real_dirs.contains_key(dir) {
                            real_dirs.insert(dir, dir.canonicalize()?);
                        }
                        Ok(real_dirs[dir].join(name))
                    }
                    _ => input.canonicalize(),
                }
            };
            let real = attempt("resolve", input, || if_found(resolve()))?;
            if real.is_some_and(|real| real.starts_with(output) || output.starts_with(real)) {
                return Ok(Some(input));
            }
        }
        Ok(None)
    }
}

/// Unlocks outright, since a child that is being started shares the descriptor for a moment.
struct Held(Handle);

impl Drop for Held {
    fn drop(&mut self) {
        _ = self.0.as_file().unlock();
    }
}

pub(super) fn create_lock_with(
    path: &Path,
    lock: fn(&File) -> io::Result<()>,
) -> io::Result<Option<Lock>> {
    let file = File::create_new(path)?;
    if lock(&file).is_err() {
        // There are no locks here, or none just now. With no lock file, no job takes this for dead.
        drop(file);
        return if_found(fs::remove_file(path)).map(|_| Some(Box::new(()) as Lock));
    }
    // A clean-up that got the lock first has removed the file by now.
    Ok(path.try_exists()?.then(|| Box::new(file) as Lock))
}
