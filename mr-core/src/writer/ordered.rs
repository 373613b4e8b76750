//! Writes the pieces that many threads encode, each file's in order, in bounded memory.
//!
//! Pieces form *chains*: one names the place of the next, which is later in its morsel or first in
//! the next morsel. A file that starts inside a morsel starts a chain, so several files are written
//! at once. There is no writer thread: whoever hands in the piece that a chain waits for writes it,
//! while it is still in the cache, and then all that wait behind it.
//!
//! Little output waits, except behind a long morsel such as a hot group. The other threads then
//! write for the one that has it, and run ahead in the time that is left.

use std::collections::BTreeMap;

use mr_io::output::{Piece, PieceWriter};
use mr_io::serial::SerialTime;
use mr_io::{Error, ErrorKind, Place, Result};

use crate::prefetch::prefetch_to_write;
use crate::runtime::{Signal, Step, Wait};
use crate::sync::Mutex;

/// The pieces that the thread with a long morsel leaves for others to write.
const LEFT_TO_OTHERS: u64 = 4;

/// The files of an output, each known by an `Id`.
pub(crate) trait Files<Id>: Sync {
    fn open(&self, file: &Id) -> Result<Box<dyn PieceWriter + '_>>;

    fn prepare(&self, file: &Id, piece: &mut Piece) -> Result<()>;

    fn name(&self, file: &Id) -> String;
}

/// Other work for a thread that has to wait. Returns whether there was any.
pub(crate) type Help<'h> = &'h (dyn Fn() -> Result<bool> + Sync);

pub(crate) struct Sizes {
    pub piece: usize,
    /// The memory of waiting pieces: as a rule, and behind a long morsel.
    pub usual: usize,
    pub most: usize,
    /// A morsel is long after so many pieces.
    pub long_morsel: u64,
}

/// A morsel, and the number of a piece in it.
type Position = (u64, u64);

struct Link<Id> {
    /// `None` if there is nothing to write.
    file: Option<Id>,
    piece: Piece,
    /// `None` ends the chain.
    next: Option<Position>,
}

struct Chain<'o, Id> {
    open: Option<(Id, Box<dyn PieceWriter + 'o>)>,
    /// Its only morsel so far, if it started inside one.
    morsel: Option<u64>,
}

struct Queue<'o, Id> {
    /// Chains that wait for the piece at some position, and pieces that wait for their chain.
    idle: BTreeMap<Position, Chain<'o, Id>>,
    waiting: BTreeMap<Position, Link<Id>>,
    /// Those that have met, for any thread to write.
    ready: Vec<(Chain<'o, Id>, Link<Id>)>,
    /// The memory of the pieces not yet written, and its limit.
    held: usize,
    limit: usize,
    spare: Vec<Piece>,
}

pub(crate) struct Ordered<'o, Id> {
    files: &'o dyn Files<Id>,
    signal: &'o Signal,
    serial: &'o SerialTime,
    sizes: Sizes,
    queue: Mutex<Queue<'o, Id>>,
}

impl<'o, Id: Clone + PartialEq> Ordered<'o, Id> {
    /// Takes morsels numbered from 0. Opens the `first` file now, so that a format whose settings
    /// cannot work fails before any work.
    pub fn new(
        files: &'o dyn Files<Id>,
        first: Option<Id>,
        signal: &'o Signal,
        serial: &'o SerialTime,
        sizes: Sizes,
    ) -> Result<Self> {
        let open = first.map(|file| files.open(&file).map(|writer| (file, writer))).transpose()?;
        let idle = BTreeMap::from([((0, 0), Chain { open, morsel: None })]);
        let (waiting, ready, held, spare) = Default::default();
        let queue = Mutex::new(Queue { idle, waiting, ready, held, limit: sizes.usual, spare });
        Ok(Ordered { files, signal, serial, sizes, queue })
    }

    /// One thread's way in.
    pub fn outlet<'a>(&'a self, help: Help<'a>) -> Outlet<'a, 'o, Id> {
        let (piece, piece_size) = (Piece::default(), self.sizes.piece);
        Outlet {
            ordered: self,
            help,
            position: (0, 0),
            file: None,
            creates: false,
            piece,
            piece_size,
        }
    }

    /// Once all morsels have ended: numbers the next ones from 0 again.
    pub fn restart(&self) -> Result<()> {
        self.write_ready()?;
        let idle = &mut self.queue.lock().idle;
        *idle = idle.pop_last().map(|(_, chain)| ((0, 0), chain)).into_iter().collect();
        Ok(())
    }

    /// Once all morsels have ended: closes the last file.
    pub fn finish(self) -> Result<()> {
        self.write_ready()?;
        let last = self.queue.lock().idle.pop_last();
        last.map_or(Ok(()), |(_, mut chain)| self.close(&mut chain))
    }

    /// Waits until what `morsel` hands in will be written at once.
    pub fn await_turn(&self, morsel: u64, help: Help<'_>) -> Result<()> {
        self.signal.drive(Wait::Output(morsel), || {
            let has_turn =
                self.queue.lock().idle.range((morsel, 0)..(morsel + 1, 0)).next().is_some();
            Ok(if has_turn {
                Step::Done(())
            } else {
                Step::worked_if(self.write_ready()? || help()?)
            })
        })
    }

    /// Writes the pieces whose turn has come. Returns whether there were any.
    pub fn write_ready(&self) -> Result<bool> {
        let mut wrote = false;
        while let Some((mut chain, mut link)) = { self.queue.lock().ready.pop() } {
            self.signal.check()?;
            let memory = link.piece.bytes.capacity();
            chain.morsel =
                chain.morsel.filter(|&own| link.next.is_none_or(|next| next.0 <= own + 1));
            match chain.morsel {
                Some(_) => self.write(&mut chain, &mut link)?,
                None => self.serial.time(|| self.write(&mut chain, &mut link))?,
            }
            link.piece.clear();
            let mut queue = self.queue.lock();
            queue.held -= memory;
            if (self.sizes.piece..=2 * self.sizes.piece).contains(&link.piece.bytes.capacity()) {
                queue.spare.push(std::mem::take(&mut link.piece));
            }
            let mut turn = None;
            if let Some(next) = link.next {
                match queue.waiting.remove(&next) {
                    Some(link) => queue.ready.push((chain, link)),
                    None => turn = queue.idle.insert(next, chain).is_none().then_some(next.0),
                }
            }
            let has_room = queue.held <= queue.limit;
            drop(queue);
            // `malloc` keeps freed blocks as large as the largest that it was given back whole.
            link.piece.bytes.shrink_to(1);
            turn.inspect(|&morsel| self.signal.wake_all(|wait| wait == Wait::Output(morsel)));
            // Besides room, there may now be a block to compress.
            self.signal.wake_one(|wait| {
                wait == Wait::Idle || (has_room && matches!(wait, Wait::Output(_)))
            });
            wrote = true;
        }
        Ok(wrote)
    }

    fn write(&self, chain: &mut Chain<'o, Id>, link: &mut Link<Id>) -> Result<()> {
        if let Some(file) = &link.file {
            if chain.open.as_ref().is_none_or(|(open, _)| open != file) {
                self.close(chain)?;
                let writer = self.files.open(file).map_err(|error| self.in_file(file, error))?;
                chain.open = Some((file.clone(), writer));
            }
            let written = chain
                .open
                .iter_mut()
                .try_for_each(|(_, writer)| writer.write_piece(&mut link.piece));
            written.map_err(|error| self.in_file(file, error))?;
        }
        if link.next.is_none() { self.close(chain) } else { Ok(()) }
    }

    fn close(&self, chain: &mut Chain<'o, Id>) -> Result<()> {
        let Some((file, writer)) = chain.open.take() else { return Ok(()) };
        writer.close().map_err(|error| self.in_file(&file, error))
    }

    /// Keeps an error from being blamed on whatever record this thread happens to be at.
    #[cold]
    fn in_file(&self, file: &Id, error: Error) -> Error {
        match error.kind() {
            ErrorKind::Cancelled => error,
            _ => error.at(Place::File(self.files.name(file).into())),
        }
    }
}

/// Gathers what one thread encodes into pieces, and hands them in.
pub(crate) struct Outlet<'a, 'o, Id> {
    ordered: &'a Ordered<'o, Id>,
    help: Help<'a>,
    position: Position,
    file: Option<Id>,
    /// Whether the piece opens its file even if it is empty.
    pub creates: bool,
    pub piece: Piece,
    piece_size: usize,
}

impl<Id: Clone + PartialEq> Outlet<'_, '_, Id> {
    pub fn begin_morsel(&mut self, morsel: u64) {
        (self.position, self.file) = ((morsel, 0), None);
    }

    /// Says which file the next records belong in. A file that was left is not come back to.
    pub fn begin_file(&mut self, file: Id) -> Result<()> {
        if self.file.as_ref().is_some_and(|open| *open != file) {
            self.hand_in(None)?;
        }
        self.file = Some(file);
        Ok(())
    }

    /// Is called after each record that was appended to `piece`.
    #[inline(always)]
    pub fn end_record(&mut self) -> Result<()> {
        // The buffer is often in the cache of the thread that last wrote it out.
        prefetch_to_write(self.piece.bytes.as_ptr_range().end.wrapping_add(1024));
        let (morsel, piece) = self.position;
        if self.piece.bytes.len() < self.piece_size {
            Ok(())
        } else {
            self.hand_in(Some((morsel, piece + 1)))
        }
    }

    pub fn end_morsel(&mut self) -> Result<()> {
        self.hand_in(Some((self.position.0 + 1, 0)))
    }

    /// Hands in the piece, and waits while too much is waiting to be written.
    #[inline(never)]
    fn hand_in(&mut self, next: Option<Position>) -> Result<()> {
        let (Ordered { files, signal, sizes, queue, .. }, (morsel, number)) =
            (self.ordered, self.position);
        signal.check()?;
        let mut piece = Piece::default();
        let writes = std::mem::take(&mut self.creates) || !self.piece.bytes.is_empty();
        let file = self.file.clone().filter(|_| writes);
        if let Some(file) = &file {
            files
                .prepare(file, &mut self.piece)
                .map_err(|error| self.ordered.in_file(file, error))?;
            piece = std::mem::take(&mut self.piece);
        }
        self.position = (morsel, number + 1);
        let goes_on = next.is_none_or(|next| next.0 == morsel);
        let leaves_to_others = {
            let queue = &mut *queue.lock();
            queue.held += piece.bytes.capacity();
            let link = Link { file, piece, next };
            match queue.idle.remove(&(morsel, number)) {
                Some(chain) => queue.ready.push((chain, link)),
                None => _ = queue.waiting.insert((morsel, number), link),
            }
            if next.is_none() {
                queue.idle.insert(self.position, Chain { open: None, morsel: Some(morsel) });
            }
            next == Some(self.position)
                && number >= sizes.long_morsel
                && queue.held < sizes.most
                && !queue.waiting.contains_key(&(morsel, number.saturating_sub(LEFT_TO_OTHERS)))
        };
        if leaves_to_others {
            signal.wake_one(|wait| matches!(wait, Wait::Idle | Wait::Output(_)));
        } else {
            // What was written may have left blocks to compress. Inside a short morsel they can
            // wait: no later piece could be written meanwhile.
            let helps = !goes_on || number >= sizes.long_morsel;
            while self.ordered.write_ready()? || (helps && (self.help)()?) {}
            signal.drive(Wait::Output(morsel), || self.make_room(goes_on))?;
        }
        if self.piece.bytes.capacity() == 0 {
            self.piece = queue.lock().spare.pop().unwrap_or_default();
            self.piece.bytes.reserve_exact(self.piece_size + self.piece_size / 16);
        }
        Ok(())
    }

    /// Is done once this thread may fill another piece.
    fn make_room(&self, goes_on: bool) -> Result<Step<()>> {
        let Ordered { signal, sizes, queue, .. } = self.ordered;
        let mut queue = queue.lock();
        if queue.idle.keys().any(|&(_, number)| number > sizes.long_morsel) {
            queue.limit = queue.held.clamp(queue.limit, sizes.most.max(queue.limit));
        }
        // One whose turn it is never waits for the morsels behind it, which are waiting for it.
        let (has_room, has_turn) =
            (queue.held <= queue.limit, goes_on && queue.idle.contains_key(&self.position));
        drop(queue);
        if has_room {
            signal.wake_one(|wait| matches!(wait, Wait::Output(_)));
        }
        Ok(match has_room || has_turn {
            true => Step::Done(()),
            false => Step::worked_if(self.ordered.write_ready()? || (self.help)()?),
        })
    }
}
