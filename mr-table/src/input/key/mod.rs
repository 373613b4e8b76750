//! The cells of some columns as bytes whose order is theirs.
//!
//! ```text
//! column     what the user asks for
//! sample     the first cells of a column, which choose its type
//! resolve    from those two to a `KeyPart`, once and before the job (pair: for the sides of a join)
//! part       that description
//! write      a cell's key, by the description alone (text, json: cells of those kinds)
//! refusal    the errors for cells whose meaning is in doubt
//! printer    keys for people, and the check that rows which meet spell their key alike
//! ```

mod column;
mod json;
mod pair;
mod part;
mod printer;
mod refusal;
mod resolve;
mod sample;
mod text;
mod write;

pub use self::column::{Collation, Comparison, KeyColumn};
pub(crate) use self::pair::{JoinedColumn, resolve_pairs};
pub(crate) use self::part::{KeyPart, Scratch};
pub use self::printer::{KeyPrinter, Spelling};
pub(crate) use self::resolve::resolve;
pub(crate) use self::write::write_integer;
