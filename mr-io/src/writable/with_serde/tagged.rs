//! Writes a serde value in a form that describes itself, and whose byte order is the values' order.
//!
//! JSON, CBOR and MessagePack would all turn `Some(None)` or `Some(Value::Null)` into `None`.
//!
//! ```text
//! NONE, UNIT, FALSE, TRUE      nothing more
//! SOME                         the value
//! U64, I64, U128, I128, F64    big-endian, with the bits flipped that make it sort
//! TEXT, BYTES                  the bytes, with 00 as 00 ff, and then 00 00
//! SEQ, MAP                     the elements, or each key and value, and then END
//! VARIANT                      its index (4), its name as TEXT, and its contents or END
//! ```
//!
//! A struct is a `MAP` from its fields' names, a tuple a `SEQ`, and a newtype its contents.

use serde::ser::{self, Serialize};

use super::limits::{Failure, Output};

pub const END: u8 = 0;
pub const NONE: u8 = 1;
pub const SOME: u8 = 2;
pub const UNIT: u8 = 3;
pub const FALSE: u8 = 4;
pub const TRUE: u8 = 5;
pub const I64: u8 = 6;
pub const U64: u8 = 7;
pub const I128: u8 = 8;
pub const U128: u8 = 9;
pub const F64: u8 = 10;
pub const TEXT: u8 = 11;
pub const BYTES: u8 = 12;
pub const SEQ: u8 = 13;
pub const MAP: u8 = 14;
pub const VARIANT: u8 = 15;

/// After a zero in a string, says that the zero is part of it.
pub const ESCAPED: u8 = 0xff;

type Written = Result<(), Failure>;

/// Turns a float's bits into an integer of the same order, and back.
pub fn flip_negative(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

pub struct Tagger<'a> {
    out: Output<'a>,
    is_human_readable: bool,
}

impl<'a> Tagger<'a> {
    /// Asks for the forms that people read, as serde expects no others inside a tagged enum.
    #[cfg(feature = "serde")]
    pub fn for_storing(out: Output<'a>) -> Self {
        Tagger { out, is_human_readable: true }
    }

    /// Asks for compact forms, in which an IP address sorts as a number.
    pub fn for_sorting(out: Output<'a>) -> Self {
        Tagger { out, is_human_readable: false }
    }

    #[inline]
    fn put(&mut self, tag: u8, bytes: &[u8]) -> Written {
        self.out.put(&[tag]).and_then(|()| self.out.put(bytes)).map_err(Failure::past)
    }

    fn open(&mut self, tag: u8) -> Result<&mut Self, Failure> {
        self.put(tag, &[]).map(|()| self)
    }

    fn string(&mut self, tag: u8, bytes: &[u8]) -> Written {
        for (index, piece) in bytes.split(|&byte| byte == 0).enumerate() {
            self.put(if index == 0 { tag } else { ESCAPED }, piece)?;
            self.put(0, &[])?;
        }
        self.put(END, &[])
    }

    fn variant(&mut self, index: u32, name: &str) -> Result<&mut Self, Failure> {
        self.put(VARIANT, &index.to_be_bytes())?;
        self.string(TEXT, name.as_bytes()).map(|()| self)
    }
}

macro_rules! widen {
    ($($method:ident($ty:ty) => $wide:ident),*) => {$(
        fn $method(self, value: $ty) -> Written {
            self.$wide(value.into())
        }
    )*};
}

impl ser::Serializer for &mut Tagger<'_> {
    type Ok = ();
    type Error = Failure;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    widen! {
        serialize_i8(i8) => serialize_i64, serialize_i16(i16) => serialize_i64,
        serialize_i32(i32) => serialize_i64, serialize_u8(u8) => serialize_u64,
        serialize_u16(u16) => serialize_u64, serialize_u32(u32) => serialize_u64,
        serialize_f32(f32) => serialize_f64
    }

    fn serialize_bool(self, value: bool) -> Written {
        self.put(if value { TRUE } else { FALSE }, &[])
    }

    fn serialize_i64(self, value: i64) -> Written {
        self.put(I64, &(value ^ i64::MIN).to_be_bytes())
    }

    fn serialize_u64(self, value: u64) -> Written {
        self.put(U64, &value.to_be_bytes())
    }

    fn serialize_i128(self, value: i128) -> Written {
        self.put(I128, &(value ^ i128::MIN).to_be_bytes())
    }

    fn serialize_u128(self, value: u128) -> Written {
        self.put(U128, &value.to_be_bytes())
    }

    fn serialize_f64(self, value: f64) -> Written {
        self.put(F64, &(flip_negative(value.to_bits() as i64) ^ i64::MIN).to_be_bytes())
    }

    fn serialize_char(self, value: char) -> Written {
        self.serialize_str(value.encode_utf8(&mut [0; 4]))
    }

    fn serialize_str(self, value: &str) -> Written {
        self.string(TEXT, value.as_bytes())
    }

    fn serialize_bytes(self, value: &[u8]) -> Written {
        self.string(BYTES, value)
    }

    fn serialize_none(self) -> Written {
        self.put(NONE, &[])
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Written {
        value.serialize(self.open(SOME)?)
    }

    fn serialize_unit(self) -> Written {
        self.put(UNIT, &[])
    }

    fn serialize_unit_struct(self, _: &str) -> Written {
        self.serialize_unit()
    }

    fn serialize_unit_variant(self, _: &str, index: u32, name: &str) -> Written {
        self.variant(index, name)?.put(END, &[])
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: &str, value: &T) -> Written {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &str,
        index: u32,
        name: &str,
        value: &T,
    ) -> Written {
        value.serialize(self.variant(index, name)?)
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Self, Failure> {
        self.open(SEQ)
    }

    fn serialize_tuple(self, _: usize) -> Result<Self, Failure> {
        self.open(SEQ)
    }

    fn serialize_tuple_struct(self, _: &str, _: usize) -> Result<Self, Failure> {
        self.open(SEQ)
    }

    fn serialize_tuple_variant(
        self,
        _: &str,
        index: u32,
        name: &str,
        _: usize,
    ) -> Result<Self, Failure> {
        self.variant(index, name)?.open(SEQ)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self, Failure> {
        self.open(MAP)
    }

    fn serialize_struct(self, _: &str, _: usize) -> Result<Self, Failure> {
        self.open(MAP)
    }

    fn serialize_struct_variant(
        self,
        _: &str,
        index: u32,
        name: &str,
        _: usize,
    ) -> Result<Self, Failure> {
        self.variant(index, name)?.open(MAP)
    }

    fn is_human_readable(&self) -> bool {
        self.is_human_readable
    }
}

macro_rules! containers {
    ($($trait:ident { $($method:ident($($name:ident)?)),* })*) => {$(
        impl ser::$trait for &mut Tagger<'_> {
            type Ok = ();
            type Error = Failure;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($name: &'static str,)? value: &T) -> Written {
                $(self.string(TEXT, $name.as_bytes())?;)?
                value.serialize(&mut **self)
            })*

            fn end(self) -> Written {
                self.put(END, &[])
            }
        }
    )*};
}
containers! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key(), serialize_value() }
    SerializeStruct { serialize_field(name) }
    SerializeStructVariant { serialize_field(name) }
}
