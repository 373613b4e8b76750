//! Combines the values of identical keys in hash tables, before they reach the shuffle.
//!
//! Each thread has a table, so that values merge in input order. Where their order does not matter
//! and threads are many, those tables are small, and are emptied into the shards of one shared
//! table. A key is then shuffled once, and not once for each thread.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mr_io::{Result, SortKey, Writable};
use parking_lot::Mutex;

use super::aggregate::Accumulate;
use super::table::Table;
use crate::emit::{KeyEncoder, PlainSink, ShuffleSink};
use crate::key_table::{KeyTable, Lookup, PROBE_BATCH, Pending, Probe, decode_named, encode_named};
use crate::runtime::{Budget, CombinerUse, Counters};
use crate::shuffle::{Collector, Shuffles};
use crate::writer::Sink;

/// The keys that all tables may take before they have shown that they combine.
const TRIAL_KEYS: usize = 2 << 20;
/// With so many threads, each having all keys costs more than sharing them.
const LEAST_SHARING: usize = 3;
/// A thread's table in front of a shared one stays in the L2 cache.
const FRONT_TABLE: usize = 1200 << 10;

/// An [`Accumulate`] with its type erased.
pub(crate) trait Combiner<K: Writable, V: Writable>: Sync {
    /// Makes the tables of one map phase. If it `combines` nothing, each value is a state.
    fn tables<'s>(
        &'s self,
        shuffles: Shuffles<'s>,
        encoder: &'s KeyEncoder<'s, K>,
        workers: usize,
        combines: bool,
    ) -> Box<dyn Tables<K, V> + 's>;
}

pub(crate) trait Tables<K: Writable, V: Writable>: Sync {
    /// One thread's way in.
    fn sink(&self) -> Box<dyn ShuffleSink<K, V> + '_>;

    /// Empties the shared table, once all sinks have finished.
    fn finish(&self) -> Result<()>;
}

struct AllTables<'s, K: Writable, V: Writable, A: Accumulate<V>> {
    accumulator: &'s A,
    shuffles: Shuffles<'s>,
    encoder: &'s KeyEncoder<'s, K>,
    budget: &'s Budget,
    workers: usize,
    combines: bool,
    /// Empty. All tables hash as it does.
    model: KeyTable<()>,
    /// By the leading bits of the hash. There are none if threads keep to their own tables.
    shards: Vec<Mutex<Table<A::State>>>,
}

impl<K: SortKey, V: Writable, A: Accumulate<V>> Combiner<K, V> for A {
    fn tables<'s>(
        &'s self,
        shuffles: Shuffles<'s>,
        encoder: &'s KeyEncoder<'s, K>,
        workers: usize,
        combines: bool,
    ) -> Box<dyn Tables<K, V> + 's> {
        let (budget, model) = (&shuffles.named.runtime.budget, KeyTable::new());
        let shares = combines && A::COMMUTATIVE && workers >= LEAST_SHARING;
        let count = if shares { workers.next_power_of_two() } else { 0 };
        let shard = |_| {
            let keys = model.sibling(count.ilog2());
            Mutex::new(Table::new(
                keys,
                budget.combiner_tables() / count,
                TRIAL_KEYS / count,
                shuffles,
            ))
        };
        let shards = (0..count).map(shard).collect();
        Box::new(AllTables {
            accumulator: self,
            shuffles,
            encoder,
            budget,
            workers,
            combines,
            model,
            shards,
        })
    }
}

impl<'s, K: SortKey, V: Writable, A: Accumulate<V>> AllTables<'s, K, V, A> {
    fn outlet(&self) -> Outlet<'s, K, A> {
        let next = PlainSink::new(Collector::main(self.shuffles), self.encoder);
        Outlet { accumulator: self.accumulator, next, scratch: Vec::new() }
    }
}

impl<K: SortKey, V: Writable, A: Accumulate<V>> Tables<K, V> for AllTables<'_, K, V, A> {
    fn sink(&self) -> Box<dyn ShuffleSink<K, V> + '_> {
        let limit = match self.shards.is_empty() {
            true => self.budget.combiner_tables() / self.workers,
            false => self.budget.scaled(FRONT_TABLE),
        };
        Box::new(CombiningSink {
            all: self,
            outlet: self.outlet(),
            table: Table::new(self.model.sibling(0), limit, TRIAL_KEYS / 2, self.shuffles),
            pending: Pending::default(),
            batch_size: self.budget.staging_size(),
            batch_len: match self.budget.combiner {
                CombinerUse::Every(records) => records.min(PROBE_BATCH),
                _ => PROBE_BATCH,
            },
            bypass: if self.combines { 0 } else { u64::MAX },
            records: 0,
            scratch: Vec::new(),
        })
    }

    fn finish(&self) -> Result<()> {
        let (runtime, taken) = (&self.shuffles.named.runtime, AtomicUsize::new(0));
        runtime.parallel(self.shards.len(), &|_| {
            let mut outlet = self.outlet();
            while let Some(shard) = self.shards.get(taken.fetch_add(1, Relaxed)) {
                let empty = Table::new(KeyTable::new(), 0, 0, self.shuffles);
                outlet.drain(&mut std::mem::replace(&mut *shard.lock(), empty))?;
            }
            let records = outlet.next.collector.finish()?;
            runtime.report.lock().counters.combine_output_records += records;
            Ok(())
        })
    }
}

/// The way from a table to the shuffle.
struct Outlet<'s, K: SortKey, A> {
    accumulator: &'s A,
    next: PlainSink<'s, K>,
    scratch: Vec<u8>,
}

impl<K: SortKey, A> Outlet<'_, K, A> {
    fn pass_on<V: Writable>(
        &mut self,
        probe: &Probe,
        long_name: &[u8],
        state: A::State,
    ) -> Result<()>
    where
        A: Accumulate<V>,
    {
        probe.with_name(long_name, |name| {
            self.next.push(
                |encoder| encoder.partition(&decode_named::<K>(name, &mut self.scratch)?),
                |out| encode_named::<K>(name, out),
                |out| self.accumulator.write(state, out),
            )
        })
    }

    fn drain<V: Writable>(&mut self, table: &mut Table<A::State>) -> Result<()>
    where
        A: Accumulate<V>,
    {
        table.keys.drain(|probe, long_name, state| self.pass_on(&probe, long_name, state))?;
        table.emptied();
        Ok(())
    }
}

struct CombiningSink<'a, 's, K: SortKey, V: Writable, A: Accumulate<V>> {
    all: &'a AllTables<'s, K, V, A>,
    outlet: Outlet<'s, K, A>,
    table: Table<A::State>,
    pending: Pending,
    batch_size: usize,
    /// Under [`PROBE_BATCH`] if the table is to be emptied after each batch.
    batch_len: usize,
    /// How many more records go past the table, since it was not combining.
    bypass: u64,
    records: u64,
    scratch: Vec<u8>,
}

impl<K: SortKey, V: Writable, A: Accumulate<V>> CombiningSink<'_, '_, K, V, A> {
    #[inline(never)]
    fn go_past(&mut self, key: &K::At<'_>, value: &V::At<'_>) -> Result<()> {
        self.bypass -= 1;
        let Outlet { next, accumulator, .. } = &mut self.outlet;
        next.push_key(key, |out| accumulator.write_alone(value, out))
    }

    /// Applies the pending records, of which the last starts at `last`.
    #[inline(never)]
    fn apply_after(&mut self, last: usize) -> Result<()> {
        self.all.budget.check_emitted(self.pending.size() - last)?;
        self.apply_pending()
    }

    #[inline(never)]
    fn apply_pending(&mut self) -> Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        if !self.table.make_room(self.pending.size(), self.all.shuffles)? {
            if self.all.shards.is_empty() && !self.table.combines() {
                self.bypass = 8 * self.table.records;
            }
            self.flush_table()?;
        }
        let (accumulator, Table { keys, heap, records, .. }) =
            (self.outlet.accumulator, &mut self.table);
        *records += self.pending.len() as u64;
        let applied = self.pending.lookups::<K, _>(keys).try_for_each(
            #[inline(always)]
            |Lookup { probe, long_name, value, .. }| {
                let (state, is_new) = keys.entry(probe, long_name);
                if !is_new && !accumulator.is_full(state) {
                    *heap += accumulator.add(state, value, &mut self.scratch)?;
                    return Ok(());
                }
                let (started, taken) = accumulator.start(value)?;
                *heap += taken;
                let full = std::mem::replace(state, started);
                if is_new { Ok(()) } else { self.outlet.pass_on(probe, long_name, full) }
            },
        );
        // A large record is not kept waiting in a table for which no room was made.
        let is_large = self.pending.size() > 4 * self.batch_size;
        self.pending.clear();
        applied?;
        // What the table holds comes before the records that will go past it.
        if self.bypass > 0
            || self.batch_len < PROBE_BATCH
            || is_large && self.table.records <= PROBE_BATCH as u64
        {
            return self.outlet.drain(&mut self.table);
        }
        Ok(())
    }

    fn flush_table(&mut self) -> Result<()> {
        let AllTables { shards, shuffles, accumulator, .. } = self.all;
        let Some(shard_bits) = shards.len().checked_ilog2() else {
            return self.outlet.drain(&mut self.table);
        };
        let heap_of_each = self.table.heap / self.table.keys.len().max(1);
        let (mut batch, mut bypass) = (Vec::with_capacity(PROBE_BATCH), 0);
        let mut merge = |shard: usize, batch: &mut Vec<(Probe, &[u8], A::State)>| -> Result<()> {
            let table = &mut *shards[shard].lock();
            if !table.make_room(batch.iter().map(|key| key.1.len()).sum(), *shuffles)? {
                bypass = if table.combines() { bypass } else { 8 * table.records };
                self.outlet.drain(table)?;
            }
            table.records += batch.len() as u64;
            batch.iter().for_each(|(probe, ..)| table.keys.fetch_slot(probe));
            for (probe, long_name, later) in batch.drain(..) {
                table.heap += match table.keys.entry(&probe, long_name) {
                    (state, false) => accumulator.merge(state, later, heap_of_each)?,
                    (state, true) => (*state = later, heap_of_each).1,
                };
            }
            Ok(())
        };
        // Keys come about in the order of their hashes, and so a shard at a time.
        let mut shard = 0;
        self.table.keys.drain(|probe, long_name, state| {
            let own = (probe.hash >> (u64::BITS - shard_bits)) as usize;
            if own != shard || batch.len() == PROBE_BATCH {
                merge(std::mem::replace(&mut shard, own), &mut batch)?;
            }
            batch.push((probe, long_name, state));
            Ok::<_, mr_io::Error>(())
        })?;
        merge(shard, &mut batch)?;
        drop(batch);
        self.bypass += bypass;
        self.table.emptied();
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        self.apply_pending()?;
        self.flush_table()
    }

    /// Values with different tags must not be combined.
    fn flush_if_tagged(&mut self) -> Result<()> {
        if self.outlet.next.encoder.layout.is_tagged() { self.flush() } else { Ok(()) }
    }
}

impl<K: SortKey, V: Writable, A: Accumulate<V>> Sink<K, V> for CombiningSink<'_, '_, K, V, A> {
    fn put(&mut self, key: &K::At<'_>, value: &V::At<'_>) -> Result<()> {
        self.records += 1;
        if self.bypass > 0 {
            return self.go_past(key, value);
        }
        let start = self.pending.size();
        self.pending.push::<K>(
            key,
            #[inline(always)]
            |out| V::write(value, out),
        )?;
        if self.pending.len() < self.batch_len && self.pending.size() < self.batch_size {
            Ok(())
        } else {
            self.apply_after(start)
        }
    }

    fn begin_morsel(&mut self, batch: u64) -> Result<()> {
        self.flush_if_tagged()?;
        self.outlet.next.set_batch(batch)
    }
}

impl<K: SortKey, V: Writable, A: Accumulate<V>> ShuffleSink<K, V>
    for CombiningSink<'_, '_, K, V, A>
{
    fn begin_task_group(&mut self, group: u16) -> Result<()> {
        self.flush_if_tagged()?;
        self.outlet.next.set_task_group(group);
        Ok(())
    }

    fn begin_segment(&mut self, first_task: usize) -> Result<()> {
        self.flush()?;
        self.outlet.next.collector.begin_segment(first_task)
    }

    fn finish(mut self: Box<Self>, counters: &mut Counters) -> Result<()> {
        self.flush()?;
        counters.combine_input_records += self.records;
        counters.combine_output_records += self.outlet.next.collector.finish()?;
        Ok(())
    }
}
