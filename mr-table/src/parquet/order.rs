//! The order of sorted rows, by the bytes of their cells.

use std::cmp::Ordering;

use super::word::NumberKind;
use crate::table::categories::CategoryOrder;
use crate::table::cell::array;
use crate::table::{Column, Schema, SortColumn, Type};

/// The cells of one row's key. `None` is a null.
pub type SortCells = Vec<Option<Vec<u8>>>;

/// Columns that are each an integer, or go by their bytes.
#[derive(Clone, Debug)]
pub struct SortOrder {
    columns: Vec<(SortColumn, Option<NumberKind>)>,
}

impl SortOrder {
    /// `None` if some column goes by anything else.
    pub fn new(schema: &Schema, by: &[SortColumn]) -> Option<Self> {
        let with_kind = |&by: &SortColumn| {
            let column = &schema.columns()[by.index];
            let kind = NumberKind::of(&column.ty);
            (has_parquets_order(column) && (kind.is_some() || goes_by_bytes(&column.ty)))
                .then_some((by, kind))
        };
        Some(SortOrder { columns: by.iter().map(with_kind).collect::<Option<_>>()? })
    }

    /// Those of its columns in the schema.
    pub fn indices(&self) -> impl ExactSizeIterator<Item = usize> {
        self.columns.iter().map(|(by, _)| by.index)
    }

    /// Compares two keys, which give a cell for each of its columns.
    #[inline(always)]
    pub fn compare<'a, 'b>(
        &self,
        ours: impl IntoIterator<Item = Option<&'a [u8]>>,
        theirs: impl IntoIterator<Item = Option<&'b [u8]>>,
    ) -> Ordering {
        for ((by, kind), cells) in self.columns.iter().zip(ours.into_iter().zip(theirs)) {
            let order = match (cells, kind) {
                ((Some(ours), Some(theirs)), &Some(kind)) => {
                    rank(ours, kind).cmp(&rank(theirs, kind))
                }
                ((ours, theirs), _) => ours.cmp(&theirs),
            };
            if order.is_ne() {
                return if by.descending { order.reverse() } else { order };
            }
        }
        Ordering::Equal
    }
}

/// Lends each cell of a key.
#[inline(always)]
pub fn cells_of(key: &SortCells) -> impl Iterator<Item = Option<&[u8]>> + Clone {
    key.iter().map(Option::as_deref)
}

#[inline(always)]
fn rank(cell: &[u8], kind: NumberKind) -> u64 {
    match cell.len() {
        8 => u64::from_le_bytes(array(cell)) ^ kind.least(8),
        4 => u64::from(u32::from_le_bytes(array(cell))) ^ kind.least(4),
        _ => cell.first().copied().unwrap_or(0).into(),
    }
}

/// Whether cells of `ty` are in the order of their bytes.
pub fn goes_by_bytes(ty: &Type) -> bool {
    use Type::{Binary, Enum, FixedBinary, Json, Text, Uuid};
    matches!(ty, Text | Enum | Json | Binary | FixedBinary(_) | Uuid)
}

/// Whether the order of a key on `column` is the one that Parquet defines for its type.
pub fn has_parquets_order(column: &Column) -> bool {
    match column.ty {
        // Parquet gives NaN no place, and readers differ on whether the two zeros are equal.
        Type::F16 | Type::F32 | Type::F64 => false,
        // Text with no type may be sorted as numbers or times.
        Type::Untyped => false,
        Type::Json | Type::Interval | Type::Int96 => false,
        Type::Geometry { .. } | Type::Geography { .. } => false,
        _ => column.ty.children().is_empty() && column.category_order() != CategoryOrder::Ordered,
    }
}
