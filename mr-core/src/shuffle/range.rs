//! Key ranges, and the bounds between them.

use super::entries::Entry;
use super::frame::OwnedRecord;
use super::layout::KeyLayout;

/// What a record costs beyond its frame while its range is sorted: an entry, and one of scratch.
pub(super) const ENTRY_COST: usize = 2 * size_of::<Entry<'_>>();

/// The sorted records that one thread must see whole.
#[derive(Clone, Copy)]
pub(crate) enum Indivisible {
    /// A group: the function gives the length of its part of a key.
    Groups(fn(KeyLayout, &[u8]) -> usize),
    Partitions,
}

/// Where a bound lies, relative to its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Edge {
    /// Before all that is [`Indivisible`] from the key, so threads can part here.
    Group,
    /// Before all records with the key.
    Before,
    /// After all of them.
    After,
}

#[derive(Clone)]
pub(super) struct Bound {
    pub record: OwnedRecord,
    pub edge: Edge,
    /// Of a raw key, no more than this many bytes place the bound.
    pub len: usize,
}

/// What the bounds of a range tell about the records between them.
#[derive(Clone, Copy)]
pub(super) enum Shared {
    /// All keys are equal, so input order is sorted order.
    WholeKey,
    /// All keys start with the same bytes, this many.
    Prefix(usize),
}

/// The records from `lower` up to `upper`. `None` is no bound.
pub(super) struct Bounds {
    pub lower: Option<Bound>,
    pub upper: Option<Bound>,
    pub shared: Shared,
}

impl Bounds {
    /// The number of leading key bytes that its sort can skip.
    pub fn depth(&self) -> usize {
        if let Shared::Prefix(depth) = self.shared { depth } else { 0 }
    }
}

/// The number of leading bytes that agree.
pub(super) fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}
