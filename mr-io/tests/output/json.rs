use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use mr_derive::Writable;
use mr_io::ErrorKind::BadRecord;
use mr_io::output::JsonLinesOutput;
use serde::{Serialize, Serializer};

use crate::support::*;

#[test]
fn writes_both_sides_or_the_one_that_is_there() {
    let both = printed(&JsonLinesOutput, &[("a\n\"b".to_owned(), vec![1, 2])]);
    assert_eq!(both, "{\"key\":\"a\\n\\\"b\",\"value\":[1,2]}\n");
    assert_eq!(
        printed(&JsonLinesOutput, &[((1, true), ()), ((2, false), ())]),
        "[1,true]\n[2,false]\n"
    );
    assert_eq!(printed(&JsonLinesOutput, &[((), None::<u8>)]), "null\n");
}

#[test]
fn a_value_that_json_cannot_hold_is_a_bad_record() {
    let map = BTreeMap::from([((1, 2), 3)]);
    assert_fails(write(&JsonLinesOutput, &[(map, ())]), BadRecord, &["JSON", "key must be"]);
}

#[test]
fn nan_and_infinity_are_errors_unless_null_is_asked_for() {
    let records = [(f32::NEG_INFINITY, vec![Some(1.5), Some(f64::NAN)])];
    assert_fails(write(&JsonLinesOutput, &records), BadRecord, &["-inf", "non_finite_as_null"]);
    assert_fails(write(&JsonLinesOutput, &[((), records[0].1.clone())]), BadRecord, &["NaN"]);
    let as_null = JsonLinesOutput.non_finite_as_null().compress(None);
    assert_eq!(printed(&as_null, &records), "{\"key\":null,\"value\":[1.5,null]}\n");
}

#[test]
fn maps_are_in_key_order() {
    let inner = || HashMap::from(["b", "ab", "a,", "a"].map(|key| (key.to_owned(), ())));
    let outer = HashMap::from([10_i8, 9, -1, -20].map(|key| (key, inner())));
    let inner = r#"{"a":null,"a,":null,"ab":null,"b":null}"#;
    let line =
        format!(r#"{{"key":1,"value":{{"-20":{inner},"-1":{inner},"9":{inner},"10":{inner}}}}}"#);
    assert_eq!(
        printed(&JsonLinesOutput, &[(1, outer.clone()), (1, outer)]),
        format!("{line}\n{line}\n")
    );
    let falling = BTreeMap::from([(Reverse(1), 0), (Reverse(2), 0)]);
    assert_eq!(printed(&JsonLinesOutput, &[(falling, ())]), "{\"2\":0,\"1\":0}\n");
}

#[test]
fn fields_keep_their_places_and_a_map_may_keep_its_order() {
    #[derive(Serialize, Writable)]
    #[mr(crate = mr_io)]
    struct Pairs(#[serde(serialize_with = "as_map")] Vec<(char, u8)>);

    fn as_map<S: Serializer>(pairs: &[(char, u8)], serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(pairs.iter().copied())
    }

    #[derive(Serialize, Writable)]
    #[mr(crate = mr_io)]
    struct Inner {
        y: Pairs,
        #[serde(serialize_with = "mr_io::writable::own_order")]
        x: Pairs,
    }

    #[derive(Serialize, Writable)]
    #[mr(crate = mr_io)]
    struct Outer {
        z: u8,
        #[serde(flatten)]
        inner: Inner,
        #[serde(flatten)]
        rest: HashMap<char, u8>,
        a: u8,
    }

    let pairs = || Pairs(vec![('q', 1), ('p', 2)]);
    let rest = "fedcb".chars().map(|key| (key, 0)).collect();
    let outer = Outer { z: 0, inner: Inner { y: pairs(), x: pairs() }, rest, a: 0 };
    assert_eq!(
        printed(&JsonLinesOutput, &[(outer, ())]).trim_end(),
        r#"{"z":0,"y":{"p":2,"q":1},"x":{"q":1,"p":2},"b":0,"c":0,"d":0,"e":0,"f":0,"a":0}"#
    );
}
