//! Compresses a page of any bytes.
//!
//! It takes 64 bytes at a time in two passes. The first looks every second position up in a hash
//! table, and notes the matches in a mask. The second writes those that do not overlap.

use wide::u8x16;

use super::WINDOW;
use super::element::{literal_tag, write_copies, write_literal};
use crate::parquet::buffer::Buffer;
use crate::parquet::thrift::write_varint;

const STEP: usize = u64::BITS as usize;
const TABLE_BITS: u32 = 15;
/// A match of four bytes saves too little to be worth a slot, so five are hashed.
const HASHED_BYTES: u32 = 5;
const VECTOR: usize = 16;
/// The most bytes that it passes over at once where nothing matches.
const MAX_SKIP: usize = 2048;

/// A window's bytes, and room after them. With a fixed size, a position of 16 bits needs no check.
type Window = [u8; WINDOW + 2 * STEP];
/// The latest position of each hash.
type Table = [u16; 1 << TABLE_BITS];

pub struct Encoder {
    window: Box<Window>,
    table: Box<Table>,
}

impl Default for Encoder {
    fn default() -> Self {
        Encoder { window: Box::new([0; _]), table: Box::new([0; _]) }
    }
}

impl Encoder {
    /// Appends the block for `page`, which depends on nothing else.
    pub fn compress(&mut self, page: &[u8], out: &mut Buffer) {
        write_varint(page.len() as u64, |byte| out.append(&[byte]));
        // A copy is never longer than its bytes, and a literal's head adds at most 2 bytes to 61.
        let (room, mut at) = (out.room(page.len() + page.len() / 16), 0);
        for bytes in page.chunks(WINDOW) {
            self.window[..bytes.len()].copy_from_slice(bytes);
            self.table.fill(0);
            at = compress_window(&self.window, bytes.len(), &mut self.table, room, at);
        }
        out.advance(at);
    }
}

/// Writes the elements for the first `len` bytes at `at`, and returns their end.
#[inline(never)]
fn compress_window(
    window: &Window,
    len: usize,
    table: &mut Table,
    room: &mut [u8],
    mut at: usize,
) -> usize {
    // An empty slot names position 0, which must be before any that is looked up.
    let (mut done, mut next, mut candidates) = (0, 1, [0; STEP]);
    while next + STEP + VECTOR <= len {
        let first = usize::from(next as u16);
        let mut matches = look_up(window, first, table, &mut candidates);
        while matches != 0 {
            let index = matches.trailing_zeros() as usize;
            let (position, earlier) = (first + index, usize::from(candidates[index]));
            let end = match_end(window, position, earlier, len);
            // It may have begun at the position before, which was not looked up.
            let began = (position > done)
                & (earlier > 0)
                & (window[position - 1] == window[earlier.saturating_sub(1)]);
            let start = position - usize::from(began);
            at = write_gap(&window[done..], start - done, room, at);
            at = write_copies((position - earlier) as u16, end - start, room, at);
            done = end;
            if done - first >= STEP {
                break;
            }
            matches &= u64::MAX << (done - first);
        }
        next = match (first + STEP).checked_sub(done) {
            Some(unmatched) => first + STEP + (unmatched / STEP * VECTOR).min(MAX_SKIP),
            None => done,
        };
    }
    write_literal(&window[done..len], room, at)
}

/// Enters a step into the table. Returns a bit for each even position whose first four bytes are
/// those at its candidate.
#[inline(always)]
fn look_up(window: &Window, first: usize, table: &mut Table, candidates: &mut [u16; STEP]) -> u64 {
    let word = |at: usize| u64::from_le_bytes(chunk(window, at));
    let mut matches = 0_u64;
    for pair in 0..STEP / 2 {
        let position = first + 2 * pair;
        let bytes = word(position);
        let candidate = std::mem::replace(&mut table[hash(bytes)], position as u16);
        table[hash(bytes >> 8)] = (position + 1) as u16;
        candidates[2 * pair] = candidate;
        matches = matches << 2 | u64::from(word(candidate.into()) as u32 == bytes as u32);
    }
    (matches << 1).reverse_bits()
}

#[inline(always)]
fn hash(bytes: u64) -> usize {
    const MULTIPLIER: u64 = 0x9e37_79b1_85eb_ca87 << (u64::BITS - 8 * HASHED_BYTES);
    (bytes.wrapping_mul(MULTIPLIER) >> (u64::BITS - TABLE_BITS)) as usize
}

/// Where the bytes from `position` on cease to be those from `earlier` on, or else `len`.
#[inline(always)]
fn match_end(window: &Window, position: usize, earlier: usize, len: usize) -> usize {
    let equal_from = |skipped: usize| {
        let [ours, theirs] =
            [position, earlier].map(|at| u8x16::from_array(chunk(window, at + skipped)));
        ours.simd_eq(theirs).to_bitmask().trailing_ones() as usize
    };
    let mut matched = equal_from(0);
    if matched < VECTOR {
        return position + matched;
    }
    loop {
        let more = equal_from(matched);
        matched += more;
        if more < VECTOR || position + matched >= len {
            return len.min(position + matched);
        }
    }
}

/// Writes the first `len` of `bytes`, which may be none, as a literal.
#[inline(always)]
fn write_gap(bytes: &[u8], len: usize, room: &mut [u8], at: usize) -> usize {
    if len > VECTOR {
        return write_literal(&bytes[..len], room, at);
    }
    let literal = &mut room[at..][..1 + VECTOR];
    literal[0] = literal_tag(len);
    literal[1..].copy_from_slice(&bytes[..VECTOR]);
    at + len + usize::from(len > 0)
}

#[inline(always)]
fn chunk<const N: usize>(window: &Window, at: usize) -> [u8; N] {
    *window[at..].first_chunk().expect("the window has room after its bytes")
}
