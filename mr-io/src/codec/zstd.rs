//! Zstandard, written as one frame: some releases of Hadoop misread joined frames.

use std::io::Write;

use zstd::zstd_safe::{CParameter, DCtx, DParameter, InBuffer, OutBuffer, get_error_name};
use zstd::{bulk, stream};

use super::Backend;
use super::decode::{Decode, Step};
use super::encode::{Compress, Stream};
use crate::blocks::Piece;
use crate::serial::untimed;
use crate::{BoxError, Error, ErrorKind, Result};

const LEVEL: i32 = 3;
/// A window of 512 KiB and smaller tables than the level's own keep the state under 2 MiB.
const PARAMETERS: [CParameter; 4] = [
    CParameter::WindowLog(19),
    CParameter::HashLog(16),
    CParameter::ChainLog(15),
    CParameter::ChecksumFlag(true),
];
/// What one of the library's workers compresses at a time, and the least that it allows.
const JOB_SIZE: usize = 512 << 10;
/// The largest window that libzstd supports.
const MAX_WINDOW_LOG: u32 = if usize::BITS < 64 { 30 } else { 31 };

pub(super) struct Zstd;

impl Backend for Zstd {
    fn decode(&self, _: usize) -> Result<Box<dyn Decode>> {
        let mut context = DCtx::create();
        context
            .set_parameter(DParameter::WindowLogMax(MAX_WINDOW_LOG))
            .map_err(|code| Error::new(ErrorKind::Io, get_error_name(code)))?;
        Ok(Box::new(context))
    }

    fn compressor(&self) -> Result<Box<dyn Compress>> {
        let mut compressor = bulk::Compressor::new(LEVEL)?;
        PARAMETERS.into_iter().try_for_each(|parameter| compressor.set_parameter(parameter))?;
        Ok(Box::new(compressor))
    }

    fn stream(&self, threads: usize) -> Result<Box<dyn Stream>> {
        Ok(Box::new(Frame { start: Vec::new(), encoder: None, threads }))
    }
}

impl Decode for DCtx<'static> {
    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<Step, BoxError> {
        let (mut input, mut output) = (InBuffer::around(input), OutBuffer::around(output));
        match self.decompress_stream(&mut output, &mut input).map_err(get_error_name) {
            Ok(left) => Ok(Step { read: input.pos(), written: output.pos(), ended: left == 0 }),
            // The crate keeps only the name of libzstd's error code.
            Err(name) if name.contains("memory") => {
                let message = format!("the zstd window does not fit in this process: {name}");
                Err(Error::new(ErrorKind::Limit, message).into())
            }
            Err(name) => Err(name.into()),
        }
    }

    // libzstd allocates all of the window, and writes to it from its start.
    fn held(&self, written: u64) -> u64 {
        written.min(self.sizeof() as u64)
    }
}

impl Compress for bulk::Compressor<'static> {
    fn compress(&mut self, input: &[u8], output: &mut Vec<u8>) -> Result<()> {
        let start = output.len();
        output.resize(start + zstd::zstd_safe::compress_bound(input.len()), 0);
        let written = self.compress_to_buffer(input, &mut output[start..])?;
        output.truncate(start + written);
        Ok(())
    }
}

/// A block of a frame may refer to the one before it, so only the library's own workers can share
/// a frame. Their bytes are the same for any number of them, from one up.
struct Frame {
    /// The first bytes, until there are too many for one job. A small file starts no workers.
    start: Vec<u8>,
    encoder: Option<stream::Encoder<'static, Vec<u8>>>,
    threads: usize,
}

impl Frame {
    /// Has the workers take `bytes`, and writes what they have finished. That is all if it `flushes`.
    fn feed(&mut self, bytes: &[u8], flushes: bool, output: &mut dyn Write) -> Result<()> {
        let encoder = match &mut self.encoder {
            Some(encoder) => encoder,
            none => {
                let encoder = none.insert(stream::Encoder::new(Vec::new(), LEVEL)?);
                let workers = [
                    CParameter::NbWorkers(self.threads as u32),
                    CParameter::JobSize(JOB_SIZE as u32),
                ];
                PARAMETERS
                    .into_iter()
                    .chain(workers)
                    .try_for_each(|it| encoder.set_parameter(it))?;
                encoder.write_all(&std::mem::take(&mut self.start))?;
                encoder
            }
        };
        encoder.write_all(bytes)?;
        if flushes {
            encoder.flush()?;
        }
        output.write_all(encoder.get_ref())?;
        encoder.get_mut().clear();
        Ok(())
    }
}

impl Stream for Frame {
    fn write(&mut self, piece: &mut Piece, output: &mut dyn Write) -> Result<()> {
        if self.encoder.is_none() && self.start.len() + piece.bytes.len() <= JOB_SIZE {
            self.start.extend_from_slice(&piece.bytes);
            return Ok(());
        }
        self.feed(&piece.bytes, false, output)
    }

    fn settle(&mut self, output: &mut dyn Write) -> Result<usize> {
        self.feed(&[], true, output).map(|()| 0)
    }

    fn finish(&mut self, output: &mut dyn Write) -> Result<()> {
        let rest = match self.encoder.take() {
            Some(encoder) => encoder.finish()?,
            None => {
                let mut whole = Vec::new();
                untimed(|| Zstd.compressor()?.compress(&self.start, &mut whole)).map(|()| whole)?
            }
        };
        Ok(output.write_all(&rest)?)
    }
}
