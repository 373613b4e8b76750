//! Cuts one column chunk into pages, and writes each with its levels and its header.

use std::ops::Range;

use mr_io::Result;
use parquet::basic::{Encoding, EncodingMask};
use parquet::schema::types::ColumnDescriptor;

use super::values::Levels;
use crate::parquet::buffer::Buffer;
use crate::parquet::codec::Compressor;
use crate::parquet::page_index::PageLocation;
use crate::parquet::rle;
use crate::parquet::thrift::{self, field_header};

/// A page ends once it has about this many bytes, which stay in the L2 cache to be compressed.
const PAGE_SIZE: usize = 256 << 10;
/// A page is looked at this often, to see if it is full.
const STEPS_A_PAGE: usize = 8;
/// Codes of few bits would otherwise make pages of millions of entries.
const MAX_ENTRIES: usize = 256 << 10;

// The numbers of Parquet's page types.
const DATA_PAGE: usize = 0;
const DICTIONARY_PAGE: usize = 2;

/// What is kept from chunk to chunk.
pub struct PageRoom {
    pub compressor: Compressor,
    page: Buffer,
    compressed: Buffer,
}

impl PageRoom {
    pub fn new(compressor: Compressor) -> Self {
        PageRoom { compressor, page: Buffer::default(), compressed: Buffer::default() }
    }
}

/// The pages of one chunk.
pub struct Pages<'p> {
    column: &'p ColumnDescriptor,
    levels: Levels<'p>,
    room: &'p mut PageRoom,
    out: &'p mut Vec<u8>,
    /// Its PLAIN values are integers of eight bytes that seldom differ in their upper four.
    pub has_close_integers: bool,
    /// Its pages get checksums, and are [listed](Written::listed).
    pub is_indexed: bool,
    pub written: Written,
}

pub struct DataPage {
    pub location: PageLocation,
    pub entries: usize,
    /// Those among the chunk's values that it has.
    pub values: Range<usize>,
}

/// What a chunk's metadata says of its pages.
pub struct Written {
    pub encodings: EncodingMask,
    pub dictionary_len: usize,
    pub data_pages: usize,
    pub len: usize,
    pub uncompressed_len: usize,
    pub listed: Vec<DataPage>,
}

impl<'p> Pages<'p> {
    pub fn new(
        column: &'p ColumnDescriptor,
        levels: Levels<'p>,
        room: &'p mut PageRoom,
        out: &'p mut Vec<u8>,
    ) -> Self {
        let encodings = EncodingMask::new_from_encodings([Encoding::RLE].iter());
        let written = Written {
            encodings,
            dictionary_len: 0,
            data_pages: 0,
            len: 0,
            uncompressed_len: 0,
            listed: Vec::new(),
        };
        Pages { column, levels, room, out, has_close_integers: false, is_indexed: false, written }
    }

    pub fn is_compressed(&self) -> bool {
        !matches!(self.room.compressor, Compressor::None)
    }

    /// Writes a dictionary of `entries`, which `fill` appends as PLAIN values.
    pub fn write_dictionary(
        &mut self,
        entries: usize,
        fill: impl FnOnce(&mut Buffer),
    ) -> Result<()> {
        self.room.page.clear();
        fill(&mut self.room.page);
        self.write_page(DICTIONARY_PAGE, entries, Encoding::PLAIN, 0)?;
        self.written.dictionary_len = self.written.len;
        Ok(())
    }

    /// Writes the entries, of which `count` have values. `size` estimates the bytes of a range of
    /// those, and `fill` appends them and names their encoding.
    pub fn write_data(
        &mut self,
        count: usize,
        size: &dyn Fn(Range<usize>) -> usize,
        fill: &mut dyn FnMut(Range<usize>, &mut Buffer) -> Encoding,
    ) -> Result<()> {
        let entries = self.levels.defs.len().max(count);
        let pages = size(0..count) / PAGE_SIZE + 1;
        let step = (entries / pages / STEPS_A_PAGE).clamp(1, MAX_ENTRIES / STEPS_A_PAGE);
        let (mut first_entry, mut first_value, mut first_row) = (0, 0, 0);
        while first_entry < entries {
            let (mut end_entry, mut end_value, mut bytes) = (first_entry, first_value, 0);
            while end_entry < entries && bytes < PAGE_SIZE && end_entry - first_entry < MAX_ENTRIES
            {
                let next = self.row_start_from(entries.min(end_entry + step));
                let values = end_value..end_value + self.count_values(end_entry..next);
                (end_entry, end_value) = (next, values.end);
                bytes += size(values);
            }
            self.room.page.clear();
            self.append_levels(first_entry..end_entry, end_value - first_value);
            let levels_len = self.room.page.len();
            let encoding = fill(first_value..end_value, &mut self.room.page);
            let (offset, entries) = (self.written.len as i64, end_entry - first_entry);
            self.write_page(DATA_PAGE, entries, encoding, levels_len)?;
            if self.is_indexed {
                let location =
                    PageLocation { offset, len: self.written.len as i64 - offset, first_row };
                self.written.listed.push(DataPage {
                    location,
                    entries,
                    values: first_value..end_value,
                });
                let reps = self.levels.reps.get(first_entry..end_entry);
                first_row += reps.map_or(entries, |reps| rle::count_of(0, reps)) as i64;
            }
            self.written.data_pages += 1;
            (first_entry, first_value) = (end_entry, end_value);
        }
        Ok(())
    }

    /// The first entry from `entry` on that starts a row, or else the end.
    fn row_start_from(&self, entry: usize) -> usize {
        let later = self.levels.reps.get(entry..).unwrap_or_default();
        entry + later.iter().take_while(|&&rep| rep != 0).count()
    }

    fn count_values(&self, entries: Range<usize>) -> usize {
        let defined = self.column.max_def_level() as u8;
        match self.levels.defs.is_empty() {
            true => entries.len(),
            false => rle::count_of(defined, &self.levels.defs[entries]),
        }
    }

    fn append_levels(&mut self, entries: Range<usize>, values: usize) {
        let (Levels { defs, reps }, page) = (self.levels, &mut self.room.page);
        let [max_rep, max_def] =
            [self.column.max_rep_level(), self.column.max_def_level()].map(|level| level as usize);
        if max_rep > 0 {
            rle::prefixed(page, |page| {
                rle::encode(&reps[entries.clone()], rle::width_of(max_rep), page)
            });
        }
        if max_def > 0 {
            let width = rle::width_of(max_def);
            rle::prefixed(page, |page| match values == entries.len() {
                true => rle::encode_run(max_def as u64, values, width, page),
                false => rle::encode(&defs[entries], width, page),
            });
        }
    }

    /// Compresses the page that is in the room, whose values follow `levels_len` bytes.
    fn write_page(
        &mut self,
        kind: usize,
        entries: usize,
        encoding: Encoding,
        levels_len: usize,
    ) -> Result<()> {
        let PageRoom { compressor, page, compressed } = self.room;
        let integers =
            (self.has_close_integers && encoding == Encoding::PLAIN).then_some(levels_len);
        let body = compressor.compress(page, integers, compressed)?;

        let start = self.out.len();
        append_fields(&[kind, page.len(), body.len()], self.out);
        if self.is_indexed {
            self.out.push(field_header(1, thrift::I32));
            let number = thrift::zigzag(crc32fast::hash(body).cast_signed().into());
            thrift::write_varint(number, |byte| self.out.push(byte));
        }
        let skipped = u8::from(!self.is_indexed);
        // Parquet's numbers for the encodings are those of the crate's enum.
        let (encoding_id, rle_id) = (encoding as usize, Encoding::RLE as usize);
        if kind == DATA_PAGE {
            self.out.push(field_header(1 + skipped, thrift::STRUCT));
            append_fields(&[entries, encoding_id, rle_id, rle_id], self.out);
        } else {
            self.out.push(field_header(3 + skipped, thrift::STRUCT));
            append_fields(&[entries, encoding_id], self.out);
        }
        self.out.extend([thrift::STOP; 2]);
        let header_len = self.out.len() - start;
        self.out.extend_from_slice(body);

        self.written.encodings.insert(encoding);
        self.written.len += header_len + body.len();
        self.written.uncompressed_len += header_len + page.len();
        Ok(())
    }
}

/// Appends the fields 1, 2 and so on of a Thrift struct. The crate would copy each page twice to
/// put a header before it.
fn append_fields(numbers: &[usize], out: &mut Vec<u8>) {
    for &number in numbers {
        out.push(field_header(1, thrift::I32));
        thrift::write_varint(thrift::zigzag(number as i64), |byte| out.push(byte));
    }
}
