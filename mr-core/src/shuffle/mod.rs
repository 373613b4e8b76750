//! Sorts records as bytes, in any amount, and hands them out one key range at a time.
//!
//! A [`Collector`] on each thread gathers records into chunks. If all of them fit, the chunks are
//! *distributed* into key ranges small enough for the L2 cache (`memory`). If not, each load is
//! sorted in that way and spilled as a run, and ranges are read back across the runs (`disk`).
//! Either way a [`Feed`] sorts a range just before it is used, and a [`Cursor`] walks through them.

mod bound;
mod collector;
mod comparator;
mod cursor;
mod disk;
#[cfg(feature = "spark")]
mod exchange;
mod feed;
mod frame;
mod layout;
mod memory;
mod order;
mod radix;
mod shared;
mod sorted;

pub(crate) use collector::{Collected, Collector};
pub(crate) use comparator::{Comparator, KeyComparator};
pub(crate) use cursor::{Cursor, Position};
#[cfg(feature = "spark")]
pub(crate) use exchange::{Cuts, Incoming};
pub(crate) use feed::{Feed, GroupMarker};
pub(crate) use frame::{Entry, Record};
pub(crate) use layout::{KeyLayout, Scratch, Tag};
pub(crate) use order::{Order, Units};
pub(crate) use shared::Shuffle;
pub(crate) use sorted::Sorted;
