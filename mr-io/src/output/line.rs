//! The kernel that prints a row's fields, each followed by one byte.
//!
//! Every store has a size known at compile time, which avoids a call to `memcpy` and most branches
//! on a field's length.

use wide::u8x16;

use crate::row::FieldWriter;
use crate::writable::append::Appender;
use crate::writable::sweep::{Test, any_up_to};
use crate::{Audience, Error, ErrorKind, Result};

/// Appends fields to a piece, and refuses text that holds `terminator` or a line break.
pub(super) struct Fields<'a> {
    pub piece: Appender<'a>,
    /// Must not be a byte that a number can hold.
    pub terminator: u8,
}

/// Enough for three texts and three numbers. A wider row checks the capacity again.
const ROW_ROOM: usize = 256;

const EIGHT_DIGITS: u64 = 100_000_000;
const SIXTEEN_DIGITS: u64 = EIGHT_DIGITS * EIGHT_DIGITS;
const ASCII_ZEROS: u64 = u64::from_le_bytes([b'0'; 8]);

/// The four decimal digits of each number under 10,000, one a byte, the first in the lowest.
/// Two look-ups here measure faster than dividing eight digits out in one register.
static FOUR_DIGITS: [u32; 10_000] = {
    let (mut table, mut n) = ([0; 10_000], 0);
    while n < 10_000 {
        table[n as usize] = (n / 1000) | (n / 100 % 10) << 8 | (n / 10 % 10) << 16 | (n % 10) << 24;
        n += 1;
    }
    table
};

/// The same for the eight digits of a number under 10^8.
#[inline(always)]
fn digits(number: u64) -> u64 {
    let four = |number: u32| u64::from(FOUR_DIGITS[number as usize]);
    four(number as u32 / 10_000) | four(number as u32 % 10_000) << 32
}

/// The text of a number under 10^8, and its length.
#[inline(always)]
fn without_leading_zeros(number: u64) -> ([u8; 8], usize) {
    if number < 10_000 {
        let digits = FOUR_DIGITS[number as usize];
        let zeros = (digits | 1 << 24).trailing_zeros() / 8;
        let text = (digits | ASCII_ZEROS as u32) >> (zeros * 8);
        return (u64::from(text).to_le_bytes(), 4 - zeros as usize);
    }
    let digits = digits(number);
    // The first that is not zero is among the first four.
    let zeros = (digits as u32 | 1 << 24).trailing_zeros() / 8;
    (((digits | ASCII_ZEROS) >> (zeros * 8)).to_le_bytes(), 8 - zeros as usize)
}

impl<'a> Fields<'a> {
    #[inline(always)]
    pub fn new(piece: &'a mut Vec<u8>, terminator: u8) -> Self {
        Fields { piece: Appender::new(piece, ROW_ROOM), terminator }
    }

    /// Adds a field of up to 16 digits.
    #[inline(always)]
    fn number(&mut self, number: u64) {
        if number < EIGHT_DIGITS {
            let (text, length) = without_leading_zeros(number);
            self.piece.put(text, length);
        } else {
            let (text, length) = without_leading_zeros(number / EIGHT_DIGITS);
            self.piece.put(text, length);
            self.piece.put((digits(number % EIGHT_DIGITS) | ASCII_ZEROS).to_le_bytes(), 8);
        }
        self.piece.push(self.terminator);
    }
}

#[inline(never)]
fn long_number(number: u64, piece: &mut Vec<u8>) {
    piece.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

/// This terminator or a line break.
#[derive(Clone, Copy)]
struct Reserved(u8);

impl Test for Reserved {
    #[inline(always)]
    fn finds(self, vectors: &[u8x16]) -> bool {
        // Most text has no control characters, which rules out a tab and line breaks at once.
        if any_up_to(b'\r', vectors) {
            [self.0, b'\n', b'\r'].finds(vectors)
        } else {
            self.0 > b'\r' && [self.0].finds(vectors)
        }
    }
}

impl FieldWriter for Fields<'_> {
    #[inline(always)]
    fn text(&mut self, text: &[u8]) -> Result<()> {
        let reserved = self.piece.copy_and_find(text, Reserved(self.terminator));
        self.piece.push(self.terminator);
        if reserved { Err(unprintable(text)) } else { Ok(()) }
    }

    #[inline(always)]
    fn unsigned(&mut self, number: u64) -> Result<()> {
        match number {
            0..SIXTEEN_DIGITS => self.number(number),
            _ => {
                self.piece.with_vec(|piece| long_number(number, piece));
                self.piece.push(self.terminator);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn signed(&mut self, number: i64) -> Result<()> {
        if number < 0 {
            self.piece.push(b'-');
        }
        self.unsigned(number.unsigned_abs())
    }
}

/// The error for a field that could not be told from its neighbours when read back.
#[cold]
pub(super) fn unprintable(text: &[u8]) -> Error {
    let breaks_line = memchr::memchr2(b'\n', b'\r', text).is_some();
    let what = if breaks_line { "a line break" } else { "the separator" };
    let shown = String::from_utf8_lossy(&text[..text.len().min(80)]);
    let error =
        Error::new(ErrorKind::BadRecord, format!("the output field {shown:?} holds {what}"));
    let remedy = match breaks_line {
        true => "write CSV, which quotes it, or a SequenceFile",
        false => "choose another separator, or write CSV, which quotes it",
    };
    error.advise(Audience::Library, remedy).advise(Audience::Command, "remove it from the input")
}
