//! Which types say that they may hold floats.

use std::collections::{BTreeMap, HashSet};

use mr_core::Writable;
use mr_core::writable::Serde;

#[derive(Writable)]
struct Pair<'a, T> {
    name: &'a str,
    #[mr(vint)]
    count: u64,
    item: T,
}

#[derive(Writable)]
struct Opaque(#[mr(serde)] u8);

#[derive(Writable)]
struct Branch(Vec<Twig>);

#[derive(Writable)]
enum Twig {
    Leaf(f32),
    Fork(Box<Branch>),
}

fn floats<T: Writable>() -> bool {
    T::MAY_HOLD_FLOATS
}

#[test]
fn a_float_is_found_wherever_it_is() {
    assert!(floats::<f32>() && floats::<(u8, Option<[f64; 2]>)>());
    assert!(floats::<Pair<'static, f64>>() && floats::<BTreeMap<u8, Vec<Box<f64>>>>());
    assert!(floats::<Vec<Vec<Vec<Vec<Vec<Vec<f64>>>>>>>());
    assert!(floats::<Branch>() && floats::<Twig>());
    assert!(floats::<Opaque>() && floats::<Serde<u8>>());
}

#[test]
fn other_types_hold_none() {
    assert!(!floats::<(u64, i128, usize, char, bool, (), String, &[u8])>());
    assert!(!floats::<Pair<'static, BTreeMap<String, Vec<Option<Vec<HashSet<u8>>>>>>>());
}
