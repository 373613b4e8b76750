//! `Option`, lists and tuples as cells.

use mr_io::internal::for_each_tuple;
use mr_io::key::FieldOrder;
use mr_io::{BoxError, Result};

use super::{FromCell, Matcher, ToCell, column_of, nested_cells, write_nested};
use crate::table::{Cell, Column, RowBuilder, SortColumn, Type};

impl<'a, T: FromCell<'a>> FromCell<'a> for Option<T> {
    const IS_OPTIONAL: bool = true;

    fn accepts(ty: &Type) -> bool {
        *ty == Type::Null || T::accepts(ty)
    }

    fn select(ty: &Type, matcher: &mut Matcher<'_>) -> Result<Option<Type>> {
        if *ty == Type::Null { Ok(Some(Type::Null)) } else { T::select(ty, matcher) }
    }

    #[inline(always)]
    fn from_cell(cell: Cell<'a>) -> Result<Self, BoxError> {
        if cell.bytes.is_none() { Ok(None) } else { T::from_cell(cell).map(Some) }
    }
}

impl<T: ToCell> ToCell for Option<T> {
    const IS_OPTIONAL: bool = true;

    fn column_type() -> Type {
        T::column_type()
    }

    #[inline(always)]
    fn is_null(&self) -> bool {
        self.as_ref().is_none_or(T::is_null)
    }

    #[inline(always)]
    fn write_cell(&self, ty: &Type, out: &mut Vec<u8>) -> Result<()> {
        self.as_ref().map_or(Ok(()), |value| value.write_cell(ty, out))
    }

    #[inline(always)]
    fn push_cell(&self, row: &mut RowBuilder<'_, '_>) -> Result<()> {
        match self {
            Some(value) => return value.push_cell(row),
            None => row.push(None),
        }
        Ok(())
    }
}

/// A map is read as a list of structs with the fields `key` and `value`.
impl<'a, T: FromCell<'a>> FromCell<'a> for Vec<T> {
    fn accepts(ty: &Type) -> bool {
        match ty {
            Type::List(element) | Type::Map(element) => T::accepts(&element.ty),
            _ => T::FROM_BYTES.is_some() && <&[u8]>::accepts(ty),
        }
    }

    fn select(ty: &Type, matcher: &mut Matcher<'_>) -> Result<Option<Type>> {
        let (Type::List(element) | Type::Map(element)) = ty else {
            return Ok(Self::accepts(ty).then(|| ty.clone()));
        };
        // Writers give this type to lists that are all empty.
        let selected = match element.ty {
            Type::Null => Some(Type::Null),
            _ => T::select(&element.ty, matcher)?,
        };
        Ok(selected.map(|ty| Type::List(Box::new(Column::new(&element.name, ty)))))
    }

    #[inline]
    fn from_cell(cell: Cell<'a>) -> Result<Self, BoxError> {
        match T::FROM_BYTES.filter(|_| cell.ty.children().is_empty()) {
            Some(from_bytes) => <&[u8]>::from_cell(cell).map(from_bytes),
            None => nested_cells(cell)?.map(T::from_cell).collect(),
        }
    }
}

impl<T: ToCell> ToCell for &[T] {
    fn column_type() -> Type {
        T::AS_BYTES
            .map_or_else(|| Type::List(Box::new(column_of::<T>("element"))), |_| Type::Binary)
    }

    #[inline]
    fn write_cell(&self, ty: &Type, out: &mut Vec<u8>) -> Result<()> {
        let Some(as_bytes) = T::AS_BYTES else {
            return self.iter().try_for_each(|item| write_nested(item, &ty.children()[0], out));
        };
        out.extend_from_slice(as_bytes(self));
        Ok(())
    }
}

impl<T: ToCell> ToCell for Vec<T> {
    fn column_type() -> Type {
        <&[T]>::column_type()
    }

    #[inline]
    fn write_cell(&self, ty: &Type, out: &mut Vec<u8>) -> Result<()> {
        self.as_slice().write_cell(ty, out)
    }
}

/// As a key or a value, it has the columns of each element. In a column, it is a struct.
macro_rules! tuple {
    ($(($index:tt $T:ident $S:ident))*) => {
        #[allow(unused_variables, reason = "`()` has no elements")]
        impl<$($T: ToCell),*> ToCell for ($($T,)*) {
            fn column_type() -> Type {
                Type::Struct(vec![$(column_of::<$T>(concat!("_", $index))),*])
            }

            #[inline]
            fn write_cell(&self, ty: &Type, out: &mut Vec<u8>) -> Result<()> {
                $(write_nested(&self.$index, &ty.children()[$index], out)?;)*
                Ok(())
            }

            fn add_columns(name: &str, columns: &mut Vec<Column>) {
                $($T::add_columns(&format!("{name}_{}", $index), columns);)*
            }

            #[allow(unused_mut, reason = "`()` has no elements")]
            fn add_order(order: &FieldOrder, first: usize, out: &mut Vec<SortColumn>) -> bool {
                let FieldOrder::Fields(fields) = order else { return false };
                let mut before = Vec::<Column>::new();
                $(
                    if !$T::add_order(&fields[$index].1, first + before.len(), out) {
                        return false;
                    }
                    $T::add_columns("", &mut before);
                )*
                true
            }

            #[inline(always)]
            fn push_cells(&self, row: &mut RowBuilder<'_, '_>) -> Result<()> {
                $(self.$index.push_cells(row)?;)*
                Ok(())
            }
        }
    };
}

tuple!();
for_each_tuple!(tuple);
