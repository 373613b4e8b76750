//! The bytes of a source, as they are stored or through decoders.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::mem;
use std::sync::Arc;

use encoding_rs::Encoding;

use super::{Source, SourceReader};
use crate::{Error, Result};

/// The bytes of a source, with some read ahead.
pub struct Bytes {
    source: Arc<Source>,
    origin: Origin,
    /// `origin` has no more.
    is_drained: bool,
    /// Taken from `origin` by [`Self::peek`], and still to be read.
    peeked: VecDeque<u8>,
    /// Read, but not yet handed out.
    pub ahead: Vec<u8>,
    /// There is no more to read.
    pub at_end: bool,
    /// What the bytes are transcoded from.
    pub encoding: Option<&'static Encoding>,
}

enum Origin {
    /// A file as it is stored, so that offsets are the file's own.
    File {
        reader: SourceReader,
        left: u64,
    },
    Stream(Box<dyn Read + Send>),
}

impl Bytes {
    /// Opens a source as it is stored, at `start`.
    pub fn open(source: &Arc<Source>, start: u64) -> Result<Self> {
        let mut reader = source.open()?;
        reader.seek_to(start)?;
        let origin = if source.is_stream() || source.size() == 0 {
            Origin::Stream(Box::new(reader))
        } else {
            Origin::File { reader, left: source.size().saturating_sub(start) }
        };
        Ok(Bytes::new(Arc::clone(source), origin))
    }

    fn new(source: Arc<Source>, origin: Origin) -> Self {
        Bytes {
            source,
            origin,
            is_drained: false,
            peeked: VecDeque::new(),
            ahead: Vec::new(),
            at_end: false,
            encoding: None,
        }
    }

    /// At least the next `length` bytes, or all that there are. They are left to be read.
    pub fn peek(&mut self, length: usize) -> Result<&[u8]> {
        let mut head = Vec::from(mem::take(&mut self.peeked));
        self.at_end = self.is_drained;
        let filled = head.len();
        let filled = self.read_into(&mut head, filled, length)?;
        head.truncate(filled);
        self.at_end &= head.is_empty();
        self.peeked = head.into();
        Ok(self.peeked.make_contiguous())
    }

    /// All that is still to be read.
    pub fn into_reader(self) -> Box<dyn Read + Send> {
        let rest: Box<dyn Read + Send> = match self.origin {
            Origin::File { reader, .. } => Box::new(reader),
            // A terminal would wait for a second end of input.
            Origin::Stream(_) if self.is_drained => Box::new(io::empty()),
            Origin::Stream(stream) => stream,
        };
        Box::new(self.peeked.chain(rest))
    }

    /// Passes all that is still to be read through the decoder that `wrap` makes.
    pub fn through(
        self,
        wrap: impl FnOnce(Box<dyn Read + Send>) -> Result<Box<dyn Read + Send>>,
    ) -> Result<Self> {
        let (source, encoding) = (Arc::clone(&self.source), self.encoding);
        let decoder = wrap(self.into_reader()).map_err(|error| error.at(source.place()))?;
        Ok(Bytes { encoding, ..Bytes::new(source, Origin::Stream(decoder)) })
    }

    /// Ends a plain file after its next `length` bytes.
    pub fn limit(&mut self, length: u64) {
        if let Origin::File { left, .. } = &mut self.origin {
            *left = length.min(*left);
        }
    }

    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    /// Whether offsets in these bytes are offsets in a file.
    pub fn is_plain_file(&self) -> bool {
        matches!(self.origin, Origin::File { .. })
    }

    /// Reads on until `ahead` holds `length` bytes or all that there are.
    pub fn look_ahead(&mut self, length: usize) -> Result<()> {
        let mut ahead = mem::take(&mut self.ahead);
        let filled = ahead.len();
        let filled = self.read_into(&mut ahead, filled, length)?;
        ahead.truncate(filled);
        self.ahead = ahead;
        Ok(())
    }

    /// Reads into `buffer` after its first `filled` bytes, until it holds `target` bytes or all
    /// that there are. Returns how many it holds.
    pub fn read_into(
        &mut self,
        buffer: &mut Vec<u8>,
        mut filled: usize,
        target: usize,
    ) -> Result<usize> {
        while filled < target && !self.at_end {
            // Growing by what can arrive keeps a small source from zeroing a large buffer.
            let room = match self.origin {
                Origin::File { left, .. } => left + self.peeked.len() as u64,
                Origin::Stream(_) => buffer.len().max(2 * filled).max(4096) as u64,
            };
            let stop = filled + room.min((target - filled) as u64) as usize;
            crate::lender::borrow_for_batch(stop)?;
            if buffer.len() < stop {
                buffer.resize(stop, 0);
            }
            filled += self.read(&mut buffer[filled..stop])?;
        }
        Ok(filled)
    }

    fn read(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let count;
        match &mut self.origin {
            _ if !self.peeked.is_empty() => {
                count = self.peeked.read(buffer)?;
                if self.peeked.is_empty() {
                    self.peeked.shrink_to_fit();
                }
            }
            Origin::File { reader, left } => {
                count = reader.read(buffer)?;
                *left -= count as u64;
                self.is_drained = *left == 0;
            }
            Origin::Stream(stream) => {
                let at_file = |error| Error::from(error).at(self.source.place());
                count = stream.read(buffer).map_err(at_file)?;
                self.is_drained = count == 0;
            }
        }
        self.at_end = self.is_drained && self.peeked.is_empty();
        Ok(count)
    }

    /// Fails if the file has changed.
    pub fn verify(&self) -> Result<()> {
        match &self.origin {
            Origin::File { reader, .. } => reader.verify(),
            Origin::Stream(_) => self.source.verify(),
        }
    }
}
