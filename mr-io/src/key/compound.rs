//! Keys made of other keys: `Option`, `Box`, `Reverse` and tuples.
//!
//! Each groups by all of its sorted bytes, and hashes its parts' hashes. A part's hash depends only
//! on that part's sorted bytes, so partitioning never splits a group.

use std::cmp::{Ordering, Reverse};

use super::reader::mask;
use super::{FieldOrder, KeyReader, SortKey, combine_hashes};
use crate::Result;
use crate::writable::for_each_tuple;
use crate::writable::nesting::nested;

/// The [`SortKey::WIDTH`] of a key whose fields have these.
pub const fn total_width(mut widths: &[Option<usize>]) -> Option<usize> {
    let mut total = 0;
    while let [first, rest @ ..] = widths {
        let Some(width) = first else { return None };
        total += *width;
        widths = rest;
    }
    Some(total)
}

/// Whether `bytes` start with the marker of a `Some` or of a `Vec`'s element.
#[inline]
pub(super) fn is_present(bytes: &[u8], descending: bool) -> bool {
    bytes.first() == Some(&(1 ^ mask(descending)))
}

/// A `Vec` or `Box` cannot pass on its contents' `HAS_UNSORTED`: for a recursive key, that constant
/// would depend on itself.
pub(super) const fn refuse_unsorted<T: SortKey>() {
    assert!(
        !T::HAS_UNSORTED,
        "a key in a `Vec` or a `Box` must sort on all of its fields: add the others to its `sort_by`"
    );
}

pub(super) fn describe_nested(flat: bool, out: &mut String, describe: impl FnOnce(&mut String)) {
    let shown = nested(flat, || {
        describe(out);
        Ok(())
    });
    if shown.is_err() {
        out.push_str("..");
    }
}

impl<T: SortKey> SortKey for Option<T> {
    const HAS_UNSORTED: bool = T::HAS_UNSORTED;

    #[inline(always)]
    fn encode_sorted(key: &Self::At<'_>, out: &mut Vec<u8>) -> Result<()> {
        bool::encode_sorted(&key.is_some(), out)?;
        let Some(key) = key else { return Ok(()) };
        T::encode_sorted(key, out)
    }

    #[inline(always)]
    fn encode_descending(key: &Self::At<'_>, out: &mut Vec<u8>) -> Result<()> {
        bool::encode_descending(&key.is_some(), out)?;
        let Some(key) = key else { return Ok(()) };
        T::encode_descending(key, out)
    }

    #[inline]
    fn encode_unsorted(key: &Self::At<'_>, out: &mut Vec<u8>) -> Result<()> {
        key.as_ref().map_or(Ok(()), |key| T::encode_unsorted(key, out))
    }

    #[inline(always)]
    fn decode<'a>(input: &mut KeyReader<'a>) -> Result<Self::At<'a>> {
        if bool::decode(input)? { T::decode(input).map(Some) } else { Ok(None) }
    }

    #[inline]
    fn partition_hash(key: &Self::At<'_>) -> i32 {
        key.as_ref().map_or(0, T::partition_hash)
    }

    #[inline]
    fn compare_unencoded(a: &Self::At<'_>, b: &Self::At<'_>) -> Ordering {
        match (a, b) {
            (Some(a), Some(b)) => T::compare_unencoded(a, b),
            _ => a.is_some().cmp(&b.is_some()),
        }
    }

    fn field_order() -> FieldOrder {
        match T::field_order() {
            FieldOrder::Ascending => FieldOrder::NoneFirst,
            // A file has only one kind of null.
            _ => FieldOrder::Unknown,
        }
    }

    fn describe(key: &Self::At<'_>, out: &mut String) {
        let Some(key) = key else { return out.push_str("None") };
        out.push_str("Some(");
        T::describe(key, out);
        out.push(')');
    }

    #[inline]
    fn sorted_len(bytes: &[u8], descending: bool) -> usize {
        if is_present(bytes, descending) {
            1 + T::field_len(&bytes[1..], descending)
        } else {
            bytes.len().min(1)
        }
    }
}

impl<T: SortKey> SortKey for Box<T> {
    fn encode_sorted(key: &Self::At<'_>, out: &mut Vec<u8>) -> Result<()> {
        const { refuse_unsorted::<T>() };
        nested(T::FLAT, || T::encode_sorted(key, out))
    }

    fn decode<'a>(input: &mut KeyReader<'a>) -> Result<Self::At<'a>> {
        nested(T::FLAT, || T::decode(input).map(Box::new))
    }

    fn partition_hash(key: &Self::At<'_>) -> i32 {
        nested(T::FLAT, || Ok(T::partition_hash(key))).unwrap_or(0)
    }

    fn compare_unencoded(a: &Self::At<'_>, b: &Self::At<'_>) -> Ordering {
        T::compare_unencoded(a, b)
    }

    fn describe(key: &Self::At<'_>, out: &mut String) {
        describe_nested(T::FLAT, out, |out| T::describe(key, out));
    }

    fn sorted_len(bytes: &[u8], descending: bool) -> usize {
        nested(T::FLAT, || Ok(T::field_len(bytes, descending))).unwrap_or(bytes.len())
    }
}

/// A descending key, or a descending element of a tuple.
impl<T: SortKey> SortKey for Reverse<T> {
    const HAS_UNSORTED: bool = T::HAS_UNSORTED;
    const WIDTH: Option<usize> = T::WIDTH;

    #[inline(always)]
    fn encode_sorted(key: &Self::At<'_>, out: &mut Vec<u8>) -> Result<()> {
        T::encode_descending(&key.0, out)
    }

    #[inline]
    fn encode_unsorted(key: &Self::At<'_>, out: &mut Vec<u8>) -> Result<()> {
        T::encode_unsorted(&key.0, out)
    }

    #[inline(always)]
    fn decode<'a>(input: &mut KeyReader<'a>) -> Result<Self::At<'a>> {
        T::decode_descending(input).map(Reverse)
    }

    #[inline]
    fn partition_hash(key: &Self::At<'_>) -> i32 {
        T::partition_hash(&key.0)
    }

    #[inline]
    fn compare_unencoded(a: &Self::At<'_>, b: &Self::At<'_>) -> Ordering {
        T::compare_unencoded(&a.0, &b.0).reverse()
    }

    fn field_order() -> FieldOrder {
        T::field_order().reversed()
    }

    fn describe(key: &Self::At<'_>, out: &mut String) {
        T::describe(&key.0, out);
    }

    #[inline]
    fn sorted_len(bytes: &[u8], descending: bool) -> usize {
        T::field_len(bytes, !descending)
    }
}

macro_rules! tuple {
    ($(($index:tt $T:ident $_source:ident))*) => {
        impl<$($T: SortKey),*> SortKey for ($($T,)*) {
            const HAS_UNSORTED: bool = $($T::HAS_UNSORTED)||*;
            const WIDTH: Option<usize> = total_width(&[$($T::WIDTH),*]);

            #[inline(always)]
            fn encode_sorted(key: &Self::At<'_>, out: &mut Vec<u8>) -> Result<()> {
                $($T::encode_sorted(&key.$index, out)?;)*
                Ok(())
            }

            #[inline]
            fn encode_unsorted(key: &Self::At<'_>, out: &mut Vec<u8>) -> Result<()> {
                $($T::encode_unsorted(&key.$index, out)?;)*
                Ok(())
            }

            #[inline(always)]
            fn decode<'a>(input: &mut KeyReader<'a>) -> Result<Self::At<'a>> {
                Ok(($($T::decode(input)?,)*))
            }

            #[inline]
            fn partition_hash(key: &Self::At<'_>) -> i32 {
                [$($T::partition_hash(&key.$index)),*].into_iter().fold(0, combine_hashes)
            }

            #[inline]
            fn compare_unencoded(a: &Self::At<'_>, b: &Self::At<'_>) -> Ordering {
                Ordering::Equal$(.then_with(|| $T::compare_unencoded(&a.$index, &b.$index)))*
            }

            fn field_order() -> FieldOrder {
                FieldOrder::Fields(vec![$(($index, $T::field_order())),*])
            }

            fn describe(key: &Self::At<'_>, out: &mut String) {
                $(
                    out.push_str(if $index == 0 { "(" } else { ", " });
                    $T::describe(&key.$index, out);
                )*
                out.push(')');
            }

            #[inline]
            fn sorted_len(bytes: &[u8], descending: bool) -> usize {
                let mut end = 0;
                $(end += $T::field_len(&bytes[end..], descending);)*
                end
            }
        }
    };
}
for_each_tuple!(tuple);
