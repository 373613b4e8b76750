//! Zstandard, written as one frame: some releases of Hadoop misread joined frames.

use std::io::Write;

use zstd::stream::raw::{CParameter, DParameter, Decoder, Operation};
use zstd::{bulk, stream};

use super::Backend;
use super::decode::{Decode, Step};
use super::encode::{Compress, Stream};
use crate::output::Piece;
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

pub(super) struct Zstd;

impl Backend for Zstd {
    fn decode(&self, window: usize) -> Result<Box<dyn Decode>> {
        let mut decoder = Decoder::new()?;
        decoder.set_parameter(DParameter::WindowLogMax(window.ilog2()))?;
        Ok(Box::new(Frames { decoder, window: 1 << window.ilog2() }))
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

struct Frames {
    decoder: Decoder<'static>,
    window: usize,
}

impl Decode for Frames {
    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<Step, BoxError> {
        match self.decoder.run_on_buffers(input, output) {
            Ok(done) => Ok(Step {
                read: done.bytes_read,
                written: done.bytes_written,
                ended: done.remaining == 0,
            }),
            // The crate keeps only the name of libzstd's error code.
            Err(error) if error.to_string().contains("too much memory") => {
                let message = format!(
                    "the zstd window is over the limit of {} bytes; the limit grows with more \
                     memory or fewer threads, up to 128 MiB",
                    self.window
                );
                Err(Error::new(ErrorKind::Limit, message).into())
            }
            Err(error) => Err(error.into()),
        }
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

impl Stream for Frame {
    fn write(&mut self, piece: &mut Piece, output: &mut dyn Write) -> Result<()> {
        let encoder = match &mut self.encoder {
            Some(encoder) => encoder,
            None if self.start.len() + piece.bytes.len() <= JOB_SIZE => {
                self.start.extend_from_slice(&piece.bytes);
                return Ok(());
            }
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
        encoder.write_all(&piece.bytes)?;
        output.write_all(encoder.get_ref())?;
        encoder.get_mut().clear();
        Ok(())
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
