//! What all threads of one shuffle share: its chunks, and the spill of them when the pool is full.

use std::sync::Arc;

use mr_io::{Error, Result};
use parking_lot::Mutex;

use super::buffer::{Chunk, SortBuffer, Spares};
use super::entries::{Entry, Origins};
use super::frame::{Frames, PADDING};
use super::order::Order;
use super::runs::{Run, RunWriter, SpillFiles, WriteBuffers};
use super::sorted::{Sorted, SortedBatch, Storage};
use crate::memory::Reservation;
use crate::runtime::{Runtime, Step, Wait, catch_panic};

pub(crate) struct Shuffle<'j> {
    pub runtime: Arc<Runtime>,
    pub order: Order<'j>,
    /// The most sorted ranges that a reading thread holds.
    pub ranges_per_thread: usize,
    pub(super) files: Arc<SpillFiles>,
    /// Empty, or what the dictionary of `files` can come to take.
    pub(super) dictionary_memory: Mutex<Reservation>,
    pub(super) spares: Spares,
    pub(super) state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    /// The chunks that collectors have filled. Those of one segment are in order.
    pub full: Vec<Chunk>,
    /// The memory of those, and of any that are being spilled.
    pub held: usize,
    /// Chunks that were spilled. Filling them again costs no page faults.
    pub empty: Vec<Chunk>,
    pub runs: Vec<Run>,
    pub records: u64,
    pub bytes: u64,
    pub largest_record: usize,
    is_spilling: bool,
    /// Why a spill lost its records. User code may ignore the error that it was given.
    pub failure: Option<Error>,
}

/// A job's shuffles: that of its named outputs, and in the map phase its main one. They are what
/// the job can spill to get memory.
#[derive(Clone, Copy)]
pub(crate) struct Shuffles<'s> {
    pub named: &'s Shuffle<'s>,
    pub main: Option<&'s Shuffle<'s>>,
}

/// What came of spilling to get memory.
enum Room<T> {
    Reserved,
    Instead(T),
    Lacking,
}

impl Shuffles<'_> {
    /// Adds to a reservation, after spilling as much as that needs.
    pub fn grow(self, reservation: &mut Reservation, bytes: usize) -> Result<()> {
        self.grow_or(reservation, bytes, || None::<()>).map(drop)
    }

    /// The same, unless the pool lacks the room even when all has been spilled.
    pub fn try_grow(self, reservation: &mut Reservation, bytes: usize) -> Result<bool> {
        Ok(matches!(self.make_room(reservation, bytes, || None::<()>)?, Room::Reserved))
    }

    /// Spills if other jobs want memory that this one holds. Returns whether that was enough.
    pub fn try_give_back(self) -> Result<bool> {
        self.try_grow(&mut self.named.runtime.account.reservation(), 0)
    }

    /// The same as [`Self::grow`], unless `instead` finds something that does as well.
    pub(super) fn grow_or<T>(
        self,
        reservation: &mut Reservation,
        bytes: usize,
        instead: impl Fn() -> Option<T>,
    ) -> Result<Option<T>> {
        match self.make_room(reservation, bytes, instead)? {
            Room::Reserved => Ok(None),
            Room::Instead(found) => Ok(Some(found)),
            Room::Lacking => reservation.grow(bytes).map(|()| None),
        }
    }

    fn make_room<T>(
        self,
        reservation: &mut Reservation,
        bytes: usize,
        instead: impl Fn() -> Option<T>,
    ) -> Result<Room<T>> {
        let all = || [self.named].into_iter().chain(self.main);
        loop {
            let held = all().map(|shuffle| (shuffle, shuffle.held_and_runs()));
            let (largest, (held, runs)) = held.max_by_key(|(_, held)| *held).expect("there is one");
            if let Some(found) = instead() {
                return Ok(Room::Instead(found));
            }
            if reservation.try_grow(bytes)? {
                return Ok(Room::Reserved);
            }
            if all().any(|shuffle| { shuffle.state.lock().empty.pop() }.is_some()) {
                continue;
            }
            if held == 0 {
                return Ok(Room::Lacking);
            }
            largest.spill(runs)?;
        }
    }
}

impl<'j> Shuffle<'j> {
    pub fn new(runtime: &Arc<Runtime>, order: Order<'j>) -> Self {
        Shuffle {
            runtime: Arc::clone(runtime),
            order,
            // The range that it reads, the one where its group began, and one sorted ahead.
            ranges_per_thread: 3,
            files: Arc::new(SpillFiles::new(runtime)),
            dictionary_memory: Mutex::new(runtime.account.reservation()),
            spares: Spares::default(),
            state: Mutex::default(),
        }
    }

    /// Frees the buffers of the present size. Larger chunks than `size` are spilled now, while the
    /// working memory still has room to reorder them.
    pub fn prepare_for_chunks_of(&self, size: usize) -> Result<()> {
        let state = self.state.lock();
        let has_larger = state.full.iter().any(|chunk| chunk.capacity() > size);
        let runs = state.runs.len();
        drop(state);
        if has_larger {
            self.spill(runs)?;
        }
        self.state.lock().empty.clear();
        self.spares.clear();
        Ok(())
    }

    /// Adds a run of sorted frames, whose ties come after those of earlier ones. `next` appends
    /// some of them, or returns `false`.
    pub fn add_run(&self, mut next: impl FnMut(&mut Vec<u8>) -> Result<bool>) -> Result<()> {
        let writer = RunWriter::new(&self.runtime, &self.order, &self.files, vec![0])?;
        let (mut frames, mut buffers) = (Vec::new(), WriteBuffers::default());
        let mut state = self.state.lock();
        for number in 0.. {
            frames.clear();
            if !next(&mut frames)? {
                break;
            }
            frames.extend_from_slice(&[0; PADDING]);
            let records = Frames::new(&frames, 0..frames.len() - PADDING);
            let entries: Vec<_> = records.map(|record| Entry { word: 0, record }).collect();
            let sizes = entries.iter().map(|entry| entry.record.frame().len());
            state.largest_record = sizes.fold(state.largest_record, usize::max);
            state.records += entries.len() as u64;
            writer.write_range(number, &entries, &Origins::default(), &mut buffers)?;
        }
        state.runs.push(writer.finish(0)?);
        Ok(())
    }

    pub(super) fn held_and_runs(&self) -> (usize, usize) {
        let state = self.state.lock();
        (state.held, state.runs.len())
    }

    /// Writes all full chunks as one run, unless there are more than `runs` by now. All threads
    /// that call it share the work.
    pub(super) fn spill(&self, runs: usize) -> Result<()> {
        let runtime = &*self.runtime;
        let chunks = runtime.signal.drive(Wait::Spill, || {
            let mut state = self.state.lock();
            if let Some(failure) = &state.failure {
                return Err(failure.duplicate());
            }
            if state.runs.len() == runs && state.is_spilling {
                drop(state);
                return Ok(Step::worked_if(runtime.help()));
            }
            let is_wanted = state.runs.len() == runs && !state.full.is_empty();
            state.is_spilling |= is_wanted;
            Ok(Step::Done(is_wanted.then(|| std::mem::take(&mut state.full))))
        })?;
        let Some(chunks) = chunks else { return Ok(()) };
        let held: usize = chunks.iter().map(Chunk::memory).sum();
        let written = runtime.serial.time(|| catch_panic(|| self.write_chunks(chunks)));
        let mut state = self.state.lock();
        state.is_spilling = false;
        state.held -= held;
        let result = match written {
            Ok((run, mut chunks)) => {
                state.runs.push(run);
                state.empty.append(&mut chunks);
                Ok(())
            }
            Err(error) => Err(state.failure.insert(error.duplicate())).map_err(|_| error),
        };
        drop(state);
        runtime.signal.wake_all(|wait| wait == Wait::Spill);
        result
    }

    /// Returns the run, and the chunks that can be used again.
    fn write_chunks(&self, chunks: Vec<Chunk>) -> Result<(Run, Vec<Chunk>)> {
        self.learn_from(&chunks);
        let buffer = SortBuffer::new(&self.runtime, &self.order, chunks, &self.spares)?;
        let sorted = self.sorted(Storage::Memory(buffer), self.runtime.budget.threads);
        let run = self.write_run(&sorted, 0)?;
        let Some(Storage::Memory(SortBuffer { mut chunks, .. })) = Arc::into_inner(sorted.storage)
        else {
            return Ok((run, Vec::new()));
        };
        chunks.retain(|chunk| chunk.capacity() == self.runtime.budget.chunk_size());
        chunks.iter_mut().for_each(Chunk::clear);
        Ok((run, chunks))
    }

    pub(super) fn sorted(&self, storage: Storage, threads: usize) -> Sorted<'j> {
        let (order, storage) = (self.order.clone(), Arc::new(storage));
        Sorted {
            order,
            records: self.state.lock().records,
            supplier: None,
            threads,
            storage,
            _ranges: None,
        }
    }

    pub(super) fn write_run(&self, sorted: &Sorted<'_>, merges: u64) -> Result<Run> {
        let segments = match &*sorted.storage {
            Storage::Memory(buffer) => buffer.segments.clone(),
            Storage::Disk(merge) => merge.segments.clone(),
        };
        let has_several = segments.len() > 1;
        let writer = RunWriter::new(&self.runtime, &self.order, &self.files, segments)?;
        let mut ranges = sorted.ranges();
        self.runtime.for_each(
            sorted.threads,
            std::iter::from_fn(|| self.runtime.serial.time(|| ranges.next())).enumerate(),
            |(batch, buffers): &mut (SortedBatch, WriteBuffers), (number, range)| {
                let mut origins = Origins::default();
                sorted.load(&range?, batch, has_several.then_some(&mut origins), |_| {})?;
                writer.write_range(number, batch.entries(), &origins, buffers)
            },
        )?;
        writer.finish(merges)
    }
}
