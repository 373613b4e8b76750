//! Writes the key of one cell: the usual ones in line, and the others by their reading.

use mr_io::input::{JsonKey, JsonValue};
use mr_io::internal::decimal::Decimal;
use mr_io::internal::iso::moment::Moment;
use mr_io::internal::sweep::holds;
use mr_io::internal::{excerpt, plain_integer};
use mr_io::row::FromField;
use mr_io::{Error, ErrorKind, Result};

use super::part::{KeyPart, Reading, Scratch, Shortcut};
use super::text::{is_plain_word, is_present, write_moment, write_number, write_unless_null};
use crate::input::spelling::trim;
use crate::table::categories::CategoryValues;
use crate::table::cell::array;
use crate::table::field::{Field, about_column, json_value};
use crate::table::key::{integer, reverse, text, write_class_key, write_plain_integer};
use crate::table::{Cell, Type, Value};

impl KeyPart {
    /// Appends the key of the cell in `field`, which is its column's, and says whether it is null.
    #[inline(always)]
    pub fn write(
        &self,
        field: Field<'_>,
        scratch: &mut Scratch,
        out: &mut Vec<u8>,
    ) -> Result<bool> {
        let start = out.len();
        if !self.write_usual(field, out) {
            return self.write_other(field, scratch, out);
        }
        if self.column.descending {
            reverse(&mut out[start..]);
        }
        Ok(false)
    }

    /// Whether it reads integers by their values, and whole numbers have no key but theirs.
    pub fn may_be_integer(&self) -> bool {
        matches!(self.shortcut, Shortcut::Integer | Shortcut::Json { integers: true, .. })
    }

    /// The value of a cell that is an integer in its usual spelling, where it [may be](Self::may_be_integer).
    #[inline(always)]
    pub fn integer(&self, field: Field<'_>) -> Option<i64> {
        let (Field::Delimited { text, .. } | Field::Json(text)) = field else { return None };
        plain_integer(text.as_bytes()).map(u64::cast_signed).or_else(|| any_integer(text))
    }

    /// Says whether it was a cell of the [`Shortcut`]. No null is.
    #[inline(always)]
    fn write_usual(&self, field: Field<'_>, out: &mut Vec<u8>) -> bool {
        match (self.shortcut, field) {
            (Shortcut::Long, Field::Typed(Cell { bytes: Some(bytes), .. })) => {
                integer(i64::from_le_bytes(array(bytes)).into(), out);
            }
            (Shortcut::Typed, Field::Typed(cell)) if cell.bytes.is_some() => {
                cell.value().write_key(false, out);
            }
            (Shortcut::Integer, Field::Delimited { text, .. } | Field::Json(text)) => {
                return write_plain_integer(JsonKey::NUMBER, text.as_bytes(), out);
            }
            (Shortcut::Date, _)
                if let Some(date) = field.plain_text().and_then(Moment::parse_date) =>
            {
                write_moment(date, false, out);
            }
            (Shortcut::Bytes, _)
                if let Some(bytes) = field.plain_text().filter(|it| is_present(it)) =>
            {
                text(bytes, out);
            }
            (Shortcut::Word, _)
                if let Some(word) = field.plain_text().filter(|it| is_plain_word(it)) =>
            {
                text(word, out);
            }
            (Shortcut::Json { strings, integers }, Field::Json(json)) => match json.as_bytes() {
                [b'"', string @ .., _] if strings && !holds(string, *b"\\") => {
                    write_class_key(JsonKey::STRING, 0, string, out);
                }
                digits => return integers && write_plain_integer(JsonKey::NUMBER, digits, out),
            },
            _ => return false,
        }
        true
    }

    #[inline(never)]
    fn write_other(
        &self,
        field: Field<'_>,
        scratch: &mut Scratch,
        out: &mut Vec<u8>,
    ) -> Result<bool> {
        let start = out.len();
        let written =
            self.address.follow(field).and_then(|cell| self.write_value(cell, scratch, out));
        let has_value = written.map_err(|error| match error.kind() {
            ErrorKind::Ambiguous => error,
            _ => about_column(&self.column.name, error),
        })?;
        if !has_value && self.reading != Reading::String {
            Value::Null.write_key(false, out);
        }
        if self.column.descending && (has_value || !self.is_latest()) {
            reverse(&mut out[start..]);
        }
        Ok(!has_value)
    }

    /// Appends the ascending key of a cell, or else says that it has no value.
    fn write_value(
        &self,
        field: Field<'_>,
        scratch: &mut Scratch,
        out: &mut Vec<u8>,
    ) -> Result<bool> {
        let value = match (&self.reading, field) {
            (Reading::String, _) => return write_string(field, out),
            (Reading::Flag, _) => {
                out.push(self.is_true(field, scratch)?.into());
                return Ok(true);
            }
            (Reading::Json(kinds), Field::Json(json)) => {
                return self.write_json(json, *kinds, scratch, out);
            }
            (Reading::Typed, Field::Typed(cell)) => match cell.value() {
                Value::F32(number) if number.is_nan() && self.is_latest() => Value::Null,
                Value::F64(number) if number.is_nan() && self.is_latest() => Value::Null,
                value => value,
            },
            (Reading::As(Type::F64), Field::Typed(cell))
                if let Value::Int(number) = cell.value() =>
            {
                exact_float(number)?
            }
            (Reading::Ranks(categories), Field::Typed(Cell { bytes: Some(bytes), .. })) => {
                rank(categories, bytes)?
            }
            (Reading::Typed | Reading::Ranks(_) | Reading::Json(_), _) => Value::Null,
            _ => return self.write_text(field, scratch, out),
        };
        Ok(write_unless_null(value, out))
    }

    fn is_true(&self, field: Field<'_>, scratch: &mut Scratch) -> Result<bool> {
        let text = field.key_text(&mut scratch.rooms.text)?.map(trim);
        let Some(text) = text.filter(|text| !text.is_empty() && !self.syntax.is_null(text)) else {
            return Ok(false);
        };
        let text = String::from_utf8_lossy(text);
        // pandas writes a column of 0 and 1 as floats if it has a null.
        bool::from_field(text.strip_suffix(".0").unwrap_or(&text)).map_err(|cause| {
            Error::new(ErrorKind::BadRecord, format!("{cause}, found {}", excerpt(&text)))
        })
    }
}

#[inline(never)]
fn any_integer(text: &str) -> Option<i64> {
    let digits = text.strip_prefix('-').unwrap_or(text);
    let is_usual = text == "0" || digits.starts_with(|first| matches!(first, '1'..='9'));
    is_usual.then(|| text.parse().ok()).flatten()
}

/// Appends the key that an integer has as text.
pub fn write_integer(number: i64, out: &mut Vec<u8>) {
    let text = number.to_string();
    write_number(Decimal::parse(text.as_bytes()).expect("an integer is a number"), out);
}

fn rank(categories: &CategoryValues, cell: &[u8]) -> Result<Value<'static>> {
    match categories.cells.get_index_of(cell) {
        Some(rank) => Ok(Value::Int(rank as i128)),
        None => Err(Error::new(ErrorKind::Corrupt, "the value is none of its categories")),
    }
}

fn exact_float(number: i128) -> Result<Value<'static>> {
    match number as f64 as i128 == number {
        true => Ok(Value::F64(number as f64)),
        false => Err(Error::new(ErrorKind::BadRecord, format!("float64 cannot hold {number}"))),
    }
}

fn write_string(field: Field<'_>, out: &mut Vec<u8>) -> Result<bool> {
    let bad = |message: String| Error::new(ErrorKind::BadRecord, message);
    match field {
        Field::Missing | Field::Delimited { text: "", is_quoted: false } => return Ok(false),
        Field::Delimited { text, .. } => out.extend_from_slice(text.as_bytes()),
        Field::Json(json) => match json_value(json)? {
            JsonValue::Missing | JsonValue::Null => return Ok(false),
            JsonValue::String(text) => out.extend_from_slice(text.as_bytes()),
            _ => return Err(bad(format!("expected a string, found {}", excerpt(json)))),
        },
        Field::Typed(cell) => match cell.value() {
            Value::Null => return Ok(false),
            Value::Text(text) | Value::Bytes(text) => match simdutf8::basic::from_utf8(text) {
                Ok(_) => out.extend_from_slice(text),
                Err(_) => return Err(bad("the text is not valid UTF-8".into())),
            },
            _ => return Err(bad(format!("expected a string, found {}", cell.ty))),
        },
    }
    Ok(true)
}
