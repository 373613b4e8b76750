//! Calls a reducer on the groups of one partition.

use mr_io::{Error, ErrorKind, Place, Result, SortKey, Writable};

use super::phase::{Partitioning, ReducePhase, Reducing};
use super::reducer::{Reducer, ReducerSource};
use crate::emit::Emitter;
use crate::runtime::catch_panic;
use crate::shuffle::{Cursor, KeyLayout, Position, Record, Scratch};
use crate::writer::GroupId;

impl<'j> ReducePhase<'_, '_, 'j> {
    /// Reduces the groups of one partition that are in the cursor's morsel.
    #[inline(never)]
    pub(super) fn reduce_partition<K: SortKey, V: Writable, A: Writable, B: Writable>(
        &self,
        source: &impl ReducerSource<K, V, A, B>,
        partition: usize,
        Reducing { group, group_rank, tally }: &mut Reducing<'j, K, V>,
        mut out: Emitter<'_, A, B>,
    ) -> Result<()> {
        let (layout, runtime) = (self.layout(), &*self.context.runtime);
        let (prefix, end_rank) = match self.partitioning {
            Partitioning::ByKey => (partition, u64::MAX),
            Partitioning::ByRank { total, .. } => {
                let through = partition + 1 - self.partitions.start;
                let scaled = u128::from(total) * through as u128;
                (0, scaled.div_ceil(self.partitions.len() as u128) as u64)
            }
        };
        let belongs =
            |record: Record<'_>, rank: u64| layout.partition(record) == prefix && rank < end_rank;
        let goes_on = |cursor: &Cursor<'_>, group_rank: Option<u64>| {
            let rank = group_rank.unwrap_or(cursor.position().rank());
            cursor.peek().is_some_and(|entry| belongs(entry.record, rank))
        };
        let mut reducer = source.setup(partition)?;
        let cuts_files = self.parts.max_file_size().is_some();
        let marks_groups =
            cuts_files || (self.ordered.is_some() && !self.parts.format.has_pieces());
        let mut scratch = Scratch::default();
        let (mut groups, mut records) = (0, 0);
        // Each turn takes the groups that start in one range, which stays put for their first keys.
        while group.records.cursor.fill()? && goes_on(&group.records.cursor, *group_rank) {
            let range = group.records.cursor.position().clone();
            group.records.start = range.clone();
            let reduced = catch_panic(|| {
                while let Some(index) = group.records.cursor.index_in(&range)
                    && let Some(entry) = range.batch.entries().get(index)
                    && let rank = group.records.cursor.position().rank()
                    && belongs(entry.record, group_rank.unwrap_or(rank))
                {
                    (group.records.start.index, group.records.at_start) = (index, true);
                    let (first, _) = layout.decode::<K>(entry.record.split(), &mut scratch)?;
                    if marks_groups {
                        let (key, rest) = entry.record.split();
                        out.sink.begin_group(Some((
                            layout.sorted_bytes(key),
                            if K::HAS_UNSORTED { rest } else { &[] },
                        )));
                        if cuts_files {
                            *out.state.group() = GroupId::of(layout.sorted_bytes(key));
                        }
                    }
                    let result = reducer.reduce(first, group, &mut out);
                    group.settle()?;
                    out.settle(result)?;
                    group.records.skip_rest()?;
                    let size = group.records.cursor.position().rank() - rank;
                    if size > tally.threshold {
                        tally.add_large(size, rank, layout.describe::<K>(entry.record));
                    }
                    groups += 1;
                    *group_rank = group_rank.map(|rank| rank + 1);
                    records += size;
                    runtime.check()?;
                }
                Ok(())
            });
            let start = std::mem::take(&mut group.records.start).index;
            reduced.map_err(|error| at_group::<K>(error, layout, &range, start))?;
            group.records.cursor.release(range);
        }
        if marks_groups {
            out.sink.begin_group(None);
            *out.state.group() = GroupId::default();
        }
        let result = reducer.cleanup(&mut out);
        out.settle(result)?;
        let emitted = out.main_records();
        let counters = out.state.counters();
        counters.reduce_output_records += emitted;
        counters.reduce_input_groups += groups;
        counters.reduce_input_records += records;
        tally.add_records(partition, records);
        Ok(())
    }
}

#[cold]
fn at_group<K: SortKey>(error: Error, layout: KeyLayout, range: &Position, index: usize) -> Error {
    match error.kind() {
        ErrorKind::Cancelled => error,
        _ => error.at(Place::Key(layout.describe::<K>(range.batch.entries()[index].record))),
    }
}
