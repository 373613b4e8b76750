//! Cutting any row into cells, whatever it holds.

use super::directories::Directories;
use crate::input::TextBatch;
use crate::input::text::{
    End, Framing, Scanner, after_boms, closing_quote, line_end, quoted_length,
};
use crate::row::excerpt;
use crate::writable::scan::to_str;
use crate::{Audience, Error, ErrorKind, Result, Setting};

/// Without a limit, a long line of separators would take 16 times its size in cells.
pub const MAX_COLUMNS: usize = 1 << 16;

/// How the fields of a row are told apart.
#[derive(Clone, Copy)]
pub enum Dialect<'a> {
    Separated {
        separator: &'a str,
        quotes: bool,
    },
    Blanks,
    #[cfg(feature = "csv")]
    Csv {
        separator: u8,
    },
}

impl<'a> Dialect<'a> {
    /// The same with the separator of `batch`, if its file has its own.
    fn of_batch(self, batch: &'a TextBatch) -> Self {
        let Some(separator) = batch.separator() else { return self };
        match self {
            Dialect::Separated { quotes, .. } => Dialect::Separated { separator, quotes },
            Dialect::Blanks => Dialect::Separated { separator, quotes: true },
            #[cfg(feature = "csv")]
            Dialect::Csv { .. } => Dialect::Csv { separator: separator.as_bytes()[0] },
        }
    }

    pub fn is_csv(self) -> bool {
        !matches!(self, Dialect::Separated { .. } | Dialect::Blanks)
    }
}

/// The bytes that give a row its shape, where each is a single byte.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    pub separator: u8,
    /// A quote, or the other blank, or else the separator again.
    pub other: u8,
    pub blanks: bool,
    /// Whether a quoted field may hold line breaks.
    pub multiline: bool,
}

impl Marks {
    fn of(dialect: Dialect) -> Option<Self> {
        let marks = Marks { separator: b' ', other: b'"', blanks: false, multiline: false };
        match dialect {
            Dialect::Blanks => Some(Marks { other: b'\t', blanks: true, ..marks }),
            Dialect::Separated { separator, quotes } => {
                let &[separator] = separator.as_bytes() else { return None };
                Some(Marks { separator, other: if quotes { b'"' } else { separator }, ..marks })
            }
            #[cfg(feature = "csv")]
            Dialect::Csv { separator } => Some(Marks { separator, multiline: true, ..marks }),
        }
    }

    #[inline]
    fn scanner(self, text: &str) -> Scanner<'_, 4> {
        Scanner::new(text.as_bytes(), [self.separator, self.other, b'\n', b'\r'])
    }
}

#[inline]
pub fn is_blank(cell: &str) -> bool {
    !cell.as_bytes().first().is_some_and(u8::is_ascii_graphic) && cell.trim_start().is_empty()
}

/// The cells of one row after another of a batch.
pub struct Cells<'a> {
    pub dialect: Dialect<'a>,
    /// Whether a space after a separator belongs to it, as in `1, fig, "a, b"`.
    pub is_padded: bool,
    pub batch: &'a TextBatch,
    /// The batch's text, which is empty if any of it is invalid.
    pub text: &'a str,
    /// Those of the latest row.
    pub cells: Vec<&'a str>,
    pub directories: Option<&'a Directories>,
    pub marks: Option<Marks>,
    /// It stands at `scanned`.
    scanner: Scanner<'a, 4>,
    scanned: usize,
    /// Which of the latest row's cells have doubled quotes, and where each starts.
    doubled: Vec<(usize, usize)>,
    /// What is left of the room for unquoted text. Earlier rows may still borrow the rest.
    room: &'a mut [u8],
}

impl<'a> Cells<'a> {
    pub fn new(dialect: Dialect<'a>, batch: &'a TextBatch, room: &'a mut Vec<u8>) -> Self {
        let (dialect, bytes) = (dialect.of_batch(batch), batch.bytes());
        if room.len() < bytes.len() && memchr::memchr(b'"', bytes).is_some() {
            room.resize(bytes.len(), 0);
        } else if room.len() / 4 > bytes.len() {
            *room = vec![0; bytes.len()];
        }
        let text = batch.text();
        let marks = Marks::of(dialect).filter(|_| !text.is_empty());
        Cells {
            dialect,
            is_padded: false,
            batch,
            text,
            directories: None,
            marks,
            scanner: marks.unwrap_or_default().scanner(text),
            scanned: 0,
            doubled: Vec::new(),
            cells: Vec::new(),
            room,
        }
    }

    /// Cuts the row at `start`. Gives its text and the start of the next.
    #[inline]
    pub fn cut(&mut self, start: usize) -> (Result<&'a str>, usize) {
        let start = after_boms(self.batch.bytes(), start);
        match self.cut_at_marks(start) {
            Some(end) => {
                if self.is_padded {
                    self.drop_padding();
                }
                (Ok(&self.text[start..end.text]), end.next)
            }
            None => self.cut_any(start),
        }
    }

    /// Drops the space that starts any cell but the first, unless it is in quotes.
    fn drop_padding(&mut self) {
        for cell in self.cells.iter_mut().skip(1) {
            // Only a cell with doubled quotes lies outside the text.
            let start = cell.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr());
            if self.text.get(..start).is_some_and(|before| !before.ends_with('"')) {
                *cell = cell.strip_prefix(' ').unwrap_or(cell);
            }
        }
    }

    /// Cuts a row that has a terminator, and whose quotes, if any, are as a program writes them.
    #[inline]
    fn cut_at_marks(&mut self, mut start: usize) -> Option<End> {
        let marks = self.marks?;
        let (text, bytes, mut scanner) = (self.text, self.text.as_bytes(), self.scanner.clone());
        if self.scanned != start {
            scanner.seek(start);
        }
        self.cells.clear();
        self.doubled.clear();
        let end = loop {
            let mut at = scanner.next()?;
            let mut cell = start..at;
            if bytes[at] == b'"' && at == start {
                let is_doubled;
                (at, is_doubled) = closing_quote(bytes, &mut scanner, marks.multiline)?;
                if is_doubled {
                    self.doubled.push((self.cells.len(), start + 1));
                }
                cell = start + 1..at;
                at = scanner.next().filter(|&next| next == at + 1)?;
            }
            if !(marks.blanks && cell.is_empty()) {
                self.cells.push(&text[cell]);
            }
            match bytes[at] {
                b'\n' | b'\r' => break line_end(bytes, at, &mut scanner),
                byte if byte == b'"' || self.cells.len() >= MAX_COLUMNS => return None,
                _ => start = at + 1,
            }
        };
        while let Some((index, start)) = self.doubled.pop() {
            self.cells[index] = self.undouble(&bytes[start..], self.cells[index].len());
        }
        (self.scanner, self.scanned) = (scanner, end.next);
        Some(end)
    }

    fn cut_any(&mut self, start: usize) -> (Result<&'a str>, usize) {
        self.cells.clear();
        let (row, next) = match self.dialect {
            #[cfg(feature = "csv")]
            Dialect::Csv { separator } => self.cut_csv(start, separator),
            _ => {
                let (row, next) = self.row(start, Framing::Lines.end(self.batch.bytes(), start));
                (row.and_then(|row| self.cut_line(row).map(|()| row)), next)
            }
        };
        match row {
            Ok(_) if self.cells.len() > MAX_COLUMNS => (Err(too_many_columns()), next),
            _ => (row, next),
        }
    }

    fn row(&self, start: usize, end: End) -> (Result<&'a str>, usize) {
        (self.batch.record(self.text, start..end.text), end.next)
    }

    fn cut_line(&mut self, line: &'a str) -> Result<()> {
        let Dialect::Separated { separator, quotes } = self.dialect else {
            let cells = line.split([' ', '\t']).filter(|cell| !cell.is_empty());
            self.cells.extend(cells.take(MAX_COLUMNS + 1));
            return Ok(());
        };
        self.cut_separated(line, separator, quotes)
    }

    fn cut_separated(&mut self, line: &'a str, separator: &str, quotes: bool) -> Result<()> {
        let mut rest = Some(line);
        while let Some(text) = rest.filter(|_| self.cells.len() <= MAX_COLUMNS) {
            let padded =
                text.strip_prefix(' ').filter(|_| self.is_padded && !self.cells.is_empty());
            let text = padded.unwrap_or(text);
            let quoted = match padded {
                _ if !quotes => None,
                // Most writers never quote there, so quotes that are out of order are text.
                Some(_) => self.quoted(text, separator).ok().flatten(),
                None => self.quoted(text, separator)?,
            };
            let cell;
            (cell, rest) = quoted.unwrap_or_else(|| cut_at(text, separator));
            self.cells.push(cell);
        }
        Ok(())
    }

    #[cfg(feature = "csv")]
    fn cut_csv(&mut self, start: usize, separator: u8) -> (Result<&'a str>, usize) {
        let (end, well_quoted) = super::csv::row_end(self.batch.bytes(), start, separator);
        let (row, next) = self.row(start, end);
        let row = row.and_then(|row| {
            if !well_quoted {
                return Err(super::csv::stray_quote(row));
            }
            self.cut_separated(row, char::from(separator).encode_utf8(&mut [0; 4]), true)?;
            Ok(row)
        });
        (row, next)
    }

    #[inline]
    pub fn is_blank(&self) -> bool {
        self.cells.iter().all(|cell| is_blank(cell))
    }

    /// Reads the first cell of `text` if a spreadsheet could have quoted it, and gives what follows.
    fn quoted(
        &mut self,
        text: &'a str,
        separator: &str,
    ) -> Result<Option<(&'a str, Option<&'a str>)>> {
        let Some(inside) = text.strip_prefix('"') else { return Ok(None) };
        let (length, is_doubled) = quoted_length(inside.as_bytes()).ok_or_else(|| {
            let message =
                format!("the quote that opens {} is not closed on its line", excerpt(text));
            misquoted(message)
                .advise(Audience::Library, "read fields with line breaks through `CsvInput`")
        })?;
        let (padding, rest) = cut_at(&inside[length + 1..], separator);
        // No spreadsheet writes `"Best" pears`, so those quotes are text.
        if !is_blank(padding) {
            if inside[..length].ends_with('\\') {
                let message = format!("a quote in {} is escaped by a backslash", excerpt(text));
                return Err(misquoted(message).advise(Audience::All, "write that quote twice"));
            }
            return Ok(None);
        }
        let cell =
            if is_doubled { self.undouble(inside.as_bytes(), length) } else { &inside[..length] };
        Ok(Some((cell, rest)))
    }

    /// The first `length` bytes of `rest`, in which every quote is doubled, with single quotes.
    #[inline]
    fn undouble(&mut self, rest: &[u8], length: usize) -> &'a str {
        let (mut quotes, mut from, mut filled) = (Scanner::new(rest, *b"\""), 0, 0);
        while from <= length {
            // The piece ends at the second quote of a pair, or at the closing quote.
            let first = quotes.next().unwrap_or(length);
            let end = if first < length { quotes.next().unwrap_or(length) } else { length };
            // A copy of a fixed size is a single instruction, and later ones overwrite its excess.
            match (self.room[filled..].first_chunk_mut::<16>(), rest[from..].first_chunk()) {
                (Some(room), Some(piece)) if end - from <= 16 => *room = *piece,
                _ => copy_piece(&rest[from..end], &mut self.room[filled..]),
            }
            filled += end - from;
            from = end + 1;
        }
        self.keep(filled)
    }

    /// Takes the text that was written to the start of the room.
    #[inline]
    fn keep(&mut self, length: usize) -> &'a str {
        let text = self.room.split_off_mut(..length).expect("the room is as large as the batch");
        to_str(text).expect("text without some of its quotes is still UTF-8")
    }
}

/// Were it inlined, the compiler would merge it with the copy of a fixed size into one `memcpy`.
#[inline(never)]
fn copy_piece(piece: &[u8], room: &mut [u8]) {
    room[..piece.len()].copy_from_slice(piece);
}

#[cold]
fn misquoted(message: String) -> Error {
    Error::new(ErrorKind::BadRecord, message).suggest(
        Audience::All,
        "take quotes as text with",
        Setting::LiteralQuotes,
    )
}

#[cold]
fn too_many_columns() -> Error {
    Error::new(ErrorKind::BadRecord, format!("a row is over the limit of {MAX_COLUMNS} columns"))
}

fn cut_at<'a>(text: &'a str, separator: &str) -> (&'a str, Option<&'a str>) {
    let found = match separator.as_bytes() {
        [single] => text.bytes().position(|byte| byte == *single),
        _ => text.find(separator),
    };
    found.map_or((text, None), |at| (&text[..at], Some(&text[at + separator.len()..])))
}
