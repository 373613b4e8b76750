//! Keys that wait while their slots are fetched.

use mr_io::{Result, SortKey};

use super::{KeyTable, Probe, inline_hash};

/// Enough look-ups in flight to hide the latency of memory, and one for each bit of a mask.
pub(crate) const PROBE_BATCH: usize = u64::BITS as usize;

/// Up to [`PROBE_BATCH`] keys, each with a value that may be empty.
pub(crate) struct Pending {
    /// Each key's name, unless its probe held all of it from the start, and then its value.
    bytes: Vec<u8>,
    waiting: [Waiting; PROBE_BATCH],
    len: usize,
    /// A bit for each key that is too long to be inline.
    long: u64,
    /// Whether all probes are complete.
    is_probed: bool,
}

#[derive(Clone, Copy, Default)]
struct Waiting {
    probe: Probe,
    /// Where the name starts in `bytes`, where the value does, and where that ends.
    start: usize,
    value: usize,
    end: usize,
}

/// One key of a [`Pending`].
pub(crate) struct Lookup<'p> {
    /// The number of keys that were added before it.
    pub index: usize,
    pub probe: &'p Probe,
    /// The key's name, if the probe does not hold it.
    pub long_name: &'p [u8],
    pub value: &'p [u8],
}

impl Default for Pending {
    fn default() -> Self {
        Pending {
            bytes: Vec::new(),
            waiting: [Waiting::default(); PROBE_BATCH],
            len: 0,
            long: 0,
            is_probed: false,
        }
    }
}

impl Pending {
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline]
    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    /// Adds a key, and the value that `write_value` appends. There must be room.
    #[inline(always)]
    pub fn push<K: SortKey>(
        &mut self,
        key: &K::At<'_>,
        write_value: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let (index, start) = (self.len, self.bytes.len());
        let waiting = &mut self.waiting[index];
        let mut written = Ok(());
        if !K::IS_STRING {
            // Reading it back so soon would stall, so its probe is made later.
            waiting.start = start;
            written = K::encode_sorted(key, &mut self.bytes);
        } else if let Some(probe) = Probe::inline(K::content(key)) {
            (waiting.probe.head, waiting.probe.tail) = (probe.head, probe.tail);
        } else {
            waiting.start = start;
            self.bytes.extend_from_slice(K::content(key));
            self.long |= 1 << index;
        }
        waiting.value = self.bytes.len();
        if let Err(error) = written.and_then(
            #[inline(always)]
            |()| write_value(&mut self.bytes),
        ) {
            self.bytes.truncate(start);
            self.long &= !(1 << index);
            return Err(error);
        }
        waiting.end = self.bytes.len();
        self.len = index + 1;
        Ok(())
    }

    /// Adds a record of another batch, for a table that hashes alike. There must be room.
    #[inline(always)]
    pub fn push_probed(&mut self, &Lookup { probe, long_name, value, .. }: &Lookup<'_>) {
        let start = self.bytes.len();
        if probe.is_long() {
            self.bytes.extend_from_slice(long_name);
            self.long |= 1 << self.len;
        }
        let value_start = self.bytes.len();
        // Most values are one number, for which a call to `memcpy` would dominate.
        match <[u8; 8]>::try_from(value) {
            Ok(number) => self.bytes.extend_from_slice(&number),
            Err(_) => self.bytes.extend_from_slice(value),
        }
        self.waiting[self.len] =
            Waiting { probe: *probe, start, value: value_start, end: self.bytes.len() };
        (self.len, self.is_probed) = (self.len + 1, true);
    }

    /// All keys, once their slots have been asked for.
    #[inline(always)]
    pub fn lookups<K: SortKey, S: Default>(
        &mut self,
        table: &KeyTable<S>,
    ) -> impl Iterator<Item = Lookup<'_>> + use<'_, K, S> {
        self.fetch::<K, S>(table);
        self.fetch_long_names(table);
        self.select(u64::MAX)
    }

    /// Returns a bit for each key that the table has, and sets its slot. Those that are far from
    /// their home are missed. The keys must have been [fetched](Self::fetch).
    #[inline(always)]
    pub fn find_near_home<S: Default>(
        &self,
        table: &KeyTable<S>,
        slots: &mut [usize; PROBE_BATCH],
    ) -> u64 {
        self.fetch_long_names(table);
        let mut found = 0;
        for (index, (waiting, slot)) in self.waiting[..self.len].iter().zip(&mut *slots).enumerate()
        {
            let is_found;
            (*slot, is_found) = table.near_home(&waiting.probe);
            found |= u64::from(is_found) << index;
        }
        for index in bits(self.long) {
            let Waiting { probe, start, value, .. } = self.waiting[index];
            let is_found;
            (slots[index], is_found) = table.find(&probe, &self.bytes[start..value]);
            found = found & !(1 << index) | u64::from(is_found) << index;
        }
        found
    }

    /// Asks for the slots further from the homes of the keys with these bits.
    #[inline(always)]
    pub fn fetch_far<S: Default>(&self, table: &KeyTable<S>, mask: u64) {
        bits(self.held(mask)).for_each(|index| table.fetch_far(&self.waiting[index].probe));
    }

    #[inline(always)]
    fn held(&self, mask: u64) -> u64 {
        mask & u64::MAX.unbounded_shr((PROBE_BATCH - self.len) as u32)
    }

    /// The keys with these bits, with equal ones in their order. The long ones come last: a branch
    /// on the length can then be predicted, and their names have time to be fetched.
    #[inline(always)]
    pub fn select(&self, mask: u64) -> impl Iterator<Item = Lookup<'_>> {
        let (mask, bytes, waiting) = (self.held(mask), &self.bytes[..], &self.waiting);
        let (mut inline, mut long) = (mask & !self.long, mask & self.long);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let (index, long_name) = match take_lowest(&mut inline) {
                    Some(index) => (index, &[][..]),
                    None => {
                        let index = take_lowest(&mut long)?;
                        (index, &bytes[waiting[index].start..waiting[index].value])
                    }
                };
                let Waiting { probe, value, end, .. } = &waiting[index];
                Some(Lookup { index, probe, long_name, value: &bytes[*value..*end] })
            },
        )
    }

    /// Empties it, and keeps no more than `capacity` of its buffer.
    pub fn clear(&mut self, capacity: usize) {
        self.bytes.clear();
        self.bytes.shrink_to(capacity);
        (self.len, self.long, self.is_probed) = (0, 0, false);
    }

    /// Asks for the slots of all keys.
    ///
    /// A fetch holds up all behind it until its address is translated, so the loops are kept short:
    /// the processor then has many in view at once.
    #[inline(never)]
    pub fn fetch<K: SortKey, S: Default>(&mut self, table: &KeyTable<S>) {
        if !self.is_probed {
            self.probe::<K, S>(table);
        }
        self.waiting[..self.len].iter().for_each(|waiting| table.fetch_slot(&waiting.probe));
    }

    #[inline(always)]
    fn fetch_long_names<S: Default>(&self, table: &KeyTable<S>) {
        bits(self.long).for_each(|index| table.fetch_long_name(&self.waiting[index].probe));
    }

    /// Completes the probes.
    #[inline(always)]
    fn probe<K: SortKey, S: Default>(&mut self, table: &KeyTable<S>) {
        let (bytes, waiting) = (&self.bytes[..], &mut self.waiting[..self.len]);
        for (index, Waiting { probe, start, value, .. }) in waiting.iter_mut().enumerate() {
            if !K::IS_STRING {
                // A length known at compile time makes loading the name much shorter.
                match Probe::inline(&bytes[*start..][..K::WIDTH.unwrap_or(*value - *start)]) {
                    Some(inline) => *probe = inline,
                    None => self.long |= 1 << index,
                }
            }
            probe.hash = inline_hash(table.seeds, probe.head, probe.tail);
        }
        for index in bits(self.long) {
            let Waiting { probe, start, value, .. } = &mut waiting[index];
            *probe = table.probe_long(&bytes[*start..*value]);
        }
    }
}

/// Clears the lowest bit that is set, and returns its place.
#[inline(always)]
fn take_lowest(mask: &mut u64) -> Option<usize> {
    let lowest = std::num::NonZero::new(*mask)?.trailing_zeros();
    *mask &= *mask - 1;
    Some(lowest as usize)
}

#[inline(always)]
pub(super) fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || take_lowest(&mut mask))
}
