//! A decimal number of any size as bytes whose order is the numbers' order.
//!
//! ```text
//! 0                 80
//! 0.DIGITS × 10^E   [exponent] DIGITS, with no zero at either end
//! its negative      the same inverted, then ff
//!
//! exponent          c0 + E for E within ±60; else 82 or fe, and E as a key of 8 bytes
//! ```
//!
//! The first eight bytes, padded with zeros, are kept apart as a word.

use crate::{Error, ErrorKind, Result};

const ZERO: u8 = 0x80;
const TINY: u8 = 0x82;
const UNIT: u8 = 0xc0;
const HUGE: u8 = 0xfe;
/// Puts -0.12 after -0.123.
const NEGATIVE_END: u8 = 0xff;

/// A shortcut for a positive integer, which borrows its later digits.
#[inline(always)]
pub fn encode_integer(digits: &[u8]) -> Option<(u64, &[u8])> {
    if digits.len() > 60 || digits.starts_with(b"0") {
        return None;
    }
    let (mut word, mut lead, mut len) = (0, 0, 0);
    for (index, &digit) in digits.iter().enumerate() {
        digit.is_ascii_digit().then_some(())?;
        word |= (u64::from(digit) << 48).unbounded_shr(8 * index as u32);
        (lead, len) =
            std::hint::select_unpredictable(digit == b'0', (lead, len), (word, index + 1));
    }
    let exponent = u64::from(UNIT) + digits.len() as u64;
    Some((exponent << 56 | lead, digits.get(7..len).unwrap_or_default()))
}

/// Takes a number in JSON's syntax, but it may have leading zeros, and no digit on one side of its
/// point.
pub fn encode(text: &str) -> Result<(u64, Vec<u8>)> {
    let (mut lead, mut rest) = ([0; 8], Vec::new());
    let mut slots = lead.iter_mut();
    for_each_byte(text, |byte| match slots.next() {
        Some(slot) => *slot = byte,
        None => rest.push(byte),
    })?;
    Ok((u64::from_be_bytes(lead), rest))
}

fn for_each_byte(text: &str, mut put: impl FnMut(u8)) -> Result<()> {
    let (mask, unsigned) = text.strip_prefix('-').map_or((0, text), |rest| (0xff, rest));
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let whole_len = mantissa.find('.').unwrap_or(mantissa.len());
    let digits = mantissa.trim_start_matches(['0', '.']);
    if digits.is_empty() {
        put(ZERO);
        return Ok(());
    }
    let zeros = mantissa[..mantissa.len() - digits.len()].bytes().filter(|&b| b == b'0').count();
    let exponent = exponent.parse::<i64>().ok().filter(|e| e.unsigned_abs() < 10_u64.pow(18));
    let exponent = exponent.ok_or_else(|| {
        Error::new(ErrorKind::BadRecord, "a number's exponent has more than 18 digits")
    })? + (whole_len as i64 - zeros as i64);
    if exponent.abs() <= 60 {
        put(UNIT.wrapping_add_signed(exponent as i8) ^ mask);
    } else {
        put(if exponent < 0 { TINY } else { HUGE } ^ mask);
        (exponent ^ i64::MIN).to_be_bytes().into_iter().for_each(|byte| put(byte ^ mask));
    }
    let digits = digits.trim_end_matches(['0', '.']).bytes().filter(|&byte| byte != b'.');
    digits.for_each(|digit| put(digit ^ mask));
    if mask != 0 {
        put(NEGATIVE_END);
    }
    Ok(())
}

/// A number without its fraction, and whether that is all of it. It is -1 for any negative number,
/// and at most 10^19.
#[cfg(feature = "table")]
pub fn whole_part(lead: u64, rest: &[u8]) -> (i128, bool) {
    let [exponent, digits @ ..] = lead.to_be_bytes();
    match exponent {
        ..ZERO => (-1, false),
        ZERO..=UNIT => (0, exponent == ZERO),
        _ if exponent - UNIT > 19 => (10_i128.pow(19), false),
        _ => {
            let mut digits = digits.iter().take_while(|&&digit| digit != 0).chain(rest);
            let next =
                |whole: u64, _| 10 * whole + digits.next().map_or(0, |it| u64::from(it - b'0'));
            ((UNIT..exponent).fold(0, next).into(), digits.next().is_none())
        }
    }
}

/// One text for each number.
#[cfg(feature = "json")]
pub fn show(lead: u64, rest: &[u8]) -> String {
    let padding = if rest.is_empty() { lead.trailing_zeros() as usize / 8 } else { 0 };
    let bytes = &[&lead.to_be_bytes()[..8 - padding], rest].concat()[..];
    let (sign, bytes) = match bytes {
        [rest @ .., NEGATIVE_END] => ("-", rest.iter().map(|byte| !byte).collect()),
        _ => ("", bytes.to_vec()),
    };
    let Some((&first, rest)) = bytes.split_first().filter(|(first, _)| **first != ZERO) else {
        return "0".to_owned();
    };
    let (exponent, digits) = match (first, rest.split_first_chunk()) {
        (TINY | HUGE, Some((key, digits))) => (i64::from_be_bytes(*key) ^ i64::MIN, digits),
        _ => (i64::from(first) - i64::from(UNIT), rest),
    };
    let digits = String::from_utf8_lossy(digits);
    match usize::try_from(exponent) {
        Ok(width @ ..=60) if width >= digits.len() => format!("{sign}{digits:0<width$}"),
        _ => format!("{sign}0.{digits}e{exponent}"),
    }
}
