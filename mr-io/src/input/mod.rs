//! Input formats: how files become records.

#[cfg(feature = "time")]
mod access_log;
mod binary;
mod bytes;
mod content;
mod format;
#[cfg(feature = "json")]
mod json;
mod lines;
mod memory;
mod paths;
mod print;
mod rows;
mod signature;
mod source;
#[cfg(feature = "table-files")]
mod table;
pub(crate) mod text;

#[cfg(feature = "time")]
pub use access_log::{AccessLogInput, Request};
pub use binary::{BinaryBatch, BinaryReader, FixedLengthInput, WholeFileInput};
pub use format::{InputFormat, Located, ReadLimits, Split};
#[cfg(feature = "json")]
pub use json::{BorrowedJson, BorrowedJsonInput, JsonFieldsInput, JsonInput, JsonKey, JsonValue};
pub use lines::{BytesInput, KeyValueInput, TextInput};
pub use memory::MemoryInput;
pub use paths::Paths;
pub use print::print_text;
#[cfg(feature = "csv")]
pub use rows::CsvInput;
#[cfg(feature = "table")]
pub(crate) use rows::names;
pub use rows::{RowBatch, RowInput, RowReader};
pub use source::{Source, SourceReader};
#[cfg(feature = "table-files")]
pub use table::{
    Comparison, JsonColumns, Key, KeyColumn, KeyPrinter, KeyedBatch, KeyedInput, KeyedReader,
    KeyedRow, TableColumnsInput, TableInput, TableInputOptions,
};
#[cfg(feature = "csv")]
pub(crate) use text::BOM;
pub use text::{TextBatch, TextOptions, TextReader, unquote};
