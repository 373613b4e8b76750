//! The place where an output will appear, and whether it may.

use std::io::ErrorKind::AlreadyExists;
use std::path::{Path, PathBuf};

use mr_io::fs::attempt;
use mr_io::location::SUCCESS;
use mr_io::{Audience, Error, ErrorKind, Place, Result};

use super::file_system::{Fs, if_found, unless};
use super::permissions::Permissions;
use super::{WorkDir, sync, tree};
use crate::os;

/// What an output is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Directory,
    File,
    /// Some partitions of a table, whose other files stay.
    Partitions,
}

pub(super) struct Target {
    pub(super) fs: Fs,
    /// As the user wrote it, for messages.
    given: PathBuf,
    /// Absolute, with links resolved.
    path: PathBuf,
    overwrite: bool,
    pub(super) kind: Kind,
    /// Outermost first.
    created_parents: Vec<PathBuf>,
}

impl Target {
    /// Finds the real path of `output`, and creates its missing parents.
    pub(super) fn resolve(fs: Fs, output: &Path, kind: Kind, overwrite: bool) -> Result<Target> {
        if output.as_os_str().is_empty() {
            return Err(Error::new(ErrorKind::Config, "the output's path is empty"));
        }
        let absolute = attempt("resolve", output, || fs.absolute(output))?;
        let (given, path) = (output.to_owned(), PathBuf::new());
        let mut target = Target { fs, given, path, overwrite, kind, created_parents: Vec::new() };

        let mut missing = Vec::new();
        let mut rest = absolute.as_path();
        target.path = loop {
            if let Some(real) = attempt("resolve", output, || if_found(fs.canonicalize(rest)))? {
                break real;
            }
            let (Some(parent), Some(name)) = (rest.parent(), rest.file_name()) else {
                let message = "the path leads through a directory that does not exist";
                return Err(target.refuse(ErrorKind::Config, message));
            };
            missing.push(name);
            rest = parent;
        };
        while let Some(name) = missing.pop() {
            target.path.push(name);
            if !missing.is_empty() {
                target.create_as_parent()?;
            }
        }
        Ok(target)
    }

    fn create_as_parent(&mut self) -> Result<()> {
        let dir = &self.path;
        let create = || unless(AlreadyExists, self.fs.create_dir(dir, 0o777));
        if attempt("create", dir, create)?.is_some() {
            self.created_parents.push(dir.clone());
        }
        sync(self.fs, self.parent())
    }

    pub(super) fn is_file(&self) -> bool {
        self.kind == Kind::File
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn parent(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Refuses a place that is taken, unless by an earlier output that may be overwritten.
    /// Returns the permissions of that.
    pub(super) fn check(&self) -> Result<Option<Permissions>> {
        let inspect = || if_found(self.fs.status(&self.path));
        let Some(existing) = attempt("inspect", &self.given, inspect)? else { return Ok(None) };
        let taken = |message: &str| Err(self.refuse(ErrorKind::OutputExists, message));
        if self.is_file() && !existing.is_file {
            return taken("this already exists and is not a regular file; choose another output");
        }
        if !self.is_file() && !existing.is_dir {
            return taken("this already exists and is not a directory; choose another output");
        }
        if !self.overwrite {
            return Err(self
                .refuse(ErrorKind::OutputExists, "the output already exists")
                .advise(Audience::Library, "replace it with `Job::overwrite`")
                .advise(Audience::Command, "replace it with --overwrite")
                .advise(Audience::All, "choose another"));
        }
        if os::is_mount_point(&self.path) {
            return taken("a mount point cannot be replaced; choose a path in a mounted directory");
        }
        if self.kind != Kind::Directory {
            return Permissions::read(self.fs, &self.path, self.is_file());
        }
        let Some(file) = tree::find_foreign_file(self.fs, &self.path)? else {
            return Permissions::read(self.fs, &self.path, false);
        };
        if let Some(table) = tree::find_table_of(self.fs, &self.path, &file)? {
            let (table, message) = (table.display(), "this is a partition of a larger output");
            return Err(self
                .refuse(ErrorKind::OutputExists, message)
                .advise(
                    Audience::Library,
                    format!("write to {table} with `Job::replace_partitions`"),
                )
                .advise(
                    Audience::Command,
                    format!("write to {table} with --partition-by and --replace-partitions"),
                ));
        }
        let name = file.strip_prefix(&self.path).unwrap_or(&file).display();
        if file == self.path.join(SUCCESS) {
            return taken(
                "will not overwrite this directory, as no .mr-manifest files list what it holds: \
                 another program wrote it, or a copy left out its hidden files; \
                 delete it, or choose another output",
            );
        }
        taken(&format!(
            "will not overwrite this directory, as no job wrote {name}; \
             move that file, or choose another output"
        ))
    }

    /// Refuses inputs that lie in the existing output, or are directories around it.
    pub(super) fn check_apart_from(&self, inputs: &[&Path]) -> Result<()> {
        let Some(input) = self.fs.find_overlap(&self.path, inputs)? else { return Ok(()) };
        let message = format!(
            "will not overwrite this {}, as it overlaps the input {}; choose another output",
            if self.is_file() { "file" } else { "directory" },
            input.display()
        );
        Err(self.refuse(ErrorKind::OutputExists, &message))
    }

    /// Fails now, and not after the work, for a name that the file system does not take, or an
    /// output that `exists` and cannot be renamed, such as one in a container's image.
    pub(super) fn rehearse(&self, work: &WorkDir, exists: bool) -> Result<()> {
        attempt("create", &self.given, || work.try_naming(&self.path))?;
        if self.is_file() || !exists {
            return Ok(());
        }
        work.try_moving(&self.path).map_err(|cause| {
            let message = format!(
                "this directory cannot be replaced, as it cannot be renamed: {cause}; \
                 delete it, or choose another output"
            );
            self.refuse(ErrorKind::OutputExists, &message)
        })
    }

    fn refuse(&self, kind: ErrorKind, message: &str) -> Error {
        Error::new(kind, message).at(Place::File(self.given.clone()))
    }
}

impl Drop for Target {
    fn drop(&mut self) {
        for dir in self.created_parents.iter().rev() {
            // Fails, as it should, for one that now holds an output.
            _ = attempt("remove", dir, || self.fs.remove_dir(dir));
        }
    }
}
