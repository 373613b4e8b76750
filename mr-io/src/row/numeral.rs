//! A number that a job only passes on.

use std::ops::Range;

use super::digits::{self, Lookahead};
use super::{FieldWriter, FromField, ToFields};
use crate::writable::{Reader, Shape, java_len};
use crate::{BoxError, Emit, Result, Writable};

/// A field that must be a finite number, and is printed as it was written: `42`, `007`, `-2.50`.
///
/// It suits an id or an amount that is carried from the input to the output, since no digit is
/// lost or added. Space around it is dropped. The default is `0`.
///
/// It is stored as a big-endian `i32`. That is the number itself if it is from 0 to `i32::MAX` and
/// written in the shortest way. Otherwise it is `-1 - length`, and the text follows.
///
/// ```
/// use mr_io::row::{FromField, Numeral};
///
/// assert_eq!(Numeral::from_field(" 2.50").unwrap().to_string(), "2.50");
/// assert!(Numeral::from_field("2.5 kg").is_err());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Numeral<'a>(Form<'a>);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Form<'a> {
    /// At most `i32::MAX`. It is as wide as the length of a text, so that both move as two words.
    Small(usize),
    Text(&'a str),
}

impl<'a> Numeral<'a> {
    /// The number that `digits` spell, which is `value`.
    #[inline(always)]
    fn small(value: u64, digits: usize) -> Option<Self> {
        /// The least number of each length that has no leading zero.
        const LEAST: [u32; 11] = {
            let (mut least, mut digits) = ([0; 11], 2);
            while digits < least.len() {
                least[digits] = 10_u32.pow(digits as u32 - 1);
                digits += 1;
            }
            least
        };
        let is_small = value >= u64::from(*LEAST.get(digits)?) && value <= i32::MAX as u64;
        is_small.then_some(Numeral(Form::Small(value as usize)))
    }

    fn of_digits(digits: &'a str) -> Self {
        let small = digits.parse().ok().and_then(|value| Self::small(value, digits.len()));
        small.unwrap_or(Numeral(Form::Text(digits)))
    }
}

impl Default for Numeral<'_> {
    #[inline]
    fn default() -> Self {
        Numeral(Form::Small(0))
    }
}

impl std::fmt::Display for Numeral<'_> {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0 {
            Form::Small(number) => out.pad(itoa::Buffer::new().format(number)),
            Form::Text(text) => out.pad(text),
        }
    }
}

impl<'a> FromField<'a> for Numeral<'a> {
    const IS_DIGITS: bool = true;

    fn from_field(text: &'a str) -> Result<Self, BoxError> {
        let text = text.trim();
        if !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()) {
            Ok(Self::of_digits(text))
        } else if text.parse().is_ok_and(f64::is_finite) {
            Ok(Numeral(Form::Text(text)))
        } else {
            Err("expected a number such as 42 or -2.50".into())
        }
    }

    #[inline(always)]
    fn from_plain_field(text: &'a str, field: Range<usize>) -> Option<Self> {
        let value = digits::unsigned(text.as_bytes(), field.clone())?;
        Self::small(value, field.len()).or_else(|| Some(Numeral(Form::Text(text.get(field)?))))
    }

    #[inline(always)]
    fn from_digits(
        text: &'a str,
        start: usize,
        ahead: &mut Lookahead,
    ) -> Option<(Self, usize, u8)> {
        let (value, end, byte) = digits::leading_unsigned(text.as_bytes(), start, ahead)?;
        Some((Self::small(value, end - start)?, end, byte))
    }
}

impl ToFields for Numeral<'_> {
    #[inline(always)]
    fn write_fields(&self, out: &mut impl FieldWriter) -> Result<()> {
        match self.0 {
            Form::Small(number) => out.unsigned((number as u32).into()),
            Form::Text(text) => out.text(text.as_bytes()),
        }
    }
}

impl Writable for Numeral<'static> {
    type At<'a> = Numeral<'a>;
    const FLAT: bool = true;
    const MAY_HOLD_FLOATS: bool = false;

    fn shape() -> Shape {
        Shape::scalar("numeral")
    }

    #[inline(always)]
    fn write(value: &Numeral<'_>, out: &mut Vec<u8>) -> Result<()> {
        match value.0 {
            Form::Small(number) => u32::write(&(number as u32), out),
            Form::Text(text) => write_text(text, out),
        }
    }

    #[inline(always)]
    fn read<'a>(input: &mut Reader<'a>) -> Result<Numeral<'a>> {
        Ok(Numeral(match i32::read(input)? {
            number @ 0.. => Form::Small(number as usize),
            length => Form::Text(input.take_str(!length as usize)?),
        }))
    }
}

fn write_text(text: &str, out: &mut Vec<u8>) -> Result<()> {
    i32::write(&!java_len(text.len())?, out)?;
    out.extend_from_slice(text.as_bytes());
    Ok(())
}

impl Emit<Numeral<'static>> for Numeral<'_> {
    #[inline]
    fn cast<'a>(self) -> <Numeral<'static> as Writable>::At<'a>
    where
        Self: 'a,
    {
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_of_reading_keeps_the_text() {
        let smalls = ["0", "7", "10", "999999999", "1000000000", "2147483647"];
        let others =
            ["00", "007", "0999999999", "2147483648", "4294967297", "-0", "+1", "2.50", "1e3"];
        for written in smalls.into_iter().chain(others).chain(["123456789012345678901234567890"]) {
            let numeral = Numeral::from_field(written).unwrap();
            assert_eq!(numeral.to_string(), written);

            let (padded, end) = (format!("{0:20}{written}{0:40}", ""), 20 + written.len());
            let plain = Numeral::from_plain_field(&padded, 20..end);
            assert!(plain.is_none_or(|plain| plain == numeral), "{written}");
            let whole = Numeral::from_digits(&padded, 20, &mut Lookahead::default())
                .filter(|found| found.1 == end);
            assert_eq!(whole, smalls.contains(&written).then_some((numeral, end, b' ')));

            let mut stored = Vec::new();
            Numeral::write(&numeral, &mut stored).unwrap();
            assert_eq!(stored.len() == 4, smalls.contains(&written));
            assert_eq!(Numeral::read(&mut Reader::new(&stored)).unwrap(), numeral);
        }
        for wrong in ["", "-", "NaN", "inf", "1e999", "1,5", "x"] {
            assert!(Numeral::from_field(wrong).is_err(), "{wrong}");
        }
    }
}
