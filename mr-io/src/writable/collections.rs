//! `Vec`, maps and sets: a four-byte count, then the elements.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::{BuildHasher, Hash};

use super::floats::floats_in_contents;
use super::nesting::nested;
use super::reader::java_len;
use super::{Emit, Reader, Shape, Writable, corrupt};
use crate::Result;

/// The most that is allocated on the word of a count alone. Past it, a `Vec` grows as it is read.
const TRUSTED_BYTES: usize = 4096;

#[inline]
pub(super) fn write_len(len: usize, out: &mut Vec<u8>) -> Result<()> {
    i32::write(&java_len(len)?, out)
}

/// Pads an element of no bytes to one, so that a count can always be checked against the input.
#[inline]
pub(super) fn write_element(
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    let start = out.len();
    write(out)?;
    if out.len() == start {
        out.push(0);
    }
    Ok(())
}

#[inline]
pub(super) fn read_element<'a, T>(
    input: &mut Reader<'a>,
    read: impl FnOnce(&mut Reader<'a>) -> Result<T>,
) -> Result<T> {
    let left = input.rest().len();
    let item = read(input)?;
    if input.rest().len() == left {
        input.take(1)?;
    }
    Ok(item)
}

#[inline]
pub(super) fn read_elements<'a, T>(
    input: &mut Reader<'a>,
    count: usize,
    read: impl Fn(&mut Reader<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    let mut items = Vec::with_capacity(count.min(TRUSTED_BYTES / size_of::<T>().max(1)));
    for _ in 0..count {
        items.push(read_element(input, &read)?);
    }
    Ok(items)
}

impl<T: Writable> Writable for Vec<T> {
    type At<'a> = Vec<T::At<'a>>;
    const JAVA_CLASS: Option<&'static str> = T::VEC_JAVA_CLASS;
    floats_in_contents!(T);

    fn shape() -> Shape {
        T::shape().list()
    }

    #[inline]
    fn write(value: &Self::At<'_>, out: &mut Vec<u8>) -> Result<()> {
        write_len(value.len(), out)?;
        nested(T::FLAT, || T::write_slice(value, out))
    }

    #[inline]
    fn read<'a>(input: &mut Reader<'a>) -> Result<Self::At<'a>> {
        let count = input.read_len()?;
        nested(T::FLAT, || T::read_vec(input, count))
    }
}

/// Writes a map, or a set as a map to `()`.
fn write_entries<'e, 'a, K: Writable<At<'a>: 'e>, V: Writable<At<'a>: 'e>>(
    mut entries: impl ExactSizeIterator<Item = (&'e K::At<'a>, &'e V::At<'a>)>,
    out: &mut Vec<u8>,
) -> Result<()> {
    write_len(entries.len(), out)?;
    nested(K::FLAT && V::FLAT, || {
        entries.try_for_each(|(key, value)| {
            write_element(out, |out| K::write(key, out).and_then(|()| V::write(value, out)))
        })
    })
}

/// Reads a map or a set. `insert` says whether the key was new.
fn read_entries<'a, K: Writable, V: Writable, C: Default>(
    input: &mut Reader<'a>,
    insert: impl Fn(&mut C, K::At<'a>, V::At<'a>) -> bool,
) -> Result<C> {
    let count = input.read_len()?;
    let mut entries = C::default();
    nested(K::FLAT && V::FLAT, || {
        for _ in 0..count {
            let (key, value) = read_element(input, <(K, V)>::read)?;
            if !insert(&mut entries, key, value) {
                return Err(corrupt("a stored map or set holds a key twice"));
            }
        }
        Ok(entries)
    })
}

/// A hash table's entries in key order, so that its bytes are the same on every run.
fn in_key_order<K: Ord, V>(entries: impl Iterator<Item = (K, V)>) -> std::vec::IntoIter<(K, V)> {
    let mut entries: Vec<_> = entries.collect();
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    entries.into_iter()
}

macro_rules! map_and_set {
    ($map:ident, $set:ident, [$($H:ident)?], [$($bounds:tt)*], $ordered:path) => {
        impl<K: Writable, V: Writable $(, $H: BuildHasher + Default + 'static)?> Writable
            for $map<K, V $(, $H)?>
        where
            for<'a> K::At<'a>: $($bounds)*,
        {
            type At<'a> = $map<K::At<'a>, V::At<'a> $(, $H)?>;
            floats_in_contents!(K, V);

            fn shape() -> Shape {
                <(K, V)>::shape().list()
            }

            fn write(map: &Self::At<'_>, out: &mut Vec<u8>) -> Result<()> {
                write_entries::<K, V>($ordered(map.iter()), out)
            }

            fn read<'a>(input: &mut Reader<'a>) -> Result<Self::At<'a>> {
                read_entries::<K, V, Self::At<'a>>(input, |map, key, value| {
                    map.insert(key, value).is_none()
                })
            }
        }

        impl<K: Writable $(, $H: BuildHasher + Default + 'static)?> Writable for $set<K $(, $H)?>
        where
            for<'a> K::At<'a>: $($bounds)*,
        {
            type At<'a> = $set<K::At<'a> $(, $H)?>;
            floats_in_contents!(K);

            fn shape() -> Shape {
                K::shape().list()
            }

            fn write(set: &Self::At<'_>, out: &mut Vec<u8>) -> Result<()> {
                write_entries::<K, ()>($ordered(set.iter().map(|key| (key, &()))), out)
            }

            fn read<'a>(input: &mut Reader<'a>) -> Result<Self::At<'a>> {
                read_entries::<K, (), Self::At<'a>>(input, |set, key, ()| set.insert(key))
            }
        }

        super::emit_as! {
            [
                J: Emit<K>, K: for<'k> Writable<At<'k>: $($bounds)*>, U: Emit<V>, V: Writable
                $(, $H: BuildHasher + Default + 'static)?
            ] $map<J, U $(, $H)?> => $map<K, V $(, $H)?>,
            |map| map.into_iter().map(|(key, value)| (key.cast(), value.cast())).collect();

            [
                J: Emit<K>, K: for<'k> Writable<At<'k>: $($bounds)*>
                $(, $H: BuildHasher + Default + 'static)?
            ] $set<J $(, $H)?> => $set<K $(, $H)?>, |set| set.into_iter().map(J::cast).collect();
        }
    };
}
map_and_set!(BTreeMap, BTreeSet, [], [Ord], std::convert::identity);
map_and_set!(HashMap, HashSet, [H], [Ord + Hash], in_key_order);
