//! LZ4's and Snappy's own frame formats, which the `lz4` and `snzip` programs write.
//!
//! Their blocks are at most 8 MiB and 64 KiB, so neither needs a limit on its window.

use std::io::{self, BufReader, Read};

use super::decode::{READ_SIZE, cut_short, damaged};
use crate::Error;
use crate::lender::Loan;

#[cfg(feature = "snappy")]
pub(super) fn snappy(input: impl Read) -> impl Read {
    let decoder = snap::read::FrameDecoder::new(BufReader::with_capacity(READ_SIZE, input));
    Named { name: "snappy", decoder, _blocks: Loan::default() }
}

#[cfg(feature = "lz4")]
pub(super) fn lz4(input: impl Read) -> crate::Result<impl Read> {
    let decoder = lz4_flex::frame::FrameDecoder::new(BufReader::with_capacity(READ_SIZE, input));
    // The crate does not tell the size of its blocks: one as stored, and one or two decoded.
    let _blocks = crate::lender::borrow(16 << 20)?;
    Ok(Named { name: "lz4", decoder: JoinedLz4(decoder), _blocks })
}

/// Gives a crate's decoder the errors that the other codecs have.
struct Named<D> {
    name: &'static str,
    decoder: D,
    _blocks: Loan,
}

impl<D: Read> Read for Named<D> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let explain = |error: io::Error| match error.downcast::<Error>() {
            Ok(of_input) => of_input,
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => cut_short(self.name),
            Err(error) => damaged(self.name, error.into()),
        };
        Ok(self.decoder.read(output).map_err(explain)?)
    }
}

/// Reads frame after frame, where the crate stops at the end of each.
#[cfg(feature = "lz4")]
struct JoinedLz4<R: io::BufRead>(lz4_flex::frame::FrameDecoder<R>);

#[cfg(feature = "lz4")]
impl<R: io::BufRead> Read for JoinedLz4<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        loop {
            let is_last = self.0.get_mut().fill_buf()?.is_empty();
            match self.0.read(output) {
                Ok(0) if !is_last && !output.is_empty() => {}
                Err(error) => match error.get_ref().and_then(|cause| cause.downcast_ref()) {
                    Some(&lz4_flex::frame::Error::SkippableFrame(length)) => {
                        let mut frame = self.0.get_mut().take(length.into());
                        if io::copy(&mut frame, &mut io::sink())? < length.into() {
                            return Err(io::ErrorKind::UnexpectedEof.into());
                        }
                    }
                    _ => return Err(error),
                },
                done => return done,
            }
        }
    }
}
