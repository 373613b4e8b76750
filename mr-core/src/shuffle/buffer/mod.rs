//! The sort buffer: records in memory, cut into key ranges.

mod chunk;
mod classifier;
mod splitters;

pub(super) use chunk::Chunk;
pub(super) use splitters::{SAMPLES_PER_RANGE, Spares};

use mr_io::Result;
use parking_lot::Mutex;

use self::splitters::Splitters;
use super::entries::{Entry, Origins};
use super::frame::Frames;
use super::order::Order;
use super::range::{Bound, Bounds, ENTRY_COST, Edge, Shared};
use crate::memory::PagedVec;
use crate::prefetch::prefetch;
use crate::runtime::Runtime;

/// Chunks in input order, each distributed by the same bounds.
pub(super) struct SortBuffer {
    pub chunks: Vec<Chunk>,
    /// The segments of the chunks, each once.
    pub segments: Vec<usize>,
    bounds: Vec<Bound>,
    /// For each range, the number of records in the ranges before it.
    ranks: Vec<u64>,
    /// The range of a hot key is handed out in parts of about this cost.
    part_cost: usize,
}

/// A place in the frames of one range.
#[derive(Clone, Copy, Default)]
struct Place {
    chunk: usize,
    /// Counted from the range's start in that chunk.
    offset: usize,
}

/// One range of a [`SortBuffer`], or a part of one.
pub(super) struct BufferSpan {
    range: usize,
    start: Place,
    /// Where the next part starts, and its rank.
    end: Option<(Place, u64)>,
    rank: u64,
}

impl SortBuffer {
    /// Distributes the chunks, on all threads that can help.
    pub fn new(
        runtime: &Runtime,
        order: &Order<'_>,
        mut chunks: Vec<Chunk>,
        spares: &Spares,
    ) -> Result<Self> {
        chunks.sort_by_key(|chunk| chunk.segment);
        let splitters = Splitters::choose(order, &chunks);
        let counts = Mutex::new(vec![0; splitters.ranges()]);
        runtime.for_each(usize::MAX, chunks.iter_mut(), |scratch, chunk| {
            let found = splitters.distribute(order, chunk, scratch, spares)?;
            counts.lock().iter_mut().zip(found).for_each(|(total, count)| *total += count);
            Ok(())
        })?;
        let (mut ranks, mut total) = (counts.into_inner(), 0);
        ranks.iter_mut().for_each(|rank| total += std::mem::replace(rank, total));
        let segments =
            chunks.chunk_by(|a, b| a.segment == b.segment).map(|it| it[0].segment).collect();
        let (bounds, part_cost) = (splitters.bounds, runtime.budget.range_cost());
        Ok(SortBuffer { chunks, segments, bounds, ranks, part_cost })
    }

    pub fn is_one_range(&self) -> bool {
        self.bounds.is_empty()
    }

    pub fn range_after(
        &self,
        order: &Order<'_>,
        previous: Option<&BufferSpan>,
    ) -> Option<(Bounds, BufferSpan)> {
        let (range, resumed) = match previous {
            None => (0, None),
            Some(&BufferSpan { range, end: Some(end), .. }) => (range, Some(end)),
            Some(previous) => (previous.range + 1, None),
        };
        let (start, rank) = resumed.or(Some((Place::default(), *self.ranks.get(range)?)))?;
        let lower = range.checked_sub(1).map(|below| self.bounds[below].clone());
        let bounds = order.bounds(lower, self.bounds.get(range).cloned());
        let end = match bounds.shared {
            Shared::WholeKey => self.end_of_part(range, start, rank),
            Shared::Prefix(_) => None,
        };
        Some((bounds, BufferSpan { range, start, end, rank }))
    }

    /// The first range of the morsel after the one that `span` is in. It reads no records to get there.
    pub fn morsel_after(
        &self,
        order: &Order<'_>,
        span: &BufferSpan,
    ) -> Option<(Bounds, BufferSpan)> {
        let inside =
            self.bounds[span.range..].iter().position(|bound| bound.edge == Edge::Group)?;
        let last = BufferSpan { range: span.range + inside, end: None, ..*span };
        self.range_after(order, Some(&last))
    }

    /// Appends the span's records in input order, and returns the rank of the least.
    pub fn gather<'a>(
        &'a self,
        span: &BufferSpan,
        depth: usize,
        entries: &mut PagedVec<Entry<'a>>,
        origins: Option<&mut Origins>,
    ) -> u64 {
        if let Some(origins) = origins {
            let position = |own| self.segments.partition_point(|&segment| segment < own) as u32;
            origins.extend(
                self.chunks.iter().map(|chunk| (&chunk.bytes[..], position(chunk.segment))),
            );
        }
        let mut slices =
            self.slices(span.range, span.start, span.end.map(|(end, _)| end)).peekable();
        while let Some((_, frames)) = slices.next() {
            // A slice is too short for the processor's own prefetcher to get ahead of it.
            if let Some((_, next)) = slices.peek() {
                next.remaining().iter().step_by(64).take(128).for_each(|line| prefetch(line));
            }
            frames.map_into(entries, |record| Entry { word: record.word(depth), record });
        }
        span.rank
    }

    fn end_of_part(&self, range: usize, start: Place, mut rank: u64) -> Option<(Place, u64)> {
        let mut cost = 0;
        for (mut place, mut frames) in self.slices(range, start, None) {
            while !frames.remaining().is_empty() {
                if cost >= self.part_cost {
                    return Some((place, rank));
                }
                let len = frames.take_frame().len();
                place.offset += len;
                cost += len + ENTRY_COST;
                rank += 1;
            }
        }
        None
    }

    fn slices(
        &self,
        range: usize,
        start: Place,
        end: Option<Place>,
    ) -> impl Iterator<Item = (Place, Frames<'_>)> {
        let chunks = start.chunk..end.map_or(self.chunks.len(), |end| end.chunk + 1);
        chunks.map(move |index| {
            let chunk = &self.chunks[index];
            let whole = chunk.range(range);
            let offset = if index == start.chunk { start.offset } else { 0 };
            let len = end.filter(|end| end.chunk == index).map_or(whole.len(), |end| end.offset);
            (Place { chunk: index, offset }, chunk.frames(whole.start + offset..whole.start + len))
        })
    }
}
