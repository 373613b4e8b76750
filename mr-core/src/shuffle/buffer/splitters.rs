//! Chooses key ranges from a sample, and sorts each chunk's frames into them.

use mr_io::Result;
use parking_lot::Mutex;

use super::chunk::Chunk;
use super::classifier::Classifier;
use crate::memory::{Buffer, PagedVec, Pages, Slabs};
use crate::shuffle::comparator::Search;
use crate::shuffle::entries::Entry;
use crate::shuffle::frame::Record;
use crate::shuffle::order::Order;
use crate::shuffle::range::{Bound, Edge, Shared, common_prefix};

/// Samples taken for each range's worth of records: no range then strays far past twice its size.
pub(in crate::shuffle) const SAMPLES_PER_RANGE: usize = 16;
/// With more, a chunk's share of a range would be too short to read at full speed.
const MAX_RANGES: usize = 8192;
/// Longer keys make no bounds. Their records are so large that sorting them takes little room.
const LONGEST_BOUND: usize = 4096;

pub(super) struct Splitters {
    pub(super) bounds: Vec<Bound>,
    /// `None` with a hand-written comparator.
    classifier: Option<Classifier>,
}

/// What threads reorder chunks into. Each is then swapped with its chunk's bytes.
#[derive(Default)]
pub(in crate::shuffle) struct Spares {
    pub slabs: Slabs,
    buffers: Mutex<Vec<Buffer>>,
}

impl Spares {
    pub fn clear(&self) {
        self.buffers.lock().clear();
    }
}

impl Splitters {
    pub fn choose(order: &Order<'_>, chunks: &[Chunk]) -> Self {
        let available: usize = chunks.iter().map(|chunk| chunk.samples.len()).sum();
        let starts =
            chunks.iter().flat_map(|chunk| chunk.samples.iter().map(move |&at| (chunk, at)));
        let mut samples: Vec<Entry<'_>> = starts
            .step_by(available.div_ceil(MAX_RANGES * SAMPLES_PER_RANGE).max(1))
            .filter_map(|(chunk, at)| chunk.frames(at as usize..chunk.all().end).next())
            .filter(|&record| order.compared_part(record).len() <= LONGEST_BOUND)
            .map(|record| Entry { word: record.word(0), record })
            .collect();
        order.sort(&mut samples, &mut PagedVec::new_in(Pages), Shared::Prefix(0));

        let mut bounds: Vec<Bound> = Vec::new();
        let mut previous: Option<Record<'_>> = None;
        for (index, sample) in samples.iter().enumerate().step_by(SAMPLES_PER_RANGE).skip(1) {
            let key = sample.record;
            let edges: &[Edge] = match previous.replace(key) {
                Some(previous) if order.compare(previous, key).is_eq() => {
                    // A hot key gets a range to itself, which needs no sort.
                    match bounds.last().map(|bound| bound.edge) {
                        Some(Edge::After) => &[],
                        Some(Edge::Before) => &[Edge::After],
                        _ => &[Edge::Before, Edge::After],
                    }
                }
                Some(previous) if order.compare_groups(previous, key).is_eq() => &[Edge::Before],
                _ => &[Edge::Group],
            };
            bounds.extend(edges.iter().map(|&edge| order.bound(key, edge)));
            if let ([Edge::Group], Some(bound)) = (edges, bounds.last_mut()) {
                // A short bound is quicker to compare with, and need only part it from a near sample.
                let near = samples[index - SAMPLES_PER_RANGE / 4].record.key();
                bound.len = (common_prefix(near, key.key()) + 1).max(order.layout.partition_len());
            }
        }
        let classifier = order.comparator.is_none().then(|| Classifier::new(order, &bounds));
        Splitters { bounds, classifier }
    }

    pub fn ranges(&self) -> usize {
        self.bounds.len() + 1
    }

    /// Reorders the chunk's frames by range, keeping their order within each. Returns the records
    /// in each range.
    pub fn distribute(
        &self,
        order: &Order<'_>,
        chunk: &mut Chunk,
        range_of_frame: &mut Vec<u16>,
        spares: &Spares,
    ) -> Result<impl Iterator<Item = u64>> {
        // Taken at once, it is the one that this thread has just put back, and so in its cache.
        let mut spare = spares.buffers.lock().pop().filter(|it| it.len() == chunk.capacity());
        // Each is a count of records above a count of bytes, so that one addition makes both.
        let mut sizes = vec![0_u64; self.ranges()];
        range_of_frame.clear();
        chunk.settle_stride();
        let records = chunk.frames(chunk.all());
        let mut found = |records: &[Record<'_>], ranges: &[u32]| {
            count(records, ranges, &mut sizes);
            range_of_frame.extend(ranges.iter().map(|&range| range as u16));
        };
        if let Some(classifier) = &self.classifier {
            classifier.classify(records, found);
        } else if let Some(comparator) = &order.comparator {
            let search = Search { indivisible: order.indivisible, bounds: &self.bounds, records };
            comparator.classify(search, &mut found);
        }

        // The slices of a range would otherwise lie at one offset in every chunk, and so compete
        // for a few sets of the cache.
        let is_in_order = range_of_frame.is_sorted();
        let first = if is_in_order { 0 } else { fastrand::usize(..self.ranges()) };
        let (mut starts, mut end) = (vec![0; self.ranges() + 1], 0);
        for range in (first..self.ranges()).chain(0..first) {
            starts[range] = end;
            end += sizes[range] as u32;
        }
        starts[self.ranges()] = starts[0];

        if !is_in_order {
            let mut target = spare.map_or_else(|| spares.slabs.buffer(chunk.capacity()), Ok)?;
            scatter(chunk, range_of_frame, &mut starts.clone(), &mut target);
            spare = Some(std::mem::replace(&mut chunk.bytes, target));
        }
        spares.buffers.lock().extend(spare);
        chunk.range_starts = starts;
        chunk.last_range = first.checked_sub(1).unwrap_or(self.ranges() - 1);
        Ok(sizes.into_iter().map(|size| size >> 32))
    }
}

#[inline(never)]
fn count(records: &[Record<'_>], ranges: &[u32], sizes: &mut [u64]) {
    for (record, &range) in records.iter().zip(ranges) {
        sizes[range as usize] += (1 << 32) + record.frame().len() as u64;
    }
}

#[inline(never)]
fn scatter(chunk: &Chunk, range_of_frame: &[u16], next: &mut [u32], target: &mut [u8]) {
    let mut frames = chunk.frames(chunk.all());
    for &range in range_of_frame {
        let frame = frames.take_frame();
        let at = &mut next[usize::from(range)];
        let start = *at as usize;
        *at += frame.len() as u32;
        copy_frame(frame, &mut target[start..start + frame.len()]);
    }
}

/// Copies short frames as two overlapping words, where a call to `memcpy` would dominate.
#[inline(always)]
fn copy_frame(from: &[u8], to: &mut [u8]) {
    #[inline(always)]
    fn ends<const N: usize>(from: &[u8], to: &mut [u8]) -> Option<()> {
        let (first, last) = (*from.first_chunk::<N>()?, *from.last_chunk::<N>()?);
        *to.first_chunk_mut()? = first;
        *to.last_chunk_mut()? = last;
        Some(())
    }
    let copied = match from.len() {
        ..=16 => ends::<8>(from, to),
        17..=32 => ends::<16>(from, to),
        33..=64 => ends::<32>(from, to),
        _ => None,
    };
    if copied.is_none() {
        to.copy_from_slice(from);
    }
}
