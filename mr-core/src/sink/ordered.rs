//! Writes the pieces that many threads encode, in the order of their units, in bounded memory.
//!
//! There is no writer thread. A thread that hands in a piece writes whatever is ready, while it is
//! still in its cache, unless another thread is idle and can do so instead.
//!
//! Little output waits, except behind a long unit such as a hot group. The other threads then write
//! for the one that has it, and run ahead in the time that is left.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use mr_io::Result;
use mr_io::output::PieceWriter;
use parking_lot::Mutex;

use crate::runtime::{Runtime, Step};

/// The pieces that the thread with a long unit leaves for others to write.
const LEFT_TO_OTHERS: usize = 4;

/// Other work for a thread that has to wait. Returns whether there was any.
type Help<'h> = &'h (dyn Fn() -> Result<bool> + Sync);

type WritePiece<'w> = Box<dyn Fn(&Piece) -> Result<()> + Sync + 'w>;

#[derive(Default)]
pub(super) struct Piece {
    pub part: usize,
    pub bytes: Vec<u8>,
}

pub(crate) struct Ordered<'o> {
    runtime: &'o Runtime,
    help: Help<'o>,
    queue: Mutex<Queue>,
    write: WritePiece<'o>,
}

#[derive(Default)]
struct Queue {
    /// The unit whose pieces are written next.
    head: u64,
    units: BTreeMap<u64, Unit>,
    /// The memory of all waiting pieces.
    held: usize,
    /// The memory of the head's pieces that were written.
    head_size: usize,
    /// The most that was held behind a long unit. Its memory is there to be used again.
    allowed: usize,
    writing: bool,
    spare: Vec<Vec<u8>>,
}

#[derive(Default)]
struct Unit {
    pieces: VecDeque<Piece>,
    ended: bool,
}

impl Queue {
    fn pop(&mut self) -> Option<Piece> {
        loop {
            let unit = self.units.get_mut(&self.head)?;
            if !unit.pieces.is_empty() || !unit.ended {
                return unit
                    .pieces
                    .pop_front()
                    .inspect(|piece| self.head_size += piece.bytes.capacity());
            }
            self.units.remove(&self.head);
            (self.head, self.head_size) = (self.head + 1, 0);
        }
    }

    /// If `unit` is the head and goes on, how many of its pieces wait.
    fn waiting_at_head(&self, unit: u64) -> Option<usize> {
        let own = self.units.get(&unit).filter(|own| self.head == unit && !own.ended)?;
        Some(own.pieces.len())
    }
}

impl<'o> Ordered<'o> {
    /// Takes units numbered from 0.
    pub fn new(runtime: &'o Runtime, writer: &'o PartWriter<'_>, help: Help<'o>) -> Self {
        Ordered {
            runtime,
            help,
            queue: Mutex::default(),
            write: Box::new(|piece| writer.write(piece)),
        }
    }

    pub(super) fn piece_size(&self) -> usize {
        self.runtime.budget.write_size()
    }

    /// Takes the piece's bytes, and waits while too much is waiting to be written.
    #[inline(never)]
    pub(super) fn push(&self, unit: u64, piece: &mut Piece, ends_unit: bool) -> Result<()> {
        self.runtime.check()?;
        let (usual, most) = self.runtime.budget.waiting_output();
        let has_helpers = {
            let queue = &mut *self.queue.lock();
            let waiting = queue.units.entry(unit).or_default();
            waiting.ended = ends_unit;
            if !piece.bytes.is_empty() {
                let bytes = std::mem::take(&mut piece.bytes);
                queue.held += bytes.capacity();
                waiting.pieces.push_back(Piece { part: piece.part, bytes });
            }
            self.runtime.budget.threads > 1
                && queue.head_size > usual
                && queue.held < most
                && queue.waiting_at_head(unit).is_some_and(|pieces| pieces <= LEFT_TO_OTHERS)
        };
        if has_helpers || self.runtime.signal.has_sleepers() {
            self.runtime.signal.notify();
        } else {
            self.write_ready()?;
        }
        if !has_helpers {
            self.runtime.drive(|| self.make_room(unit))?;
        }
        if piece.bytes.capacity() == 0 {
            let fresh = || Vec::with_capacity(self.piece_size() + self.piece_size() / 16);
            piece.bytes = self.queue.lock().spare.pop().unwrap_or_else(fresh);
        }
        Ok(())
    }

    /// Is done once the thread with `unit` may fill another piece.
    fn make_room(&self, unit: u64) -> Result<Step<()>> {
        let (usual, most) = self.runtime.budget.waiting_output();
        let queue = self.queue.lock();
        // The head never waits for the units behind it, which are waiting for it.
        if queue.held <= usual || queue.waiting_at_head(unit) == Some(0) {
            return Ok(Step::Done(()));
        }
        drop(queue);
        if self.write_ready()? || (self.help)()? {
            return Ok(Step::Worked);
        }
        let mut queue = self.queue.lock();
        if queue.head_size > usual && !queue.writing {
            queue.allowed = queue.held.clamp(queue.allowed, most);
        }
        Ok(if queue.held <= queue.allowed { Step::Done(()) } else { Step::Idle })
    }

    /// Writes the pieces whose turn has come, unless another thread is at it. Returns whether
    /// anything changed.
    pub fn write_ready(&self) -> Result<bool> {
        let mut queue = self.queue.lock();
        if queue.writing {
            return Ok(false);
        }
        let head = queue.head;
        let mut wrote = false;
        while let Some(mut piece) = queue.pop() {
            // After a failure this stays set, so nothing more is written.
            queue.writing = true;
            drop(queue);
            self.runtime.signal.notify();
            self.runtime.check()?;
            (self.write)(&piece)?;
            queue = self.queue.lock();
            queue.writing = false;
            queue.held -= piece.bytes.capacity();
            if piece.bytes.capacity() <= 2 * self.piece_size() {
                piece.bytes.clear();
                queue.spare.push(piece.bytes);
            }
            wrote = true;
        }
        let changed = wrote || queue.head != head;
        if changed {
            self.runtime.signal.notify();
        }
        Ok(changed)
    }
}

type OpenPart<'w> = Box<dyn Fn(usize) -> Result<Box<dyn PieceWriter + 'w>> + Send + 'w>;

/// Writes the pieces of several tasks' files, one file after another.
pub(crate) struct PartWriter<'w>(Mutex<PartFiles<'w>>);

struct PartFiles<'w> {
    open: OpenPart<'w>,
    /// The parts not opened yet. Each gets a file, even if it has no piece.
    unopened: Range<usize>,
    writer: Option<Box<dyn PieceWriter + 'w>>,
}

impl<'w> PartWriter<'w> {
    pub(super) fn new(parts: Range<usize>, open: OpenPart<'w>) -> Self {
        PartWriter(Mutex::new(PartFiles { open, unopened: parts, writer: None }))
    }

    /// Opens the first file, so that a format whose settings cannot work fails before any work.
    pub fn start(self) -> Result<Self> {
        let first = self.0.lock().unopened.start;
        self.0.lock().open_through(first)?;
        Ok(self)
    }

    pub fn finish(&self) -> Result<()> {
        let mut files = self.0.lock();
        files.open_through(usize::MAX)?;
        files.close()
    }

    fn write(&self, piece: &Piece) -> Result<()> {
        let mut files = self.0.lock();
        files.open_through(piece.part)?;
        files.writer.as_mut().expect("a piece belongs to a part").write(&piece.bytes)
    }
}

impl PartFiles<'_> {
    fn open_through(&mut self, last: usize) -> Result<()> {
        while !self.unopened.is_empty() && self.unopened.start <= last {
            self.close()?;
            self.writer = Some((self.open)(self.unopened.start)?);
            self.unopened.start += 1;
        }
        Ok(())
    }

    fn close(&mut self) -> Result<()> {
        self.writer.take().map_or(Ok(()), PieceWriter::close)
    }
}
