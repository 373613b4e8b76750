//! Shares the ranges of a shuffle among threads.
//!
//! A thread takes a *unit*: the ranges from one unit boundary to the next, which is usually a
//! single range. While it works through a long one, idle threads sort its next ranges.

use std::collections::VecDeque;
use std::sync::Arc;

use mr_io::Result;
use parking_lot::Mutex;

use super::frame::{Entry, Record};
use super::sorted::{Batch, Range, Sorted};
use crate::runtime::{Runtime, Step, catch_panic};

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
    /// All records are one unit, wherever the boundaries are.
    single_unit: bool,
    units: Mutex<UnitQueue>,
    lanes: Mutex<Lanes>,
}

#[derive(Default)]
struct UnitQueue {
    /// The first range of the unit that was taken last.
    last: Option<Arc<Range>>,
    taken: u64,
}

struct Lanes {
    /// One for each thread.
    lanes: Vec<Lane>,
    spare: Vec<Batch>,
}

/// What is left of the unit that a thread is working on.
#[derive(Default)]
struct Lane {
    busy: bool,
    /// Ranges that other threads have claimed, in order; each is `None` until it is sorted.
    /// A failure is left there too: its thread may be in user code, and slow to report it.
    ahead: VecDeque<Arc<Mutex<Option<Result<Batch>>>>>,
    /// The first range after those.
    unclaimed: Option<Arc<Range>>,
}

impl<'j> Feed<'j> {
    pub fn new(
        runtime: &Arc<Runtime>,
        sorted: Sorted<'j>,
        marker: Box<dyn GroupMarker + 'j>,
        single_unit: bool,
    ) -> Arc<Self> {
        let threads = if sorted.is_one_range() {
            1
        } else {
            runtime.budget.reduce_threads(sorted.largest_record)
        };
        let lanes =
            Lanes { lanes: (0..threads).map(|_| Lane::default()).collect(), spare: Vec::new() };
        let (runtime, lanes) = (Arc::clone(runtime), Mutex::new(lanes));
        Arc::new(Feed { runtime, sorted, marker, single_unit, units: Mutex::default(), lanes })
    }

    pub fn threads(&self) -> usize {
        self.lanes.lock().lanes.len()
    }

    /// Whether any thread is working on a unit.
    pub fn is_busy(&self) -> bool {
        self.lanes.lock().lanes.iter().any(|lane| lane.busy)
    }

    /// Sorts one range that some thread will need, if there is one and room for it.
    pub fn sort_ahead(&self) -> Result<bool> {
        let slot = Arc::new(Mutex::new(None));
        let range = {
            let lanes = &mut self.lanes.lock().lanes;
            let has_room = lanes.iter().map(|lane| lane.ahead.len()).sum::<usize>() < lanes.len();
            let neediest = lanes
                .iter_mut()
                .filter(|lane| lane.unclaimed.is_some())
                .min_by_key(|lane| lane.ahead.len());
            let Some(lane) = neediest.filter(|_| has_room) else { return Ok(false) };
            lane.ahead.push_back(Arc::clone(&slot));
            catch_panic(|| self.claim(lane))
        };
        let batch = catch_panic(|| range?.map(|range| self.load(&range)).transpose());
        *slot.lock() = batch.transpose();
        self.runtime.signal.notify();
        Ok(true)
    }

    /// Gives `lane` the next unit. Returns its number and its first range, sorted.
    pub(super) fn take_unit(&self, lane: usize) -> Result<Option<(u64, Batch)>> {
        let mut units = self.units.lock();
        let first = match &units.last {
            None if units.taken == 0 => self.sorted.range_after(None)?,
            Some(last) if !self.single_unit => self.sorted.unit_after(last, &self.runtime)?,
            _ => None,
        };
        units.last.clone_from(&first);
        let unit = units.taken;
        units.taken += 1;
        let unclaimed =
            first.as_deref().map(|range| self.next_in_unit(range)).transpose()?.flatten();
        self.reset(lane, first.is_some(), unclaimed);
        drop(units);
        first.map(|range| Ok((unit, self.load(&range)?))).transpose()
    }

    /// Makes `lane` go on from the range after `batch`.
    pub(super) fn resume_after(&self, lane: usize, batch: &Batch) -> Result<()> {
        let next = batch.range.as_deref().map(|range| self.next_in_unit(range)).transpose()?;
        self.reset(lane, true, next.flatten());
        Ok(())
    }

    /// Whether other threads have claimed none of the lane's ranges.
    pub(super) fn is_behind(&self, lane: usize) -> bool {
        self.lanes.lock().lanes[lane].ahead.is_empty()
    }

    /// The next range of the lane's unit, sorted.
    pub(super) fn next_batch(&self, lane: usize) -> Result<Option<Batch>> {
        self.runtime.drive(|| {
            let mut lanes = self.lanes.lock();
            let lane = &mut lanes.lanes[lane];
            let Some(sorted) = lane.ahead.front().map(|slot| slot.lock().take()) else {
                let range = self.claim(lane)?;
                drop(lanes);
                return Ok(Step::Done(range.map(|range| self.load(&range)).transpose()?));
            };
            if sorted.is_none() {
                drop(lanes);
                return self.sort_ahead().map(Step::worked_if);
            }
            lane.ahead.pop_front();
            self.runtime.signal.notify();
            sorted.transpose().map(Step::Done)
        })
    }

    pub(super) fn recycle(&self, mut batch: Batch) {
        batch.range = None;
        self.lanes.lock().spare.push(batch);
    }

    fn reset(&self, lane: usize, busy: bool, unclaimed: Option<Arc<Range>>) {
        self.lanes.lock().lanes[lane] = Lane { busy, ahead: VecDeque::new(), unclaimed };
        self.runtime.signal.notify();
    }

    fn claim(&self, lane: &mut Lane) -> Result<Option<Arc<Range>>> {
        let Some(range) = lane.unclaimed.take() else { return Ok(None) };
        lane.unclaimed = self.next_in_unit(&range)?;
        Ok(Some(range))
    }

    fn next_in_unit(&self, range: &Range) -> Result<Option<Arc<Range>>> {
        if range.ends_unit() && !self.single_unit {
            Ok(None)
        } else {
            self.sorted.range_after(Some(range))
        }
    }

    fn load(&self, range: &Arc<Range>) -> Result<Batch> {
        let mut batch = self.lanes.lock().spare.pop().unwrap_or_default();
        self.sorted.load(range, &mut batch, |entries| self.marker.mark(entries))?;
        self.runtime.handle.advance(batch.entries().len() as u64, 0);
        Ok(batch)
    }
}
