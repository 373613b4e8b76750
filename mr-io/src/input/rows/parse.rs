//! Parsing a batch of rows: plain ones straight from the text, the others through their cells.

use std::any::type_name;

use super::cells::{Cells, Dialect, is_blank};
use super::directories::Directories;
use super::header::Header;
use super::{RowBatch, plain};
use crate::row::{FieldSource, FromField, excerpt};
use crate::{Audience, Error, ErrorKind, Result, Row, Setting};

/// How many bytes go by before plain rows are tried again, after two in a row were not.
const PLAIN_RETRY: usize = 1024;

#[inline(always)]
pub fn rows<'a, R: Row>(
    dialect: Dialect<'a>,
    finds_headers: bool,
    batch: &'a mut RowBatch,
    mut visit: impl FnMut(u64, Result<R::At<'a>>) -> Result<()>,
) -> Result<()> {
    let RowBatch { text: batch, directories, header, unquoted } = batch;
    let (batch, header) = (&*batch, header.as_deref());
    let mut general =
        General { header, finds_headers, cells: Cells::new(dialect, batch, unquoted) };
    general.cells.directories = directories.as_deref();
    let (text, length) = (general.cells.text, batch.bytes().len());
    let shape = general.cells.marks.and_then(plain::Shape::of);
    // Rows that start here or later may be plain.
    let mut plain_from = match header {
        _ if shape.is_none() || R::FIELDS.is_empty() => usize::MAX,
        Some(header) if !header.is_plain() => usize::MAX,
        Some(header) => batch.position_of(header.offset) + 1,
        None => 1,
    };
    let shape = shape.unwrap_or_default();
    let repeatable = header.filter(|header| header.parses_as_data);
    let base = batch.offset_of(1) - 1;

    let (mut start, mut resumed_at) = (0, 0);
    while start < length {
        let (offset, row);
        if start >= plain_from
            && let Some((plain, next)) = plain::row::<R>(text, start, shape, repeatable)
        {
            (offset, row) = (base + start as u64, Ok(plain));
            start = next;
        } else {
            std::hint::cold_path();
            if start == resumed_at && start >= plain_from {
                plain_from = start + PLAIN_RETRY;
            }
            offset = batch.offset_of(start);
            let found;
            (found, start) = general.row::<R>(start);
            if start >= plain_from {
                resumed_at = start;
            }
            let Some(found) = found else { continue };
            row = found;
        }
        visit(offset, row)?;
    }
    Ok(())
}

/// Reads any row.
struct General<'a> {
    header: Option<&'a Header>,
    /// It is `false` if the caller has said that every row is data.
    finds_headers: bool,
    cells: Cells<'a>,
}

impl<'a> General<'a> {
    /// The row at `start`, unless it is blank or a header, and the start of the next.
    #[inline(never)]
    fn row<R: Row>(&mut self, start: usize) -> (Option<Result<R::At<'a>>>, usize) {
        let offset = self.cells.batch.offset_of(start);
        let (row, next) = match self.cells.cut(start) {
            (Ok(row), next) => (row, next),
            (Err(error), next) => return (Some(Err(error)), next),
        };
        let found = match self.header {
            _ if self.cells.is_blank() => self.quoted_blanks::<R>(offset, row).map(Ok),
            Some(header) if offset == header.offset => None,
            Some(header) if offset < header.offset => Some(Err(above_header(row))),
            Some(header)
                if header.parses_as_data
                    && let Some(in_place) = header.repeat_in(&self.cells.cells) =>
            {
                unless_in_place(in_place).map(Err)
            }
            _ => match from_cells::<R>(&self.cells, row, self.header) {
                Err(error) if self.finds_headers => self.unless_header::<R>(offset, error).map(Err),
                parsed => Some(parsed),
            },
        };
        (found, next)
    }

    /// Quotes are how a writer tells a row of empty fields from a blank line.
    #[cold]
    fn quoted_blanks<R: Row>(&self, offset: u64, row: &str) -> Option<R::At<'a>> {
        let is_data = row.contains('"') && self.header.is_none_or(|header| offset > header.offset);
        is_data.then(|| from_cells::<R>(&self.cells, row, self.header).ok())?
    }

    /// The `error` of a row that does not parse, unless the row is a header.
    #[cold]
    fn unless_header<R: Row>(&self, offset: u64, error: Error) -> Option<Error> {
        let cells = &self.cells.cells;
        let in_place = match (Header::read::<R>(&self.cells, 0), self.header) {
            (Ok(Some(again)), Some(header)) => Some(header.columns == again.columns),
            (Ok(Some(again)), None) => Some(again.is_plain()),
            (_, header) => header.and_then(|header| header.repeat_in(cells)),
        };
        match in_place {
            Some(in_place) => unless_in_place(in_place),
            None if offset == 0 && cells.len() == R::FIELDS.len() => {
                let advice =
                    format!("if this is a header, name its columns {}", R::FIELDS.join(", "));
                Some(
                    error
                        .advise(Audience::All, advice)
                        .advise(Audience::Library, "call `.header(true)`"),
                )
            }
            None => Some(error),
        }
    }
}

/// Files joined by `cat` repeat their header, which is harmless if the columns stay in place.
pub fn unless_in_place(in_place: bool) -> Option<Error> {
    // Not a bad record: setting it aside would misread every row below it.
    (!in_place).then(|| {
        let message = "this header orders the columns differently from the rows above it";
        Error::new(ErrorKind::Corrupt, message)
            .advise(Audience::All, "give each table as a file of its own")
    })
}

#[cold]
pub fn above_header(row: &str) -> Error {
    bad(format!("{} stands above the header", excerpt(row)))
        .advise(Audience::All, "remove it")
        .suggest(Audience::All, "set it aside with", Setting::SkipBad)
}

fn bad(message: String) -> Error {
    Error::new(ErrorKind::BadRecord, message)
}

#[inline]
pub fn from_cells<'a, R: Row>(
    cells: &Cells<'a>,
    row: &str,
    header: Option<&Header>,
) -> Result<R::At<'a>> {
    let count = R::FIELDS.len();
    let (least, most, columns) = match (header, cells.directories) {
        (Some(header), _) => (header.width, header.full_width, Some(&header.columns[..])),
        (None, Some(it)) if cells.cells.len() < count => {
            (it.width, it.width, Some(&it.columns[..]))
        }
        (None, _) => (count, count, None),
    };
    // Spreadsheets pad rows with empty cells to the width of the widest.
    if cells.cells.len() < least || cells.cells.iter().skip(most).any(|cell| !is_blank(cell)) {
        return Err(wrong_count(cells, row, least, header.is_none().then_some(R::FIELDS)));
    }
    R::parse(&mut CellFields {
        text: cells.text,
        cells: &cells.cells,
        directories: cells.directories,
        columns,
        names: R::FIELDS,
        index: 0,
    })
}

#[cold]
pub fn wrong_count(cells: &Cells, row: &str, expected: usize, names: Option<&[&str]>) -> Error {
    let found = cells.cells.len();
    let names = names.map_or("as in the header".into(), |names| names.join(", "));
    let error =
        bad(format!("expected {expected} fields ({names}), found {found} in {}", excerpt(row)));
    if found > 1 {
        return error;
    }
    advise_separator(error, |separator| row.split(separator).count() == expected)
}

/// The usual ones.
pub const SEPARATORS: [char; 7] = ['\t', ',', ';', '|', '\x01', ' ', '，'];

/// Advises the first usual separator that `fits`.
pub fn advise_separator(error: Error, fits: impl Fn(char) -> bool) -> Error {
    let Some(other) = SEPARATORS.into_iter().find(|&separator| fits(separator)) else {
        return error.suggest(
            Audience::All,
            "name another separator with",
            Setting::Separator(None),
        );
    };
    // This spelling suits both Rust and the flag.
    let other = if other == '\x01' { r"'\x01'".into() } else { format!("{other:?}") };
    error.suggest(
        Audience::All,
        &format!("if {other} separates them, use"),
        Setting::Separator(Some(&other)),
    )
}

struct CellFields<'a, 'c> {
    text: &'a str,
    cells: &'c [&'a str],
    directories: Option<&'a Directories>,
    columns: Option<&'c [usize]>,
    names: &'static [&'static str],
    index: usize,
}

impl<'a> FieldSource<'a> for CellFields<'a, '_> {
    #[inline(always)]
    fn field<T: FromField<'a>>(&mut self) -> Result<T> {
        let index = self.index;
        self.index += 1;
        let cell = match self.cells.get(self.columns.map_or(index, |columns| columns[index])) {
            Some(cell) => cell,
            None => self.directories.and_then(|it| it.values[index].as_deref()).unwrap_or_default(),
        };
        // A cell lies in the batch's text unless it had to be unquoted.
        let start = cell.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr());
        if start < self.text.len()
            && let Some(value) = T::from_plain_field(self.text, start..start + cell.len())
        {
            return Ok(value);
        }
        T::from_field(cell)
            .map_err(|cause| wrong_field(self.names[index], cell, type_name::<T>(), &*cause))
    }
}

#[cold]
fn wrong_field(name: &str, cell: &str, type_name: &str, cause: &dyn std::error::Error) -> Error {
    // The innermost type, without its path: `u8` of `core::option::Option<u8>`.
    let is_type = |part: &&str| !part.is_empty() && !part.starts_with('\'');
    let type_name = type_name.rsplit([':', '<', '>', ' ']).find(is_type).unwrap_or_default();
    bad(format!("field `{name}`: cannot read {} as {type_name}: {cause}", excerpt(cell)))
}
