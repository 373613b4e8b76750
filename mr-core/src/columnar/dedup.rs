//! Chooses one row for each key, from the key's columns and the version's alone.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mr_io::Result;
use mr_table::parquet::columns::Word;

use super::array::{Array, Meaning, Selection, Words, with_word};
use super::bitmap::{Bitmap, WORD_BITS};
use super::groups::{group_blocks, starts_group, unmarked};
use super::key::{Key, Rows, ShortKey};
use super::layout::greatest;
use super::partition::STEP;
use super::sort::{bits_for, sort};
use super::vector::{BLOCK, Vector, Workspace, blocks, declined, split_by};

/// What decides among the rows of one key: a key of its own, which fits a word.
pub(super) struct Version<'v>(Key<'v>);

impl<'v> Version<'v> {
    /// A longer `key` gives way to the place of each of its `len` rows in its order.
    pub fn new(workspace: &Workspace, key: Key<'v>, len: usize) -> Result<Self> {
        if key.short().is_some() {
            return Ok(Version(key));
        }
        let sorted = sort(workspace, &key, len)?;
        let mut ranks = workspace.vector::<u32>(len)?;
        let places = ranks.atomics();
        workspace.for_each(blocks(len), |block| {
            for (&row, place) in sorted[block.clone()].iter().zip(block) {
                places[unmarked(row) as usize].store(place as u32, Relaxed);
            }
            Ok(())
        })?;
        let ranks = Words { bytes: ranks.cast(), width: size_of::<u32>() };
        Ok(Version(Key::of_ranks(ranks, bits_for(len))))
    }

    fn words(&self) -> ShortKey<'_> {
        self.0.short().expect("it was made to fit")
    }
}

/// The chosen row of each key, in the order of the keys: the first, or the one whose `version` is
/// greatest, and the later on a tie.
pub(super) fn choose(
    workspace: &Workspace,
    key: &Key,
    version: Option<&Version>,
    len: usize,
) -> Result<Vector<u32>> {
    let (short_version, row_bits) = (version.map(Version::words), bits_for(len));
    let version_bits = short_version.as_ref().map_or(0, ShortKey::bits);
    match key.short().filter(|key| key.bits() < row_bits && version_bits + row_bits < u64::BITS) {
        Some(key) => choose_by_address(workspace, &key, short_version.as_ref(), len),
        None => choose_in_groups(workspace, &sort(workspace, key, len)?, version),
    }
}

fn fill(version: Option<&ShortKey>, rows: &Rows, words: &mut [u64]) {
    match version {
        Some(version) => version.fill(rows, words),
        None => words.fill(0),
    }
}

/// For keys that have fewer possible values than there are rows. Each value has a slot, which keeps
/// the greatest bid: a marker, the version, and the row, which counts down if the first is wanted.
fn choose_by_address(
    workspace: &Workspace,
    key: &ShortKey,
    version: Option<&ShortKey>,
    len: usize,
) -> Result<Vector<u32>> {
    const MARKER: u64 = 1 << 63;
    let (row_bits, slot_count) = (bits_for(len), 1 << key.bits());
    let row_mask = (1 << row_bits) - 1;
    let row_flip = if version.is_some() { 0 } else { row_mask };
    let mut slots = workspace.filled(slot_count, 0_u64)?;
    let slots = slots.atomics();

    // The likely winners go first, as a bid that loses writes nothing that other threads read.
    let mut all: Vec<_> = blocks(len).collect();
    if version.is_some() {
        all.reverse();
    }
    workspace.for_each(all, |block| {
        let (mut keys, mut versions) = ([0; STEP], [0; STEP]);
        for start in block.clone().step_by(STEP) {
            let rows = start..block.end.min(start + STEP);
            let (keys, versions) = (&mut keys[..rows.len()], &mut versions[..rows.len()]);
            key.fill(&Rows::Range(rows.clone()), keys);
            fill(version, &Rows::Range(rows.clone()), versions);
            // Bids that may win are sifted out with no branch, so that the slots are fetched together.
            let mut count = 0;
            for (index, row) in rows.enumerate() {
                let (key, bid) =
                    (keys[index], MARKER | versions[index] << row_bits | row as u64 ^ row_flip);
                (keys[count], versions[count]) = (key, bid);
                count += usize::from(bid > slots[key as usize].load(Relaxed));
            }
            for (&key, &bid) in keys[..count].iter().zip(&*versions) {
                slots[key as usize].fetch_max(bid, Relaxed);
            }
        }
        Ok(())
    })?;

    let winners = |slots: &'_ [AtomicU64], visit: &mut dyn FnMut(u32)| {
        let bids = slots.iter().map(|slot| slot.load(Relaxed)).filter(|&bid| bid != 0);
        bids.for_each(|bid| visit(((bid ^ row_flip) & row_mask) as u32));
    };
    let counts = workspace.map(slots.chunks(BLOCK), |slots| {
        Ok(slots.iter().filter(|slot| slot.load(Relaxed) != 0).count())
    })?;
    let mut chosen = workspace.vector(counts.iter().sum())?;
    workspace.for_each(
        slots.chunks(BLOCK).zip(split_by(&mut chosen, counts)),
        |(slots, out)| {
            let mut out = out.iter_mut();
            winners(slots, &mut |row| *out.next().expect("they were counted") = row);
            Ok(())
        },
    )?;
    Ok(chosen)
}

/// [`choose`], among rows that are sorted already.
pub(super) fn choose_in_groups(
    workspace: &Workspace,
    sorted: &[u32],
    version: Option<&Version>,
) -> Result<Vector<u32>> {
    let (version, blocks) = (version.map(Version::words), group_blocks(workspace, sorted)?);
    let version = version.as_ref();
    let counts = workspace.map(&blocks, |block| {
        Ok(sorted[block.clone()].iter().filter(|&&row| starts_group(row)).count())
    })?;
    let mut chosen = workspace.vector(counts.iter().sum())?;
    workspace.for_each(blocks.into_iter().zip(split_by(&mut chosen, counts)), |(block, out)| {
        let (mut rows, mut versions) = ([0; STEP], [0; STEP]);
        let (mut groups, mut winner, mut greatest) = (0, 0, 0);
        for marked in sorted[block].chunks(STEP) {
            let (rows, versions) = (&mut rows[..marked.len()], &mut versions[..marked.len()]);
            rows.iter_mut().zip(marked).for_each(|(row, &marked)| *row = unmarked(marked));
            fill(version, &Rows::List(rows), versions);
            for (&row, &own) in marked.iter().zip(&*versions) {
                let wins = starts_group(row) | (version.is_some() & (own >= greatest));
                (winner, greatest) =
                    std::hint::select_unpredictable(wins, (row, own), (winner, greatest));
                groups += usize::from(starts_group(row));
                out[groups - 1] = unmarked(winner);
            }
        }
        Ok(())
    })?;
    Ok(chosen)
}

/// A column that tells which rows drop their key.
pub(super) struct Deleted<'d> {
    flags: &'d Array,
    /// The word of a flag that is set, if they are numbers.
    set: u64,
}

impl<'d> Deleted<'d> {
    /// `flags` are the keys of text, each the byte 0 or 1. Or they are numbers of `width` bytes, and it
    /// declines at any other than those.
    pub fn new(workspace: &Workspace, flags: &'d Array, width: Option<usize>) -> Result<Self> {
        let Meaning::Offset { base } = flags.meaning else { return Ok(Deleted { flags, set: 0 }) };
        let mask = width.map_or(u64::MAX, greatest);
        let [clear, set] = [0_u64, 1].map(|flag| flag.wrapping_sub(base) & mask);
        let is_flag = |word: u64| (word == clear) | (word == set);
        workspace.for_each(blocks(flags.len()), |block| {
            let others: usize = with_word!(flags.words.width, T => {
                let words = flags.words.as_slice::<T>()[block.clone()].iter();
                words.map(|word| usize::from(!is_flag(word.widen()))).sum()
            });
            // The word of a null is zero.
            let nulls = flags.nulls.as_ref().filter(|_| !is_flag(0));
            match others == nulls.map_or(0, |nulls| nulls.count(block)) {
                true => Ok(()),
                false => Err(declined("a flag is no boolean")),
            }
        })?;
        Ok(Deleted { flags, set })
    }

    /// Those of the `chosen` rows that keep their key.
    pub fn filter(&self, workspace: &Workspace, mut chosen: Vector<u32>) -> Result<Vector<u32>> {
        let Deleted { flags, set } = *self;
        let heap = flags.heap_reader();
        let is_set = |row: usize, word: u64| match &heap {
            Some(heap) => heap.get(word) == [1],
            None => word == set && !flags.is_null(row),
        };
        let counts = workspace.map(chosen.chunks_mut(BLOCK), |rows| {
            let mut count = 0;
            with_word!(flags.words.width, T => {
                let words = flags.words.as_slice::<T>();
                for index in 0..rows.len() {
                    let row = rows[index] as usize;
                    rows[count] = row as u32;
                    count += usize::from(!is_set(row, words[row].widen()));
                }
            });
            Ok(count)
        })?;
        let mut len = 0;
        for (count, start) in counts.into_iter().zip((0..).step_by(BLOCK)) {
            chosen.copy_within(start..start + count, len);
            len += count;
        }
        chosen.truncate(len);
        Ok(chosen)
    }
}

/// Replaces the `chosen` rows with the same in input order.
pub(super) fn restore_order(
    workspace: &Workspace,
    marked: &Bitmap,
    len: usize,
    chosen: &mut [u32],
) -> Result<()> {
    let counts = workspace.map(blocks(len), |block| Ok(marked.count(block)))?;
    workspace.for_each(blocks(len).zip(split_by(chosen, counts)), |(block, out)| {
        let mut out = out.iter_mut();
        marked.for_each(block, |row| *out.next().expect("they were counted") = row as u32);
        Ok(())
    })
}

/// The place of each `chosen` row among those that are `marked`.
pub(super) fn renumber(
    workspace: &Workspace,
    marked: &Bitmap,
    chosen: Vector<u32>,
) -> Result<Selection> {
    let (words, mut rows) = (&marked.words[..], chosen);
    let mut before = workspace.vector::<u32>(words.len())?;
    let mut count = 0;
    for (before, word) in before.iter_mut().zip(words) {
        *before = count;
        count += word.count_ones();
    }
    let before = &before[..];
    workspace.for_each(rows.chunks_mut(BLOCK), |rows| {
        for row in rows {
            let (index, bit) = (*row as usize / WORD_BITS, *row as usize % WORD_BITS);
            *row = before[index] + (words[index] & ((1 << bit) - 1)).count_ones();
        }
        Ok(())
    })?;
    Ok(Selection { rows, has_gaps: false })
}
