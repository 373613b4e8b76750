//! The fastest way to read a row: field by field as the struct asks for them, where the row holds
//! just those in their order, unquoted.

use super::cells::Marks;
use super::header::Header;
use crate::input::text::first_of;
use crate::row::{FieldSource, FromField, Lookahead};
use crate::{Error, ErrorKind, Result, Row};

/// The bytes that shape a plain row.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    separators: [u8; 2],
    /// A quote, or else a separator.
    other: u8,
    blanks: bool,
}

impl Shape {
    /// `None` if a separator could be taken for part of a number or for a line end.
    pub fn of(Marks { separator, other, blanks, .. }: Marks) -> Option<Self> {
        let separators = [separator, if blanks { other } else { separator }];
        let is_distinct = !matches!(separator, b'0'..=b'9' | b'-' | b'\n' | b'\r');
        is_distinct.then_some(Shape { separators, other, blanks })
    }
}

/// The row at `start` and the start of the next, or `None` if it is not plain or is bad.
/// It is also `None` if it may be a repeat of `header`.
#[inline(always)]
pub fn row<'a, R: Row>(
    text: &'a str,
    start: usize,
    shape: Shape,
    header: Option<&Header>,
) -> Option<(R::At<'a>, usize)> {
    let mut fields = Fields {
        text,
        start,
        ahead: Lookahead::default(),
        shape,
        count: R::FIELDS.len(),
        index: 0,
        first_end: start,
        has_integers: false,
    };
    // `ok` would drop the error in place, which keeps every row in memory rather than registers.
    let row = R::parse(&mut fields).map_err(drop).ok()?;
    if !fields.has_integers
        && header.is_some_and(|header| header.has_label(&text.as_bytes()[start..fields.first_end]))
    {
        return None;
    }
    (fields.index == fields.count).then_some((row, fields.start))
}

#[derive(Clone, Copy)]
struct Fields<'a> {
    text: &'a str,
    /// Where the next field starts.
    start: usize,
    ahead: Lookahead,
    shape: Shape,
    count: usize,
    index: usize,
    first_end: usize,
    /// Known at compile time, so that such rows pay nothing for the search for a header.
    has_integers: bool,
}

impl<'a> Fields<'a> {
    /// What follows this field, if `byte`, which is at `end`, is the right one to end it.
    #[inline(always)]
    fn after(&self, end: usize, byte: u8) -> Option<usize> {
        let is_last = self.index + 1 == self.count;
        if byte == if is_last { b'\n' } else { self.shape.separators[0] } {
            return Some(end + 1);
        }
        // Keeps the usual case to one comparison.
        std::hint::cold_path();
        if !is_last {
            return (byte == self.shape.separators[1]).then_some(end + 1);
        }
        let is_pair = self.text.as_bytes().get(end + 1) == Some(&b'\n');
        (byte == b'\r').then_some(end + 1 + usize::from(is_pair))
    }

    /// Finds the field's end, and then parses it.
    #[inline(always)]
    fn any_field<T: FromField<'a>>(self) -> Option<(T, usize)> {
        let Fields { text, start, shape, .. } = self;
        let bytes = text.as_bytes();
        let end = first_of::<32, 4>(bytes, start, [shape.separators[0], shape.other, b'\n', b'\r']);
        let next = self.after(end, *bytes.get(end)?)?;
        // A row of nothing but separators and white space is to be skipped.
        let leads = self.index == 0;
        if (end == start && (leads || shape.blanks))
            || (leads && !bytes[start].is_ascii_graphic() && !starts_with_text(&text[start..]))
        {
            return None;
        }
        match T::from_plain_field(text, start..end) {
            Some(value) => Some((value, next)),
            None => Some((unusual_field(&text[start..end])?, next)),
        }
    }
}

impl<'a> FieldSource<'a> for Fields<'a> {
    #[inline(always)]
    fn field<T: FromField<'a>>(&mut self) -> Result<T> {
        let mut ahead = std::mem::take(&mut self.ahead);
        let field = if !T::IS_DIGITS {
            self.any_field()
        } else if let Some((value, end, byte)) = T::from_digits(self.text, self.start, &mut ahead)
            && let Some(next) = self.after(end, byte)
        {
            self.ahead = ahead;
            Some((value, next))
        } else {
            unusual_number(self.text, self.start, self.shape, self.count, self.index)
        };
        let Some((value, next)) = field else { return Err(not_plain()) };
        if self.index == 0 {
            self.first_end = next - 1;
        }
        self.has_integers |= T::IS_DIGITS;
        self.start = next;
        self.index += 1;
        Ok(value)
    }
}

fn starts_with_text(row: &str) -> bool {
    row.starts_with(|first: char| !first.is_whitespace() && first != '\u{feff}')
}

/// Takes the parts of [`Fields`], so that they stay in registers on the usual path.
#[cold]
#[inline(never)]
fn unusual_number<'a, T: FromField<'a>>(
    text: &'a str,
    start: usize,
    shape: Shape,
    count: usize,
    index: usize,
) -> Option<(T, usize)> {
    let ahead = Lookahead::default();
    Fields { text, start, ahead, shape, count, index, first_end: start, has_integers: true }
        .any_field()
}

#[cold]
#[inline(never)]
fn unusual_field<'a, T: FromField<'a>>(field: &'a str) -> Option<T> {
    T::from_field(field).ok()
}

/// The error needs no detail: the row is parsed again through its cells.
#[cold]
fn not_plain() -> Error {
    Error::new(ErrorKind::BadRecord, String::new())
}
