//! Tables: typed columns, Parquet, and CSV, TSV and JSON Lines whose columns are known only at run
//! time. This crate knows nothing of the engine; use it through `mr-core`.

mod foreign;
#[cfg(feature = "table-files")]
pub mod input;
#[cfg(feature = "table-files")]
pub mod output;
#[cfg(feature = "parquet")]
pub mod parquet;
#[cfg(feature = "table-files")]
#[doc(hidden)]
pub mod plan;
#[cfg(feature = "table-files")]
mod print;
pub mod table;
#[cfg(feature = "table-files")]
#[doc(hidden)]
pub mod untouched;

#[cfg(feature = "table-files")]
pub use print::print_text;

/// What only derived code uses.
#[doc(hidden)]
pub mod __private {
    pub use crate::__if_table as if_table;
    pub use crate::table::typed::{column_of, nested_cells, read_field, write_nested};
}

/// Keeps what `#[derive(Row)]` generates for typed columns.
#[doc(hidden)]
#[macro_export]
macro_rules! __if_table {
    ($($tokens:tt)*) => { $($tokens)* };
}
