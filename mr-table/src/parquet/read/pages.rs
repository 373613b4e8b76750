//! Reads and decompresses the pages of one column chunk, within a limit on memory.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use mr_io::input::SourceReader;
use mr_io::{Error, lender};
use parquet::basic::{CompressionCodec, Type as Physical};
use parquet::column::page::{Page, PageReader};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use parquet::schema::types::ColumnDescPtr;

use super::large_page::{LargeDictionary, LargePage};
use super::page_header::{Header, Layout};
use super::page_stream::Body;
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

    /// Adds `len` bytes of any value to `buffer`, whose old memory is not counted in this room.
    pub fn extend(self, buffer: &mut Buffer, len: usize) -> Result<&mut [u8], Stop> {
        // A buffer that grows is held twice for a moment.
        self.take(2 * (buffer.len() + len))?;
        Ok(buffer.add(len))
    }

    /// Makes `buffer` hold `len` bytes of any value. Its old memory counts as free.
    pub fn resize(self, buffer: &mut Buffer, len: usize) -> Result<Room, Stop> {
        let left = self.take(len.saturating_sub(buffer.capacity()))?;
        buffer.clear();
        // The next page is often a little longer.
        let slack = if len > buffer.capacity() { (len / 16).min(left.0 / 16) } else { 0 };
        buffer.room(len + slack);
        buffer.advance(len);
        Ok(Room(left.0 - slack))
    }
}

/// An open file and its size.
pub struct File {
    reader: SourceReader,
    size: u64,
}

impl File {
    pub fn new(reader: SourceReader, size: u64) -> Self {
        File { reader, size }
    }

    pub fn reader(&self) -> &SourceReader {
        &self.reader
    }
}

/// Where a page is in its file, and which part of it is meant if it is a [`LargePage`].
#[derive(Clone, Copy, Default)]
pub struct Address {
    pub offset: u64,
    part: usize,
}

impl Address {
    pub fn at(offset: u64) -> Self {
        Address { offset, part: 0 }
    }
}

pub enum Loaded {
    Data(Page),
    Dictionary(Page, Buffer),
    /// An index page, or a dictionary that stays on disk.
    Index,
}

pub struct Pages {
    pub column: ColumnDescPtr,
    codec: CompressionCodec,
    chunk_end: u64,
    sizes: Sizes,
    /// It starts with the bytes of the file that are `in_window`.
    window: Bytes,
    in_window: Range<u64>,
    /// The last page that was cut, and where it is in the file.
    large: Option<(LargePage, Range<u64>)>,
    large_dictionary: Option<LargeDictionary>,
    /// The size of any other dictionary, which is in memory beside each page.
    dictionary_len: usize,
}

#[derive(Clone, Copy)]
pub struct Sizes {
    /// The least to read at a time, so that small pages do not cost a request each.
    pub read_ahead: usize,
    /// A page that takes more to read is cut.
    pub max_page: usize,
}

impl Drop for Pages {
    fn drop(&mut self) {
        self.release();
    }
}

impl Pages {
    pub fn new(chunk: &ColumnChunkMetaData, range: &Range<u64>, sizes: Sizes) -> Self {
        let (column, codec) = (chunk.column_descr_ptr(), chunk.compression_codec());
        Pages {
            column,
            codec,
            chunk_end: range.end,
            sizes,
            window: Bytes::new(),
            in_window: 0..0,
            large: None,
            large_dictionary: None,
            dictionary_len: 0,
        }
    }

    pub fn held(&self) -> usize {
        self.window.len()
    }

    pub fn release(&mut self) {
        self.in_window = 0..0;
        if let Ok(window) = std::mem::take(&mut self.window).try_into_mut() {
            lender::recycle(window.into());
        }
    }

    /// Lets go of the temporary files, once no page is needed any more.
    pub fn close(&mut self) {
        (self.large, self.large_dictionary) = (None, None);
    }

    /// Decompresses a page, into `out` if it is a data page. Returns it with the address of the next
    /// one, and the room that is left.
    pub fn read(
        &mut self,
        file: &File,
        address: Address,
        out: &mut Buffer,
        room: Room,
    ) -> Result<(Loaded, Address, Room), Stop> {
        let Address { offset, part } = address;
        if let Some((large, range)) = self.large.as_ref().filter(|it| it.1.start == offset) {
            let (page, room) = large.read(part, out, room)?;
            let is_last = part + 1 == large.parts();
            let next =
                if is_last { Address::at(range.end) } else { Address { offset, part: part + 1 } };
            return Ok((Loaded::Data(page), next, room));
        }
        // The window is counted once, whatever replaces it.
        let room = Room(room.0 + self.held());
        let header = self.read_header(file, offset, room)?;
        let (stored_len, plain_len) = (header.len + header.stored_len, header.plain_len);
        let end = offset + stored_len as u64;
        match (self.move_to_disk(file, offset, &header, room)?, header.is_dictionary) {
            (true, true) => return Ok((Loaded::Index, Address::at(end), room)),
            (true, false) => return self.read(file, address, out, room),
            (false, true) => self.dictionary_len = plain_len,
            (false, false) => {}
        }

        let mut dictionary = header.is_dictionary.then(Buffer::default);
        let out = dictionary.as_mut().unwrap_or(out);
        let growth = plain_len.saturating_sub(out.capacity());
        room.take(stored_len.saturating_add(growth))?;
        let stored = self.fetch(file, offset, stored_len, room.take(growth)?)?.slice(..stored_len);
        let mut room = room.take(self.held())?.resize(out, plain_len)?;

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
        if end >= self.in_window.end {
            room.0 += self.held();
            self.release();
        }
        let loaded = match (page, dictionary) {
            (Some(page), None) if page.is_data_page() => Loaded::Data(page),
            (Some(page), Some(plain)) if !page.is_data_page() => Loaded::Dictionary(page, plain),
            (None, None) => Loaded::Index,
            _ => return Err(bad_header().into()),
        };
        Ok((loaded, Address::at(end), room))
    }

    /// Reads only the header of a page, and returns it with the address of the next one.
    pub fn peek(&mut self, file: &File, address: Address) -> Result<(Header, Address), Error> {
        let read_ahead = std::mem::take(&mut self.sizes.read_ahead);
        let header = self.read_header(file, address.offset, Room(usize::MAX));
        self.sizes.read_ahead = read_ahead;
        let Ok(header) = header else {
            return Err(if let Err(Stop::Failed(error)) = header { error } else { bad_header() });
        };
        let next = Address::at(address.offset + (header.len + header.stored_len) as u64);
        Ok((header, next))
    }

    /// Moves the page at `offset` to a temporary file if it is too large for memory, or refers to a
    /// dictionary that is. Returns `false` if it is neither, or cannot be streamed.
    fn move_to_disk(
        &mut self,
        file: &File,
        offset: u64,
        header: &Header,
        room: Room,
    ) -> Result<bool, Stop> {
        let beside = if header.is_dictionary { 0 } else { self.dictionary_len };
        let is_large =
            header.stored_len.saturating_add(header.plain_len + beside) > self.sizes.max_page;
        let is_wanted = match header.layout {
            Some(Layout::Data(layout)) if layout.has_codes => self.large_dictionary.is_some(),
            Some(_) => is_large && self.column.physical_type() != Physical::BOOLEAN,
            None => false,
        };
        let Some(layout) = header.layout.filter(|_| is_wanted) else { return Ok(false) };
        if codec::stream_memory(self.codec).is_none() {
            return Ok(false);
        }
        self.release();
        let start = offset + header.len as u64;
        let range = start..start + header.stored_len as u64;
        let whole = offset..range.end;
        let &Header { plain_len, checksum, .. } = header;
        let body = Body { reader: &file.reader, range, codec: self.codec, plain_len, checksum };
        match layout {
            Layout::Dictionary { entries } => {
                self.large_dictionary =
                    Some(LargeDictionary::store(&self.column, body, entries, room)?);
            }
            Layout::Data(layout) => {
                let dictionary = self.large_dictionary.as_ref().filter(|_| layout.has_codes);
                let page = LargePage::cut(&self.column, body, layout, dictionary, room)?;
                self.large = Some((page, whole));
            }
        }
        Ok(true)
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

    fn read_header(&mut self, file: &File, offset: u64, room: Room) -> Result<Header, Stop> {
        // What follows is another column's.
        if offset >= self.chunk_end {
            return Err(damaged("a column has fewer values than it claims").into());
        }
        let in_file = usize::try_from(file.size.saturating_sub(offset)).unwrap_or(usize::MAX);
        for size in HEADER_SIZES {
            let bytes = self.fetch(file, offset, size.min(in_file), room)?;
            let mut rest = &bytes[..];
            if thrift::take_struct(&mut rest, &mut |_, _| {}).is_some() {
                let header = Header::decode(&bytes[..bytes.len() - rest.len()], &self.column);
                let header = header.filter(|it| it.len + it.stored_len <= in_file);
                return Ok(header.ok_or_else(bad_header)?);
            }
        }
        Err(bad_header().into())
    }

    /// At least `len` bytes from `offset` on.
    fn fetch(&mut self, file: &File, offset: u64, len: usize, room: Room) -> Result<Bytes, Stop> {
        let Range { start, end } = self.in_window;
        let kept = match self.in_window.contains(&offset) {
            true => (offset - start) as usize..(end - start) as usize,
            false => 0..0,
        };
        if kept.len() >= len {
            return Ok(self.window.slice(kept));
        }
        let ahead = self.chunk_end.saturating_sub(offset).min(self.sizes.read_ahead as u64);
        let len = len.max(ahead as usize);
        room.take(len)?;
        let mut window = lender::buffer(len);
        let (old, new) = window.split_at_mut(kept.len());
        old.copy_from_slice(&self.window[kept]);
        file.reader.read_exact_at(new, offset + old.len() as u64)?;
        self.release();
        (self.window, self.in_window) = (window.into(), offset..offset + len as u64);
        Ok(self.window.clone())
    }
}

fn bad_header() -> Error {
    damaged("a page's header cannot be decoded")
}
