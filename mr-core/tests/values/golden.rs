//! Exact bytes. Users store the wire format, so a change to one of those breaks their files.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};
use std::fmt::Debug;

use mr_core::{SortKey, Writable};

use crate::support::{Encoded, describe, read, write};
use crate::types::{Event, Index, OrderBean, Ranked, Tree, Unit};

fn bytes(spaced_hex: &str) -> Vec<u8> {
    hex::decode(spaced_hex.replace(' ', "")).unwrap()
}

#[track_caller]
pub fn stored<T: Writable<At<'static>: PartialEq + Debug>>(value: T::At<'static>, expected: &str) {
    assert_eq!(write::<T>(&value), bytes(expected));
    assert_eq!(read::<T>(bytes(expected).leak()), value);
}

const BEAN: OrderBean = OrderBean { id: 1001, pid: 1, amount: 2, pname: Some("ab") };

#[test]
fn standard_types() {
    stored::<(u8, u16, usize, isize)>((1, 2, 3, -1), "01 0002 0000000000000003 ffffffffffffffff");
    stored::<u128>(258, "0000000000000000 0000000000000102");
    stored::<char>('米', "00007c73");
    stored::<[u16; 2]>([1, 2], "0001 0002");
    stored::<[&str; 2]>(["a", ""], "0161 00");
    stored::<Vec<i16>>(vec![-1, 2], "00000002 ffff 0002");
    stored::<Vec<Option<bool>>>(vec![None, Some(false)], "00000002 00 0100");
    stored::<Vec<()>>(vec![(); 3], "00000003 00 00 00");
    stored::<Box<Reverse<u8>>>(Box::new(Reverse(7)), "07");
    stored::<BTreeSet<&str>>(["b", "a"].into(), "00000002 0161 0162");
    stored::<HashSet<i8>>([3, -1, 2, 0, 1].into(), "00000005 ff 00 01 02 03");
}

#[test]
fn derived_types() {
    stored::<OrderBean>(BEAN, "000003e9 00000001 00000002 01 026162");
    stored::<Unit>(Unit, "");
    stored::<Event>(Event::Click(-2, "x".into()), "8e012c fe 0178");
    stored::<Event>(Event::Leave, "ff");
    stored::<Event>(Event::Buy { items: vec![Some(9)] }, "00 00000001 0109");
    stored::<Tree>(Tree::Fork(vec![Tree::Wrap(Box::new(Tree::Leaf(5)))]), "02 00000001 01 00 05");
    stored::<Ranked<&str, u8, 1>>(
        Ranked("k", ["a"], vec![1], b"z", None),
        "016b 0161 0000000101 000000017a 00",
    );
    let hashed = [("c", 3), ("a", 1), ("b", 2)].map(|(key, value)| (key.into(), value)).into();
    stored::<Index<&str>>(
        Index { sorted: [("y", true), ("x", false)].into(), hashed, gaps: vec![1, 300] },
        "00000002 017800 017901  00000003 016101 016202 016303  00000002 01 8e012c",
    );
}

/// The example that `docs/derives.md` draws.
#[test]
fn key_layout() {
    let key = Encoded::new::<OrderBean>(&BEAN);
    assert_eq!(key.sorted, bytes("00000001 fe 9e9d ff"));
    assert_eq!(key.group::<OrderBean>(), bytes("00000001"));
    assert_eq!(key.unsorted, bytes("000003e9 00000002"));
    assert_eq!(Encoded::new::<&str>(&"a\0\x01").sorted, bytes("61 0101 0102 00"));
    assert_eq!(OrderBean::partition_hash(&BEAN), 1);
    assert_eq!(<(i32, &str)>::partition_hash(&(2, "a")), 31 * 2 + 128);
}

#[test]
fn descriptions() {
    assert_eq!(describe::<(i32, &str)>(&(1, "x\n")), r#"(1, "x\n")"#);
    assert_eq!(describe::<OrderBean>(&BEAN), r#"OrderBean { pid: 1, pname: Some("ab") }"#);
    assert_eq!(
        describe::<Event>(&Event::Buy { items: vec![None, Some(1)] }),
        "Buy { items: [None, Some(1)] }"
    );
    assert_eq!(
        describe::<[Event; 2]>(&[Event::Leave, Event::Click(1, "a".into())]),
        r#"[Leave, Click(1, "a")]"#
    );
    assert_eq!(describe::<(&[u8], f64)>(&(b"a\xff", 1.0)), r#"(b"a\xff", 1.0)"#);
}
