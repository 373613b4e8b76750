//! Which types of Parquet would hold a cell of text, and which hold all cells of a column.

use std::ops::{BitAnd, BitOr};

use mr_io::internal::decimal::Decimal;
use mr_io::internal::iso::moment::{Form, Moment};
use mr_io::internal::plain_integer;

use super::spelling::{ESCAPED_NULL, Spelled, is_plain, trim};
use super::typing::{CellSyntax, ColumnType};
use crate::table::{TimeUnit, Type};

/// A float holds any number of so many digits.
const FLOAT_DIGITS: usize = 15;
/// No float needs more to be told from its neighbours.
const MAX_FLOAT_DIGITS: usize = 17;
/// The precisions of the decimals that fit 8 and 16 bytes, and the first bit of each one's scales.
const DECIMALS: [(u8, u32); 2] = [(18, 16), (38, 40)];

/// A set of types, as bits. A column's is what those of its cells have in common.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fits(pub u128);

impl Fits {
    pub const NONE: Fits = Fits(0);
    /// That of a null, and so of a column before its first value.
    pub const ALL: Fits = Fits(u128::MAX);

    /// The type of a column that has no value.
    const EMPTY: Fits = Fits(1);
    const STRING: Fits = Fits(1 << 1);
    const BOOL: Fits = Fits(1 << 2);
    const INTEGER: Fits = Fits(1 << 3);
    const FLOAT: Fits = Fits(1 << 4);
    const DATE: Fits = Fits(1 << 5);
    const LOCAL_MICROS: Fits = Fits(1 << 6);
    const LOCAL_NANOS: Fits = Fits(1 << 7);
    const ZONED_MICROS: Fits = Fits(1 << 8);
    const ZONED_NANOS: Fits = Fits(1 << 9);

    fn when(self, holds: bool) -> Fits {
        if holds { self } else { Fits::NONE }
    }

    fn has(self, other: Fits) -> bool {
        self & other != Fits::NONE
    }

    /// The decimals that hold `whole` digits before their point, with at least `scale` after it if
    /// `may_pad`, and otherwise exactly so many.
    fn decimals(whole: u64, scale: u64, may_pad: bool) -> Fits {
        let of_precision = |(precision, first_bit): (u8, u32)| {
            let most = u64::from(precision).checked_sub(whole).filter(|&most| most >= scale)?;
            let count = if may_pad { most - scale + 1 } else { 1 };
            Some(((1 << count) - 1) << (u64::from(first_bit) + scale))
        };
        Fits(DECIMALS.into_iter().filter_map(of_precision).fold(0, BitOr::bitor))
    }

    /// Whether only nulls have been seen.
    pub fn is_empty(self) -> bool {
        self.has(Fits::EMPTY)
    }

    /// The plainest of them.
    pub fn best(self) -> Option<Type> {
        self.types().next()
    }

    pub fn holds(self, ty: &Type) -> bool {
        self.types().any(|own| own == *ty)
    }

    /// The plainest comes first.
    fn types(self) -> impl Iterator<Item = Type> {
        let timestamp = |unit, utc| Type::Timestamp { unit, utc };
        let decimals = DECIMALS.into_iter().flat_map(|(precision, first_bit)| {
            let bit = move |scale: u8| Fits(1 << (first_bit + u32::from(scale)));
            (0..=precision).map(move |scale| (bit(scale), Type::Decimal { precision, scale }))
        });
        let exact =
            [(Fits::STRING, Type::Text), (Fits::BOOL, Type::Bool), (Fits::INTEGER, Type::I64)];
        let others = [
            (Fits::FLOAT, Type::F64),
            (Fits::DATE, Type::Date),
            (Fits::LOCAL_MICROS, timestamp(TimeUnit::Micros, false)),
            (Fits::LOCAL_NANOS, timestamp(TimeUnit::Nanos, false)),
            (Fits::ZONED_MICROS, timestamp(TimeUnit::Micros, true)),
            (Fits::ZONED_NANOS, timestamp(TimeUnit::Nanos, true)),
        ];
        let all = exact.into_iter().chain(decimals).chain(others);
        all.filter(move |(fits, _)| self.has(*fits)).map(|(_, ty)| ty)
    }

    /// Those that keep a value of JSON.
    #[inline]
    pub fn of_json(json: &str) -> Fits {
        match json.as_bytes() {
            [b'n', ..] => Fits::ALL,
            [b't' | b'f', ..] => Fits::BOOL,
            [b'"', ..] => Fits::STRING,
            digits if plain_integer(digits).is_some() => Fits::INTEGER | Fits::FLOAT,
            digits => match Decimal::parse(digits) {
                Some(number @ Decimal { fraction: None, exponent: None, .. }) => {
                    integer(number, digits)
                }
                Some(number) => Fits::FLOAT.when(loses_no_digit(number, digits)),
                None => Fits::NONE,
            },
        }
    }

    /// Those among `self` that hold a cell of CSV too. Unless its type is `stated`, they would print
    /// it back as it is.
    #[inline]
    pub fn and_cell(
        self,
        cell: &[u8],
        stated: Option<&ColumnType>,
        syntax: &CellSyntax,
        room: &mut Vec<u8>,
    ) -> Fits {
        let trimmed = trim(cell);
        if syntax.is_null(trimmed) {
            // Beside `true` and `false`, a word such as `None` may be a third value.
            let is_sure =
                trimmed.is_empty() || trimmed == ESCAPED_NULL || syntax.nulls.are_stated();
            return if is_sure { self } else { Fits(self.0 & !Fits::BOOL.0) };
        }
        let Some(usual) = syntax.notation.to_usual(trimmed, room) else { return Fits::NONE };
        self & match stated {
            // Spaces and groups of thousands would be lost.
            None if usual.len() != cell.len() => Fits::NONE,
            None => self.printing_back(usual),
            Some(ColumnType::Time(_)) => Moment::parse(usual).map_or(Fits::NONE, times),
            Some(_) => holding_number(usual),
        }
    }

    /// It may leave out those that are not among `self`.
    #[inline]
    fn printing_back(self, text: &[u8]) -> Fits {
        if plain_integer(text).is_some() {
            return Fits::INTEGER | Fits::FLOAT | Fits::decimals(text.len() as u64, 0, false);
        }
        match Spelled::of(text) {
            Spelled::Number(number @ Decimal { fraction: None, exponent: None, .. }) => {
                let decimals = Fits::decimals(number.whole.len() as u64, 0, false);
                (integer(number, text) | decimals).when(is_plain(number))
            }
            Spelled::Number(number) => {
                let scale = number.fraction.map_or(0, <[u8]>::len);
                let decimals = Fits::decimals(number.whole.len() as u64, scale as u64, false);
                let is_float = self.has(Fits::FLOAT) && is_printed_float(number, text);
                decimals.when(is_plain(number)) | Fits::FLOAT.when(is_float)
            }
            Spelled::Infinity { .. } => {
                Fits::FLOAT.when(matches!(text, b"Infinity" | b"-Infinity"))
            }
            // With other marks, or fewer digits, it may be a version or a code.
            Spelled::Time(moment) if text.get(..10).and_then(Moment::parse_date).is_some() => {
                times(moment)
            }
            _ => Fits::BOOL.when(matches!(text, b"true" | b"false")),
        }
    }
}

impl BitOr for Fits {
    type Output = Fits;

    fn bitor(self, other: Fits) -> Fits {
        Fits(self.0 | other.0)
    }
}

impl BitAnd for Fits {
    type Output = Fits;

    fn bitand(self, other: Fits) -> Fits {
        Fits(self.0 & other.0)
    }
}

fn parsed<T: std::str::FromStr>(text: &[u8]) -> Option<T> {
    str::from_utf8(text).ok()?.parse().ok()
}

/// Of a number with no point and no exponent.
fn integer(number: Decimal<'_>, text: &[u8]) -> Fits {
    match number.whole.len() <= FLOAT_DIGITS {
        true => Fits::INTEGER | Fits::FLOAT,
        false => Fits::INTEGER.when(parsed::<i64>(text).is_some()),
    }
}

/// Those that hold the value of a number, however it is spelled.
fn holding_number(text: &[u8]) -> Fits {
    let number = match Spelled::of(text) {
        Spelled::Number(number) => number,
        Spelled::Infinity { .. } => return Fits::FLOAT,
        _ => return Fits::NONE,
    };
    let size = number.size();
    let scale = (size.digit_count() as i64 - size.magnitude).max(0);
    let written_scale =
        number.fraction.filter(|_| number.exponent.is_none()).map_or(0, <[u8]>::len);
    let scale = (scale as u64).max(written_scale as u64);
    let is_integer = number.exponent.is_none() && scale == 0 && parsed::<i64>(text).is_some();
    Fits::INTEGER.when(is_integer)
        | Fits::decimals(size.magnitude.max(0) as u64, scale, true)
        | Fits::FLOAT.when(loses_no_digit(number, text))
}

/// Whether the nearest float, shown with as many digits, has the digits of `number`.
fn loses_no_digit(number: Decimal<'_>, text: &[u8]) -> bool {
    /// Within this, no float is subnormal or infinite.
    const SAFE_MAGNITUDE: i64 = 300;
    let size = number.size();
    let count = size.digit_count();
    if count <= FLOAT_DIGITS && size.magnitude.abs() < SAFE_MAGNITUDE {
        return true;
    }
    let Some(float) = parsed::<f64>(text).filter(|it| it.is_normal() && count <= MAX_FLOAT_DIGITS)
    else {
        return false;
    };
    let has_digits = |shown: &str| {
        Decimal::parse(shown.as_bytes())
            .is_some_and(|shown| shown.size().digits().eq(size.digits()))
    };
    // Most programs write the shortest digits, and C's `%.17g` writes more.
    has_digits(zmij::Buffer::new().format(float)) || has_digits(&format!("{float:.*e}", count - 1))
}

/// Whether `text` is what its float is printed as.
fn is_printed_float(number: Decimal<'_>, text: &[u8]) -> bool {
    /// A smaller float may be printed with an exponent.
    const LEAST_MAGNITUDE: i64 = -3;
    if let Some(fraction) = number.fraction.filter(|_| is_plain(number))
        && number.whole.len() + fraction.len() <= FLOAT_DIGITS
        && number.size().magnitude >= LEAST_MAGNITUDE
    {
        return fraction == b"0" || !fraction.ends_with(b"0");
    }
    parsed::<f64>(text).is_some_and(|float| zmij::Buffer::new().format(float).as_bytes() == text)
}

fn times(moment: Moment<'_>) -> Fits {
    /// The minutes on either side of 1970 whose nanoseconds fit an `i64`.
    const NANOS_RANGE: i64 = i64::MAX / 60_000_000_000 - 1;
    let is_held = moment.second < 60;
    let has_micros = is_held && moment.fraction.len() <= 6;
    let has_nanos = is_held && moment.fraction.len() <= 9 && moment.minutes.abs() <= NANOS_RANGE;
    let local = Fits::LOCAL_MICROS.when(has_micros) | Fits::LOCAL_NANOS.when(has_nanos);
    match moment.form {
        Form::Date => Fits::DATE | local,
        Form::Local => local,
        Form::Zoned => Fits::ZONED_MICROS.when(has_micros) | Fits::ZONED_NANOS.when(has_nanos),
    }
}
