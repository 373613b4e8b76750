//! A key's order in terms of its fields, for a format that records it.

use std::fmt;

/// What [`SortKey::field_order`](super::SortKey::field_order) tells.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FieldOrder {
    /// Only its sorted bytes tell.
    Unknown,
    /// It is one value, and the least comes first.
    Ascending,
    /// The same, after any `None`.
    NoneFirst,
    /// The reverse of either.
    Descending,
    /// The fields that decide, in turn, each after its position in the type.
    Fields(Vec<(usize, FieldOrder)>),
}

impl FieldOrder {
    /// The opposite order.
    #[must_use]
    pub fn reversed(self) -> Self {
        match self {
            FieldOrder::Unknown => FieldOrder::Unknown,
            FieldOrder::Ascending | FieldOrder::NoneFirst => FieldOrder::Descending,
            FieldOrder::Descending => FieldOrder::Ascending,
            FieldOrder::Fields(fields) => {
                FieldOrder::Fields(fields.into_iter().map(|(at, it)| (at, it.reversed())).collect())
            }
        }
    }

    /// Whether it tells the whole order.
    pub fn is_known(&self) -> bool {
        match self {
            FieldOrder::Fields(fields) => fields.iter().all(|(_, order)| order.is_known()),
            order => *order != FieldOrder::Unknown,
        }
    }
}

/// As in `(0+2-)`. Saved datasets store this.
impl fmt::Display for FieldOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            FieldOrder::Unknown => f.write_str("?"),
            FieldOrder::Ascending | FieldOrder::NoneFirst => f.write_str("+"),
            FieldOrder::Descending => f.write_str("-"),
            FieldOrder::Fields(fields) => {
                f.write_str("(")?;
                fields.iter().try_for_each(|(position, order)| write!(f, "{position}{order}"))?;
                f.write_str(")")
            }
        }
    }
}
