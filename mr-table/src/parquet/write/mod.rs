//! From rows to a file's pages.
//!
//! ```text
//! output      appends each row to a piece (derived)
//! file        cuts the pieces into blocks, has any thread encode each, and writes them (footer)
//! copy        puts row groups of the input between those
//! row_group   transposes a block, a tile of rows at a time (staged, shred)
//! encoder     takes whole columns, from that or from the engine (values)
//! chunk       chooses the encoding of one leaf column (ranks, dictionary, categories, delta, bounds)
//! pages       cuts it into pages, and compresses them (page_bounds)
//! ```

mod bounds;
mod categories;
mod chunk;
mod copy;
mod delta;
mod derived;
mod dictionary;
mod encoder;
mod file;
mod footer;
mod output;
mod page_bounds;
mod pages;
mod ranks;
mod row_group;
mod shred;
mod staged;
mod values;

pub use chunk::{Chunk, ChunkWriter};
pub use copy::Copies;
pub use derived::Columnar;
pub use encoder::Encoder;
pub use file::RowGroupWriter;
pub use output::{ParquetOutput, ParquetTableOutput};
pub use values::{Cells, ColumnValues};

use mr_io::{Error, ErrorKind};

/// The error for metadata that the crate would not encode.
#[cold]
fn refused(cause: parquet::errors::ParquetError) -> Error {
    Error::new(ErrorKind::Limit, format!("cannot write Parquet: {cause}"))
}
