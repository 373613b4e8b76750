//! One table that all threads combine into, for values whose order does not matter.
//!
//! A key is then held and shuffled once, and not once for each thread. The table is cut into shards
//! by hash, and a thread locks one only when it has a batch of records for it.

use mr_io::{Result, SortKey, Writable};
use parking_lot::Mutex;

use super::aggregate::Accumulate;
use super::table::{Outlet, TRIAL_KEYS, Table};
use crate::key_table::{KeyTable, Lookup, PROBE_BATCH, Pending};
use crate::shuffle::Shuffles;

/// A thread has a batch for each shard, and all of them stay in its L2 cache.
const BATCH_SIZE: usize = 2 << 10;
const MOST_SHARDS: usize = 64;

pub(super) struct Shards<S>(pub Vec<Mutex<Table<S>>>);

impl<S: Default> Shards<S> {
    /// They hash as `model` does. `threads` is at least 2.
    pub fn new(model: &KeyTable<()>, threads: usize, shuffles: Shuffles<'_>) -> Self {
        let count = threads.next_power_of_two().min(MOST_SHARDS);
        let limit = shuffles.named.runtime.budget.combiner_tables() / count;
        let shard = |_| Table::new(model.sibling(count.ilog2()), limit, 2 * TRIAL_KEYS / count);
        Shards((0..count).map(shard).map(Mutex::new).collect())
    }
}

/// One thread's records on their way to the shards.
pub(super) struct Batches<'s, S> {
    shards: &'s Shards<S>,
    waiting: Vec<Pending>,
}

impl<'s, S: Default> Batches<'s, S> {
    pub fn new(shards: &'s Shards<S>) -> Self {
        Batches { shards, waiting: shards.0.iter().map(|_| Pending::default()).collect() }
    }

    #[inline(always)]
    pub fn push<K: SortKey, V: Writable>(
        &mut self,
        record: &Lookup<'_>,
        outlet: &mut Outlet<'_, K, impl Accumulate<V, State = S>>,
    ) -> Result<()> {
        let shard = (record.probe.hash >> (u64::BITS - self.waiting.len().ilog2())) as usize;
        let batch = &mut self.waiting[shard];
        batch.push_probed(record);
        if batch.len() < PROBE_BATCH && batch.size() < BATCH_SIZE {
            Ok(())
        } else {
            self.apply(shard, outlet)
        }
    }

    pub fn flush<K: SortKey, V: Writable>(
        &mut self,
        outlet: &mut Outlet<'_, K, impl Accumulate<V, State = S>>,
    ) -> Result<()> {
        (0..self.waiting.len()).try_for_each(|shard| self.apply(shard, outlet))
    }

    #[inline(never)]
    fn apply<K: SortKey, V: Writable>(
        &mut self,
        shard: usize,
        outlet: &mut Outlet<'_, K, impl Accumulate<V, State = S>>,
    ) -> Result<()> {
        let batch = &mut self.waiting[shard];
        let mut table = self.shards.0[shard].lock();
        batch.fetch::<K, S>(&table.keys);
        table.apply(batch, outlet)?;
        drop(table);
        batch.clear(2 * BATCH_SIZE);
        Ok(())
    }
}
