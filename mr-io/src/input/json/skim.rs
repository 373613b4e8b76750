//! Checking a line of JSON and finding its top-level fields, without building any value.
//!
//! Each step takes the position of something and gives the position after it. `None` means
//! invalid or unusual, and leaves the verdict to `serde_json`.

use std::ops::Range;

use wide::u8x16;

use crate::input::text::Scanner;
use crate::row::digits::non_digits;
use crate::writable::sweep::{Test, any_up_to, holds, window};

/// Deeper nesting is left to `serde_json`.
const MAX_DEPTH: u32 = 16;

/// Whether this JSON is free of control characters, which [`object`] does not look for.
#[inline(always)]
pub fn can_skim(json: &[u8]) -> bool {
    !holds(json, Control)
}

#[derive(Clone, Copy)]
struct Control;

impl Test for Control {
    #[inline(always)]
    fn finds(self, vectors: &[u8x16]) -> bool {
        any_up_to(b' ' - 1, vectors)
    }
}

/// Skims the object that `bytes` starts with, calling `field` with each name and its value's range.
/// An unclosed string may take it past the end of the line.
///
/// Also tells whether a top-level string has an escape.
#[inline(always)]
pub fn object(bytes: &[u8], mut field: impl FnMut(&[u8], Range<usize>)) -> Option<(usize, bool)> {
    (*bytes.first()? == b'{').then_some(())?;
    let mut skimmer = Skimmer::new(bytes, 0);
    let end = skimmer.items(1, b'}', |skimmer, at| skimmer.member(at, &mut field))?;
    Some((end, skimmer.saw_escape))
}

/// The value `at` a position, with no control character in it.
#[cfg(feature = "table")]
#[inline(always)]
pub fn lone_value(bytes: &[u8], at: usize) -> Option<usize> {
    match *bytes.get(at)? {
        b'"' => lone_string(bytes, at + 1),
        b'[' | b'{' => Some(at + nested(&bytes[at..], 1)?).filter(|&end| can_skim(&bytes[at..end])),
        _ => scalar(bytes, at),
    }
}

/// A string after its opening quote.
#[cfg(feature = "table")]
#[inline(always)]
fn lone_string(bytes: &[u8], mut at: usize) -> Option<usize> {
    const WIDTH: usize = 32;
    let stops_in = |lanes: &[u8; 16]| {
        let lanes = u8x16::from_array(*lanes);
        let is = |byte| lanes.simd_eq(u8x16::splat(byte));
        (is(b'"') | is(b'\\') | lanes.min(u8x16::splat(b' ' - 1)).simd_eq(lanes)).to_bitmask()
    };
    loop {
        let halves = window::<WIDTH>(bytes, at)?.as_chunks().0;
        let stops = stops_in(&halves[0]) | stops_in(&halves[1]) << 16;
        if stops == 0 {
            at += WIDTH;
            continue;
        }
        at += stops.trailing_zeros() as usize;
        match bytes[at] {
            b'"' => return Some(at + 1),
            _ => at = escape(bytes, at)?,
        }
    }
}

#[inline(always)]
fn escape(bytes: &[u8], at: usize) -> Option<usize> {
    match *bytes.get(at..)? {
        [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Some(at + 2),
        [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => {
            Some(at + 6)
        }
        _ => None,
    }
}

/// A number, `true`, `false` or `null`.
#[inline(always)]
fn scalar(bytes: &[u8], at: usize) -> Option<usize> {
    let first = *bytes.get(at)?;
    let word = |word: &[u8]| bytes[at..].starts_with(word).then_some(at + word.len());
    match first {
        // A sign is a coin toss, so it gets no branch.
        ..=b'9' => number(bytes, at + usize::from(first == b'-')),
        b'n' => word(b"null"),
        b't' => word(b"true"),
        _ => word(b"false"),
    }
}

/// A number after its sign.
#[inline(always)]
fn number(bytes: &[u8], at: usize) -> Option<usize> {
    let mut end = digits(bytes, at)?;
    ((bytes[at] != b'0') | (end == at + 1)).then_some(())?;
    if bytes[end] == b'.' {
        end = digits(bytes, end + 1)?;
    }
    if bytes[end].eq_ignore_ascii_case(&b'e') {
        end = digits(bytes, end + 1 + usize::from(matches!(bytes.get(end + 1)?, b'+' | b'-')))?;
    }
    Some(end)
}

/// At least one digit, with something after the last.
#[inline(always)]
fn digits(bytes: &[u8], start: usize) -> Option<usize> {
    let mut at = start;
    loop {
        let others = non_digits(*window(bytes, at)?);
        if others != 0 {
            return Some(at + others.trailing_zeros() as usize).filter(|&end| end > start);
        }
        at += 16;
    }
}

/// An array or object at the start of `bytes`.
fn nested(bytes: &[u8], depth: u32) -> Option<usize> {
    let mut skimmer = Skimmer::new(bytes, depth);
    match bytes[0] {
        _ if depth > MAX_DEPTH => None,
        b'[' => skimmer.items(1, b']', Skimmer::value),
        b'{' => skimmer.items(1, b'}', |skimmer, at| skimmer.member(at, &mut |_, _| {})),
        _ => None,
    }
}

struct Skimmer<'a> {
    bytes: &'a [u8],
    /// Quotes and backslashes. Searching afresh for each would make it wait for the one before.
    marks: Scanner<'a, 2>,
    depth: u32,
    saw_escape: bool,
}

impl<'a> Skimmer<'a> {
    #[inline(always)]
    fn new(bytes: &'a [u8], depth: u32) -> Self {
        Skimmer { bytes, marks: Scanner::new(bytes, *b"\"\\"), depth, saw_escape: false }
    }

    /// A list after its opening bracket.
    #[inline(always)]
    fn items(
        &mut self,
        mut at: usize,
        close: u8,
        mut item: impl FnMut(&mut Self, usize) -> Option<usize>,
    ) -> Option<usize> {
        at = self.spaces(at);
        if *self.bytes.get(at)? == close {
            return Some(at + 1);
        }
        loop {
            at = item(self, at)?;
            at = self.spaces(at);
            match *self.bytes.get(at)? {
                b',' => at = self.spaces(at + 1),
                byte => return (byte == close).then_some(at + 1),
            }
        }
    }

    #[inline(always)]
    fn member(&mut self, at: usize, field: &mut impl FnMut(&[u8], Range<usize>)) -> Option<usize> {
        (*self.bytes.get(at)? == b'"').then_some(())?;
        let name = self.marks.next()? + 1..self.marks.next()?;
        (self.bytes.get(name.end..name.end + 2)? == b"\":").then_some(())?;
        let start = self.spaces(name.end + 2);
        let end = self.value(start)?;
        field(self.bytes.get(name)?, start..end);
        Some(end)
    }

    #[inline(always)]
    fn value(&mut self, at: usize) -> Option<usize> {
        match *self.bytes.get(at)? {
            b'"' => self.string(),
            b'[' | b'{' => {
                let end = at + nested(&self.bytes[at..], self.depth + 1)?;
                self.marks.seek(end);
                Some(end)
            }
            _ => scalar(self.bytes, at),
        }
    }

    /// The string that the next mark opens.
    #[inline(always)]
    fn string(&mut self) -> Option<usize> {
        self.marks.next();
        loop {
            let at = self.marks.next()?;
            match *self.bytes.get(at..)? {
                [b'"', ..] => return Some(at + 1),
                [_, b'"' | b'\\', ..] => _ = self.marks.next(),
                _ => _ = escape(self.bytes, at)?,
            }
            self.saw_escape = true;
        }
    }

    #[inline(always)]
    fn spaces(&self, mut at: usize) -> usize {
        while self.bytes.get(at) == Some(&b' ') {
            at += 1;
        }
        at
    }
}
