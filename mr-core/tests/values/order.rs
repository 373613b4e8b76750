//! Seeded properties of keys, against comparators that know nothing of the encoding.

use std::cmp::{Ordering, Reverse};
use std::fmt::Debug;

use fastrand::Rng;
use mr_core::key::KeyReader;
use mr_core::{ErrorKind, Result, SortKey, Writable};

use crate::random::{Random, any};
use crate::support::{Encoded, assert_fails, read, try_read, write};
use crate::types::{Event, OrderBean, Ranked, Tree, Visit};

const KEYS: usize = 100;

pub trait Key: SortKey<At<'static> = Self> + Random + Debug + Sized {}
impl<K: SortKey<At<'static> = K> + Random + Debug> Key for K {}

pub fn check<K: Key>(sort: impl Fn(&K, &K) -> Ordering, group: impl Fn(&K, &K) -> Ordering) {
    let mut rng = Rng::with_seed(7);
    let keys: Vec<K> = (0..KEYS).map(|_| any(&mut rng)).collect();
    let encoded: Vec<_> = keys.iter().map(|key| Encoded::new::<K>(key)).collect();
    for (a, x) in keys.iter().zip(&encoded) {
        check_round_trips(a);
        check_length::<K>(&x.sorted);
        check_damage::<K>(&write::<K>(a), x, &mut rng);
        assert!(K::HAS_UNSORTED || x.unsorted.is_empty());
        for (b, y) in keys.iter().zip(&encoded) {
            let (sort, group) = (sort(a, b), group(a, b));
            let found =
                [x.sorted.cmp(&y.sorted), K::compare_raw(&x.sorted, &y.sorted), K::compare(a, b)];
            assert_eq!(found, [sort; 3], "{a:?} {b:?}");
            let found = [K::compare_groups_raw(&x.sorted, &y.sorted), K::compare_groups(a, b)];
            assert_eq!(found, [group; 2], "{a:?} {b:?}");
            assert_eq!(x.sorted.starts_with(&y.sorted), sort.is_eq(), "{a:?} {b:?}");
            assert_eq!(x.group::<K>().starts_with(y.group::<K>()), group.is_eq(), "{a:?} {b:?}");
            assert!(group.is_ne() || K::partition_hash(a) == K::partition_hash(b), "{a:?} {b:?}");
        }
    }
}

/// By their `Debug` text, in which NaN equals NaN and the two zeros differ.
fn check_round_trips<K: Key>(key: &K) {
    let from_wire = read::<K>(write::<K>(key).leak());
    let from_key = Box::leak(Box::new(Encoded::new::<K>(key))).decode::<K>().unwrap();
    assert_eq!(format!("{:?}", [&from_wire, &from_key]), format!("{:?}", [key; 2]));
}

fn check_length<K: Key>(sorted: &[u8]) {
    assert!(K::WIDTH.is_none_or(|width| width == sorted.len()));
    let followed = [sorted, &[0, 1, 0xfe, 0xff]].concat();
    assert_eq!(K::field_len(&followed, false), sorted.len());
    assert_eq!(
        K::field_len(&Vec::from_iter(followed.iter().map(|byte| !byte)), true),
        sorted.len()
    );
}

/// Cut bytes are an error. Changed bytes may be another value, but never a panic or a large allocation.
fn check_damage<K: SortKey>(wire: &[u8], key: &Encoded, rng: &mut Rng) {
    for len in 0..wire.len() {
        assert_fails(try_read::<K>(&wire[..len]), ErrorKind::Corrupt, "");
    }
    for len in 0..key.sorted.len() {
        assert_fails(
            Encoded::from_spans(&key.sorted[..len], &key.unsorted).decode::<K>(),
            ErrorKind::Corrupt,
            "",
        );
    }
    for _ in 0..10 {
        let [wire, sorted, unsorted] = [wire, &key.sorted, &key.unsorted].map(|bytes| {
            Vec::from_iter(bytes.iter().map(|&byte| if rng.u8(..6) == 0 { any(rng) } else { byte }))
        });
        let used = allocation_counter::measure(|| {
            drop(try_read::<K>(&wire));
            drop(Encoded::from_spans(&sorted, &unsorted).decode::<K>());
            assert!(K::field_len(&sorted, false).max(K::group_len(&sorted)) <= sorted.len());
        });
        assert!(used.bytes_max < 32 << 10, "{used:?}");
    }
}

macro_rules! sorts_as_ord_does {
    ($($name:ident: $($ty:ty),*;)*) => {$(
        #[test]
        fn $name() {
            $(check::<$ty>(Ord::cmp, Ord::cmp);)*
        }
    )*};
}
sorts_as_ord_does! {
    signed: i8, i16, i32, i64, i128, isize;
    unsigned: u8, u16, u32, u64, u128, usize, bool, char;
    strings: String, (&str, i8), (Reverse<&str>, Reverse<String>), Reverse<(Reverse<&str>, u8)>;
    bytes: (&[u8], Vec<u8>), Reverse<(Vec<u8>, &[u8])>, ([u8; 3], Reverse<[u8; 2]>);
    sequences: Vec<Vec<i16>>, Reverse<Vec<Option<&str>>>, [Option<Reverse<i32>>; 2];
    enums: Event, Tree, Reverse<(Tree, Event)>;
}

#[test]
fn floats() {
    fn java(a: f64, b: f64) -> Ordering {
        if a.is_nan() || b.is_nan() { a.is_nan().cmp(&b.is_nan()) } else { a.total_cmp(&b) }
    }
    check::<f64>(|a, b| java(*a, *b), |a, b| java(*a, *b));
    let descending = |a: &Reverse<f32>, b: &Reverse<f32>| java(b.0.into(), a.0.into());
    check(descending, descending);
}

fn bean_order<'a>(bean: &OrderBean<'a>) -> impl Ord + use<'a> {
    (bean.pid, Reverse(bean.pname))
}

#[test]
fn grouped_keys() {
    check::<OrderBean>(|a, b| bean_order(a).cmp(&bean_order(b)), |a, b| a.pid.cmp(&b.pid));
    check::<Ranked<&str, i16, 2>>(|a, b| b.0.cmp(a.0).then(a.1.cmp(&b.1)), |a, b| b.0.cmp(a.0));
}

#[test]
fn a_nested_key_counts_with_all_of_its_sort_fields() {
    let group = |a: &Visit, b: &Visit| {
        let orders = bean_order(&b.order).cmp(&bean_order(&a.order));
        b.user.cmp(&a.user).then(a.event.cmp(&b.event)).then(orders)
    };
    check::<Visit>(|a, b| group(a, b).then(a.time.cmp(&b.time)), group);

    type Nested = (Option<OrderBean<'static>>, [OrderBean<'static>; 1]);
    let order = |key: &Nested| (key.0.as_ref().map(bean_order), bean_order(&key.1[0]));
    check::<Nested>(|a, b| order(a).cmp(&order(b)), |a, b| order(a).cmp(&order(b)));
}

/// The scans change method at 4, 8 and 16 bytes, so each odd byte is tried at each place.
#[test]
fn an_odd_byte_anywhere_in_a_string() {
    for (len, at) in (1..50).flat_map(|len| (0..len).map(move |at| (len, at))) {
        for odd in [0, 1, 2, 0x7f, 0x80, 0x81, 0xff] {
            let mut bytes: Vec<u8> = (b'A'..).take(len).collect();
            bytes[at] = odd;
            let mut key = Encoded::new::<&[u8]>(&&bytes[..]);
            assert_eq!(key.sorted.len(), len + 1 + usize::from(odd < 2));
            assert_eq!(key.decode::<&[u8]>().unwrap(), bytes);
            let text = str::from_utf8(&bytes).ok();
            assert_eq!(key.decode::<&str>().ok(), text);
            let mut descending = Encoded::new::<Reverse<&[u8]>>(&Reverse(&bytes[..]));
            assert_eq!(descending.decode::<Reverse<&str>>().ok(), text.map(Reverse));
            assert_eq!(try_read::<&str>(&[&[len as u8], &bytes[..]].concat()).ok(), text);
        }
    }
}

#[test]
fn nul_does_not_end_a_string() {
    let mut keys = [("a", 2), ("a\0", 1), ("", 3), ("ab", 0)];
    keys.sort_by_key(|key| Encoded::new::<(&str, i32)>(key).sorted);
    assert_eq!(keys.map(|key| key.0), ["", "a", "a\0", "ab"]);
    keys.sort_by_key(|key| Encoded::new::<(Reverse<&str>, i32)>(&(Reverse(key.0), key.1)).sorted);
    assert_eq!(keys.map(|key| key.0), ["ab", "a\0", "a", ""]);
}

#[test]
fn plain_keys_borrow_in_place_and_none_allocates() {
    let sorted = Encoded::new::<(&str, &[u8])>(&("小米", b"\xff")).sorted;
    let key = <(&str, &[u8])>::decode(&mut KeyReader::new(&sorted, &[], &mut [])).unwrap();
    assert_eq!((key.0.as_ptr(), key.1), (sorted.as_ptr(), &b"\xff"[..]));

    let bean = OrderBean { pname: Some("a\0b"), ..OrderBean::default() };
    let (mut key, mut out) = (Encoded::new::<OrderBean>(&bean), Vec::with_capacity(100));
    let used = allocation_counter::measure(|| {
        OrderBean::encode_sorted(&bean, &mut out).unwrap();
        assert_eq!(key.decode::<OrderBean>().unwrap(), bean);
    });
    assert_eq!(used.count_total, 0);
}

/// Has only the required methods, so its length comes from decoding it.
#[derive(Writable, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct HandWritten(String);

impl SortKey for HandWritten {
    fn encode_sorted(key: &Self, out: &mut Vec<u8>) -> Result<()> {
        String::encode_sorted(&key.0, out)
    }

    fn decode<'a>(input: &mut KeyReader<'a>) -> Result<Self::At<'a>> {
        String::decode(input).map(Self)
    }

    fn partition_hash(key: &Self) -> i32 {
        String::partition_hash(&key.0)
    }

    fn describe(key: &Self, out: &mut String) {
        out.push_str(&key.0);
    }
}

impl Random for HandWritten {
    fn random(rng: &mut Rng) -> Self {
        HandWritten(any(rng))
    }
}

#[test]
fn a_hand_written_key_nests() {
    check::<(Reverse<HandWritten>, HandWritten)>(Ord::cmp, Ord::cmp);
}
