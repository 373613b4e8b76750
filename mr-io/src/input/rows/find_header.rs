//! Looking for a header among the first rows of a file.

use super::RowInput;
use super::cells::{Cells, is_blank};
use super::directories::Directories;
use super::header::{Header, column, is_all_text};
use super::parse::from_cells;
use crate::input::text::PEEK;
use crate::input::{ReadLimits, Split, TextBatch, TextReader};
use crate::row::excerpt;
use crate::{Audience, Error, ErrorKind, Result, Row};

/// How many lines of titles and notes may stand above a header.
pub const MAX_LINES_ABOVE: usize = 32;

/// A header or none, or else a row that leaves the columns in doubt, with its offset.
type Verdict = Result<Option<Header>, (u64, Error)>;

/// Looks for a header before the first row of data, without moving `reader` from the file's start.
pub fn find<R: Row>(
    input: &RowInput<R>,
    split: &Split,
    directories: Option<&Directories>,
    reader: &mut TextReader,
    limits: ReadLimits,
) -> Result<Option<Header>> {
    let (mut batch, mut room) = (TextBatch::default(), Vec::new());
    let mut size = PEEK.min(limits.batch_size).max(1);
    loop {
        let is_all = reader.peek(&input.files.framing, &mut batch, size)?;
        let mut cells = Cells::new(input.dialect(), &batch, &mut room);
        cells.directories = directories;
        let (verdict, is_final) = search(input, cells);
        if is_final || is_all || size >= limits.max_record {
            // Setting this row aside would leave the columns to be taken in the wrong order.
            return verdict.or_else(|(offset, error)| {
                Err(error.at(input.files.locate(split, &batch, offset)?.place))
            });
        }
        size *= 2;
    }
}

/// The verdict on these rows, and whether later rows cannot change it.
fn search<R: Row>(input: &RowInput<R>, mut cells: Cells) -> (Verdict, bool) {
    let is_promised = input.has_header == Some(true);
    // This stands unless a row names every field.
    let mut verdict = Ok(None);
    let (mut next, mut lines_above) = (0, 0);
    while next < cells.batch.bytes().len() {
        let offset = cells.batch.offset_of(next);
        let row;
        (row, next) = cells.cut(next);
        let is_open = matches!(verdict, Ok(None));
        match row {
            Ok(_) if cells.is_blank() => continue,
            Ok(row) => match Header::read::<R>(&cells, offset) {
                Ok(None) if is_promised && is_open => {
                    let header = Header::in_order::<R>(&cells.cells, offset);
                    verdict =
                        header.map(Some).ok_or_else(|| (offset, lacks_names::<R>(&cells.cells)));
                }
                Ok(None) if is_promised => {}
                Ok(None) => {
                    let parses = from_cells::<R>(&cells, row, None).is_ok();
                    if is_open && let Some(error) = doubt(input, &cells.cells, row, parses) {
                        verdict = Err((offset, error));
                    }
                    // A spreadsheet pads a title with empty cells, and then it may parse as a row.
                    if parses
                        && !cells.cells.iter().take(R::FIELDS.len()).any(|cell| is_blank(cell))
                    {
                        return (verdict, true);
                    }
                }
                found => return (found.map_err(|error| (offset, error)), true),
            },
            Err(error) if is_promised && is_open => verdict = Err((offset, error)),
            Err(_) => {}
        }
        lines_above += 1;
        if lines_above > MAX_LINES_ABOVE {
            return (verdict, true);
        }
    }
    (verdict, false)
}

/// The error for a row that does not name every field, but is or may be a header.
fn doubt<R: Row>(input: &RowInput<R>, cells: &[&str], row: &str, parses: bool) -> Option<Error> {
    let named = R::FIELDS.iter().filter(|field| column(cells, field).is_some()).count();
    let error = match (named, parses) {
        (0, true) if input.dialect().is_csv() && is_all_text::<R>() => {
            let message = format!("nothing tells whether {} is a header or data", excerpt(row));
            Error::new(ErrorKind::BadRecord, message)
                .advise(Audience::Library, "state it with `.header(true)` or `.header(false)`")
                .advise(
                    Audience::All,
                    format!("start the file with the header {}", R::FIELDS.join(",")),
                )
        }
        (0, _) => return None,
        // Beside a number that parses, one name is a coincidence.
        (1, true) if !is_all_text::<R>() => return None,
        (_, true) => lacks_names::<R>(cells)
            .advise(Audience::Library, "call `.header(false)` if this row is data")
            .advise(Audience::Command, "put such a header above this row if it is data"),
        (_, false) => lacks_names::<R>(cells).advise(Audience::All, "remove the header"),
    };
    Some(error)
}

fn lacks_names<R: Row>(cells: &[&str]) -> Error {
    let is_missing = |field: &&str| column(cells, field).is_none();
    let missing: Vec<_> = R::FIELDS.iter().copied().filter(is_missing).collect();
    let message = format!("the header has no column named `{}`", missing.join("` or `"));
    Error::new(ErrorKind::BadRecord, message)
        .advise(Audience::All, format!("name the columns {}", R::FIELDS.join(", ")))
}
