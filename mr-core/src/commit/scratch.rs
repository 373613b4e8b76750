//! Files that the processes of a job on a cluster pass to each other.

use std::io;
use std::path::{self, Path};
use std::sync::Arc;

use mr_io::Result;
use mr_io::fs::attempt;
use mr_io::input::{Paths, Source};
use mr_io::location::Location;
use mr_io::output::OutputStore;

use super::local::{self, LocalStore, WorkDir};
#[cfg(feature = "s3")]
use super::s3;

/// A hidden directory that every process can reach. Dropping it removes all that it holds.
pub(crate) enum SharedScratch {
    Local(WorkDir),
    #[cfg(feature = "s3")]
    S3(s3::Scratch),
}

impl SharedScratch {
    /// On the driver: creates one inside `parent`, a directory or an `s3://` prefix.
    pub(crate) fn create(parent: &Path) -> Result<SharedScratch> {
        match Location::parse(parent)? {
            Location::Local(parent) => {
                let parent = attempt("resolve", &parent, || path::absolute(&parent))?;
                local::remove_stale(&parent);
                WorkDir::create(&parent).map(Self::Local)
            }
            #[cfg(feature = "s3")]
            Location::S3(parent) => s3::Scratch::create(&parent).map(Self::S3),
        }
    }

    /// What [`Self::store`] and [`Self::file`] need in order to find it from any process.
    pub(crate) fn location(&self) -> String {
        match self {
            Self::Local(work) => work.attempts().to_string_lossy().into_owned(),
            #[cfg(feature = "s3")]
            Self::S3(scratch) => scratch.location(),
        }
    }

    /// Creates files, which any process can read once they are finished. Each task attempt must
    /// use names of its own, free of wildcards and braces.
    pub(crate) fn store(location: &str) -> Result<Arc<dyn OutputStore>> {
        match Location::parse(location.as_ref())? {
            Location::Local(path) => Ok(Arc::new(LocalStore::new(path))),
            #[cfg(feature = "s3")]
            Location::S3(key) => s3::Scratch::store(key),
        }
    }

    /// Finds a finished file, to [open](Source::open) and read by position. Consecutive reads of
    /// one reader are the fast ones.
    pub(crate) fn file(location: &str, name: &str) -> Result<Arc<Source>> {
        let path = format!("{location}/{name}");
        match <[_; 1]>::try_from(Paths::from(&path).list()?) {
            Ok([source]) => Ok(source),
            Err(_) => attempt("read", path.as_ref(), || Err(io::ErrorKind::IsADirectory.into())),
        }
    }
}

#[cfg(test)]
pub(super) mod tests {
    use super::*;

    pub(in crate::commit) fn share_and_remove(parent: &Path) {
        let scratch = SharedScratch::create(parent).unwrap();
        let location = scratch.location();
        let store = SharedScratch::store(&location).unwrap();
        let [mut finished, late] =
            ["task/finished", "late"].map(|name| store.create(name).unwrap());
        finished.append(b"hello world").unwrap();
        finished.finish().unwrap();

        let (file, mut bytes) = (SharedScratch::file(&location, "task/finished").unwrap(), [0; 3]);
        file.open().unwrap().read_exact_at(&mut bytes, 6).unwrap();
        assert_eq!((file.size(), &bytes), (11, b"wor"));
        drop(scratch);
        _ = late.finish();
        assert!(SharedScratch::file(&location, "late").is_err());
    }

    #[test]
    fn shared_files_are_read_by_position_and_removed() {
        let parent = tempfile::tempdir().unwrap();
        share_and_remove(parent.path());
        assert_eq!(parent.path().read_dir().unwrap().count(), 0);
    }
}
