//! `#[mr(serde)]` and `Serde<T>`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Debug;
use std::net::IpAddr;

use mr_core::writable::{MAX_SERDE_BYTES, Serde};
use mr_core::{ErrorKind, SortKey, Writable};
use rust_decimal::Decimal;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::support::{Encoded, assert_fails, read, try_read, try_write, write};

#[derive(Serialize, Deserialize, Debug, PartialEq)]
enum Shape {
    Label(String),
    Group(Vec<Shape>),
}

#[derive(Writable, SortKey, Debug, PartialEq)]
#[mr(sort_by(name))]
struct Tagged<'a, T> {
    name: &'a str,
    #[mr(serde)]
    payload: T,
}

#[test]
fn a_serde_field_has_a_length_and_fixed_width_integers() {
    let value = Tagged { name: "a", payload: Shape::Label("b".into()) };
    let bytes = write::<Tagged<Shape>>(&value);
    assert_eq!(
        hex::encode(&bytes),
        ["0161", "0000000d", "00000000", "0000000000000001", "62"].concat()
    );
    assert_eq!(read::<Tagged<Shape>>(&bytes), value);
    assert_eq!(Encoded::new::<Tagged<Shape>>(&value).decode::<Tagged<Shape>>().unwrap(), value);
}

#[test]
fn every_size_up_to_the_limit_is_read_back() {
    for len in [0, (64 << 10) - 8, (64 << 10) - 7, MAX_SERDE_BYTES - 8] {
        let value = Serde("x".repeat(len));
        assert!(read::<Serde<String>>(&write::<Serde<String>>(&value)) == value);
    }
    let too_large = Serde("x".repeat(MAX_SERDE_BYTES));
    assert_fails(try_write::<Serde<String>>(&too_large), ErrorKind::Limit, "64 MiB");
}

#[test]
fn a_false_length_inside_is_not_allocated() {
    let bytes = write::<&[u8]>(&&(50_u64 << 20).to_be_bytes()[..]);
    let used = allocation_counter::measure(|| {
        assert_fails(try_read::<Serde<String>>(&bytes), ErrorKind::Corrupt, "serde value");
    });
    assert!(used.bytes_max < 512, "{used:?}");
    assert_fails(try_read::<Serde<u32>>(&bytes), ErrorKind::Corrupt, "longer than its type");
}

#[test]
fn what_can_be_written_can_be_read_and_no_depth_overflows_the_stack() {
    let mut shape = Serde(Shape::Group(Vec::new()));
    let mut depth = 0;
    while let Ok(bytes) = try_write::<Serde<Shape>>(&shape) {
        assert!(read::<Serde<Shape>>(&bytes) == shape);
        shape = Serde((0..10).fold(shape.0, |shape, _| Shape::Group(vec![shape])));
        depth += 10;
    }
    assert!(depth > 64, "{depth}");
    assert_fails(try_write::<Serde<Shape>>(&shape), ErrorKind::Limit, "nests");

    let endless = write::<Vec<u8>>(&[0, 0, 0, 1, 0, 0, 0, 0, 0, 0, 0, 1].repeat(100_000));
    assert_fails(try_read::<Serde<Shape>>(&endless), ErrorKind::Limit, "nests");
}

#[track_caller]
fn round_trip<T: Serialize + DeserializeOwned + PartialEq + Debug + 'static>(value: T) -> Vec<u8> {
    let value = Serde(value);
    let bytes = write::<Serde<T>>(&value);
    assert_eq!(read::<Serde<T>>(&bytes), value);
    for len in 4..bytes.len() {
        let cut = [&[bytes[0], 0][..], &(len as u16 - 4).to_be_bytes(), &bytes[4..len]].concat();
        assert_fails(try_read::<Serde<T>>(&cut), ErrorKind::Corrupt, "serde value");
    }
    bytes
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
#[serde(tag = "type")]
enum Internal {
    Ping,
    Login { from: IpAddr, shape: Shape, note: Option<Option<char>>, turn: Turn },
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
#[serde(tag = "t", content = "c")]
enum Adjacent {
    Pair(f32, ()),
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
#[serde(untagged)]
enum Untagged {
    Number(i8),
    Table(BTreeMap<(u8, bool), String>),
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
enum Turn {
    #[serde(skip)]
    #[allow(dead_code, reason = "it shifts the numbers of the others")]
    Unknown,
    Left,
    Right,
    Back {
        by: u8,
    },
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Sparse {
    #[serde(skip_serializing_if = "Option::is_none")]
    a: Option<u8>,
    #[serde(skip_serializing_if = "Vec::is_empty", default)]
    b: Vec<u128>,
}

#[derive(Serialize, Deserialize, Debug, PartialEq)]
struct Open {
    id: u8,
    #[serde(flatten)]
    rest: HashMap<String, Value>,
}

#[test]
fn types_that_bincode_cannot_read_come_back() {
    round_trip(json!({"a": [1, -2, 0.1, u64::MAX, null], "b\0": {"c": "\0\0x", "d": true}}));
    round_trip([Some(Value::Null), None]);
    round_trip(Internal::Ping);
    let (from, shape) = ("::1".parse().unwrap(), Shape::Group(vec![Shape::Label("".into())]));
    round_trip(Internal::Login { from, shape, note: Some(None), turn: Turn::Left });
    round_trip(Adjacent::Pair(f32::NEG_INFINITY, ()));
    round_trip([Untagged::Number(-1), Untagged::Table([((1, true), "x".into())].into())]);
    round_trip(vec![Sparse { a: None, b: vec![u128::MAX] }, Sparse { a: Some(0), b: vec![] }]);
    round_trip(Turn::Left);
    round_trip([Turn::Right, Turn::Back { by: 1 }]);
    round_trip(Open { id: 1, rest: [("x".into(), json!([]))].into() });
    let price = round_trip("1.50".parse::<Decimal>().unwrap());
    assert_eq!(read::<Serde<Decimal>>(&price).0.to_string(), "1.50");
}

#[test]
fn the_tagged_form_stays_the_same() {
    let value =
        (json!({"a\0": [null, true, -1, 1.0]}), Some(Turn::Left), Sparse { a: None, b: vec![] });
    let expected = "0d 0e 0b6100ff0000 0d 03 05 067fffffffffffffff 0abff0000000000000 00 00 \
                    02 0f00000001 0b4c6566740000 00 0e00 00";
    assert_eq!(hex::encode(&round_trip(value)[4..]), expected.replace(' ', ""));
    assert_eq!(hex::encode(round_trip(Value::Null)), "8000000103");
}

#[test]
fn a_value_that_would_come_back_changed_is_not_written() {
    #[derive(Serialize, Deserialize)]
    struct Lossy {
        #[serde(skip_deserializing)]
        total: u32,
    }
    let result = try_write::<Serde<Lossy>>(&Serde(Lossy { total: 5 }));
    assert_fails(result, ErrorKind::BadRecord, "Lossy` would not read back");
}

#[test]
fn no_depth_of_the_tagged_form_overflows_the_stack() {
    let deep = (0..2000).fold(Value::Null, |inner, _| Value::Array(vec![inner]));
    assert_fails(try_write::<Serde<Value>>(&Serde(deep)), ErrorKind::Limit, "nests");
    let endless = [&(100_000_u32 | 1 << 31).to_be_bytes()[..], &[13; 100_000]].concat();
    assert_fails(try_read::<Serde<Value>>(&endless), ErrorKind::Limit, "nests");
}

#[test]
fn a_hash_map_has_the_bytes_of_a_sorted_one() {
    fn maps<Inner: FromIterator<(String, u8)>, Outer: FromIterator<(i16, Inner)>>() -> Outer {
        let inner = || ["b", "", "ab", "a\0", "a"].map(|key| (key.into(), 0)).into_iter().collect();
        [300, -1, 2, -300, 0].map(|key| (key, inner())).into_iter().collect()
    }
    let hashed = || maps::<HashMap<_, _>, HashMap<_, _>>();
    let sorted = maps::<BTreeMap<_, _>, BTreeMap<_, _>>;
    assert_eq!(round_trip(hashed()), round_trip(sorted()));
    assert_eq!(round_trip((Value::Null, hashed())), round_trip((Value::Null, sorted())));
    assert_eq!(round_trip(HashSet::<u8>::from_iter(0..20)).len(), 4 + 8 + 20, "still bincode");
}
