//! Ends a shuffle: keeps its records in memory, or plans a merge that fits the memory there is.

use std::ops::Range;
use std::sync::Arc;

use mr_io::Result;

use super::buffer::SortBuffer;
use super::runs::{LiveRun, Merge, Run, Stock, Supplier};
use super::shared::{Shuffle, Shuffles};
use super::sorted::{Sorted, Storage};
use crate::memory::Reservation;
use crate::runtime::Budget;

/// Who reads the sorted records.
#[derive(Clone, Copy)]
pub(crate) enum Readers {
    /// The job's threads, each of which needs so many bytes for its output.
    Threads(usize),
    /// The same, with a reducer that lives for a whole task. It may emit a record at the limit
    /// whatever it was given, as a child process does with a long line.
    Tasks(usize),
    /// The user's own loop. It keeps half of the memory at most, so that other jobs can run.
    Stream,
}

/// Sorted files that are runs of a merge as they lie.
#[derive(Default)]
pub(crate) struct LiveFiles {
    /// The positions of each one's tasks, in input order.
    pub tasks: Vec<Range<usize>>,
    pub size: u64,
    /// How many tasks of each may be open.
    pub readers: usize,
}

/// What a merge can give to those. A quarter of its memory is for ranges, a quarter for mapped
/// batches, and half for readers, which may come to need twice what they start with.
pub(crate) struct LiveRoom {
    pub runs: usize,
    pub readers: usize,
}

impl LiveRoom {
    /// Each thread needs `writing` bytes for its output, and holds the ranges of so many `sides`.
    pub fn new(budget: &Budget, writing: usize, sides: usize) -> Self {
        let taken = budget.working_memory() + budget.writing_slots(writing) * writing;
        let quarter = (budget.share() / 8 * 7).saturating_sub(taken) / 4;
        let for_run = budget.threads * (3 + 2 * sides) * LEAST_BLOCKS * budget.block_cost();
        LiveRoom { runs: quarter / for_run, readers: quarter }
    }
}

/// A range reads one block of each run a second time. With fewer than so many, that waste would dominate.
const LEAST_BLOCKS: usize = 3;
/// A reading thread holds so many of the largest records at once.
const LARGE_RECORDS_HELD: usize = 4;
/// A merge needs so much in any case.
const LEAST_MERGE: usize = 2 << 20;

/// The memory that the readers of a shuffle need.
struct Needs {
    /// For the output of all threads.
    writing: usize,
    /// For each thread.
    large_records: usize,
    /// To be left free for the reducers.
    left_free: usize,
    /// The most that may stay reserved.
    most: usize,
    threads: usize,
}

impl<'j> Shuffle<'j> {
    /// Joins all that was collected into one sorted whole.
    pub fn finish(&self, shuffles: Shuffles<'_>, readers: Readers) -> Result<Sorted<'j>> {
        self.finish_beside(&LiveFiles::default(), shuffles, readers)
    }

    /// The same, with the records of sorted `files`, which `supplier` maps as they are needed.
    pub fn merge_with<'s>(
        &self,
        (files, supplier): (&LiveFiles, Arc<dyn Supplier + 's>),
        shuffles: Shuffles<'_>,
        readers: Readers,
    ) -> Result<Sorted<'s>>
    where
        'j: 's,
    {
        let sorted: Sorted<'s> = self.finish_beside(files, shuffles, readers)?;
        Ok(Sorted { records: u64::MAX, supplier: Some((supplier, files.size)), ..sorted })
    }

    fn finish_beside(
        &self,
        files: &LiveFiles,
        shuffles: Shuffles<'_>,
        readers: Readers,
    ) -> Result<Sorted<'j>> {
        let (runtime, budget) = (&*self.runtime, &self.runtime.budget);
        let mut state = self.state.lock();
        state.failure.take().map_or(Ok(()), Err)?;
        runtime.report.lock().counters.shuffled_bytes += state.bytes;
        state.empty.clear();
        let (held, runs) = (state.held, state.runs.len());
        let needs = self.needs(readers, state.largest_record);
        drop(state);
        if runs == 0 {
            self.end_learning();
        }

        let mut ranges = runtime.account.reservation();
        let needed = needs.threads * needs.large_records + needs.writing;
        let stays_in_memory = runs == 0
            && files.tasks.is_empty()
            && (held <= budget.chunk_size()
                || (held + needed <= needs.most && ranges.try_grow(needed + needs.left_free)?));
        let (storage, threads) = if stays_in_memory {
            ranges.shrink_to(needed);
            let chunks = std::mem::take(&mut self.state.lock().full);
            self.state.lock().held = 0;
            let buffer = SortBuffer::new(runtime, &self.order, chunks, &self.spares)?;
            let threads = if buffer.is_one_range() { 1 } else { needs.threads };
            (Storage::Memory(buffer), threads)
        } else {
            if matches!(readers, Readers::Stream) {
                runtime.account.require_room_for_stream(needs.large_records)?;
            }
            self.spill(runs)?;
            self.end_learning();
            let (merge, threads) = self.plan_merge(&needs, files, shuffles, &mut ranges)?;
            (Storage::Disk(merge), threads)
        };
        self.spares.clear();
        // The runs need the dictionary for as long as they are read.
        let unreserved = runtime.account.reservation();
        ranges.absorb(std::mem::replace(&mut self.dictionary_memory.lock(), unreserved));
        Ok(Sorted { _ranges: Some(ranges), ..self.sorted(storage, threads) })
    }

    fn needs(&self, readers: Readers, largest_record: usize) -> Needs {
        let budget = &self.runtime.budget;
        let (share, large_records) = (budget.share(), LARGE_RECORDS_HELD * largest_record);
        let (writing, left_free, most) = match readers {
            Readers::Threads(writing) => (writing, 0, usize::MAX),
            Readers::Tasks(writing) => (writing, share / 8, usize::MAX),
            Readers::Stream => {
                (0, 0, (share / 2).saturating_sub(budget.stream_memory(budget.threads)))
            }
        };
        // Fewer threads read when records or the output's buffers are large.
        let (for_records, slots) = (share / 4, budget.writing_slots(writing));
        let threads = (for_records / large_records.max(1)).min(slots).clamp(1, budget.threads);
        // A format that has buffers of its own makes copies of a record that outgrows them.
        let copies = if writing > 0 { large_records.saturating_sub(writing) } else { 0 };
        Needs { writing: slots * writing + copies, large_records, left_free, most, threads }
    }

    /// Returns a merge of all runs, and the threads that can read it. `ranges` gets their memory.
    fn plan_merge(
        &self,
        needs: &Needs,
        files: &LiveFiles,
        shuffles: Shuffles<'_>,
        ranges: &mut Reservation,
    ) -> Result<(Merge, usize)> {
        let budget = &self.runtime.budget;
        self.state.lock().empty.clear();
        self.spares.clear();
        let (allowance, _) = self.runtime.account.allowance_and_use();
        let taken = budget.working_memory() + self.dictionary_memory.lock().bytes();
        let room = allowance.min(budget.share()).saturating_sub(taken).min(needs.most);
        // Named outputs need the rest, for runs of some length, and so does a reducer's long line.
        let room = (room / 8 * 7).saturating_sub(needs.writing);
        let room = if files.tasks.is_empty() { room } else { room / 4 };
        let room = budget.shrunk(room).max(budget.scaled(LEAST_MERGE));

        let mut runs = self.merge_to_fit(room, needs, shuffles)?;
        if !files.tasks.is_empty() {
            let mut memory = self.runtime.account.reservation();
            shuffles.grow(&mut memory, room)?;
            let stock = Stock::new(&self.runtime, &self.files, memory);
            runs.extend(files.tasks.iter().map(|tasks| {
                let live = LiveRun::new(&stock, tasks.clone(), files.tasks.len(), files.readers);
                Run::of_file(&self.files, budget.block_cost(), tasks.start, live)
            }));
        }
        let threads = (room / self.ranges_per_thread / least_range(&runs)).clamp(1, needs.threads);
        let (merge, cost) = self.merge_of(runs, room / threads / self.ranges_per_thread);
        let reading = needs.large_records.max(cost * self.ranges_per_thread);
        shuffles.grow(ranges, needs.writing + threads * reading)?;
        Ok((merge, threads))
    }

    /// Merges neighbouring runs, as few as will do, until half of the threads can read all that are left.
    fn merge_to_fit(&self, room: usize, needs: &Needs, shuffles: Shuffles<'_>) -> Result<Vec<Run>> {
        let threads = needs.threads.div_ceil(2);
        let mut runs = std::mem::take(&mut self.state.lock().runs);
        let (range_cost, mut start) = (room / threads / self.ranges_per_thread, 0);
        let mut ranges = self.runtime.account.reservation();
        while runs.len() > 2 && least_range(&runs) > range_cost {
            if ranges.bytes() == 0 {
                shuffles.grow(&mut ranges, room.max(threads * needs.large_records))?;
            }
            // Each pass goes from the first run to the last, and so merges a record once.
            start = if start + 2 > runs.len() { 0 } else { start };
            let excess = least_range(&runs) - range_cost;
            let mut end = start + 2;
            while end < runs.len()
                && least_range(&runs[start + 1..end]) < excess
                && least_range(&runs[start..=end]) <= range_cost
            {
                end += 1;
            }
            let group: Vec<_> = runs.drain(start..end).collect();
            let merges = group.iter().map(|run| run.merges + 1).max().unwrap_or(1);
            let sorted = self.sorted(Storage::Disk(self.merge_of(group, range_cost).0), threads);
            runs.insert(start, self.write_run(&sorted, merges)?);
            if let Some(Storage::Disk(merge)) = Arc::into_inner(sorted.storage) {
                merge.runs.iter().try_for_each(Run::release)?;
            }
            start += 1;
        }
        Ok(runs)
    }

    /// Returns the merge, and the most that one of its ranges costs.
    fn merge_of(&self, runs: Vec<Run>, room: usize) -> (Merge, usize) {
        let budget = &self.runtime.budget;
        let block_of_each: usize = runs.iter().map(|run| run.block_cost).sum();
        let wanted = (4 * block_of_each).max(budget.range_cost()).min(room / 8 * 7);
        let most = (2 * wanted).min(room);
        (Merge::new(runs, wanted, most), most)
    }
}

/// The least that a range of these runs should cost. Their next keys are held too.
fn least_range(runs: &[Run]) -> usize {
    runs.iter().map(|run| LEAST_BLOCKS * run.block_cost + run.longest_key).sum::<usize>().max(1)
}
