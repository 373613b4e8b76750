//! The way from a file of text to batches of whole records, shared by every format of text.

mod batch;
mod files;
mod framing;
mod line_numbers;
mod quotes;
mod reader;
mod returns;
mod scan;
mod terminators;

pub use batch::TextBatch;
pub(super) use batch::{after_boms, line_end};
pub use files::TextOptions;
#[cfg(feature = "table")]
pub use files::{Cut, Sample};
pub use files::{TextFiles, misconfigured};
pub(super) use files::{read_as_text, text_settings};
pub use framing::{End, Framing};
#[cfg(feature = "csv")]
pub use quotes::UnquotedBreaks;
pub use quotes::unquote;
pub use quotes::{closing_quote, quote, quoted_length};
pub use reader::BOM;
pub use reader::PEEK;
pub use reader::TextReader;
pub use scan::Scanner;
pub use scan::first_of;
#[cfg(feature = "table")]
pub use scan::{BLOCK, matches_of};
