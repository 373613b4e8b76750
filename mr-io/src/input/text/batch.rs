//! Whole records of text in one buffer.

use std::cell::Cell;
use std::ops::Range;

use encoding_rs::Encoding;

use super::BOM;
use super::framing::{End, Framing};
use super::scan::Scanner;
use crate::input::signature::is_binary;
use crate::{Audience, Error, ErrorKind, Result, Setting};

/// Whole records of text, not yet parsed.
#[derive(Default)]
pub struct TextBatch {
    /// Never truncated between batches, so that it is zeroed only once.
    pub(super) buffer: Vec<u8>,
    /// The part of `buffer` that holds the records: after a BOM, before an unfinished record.
    pub(super) records: Range<usize>,
    /// The offset in the source of `buffer[0]`.
    pub(super) offset: u64,
    /// What the bytes were transcoded from.
    pub(super) encoding: Option<&'static Encoding>,
    /// A BOM is part of a record, like any other bytes.
    pub(super) keeps_boms: bool,
    /// The file's own separator, if it is not the format's.
    pub(super) separator: Option<u8>,
    /// A position in [`Self::bytes`] and its line number, if one is known.
    pub(super) known_line: Cell<Option<(usize, u64)>>,
}

impl TextBatch {
    #[cfg(all(test, feature = "csv", feature = "table"))]
    pub(crate) fn of(bytes: &[u8]) -> Self {
        TextBatch { buffer: bytes.to_vec(), records: 0..bytes.len(), ..Self::default() }
    }

    #[inline]
    #[doc(hidden)]
    pub fn bytes(&self) -> &[u8] {
        &self.buffer[self.records.clone()]
    }

    /// The offset of the record at `position` in [`Self::bytes`]. A BOM is part of the first.
    #[inline]
    #[doc(hidden)]
    pub fn offset_of(&self, position: usize) -> u64 {
        self.offset + if position == 0 { 0 } else { (self.records.start + position) as u64 }
    }

    /// The inverse of [`Self::offset_of`].
    #[doc(hidden)]
    pub fn position_of(&self, offset: u64) -> usize {
        let position = offset.saturating_sub(self.offset + self.records.start as u64);
        position.min(self.records.len() as u64) as usize
    }

    pub(crate) fn set_separator(&mut self, separator: Option<u8>) {
        self.separator = separator;
    }

    pub(crate) fn separator(&self) -> Option<&str> {
        self.separator.and_then(|_| str::from_utf8(self.separator.as_slice()).ok())
    }

    /// All the records as text. If any is invalid this is empty, so that `get` finds none of them.
    pub(crate) fn text(&self) -> &str {
        self.valid(self.bytes()).unwrap_or_default()
    }

    /// One record, given [`Self::text`].
    #[inline(always)]
    pub(crate) fn record<'a>(&'a self, text: &'a str, range: Range<usize>) -> Result<&'a str> {
        match text.get(range.clone()) {
            Some(record) => Ok(record),
            None => self.decode(range),
        }
    }

    #[cold]
    fn decode(&self, range: Range<usize>) -> Result<&str> {
        let bytes = &self.bytes()[range];
        self.valid(bytes).ok_or_else(|| {
            let name = self.encoding.map_or("UTF-8", Encoding::name);
            let shown = crate::row::excerpt(&String::from_utf8_lossy(bytes));
            let error = Error::new(ErrorKind::BadRecord, format!("{shown} is not valid {name}"));
            // Most encodings accept any bytes, so naming one would only hide that this is no text.
            if self.encoding.is_none() && is_binary(bytes) {
                return error.with_note("it looks like binary data");
            }
            let advice = "name the file's encoding, such as gbk or windows-1252, with";
            error.suggest(Audience::All, advice, Setting::Encoding(None))
        })
    }

    fn valid<'a>(&self, bytes: &'a [u8]) -> Option<&'a str> {
        // The decoder reports malformed input only by putting U+FFFD in its place.
        let replaced =
            self.encoding.is_some() && memchr::memmem::find(bytes, "\u{fffd}".as_bytes()).is_some();
        simdutf8::basic::from_utf8(bytes).ok().filter(|_| !replaced)
    }

    /// Whether the bytes were decoded from another encoding.
    #[inline]
    pub(crate) fn is_transcoded(&self) -> bool {
        self.encoding.is_some()
    }

    /// Where the text of the record in `range` starts. `None` if the file ends in nothing but BOMs.
    #[cold]
    #[inline(never)]
    pub(crate) fn text_start(&self, range: Range<usize>) -> Option<usize> {
        let bytes = self.bytes();
        let start = if self.keeps_boms {
            range.start
        } else {
            after_boms(&bytes[..range.end], range.start)
        };
        (start < bytes.len()).then_some(start)
    }

    /// Calls `visit` with the offset of each record and its range in [`Self::bytes`].
    #[inline(always)]
    #[doc(hidden)]
    pub fn for_each(
        &self,
        framing: &Framing,
        mut visit: impl FnMut(u64, Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let bytes = self.bytes();
        let are_lines = matches!(framing, Framing::Lines);
        let mut breaks = Scanner::new(if are_lines { bytes } else { &[] }, *b"\n\r");
        let (mut start, mut offset) = (0, self.offset);
        let base = self.offset + self.records.start as u64;
        while start < bytes.len() {
            let end = match breaks.next() {
                Some(text) => line_end(bytes, text, &mut breaks),
                None => framing.end(bytes, start),
            };
            if bytes[start] == BOM[0] {
                let Some(text_start) = self.text_start(start..end.text) else { break };
                start = text_start;
            }
            visit(offset, start..end.text)?;
            start = end.next;
            offset = base + start as u64;
        }
        Ok(())
    }

    /// Calls `visit` with the offset and the text of each record.
    #[inline(always)]
    pub(crate) fn for_each_str<'a>(
        &'a self,
        framing: &Framing,
        mut visit: impl FnMut(u64, Result<&'a str>) -> Result<()>,
    ) -> Result<()> {
        let text = self.text();
        self.for_each(
            framing,
            #[inline(always)]
            |offset, range| visit(offset, self.record(text, range)),
        )
    }
}

/// Moves `start` past BOMs. Files that `cat` joined have one at the start of a record.
#[inline]
pub(crate) fn after_boms(bytes: &[u8], mut start: usize) -> usize {
    while bytes[start..].starts_with(BOM) {
        start += BOM.len();
    }
    start
}

/// Takes the terminator at `text`, which `scanner` has just given.
#[inline(always)]
pub(crate) fn line_end<const N: usize>(bytes: &[u8], text: usize, scanner: &mut Scanner<N>) -> End {
    if bytes.get(text) == Some(&b'\r') && bytes.get(text + 1) == Some(&b'\n') {
        scanner.next();
        return End { text, next: text + 2 };
    }
    End { text, next: text + 1 }
}
