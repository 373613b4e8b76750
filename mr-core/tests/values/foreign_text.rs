//! The types of chrono, jiff, uuid and rust_decimal as fields of text.

use std::fmt::Debug;
use std::str::FromStr;

use chrono::{NaiveDate, NaiveDateTime, NaiveTime, TimeDelta};
use fastrand::Rng;
use jiff::civil::{Date, DateTime, Time};
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use mr_core::row::{FieldWriter, FromField};
use mr_core::{Result, ToFields};
use rust_decimal::Decimal;
use uuid::Uuid;

use crate::foreign::{OffsetTime, UtcTime};
use crate::random::{Random, any};

trait Field: for<'a> FromField<'a> + ToFields + PartialEq + Debug {}
impl<T: for<'a> FromField<'a> + ToFields + PartialEq + Debug> Field for T {}

struct Printed(String);

impl FieldWriter for Printed {
    fn text(&mut self, text: &[u8]) -> Result<()> {
        self.0.push_str(str::from_utf8(text).unwrap());
        Ok(())
    }
}

fn print(value: &impl ToFields) -> String {
    let mut printed = Printed(String::new());
    value.write_fields(&mut printed).unwrap();
    printed.0
}

/// What is printed reads back, here and by `oracle`, and neither step allocates.
fn round_trips<T: Field + Random>(oracle: impl Fn(&str) -> T) {
    let (mut rng, mut printed) = (Rng::with_seed(3), Printed(String::with_capacity(100)));
    for _ in 0..2000 {
        let value: T = any(&mut rng);
        printed.0.clear();
        let used = allocation_counter::measure(|| {
            value.write_fields(&mut printed).unwrap();
            assert_eq!(T::from_field(&printed.0).unwrap(), value);
            assert_eq!(T::from_plain_field(&printed.0, 0..printed.0.len()).unwrap(), value);
        });
        assert_eq!((used.count_total, oracle(&printed.0)), (0, value));
    }
}

fn own<T: FromStr<Err: Debug>>(text: &str) -> T {
    text.parse().unwrap()
}

#[test]
fn printed_values_read_back() {
    macro_rules! each {
        ($($ty:ty),*) => {$(round_trips::<$ty>(own);)*};
    }
    each!(Timestamp, DateTime, Date, Time, ZonedDateTime, SignedDuration, Uuid, Decimal);
    each!(UtcTime, OffsetTime, NaiveDateTime, NaiveDate, NaiveTime);
    round_trips(|text| {
        let span: SignedDuration = own(text);
        TimeDelta::seconds(span.as_secs()) + TimeDelta::nanoseconds(span.subsec_nanos().into())
    });

    let mut rng = Rng::with_seed(4);
    for number in (0..2000).map(|_| any::<Decimal>(&mut rng)) {
        assert_eq!(print(&number), number.to_string());
    }
}

/// Each case is a text, and what it prints as, or after a `!` some words of its error.
#[track_caller]
fn reads<T: Field>(cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        match (T::from_field(text), expected.strip_prefix('!')) {
            (Ok(value), None) => assert_eq!(print(&value), *expected, "{text}"),
            (Err(error), Some(words)) => {
                assert!(error.to_string().contains(words), "{text}: {error}")
            }
            (found, _) => panic!("{text} gives {found:?}"),
        }
    }
}

#[track_caller]
fn both_read<A: Field, B: Field>(cases: &[(&str, &str)]) {
    reads::<A>(cases);
    reads::<B>(cases);
}

#[test]
fn dates_have_the_year_first() {
    both_read::<NaiveDate, Date>(&[
        (" 2024-02-01 ", "2024-02-01"),
        ("2024/2/1", "2024-02-01"),
        ("2024.02.01", "2024-02-01"),
        ("2024年2月1日", "2024-02-01"),
        ("2024-02-01 00:00:00", "2024-02-01"),
        ("-0001-02-01", "-000001-02-01"),
        ("01/02/2024", "!not guessed"),
        ("1.2.24", "!not guessed"),
        ("24-02-01", "!not guessed"),
        ("20240201", "!expected a date"),
        ("45323", "!expected a date"),
        ("2024-02/01", "!expected a date"),
        ("2024-02-011", "!expected a date"),
        ("", "!expected a date"),
        ("2023-02-29", "!no such date"),
        ("2024-02-01T10:00", "!cannot hold"),
        ("2024-02-01T00:00Z", "!cannot hold"),
    ]);
}

#[test]
fn no_digit_or_offset_is_dropped_or_made_up() {
    both_read::<NaiveTime, Time>(&[
        ("8:30", "08:30:00"),
        ("08:30:00,5", "08:30:00.500"),
        ("08:30:00.1234567890", "08:30:00.123456789"),
        ("08:30:00.1234567891", "!expected a time"),
        ("8:30 PM", "!expected a time"),
        ("08:30Z", "!expected a time"),
        ("24:00", "!no such"),
    ]);
    both_read::<NaiveDateTime, DateTime>(&[
        ("2024/2/1 8:30", "2024-02-01T08:30:00"),
        ("2024-02-01", "2024-02-01T00:00:00"),
        ("2024-02-01T", "!expected a date and time"),
        ("2024-02-01T08:30:00+08:00", "!cannot hold its offset"),
    ]);
    both_read::<UtcTime, Timestamp>(&[
        ("2024-02-01 08:30:00.0001+08", "2024-02-01T00:30:00.000100Z"),
        ("2024-02-01 08:30:00 -0330", "2024-02-01T12:00:00Z"),
        ("2024-02-01 08:30:00 UTC", "2024-02-01T08:30:00Z"),
        ("2024-02-01 08:30:00", "!zone is not guessed"),
        ("2024-02-01 08:30:00 CST", "!expected an instant"),
        ("2024-02-01 08:30:00+08:60", "!expected an instant"),
        ("1706776200", "!expected an instant"),
    ]);
    reads::<UtcTime>(&[("2016-12-31T23:59:60Z", "2016-12-31T23:59:60Z")]);
    reads::<Timestamp>(&[("2016-12-31T23:59:60Z", "!no such")]);
    reads::<OffsetTime>(&[("1900-01-01 00:00+08:05:43", "1900-01-01T00:00:00+08:05:43")]);
    reads::<ZonedDateTime>(&[
        ("2024-02-01 08:30+08:00", "2024-02-01T08:30:00+08:00[+08:00]"),
        ("2024-02-01T08:30[Asia/Tokyo]", "2024-02-01T08:30:00+09:00[Asia/Tokyo]"),
        ("2024-11-03T01:30[America/New_York]", "!ambiguous"),
    ]);
}

#[test]
fn durations_have_units_of_fixed_length() {
    both_read::<TimeDelta, SignedDuration>(&[
        ("PT5400S", "PT1H30M"),
        ("-P1DT0.5S", "-PT24H0.500S"),
        ("P0D", "PT0S"),
        ("100:00:01.25", "PT100H1.250S"),
        ("1:30", "!expected a duration"),
        ("90", "!expected a duration"),
        ("P1M", "!expected a duration"),
        ("PT1S1H", "!expected a duration"),
        ("PT", "!expected a duration"),
        ("P9999999999999999999D", "!too long"),
    ]);
}

#[test]
fn decimals_are_exact() {
    reads::<Decimal>(&[
        (" +1.50", "1.50"),
        (".5", "0.5"),
        ("1.5E+3", "1500"),
        ("15e-4", "0.0015"),
        ("0E-10", "0.0000000000"),
        ("1,234", "!not guessed"),
        ("1.234,5", "!not guessed"),
        ("0.12345678901234567890123456789", "!up to 28 digits"),
        ("0.12345678901234567890123456789e1", "!up to 28 digits"),
        ("1.5e-28", "!up to 28 digits"),
        ("1e29", "!up to 28 digits"),
        ("$5", "!expected a number"),
        ("-", "!expected a number"),
        ("", "!expected a number"),
    ]);
    reads::<Uuid>(&[
        ("{00112233-4455-6677-8899-AABBCCDDEEFF}", "00112233-4455-6677-8899-aabbccddeeff"),
        ("00112233", "!invalid length"),
    ]);
}
