//! How records compare: as raw bytes, or through a hand-written comparator.

use std::cmp::Ordering;
use std::sync::Arc;

use super::comparator::Comparator;
use super::entries::Entry;
use super::frame::{OwnedRecord, Record};
use super::layout::KeyLayout;
use super::radix;
use super::range::{Bound, Bounds, Edge, Indivisible, Shared, common_prefix};
use crate::memory::PagedVec;

#[derive(Clone)]
pub(crate) struct Order<'j> {
    pub layout: KeyLayout,
    pub indivisible: Indivisible,
    pub comparator: Option<Arc<dyn Comparator + 'j>>,
}

impl Order<'_> {
    #[inline]
    pub(super) fn compare(&self, a: Record<'_>, b: Record<'_>) -> Ordering {
        match &self.comparator {
            None => a.key().cmp(b.key()),
            Some(comparator) => (comparator.compare(a, b))
                .then_with(|| self.layout.tag(a.key()).cmp(self.layout.tag(b.key()))),
        }
    }

    pub(super) fn compare_groups(&self, a: Record<'_>, b: Record<'_>) -> Ordering {
        match (&self.comparator, self.indivisible) {
            (Some(comparator), Indivisible::Groups(_)) => comparator.compare(a, b),
            _ => self.group_bytes(a).cmp(self.group_bytes(b)),
        }
    }

    /// Whether `record` sorts before the bound that `key` and `edge` make.
    pub fn is_below(&self, record: Record<'_>, key: Record<'_>, edge: Edge) -> bool {
        match edge {
            Edge::Group => self.compare_groups(record, key).is_lt(),
            Edge::Before => self.compare(record, key).is_lt(),
            Edge::After => self.compare(record, key).is_le(),
        }
    }

    /// The front of a frame that comparisons read.
    pub fn compared_part<'a>(&self, record: Record<'a>) -> &'a [u8] {
        let frame = record.frame();
        let unread = match &self.comparator {
            Some(comparator) => comparator.value_len(record),
            None => record.split().1.len(),
        };
        &frame[..frame.len() - unread]
    }

    pub(super) fn bound(&self, record: Record<'_>, edge: Edge) -> Bound {
        Bound { record: OwnedRecord::from_front(self.compared_part(record)), edge, len: usize::MAX }
    }

    pub(super) fn bounds(&self, lower: Option<Bound>, upper: Option<Bound>) -> Bounds {
        let shared =
            lower.as_ref().zip(upper.as_ref()).map_or(Shared::Prefix(0), |(lower, upper)| {
                let is_one_key = lower.edge != Edge::Group
                    && upper.edge != Edge::Group
                    && self.compare(lower.record.get(), upper.record.get()).is_eq();
                match is_one_key {
                    true => Shared::WholeKey,
                    false => Shared::Prefix(common_prefix(
                        self.bound_bytes(lower),
                        self.bound_bytes(upper),
                    )),
                }
            });
        Bounds { lower, upper, shared }
    }

    /// The bytes of a bound's key that place it.
    pub(super) fn bound_bytes<'b>(&self, bound: &'b Bound) -> &'b [u8] {
        let record = bound.record.get();
        let bytes = if bound.edge == Edge::Group { self.group_bytes(record) } else { record.key() };
        &bytes[..bound.len.min(bytes.len())]
    }

    /// Sorts entries whose words hold their keys from the shared prefix on. Ties keep their order.
    pub(super) fn sort<'a>(
        &self,
        entries: &mut [Entry<'a>],
        scratch: &mut PagedVec<Entry<'a>>,
        shared: Shared,
    ) {
        match (shared, &self.comparator) {
            (Shared::WholeKey, _) => {}
            (Shared::Prefix(depth), None) => radix::sort(entries, scratch, depth),
            (Shared::Prefix(_), Some(comparator)) => comparator.sort(entries, scratch),
        }
    }

    fn group_bytes<'a>(&self, record: Record<'a>) -> &'a [u8] {
        let key = record.key();
        match self.indivisible {
            Indivisible::Groups(group_len) => &key[..group_len(self.layout, key).min(key.len())],
            Indivisible::Partitions => &key[..self.layout.partition_len()],
        }
    }
}
