//! Where the pages of a column chunk are and what they hold, by which readers skip them.

use parquet::file::statistics::Statistics;

use super::thrift::{self, field_header};

pub struct PageIndex {
    pub locations: Vec<PageLocation>,
    /// Parquet's `ColumnIndex`, encoded. It is empty if the pages have no bounds.
    pub bounds: Vec<u8>,
}

/// That of a data page, with its header.
#[derive(Clone, Copy)]
pub struct PageLocation {
    /// From the start of its chunk.
    pub offset: i64,
    pub len: i64,
    /// In its row group.
    pub first_row: i64,
}

fn write_signed(number: i64, out: &mut Vec<u8>) {
    thrift::write_varint(thrift::zigzag(number), |byte| out.push(byte));
}

fn begin_list(kind: u8, count: usize, out: &mut Vec<u8>) {
    out.push(field_header(1, thrift::LIST));
    thrift::write_list_header(kind, count, out);
}

/// Appends Parquet's `OffsetIndex`, for a chunk at `start` in its file.
pub fn write_locations(locations: &[PageLocation], start: i64, out: &mut Vec<u8>) {
    begin_list(thrift::STRUCT, locations.len(), out);
    for &PageLocation { offset, len, first_row } in locations {
        let fields = [(thrift::I64, start + offset), (thrift::I32, len), (thrift::I64, first_row)];
        for (kind, number) in fields {
            out.push(field_header(1, kind));
            write_signed(number, out);
        }
        out.push(thrift::STOP);
    }
    out.push(thrift::STOP);
}

/// Reads that back, unless it is damaged.
pub fn read_locations(bytes: &[u8], start: i64) -> Option<Vec<PageLocation>> {
    let read = |page| {
        let [offset, len, first_row] =
            [1, 2, 3].map(|id| thrift::take_signed(&mut thrift::field(page, id)?));
        Some(PageLocation { offset: offset?.checked_sub(start)?, len: len?, first_row: first_row? })
    };
    thrift::elements(thrift::field(bytes, 1)?).map(read).collect()
}

/// Parquet's `ColumnIndex`, from the statistics of each page and whether it has only nulls. It is
/// empty if some page has values but no bounds.
pub fn encode_bounds(pages: &[(Statistics, bool)]) -> Vec<u8> {
    /// Bounds that were cut short need not keep the order of their pages.
    const UNORDERED: i64 = 0;
    let mut out = Vec::new();
    if pages.iter().any(|(page, is_null)| !is_null && page.min_bytes_opt().is_none()) {
        return out;
    }
    begin_list(thrift::FALSE, pages.len(), &mut out);
    out.extend(
        pages.iter().map(|&(_, is_null)| if is_null { thrift::TRUE } else { thrift::FALSE }),
    );
    for bound_of in [Statistics::min_bytes_opt, Statistics::max_bytes_opt] {
        begin_list(thrift::BINARY, pages.len(), &mut out);
        for bound in pages.iter().map(|(page, _)| bound_of(page).unwrap_or_default()) {
            thrift::write_varint(bound.len() as u64, |byte| out.push(byte));
            out.extend_from_slice(bound);
        }
    }
    out.push(field_header(1, thrift::I32));
    write_signed(UNORDERED, &mut out);
    begin_list(thrift::I64, pages.len(), &mut out);
    for (page, _) in pages {
        write_signed(page.null_count_opt().unwrap_or(0) as i64, &mut out);
    }
    out.push(thrift::STOP);
    out
}
