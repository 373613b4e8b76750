//! The least and the greatest value of each page of a column that the file is sorted by.

use std::ops::Range;

use parquet::basic::Type as Physical;

use super::bounds::Bounds;
use super::pages::DataPage;
use super::values::{Cells, ColumnValues, Decoded};
use crate::parquet::order::goes_by_bytes;
use crate::parquet::page_index::encode_bounds;
use crate::parquet::word::Word;
use crate::table::Type;

/// See [`PageIndex::bounds`](crate::parquet::page_index::PageIndex::bounds).
pub fn page_bounds<T: Word>(
    (ty, physical): (&Type, Physical),
    values: &ColumnValues<T, impl Cells>,
    pages: &[DataPage],
) -> Vec<u8> {
    let of_page = |page: &DataPage| {
        let (mut bounds, own) = (Bounds::new(ty), page.values.clone());
        match *values {
            _ if own.is_empty() => {}
            ColumnValues::Numbers { base, offsets } => {
                let ((least, most), width) = (T::bounds(&offsets[own]), ty.width().unwrap_or(0));
                for offset in [least, most] {
                    bounds.add(&base.wrapping_add(offset).to_le_bytes()[..width], ty.width());
                }
            }
            _ if !goes_by_bytes(ty) => {}
            ColumnValues::Cells(cells) => add_cells(&mut bounds, cells, own),
            ColumnValues::Codes { codes, entries } => {
                add_cells(&mut bounds, &Decoded { codes, entries }, own)
            }
        }
        let nulls = (page.entries - page.values.len()) as u64;
        (bounds.into_statistics(physical, nulls), page.values.is_empty())
    };
    encode_bounds(&pages.iter().map(of_page).collect::<Vec<_>>())
}

fn add_cells(bounds: &mut Bounds, cells: &impl Cells, range: Range<usize>) {
    let all = cells.iter(range).map(|(bytes, len)| (&bytes[..len], &bytes[..len]));
    // Sorted cells mostly take one comparison.
    let extend = |(least, most), (cell, _)| {
        if cell >= most { (least, cell) } else { (Ord::min(least, cell), most) }
    };
    if let Some(ends) = all.reduce(extend) {
        <[&[u8]; 2]>::from(ends).into_iter().for_each(|cell| bounds.add_bytes(cell));
    }
}
