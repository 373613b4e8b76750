//! Lines of JSON, unchanged, with a few fields that are named at run time.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserializer as _, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{parse_objects, skim};
use crate::Result;
use crate::input::text::{TextFiles, read_as_text, text_settings};
use crate::input::{InputFormat, Paths, TextBatch};
use crate::writable::sweep::holds;

/// The value of one field of a JSON object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum JsonValue<'a> {
    /// The object has no such field.
    Missing,
    /// `null`
    Null,
    /// `true` or `false`
    Bool(bool),
    /// A number as it is written, so that no digit is lost.
    Number(&'a str),
    /// A string, with its escapes resolved.
    String(Cow<'a, str>),
    /// An array or an object as it is written.
    Nested(&'a str),
}

impl<'a> JsonValue<'a> {
    /// Takes valid JSON, or nothing.
    #[inline(always)]
    #[doc(hidden)]
    pub fn from_json(json: &'a str, may_escape: bool) -> serde_json::Result<Self> {
        Ok(match json.as_bytes().first() {
            None => JsonValue::Missing,
            Some(b'n') => JsonValue::Null,
            Some(b't') => JsonValue::Bool(true),
            Some(b'f') => JsonValue::Bool(false),
            Some(b'"') => JsonValue::String(unquote(json, may_escape)?),
            Some(b'[' | b'{') => JsonValue::Nested(json),
            Some(_) => JsonValue::Number(json),
        })
    }
}

#[inline(always)]
fn unquote(json: &str, may_escape: bool) -> serde_json::Result<Cow<'_, str>> {
    match may_escape && holds(json.as_bytes(), *b"\\") {
        true => serde_json::from_str(json).map(Cow::Owned),
        false => Ok(Cow::Borrowed(&json[1..json.len() - 1])),
    }
}

/// JSON Lines as `(line, values)`: each line unchanged, and the values of `N` top-level fields.
///
/// A line that is not a valid JSON object is a bad record, and a blank one is skipped. Where an
/// object has a name twice, the last counts.
#[derive(Clone, Debug)]
pub struct JsonFieldsInput<const N: usize> {
    files: TextFiles,
    names: [String; N],
}

impl<const N: usize> JsonFieldsInput<N> {
    /// Reads the fields with these names, which may repeat, from these files.
    pub fn new(paths: impl Into<Paths>, names: [impl Into<String>; N]) -> Self {
        JsonFieldsInput { files: TextFiles::new(paths.into()), names: names.map(Into::into) }
    }

    text_settings!(files);

    #[inline(always)]
    fn values<'a>(&self, line: &'a str, rest: &[u8]) -> serde_json::Result<[JsonValue<'a>; N]> {
        let mut found = [""; N];
        let may_escape = for_each_field(line, rest, |name, json| {
            for (wanted, slot) in self.names.iter().zip(&mut found) {
                // Names are short, and this is faster than a call to `memcmp`.
                if wanted.len() == name.len() && wanted.bytes().zip(name).all(|(a, &b)| a == b) {
                    *slot = json;
                }
            }
        })?;
        let mut values = [const { JsonValue::Missing }; N];
        for (value, json) in values.iter_mut().zip(found) {
            *value = JsonValue::from_json(json, may_escape)?;
        }
        Ok(values)
    }
}

/// Calls `visit` with the name and the JSON of each field of the object `line`, whose bytes `rest`
/// starts with. It may start over once, and says whether a string may have an
/// escape.
#[inline(always)]
pub fn for_each_field<'a>(
    line: &'a str,
    rest: &[u8],
    mut visit: impl FnMut(&[u8], &'a str),
) -> serde_json::Result<bool> {
    let skimmed = skim::object(
        rest,
        #[inline(always)]
        |name, value| visit(name, line.get(value).unwrap_or_default()),
    );
    match skimmed {
        Some((end, saw_escape)) if end == line.len() && skim::can_skim(line.as_bytes()) => {
            Ok(saw_escape)
        }
        _ => through_serde(line, &mut visit).map(|()| true),
    }
}

#[cold]
fn through_serde<'a>(line: &'a str, visit: Visit<'_, 'a>) -> serde_json::Result<()> {
    let mut deserializer = serde_json::Deserializer::from_str(line);
    deserializer.deserialize_map(Fields(visit))?;
    deserializer.end()
}

type Visit<'v, 'a> = &'v mut dyn FnMut(&[u8], &'a str);

struct Fields<'v, 'a>(Visit<'v, 'a>);

impl<'a> Visitor<'a> for Fields<'_, 'a> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some((name, value)) = map.next_entry::<String, &RawValue>()? {
            self.0(name.as_bytes(), value.get());
        }
        Ok(())
    }
}

impl<const N: usize> InputFormat for JsonFieldsInput<N> {
    type Record<'a> = (&'a str, [JsonValue<'a>; N]);

    read_as_text!();

    #[inline]
    fn parse<'a>(
        &'a self,
        batch: &'a mut TextBatch,
        visit: impl FnMut(u64, Result<Self::Record<'a>>) -> Result<()>,
    ) -> Result<()> {
        parse_objects(&self.files, batch, |line, rest| Ok((line, self.values(line, rest)?)), visit)
    }
}
