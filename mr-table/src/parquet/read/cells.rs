//! Some rows that stay in their columns, for a struct to take its fields from.

use std::ops::Range;

use mr_io::input::ReadLimits;
use mr_io::{Result, lender};

use super::reader::Batch;
use super::vector::Vector;
use crate::table::{Cell, Column, Schema};

/// Rows that a [`ParquetInput`](super::ParquetInput) has read.
#[derive(Default)]
pub struct CellBatch {
    schema: Option<Schema>,
    /// Their numbers in the file, counted from 0.
    rows: Range<u64>,
    /// The cells of one column after another.
    bytes: Vec<u8>,
    /// For each row, where each of its cells starts and its length, which is [`NULL`] for a null.
    spans: Vec<[u32; 2]>,
}

const NULL: u32 = u32::MAX;

impl CellBatch {
    /// The cells of each row, after its number in the file, counted from 1.
    #[inline(always)]
    pub(super) fn rows(&self) -> impl Iterator<Item = (u64, RowCells<'_>)> {
        let columns = self.schema.as_ref().map_or(&[][..], Schema::columns);
        let numbers = (self.rows.start + 1..self.rows.end + 1).enumerate();
        numbers.map(move |(row, number)| {
            let spans = &self.spans[row * columns.len()..][..columns.len()];
            (number, RowCells { columns, spans, bytes: &self.bytes, next: 0 })
        })
    }
}

impl Batch for CellBatch {
    fn replace(
        &mut self,
        schema: &Schema,
        columns: &[&Vector],
        rows: Range<u64>,
        limits: ReadLimits,
    ) -> Result<usize> {
        let (count, CellBatch { bytes, spans, .. }) =
            ((rows.end - rows.start) as usize, &mut *self);
        let strings = || columns.iter().filter(|column| column.width.is_none());
        let size =
            count * schema.fixed_len() + strings().map(|it| it.cells(count).len()).sum::<usize>();
        if size > limits.batch_size.min(limits.max_record) {
            let len = |row: usize| strings().map(|it| it.cell(it.next + row).len()).sum::<usize>();
            let longest = schema.fixed_len() + (0..count).map(len).max().unwrap_or(0);
            limits.check_record(longest as u64)?;
            // The vectors hold as much again.
            lender::borrow_for_batch(2 * size)?;
        } else if bytes.capacity() > 2 * limits.batch_size {
            *bytes = Vec::new();
        }
        bytes.clear();
        bytes.reserve_exact(size);
        spans.resize(count * columns.len(), [0; 2]);
        for (index, column) in columns.iter().enumerate() {
            write_spans(column, bytes.len() as u32, spans[index..].chunks_mut(columns.len()));
            bytes.extend_from_slice(column.cells(count));
        }
        (self.schema, self.rows) = (Some(schema.clone()), rows);
        Ok(size)
    }
}

/// Sets the first span of each of `rows` for the next cells of `column`, which go to `start`.
#[inline(always)]
fn write_spans<'r>(column: &Vector, start: u32, rows: impl Iterator<Item = &'r mut [[u32; 2]]>) {
    let null_bits =
        column.defs[column.next..].iter().map(|&def| u32::from(def < column.defined) * NULL);
    let rows = rows.zip(null_bits);
    let Some(width) = column.width.map(|width| width as u32) else {
        let ends = &column.ends[column.next..];
        for ((row, null), &[from, to]) in rows.zip(ends.array_windows()) {
            row[0] = [start + from - ends[0], (to - from) | null];
        }
        return;
    };
    for ((row, null), number) in rows.zip(0..) {
        row[0] = [start + number * width, width | null];
    }
}

/// Not a `map`, whose `next` is not inlined into the reading of a struct with many fields.
pub(super) struct RowCells<'a> {
    columns: &'a [Column],
    spans: &'a [[u32; 2]],
    bytes: &'a [u8],
    next: usize,
}

impl<'a> Iterator for RowCells<'a> {
    type Item = Cell<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Cell<'a>> {
        let ty = &self.columns.get(self.next)?.ty;
        let [start, len] = self.spans[self.next].map(|number| number as usize);
        self.next += 1;
        Some(Cell { ty, bytes: self.bytes.get(start..start.saturating_add(len)) })
    }
}
