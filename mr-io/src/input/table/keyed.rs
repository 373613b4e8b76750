//! The rows of a table as a job's records: keys to sort by, and bytes to write.

use std::sync::Arc;

use super::json::{self, Names};
use super::key::{KeyColumn, KeyPart, KeyPrinter};
use super::text::FileLayout;
use super::{Files, TableInput, delimited};
use crate::input::text::Framing;
use crate::input::{InputFormat, Located, ReadLimits, Source, Split, TextBatch, TextReader};
use crate::output::RowWriter;
use crate::parquet::{ParquetBatch, ParquetReader};
use crate::table::field::Field;
use crate::{Error, ErrorKind, Result, lender};

/// A batch's keys and rows may take this much before more is borrowed.
const UNBORROWED: usize = 256 << 10;
/// What even a batch of the shortest rows may grow by.
const MAX_GROWTH: usize = 4 << 20;
/// A batch of text is so small that its keys and the list of its rows stay in the cache with it.
const TEXT_BATCH: usize = 96 << 10;
/// About the memory of a bad row's error.
const ERROR_SIZE: usize = 512;

/// One row of a [`KeyedInput`].
#[derive(Clone, Copy, Debug)]
pub struct KeyedRow<'a, const N: usize> {
    /// Its keys, in the order asked for.
    pub keys: [Key<'a>; N],
    /// The row, to emit as the value of the [`TableOutput`](crate::output::TableOutput).
    pub bytes: &'a [u8],
}

/// Some cells of a row.
#[derive(Clone, Copy, Debug)]
pub struct Key<'a> {
    /// Bytes that sort as the cells do, and are equal where they are.
    pub bytes: &'a [u8],
    /// The first column whose cell is null.
    pub null: Option<&'a str>,
}

impl<'a> Key<'a> {
    /// Its bytes. A null is a bad record.
    #[inline]
    pub fn required(self) -> Result<&'a [u8]> {
        self.null.map_or(Ok(self.bytes), |name| {
            Err(Error::new(ErrorKind::BadRecord, format!("the field {name:?} is missing or null")))
        })
    }
}

/// Gives each row of a table with `N` keys. [`TableInput::keyed`] makes one.
///
/// Rows are converted for the output here, where a bad one has a place. One that needs no change is
/// lent as it was read.
pub struct KeyedInput<const N: usize> {
    table: TableInput,
    keys: [Vec<KeyPart>; N],
    writer: RowWriter,
    /// The fields of JSON that are looked for, and each column's position among them.
    wanted: Names,
    slots: Vec<usize>,
    /// About what is made for a row, however short it is.
    row_cost: usize,
}

/// The position of a [`KeyedInput`] in one split.
pub struct KeyedReader(Reader);

enum Reader {
    Parquet(Box<ParquetReader>),
    Text(Box<TextReader>, Arc<FileLayout>),
}

/// Whole rows of a [`KeyedInput`], not yet parsed.
#[derive(Default)]
pub struct KeyedBatch {
    parquet: ParquetBatch,
    text: TextBatch,
    layout: Option<Arc<FileLayout>>,
    /// Room for the text of quoted cells.
    unquoted: Vec<u8>,
    /// The keys of one row after another, each with the row if that had to be written.
    made: Vec<u8>,
    /// Empty between batches: only their memory is kept.
    keys: Vec<KeyEnd<'static>>,
    entries: Vec<Entry<'static>>,
}

impl KeyedBatch {
    /// Calls `visit` with the offset of each line, also of those that start no row. Parquet has none.
    pub fn for_each_line(&self, mut visit: impl FnMut(u64)) {
        // Only the closure could make it fail.
        _ = self.text.for_each(&Framing::Lines, |offset, _| {
            visit(offset);
            Ok(())
        });
    }
}

/// Makes the keys and bytes of a batch's rows. Records borrow them, so all are made first.
pub struct Rows<'a, 'm, const N: usize> {
    input: &'a KeyedInput<N>,
    made: &'m mut Vec<u8>,
    room: Vec<u8>,
    /// Where each key of each row ends in what was made, and its first null. These are apart from
    /// the entries, so that each is stored straight from registers.
    keys: Vec<KeyEnd<'a>>,
    entries: Vec<Entry<'a>>,
    /// Each bad row: how many entries come before it, its offset, and why.
    bad: Vec<(usize, u64, Error)>,
    /// What all of these may take.
    allowed: usize,
}

type KeyEnd<'a> = (usize, Option<&'a KeyPart>);

struct Entry<'a> {
    offset: u64,
    /// The row, unless it was made too.
    lent: Option<&'a [u8]>,
    end: usize,
}

impl<'a, 'm, const N: usize> Rows<'a, 'm, N> {
    const ENTRY_SIZE: usize = size_of::<Entry>() + N * size_of::<KeyEnd>();

    /// Adds a row by its `field` in each column. `stored` is the row as its file has it, if that has
    /// exactly the table's columns.
    #[inline(always)]
    pub fn add<'f>(
        &mut self,
        offset: u64,
        stored: Option<&'a [u8]>,
        field: impl Fn(usize) -> Field<'f>,
    ) -> Result<()> {
        match self.try_add(offset, stored, &field) {
            Ok(()) => self.borrow(),
            Err(error) => self.add_bad(offset, error),
        }
    }

    #[inline(always)]
    fn try_add<'f>(
        &mut self,
        offset: u64,
        stored: Option<&'a [u8]>,
        field: &impl Fn(usize) -> Field<'f>,
    ) -> Result<()> {
        let Rows { input, made, room, keys, entries, .. } = self;
        for parts in &input.keys {
            let mut null = None;
            for part in parts {
                if part.write(field(part.index), room, made)? {
                    null = null.or(Some(part));
                }
            }
            keys.push((made.len(), null));
        }
        let lent = stored.filter(|_| input.writer.lends());
        if lent.is_none() {
            input.writer.write(stored, field, room, made)?;
        }
        entries.push(Entry { offset, lent, end: made.len() });
        Ok(())
    }

    /// Drops what was made of the row.
    #[cold]
    pub fn add_bad(&mut self, offset: u64, error: Error) -> Result<()> {
        self.made.truncate(self.entries.last().map_or(0, |entry| entry.end));
        self.keys.truncate(N * self.entries.len());
        self.bad.push((self.entries.len(), offset, error));
        self.borrow()
    }

    #[inline(always)]
    fn borrow(&mut self) -> Result<()> {
        let listed = self.entries.len() * Self::ENTRY_SIZE + self.bad.len() * ERROR_SIZE;
        if self.made.len() + listed <= self.allowed {
            return Ok(());
        }
        self.allowed = (self.made.len() + listed) / 2 * 3;
        lender::borrow_for_batch(self.allowed)
    }

    /// Gives `visit` the good rows and the bad ones, in their order.
    #[inline(always)]
    fn visit(
        self,
        (keys, entries): (&mut Vec<KeyEnd<'static>>, &mut Vec<Entry<'static>>),
        mut visit: impl FnMut(u64, Result<KeyedRow<'a, N>>) -> Result<()>,
    ) -> Result<()>
    where
        'm: 'a,
    {
        let (made, mut start) = (&self.made[..], 0);
        let mut take = |end| &made[std::mem::replace(&mut start, end)..end];
        let (mut bad, mut next) = (self.bad.into_iter(), 0);
        loop {
            let stop = bad.next();
            let end = stop.as_ref().map_or(self.entries.len(), |stop| stop.0);
            for (entry, index) in self.entries[next..end].iter().zip(next..) {
                let keys = std::array::from_fn(|at| {
                    let (end, null) = self.keys[N * index + at];
                    Key { bytes: take(end), null: null.map(|part| &part.name[..]) }
                });
                let bytes = entry.lent.unwrap_or_else(|| take(entry.end));
                visit(entry.offset, Ok(KeyedRow { keys, bytes }))?;
            }
            let Some((_, offset, error)) = stop else { break };
            visit(offset, Err(error))?;
            next = end;
        }
        (*keys, *entries) = (emptied(self.keys), emptied(self.entries));
        Ok(())
    }
}

/// The same memory, for items that borrow for another lifetime.
fn emptied<T, U>(mut items: Vec<T>) -> Vec<U> {
    items.shrink_to(2 * items.len());
    items.clear();
    items.into_iter().filter_map(|_| None).collect()
}

impl<const N: usize> KeyedInput<N> {
    pub(crate) fn new(
        table: &TableInput,
        keys: [&[KeyColumn]; N],
        writer: RowWriter,
    ) -> Result<Self> {
        let mut parts = [const { Vec::new() }; N];
        for (parts, columns) in parts.iter_mut().zip(keys) {
            *parts = columns.iter().map(|it| KeyPart::new(table, it)).collect::<Result<_>>()?;
        }
        let columns = table.schema.columns();
        let (mut wanted, mut slots) = (Names::default(), vec![0; columns.len()]);
        for index in writer.columns().chain(parts.iter().flatten().map(|part| part.index)) {
            slots[index] = wanted.add(columns[index].name.as_bytes());
        }
        let row_cost = Rows::<N>::ENTRY_SIZE + writer.least_len()?;
        Ok(KeyedInput { table: table.clone(), keys: parts, writer, wanted, slots, row_cost })
    }

    /// What shows the key at `index` of each row.
    pub fn key_printer(&self, index: usize) -> KeyPrinter {
        KeyPrinter(self.keys[index].clone())
    }
}

impl<const N: usize> InputFormat for KeyedInput<N> {
    type Record<'a> = KeyedRow<'a, N>;
    type Reader = KeyedReader;
    type Batch = KeyedBatch;

    fn sources(&self) -> Result<Vec<Arc<Source>>> {
        match &self.table.files {
            Files::Parquet(input) => input.sources(),
            Files::Text(table) => Ok(table.sources.clone()),
        }
    }

    fn splits(&self, source: &Arc<Source>, split_size: u64) -> Result<Vec<Split>> {
        match &self.table.files {
            Files::Parquet(input) => input.splits(source, split_size),
            Files::Text(table) => table.files.splits(source, split_size),
        }
    }

    fn open(&self, split: &Split, limits: ReadLimits) -> Result<KeyedReader> {
        Ok(KeyedReader(match &self.table.files {
            Files::Parquet(input) => Reader::Parquet(input.open(split, limits)?.into()),
            Files::Text(table) => {
                // A short row grows when it gets the columns that it lacks, or their names.
                let layout = table.layout(&split.source, &self.table.schema);
                let rows = MAX_GROWTH / (self.row_cost + layout.constants_len());
                let batch_size = rows.max(1).saturating_mul(layout.shortest_row()).min(TEXT_BATCH);
                let limits = ReadLimits { batch_size: batch_size.min(limits.batch_size), ..limits };
                Reader::Text(table.open_split(split, limits)?.into(), layout.into())
            }
        }))
    }

    fn fill(&self, reader: &mut KeyedReader, batch: &mut KeyedBatch) -> Result<bool> {
        match (&self.table.files, &mut reader.0) {
            (Files::Parquet(input), Reader::Parquet(reader)) => {
                input.fill(reader, &mut batch.parquet)
            }
            (Files::Text(table), Reader::Text(reader, layout)) => {
                batch.layout = Some(Arc::clone(layout));
                table.files.fill(reader, &mut batch.text)
            }
            _ => unreachable!("an input reads only the splits that it opened"),
        }
    }

    #[inline]
    fn parse<'a>(
        &'a self,
        batch: &'a mut KeyedBatch,
        visit: impl FnMut(u64, Result<KeyedRow<'a, N>>) -> Result<()>,
    ) -> Result<()> {
        let KeyedBatch { parquet, text, layout, unquoted, made, keys, entries } = batch;
        made.shrink_to(2 * made.len());
        made.clear();
        let (room, bad) = Default::default();
        let mut rows = Rows {
            input: self,
            made,
            room,
            keys: std::mem::take(keys),
            entries: std::mem::take(entries),
            bad,
            allowed: UNBORROWED,
        };
        match (&self.table.files, layout.as_deref()) {
            (Files::Parquet(input), _) => input.parse(parquet, |number, row| {
                let (schema, row) = (input.schema(), row?);
                rows.add(number, Some(row.bytes()), |at| Field::Typed(schema.cell(row, at)))
            })?,
            (Files::Text(table), Some(layout)) if table.delimiters.is_some() => {
                delimited::parse(table, layout, (text, unquoted), &mut rows)?;
            }
            (Files::Text(table), Some(layout)) => {
                json::parse(table, layout, (&self.wanted, &self.slots), text, &mut rows)?;
            }
            (Files::Text(_), None) => {}
        }
        rows.visit((keys, entries), visit)
    }

    fn locate(&self, split: &Split, batch: &KeyedBatch, offset: u64) -> Result<Located> {
        match &self.table.files {
            Files::Parquet(input) => input.locate(split, &batch.parquet, offset),
            Files::Text(table) => table.files.locate(split, &batch.text, offset),
        }
    }
}
