//! Ends each row group where the writer of rows would: with the row that fills it, or before a long one.

use std::ops::Range;

use mr_io::Result;
use mr_io::internal::{LONG_RECORD, starts_block};
use mr_table::parquet::columns::Word;
use mr_table::table::{Schema, Type};

use super::array::{Array, Meaning, with_word};
use super::heap::view_len;
use super::vector::{BLOCK, Workspace, blocks};

/// Sizes are summed for so many rows together. Only where a row group ends are they summed singly.
const STRIDE: usize = 512;

/// The bytes that the rows of some columns would have as rows.
pub(super) struct RowSizes<'r> {
    fixed: usize,
    varying: Vec<Lengths<'r>>,
    /// Those before each stride.
    before: Vec<usize>,
}

impl<'r> RowSizes<'r> {
    pub fn new(workspace: &Workspace, schema: &Schema, columns: &'r [Array]) -> Result<Self> {
        let varying =
            columns.iter().zip(schema.columns()).filter(|(_, it)| it.ty.width().is_none());
        let varying = varying.map(|(array, _)| Lengths::new(array)).collect();
        let mut sizes = RowSizes { fixed: schema.fixed_len(), varying, before: vec![0] };
        const { assert!(BLOCK.is_multiple_of(STRIDE)) };
        let sums = workspace.map(blocks(columns.first().map_or(0, Array::len)), |block| {
            let sum = |start: usize| sizes.sum(start..block.end.min(start + STRIDE));
            Ok(block.clone().step_by(STRIDE).map(sum).collect::<Vec<_>>())
        })?;
        for (stride, sum) in sums.into_iter().flatten().enumerate() {
            sizes.before.push(sizes.before[stride] + sum);
        }
        Ok(sizes)
    }

    fn sum(&self, rows: Range<usize>) -> usize {
        self.fixed * rows.len() + self.varying.iter().map(|it| it.sum(rows.clone())).sum::<usize>()
    }

    /// Those of the rows before `row`.
    pub fn before(&self, row: usize) -> usize {
        self.before[row / STRIDE] + self.sum(row / STRIDE * STRIDE..row)
    }

    /// Where the row groups of `limit` bytes end among these `rows`. The first has `size` already.
    pub fn cut(&self, rows: Range<usize>, mut size: usize, limit: usize) -> Vec<usize> {
        let (mut ends, mut start) = (Vec::new(), rows.start);
        while start < rows.end {
            let stride = start..rows.end.min((start + 1).next_multiple_of(STRIDE));
            start = stride.end;
            let sum = self.before(stride.end) - self.before(stride.start);
            if size + sum < limit && sum <= LONG_RECORD {
                size += sum;
                continue;
            }
            for row in stride {
                let len = self.sum(row..row + 1);
                if starts_block(limit, size, len) {
                    ends.push(row);
                    size = 0;
                }
                size += len;
                if size >= limit {
                    ends.push(row + 1);
                    size = 0;
                }
            }
        }
        ends
    }
}

/// The most bytes that these `rows` of a column take as pages, or as words without their nulls.
pub(super) fn chunk_size(array: &Array, ty: &Type, rows: Range<usize>) -> usize {
    let cells = match (ty.width(), &array.meaning) {
        (Some(width), _) => width * rows.len(),
        (None, Meaning::Code(dictionary)) => dictionary.longest * rows.len(),
        (None, _) => Lengths::new(array).sum(rows.clone()),
    };
    cells + size_of::<u32>() * rows.len()
}

/// The lengths of the cells of a column with no fixed width.
struct Lengths<'l> {
    array: &'l Array,
    /// That of each entry, if it has a dictionary.
    of_codes: Option<Vec<usize>>,
}

impl<'l> Lengths<'l> {
    fn new(array: &'l Array) -> Self {
        let of_codes = match &array.meaning {
            // A null has the code 0, even where there is no entry.
            Meaning::Code(dictionary) => {
                Some(dictionary.entries.iter().map(|it| it.len()).chain([0]).collect())
            }
            _ => None,
        };
        Lengths { array, of_codes }
    }

    fn sum(&self, rows: Range<usize>) -> usize {
        let Array { words, nulls, .. } = self.array;
        let Some(lengths) = &self.of_codes else {
            return words.as_slice::<u64>()[rows].iter().map(|&view| view_len(view)).sum();
        };
        let all: usize = with_word!(words.width, T => {
            words.as_slice::<T>()[rows.clone()].iter().map(|code| lengths[code.widen() as usize]).sum()
        });
        all - lengths[0] * nulls.as_ref().map_or(0, |nulls| nulls.count(rows))
    }
}
