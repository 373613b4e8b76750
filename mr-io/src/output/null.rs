//! No files at all.

use super::{OutputFormat, RecordWriter, TaskOutput};
use crate::{Error, ErrorKind, Result, Writable};

/// Writes no part files, for a job that emits only to other outputs, such as Hive directories.
///
/// Unlike Hadoop's `NullOutputFormat` it drops nothing: a record for it fails the job.
#[derive(Clone, Copy, Debug, Default)]
pub struct NullOutput;

impl<K: Writable, V: Writable> OutputFormat<K, V> for NullOutput {
    fn open(&self, _: TaskOutput) -> Result<impl RecordWriter<K, V>> {
        Ok(NullOutput)
    }
}

impl<K: Writable, V: Writable> RecordWriter<K, V> for NullOutput {
    fn write(&mut self, _: &K::At<'_>, _: &V::At<'_>) -> Result<()> {
        Err(Error::new(
            ErrorKind::UserCode,
            "a record was emitted to `NullOutput`, which takes none",
        ))
    }
}
