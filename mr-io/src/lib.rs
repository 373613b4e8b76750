//! Records as bytes: Hadoop's Writable encoding, sort keys, delimited rows, and input and
//! output formats. This crate knows nothing of the engine; use it through `mr-core`.
//! What that does not re-export is for the engine alone, and may change in any release.

mod blocks;
pub mod codec;
mod error;
#[cfg(any(feature = "chrono", feature = "jiff", feature = "rust_decimal", feature = "uuid"))]
#[allow(missing_docs, reason = "in part only `internal` exports it")]
mod foreign;
pub mod fs;
#[cfg(feature = "hdfs")]
pub mod hdfs;
pub mod hive;
pub mod input;
#[cfg(feature = "table")]
#[doc(hidden)]
pub mod internal;
pub mod key;
pub mod lender;
mod limits;
pub mod location;
mod markers;
pub mod output;
mod output_dir;
mod print;
#[cfg(any(feature = "s3", feature = "hdfs"))]
mod remote;
pub mod row;
#[cfg(feature = "s3")]
pub mod s3;
pub mod sequence;
pub mod serial;
mod setting;
mod sync;
#[cfg(feature = "time")]
mod timestamp;
pub mod writable;

pub use error::{Audience, BoxError, CommandLine, Error, ErrorKind, Place, Result};
pub use input::InputFormat;
pub use key::SortKey;
pub use output::{OutputFormat, RecordWriter};
pub use print::print_text;
pub use row::{Row, ToFields};
pub use setting::Setting;
#[cfg(feature = "time")]
pub use timestamp::Timestamp;
pub use writable::{Emit, Owned, Writable};

/// Looks at many bytes at a time.
pub mod scan {
    pub use crate::input::text::Scanner;
    pub use crate::writable::scan::load_short;
}

/// What only derived code uses.
#[doc(hidden)]
pub mod __private {
    pub use crate::__if_table as if_table;
    pub use crate::key::compound::total_width;
    pub use crate::writable::java_utf::JavaUtf;
    pub use crate::writable::reader::unknown_variant;
    pub use crate::writable::vint::Varint;
}
