//! A hash table on keys as bytes, for the combiner and for side tables.
//!
//! Such a table is bound by cache misses. So a short key is stored in its slot, beside its state,
//! and keys wait in a [`Pending`] batch while their slots are fetched.
//!
//! The table knows a key by its *name*: a string's own bytes, or any other key's sorted bytes.

mod pending;

pub(crate) use pending::{Lookup, PROBE_BATCH, Pending};

use std::hash::BuildHasher;
use std::hint::select_unpredictable;

use foldhash::fast::RandomState;
use mr_io::key::KeyReader;
use mr_io::scan::load_short;
use mr_io::{Result, SortKey};

use self::pending::bits;
use crate::memory::{PagedVec, Pages, extend};
use crate::prefetch::prefetch;

const LONGEST_INLINE: usize = 15;
const LONG_MARK: u64 = 0xFF << 56;

pub(crate) struct KeyTable<S> {
    slots: PagedVec<Slot<S>>,
    len: usize,
    /// Each name that is not inline, after its length as four bytes.
    long_names: PagedVec<u8>,
    hasher: RandomState,
    /// Random, so that no input can be made to collide.
    seeds: [u64; 2],
    /// The leading bits of a hash that all keys share, in a shard of a larger table.
    shard_bits: u32,
}

/// An inline key is its bytes, zeros, and its length plus one. A long key is its hash, and its
/// offset in `long_names` under [`LONG_MARK`]. An empty slot is all zeros.
#[derive(Default)]
struct Slot<S> {
    head: u64,
    tail: u64,
    state: S,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Probe {
    head: u64,
    tail: u64,
    pub hash: u64,
}

impl Probe {
    /// The probe of a name that fits a slot, as yet with no hash.
    #[inline(always)]
    fn inline(name: &[u8]) -> Option<Probe> {
        if name.len() > LONGEST_INLINE {
            return None;
        }
        let [head, tail] = load_short(name);
        Some(Probe { head, tail: tail | (name.len() as u64 + 1) << 56, hash: 0 })
    }

    #[inline(always)]
    fn is_long(&self) -> bool {
        self.tail == LONG_MARK
    }

    /// Lends the key's name, which is `long_name` unless the probe holds it.
    #[inline(always)]
    pub fn with_name<T>(&self, long_name: &[u8], take: impl FnOnce(&[u8]) -> T) -> T {
        if self.is_long() { take(long_name) } else { with_inline(self.head, self.tail, take) }
    }
}

/// The name of `key`, which may be put in `buffer`.
#[inline(always)]
pub(crate) fn name_of<'n, K: SortKey>(
    key: &'n K::At<'_>,
    buffer: &'n mut Vec<u8>,
) -> Result<&'n [u8]> {
    if K::IS_STRING {
        return Ok(K::content(key));
    }
    buffer.clear();
    K::encode_sorted(key, buffer)?;
    Ok(buffer)
}

/// Appends the sorted bytes of the key with this name.
#[inline(always)]
pub(crate) fn encode_named<K: SortKey>(name: &[u8], out: &mut Vec<u8>) -> Result<()> {
    if K::IS_STRING {
        return <&[u8]>::encode_sorted(&name, out);
    }
    out.extend_from_slice(name);
    Ok(())
}

/// Lends the key with this name.
pub(crate) fn decode_named<'b, K: SortKey>(
    name: &[u8],
    buffer: &'b mut Vec<u8>,
) -> Result<K::At<'b>> {
    buffer.clear();
    encode_named::<K>(name, buffer)?;
    let len = buffer.len();
    buffer.resize(2 * len, 0);
    let (sorted, scratch) = buffer.split_at_mut(len);
    K::decode(&mut KeyReader::new(sorted, &[], scratch))
}

impl<S: Default> KeyTable<S> {
    pub const SLOT_SIZE: usize = size_of::<Slot<S>>();

    pub fn new() -> Self {
        let hasher = RandomState::default();
        let seeds = [0, 1].map(|seed: u8| hasher.hash_one(seed));
        Self::empty(hasher, seeds, 0)
    }

    /// An empty table that takes the same probes, and keys that share `shard_bits` of their hash.
    pub fn sibling<T: Default>(&self, shard_bits: u32) -> KeyTable<T> {
        KeyTable::empty(self.hasher.clone(), self.seeds, shard_bits)
    }

    fn empty(hasher: RandomState, seeds: [u64; 2], shard_bits: u32) -> Self {
        let (mut slots, long_names) = (PagedVec::new_in(Pages), PagedVec::new_in(Pages));
        slots.resize_with(2 * PROBE_BATCH, Slot::default);
        KeyTable { slots, len: 0, long_names, hasher, seeds, shard_bits }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn slots(&self) -> usize {
        self.slots.len()
    }

    pub fn memory(&self) -> usize {
        self.slots.len() * Self::SLOT_SIZE + self.long_names.len()
    }

    /// Whether `more` keys fit without long searches.
    pub fn has_room_for(&self, more: usize) -> bool {
        (self.len + more) * 8 <= self.slots.len() * 5
    }

    #[inline(always)]
    pub fn probe(&self, name: &[u8]) -> Probe {
        match Probe::inline(name) {
            Some(probe) => Probe { hash: inline_hash(self.seeds, probe.head, probe.tail), ..probe },
            None => self.probe_long(name),
        }
    }

    #[inline]
    fn probe_long(&self, name: &[u8]) -> Probe {
        let hash = self.hasher.hash_one(name);
        Probe { head: hash, tail: LONG_MARK, hash }
    }

    #[inline(always)]
    fn fetch_slot(&self, probe: &Probe) {
        // The slot may straddle two cache lines, and its neighbour is often needed too.
        let home = self.slots.as_ptr().wrapping_add(self.home(probe.hash));
        prefetch(home);
        if Self::SLOT_SIZE > 32 {
            prefetch(home.wrapping_add(1));
        }
        prefetch(home.wrapping_add(2).wrapping_byte_sub(1));
    }

    /// Asks for the slots after those of [`Self::fetch_slot`], where most other searches end.
    #[inline(always)]
    fn fetch_far(&self, probe: &Probe) {
        let far = self.slots.as_ptr().wrapping_add(self.home(probe.hash) + 2).cast::<u8>();
        (0..3).for_each(|line| prefetch(far.wrapping_add(32 + 64 * line)));
    }

    /// Asks for the name that a long key will most likely be compared with.
    #[inline(always)]
    fn fetch_long_name(&self, probe: &Probe) {
        let home = self.home(probe.hash);
        let likely =
            select_unpredictable(self.slots[home].head == probe.head, home, self.after(home));
        let offset = (self.slots[likely].tail & !LONG_MARK) as usize;
        let name = self.long_names.as_ptr().wrapping_add(offset);
        prefetch(name);
        prefetch(name.wrapping_add(48));
    }

    #[inline(always)]
    pub fn get(&self, probe: &Probe, long_name: &[u8]) -> Option<&S> {
        let (index, found) = self.find(probe, long_name);
        found.then(|| &self.slots[index].state)
    }

    /// The key's state, and whether the key is new. The table must have room for it.
    #[inline(always)]
    pub fn entry(&mut self, probe: &Probe, long_name: &[u8]) -> (&mut S, bool) {
        let (index, found) = self.find(probe, long_name);
        let slot = &mut self.slots[index];
        if !found {
            (slot.head, slot.tail) = (probe.head, probe.tail);
            if probe.is_long() {
                slot.tail |= self.long_names.len() as u64;
                extend(&mut self.long_names, &(long_name.len() as u32).to_le_bytes());
                extend(&mut self.long_names, long_name);
            }
            self.len += 1;
        }
        (&mut slot.state, !found)
    }

    /// Spreads the keys out in place. For a moment the old slots are held twice.
    pub fn grow_to(&mut self, count: usize) {
        let old_count = self.slots.len();
        self.slots.reserve_exact(count - old_count);
        self.slots.resize_with(count, Slot::default);
        // From the top down, a key's new place is among the slots that were emptied already. The
        // few for which it is not wait until all are.
        let mut late = Vec::new();
        for start in (0..old_count).step_by(64).rev() {
            for below in bits(self.used(start..old_count).reverse_bits()) {
                let from = start + 63 - below;
                let slot = std::mem::take(&mut self.slots[from]);
                let home = self.home(self.hash_of(&slot));
                let above = if home >= from { &mut self.slots[home..] } else { &mut [] };
                match above.iter_mut().find(|place| place.tail == 0) {
                    Some(place) => *place = slot,
                    None => late.push(slot),
                }
            }
        }
        for slot in late {
            let mut index = self.home(self.hash_of(&slot));
            while self.slots[index].tail != 0 {
                index = self.after(index);
            }
            self.slots[index] = slot;
        }
    }

    /// A bit for each of the first 64 of `slots` that is used. A branch on each would be a coin toss.
    #[inline(always)]
    fn used(&self, slots: std::ops::Range<usize>) -> u64 {
        let block = &self.slots[slots.start..slots.end.min(slots.start + 64)];
        block.iter().rfold(0, |used, slot| used << 1 | u64::from(slot.tail != 0))
    }

    #[inline(always)]
    fn hash_of(&self, slot: &Slot<S>) -> u64 {
        select_unpredictable(
            slot.tail >= LONG_MARK,
            slot.head,
            inline_hash(self.seeds, slot.head, slot.tail),
        )
    }

    /// Empties the names and states into `take`, in no particular order.
    pub fn drain<E>(&mut self, mut take: impl FnMut(&[u8], S) -> Result<(), E>) -> Result<(), E> {
        if std::mem::take(&mut self.len) > 0 {
            for start in (0..self.slots.len()).step_by(64) {
                for index in bits(self.used(start..self.slots.len())) {
                    let Slot { head, tail, state } = std::mem::take(&mut self.slots[start + index]);
                    with_name(&self.long_names, head, tail, |name| take(name, state))?;
                }
            }
        }
        self.long_names = PagedVec::new_in(Pages);
        Ok(())
    }

    /// Each name with its state, in no particular order.
    pub fn for_each(&self, mut visit: impl FnMut(&[u8], &S) -> Result<()>) -> Result<()> {
        let mut used = self.slots.iter().filter(|slot| slot.tail != 0);
        used.try_for_each(|it| {
            with_name(&self.long_names, it.head, it.tail, |name| visit(name, &it.state))
        })
    }

    #[inline(always)]
    pub fn state(&self, slot: usize) -> &S {
        &self.slots[slot].state
    }

    #[inline(always)]
    pub fn state_mut(&mut self, slot: usize) -> &mut S {
        &mut self.slots[slot].state
    }

    /// The slot of an inline key if that is its home or the next, and whether it is. It takes no
    /// branch: one collision is too common to predict.
    #[inline(always)]
    fn near_home(&self, probe: &Probe) -> (usize, bool) {
        let holds = |slot: &Slot<S>| (slot.head ^ probe.head) | (slot.tail ^ probe.tail) == 0;
        let home = self.home(probe.hash);
        let is_taken = !holds(&self.slots[home]) & (self.slots[home].tail != 0);
        let index = select_unpredictable(is_taken, self.after(home), home);
        (index, holds(&self.slots[index]))
    }

    #[inline(always)]
    fn find(&self, probe: &Probe, long_name: &[u8]) -> (usize, bool) {
        if probe.is_long() {
            return self.find_long(self.home(probe.hash), probe.head, long_name);
        }
        let (mut index, mut is_found) = self.near_home(probe);
        while !is_found && self.slots[index].tail != 0 {
            index = self.after(index);
            is_found = (self.slots[index].head, self.slots[index].tail) == (probe.head, probe.tail);
        }
        (index, is_found)
    }

    #[inline(never)]
    fn find_long(&self, mut index: usize, hash: u64, name: &[u8]) -> (usize, bool) {
        loop {
            let Slot { head, tail, .. } = self.slots[index];
            if tail == 0
                || (head == hash
                    && tail >= LONG_MARK
                    && long_name_at(&self.long_names, tail) == name)
            {
                return (index, tail != 0);
            }
            index = self.after(index);
        }
    }

    /// Scales the hash rather than masking it: any size works, and growing writes in order.
    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        ((u128::from(hash << self.shard_bits) * self.slots.len() as u128) >> 64) as usize
    }

    #[inline(always)]
    fn after(&self, index: usize) -> usize {
        if index + 1 == self.slots.len() { 0 } else { index + 1 }
    }
}

#[inline(always)]
fn with_name<T>(long_names: &[u8], head: u64, tail: u64, take: impl FnOnce(&[u8]) -> T) -> T {
    if tail >= LONG_MARK {
        take(long_name_at(long_names, tail))
    } else {
        with_inline(head, tail, take)
    }
}

#[inline(always)]
fn with_inline<T>(head: u64, tail: u64, take: impl FnOnce(&[u8]) -> T) -> T {
    let bytes = (u128::from(tail) << 64 | u128::from(head)).to_le_bytes();
    take(&bytes[..usize::from(bytes[LONGEST_INLINE]) - 1])
}

#[inline(always)]
fn inline_hash(seeds: [u64; 2], head: u64, tail: u64) -> u64 {
    let product = u128::from(head ^ seeds[0]) * u128::from(tail ^ seeds[1]);
    (product as u64 ^ (product >> 64) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15)
}

#[inline]
fn long_name_at(long_names: &[u8], tail: u64) -> &[u8] {
    let (len, rest) = long_names[(tail & !LONG_MARK) as usize..].split_at(4);
    &rest[..u32::from_le_bytes([len[0], len[1], len[2], len[3]]) as usize]
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn it_counts_as_a_map_does_however_it_grows() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let (mut table, mut expected) = (KeyTable::<u32>::new(), HashMap::new());
            let mut pending = Pending::default();
            for _ in 0..60 {
                if !table.has_room_for(PROBE_BATCH) {
                    table.grow_to(table.slots() + random.usize(2 * PROBE_BATCH..=table.slots()));
                }
                for _ in 0..random.usize(..=PROBE_BATCH) {
                    // Zeros, which also pad an inline name, must tell names apart.
                    let mut name = vec![0; random.usize(..24)];
                    name.iter_mut().rev().take(2).for_each(|byte| *byte = random.u8(..9));
                    pending.push::<&[u8]>(&&name[..], |_| Ok(())).unwrap();
                    *expected.entry(name).or_insert(0) += 1;
                }
                for Lookup { probe, long_name, .. } in pending.lookups::<&[u8], _>(&table) {
                    *table.entry(probe, long_name).0 += 1;
                }
                pending.clear(0);
            }
            assert_eq!(table.len(), expected.len());
            let drained = table.drain(|name, count| match expected.remove(name) {
                Some(expected) if expected == count => Ok(()),
                other => Err((name.to_vec(), count, other)),
            });
            assert_eq!((drained, expected.len()), (Ok(()), 0));
        }
    }
}
