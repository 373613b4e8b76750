//! A table of text as the engine's columns take it: the cells of its keys apart, and each row as its
//! place in its file.
//!
//! Whatever needs a closer look, such as a bad row, is an error with no place. The job then goes
//! through the shuffle, which knows what to do and to say.

use std::ops::Range;
use std::sync::Arc;

use mr_io::input::{ReadLimits, Source, Split};
use mr_io::internal::text::Cut;
use mr_io::{Error, ErrorKind, Result, lender};

use super::KeyedInput;
use super::convert::RowWriter;
use super::fields::{FieldBatch, FieldReader};
use super::key::{KeyPart, Scratch};
use super::sink::RowSink;
use super::text::{FileLayout, TextTable};
use crate::table::field::Field;

/// How far from a cut the start of a row is looked for. Longer cells with line breaks mislead it.
const CUT_WINDOW: usize = 32 << 10;

/// The schemas of a wider table take much of a small budget, and are not worth copying.
const MAX_COLUMNS: usize = 2000;

/// Plain local files of text, and the columns of their keys.
#[derive(Clone)]
pub struct LineInput {
    rows: KeyedInput<0>,
    /// Those of all keys in turn. Each is ascending.
    parts: Vec<KeyPart>,
}

/// Whole rows of one file.
pub struct Stretch {
    /// Their bytes.
    pub split: Split,
    layout: Arc<FileLayout>,
}

/// What was read of one [`Stretch`]. Its memory serves the next.
#[derive(Default)]
pub struct Lines {
    /// For each column of each key.
    pub keys: Vec<KeyCells>,
    /// For each row.
    pub spans: Vec<Span>,
    /// The rows that their file does not have as they are written.
    pub made: Vec<u8>,
    batch: FieldBatch,
}

/// Where a row starts in its stretch, and its length. Rows that were [made](Lines::made) count as
/// following the stretch.
pub type Span = [u32; 2];

/// The cells of one column of a key.
#[derive(Default)]
pub struct KeyCells {
    /// It is cleared by the first cell that is neither null nor an integer in its usual spelling.
    pub are_integers: bool,
    /// For each row its integer, or else where its key ends in `bytes`.
    pub numbers: Vec<i64>,
    /// One ascending key after another. A null has none.
    pub bytes: Vec<u8>,
    /// The rows that have no value.
    pub nulls: Vec<u32>,
}

impl LineInput {
    /// Gives `None` unless `input` is of local files of text.
    pub(crate) fn new<const N: usize>(input: &KeyedInput<N>) -> Option<Self> {
        let table = &input.fields.table;
        (table.is_local_text() && table.schema.columns().len() <= MAX_COLUMNS).then_some(())?;
        let mut parts: Vec<_> = (0..N).flat_map(|index| input.parts(index)).cloned().collect();
        parts.iter_mut().for_each(|part| part.column.descending = false);
        Some(LineInput { rows: input.without_keys(), parts })
    }

    /// The same files, as the input of a job.
    pub fn rows(&self) -> &KeyedInput<0> {
        &self.rows
    }

    /// Whether a row is written as its file has it, as a rule.
    pub fn lends(&self) -> bool {
        self.rows.writer.lends()
    }

    /// For each column of each key, whether its cells could be [integers](KeyCells::are_integers).
    pub fn may_be_integers(&self) -> impl Iterator<Item = bool> {
        self.parts.iter().map(KeyPart::may_be_integer)
    }

    /// Its files.
    pub fn sources(&self) -> &[Arc<Source>] {
        &self.text().sources
    }

    /// Their bytes.
    pub fn size(&self) -> u64 {
        self.sources().iter().map(|source| source.size()).sum()
    }

    /// About the memory of each file's [`Stretch`]es, which share what they know of its columns.
    pub fn memory_per_file(&self) -> usize {
        const FOR_A_COLUMN: usize = 48;
        self.rows.fields.table.schema.columns().len() * FOR_A_COLUMN
    }

    /// About the bytes of each of the first few rows.
    pub(crate) fn first_rows_size(&self) -> Result<usize> {
        let Some(source) = self.sources().first() else { return Ok(0) };
        let (file, mut lines) = (self.open(source)?.0, Lines::default());
        let end = self.cut_near(&file, CUT_WINDOW as u64)?.unwrap_or(0);
        self.read(&file.part(0..end), self.rows.fields.table.limits, &mut lines)?;
        Ok(end as usize / lines.spans.len().max(1))
    }

    fn text(&self) -> &TextTable {
        self.rows.fields.table.text().expect("it was made of text")
    }

    /// One of its files as a whole, and the lines that it has before its header.
    pub fn open(&self, source: &Arc<Source>) -> Result<(Stretch, u64)> {
        let (table, text) = (&self.rows.fields.table, self.text());
        if !text.files.is_plain(source)? {
            return Err(declined("a file is compressed, or not in UTF-8"));
        }
        let layout = Arc::new(text.layout(source, &table.schema, &table.spellings));
        let skipped_lines = layout.skipped_lines();
        Ok((Stretch { split: Split::whole(source), layout }, skipped_lines))
    }

    /// The start of a row of `file` soon after `offset`, if there is one.
    pub fn cut_near(&self, file: &Stretch, offset: u64) -> Result<Option<u64>> {
        let (text, source) = (self.text(), &file.split.source);
        if file.layout.header.as_ref().is_some_and(|header| offset < header.head.data_start()) {
            return Ok(None);
        }
        text.files.record_start_near(source, offset, CUT_WINDOW, text.own_separator(source))
    }

    /// Fills `lines`, whose keys say which columns are still taken for integers.
    pub fn read(&self, stretch: &Stretch, limits: ReadLimits, lines: &mut Lines) -> Result<()> {
        let integer_columns =
            |lines: &Lines| lines.keys.iter().filter(|it| it.are_integers).count();
        loop {
            let before = integer_columns(lines);
            let read = self.try_read(stretch, limits, lines);
            if integer_columns(lines) == before {
                return read;
            }
        }
    }

    fn try_read(&self, stretch: &Stretch, limits: ReadLimits, lines: &mut Lines) -> Result<()> {
        let Lines { keys, spans, made, batch } = lines;
        keys.iter_mut().for_each(KeyCells::clear);
        spans.clear();
        made.clear();

        let (KeyedInput { fields, writer, row_cost, .. }, split) = (&self.rows, &stretch.split);
        let layout = Arc::clone(&stretch.layout);
        let mut reader = FieldReader::of_text(
            self.text(),
            layout,
            (split, Cut::BetweenRecords),
            limits,
            *row_cost,
        )?;
        while fields.fill(&mut reader, batch)? {
            let text = batch.text();
            // A BOM counts as a part of the first row, and so cannot tell where the bytes start.
            let start = (text.offset_of(1) - 1 - split.start) as usize;
            let addresses = text.bytes().as_ptr_range();
            let mut sink = Sink {
                parts: &self.parts,
                writer,
                keys,
                spans,
                made,
                scratch: Scratch::default(),
                addresses: addresses.start.addr()..addresses.end.addr(),
                start,
                stretch_len: split.length as usize,
            };
            fields.parse(batch, &mut sink)?;
            let for_keys: usize = keys.iter().map(KeyCells::memory).sum();
            lender::borrow_for_batch(for_keys + size_of_val(&spans[..]) + made.len())?;
        }
        match u32::try_from(split.length + made.len() as u64) {
            Ok(_) => Ok(()),
            Err(_) => Err(declined("the rows are too long")),
        }
    }
}

impl Stretch {
    /// Some `bytes` of its file, which start and end between rows.
    pub fn part(&self, bytes: Range<u64>) -> Self {
        let mut split = self.split.clone();
        (split.start, split.length) = (bytes.start, bytes.end - bytes.start);
        Stretch { split, layout: Arc::clone(&self.layout) }
    }
}

impl KeyCells {
    fn clear(&mut self) {
        self.numbers.clear();
        self.bytes.clear();
        self.nulls.clear();
    }

    fn memory(&self) -> usize {
        size_of_val(&self.numbers[..]) + self.bytes.len() + size_of_val(&self.nulls[..])
    }

    #[inline(always)]
    fn add(&mut self, part: &KeyPart, field: Field<'_>, scratch: &mut Scratch) -> Result<()> {
        if !self.are_integers {
            let start = self.bytes.len();
            if part.write(field, scratch, &mut self.bytes)? {
                self.add_null(start);
            }
            self.numbers.push(self.bytes.len() as i64);
        } else if let Some(number) = part.integer(field) {
            self.numbers.push(number);
        } else {
            self.add_no_integer(part, field, scratch)?;
        }
        Ok(())
    }

    #[inline(never)]
    fn add_no_integer(
        &mut self,
        part: &KeyPart,
        field: Field,
        scratch: &mut Scratch,
    ) -> Result<()> {
        if !part.write(field, scratch, &mut self.bytes)? {
            self.are_integers = false;
            return Err(declined("a cell is no integer"));
        }
        self.add_null(0);
        self.numbers.push(0);
        Ok(())
    }

    /// Drops the key of a null, which has been written from `start` on.
    fn add_null(&mut self, start: usize) {
        self.bytes.truncate(start);
        self.nulls.push(self.numbers.len() as u32);
    }
}

/// Takes the rows of one batch.
struct Sink<'s> {
    parts: &'s [KeyPart],
    writer: &'s RowWriter,
    keys: &'s mut [KeyCells],
    spans: &'s mut Vec<Span>,
    made: &'s mut Vec<u8>,
    scratch: Scratch,
    /// Where the batch is in memory, and where it starts in its stretch.
    addresses: Range<usize>,
    start: usize,
    stretch_len: usize,
}

impl<'a> RowSink<'a> for Sink<'_> {
    #[inline(always)]
    fn add<'f>(
        &mut self,
        _: u64,
        stored: Option<&'a [u8]>,
        field: impl Fn(usize) -> Field<'f>,
    ) -> Result<()> {
        for (part, cells) in self.parts.iter().zip(&mut *self.keys) {
            cells.add(part, field(part.address.index), &mut self.scratch)?;
        }
        if !self.scratch.spelling.is_empty() {
            return Err(declined("a key is not in its usual spelling"));
        }
        let is_lent =
            |row: &&[u8]| self.writer.lends() && self.addresses.contains(&row.as_ptr().addr());
        let (start, len) = match stored.filter(is_lent) {
            Some(row) => (self.start + row.as_ptr().addr() - self.addresses.start, row.len()),
            None => {
                let start = self.made.len();
                self.writer.write(stored, &field, &mut self.scratch.rooms, self.made)?;
                (self.stretch_len + start, self.made.len() - start)
            }
        };
        self.spans.push([start as u32, len as u32]);
        Ok(())
    }

    fn add_bad(&mut self, _: u64, error: Error) -> Result<()> {
        Err(error)
    }
}

/// Ends a job's attempt as columns, and leaves it to the shuffle.
#[cold]
pub fn declined(reason: &str) -> Error {
    Error::new(ErrorKind::Limit, reason.to_owned())
}
