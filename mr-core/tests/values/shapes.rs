//! Which changes to a type leave its stored values readable.
#![allow(dead_code, reason = "only the types' shapes are used")]

use std::collections::{BTreeMap, HashMap};
use std::net::Ipv4Addr;

use mr_core::writable::{Serde, Shape};
use mr_core::{ErrorKind, Result, Writable};

use crate::support::assert_fails;
use crate::types::{Event, Index, Tree};

macro_rules! types {
    ($($item:item)*) => {$(
        #[derive(Writable, serde::Deserialize, serde::Serialize)]
        $item
    )*};
}

types! {
    struct Stats { clicks: u64, cents: u64 }
    struct Renamed { #[serde(alias = "clicks")] hits: u64, cents: Id }
    struct Swapped { cents: u64, clicks: u64 }
    struct Shifted { cents: u64, tax: u64 }
    struct Floating { clicks: u64, cents: f64 }
    struct Longer { clicks: u64, cents: u64, tax: u64 }
    struct Packed { clicks: u64, #[mr(vint)] cents: u64 }
    struct Id(u64);
    struct Trip { from: Stats, to: Stats }
    struct Return { to: Stats, from: Stats }
    struct Flat { a: u64, b: u64, c: u64, d: u64 }
    enum Step { Stay, Move(Stats) }
    enum Appended { Rest, Move(Stats), Jump }
    enum Inserted { Jump, Stay, Move(Stats) }
    enum Changed { Stay, Move(Floating) }
    #[repr(u8)]
    enum Numbered { Jump = 7, Stay = 0, Move(Stats) = 1 }
    enum List<T> { More(Box<List<T>>, T), End }
}

#[derive(serde::Deserialize, serde::Serialize)]
struct Visit<T> {
    /// Neither this nor the next can be made up, or read by bincode.
    price: rust_decimal::Decimal,
    extra: serde_json::Value,
    by_client: HashMap<Ipv4Addr, (String, T)>,
}

fn check<Stored: Writable, Read: Writable>() -> Result<()> {
    let stored: Shape = Stored::shape().to_string().parse().unwrap();
    assert_eq!(stored, Stored::shape());
    Read::shape().check_reads(&stored)
}

/// Checks the two types as they are, and in serde fields.
macro_rules! both_ways {
    ($stored:ty, $read:ty) => {
        [
            check::<$stored, $read>(),
            check::<Serde<$stored>, Serde<$read>>(),
            check::<Serde<Visit<$stored>>, Serde<Visit<$read>>>(),
        ]
    };
}

#[test]
fn the_text_stays_the_same() {
    assert_eq!(Stats::shape().to_string(), "struct(clicks:u64,cents:u64)");
    assert_eq!(
        Event::shape().to_string(),
        "enum(Click:300(struct(i8,text)),Leave:-1(struct),Buy:0(struct(items:list(option(u8)))))"
    );
    assert_eq!(
        <(Tree, [f32; 13], Serde<Id>)>::shape().to_string(),
        "struct(enum(Leaf:0(struct(u8)),Wrap:1(struct(recursion)),Fork:2(struct(list(recursion)))),\
         array13(f32),serde(u64))"
    );
    assert_eq!(
        Index::<bool>::shape().to_string(),
        "struct(sorted:list(struct(bool,bool)),hashed:list(struct(text,u8)),gaps:list(unsigned_vint))"
    );
}

#[test]
fn changes_that_keep_the_meaning_still_read() {
    let results = [
        both_ways!(Stats, Renamed),
        both_ways!(Renamed, Stats),
        both_ways!(Stats, (u64, usize)),
        both_ways!([u64; 2], Stats),
        both_ways!(Trip, Flat),
        both_ways!(Step, Appended),
        both_ways!(List<Stats>, List<Renamed>),
        both_ways!(HashMap<String, Box<u8>>, BTreeMap<Box<str>, u8>),
    ];
    results.into_iter().flatten().for_each(Result::unwrap);
    check::<Step, Numbered>().unwrap();
    check::<(String, Vec<u8>), (&str, &[u8])>().unwrap();
    Shape::unknown().check_reads(&Stats::shape()).unwrap();
}

#[test]
fn changes_that_would_misread_are_refused() {
    for (results, words) in [
        (both_ways!(Stats, Swapped), "clicks` was stored in another position"),
        (both_ways!(Stats, Shifted), "cents` was stored in another position"),
        (both_ways!(Trip, Return), "from` was stored in another position"),
        (both_ways!(Stats, Floating), "cents` was stored as u64, and is read as f64"),
        (both_ways!(Stats, Longer), "tax:u64"),
        (both_ways!(Option<Vec<Stats>>, Option<Vec<Swapped>>), "another position"),
        (both_ways!((u8, i64), (u8, u64)), "stored as i64"),
        (both_ways!(Step, Inserted), "Stay` was stored in another position"),
        (both_ways!(Step, Changed), "Move.cents` was stored as u64"),
        (both_ways!(List<u32>, List<f32>), "stored as u32"),
    ] {
        results.into_iter().for_each(|result| assert_fails(result, ErrorKind::Config, words));
    }
    assert_fails(check::<Stats, Packed>(), ErrorKind::Config, "read as unsigned_vint");
    assert_fails(check::<u64, Serde<u64>>(), ErrorKind::Config, "read as serde(u64)");
}

#[test]
fn a_type_that_panics_on_made_up_data_hides_only_what_follows_it() {
    #[derive(serde::Deserialize, serde::Serialize)]
    #[serde(from = "String")]
    struct Flag(bool);
    impl From<String> for Flag {
        fn from(text: String) -> Self {
            Flag(text.parse().unwrap())
        }
    }
    assert_eq!(Serde::<(u8, Flag, u8)>::shape().to_string(), "serde(struct(u8,text,?))");
}

#[test]
fn a_damaged_text_is_an_error() {
    for text in ["", "struct(", "struct()", "a:", "list(u8))", &"list(".repeat(100_000)] {
        assert_fails(text.parse::<Shape>(), ErrorKind::Corrupt, "damaged");
    }
}
