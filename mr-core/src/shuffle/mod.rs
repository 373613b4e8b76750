//! Sorts records as bytes, in any amount, and hands them out one key range at a time.
//!
//! A [`Collector`] on each thread gathers records into chunks. If all of them fit, the chunks are
//! distributed into key ranges small enough for the L2 cache (`buffer`). Whenever the pool is full,
//! all threads sort the chunks in that way and spill them as one run, and in the end ranges are
//! read back across the runs (`runs`), of which a sorted file is one as it lies.
//! Either way a [`Feed`] sorts a range just before it is used,
//! and a [`Cursor`] walks through them.

mod buffer;
mod collector;
mod comparator;
mod cursor;
mod entries;
mod feed;
mod finish;
mod frame;
mod layout;
mod learning;
mod order;
mod radix;
mod range;
mod read_ahead;
mod runs;
mod shared;
mod sorted;

pub(crate) use collector::Collector;
pub(crate) use comparator::{Comparator, KeyComparator};
pub(crate) use cursor::{Cursor, Helpers, Position};
pub(crate) use entries::Entry;
pub(crate) use feed::{Feed, GroupMarker};
pub(crate) use finish::{LiveFiles, LiveRoom, Readers};
pub(crate) use frame::{OwnedRecord, Record};
pub(crate) use layout::{KeyLayout, Scratch, Tag};
pub(crate) use order::Order;
pub(crate) use range::{Edge, Indivisible};
pub(crate) use read_ahead::ReadAhead;
#[cfg(feature = "table-files")]
pub(crate) use runs::{Block, Compressor, SpillFiles};
pub(crate) use runs::{MappedBatch, Supplier};
pub(crate) use shared::{Shuffle, Shuffles};
pub(crate) use sorted::Sorted;
