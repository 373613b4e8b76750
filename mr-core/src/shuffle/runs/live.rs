//! A run that is a sorted file, whose records are mapped as the merge comes to them.
//!
//! Each batch of the file becomes a *link* with one page of the index. A link holds the next, and so
//! lives for as long as some range can still reach it. That is not long, except behind a hot group,
//! whose batches are then spilled.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use mr_io::{Error, Result};
use parking_lot::{Condvar, Mutex, MutexGuard};

use super::codec::Compressor;
use super::files::{Block, SpillFiles};
use super::mapped::{Keys, MappedBatch};
use crate::memory::Reservation;
use crate::runtime::{Runtime, catch_panic};
use crate::shuffle::frame::PADDING;
use crate::store::block::HEADER;

/// Maps the tasks of sorted files. Each has one split.
pub(crate) trait Supplier: Send + Sync {
    /// Maps the next batch of a task into `batch`, and gives its number there, unless none is left.
    fn supply(&self, task: usize, batch: &mut MappedBatch) -> Result<Option<u64>>;

    /// The error for the record that is out of place in these tasks.
    fn find_misplaced(&self, tasks: Range<usize>) -> Error;
}

/// What all live runs of a merge share.
pub(in crate::shuffle) struct Stock {
    runtime: Arc<Runtime>,
    files: Arc<SpillFiles>,
    /// The bytes of batches in memory, and their limit.
    held: AtomicUsize,
    limit: usize,
    spare: Mutex<Vec<Vec<u8>>>,
    /// That of the batches, and of the largest record so far in each range.
    memory: Mutex<Reservation>,
}

impl Stock {
    pub fn new(runtime: &Arc<Runtime>, files: &Arc<SpillFiles>, memory: Reservation) -> Arc<Self> {
        Arc::new(Stock {
            runtime: Arc::clone(runtime),
            files: Arc::clone(files),
            held: AtomicUsize::new(0),
            limit: memory.bytes(),
            spare: Mutex::default(),
            memory: Mutex::new(memory),
        })
    }

    /// Makes a link of `batch`. It is in memory if there is room.
    fn keep(self: &Arc<Self>, batch: MappedBatch) -> Result<Link> {
        /// A thread has its own range, and one that it sorts for another.
        const COPIES: usize = 2;
        let budget = &self.runtime.budget;
        if batch.largest > budget.range_cost() {
            let mut memory = self.memory.lock();
            let more = (self.limit + COPIES * budget.threads * batch.largest)
                .saturating_sub(memory.bytes());
            memory.grow(more)?;
        }
        let (mut entries, size) = (Vec::new(), batch.frames.capacity());
        if self.held.fetch_add(size, Relaxed) + size <= self.limit {
            for (frames, records) in batch.blocks() {
                let size = (HEADER + frames.len()) as u32;
                let block = Block {
                    offset: frames.start as u64,
                    size,
                    stored_size: size,
                    records,
                    ..Block::default()
                };
                block.write_entry(batch.indexed_key(frames.start), &mut entries);
            }
            let frames = Arc::new(HeldFrames { bytes: batch.frames, stock: Arc::clone(self) });
            return Ok(Link { page: LinkedPage::Held(entries, frames), next: OnceLock::new() });
        }
        self.held.fetch_sub(size, Relaxed);
        self.spill(&batch)
            .map(|page| Link { page: LinkedPage::Spilled(page), next: OnceLock::new() })
    }

    /// Writes its blocks, and then their page of the index, which it returns.
    #[cold]
    fn spill(&self, batch: &MappedBatch) -> Result<Block> {
        let (mut buffer, mut entries, mut compressor) =
            (Vec::new(), Vec::new(), Compressor::default());
        let mut write = |bytes: &[u8]| {
            buffer.clear();
            let block = self
                .files
                .buffer_block(&mut buffer, &mut compressor, |out| out.extend_from_slice(bytes));
            self.files.stores[0].append_blocks(&mut buffer).map(|offset| Block { offset, ..block })
        };
        for (frames, records) in batch.blocks() {
            let block = Block { records, ..write(&batch.frames[frames.clone()])? };
            block.write_entry(batch.indexed_key(frames.start), &mut entries);
            let counters = &mut self.runtime.report.lock().counters;
            (counters.spills, counters.merge_passes) =
                (counters.spills.max(1), counters.merge_passes.max(1));
            counters.spilled_records += u64::from(records);
            counters.spilled_bytes += u64::from(block.stored_size);
        }
        write(&entries)
    }
}

/// The frames of a batch in memory. A block's offset is that of its first frame there.
pub(super) struct HeldFrames {
    bytes: Vec<u8>,
    stock: Arc<Stock>,
}

impl HeldFrames {
    /// Puts a block into `out`, after the room of its header.
    pub fn copy(&self, block: &Block, out: &mut [u8]) {
        let len = block.size as usize - HEADER;
        out[HEADER..][..len].copy_from_slice(&self.bytes[block.offset as usize..][..len]);
    }
}

impl Drop for HeldFrames {
    fn drop(&mut self) {
        let (Stock { runtime, held, spare, .. }, size) = (&*self.stock, self.bytes.capacity());
        held.fetch_sub(size, Relaxed);
        let mut spare = spare.lock();
        if spare.len() < 2 * runtime.budget.threads && size <= runtime.budget.range_cost() + PADDING
        {
            spare.push(std::mem::take(&mut self.bytes));
        }
    }
}

pub(super) struct Link {
    pub page: LinkedPage,
    next: OnceLock<Option<Arc<Link>>>,
}

pub(super) enum LinkedPage {
    /// Its entries.
    Held(Vec<u8>, Arc<HeldFrames>),
    Spilled(Block),
}

impl Drop for Link {
    /// A hot group has too many links to drop each from the one before.
    fn drop(&mut self) {
        let mut next = self.next.take().flatten();
        while let Some(mut link) = next.and_then(Arc::into_inner) {
            next = link.next.take().flatten();
        }
    }
}

pub(in crate::shuffle) struct LiveRun {
    stock: Arc<Stock>,
    /// The most bytes that are mapped ahead, and the most tasks that are open.
    quota: usize,
    readers: usize,
    state: Mutex<State>,
    changed: Condvar,
    /// Held while a link gets its next.
    linking: Mutex<()>,
}

struct State {
    /// The merge is at the first.
    open: VecDeque<OpenTask>,
    unopened: Range<usize>,
    /// The key that the merge was given last, after its task.
    last: Option<(usize, Vec<u8>)>,
    failure: Option<Error>,
}

#[derive(Default)]
struct OpenTask {
    number: usize,
    /// By their numbers. One with no records is `None`.
    ready: BTreeMap<u64, Option<Ready>>,
    /// The bytes of their frames.
    size: usize,
    next: u64,
    workers: usize,
    has_ended: bool,
}

struct Ready {
    link: Link,
    keys: Keys,
    size: usize,
}

impl State {
    fn open_next(&mut self) -> Option<usize> {
        self.open.push_back(OpenTask { number: self.unopened.next()?, ..OpenTask::default() });
        Some(self.open.len() - 1)
    }
}

impl LiveRun {
    /// One of `runs`, which may have so many `readers` open.
    pub fn new(stock: &Arc<Stock>, tasks: Range<usize>, runs: usize, readers: usize) -> Self {
        let state =
            Mutex::new(State { open: VecDeque::new(), unopened: tasks, last: None, failure: None });
        // Ranges hold batches too, and a batch does not fill its buffer.
        let (quota, (changed, linking)) = (stock.limit / 4 / runs, Default::default());
        LiveRun { stock: Arc::clone(stock), quota, readers, state, changed, linking }
    }

    /// The link that follows `previous`, or the first one, which is asked for only once.
    pub(super) fn link_after(
        &self,
        supplier: &dyn Supplier,
        previous: Option<&Link>,
    ) -> Result<Option<Arc<Link>>> {
        let _turn = self.linking.lock();
        let Some(previous) = previous else { return self.take(supplier) };
        if let Some(next) = previous.next.get() {
            return Ok(next.clone());
        }
        self.take(supplier).map(|next| previous.next.get_or_init(|| next).clone())
    }

    /// The next batch that has records. It is mapped now, unless some thread has begun to.
    fn take(&self, supplier: &dyn Supplier) -> Result<Option<Arc<Link>>> {
        let mut state = self.state.lock();
        loop {
            if let Some(failure) = &state.failure {
                return Err(failure.duplicate());
            } else if state.open.is_empty() && state.open_next().is_none() {
                return Ok(None);
            }
            let task = &mut state.open[0];
            if let Some(ready) = task.ready.remove(&task.next) {
                task.next += 1;
                let Some(Ready { link, keys, size }) = ready else { continue };
                let Keys { ends: [first, last], are_in_order } = keys;
                task.size -= size;
                let number = task.number;
                match state.last.replace((number, last)) {
                    Some((earlier, last)) if first < last => {
                        state.failure = Some(supplier.find_misplaced(earlier..number + 1));
                    }
                    _ if are_in_order => return Ok(Some(Arc::new(link))),
                    _ => state.failure = Some(supplier.find_misplaced(number..number + 1)),
                }
            } else if task.workers > 0 {
                self.changed.wait(&mut state);
            } else if task.has_ended {
                state.open.pop_front();
            } else {
                self.map_batch(supplier, &mut state, 0);
            }
        }
    }

    /// Maps one batch before the merge needs it, if there is room. Returns its bytes.
    pub fn map_ahead(&self, supplier: &dyn Supplier) -> Option<usize> {
        let mut state = self.state.lock();
        let task = self.task_to_map(&mut state)?;
        Some(self.map_batch(supplier, &mut state, task))
    }

    /// The first open task that has more, unless its reader is busy and a later one can be read.
    fn task_to_map(&self, state: &mut State) -> Option<usize> {
        let first = state.open.iter().position(|task| !task.has_ended);
        let size_of =
            |tasks: usize| state.open.iter().take(tasks).map(|task| task.size).sum::<usize>();
        let (next_up, in_all) =
            (size_of(first.map_or(usize::MAX, |first| first + 1)), size_of(usize::MAX));
        // Batches stay in the cache if they wait for only a few ranges.
        let budget = &self.stock.runtime.budget;
        if state.failure.is_some()
            || next_up >= self.quota.min(budget.threads * budget.range_cost())
        {
            return None;
        }
        let Some(first) = first else { return state.open_next() };
        if state.open[first].workers == 0 || in_all >= self.quota {
            return Some(first);
        }
        let idle = state.open.iter().position(|task| !task.has_ended && task.workers == 0);
        let may_open = state.open.iter().filter(|task| !task.has_ended).count() < self.readers;
        idle.or_else(|| may_open.then(|| state.open_next())?).or(Some(first))
    }

    /// Maps the next batch of the open task at `position`, and returns its bytes. A failure is kept
    /// for the merge.
    fn map_batch(
        &self,
        supplier: &dyn Supplier,
        state: &mut MutexGuard<'_, State>,
        position: usize,
    ) -> usize {
        let number = state.open[position].number;
        state.open[position].workers += 1;
        let map = || {
            let frames = self.stock.spare.lock().pop().unwrap_or_default();
            let mut batch = MappedBatch::new(frames, &self.stock.runtime.budget);
            let Some(index) = supplier.supply(number, &mut batch)? else { return Ok(None) };
            let Some(keys) = batch.finish() else { return Ok(Some((index, None))) };
            let size = batch.frames.len();
            Ok(Some((index, Some(Ready { link: self.stock.keep(batch)?, keys, size }))))
        };
        let mapped = MutexGuard::unlocked(state, || catch_panic(map));
        self.changed.notify_all();
        let State { open, failure, .. } = &mut **state;
        let task = open.iter_mut().find(|task| task.number == number).expect("it has a worker");
        task.workers -= 1;
        match mapped {
            Ok(Some((index, ready))) => {
                let size = ready.as_ref().map_or(0, |ready| ready.size);
                task.size += size;
                task.ready.insert(index, ready);
                return size;
            }
            Ok(None) => task.has_ended = true,
            Err(error) => _ = failure.get_or_insert(error),
        }
        0
    }
}
