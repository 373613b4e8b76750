//! Durations as text. Each is a count of nanoseconds.

use super::parse::{Cursor, Parsed};
use super::{BILLION, Text};

pub const TOO_LONG: &str = "the duration is too long for this type";

/// Reads `PT1H30M`, `-P2DT0.5S` or `1:30:00`. A day is 24 hours.
#[inline]
pub fn parse(text: &str) -> Parsed<i128> {
    let mut cursor = Cursor(text.as_bytes());
    let sign = cursor.sign().unwrap_or(1);
    let size = if cursor.one_of(b"P").is_some() { units(&mut cursor) } else { clock(&mut cursor) };
    let size = size.filter(|_| cursor.0.is_empty());
    Ok(i128::from(sign) * size.ok_or("expected a duration such as PT1H30M or 1:30:00")?)
}

fn seconds(count: u64) -> i128 {
    i128::from(count) * i128::from(BILLION)
}

/// Months and years are refused, since their lengths vary.
fn units(cursor: &mut Cursor) -> Option<i128> {
    let mut total = None;
    if let Some(days) = cursor.number(1..=19) {
        cursor.one_of(b"D")?;
        total = Some(seconds(days) * 86_400);
    }
    if cursor.one_of(b"T").is_some() {
        let mut units = [(b'H', 3600), (b'M', 60), (b'S', 1)].into_iter();
        while let Some(count) = cursor.number(1..=19) {
            let (nanos, letter) = (cursor.fraction()?, cursor.one_of(b"HMS")?);
            let (_, unit) = units.find(|unit| unit.0 == letter)?;
            *total.get_or_insert(0) += (seconds(count) + i128::from(nanos)) * unit;
        }
    }
    total
}

/// All three parts are needed, since `1:30` may be hours or minutes.
fn clock(cursor: &mut Cursor) -> Option<i128> {
    let mut total = seconds(cursor.number(1..=19)?);
    for _ in 0..2 {
        cursor.one_of(b":")?;
        total = total * 60 + seconds(cursor.number(2..=2).filter(|&count| count < 60)?);
    }
    Some(total + i128::from(cursor.fraction()?))
}

impl Text {
    /// Prints as `PT1H30M`. The two parts have the same sign.
    pub fn duration(&mut self, seconds: i64, nanos: i32) -> &mut Self {
        self.put(if seconds < 0 || nanos < 0 { b"-PT" } else { b"PT" });
        let (size, mut digits) = (seconds.unsigned_abs(), itoa::Buffer::new());
        for (count, letter) in [(size / 3600, b"H"), (size / 60 % 60, b"M")] {
            if count > 0 {
                self.put(digits.format(count).as_bytes()).put(letter);
            }
        }
        if size == 0 || size % 60 > 0 || nanos != 0 {
            self.put(digits.format(size % 60).as_bytes()).fraction(nanos.unsigned_abs()).put(b"S");
        }
        self
    }
}
