//! One thread's place in the sorted records of a morsel.

use std::sync::Arc;

use mr_io::Result;

use super::entries::Entry;
use super::feed::Feed;
use super::order::Order;
use super::read_ahead::ReadAhead;
use super::sorted::SortedBatch;
use crate::runtime::catch_panic;

const PREFETCH_DISTANCE: usize = 16;

pub(crate) struct Cursor<'j> {
    feed: Arc<Feed<'j>>,
    lane: usize,
    pub helpers: Helpers,
    here: Position,
    /// The partition of the bound that ended the last range seen, if it had one.
    upper_partition: Option<usize>,
}

/// Who sorts the next ranges of a cursor's morsel.
pub(crate) enum Helpers {
    /// The phase's threads, whenever they are idle.
    Idle,
    /// For a stream: the job's threads, in the background.
    Ahead(ReadAhead),
    /// For a stream whose comparator may borrow: the job's threads, while the cursor waits.
    Called,
}

/// A place between two records. It keeps their range in memory.
#[derive(Clone, Default)]
pub(crate) struct Position {
    pub batch: Arc<SortedBatch>,
    pub index: usize,
}

impl Position {
    /// The number of records before it, in all partitions.
    #[inline(always)]
    pub fn rank(&self) -> u64 {
        self.batch.rank + self.index as u64
    }
}

impl<'j> Cursor<'j> {
    pub fn new(feed: &Arc<Feed<'j>>, lane: usize) -> Self {
        Cursor {
            feed: Arc::clone(feed),
            lane,
            helpers: Helpers::Idle,
            here: Position::default(),
            upper_partition: None,
        }
    }

    /// Moves to the start of a morsel that no thread has had. Returns its number and the partition
    /// in which it starts.
    pub fn next_morsel(&mut self) -> Result<Option<(u64, usize)>> {
        self.move_to(Position::default());
        let Some((morsel, batch)) = self.feed.take_morsel(self.lane)? else { return Ok(None) };
        let lower = batch.range.as_ref().and_then(|range| range.bounds.lower.as_ref());
        let partition =
            lower.map_or(0, |bound| self.feed.sorted.order.layout.partition(bound.record.get()));
        self.enter(batch);
        Ok(Some((morsel, partition)))
    }

    /// At the end of a morsel: the partition in which the next one starts.
    pub fn next_morsels_partition(&self) -> Option<usize> {
        self.upper_partition
    }

    pub fn order(&self) -> &Order<'j> {
        &self.feed.sorted.order
    }

    #[inline(always)]
    pub fn position(&self) -> &Position {
        &self.here
    }

    /// The next entry, if it is in the current range. Its word is 1 if it starts a group.
    #[inline(always)]
    pub fn peek(&self) -> Option<Entry<'_>> {
        self.here.batch.entries().get(self.here.index).copied()
    }

    /// Whether the entry after the next is known to start a group.
    #[inline(always)]
    pub fn ends_group_after_next(&self) -> bool {
        self.here.batch.entries().get(self.here.index + 1).is_some_and(|entry| entry.word != 0)
    }

    /// The index of the next entry, if the cursor is still in the range of `position`.
    #[inline(always)]
    pub fn index_in(&self, position: &Position) -> Option<usize> {
        Arc::ptr_eq(&self.here.batch, &position.batch).then_some(self.here.index)
    }

    /// Steps over the entry that [`Self::peek`] gave, and returns it.
    #[inline(always)]
    pub fn take(&mut self) -> Entry<'_> {
        let (entries, index) = (self.here.batch.entries(), self.here.index);
        // Sorted records lie all over their range, which is too large for the L1 cache.
        if let Some(ahead) = entries.get(index + PREFETCH_DISTANCE) {
            ahead.record.prefetch();
        }
        self.here.index += 1;
        entries[index]
    }

    /// Steps over the entries of the current range up to one that starts a group.
    #[inline(always)]
    pub fn skip_to_group(&mut self) {
        let rest = &self.here.batch.entries()[self.here.index..];
        self.here.index += rest.iter().take_while(|entry| entry.word == 0).count();
    }

    /// Makes [`Self::peek`] give an entry, unless the morsel has ended.
    #[inline(always)]
    pub fn fill(&mut self) -> Result<bool> {
        if self.peek().is_some() { Ok(true) } else { self.next_range() }
    }

    /// Goes back, or forward again, to a position in this morsel.
    pub fn seek(&mut self, position: &Position) -> Result<()> {
        if Arc::ptr_eq(&self.here.batch, &position.batch) {
            self.here.index = position.index;
            return Ok(());
        }
        catch_panic(|| self.feed.resume_after(self.lane, &position.batch))?;
        self.move_to(position.clone());
        Ok(())
    }

    /// Moves `position` from the end of its range to the start of the next, unless the morsel has
    /// ended. The cursor goes there too.
    pub fn advance(&mut self, position: &mut Position) -> Result<bool> {
        if self.here.batch.rank != position.rank() {
            self.seek(position)?;
            if !self.fill()? {
                return Ok(false);
            }
        }
        self.here.index = 0;
        self.release(std::mem::replace(position, self.here.clone()));
        Ok(true)
    }

    /// Lets go of a position, and keeps its range's memory for reuse if nothing else holds it.
    pub fn release(&self, position: Position) {
        if let Some(batch) = Arc::into_inner(position.batch).filter(|batch| batch.range.is_some()) {
            self.feed.recycle(batch);
        }
    }

    /// A comparator's panic loses a range, so a reducer must not be able to catch it.
    #[inline(never)]
    fn next_range(&mut self) -> Result<bool> {
        catch_panic(|| self.enter_next_range())
    }

    fn enter_next_range(&mut self) -> Result<bool> {
        loop {
            let feed = &*self.feed;
            match &self.helpers {
                Helpers::Ahead(helpers) if feed.has_unclaimed(self.lane) => helpers.resume(feed)?,
                Helpers::Called if feed.is_behind(self.lane) => {
                    feed.runtime.parallel(feed.sorted.threads, &|_| feed.sort_ahead().map(drop))?;
                }
                _ => {}
            }
            let Some(mut batch) = feed.next_batch(self.lane)? else { return Ok(false) };
            let previous = self.here.batch.entries().last();
            if let Some((previous, first)) = previous.zip(batch.entries().first()) {
                let starts_group = feed.marker.starts_group(previous.record, first.record);
                batch.entries.set_word(0, starts_group.into());
            }
            if self.enter(batch) {
                return Ok(true);
            }
        }
    }

    /// Moves to the start of `batch`, unless it is empty.
    fn enter(&mut self, batch: SortedBatch) -> bool {
        let upper = batch.range.as_ref().and_then(|range| range.bounds.upper.as_ref());
        self.upper_partition =
            upper.map(|bound| self.feed.sorted.order.layout.partition(bound.record.get()));
        let has_records = !batch.entries().is_empty();
        if has_records {
            self.move_to(Position { batch: Arc::new(batch), index: 0 });
        } else {
            self.feed.recycle(batch);
        }
        has_records
    }

    fn move_to(&mut self, position: Position) {
        let left = std::mem::replace(&mut self.here, position);
        self.release(left);
    }
}
