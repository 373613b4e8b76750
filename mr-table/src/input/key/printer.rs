//! Shows keys to people, and asks them about rows that meet with different spellings of a key.

use mr_io::internal::{emit_as, excerpt};
use mr_io::writable::{Reader, Shape, write_vint};
use mr_io::{Error, ErrorKind, Place, Result, Writable};

use super::part::{JsonKinds, KeyPart, Reading};
use super::refusal;
use super::text::{
    FLAG_BITS, HAS_FINER_DIGITS, INFINITY, IS_ZONED, MISFIT, NEGATIVE_INFINITY, SPELLING_END,
};
use crate::table::key::reverse;
use crate::table::key_reader::{
    show_json, show_typed, take_integer, take_mark, take_null, take_text,
};
use crate::table::{Cell, Type};

/// The cells of a key that are not the usual spelling of their value, such as `007` or `7.0`.
///
/// A job emits it beside each row, where it mostly takes one byte, and gives those of rows with
/// equal keys to [`KeyPrinter::check_spellings`].
#[derive(Clone, Copy, Debug, Default, Eq)]
pub struct Spelling<'a>(pub(crate) &'a [u8]);

impl PartialEq for Spelling<'_> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        // The usual ones need no call to `memcmp`.
        self.0.len() == other.0.len() && (self.0.is_empty() || self.0 == other.0)
    }
}

impl<'a> Spelling<'a> {
    /// Its bytes. Copy them to keep it.
    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    /// The spelling whose [`bytes`](Self::bytes) these are.
    pub fn from_bytes(bytes: &'a [u8]) -> Self {
        Spelling(bytes)
    }

    fn cell_of(self, part: &KeyPart) -> Option<&'a [u8]> {
        let mut cells = self.0.split(|&byte| byte == SPELLING_END);
        cells.find_map(|cell| cell.strip_prefix(&[part.position_in_spellings()]))
    }
}

impl Writable for Spelling<'static> {
    type At<'a> = Spelling<'a>;
    const FLAT: bool = true;
    const MAY_HOLD_FLOATS: bool = false;

    fn shape() -> Shape {
        Shape::scalar("spelling")
    }

    #[inline(always)]
    fn write(spelling: &Spelling<'_>, out: &mut Vec<u8>) -> Result<()> {
        if spelling.0.is_empty() {
            out.push(0);
            return Ok(());
        }
        let len =
            spelling.0.len().try_into().map_err(|cause| Error::new(ErrorKind::Limit, cause))?;
        write_vint(len, out);
        out.extend_from_slice(spelling.0);
        Ok(())
    }

    #[inline(always)]
    fn read<'a>(input: &mut Reader<'a>) -> Result<Spelling<'a>> {
        input.read_text_bytes().map(Spelling)
    }
}

emit_as! { [] Spelling<'_> => Spelling<'static>, |spelling| spelling; }

/// Shows the keys of a [`KeyedInput`](crate::input::KeyedInput) to people.
#[derive(Clone, Debug)]
pub struct KeyPrinter(pub(crate) Vec<KeyPart>);

impl KeyPrinter {
    /// As in `day=2026-03-01, shop="north"`. It ends in `…` at a nested cell, or where `key` is cut.
    pub fn show(&self, key: &[u8]) -> String {
        let values = self.values(key);
        let shown = values.iter().map(String::as_str).chain(["…"]);
        let cells = self.0.iter().zip(shown).map(|(part, it)| format!("{}={it}", part.column.name));
        cells.collect::<Vec<_>>().join(", ")
    }

    /// Fails if two rows with this `key` spell it differently: nobody knows if they mean one thing.
    #[inline(always)]
    pub fn check_spellings(
        &self,
        key: &[u8],
        ours: Spelling<'_>,
        theirs: Spelling<'_>,
    ) -> Result<()> {
        if ours == theirs { Ok(()) } else { Err(self.two_spellings(key, ours, theirs)) }
    }

    #[cold]
    fn two_spellings(&self, key: &[u8], ours: Spelling<'_>, theirs: Spelling<'_>) -> Error {
        let differs = |part: &&KeyPart| ours.cell_of(part) != theirs.cell_of(part);
        let part = self.0.iter().find(differs).unwrap_or(&self.0[0]);
        let values = self.values(key);
        let value = values.get(part.position).map_or("its usual spelling", String::as_str);
        let is_json = matches!(part.reading, Reading::Json(_));
        let show =
            |spelling: Spelling<'_>| match spelling.cell_of(part).map(String::from_utf8_lossy) {
                Some(cell) if is_json => cell.into_owned(),
                Some(cell) => excerpt(&cell),
                None if is_json || value.starts_with('"') => value.to_owned(),
                None => excerpt(value),
            };
        refusal::two_spellings(part, &show(ours), &show(theirs)).at(Place::Key(self.show(key)))
    }

    /// The value of each part, as far as they can be shown.
    fn values(&self, mut key: &[u8]) -> Vec<String> {
        self.0.iter().map_while(|part| take_part(part, &mut key)).collect()
    }
}

/// Takes the bytes of `part` off the front of `key`, and gives their value as people write it.
fn take_part(part: &KeyPart, key: &mut &[u8]) -> Option<String> {
    let mut ascending = key.to_vec();
    if part.column.descending {
        reverse(&mut ascending);
    }
    let rest = &mut &ascending[..];
    let shown = match &part.reading {
        Reading::String => format!("{:?}", String::from_utf8_lossy(std::mem::take(rest))),
        Reading::Flag => (*rest.split_off_first()? == 1).to_string(),
        _ if take_null(rest) => "null".to_owned(),
        Reading::Typed => show_typed(rest, &part.address.ty)?,
        Reading::Ranks(categories) => {
            let cell = categories.cells.get_index(take_integer(rest)?.try_into().ok()?)?;
            let mut key = Vec::new();
            Cell { ty: &categories.ty, bytes: Some(cell) }.value().write_key(false, &mut key);
            show_typed(&mut &key[..], &categories.ty)?
        }
        Reading::As(ty) => show_typed(rest, ty)?,
        Reading::Bytes | Reading::Trimmed => show_typed(rest, &Type::Text)?,
        Reading::Natural if part.is_for_equality() => {
            take_text(rest)?;
            show_typed(rest, &Type::Text)?
        }
        Reading::Natural => format!("{:?}", show_natural(&take_text(rest)?)?),
        Reading::Json(JsonKinds::Verbatim) => {
            let text = String::from_utf8_lossy(&take_text(rest)?).into_owned();
            if take_integer(rest)? == 0 { text } else { format!("{text:?}") }
        }
        _ if take_mark(rest, NEGATIVE_INFINITY) => "-inf".to_owned(),
        _ if take_mark(rest, INFINITY) => "inf".to_owned(),
        _ if take_mark(rest, MISFIT) => show_typed(rest, &Type::Text)?,
        Reading::Times { .. } => show_time(rest)?,
        Reading::Numbers | Reading::ExactNumbers | Reading::Json(_) => show_json(rest)?,
    };
    *key = &key[key.len() - rest.len()..];
    Some(shown)
}

fn show_natural(mut bytes: &[u8]) -> Option<String> {
    let mut text = Vec::new();
    while let Some(&byte) = bytes.split_off_first() {
        if byte != b'0' {
            text.push(byte);
            continue;
        }
        let count = take_integer(&mut bytes)?.try_into().ok()?;
        text.extend_from_slice(if count == 0 { b"0" } else { bytes.split_off(..count)? });
    }
    Some(String::from_utf8_lossy(&text).into_owned())
}

fn show_time(key: &mut &[u8]) -> Option<String> {
    const MINUTES_PER_DAY: i128 = 24 * 60;
    let (minutes, rest) = (take_integer(key)?, u64::try_from(take_integer(key)?).ok()?);
    let finer = if rest & HAS_FINER_DIGITS == 0 { Vec::new() } else { take_text(key)? };
    let days = i32::try_from(minutes.div_euclid(MINUTES_PER_DAY)).ok()?.to_le_bytes();
    let mut date = Vec::new();
    Cell { ty: &Type::Date, bytes: Some(&days) }.write_text(&mut date).ok()?;
    let (date, minutes) = (String::from_utf8(date).ok()?, minutes.rem_euclid(MINUTES_PER_DAY));
    if minutes == 0 && rest == 0 {
        return Some(date);
    }
    let digits = format!("{:011}{}", rest >> FLAG_BITS, String::from_utf8_lossy(&finer));
    let (second, fraction) = digits.split_at(2);
    let fraction = fraction.trim_end_matches('0');
    let point = if fraction.is_empty() { "" } else { "." };
    let zone = if rest & IS_ZONED == 0 { "" } else { "Z" };
    Some(format!("{date}T{:02}:{:02}:{second}{point}{fraction}{zone}", minutes / 60, minutes % 60))
}
