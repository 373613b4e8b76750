//! gzip and zlib: a header and a checksum around DEFLATE.

use std::io::Write;

use flate2::{Compression, Crc, Decompress, FlushCompress, FlushDecompress, Status};

use super::Backend;
use super::decode::{Decode, Step};
use super::encode::{Compress, Join, Stream};
use crate::{BoxError, Error, ErrorKind, Result};

/// Each block starts without history, which costs about 1% at this size.
const BLOCK_SIZE: usize = 256 << 10;
const WINDOW_BITS: u8 = 15;
/// No name, no time and an unknown system, so that the bytes are the same everywhere.
const GZIP_HEADER: &[u8] = &[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
const ZLIB_HEADER: &[u8] = &[0x78, 0x9c];
const EMPTY_LAST_BLOCK: &[u8] = &[3, 0];

#[derive(Clone, Copy)]
#[cfg_attr(not(all(feature = "gzip", feature = "deflate")), allow(dead_code))]
pub(super) enum Wrapper {
    Gzip,
    Zlib,
}

impl Backend for Wrapper {
    fn decode(&self, _: usize) -> Result<Box<dyn Decode>> {
        Ok(Box::new(Inflate { wrapper: *self, member: None }))
    }

    fn compressor(&self) -> Result<Box<dyn Compress>> {
        Ok(Box::new(match self {
            Wrapper::Gzip => flate2::Compress::new_gzip(Compression::default(), WINDOW_BITS),
            Wrapper::Zlib => flate2::Compress::new(Compression::default(), true),
        }))
    }

    fn stream(&self, threads: usize) -> Result<Box<dyn Stream>> {
        let wrapper = *self;
        let header = if let Wrapper::Gzip = wrapper { GZIP_HEADER } else { ZLIB_HEADER };
        let joined = Joined { header, checksum: Checksum::of(wrapper, &[]) };
        Ok(joined.stream(BLOCK_SIZE, threads, move |block| {
            let mut compressed = Vec::new();
            let mut state = flate2::Compress::new(Compression::default(), false);
            deflate(&mut state, block, &mut compressed, FlushCompress::Sync)?;
            Ok((compressed, Checksum::of(wrapper, block)))
        }))
    }
}

struct Inflate {
    wrapper: Wrapper,
    member: Option<Decompress>,
}

impl Decode for Inflate {
    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<Step, BoxError> {
        let member = self.member.get_or_insert_with(|| match self.wrapper {
            Wrapper::Gzip => Decompress::new_gzip(WINDOW_BITS),
            Wrapper::Zlib => Decompress::new(true),
        });
        let before = (member.total_in(), member.total_out());
        let ended = member.decompress(input, output, FlushDecompress::None)? == Status::StreamEnd;
        let step = Step::between(before, (member.total_in(), member.total_out()), ended);
        match self.wrapper {
            Wrapper::Zlib if ended => member.reset(true),
            // A reset would forget that the stream is gzip.
            Wrapper::Gzip if ended => self.member = None,
            _ => {}
        }
        Ok(step)
    }

    fn allows_padding(&self) -> bool {
        true
    }
}

/// Compresses all of `input` and flushes it.
fn deflate(
    state: &mut flate2::Compress,
    input: &[u8],
    output: &mut Vec<u8>,
    flush: FlushCompress,
) -> Result<()> {
    // Above DEFLATE's worst case of nine bits a byte, so that one call does it.
    let (start, bound) = (output.len(), input.len() + input.len() / 4 + 64);
    output.resize(start + bound, 0);
    state.compress(input, &mut output[start..], flush).map_err(std::io::Error::other)?;
    let written = state.total_out() as usize;
    output.truncate(start + written);
    if written == bound || state.total_in() != input.len() as u64 {
        return Err(Error::new(ErrorKind::Io, "the compressor overran its worst case"));
    }
    Ok(())
}

impl Compress for flate2::Compress {
    fn compress(&mut self, input: &[u8], output: &mut Vec<u8>) -> Result<()> {
        self.reset();
        deflate(self, input, output, FlushCompress::Finish)
    }
}

/// Of some bytes, with their length.
enum Checksum {
    Crc(Crc, u32),
    Adler(u32, u32),
}

impl Checksum {
    fn of(wrapper: Wrapper, bytes: &[u8]) -> Self {
        let len = bytes.len() as u32;
        match wrapper {
            Wrapper::Gzip => {
                let mut crc = Crc::new();
                crc.update(bytes);
                Checksum::Crc(crc, len)
            }
            Wrapper::Zlib => Checksum::Adler(simd_adler32::adler32(&bytes), len),
        }
    }

    /// Makes it the checksum of its bytes followed by those of `next`.
    fn append(&mut self, next: &Checksum) {
        match (self, next) {
            (Checksum::Crc(crc, len), Checksum::Crc(next, next_len)) => {
                crc.combine(next);
                *len = len.wrapping_add(*next_len);
            }
            (Checksum::Adler(adler, _), &Checksum::Adler(next, next_len)) => {
                // The low half is 1 plus the sum of the bytes, and the high half sums the low one.
                const MODULUS: u64 = 65_521;
                let [(low, high), (next_low, next_high)] =
                    [*adler, next].map(|sum| (u64::from(sum & 0xFFFF), u64::from(sum >> 16)));
                let sum = low + MODULUS - 1;
                let high = (high + next_high + sum * u64::from(next_len)) % MODULUS;
                *adler = ((high << 16) | ((sum + next_low) % MODULUS)) as u32;
            }
            _ => unreachable!("a stream has one kind of checksum"),
        }
    }
}

/// One member made of blocks that were compressed apart, each flushed to a byte boundary. Many
/// readers of zlib would stop after the first of several members.
struct Joined {
    /// Empty once written.
    header: &'static [u8],
    checksum: Checksum,
}

impl Join for Joined {
    type Block = (Vec<u8>, Checksum);

    fn block(&mut self, (bytes, checksum): Self::Block, output: &mut dyn Write) -> Result<()> {
        output.write_all(std::mem::take(&mut self.header))?;
        self.checksum.append(&checksum);
        Ok(output.write_all(&bytes)?)
    }

    fn end(&mut self, output: &mut dyn Write) -> Result<()> {
        output.write_all(self.header)?;
        output.write_all(EMPTY_LAST_BLOCK)?;
        Ok(match &self.checksum {
            Checksum::Crc(crc, length) => {
                output.write_all([crc.sum(), *length].map(u32::to_le_bytes).as_flattened())
            }
            Checksum::Adler(adler, _) => output.write_all(&adler.to_be_bytes()),
        }?)
    }
}
