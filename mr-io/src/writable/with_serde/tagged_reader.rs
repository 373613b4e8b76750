//! Reads the [`tagged`](super::tagged) form.

use serde::de::value::{MapAccessDeserializer, StringDeserializer};
use serde::de::{self, DeserializeSeed, Error as _, Visitor};

use super::limits::{Failure, Input};
use super::tagged::*;

type Read<T> = Result<T, Failure>;

fn damaged() -> Failure {
    Failure::custom("its bytes are damaged or cut short")
}

impl Input<'_> {
    fn array<const N: usize>(&mut self) -> Read<[u8; N]> {
        let (front, rest) = self.bytes.split_first_chunk().ok_or_else(damaged)?;
        self.bytes = rest;
        Ok(*front)
    }

    fn is_at(&self, tag: u8) -> bool {
        self.bytes.first() == Some(&tag)
    }

    /// Reads the next byte if it is `tag`.
    fn skip(&mut self, tag: u8) -> bool {
        self.is_at(tag) && self.bytes.split_off_first().is_some()
    }

    fn expect(&mut self, tag: u8) -> Read<()> {
        self.skip(tag).then_some(()).ok_or_else(damaged)
    }

    fn string(&mut self) -> Read<Vec<u8>> {
        let mut string = Vec::new();
        loop {
            let len = memchr::memchr(0, self.bytes).ok_or_else(damaged)?;
            string.extend_from_slice(&self.bytes[..len]);
            self.bytes = &self.bytes[len + 1..];
            if !self.skip(ESCAPED) {
                return self.expect(END).map(|()| string);
            }
            string.push(0);
        }
    }

    fn text(&mut self) -> Read<String> {
        String::from_utf8(self.string()?).map_err(Failure::custom)
    }

    /// A variant is known by its name: serde's writers and readers may number them differently.
    fn variant_name(&mut self) -> Read<StringDeserializer<Failure>> {
        self.array::<4>()?;
        self.expect(TEXT)?;
        self.text().map(StringDeserializer::new)
    }
}

impl<'de> de::Deserializer<'de> for &mut Input<'_> {
    type Error = Failure;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        self.check_depth().map_err(Failure::past)?;
        match self.array()? {
            [NONE] => visitor.visit_none(),
            [SOME] => visitor.visit_some(self),
            [UNIT] => visitor.visit_unit(),
            [tag @ (FALSE | TRUE)] => visitor.visit_bool(tag == TRUE),
            [I64] => visitor.visit_i64(i64::from_be_bytes(self.array()?) ^ i64::MIN),
            [U64] => visitor.visit_u64(u64::from_be_bytes(self.array()?)),
            [I128] => visitor.visit_i128(i128::from_be_bytes(self.array()?) ^ i128::MIN),
            [U128] => visitor.visit_u128(u128::from_be_bytes(self.array()?)),
            [F64] => {
                let bits = flip_negative(i64::from_be_bytes(self.array()?) ^ i64::MIN);
                visitor.visit_f64(f64::from_bits(bits as u64))
            }
            [TEXT] => visitor.visit_string(self.text()?),
            [BYTES] => visitor.visit_byte_buf(self.string()?),
            [SEQ] => visitor.visit_seq(&mut *self).and_then(|it| self.expect(END).map(|()| it)),
            [MAP] => visitor.visit_map(&mut *self).and_then(|it| self.expect(END).map(|()| it)),
            // As in JSON, a variant is its name alone, or a map from its name.
            [VARIANT] => match self.variant_name()? {
                name if self.skip(END) => name.deserialize_any(visitor),
                name => visitor.visit_map(Variant { name: Some(name), input: self }),
            },
            _ => Err(damaged()),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Read<V::Value> {
        // A `serialize_with` may write the bare contents of an `Option`.
        match [NONE, SOME, UNIT].into_iter().any(|tag| self.is_at(tag)) {
            true => self.deserialize_any(visitor),
            false => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, visitor: V) -> Read<V::Value> {
        self.check_depth().map_err(Failure::past)?;
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(self, _: &str, _: &[&str], visitor: V) -> Read<V::Value> {
        self.check_depth().map_err(Failure::past)?;
        if self.skip(TEXT) {
            return visitor.visit_enum(StringDeserializer::new(self.text()?));
        }
        self.expect(VARIANT)?;
        match self.variant_name()? {
            name if self.skip(END) => visitor.visit_enum(name),
            name => visitor
                .visit_enum(MapAccessDeserializer::new(Variant { name: Some(name), input: self })),
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

impl<'de> de::SeqAccess<'de> for Input<'_> {
    type Error = Failure;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        (!self.is_at(END)).then(|| seed.deserialize(self)).transpose()
    }
}

impl<'de> de::MapAccess<'de> for Input<'_> {
    type Error = Failure;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        de::SeqAccess::next_element_seed(self, seed)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<S::Value> {
        seed.deserialize(self)
    }
}

/// A variant with contents, as a map of one entry.
struct Variant<'i, 'a> {
    name: Option<StringDeserializer<Failure>>,
    input: &'i mut Input<'a>,
}

impl<'de> de::MapAccess<'de> for Variant<'_, '_> {
    type Error = Failure;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<Option<S::Value>> {
        self.name.take().map(|name| seed.deserialize(name)).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Read<S::Value> {
        seed.deserialize(&mut *self.input)
    }
}
