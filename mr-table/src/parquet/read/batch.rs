//! Transposes columns into rows.

use std::ops::Range;

use mr_io::input::ReadLimits;
use mr_io::{Result, lender};

use super::reader::Batch;
use super::vector::Vector;
use crate::parquet::buffer::{Buffer, copy_short};
use crate::table::cell::with_width;
use crate::table::{Schema, TableRow};

/// Rows that were read from a Parquet file.
#[derive(Default)]
pub struct ParquetBatch {
    /// How many rows come before these in the file.
    first_row: u64,
    bytes: Buffer,
    /// Where each row starts, and where the last ends.
    starts: Vec<usize>,
    /// For each row, the length of its part that is written so far.
    lengths: Vec<usize>,
}

impl ParquetBatch {
    /// Each row, after its number in the file, counted from 1.
    #[inline]
    pub(crate) fn rows(&self) -> impl Iterator<Item = (u64, TableRow<'_>)> {
        let bytes = &self.bytes[..];
        let rows = self.starts.array_windows().map(|&[start, end]| &bytes[start..end]);
        (self.first_row + 1..).zip(rows.map(TableRow::from_bytes))
    }
}

impl Batch for ParquetBatch {
    /// It goes a column at a time, so that each loop knows its width. The batch fits the cache.
    fn replace(
        &mut self,
        schema: &Schema,
        columns: &[&Vector],
        rows: Range<u64>,
        limits: ReadLimits,
    ) -> Result<usize> {
        let ParquetBatch { first_row, bytes, starts, lengths } = self;
        let count = (rows.end - rows.start) as usize;
        *first_row = rows.start;
        let fixed_len = schema.fixed_len();
        let strings = || columns.iter().zip(schema.slots()).filter(|(_, it)| it.width.is_none());
        let restart = |lengths: &mut Vec<usize>| {
            lengths.clear();
            lengths.resize(count, fixed_len);
        };

        restart(lengths);
        for (column, _) in strings() {
            lengths.iter_mut().zip(spans(column)).for_each(|(total, (_, len))| *total += len);
        }
        limits.check_record(lengths.iter().fold(0, |most, &len| most.max(len)) as u64)?;
        let mut size = 0;
        starts.clear();
        starts.push(0);
        starts.extend(lengths.iter().map(|len| {
            size += len;
            size
        }));
        if size > limits.batch_size {
            // The vectors hold as much again.
            lender::borrow_for_batch(2 * size)?;
        } else if bytes.capacity() > 2 * limits.batch_size {
            *bytes = Buffer::default();
        }
        bytes.clear();
        let (out, starts) = (bytes.room(size), &starts[..count]);

        // Strings go first: their copies may run over into the slots of the next row.
        restart(lengths);
        for (column, _) in strings() {
            let usual =
                (column.ends[column.next + count] - column.ends[column.next]) as usize / count;
            match fixed_len.min(16 + 2 * usual) {
                64.. => copy_strings::<64>(column, starts, lengths, out),
                32.. => copy_strings::<32>(column, starts, lengths, out),
                16.. => copy_strings::<16>(column, starts, lengths, out),
                _ => copy_strings::<4>(column, starts, lengths, out),
            }
        }
        for offset in (0..columns.len().div_ceil(8)).step_by(4) {
            starts.iter().for_each(|start| out[start + offset..][..4].fill(0));
        }
        restart(lengths);
        for (index, (column, slot)) in columns.iter().zip(schema.slots()).enumerate() {
            let slots = &mut out[slot.offset..];
            if let Some(width) = slot.width {
                let cells = &column.values[column.next * width..];
                with_width!(width, {
                    for (&start, cell) in starts.iter().zip(cells.chunks_exact(width.max(1))) {
                        slots[start..start + width].copy_from_slice(&cell[..width]);
                    }
                });
            } else {
                for ((&start, end), (_, len)) in starts.iter().zip(&mut *lengths).zip(spans(column))
                {
                    *end += len;
                    slots[start..start + 4].copy_from_slice(&(*end as u32).to_le_bytes());
                }
            }
            let defs = &column.defs[column.next..][..count];
            if defs.iter().fold(u8::MAX, |least, &def| least.min(def)) < column.defined {
                for (&start, &def) in starts.iter().zip(defs) {
                    out[start + index / 8] |= u8::from(def < column.defined) << (index % 8);
                }
            }
        }
        bytes.advance(size);
        Ok(size)
    }
}

/// The start and the length of each string that is left.
#[inline(always)]
fn spans(column: &Vector) -> impl Iterator<Item = (usize, usize)> {
    let ends = &column.ends[column.next..];
    ends.iter().zip(&ends[1..]).map(|(&start, &end)| (start as usize, (end - start) as usize))
}

fn copy_strings<const BLOCK: usize>(
    column: &Vector,
    starts: &[usize],
    lengths: &mut [usize],
    out: &mut [u8],
) {
    let values = column.values.padded();
    for ((start, end), (from, len)) in starts.iter().zip(lengths).zip(spans(column)) {
        copy_short::<BLOCK>(&values[from..], len, &mut out[start + *end..]);
        *end += len;
    }
}
