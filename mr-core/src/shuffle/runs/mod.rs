//! Records that do not fit in memory: sorted runs in the block store, and their merge.

mod index;
mod merge;
mod writer;

pub(super) use index::Run;
pub(super) use merge::{Merge, MergeSpan};
pub(super) use writer::RunWriter;
