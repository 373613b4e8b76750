//! Parquet files, as input and as output.
//!
//! [`ParquetInput`] and [`ParquetOutput`](struct@ParquetOutput) take structs with `#[derive(Row)]`.
//! [`ParquetTableInput`] and [`ParquetTableOutput`] take any columns, as the rows of
//! [`table`](crate::table).

// The `parquet` crate reads and writes the metadata: footers, schemas and page headers. The values
// in a page are coded here, straight from and to the bytes of rows, because the crate's column
// reader and writer count a reference for each string and allocate whatever a file claims.

mod buffer;
mod codec;
#[doc(hidden)]
pub mod columns;
mod metadata;
mod notes;
mod order;
mod page_index;
mod plain;
mod read;
mod rle;
mod schema;
mod snappy;
mod thrift;
mod word;
mod write;

pub use read::{CellBatch, ParquetBatch, ParquetInput, ParquetReader, ParquetTableInput};
pub use write::{Columnar, ParquetOutput, ParquetTableOutput};

use mr_io::{Error, ErrorKind};

const MAGIC: &[u8; 4] = b"PAR1";
/// It does not change with the release, so that neither do the bytes of a file.
const CREATED_BY: &str = "mr version 0.1.0";

/// The error for bytes that break the format.
#[cold]
fn damaged(what: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Corrupt, format!("the Parquet file is damaged: {what}"))
}

/// The error for a sound file that cannot be read here.
#[cold]
fn unsupported(what: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Config, format!("{what} is not supported"))
}
