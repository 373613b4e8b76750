//! Keys of fixed width. Each maps to an unsigned number of the same order, stored big-endian.

use std::cmp::Ordering;

use super::{FieldOrder, KeyReader, SortKey, hash_bytes, text};
use crate::Result;
use crate::writable::append::append;
use crate::writable::{VInt, VLong, corrupt};

/// `$rank` gives a key's unsigned number, and `$unrank` the key back, or `None` if it has none.
macro_rules! scalar {
    (
        $ty:ty as $bits:ty, |$key:ident| rank: $rank:expr, hash: $hash:expr, show: $show:expr,
        |$number:ident| $unrank:expr $(, $($extra:item)*)?
    ) => {
        impl SortKey for $ty {
            const WIDTH: Option<usize> = Some(size_of::<$bits>());

            #[inline]
            fn encode_sorted(&$key: &Self, out: &mut Vec<u8>) -> Result<()> {
                append(<$bits>::to_be_bytes($rank), out);
                Ok(())
            }

            #[inline]
            fn encode_descending(&$key: &Self, out: &mut Vec<u8>) -> Result<()> {
                let rank: $bits = $rank;
                append((!rank).to_be_bytes(), out);
                Ok(())
            }

            #[inline]
            fn decode<'a>(input: &mut KeyReader<'a>) -> Result<Self::At<'a>> {
                let stored = <$bits>::from_be_bytes(input.sorted.take_array()?);
                let $number = if input.inverted { !stored } else { stored };
                Option::ok_or_else($unrank, || {
                    corrupt(concat!("a stored key is no `", stringify!($ty), "`"))
                })
            }

            #[inline]
            fn partition_hash(&$key: &Self) -> i32 {
                $hash
            }

            #[inline]
            fn compare_unencoded(a: &Self, b: &Self) -> Ordering {
                let rank = |&$key: &Self| -> $bits { $rank };
                rank(a).cmp(&rank(b))
            }

            fn field_order() -> FieldOrder {
                FieldOrder::Ascending
            }

            fn describe(&$key: &Self, out: &mut String) {
                out.push_str(&format!("{:?}", $show));
            }

            $($($extra)*)?
        }
    };
}

/// An unsigned type hashes as the signed one with the same bytes, which is what Java would read.
macro_rules! integers {
    ($signed:ty, $unsigned:ty $(, $($extra:item)*)?) => {
        scalar! {
            $signed as $unsigned,
            |key| rank: (key ^ <$signed>::MIN) as $unsigned, hash: key as i32, show: key,
            |rank| Some(rank as $signed ^ <$signed>::MIN)
        }
        scalar! {
            $unsigned as $unsigned, |key| rank: key, hash: key as $signed as i32, show: key,
            |rank| Some(rank) $(, $($extra)*)?
        }
    };
}
integers!(i16, u16);
integers!(i32, u32);
integers!(i64, u64);
integers!(i128, u128);
integers! {
    i8, u8,

    #[inline]
    fn encode_vec(items: &[u8], out: &mut Vec<u8>) -> Result<()> {
        <&[u8]>::encode_sorted(&items, out)
    }

    #[inline]
    fn decode_vec<'a>(input: &mut KeyReader<'a>) -> Result<Vec<Self::At<'a>>> {
        <&[u8]>::decode(input).map(<[u8]>::to_vec)
    }

    #[inline]
    fn vec_len(bytes: &[u8], descending: bool) -> usize {
        text::stored_len(bytes, descending)
    }

    #[inline]
    fn hash_items(items: &[u8]) -> i32 {
        hash_bytes(items)
    }

    #[inline]
    fn encode_array(items: &[u8], out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(items);
        Ok(())
    }

    #[inline]
    fn decode_array<'a, const N: usize>(input: &mut KeyReader<'a>) -> Result<[Self::At<'a>; N]> {
        input.take_array()
    }
}

/// Signed types that are stored as `$signed` is.
macro_rules! like_signed {
    ($ty:ty as $signed:ty, $bits:ty, |$key:ident| $value:expr, $wrap:expr) => {
        scalar! {
            $ty as $bits,
            |$key| rank: ($value ^ <$signed>::MIN) as $bits, hash: $value as i32, show: $value,
            |rank| $wrap(rank as $signed ^ <$signed>::MIN)
        }
    };
}
like_signed!(isize as i64, u64, |key| key as i64, |value| isize::try_from(value).ok());
like_signed!(VInt as i32, u32, |key| key.0, |value| Some(VInt(value)));
like_signed!(VLong as i64, u64, |key| key.0, |value| Some(VLong(value)));

scalar! {
    usize as u64, |key| rank: key as u64, hash: key as i32, show: key, |rank| rank.try_into().ok()
}
scalar! {
    char as u32, |key| rank: key.into(), hash: key as i32, show: key, |rank| char::from_u32(rank)
}
// Hadoop's `BooleanWritable` hashes true to 0.
scalar! {
    bool as u8, |key| rank: key.into(), hash: (!key).into(), show: key,
    |rank| (rank < 2).then_some(rank == 1)
}

/// Every NaN becomes Java's, `$nan`, which is above infinity. Then a negative number has all of its
/// bits flipped, and any other its sign.
macro_rules! float {
    ($ty:ty, $signed:ty, $bits:ty, $nan:literal) => {
        const _: () = {
            #[inline]
            fn java_bits(key: $ty) -> $signed {
                if key.is_nan() { $nan } else { key.to_bits() as $signed }
            }

            #[inline]
            fn flip_negative(bits: $signed) -> $signed {
                if bits < 0 { bits ^ <$signed>::MAX } else { bits }
            }

            scalar! {
                $ty as $bits,
                |key| rank: (flip_negative(java_bits(key)) ^ <$signed>::MIN) as $bits,
                hash: java_bits(key) as i32, show: key,
                |rank| Some(<$ty>::from_bits(flip_negative(rank as $signed ^ <$signed>::MIN) as $bits))
            }
        };
    };
}
float!(f32, i32, u32, 0x7fc0_0000);
float!(f64, i64, u64, 0x7ff8_0000_0000_0000);

impl SortKey for () {
    const WIDTH: Option<usize> = Some(0);

    fn field_order() -> FieldOrder {
        FieldOrder::Fields(Vec::new())
    }

    #[inline]
    fn encode_sorted((): &(), _: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }

    #[inline]
    fn decode<'a>(_: &mut KeyReader<'a>) -> Result<Self::At<'a>> {
        Ok(())
    }

    #[inline]
    fn partition_hash((): &()) -> i32 {
        0
    }

    #[inline]
    fn compare_unencoded((): &(), (): &()) -> Ordering {
        Ordering::Equal
    }

    fn describe((): &(), out: &mut String) {
        out.push_str("()");
    }
}
