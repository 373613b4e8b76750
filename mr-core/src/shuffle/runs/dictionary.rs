//! Long strings that recur in a shuffle's records, so that a spill can refer to them.
//!
//! LZ4 sees one block at a time, and a block holds only a few long records. A column of a few
//! hundred long strings, each repeated in many rows, would therefore not compress at all.

use crate::memory::{PagedVec, Pages, extend};

/// Shorter records and stretches are left to LZ4.
pub(in crate::shuffle) const LONG_STRING: usize = 128;
/// The bytes that are hashed to find a match.
const WINDOW: usize = 16;
/// The index has every 16th place, and a search tries every 7th. The two have no common factor, so
/// they meet within any long string, at a seventh of the cost of trying each place.
const INDEX_STEP: usize = 16;
const SEARCH_STEP: usize = 7;
/// A shorter match saves too little.
const LEAST_MATCH: usize = 32;

/// Learning stops if so many bytes, from so many records, have been added and none was seen again.
const TRIAL_BYTES: usize = 1 << 20;
const TRIAL_RECORDS: usize = 16;
/// It also stops once so many records in a row have added nothing. A long one counts as several.
const QUIET_RECORDS: usize = 4096;
const USUAL_RECORD: usize = 1 << 10;

pub(crate) struct Dictionary {
    /// It only grows, so what refers to it stays valid.
    bytes: PagedVec<u8>,
    /// By the hash of a window: where it first occurs, plus 1. Whoever follows it compares the bytes.
    index: PagedVec<u32>,
}

/// Bytes of a text that the dictionary has too.
#[derive(Clone, Copy)]
pub(super) struct Match {
    pub in_text: usize,
    pub in_dictionary: usize,
    pub len: usize,
}

impl Default for Dictionary {
    fn default() -> Self {
        Dictionary { bytes: PagedVec::new_in(Pages), index: PagedVec::new_in(Pages) }
    }
}

impl Dictionary {
    /// What one of `size` bytes takes, with its index.
    pub fn memory_for(size: usize) -> usize {
        size + size / INDEX_STEP * size_of::<u32>()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Adds the strings of `records` that it lacks, up to `size` bytes in all. They are kept only if
    /// they recur there, or are likely to among all those that each record `stands_for`. Returns
    /// whether any were.
    pub fn learn<'r>(
        &mut self,
        records: impl Iterator<Item = &'r [u8]>,
        stands_for: usize,
        size: usize,
    ) -> bool {
        let old_len = self.bytes.len();
        let (mut recurring, mut records_added, mut quiet) = (0, 0, 0);
        for record in records.filter(|record| record.len() >= LONG_STRING) {
            let matches: Vec<_> = self.matches(record).collect();
            // Short matches are common in a frame of many rows, and LZ4 finds as good ones.
            let counts =
                |found: &&Match| found.in_dictionary >= old_len && found.len >= LONG_STRING;
            recurring += matches.iter().filter(counts).map(|found| found.len).sum::<usize>();
            if self.add_unmatched(record, &matches, size) {
                (records_added, quiet) = (records_added + 1, 0);
            } else {
                quiet += record.len().div_ceil(USUAL_RECORD);
            }
            let has_had_trial =
                self.bytes.len() - old_len >= TRIAL_BYTES && records_added >= TRIAL_RECORDS;
            if quiet >= QUIET_RECORDS || (has_had_trial && recurring < TRIAL_BYTES / 128) {
                break;
            }
        }
        let added = self.bytes.len() - old_len;
        let pays = added > 0 && recurring * stands_for >= added / 2;
        if !pays {
            self.truncate(old_len);
        }
        pays
    }

    /// The matches of `text`, in order and apart.
    pub(super) fn matches(&self, text: &[u8]) -> impl Iterator<Item = Match> {
        let mut matched_to = 0;
        std::iter::from_fn(move || {
            let last_place = text.len().checked_sub(WINDOW).filter(|_| !self.index.is_empty())?;
            let mut places = (matched_to..=last_place).step_by(SEARCH_STEP);
            let found = places.find_map(|place| self.match_around(text, place, matched_to))?;
            matched_to = found.in_text + found.len;
            Some(found)
        })
    }

    /// The match that covers the window at `place`, and starts no earlier than `earliest`.
    #[inline]
    fn match_around(&self, text: &[u8], place: usize, earliest: usize) -> Option<Match> {
        let candidate = self.index[self.slot(&text[place..])].checked_sub(1)? as usize;
        let after = common_prefix(&text[place..], &self.bytes[candidate..]);
        if after < WINDOW {
            return None;
        }
        let backwards =
            text[earliest..place].iter().rev().zip(self.bytes[..candidate].iter().rev());
        let before = backwards.take_while(|(a, b)| a == b).count();
        let len = before + after;
        let found = Match { in_text: place - before, in_dictionary: candidate - before, len };
        (len >= LEAST_MATCH).then_some(found)
    }

    /// Adds the long stretches of `record` between its matches. Returns whether there were any.
    fn add_unmatched(&mut self, record: &[u8], matches: &[Match], size: usize) -> bool {
        let old_len = self.bytes.len();
        // A small part of a record gains little, and is most likely its own.
        let least = LONG_STRING.max(record.len() / 64);
        let starts = [0].into_iter().chain(matches.iter().map(|found| found.in_text + found.len));
        let ends = matches.iter().map(|found| found.in_text).chain([record.len()]);
        for stretch in starts.zip(ends).map(|(start, end)| &record[start..end]) {
            if stretch.len() >= least && self.bytes.len() + stretch.len() <= size {
                self.add(stretch, size);
            }
        }
        self.bytes.len() > old_len
    }

    fn add(&mut self, string: &[u8], size: usize) {
        if self.index.is_empty() {
            self.bytes.reserve_exact(size);
            self.index.resize(size / INDEX_STEP, 0);
        }
        let start = self.bytes.len();
        extend(&mut self.bytes, string);
        for place in (0..=string.len() - WINDOW).step_by(INDEX_STEP) {
            let slot = self.slot(&string[place..]);
            // In a string that repeats itself, the first occurrence gives the longest match. Each
            // string takes the slot of its start in any case, so that a full index still finds it.
            if self.index[slot] == 0 || place == 0 {
                self.index[slot] = (start + place + 1) as u32;
            }
        }
    }

    fn truncate(&mut self, len: usize) {
        if len == 0 {
            *self = Dictionary::default();
        } else if len < self.bytes.len() {
            self.bytes.truncate(len);
            self.index.iter_mut().filter(|place| **place as usize > len).for_each(|it| *it = 0);
        }
    }

    /// That of the window with which `bytes` starts.
    #[inline]
    fn slot(&self, bytes: &[u8]) -> usize {
        let hash = xxhash_rust::xxh3::xxh3_64(&bytes[..WINDOW]);
        // Maps the hash onto the slots without a division.
        ((u128::from(hash) * self.index.len() as u128) >> u64::BITS) as usize
    }
}

/// The number of leading bytes that agree, found many at a time since matches are long.
#[inline]
fn common_prefix(a: &[u8], b: &[u8]) -> usize {
    let pairs = a.as_chunks::<WINDOW>().0.iter().zip(b.as_chunks::<WINDOW>().0);
    let whole = pairs.take_while(|(a, b)| a == b).count() * WINDOW;
    whole + crate::shuffle::range::common_prefix(&a[whole..], &b[whole..])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_strings(count: usize, len: usize) -> Vec<Vec<u8>> {
        let mut random = fastrand::Rng::with_seed(len as u64);
        (0..count).map(|_| (0..len).map(|_| random.u8(..)).collect()).collect()
    }

    #[test]
    fn it_keeps_strings_that_recur_and_finds_them_anywhere() {
        let (strings, mut dictionary) = (random_strings(20, 1000), Dictionary::default());
        assert!(dictionary.learn(strings.iter().cycle().take(60).map(Vec::as_slice), 1, 1 << 20));
        assert_eq!(dictionary.bytes(), strings.concat());
        for offset in 0..40 {
            let text = [&vec![0; offset][..], &strings[7][100..900]].concat();
            let matched: usize = dictionary.matches(&text).map(|found| found.len).sum();
            assert_eq!(matched, 800);
        }

        let unique = random_strings(50, 999);
        assert!(!dictionary.learn(unique.iter().map(Vec::as_slice), 1, 1 << 20));
        assert_eq!(dictionary.bytes(), strings.concat());
        assert_eq!(dictionary.matches(&unique[0]).count(), 0);
    }

    #[test]
    fn a_few_repeats_in_a_sample_stand_for_many() {
        let strings = random_strings(100, 1000);
        let sample = || strings.iter().cycle().take(110).map(Vec::as_slice);
        assert!(!Dictionary::default().learn(sample(), 1, 1 << 20));
        assert!(Dictionary::default().learn(sample(), 8, 1 << 20));
    }

    #[test]
    fn frames_of_many_rows_that_share_short_cells_are_not_learned() {
        let (cells, mut random) = (random_strings(50, 60), fastrand::Rng::with_seed(1));
        let mut row = || [&cells[random.usize(..50)][..], &random.u64(..).to_le_bytes()].concat();
        let frames: Vec<Vec<u8>> =
            (0..200).map(|_| (0..1000).flat_map(|_| row()).collect()).collect();
        let mut frames = frames.iter().map(Vec::as_slice);
        assert!(!Dictionary::default().learn(frames.by_ref(), 8, 16 << 20));
        assert!(frames.count() > 100);
    }

    #[test]
    fn it_soon_gives_up_on_strings_that_do_not_recur() {
        let (strings, mut dictionary) = (random_strings(300, 10_000), Dictionary::default());
        let mut records = strings.iter().map(Vec::as_slice);
        assert!(!dictionary.learn(records.by_ref(), 1, 16 << 20));
        assert!(dictionary.bytes().is_empty() && records.count() > 150);
    }
}
