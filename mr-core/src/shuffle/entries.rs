//! The pointers to records that a sort moves around, kept together with what they point into.
#![allow(unsafe_code)]

use std::sync::Arc;

use mr_io::Result;

use super::frame::Record;
use crate::memory::{PagedVec, Pages};

/// A record to be sorted. `word` caches key bytes during the sort, and is free for other use after.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'a> {
    pub word: u64,
    pub record: Record<'a>,
}

/// Entries together with what they point into: a buffer of their own, or a shared `S`.
pub(super) struct Entries<S> {
    /// These live as long as `buffer` and `shared` are untouched, whatever their type says.
    entries: PagedVec<Entry<'static>>,
    /// Empty between calls; only its capacity is kept.
    scratch: PagedVec<Entry<'static>>,
    buffer: PagedVec<u8>,
    shared: Option<Arc<S>>,
}

impl<S> Default for Entries<S> {
    fn default() -> Self {
        Entries {
            entries: PagedVec::new_in(Pages),
            scratch: PagedVec::new_in(Pages),
            buffer: PagedVec::new_in(Pages),
            shared: None,
        }
    }
}

/// What [`Entries::fill`] lends: the buffer, and the entries with room for their sort.
pub(super) struct Filling<'f, 'a, S> {
    /// It is taken by whoever points entries into it.
    pub buffer: Option<&'a mut PagedVec<u8>>,
    pub shared: &'a S,
    pub entries: &'f mut PagedVec<Entry<'a>>,
    pub scratch: &'f mut PagedVec<Entry<'a>>,
}

impl<S> Entries<S> {
    /// Replaces the entries with ones that `fill` makes from the buffer or from `shared`.
    pub fn fill<T>(
        &mut self,
        shared: &Arc<S>,
        fill: impl for<'a> FnOnce(Filling<'_, 'a, S>) -> Result<T>,
    ) -> Result<T> {
        self.clear();
        let [mut entries, mut scratch] = [&mut self.entries, &mut self.scratch]
            .map(|own| std::mem::replace(own, PagedVec::new_in(Pages)));
        let shared = &**self.shared.insert(Arc::clone(shared));
        let buffer = Some(&mut self.buffer);
        let result =
            fill(Filling { buffer, shared, entries: &mut entries, scratch: &mut scratch })?;
        scratch.clear();
        // SAFETY: `fill` works for any `'a`, so its entries borrow from `buffer`, `shared` or
        // statics. Neither moves when `self` does, and only `clear` and `fill` touch them, after
        // dropping the entries. `get` lends the entries for no longer than `self`.
        (self.entries, self.scratch) = unsafe {
            use std::mem::transmute;
            (
                transmute::<PagedVec<Entry<'_>>, PagedVec<Entry<'static>>>(entries),
                transmute::<PagedVec<Entry<'_>>, PagedVec<Entry<'static>>>(scratch),
            )
        };
        Ok(result)
    }

    #[inline(always)]
    pub fn get(&self) -> &[Entry<'_>] {
        &self.entries
    }

    pub fn set_word(&mut self, index: usize, word: u64) {
        self.entries[index].word = word;
    }

    /// Lets go of the shared data, and keeps the allocations.
    pub fn clear(&mut self) {
        self.entries.clear();
        self.shared = None;
    }
}

/// Tells from a record's address which segment of the input it came from, after a sort has mixed them.
#[derive(Default)]
pub(super) struct Origins(Vec<(usize, u32)>);

impl Origins {
    /// Says that the records from each of these bytes on are from the segment at that position.
    pub fn extend<'a>(&mut self, starts: impl Iterator<Item = (&'a [u8], u32)>) {
        self.0.extend(starts.map(|(bytes, segment)| (bytes.as_ptr().addr(), segment)));
        self.0.sort_unstable();
        self.0.dedup_by_key(|(_, segment)| *segment);
    }

    #[inline(always)]
    pub fn segment_of(&self, record: Record<'_>) -> u32 {
        let address = record.key().as_ptr().addr();
        let after = self.0.partition_point(|&(start, _)| start < address);
        self.0.get(after.wrapping_sub(1)).map_or(0, |&(_, segment)| segment)
    }
}

#[cfg(test)]
mod tests {
    use super::super::frame::{Frames, PADDING, frames_of};
    use super::*;

    #[test]
    fn entries_outlive_a_move_and_their_shared_owner() {
        let shared = Arc::new(frames_of([(&b"shared"[..], &b""[..])]));
        let mut entries = Entries::default();
        let filled = entries.fill(&shared, |Filling { buffer, shared, entries, .. }| {
            let buffer = buffer.unwrap();
            buffer.extend(frames_of([(&b"own"[..], &b""[..])]));
            for bytes in [&buffer[..], shared] {
                let frames = Frames::new(bytes, 0..bytes.len() - PADDING);
                entries.extend(frames.map(|record| Entry { word: 0, record }));
            }
            Ok(())
        });
        filled.unwrap();
        drop(shared);
        let moved = Box::new(entries);
        let keys: Vec<_> = moved.get().iter().map(|entry| entry.record.key()).collect();
        assert_eq!(keys, [&b"own"[..], b"shared"]);
    }
}
