//! Writes pieces to the files that a [`Cutter`] chooses. For that each record is *labelled*:
//!
//! ```text
//! [its group, u64][its length, u64][the record]
//! ```

use std::ops::Range;

use mr_io::Result;
use mr_io::output::{Piece, PieceWriter, TaskOutput};
use xxhash_rust::xxh3::xxh3_64;

use super::cutter::{Cutter, Series};
use super::format::ErasedFormat;

/// Tells a group from its neighbours. By default a record is a group of its own.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct GroupId(u64);

impl GroupId {
    pub fn of(key: &[u8]) -> Self {
        GroupId(xxh3_64(key) | 1)
    }

    /// Appends the record that `encode` appends, with its label.
    pub fn label(
        self,
        piece: &mut Vec<u8>,
        encode: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let start = piece.len();
        piece.extend_from_slice([self.0, 0].map(u64::to_le_bytes).as_flattened());
        let body = piece.len();
        encode(piece).inspect_err(|_| piece.truncate(start))?;
        let len = (piece.len() - body) as u64;
        piece[body - size_of::<u64>()..body].copy_from_slice(&len.to_le_bytes());
        Ok(())
    }
}

pub(crate) struct Rolling<'r> {
    cutter: Cutter<'r>,
    records: Unlabelled<'r>,
}

/// The records of the latest piece.
struct Unlabelled<'r> {
    format: &'r dyn ErasedFormat,
    /// It is `None` only between two files.
    writer: Option<Box<dyn PieceWriter + 'r>>,
    bytes: Vec<u8>,
    /// Where each starts, and where the last ends.
    offsets: Vec<usize>,
    group_starts: Vec<usize>,
    last_group: GroupId,
}

impl<'r> Rolling<'r> {
    pub fn open(
        format: &'r dyn ErasedFormat,
        task: TaskOutput,
        max_size: Option<u64>,
    ) -> Result<Box<dyn PieceWriter + 'r>> {
        // A writer of single records cannot be asked to settle.
        let task = if format.has_pieces() { task } else { task.with_threads(1) };
        let cutter = Cutter::new(task, max_size, format.inserts());
        let (writer, bytes, offsets, group_starts, last_group) = Default::default();
        let mut records = Unlabelled { format, writer, bytes, offsets, group_starts, last_group };
        records.reopen(cutter.task())?;
        Ok(Box::new(Rolling { cutter, records }))
    }
}

impl PieceWriter for Rolling<'_> {
    fn write(&mut self, piece: &[u8]) -> Result<()> {
        self.records.replace(piece);
        self.cutter.feed(&mut self.records)
    }

    fn close(mut self: Box<Self>) -> Result<()> {
        self.cutter.finish(&mut self.records)?;
        self.records.writer.map_or(Ok(()), PieceWriter::close)
    }
}

impl Unlabelled<'_> {
    fn replace(&mut self, mut piece: &[u8]) {
        self.bytes = Vec::with_capacity(piece.len());
        self.offsets.clear();
        self.group_starts.clear();
        while let Some((group, rest)) = piece.split_first_chunk()
            && let Some((len, rest)) = rest.split_first_chunk()
        {
            let group = GroupId(u64::from_le_bytes(*group));
            let record;
            (record, piece) = rest.split_at(u64::from_le_bytes(*len) as usize);
            if std::mem::replace(&mut self.last_group, group) != group
                || group == GroupId::default()
            {
                self.group_starts.push(self.offsets.len());
            }
            self.offsets.push(self.bytes.len());
            self.bytes.extend_from_slice(record);
        }
        self.offsets.push(self.bytes.len());
    }

    fn writer(&mut self) -> &mut dyn PieceWriter {
        self.writer.as_deref_mut().expect("a file is open")
    }
}

impl Series for Unlabelled<'_> {
    fn count(&self) -> usize {
        self.offsets.len() - 1
    }

    fn offset(&self, record: usize) -> u64 {
        self.offsets[record] as u64
    }

    fn group_start(&self, record: usize) -> usize {
        let earlier = self.group_starts.partition_point(|&start| start < record);
        self.group_starts.get(earlier).copied().unwrap_or(self.count())
    }

    fn follows(&self, record: usize, index: usize) -> bool {
        let record = &self.bytes[self.offsets[record]..self.offsets[record + 1]];
        self.format.inserts().is_some_and(|inserts| inserts.precedes(index, record))
    }

    fn write(&mut self, records: Range<usize>) -> Result<()> {
        let bytes = match records.len() == self.count() {
            true => std::mem::take(&mut self.bytes),
            false => self.bytes[self.offsets[records.start]..self.offsets[records.end]].to_vec(),
        };
        self.writer().write_piece(&mut Piece { bytes, ends: Vec::new() })
    }

    fn settle(&mut self) -> Result<usize> {
        self.writer().settle()
    }

    fn insert(&mut self, index: usize) -> Result<()> {
        self.writer().insert(index)
    }

    fn reopen(&mut self, task: &TaskOutput) -> Result<()> {
        self.writer.take().map_or(Ok(()), PieceWriter::close)?;
        self.writer = Some(self.format.open_pieces(task.clone(), None)?);
        Ok(())
    }
}
