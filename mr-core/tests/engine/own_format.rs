//! A format of one's own, written by one job and read by another: each record is a 4-byte
//! big-endian length and that many bytes.

use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use mr_core::input::{Paths, ReadLimits, Source, SourceReader, Split, TextInput};
use mr_core::output::{OutputFile, TaskOutput};
use mr_core::{Error, ErrorKind, InputFormat, Job, OutputFormat, RecordWriter, Result};

struct FramedOutput;

struct FramedWriter(OutputFile);

impl OutputFormat<&'static [u8], ()> for FramedOutput {
    fn open(&self, task: TaskOutput) -> Result<impl RecordWriter<&'static [u8], ()>> {
        Ok(FramedWriter(task.create(task.part_name())?))
    }
}

impl RecordWriter<&'static [u8], ()> for FramedWriter {
    fn write(&mut self, record: &&[u8], (): &()) -> Result<()> {
        let len = u32::try_from(record.len())
            .map_err(|_| Error::new(ErrorKind::Limit, "a record's length does not fit 4 bytes"))?;
        self.0.append(&len.to_be_bytes())?;
        self.0.append(record)
    }
}

struct FramedInput(Paths);

struct FramedReader {
    file: BufReader<SourceReader>,
    offset: u64,
    limits: ReadLimits,
}

#[derive(Default)]
struct FramedBatch {
    bytes: Vec<u8>,
    /// Each record's offset in the file, and its place in `bytes`.
    records: Vec<(u64, Range<usize>)>,
}

impl InputFormat for FramedInput {
    type Record<'a> = &'a [u8];
    type Reader = FramedReader;
    type Batch = FramedBatch;

    fn sources(&self) -> Result<Vec<Arc<Source>>> {
        self.0.list()
    }

    fn splits(&self, source: &Arc<Source>, _: u64) -> Result<Vec<Split>> {
        Ok(vec![Split::whole(source)])
    }

    fn open(&self, split: &Split, limits: ReadLimits) -> Result<FramedReader> {
        Ok(FramedReader { file: BufReader::new(split.source.open()?), offset: 0, limits })
    }

    fn fill(&self, reader: &mut FramedReader, batch: &mut FramedBatch) -> Result<bool> {
        let FramedReader { file, offset, limits } = reader;
        batch.bytes.clear();
        batch.records.clear();
        let batch_end = *offset + limits.batch_size as u64;
        while *offset < batch_end && !file.fill_buf()?.is_empty() {
            let mut len = [0; 4];
            file.read_exact(&mut len)?;
            let (start, len) = (batch.bytes.len(), u32::from_be_bytes(len));
            limits.check_record(len.into())?;
            batch.bytes.resize(start + len as usize, 0);
            file.read_exact(&mut batch.bytes[start..])?;
            batch.records.push((*offset, start..batch.bytes.len()));
            *offset += 4 + u64::from(len);
        }
        Ok(!batch.records.is_empty())
    }

    fn parse<'a>(
        &'a self,
        batch: &'a mut FramedBatch,
        mut visit: impl FnMut(u64, Result<&'a [u8]>) -> Result<()>,
    ) -> Result<()> {
        let FramedBatch { bytes, records } = &*batch;
        records.iter().try_for_each(|(offset, place)| visit(*offset, Ok(&bytes[place.clone()])))
    }
}

#[test]
fn one_job_reads_the_frames_that_another_wrote() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let (words, framed) = (dir.path().join("words.txt"), dir.path().join("framed"));
    std::fs::write(&words, "tea\nrice\nbarley\n")?;

    Job::new("write")
        .map(TextInput::new(&words), |line, out| out.emit(line.as_bytes(), ()))
        .sorted()
        .run(&framed, FramedOutput)?;
    let written = std::fs::read(framed.join("part-r-00000"))?;
    assert_eq!(written, b"\0\0\0\x06barley\0\0\0\x04rice\0\0\0\x03tea");

    let read = Job::new("read")
        .map(FramedInput(Paths::from(&framed)), |record, out| {
            out.emit(out.offset(), String::from_utf8_lossy(record).into_owned())
        })
        .collect()?;
    let expected = [(0_u64, "barley"), (10, "rice"), (18, "tea")];
    assert_eq!(read, expected.map(|(offset, word)| (offset, word.to_owned())));
    Ok(())
}
