//! Runs the reducers over a sorted shuffle.

use std::ops::Range;
use std::sync::Arc;

use mr_io::{Result, SortKey, Writable};
use parking_lot::Mutex;

use super::group::Group;
use super::merger::Merging;
use super::reducer::ReducerSource;
use super::tally::Tally;
use crate::emit::{Context, Emitter};
use crate::runtime::Phase;
use crate::shuffle::{Cursor, Feed, KeyLayout};
use crate::writer::{Destination, Ordered, Parts, TaskId};

/// How records are split among the reducers.
pub(crate) enum Partitioning {
    /// By the partition in front of each key.
    ByKey,
    /// Into ranges of about equal length, cut between groups.
    ByRank {
        /// The number of records, or of groups if they were counted.
        total: u64,
        /// If so, the groups before each morsel.
        groups_before: Option<Vec<u64>>,
    },
}

impl Partitioning {
    pub fn by_records(feed: &Feed<'_>) -> Self {
        Partitioning::ByRank { total: feed.sorted.records, groups_before: None }
    }

    /// Reads all records once more. After a combiner, their number would depend on timing.
    pub fn by_groups(feed: &Arc<Feed<'_>>) -> Result<Self> {
        let counts = Mutex::new(Vec::new());
        let count = |lane| {
            let mut cursor = Cursor::new(feed, lane);
            while let Some((morsel, _)) = cursor.next_morsel()? {
                let mut groups = 0;
                while cursor.fill()? {
                    groups += cursor.take().word;
                }
                counts.lock().push((morsel, groups));
            }
            Ok(())
        };
        feed.share(count, || feed.sort_ahead())?;
        feed.restart();
        let (mut counts, mut total) = (counts.into_inner(), 0);
        counts.sort_unstable();
        let before = counts.iter().map(|(_, groups)| (total, total += groups).0).collect();
        Ok(Partitioning::ByRank { total, groups_before: Some(before) })
    }
}

pub(crate) struct ReducePhase<'p, 'o, 'j> {
    pub context: &'p Context,
    pub feed: Arc<Feed<'j>>,
    pub merging: Option<Merging<'j>>,
    /// All of the job's, or on a cluster some of them.
    pub partitions: Range<usize>,
    pub partitioning: Partitioning,
    pub parts: &'p Parts<'p>,
    /// `None` if each morsel is whole partitions, and its thread writes their files.
    pub ordered: Option<Ordered<'o, usize>>,
}

/// What one thread keeps from partition to partition.
pub(super) struct Reducing<'j, K, V> {
    pub group: Group<'j, K, V>,
    /// The groups before the next one, if they were counted.
    pub group_rank: Option<u64>,
    pub tally: Tally,
}

impl<'j> ReducePhase<'_, '_, 'j> {
    pub fn run<K: SortKey, V: Writable, A: Writable, B: Writable, S: ReducerSource<K, V, A, B>>(
        self,
        source: &S,
        destination: &dyn Destination<A, B>,
    ) -> Result<()> {
        let (runtime, ordered) = (&*self.context.runtime, self.ordered.as_ref());
        runtime.begin(Phase::Reduce, self.feed.sorted.work());
        let (help, total) =
            (|| Ok(runtime.help() || self.feed.sort_ahead()?), Mutex::new(Tally::default()));
        let reduce = |lane| {
            let group =
                Group::new(Cursor::new(&self.feed, lane), self.layout(), self.merging.clone());
            let mut own = Reducing { group, group_rank: None, tally: Tally::default() };
            self.context.work(self.context.shuffles(None), |state| {
                let mut sink = destination.sink(self.parts, ordered.map(|it| it.outlet(&help)));
                while let Some((morsel, from)) = own.group.records.cursor.next_morsel()? {
                    if let Partitioning::ByRank { groups_before: Some(before), .. } =
                        &self.partitioning
                    {
                        own.group_rank = before.get(morsel as usize).copied();
                    }
                    let mut from = from.max(self.partitions.start);
                    sink.begin_morsel(morsel)?;
                    while let Some(partition) = self.next_partition(&mut own, from, S::STATELESS)? {
                        state.begin(TaskId::Reduce(partition), morsel)?;
                        sink.begin_part(partition)?;
                        self.reduce_partition(
                            source,
                            partition,
                            &mut own,
                            Emitter::new(&mut *sink, state),
                        )?;
                        from = partition + 1;
                    }
                    sink.end_morsel()?;
                }
                Ok(())
            })?;
            total.lock().append(own.tally);
            Ok(())
        };
        self.feed
            .share(reduce, || Ok(ordered.map_or(Ok(false), Ordered::write_ready)? || help()?))?;
        self.ordered.map_or(Ok(()), Ordered::finish)?;
        self.parts.create_missing(self.partitions.clone())?;
        total.into_inner().report(&mut runtime.report.lock(), self.partitions.end);
        self.feed.release()
    }

    pub(super) fn layout(&self) -> KeyLayout {
        self.feed.sorted.order.layout
    }

    /// The first partition from `from` on that the cursor's morsel has work for.
    fn next_partition<K, V>(
        &self,
        Reducing { group, group_rank, .. }: &mut Reducing<'j, K, V>,
        from: usize,
        stateless: bool,
    ) -> Result<Option<usize>> {
        let cursor = &mut group.records.cursor;
        let has_records = cursor.fill()?;
        // An empty partition matters if it has a reducer to set up.
        if !stateless {
            let end = cursor.next_morsels_partition().unwrap_or(self.partitions.end);
            return Ok((has_records || from < end).then_some(from));
        }
        Ok(cursor.peek().map(|entry| match self.partitioning {
            Partitioning::ByKey => self.layout().partition(entry.record),
            Partitioning::ByRank { total, .. } => {
                let scaled = u128::from(group_rank.unwrap_or(cursor.position().rank()))
                    * self.partitions.len() as u128;
                self.partitions.start + (scaled / u128::from(total)) as usize
            }
        }))
    }
}
