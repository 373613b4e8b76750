//! Records that do not fit in memory: sorted runs in the block store, and their merge.

mod codec;
mod dictionary;
mod files;
mod index;
mod live;
mod mapped;
mod merge;
mod writer;

#[cfg(feature = "table-files")]
pub(crate) use codec::Compressor;
pub(super) use dictionary::{Dictionary, LONG_STRING};
#[cfg(feature = "table-files")]
pub(crate) use files::Block;
pub(crate) use files::SpillFiles;
pub(super) use index::Run;
pub(crate) use live::Supplier;
pub(super) use live::{LiveRun, Stock};
pub(crate) use mapped::MappedBatch;
pub(super) use merge::{Merge, MergeSpan};
pub(super) use writer::{RunWriter, WriteBuffers};
