//! Decimal integers of up to 16 digits, read in one vector with no branch on their length.
//!
//! Each function gives `None` for anything else, and for a field too near an end of `bytes`.

use std::ops::Range;

use wide::bytemuck::cast;
use wide::{i16x8, u8x16, u16x8};

use crate::writable::sweep;

/// Subtracting the 16 bytes from `ZEROS[n]` on leaves the values of the last `n` of 16 digits.
const ZEROS: [u8; 32] = *b"\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\
                            0000000000000000";

/// A bit for each byte that is no digit.
#[inline(always)]
pub fn non_digits(window: [u8; 16]) -> u32 {
    // This sets the top bit of any byte over 9.
    (u8x16::from_array(window) ^ u8x16::splat(b'0')).saturating_add(u8x16::splat(0x76)).to_bitmask()
}

/// The number that the last `length` bytes of `window` spell, given that they are digits.
#[inline(always)]
fn value(window: [u8; 16], length: usize) -> Option<u64> {
    if !(1..=16).contains(&length) || cfg!(target_endian = "big") {
        return None;
    }
    let zeros = u8x16::from_array(*ZEROS[length..].first_chunk()?);
    let digits = u8x16::from_array(window).saturating_sub(zeros);
    // Each step joins neighbours: digits into pairs, pairs into fours, fours into eights.
    let pairs: u16x8 = (cast::<_, u16x8>(digits) * u16x8::splat((10 << 8) + 1)) >> 8;
    let fours = cast::<_, i16x8>(pairs).dot(cast([[100_i16, 1]; 4]));
    let eights = i16x8::from_i32x8_saturate(cast([fours; 2])).dot(cast([[10_000_i16, 1]; 4]));
    let [both, _]: [u64; 2] = cast(eights);
    Some((both & 0xffff_ffff) * 100_000_000 + (both >> 32))
}

#[inline(always)]
pub fn unsigned(bytes: &[u8], field: Range<usize>) -> Option<u64> {
    let length = field.end.wrapping_sub(field.start);
    let window = *bytes.get(..field.end)?.last_chunk()?;
    value(window, length).filter(|_| non_digits(window) >> (16 - length) == 0)
}

/// A whole text of up to 15 digits, with no sign and no leading zero.
#[cfg(feature = "table")]
#[inline(always)]
pub fn plain_integer(text: &[u8]) -> Option<u64> {
    if text.len() > 15 || !matches!(text.first(), Some(b'1'..=b'9')) {
        return None;
    }
    let [low, high] = crate::writable::scan::load_short(text);
    let window = (u128::from(high) << 64 | u128::from(low)) << (8 * (16 - text.len()));
    unsigned(&window.to_le_bytes(), 16 - text.len()..16)
}

/// The digits up to the last that is not zero.
#[cfg(any(feature = "json", feature = "time"))]
#[inline(always)]
pub fn without_trailing_zeros(digits: &[u8]) -> &[u8] {
    &digits[..digits.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1)]
}

#[inline(always)]
pub fn signed(bytes: &[u8], field: Range<usize>) -> Option<i64> {
    let negative = *bytes.get(field.start)? == b'-';
    let magnitude = unsigned(bytes, field.start + usize::from(negative)..field.end)?;
    Some(with_sign(magnitude, negative))
}

/// What reading one number showed of the bytes after it: a bit for each that is no digit, from the
/// second on. A search takes long to finish, and the next field cannot start before it has.
#[derive(Clone, Copy, Default)]
pub struct Lookahead(u32);

/// The number that starts at `start`, its end, and the byte there, which is no digit.
#[inline(always)]
pub fn leading_unsigned(
    bytes: &[u8],
    start: usize,
    ahead: &mut Lookahead,
) -> Option<(u64, usize, u8)> {
    leading(around(bytes, start)?, start, ahead, false)
}

#[inline(always)]
pub fn leading_signed(
    bytes: &[u8],
    start: usize,
    ahead: &mut Lookahead,
) -> Option<(i64, usize, u8)> {
    let around = around(bytes, start)?;
    let negative = around[16] == b'-';
    let (magnitude, end, byte) = leading(around, start, ahead, negative)?;
    Some((with_sign(magnitude, negative), end, byte))
}

/// The 16 bytes before `start`, and 32 from there on.
#[inline(always)]
fn around(bytes: &[u8], start: usize) -> Option<&[u8; 48]> {
    sweep::window(bytes, start.wrapping_sub(16))
}

#[inline(always)]
fn leading(
    around: &[u8; 48],
    start: usize,
    ahead: &mut Lookahead,
    has_sign: bool,
) -> Option<(u64, usize, u8)> {
    let mut stops = ahead.0 & !u32::from(has_sign);
    if stops == 0 {
        let (near, far) = (*around[16..].first_chunk()?, *around.last_chunk()?);
        stops = (non_digits(near) | non_digits(far) << 16) & !u32::from(has_sign);
    }
    let length = stops.trailing_zeros() as usize;
    if !(1..=16).contains(&length) {
        return None;
    }
    ahead.0 = stops >> 1 >> length;
    let number = value(*around[length..].first_chunk()?, length - usize::from(has_sign))?;
    Some((number, start + length, around[16 + length]))
}

#[inline(always)]
fn with_sign(magnitude: u64, negative: bool) -> i64 {
    std::hint::select_unpredictable(negative, -(magnitude as i64), magnitude as i64)
}
