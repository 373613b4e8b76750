//! An instant as a key, a value or a field of text.

use std::cmp::Ordering;

use time::UtcDateTime;

use crate::key::KeyReader;
use crate::row::FieldWriter;
use crate::row::iso::{Date, Text, Time};
use crate::writable::{Reader, Shape, emit_as_itself};
use crate::{Error, ErrorKind, Result, SortKey, ToFields, Writable};

/// Seconds since 1970 began in UTC, without leap seconds.
///
/// It is stored as an `i64`, and printed as RFC 3339: `2026-03-01T08:30:00Z`. Printing a year
/// outside 0 to 9999 is an error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub i64);

impl Timestamp {
    /// The seconds between two instants.
    #[inline]
    pub fn abs_diff(self, other: Timestamp) -> u64 {
        self.0.abs_diff(other.0)
    }

    #[inline]
    fn rfc_3339(self) -> Option<Text> {
        let utc = UtcDateTime::from_unix_timestamp(self.0).ok()?;
        let ((year, month, day), (hour, minute, second)) = (utc.to_calendar_date(), utc.as_hms());
        (0..=9999).contains(&year).then_some(())?;
        let (date, mut text) = (Date { year, month: month.into(), day }, Text::default());
        text.date_time(date, Time { hour, minute, second, nanos: 0 }).offset(0);
        Some(text)
    }
}

impl ToFields for Timestamp {
    #[inline]
    fn write_fields(&self, out: &mut impl FieldWriter) -> Result<()> {
        let text = self.rfc_3339().ok_or_else(|| {
            Error::new(ErrorKind::BadRecord, format!("{self:?} is outside the years 0 to 9999"))
        })?;
        out.text(text.bytes())
    }
}

impl Writable for Timestamp {
    type At<'a> = Timestamp;
    const JAVA_CLASS: Option<&'static str> = i64::JAVA_CLASS;
    const FLAT: bool = true;
    const MAY_HOLD_FLOATS: bool = false;

    fn shape() -> Shape {
        i64::shape()
    }

    #[inline]
    fn write(time: &Timestamp, out: &mut Vec<u8>) -> Result<()> {
        i64::write(&time.0, out)
    }

    #[inline]
    fn read<'a>(input: &mut Reader<'a>) -> Result<Self::At<'a>> {
        i64::read(input).map(Timestamp)
    }
}

emit_as_itself!(Timestamp);

impl SortKey for Timestamp {
    const WIDTH: Option<usize> = i64::WIDTH;

    #[inline]
    fn encode_sorted(time: &Timestamp, out: &mut Vec<u8>) -> Result<()> {
        i64::encode_sorted(&time.0, out)
    }

    #[inline]
    fn decode<'a>(input: &mut KeyReader<'a>) -> Result<Self::At<'a>> {
        i64::decode(input).map(Timestamp)
    }

    #[inline]
    fn partition_hash(time: &Timestamp) -> i32 {
        i64::partition_hash(&time.0)
    }

    #[inline]
    fn compare_unencoded(a: &Timestamp, b: &Timestamp) -> Ordering {
        a.cmp(b)
    }

    fn field_order() -> crate::key::FieldOrder {
        crate::key::FieldOrder::Ascending
    }

    fn describe(time: &Timestamp, out: &mut String) {
        match time.rfc_3339() {
            Some(text) => out.extend(text.bytes().iter().copied().map(char::from)),
            None => i64::describe(&time.0, out),
        }
    }
}
