//! Sorting by a hand-written comparator, which needs decoded keys.

use std::cmp::Ordering;
use std::hint::select_unpredictable;
use std::sync::Arc;

use mr_io::key::KeyReader;
use mr_io::{SortKey, Writable};
use smallvec::{SmallVec, smallvec};

use super::entries::Entry;
use super::frame::{Frames, Record};
use super::layout::{KeyLayout, Scratch};
use super::range::{Bound, Edge, Indivisible};
use crate::memory::PagedVec;

/// A user's comparison of two keys.
pub(crate) trait KeyComparison<K: Writable>:
    for<'a> Fn(&K::At<'a>, &K::At<'a>) -> Ordering + Send + Sync
{
}

impl<K: Writable, F> KeyComparison<K> for F where
    F: for<'a> Fn(&K::At<'a>, &K::At<'a>) -> Ordering + Send + Sync
{
}

/// A [`KeyComparator`] with its types erased. Each call covers many records where it can, so that
/// a key is decoded once and the user's function is inlined.
pub(crate) trait Comparator: Send + Sync {
    /// Compares partitions, then keys.
    fn compare(&self, a: Record<'_>, b: Record<'_>) -> Ordering;

    /// The length of what follows the key's fields.
    fn value_len(&self, record: Record<'_>) -> usize;

    /// Sorts by partition, key and tag. Ties keep their order.
    fn sort<'a>(&self, entries: &mut [Entry<'a>], scratch: &mut PagedVec<Entry<'a>>);

    /// Sets each entry's word to whether its key differs from the one before.
    fn mark_changes(&self, entries: &mut [Entry<'_>]);

    /// Gives `found` the records, some at a time, and the number of bounds that each is not below.
    fn classify(&self, search: Search<'_>, found: &mut dyn FnMut(&[Record<'_>], &[u32]));
}

pub(crate) struct Search<'a> {
    pub(super) indivisible: Indivisible,
    pub(super) bounds: &'a [Bound],
    pub(super) records: Frames<'a>,
}

pub(crate) struct KeyComparator<K, F> {
    layout: KeyLayout,
    compare: Arc<F>,
    key: std::marker::PhantomData<fn(K)>,
}

/// A key, and what its user needs beside it: its partition, or its place before a sort.
struct Decoded<'a, K: SortKey> {
    key: K::At<'a>,
    label: u32,
}

/// Searches that take each step together, so that none waits for the one before it.
const SEARCHES: usize = 16;

impl<K: SortKey, F: KeyComparison<K>> KeyComparator<K, F> {
    pub fn erased<'j>(layout: KeyLayout, compare: &Arc<F>) -> Arc<dyn Comparator + 'j>
    where
        F: 'j,
    {
        Arc::new(KeyComparator { layout, compare: Arc::clone(compare), key: Default::default() })
    }

    #[inline(always)]
    fn decode<'a>(&self, record: Record<'a>, scratch: &'a mut [u8]) -> Decoded<'a, K> {
        let (key, rest) = record.split();
        let key = K::decode(&mut KeyReader::new(self.layout.sorted_bytes(key), rest, scratch));
        let key = key.expect("a key decodes from the bytes that it wrote");
        Decoded { key, label: self.layout.partition(record) as u32 }
    }

    /// Labels each key with its partition.
    #[inline(always)]
    fn decode_all<'a>(
        &self,
        records: impl Iterator<Item = Record<'a>> + Clone,
        scratch: &'a mut Scratch,
    ) -> Vec<Decoded<'a, K>> {
        // A key of a fixed width has no strings.
        let room = |record: Record<'_>| if K::WIDTH.is_some() { 0 } else { record.key().len() };
        let mut free = scratch.at_least(records.clone().map(room).sum());
        let decode =
            |record| self.decode(record, free.split_off_mut(..room(record)).unwrap_or_default());
        records.map(decode).collect()
    }

    #[inline(always)]
    fn order<'a>(&self, a: &Decoded<'a, K>, b: &Decoded<'a, K>) -> Ordering {
        a.label.cmp(&b.label).then_with(|| (self.compare)(&a.key, &b.key))
    }

    /// For each key, the number of `bounds` that are not above it.
    #[inline(always)]
    fn search<'a>(
        bounds: &[Decoded<'a, K>],
        keys: &[Decoded<'a, K>],
        is_below: impl Fn(&Decoded<'a, K>, &Decoded<'a, K>) -> bool,
    ) -> [usize; SEARCHES] {
        let mut places = [0; SEARCHES];
        let mut len = bounds.len() + 1;
        while len > 1 {
            let half = len / 2;
            let probed = &bounds[half - 1..];
            for (place, key) in places.iter_mut().zip(keys) {
                *place += select_unpredictable(is_below(key, &probed[*place]), 0, half);
            }
            len -= half;
        }
        places
    }
}

impl<K: SortKey, F: KeyComparison<K>> Comparator for KeyComparator<K, F> {
    fn compare(&self, a: Record<'_>, b: Record<'_>) -> Ordering {
        let mut scratch: SmallVec<[u8; 128]> = smallvec![0; a.key().len() + b.key().len()];
        let (for_a, for_b) = scratch.split_at_mut(a.key().len());
        self.order(&self.decode(a, for_a), &self.decode(b, for_b))
    }

    fn value_len(&self, record: Record<'_>) -> usize {
        if !K::HAS_UNSORTED {
            return record.split().1.len();
        }
        let mut scratch = Scratch::default();
        self.layout
            .decode::<K>(record.split(), &mut scratch)
            .map_or(0, |(_, value)| value.rest().len())
    }

    fn sort<'a>(&self, entries: &mut [Entry<'a>], unsorted: &mut PagedVec<Entry<'a>>) {
        let layout = self.layout;
        if !layout.is_bare() {
            entries.sort_by_key(|Entry { record, .. }| {
                (layout.partition(*record), layout.tag(record.key()))
            });
        }
        let mut scratch = Scratch::default();
        for partition in
            entries.chunk_by_mut(|a, b| layout.partition(a.record) == layout.partition(b.record))
        {
            unsorted.clear();
            unsorted.extend_from_slice(partition);
            let mut keys = self.decode_all(unsorted.iter().map(|entry| entry.record), &mut scratch);
            keys.iter_mut().zip(0..).for_each(|(key, place)| key.label = place);
            keys.sort_by(|a, b| (self.compare)(&a.key, &b.key));
            for (entry, key) in partition.iter_mut().zip(&keys) {
                *entry = unsorted[key.label as usize];
            }
        }
    }

    fn mark_changes(&self, entries: &mut [Entry<'_>]) {
        let mut scratch = Scratch::default();
        let keys = self.decode_all(entries.iter().map(|entry| entry.record), &mut scratch);
        let Some((first, others)) = entries.split_first_mut() else { return };
        first.word = 1;
        for (entry, [a, b]) in others.iter_mut().zip(keys.array_windows()) {
            entry.word = self.order(a, b).is_ne().into();
        }
    }

    fn classify(&self, search: Search<'_>, found: &mut dyn FnMut(&[Record<'_>], &[u32])) {
        let Search { indivisible, bounds, mut records } = search;
        // The bounds are decoded again for each group of records, since keys that are compared
        // must borrow for the same lifetime.
        let at_once = 16 * bounds.len().max(16);
        let (mut scratch, mut group, mut ranges) = (Scratch::default(), Vec::new(), Vec::new());
        while !records.remaining().is_empty() {
            group.clear();
            group.extend(bounds.iter().map(|bound| bound.record.get()));
            group.extend(records.by_ref().take(at_once));
            let decoded = self.decode_all(group.iter().copied(), &mut scratch);
            let (bound_keys, keys) = decoded.split_at(bounds.len());
            let tag = |index: usize| self.layout.tag(group[index].key());
            let is_past = |index: usize, bound: usize| {
                let (key, bound_key, edge) = (&decoded[index], &decoded[bound], bounds[bound].edge);
                match (self.order(key, bound_key), edge, indivisible) {
                    (_, Edge::Group, Indivisible::Partitions) => key.label >= bound_key.label,
                    (Ordering::Equal, Edge::Before, _) => tag(index) >= tag(bound),
                    (Ordering::Equal, Edge::After, _) => tag(index) > tag(bound),
                    (order, ..) => order.is_ge(),
                }
            };
            ranges.clear();
            for keys in keys.chunks(SEARCHES) {
                let places = if self.layout.is_partitioned() {
                    Self::search(bound_keys, keys, |a, b| self.order(a, b).is_lt())
                } else {
                    Self::search(bound_keys, keys, |a, b| (self.compare)(&a.key, &b.key).is_lt())
                };
                // A bound lies at its key, or just beside it.
                for &(mut place) in &places[..keys.len()] {
                    let index = bounds.len() + ranges.len();
                    while place > 0 && !is_past(index, place - 1) {
                        place -= 1;
                    }
                    while place < bounds.len() && is_past(index, place) {
                        place += 1;
                    }
                    ranges.push(place as u32);
                }
            }
            found(&group[bounds.len()..], &ranges);
        }
    }
}
