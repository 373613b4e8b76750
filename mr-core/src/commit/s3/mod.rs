//! Publishes an output on S3, which has no rename.
//!
//! Each file is a multipart upload to its final key, and is invisible until it is completed. To
//! publish, the driver claims the prefix by creating `.mr-manifest` with a conditional put,
//! completes the uploads that it adopted, and writes `_SUCCESS`.

mod area;
mod claim;
mod partitions;
mod spool;
mod store;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mr_io::fs::attempt;
use mr_io::output::OutputStore;
use mr_io::s3::Key;
use mr_io::writable::Reader;
use mr_io::{Audience, Error, ErrorKind, Result, Writable};
use parking_lot::Mutex;

#[cfg(feature = "cli")]
pub(super) use self::area::abandon_all;
use self::area::{Area, Upload};
use self::claim::Claim;
use self::store::{Completion, Store, Uploaded};
use super::{S3_SCRATCH, S3_STAGING, only_file};
use crate::os;

/// How many small requests are made at once.
const REQUESTS: usize = 8;

/// The areas of an output `DIR/NAME` that is one file are in `DIR/_mr-staging-file/NAME`, since
/// some stores allow no key under that of an object.
const FILE_STAGING: &str = "_mr-staging-file";

fn is_for_one_file(area: &Key) -> bool {
    area.parent().parent().name() == FILE_STAGING
}

/// Each file's name, the name of its note, its upload's ID and its parts' tags.
type Receipt = Vec<(String, String, String, Vec<String>)>;

pub(crate) struct Staging {
    store: Store,
    area: Area,
    adopted: Mutex<BTreeMap<String, Uploaded>>,
    temp_dir: PathBuf,
    /// The output is a table, to which the job adds partitions.
    adds_partitions: bool,
}

impl Staging {
    pub(super) fn begin(output: Key, overwrite: bool) -> Result<Staging> {
        Self::begin_in(&output.join(S3_STAGING)?, output, overwrite)
    }

    pub(super) fn begin_file(output: Key, overwrite: bool) -> Result<Staging> {
        if !overwrite {
            check_no_object(&output)?;
        }
        let areas = output.parent().join(FILE_STAGING)?.join(output.name())?;
        Self::begin_in(&areas, output, overwrite)
    }

    fn begin_in(areas: &Key, output: Key, overwrite: bool) -> Result<Staging> {
        if overwrite {
            let message =
                "overwriting is refused on S3, where an output cannot be replaced in one step";
            return Err(Error::new(ErrorKind::Config, message)
                .at(output.place())
                .advise(Audience::Library, "choose a new prefix, and leave out `Job::overwrite`")
                .advise(Audience::Command, "choose a new prefix, and leave out --overwrite"));
        }
        check_unused(&output, &[S3_STAGING, S3_SCRATCH])?;
        Self::open(areas, output, false)
    }

    pub(super) fn begin_partitions(table: Key) -> Result<Staging> {
        if table.has_visible_object()? {
            return Err(taken(&table));
        }
        Self::open(&table.join(S3_STAGING)?, table, true)
    }

    fn open(areas: &Key, output: Key, adds_partitions: bool) -> Result<Staging> {
        let area = Area::create(areas, |_| Ok(output))?;
        let store = Store::new(area.clone(), Completion::ByDriver);
        let (adopted, temp_dir) = (Mutex::default(), os::temp_dir_on_disk());
        Ok(Staging { store, area, adopted, temp_dir, adds_partitions })
    }

    pub(super) fn store(&self) -> Arc<dyn OutputStore> {
        Arc::new(self.store.clone())
    }

    pub(super) fn dir(&self) -> &Path {
        &self.temp_dir
    }

    pub(super) fn share(&self) -> Result<PathBuf> {
        Ok(self.area.files.url().to_owned())
    }

    pub(super) fn location(&self) -> String {
        self.area.dir.url().to_string_lossy().into_owned()
    }

    pub(super) fn adopt(&self, receipt: &[u8]) -> Result<()> {
        let files = Receipt::read(&mut Reader::new(receipt))?;
        files.into_iter().try_for_each(|(name, note, id, parts)| {
            self.add(Uploaded { upload: Upload { name, note, id }, parts })
        })
    }

    fn add(&self, file: Uploaded) -> Result<()> {
        let name = file.upload.name.clone();
        let key = self.area.key(&name)?;
        attempt("create", key.url(), || match self.adopted.lock().insert(name, file) {
            Some(_) => Err(io::ErrorKind::AlreadyExists.into()),
            None => Ok(()),
        })
    }

    pub(super) fn publish(self, last_check: &dyn Fn() -> Result<()>) -> Result<()> {
        self.store.close()?.into_iter().try_for_each(|file| self.add(file))?;
        let files: Vec<_> = std::mem::take(&mut *self.adopted.lock()).into_values().collect();
        let output = &self.area.files;
        if self.adds_partitions {
            return partitions::add(&self.area, &files, last_check);
        }
        if self.area.is_for_one_file() {
            let file = only_file(files)?;
            check_unused(output, &[S3_SCRATCH])?;
            check_no_object(output)?;
            last_check()?;
            file.complete(&self.area)?;
            self.area.forget([&file.upload].into_iter());
            self.remove_other_areas();
            return Ok(());
        }
        let whole = Claim::new(output.clone(), files.iter().map(|it| it.upload.name.as_str()))?;
        claim::publish(&self.area, &[whole], &[], &files, last_check)?;
        self.remove_other_areas();
        Ok(())
    }

    /// Any other job here was killed, or has now lost.
    fn remove_other_areas(&self) {
        tidy(&self.area.files, || self.area.siblings()?.iter().try_for_each(Area::remove));
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.store.stop();
        self.area.give_up();
    }
}

pub(crate) struct Attempt {
    store: Store,
    finished: bool,
}

impl Attempt {
    pub(super) fn begin(dir: Key) -> Result<Attempt> {
        let above = dir.parent().parent();
        let output =
            if is_for_one_file(&dir) { above.parent().join(dir.parent().name())? } else { above };
        let area = Area::join(dir, output)?;
        Ok(Attempt { store: Store::new(area, Completion::ByDriver), finished: false })
    }

    pub(super) fn store(&self) -> Arc<dyn OutputStore> {
        Arc::new(self.store.clone())
    }

    pub(super) fn finish(mut self) -> Result<Vec<u8>> {
        let fields = |Uploaded { upload, parts }| (upload.name, upload.note, upload.id, parts);
        let mut receipt = Vec::new();
        Receipt::write(&self.store.close()?.into_iter().map(fields).collect(), &mut receipt)?;
        self.finished = true;
        Ok(receipt)
    }
}

impl Drop for Attempt {
    fn drop(&mut self) {
        if !self.finished {
            self.store.abort();
        }
    }
}

pub(crate) struct Scratch(Area);

impl Scratch {
    pub(super) fn create(parent: &Key) -> Result<Scratch> {
        Area::create(&parent.join(S3_SCRATCH)?, |dir| dir.join("files")).map(Scratch)
    }

    pub(super) fn location(&self) -> String {
        self.0.files.url().to_string_lossy().into_owned()
    }

    pub(super) fn store(files: Key) -> Result<Arc<dyn OutputStore>> {
        Ok(Arc::new(Store::new(Area::join(files.parent(), files)?, Completion::OnFinish)))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.0.give_up();
    }
}

/// Refuses a prefix that is an object's key, or holds anything but the names that are `allowed`.
fn check_unused(output: &Key, allowed: &[&str]) -> Result<()> {
    for entry in output.entries("") {
        if !allowed.contains(&entry?.key.name()) {
            return Err(taken(output));
        }
    }
    if output.has_visible_object()? { Err(taken(output)) } else { Ok(()) }
}

/// For an output that takes this very key, not being allowed to ask is an error.
fn check_no_object(output: &Key) -> Result<()> {
    output.find_object()?.map_or(Ok(()), |_| Err(taken(output)))
}

fn taken(output: &Key) -> Error {
    let message = "the output already exists; delete it, or choose another";
    Error::new(ErrorKind::OutputExists, message).at(output.place())
}

/// Cleans up once the job's outcome is settled, so a failure is only worth a warning.
fn tidy(place: &Key, remove: impl Fn() -> Result<()>) {
    if let Err(error) = remove().or_else(|_| remove()) {
        tracing::warn!(%error, "objects or uploads remain under {}", place.url().display());
    }
}

fn in_parallel<T: Sync>(items: &[T], request: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
    super::in_parallel(items, REQUESTS, 1, request)
}
