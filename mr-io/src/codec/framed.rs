//! Hadoop's framing of raw Snappy and LZ4. It has no magic number and no checksum.
//!
//! ```text
//! stream = block...
//! block  = plain length (4 bytes) | chunk..., until they add up to it
//! chunk  = compressed length (4 bytes) | raw Snappy or LZ4
//! ```

use std::io::Write;

use super::decode::{Decode, Step};
use super::encode::{Compress, Join, Stream};
use super::{Backend, MAX_WINDOW, MIN_WINDOW};
use crate::{BoxError, Error, ErrorKind, Result};

/// Hadoop needs a chunk to fit its buffer of 256 KiB, compressed or not.
const CHUNK_SIZE: usize = 128 << 10;
/// Neither format can say more than this with one byte.
const MAX_RATIO: usize = 255;
const EMPTY_STREAM: [u8; 4] = [0; 4];

#[derive(Clone, Copy)]
pub(super) enum Raw {
    #[cfg(feature = "snappy")]
    Snappy,
    #[cfg(feature = "lz4")]
    Lz4,
}

impl Raw {
    /// `output` has room for the worst case.
    fn compress_chunk(self, input: &[u8], output: &mut [u8]) -> Result<usize, BoxError> {
        Ok(match self {
            #[cfg(feature = "snappy")]
            Raw::Snappy => snap::raw::Encoder::new().compress(input, output)?,
            #[cfg(feature = "lz4")]
            Raw::Lz4 => lz4_flex::block::compress_into(input, output)?,
        })
    }

    fn decompress_chunk(self, input: &[u8], output: &mut [u8]) -> Result<usize, BoxError> {
        Ok(match self {
            #[cfg(feature = "snappy")]
            Raw::Snappy => snap::raw::Decoder::new().decompress(input, output)?,
            #[cfg(feature = "lz4")]
            Raw::Lz4 => lz4_flex::block::decompress_into(input, output)?,
        })
    }
}

impl Backend for Raw {
    fn decode(&self, window: usize) -> Result<Box<dyn Decode>> {
        Ok(Box::new(Unframe {
            raw: *self,
            // A chunk is held twice: compressed and plain.
            window: (window / 2).clamp(MIN_WINDOW, MAX_WINDOW),
            next: Part::BlockLength,
            gathered: Vec::new(),
            block_left: 0,
            plain: Vec::new(),
            unread: 0..0,
        }))
    }

    fn compressor(&self) -> Result<Box<dyn Compress>> {
        Ok(Box::new(*self))
    }

    fn stream(&self, threads: usize) -> Result<Box<dyn Stream>> {
        let raw = *self;
        // One chunk is too little work for a thread.
        Ok(Blocks { is_empty: true }.stream(2 * CHUNK_SIZE, threads, move |chunks| {
            let mut compressed = Vec::new();
            { raw }.compress(chunks, &mut compressed).map(|()| compressed)
        }))
    }
}

impl Compress for Raw {
    fn compress(&mut self, input: &[u8], output: &mut Vec<u8>) -> Result<()> {
        if input.is_empty() {
            output.extend(EMPTY_STREAM);
        }
        for chunk in input.chunks(CHUNK_SIZE) {
            let start = output.len();
            output.resize(start + 8 + chunk.len() + chunk.len() / 6 + 32, 0);
            let (lengths, room) = output[start..].split_at_mut(8);
            let written = self.compress_chunk(chunk, room).map_err(std::io::Error::other)?;
            lengths[..4].copy_from_slice(&(chunk.len() as u32).to_be_bytes());
            lengths[4..].copy_from_slice(&(written as u32).to_be_bytes());
            output.truncate(start + 8 + written);
        }
        Ok(())
    }
}

struct Blocks {
    is_empty: bool,
}

impl Join for Blocks {
    type Block = Vec<u8>;

    fn block(&mut self, block: Vec<u8>, output: &mut dyn Write) -> Result<()> {
        self.is_empty = false;
        Ok(output.write_all(&block)?)
    }

    fn end(&mut self, output: &mut dyn Write) -> Result<()> {
        // Hadoop takes an empty block for the end, so none may precede a file joined to this one.
        if self.is_empty {
            output.write_all(&EMPTY_STREAM)?;
        }
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    BlockLength,
    ChunkLength,
    Chunk(usize),
}

struct Unframe {
    raw: Raw,
    window: usize,
    next: Part,
    /// The start of `next`, where it arrives in several pieces.
    gathered: Vec<u8>,
    /// Plain bytes that the block's chunks still owe.
    block_left: usize,
    plain: Vec<u8>,
    /// What of `plain` has not been handed out.
    unread: std::ops::Range<usize>,
}

impl Unframe {
    /// Takes the whole of the next part, and returns how much went straight to `output`.
    fn take(&mut self, part: &[u8], output: &mut [u8]) -> Result<usize, BoxError> {
        let length = || part.try_into().map(|bytes| u32::from_be_bytes(bytes) as usize);
        let mut written = 0;
        match self.next {
            Part::BlockLength => self.block_left = length()?,
            Part::ChunkLength => {
                self.next = Part::Chunk(self.check_chunk(length()?)?);
                return Ok(0);
            }
            Part::Chunk(_) => {
                let most = self.block_left.min(part.len().saturating_mul(MAX_RATIO));
                let most = most.min(self.window);
                if let Some(room) = output.get_mut(..most) {
                    written = self.raw.decompress_chunk(part, room)?;
                    self.block_left -= written;
                } else {
                    if self.plain.len() < most {
                        // Fresh zeroed pages take no memory until they are written.
                        self.plain = vec![0; most];
                    }
                    self.unread = 0..self.raw.decompress_chunk(part, &mut self.plain[..most])?;
                    self.block_left -= self.unread.len();
                }
            }
        }
        self.next = if self.block_left == 0 { Part::BlockLength } else { Part::ChunkLength };
        Ok(written)
    }

    fn check_chunk(&self, length: usize) -> Result<usize, BoxError> {
        if length == 0 || length / 2 > self.block_left.saturating_add(32) {
            let left = self.block_left;
            return Err(format!("{length} bytes cannot be a chunk of a block of {left}").into());
        }
        if length > self.window {
            let message = format!(
                "a compressed chunk of {length} bytes is over the limit of {}; the file is \
                 damaged, or is not in Hadoop's framing",
                self.window
            );
            return Err(Error::new(ErrorKind::Limit, message).into());
        }
        Ok(length)
    }
}

impl Decode for Unframe {
    fn held(&self, _: u64) -> u64 {
        (self.plain.len() + self.gathered.capacity()) as u64
    }

    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<Step, BoxError> {
        let (mut read, mut written) = (0, 0);
        if self.unread.is_empty() {
            let size = if let Part::Chunk(length) = self.next { length } else { 4 };
            read = input.len().min(size - self.gathered.len());
            if read == size {
                written = self.take(&input[..size], output)?;
            } else {
                self.gathered.extend_from_slice(&input[..read]);
                if self.gathered.len() < size {
                    return Ok(Step { read, written, ended: false });
                }
                let gathered = std::mem::take(&mut self.gathered);
                written = self.take(&gathered, output)?;
                self.gathered = gathered;
                self.gathered.clear();
            }
        }
        if !self.unread.is_empty() {
            written = self.unread.len().min(output.len());
            output[..written].copy_from_slice(&self.plain[self.unread.start..][..written]);
            self.unread.start += written;
        }
        Ok(Step { read, written, ended: self.next == Part::BlockLength && self.unread.is_empty() })
    }
}
