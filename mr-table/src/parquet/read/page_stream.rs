//! Decompresses a page a little at a time.

use std::io::{self, BufReader, Read};
use std::ops::Range;

use mr_io::input::SourceReader;
use mr_io::{Error, Result};
use parquet::basic::CompressionCodec;

use super::page_header::LevelsApart;
use super::pages::{Room, Stop};
use crate::parquet::buffer::Buffer;
use crate::parquet::plain::{self, PREFIX, too_few_values};
use crate::parquet::{codec, damaged};

/// About the size of a part of a large page, and of a read from the file.
pub const PART_SIZE: usize = 256 << 10;

/// What follows a page's header in its file.
pub struct Body<'f> {
    pub reader: &'f SourceReader,
    pub range: Range<u64>,
    /// It must have a [stream](codec::stream).
    pub codec: CompressionCodec,
    pub plain_len: usize,
    pub checksum: Option<u32>,
}

impl Body<'_> {
    /// Lends `read` the page's bytes and the room that is left, and then checks them.
    pub fn stream<T>(
        self,
        levels_apart: Option<LevelsApart>,
        room: Room,
        read: impl FnOnce(&mut PageStream<'_>, Room) -> Result<T, Stop>,
    ) -> Result<T, Stop> {
        let Body { reader, range, mut codec, plain_len, checksum } = self;
        let room = room.take(codec::stream_memory(codec).unwrap_or(0) + 2 * PART_SIZE)?;
        let mut stored =
            Stored { reader, rest: range, checksum: crc32fast::Hasher::new(), failure: None };

        let levels_len = levels_apart.map_or(0, |apart| apart.lengths.iter().sum());
        if levels_apart.is_some_and(|apart| !apart.are_values_compressed) || levels_len == plain_len
        {
            codec = CompressionCodec::UNCOMPRESSED;
        }
        let room = room.take(levels_len)?;
        let read_all = |stored: &mut Stored<'_>| {
            let mut levels = vec![0; levels_len];
            stored.read_exact(&mut levels).map_err(codec::undecodable)?;
            let values = codec::stream(codec, BufReader::with_capacity(PART_SIZE, stored))?;
            let bytes: Box<dyn Read> = Box::new(levels.as_slice().chain(values));
            let mut page = PageStream(bytes.take(plain_len as u64));
            let result = read(&mut page, room)?;
            page.finish()?;
            Ok::<_, Stop>(result)
        };
        let result = read_all(&mut stored);
        // A file that could not be read is not a damaged one.
        let result = stored.failure.map_or(result, |error| Err(error.into()))?;
        if checksum.is_some_and(|checksum| checksum != stored.checksum.clone().finalize()) {
            return Err(damaged("a page's checksum does not match").into());
        }
        Ok(result)
    }
}

/// The bytes of a page as its file has them.
struct Stored<'f> {
    reader: &'f SourceReader,
    rest: Range<u64>,
    checksum: crc32fast::Hasher,
    failure: Option<Error>,
}

impl Read for Stored<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = (self.rest.end - self.rest.start).min(out.len() as u64) as usize;
        if let Err(error) = self.reader.read_exact_at(&mut out[..len], self.rest.start) {
            self.failure = Some(error);
            return Err(io::ErrorKind::Other.into());
        }
        self.checksum.update(&out[..len]);
        self.rest.start += len as u64;
        Ok(len)
    }
}

/// A page as it is decompressed, up to the size that it claims.
pub struct PageStream<'a>(io::Take<Box<dyn Read + 'a>>);

impl PageStream<'_> {
    /// Appends a PLAIN value to `out`, which stays within `room`.
    pub fn append_value(
        &mut self,
        width: Option<usize>,
        out: &mut Buffer,
        room: Room,
    ) -> Result<(), Stop> {
        let len = match width {
            Some(width) => width,
            None => plain::length(self.append(PREFIX, out, room)?),
        };
        self.append(len, out, room).map(drop)
    }

    /// Appends all that is left.
    pub fn append_rest(&mut self, out: &mut Buffer, room: Room) -> Result<(), Stop> {
        self.append(self.0.limit() as usize, out, room).map(drop)
    }

    fn append<'b>(
        &mut self,
        len: usize,
        out: &'b mut Buffer,
        room: Room,
    ) -> Result<&'b [u8], Stop> {
        if len as u64 > self.0.limit() {
            return Err(too_few_values().into());
        }
        let bytes = room.extend(out, len)?;
        self.0.read_exact(bytes).map_err(codec::undecodable)?;
        Ok(bytes)
    }

    /// Reads on to the end, which checks the stream's own checksum.
    fn finish(mut self) -> Result<()> {
        io::copy(&mut self.0, &mut io::sink()).map_err(codec::undecodable)?;
        let excess = self.0.get_mut().read(&mut [0]).map_err(codec::undecodable)?;
        if self.0.limit() == 0 && excess == 0 { Ok(()) } else { Err(codec::wrong_size()) }
    }
}
