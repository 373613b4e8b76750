//! Ends each row group where the writer of rows would: with the row that fills it, or before a long one.

use std::ops::Range;

use mr_io::Result;
use mr_io::internal::{LONG_RECORD, starts_block};
use mr_table::parquet::ParquetTableOutput;
use mr_table::parquet::columns::Word;
use mr_table::table::Type;

use super::array::{Array, Meaning, with_word};
use super::heap::view_len;
use super::vector::{BLOCK, Workspace, blocks};

/// Sizes are summed for so many rows together. Only where a row group ends are they summed singly.
const STRIDE: usize = 512;

/// Where the row groups of some rows end.
pub(super) struct Cuts {
    pub ends: Vec<usize>,
    /// The bytes of the rows after the last, which start another.
    pub open_size: usize,
}

/// The first row group has `open_size` bytes of earlier rows.
pub(super) fn cut_row_groups(
    workspace: &Workspace,
    output: &ParquetTableOutput,
    columns: &[Array],
    open_size: usize,
) -> Result<Cuts> {
    let (schema, len) = (output.schema(), columns.first().map_or(0, Array::len));
    let varying =
        columns.iter().zip(schema.columns()).filter(|(_, column)| column.ty.width().is_none());
    let sizes = RowSizes {
        fixed: schema.fixed_len(),
        varying: varying.map(|(array, _)| Lengths::new(array)).collect(),
    };
    let strides = |rows: Range<usize>| {
        rows.clone().step_by(STRIDE).map(move |start| start..rows.end.min(start + STRIDE))
    };
    const { assert!(BLOCK.is_multiple_of(STRIDE)) };
    let sums = workspace.map(blocks(len), |block| {
        Ok(strides(block).map(|rows| sizes.sum(rows)).collect::<Vec<_>>())
    })?;

    let (limit, mut ends, mut size) = (output.row_group_size(), Vec::new(), open_size);
    for (rows, sum) in strides(0..len).zip(sums.into_iter().flatten()) {
        if size + sum < limit && sum <= LONG_RECORD {
            size += sum;
            continue;
        }
        for row in rows {
            let len = sizes.sum(row..row + 1);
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
    Ok(Cuts { ends, open_size: size })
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

struct RowSizes<'r> {
    fixed: usize,
    varying: Vec<Lengths<'r>>,
}

impl RowSizes<'_> {
    fn sum(&self, rows: Range<usize>) -> usize {
        self.fixed * rows.len() + self.varying.iter().map(|it| it.sum(rows.clone())).sum::<usize>()
    }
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
