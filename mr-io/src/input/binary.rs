//! Records that need no terminator: those of one length, and whole files.

use std::sync::Arc;

use super::bytes::Bytes;
use super::content::is_sequential;
use super::text::misconfigured;
use super::{InputFormat, Located, Paths, ReadLimits, Source, Split};
use crate::{Error, ErrorKind, Place, Result};

/// The position in one split of binary records.
pub struct BinaryReader {
    bytes: Bytes,
    limits: ReadLimits,
    offset: u64,
    /// How much of the split is left, at most.
    left: u64,
}

/// Whole binary records.
#[derive(Default)]
pub struct BinaryBatch {
    /// Never truncated between batches, so that it is zeroed only once.
    buffer: Vec<u8>,
    length: usize,
    offset: u64,
}

impl BinaryReader {
    fn open(split: &Split, raw: bool, limits: ReadLimits) -> Result<Self> {
        let bytes = Bytes::open(&split.source, split.start)?;
        let bytes = if raw { bytes } else { bytes.decompress_by_name(limits.max_window())? };
        let left = if split.unsplittable { u64::MAX } else { split.length };
        Ok(BinaryReader { bytes, limits, offset: split.start, left })
    }

    fn read(&mut self, batch: &mut BinaryBatch, size: usize) -> Result<()> {
        let size = self.left.min(size as u64) as usize;
        batch.length = self.bytes.read_into(&mut batch.buffer, 0, size)?;
        batch.offset = self.offset;
        self.offset += batch.length as u64;
        self.left -= batch.length as u64;
        if batch.length == 0 { self.bytes.verify() } else { Ok(()) }
    }

    fn check_record(&self, size: u64) -> Result<()> {
        self.limits.check_record(size).map_err(|error| error.at(self.bytes.source().place()))
    }
}

/// Records of one length with nothing between them, as `&[u8]`.
///
/// A file that ends inside a record is an error. A compressed file is recognised by its extension.
#[derive(Clone, Debug)]
pub struct FixedLengthInput {
    paths: Paths,
    length: usize,
    raw: bool,
}

impl FixedLengthInput {
    /// Reads these files, `length` bytes at a time.
    pub fn new(paths: impl Into<Paths>, length: usize) -> Self {
        FixedLengthInput { paths: paths.into(), length, raw: false }
    }

    /// Decompresses no file, whatever its extension.
    #[must_use]
    pub fn raw(self) -> Self {
        FixedLengthInput { raw: true, ..self }
    }

    fn check_whole_records(&self, source: &Source, size: u64) -> Result<()> {
        let partial = size % self.length as u64;
        if partial == 0 {
            return Ok(());
        }
        let message = format!("the last record has {partial} of its {} bytes", self.length);
        let place = Place::Offset(source.path().to_owned(), size - partial);
        Err(Error::new(ErrorKind::Corrupt, message).at(place))
    }
}

impl InputFormat for FixedLengthInput {
    type Record<'a> = &'a [u8];
    type Reader = BinaryReader;
    type Batch = BinaryBatch;

    fn sources(&self) -> Result<Vec<Arc<Source>>> {
        if self.length == 0 {
            return Err(misconfigured("the record length must be at least 1"));
        }
        self.paths.list()
    }

    fn splits(&self, source: &Arc<Source>, split_size: u64) -> Result<Vec<Split>> {
        if source.is_stream() || (is_sequential(source) && !self.raw) {
            return Ok(vec![Split::whole(source)]);
        }
        self.check_whole_records(source, source.size())?;
        Ok(Split::cut_between(source, split_size, self.length as u64))
    }

    fn open(&self, split: &Split, limits: ReadLimits) -> Result<BinaryReader> {
        let reader = BinaryReader::open(split, self.raw, limits)?;
        reader.check_record(self.length as u64)?;
        Ok(reader)
    }

    fn fill(&self, reader: &mut BinaryReader, batch: &mut BinaryBatch) -> Result<bool> {
        reader.read(batch, (reader.limits.batch_size / self.length).max(1) * self.length)?;
        self.check_whole_records(reader.bytes.source(), reader.offset)?;
        Ok(batch.length > 0)
    }

    #[inline]
    fn parse<'a>(
        &'a self,
        batch: &'a mut BinaryBatch,
        mut visit: impl FnMut(u64, Result<&'a [u8]>) -> Result<()>,
    ) -> Result<()> {
        let mut offset = batch.offset;
        for record in batch.buffer[..batch.length].chunks_exact(self.length) {
            visit(offset, Ok(record))?;
            offset += self.length as u64;
        }
        Ok(())
    }

    fn locate(&self, split: &Split, batch: &BinaryBatch, offset: u64) -> Result<Located> {
        let text = batch.buffer[(offset - batch.offset) as usize..][..self.length].to_vec();
        Ok(Located { place: Place::Offset(split.source.path().to_owned(), offset), text })
    }
}

/// Each file as one record of `&[u8]`, an empty file included.
///
/// A compressed file is recognised by its extension.
#[derive(Clone, Debug)]
pub struct WholeFileInput {
    paths: Paths,
    raw: bool,
}

impl WholeFileInput {
    /// Reads these files.
    pub fn new(paths: impl Into<Paths>) -> Self {
        WholeFileInput { paths: paths.into(), raw: false }
    }

    /// Decompresses no file, whatever its extension.
    #[must_use]
    pub fn raw(self) -> Self {
        WholeFileInput { raw: true, ..self }
    }
}

impl InputFormat for WholeFileInput {
    type Record<'a> = &'a [u8];
    type Reader = BinaryReader;
    type Batch = BinaryBatch;

    fn sources(&self) -> Result<Vec<Arc<Source>>> {
        self.paths.list()
    }

    fn splits(&self, source: &Arc<Source>, _: u64) -> Result<Vec<Split>> {
        Ok(vec![Split::whole(source)])
    }

    fn open(&self, split: &Split, limits: ReadLimits) -> Result<BinaryReader> {
        let reader = BinaryReader::open(split, self.raw, limits)?;
        if reader.bytes.is_plain_file() {
            reader.check_record(split.source.size())?;
        }
        Ok(reader)
    }

    fn fill(&self, reader: &mut BinaryReader, batch: &mut BinaryBatch) -> Result<bool> {
        let is_first = reader.left > 0;
        reader.read(batch, reader.limits.max_record.saturating_add(1))?;
        reader.check_record(batch.length as u64)?;
        reader.left = 0;
        Ok(is_first)
    }

    fn parse<'a>(
        &'a self,
        batch: &'a mut BinaryBatch,
        mut visit: impl FnMut(u64, Result<&'a [u8]>) -> Result<()>,
    ) -> Result<()> {
        visit(0, Ok(&batch.buffer[..batch.length]))
    }

    fn locate(&self, split: &Split, _: &BinaryBatch, _: u64) -> Result<Located> {
        Ok(Located { place: split.source.place(), text: Vec::new() })
    }
}
