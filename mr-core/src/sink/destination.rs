//! The two ways from a thread to an output format.
//!
//! A thread that has a whole file to itself writes it *directly*. Otherwise threads encode
//! *pieces*, which [`Ordered`] hands to one writer in order.

use std::ops::Range;
use std::sync::Arc;

use mr_io::output::{Layout, OutputDir, PieceFormat, PieceWriter, TaskOutput};
use mr_io::{OutputFormat, RecordWriter, Result, Writable};

use super::emitter::Sink;
use super::ordered::{Ordered, PartWriter, Piece};
use super::relay::Relay;
use super::task::TaskId;
use crate::prefetch::prefetch_to_write;

/// Names the files of a phase's tasks.
pub(crate) struct Parts {
    dir: Arc<OutputDir>,
    task: fn(usize) -> TaskId,
    /// Takes the pieces in place of the files, which another process then writes.
    pub divert: Option<Box<dyn Fn() -> Box<dyn PieceWriter> + Sync>>,
}

impl Parts {
    pub fn new(dir: &Arc<OutputDir>, task: fn(usize) -> TaskId) -> Self {
        Parts { dir: Arc::clone(dir), task, divert: None }
    }

    /// A writer for the pieces of these tasks.
    pub fn writer<'w, K: Writable, V: Writable>(
        &'w self,
        destination: &'w dyn Destination<K, V>,
        parts: Range<usize>,
        threads: usize,
    ) -> PartWriter<'w> {
        let parts = if destination.layout() == Layout::FixedNames { 0..1 } else { parts };
        let open = move |part| match &self.divert {
            Some(divert) => Ok(divert() as Box<dyn PieceWriter + 'w>),
            None => destination.open_pieces(self.output(part, threads)),
        };
        PartWriter::new(parts, Box::new(open))
    }

    pub fn output(&self, part: usize, threads: usize) -> TaskOutput {
        TaskOutput::new(&self.dir, format!("part-{}", (self.task)(part)), threads)
    }
}

/// An [`OutputFormat`] with its type erased.
pub(crate) trait Destination<K: Writable, V: Writable>: Sync {
    fn layout(&self) -> Layout;

    fn direct_sink<'s>(&'s self, parts: &'s Parts) -> Box<dyn Sink<K, V> + 's>;

    fn piece_sink<'s>(&'s self, ordered: &'s Ordered<'s>) -> Box<dyn Sink<K, V> + 's>;

    fn open_pieces(&self, task: TaskOutput) -> Result<Box<dyn PieceWriter + '_>>;
}

impl<K: Writable, V: Writable, F: OutputFormat<K, V>> Destination<K, V> for F {
    fn layout(&self) -> Layout {
        OutputFormat::layout(self)
    }

    fn direct_sink<'s>(&'s self, parts: &'s Parts) -> Box<dyn Sink<K, V> + 's> {
        Box::new(DirectSink { open: |part| self.open(parts.output(part, 1)), writer: None })
    }

    fn piece_sink<'s>(&'s self, ordered: &'s Ordered<'s>) -> Box<dyn Sink<K, V> + 's> {
        match self.pieces() {
            Some(format) => piece_sink::<K, V>(
                ordered,
                #[inline(always)]
                |key, value, piece| format.encode(key, value, piece),
            ),
            None => piece_sink::<K, V>(ordered, |key, value, piece| {
                Relay::<K, V>::encode(key, value, piece)
            }),
        }
    }

    fn open_pieces(&self, task: TaskOutput) -> Result<Box<dyn PieceWriter + '_>> {
        match self.pieces() {
            Some(format) => format.open_part(&task),
            None => Ok(Relay::<K, V>::writer(self.open(task)?)),
        }
    }
}

struct DirectSink<O, W> {
    open: O,
    writer: Option<W>,
}

impl<K: Writable, V: Writable, O: Fn(usize) -> Result<W>, W: RecordWriter<K, V>> Sink<K, V>
    for DirectSink<O, W>
{
    fn put(&mut self, key: &K::At<'_>, value: &V::At<'_>) -> Result<()> {
        self.writer.as_mut().expect("a task's part is begun before it emits").write(key, value)
    }

    fn begin_part(&mut self, part: usize) -> Result<()> {
        Sink::<K, V>::end_unit(self)?;
        self.writer = Some((self.open)(part)?);
        Ok(())
    }

    fn end_unit(&mut self) -> Result<()> {
        self.writer.take().map_or(Ok(()), W::close)
    }
}

struct PieceSink<'s, E> {
    ordered: &'s Ordered<'s>,
    encode: E,
    unit: u64,
    piece: Piece,
    piece_size: usize,
}

fn piece_sink<'s, K: Writable, V: Writable>(
    ordered: &'s Ordered<'s>,
    encode: impl Fn(&K::At<'_>, &V::At<'_>, &mut Vec<u8>) -> Result<()> + 's,
) -> Box<dyn Sink<K, V> + 's> {
    Box::new(PieceSink {
        ordered,
        encode,
        unit: 0,
        piece: Piece::default(),
        piece_size: ordered.piece_size(),
    })
}

impl<K: Writable, V: Writable, E> Sink<K, V> for PieceSink<'_, E>
where
    E: Fn(&K::At<'_>, &V::At<'_>, &mut Vec<u8>) -> Result<()>,
{
    fn put(&mut self, key: &K::At<'_>, value: &V::At<'_>) -> Result<()> {
        (self.encode)(key, value, &mut self.piece.bytes)?;
        // The buffer is often in the cache of the thread that last wrote it out.
        prefetch_to_write(self.piece.bytes.as_ptr_range().end.wrapping_add(1024));
        if self.piece.bytes.len() < self.piece_size {
            Ok(())
        } else {
            self.ordered.push(self.unit, &mut self.piece, false)
        }
    }

    fn begin_unit(&mut self, unit: u64) -> Result<()> {
        self.unit = unit;
        Ok(())
    }

    fn begin_part(&mut self, part: usize) -> Result<()> {
        if part != self.piece.part && !self.piece.bytes.is_empty() {
            self.ordered.push(self.unit, &mut self.piece, false)?;
        }
        self.piece.part = part;
        Ok(())
    }

    fn end_unit(&mut self) -> Result<()> {
        self.ordered.push(self.unit, &mut self.piece, true)
    }
}
