//! Hadoop's TextOutputFormat.

use std::borrow::Cow;

use memchr::memmem;

use super::line::{Fields, unprintable};
use super::part::open_part;
use super::{OutputFormat, PieceBuffer, PieceFormat, PieceWriter, RecordWriter, TaskOutput};
use crate::codec::Codec;
use crate::row::FieldWriter;
use crate::{Error, ErrorKind, Result, ToFields, Writable};

/// A key or value type that prints as text. Implement [`ToFields`] to get it.
// A format's plain bound `for<'a> K::At<'a>: ToFields` is refused while `K` holds an integer
// literal whose type is still open. Behind this trait, the compiler waits for the type.
pub trait Printable<'a>: Writable<At<'a>: ToFields> {}

impl<'a, T: Writable<At<'a>: ToFields>> Printable<'a> for T {}

/// Writes a line for each record: the fields of the key, then those of the value, between tabs.
///
/// Nothing is quoted, so a field that holds the separator or a line break is a
/// [bad record](ErrorKind::BadRecord). A record of a single field is a whole line, and may hold
/// the separator.
///
/// ```
/// # use mr_io::{codec::Codec, output::TextOutput};
/// let plain = TextOutput;
/// let packed = TextOutput.separator(" ").compress(Codec::Gzip);
/// ```
#[derive(Clone, Debug)]
pub struct TextOutput {
    separator: Cow<'static, str>,
    /// The separator, if it is a single byte that no number holds.
    simple_separator: Option<u8>,
    keeps_lone_cr: bool,
    codec: Option<Codec>,
}

/// Text output with tabs and no compression.
#[allow(non_upper_case_globals)]
pub const TextOutput: TextOutput = TextOutput {
    separator: Cow::Borrowed("\t"),
    simple_separator: Some(b'\t'),
    keeps_lone_cr: false,
    codec: None,
};

impl Default for TextOutput {
    fn default() -> Self {
        TextOutput
    }
}

impl TextOutput {
    /// Puts this string or character between fields. It may not hold a line break.
    #[must_use]
    pub fn separator(self, separator: impl Into<String>) -> Self {
        let separator = separator.into();
        let simple_separator = match *separator.as_bytes() {
            [byte] if !byte.is_ascii_digit() && byte != b'-' => Some(byte),
            _ => None,
        };
        TextOutput { separator: separator.into(), simple_separator, ..self }
    }

    /// Lets a record of a single field hold a CR, as the lines of
    /// [`TextInput::keep_lone_cr`](crate::input::TextInput::keep_lone_cr) may.
    #[must_use]
    pub fn keep_lone_cr(self) -> Self {
        TextOutput { keeps_lone_cr: true, ..self }
    }

    /// Compresses each file, and adds the codec's extension to its name.
    #[must_use]
    pub fn compress(self, codec: impl Into<Option<Codec>>) -> Self {
        TextOutput { codec: codec.into(), ..self }
    }

    /// Prints the fields a line each, and then rewrites them as one line.
    #[inline(never)]
    fn join(&self, row: impl ToFields, piece: &mut Vec<u8>) -> Result<()> {
        let start = piece.len();
        row.write_fields(&mut Fields::new(piece, b'\n'))?;
        if piece.len() == start {
            piece.push(b'\n');
        }
        let separator = self.separator.as_bytes();
        let end = piece.len();
        let mut from = start;
        while let Some(length) = memchr::memchr(b'\n', &piece[from..end]) {
            let field = piece.len();
            piece.extend_from_within(from..from + length);
            from += length + 1;
            piece.extend_from_slice(if from < end { separator } else { b"\n" });
            // Searched with what follows it, since `a:` before `::` would be cut too early.
            if !separator.is_empty()
                && memmem::find(&piece[field..], separator).is_some_and(|at| at < length)
            {
                return Err(unprintable(&piece[field..field + length]));
            }
        }
        piece.drain(start..end);
        Ok(())
    }

    #[inline(always)]
    fn print<R: ToFields>(&self, row: R, piece: &mut Vec<u8>) -> Result<()> {
        if matches!(R::COUNT, Some(0 | 1)) {
            return row.write_fields(&mut Fields::new(piece, b'\n'));
        }
        let Some(separator) = self.simple_separator else {
            std::hint::cold_path();
            return self.join(row, piece);
        };
        let start = piece.len();
        let mut fields = Fields::new(piece, separator);
        row.write_fields(&mut fields)?;
        if fields.piece.len() == start {
            fields.piece.push(b'\n');
        } else {
            fields.piece.set_last(b'\n');
        }
        Ok(())
    }
}

/// Prints a field as a line that only LF ends.
struct LineWithReturns<'a>(&'a mut Vec<u8>);

impl FieldWriter for LineWithReturns<'_> {
    #[cold]
    fn text(&mut self, text: &[u8]) -> Result<()> {
        if text.contains(&b'\n') {
            return Err(unprintable(text));
        }
        self.0.extend_from_slice(text);
        self.0.push(b'\n');
        Ok(())
    }
}

impl<K, V> OutputFormat<K, V> for TextOutput
where
    K: for<'a> Printable<'a>,
    V: for<'a> Printable<'a>,
{
    fn open(&self, task: TaskOutput) -> Result<impl RecordWriter<K, V>> {
        Ok(PieceBuffer::new(self, PieceFormat::<K, V>::open_part(self, &task)?))
    }

    fn pieces(&self) -> Option<&impl PieceFormat<K, V>> {
        Some(self)
    }

    fn working_memory(&self) -> usize {
        self.codec.map_or(0, Codec::working_memory)
    }
}

impl<K, V> PieceFormat<K, V> for TextOutput
where
    K: for<'a> Printable<'a>,
    V: for<'a> Printable<'a>,
{
    #[inline(always)]
    fn encode(&self, key: &K::At<'_>, value: &V::At<'_>, piece: &mut Vec<u8>) -> Result<()> {
        let start = piece.len();
        let printed = self.print((key, value), piece);
        if printed.is_err() {
            piece.truncate(start);
            if self.keeps_lone_cr && <(&K::At<'_>, &V::At<'_>)>::COUNT == Some(1) {
                return (key, value).write_fields(&mut LineWithReturns(piece));
            }
        }
        printed
    }

    fn open_part(&self, task: &TaskOutput) -> Result<Box<dyn PieceWriter>> {
        if self.separator.contains(['\n', '\r']) {
            return Err(Error::new(ErrorKind::Config, "the output separator holds a line break"));
        }
        open_part(task, self.codec)
    }
}
