//! HDFS as a [`FileSystem`], whose paths are URLs.

use std::io;
use std::path::{Path, PathBuf};

use mr_io::Result;
use mr_io::fs::attempt;
use mr_io::hdfs::HdfsPath;
use mr_io::location::Location;
use parking_lot::Mutex;

use super::access::Access;
use super::file_system::{CreateFile, FileSystem, Lock, Status, if_found, unless};
use super::hdfs_acl;

pub(crate) struct Hdfs;

fn at(url: &Path) -> io::Result<HdfsPath> {
    match Location::parse(url)? {
        Location::Hdfs(path) => Ok(path),
        _ => Err(io::Error::other("this is not on HDFS")),
    }
}

impl FileSystem for Hdfs {
    fn absolute(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(at(path)?.url().to_owned())
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        at(path)?.status().and_then(|_| self.absolute(path))
    }

    fn status(&self, path: &Path) -> io::Result<Status> {
        let path = at(path)?;
        let found = path.status()?;
        let (len, mode) = (found.length as u64, found.permission.into());
        let is_own = found.owner == path.user();
        Ok(Status { is_file: !found.isdir, is_dir: found.isdir, len, mode, is_own })
    }

    fn list(&self, dir: &Path, visit: &mut dyn FnMut(PathBuf, bool)) -> io::Result<()> {
        at(dir)?.list()?.for_each(|(path, status)| visit(path.url().to_owned(), status.isdir));
        Ok(())
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        at(path)?.read()
    }

    fn file_creator(&self) -> CreateFile {
        Box::new(|path| Ok(Box::new(attempt("create", &path, || at(&path)?.create())?)))
    }

    fn create_dir(&self, path: &Path, mode: u32) -> io::Result<()> {
        at(path)?.create_dir(mode, false)
    }

    fn create_dir_all(&self, path: &Path) -> io::Result<()> {
        at(path)?.create_dir(0o777, true)
    }

    fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        at(path)?.set_mode(mode)
    }

    fn access(&self, path: &Path) -> io::Result<Access> {
        at(path)?.acl_status().map(hdfs_acl::to_access)
    }

    fn set_owner(&self, path: &Path, owner: Option<&str>, group: Option<&str>) -> io::Result<()> {
        at(path)?.set_owner(owner, group)
    }

    fn set_acls(&self, path: &Path, access: &Access) -> io::Result<()> {
        at(path)?.set_acl(&hdfs_acl::to_entries(access))
    }

    fn remove_file(&self, path: &Path) -> io::Result<()> {
        at(path)?.remove(false)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        at(path)?.remove(false)
    }

    fn remove_dir_all(&self, path: &Path) -> io::Result<()> {
        at(path)?.remove(true)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        at(from)?.rename(&at(to)?, true)
    }

    fn rename_exclusive(&self, from: &Path, to: &Path) -> io::Result<()> {
        at(from)?.rename(&at(to)?, false)
    }

    fn exchange(&self, _a: &Path, _b: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn has_hard_links(&self) -> bool {
        false
    }

    fn spill_dir(&self, _work: &Path) -> PathBuf {
        crate::os::temp_dir_on_disk()
    }

    /// A closed file has all its copies, and the name node logs a change before it answers.
    fn sync(&self, _path: &Path) -> io::Result<()> {
        Ok(())
    }

    /// HDFS has no locks, but a writer renews its lease on a file for as long as it lives.
    fn create_lock(&self, path: &Path) -> io::Result<Option<Lock>> {
        Ok(Some(Box::new(Mutex::new(at(path)?.create()?))))
    }

    fn take_over(&self, path: &Path) -> io::Result<Lock> {
        Ok(Box::new(Mutex::new(at(path)?.take_lease()?)))
    }

    fn lock(&self, path: &Path) -> io::Result<Lock> {
        let path = at(path)?;
        let writer = if_found(path.take_lease()).transpose().unwrap_or_else(|| path.create());
        match unless(io::ErrorKind::AlreadyExists, writer)? {
            Some(writer) => Ok(Box::new(Mutex::new(writer))),
            None => Err(io::ErrorKind::WouldBlock.into()),
        }
    }

    fn find_overlap<'a>(&self, output: &Path, inputs: &[&'a Path]) -> Result<Option<&'a Path>> {
        let output = at(output)?;
        let time = |path: &HdfsPath| {
            attempt("inspect", path.url(), || if_found(path.status()))
                .map(|status| status.map(|it| (it.modification_time, it.length)))
        };
        for &input in inputs {
            let Ok(path) = at(input) else { continue };
            let [ours, theirs] = [&output, &path].map(|it| Path::new(it.as_str()));
            // One cluster has several names, so its files are known by their times.
            if (theirs.starts_with(ours) || ours.starts_with(theirs))
                && time(&path)? == time(&output.sibling(path.as_str()))?
            {
                return Ok(Some(input));
            }
        }
        Ok(None)
    }
}
