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
        Pending { bytes: Vec::new(), waiting: [Waiting::default(); PROBE_BATCH], len: 0, long: 0 }
    }
}

impl Pending {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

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

    /// The keys, with equal ones in their order. The long ones come last: a branch on the length
    /// can then be predicted, and their names have time to be fetched.
    #[inline(always)]
    pub fn lookups<K: SortKey, S: Default>(
        &mut self,
        table: &KeyTable<S>,
    ) -> impl Iterator<Item = Lookup<'_>> + use<'_, K, S> {
        let mut inline = self.fetch::<K, S>(table);
        let (bytes, waiting, mut long) = (&self.bytes[..], &self.waiting, self.long);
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

    pub fn clear(&mut self) {
        self.bytes.clear();
        self.bytes.shrink_to(1 << 16);
        (self.len, self.long) = (0, 0);
    }

    /// Completes the probes and asks for their slots. Returns a bit for each inline key.
    ///
    /// A fetch holds up all behind it until its address is translated, so the loops are kept short:
    /// the processor then has many in view at once.
    #[inline(never)]
    fn fetch<K: SortKey, S: Default>(&mut self, table: &KeyTable<S>) -> u64 {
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
        waiting.iter().for_each(|waiting| table.fetch_slot(&waiting.probe));
        bits(self.long).for_each(|index| table.fetch_long_name(&waiting[index].probe));
        u64::MAX.unbounded_shr((PROBE_BATCH - self.len) as u32) & !self.long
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
