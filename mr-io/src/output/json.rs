//! JSON Lines, through serde.

use std::any::TypeId;
use std::cell::Cell;
use std::io::{self, Write};

use serde::Serialize;

use super::part::open_part;
use super::{OutputFormat, PieceBuffer, PieceFormat, PieceWriter, RecordWriter, TaskOutput};
use crate::codec::Codec;
use crate::writable::with_serde::Watch;
use crate::{Audience, BoxError, Error, ErrorKind, Result, Writable};

/// Writes a line of JSON for each record: `{"key":…,"value":…}`, or where one side is `()`, the
/// other alone. Maps are in key order, unless a field has [`own_order`](crate::writable::own_order).
/// JSON has no NaN or infinity, so a record that holds one is an error.
///
/// ```
/// # use mr_io::{codec::Codec, output::JsonLinesOutput};
/// let plain = JsonLinesOutput;
/// let packed = JsonLinesOutput.compress(Codec::Zstd);
/// ```
#[derive(Clone, Debug, Default)]
pub struct JsonLinesOutput {
    codec: Option<Codec>,
    non_finite_as_null: bool,
}

/// JSON Lines output with no compression.
#[allow(non_upper_case_globals)]
pub const JsonLinesOutput: JsonLinesOutput =
    JsonLinesOutput { codec: None, non_finite_as_null: false };

impl JsonLinesOutput {
    /// Compresses each file, and adds the codec's extension to its name.
    #[must_use]
    pub fn compress(self, codec: impl Into<Option<Codec>>) -> Self {
        JsonLinesOutput { codec: codec.into(), ..self }
    }

    /// Writes NaN and infinity as `null`.
    #[must_use]
    pub fn non_finite_as_null(self) -> Self {
        JsonLinesOutput { non_finite_as_null: true, ..self }
    }
}

/// What [`Printable`](super::Printable) is to text.
pub trait Serializable<'a>: Writable<At<'a>: Serialize> {}

impl<'a, T: Writable<At<'a>: Serialize>> Serializable<'a> for T {}

/// Appends to a piece, and keeps `position` at its length.
struct Line<'a> {
    piece: &'a mut Vec<u8>,
    position: &'a Cell<usize>,
}

impl Write for Line<'_> {
    #[inline]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.piece.extend_from_slice(bytes);
        self.position.set(self.piece.len());
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[inline]
fn print<K: Writable, V: Writable>(
    key: &impl Serialize,
    value: &impl Serialize,
    watch: &Watch,
    piece: &mut Vec<u8>,
) -> Result<(), BoxError> {
    let (start, position) = (piece.len(), &watch.position);
    let (key, value) = (&watch.over(key), &watch.over(value));
    if TypeId::of::<V>() == TypeId::of::<()>() {
        serde_json::to_writer(Line { piece, position }, key)?;
    } else if TypeId::of::<K>() == TypeId::of::<()>() {
        serde_json::to_writer(Line { piece, position }, value)?;
    } else {
        piece.extend_from_slice(br#"{"key":"#);
        serde_json::to_writer(Line { piece, position }, key)?;
        piece.extend_from_slice(br#","value":"#);
        serde_json::to_writer(Line { piece, position }, value)?;
        piece.push(b'}');
    }
    watch.sort_maps(piece);
    // A raw value keeps its line breaks. Those in strings are escaped, so these are white space.
    for byte in &mut piece[start..] {
        *byte = if matches!(*byte, b'\n' | b'\r') { b' ' } else { *byte };
    }
    piece.push(b'\n');
    Ok(())
}

impl<K, V> OutputFormat<K, V> for JsonLinesOutput
where
    K: for<'a> Serializable<'a>,
    V: for<'a> Serializable<'a>,
{
    fn open(&self, task: TaskOutput) -> Result<impl RecordWriter<K, V>> {
        Ok(PieceBuffer::new(self, open_part(&task, self.codec)?))
    }

    fn pieces(&self) -> Option<&impl PieceFormat<K, V>> {
        Some(self)
    }

    fn working_memory(&self) -> usize {
        self.codec.map_or(0, Codec::working_memory)
    }
}

impl<K, V> PieceFormat<K, V> for JsonLinesOutput
where
    K: for<'a> Serializable<'a>,
    V: for<'a> Serializable<'a>,
{
    #[inline]
    fn encode(&self, key: &K::At<'_>, value: &V::At<'_>, piece: &mut Vec<u8>) -> Result<()> {
        let start = piece.len();
        let watch = Watch::for_json(!self.non_finite_as_null);
        print::<K, V>(key, value, &watch, piece).map_err(|cause| {
            piece.truncate(start);
            let error = Error::new(
                ErrorKind::BadRecord,
                format!("cannot write the record as JSON: {cause}"),
            );
            match watch.met_non_finite.get() {
                true => error.advise(
                    Audience::Library,
                    "to write `null`, call `non_finite_as_null` on the output",
                ),
                false => error,
            }
        })
    }

    fn open_part(&self, task: &TaskOutput) -> Result<Box<dyn PieceWriter>> {
        open_part(task, self.codec)
    }
}
