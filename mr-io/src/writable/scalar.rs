//! Numbers, `bool`, `char` and `()`.

use super::append::append;
use super::vint::out_of_range;
use super::{Reader, Shape, Writable, corrupt, emit_as, emit_as_itself};
use crate::Result;

macro_rules! hadoop_class {
    () => {
        None
    };
    ($name:literal) => {
        Some(concat!("org.apache.hadoop.io.", $name))
    };
}

macro_rules! number {
    ($($ty:ty $(=> $class:literal)? $([$vec_class:literal])?),*) => {$(
        impl Writable for $ty {
            type At<'a> = Self;
            const JAVA_CLASS: Option<&'static str> = hadoop_class!($($class)?);
            const VEC_JAVA_CLASS: Option<&'static str> = hadoop_class!($($vec_class)?);
            const FLAT: bool = true;
            const MAY_HOLD_FLOATS: bool = matches!(stringify!($ty).as_bytes(), b"f32" | b"f64");

            fn shape() -> Shape {
                Shape::scalar(stringify!($ty))
            }

            #[inline]
            fn write(value: &Self, out: &mut Vec<u8>) -> Result<()> {
                append(value.to_be_bytes(), out);
                Ok(())
            }

            #[inline]
            fn read<'a>(input: &mut Reader<'a>) -> Result<Self::At<'a>> {
                input.take_array().map(Self::from_be_bytes)
            }

            #[inline]
            fn write_slice(items: &[Self], out: &mut Vec<u8>) -> Result<()> {
                out.extend(items.iter().flat_map(|item| item.to_be_bytes()));
                Ok(())
            }

            #[inline]
            fn read_vec<'a>(input: &mut Reader<'a>, count: usize) -> Result<Vec<Self::At<'a>>> {
                let items = input.take(count.saturating_mul(size_of::<Self>()))?.as_chunks().0;
                Ok(items.iter().map(|item| Self::from_be_bytes(*item)).collect())
            }

            #[inline]
            fn read_array<'a, const N: usize>(input: &mut Reader<'a>) -> Result<[Self::At<'a>; N]> {
                let items = input.take(N * size_of::<Self>())?.as_chunks().0;
                Ok(std::array::from_fn(|index| Self::from_be_bytes(items[index])))
            }
        }
    )*};
}
// Java would misread the upper half of an unsigned type's range, so those name no class.
number! {
    i8 => "ByteWritable", i16 => "ShortWritable", i32 => "IntWritable", i64 => "LongWritable", i128,
    u8 ["BytesWritable"], u16, u32, u64, u128,
    f32 => "FloatWritable", f64 => "DoubleWritable"
}

/// Types that are stored as a wider number, not all of whose values are theirs.
macro_rules! stored_as {
    ($($ty:ty => $stored:ty),*) => {$(
        impl Writable for $ty {
            type At<'a> = Self;
            const FLAT: bool = true;
            const MAY_HOLD_FLOATS: bool = false;

            fn shape() -> Shape {
                <$stored>::shape()
            }

            #[inline]
            fn write(value: &Self, out: &mut Vec<u8>) -> Result<()> {
                <$stored>::write(&(*value as $stored), out)
            }

            #[inline]
            fn read<'a>(input: &mut Reader<'a>) -> Result<Self::At<'a>> {
                let stored = <$stored>::read(input)?;
                Self::try_from(stored).map_err(|_| out_of_range(stored, stringify!($ty)))
            }
        }
    )*};
}
stored_as!(usize => u64, isize => i64, char => u32);

impl Writable for bool {
    type At<'a> = Self;
    const JAVA_CLASS: Option<&'static str> = hadoop_class!("BooleanWritable");
    const FLAT: bool = true;
    const MAY_HOLD_FLOATS: bool = false;

    fn shape() -> Shape {
        Shape::scalar("bool")
    }

    #[inline]
    fn write(value: &Self, out: &mut Vec<u8>) -> Result<()> {
        out.push(u8::from(*value));
        Ok(())
    }

    #[inline]
    fn read<'a>(input: &mut Reader<'a>) -> Result<Self::At<'a>> {
        match input.take_array()? {
            [0] => Ok(false),
            [1] => Ok(true),
            _ => Err(corrupt("a stored `bool` or `Option` tag is neither 0 nor 1")),
        }
    }
}

impl Writable for () {
    type At<'a> = Self;
    const JAVA_CLASS: Option<&'static str> = hadoop_class!("NullWritable");
    const FLAT: bool = true;
    const MAY_HOLD_FLOATS: bool = false;

    fn shape() -> Shape {
        Shape::tuple([])
    }

    #[inline]
    fn write((): &Self, _: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }

    #[inline]
    fn read<'a>(_: &mut Reader<'a>) -> Result<Self::At<'a>> {
        Ok(())
    }
}

macro_rules! emit_by_value_or_reference {
    ($($ty:ty),*) => {
        emit_as_itself!($($ty),*);
        emit_as! { $([] &$ty => $ty, |value| *value;)* }
    };
}
emit_by_value_or_reference!(i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);
emit_by_value_or_reference!(f32, f64, char, bool, ());
