//! Output formats: how records become files.

#[cfg(feature = "csv")]
pub(crate) mod csv;
mod format;
#[cfg(feature = "json")]
mod json;
mod line;
mod null;
pub(crate) mod part;
mod text;

pub use crate::blocks::{Block, BlockQueue, BlockSize, Piece};
pub use crate::output_dir::{OutputDir, OutputFile, OutputStore, StoredFile, TaskOutput};
#[cfg(feature = "csv")]
pub use csv::CsvOutput;
#[doc(hidden)]
pub use format::Inserts;
pub use format::{Layout, OutputFormat, PieceBuffer, PieceFormat, PieceWriter, RecordWriter};
#[cfg(feature = "json")]
pub use json::JsonLinesOutput;
pub use null::NullOutput;
pub use text::{Printable, TextOutput};
