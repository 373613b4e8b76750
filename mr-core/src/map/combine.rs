//! Combines the values of identical keys in a hash table, before they reach the shuffle.

use mr_io::{Result, SortKey, Writable};

use super::encode::{KeyEncoder, PlainSink, ShuffleSink};
use crate::key_table::{KeyTable, Lookup, PROBE_BATCH, Pending, decode_named, encode_named};
use crate::report::Counters;
use crate::runtime::{Budget, CombinerUse};
use crate::shuffle::{Collected, Collector, Shuffle};
use crate::sink::Sink;

/// Folds encoded values of type `V` into a state, which it writes to the shuffle.
pub(crate) trait Accumulate<V: Writable>: Sync {
    /// The default fills empty slots.
    type State: Default;

    /// Returns the state and a bound on the heap memory that it took.
    fn start(&self, value: &[u8]) -> Result<(Self::State, usize)>;

    /// Returns a bound on the heap memory that the state took on.
    fn add(&self, state: &mut Self::State, value: &[u8], scratch: &mut Vec<u8>) -> Result<usize>;

    /// Whether adding has become so slow that the state should be written and started anew.
    fn is_full(&self, _state: &Self::State) -> bool {
        false
    }

    fn write(&self, state: Self::State, out: &mut Vec<u8>) -> Result<()>;

    /// Appends what the shuffle holds for a value that met no other.
    fn write_alone(&self, value: &V::At<'_>, out: &mut Vec<u8>) -> Result<()>;
}

/// An [`Accumulate`] with its type erased.
pub(crate) trait Combiner<K: Writable, V: Writable>: Sync {
    fn sink<'s>(
        &'s self,
        shuffle: &'s Shuffle<'s>,
        worker: usize,
        encoder: &KeyEncoder<'s, K>,
    ) -> Box<dyn ShuffleSink<K, V> + 's>;
}

impl<K: SortKey, V: Writable, A: Accumulate<V>> Combiner<K, V> for A {
    fn sink<'s>(
        &'s self,
        shuffle: &'s Shuffle<'s>,
        worker: usize,
        encoder: &KeyEncoder<'s, K>,
    ) -> Box<dyn ShuffleSink<K, V> + 's> {
        let budget = &shuffle.runtime.budget;
        // Keys that sort as equal without being identical would come out of a table in any order.
        let usable = !K::HAS_UNSORTED
            && shuffle.order.comparator.is_none()
            && budget.combiner != CombinerUse::Never;
        let memory = if usable { budget.combiner_table() } else { 0 };
        Box::new(CombiningSink {
            outlet: Outlet {
                accumulator: self,
                next: PlainSink::new(Collector::new(shuffle, worker, memory), encoder),
                scratch: Vec::new(),
            },
            table: KeyTable::new(),
            memory,
            heap: 0,
            pending: Pending::default(),
            batch_size: budget.staging_size(),
            batch_len: match budget.combiner {
                CombinerUse::Every(records) => records.min(PROBE_BATCH),
                _ => PROBE_BATCH,
            },
            since_flush: 0,
            bypass: if usable { 0 } else { u64::MAX },
            records: 0,
            budget,
            scratch: Vec::new(),
        })
    }
}

/// A table this large is out of the cache, and is kept only if it is combining.
const TRIAL_KEYS: usize = 1 << 20;
/// The same for states on the heap, whose look-ups no prefetch hides.
const TRIAL_HEAP: usize = 1 << 20;

/// The more slots a table has, the smaller the steps in which it grows.
const SMALL_TABLE: usize = 1 << 16;
const LARGE_TABLE: usize = 1 << 20;

struct CombiningSink<'s, K: SortKey, V: Writable, A: Accumulate<V>> {
    outlet: Outlet<'s, K, A>,
    table: KeyTable<A::State>,
    /// What the table and its states may take.
    memory: usize,
    heap: usize,
    pending: Pending,
    batch_size: usize,
    /// Under [`PROBE_BATCH`] if the table is to be emptied after each batch.
    batch_len: usize,
    since_flush: u64,
    /// How many more records go past the table, since it was not combining.
    bypass: u64,
    records: u64,
    budget: &'s Budget,
    scratch: Vec<u8>,
}

/// The way from the table to the shuffle.
struct Outlet<'s, K: SortKey, A> {
    accumulator: &'s A,
    next: PlainSink<'s, K>,
    scratch: Vec<u8>,
}

impl<K: SortKey, A> Outlet<'_, K, A> {
    fn pass_on<V: Writable>(&mut self, name: &[u8], state: A::State) -> Result<()>
    where
        A: Accumulate<V>,
    {
        self.next.push(
            |encoder| encoder.partition(&decode_named::<K>(name, &mut self.scratch)?),
            |out| encode_named::<K>(name, out),
            |out| self.accumulator.write(state, out),
        )
    }
}

impl<K: SortKey, V: Writable, A: Accumulate<V>> CombiningSink<'_, K, V, A> {
    #[inline(never)]
    fn go_past(&mut self, key: &K::At<'_>, value: &V::At<'_>) -> Result<()> {
        self.bypass -= 1;
        let Outlet { next, accumulator, .. } = &mut self.outlet;
        next.push_key(key, |out| accumulator.write_alone(value, out))
    }

    /// Applies the pending records, of which the last starts at `last`.
    #[inline(never)]
    fn apply_after(&mut self, last: usize) -> Result<()> {
        self.budget.check_emitted(self.pending.size() - last)?;
        self.apply_pending()
    }

    #[inline(never)]
    fn apply_pending(&mut self) -> Result<()> {
        if self.pending.is_empty() {
            return Ok(());
        }
        self.make_room()?;
        self.since_flush += self.pending.len() as u64;
        let accumulator = self.outlet.accumulator;
        let applied = self.pending.lookups::<K, _>(&self.table).try_for_each(
            #[inline(always)]
            |lookup| {
                let Lookup { probe, long_name, value, .. } = lookup;
                let (state, is_new) = self.table.entry(probe, long_name);
                if !is_new && !accumulator.is_full(state) {
                    self.heap += accumulator.add(state, value, &mut self.scratch)?;
                    return Ok(());
                }
                let (started, heap) = accumulator.start(value)?;
                self.heap += heap;
                let full = std::mem::replace(state, started);
                if is_new {
                    Ok(())
                } else {
                    probe.with_name(long_name, |name| self.outlet.pass_on(name, full))
                }
            },
        );
        self.pending.clear();
        applied?;
        // What the table holds comes before the records that will go past it.
        if self.bypass > 0 || self.batch_len < PROBE_BATCH { self.flush_table() } else { Ok(()) }
    }

    fn make_room(&mut self) -> Result<()> {
        // A large record counts as it waits, and again as it enters the table.
        let used = self.table.memory() + self.heap + 2 * self.pending.size();
        let has_room = self.table.has_room_for(PROBE_BATCH);
        let combines = self.since_flush > self.table.len() as u64 / 2 * 3;
        // A state on the heap costs about what shuffling three records does.
        let heap_pays = self.since_flush > 3 * self.table.len() as u64 || self.heap < TRIAL_HEAP;
        if has_room && used <= self.memory && heap_pays {
            return Ok(());
        }
        // The old slots are copied before the new ones are added.
        let (free, old) = (self.memory.saturating_sub(used), self.table.slots());
        let spare = free / KeyTable::<A::State>::SLOT_SIZE;
        let wanted = match old {
            ..SMALL_TABLE => 4 * old,
            SMALL_TABLE..LARGE_TABLE => 2 * old,
            _ => old / 8 * 13,
        };
        let slots = if spare >= old { wanted.min(old + spare) } else { old };
        if slots > old / 4 * 5 + 2 * PROBE_BATCH
            && heap_pays
            && (combines || self.table.len() < TRIAL_KEYS)
        {
            self.table.grow_to(slots);
            return Ok(());
        }
        self.bypass = if combines { 0 } else { 8 * self.since_flush };
        self.flush_table()
    }

    fn flush_table(&mut self) -> Result<()> {
        (self.heap, self.since_flush) = (0, 0);
        self.table.drain(|name, state| self.outlet.pass_on(name, state))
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

impl<K: SortKey, V: Writable, A: Accumulate<V>> Sink<K, V> for CombiningSink<'_, K, V, A> {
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

    fn begin_unit(&mut self, batch: u64) -> Result<()> {
        self.flush_if_tagged()?;
        self.outlet.next.set_batch(batch)
    }
}

impl<K: SortKey, V: Writable, A: Accumulate<V>> ShuffleSink<K, V> for CombiningSink<'_, K, V, A> {
    fn begin_stage(&mut self, stage: u16) -> Result<()> {
        self.flush_if_tagged()?;
        self.outlet.next.set_stage(stage);
        Ok(())
    }

    fn begin_stretch(&mut self, first_task: usize) -> Result<()> {
        self.flush()?;
        self.outlet.next.collector.begin_stretch(first_task)
    }

    fn finish(mut self: Box<Self>, counters: &mut Counters) -> Result<Collected> {
        self.flush()?;
        let collected = self.outlet.next.collector.finish()?;
        counters.combine_input_records += self.records;
        counters.combine_output_records += collected.records();
        Ok(collected)
    }
}
