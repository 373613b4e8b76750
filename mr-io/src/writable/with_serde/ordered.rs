//! Puts the entries of maps in key order, so that a `HashMap` has the same bytes on every run.
//!
//! serde lends each entry only for a moment. So the entries are written as they come, their places
//! are noted, and their bytes are moved afterwards.

use std::any::type_name;
use std::cell::{Cell, RefCell};
use std::fmt::Display;
use std::ops::Range;

use serde::ser::{self, Error as _, Serialize, SerializeMap, Serializer};

use super::limits::Output;
use super::tagged::Tagger;

/// The newtype by which [`own_order`] speaks to a [`Watch`].
const OWN_ORDER: &str = "mr::own_order";

/// Keeps the maps in a field in their own order, in a serde value and in JSON output.
///
/// It is for a map whose order means something, such as an `IndexMap`.
///
/// ```
/// # use mr_io as mr_core;
/// #[derive(serde::Serialize)]
/// struct Form {
///     #[serde(serialize_with = "mr_core::writable::own_order")]
///     answers: serde_json::Map<String, serde_json::Value>,
/// }
/// ```
pub fn own_order<T: Serialize + ?Sized, S: Serializer>(
    value: &T,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.serialize_newtype_struct(OWN_ORDER, value)
}

/// Looks on while values are serialized into one buffer.
#[derive(Default)]
pub struct Watch {
    /// The length of the buffer, which its writer keeps up to date.
    pub position: Cell<usize>,
    /// Whether `skip_serializing_if` left a field out.
    pub skipped_a_field: Cell<bool>,
    /// Whether NaN or infinity was refused.
    pub met_non_finite: Cell<bool>,
    /// What the format writes between a map's entries.
    separator: &'static [u8],
    refuses_non_finite: bool,
    /// Where a run of entries starts, and those entries in their right order. Inner maps are first.
    moves: RefCell<Vec<(usize, Vec<Range<usize>>)>>,
}

impl Watch {
    #[cfg(feature = "json")]
    #[inline]
    pub fn for_json(refuses_non_finite: bool) -> Self {
        Watch { separator: b",", refuses_non_finite, ..Watch::default() }
    }

    /// What to serialize in place of `value`.
    #[inline]
    pub fn over<T: Serialize>(&self, value: T) -> impl Serialize {
        Watched { inner: value, watch: self, sorts: true }
    }

    /// Call it on the buffer when all is written.
    #[inline]
    pub fn sort_maps(&self, buffer: &mut [u8]) {
        for (start, entries) in self.moves.borrow().iter() {
            let entries: Vec<_> = entries.iter().map(|entry| &buffer[entry.clone()]).collect();
            let sorted = entries.join(self.separator);
            buffer[*start..][..sorted.len()].copy_from_slice(&sorted);
        }
    }
}

/// A value, a serializer or a container being written, each of which wraps what it hands on.
struct Watched<'w, T> {
    inner: T,
    watch: &'w Watch,
    /// False inside [`own_order`].
    sorts: bool,
}

impl<'w, T> Watched<'w, T> {
    #[inline(always)]
    fn wrap<U>(&self, inner: U) -> Watched<'w, U> {
        Watched { inner, watch: self.watch, sorts: self.sorts }
    }
}

impl<T: Serialize> Serialize for Watched<'_, T> {
    #[inline(always)]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.inner.serialize(self.wrap(serializer))
    }
}

macro_rules! pass_on {
    ($($method:ident($($argument:ident: $ty:ty),*);)*) => {$(
        #[inline]
        fn $method(self, $($argument: $ty),*) -> Result<S::Ok, S::Error> {
            self.inner.$method($($argument),*)
        }
    )*};
}

macro_rules! pass_on_floats {
    ($($method:ident($ty:ty);)*) => {$(
        #[inline]
        fn $method(self, value: $ty) -> Result<S::Ok, S::Error> {
            if self.watch.refuses_non_finite && !value.is_finite() {
                self.watch.met_non_finite.set(true);
                return Err(S::Error::custom(format_args!("it has no number for {value}")));
            }
            self.inner.$method(value)
        }
    )*};
}

macro_rules! open {
    ($($method:ident($($argument:ident: $ty:ty),*) -> $container:ident;)*) => {$(
        type $container = Watched<'w, S::$container>;

        #[inline]
        fn $method(self, $($argument: $ty),*) -> Result<Self::$container, S::Error> {
            let Watched { inner, watch, sorts } = self;
            inner.$method($($argument),*).map(|inner| Watched { inner, watch, sorts })
        }
    )*};
}

type Name = &'static str;

impl<'w, S: Serializer> Serializer for Watched<'w, S> {
    type Ok = S::Ok;
    type Error = S::Error;
    type SerializeMap = Map<'w, S::SerializeMap>;

    pass_on! {
        serialize_i8(value: i8); serialize_i16(value: i16); serialize_i32(value: i32);
        serialize_i64(value: i64); serialize_i128(value: i128); serialize_u8(value: u8);
        serialize_u16(value: u16); serialize_u32(value: u32); serialize_u64(value: u64);
        serialize_u128(value: u128); serialize_bool(value: bool); serialize_char(value: char);
        serialize_str(value: &str); serialize_bytes(value: &[u8]);
        serialize_none(); serialize_unit(); serialize_unit_struct(name: Name);
        serialize_unit_variant(name: Name, index: u32, variant: Name);
    }

    pass_on_floats! { serialize_f32(f32); serialize_f64(f64); }

    open! {
        serialize_seq(len: Option<usize>) -> SerializeSeq;
        serialize_tuple(len: usize) -> SerializeTuple;
        serialize_tuple_struct(name: Name, len: usize) -> SerializeTupleStruct;
        serialize_tuple_variant(name: Name, index: u32, variant: Name, len: usize) -> SerializeTupleVariant;
        serialize_struct(name: Name, len: usize) -> SerializeStruct;
        serialize_struct_variant(name: Name, index: u32, variant: Name, len: usize) -> SerializeStructVariant;
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        let value = self.wrap(value);
        self.inner.serialize_some(&value)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: Name,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        let value = Watched { sorts: self.sorts && name != OWN_ORDER, ..self.wrap(value) };
        self.inner.serialize_newtype_struct(name, &value)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: Name,
        index: u32,
        variant: Name,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        let value = self.wrap(value);
        self.inner.serialize_newtype_variant(name, index, variant, &value)
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Self::SerializeMap, S::Error> {
        let Watched { inner, watch, sorts } = self;
        let map = Watched { inner: inner.serialize_map(len)?, watch, sorts };
        Ok(Map { map, is_empty: true, keys: Vec::new(), run: Vec::new() })
    }

    fn collect_map<K, V, I>(self, entries: I) -> Result<S::Ok, S::Error>
    where
        K: Serialize,
        V: Serialize,
        I: IntoIterator<Item = (K, V)>,
    {
        let entries = entries.into_iter();
        // It is in its keys' own order already, which serde cannot see.
        if type_name::<I>().split('<').next().is_some_and(|name| name.ends_with("::BTreeMap")) {
            let watched = self.wrap(());
            return self.inner.collect_map(entries.map(|(key, value)| (key, watched.wrap(value))));
        }
        let (least, most) = entries.size_hint();
        let mut map = self.serialize_map(most.filter(|&most| most == least))?;
        for (key, value) in entries {
            map.serialize_entry(&key, &value)?;
        }
        map.end()
    }

    #[inline]
    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        self.inner.collect_str(value)
    }

    #[inline]
    fn is_human_readable(&self) -> bool {
        self.inner.is_human_readable()
    }
}

macro_rules! containers {
    ($($trait:ident::$method:ident($($name:ident)?);)*) => {$(
        impl<C: ser::$trait> ser::$trait for Watched<'_, C> {
            type Ok = C::Ok;
            type Error = C::Error;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, $($name: Name,)? value: &T) -> Result<(), C::Error> {
                self.inner.$method($($name,)? &self.wrap(value))
            }

            $(fn skip_field(&mut self, $name: Name) -> Result<(), C::Error> {
                self.watch.skipped_a_field.set(true);
                self.inner.skip_field($name)
            })?

            #[inline]
            fn end(self) -> Result<C::Ok, C::Error> {
                self.inner.end()
            }
        }
    )*};
}
containers! {
    SerializeSeq::serialize_element();
    SerializeTuple::serialize_element();
    SerializeTupleStruct::serialize_field();
    SerializeTupleVariant::serialize_field();
    SerializeStruct::serialize_field(name);
    SerializeStructVariant::serialize_field(name);
}

/// A map being written. serde also writes a struct with a flattened field as one.
struct Map<'w, M> {
    map: Watched<'w, M>,
    is_empty: bool,
    /// The keys of `run`, as bytes that sort.
    keys: Vec<u8>,
    /// Each entry since the last field of a struct: where its key is in `keys`, and where it is in
    /// the buffer.
    run: Vec<(Range<usize>, Range<usize>)>,
}

impl<M> Map<'_, M> {
    fn end_run(&mut self) {
        let key = |(key, _): &(Range<usize>, _)| &self.keys[key.clone()];
        if !self.run.is_sorted_by_key(key) {
            let start = self.run[0].1.start;
            self.run.sort_by_key(key);
            let entries = self.run.drain(..).map(|(_, entry)| entry).collect();
            self.map.watch.moves.borrow_mut().push((start, entries));
        }
        self.run.clear();
    }
}

impl<M: SerializeMap> SerializeMap for Map<'_, M> {
    type Ok = M::Ok;
    type Error = M::Error;

    fn serialize_key<K: Serialize + ?Sized>(&mut self, key: &K) -> Result<(), M::Error> {
        // The name of a field is a bare `str`, which no map can have as its key. It keeps its place.
        let is_field = size_of::<&K>() > size_of::<usize>();
        if is_field {
            self.end_run();
        } else if self.map.sorts {
            let Watch { position, separator, .. } = self.map.watch;
            let start = position.get() + if self.is_empty { 0 } else { separator.len() };
            let (key_start, key_end) = (self.keys.len(), Cell::new(0));
            let mut tagger = Tagger::for_sorting(Output::new(&mut self.keys, &key_end));
            key.serialize(&mut tagger).map_err(M::Error::custom)?;
            self.run.push((key_start..key_end.get(), start..start));
        }
        self.is_empty = false;
        self.map.inner.serialize_key(key)
    }

    fn serialize_value<V: Serialize + ?Sized>(&mut self, value: &V) -> Result<(), M::Error> {
        self.map.inner.serialize_value(&self.map.wrap(value))?;
        if let Some((_, entry)) = self.run.last_mut() {
            entry.end = self.map.watch.position.get();
        }
        Ok(())
    }

    fn end(mut self) -> Result<M::Ok, M::Error> {
        self.end_run();
        self.map.inner.end()
    }
}
