//! The types of chrono, jiff, uuid and rust_decimal as values and keys.

use std::cmp::Reverse;
use std::fmt::Debug;
use std::str::FromStr;

use chrono::{FixedOffset, NaiveDate, NaiveDateTime, NaiveTime, TimeDelta, Timelike, Utc};
use fastrand::Rng;
use jiff::civil::{Date, DateTime, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use mr_core::input::MemoryInput;
use mr_core::key::hash_partition;
use mr_core::{Job, Owned, SortKey, Writable};
use rust_decimal::Decimal;
use uuid::Uuid;

use crate::golden::stored;
use crate::order::check;
use crate::random::{Random, any, random};
use crate::support::describe;

pub type UtcTime = chrono::DateTime<Utc>;
pub type OffsetTime = chrono::DateTime<FixedOffset>;

fn nanos(rng: &mut Rng) -> i32 {
    let choices = [0, 0, 1, 500_000_000, 123_456_000, 999_999_999, rng.i32(0..1_000_000_000)];
    rng.choice(choices).unwrap()
}

/// Near zero, where ties are common, or anywhere within `limit`.
fn within(rng: &mut Rng, limit: i64) -> i64 {
    if rng.bool() { rng.i64(-2..=2) } else { rng.i64(-limit..=limit) }
}

/// `usual`, and now and then an end of the type's range.
fn or_ends<T>(usual: T, [least, most]: [T; 2], rng: &mut Rng) -> T {
    match rng.u8(..20) {
        0 => least,
        1 => most,
        _ => usual,
    }
}

random! {
    Uuid => |rng| Uuid::from_u128(any(rng));
    Decimal => |rng| {
        let digits = if rng.bool() { rng.u128(..20) * 10_u128.pow(rng.u32(..3)) } else { rng.u128(..) >> rng.u32(32..128) };
        let scale = if rng.bool() { rng.u32(..3) } else { rng.u32(..=28) };
        let mut number = Decimal::from_i128_with_scale(digits as i128, scale);
        number.set_sign_negative(rng.bool());
        or_ends(number, [Decimal::MIN, Decimal::MAX], rng)
    };
    Timestamp => |rng| {
        let usual = Timestamp::new(within(rng, 250_000_000_000), nanos(rng)).unwrap();
        or_ends(usual, [Timestamp::MIN, Timestamp::MAX], rng)
    };
    DateTime => |rng| or_ends(TimeZone::UTC.to_datetime(any(rng)), [DateTime::MIN, DateTime::MAX], rng);
    Date => |rng| any::<DateTime>(rng).date();
    Time => |rng| any::<DateTime>(rng).time();
    ZonedDateTime => |rng| {
        let fixed = TimeZone::fixed(jiff::tz::offset(-3));
        let [east, west] = ["Asia/Shanghai", "America/New_York"].map(|name| TimeZone::get(name).unwrap());
        let zone = rng.choice([TimeZone::UTC, fixed, east, west]).unwrap();
        ZonedDateTime::new(any(rng), zone)
    };
    SignedDuration => |rng| {
        let usual = SignedDuration::new(within(rng, 1 << 40), nanos(rng));
        or_ends(usual, [SignedDuration::MIN, SignedDuration::MAX], rng)
    };
    UtcTime => |rng| {
        let usual = UtcTime::from_timestamp(within(rng, 1 << 42), nanos(rng) as u32).unwrap();
        let leaps = usual.second() == 59 && rng.bool();
        let usual = if leaps { usual.with_nanosecond(1_500_000_000).unwrap() } else { usual };
        or_ends(usual, [UtcTime::MIN_UTC, UtcTime::MAX_UTC], rng)
    };
    OffsetTime => |rng| {
        let offset = FixedOffset::east_opt(rng.choice([0, 8 * 3600, -12_600]).unwrap()).unwrap();
        let year = TimeDelta::days(365);
        let usual = any::<UtcTime>(rng).clamp(UtcTime::MIN_UTC + year, UtcTime::MAX_UTC - year);
        usual.with_timezone(&offset)
    };
    NaiveDateTime => |rng| any::<UtcTime>(rng).naive_utc();
    NaiveDate => |rng| any::<NaiveDateTime>(rng).date();
    NaiveTime => |rng| any::<NaiveDateTime>(rng).time();
    TimeDelta => |rng| {
        let usual = TimeDelta::new(within(rng, 1 << 40), nanos(rng) as u32).unwrap();
        or_ends(usual, [TimeDelta::MIN, TimeDelta::MAX], rng)
    };
}

#[test]
fn keys_sort_and_group_as_the_crates_compare_them() {
    macro_rules! check_each {
        ($($ty:ty),*) => {$(
            check::<$ty>(Ord::cmp, Ord::cmp);
            const { assert!(!<$ty>::MAY_HOLD_FLOATS) };
        )*};
    }
    check_each!(Timestamp, DateTime, Date, Time, ZonedDateTime, SignedDuration);
    check_each!(UtcTime, OffsetTime, NaiveDateTime, NaiveDate, NaiveTime, TimeDelta);
    check_each!(Uuid, Decimal, (Reverse<Option<Decimal>>, Reverse<OffsetTime>));
}

/// Pins the bytes and the shape.
#[track_caller]
fn pinned<T: Owned + FromStr<Err: Debug> + PartialEq + Debug>(text: &str, shape: &str, hex: &str) {
    stored::<T>(text.parse().unwrap(), hex);
    assert_eq!(T::shape().to_string(), shape);
}

#[test]
fn stored_bytes_are_pinned_and_shared_by_chrono_and_jiff() {
    macro_rules! both {
        ($chrono:ty, $jiff:ty, $($argument:literal),*) => {
            pinned::<$chrono>($($argument),*);
            pinned::<$jiff>($($argument),*);
        };
    }
    both!(NaiveDate, Date, "1969-12-30", "date", "fffffffe");
    both!(NaiveTime, Time, "01:00:01.5", "time", "00000e11 1dcd6500");
    both!(
        NaiveDateTime,
        DateTime,
        "1970-01-02T00:00:01.5",
        "datetime",
        "0000000000015181 1dcd6500"
    );
    both!(UtcTime, Timestamp, "1969-12-31T23:59:59.5Z", "instant", "ffffffffffffffff 1dcd6500");

    stored::<TimeDelta>(TimeDelta::milliseconds(-1500), "ffffffffffffffff e2329b00");
    pinned::<SignedDuration>("-PT1.5S", "duration", "ffffffffffffffff e2329b00");
    assert_eq!(TimeDelta::shape(), SignedDuration::shape());

    let hex = "0000000000000001 00000000 00007080";
    pinned::<OffsetTime>("1970-01-01T08:00:01+08:00", "offset_instant", hex);
    let hex = "0000000000000001 00000000 0a 417369612f546f6b796f";
    pinned::<ZonedDateTime>("1970-01-01T09:00:01+09:00[Asia/Tokyo]", "zoned_instant", hex);
    pinned::<Decimal>("-2.58", "decimal", "82 00000000 0000000000000102");
    let hex = "0011223344556677 8899aabbccddeeff";
    pinned::<Uuid>("00112233-4455-6677-8899-aabbccddeeff", "uuid", hex);
}

#[test]
fn round_values_reach_every_reducer() {
    fn spreads<K: Owned + SortKey>(key: impl Fn(i64) -> K) {
        for reducers in [2, 7, 10, 16, 31] {
            let mut counts = vec![0; reducers];
            for index in 0..100 * reducers as i64 {
                counts[hash_partition(K::partition_hash(&key(index)), reducers)] += 1;
            }
            assert!(counts.iter().all(|count| (50..200).contains(count)), "{counts:?}");
        }
    }
    spreads(|hour| Timestamp::from_second(hour * 3600).unwrap());
    spreads(|week| NaiveDate::from_epoch_days(week as i32 * 7).unwrap());
    spreads(|price| Decimal::new(price * 100, 0));
    spreads(|index| Uuid::from_u128((index as u128) << 80));
}

#[test]
fn equal_decimals_are_one_group_and_keep_their_scales() {
    let prices =
        ["1.50", "-0.1", "1.5", "10", "1.500"].map(|text| text.parse::<Decimal>().unwrap());
    let groups = Job::new("prices")
        .map(MemoryInput::new(&prices), |price, out| out.emit(price, ()))
        .reduce(|_, group, out| {
            let mut written = Vec::new();
            while let Some((price, ())) = group.next() {
                written.push(describe::<Decimal>(&price));
            }
            out.emit(written.join(" "), ())
        })
        .collect()
        .unwrap();
    assert_eq!(Vec::from_iter(groups.iter().map(|it| &it.0)), ["-0.1", "1.50 1.5 1.500", "10"]);
}
