//! Telling the line breaks that end CSV rows from those inside quoted fields.

use super::BOM;
use super::scan::Scanner;

/// The positions of CR and LF outside quoted fields, in bytes that start with a row.
pub struct UnquotedBreaks<'a> {
    bytes: &'a [u8],
    scanner: Scanner<'a, 3>,
    separator: u8,
    /// Every quoted field so far has a closing quote, and ends there.
    pub well_quoted: bool,
}

impl<'a> UnquotedBreaks<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8], separator: u8) -> Self {
        let scanner = Scanner::new(bytes, *b"\"\n\r");
        UnquotedBreaks { bytes, scanner, separator, well_quoted: true }
    }

    #[inline]
    fn ends_field(&self, byte: u8) -> bool {
        byte == self.separator || byte == b'\n' || byte == b'\r'
    }

    /// Whether only BOMs stand before `at` in its row, as they do where `cat` joined two files.
    #[cold]
    fn follows_bom(&self, at: usize) -> bool {
        let mut before = &self.bytes[..at];
        while let Some(rest) = before.strip_suffix(BOM) {
            before = rest;
        }
        matches!(before, [] | [.., b'\n' | b'\r'])
    }

    /// Moves past the closing quote, and says whether the field ends there.
    #[inline]
    fn skip_quoted(&mut self) -> bool {
        while let Some(at) = self.scanner.next() {
            match self.bytes[at..] {
                [b'"', b'"', ..] => _ = self.scanner.next(),
                [b'"', after, ..] => return self.ends_field(after),
                [b'"'] => return true,
                _ => {}
            }
        }
        false
    }
}

impl Iterator for UnquotedBreaks<'_> {
    type Item = usize;

    #[inline]
    fn next(&mut self) -> Option<usize> {
        loop {
            let at = self.scanner.next()?;
            if self.bytes[at] != b'"' {
                return Some(at);
            }
            // Anywhere but at the start of a field, a quote is text.
            if at == 0 || self.ends_field(self.bytes[at - 1]) || self.follows_bom(at) {
                self.well_quoted &= self.skip_quoted();
            }
        }
    }
}
