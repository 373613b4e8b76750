//! A combiner's hash table, which grows for as long as it combines and the pool has room.

use mr_io::Result;

use crate::key_table::{KeyTable, PROBE_BATCH};
use crate::memory::Reservation;
use crate::shuffle::Shuffles;

/// States on the heap, whose look-ups no prefetch hides, are kept past this only if they combine.
const TRIAL_HEAP: usize = 1 << 20;

/// The more slots a table has, the smaller the steps in which it grows.
const SMALL_TABLE: usize = 1 << 16;
const LARGE_TABLE: usize = 1 << 20;

pub(super) struct Table<S> {
    pub keys: KeyTable<S>,
    /// What the states hold on the heap.
    pub heap: usize,
    /// Those that were added since it was last empty.
    pub records: u64,
    limit: usize,
    /// With more keys it is out of the cache, and grows only if it is combining.
    trial_keys: usize,
    memory: Reservation,
}

impl<S: Default> Table<S> {
    pub fn new(keys: KeyTable<S>, limit: usize, trial_keys: usize, shuffles: Shuffles<'_>) -> Self {
        let memory = shuffles.named.runtime.account.reservation();
        Table { keys, heap: 0, records: 0, limit, trial_keys, memory }
    }

    /// Whether it has taken half as many records again as it has keys.
    pub fn combines(&self) -> bool {
        self.records > self.keys.len() as u64 / 2 * 3
    }

    /// Makes room for a batch of keys that take `incoming` bytes. If not, it is time to empty it.
    #[inline]
    pub fn make_room(&mut self, incoming: usize, shuffles: Shuffles<'_>) -> Result<bool> {
        let used = self.keys.memory() + self.heap + incoming;
        // A state on the heap costs about what shuffling three records does.
        let heap_pays = self.heap < TRIAL_HEAP || self.records > 3 * self.keys.len() as u64;
        if used > self.limit || !heap_pays {
            return Ok(false);
        }
        if self.keys.has_room_for(PROBE_BATCH) {
            return self.reserve(used, shuffles).map(|()| true);
        }
        let (old, slot) = (self.keys.slots(), KeyTable::<S>::SLOT_SIZE);
        let wanted = match old {
            ..SMALL_TABLE => 4 * old,
            SMALL_TABLE..LARGE_TABLE => 2 * old,
            _ => old / 8 * 13,
        };
        let slots = wanted.min(old + (self.limit - used) / slot);
        let pays = self.combines() || self.keys.len() < self.trial_keys;
        if slots <= old / 4 * 5 + 2 * PROBE_BATCH || !pays {
            return Ok(false);
        }
        // The old slots are copied before the new ones are added.
        self.reserve(used + old.max(slots - old) * slot, shuffles)?;
        self.keys.grow_to(slots);
        self.memory.shrink_to(used + (slots - old) * slot);
        Ok(true)
    }

    /// Is called after its keys were drained.
    pub fn emptied(&mut self) {
        self.keys.forget_names();
        (self.heap, self.records) = (0, 0);
    }

    /// Reserves a step more than is needed, so that the pool is seldom asked.
    #[inline]
    fn reserve(&mut self, bytes: usize, shuffles: Shuffles<'_>) -> Result<()> {
        match bytes.checked_sub(self.memory.bytes()) {
            Some(more @ 1..) => shuffles.grow(&mut self.memory, more + (64 << 10)),
            _ => Ok(()),
        }
    }
}
