//! bzip2, written as one stream whose blocks are compressed apart.
//!
//! ```text
//! "BZh" level | block... | end magic (48 bits) | checksum (32 bits) | zeros to a whole byte
//! block = magic (48 bits) | checksum (32 bits) | data, any number of bits
//! ```

use std::io::{Read, Write};

use bzip2::bufread::BzEncoder;
use bzip2::{Compression, Decompress, Status};

use super::Backend;
use super::decode::{Decode, Step};
use super::encode::{Compress, Join, Stream};
use crate::{BoxError, Error, ErrorKind, Result};

/// Blocks of 200 kB, for 2 MB of state. The usual level 9 takes 7.6 MB.
const LEVEL: u32 = 2;
const HEADER: &[u8] = &[b'B', b'Z', b'h', b'0' + LEVEL as u8];
/// Always fits one block, though bzip2's first step may turn four bytes into five.
const BLOCK_SIZE: usize = 156 << 10;
const END_MAGIC: u64 = 0x1772_4538_5090;
const MAGIC_BITS: usize = 48;
const TRAILER_BITS: usize = MAGIC_BITS + 32;

pub(super) struct Bzip2;

impl Backend for Bzip2 {
    fn decode(&self, _: usize) -> Result<Box<dyn Decode>> {
        Ok(Box::new(Decompress::new(false)))
    }

    fn compressor(&self) -> Result<Box<dyn Compress>> {
        Ok(Box::new(Bzip2))
    }

    fn stream(&self, threads: usize) -> Result<Box<dyn Stream>> {
        let spliced = Spliced { bytes: HEADER.to_vec(), bits: 0, bit_count: 0, checksum: 0 };
        Ok(spliced.stream(BLOCK_SIZE, threads, |block| {
            let mut stream = Vec::new();
            Bzip2.compress(block, &mut stream).map(|()| stream)
        }))
    }
}

impl Decode for Decompress {
    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<Step, BoxError> {
        let before = (self.total_in(), self.total_out());
        let ended = self.decompress(input, output)? == Status::StreamEnd;
        let step = Step::between(before, (self.total_in(), self.total_out()), ended);
        if ended {
            *self = Decompress::new(false);
        }
        Ok(step)
    }

    fn allows_padding(&self) -> bool {
        true
    }
}

impl Compress for Bzip2 {
    fn compress(&mut self, input: &[u8], output: &mut Vec<u8>) -> Result<()> {
        BzEncoder::new(input, Compression::new(LEVEL)).read_to_end(output)?;
        Ok(())
    }
}

/// Splices the blocks of one-block streams, since some readers stop at the end of the first of
/// several streams.
struct Spliced {
    /// Whole bytes not yet written.
    bytes: Vec<u8>,
    /// The low `bit_count` bits follow them.
    bits: u64,
    bit_count: usize,
    checksum: u32,
}

impl Spliced {
    fn push(&mut self, bits: u64, count: usize) {
        self.bits = self.bits << count | bits;
        self.bit_count += count;
        while self.bit_count >= 8 {
            self.bit_count -= 8;
            self.bytes.push((self.bits >> self.bit_count) as u8);
        }
    }

    fn splice(&mut self, stream: &[u8]) -> Option<()> {
        let body = stream.strip_prefix(HEADER)?;
        let checksum = u32::from_be_bytes(*body.get(MAGIC_BITS / 8..)?.first_chunk()?);
        // With one block, the stream's checksum is the block's.
        let trailer = u128::from(END_MAGIC) << 32 | u128::from(checksum);
        let tail = u128::from_be_bytes(*body.last_chunk()?);
        let padding = (0..8).find(|padding| (tail >> padding) % (1 << TRAILER_BITS) == trailer)?;
        let length = body.len() * 8 - TRAILER_BITS - padding;
        let (words, bytes) = body[..length / 8].as_chunks();
        for &word in words {
            self.bits = self.bits << 32 | u64::from(u32::from_be_bytes(word));
            self.bytes.extend(((self.bits >> self.bit_count) as u32).to_be_bytes());
        }
        for &byte in bytes {
            self.push(byte.into(), 8);
        }
        self.push(u64::from(body[length / 8]) >> (8 - length % 8), length % 8);
        self.checksum = self.checksum.rotate_left(1) ^ checksum;
        Some(())
    }
}

impl Join for Spliced {
    type Block = Vec<u8>;

    fn block(&mut self, stream: Vec<u8>, output: &mut dyn Write) -> Result<()> {
        self.splice(&stream)
            .ok_or_else(|| Error::new(ErrorKind::Io, "bzip2 did not make a single block"))?;
        output.write_all(&self.bytes)?;
        self.bytes.clear();
        Ok(())
    }

    fn end(&mut self, output: &mut dyn Write) -> Result<()> {
        self.push(END_MAGIC, MAGIC_BITS);
        self.push(self.checksum.into(), 32);
        self.push(0, 7);
        Ok(output.write_all(&self.bytes)?)
    }
}
