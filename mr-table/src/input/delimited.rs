//! The rows of CSV and TSV.

use mr_io::Result;
use mr_io::input::TextBatch;
use mr_io::internal::rows::{
    Cells, Grid, GridRow, Head, HeaderBytes, is_blank, swallowed_rows, wrong_count,
};
use mr_io::internal::text::BOM;

use super::headers::Header;
use super::sink::RowSink;
use super::text::{FileLayout, TextTable};
use crate::table::field::Field;

/// What is kept from one batch to the next.
#[derive(Default)]
pub struct Room {
    /// For the text of quoted cells.
    unquoted: Vec<u8>,
    grid: Grid,
}

/// Adds the rows of `batch` to `rows`, which ask of a whole row only for the fields of the `wanted`
/// columns.
#[inline]
pub fn parse<'a>(
    table: &'a TextTable,
    (layout, wanted): (&FileLayout, &[usize]),
    (batch, room): (&'a TextBatch, &'a mut Room),
    rows: &mut impl RowSink<'a>,
) -> Result<()> {
    let Some(header @ Header { head, names }) = layout.header.as_deref() else { return Ok(()) };
    let bytes = batch.bytes();
    let shape = Shape {
        width: names.len(),
        header: head.header.as_ref().map(|line| &line.bytes),
        skips_empty_rows: table.skips_empty_rows,
    };
    let is_like_table = layout.positions.iter().copied().eq((0..shape.width).map(Some))
        && table.delimiters_of(header) == table.delimiters;
    let cells = head.cells(table.dialect(), batch, &mut room.unquoted);
    let mut parser = Parser { cells, head, layout, shape, is_like_table };

    let mut next = 0;
    while next < bytes.len() && batch.offset_of(next) < head.data_start() {
        next = parser.add_any_row(next, rows)?;
    }
    let Some(regular) = room.grid.cut(&parser.cells, next, shape.width) else {
        while next < bytes.len() {
            next = parser.add_any_row(next, rows)?;
        }
        return Ok(());
    };
    // A row that cannot be copied is made of all of its fields.
    let mut is_wanted = vec![!is_like_table; shape.width];
    wanted
        .iter()
        .filter_map(|&column| layout.positions[column])
        .for_each(|at| is_wanted[at] = true);
    for row in regular {
        if !shape.is_surely_data(&row) || row.doubled().any(|at| is_wanted[at]) {
            parser.add_any_row(row.span.start, rows)?;
            continue;
        }
        rows.add(
            batch.offset_of(row.span.start),
            is_like_table.then_some(row.bytes()),
            #[inline(always)]
            |column| match layout.positions[column] {
                Some(at) => {
                    let (text, is_quoted) = row.cell(at);
                    Field::Delimited { text, is_quoted }
                }
                None => layout.absent(column),
            },
        )?;
    }
    Ok(())
}

struct Parser<'a, 'p> {
    cells: Cells<'a>,
    head: &'p Head,
    layout: &'p FileLayout,
    shape: Shape<'p>,
    /// Whether a row as it stands is a row of the whole table.
    is_like_table: bool,
}

impl<'a> Parser<'a, '_> {
    /// Takes the row at `start`, whatever it holds, and gives the start of the next.
    #[inline(never)]
    fn add_any_row(&mut self, start: usize, rows: &mut impl RowSink<'a>) -> Result<usize> {
        let Parser { cells, head, layout, shape, is_like_table } = self;
        let (offset, bytes) = (cells.batch.offset_of(start), cells.batch.bytes());
        let (row, next) = cells.cut(start);
        let row = match offset < head.data_start() {
            true => head.error_of(offset, row).map_or(Ok(None), Err),
            false => row.and_then(|row| Ok(shape.is_data(&cells.cells, row)?.then_some(row))),
        };
        let field = |column: usize| match layout.positions[column] {
            Some(at) => {
                // Only a cell with doubled quotes lies outside the batch.
                let text = cells.cells[at];
                let start = text.as_ptr().addr().wrapping_sub(bytes.as_ptr().addr());
                let is_quoted = start > bytes.len() || bytes[..start].ends_with(b"\"");
                Field::Delimited { text, is_quoted }
            }
            None => layout.absent(column),
        };
        match row {
            Ok(Some(row)) => {
                let is_whole = *is_like_table && cells.cells.len() == shape.width;
                rows.add(offset, is_whole.then_some(row.as_bytes()), field)?;
            }
            Ok(None) => {}
            Err(error) => rows.add_bad(offset, error)?,
        }
        Ok(next)
    }
}

/// What the rows of one batch are checked against.
#[derive(Clone, Copy)]
struct Shape<'a> {
    width: usize,
    header: Option<&'a HeaderBytes>,
    skips_empty_rows: bool,
}

impl Shape<'_> {
    /// Whether a row that has the right number of cells needs no closer look.
    #[inline(always)]
    fn is_surely_data(&self, row: &GridRow) -> bool {
        let bytes = row.bytes();
        let may_be_empty = self.skips_empty_rows && is_blank(row.cell(0).0);
        let may_be_misread = self.header.is_some_and(|header| header.would_misread(bytes));
        !(may_be_empty || may_be_misread || bytes.starts_with(BOM))
    }

    /// Whether a row is neither a blank line nor the header again. One that does not fit is an error.
    #[inline]
    fn is_data(&self, cells: &[&str], row: &str) -> Result<bool> {
        let are_blank = |cells: &[&str]| cells.iter().all(|cell| is_blank(cell));
        if (cells.len() < self.width || self.skips_empty_rows) && are_blank(cells) {
            // Quotes are how a writer tells empty text from an empty row.
            if cells.len() < self.width || !row.contains('"') {
                return Ok(false);
            }
        }
        if let Some(header) = self.header {
            if header.is_repeated_by(row.as_bytes()) {
                return header.error_of_repeat(row.as_bytes()).map_or(Ok(false), Err);
            }
            if header.swallows_rows(row.as_bytes()) {
                return Err(swallowed_rows(row));
            }
        }
        match cells.get(self.width..) {
            Some(padding) if are_blank(padding) => Ok(true),
            _ => Err(wrong_count(cells.len(), row, self.width, None)),
        }
    }
}
