//! Cuts a stream into blocks of a fixed size, so that its compressed bytes depend on nothing but
//! its contents, and compresses several blocks at once.

use std::io::{self, Write};

use crate::Result;
use crate::blocks::{BlockQueue, BlockSize, Piece};

/// Compresses small buffers, each as a stream of its own.
pub trait Compress {
    /// Appends a complete stream to `output`.
    fn compress(&mut self, input: &[u8], output: &mut Vec<u8>) -> Result<()>;
}

/// Compresses one long stream.
pub(super) trait Stream: Send {
    /// Adds a piece, whose buffer it may keep.
    fn write(&mut self, piece: &mut Piece, output: &mut dyn Write) -> Result<()>;

    /// See [`Encoder::settle`].
    fn settle(&mut self, output: &mut dyn Write) -> Result<usize>;

    /// Ends the stream.
    fn finish(&mut self, output: &mut dyn Write) -> Result<()>;
}

/// Makes one stream of blocks that were compressed apart.
#[allow(dead_code, reason = "each codec is optional")]
pub(super) trait Join: Send + Sized + 'static {
    type Block: Send;

    fn block(&mut self, block: Self::Block, output: &mut dyn Write) -> Result<()>;

    fn end(&mut self, output: &mut dyn Write) -> Result<()>;

    /// A stream whose blocks of `size` bytes go through `compress` on up to `threads` threads.
    fn stream(
        self,
        size: usize,
        threads: usize,
        compress: impl Fn(&[u8]) -> Result<Self::Block> + Send + Sync + 'static,
    ) -> Box<dyn Stream> {
        let size = BlockSize::Bytes(size);
        Box::new((BlockQueue::new(size, threads, move |block| compress(&block.bytes())), self))
    }
}

impl<J: Join> Stream for (BlockQueue<J::Block>, J) {
    fn write(&mut self, piece: &mut Piece, output: &mut dyn Write) -> Result<()> {
        self.0.push(piece, |block| self.1.block(block, output))
    }

    fn settle(&mut self, output: &mut dyn Write) -> Result<usize> {
        self.0.settle(|block| self.1.block(block, output))
    }

    fn finish(&mut self, output: &mut dyn Write) -> Result<()> {
        self.0.finish(|block| self.1.block(block, output))?;
        self.1.end(output)
    }
}

/// Small writes are gathered into pieces of this size.
const PIECE_SIZE: usize = 64 << 10;

/// Compresses what is written to it. The result does not depend on how the writes are cut, or on
/// the number of threads.
#[must_use = "the stream is cut short unless `finish` is called"]
pub struct Encoder<W> {
    stream: Box<dyn Stream>,
    gathered: Piece,
    output: W,
}

impl<W: Write> Encoder<W> {
    pub(super) fn new(stream: Box<dyn Stream>, output: W) -> Self {
        Encoder { stream, gathered: Piece::default(), output }
    }

    /// Adds bytes to the stream.
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        bytes.chunks(PIECE_SIZE).try_for_each(|bytes| {
            self.gathered.bytes.extend_from_slice(bytes);
            if self.gathered.bytes.len() < PIECE_SIZE { Ok(()) } else { self.write_gathered() }
        })
    }

    pub(crate) fn append_piece(&mut self, piece: &mut Piece) -> Result<()> {
        self.write_gathered()?;
        self.stream.write(piece, &mut self.output)
    }

    fn write_gathered(&mut self) -> Result<()> {
        self.stream.write(&mut self.gathered, &mut self.output)?;
        self.gathered.clear();
        Ok(())
    }

    /// Does what [`PieceWriter::settle`](crate::output::PieceWriter::settle) asks for. With zstd it
    /// ends a block, and so changes the compressed bytes.
    pub fn settle(&mut self) -> Result<usize> {
        self.write_gathered()?;
        self.stream.settle(&mut self.output)
    }

    /// Ends the stream, and gives back the output.
    pub fn finish(mut self) -> Result<W> {
        self.write_gathered()?;
        self.stream.finish(&mut self.output)?;
        Ok(self.output)
    }
}

impl<W: Write> Write for Encoder<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes)?;
        Ok(bytes.len())
    }

    /// Does not end the current block, since that would change the compressed bytes.
    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}
