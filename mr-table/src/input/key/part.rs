//! How the cells of one key column are read and encoded. It is decided before the job, and each
//! cell only follows it.

use std::sync::Arc;

use super::column::{Collation, Comparison, KeyColumn};
use crate::input::address::Address;
use crate::input::notation::Notation;
use crate::input::typing::{CellSyntax, Rooms};
use crate::table::Type;
use crate::table::categories::CategoryValues;

/// A [`KeyColumn`] of one table.
#[derive(Clone, Debug)]
pub struct KeyPart {
    pub column: KeyColumn,
    pub address: Address,
    pub reading: Reading,
    pub syntax: CellSyntax,
    /// Its place in its key.
    pub position: usize,
    pub(super) shortcut: Shortcut,
}

/// What a cell is taken for.
#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    /// The value that Parquet stores, with the key of [`write_key`](crate::table::Value::write_key).
    Typed,
    /// Its position among these ordered categories.
    Ranks(Arc<CategoryValues>),
    /// A value of the type that it is joined to.
    As(Type),
    /// An integer or a decimal of any scale, with the key of [`Self::Numbers`].
    ExactNumbers,
    /// The number that its text spells. Other text follows the numbers.
    Numbers,
    /// The time that its text spells. Other text follows the times.
    Times { is_zoned: bool },
    /// The bytes of its text.
    Bytes,
    /// Those bytes without the spaces around them.
    Trimmed,
    /// Those bytes, with each run of digits by its value.
    Natural,
    /// A value of JSON.
    Json(JsonKinds),
    /// See [`Comparison::String`].
    String,
    /// See [`Comparison::Flag`].
    Flag,
}

/// How numbers and strings of JSON meet in one column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JsonKinds {
    /// Never: all numbers are before all strings.
    Apart,
    /// Never, and both go by their text.
    Verbatim,
    /// A string that spells a number has that number's key.
    AsNumbers,
    /// A number has the key of the string that spells it.
    AsStrings,
}

/// The usual cells of a reading, which are encoded in line. It writes what the reading would.
#[derive(Clone, Copy, Debug)]
pub(super) enum Shortcut {
    None,
    /// Signed integers of eight bytes.
    Long,
    Typed,
    /// Text of a few digits.
    Integer,
    /// Text such as `2026-03-01`.
    Date,
    /// Text that is no null.
    Bytes,
    /// Text that has no spaces around it, and could be no null.
    Word,
    /// Strings of JSON that have no escapes, or numbers of a few digits, or both.
    Json {
        strings: bool,
        integers: bool,
    },
}

/// What the parts of a key share while they write one row.
#[derive(Default)]
pub struct Scratch {
    pub rooms: Rooms,
    /// The bytes of the key's [`Spelling`](super::Spelling) so far.
    pub spelling: Vec<u8>,
}

impl KeyPart {
    pub fn new(
        column: KeyColumn,
        address: Address,
        reading: Reading,
        syntax: CellSyntax,
        position: usize,
    ) -> Self {
        let mut part =
            KeyPart { column, address, reading, syntax, position, shortcut: Shortcut::None };
        part.shortcut = part.find_shortcut();
        part
    }

    /// Whether it is a whole column of Parquet, and each key is that of [`write_key`](crate::table::Value::write_key).
    pub fn is_plain_column(&self) -> bool {
        let is_float = matches!(self.address.ty, Type::F16 | Type::F32 | Type::F64);
        self.reading == Reading::Typed
            && self.address.is_column()
            && !(is_float && self.is_latest())
    }

    /// Whether rows in its order are in the order of their values, once its column has type `ty`.
    pub fn keeps_order_of(&self, ty: &Type) -> bool {
        let is_number = matches!(ty, Type::Int { .. } | Type::Decimal { .. } | Type::F64);
        let is_same = match self.reading {
            Reading::Typed => true,
            Reading::Numbers => is_number,
            Reading::Times { .. } => matches!(ty, Type::Date | Type::Timestamp { .. }),
            // The cells of JSON keep their values in Parquet, even those that are null as keys.
            Reading::Json(_) if self.syntax.nulls.are_stated() => false,
            Reading::Json(JsonKinds::Apart) => is_number || matches!(ty, Type::Bool | Type::Text),
            Reading::Json(JsonKinds::AsNumbers) => is_number,
            Reading::Json(JsonKinds::AsStrings) => matches!(ty, Type::Bool | Type::Text),
            _ => false,
        };
        is_same && self.address.is_column()
    }

    /// Whether `sort` may have put its cells in another order, as numbers or as text.
    pub(crate) fn has_other_orders(&self) -> bool {
        let is_string = matches!(self.address.ty, Type::Text | Type::Enum | Type::Binary);
        self.column.collation.is_none() && (is_string || self.reading != Reading::Typed)
    }

    pub(crate) fn is_latest(&self) -> bool {
        self.column.comparison == Comparison::Latest
    }

    pub(super) fn is_for_equality(&self) -> bool {
        self.column.comparison == Comparison::Equality
    }

    /// Whether cells that spell one value in different ways must be told apart.
    pub(super) fn keeps_spellings(&self) -> bool {
        self.is_for_equality() && self.column.collation != Some(Collation::Value)
    }

    fn find_shortcut(&self) -> Shortcut {
        let (ty, syntax) = (&self.address.ty, &self.syntax);
        let is_integer = matches!(ty, Type::Int { signed: true, .. } | Type::Decimal { .. });
        match self.reading {
            _ if self.is_plain_column() && is_integer && ty.width() == Some(8) => Shortcut::Long,
            _ if self.is_plain_column() => Shortcut::Typed,
            _ if !self.address.is_column() || syntax.nulls.are_stated() => Shortcut::None,
            Reading::Bytes => Shortcut::Bytes,
            Reading::Trimmed => Shortcut::Word,
            _ if matches!(syntax.notation, Notation::Time(_)) => Shortcut::None,
            Reading::Numbers => Shortcut::Integer,
            Reading::Times { .. } => Shortcut::Date,
            Reading::Json(JsonKinds::Apart) => Shortcut::Json { strings: true, integers: true },
            Reading::Json(JsonKinds::AsNumbers) => {
                Shortcut::Json { strings: false, integers: true }
            }
            Reading::Json(JsonKinds::AsStrings) => {
                Shortcut::Json { strings: true, integers: false }
            }
            _ => Shortcut::None,
        }
    }
}
