//! Encodes one column chunk: with a dictionary if that pays, and otherwise as differences or PLAIN.

use std::ops::Range;
use std::sync::Arc;

use mr_io::Result;
use mr_io::codec::Codec;
use parquet::basic::{CompressionCodec, Encoding, PageType};
use parquet::file::metadata::{ColumnChunkMetaData, ColumnChunkMetaDataBuilder, PageEncodingStats};
use parquet::schema::types::ColumnDescPtr;

use super::bounds::Bounds;
use super::categories::CategoryCoder;
use super::delta;
use super::dictionary::{Dictionary, MAX_DICTIONARY_SIZE};
use super::page_bounds::page_bounds;
use super::pages::{PageRoom, Pages};
use super::ranks::Ranks;
use super::values::{Cells, ColumnValues, Decoded, Levels};
use crate::parquet::buffer::{Buffer, copy_short};
use crate::parquet::codec::Compressor;
use crate::parquet::page_index::PageIndex;
use crate::parquet::plain::PREFIX;
use crate::parquet::rle;
use crate::parquet::word::{NumberKind, Word};
use crate::table::{Column, Type};

/// What the footer says of a finished column chunk, but for its offsets.
pub struct Chunk {
    pub(super) metadata: ColumnChunkMetaDataBuilder,
    /// The bytes of its dictionary page, which comes first, and of all pages.
    pub(super) dictionary_len: usize,
    pub(super) len: usize,
    pub(super) index: Option<PageIndex>,
}

/// Encodes one chunk after another, and keeps its buffers between them.
pub struct ChunkWriter {
    allows_delta: bool,
    /// The leaves that the file is sorted by. With any, all chunks get a page index.
    sorted_by: Vec<ColumnDescPtr>,
    room: PageRoom,
    dictionary: Dictionary,
    ranks: Ranks,
}

impl ChunkWriter {
    pub(super) fn new(
        codec: Option<Codec>,
        allows_delta: bool,
        sorted_by: Vec<ColumnDescPtr>,
    ) -> Result<Self> {
        let (room, dictionary, ranks) =
            (PageRoom::new(Compressor::new(codec)?), Dictionary::default(), Ranks::default());
        Ok(ChunkWriter { allows_delta, sorted_by, room, dictionary, ranks })
    }

    pub(super) fn codec(&self) -> CompressionCodec {
        self.room.compressor.codec()
    }

    /// Appends the pages of `leaf` to `out`. They depend on its levels and cells alone.
    pub(super) fn write<T: Word>(
        &mut self,
        descriptor: &ColumnDescPtr,
        leaf: &Column,
        levels: Levels,
        values: ColumnValues<T, impl Cells>,
        out: &mut Vec<u8>,
    ) -> Result<Chunk> {
        let (ty, codec) = (&leaf.ty, self.codec());
        self.dictionary.wanted = leaf.notes.text_coding.filter(|_| *ty == Type::Text);
        let mut chunk = OpenChunk {
            ty,
            allows_delta: self.allows_delta,
            pages: Pages::new(descriptor, levels, &mut self.room, out),
            bounds: Bounds::new(ty),
            dictionary: &mut self.dictionary,
            ranks: &mut self.ranks,
        };
        chunk.pages.is_indexed = !self.sorted_by.is_empty();
        let count = match values {
            ColumnValues::Numbers { offsets: words, .. }
            | ColumnValues::Codes { codes: words, .. } => words.len(),
            ColumnValues::Cells(cells) => cells.count(),
        };
        let categories = leaf.category_values();
        match categories {
            Some(known) => chunk.write_categories(CategoryCoder::new(known), &values, count)?,
            None => chunk.write_values(&values)?,
        }

        let OpenChunk { pages: Pages { written, .. }, bounds, .. } = chunk;
        let entries = levels.defs.len().max(count);
        let nulls = (entries - count) as u64;
        let mut metadata = ColumnChunkMetaData::builder(Arc::clone(descriptor))
            .set_compression_codec(codec)
            .set_encodings_mask(written.encodings)
            .set_num_values(entries as i64)
            .set_total_compressed_size(written.len as i64)
            .set_total_uncompressed_size(written.uncompressed_len as i64)
            .set_statistics(bounds.into_statistics(descriptor.physical_type(), nulls));
        if categories.is_some() {
            // These tell a reader that the dictionary has every value.
            let pages =
                |page_type, encoding, count| PageEncodingStats { page_type, encoding, count };
            metadata = metadata.set_page_encoding_stats(vec![
                pages(PageType::DICTIONARY_PAGE, Encoding::PLAIN, 1),
                pages(PageType::DATA_PAGE, Encoding::RLE_DICTIONARY, written.data_pages as i32),
            ]);
        }
        let index = (!self.sorted_by.is_empty()).then(|| {
            let is_key = self.sorted_by.iter().any(|key| Arc::ptr_eq(key, descriptor));
            let bounds = is_key
                .then(|| page_bounds((ty, descriptor.physical_type()), &values, &written.listed));
            let locations = written.listed.iter().map(|page| page.location).collect();
            PageIndex { locations, bounds: bounds.unwrap_or_default() }
        });
        Ok(Chunk { metadata, dictionary_len: written.dictionary_len, len: written.len, index })
    }
}

struct OpenChunk<'c> {
    ty: &'c Type,
    allows_delta: bool,
    pages: Pages<'c>,
    bounds: Bounds,
    dictionary: &'c mut Dictionary,
    ranks: &'c mut Ranks,
}

impl OpenChunk<'_> {
    fn write_values<T: Word>(&mut self, values: &ColumnValues<T, impl Cells>) -> Result<()> {
        let has_prefix = self.ty.width().is_none();
        match *values {
            ColumnValues::Numbers { base, offsets } => self.write_numbers(base, offsets),
            ColumnValues::Cells(cells) => match self.dictionary.code_cells(cells, has_prefix) {
                true => self.write_hashed(),
                false => self.write_plain_cells(cells),
            },
            ColumnValues::Codes { codes, entries } => {
                match self.dictionary.recode(codes, entries, has_prefix) {
                    true => self.write_hashed(),
                    false => self.write_plain_cells(&Decoded { codes, entries }),
                }
            }
        }
    }

    fn write_numbers<T: Word>(&mut self, base: u64, offsets: &[T]) -> Result<()> {
        let (width, count) = (self.ty.width().expect("a number has a width"), offsets.len());
        let is_integer = NumberKind::of(self.ty) != Some(NumberKind::Float);
        let mut may_hash = true;
        if is_integer && count > 0 {
            let (least, most) = T::bounds(offsets);
            let mut plain = Buffer::default();
            append_numbers(base, &[least, most], width, &mut plain);
            self.bounds.add(&plain, Some(width));
            let changes_sign = (base.wrapping_add(least) ^ base.wrapping_add(most)) >> 63 != 0;
            self.pages.has_close_integers =
                width == 8 && most - least <= u32::MAX.into() && !changes_sign;
            may_hash = *self.ty != Type::Bool && !Ranks::suits(least, most, count);
            if !may_hash && *self.ty != Type::Bool && self.find_ranks(offsets, least, most, width) {
                return self.write_ranked(base, offsets, width);
            }
        }
        if may_hash && self.dictionary.code_numbers(base, offsets, width) {
            return self.write_hashed();
        }

        let OpenChunk { ty, allows_delta, pages, bounds, .. } = self;
        let mut plain = Buffer::default();
        pages.write_data(count, &|values| values.len() * width, &mut |values, page| {
            let offsets = &offsets[values];
            if **ty != Type::Bool && !(is_integer && *allows_delta) {
                let start = page.len();
                append_numbers(base, offsets, width, page);
                if !is_integer {
                    bounds.add(&page[start..], Some(width));
                }
                return Encoding::PLAIN;
            }
            plain.clear();
            append_numbers(base, offsets, width, &mut plain);
            if **ty == Type::Bool {
                rle::pack_bits(&plain, 1, page);
            } else if delta::encode(&plain, width, page) {
                return Encoding::DELTA_BINARY_PACKED;
            } else {
                page.append(&plain);
            }
            Encoding::PLAIN
        })
    }

    /// Says whether a dictionary of ranks pays, and if so finds its entries.
    fn find_ranks<T: Word>(&mut self, integers: &[T], least: u64, most: u64, width: usize) -> bool {
        let runs = std::cell::LazyCell::new(|| count_runs(integers));
        // Each run of sorted integers is an entry, so they need not be looked for to be counted.
        let is_sorted = most - least > u8::MAX.into() && integers.is_sorted();
        if is_sorted && !self.ranks_pay(integers.len(), *runs, || *runs, width) {
            return false;
        }
        self.ranks.find_entries(integers, least, most);
        self.ranks_pay(integers.len(), self.ranks.entries, || *runs, width)
    }

    /// Estimates the chunk's size both ways. A run of equal integers costs little in either.
    fn ranks_pay(
        &self,
        count: usize,
        entries: usize,
        runs: impl Fn() -> usize,
        width: usize,
    ) -> bool {
        /// What is left of an integer once it is compressed, and how much a run shrinks.
        const COMPRESSED_WIDTH: usize = 5;
        const RUN_RATIO: usize = 20;

        if entries * width > MAX_DICTIONARY_SIZE {
            return false;
        }
        let code_bits = rle::width_of(entries - 1);
        if code_bits <= 8 && entries * 8 <= count {
            return true;
        }
        let runs = runs();
        let (entry_size, plain_size) = match self.pages.is_compressed() {
            true => {
                let size = width.min(COMPRESSED_WIDTH);
                (size, runs * size + count * width / RUN_RATIO)
            }
            false => (width, count * width),
        };
        // A change among long runs packs one group of eight codes.
        let codes_size = (count * code_bits / 8).min(runs * (code_bits + 4));
        entries * entry_size + codes_size < plain_size - plain_size / 8
    }

    fn write_ranked<T: Word>(&mut self, base: u64, offsets: &[T], width: usize) -> Result<()> {
        self.ranks.assign_codes();
        let (ranks, mut codes) = (&*self.ranks, Vec::new());
        let entries: Vec<u64> = ranks.iter().collect();
        self.pages
            .write_dictionary(entries.len(), |page| append_numbers(base, &entries, width, page))?;
        self.pages.write_data(offsets.len(), &codes_size(entries.len()), &mut |values, page| {
            ranks.code(&offsets[values], &mut codes);
            rle::encode_codes(&codes, entries.len(), page);
            Encoding::RLE_DICTIONARY
        })
    }

    fn write_hashed(&mut self) -> Result<()> {
        let OpenChunk { ty, pages, bounds, dictionary, .. } = self;
        pages.write_dictionary(dictionary.len(), |page| {
            page.append(&dictionary.plain);
            turn_bytes(ty, page);
            bounds.add(page, ty.width());
        })?;
        write_codes(pages, &dictionary.codes, dictionary.len())
    }

    fn write_plain_cells(&mut self, cells: &impl Cells) -> Result<()> {
        let OpenChunk { ty, pages, bounds, .. } = self;
        let prefix = if ty.width().is_none() { PREFIX } else { 0 };
        let size = |values: Range<usize>| prefix * values.len() + cells.size(values);
        pages.write_data(cells.count(), &size, &mut |values, page| {
            let len = size(values.clone());
            let (room, mut at) = (page.room(len), 0);
            for (bytes, len) in cells.iter(values) {
                // With no prefix, the cell overwrites it.
                room[at..][..PREFIX].copy_from_slice(&(len as u32).to_le_bytes());
                copy_short::<64>(bytes, len, &mut room[at + prefix..]);
                at += prefix + len;
            }
            turn_bytes(ty, &mut room[..len]);
            bounds.add(&room[..len], ty.width());
            page.advance(len);
            Encoding::PLAIN
        })
    }

    fn write_categories<T: Word>(
        &mut self,
        mut coder: CategoryCoder,
        values: &ColumnValues<T, impl Cells>,
        count: usize,
    ) -> Result<()> {
        let OpenChunk { ty, pages, bounds, .. } = self;
        match *values {
            ColumnValues::Numbers { base, offsets } => {
                let (mut plain, width) = (Buffer::default(), ty.width().expect("it is a number"));
                append_numbers(base, offsets, width, &mut plain);
                coder.add(plain.chunks_exact(width));
            }
            ColumnValues::Cells(cells) => {
                coder.add(cells.iter(0..count).map(|(bytes, len)| &bytes[..len]));
            }
            ColumnValues::Codes { codes, entries } => {
                coder.add(codes.iter().map(|code| &entries[code.widen() as usize][..]));
            }
        }
        let mut used = coder.used_entries();
        turn_bytes(ty, &mut used);
        bounds.add(&used, ty.width());
        pages.write_dictionary(coder.len(), |page| {
            page.append(&coder.entries());
            turn_bytes(ty, page);
        })?;
        write_codes(pages, &coder.codes, coder.len())
    }
}

/// How many runs of equal integers there are.
fn count_runs<T: Word>(integers: &[T]) -> usize {
    // A narrow sum fills a vector, and a row group has far fewer entries than it can hold.
    let changes = integers.iter().zip(&integers[1..]).map(|(a, b)| u32::from(a != b));
    changes.sum::<u32>() as usize + 1
}

fn write_codes<T: Word>(pages: &mut Pages, codes: &[T], entries: usize) -> Result<()> {
    pages.write_data(codes.len(), &codes_size(entries), &mut |values, page| {
        rle::encode_codes(&codes[values], entries, page);
        Encoding::RLE_DICTIONARY
    })
}

/// The most bytes that a range of codes takes.
fn codes_size(entries: usize) -> impl Fn(Range<usize>) -> usize {
    move |codes| codes.len() * rle::width_of(entries) / 8
}

/// Appends the PLAIN cells of `width` bytes that these offsets stand for.
fn append_numbers<T: Word>(base: u64, offsets: &[T], width: usize, out: &mut Buffer) {
    fn fill<T: Word, const WIDTH: usize>(base: u64, offsets: &[T], cells: &mut [u8]) {
        for (cell, offset) in cells.as_chunks_mut::<WIDTH>().0.iter_mut().zip(offsets) {
            cell.copy_from_slice(&base.wrapping_add(offset.widen()).to_le_bytes()[..WIDTH]);
        }
    }
    let cells = out.add(offsets.len() * width);
    match width {
        1 => fill::<T, 1>(base, offsets, cells),
        4 => fill::<T, 4>(base, offsets, cells),
        _ => fill::<T, 8>(base, offsets, cells),
    }
}

/// Puts PLAIN cells into the file's byte order, which for a wide decimal is the reverse.
fn turn_bytes(ty: &Type, plain: &mut [u8]) {
    if let (Type::Decimal { precision: 19.., .. }, Some(width)) = (ty, ty.width()) {
        plain.chunks_exact_mut(width).for_each(<[u8]>::reverse);
    }
}
