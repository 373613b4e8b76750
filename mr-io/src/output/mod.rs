//! Output formats: how records become files.

mod blocks;
#[cfg(feature = "csv")]
mod csv;
mod file;
mod format;
#[cfg(feature = "json")]
mod json;
mod line;
mod null;
mod part;
#[cfg(feature = "table-files")]
mod table;
mod text;

pub use blocks::{Block, BlockQueue, BlockSize};
#[cfg(feature = "csv")]
pub use csv::CsvOutput;
pub use file::{OutputDir, OutputFile, OutputStore, StoredFile, TaskOutput};
pub use format::{
    Layout, OutputFormat, Piece, PieceBuffer, PieceFormat, PieceWriter, RecordWriter,
};
#[cfg(feature = "json")]
pub use json::JsonLinesOutput;
pub use null::NullOutput;
#[cfg(feature = "table-files")]
pub(crate) use table::RowWriter;
#[cfg(feature = "table-files")]
pub use table::{JoinKind, TableJoin, TableOutput, TableOutputOptions};
pub use text::{Printable, TextOutput};
