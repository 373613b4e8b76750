//! Keys as bytes whose order is the keys' order.

#[cfg(feature = "time")]
pub(crate) mod cell;
mod compare;
pub(crate) mod compound;
#[cfg(any(feature = "json", feature = "time"))]
pub(crate) mod decimal;
mod order;
mod reader;
mod scalar;
mod sequence;
mod text;

pub use crate::writable::hash::{combine_hashes, hash_bytes, hash_partition, java_string_hash};
#[cfg(feature = "time")]
pub use cell::UntypedCell;
pub use compare::Compare;
#[doc(hidden)]
pub use order::FieldOrder;
pub use reader::KeyReader;

use std::cmp::Ordering;

use crate::{Result, Writable};

/// A type that can be sorted, grouped and partitioned on.
///
/// A key is laid out `[group fields][other sort fields][unsorted fields]`. The first two spans
/// are its *sorted bytes*. No key's sorted bytes are a proper prefix of another's, and the same
/// holds for the group span. These bytes are private to one run: do not store them.
///
/// The sorted bytes alone decide the order, and [`Compare`] follows them. For another order, encode
/// other bytes, or give the job a comparator with `sort_by`.
///
/// A key inside another (a field, or an element of a tuple, an `Option` or a `Vec`) counts with all
/// of its sort fields: only the outermost key's grouping applies.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sorted on",
    label = "not a `SortKey`",
    note = "put `#[derive(Writable, SortKey)]` on a type of your own",
    note = "for a type of chrono, jiff, uuid or rust_decimal, turn on that feature of `mr-core`",
    note = "for another crate's type, convert it to a newtype of what it sorts by: `#[derive(Writable, SortKey)] struct Mine(u128);`",
    note = "to carry a field without sorting on it, leave it out of `#[mr(sort_by(..))]`"
)]
pub trait SortKey: Writable + Compare {
    /// Whether keys that sort as equal can still differ.
    const HAS_UNSORTED: bool = false;

    /// The length of the sorted bytes, if it is the same for every key.
    const WIDTH: Option<usize> = None;

    /// Appends the sorted bytes.
    fn encode_sorted(key: &Self::At<'_>, out: &mut Vec<u8>) -> Result<()>;

    /// Appends the unsorted fields.
    #[inline]
    fn encode_unsorted(_key: &Self::At<'_>, _out: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }

    /// Reads back what the two `encode` methods wrote.
    fn decode<'a>(input: &mut KeyReader<'a>) -> Result<Self::At<'a>>;

    /// The length of the group span at the front of `sorted`, which is exactly one key's sorted
    /// bytes.
    #[inline]
    fn group_len(sorted: &[u8]) -> usize {
        sorted.len()
    }

    /// Hadoop's `hashCode` of the group fields.
    fn partition_hash(key: &Self::At<'_>) -> i32;

    /// Shows the key in a message or a report.
    fn describe(key: &Self::At<'_>, out: &mut String);

    /// The length of the sorted bytes at the front of `bytes`, which are inverted if `descending`.
    ///
    /// It is asked of a group field that has no [`Self::WIDTH`]. The default decodes the key. For
    /// bytes that are no key, the result is any length up to that of `bytes`.
    fn sorted_len(bytes: &[u8], descending: bool) -> usize {
        const { assert!(!Self::HAS_UNSORTED, "implement `SortKey::sorted_len` for this key") };
        let mut scratch = vec![0; bytes.len()];
        let mut input = KeyReader::new(bytes, &[], &mut scratch);
        let key =
            if descending { Self::decode_descending(&mut input) } else { Self::decode(&mut input) };
        key.map_or(bytes.len(), |_| bytes.len() - input.sorted.rest().len())
    }

    /// [`Self::sorted_len`], with no scan if the key has a [`Self::WIDTH`].
    #[inline]
    fn field_len(bytes: &[u8], descending: bool) -> usize {
        Self::WIDTH.unwrap_or_else(|| Self::sorted_len(bytes, descending)).min(bytes.len())
    }

    /// Appends the sorted bytes inverted, which reverses their order.
    #[inline(always)]
    fn encode_descending(key: &Self::At<'_>, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        Self::encode_sorted(key, out)?;
        // A length known at compile time inverts a number as one word.
        let len = Self::WIDTH.unwrap_or(out.len() - start);
        reader::invert(&mut out[start..][..len]);
        Ok(())
    }

    /// Reads back what [`Self::encode_descending`] and [`Self::encode_unsorted`] wrote.
    #[inline(always)]
    fn decode_descending<'a>(input: &mut KeyReader<'a>) -> Result<Self::At<'a>> {
        let outer = input.inverted;
        input.inverted = !outer;
        let key = Self::decode(input);
        input.inverted = outer;
        key
    }

    /// A shortcut to the order of two keys' sorted bytes, for the library's and derived keys.
    #[doc(hidden)]
    fn compare_unencoded(a: &Self::At<'_>, b: &Self::At<'_>) -> Ordering {
        compare::sorted_bytes::<Self>(a).cmp(&compare::sorted_bytes::<Self>(b))
    }

    /// How the fields of the library's and of derived keys give their order.
    #[doc(hidden)]
    fn field_order() -> FieldOrder {
        if Self::IS_STRING { FieldOrder::Ascending } else { FieldOrder::Unknown }
    }

    /// Whether the key is a string, whose sorted bytes are those of its [`Self::content`].
    #[doc(hidden)]
    const IS_STRING: bool = false;

    /// A string's own bytes, by which a hash table can know it with no encoding.
    #[doc(hidden)]
    #[inline]
    fn content<'k>(_key: &'k Self::At<'_>) -> &'k [u8] {
        &[]
    }

    // `u8` overrides the rest, so that runs of bytes are copied in bulk.

    /// [`Self::encode_sorted`] for a `Vec` of this type.
    #[doc(hidden)]
    #[inline]
    fn encode_vec(items: &[Self::At<'_>], out: &mut Vec<u8>) -> Result<()> {
        sequence::encode::<Self>(items, out)
    }

    /// [`Self::decode`] for a `Vec` of this type.
    #[doc(hidden)]
    #[inline]
    fn decode_vec<'a>(input: &mut KeyReader<'a>) -> Result<Vec<Self::At<'a>>> {
        sequence::decode::<Self>(input)
    }

    /// [`Self::sorted_len`] for a `Vec` of this type.
    #[doc(hidden)]
    #[inline]
    fn vec_len(bytes: &[u8], descending: bool) -> usize {
        sequence::len::<Self>(bytes, descending)
    }

    /// [`Self::partition_hash`] for a `Vec` or an array of this type: Java's `Arrays.hashCode`.
    #[doc(hidden)]
    #[inline]
    fn hash_items(items: &[Self::At<'_>]) -> i32 {
        items.iter().map(Self::partition_hash).fold(1, combine_hashes)
    }

    /// Appends the sorted bytes of an array of this type.
    #[doc(hidden)]
    #[inline]
    fn encode_array(items: &[Self::At<'_>], out: &mut Vec<u8>) -> Result<()> {
        items.iter().try_for_each(|item| Self::encode_sorted(item, out))
    }

    /// [`Self::decode`] for an array of this type.
    #[doc(hidden)]
    #[inline]
    fn decode_array<'a, const N: usize>(input: &mut KeyReader<'a>) -> Result<[Self::At<'a>; N]> {
        crate::writable::try_array(|| Self::decode(input))
    }
}
