//! Keeps symbolic links and overlapping matches from giving a file twice.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::{Node, Source};
use crate::Result;

/// The real paths of the directories that one walk has entered.
#[derive(Default)]
pub(super) struct Visited(HashSet<PathBuf>);

impl Visited {
    /// Whether the walk is yet to enter `directory`.
    pub fn start_at<N: Node>(&mut self, directory: &N) -> Result<bool> {
        Ok(self.0.insert(N::real_path(directory.path())?))
    }

    /// The same for an entry of `parent`. A link back to a directory above it is a loop.
    pub fn descend<N: Node>(&mut self, parent: &N, directory: &N) -> Result<bool> {
        let real = N::real_path(directory.path())?;
        Ok(!N::real_path(parent.path())?.starts_with(&real) && self.0.insert(real))
    }
}

/// Keeps the first of the files that have one name in one directory. `logs/**/*` matches both a
/// directory and the files in it.
pub(super) fn each_once<N: Node>(files: Vec<Source>) -> Result<Vec<Source>> {
    let (mut numbers, mut seen) = (HashMap::new(), HashSet::new());
    let mut is_first = Vec::with_capacity(files.len());
    for siblings in files.chunk_by(|a, b| a.path().parent() == b.path().parent()) {
        let parent = N::real_path(siblings[0].path().parent().unwrap_or(Path::new("")))?;
        let next = numbers.len();
        let number = *numbers.entry(parent).or_insert(next);
        is_first.extend(siblings.iter().map(|file| seen.insert((number, file.path().file_name()))));
    }
    Ok(files.into_iter().zip(is_first).filter_map(|(file, keep)| keep.then_some(file)).collect())
}
