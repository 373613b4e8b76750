//! Other crates' types as values, keys and fields of text, each behind the feature of its crate.
//!
//! Each stands for a few numbers, whose own impls do the work. The types of chrono and jiff that
//! mean the same have the same bytes and shape, so data stored with one reads with the other.

use crate::row::FieldWriter;
use crate::writable::corrupt;
use crate::{Error, Result, ToFields};

/// Implements `Writable` and `Emit`.
macro_rules! value {
    ($ty:ty, $shape:literal, write: |$value:ident, $out:ident| $write:expr, read: |$input:ident| $read:expr) => {
        impl $crate::Writable for $ty {
            type At<'a> = Self;
            const FLAT: bool = true;
            const MAY_HOLD_FLOATS: bool = false;

            fn shape() -> $crate::writable::Shape {
                $crate::writable::Shape::scalar($shape)
            }

            #[inline]
            fn write($value: &Self, $out: &mut Vec<u8>) -> $crate::Result<()> {
                $write
            }

            #[inline]
            fn read<'a>($input: &mut $crate::writable::Reader<'a>) -> $crate::Result<Self::At<'a>> {
                Option::ok_or_else($read, || $crate::foreign::invalid(stringify!($ty)))
            }
        }

        $crate::writable::emit_as_itself!($ty);
        $crate::writable::emit_as! { [] &$ty => $ty, |value| Clone::clone(value); }
    };
}

/// Implements `SortKey`. `$rank` decides the order and the group. What tells equal keys apart, as
/// the scale does `1.5` and `1.50`, is `unsorted`. `$key` is `None` if the parts make no key.
macro_rules! key {
    (
        $ty:ty as $sorted:ty, rank: $rank:expr,
        $(unsorted: |$value:ident, $out:ident| $unsorted:expr,)?
        key: |$stored:pat_param, $input:pat_param| $key:expr
    ) => {
        impl $crate::SortKey for $ty {
            const WIDTH: Option<usize> = <$sorted>::WIDTH;

            #[inline]
            fn encode_sorted(key: &Self, out: &mut Vec<u8>) -> $crate::Result<()> {
                <$sorted>::encode_sorted(&$rank(key), out)
            }

            $(
                const HAS_UNSORTED: bool = true;

                #[inline]
                fn encode_unsorted($value: &Self, $out: &mut Vec<u8>) -> $crate::Result<()> {
                    $unsorted
                }
            )?

            #[inline]
            fn decode<'a>(input: &mut $crate::key::KeyReader<'a>) -> $crate::Result<Self::At<'a>> {
                let ($stored, $input) = (<$sorted>::decode(input)?, input.unsorted());
                Option::ok_or_else($key, || $crate::foreign::invalid(stringify!($ty)))
            }

            #[inline]
            fn partition_hash(key: &Self) -> i32 {
                $crate::foreign::spread(<$sorted>::partition_hash(&$rank(key)))
            }

            #[inline]
            fn compare_unencoded(a: &Self, b: &Self) -> std::cmp::Ordering {
                <$sorted>::compare_unencoded(&$rank(a), &$rank(b))
            }

            fn field_order() -> $crate::key::FieldOrder {
                $crate::key::FieldOrder::Ascending
            }

            fn describe(key: &Self, out: &mut String) {
                $crate::foreign::describe(key, out);
            }

            #[inline]
            fn sorted_len(bytes: &[u8], descending: bool) -> usize {
                <$sorted>::field_len(bytes, descending)
            }
        }
    };
}

/// Both, for a type that is stored and sorted as the same numbers.
#[allow(unused_macros, reason = "a decimal is not")]
macro_rules! stands_for {
    ($ty:ty as $stored:ty, $shape:literal, $split:expr, $join:expr) => {
        value! {
            $ty, $shape,
            write: |value, out| <$stored>::write(&$split(value), out),
            read: |input| $join(<$stored>::read(input)?)
        }
        key!($ty as $stored, rank: $split, key: |stored, _| $join(stored));
    };
}

/// Implements `FromField` and `ToFields`. `$parse` gives a `Result`, and sees no space around it.
macro_rules! field {
    ($ty:ty, parse: $parse:expr, print: |$value:ident, $out:ident| $print:expr) => {
        impl $crate::row::FromField<'_> for $ty {
            #[inline]
            fn from_field(text: &str) -> Result<Self, $crate::BoxError> {
                $parse(text.trim()).map_err(Into::into)
            }

            #[inline]
            fn from_plain_field(text: &str, field: std::ops::Range<usize>) -> Option<Self> {
                $parse(text.get(field)?).ok()
            }
        }

        impl $crate::ToFields for $ty {
            #[inline]
            fn write_fields(&self, $out: &mut impl $crate::row::FieldWriter) -> $crate::Result<()> {
                let $value = self;
                $print
            }
        }
    };
}

// After the macros, so that they are in scope.
#[cfg(feature = "chrono")]
pub mod chrono;
#[cfg(feature = "rust_decimal")]
mod decimal;
#[cfg(feature = "jiff")]
pub mod jiff;
#[cfg(feature = "uuid")]
mod uuid;

#[cold]
fn invalid(name: &str) -> Error {
    corrupt(format!("a stored value is no `{name}`"))
}

/// Mixes a hash, or else whole hours would all reach one of 2, 4 or 10 reducers.
#[inline]
fn spread(hash: i32) -> i32 {
    (u64::from(hash as u32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as i32
}

fn describe(value: &impl ToFields, out: &mut String) {
    struct Shown<'a>(&'a mut String);
    impl FieldWriter for Shown<'_> {
        fn text(&mut self, text: &[u8]) -> Result<()> {
            self.0.push_str(&String::from_utf8_lossy(text));
            Ok(())
        }
    }
    _ = value.write_fields(&mut Shown(out));
}
