//! `Vec` and arrays as keys, in the order of a dictionary.
//!
//! A `Vec` has `01` before each element and `00` after the last. An array has only its elements.

use std::cmp::Ordering;

use super::compound::{is_present, refuse_unsorted};
use super::{KeyReader, SortKey};
use crate::Result;
use crate::writable::nesting::nested;

pub(super) fn encode<T: SortKey + ?Sized>(items: &[T::At<'_>], out: &mut Vec<u8>) -> Result<()> {
    for item in items {
        bool::encode_sorted(&true, out)?;
        T::encode_sorted(item, out)?;
    }
    bool::encode_sorted(&false, out)
}

pub(super) fn decode<'a, T: SortKey + ?Sized>(input: &mut KeyReader<'a>) -> Result<Vec<T::At<'a>>> {
    let mut items = Vec::new();
    while bool::decode(input)? {
        items.push(T::decode(input)?);
    }
    Ok(items)
}

pub(super) fn len<T: SortKey + ?Sized>(bytes: &[u8], descending: bool) -> usize {
    let mut end = 0;
    while is_present(&bytes[end..], descending) {
        end += 1 + T::field_len(&bytes[end + 1..], descending);
    }
    bytes.len().min(end + 1)
}

#[inline]
fn compare<T: SortKey>(a: &[T::At<'_>], b: &[T::At<'_>]) -> Ordering {
    let mut orders = a.iter().zip(b).map(|(a, b)| T::compare_unencoded(a, b));
    orders.find(|order| order.is_ne()).unwrap_or(a.len().cmp(&b.len()))
}

fn describe<T: SortKey>(items: &[T::At<'_>], out: &mut String) {
    out.push('[');
    for (index, item) in items.iter().enumerate() {
        out.push_str(if index > 0 { ", " } else { "" });
        T::describe(item, out);
    }
    out.push(']');
}

impl<T: SortKey> SortKey for Vec<T> {
    #[inline]
    fn encode_sorted(key: &Self::At<'_>, out: &mut Vec<u8>) -> Result<()> {
        const { refuse_unsorted::<T>() };
        nested(T::FLAT, || T::encode_vec(key, out))
    }

    #[inline]
    fn decode<'a>(input: &mut KeyReader<'a>) -> Result<Self::At<'a>> {
        nested(T::FLAT, || T::decode_vec(input))
    }

    // Past the limit on nesting, which encoding reports, the infallible methods stop descending.

    #[inline]
    fn partition_hash(key: &Self::At<'_>) -> i32 {
        nested(T::FLAT, || Ok(T::hash_items(key))).unwrap_or(0)
    }

    #[inline]
    fn compare_unencoded(a: &Self::At<'_>, b: &Self::At<'_>) -> Ordering {
        compare::<T>(a, b)
    }

    fn describe(key: &Self::At<'_>, out: &mut String) {
        super::compound::describe_nested(T::FLAT, out, |out| describe::<T>(key, out));
    }

    #[inline]
    fn sorted_len(bytes: &[u8], descending: bool) -> usize {
        nested(T::FLAT, || Ok(T::vec_len(bytes, descending))).unwrap_or(bytes.len())
    }
}

impl<T: SortKey, const N: usize> SortKey for [T; N] {
    const HAS_UNSORTED: bool = T::HAS_UNSORTED;
    const WIDTH: Option<usize> = super::compound::total_width(&[T::WIDTH; N]);

    #[inline]
    fn encode_sorted(key: &Self::At<'_>, out: &mut Vec<u8>) -> Result<()> {
        T::encode_array(key, out)
    }

    #[inline]
    fn encode_unsorted(key: &Self::At<'_>, out: &mut Vec<u8>) -> Result<()> {
        key.iter().try_for_each(|item| T::encode_unsorted(item, out))
    }

    #[inline]
    fn decode<'a>(input: &mut KeyReader<'a>) -> Result<Self::At<'a>> {
        T::decode_array(input)
    }

    #[inline]
    fn partition_hash(key: &Self::At<'_>) -> i32 {
        T::hash_items(key)
    }

    #[inline]
    fn compare_unencoded(a: &Self::At<'_>, b: &Self::At<'_>) -> Ordering {
        compare::<T>(a, b)
    }

    fn describe(key: &Self::At<'_>, out: &mut String) {
        describe::<T>(key, out);
    }

    #[inline]
    fn sorted_len(bytes: &[u8], descending: bool) -> usize {
        (0..N).fold(0, |end, _| end + T::field_len(&bytes[end..], descending))
    }
}
