//! Rust's types as the cells of typed columns. `#[derive(Row)]` implements these for a struct.

mod compound;
mod matcher;
pub(crate) mod scalar;

#[cfg(feature = "parquet")]
pub(crate) use matcher::Absences;
pub use matcher::Matcher;

use mr_io::key::FieldOrder;
use mr_io::{BoxError, Error, ErrorKind, Result};

use super::nested::write_part;
use super::{Cell, Column, RowBuilder, SortColumn, Type};

type FromBytes<T> = fn(&[u8]) -> Vec<T>;
type AsBytes<T> = fn(&[T]) -> &[u8];

/// A struct that is read from typed columns, which its fields match by name.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read from typed columns",
    note = "add `#[derive(Row)]` to it"
)]
pub trait FromRow: 'static {
    /// This type, borrowing from the row for `'a`.
    type At<'a>;

    /// Calls [`Matcher::field`] for each field.
    fn match_fields(matcher: &mut Matcher<'_>) -> Result<()>;

    /// Takes a cell for each of those fields, in the same order.
    fn from_cells<'a>(cells: impl Iterator<Item = Cell<'a>>) -> Result<Self::At<'a>, BoxError>;
}

/// A type that the cells of a typed column can be read as.
///
/// ```
/// use mr_io::BoxError;
/// use mr_table::table::{Cell, FromCell, Type};
///
/// struct Address(std::net::IpAddr);
///
/// impl<'a> FromCell<'a> for Address {
///     fn accepts(ty: &Type) -> bool {
///         <&str>::accepts(ty)
///     }
///
///     fn from_cell(cell: Cell<'a>) -> Result<Self, BoxError> {
///         Ok(Address(<&str>::from_cell(cell)?.parse()?))
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read from a typed column",
    note = "use a number, `bool`, a string, bytes, a struct with `#[derive(Row)]`, or an `Option` or a `Vec` of one",
    note = "for a type of chrono, jiff, uuid or rust_decimal, turn on that feature of `mr-core`",
    note = "for another crate's type, use a newtype: `struct Mine({Self});`, and implement `FromCell` for it"
)]
pub trait FromCell<'a>: Sized {
    /// Whether it reads columns of this type. Any other fails the job before it starts.
    fn accepts(ty: &Type) -> bool;

    /// Reads a cell of a type that it accepts, which may be null. An error is a bad record.
    fn from_cell(cell: Cell<'a>) -> Result<Self, BoxError>;

    /// Whether its column may be missing.
    #[doc(hidden)]
    const IS_OPTIONAL: bool = false;

    /// The part of a column's type that it reads, if it accepts the type.
    #[doc(hidden)]
    fn select(ty: &Type, _matcher: &mut Matcher<'_>) -> Result<Option<Type>> {
        Ok(Self::accepts(ty).then(|| ty.clone()))
    }

    /// Reads a `Vec` of this type from bytes. Only `u8` has it.
    #[doc(hidden)]
    const FROM_BYTES: Option<FromBytes<Self>> = None;
}

/// A type that can be written as the cells of a typed column.
///
/// ```
/// use mr_table::table::{ToCell, Type};
///
/// struct Cents(i64);
///
/// impl ToCell for Cents {
///     fn column_type() -> Type {
///         Type::Decimal { precision: 18, scale: 2 }
///     }
///
///     fn write_cell(&self, ty: &Type, out: &mut Vec<u8>) -> mr_io::Result<()> {
///         mr_table::table::Value::Decimal { digits: self.0.into(), scale: 2 }.write_cell(ty, out)
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be written as a typed column",
    note = "use a number, `bool`, a string, bytes, a struct with `#[derive(Row)]`, or an `Option` or a `Vec` of one",
    note = "for a type of chrono, jiff, uuid or rust_decimal, turn on that feature of `mr-core`",
    note = "for another crate's type, use a newtype: `struct Mine({Self});`, and implement `ToCell` for it"
)]
pub trait ToCell: Sized {
    /// The type of its column.
    fn column_type() -> Type;

    /// Appends the bytes of a cell of type `ty`. That is [`Self::column_type`], but the output may
    /// have chosen another unit for a time, or other digits for a decimal.
    fn write_cell(&self, ty: &Type, out: &mut Vec<u8>) -> Result<()>;

    #[doc(hidden)]
    const IS_OPTIONAL: bool = false;

    #[doc(hidden)]
    #[inline(always)]
    fn is_null(&self) -> bool {
        false
    }

    /// Adds it to a row as one cell. Numbers override it, to go straight to their slot.
    #[doc(hidden)]
    #[inline(always)]
    fn push_cell(&self, row: &mut RowBuilder<'_, '_>) -> Result<()> {
        let column = row.next_column();
        let pushed = row.push_with(|out| self.write_cell(&column.ty, out));
        pushed.map_err(|error| in_column(column, error))
    }

    /// Adds the columns that it makes as a key or a value called `name`: a struct's are its fields.
    #[doc(hidden)]
    fn add_columns(name: &str, columns: &mut Vec<Column>) {
        columns.push(column_of::<Self>(name));
    }

    /// Whether those are one for each of its fields.
    #[doc(hidden)]
    const HAS_FIELD_COLUMNS: bool = false;

    /// Adds those of them, counted from `first`, that give a key's `order`. Says whether that was
    /// all of the order.
    #[doc(hidden)]
    fn add_order(order: &FieldOrder, first: usize, out: &mut Vec<SortColumn>) -> bool {
        let mut add = |index: usize, order: &FieldOrder| {
            let is_value = !matches!(order, FieldOrder::Unknown | FieldOrder::Fields(_));
            out.extend(
                is_value
                    .then_some(SortColumn { index, descending: *order == FieldOrder::Descending }),
            );
            is_value
        };
        match order {
            FieldOrder::Fields(fields) if Self::HAS_FIELD_COLUMNS => {
                fields.iter().all(|(field, order)| add(first + field, order))
            }
            _ => add(first, order),
        }
    }

    /// Adds a cell for each of those columns.
    #[doc(hidden)]
    #[inline(always)]
    fn push_cells(&self, row: &mut RowBuilder<'_, '_>) -> Result<()> {
        self.push_cell(row)
    }

    /// A slice of this type as bytes. Only `u8` has it.
    #[doc(hidden)]
    const AS_BYTES: Option<AsBytes<Self>> = None;
}

/// The column that a `T` is written to.
pub fn column_of<T: ToCell>(name: &str) -> Column {
    Column { nullable: T::IS_OPTIONAL, ..Column::new(name, T::column_type()) }
}

/// Appends a field of a nested struct, or an element of a list.
#[inline]
pub fn write_nested(value: &impl ToCell, column: &Column, out: &mut Vec<u8>) -> Result<()> {
    write_part(column.ty.width().is_some(), out, |out| match value.is_null() {
        true => Ok(false),
        false => value.write_cell(&column.ty, out).map(|()| true),
    })
}

/// Reads the field `name` of a struct from the next cell.
#[inline(always)]
pub fn read_field<'a, T: FromCell<'a>>(cell: Option<Cell<'a>>, name: &str) -> Result<T, BoxError> {
    let Some(cell) = cell else { return Err(in_field(name, unexpected_null())) };
    T::from_cell(cell).map_err(|cause| in_field(name, cause))
}

/// The fields of a nested struct's cell.
#[inline]
pub fn nested_cells(cell: Cell<'_>) -> Result<super::Cells<'_>, BoxError> {
    Ok(super::Cells::new(cell.ty, cell.bytes.ok_or_else(unexpected_null)?))
}

#[cold]
fn in_field(name: &str, cause: BoxError) -> BoxError {
    format!("`{name}`: {cause}").into()
}

#[cold]
fn in_column(column: &Column, error: Error) -> Error {
    error.with_note(&format!("in the column `{}`", column.name))
}

#[cold]
fn unexpected_null() -> BoxError {
    "a null, for a field that is no `Option`".into()
}

impl super::Value<'_> {
    /// Appends it as the bytes of a cell of type `ty`. It is a bad record unless it fits exactly.
    #[inline(always)]
    pub fn write_cell(&self, ty: &Type, out: &mut Vec<u8>) -> Result<()> {
        self.write_as(ty, out).ok_or_else(|| does_not_fit(ty))
    }
}

#[cold]
fn does_not_fit(ty: &Type) -> Error {
    Error::new(ErrorKind::BadRecord, format!("{ty} cannot hold the value exactly"))
        .advise(mr_io::Audience::Library, "round it, or choose another type with `column_type`")
}
