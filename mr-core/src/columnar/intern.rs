//! Replaces strings that repeat with their ranks, so that each is sorted once and a key is a number.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use foldhash::fast::RandomState;
use mr_io::Result;

use super::array::{Array, Dictionary, Meaning, Words};
use super::groups::unmarked;
use super::heap::{Heap, HeapReader, view_len};
use super::key::Key;
use super::layout::ENTRY_SIZE;
use super::sort::sort;
use super::vector::{BLOCK, Vector, Workspace, split_by};

const SAMPLES: usize = 8192;
/// The average string must seem to occur this often. A quarter of that would pay, but where only
/// some strings repeat, as the short ones of prose do, a sample shows far too few distinct ones.
const LEAST_REPEATS: usize = 16;
/// With so few slots in use, a search seldom compares a second string.
const SLOTS_A_STRING: usize = 4;
/// So many searches wait for memory together.
const AT_ONCE: usize = 256;

/// With more entries, each chunk that is written would spend its time on the dictionary.
const MAX_ENTRIES: usize = 128 << 10;

/// The place of each string among the distinct ones in order, unless too many are distinct.
pub(super) fn ranks(workspace: &Workspace, views: &[u64], heap: &Heap) -> Result<Option<Words>> {
    Ok(intern(workspace, views, heap, usize::MAX)?.map(|(ranks, _)| ranks))
}

/// Gives an array of strings a dictionary, if they repeat. Writing it then hashes each only once.
pub(super) fn encode(workspace: &Workspace, array: &mut Array) -> Result<()> {
    let Meaning::View(heap) = &array.meaning else { return Ok(()) };
    let Some((codes, strings)) = intern(workspace, array.words.as_slice(), heap, MAX_ENTRIES)?
    else {
        return Ok(());
    };
    let lengths = || strings.iter().map(|&view| view_len(view));
    let _memory = workspace.reserve(lengths().sum::<usize>() + ENTRY_SIZE * strings.len())?;
    let entries = heap.reader().rows(&strings).map(Box::from).collect();
    let dictionary = Dictionary { entries, longest: lengths().max().unwrap_or(0), _memory };
    // A null keeps its zero, as the empty string is the least.
    (array.words, array.meaning) = (codes, Meaning::Code(dictionary.into()));
    Ok(())
}

/// The rank of each string, and a view for each rank, unless there seem to be over `most`.
fn intern(
    workspace: &Workspace,
    views: &[u64],
    heap: &Heap,
    most: usize,
) -> Result<Option<(Words, Vector<u64>)>> {
    let (reader, hasher) = (heap.reader(), RandomState::default());
    let samples = workspace.runtime.budget.scaled(SAMPLES);
    if views.len() < LEAST_REPEATS * samples {
        return Ok(None);
    }
    let distinct = estimate_distinct(views, samples, |view| hasher.hash_one(reader.get(view)));
    if distinct > most.min(views.len() / LEAST_REPEATS) {
        return Ok(None);
    }

    let slot_count = (SLOTS_A_STRING * distinct.max(samples)).next_power_of_two();
    let mut slots = workspace.filled(slot_count, EMPTY)?;
    let slots = slots.atomics();
    let (len, is_full) = Default::default();
    let table = Table { slots, len, is_full, reader, hasher };
    let mut places = workspace.vector::<u32>(views.len())?;
    workspace.for_each(views.chunks(BLOCK).zip(places.chunks_mut(BLOCK)), |(views, places)| {
        views.chunks(AT_ONCE).zip(places.chunks_mut(AT_ONCE)).for_each(|it| table.add(it.0, it.1));
        Ok(())
    })?;
    if table.is_full.load(Relaxed) {
        return Ok(None);
    }

    let is_used = |slot: &&AtomicU64| slot.load(Relaxed) != EMPTY;
    let counts = workspace.map(slots.chunks(BLOCK), |it| Ok(it.iter().filter(is_used).count()))?;
    let len = counts.iter().sum();
    let (mut strings, mut used) = (workspace.vector::<u64>(len)?, workspace.vector::<u32>(len)?);
    let outs = split_by(&mut strings, counts.clone()).into_iter().zip(split_by(&mut used, counts));
    workspace.for_each(slots.chunks(BLOCK).enumerate().zip(outs), |((block, slots), outs)| {
        let found = slots.iter().zip(block * BLOCK..).filter(|(slot, _)| is_used(slot));
        for ((string, used), (slot, place)) in outs.0.iter_mut().zip(outs.1).zip(found) {
            (*string, *used) = (slot.load(Relaxed), place as u32);
        }
        Ok(())
    })?;
    let sorted = sort(workspace, &Key::of_strings(&strings, heap), len)?;

    // The strings are known by now, so each slot can take its rank.
    let (used, mut in_order) = (&used[..], workspace.vector(len)?);
    let blocks = sorted.chunks(BLOCK).zip(in_order.chunks_mut(BLOCK));
    workspace.for_each(blocks.enumerate(), |(block, (sorted, in_order))| {
        for ((&string, view), rank) in sorted.iter().zip(in_order).zip(block * BLOCK..) {
            *view = slots[used[unmarked(string) as usize] as usize].swap(rank as u64, Relaxed);
        }
        Ok(())
    })?;
    workspace.for_each(places.chunks_mut(BLOCK), |places| {
        places.iter_mut().for_each(|place| *place = slots[*place as usize].load(Relaxed) as u32);
        Ok(())
    })?;
    Ok(Some((Words { bytes: places.cast(), width: size_of::<u32>() }, in_order)))
}

/// Chao's estimate, from the strings that a sample has once and twice. A hot one does not mislead it.
fn estimate_distinct(views: &[u64], samples: usize, hash: impl Fn(u64) -> u64) -> usize {
    // Each comes from a stretch of its own, so that no row is drawn twice.
    let (stretch, mut random) = (views.len() / samples, fastrand::Rng::with_seed(0));
    let drawn = views.chunks_exact(stretch).map(|views| hash(views[random.usize(..stretch)]));
    let mut hashes: Vec<u64> = drawn.collect();
    hashes.sort_unstable();
    let counts = || hashes.chunk_by(|a, b| a == b).map(<[u64]>::len);
    let [once, twice] = [1, 2].map(|times| counts().filter(|&count| count == times).count());
    counts().count() + once * once / (2 * twice + 1)
}

/// No view is all ones.
const EMPTY: u64 = u64::MAX;

/// A set of strings that all threads add to. Each slot holds a view of one.
struct Table<'t> {
    slots: &'t [AtomicU64],
    len: AtomicUsize,
    /// The estimate was far too low, and nothing more is added.
    is_full: AtomicBool,
    reader: HeapReader<'t>,
    hasher: RandomState,
}

impl Table<'_> {
    /// Finds the slot of each string, which is a new one if it is the first of its kind.
    #[inline(never)]
    fn add(&self, views: &[u64], places: &mut [u32]) {
        let mask = self.slots.len() - 1;
        for (place, &view) in places.iter_mut().zip(views) {
            *place = (self.hasher.hash_one(self.reader.get(view)) as usize & mask) as u32;
        }
        // The strings that are still looked for. Each round tries the next slot of all.
        let (mut open, mut count) = (std::array::from_fn::<_, AT_ONCE, _>(|at| at), views.len());
        let mut held = [EMPTY; AT_ONCE];
        while count > 0 && !self.is_full.load(Relaxed) {
            let held = &mut held[..count];
            for (held, &at) in held.iter_mut().zip(&open) {
                *held = self.slots[places[at] as usize].load(Relaxed);
            }
            let empty = held.iter_mut().zip(&open).filter(|(held, _)| **held == EMPTY);
            self.claim(empty.map(|(held, &at)| (places[at], views[at], held)));
            self.reader.fetch(held);
            count = 0;
            for (index, &held) in held.iter().enumerate() {
                let at = open[index];
                let misses = !self.reader.are_equal(held, views[at]);
                (places[at], open[count]) = ((places[at] + u32::from(misses)) & mask as u32, at);
                count += usize::from(misses);
            }
        }
    }

    /// Puts each view in its place, unless another has come first, and notes which is there.
    #[inline(always)]
    fn claim<'h>(&self, claims: impl Iterator<Item = (u32, u64, &'h mut u64)>) {
        let mut added = 0;
        for (place, view, held) in claims {
            let taken = self.slots[place as usize].compare_exchange(EMPTY, view, Relaxed, Relaxed);
            (*held, added) = (taken.err().unwrap_or(view), added + usize::from(taken.is_ok()));
        }
        if added > 0 && self.len.fetch_add(added, Relaxed) + added > self.slots.len() / 4 * 3 {
            self.is_full.store(true, Relaxed);
        }
    }
}
