//! Finds the ranges of raw keys among up to thousands of bounds, with no branch on a key.
//!
//! The bounds form a trie. Each node cuts an eight-byte word of the key into equal cells, and a cell
//! names a range, or the node that tells apart the bounds inside it. Most keys are settled at the
//! root. The others take their next steps together, a level at a time, so that no key waits for the
//! one before it.
//!
//! No key is a proper prefix of a bound, so the bytes after a key's end never decide anything, and
//! words are loaded without a mask.

use std::collections::VecDeque;
use std::hint::select_unpredictable;

use crate::prefetch::prefetch;
use crate::shuffle::frame::{Frames, Record};
use crate::shuffle::order::Order;
use crate::shuffle::range::{Bound, Edge, common_prefix};

/// Records that go down the trie together. They and their cells stay in the L1 cache.
const BATCH: usize = 512;
/// A cell from here up names a node, and one below it a range.
const NODE: u32 = 1 << 31;
/// The most cells that a node's bounds spread over, as a power of two.
const MAX_CELL_BITS: u32 = 15;
/// So many shared bytes are quicker to compare at once than a word at a time.
const LONG_PREFIX: usize = 32;

pub(super) struct Classifier {
    /// The root comes first.
    nodes: Vec<Node>,
    cells: Vec<u32>,
    /// The bytes that nodes compare with as a whole.
    shared: Vec<u8>,
}

/// A word's cell is `(word >> shift) - base`, kept within `0..=last`.
///
/// If `shared` is not zero, the node instead compares that many bytes with those at `base` in
/// [`Classifier::shared`], and has a cell for less, equal and greater.
#[derive(Clone, Copy)]
struct Node {
    base: u64,
    /// Where its cells start.
    first: u32,
    last: u16,
    /// Where its word starts. All keys that reach it agree before that.
    depth: u16,
    shared: u16,
    shift: u8,
}

/// The bounds of a node that is yet to be made.
struct Unmade<'k> {
    keys: &'k [Vec<u8>],
    depth: usize,
    /// The number of bounds ahead of them.
    before: usize,
}

impl<'k> Unmade<'k> {
    /// The bytes from `depth` on that all of the bounds have.
    fn shared(&self) -> &'k [u8] {
        let [first, last] = [self.keys.first(), self.keys.last()]
            .map(|key| key.and_then(|key| key.get(self.depth..)).unwrap_or_default());
        &first[..common_prefix(first, last)]
    }
}

impl Classifier {
    pub fn new(order: &Order<'_>, bounds: &[Bound]) -> Self {
        let keys = bounds.iter().filter_map(|bound| match bound.edge {
            Edge::After => successor(order.bound_bytes(bound)),
            _ => Some(order.bound_bytes(bound).to_vec()),
        });
        Self::of_keys(keys.collect())
    }

    fn of_keys(mut keys: Vec<Vec<u8>>) -> Self {
        // Words are padded with zeros, so a bound then ends where it has nothing left to decide.
        for key in &mut keys {
            key.truncate(key.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        }
        // They are in order already, unless a hand-written key breaks its promises.
        keys.sort();
        let below_all = keys.iter().take_while(|key| key.is_empty()).count();
        let root = Unmade { keys: &keys[below_all..], depth: 0, before: below_all };
        let mut classifier =
            Classifier { nodes: Vec::new(), cells: Vec::new(), shared: Vec::new() };
        let mut unmade = VecDeque::from([root]);
        while let Some(next) = unmade.pop_front() {
            match next.shared() {
                // The root is always searched by its word.
                shared if shared.len() >= LONG_PREFIX && !classifier.nodes.is_empty() => {
                    classifier.add_prefix_node(next, shared, &mut unmade);
                }
                _ => classifier.add_word_node(next, &mut unmade),
            }
        }
        classifier
    }

    fn add_prefix_node<'k>(
        &mut self,
        Unmade { keys, depth, before }: Unmade<'k>,
        shared: &[u8],
        unmade: &mut VecDeque<Unmade<'k>>,
    ) {
        self.nodes.push(Node {
            base: self.shared.len() as u64,
            first: self.cells.len() as u32,
            last: 2,
            depth: depth as u16,
            shared: shared.len() as u16,
            shift: 0,
        });
        self.shared.extend_from_slice(shared);
        let depth = depth + shared.len();
        let passed = keys.iter().take_while(|key| key.len() == depth).count();
        self.cells.push(before as u32);
        self.add_cell(Unmade { keys: &keys[passed..], depth, before: before + passed }, unmade);
        self.cells.push((before + keys.len()) as u32);
    }

    /// Adds a cell whose keys the bounds of `inside` are left to part.
    fn add_cell<'k>(&mut self, inside: Unmade<'k>, unmade: &mut VecDeque<Unmade<'k>>) {
        if inside.keys.is_empty() {
            self.cells.push(inside.before as u32);
        } else {
            self.cells.push(NODE + (self.nodes.len() + unmade.len()) as u32);
            unmade.push_back(inside);
        }
    }

    fn add_word_node<'k>(&mut self, node: Unmade<'k>, unmade: &mut VecDeque<Unmade<'k>>) {
        let Unmade { mut keys, depth, mut before } = node;
        let (least, most, shift) = spread(keys, depth);
        // The first and the last cell take the words outside the usual bounds.
        let base = (least >> shift).saturating_sub(1);
        let last = (most >> shift) - base + 1;
        self.nodes.push(Node {
            base,
            first: self.cells.len() as u32,
            last: last as u16,
            depth: depth as u16,
            shared: 0,
            shift: shift as u8,
        });
        for cell in 0..=last {
            let held = keys.iter().take_while(|key| {
                (word_at(key, depth) >> shift).saturating_sub(base).min(last) == cell
            });
            let held = keys.split_off(..held.count()).unwrap_or_default();
            let starts_cell = |key: &&Vec<u8>| {
                key.len() <= depth + 8 && word_at(key, depth).trailing_zeros() >= shift
            };
            let is_outside = cell == last || (cell == 0 && least >> shift > 0);
            let (passed, depth) = match is_outside {
                true => (0, depth),
                false => (
                    held.iter().take_while(starts_cell).count(),
                    depth + (u64::BITS - shift) as usize / 8,
                ),
            };
            self.add_cell(Unmade { keys: &held[passed..], depth, before: before + passed }, unmade);
            before += held.len();
        }
    }

    /// Gives `found` the records, some at a time, and the number of bounds that each is not below.
    #[inline(never)]
    pub fn classify<'a>(
        &self,
        mut frames: Frames<'a>,
        mut found: impl FnMut(&[Record<'a>], &[u32]),
    ) {
        let Some(any) = frames.clone().next() else { return };
        let (mut records, mut cells, mut unsettled) = ([any; BATCH], [0; BATCH], [0_u16; BATCH]);
        let root = Node { depth: 0, first: 0, ..self.nodes[0] };
        let root_cells = &self.cells[..=usize::from(root.last)];
        // The processor does not see a stream in steps that skip cache lines.
        let lines = if any.frame().len() > 96 { 4 } else { 0 };
        while !frames.remaining().is_empty() {
            let (mut count, mut left) = (0, 0);
            while count < BATCH
                && let Some(record) = frames.next()
            {
                let ahead = frames.remaining().as_ptr().wrapping_add(4096);
                (0..lines).for_each(|line| prefetch(ahead.wrapping_add(64 * line)));
                (records[count], cells[count]) = (record, root_cells[root.cell(record)]);
                unsettled[left % BATCH] = count as u16;
                left += usize::from(cells[count] >= NODE);
                count += 1;
            }
            while left > 0 {
                left = self.descend(&records, &mut cells, &mut unsettled, left);
            }
            found(&records[..count], &cells[..count]);
        }
    }

    /// Takes the first `count` unsettled records down one level, and returns how many are left.
    #[inline(never)]
    fn descend(
        &self,
        records: &[Record<'_>; BATCH],
        cells: &mut [u32; BATCH],
        unsettled: &mut [u16; BATCH],
        count: usize,
    ) -> usize {
        let mut left = 0;
        for next in 0..count.min(BATCH) {
            let index = usize::from(unsettled[next]) % BATCH;
            let node = &self.nodes[(cells[index] - NODE) as usize];
            let cell = match usize::from(node.shared) {
                0 => node.cell(records[index]),
                len => node.cell_by(&self.shared[node.base as usize..][..len], records[index]),
            };
            cells[index] = self.cells[node.first as usize + cell];
            unsettled[left % BATCH] = index as u16;
            left += usize::from(cells[index] >= NODE);
        }
        left
    }
}

impl Node {
    #[inline(always)]
    fn cell(&self, record: Record<'_>) -> usize {
        let leading = u64::from_be_bytes(*record.window(self.depth.into())) >> self.shift;
        let (cell, is_below) = leading.overflowing_sub(self.base);
        let (cell, last) = (select_unpredictable(is_below, 0, cell), self.last.into());
        select_unpredictable(cell > last, last, cell) as usize
    }

    /// The cell of a node whose bounds all go on with `shared`.
    #[inline(never)]
    fn cell_by(&self, shared: &[u8], record: Record<'_>) -> usize {
        let own = record.key().get(self.depth.into()..).unwrap_or_default();
        (own[..own.len().min(shared.len())].cmp(shared) as isize + 1) as usize
    }
}

/// The least and greatest word that a node's cells cover, and the shift from a word to its cell.
///
/// Outliers would crowd all other bounds into a few cells, as the shorter numbers of a key do. So
/// some are left out at either end: as many as makes the most cells differ.
fn spread(keys: &[Vec<u8>], depth: usize) -> (u64, u64, u32) {
    let words: Vec<_> = keys.iter().map(|key| word_at(key, depth)).collect();
    let cell_bits = (words.len().max(1).ilog2() + 4).min(MAX_CELL_BITS);
    let outliers = [4, 16, 128].map(|share| words.len() / share);
    let choices = outliers.iter().flat_map(|&low| outliers.map(|high| low..words.len() - high));
    let spreads = choices.filter_map(|usual| {
        let (&least, &most) = words[usual.clone()].first().zip(words[usual.clone()].last())?;
        let shift = (u64::BITS - (most - least).leading_zeros()).saturating_sub(cell_bits);
        let cells = words[usual].chunk_by(|a, b| a >> shift == b >> shift).count();
        Some((cells, (least, most, shift)))
    });
    spreads.max_by_key(|&(cells, _)| cells).unwrap_or_default().1
}

fn word_at(key: &[u8], depth: usize) -> u64 {
    u64::from_be_bytes(std::array::from_fn(|i| key.get(depth + i).copied().unwrap_or(0)))
}

/// The least bytes above every key that starts with `key`, if there are any.
fn successor(key: &[u8]) -> Option<Vec<u8>> {
    let mut next = key[..=key.iter().rposition(|&byte| byte != 0xFF)?].to_vec();
    *next.last_mut()? += 1;
    Some(next)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shuffle::frame::{PADDING, frames_of};

    #[test]
    fn it_agrees_with_a_binary_search() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..400 {
            let alphabet = [&[0, 0xFF][..], &[0, 1, 0x80, 0xFE, 0xFF], &[b'a'; 30], b"abcdefgh"];
            let alphabet = [alphabet[round % 4], alphabet[random.usize(..4)]].concat();
            // Keys of one length are never proper prefixes of a bound.
            let len = random.usize(..if round % 5 == 0 { 100 } else { 20 });
            let mut key = vec![b'a'; len];
            let keys: Vec<Vec<u8>> = (0..random.usize(1..1500))
                .map(|_| {
                    let kept = random.usize(..=len).max(random.usize(..=len));
                    key[kept..].fill_with(|| alphabet[random.usize(..alphabet.len())]);
                    key.clone()
                })
                .collect();
            let mut bounds: Vec<Vec<u8>> = (keys.iter().take(random.usize(..300)))
                .filter_map(|key| match random.u8(..3) {
                    0 => successor(key),
                    1 => Some(key.clone()),
                    _ => Some(key[..random.usize(..=len)].to_vec()),
                })
                .collect();
            bounds.sort();
            let bytes = frames_of(keys.iter().map(|key| (&key[..], &b"\xFFvalue"[..])));
            let mut ranges = Vec::new();
            Classifier::of_keys(bounds.clone())
                .classify(Frames::new(&bytes, 0..bytes.len() - PADDING), |_, found| {
                    ranges.extend_from_slice(found)
                });
            let expected = keys.iter().map(|key| bounds.partition_point(|bound| bound <= key));
            assert!(expected.eq(ranges.iter().map(|&range| range as usize)), "round {round}");
        }
    }
}
