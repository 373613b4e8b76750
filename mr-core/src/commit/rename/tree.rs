//! The files of an output's directory, and its manifest among them.

use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};

use mr_io::fs::attempt;
use mr_io::location::{MANIFEST, SUCCESS};
use mr_io::{Result, hive};

use super::file_system::{Fs, if_found};
use crate::commit::manifest::{Manifest, is_manifest_file};

/// A directory and all that is under it. Links count as files, and are not followed.
#[derive(Default)]
pub(super) struct Tree {
    pub(super) files: Vec<PathBuf>,
    /// Each comes before those that it holds.
    pub(super) dirs: Vec<PathBuf>,
}

impl Tree {
    pub(super) fn list(fs: Fs, root: &Path) -> Result<Tree> {
        Self::walk(fs, root, |listed| listed)
    }

    /// The same for an output that another job may be removing.
    pub(super) fn list_remains(fs: Fs, root: &Path) -> Result<Tree> {
        Self::walk(fs, root, |listed| if_found(listed).map(drop))
    }

    fn walk(fs: Fs, root: &Path, check: fn(io::Result<()>) -> io::Result<()>) -> Result<Tree> {
        let mut tree = Tree::default();
        let mut pending = vec![root.to_owned()];
        while let Some(dir) = pending.pop() {
            attempt("list", &dir, || check(list_dir(fs, &dir, &mut tree.files, &mut pending)))?;
            tree.dirs.push(dir);
        }
        Ok(tree)
    }
}

fn list_dir(
    fs: Fs,
    dir: &Path,
    files: &mut Vec<PathBuf>,
    dirs: &mut Vec<PathBuf>,
) -> io::Result<()> {
    fs.list(dir, &mut |path, is_dir| if is_dir { dirs.push(path) } else { files.push(path) })
}

/// Adds `_SUCCESS` and the manifest to the finished files under `root`, and to their `tree`. It also
/// lists the names of some `earlier` files.
pub(super) fn seal(fs: Fs, root: &Path, tree: &mut Tree, earlier: &[Vec<u8>]) -> Result<()> {
    let names = tree.files.iter().map(|file| name_under(root, file));
    let mut markers = Manifest::of(names.chain(earlier.iter().cloned())).pages();
    markers.extend([MANIFEST, SUCCESS].map(String::from));
    let create_file = fs.file_creator();
    for name in markers {
        create_file(root.join(&name))?.finish()?;
        tree.files.push(root.join(name));
    }
    Ok(())
}

/// Empty if `root` has none.
pub(super) fn read_manifest(fs: Fs, root: &Path) -> Result<Manifest> {
    let mut manifest = Manifest::default();
    let mut read_page = |path: PathBuf, _| manifest.read_page(&name_under(root, &path));
    attempt("list", root, || if_found(fs.list(root, &mut read_page)))?;
    let names = root.join(MANIFEST);
    manifest
        .read_names(&attempt("read", &names, || if_found(fs.read(&names)))?.unwrap_or_default());
    Ok(manifest)
}

/// Finds a file under `root` that no job wrote. It stops early, as `root` may be a whole home.
pub(super) fn find_foreign_file(fs: Fs, root: &Path) -> Result<Option<PathBuf>> {
    loop {
        let manifest = read_manifest(fs, root)?;
        match find_unlisted(fs, root, &manifest) {
            Ok(None) => return Ok(None),
            found if read_manifest(fs, root)? == manifest => return found,
            // Another job has replaced the output meanwhile.
            _ => {}
        }
    }
}

/// The output that has `file` in one of its partitions, which is `dir`.
pub(super) fn find_table_of<'d>(fs: Fs, dir: &'d Path, file: &Path) -> Result<Option<&'d Path>> {
    let partitions =
        dir.ancestors().take_while(|dir| dir.file_name().is_some_and(hive::is_partition));
    for table in partitions.filter_map(Path::parent) {
        if read_manifest(fs, table)?.lists(&name_under(table, file)) {
            return Ok(Some(table));
        }
    }
    Ok(None)
}

fn find_unlisted(fs: Fs, root: &Path, manifest: &Manifest) -> Result<Option<PathBuf>> {
    let mut pending = vec![root.to_owned()];
    while let Some(dir) = pending.pop() {
        let mut files = Vec::new();
        attempt("list", &dir, || if_found(list_dir(fs, &dir, &mut files, &mut pending)))?;
        files.retain(|file| !manifest.lists(&name_under(root, file)));
        if !files.is_empty() {
            return Ok(files.into_iter().min());
        }
    }
    Ok(None)
}

pub(super) fn name_under(root: &Path, file: &Path) -> Vec<u8> {
    let parts = file.iter().skip(root.iter().count()).map(OsStr::as_encoded_bytes);
    parts.collect::<Vec<_>>().join(&b'/')
}

/// Whether this is one of the empty files that every output has.
pub(super) fn is_marker(name: &Path) -> bool {
    name == Path::new(SUCCESS) || is_manifest_file(name.as_os_str().as_encoded_bytes())
}

pub(super) fn name_in<'p>(root: &Path, path: &'p Path) -> &'p Path {
    path.strip_prefix(root).unwrap_or(path)
}

/// The names of the files of `tree` that are in `root` itself.
pub(super) fn files_beside<'t>(root: &'t Path, tree: &'t Tree) -> impl Iterator<Item = &'t Path> {
    tree.files.iter().filter(move |it| it.parent() == Some(root)).map(|it| name_in(root, it))
}
