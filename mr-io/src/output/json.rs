//! JSON Lines, through serde.

use std::any::TypeId;

use serde::Serialize;

use super::part::open_part;
use super::{OutputFormat, PieceBuffer, PieceFormat, PieceWriter, RecordWriter, TaskOutput};
use crate::codec::Codec;
use crate::{BoxError, Error, ErrorKind, Result, Writable};

/// Writes a line of JSON for each record: `{"key":…,"value":…}`, or where one side is `()`, the
/// other alone. JSON has no NaN or infinity, so those become `null`.
///
/// ```
/// # use mr_io::{codec::Codec, output::JsonLinesOutput};
/// let plain = JsonLinesOutput;
/// let packed = JsonLinesOutput.compress(Codec::Zstd);
/// ```
#[derive(Clone, Debug, Default)]
pub struct JsonLinesOutput {
    codec: Option<Codec>,
}

/// JSON Lines output with no compression.
#[allow(non_upper_case_globals)]
pub const JsonLinesOutput: JsonLinesOutput = JsonLinesOutput { codec: None };

impl JsonLinesOutput {
    /// Compresses each file, and adds the codec's extension to its name.
    #[must_use]
    pub fn compress(self, codec: impl Into<Option<Codec>>) -> Self {
        JsonLinesOutput { codec: codec.into() }
    }
}

/// What [`Printable`](super::Printable) is to text.
pub trait Serializable<'a>: Writable<At<'a>: Serialize> {}

impl<'a, T: Writable<At<'a>: Serialize>> Serializable<'a> for T {}

#[inline]
fn print<K: Writable, V: Writable>(
    key: &impl Serialize,
    value: &impl Serialize,
    piece: &mut Vec<u8>,
) -> Result<(), BoxError> {
    let start = piece.len();
    if TypeId::of::<V>() == TypeId::of::<()>() {
        serde_json::to_writer(&mut *piece, key)?;
    } else if TypeId::of::<K>() == TypeId::of::<()>() {
        serde_json::to_writer(&mut *piece, value)?;
    } else {
        piece.extend_from_slice(br#"{"key":"#);
        serde_json::to_writer(&mut *piece, key)?;
        piece.extend_from_slice(br#","value":"#);
        serde_json::to_writer(&mut *piece, value)?;
        piece.push(b'}');
    }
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
        print::<K, V>(key, value, piece).map_err(|cause| {
            piece.truncate(start);
            Error::new(ErrorKind::BadRecord, format!("cannot write the record as JSON: {cause}"))
        })
    }

    fn open_part(&self, task: &TaskOutput) -> Result<Box<dyn PieceWriter>> {
        open_part(task, self.codec)
    }
}
