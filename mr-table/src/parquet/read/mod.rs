//! From a file's pages to rows.
//!
//! ```text
//! files, footer   the schema and the row groups of each file (footer_bytes, pandas_ranges, text_coding)
//! raw             a row group as it is stored, to be copied
//! unite           one table's columns from those of all files (survey, all_null, int96, categories)
//! pages           a page, decompressed (page_header, page_stream, large_page)
//! chunk           its levels and values, decoded a step at a time (encodings, cast, calendar)
//! column          those steps as they are, for the engine; or else:
//! leaves          a vector for each leaf column, within the budget
//! assemble        nested cells from the vectors of their leaves
//! batch           rows from a vector for each column
//! ```

mod all_null;
mod assemble;
mod batch;
mod calendar;
mod cast;
mod categories;
mod cells;
mod chunk;
mod column;
mod derived;
mod encodings;
mod files;
mod footer;
mod footer_bytes;
mod int96;
mod large_page;
mod leaves;
mod page_header;
mod page_stream;
mod pages;
mod pandas_ranges;
mod range_index;
mod raw;
mod reader;
mod step;
mod survey;
mod table;
mod text_coding;
mod unite;
mod vector;

pub use batch::ParquetBatch;
pub use cells::CellBatch;
pub use column::{ChunkProfile, PageStart, StoredRowGroup};
pub use derived::ParquetInput;
pub use raw::RawRowGroup;
pub(super) use raw::{page_index_of, pages_of};
pub use reader::ParquetReader;
pub use step::{Step, StepValues, StoredCells};
pub use table::ParquetTableInput;
pub use vector::bad_code;

fn staging_io<T>(
    verb: &'static str,
    work: impl FnOnce() -> std::io::Result<T>,
) -> mr_io::Result<T> {
    mr_io::fs::attempt(verb, "<temporary file>".as_ref(), work)
}
