//! Hashes that are the same on every machine. They are fast, and no defence against an attacker.

/// Multiplies to 128 bits and folds the halves together, so that each bit depends on all.
#[inline(always)]
fn fold(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

// Digits of pi, and the golden ratio. Any dense bits would do.
const KEYS: [u64; 2] = [0x243f_6a88_85a3_08d3, 0x1319_8a2e_0370_7345];
const STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// Adds sixteen bytes to `hash`.
#[inline(always)]
pub fn absorb(hash: u64, bytes: u128) -> u64 {
    fold(bytes as u64 ^ KEYS[0] ^ hash, (bytes >> 64) as u64 ^ KEYS[1])
}

/// An independent hash of `hash` for each `round`.
#[inline(always)]
pub fn rehash(hash: u64, round: u64) -> u64 {
    let state = hash.wrapping_add(round.wrapping_mul(STEP));
    fold(state, state ^ KEYS[0])
}
