//! JSON Lines: one JSON value a line.

mod fields;
mod key;
mod skim;
#[cfg(feature = "table")]
mod template;

use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::DeserializeOwned;

#[cfg(feature = "table")]
pub use self::fields::for_each_field;
pub use self::fields::{JsonFieldsInput, JsonValue};
pub use self::key::JsonKey;
#[cfg(feature = "table")]
pub use self::template::Template;
use super::text::{TextFiles, read_as_text, text_settings};
use super::{InputFormat, Paths, TextBatch};
use crate::row::excerpt;
use crate::{Audience, Error, ErrorKind, Result};

/// What serde says of a surrogate that has no partner.
const SURROGATE_ERRORS: [&str; 2] = ["lone leading surrogate", "unexpected end of hex escape"];

/// A type that borrows from a line of JSON, for [`BorrowedJsonInput`].
///
/// ```
/// # use std::borrow::Cow;
/// #[derive(serde::Deserialize)]
/// struct Event<'a> {
///     // A `&str` would refuse a string with an escape.
///     #[serde(borrow)]
///     user: Cow<'a, str>,
/// }
///
/// impl mr_io::input::BorrowedJson for Event<'static> {
///     type At<'a> = Event<'a>;
/// }
/// ```
pub trait BorrowedJson {
    /// This type, borrowing from the line for `'a`.
    type At<'a>: Deserialize<'a>;
}

macro_rules! serde_input {
    ($(#[$doc:meta])* $name:ident<$type:ident: $bound:ident>, $record:ty) => {
        $(#[$doc])*
        ///
        /// Blank lines are skipped. Lines, encodings and compression are as for
        /// [`TextInput`](super::TextInput).
        pub struct $name<$type> {
            files: TextFiles,
            record: PhantomData<fn() -> $type>,
        }

        impl<$type> Clone for $name<$type> {
            fn clone(&self) -> Self {
                $name { files: self.files.clone(), record: PhantomData }
            }
        }

        impl<$type: $bound> $name<$type> {
            /// Reads these files.
            pub fn new(paths: impl Into<Paths>) -> Self {
                $name { files: TextFiles::new(paths.into()), record: PhantomData }
            }

            text_settings!(files);
        }

        impl<$type: $bound> InputFormat for $name<$type> {
            type Record<'a> = $record;

            read_as_text!();

            #[inline]
            fn parse<'a>(
                &'a self,
                batch: &'a mut TextBatch,
                visit: impl FnMut(u64, Result<Self::Record<'a>>) -> Result<()>,
            ) -> Result<()> {
                parse_lines(&self.files, batch, serde_json::from_str, visit)
            }
        }
    };
}

serde_input! {
    /// JSON Lines, each read through serde as a `T`.
    JsonInput<T: DeserializeOwned>, T
}

serde_input! {
    /// JSON Lines, each read through serde as a `T` that borrows its strings from the line.
    BorrowedJsonInput<T: BorrowedJson>, T::At<'a>
}

#[inline(always)]
fn parse_lines<'a, T>(
    files: &TextFiles,
    batch: &'a TextBatch,
    mut parse: impl FnMut(&'a str) -> serde_json::Result<T>,
    mut visit: impl FnMut(u64, Result<T>) -> Result<()>,
) -> Result<()> {
    batch.for_each_str(
        &files.framing,
        #[inline(always)]
        |offset, line| {
            if line.as_ref().is_ok_and(|line| line.trim_ascii_start().is_empty()) {
                return Ok(());
            }
            visit(offset, line.and_then(|line| parse(line).map_err(|cause| bad_json(line, &cause))))
        },
    )
}

/// Like `parse_lines`, and gives `parse` the bytes from each line's start on. The lines that follow
/// let it load whole vectors up to that one's last byte.
#[inline(always)]
pub fn parse_objects<'a, T>(
    files: &TextFiles,
    batch: &'a TextBatch,
    mut parse: impl FnMut(&'a str, &'a [u8]) -> serde_json::Result<T>,
    visit: impl FnMut(u64, Result<T>) -> Result<()>,
) -> Result<()> {
    let bytes = batch.bytes();
    parse_lines(
        files,
        batch,
        #[inline(always)]
        |line| parse(line, &bytes[line.as_ptr().addr() - bytes.as_ptr().addr()..]),
        visit,
    )
}

/// The error for some `json` that serde has refused.
#[cold]
pub fn bad_json(json: &str, cause: &serde_json::Error) -> Error {
    let bad =
        |cause: &str| Error::new(ErrorKind::BadRecord, format!("{cause} in {}", excerpt(json)));
    let (column, said) = (cause.column(), cause.to_string());
    let rest = json.as_bytes().get(column.saturating_sub(1)..).unwrap_or_default();
    let word = ["NaN", "Infinity"].into_iter().find(|word| rest.starts_with(word.as_bytes()));
    if let Some(word) = word.filter(|_| cause.is_syntax()) {
        return bad(&format!("`{word}` is not JSON, though Python writes it, at column {column}"))
            .advise(Audience::All, "write null in its place");
    }
    if SURROGATE_ERRORS.iter().any(|error| said.starts_with(error)) {
        return bad(r"a lone surrogate (\ud800 to \udfff) is half a character, and no text,")
            .advise(Audience::All, r"remove it, or write \ufffd in its place");
    }
    // serde counts lines from the record, and would contradict the place.
    let error = bad(&said.replace(" at line 1 column ", " at column "));
    let line = json.trim();
    if line.starts_with("[{") && said.starts_with("invalid type: sequence") {
        return error.advise(Audience::All, "write JSON Lines, and not one array of all records");
    }
    match line {
        "[" | "{" => {
            error.advise(Audience::All, "write JSON Lines, with one whole value on each line")
        }
        _ => error,
    }
}
