//! Decodes one column chunk, a few values at a time.

use std::ops::Range;

use mr_io::{Error, ErrorKind, Result};
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::Page;
use parquet::file::metadata::ColumnChunkMetaData;

use super::cast::Cast;
use super::encodings;
use super::footer::chunk_range;
use super::pages::{Address, File, Loaded, Pages, Room, Sizes, Stop};
use super::step::{STEP, Step, StepRoom, StepValues, StoredCells, find_spans};
use super::vector::{Vector, bad_code};
use crate::parquet::buffer::Buffer;
use crate::parquet::plain::{self, PREFIX, too_few_values};
use crate::parquet::{damaged, rle, unsupported};
use crate::table::Column;

/// A position in a column chunk. Its buffers can be released at any time, and are then read again.
pub struct ChunkReader {
    pages: Pages,
    cast: Option<Cast>,
    /// The width of a cell.
    width: Option<usize>,
    /// How many entries are left in the chunk.
    left: u64,
    next_page: Address,
    /// Where the dictionary and the current page are in the file.
    dictionary_address: Option<Address>,
    page_address: Address,
    dictionary: Option<Dictionary>,
    page: Option<Buffer>,
    /// The page's values as cells, unless the page holds them so.
    recoded: Option<Buffer>,
    position: Position,
}

struct Dictionary {
    count: usize,
    cells: Buffer,
    /// With no fixed width, the start and the length of each.
    spans: Vec<(u32, u32)>,
    longest: usize,
}

/// A position in a data page.
#[derive(Default)]
struct Position {
    left: usize,
    reps: rle::Decoder,
    defs: rle::Decoder,
    values: Values,
}

enum Values {
    /// Cells in this range, and the length of the longest once that is known.
    Plain(Range<usize>, Option<usize>),
    Codes(rle::Decoder),
    Bits(rle::Decoder),
}

impl Default for Values {
    fn default() -> Self {
        Values::Plain(0..0, None)
    }
}

impl ChunkReader {
    /// Reads a chunk of the file's leaf `from` as cells of `to`.
    pub fn new(chunk: &ColumnChunkMetaData, from: &Column, to: &Column, sizes: Sizes) -> Self {
        let range = chunk_range(chunk).unwrap_or_default();
        ChunkReader {
            pages: Pages::new(chunk, &range, sizes),
            cast: Cast::new(chunk.column_descr(), from, to),
            width: to.ty.width(),
            left: chunk.num_values() as u64,
            next_page: Address::at(range.start),
            dictionary_address: None,
            page_address: Address::default(),
            dictionary: None,
            page: None,
            recoded: None,
            position: Position::default(),
        }
    }

    /// Says which column an error is about.
    pub fn in_column(&self, error: Error) -> Error {
        match error.kind() {
            ErrorKind::Cancelled | ErrorKind::Io => error,
            _ => error.with_note(&format!("in the column `{}`", self.pages.column.path().string())),
        }
    }

    pub fn vector(&self) -> Vector {
        Vector::new(self.width, self.pages.column.max_def_level() as u8)
    }

    pub fn is_done(&self) -> bool {
        self.left == 0
    }

    /// The memory of its buffers.
    pub fn held(&self) -> usize {
        let of = |buffer: &Option<Buffer>| buffer.as_ref().map_or(0, Buffer::capacity);
        let dictionary = self.dictionary.as_ref();
        let dictionary = dictionary.map_or(0, |it| it.cells.capacity() + size_of_val(&*it.spans));
        self.pages.held() + of(&self.page) + of(&self.recoded) + dictionary
    }

    pub fn release(&mut self) {
        (self.dictionary, self.page, self.recoded) = (None, None, None);
        self.pages.release();
    }

    /// Before any is read: passes over the next page, if it has at most `entries`. Returns those that
    /// it had. Only the page's header is read.
    pub fn skip_page(&mut self, file: &File, entries: usize) -> Result<Option<usize>> {
        let (header, next) = self.pages.peek(file, self.next_page)?;
        if header.entries > entries || header.entries as u64 > self.left {
            return Ok(None);
        }
        if header.is_dictionary {
            self.dictionary_address = Some(self.next_page);
        }
        (self.next_page, self.left) = (next, self.left - header.entries as u64);
        Ok(Some(header.entries))
    }

    pub fn next_page(&self) -> Address {
        self.next_page
    }

    /// Before any read, goes to a [page](Self::next_page) that comes after so many `entries`.
    pub fn skip_to(&mut self, file: &File, page: Address, entries: usize) -> Result<()> {
        // This finds any dictionary.
        while self.skip_page(file, 0)?.is_some() {}
        (self.next_page, self.left) = (page, self.left - entries as u64);
        Ok(())
    }

    /// Adds to `out` at least one entry, and at most `count` or about `bytes`. Its buffers stay
    /// within `limit` bytes.
    pub fn read(
        &mut self,
        file: &File,
        limit: usize,
        (count, bytes): (usize, usize),
        room: &mut StepRoom,
        out: &mut Vector,
    ) -> Result<(), Stop> {
        self.load(file, limit)?;
        let longest = match (&mut self.position.values, &self.dictionary) {
            _ if self.width.is_some() => 0,
            (Values::Plain(range, longest), _) => {
                let page = self.recoded.as_ref().or(self.page.as_ref()).expect("it is loaded");
                *longest.get_or_insert_with(|| longest_of(&page[range.clone()]))
            }
            (_, dictionary) => dictionary.as_ref().map_or(0, |it| it.longest),
        };
        let count = count.min(bytes / (out.entry_size() + longest)).clamp(1, STEP);
        self.read_step(file, limit, count, room, |step| out.push_step(step, longest))
    }

    /// Gives `consume` at least one entry, and at most `count`. Its buffers stay within `limit` bytes.
    #[inline]
    pub fn read_step(
        &mut self,
        file: &File,
        limit: usize,
        count: usize,
        room: &mut StepRoom,
        consume: impl FnOnce(Step) -> Result<()>,
    ) -> Result<(), Stop> {
        self.load(file, limit)?;
        let count = count.min(self.position.left);
        consume(self.decode(count, room)?)?;
        self.position.left -= count;
        self.left -= count as u64;
        if self.left == 0 {
            self.release();
            self.pages.close();
        }
        Ok(())
    }

    /// The next entries of the page that is loaded.
    fn decode<'s>(&'s mut self, entries: usize, room: &'s mut StepRoom) -> Result<Step<'s>> {
        let (page, column) = (self.page.as_ref().expect("it is loaded"), &self.pages.column);
        let (max_rep, max_def) = (column.max_rep_level() as u8, column.max_def_level() as u8);
        let Position { reps: rep_decoder, defs: def_decoder, values, .. } = &mut self.position;
        let (mut reps, mut defs, mut count) = (&[][..], &[][..], entries);
        if max_rep > 0 {
            reps = read_levels(rep_decoder, page, max_rep, &mut room.reps[..entries])?;
        }
        if max_def > 0 && !def_decoder.skip_run(page, max_def.into(), entries)? {
            defs = read_levels(def_decoder, page, max_def, &mut room.defs[..entries])?;
            count = rle::count_of(max_def, defs);
            defs = if count < entries { defs } else { &[] };
        }

        let page = self.recoded.as_ref().unwrap_or(page);
        let cells = |bytes, spans| StepValues::Cells(StoredCells { count, bytes, spans });
        let values = match (values, self.width, &self.dictionary) {
            (Values::Codes(decoder), _, Some(dictionary)) => {
                let (codes, id) = (&mut room.codes[..count], self.dictionary_address);
                decoder.read(page, codes)?;
                let Dictionary { count, cells, spans, .. } = dictionary;
                let entries = StoredCells { count: *count, bytes: cells.padded(), spans };
                StepValues::Codes { codes, entries, id: id.map_or(0, |address| address.offset) }
            }
            _ if count == 0 => cells(&[], &[]),
            (Values::Codes(_), _, None) => return Err(bad_code()),
            (Values::Bits(bits), ..) => {
                let flags = &mut room.flags[..count];
                bits.read(page, flags)?;
                flags.iter_mut().for_each(|flag| *flag &= 1);
                cells(flags, &[])
            }
            (Values::Plain(range, _), Some(width), _) => {
                let start = range.start;
                range.start += plain::take(&mut &page[range.clone()], Some(count * width))?.len();
                cells(&page.padded()[start..], &[])
            }
            (Values::Plain(range, _), None, _) => {
                let spans = &mut room.spans[..count];
                range.start = find_spans(&page[..range.end], range.start, spans)
                    .ok_or_else(too_few_values)?;
                cells(page.padded(), spans)
            }
        };
        Ok(Step { entries, defs, reps, values })
    }

    /// Makes sure that a page with entries left is in memory, with the dictionary that it needs.
    #[inline]
    fn load(&mut self, file: &File, limit: usize) -> Result<(), Stop> {
        while self.position.left == 0 {
            let address = self.next_page;
            let (position, next) = self.load_page(file, address, limit)?;
            (self.position, self.page_address, self.next_page) = (position, address, next);
        }
        if self.page.is_none() {
            self.load_page(file, self.page_address, limit)?;
        }
        if let (Values::Codes(_), None, Some(address)) =
            (&self.position.values, &self.dictionary, self.dictionary_address)
        {
            self.load_page(file, address, limit)?;
        }
        Ok(())
    }

    /// Returns the position at the start of the page, and the address of the next page.
    #[inline(never)]
    fn load_page(
        &mut self,
        file: &File,
        address: Address,
        limit: usize,
    ) -> Result<(Position, Address), Stop> {
        self.recoded = None;
        let room = Room(limit).take(self.held())?;
        let mut buffer = self.page.take().unwrap_or_default();
        let (loaded, next, room) = self.pages.read(file, address, &mut buffer, room)?;
        let position = match loaded {
            Loaded::Data(page) => self.start_page(&page, &buffer, room)?,
            Loaded::Dictionary(page, plain) => {
                self.load_dictionary(&page, plain, room)?;
                self.dictionary_address = Some(address);
                Position::default()
            }
            Loaded::Index => Position::default(),
        };
        self.page = Some(buffer);
        Ok((position, next))
    }

    fn load_dictionary(&mut self, page: &Page, plain: Buffer, room: Room) -> Result<(), Stop> {
        let is_plain = matches!(page.encoding(), Encoding::PLAIN | Encoding::PLAIN_DICTIONARY);
        if !is_plain || self.pages.column.physical_type() == Physical::BOOLEAN {
            return Err(unsupported("this kind of dictionary").into());
        }
        let count = page.num_values() as usize;
        let mut cells = match &self.cast {
            Some(cast) => cast.apply(&plain, count, room)?,
            None => plain,
        };
        if count.saturating_mul(self.width.unwrap_or(PREFIX)) > cells.len() {
            return Err(too_few_values().into());
        }
        let mut spans = Vec::new();
        if let Some(width) = self.width {
            cells.truncate(count * width);
        } else {
            room.take(count * size_of::<(u32, u32)>())?;
            spans.resize(count, (0, 0));
            find_spans(&cells, 0, &mut spans).ok_or_else(too_few_values)?;
        }
        let longest = spans.iter().map(|span| span.1 as usize).max().unwrap_or(0);
        self.dictionary = Some(Dictionary { count, cells, spans, longest });
        Ok(())
    }

    fn start_page(&mut self, header: &Page, page: &Buffer, room: Room) -> Result<Position, Stop> {
        let (column, left) = (&self.pages.column, header.num_values() as usize);
        if left as u64 > self.left && self.position.left == 0 {
            return Err(damaged("a page has more values than its column").into());
        }
        let (max_rep, max_def) = (column.max_rep_level() as usize, column.max_def_level() as usize);
        let (reps, defs) = level_ranges(header, page, max_rep, max_def)?;
        let mut values = defs.end..page.len();
        let reps = rle::Decoder::new(reps, rle::width_of(max_rep));
        let defs = rle::Decoder::new(defs, rle::width_of(max_def));

        let values = match (header.encoding(), column.physical_type()) {
            _ if values.is_empty() => Values::default(),
            (Encoding::PLAIN_DICTIONARY | Encoding::RLE_DICTIONARY, _) => {
                let width =
                    Some(usize::from(page[values.start])).filter(|&it| it <= rle::MAX_WIDTH);
                values.start += 1;
                Values::Codes(rle::Decoder::new(values, width.ok_or_else(bad_code)?))
            }
            (Encoding::PLAIN, Physical::BOOLEAN) if self.cast.is_none() => {
                Values::Bits(rle::Decoder::of_bits(values))
            }
            (Encoding::RLE, Physical::BOOLEAN) if self.cast.is_none() => {
                Values::Bits(rle::Decoder::new(prefixed(page, values.start)?, 1))
            }
            (encoding, _) => {
                // A writer that gives up on its dictionary does not come back to it.
                self.dictionary = None;
                let (bytes, mut room) = (&page[values.clone()], room);
                if encoding != Encoding::PLAIN || self.cast.is_some() {
                    let count = count_present(defs.clone(), page, left, max_def)?;
                    let mut recoded = None;
                    if encoding != Encoding::PLAIN {
                        let plain = encodings::to_plain(column, encoding, bytes, count, room)?;
                        room = room.take(plain.len())?;
                        recoded = Some(plain);
                    }
                    if let Some(cast) = &self.cast {
                        recoded =
                            Some(cast.apply(recoded.as_deref().unwrap_or(bytes), count, room)?);
                    }
                    self.recoded = recoded;
                    values = 0..self.recoded.as_deref().map_or(0, <[u8]>::len);
                }
                Values::Plain(values, None)
            }
        };
        Ok(Position { left, reps, defs, values })
    }
}

/// Where a page's repetition levels are, and its definition levels. Its values follow them.
fn level_ranges(
    header: &Page,
    page: &[u8],
    max_rep: usize,
    max_def: usize,
) -> Result<(Range<usize>, Range<usize>)> {
    match *header {
        Page::DataPage { rep_level_encoding, def_level_encoding, .. } => {
            let range = |start, max, encoding| match encoding {
                _ if max == 0 => Ok(start..start),
                Encoding::RLE => prefixed(page, start),
                _ => Err(unsupported(format!("the encoding {encoding} of levels"))),
            };
            let reps = range(0, max_rep, rep_level_encoding)?;
            Ok((reps.clone(), range(reps.end, max_def, def_level_encoding)?))
        }
        Page::DataPageV2 { rep_levels_byte_len: reps, def_levels_byte_len: defs, .. } => {
            Ok((0..reps as usize, reps as usize..reps as usize + defs as usize))
        }
        Page::DictionaryPage { .. } => Ok((0..0, 0..0)),
    }
}

/// The bytes that follow their length at `start`.
fn prefixed(page: &[u8], start: usize) -> Result<Range<usize>> {
    let len = plain::take(&mut &page[start..], None)?.len();
    Ok(start + PREFIX..start + PREFIX + len)
}

/// The length of the longest of the whole strings that `bytes` start with.
fn longest_of(bytes: &[u8]) -> usize {
    let (mut end, mut longest) = (0, 0);
    while let Some(rest) = bytes.len().checked_sub(end + PREFIX) {
        let len = plain::length(&bytes[end..]);
        if len > rest {
            break;
        }
        (end, longest) = (end + PREFIX + len, longest.max(len));
    }
    longest
}

fn read_levels<'l>(
    decoder: &mut rle::Decoder,
    page: &Buffer,
    max: u8,
    levels: &'l mut [u8],
) -> Result<&'l [u8]> {
    decoder.read(page, levels)?;
    match levels.iter().fold(0, |most, &level| most.max(level)) <= max {
        true => Ok(levels),
        false => Err(damaged("a level is deeper than its column")),
    }
}

fn count_present(mut defs: rle::Decoder, page: &Buffer, count: usize, max: usize) -> Result<usize> {
    if max == 0 {
        return Ok(count);
    }
    let (mut levels, mut present) = ([0; STEP], 0);
    for start in (0..count).step_by(STEP) {
        let levels = &mut levels[..STEP.min(count - start)];
        defs.read(page, levels)?;
        present += rle::count_of(max as u8, levels);
    }
    Ok(present)
}
