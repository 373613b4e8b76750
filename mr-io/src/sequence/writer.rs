//! Puts syncs between encoded records, and compresses them in blocks that the data alone decides.

use super::{Compression, Header, MARKER_SIZE, RECORD_PREFIX, SYNC_SIZE};
use crate::codec::Codec;
use crate::output::{Block, BlockQueue, BlockSize, OutputFile, Piece, PieceWriter, TaskOutput};
use crate::writable::write_vlong;
use crate::{Audience, Error, ErrorKind, Result, Setting};

/// The two lengths before a record.
#[inline]
pub(super) fn record_prefix(length: usize, key_length: usize) -> Result<[u8; RECORD_PREFIX]> {
    match i32::try_from(length) {
        Ok(_) => Ok(((length as u64) << 32 | key_length as u64).to_be_bytes()),
        Err(_) => Err(Error::new(ErrorKind::Limit, "a SequenceFile's record is over 2 GiB")),
    }
}

/// The keys and values of a piece.
fn records(mut piece: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || {
        let (prefix, rest) = piece.split_first_chunk()?;
        let lengths = u64::from_be_bytes(*prefix);
        let record;
        (record, piece) = rest.split_at((lengths >> 32) as usize);
        Some(record.split_at(lengths as u32 as usize))
    })
}

fn find_ends(piece: &mut Piece) {
    piece.find_ends(|rest| {
        RECORD_PREFIX + rest.first_chunk().map_or(0, |&length| u32::from_be_bytes(length) as usize)
    });
}

/// Finds the ends of a piece's records, unless that was done, and checks those that go into the
/// file as they are.
pub(super) fn prepare(piece: &mut Piece, marker: Option<&[u8; MARKER_SIZE]>) -> Result<()> {
    if !piece.ends.is_empty() {
        return Ok(());
    }
    find_ends(piece);
    marker.map_or(Ok(()), |marker| refuse_marker(&piece.bytes, marker))
}

/// The marker is not random, so a record that holds a like SequenceFile would hold it too.
fn refuse_marker(data: &[u8], marker: &[u8; MARKER_SIZE]) -> Result<()> {
    if memchr::memmem::find(data, marker).is_none() {
        return Ok(());
    }
    let message =
        "a record holds the SequenceFile's own sync marker, which would mislead its readers";
    Err(Error::new(ErrorKind::BadRecord, message)
        .advise(Audience::Library, "add any `metadata` to the output to get another marker")
        .suggest(Audience::Command, "get another marker from another", Setting::Codec))
}

pub(super) struct SequenceWriter {
    file: SyncedFile,
    marker: [u8; MARKER_SIZE],
    /// `None` with no compression. A compressed block comes back as one record.
    blocks: Option<BlockQueue<Piece>>,
}

impl SequenceWriter {
    pub fn create(
        task: &TaskOutput,
        header: &Header,
        sync_interval: u64,
        block_size: usize,
    ) -> Result<Self> {
        if let Compression::Record(codec) | Compression::Block(codec) = header.compression {
            codec.ensure_built()?;
        }
        let start = [&header.before_marker()?[..], &header.sync_marker].concat();
        let mut file = task.create(task.part_name())?;
        file.append(&start)?;
        let (compression, marker) = (header.compression, header.sync_marker);
        let sync_interval = if let Compression::Block(_) = compression { 0 } else { sync_interval };
        let file =
            SyncedFile { file, sync: header.sync(), sync_interval, since_sync: start.len() as u64 };
        let queue = |codec, compress: fn(Codec, &Block) -> Result<Piece>| {
            BlockQueue::new(BlockSize::Records(block_size), task.threads(), move |block| {
                let piece = compress(codec, &block)?;
                refuse_marker(&piece.bytes, &marker).map(|()| piece)
            })
        };
        let blocks = match compression {
            Compression::None => None,
            Compression::Record(codec) => Some(queue(codec, compress_values)),
            Compression::Block(codec) => Some(queue(codec, compress_block)),
        };
        Ok(SequenceWriter { file, marker, blocks })
    }
}

impl PieceWriter for SequenceWriter {
    fn write(&mut self, piece: &[u8]) -> Result<()> {
        self.write_piece(&mut piece.into())
    }

    fn write_piece(&mut self, piece: &mut Piece) -> Result<()> {
        prepare(piece, self.blocks.is_none().then_some(&self.marker))?;
        match &mut self.blocks {
            Some(blocks) => blocks.push(piece, |block| self.file.write(&block)),
            None => self.file.write(piece),
        }
    }

    fn settle(&mut self) -> Result<usize> {
        self.blocks.as_mut().map_or(Ok(0), |blocks| blocks.settle(|block| self.file.write(&block)))
    }

    fn close(mut self: Box<Self>) -> Result<()> {
        if let Some(blocks) = &mut self.blocks {
            blocks.finish(|block| self.file.write(&block))?;
        }
        self.file.file.finish()
    }
}

fn compress_values(codec: Codec, block: &Block) -> Result<Piece> {
    let (mut compressor, mut piece) = (codec.compressor()?, Vec::new());
    for (key, value) in block.parts().flat_map(records) {
        piece.extend_from_slice(&[0; RECORD_PREFIX]);
        let start = piece.len();
        piece.extend_from_slice(key);
        compressor.compress(value, &mut piece)?;
        let prefix = record_prefix(piece.len() - start, key.len())?;
        piece[start - RECORD_PREFIX..start].copy_from_slice(&prefix);
    }
    let mut piece = Piece { bytes: piece, ends: Vec::new() };
    find_ends(&mut piece);
    Ok(piece)
}

fn compress_block(codec: Codec, block: &Block) -> Result<Piece> {
    let mut buffers: [Vec<u8>; 4] = Default::default();
    let [key_lengths, keys, value_lengths, values] = &mut buffers;
    let mut count = 0;
    for (key, value) in block.parts().flat_map(records) {
        write_vlong(key.len() as i64, key_lengths);
        keys.extend_from_slice(key);
        write_vlong(value.len() as i64, value_lengths);
        values.extend_from_slice(value);
        count += 1;
    }
    let (mut compressor, mut compressed, mut block) = (codec.compressor()?, Vec::new(), Vec::new());
    write_vlong(count, &mut block);
    for buffer in buffers {
        compressed.clear();
        compressor.compress(&buffer, &mut compressed)?;
        write_vlong(compressed.len() as i64, &mut block);
        block.extend_from_slice(&compressed);
    }
    Ok(Piece { ends: vec![block.len()], bytes: block })
}

struct SyncedFile {
    file: OutputFile,
    sync: [u8; SYNC_SIZE],
    sync_interval: u64,
    since_sync: u64,
}

impl SyncedFile {
    fn write(&mut self, piece: &Piece) -> Result<()> {
        let mut start = 0;
        while start < piece.bytes.len() {
            if self.since_sync >= self.sync_interval {
                self.since_sync = 0;
                self.file.append(&self.sync)?;
            }
            let until_sync =
                (self.sync_interval - self.since_sync).clamp(1, piece.bytes.len() as u64);
            let end = piece.end_from(start + until_sync as usize).unwrap_or(piece.bytes.len());
            self.file.append(&piece.bytes[start..end])?;
            self.since_sync += (end - start) as u64;
            start = end;
        }
        Ok(())
    }
}
