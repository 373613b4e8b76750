//! Values as the fields of a delimited row.

mod digits;
mod float;
#[cfg(any(feature = "chrono", feature = "jiff", feature = "time"))]
pub(crate) mod iso;
mod numeral;
mod parse;
mod print;
mod words;

pub(crate) use digits::Lookahead;
#[cfg(feature = "table")]
pub(crate) use digits::plain_integer;
pub use numeral::Numeral;
pub(crate) use parse::excerpt;
pub use parse::{FieldSource, FromField, Row, fields};
pub use print::{FieldWriter, ToFields};
pub use words::{Words, words};

/// Keeps what `#[derive(Row)]` generates for typed columns, which only the `table` feature has.
#[cfg(feature = "table")]
#[doc(hidden)]
#[macro_export]
macro_rules! __if_table {
    ($($tokens:tt)*) => { $($tokens)* };
}

#[cfg(not(feature = "table"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __if_table {
    ($($tokens:tt)*) => {};
}
