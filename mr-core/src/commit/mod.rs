//! Publishes a job's output whole or not at all, by a rename or on S3.

mod manifest;
mod partitions;
mod rename;
#[cfg(feature = "s3")]
mod s3;
mod scratch;

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mr_io::location::{Location, SUCCESS};
use mr_io::output::OutputStore;
use mr_io::serial::untimed;
use mr_io::{Error, ErrorKind, Place, Result};
use rayon::prelude::*;

use self::manifest::is_manifest_file;
pub(crate) use self::rename::CheckpointDir;
#[cfg(all(feature = "pipe", unix))]
pub(crate) use self::scratch::PrivateScratch;
pub(crate) use self::scratch::SharedScratch;

/// An output that is being written. Dropping it removes everything that was not published.
pub(crate) enum Staging {
    Rename(Box<rename::Staging>),
    #[cfg(feature = "s3")]
    S3(s3::Staging),
}

/// The files of one try at a task, in another process. They count only if the driver adopts
/// them, and dropping it unfinished removes them.
pub(crate) enum Attempt {
    Rename(rename::Attempt),
    #[cfg(feature = "s3")]
    S3(s3::Attempt),
}

/// How a path is committed to.
enum Storage {
    Rename(rename::Fs, PathBuf),
    #[cfg(feature = "s3")]
    S3(mr_io::s3::Key),
}

impl Storage {
    fn of(path: impl AsRef<Path>) -> Result<Storage> {
        Ok(match Location::parse(path.as_ref())? {
            Location::Local(path) => Storage::Rename(&rename::Local, path),
            #[cfg(feature = "hdfs")]
            Location::Hdfs(path) => Storage::Rename(&rename::Hdfs, path.url().to_owned()),
            #[cfg(feature = "s3")]
            Location::S3(key) => Storage::S3(key),
        })
    }
}

/// Evaluates `$call` on whichever storage `$value` is for.
macro_rules! on_storage {
    ($value:expr, |$inner:ident| $call:expr) => {
        match $value {
            Self::Rename($inner) => $call,
            #[cfg(feature = "s3")]
            Self::S3($inner) => $call,
        }
    };
}

impl Staging {
    /// Checks that `output` can be written without harm to `inputs` or to anyone's files.
    pub(crate) fn begin(output: &Path, overwrite: bool, inputs: &[&Path]) -> Result<Staging> {
        match Storage::of(output)? {
            Storage::Rename(fs, path) => {
                Ok(Self::Rename(Box::new(rename::Staging::begin(fs, &path, overwrite, inputs)?)))
            }
            #[cfg(feature = "s3")]
            Storage::S3(key) => s3::Staging::begin(key, overwrite).map(Self::S3),
        }
    }

    /// The same for a checkpoint's stage, which only this user may read.
    pub(crate) fn begin_private(
        output: &Path,
        overwrite: bool,
        inputs: &[&Path],
    ) -> Result<Staging> {
        let staging = Self::begin(output, overwrite, inputs)?;
        match &staging {
            Self::Rename(staging) => staging.keep_private(),
            // No checkpoint is kept there.
            #[cfg(feature = "s3")]
            Self::S3(_) => {}
        }
        Ok(staging)
    }

    /// The same for an output that is the one file that the job writes.
    pub(crate) fn begin_file(output: &Path, overwrite: bool, inputs: &[&Path]) -> Result<Staging> {
        if output.as_os_str().as_encoded_bytes().ends_with(b"/") {
            let error = Error::new(ErrorKind::Config, "this names a directory, not a file");
            return Err(error.at(Place::File(output.to_owned())));
        }
        match Storage::of(output)? {
            Storage::Rename(fs, path) => {
                let staging = rename::Staging::begin_file(fs, &path, overwrite, inputs)?;
                Ok(Self::Rename(Box::new(staging)))
            }
            #[cfg(feature = "s3")]
            Storage::S3(key) => s3::Staging::begin_file(key, overwrite).map(Self::S3),
        }
    }

    /// The same for partitions that are added to a `table`, or replace those of their names there.
    pub(crate) fn begin_partitions(table: &Path, inputs: &[&Path]) -> Result<Staging> {
        match Storage::of(table)? {
            Storage::Rename(fs, path) => {
                Ok(Self::Rename(Box::new(rename::Staging::begin_partitions(fs, &path, inputs)?)))
            }
            #[cfg(feature = "s3")]
            Storage::S3(key) => s3::Staging::begin_partitions(key).map(Self::S3),
        }
    }

    /// Where formats create the output's files.
    pub(crate) fn store(&self) -> Arc<dyn OutputStore> {
        on_storage!(self, |staging| staging.store())
    }

    /// A local directory for unnamed files, on the output's file system if it has one.
    pub(crate) fn dir(&self) -> &Path {
        on_storage!(self, |staging| staging.dir())
    }

    /// Lets the processes of a cluster write here, and returns a place for their scratch.
    pub(crate) fn share(&self) -> Result<PathBuf> {
        on_storage!(self, |staging| staging.share())
    }

    /// What [`Attempt::begin`] needs in order to find this staging area from another process.
    pub(crate) fn location(&self) -> String {
        on_storage!(self, |staging| staging.location())
    }

    /// Adds the files of the attempt that gave this `receipt` to the output.
    pub(crate) fn adopt(&self, receipt: &[u8]) -> Result<()> {
        on_storage!(self, |staging| staging.adopt(receipt))
    }

    /// Makes the output appear, durably. After an error, what was there before is still there.
    /// `last_check` may call it off, after the slow part and just before the output appears.
    pub(crate) fn publish(self, last_check: &dyn Fn() -> Result<()>) -> Result<()> {
        on_storage!(self, |staging| staging.publish(last_check))
    }
}

impl Attempt {
    /// Starts an attempt in the staging area at `location`, under a `name` that no other has.
    pub(crate) fn begin(location: &str, name: &str) -> Result<Attempt> {
        match Storage::of(location)? {
            Storage::Rename(fs, path) => rename::Attempt::begin(fs, &path, name).map(Self::Rename),
            #[cfg(feature = "s3")]
            Storage::S3(key) => s3::Attempt::begin(key).map(Self::S3),
        }
    }

    /// Where formats create the attempt's files.
    pub(crate) fn store(&self) -> Arc<dyn OutputStore> {
        on_storage!(self, |attempt| attempt.store())
    }

    /// Makes the files durable, and returns the receipt by which the driver can adopt them.
    pub(crate) fn finish(self) -> Result<Vec<u8>> {
        on_storage!(self, |attempt| attempt.finish())
    }
}

/// Removes what this process has staged, for an exit that runs no destructors. No job may be
/// publishing, now or later.
#[cfg(feature = "cli")]
pub(crate) fn abandon_all() {
    rename::abandon_all();
    #[cfg(feature = "s3")]
    s3::abandon_all();
}

/// Refuses the names in an output that no format may take.
fn check_name(name: &str) -> Result<()> {
    let top = name.split('/').next().unwrap_or(name);
    if [SUCCESS, S3_STAGING, S3_SCRATCH].contains(&top) || is_manifest_file(top.as_bytes()) {
        let message = format!("the name {top:?} is reserved in the output; choose another");
        return Err(Error::new(ErrorKind::UserCode, message));
    }
    Ok(())
}

/// The file of an output that is to be one file.
fn only_file<T>(files: Vec<T>) -> Result<T> {
    let [file] = files.try_into().map_err(|files: Vec<T>| {
        let message = format!("the output is to be one file, but the job wrote {}", files.len());
        Error::new(ErrorKind::Config, message)
    })?;
    Ok(file)
}

/// Directories on S3 that hold a directory for each running job.
const S3_STAGING: &str = "_mr-staging";
const S3_SCRATCH: &str = "_mr-scratch";

/// 128 bits, from keys that the operating system chose at random.
fn unique_name() -> String {
    let random = RandomState::new();
    format!("{:016x}{:016x}", random.hash_one(0), random.hash_one(1))
}

/// Shares slow calls among up to `threads`, each of which takes at least `least_share` items.
fn in_parallel<T: Sync>(
    items: &[T],
    threads: usize,
    least_share: usize,
    call: impl Fn(&T) -> Result<()> + Sync,
) -> Result<()> {
    match threads.min(items.len().div_ceil(least_share)) {
        0 | 1 => items.iter().try_for_each(call),
        threads => untimed(|| {
            crate::os::thread_pool(threads, || {})?.install(|| items.par_iter().try_for_each(&call))
        }),
    }
}
