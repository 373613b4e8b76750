//! Finds the shape of a serde type, from what its `Deserialize` asks for.
//!
//! Each part is found by a run of its own, which stops there. So a type that refuses made-up data,
//! as a date does, hides only the elements after it in a tuple, or its value in a map.

use std::any::type_name;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::de::value::{Error, MapDeserializer, SeqDeserializer, U32Deserializer};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Error as _, IntoDeserializer, Visitor};

use crate::writable::Shape;

type Names = &'static [&'static str];

/// A made-up value of a recursive type might have no end.
const MAX_MADE_UP_DEPTH: usize = 16;

/// What a type asks to be given.
#[derive(Clone, Copy)]
enum Request {
    Scalar(&'static str),
    Bytes,
    Option,
    Seq,
    Map,
    Newtype,
    Tuple(usize),
    Struct(Names),
    Enum(Names),
    /// A struct has no field of that number.
    Nothing,
}

/// A request, and the name of the visitor that made it.
type Found = Option<(Request, &'static str)>;

pub fn shape<T: DeserializeOwned>() -> Shape {
    let ask = |path: &[usize]| {
        let found = Cell::new(None);
        let probe = Probe { path: Some(path), found: &found, depth: 0 };
        // A type may trust its data so far as to panic on what is made up.
        _ = catch_unwind(AssertUnwindSafe(|| T::deserialize(probe).is_ok()));
        found.get()
    };
    shape_at(&[], &ask)
}

/// `ask` gives what is found at the end of a path.
fn shape_at(path: &[usize], ask: &dyn Fn(&[usize]) -> Found) -> Shape {
    let Some((request, visitor)) = ask(path) else { return Shape::unknown() };
    let inner = |index| [path, &[index]].concat();
    let part = |index| shape_at(&inner(index), ask);
    // serde lists aliases among the names, and then it is not known whose name is which.
    let name =
        |names: Names, count, index: usize| if count == names.len() { names[index] } else { "" };
    match request {
        Request::Nothing => Shape::unknown(),
        Request::Scalar(name) => Shape::scalar(name),
        Request::Bytes => Shape::scalar("u8").list(),
        Request::Option => Shape::recursive(visitor, || part(0).option()),
        Request::Seq => Shape::recursive(visitor, || part(0).list()),
        Request::Map => Shape::recursive(visitor, || Shape::tuple([part(0), part(1)]).list()),
        Request::Newtype => Shape::recursive(visitor, || part(0)),
        Request::Tuple(len) => Shape::recursive(visitor, || Shape::tuple((0..len).map(part))),
        Request::Struct(names) => Shape::recursive(visitor, || {
            let exists =
                |&index: &usize| !matches!(ask(&inner(index)), Some((Request::Nothing, _)));
            let count = (0..names.len()).take_while(exists).count();
            Shape::fields((0..count).map(|index| (name(names, count, index), part(index))))
        }),
        Request::Enum(names) => Shape::recursive(visitor, || {
            let count = (0..names.len()).take_while(|&index| ask(&inner(index)).is_some()).count();
            Shape::variants((0..count).map(|at| (at as i64, name(names, count, at), part(at))))
        }),
    }
}

#[derive(Clone, Copy)]
struct Probe<'p> {
    /// The numbers of the parts that lead to the one in question. With none, values are made up.
    path: Option<&'p [usize]>,
    found: &'p Cell<Found>,
    /// How many made-up values this one is inside.
    depth: usize,
}

impl<'p> Probe<'p> {
    /// Notes the request and stops at the path's end. Otherwise gives the part to go into, if any,
    /// and the probe for it.
    fn step<V>(self, request: Request) -> Result<(Option<usize>, Probe<'p>), Error> {
        match self.path {
            Some([part, rest @ ..]) => {
                return Ok((Some(*part), Probe { path: Some(rest), ..self }));
            }
            None if self.depth < MAX_MADE_UP_DEPTH => return Ok((None, self.made_up())),
            Some([]) => self.found.set(Some((request, type_name::<V>()))),
            None => {}
        }
        Err(Error::custom("stopped"))
    }

    fn made_up(self) -> Self {
        Probe { path: None, depth: self.depth + 1, ..self }
    }

    fn elements<'de, V: Visitor<'de>>(
        self,
        request: Request,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        let (part, probe) = self.step::<V>(request)?;
        let element = |index| if part == Some(index) { probe } else { self.made_up() };
        visitor.visit_seq(SeqDeserializer::new((0..len).map(element)))
    }
}

impl<'p> IntoDeserializer<'_> for Probe<'p> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! scalars {
    ($($method:ident: $request:expr => $visit:ident($($made_up:expr)?);)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            self.step::<V>($request).and_then(|_| visitor.$visit($($made_up)?))
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Probe<'_> {
    type Error = Error;

    scalars! {
        deserialize_i8: Request::Scalar("i8") => visit_i8(1);
        deserialize_i16: Request::Scalar("i16") => visit_i16(1);
        deserialize_i32: Request::Scalar("i32") => visit_i32(1);
        deserialize_i64: Request::Scalar("i64") => visit_i64(1);
        deserialize_i128: Request::Scalar("i128") => visit_i128(1);
        deserialize_u8: Request::Scalar("u8") => visit_u8(1);
        deserialize_u16: Request::Scalar("u16") => visit_u16(1);
        deserialize_u32: Request::Scalar("u32") => visit_u32(1);
        deserialize_u64: Request::Scalar("u64") => visit_u64(1);
        deserialize_u128: Request::Scalar("u128") => visit_u128(1);
        deserialize_f32: Request::Scalar("f32") => visit_f32(1.0);
        deserialize_f64: Request::Scalar("f64") => visit_f64(1.0);
        deserialize_bool: Request::Scalar("bool") => visit_bool(true);
        deserialize_char: Request::Scalar("char") => visit_char('1');
        deserialize_str: Request::Scalar("text") => visit_str("1");
        deserialize_string: Request::Scalar("text") => visit_str("1");
        deserialize_identifier: Request::Scalar("text") => visit_str("1");
        deserialize_any: Request::Scalar("any") => visit_u64(1);
        deserialize_bytes: Request::Bytes => visit_bytes(&[]);
        deserialize_byte_buf: Request::Bytes => visit_bytes(&[]);
        deserialize_unit: Request::Tuple(0) => visit_unit();
        deserialize_ignored_any: Request::Nothing => visit_unit();
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_unit(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.step::<V>(Request::Option)? {
            (Some(_), probe) => visitor.visit_some(probe),
            (None, _) => visitor.visit_none(),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self.step::<V>(Request::Newtype)?.1)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.elements(Request::Seq, self.path.is_some().into(), visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        self.elements(Request::Tuple(len), len, visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &str,
        len: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(len, visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let (part, probe) = self.step::<V>(Request::Map)?;
        let entry = part.map(|part| (if part == 0 { probe } else { self.made_up() }, probe));
        visitor.visit_map(MapDeserializer::new(entry.into_iter()))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        names: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.step::<V>(Request::Struct(names))? {
            (Some(part), probe) => {
                visitor.visit_map(MapDeserializer::new([(part as u64, probe)].into_iter()))
            }
            (None, _) => self.deserialize_tuple(names.len(), visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        names: Names,
        visitor: V,
    ) -> Result<V::Value, Error> {
        let (part, probe) = self.step::<V>(Request::Enum(names))?;
        // The first variant may be the recursive one, so deeper values try the later ones.
        let made_up = self.depth / 4 % names.len().max(1);
        visitor.visit_enum(Variant(part.unwrap_or(made_up), probe))
    }

    fn is_human_readable(&self) -> bool {
        false
    }
}

struct Variant<'p>(usize, Probe<'p>);

impl<'de, 'p> de::EnumAccess<'de> for Variant<'p> {
    type Error = Error;
    type Variant = Probe<'p>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Probe<'p>), Error> {
        Ok((seed.deserialize(U32Deserializer::new(self.0 as u32))?, self.1))
    }
}

impl<'de> de::VariantAccess<'de> for Probe<'_> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        de::Deserialize::deserialize(self)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, Error> {
        de::Deserializer::deserialize_tuple(self, len, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(self, names: Names, visitor: V) -> Result<V::Value, Error> {
        de::Deserializer::deserialize_struct(self, "", names, visitor)
    }
}
