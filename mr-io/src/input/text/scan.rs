//! Finding a few byte values, 64 bytes at a time.

use wide::u8x16;

use crate::writable::sweep::window;

/// How many bytes one step looks at.
pub const BLOCK: usize = 64;

/// The positions of `N` byte values in order.
///
/// Fields and lines are so short that a `memchr` call for each costs several times what taking
/// the next bit of a mask does.
#[derive(Clone)]
pub struct Scanner<'a, const N: usize> {
    bytes: &'a [u8],
    needles: [u8x16; N],
    /// The position of bit 0 of `mask`.
    base: usize,
    /// The matches in the current block that are yet to be given.
    mask: u64,
}

impl<'a, const N: usize> Scanner<'a, N> {
    /// Starts at the front of `bytes`.
    #[inline(always)]
    pub fn new(bytes: &'a [u8], needles: [u8; N]) -> Self {
        let mut scanner = Scanner { bytes, needles: needles.map(u8x16::splat), base: 0, mask: 0 };
        scanner.seek(0);
        scanner
    }

    /// Goes on from `position`, forwards or backwards.
    #[inline(always)]
    pub fn seek(&mut self, position: usize) {
        let rest = self.bytes.get(position..).unwrap_or_default();
        self.base = position;
        self.mask = match rest.first_chunk::<BLOCK>() {
            Some(block) => matches(block, self.needles),
            None => matches_in_tail(rest, self.needles),
        };
    }
}

impl<const N: usize> Iterator for Scanner<'_, N> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.mask == 0 {
            if self.base + BLOCK >= self.bytes.len() {
                return None;
            }
            self.seek(self.base + BLOCK);
        }
        let position = self.base + self.mask.trailing_zeros() as usize;
        self.mask &= self.mask - 1;
        Some(position)
    }
}

/// The position of the first of `needles` from `start` on, or the length if there is none.
///
/// Where most are within `WIDTH` bytes, this is faster than a [`Scanner`], whose step to the next
/// block is a branch that cannot be predicted.
#[inline(always)]
pub fn first_of<const WIDTH: usize, const N: usize>(
    bytes: &[u8],
    start: usize,
    needles: [u8; N],
) -> usize {
    if let Some(block) = window::<WIDTH>(bytes, start) {
        let mask = matches(block, needles.map(u8x16::splat));
        if mask != 0 {
            return start + mask.trailing_zeros() as usize;
        }
    }
    first_far_off(bytes, start, needles)
}

#[inline(never)]
fn first_far_off<const N: usize>(bytes: &[u8], start: usize, needles: [u8; N]) -> usize {
    let rest = bytes.get(start..).unwrap_or_default();
    Scanner::new(rest, needles).next().map_or(bytes.len(), |at| start + at)
}

/// A bit for each byte of `block` that is one of the `needles`.
#[cfg(feature = "table")]
#[inline(always)]
pub fn matches_of<const N: usize>(block: &[u8; BLOCK], needles: [u8; N]) -> u64 {
    matches(block, needles.map(u8x16::splat))
}

#[inline(always)]
fn matches<const WIDTH: usize, const N: usize>(block: &[u8; WIDTH], needles: [u8x16; N]) -> u64 {
    let mut mask = 0;
    for (index, lanes) in block.as_chunks::<16>().0.iter().enumerate() {
        let lanes = u8x16::from_array(*lanes);
        let mut found = u8x16::splat(0);
        for needle in needles {
            found |= lanes.simd_eq(needle);
        }
        mask |= u64::from(found.to_bitmask()) << (16 * index);
    }
    mask
}

#[cold]
fn matches_in_tail<const N: usize>(tail: &[u8], needles: [u8x16; N]) -> u64 {
    let mut block = [0; BLOCK];
    block[..tail.len()].copy_from_slice(tail);
    matches(&block, needles) & ((1 << tail.len()) - 1)
}
