//! Passes the permissions of an output on to the one that replaces it.
//!
//! Each file and directory gets those of the old one of its name. A new name gets the narrowest
//! that its kind had.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mr_io::fs::attempt;
use mr_io::{Error, ErrorKind, Place, Result};

use super::access::Access;
use super::file_system::{Fs, if_found};
use super::store::make_private;
use super::tree::{Tree, is_marker, name_in};

/// Those of an existing output, by paths inside it.
pub(super) struct Permissions {
    root: Access,
    /// Without the root. Neighbours with equal access share it, as there may be very many.
    dirs: BTreeMap<PathBuf, Arc<Access>>,
    /// Without the markers, which a `chmod` of the parts passes over.
    files: BTreeMap<PathBuf, Arc<Access>>,
    markers: Option<Access>,
}

fn narrowest<'a>(all: impl IntoIterator<Item = &'a Arc<Access>>) -> Option<Access> {
    let mut all = all.into_iter().map(Arc::as_ref);
    let first = all.next()?.clone();
    Some(all.fold(first, Access::narrowed_by))
}

/// Leaves out what another job has just removed.
fn read_each(fs: Fs, root: &Path, paths: &[PathBuf]) -> Result<BTreeMap<PathBuf, Arc<Access>>> {
    let (mut found, mut previous) = (BTreeMap::new(), None::<Arc<Access>>);
    for path in paths.iter().filter(|path| *path != root) {
        if let Some(access) = attempt("inspect", path, || if_found(fs.access(path)))? {
            let shared = previous.filter(|it| **it == access).unwrap_or_else(|| access.into());
            found.insert(name_in(root, path).to_owned(), Arc::clone(&shared));
            previous = Some(shared);
        }
    }
    Ok(found)
}

impl Permissions {
    /// `None` if there is no such output.
    pub fn read(fs: Fs, output: &Path, is_file: bool) -> Result<Option<Permissions>> {
        let tree = if is_file { Tree::default() } else { Tree::list_remains(fs, output)? };
        let dirs = read_each(fs, output, &tree.dirs)?;
        let mut files = read_each(fs, output, &tree.files)?;
        let markers: Vec<_> = files.extract_if(.., |name, _| is_marker(name)).collect();
        let markers = narrowest(markers.iter().map(|(_, access)| access));
        // Last, so that an output which was moved aside meanwhile is not taken for an empty one.
        let root = attempt("inspect", output, || if_found(fs.access(output)))?;
        Ok(root.map(|root| Permissions { root, dirs, files, markers }))
    }

    /// For an output that is one file.
    pub fn give_to_file(&self, fs: Fs, file: &Path, output: &Path) -> Result<()> {
        if give(&self.root, fs, file, false)? {
            return Ok(());
        }
        let message = "will not replace this file, as the new one cannot be made as private; \
                       delete it, or choose another output";
        Err(Error::new(ErrorKind::OutputExists, message).at(Place::File(output.to_owned())))
    }

    /// For the directory `staged`, and the `tree` that it holds.
    pub fn give_to_tree(&self, fs: Fs, staged: &Path, tree: &Tree) -> Result<()> {
        let new_dir = narrowest(self.dirs.values());
        let new_file = narrowest(self.files.values());
        let had_files_at_top = self.files.keys().any(|name| name.iter().count() == 1);
        let mut is_all_given = true;
        for file in &tree.files {
            let name = name_in(staged, file);
            let old = if is_marker(name) {
                self.markers.as_ref()
            } else {
                self.files.get(name).map(Arc::as_ref)
            };
            let access = match old.or(new_file.as_ref()) {
                Some(access) => access.clone(),
                None => {
                    let usual_mode = attempt("inspect", file, || fs.status(file))?.mode;
                    self.root.for_file_inside(usual_mode)
                }
            };
            // Data that moves out of subdirectories loses their protection.
            let moves_out = old.is_none() && !had_files_at_top && name.iter().count() == 1;
            let access = match &new_dir {
                Some(dir) if moves_out => access.narrowed_by(&dir.for_file_inside(0o666)),
                _ => access,
            };
            is_all_given &= give(&access, fs, file, false)?;
        }
        // From the inside out, since a directory that is given away may no longer let us in.
        for dir in tree.dirs.iter().rev().filter(|dir| *dir != staged) {
            let old = self.dirs.get(name_in(staged, dir)).map(Arc::as_ref);
            is_all_given &= give(old.or(new_dir.as_ref()).unwrap_or(&self.root), fs, dir, true)?;
        }
        give(&self.root, fs, staged, true)?;
        if !is_all_given {
            tracing::warn!("the output is private, as its files could not get the old permissions");
            make_private(fs, staged)?;
        }
        Ok(())
    }
}

fn give(access: &Access, fs: Fs, path: &Path, is_dir: bool) -> Result<bool> {
    attempt("set permissions", path, || access.give_to(fs, path, is_dir))
}
