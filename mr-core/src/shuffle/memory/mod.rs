//! A load of records that fits in memory, cut into key ranges.

mod chunk;
mod classifier;
mod splitters;

pub(super) use chunk::Chunk;
pub(super) use splitters::{SAMPLES_PER_RANGE, Splitters, Workspace};

use super::bound::{Bound, Edge, Shared};
use super::frame::{Entry, Frames};
use super::order::Order;
use super::sorted::{ENTRY_COST, Range, Span};
use crate::prefetch::prefetch;

/// Chunks in input order, each distributed by the same bounds.
pub(super) struct Load {
    pub chunks: Vec<Chunk>,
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

/// One range of a [`Load`], or a part of one.
pub(super) struct LoadSpan {
    range: usize,
    start: Place,
    /// Where the next part starts, and its rank.
    end: Option<(Place, u64)>,
    rank: u64,
}

impl Load {
    pub fn new(chunks: Vec<Chunk>, splitters: Splitters, counts: &[u64], part_cost: usize) -> Self {
        let ranks = (0..splitters.ranges())
            .scan(0, |total, range| {
                let count = counts.get(range).copied().unwrap_or(0);
                Some(std::mem::replace(total, *total + count))
            })
            .collect();
        Load { chunks, bounds: splitters.bounds, ranks, part_cost }
    }

    pub fn is_one_range(&self) -> bool {
        self.bounds.is_empty()
    }

    pub fn range_after(&self, order: &Order<'_>, previous: Option<&LoadSpan>) -> Option<Range> {
        let (range, resumed) = match previous {
            None => (0, None),
            Some(&LoadSpan { range, end: Some(end), .. }) => (range, Some(end)),
            Some(previous) => (previous.range + 1, None),
        };
        let (start, rank) = resumed.or(Some((Place::default(), *self.ranks.get(range)?)))?;
        let lower = range.checked_sub(1).map(|below| self.bounds[below].clone());
        let upper = self.bounds.get(range).cloned();
        let shared = Shared::between(order, lower.as_ref(), upper.as_ref());
        let end = match shared {
            Shared::WholeKey => self.end_of_part(range, start, rank),
            Shared::Prefix(_) => None,
        };
        Some(Range {
            lower,
            upper,
            shared,
            span: Span::Memory(LoadSpan { range, start, end, rank }),
        })
    }

    /// The first range of the unit after the one that `span` is in. It reads no records to get there.
    pub fn unit_after(&self, order: &Order<'_>, span: &LoadSpan) -> Option<Range> {
        let inside = self.bounds[span.range..].iter().position(|bound| bound.edge == Edge::Unit)?;
        let last = LoadSpan { range: span.range + inside, end: None, ..*span };
        self.range_after(order, Some(&last))
    }

    /// Appends the span's records in input order, and returns the rank of the least.
    pub fn gather<'a>(
        &'a self,
        span: &LoadSpan,
        depth: usize,
        entries: &mut Vec<Entry<'a>>,
    ) -> u64 {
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
