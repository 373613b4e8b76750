//! What the engine asks of an output.

use std::convert::Infallible;

use super::{Piece, TaskOutput};
use crate::{Result, Writable};

/// Turns a job's records into files.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot write keys of type `{K}` with values of type `{V}`",
    note = "pass an output format such as `TextOutput`; to print a struct as text, add `#[derive(Row)]` to it"
)]
pub trait OutputFormat<K: Writable, V: Writable>: Sync {
    /// Starts one writer: a task's, or with [`Layout::FixedNames`] the job's only one.
    fn open(&self, task: TaskOutput) -> Result<impl RecordWriter<K, V>>;

    /// How the files are named.
    fn layout(&self) -> Layout {
        Layout::FilePerTask
    }

    /// Lets several threads encode the records of one file.
    ///
    /// The engine then writes a file through either this or [`Self::open`], as the threads suggest,
    /// so both must give the same bytes. Have `open` return a [`PieceBuffer`].
    fn pieces(&self) -> Option<&impl PieceFormat<K, V>> {
        None::<&Infallible>
    }

    /// The bytes that each thread needs to write this format, as for a compressor's state. The
    /// engine sets them aside, and uses fewer threads if the budget does not cover all.
    fn working_memory(&self) -> usize {
        0
    }
}

/// How an [`OutputFormat`] names its files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Each task has a writer, whose files carry the task's name, as in `part-r-00000`.
    FilePerTask,
    /// One writer is fed every task's records in order, and names its files freely.
    FixedNames,
}

/// Takes records in their final order.
pub trait RecordWriter<K: Writable, V: Writable>: Send {
    /// Writes one record.
    fn write(&mut self, key: &K::At<'_>, value: &V::At<'_>) -> Result<()>;

    /// Writes whatever ends the output, such as a footer. An [`OutputFile`](super::OutputFile)
    /// needs no call of its own: dropping it ends it.
    fn close(self) -> Result<()>
    where
        Self: Sized,
    {
        Ok(())
    }
}

/// A format in which a record's encoding does not depend on the records before it.
///
/// Threads encode runs of records into *pieces*, and one [`PieceWriter`] takes them in order.
/// Where pieces are cut depends on timing, so the bytes of the file must not depend on it.
pub trait PieceFormat<K: Writable, V: Writable>: Sync {
    /// Appends one record to a piece.
    fn encode(&self, key: &K::At<'_>, value: &V::At<'_>, piece: &mut Vec<u8>) -> Result<()>;

    /// Does what the writer would otherwise have to, such as [`Piece::find_ends`], on the thread
    /// that filled the piece. The writer may also get pieces that were not prepared.
    fn prepare(&self, _piece: &mut Piece) -> Result<()> {
        Ok(())
    }

    /// Starts the file [`TaskOutput::part_name`], plus any extension.
    fn open_part(&self, task: &TaskOutput) -> Result<Box<dyn PieceWriter>>;

    /// What the job's only part has beside its records.
    #[doc(hidden)]
    fn inserts(&self) -> Option<&dyn Inserts> {
        None
    }
}

/// Blocks of records that are encoded already, and go between those of a job.
#[doc(hidden)]
pub trait Inserts: Sync {
    fn count(&self) -> usize;

    /// The bytes that one takes in a file.
    fn size(&self, index: usize) -> u64;

    /// Those of all together.
    fn records(&self) -> u64;

    /// Whether one goes somewhere before a record that a piece has.
    fn precedes(&self, index: usize, record: &[u8]) -> bool;
}

/// Takes the pieces of one file in order.
pub trait PieceWriter: Send {
    /// Writes whole records, as [`PieceFormat::encode`] made them.
    fn write(&mut self, piece: &[u8]) -> Result<()>;

    /// The same, for a writer that keeps the buffer rather than copy it, or that needs `ends`.
    fn write_piece(&mut self, piece: &mut Piece) -> Result<()> {
        self.write(&piece.bytes)
    }

    /// Writes out what other threads are encoding, so that the file's size follows from the data
    /// alone. Returns how many bytes of pieces it still holds. A job with a maximum file size calls
    /// it, and a writer that wraps another passes it on.
    fn settle(&mut self) -> Result<usize> {
        Ok(0)
    }

    /// Writes one of its format's [inserts](PieceFormat::inserts).
    #[doc(hidden)]
    fn insert(&mut self, _index: usize) -> Result<()> {
        unreachable!("its format has no inserts")
    }

    /// Ends the file.
    fn close(self: Box<Self>) -> Result<()>;
}

impl<K: Writable, V: Writable> PieceFormat<K, V> for Infallible {
    fn encode(&self, _: &K::At<'_>, _: &V::At<'_>, _: &mut Vec<u8>) -> Result<()> {
        match *self {}
    }

    fn open_part(&self, _: &TaskOutput) -> Result<Box<dyn PieceWriter>> {
        match *self {}
    }
}

/// The [`RecordWriter`] of any [`PieceFormat`].
pub struct PieceBuffer<'f, F> {
    format: &'f F,
    piece: Piece,
    writer: Box<dyn PieceWriter>,
}

/// Large enough to hide the cost of a system call, small enough to stay in the L2 cache.
const PIECE_SIZE: usize = 256 << 10;

impl<'f, F> PieceBuffer<'f, F> {
    /// Encodes with `format` and writes to `writer`.
    pub fn new(format: &'f F, writer: Box<dyn PieceWriter>) -> Self {
        PieceBuffer { format, piece: Piece::default(), writer }
    }
}

impl<K: Writable, V: Writable, F: PieceFormat<K, V>> RecordWriter<K, V> for PieceBuffer<'_, F> {
    #[inline]
    fn write(&mut self, key: &K::At<'_>, value: &V::At<'_>) -> Result<()> {
        self.format.encode(key, value, &mut self.piece.bytes)?;
        if self.piece.bytes.len() >= PIECE_SIZE {
            self.writer.write_piece(&mut self.piece)?;
            self.piece.clear();
            // Or each open file would keep the memory of its largest record.
            self.piece.bytes.shrink_to(4 * PIECE_SIZE);
        }
        Ok(())
    }

    fn close(mut self) -> Result<()> {
        self.writer.write_piece(&mut self.piece)?;
        self.writer.close()
    }
}
