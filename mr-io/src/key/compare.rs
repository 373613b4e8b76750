//! Comparing keys as a job does.

use std::cmp::Ordering;

use super::SortKey;
use crate::Writable;

/// The comparators of every [`SortKey`].
///
/// A job compares sorted bytes and calls none of these, so they cannot be overridden.
pub trait Compare: Writable {
    /// The order in which a job sorts two keys.
    fn compare(a: &Self::At<'_>, b: &Self::At<'_>) -> Ordering;

    /// The order of two keys' groups.
    fn compare_groups(a: &Self::At<'_>, b: &Self::At<'_>) -> Ordering;

    /// [`Self::compare`] on two keys' sorted bytes.
    fn compare_raw(a: &[u8], b: &[u8]) -> Ordering;

    /// [`Self::compare_groups`] on two keys' sorted bytes.
    fn compare_groups_raw(a: &[u8], b: &[u8]) -> Ordering;
}

impl<K: SortKey + ?Sized> Compare for K {
    #[inline]
    fn compare(a: &Self::At<'_>, b: &Self::At<'_>) -> Ordering {
        K::compare_unencoded(a, b)
    }

    fn compare_groups(a: &Self::At<'_>, b: &Self::At<'_>) -> Ordering {
        K::compare_groups_raw(&sorted_bytes::<K>(a), &sorted_bytes::<K>(b))
    }

    #[inline]
    fn compare_raw(a: &[u8], b: &[u8]) -> Ordering {
        a.cmp(b)
    }

    #[inline]
    fn compare_groups_raw(a: &[u8], b: &[u8]) -> Ordering {
        a[..K::group_len(a)].cmp(&b[..K::group_len(b)])
    }
}

/// A key that cannot be encoded has no place in the order, so any bytes will do for it.
pub(super) fn sorted_bytes<K: SortKey + ?Sized>(key: &K::At<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    _ = K::encode_sorted(key, &mut bytes);
    bytes
}
