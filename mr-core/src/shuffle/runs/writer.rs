//! Writes one run from ranges that many threads sort.

use std::collections::BTreeMap;
use std::sync::Arc;

use mr_io::{Error, ErrorKind, Result};
use parking_lot::Mutex;

use super::codec::Compressor;
use super::files::{Block, SpillFiles};
use super::index::{Run, indexed, segment_bits};
use crate::runtime::Runtime;
use crate::shuffle::entries::{Entry, Origins};
use crate::shuffle::order::Order;
use crate::shuffle::range::ENTRY_COST;
use crate::store::{ReadAt, block};

/// A shuffle has one at a time, so a run is one extent of each store.
pub(in crate::shuffle) struct RunWriter<'w> {
    runtime: &'w Runtime,
    order: &'w Order<'w>,
    files: &'w Arc<SpillFiles>,
    starts: Vec<u64>,
    segments: Vec<usize>,
    index: Mutex<Index>,
}

#[derive(Default)]
struct Index {
    /// The entries of ranges that were written before their turn.
    early: BTreeMap<usize, Vec<u8>>,
    next_range: usize,
    open_page: Vec<u8>,
    pages: Vec<Block>,
    compressor: Compressor,
    records: u64,
    longest_key: usize,
}

/// What a thread keeps from one range to the next.
#[derive(Default)]
pub(in crate::shuffle) struct WriteBuffers {
    blocks: Vec<u8>,
    compressor: Compressor,
}

impl<'w> RunWriter<'w> {
    pub fn new(
        runtime: &'w Runtime,
        order: &'w Order<'w>,
        files: &'w Arc<SpillFiles>,
        segments: Vec<usize>,
    ) -> Result<Self> {
        if segments.len() > 1 << 16 {
            let message = "the input is over the limit of 65,536 large files that cannot be split";
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let starts = files.stores.iter().map(|store| store.len()).collect();
        Ok(RunWriter { runtime, order, files, starts, segments, index: Mutex::default() })
    }

    /// Writes the sorted records of the range with this number. Ranges count from 0.
    pub fn write_range(
        &self,
        number: usize,
        mut entries: &[Entry<'_>],
        origins: &Origins,
        WriteBuffers { blocks: buffer, compressor }: &mut WriteBuffers,
    ) -> Result<()> {
        let (budget, records) = (&self.runtime.budget, entries.len() as u64);
        let store = number % self.files.stores.len();
        let (mut index, mut longest_key, mut buffered) = (Vec::new(), 0, Vec::new());
        let (block_cost, mut tags) = (budget.block_cost(), Vec::new());
        buffer.clear();
        while let Some(&Entry { record: first, .. }) = entries.first() {
            let key = self.order.compared_part(first);
            longest_key = longest_key.max(key.len());
            let key = indexed(key, block_cost);
            let segment = origins.segment_of(first) as u16;
            let mut count = 1;
            if first.frame().len() >= budget.write_size() {
                self.flush(store, buffer, &mut buffered, &mut index)?;
                self.pack_segments(&entries[..1], origins, &mut tags);
                let block = self.write_alone(store, &[first.frame(), &tags], compressor)?;
                Block { records: 1, segment, ..block }.write_entry(key, &mut index);
            } else {
                let block = self.files.buffer_block(buffer, compressor, |out| {
                    count = fill_block(entries, block_cost, out);
                    self.pack_segments(&entries[..count], origins, &mut tags);
                    out.extend_from_slice(&tags);
                });
                let (store, records) = (store as u8, count as u32);
                buffered.push((Block { store, records, segment, ..block }, key));
            }
            entries = &entries[count..];
            if buffer.len() >= budget.write_size() || entries.is_empty() {
                self.flush(store, buffer, &mut buffered, &mut index)?;
            }
        }
        self.runtime.account.note_progress();
        let shared = &mut *self.index.lock();
        (shared.records, shared.longest_key) =
            (shared.records + records, shared.longest_key.max(longest_key));
        shared.early.insert(number, index);
        while let Some(entries) = shared.early.remove(&shared.next_range) {
            shared.next_range += 1;
            shared.open_page.extend(entries);
            if shared.open_page.len() >= block_cost / 4 {
                self.end_page(shared)?;
            }
        }
        Ok(())
    }

    pub fn finish(self, merges: u64) -> Result<Run> {
        let mut index = std::mem::take(&mut *self.index.lock());
        self.end_page(&mut index)?;
        let Index { pages, records, longest_key, .. } = index;
        let extents: Vec<_> = self
            .files
            .stores
            .iter()
            .zip(self.starts)
            .map(|(store, start)| start..store.len())
            .collect();
        let bytes: u64 = extents.iter().map(|extent| extent.end - extent.start).sum();
        tracing::debug!(records, bytes, "spilled a run");
        let counters = &mut self.runtime.report.lock().counters;
        counters.spills += 1;
        counters.spilled_records += records;
        counters.spilled_bytes += bytes;
        counters.merge_passes = counters.merge_passes.max(merges + 1);
        let (files, segments) = (Arc::clone(self.files), self.segments);
        let block_cost = self.runtime.budget.block_cost();
        Ok(Run { files, extents, pages, block_cost, segments, longest_key, merges, live: None })
    }

    /// Writes a block of these parts without copying them. Returns its sizes and its place.
    fn write_alone(
        &self,
        store: usize,
        parts: &[&[u8]],
        compressor: &mut Compressor,
    ) -> Result<Block> {
        let size_of = |parts: &[&[u8]]| {
            (block::HEADER + parts.iter().map(|part| part.len()).sum::<usize>()) as u32
        };
        let compressed = compressor.compress(parts, &self.files.dictionary);
        let stored = if compressed.is_some() { compressed.as_slice() } else { parts };
        Ok(Block {
            store: store as u8,
            offset: self.files.stores[store].append_block(stored)?,
            size: size_of(parts),
            stored_size: size_of(stored),
            ..Block::default()
        })
    }

    fn pack_segments(&self, entries: &[Entry<'_>], origins: &Origins, tags: &mut Vec<u8>) {
        let bits = segment_bits(self.segments.len());
        tags.clear();
        if bits > 0 {
            for eight in entries.chunks(8) {
                let pack = |packed, entry: &Entry<'_>| {
                    packed << bits | u128::from(origins.segment_of(entry.record))
                };
                let packed = eight.iter().rfold(0_u128, pack).to_le_bytes();
                tags.extend_from_slice(&packed);
                tags.truncate(tags.len() - 16 + (eight.len() * bits).div_ceil(8));
            }
        }
    }

    /// Writes the blocks in `buffer`, whose offsets are then known, and indexes them.
    fn flush(
        &self,
        store: usize,
        buffer: &mut Vec<u8>,
        blocks: &mut Vec<(Block, &[u8])>,
        index: &mut Vec<u8>,
    ) -> Result<()> {
        self.runtime.check()?;
        if !buffer.is_empty() {
            let start = self.files.stores[store].append_blocks(buffer)?;
            for (block, key) in blocks.drain(..) {
                Block { offset: start + block.offset, ..block }.write_entry(key, index);
            }
            buffer.clear();
        }
        Ok(())
    }

    fn end_page(&self, index: &mut Index) -> Result<()> {
        if !index.open_page.is_empty() {
            index.pages.push(self.write_alone(0, &[&index.open_page], &mut index.compressor)?);
            index.open_page.clear();
        }
        Ok(())
    }
}

/// Appends the first frames, up to `cost`, and returns their number. A large record gets a block to
/// itself, which a merge reads only once.
fn fill_block(entries: &[Entry<'_>], cost: usize, out: &mut Vec<u8>) -> usize {
    let mut spent = 0;
    for (count, entry) in entries.iter().enumerate() {
        let frame = entry.record.frame();
        spent += frame.len() + ENTRY_COST;
        if spent > cost && count > 0 {
            return count;
        }
        if let Some(ahead) = entries.get(count + 16) {
            ahead.record.prefetch();
        }
        out.extend_from_slice(frame);
    }
    entries.len()
}
