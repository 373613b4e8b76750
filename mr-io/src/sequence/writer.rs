//! Puts syncs between encoded records, and compresses them in runs that the data alone decides.

use memchr::memmem::Finder;

use super::{Compression, Header, RECORD_PREFIX, SYNC_SIZE};
use crate::codec::{Codec, in_parallel};
use crate::output::{OutputFile, PieceWriter, TaskOutput};
use crate::writable::write_vlong;
use crate::{Audience, Error, ErrorKind, Result};

/// The two lengths before a record.
#[inline]
pub(super) fn record_prefix(length: usize, key_length: usize) -> Result<[u8; RECORD_PREFIX]> {
    match i32::try_from(length) {
        Ok(_) => Ok(((length as u64) << 32 | key_length as u64).to_be_bytes()),
        Err(_) => Err(Error::new(ErrorKind::Limit, "a SequenceFile's record is over 2 GiB")),
    }
}

/// The keys and values of a piece.
fn records(mut piece: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    std::iter::from_fn(move || {
        let (prefix, rest) = piece.split_first_chunk()?;
        let lengths = u64::from_be_bytes(*prefix);
        let record;
        (record, piece) = rest.split_at((lengths >> 32) as usize);
        Some(record.split_at(lengths as u32 as usize))
    })
}

/// Splits off the fewest records that take `size` bytes, or all if there are not enough.
fn take_records<'a>(piece: &mut &'a [u8], size: u64) -> &'a [u8] {
    let mut taken = piece.len();
    if size < taken as u64 {
        taken = 0;
        for (key, value) in records(piece) {
            taken += RECORD_PREFIX + key.len() + value.len();
            if taken as u64 >= size {
                break;
            }
        }
    }
    let head;
    (head, *piece) = piece.split_at(taken);
    head
}

pub(super) struct SequenceWriter {
    file: SyncedFile,
    compression: Compression,
    run_size: usize,
    /// One run of records for each thread. Those before `full_runs` have reached `run_size`.
    runs: Vec<Vec<u8>>,
    full_runs: usize,
}

impl SequenceWriter {
    pub fn create(
        task: &TaskOutput,
        header: &Header,
        sync_interval: u64,
        block_size: usize,
    ) -> Result<Self> {
        if let Compression::Record(codec) | Compression::Block(codec) = header.compression {
            codec.ensure_built()?;
        }
        let start = [&header.before_marker()?[..], &header.sync_marker].concat();
        let mut file = task.create(task.part_name())?;
        file.append(&start)?;
        let file = SyncedFile {
            file,
            sync: header.sync(),
            marker: Finder::new(&header.sync_marker).into_owned(),
            sync_interval,
            since_sync: start.len() as u64,
        };
        let runs = vec![Vec::new(); task.threads().max(1)];
        let (compression, run_size) = (header.compression, block_size);
        Ok(SequenceWriter { file, compression, run_size, runs, full_runs: 0 })
    }

    fn compress_runs(&mut self) -> Result<()> {
        let runs = self.runs.iter().filter(|run| !run.is_empty());
        match self.compression {
            Compression::None => {}
            Compression::Record(codec) => {
                for piece in in_parallel(runs, |run| compress_values(codec, run))? {
                    self.file.write_records(&piece)?;
                }
            }
            Compression::Block(codec) => {
                for block in in_parallel(runs, |run| compress_block(codec, run))? {
                    self.file.write_sync()?;
                    self.file.write_data(&block)?;
                }
            }
        }
        self.runs.iter_mut().for_each(Vec::clear);
        self.full_runs = 0;
        Ok(())
    }
}

impl PieceWriter for SequenceWriter {
    fn write(&mut self, mut piece: &[u8]) -> Result<()> {
        if self.compression == Compression::None {
            return self.file.write_records(piece);
        }
        while !piece.is_empty() {
            let run = &mut self.runs[self.full_runs];
            run.extend_from_slice(take_records(&mut piece, (self.run_size - run.len()) as u64));
            self.full_runs += usize::from(run.len() >= self.run_size);
            if self.full_runs == self.runs.len() {
                self.compress_runs()?;
            }
        }
        Ok(())
    }

    fn close(mut self: Box<Self>) -> Result<()> {
        self.compress_runs()?;
        self.file.file.finish()
    }
}

fn compress_values(codec: Codec, run: &[u8]) -> Result<Vec<u8>> {
    let (mut compressor, mut piece) = (codec.compressor()?, Vec::new());
    for (key, value) in records(run) {
        piece.extend_from_slice(&[0; RECORD_PREFIX]);
        let start = piece.len();
        piece.extend_from_slice(key);
        compressor.compress(value, &mut piece)?;
        let prefix = record_prefix(piece.len() - start, key.len())?;
        piece[start - RECORD_PREFIX..start].copy_from_slice(&prefix);
    }
    Ok(piece)
}

fn compress_block(codec: Codec, run: &[u8]) -> Result<Vec<u8>> {
    let mut buffers: [Vec<u8>; 4] = Default::default();
    let [key_lengths, keys, value_lengths, values] = &mut buffers;
    let mut count = 0;
    for (key, value) in records(run) {
        write_vlong(key.len() as i64, key_lengths);
        keys.extend_from_slice(key);
        write_vlong(value.len() as i64, value_lengths);
        values.extend_from_slice(value);
        count += 1;
    }
    let (mut compressor, mut compressed, mut block) = (codec.compressor()?, Vec::new(), Vec::new());
    write_vlong(count, &mut block);
    for buffer in buffers {
        compressed.clear();
        compressor.compress(&buffer, &mut compressed)?;
        write_vlong(compressed.len() as i64, &mut block);
        block.extend_from_slice(&compressed);
    }
    Ok(block)
}

struct SyncedFile {
    file: OutputFile,
    sync: [u8; SYNC_SIZE],
    marker: Finder<'static>,
    sync_interval: u64,
    since_sync: u64,
}

impl SyncedFile {
    fn write_records(&mut self, mut piece: &[u8]) -> Result<()> {
        while !piece.is_empty() {
            if self.since_sync >= self.sync_interval {
                self.write_sync()?;
            }
            self.write_data(take_records(&mut piece, self.sync_interval - self.since_sync))?;
        }
        Ok(())
    }

    fn write_sync(&mut self) -> Result<()> {
        self.since_sync = 0;
        self.file.append(&self.sync)
    }

    fn write_data(&mut self, data: &[u8]) -> Result<()> {
        // The marker is not random, so a record that holds a like SequenceFile would hold it too.
        if self.marker.find(data).is_some() {
            let message = "a record holds the SequenceFile's own sync marker, which would mislead \
                           its readers";
            return Err(Error::new(ErrorKind::BadRecord, message)
                .advise(Audience::Library, "add any `metadata` to the output to get another marker")
                .advise(Audience::Command, "choose another --compress to get another marker"));
        }
        self.since_sync += data.len() as u64;
        self.file.append(data)
    }
}
