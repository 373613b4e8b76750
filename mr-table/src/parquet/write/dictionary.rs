//! Numbers the distinct values of a column chunk in the order in which they first appear.

use std::ops::Range;

use super::values::Cells;
use crate::parquet::buffer::Buffer;
use crate::parquet::word::Word;
use crate::table::cell::array;
use crate::table::notes::TextCoding;

/// A reader holds a dictionary for each column, so a larger one is not written.
pub const MAX_DICTIONARY_SIZE: usize = 2 << 20;
/// Values are coded so many at a time. The repeats among the first tell whether that will pay.
const STEP: usize = 2048;
/// It pays if each entry is used about this often.
const USES_AN_ENTRY: usize = 3;
/// The most entries, so that a code and an empty bucket both fit a `u16`.
const MAX_ENTRIES: usize = u16::MAX as usize;
const EMPTY: u16 = u16::MAX;
/// With so few buckets in use, a lookup seldom takes a second step, which would be mispredicted.
const BUCKETS_AN_ENTRY: usize = 8;
/// The golden ratio, which spreads consecutive numbers evenly.
const SPREAD: u64 = 0x9e37_79b9_7f4a_7c15;

/// The bytes at the front of a string that are compared with no branch on its length.
const HEAD: usize = 24;
type Head = [u64; HEAD / 8];

#[derive(Default)]
pub struct Dictionary {
    len: usize,
    /// Codes, by linear probing.
    buckets: Vec<u16>,
    /// For each entry, the number itself or the hash of the string.
    keys: Vec<u64>,
    /// For each string: its head, where it starts in `plain`, and its length.
    strings: Vec<(Head, u32, u32)>,
    /// The entries in the PLAIN encoding.
    pub plain: Buffer,
    /// One for each value of the chunk.
    pub codes: Vec<u16>,
    /// The encoding that the chunk's column asks for.
    pub wanted: Option<TextCoding>,
}

impl Dictionary {
    pub fn len(&self) -> usize {
        self.len
    }

    /// Codes a chunk of numbers, each of which is `base` plus its offset. Returns whether that pays.
    pub fn code_numbers<T: Word>(&mut self, base: u64, offsets: &[T], width: usize) -> bool {
        self.code_chunk(offsets.len(), |this, values, codes| {
            this.add_numbers(
                offsets[values].iter().map(|it| base.wrapping_add(it.widen())),
                width,
                codes,
            );
            this.plain.len() <= MAX_DICTIONARY_SIZE
        })
    }

    /// Codes a chunk of other cells. Returns whether that pays.
    pub fn code_cells(&mut self, cells: &impl Cells, has_prefix: bool) -> bool {
        self.code_chunk(cells.count(), |this, values, codes| {
            this.add_strings(cells.iter(values), has_prefix, codes)
        })
    }

    /// The same for the cells that `given` codes stand for, whose `entries` are distinct.
    pub fn recode<T: Word>(
        &mut self,
        given: &[T],
        entries: &[Box<[u8]>],
        has_prefix: bool,
    ) -> bool {
        let (mut recoded, mut new) = (vec![EMPTY; entries.len()], [0; STEP + 1]);
        self.code_chunk(given.len(), |this, values, codes| {
            let known = given[values.clone()].iter().map(|given| recoded[given.widen() as usize]);
            codes.iter_mut().zip(known).for_each(|(code, known)| *code = known);
            if !codes.contains(&EMPTY) {
                return true;
            }
            // Whether an entry is new may be a coin toss, so it gets no branch.
            let (first, mut count) = (this.len, 0);
            for (code, given) in codes.iter_mut().zip(&given[values]) {
                let given = given.widen() as usize;
                let known = recoded[given];
                *code = known.min((first + count) as u16);
                (recoded[given], new[count]) = (*code, given);
                count += usize::from(known == EMPTY);
            }
            this.len += count;
            new[..count].iter().all(|&new| append_entry(&entries[new], has_prefix, &mut this.plain))
        })
    }

    /// Has `add` code `count` values a step at a time, for as long as that seems to pay. It says
    /// whether their entries fit.
    fn code_chunk(
        &mut self,
        count: usize,
        mut add: impl FnMut(&mut Self, Range<usize>, &mut [u16]) -> bool,
    ) -> bool {
        let mut codes = std::mem::take(&mut self.codes);
        codes.clear();
        self.len = 0;
        self.buckets.clear();
        self.keys.clear();
        self.strings.clear();
        self.plain.clear();
        let is_wanted = self.wanted == Some(TextCoding::Dictionary);
        // A chunk of few values, which may be long, is judged by its first eighth.
        let step = STEP.min(count.div_ceil(8).max(64));
        let mut pays = count > 0 && self.wanted != Some(TextCoding::Plain);
        while pays && codes.len() < count {
            let values = codes.len()..count.min(codes.len() + step);
            codes.resize(values.end, 0);
            pays = add(self, values.clone(), &mut codes[values.clone()])
                && self.len() + step <= MAX_ENTRIES
                && (is_wanted || values.start > 0 || self.sample_repeats(&codes, count));
        }
        self.codes = codes;
        pays && (is_wanted || self.len() <= count - count / 4)
    }

    /// Whether the values that have these codes, the first of `count`, repeat enough.
    fn sample_repeats(&self, codes: &[u16], count: usize) -> bool {
        let most_entries = (count / USES_AN_ENTRY).min(MAX_ENTRIES);
        // Sorted values keep adding entries at the rate at which they began.
        let at_this_rate = |so_far: usize| so_far * count / codes.len();
        if at_this_rate(self.len()) <= most_entries
            && at_this_rate(self.plain.len()) <= MAX_DICTIONARY_SIZE
        {
            return true;
        }
        // Others slow down. Among n values drawn from d, about n * n / 2d are repeats.
        let runs = codes.chunk_by(|a, b| a == b).count();
        let (repeats, n) = ((runs - self.len()) as f64, runs as f64);
        repeats >= n / 2.0 || 2.0 * repeats * most_entries as f64 >= n * n
    }

    /// Makes room for `count` more entries, and returns the shift from a hash to its bucket.
    fn reserve(&mut self, count: usize) -> u32 {
        let wanted = (BUCKETS_AN_ENTRY * self.len() + 2 * count).max(64).next_power_of_two();
        let shift = u64::BITS - wanted.max(self.buckets.len()).ilog2();
        if wanted > self.buckets.len() {
            self.buckets.clear();
            self.buckets.resize(wanted, EMPTY);
            for (code, key) in self.keys.iter().enumerate() {
                let bucket = probe(&self.buckets, shift, *key, |_| false).0;
                self.buckets[bucket] = code as u16;
            }
        }
        shift
    }

    /// Fills `codes` with those of numbers, of which the low `width` bytes count.
    #[inline(always)]
    fn add_numbers(&mut self, numbers: impl Iterator<Item = u64>, width: usize, codes: &mut [u16]) {
        let shift = self.reserve(codes.len());
        let Dictionary { buckets, keys, plain, .. } = self;
        let buckets = &mut buckets[..];
        for (code, key) in codes.iter_mut().zip(numbers) {
            let bucket;
            (bucket, *code) = probe(buckets, shift, key, |code| keys[code] == key);
            if *code == EMPTY {
                std::hint::cold_path();
                (*code, buckets[bucket]) = (keys.len() as u16, keys.len() as u16);
                keys.push(key);
                plain.append(&key.to_le_bytes()[..width]);
            }
        }
        self.len = self.keys.len();
    }

    /// Fills `codes` with those of strings, each given as the bytes from its start on and its length.
    /// It stops at one that does not fit, and says whether all did.
    #[inline(always)]
    fn add_strings<'a>(
        &mut self,
        cells: impl Iterator<Item = (&'a [u8], usize)>,
        has_prefix: bool,
        codes: &mut [u16],
    ) -> bool {
        let shift = self.reserve(codes.len());
        let Dictionary { buckets, keys, strings, plain, .. } = self;
        let buckets = &mut buckets[..];
        let mut last: (&[u8], u16) = (&[], EMPTY);
        for (code, (bytes, len)) in codes.iter_mut().zip(cells) {
            let head = head_of(bytes, len);
            let mut key = mix(head, len as u64);
            if len > HEAD {
                // A join repeats a row's very bytes, and hashing a long string is worth a branch.
                if std::ptr::eq(last.0, &bytes[..len]) {
                    *code = last.1;
                    continue;
                }
                let rest = (HEAD..len).step_by(HEAD).map(|at| head_of(&bytes[at..], len - at));
                key = rest.fold(key, |key, part| mix(part, key));
            }
            let is_same = |code: usize| {
                let (theirs, start, their_len) = &strings[code];
                let differ = (0..HEAD / 8).fold(0, |bits, at| bits | (theirs[at] ^ head[at]));
                differ | (*their_len as usize ^ len) as u64 == 0
                    && (len <= HEAD || plain[*start as usize..][..len] == bytes[..len])
            };
            let bucket;
            (bucket, *code) = probe(buckets, shift, key, is_same);
            if *code == EMPTY {
                std::hint::cold_path();
                (*code, buckets[bucket]) = (keys.len() as u16, keys.len() as u16);
                if !append_entry(&bytes[..len], has_prefix, plain) {
                    return false;
                }
                keys.push(key);
                strings.push((head, (plain.len() - len) as u32, len as u32));
            }
            last = (&bytes[..len], *code);
        }
        self.len = self.keys.len();
        true
    }
}

/// Says whether there was room for it.
#[inline(always)]
fn append_entry(entry: &[u8], has_prefix: bool, plain: &mut Buffer) -> bool {
    if has_prefix {
        plain.append(&(entry.len() as u32).to_le_bytes());
    }
    let fits = plain.len() + entry.len() <= MAX_DICTIONARY_SIZE;
    if fits {
        plain.append(entry);
    }
    fits
}

/// The bucket whose code `is_same` accepts, or the empty one where it belongs, with its contents.
#[inline(always)]
fn probe(buckets: &[u16], shift: u32, key: u64, is_same: impl Fn(usize) -> bool) -> (usize, u16) {
    let mut bucket = (key.wrapping_mul(SPREAD) >> shift) as usize;
    loop {
        let code = buckets[bucket];
        if code == EMPTY || is_same(code.into()) {
            return (bucket, code);
        }
        bucket = (bucket + 1) & (buckets.len() - 1);
    }
}

/// The first `len` of `bytes`, as many as fit, and then zeros.
#[inline(always)]
fn head_of(bytes: &[u8], len: usize) -> Head {
    /// A window on this is a mask of any number of bytes.
    const MASKS: [[u8; HEAD]; 2] = [[0xff; HEAD], [0; HEAD]];
    let mask = &MASKS.as_flattened()[HEAD - len.min(HEAD)..];
    let word = |bytes: &[u8], index: usize| u64::from_le_bytes(array(&bytes[8 * index..]));
    let masked = |all: &[u8; HEAD]| std::array::from_fn(|at| word(all, at) & word(mask, at));
    match bytes.first_chunk() {
        Some(all) => masked(all),
        None => masked(&padded(bytes)),
    }
}

#[cold]
fn padded(bytes: &[u8]) -> [u8; HEAD] {
    let mut all = [0; HEAD];
    all[..bytes.len()].copy_from_slice(bytes);
    all
}

/// Folded multiplications, as in wyhash. The constants are digits of pi.
#[inline(always)]
fn mix([a, b, c]: Head, seed: u64) -> u64 {
    let fold = |x: u64, y: u64| {
        let product = u128::from(x) * u128::from(y);
        product as u64 ^ (product >> 64) as u64
    };
    fold(a ^ 0x243f_6a88_85a3_08d3, b ^ 0x1319_8a2e_0370_7344)
        ^ fold(c ^ 0xa409_3822_299f_31d0, seed ^ 0x082e_fa98_ec4e_6c89)
}
