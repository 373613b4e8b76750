//! Reads and decompresses the pages of one column chunk, within a limit on memory.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use parquet::basic::CompressionCodec;
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

use crate::Error;
use crate::input::SourceReader;
use crate::parquet::buffer::Buffer;
use crate::parquet::{codec, damaged, thrift};

/// A header is looked for in so many bytes, in turn. Statistics of long strings make it large.
const HEADER_SIZES: [usize; 4] = [128, 4 << 10, 128 << 10, 4 << 20];

/// Why a page was not read.
pub enum Stop {
    Failed(Error),
    /// It takes this much more memory than was allowed. The read can be tried again.
    NeedsRoom(usize),
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Stop::Failed(error)
    }
}

/// The memory that may still be taken.
#[derive(Clone, Copy)]
pub struct Room(pub usize);

impl Room {
    /// What is left after `bytes` more. Call it before allocating them.
    pub fn take(self, bytes: usize) -> Result<Room, Stop> {
        self.0.checked_sub(bytes).map(Room).ok_or_else(|| Stop::NeedsRoom(bytes - self.0))
    }

    /// Makes `buffer` hold `len` bytes of any value. Its old memory counts as free.
    pub fn resize(self, buffer: &mut Buffer, len: usize) -> Result<Room, Stop> {
        let left = self.take(len.saturating_sub(buffer.capacity()))?;
        buffer.clear();
        buffer.add(len);
        Ok(left)
    }
}

/// An open file and its size.
pub struct File {
    pub reader: SourceReader,
    pub size: u64,
}

pub struct Pages {
    pub column: ColumnDescPtr,
    codec: CompressionCodec,
    chunk_end: u64,
    /// The least to read at a time, so that small pages do not cost a request each.
    read_ahead: usize,
    /// Bytes of the file, from `window_start` on.
    window: Bytes,
    window_start: u64,
}

impl Pages {
    pub fn new(chunk: &ColumnChunkMetaData, range: &Range<u64>, read_ahead: usize) -> Self {
        let (column, codec) = (chunk.column_descr_ptr(), chunk.compression_codec());
        let (window, window_start) = (Bytes::new(), 0);
        Pages { column, codec, chunk_end: range.end, read_ahead, window, window_start }
    }

    pub fn held(&self) -> usize {
        self.window.len()
    }

    pub fn release(&mut self) {
        self.window = Bytes::new();
    }

    /// Decompresses the page at `offset` into `out`. Returns its header, which is `None` for a page
    /// of an index, the offset of the next page, and the room that is left.
    pub fn read(
        &mut self,
        file: &File,
        offset: u64,
        out: &mut Buffer,
        room: Room,
    ) -> Result<(Option<Page>, u64, Room), Stop> {
        // The window is counted once, whatever replaces it.
        let room = Room(room.0 + self.held());
        let (stored_len, plain_len) = self.read_sizes(file, offset, room)?;
        room.take(stored_len.saturating_add(plain_len.saturating_sub(out.capacity())))?;
        let stored = self.fetch(file, offset, stored_len, room)?.slice(..stored_len);
        let room = room.take(self.held())?.resize(out, plain_len)?;

        // Told that there is no codec, the crate decodes the header and checks the checksum.
        let alone = ColumnChunkMetaData::builder(Arc::clone(&self.column))
            .set_total_compressed_size(stored_len as i64)
            .build();
        let mut page = alone
            .and_then(|chunk| SerializedPageReader::new(Arc::new(stored), &chunk, 0, None))
            .and_then(|mut pages| pages.get_next_page())
            .map_err(damaged)?;
        if let Some(page) = &mut page {
            self.decompress(page, out)?;
        }
        let next = offset + stored_len as u64;
        if next >= self.window_start + self.window.len() as u64 {
            let room = Room(room.0 + self.held());
            self.release();
            return Ok((page, next, room));
        }
        Ok((page, next, room))
    }

    /// Takes the stored bytes out of `page`.
    fn decompress(&self, page: &mut Page, out: &mut [u8]) -> Result<(), Error> {
        let (mut codec, mut levels) = (self.codec, 0);
        if let Page::DataPageV2 {
            rep_levels_byte_len, def_levels_byte_len, is_compressed, ..
        } = *page
        {
            levels = rep_levels_byte_len as usize + def_levels_byte_len as usize;
            codec = if is_compressed { codec } else { CompressionCodec::UNCOMPRESSED };
        }
        let (Page::DataPage { buf, .. }
        | Page::DataPageV2 { buf, .. }
        | Page::DictionaryPage { buf, .. }) = page;
        let stored = std::mem::take(buf);
        let parts = stored.split_at_checked(levels).zip(out.split_at_mut_checked(levels));
        let (from, to) = parts.ok_or_else(|| damaged("a page is shorter than its levels"))?;
        to.0.copy_from_slice(from.0);
        codec::decompress(codec, from.1, to.1)
    }

    /// The size of the page at `offset` with its header, and its size once decompressed.
    fn read_sizes(&mut self, file: &File, offset: u64, room: Room) -> Result<(usize, usize), Stop> {
        let in_file = usize::try_from(file.size.saturating_sub(offset)).unwrap_or(usize::MAX);
        for size in HEADER_SIZES {
            let bytes = self.fetch(file, offset, size.min(in_file), room)?;
            let (mut rest, mut plain, mut stored) = (&bytes[..], None, None);
            let mut visit = |id, mut value| match id {
                2 => plain = thrift::take_signed(&mut value),
                3 => stored = thrift::take_signed(&mut value),
                _ => {}
            };
            if thrift::take_struct(&mut rest, &mut visit).is_none() {
                continue;
            }
            let size = |number: Option<i64>| usize::try_from(i32::try_from(number?).ok()?).ok();
            match (size(stored).map(|body| bytes.len() - rest.len() + body), size(plain)) {
                (Some(stored), Some(plain)) if stored <= in_file => return Ok((stored, plain)),
                _ => break,
            }
        }
        Err(damaged("a page's header cannot be decoded").into())
    }

    /// At least `len` bytes from `offset` on.
    fn fetch(&mut self, file: &File, offset: u64, len: usize, room: Room) -> Result<Bytes, Stop> {
        let skipped = offset.checked_sub(self.window_start).map(|count| count as usize);
        let kept = skipped.and_then(|count| self.window.get(count..)).unwrap_or_default();
        if kept.len() < len {
            let ahead = self.chunk_end.saturating_sub(offset).min(self.read_ahead as u64);
            let len = len.max(ahead as usize);
            room.take(len)?;
            let mut window = vec![0; len];
            window[..kept.len()].copy_from_slice(kept);
            file.reader.read_exact_at(&mut window[kept.len()..], offset + kept.len() as u64)?;
            (self.window, self.window_start) = (window.into(), offset);
            return Ok(self.window.clone());
        }
        Ok(self.window.slice_ref(kept))
    }
}
