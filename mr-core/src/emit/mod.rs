//! What mappers and reducers emit through, and where it goes if not to the main output's files.

mod emitter;
mod encode;
mod file_name;
mod named;
mod named_files;
mod task;

pub use emitter::{Emitter, Outcome};
pub(crate) use encode::{KeyEncoder, Partitioner, PlainSink, ShuffleSink};
pub use named::{FilePerKey, NamedOutput, PartitionedOutput};
pub(crate) use named_files::{NEEDS_DIRECTORY, NamedFile, Output, REJECTS};
pub(crate) use task::{Context, TaskState};
