//! Shares the ranges of a shuffle among threads.
//!
//! A thread takes a *morsel*: the ranges from one group boundary to the next, which is usually a
//! single range. While it works through a long one, idle threads sort its next ranges.

use std::collections::VecDeque;
use std::sync::Arc;

use mr_io::Result;
use parking_lot::Mutex;

use super::buffer::SortBuffer;
use super::entries::Entry;
use super::frame::Record;
use super::sorted::{Range, Sorted, SortedBatch, Storage};
use crate::runtime::{Runtime, Step, Wait, catch_panic};

/// Tells where groups start.
pub(crate) trait GroupMarker: Send + Sync {
    /// Whether `record` starts a group, coming right after `previous`.
    fn starts_group(&self, previous: Record<'_>, record: Record<'_>) -> bool;

    /// Sets each entry's word to 1 if it starts a group, and to 0 if not.
    fn mark(&self, entries: &mut [Entry<'_>]) {
        let Some((first, others)) = entries.split_first_mut() else { return };
        first.word = 1;
        let mut previous = first.record;
        for entry in others {
            entry.word = self.starts_group(previous, entry.record).into();
            previous = entry.record;
        }
    }
}

pub(crate) struct Feed<'j> {
    pub runtime: Arc<Runtime>,
    pub sorted: Sorted<'j>,
    pub(super) marker: Box<dyn GroupMarker + 'j>,
    /// All records are one morsel, wherever the boundaries are.
    single_morsel: bool,
    morsels: Mutex<MorselQueue>,
    lanes: Mutex<Lanes>,
}

#[derive(Default)]
struct MorselQueue {
    /// The first range of the morsel that was taken last, if another may follow.
    last: Option<Arc<Range>>,
    taken: u64,
}

struct Lanes {
    /// One for each thread.
    lanes: Vec<Lane>,
    spare: Vec<SortedBatch>,
}

/// What is left of the morsel that a thread is working on.
#[derive(Default)]
struct Lane {
    busy: bool,
    /// Ranges that other threads have claimed, in order; each is `None` until it is sorted.
    /// A failure is left there too: its thread may be in user code, and slow to report it.
    ahead: VecDeque<Arc<Mutex<Option<Result<SortedBatch>>>>>,
    /// The first range after those.
    unclaimed: Option<Arc<Range>>,
}

impl<'j> Feed<'j> {
    pub fn new(
        runtime: &Arc<Runtime>,
        sorted: Sorted<'j>,
        marker: Box<dyn GroupMarker + 'j>,
        single_morsel: bool,
    ) -> Arc<Self> {
        let threads = sorted.threads;
        let lanes =
            Lanes { lanes: (0..threads).map(|_| Lane::default()).collect(), spare: Vec::new() };
        let (runtime, lanes) = (Arc::clone(runtime), Mutex::new(lanes));
        Arc::new(Feed { runtime, sorted, marker, single_morsel, morsels: Mutex::default(), lanes })
    }

    /// Has each thread `read` morsels into its lane until there are none, and then `help` those that still do.
    pub fn share(
        &self,
        read: impl Fn(usize) -> Result<()> + Sync,
        help: impl Fn() -> Result<bool> + Sync,
    ) -> Result<()> {
        self.runtime.parallel(self.sorted.threads, &|lane| {
            read(lane)?;
            self.runtime.signal.drive(Wait::Idle, || match self.is_busy() {
                true => help().map(Step::worked_if),
                false => Ok(Step::Done(())),
            })
        })
    }

    /// Once all morsels have been read: frees the records, which for gigabytes is worth sharing.
    pub fn release(self: Arc<Self>) -> Result<()> {
        let Some(Feed { runtime, sorted, lanes, .. }) = Arc::into_inner(self) else {
            return Ok(());
        };
        let batches = lanes.into_inner().spare;
        // Fewer than 16 buffers are freed sooner than a thread wakes.
        runtime.for_each(batches.len() / 16, batches.into_iter(), |(), _| Ok(()))?;
        match Arc::into_inner(sorted.storage) {
            Some(Storage::Memory(SortBuffer { chunks, .. })) => {
                runtime.for_each(chunks.len() / 16, chunks.into_iter(), |(), _| Ok(()))
            }
            Some(Storage::Disk(merge)) => {
                let stores = merge.runs.first().map_or(&[][..], |run| &run.files.stores);
                runtime.for_each(stores.len(), stores.iter(), |(), store| {
                    store.clear();
                    Ok(())
                })
            }
            None => Ok(()),
        }
    }

    /// Once all morsels have been read: hands them out again.
    pub fn restart(&self) {
        *self.morsels.lock() = MorselQueue::default();
    }

    fn is_busy(&self) -> bool {
        self.lanes.lock().lanes.iter().any(|lane| lane.busy)
    }

    /// Sorts one range that some thread will need, if there is one and room for it.
    pub fn sort_ahead(&self) -> Result<bool> {
        let slot = Arc::new(Mutex::new(None));
        let (index, range) = {
            let lanes = &mut self.lanes.lock().lanes;
            // With one morsel, the other lanes need no room for ranges of their own.
            let room = lanes.len() << u8::from(self.single_morsel);
            let has_room = lanes.iter().map(|lane| lane.ahead.len()).sum::<usize>() < room;
            let neediest = lanes
                .iter_mut()
                .enumerate()
                .filter(|(_, lane)| lane.unclaimed.is_some())
                .min_by_key(|(_, lane)| lane.ahead.len());
            let Some((index, lane)) = neediest.filter(|_| has_room) else { return Ok(false) };
            lane.ahead.push_back(Arc::clone(&slot));
            (index, catch_panic(|| self.claim(lane)))
        };
        let batch = catch_panic(|| range?.map(|range| self.load(&range)).transpose());
        *slot.lock() = batch.transpose();
        self.runtime.signal.wake_one(|wait| wait == Wait::Range(index));
        Ok(true)
    }

    /// Gives `lane` the next morsel. Returns its number and its first range, sorted.
    pub(super) fn take_morsel(&self, lane: usize) -> Result<Option<(u64, SortedBatch)>> {
        let mut morsels = self.morsels.lock();
        let first = self.runtime.serial.time(|| match &morsels.last {
            None if morsels.taken == 0 => self.sorted.range_after(None),
            Some(last) => self.sorted.morsel_after(last, &self.runtime),
            None => Ok(None),
        })?;
        morsels.last = first.clone().filter(|_| !self.single_morsel);
        let morsel = morsels.taken;
        morsels.taken += 1;
        let unclaimed =
            first.as_deref().map(|range| self.next_in_morsel(range)).transpose()?.flatten();
        self.reset(lane, first.is_some(), unclaimed);
        drop(morsels);
        first.map(|range| Ok((morsel, self.load(&range)?))).transpose()
    }

    /// Makes `lane` go on from the range after `batch`.
    pub(super) fn resume_after(&self, lane: usize, batch: &SortedBatch) -> Result<()> {
        let next = batch.range.as_deref().map(|range| self.next_in_morsel(range)).transpose()?;
        self.reset(lane, true, next.flatten());
        Ok(())
    }

    /// Whether other threads have claimed none of the lane's ranges.
    pub(super) fn is_behind(&self, lane: usize) -> bool {
        self.lanes.lock().lanes[lane].ahead.is_empty()
    }

    pub(super) fn has_unclaimed(&self, lane: usize) -> bool {
        self.lanes.lock().lanes[lane].unclaimed.is_some()
    }

    /// The next range of the lane's morsel, sorted.
    pub(super) fn next_batch(&self, lane: usize) -> Result<Option<SortedBatch>> {
        self.runtime.signal.drive(Wait::Range(lane), || {
            let mut lanes = self.lanes.lock();
            let lane = &mut lanes.lanes[lane];
            let Some(sorted) = lane.ahead.front().map(|slot| slot.lock().take()) else {
                let range = self.claim(lane)?;
                self.call_for_help(lane);
                drop(lanes);
                return Ok(Step::Done(range.map(|range| self.load(&range)).transpose()?));
            };
            if sorted.is_none() {
                drop(lanes);
                return self.sort_ahead().map(Step::worked_if);
            }
            lane.ahead.pop_front();
            self.call_for_help(lane);
            sorted.transpose().map(Step::Done)
        })
    }

    pub(super) fn recycle(&self, mut batch: SortedBatch) {
        batch.range = None;
        self.lanes.lock().spare.push(batch);
    }

    fn reset(&self, lane: usize, busy: bool, unclaimed: Option<Arc<Range>>) {
        let lanes = &mut self.lanes.lock().lanes;
        lanes[lane] = Lane { busy, ahead: VecDeque::new(), unclaimed };
        self.call_for_help(&lanes[lane]);
        if !lanes.iter().any(|lane| lane.busy) {
            self.runtime.signal.wake_all(|wait| wait == Wait::Idle);
        }
    }

    fn call_for_help(&self, lane: &Lane) {
        if lane.unclaimed.is_some() {
            self.runtime.signal.wake_one(|wait| matches!(wait, Wait::Idle | Wait::Output(_)));
        }
    }

    fn claim(&self, lane: &mut Lane) -> Result<Option<Arc<Range>>> {
        let Some(range) = lane.unclaimed.take() else { return Ok(None) };
        lane.unclaimed = self.next_in_morsel(&range)?;
        Ok(Some(range))
    }

    fn next_in_morsel(&self, range: &Range) -> Result<Option<Arc<Range>>> {
        if range.ends_morsel() && !self.single_morsel {
            Ok(None)
        } else {
            self.runtime.serial.time(|| self.sorted.range_after(Some(range)))
        }
    }

    fn load(&self, range: &Arc<Range>) -> Result<SortedBatch> {
        let mut batch = self.lanes.lock().spare.pop().unwrap_or_default();
        self.sorted.load(range, &mut batch, None, |entries| self.marker.mark(entries))?;
        // Sorted files count their own bytes.
        let work = if self.sorted.supplier.is_none() { batch.entries().len() } else { 0 };
        self.runtime.advance(work as u64, 0);
        Ok(batch)
    }
}
