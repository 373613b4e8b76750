//! Hadoop's SequenceFileOutputFormat.

use std::collections::BTreeMap;

use super::class::{Form, shape_entry, shape_of};
use super::writer::SequenceWriter;
use super::{Compression, Header, MARKER_SIZE, RECORD_PREFIX};
use crate::codec::Codec;
use crate::output::{Piece, PieceBuffer, PieceFormat, PieceWriter, TaskOutput};
use crate::{Error, ErrorKind, OutputFormat, RecordWriter, Result, Writable};

/// Writes SequenceFiles that Hadoop reads.
///
/// A type is stored under its [`JAVA_CLASS`](Writable::JAVA_CLASS), or under the class that
/// [`key_class`](Self::key_class) or [`value_class`](Self::value_class) gives. With neither, an
/// unsigned integer of up to 64 bits becomes a `LongWritable`, and anything else a `BytesWritable`
/// that holds its Writable encoding. The metadata records the [`Shape`](crate::writable::Shape) of
/// any type but a standard one.
///
/// ```
/// # use mr_io::{codec::Codec, sequence::SequenceOutput};
/// let plain = SequenceOutput;
/// let packed = SequenceOutput.compress(Codec::Snappy).metadata("source", "orders");
/// ```
#[derive(Clone, Debug)]
pub struct SequenceOutput {
    key_class: Option<String>,
    value_class: Option<String>,
    compression: Compression,
    metadata: BTreeMap<String, String>,
    sync_marker: Option<[u8; MARKER_SIZE]>,
    sync_interval: u64,
    block_size: usize,
}

/// SequenceFile output with no compression and no metadata.
#[allow(non_upper_case_globals)]
pub const SequenceOutput: SequenceOutput = SequenceOutput {
    key_class: None,
    value_class: None,
    compression: Compression::None,
    metadata: BTreeMap::new(),
    sync_marker: None,
    sync_interval: 102_400,
    // A quarter of Hadoop's: a thread holds a block three times over, beside the codec's state.
    block_size: 256 << 10,
};

impl Default for SequenceOutput {
    fn default() -> Self {
        SequenceOutput
    }
}

impl SequenceOutput {
    /// Compresses blocks of records.
    #[must_use]
    pub fn compress(self, codec: impl Into<Option<Codec>>) -> Self {
        self.compression(codec.into().map_or(Compression::None, Compression::Block))
    }

    /// Chooses what is compressed. Blocks are smaller and faster than records, unless values are
    /// large.
    #[must_use]
    pub fn compression(self, compression: Compression) -> Self {
        SequenceOutput { compression, ..self }
    }

    /// Adds an entry to each file's header, which may take 1 MiB in all.
    #[must_use]
    pub fn metadata(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.metadata.insert(name.into(), value.into());
        self
    }

    /// Names the Java class of the keys, which must read the bytes that their type writes.
    #[must_use]
    pub fn key_class(self, class: impl Into<String>) -> Self {
        SequenceOutput { key_class: Some(class.into()), ..self }
    }

    /// Names the Java class of the values, which must read the bytes that their type writes.
    #[must_use]
    pub fn value_class(self, class: impl Into<String>) -> Self {
        SequenceOutput { value_class: Some(class.into()), ..self }
    }

    /// Uses these random-looking bytes as the sync marker, in place of a hash of the header. It is
    /// for matching a file of Hadoop's byte for byte, so no shapes are recorded.
    #[must_use]
    pub fn sync_marker(self, marker: [u8; 16]) -> Self {
        SequenceOutput { sync_marker: Some(marker), ..self }
    }

    /// Writes a sync once so many bytes have passed since the last; by default 102,400. Block
    /// compression writes one before each block instead.
    #[must_use]
    pub fn sync_interval(self, bytes: u64) -> Self {
        SequenceOutput { sync_interval: bytes, ..self }
    }

    /// Ends a compressed block once its records, with 8 bytes for each, reach this size; by
    /// default 256 KiB, and at most 4 MiB.
    #[must_use]
    pub fn block_size(self, bytes: usize) -> Self {
        SequenceOutput { block_size: bytes, ..self }
    }

    fn metadata_for<K: Writable, V: Writable>(&self) -> BTreeMap<String, String> {
        let mut metadata = self.metadata.clone();
        if self.sync_marker.is_none() {
            for (side, shape) in [("key", shape_of::<K>()), ("value", shape_of::<V>())] {
                // Metadata that was copied from an input tells of that file's types.
                metadata.remove(&shape_entry(side));
                metadata.extend(shape.map(|shape| (shape_entry(side), shape.to_string())));
            }
        }
        metadata
    }

    #[inline(always)]
    fn append<K: Writable, V: Writable>(
        &self,
        key: &K::At<'_>,
        value: &V::At<'_>,
        piece: &mut Vec<u8>,
    ) -> Result<()> {
        piece.extend_from_slice(&[0; RECORD_PREFIX]);
        let start = piece.len();
        Form::of::<K>(self.key_class.as_deref()).0.write::<K>(key, piece)?;
        let key_length = piece.len() - start;
        Form::of::<V>(self.value_class.as_deref()).0.write::<V>(value, piece)?;
        let prefix = super::writer::record_prefix(piece.len() - start, key_length)?;
        piece[start - RECORD_PREFIX..start].copy_from_slice(&prefix);
        Ok(())
    }
}

/// 128-bit FNV-1a. Hadoop's marker is random, but ours must be the same on every run.
fn derive_marker(header: &[u8]) -> [u8; MARKER_SIZE] {
    const BASIS: u128 = 0x6c62272e_07bb0142_62b82175_6295c58d;
    const PRIME: u128 = 1 << 88 | 0x13b;
    let mix = |hash: u128, &byte: &u8| (hash ^ u128::from(byte)).wrapping_mul(PRIME);
    header.iter().fold(BASIS, mix).to_be_bytes()
}

impl<K: Writable, V: Writable> OutputFormat<K, V> for SequenceOutput {
    fn open(&self, task: TaskOutput) -> Result<impl RecordWriter<K, V>> {
        Ok(PieceBuffer::new(self, PieceFormat::<K, V>::open_part(self, &task)?))
    }

    fn pieces(&self) -> Option<&impl PieceFormat<K, V>> {
        Some(self)
    }

    fn working_memory(&self) -> usize {
        match self.compression {
            Compression::None => 0,
            Compression::Record(codec) | Compression::Block(codec) => {
                codec.working_memory() + 3 * self.block_size
            }
        }
    }
}

/// A piece holds records as an uncompressed file does, without syncs.
impl<K: Writable, V: Writable> PieceFormat<K, V> for SequenceOutput {
    #[inline]
    fn encode(&self, key: &K::At<'_>, value: &V::At<'_>, piece: &mut Vec<u8>) -> Result<()> {
        let start = piece.len();
        self.append::<K, V>(key, value, piece).inspect_err(|_| piece.truncate(start))
    }

    fn prepare(&self, piece: &mut Piece) -> Result<()> {
        let header = (self.compression == Compression::None).then(|| self.header::<K, V>());
        super::writer::prepare(
            piece,
            header.transpose()?.as_ref().map(|header| &header.sync_marker),
        )
    }

    fn open_part(&self, task: &TaskOutput) -> Result<Box<dyn PieceWriter>> {
        if self.block_size > super::BLOCK_ALLOWANCE {
            return Err(Error::new(ErrorKind::Config, "a SequenceFile's block size is over 4 MiB"));
        }
        let header = self.header::<K, V>()?;
        Ok(Box::new(SequenceWriter::create(task, &header, self.sync_interval, self.block_size)?))
    }
}

impl SequenceOutput {
    fn header<K: Writable, V: Writable>(&self) -> Result<Header> {
        let mut header = Header {
            key_class: Form::of::<K>(self.key_class.as_deref()).1.to_owned(),
            value_class: Form::of::<V>(self.value_class.as_deref()).1.to_owned(),
            compression: self.compression,
            metadata: self.metadata_for::<K, V>(),
            sync_marker: [0; MARKER_SIZE],
        };
        header.sync_marker = match self.sync_marker {
            Some(marker) => marker,
            None => derive_marker(&header.before_marker()?),
        };
        Ok(header)
    }
}
