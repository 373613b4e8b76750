//! Merges sorted runs one key range at a time.
//!
//! Blocks are opened in the order of their first keys until a range is large enough, and the next
//! first key bounds it. The range is those blocks plus each run's last block from before, trimmed
//! to the bounds. So a range has a known size whatever the keys are, any thread can take it, and
//! the sort that orders a range in memory also merges this one.
//!
//! ```text
//! run 0  [a . . f][g . . . m][n . .
//! run 1  [b . . . . h][i . . . . p][q . .        the range from g up to n reads four blocks
//!                  ^g           ^n
//! ```

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::{Arc, OnceLock};

use mr_io::{Error, ErrorKind, Result};
use parking_lot::Mutex;

use super::files::Block;
use super::index::{IndexCursor, Reading, Run, RunBlock, segment_bits};
use super::live::Supplier;
use crate::memory::{PagedVec, Pages};
use crate::shuffle::entries::{Entry, Filling, Origins};
use crate::shuffle::frame::{Frames, PADDING};
use crate::shuffle::order::Order;
use crate::shuffle::range::{Bound, Bounds, Edge};
use crate::store::block;

pub(in crate::shuffle) struct Merge {
    /// In the order in which they were spilled.
    pub runs: Vec<Run>,
    /// The segments of all runs, in input order.
    pub segments: Vec<usize>,
    /// For each run, the positions of its own segments among those.
    positions: Vec<Vec<u32>>,
    /// Whether runs in turn have their segments in order, so that ties need no reordering.
    is_in_input_order: bool,
    /// A range ends at the first group boundary past this cost.
    wanted_cost: usize,
    /// It ends anywhere rather than pass this one.
    max_cost: usize,
}

/// Equal keys are in input order: by their segment's position, and then by their run.
type Tie = (u32, usize);

/// Where a range's records are, and where the next range starts.
pub(in crate::shuffle) struct MergeSpan {
    runs: Vec<RunSpan>,
    /// Run by run, and in order within each.
    blocks: Vec<(usize, RunBlock)>,
    /// For each run, the first block that no range has opened yet.
    next: Mutex<Vec<Option<IndexCursor>>>,
    lower: Arc<Cut>,
    upper: Arc<Cut>,
}

#[derive(Default)]
struct RunSpan {
    /// Its first block was also read by the range before, so it may hold records below this one.
    is_carried: bool,
    last: Option<RunBlock>,
    /// The number of records in the blocks before its first, and up to the end of its last.
    ranks: std::ops::Range<u64>,
}

impl MergeSpan {
    /// Once the next range was planned for the last time. A live run keeps all that it can reach.
    pub fn forget_next(&self) {
        self.next.lock().clear();
    }
}

/// How a bound divides the runs. The ranges on both sides share it, so that each record goes to
/// exactly one of them even if user code orders the keys inconsistently.
#[derive(Default)]
struct Cut {
    /// Where the bound falls among equal keys.
    tie: Tie,
    /// For each run, the records of the divided block that lie below, once a range has counted.
    below: Vec<OnceLock<usize>>,
}

impl Cut {
    /// Whether the last block that was opened in `run` may reach past the bound.
    fn divides(&self, bound: &Bound, run: usize, last: &Block) -> bool {
        last.records > 1 && (bound.edge == Edge::Group || run != self.tie.1)
    }

    /// `segments` are those of the block's records, or none if they have `only` one.
    fn count_below(
        &self,
        order: &Order<'_>,
        bound: &Bound,
        run: usize,
        (block, segments, only): (&[Entry<'_>], &[u32], u32),
    ) -> usize {
        let below =
            |edge| block.partition_point(|it| order.is_below(it.record, bound.record.get(), edge));
        *self.below[run].get_or_init(|| {
            let least = below(bound.edge);
            let most = if bound.edge == Edge::Before { below(Edge::After) } else { least };
            let is_earlier =
                |&index: &usize| (segments.get(index).copied().unwrap_or(only), run) < self.tie;
            least + (least..most).take_while(is_earlier).count()
        })
    }
}

/// A run's next block in the queue. The least key is the greatest `Head`.
struct Head<'o> {
    order: &'o Order<'o>,
    /// Eight bytes of a raw key, which settle most comparisons.
    word: u64,
    tie: Tie,
    entry: IndexCursor,
}

impl Ord for Head<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let by_key = || self.order.compare(other.entry.key(), self.entry.key());
        other.word.cmp(&self.word).then_with(|| by_key().then(other.tie.cmp(&self.tie)))
    }
}

impl PartialOrd for Head<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Head<'_> {}

impl Merge {
    pub fn new(runs: Vec<Run>, wanted_cost: usize, max_cost: usize) -> Self {
        let mut segments: Vec<_> = runs.iter().flat_map(|run| &run.segments).copied().collect();
        segments.sort_unstable();
        segments.dedup();
        let position = |own: &usize| segments.partition_point(|segment| segment < own) as u32;
        let positions: Vec<Vec<_>> =
            runs.iter().map(|run| run.segments.iter().map(position).collect()).collect();
        let is_in_input_order =
            positions.iter().all(|own| own.len() <= 1) && positions.iter().flatten().is_sorted();
        Merge { runs, segments, positions, is_in_input_order, wanted_cost, max_cost }
    }

    /// The range that follows `previous`, or the first one.
    pub fn range_after(
        &self,
        reading: Reading<'_, '_>,
        previous: Option<(&Bounds, &MergeSpan)>,
    ) -> Result<Option<(Bounds, MergeSpan)>> {
        let Some((bounds, previous)) = previous else {
            let start = |run: &Run| Ok((RunSpan::default(), run.entry_after(reading, None)?));
            let (runs, next) = self.runs.iter().map(start).collect::<Result<_>>()?;
            return self.plan(reading, None, Arc::default(), (runs, next)).map(Some);
        };
        let Some(lower) = &bounds.upper else { return Ok(None) };
        let resume = |(run, span): (usize, &RunSpan)| {
            let last =
                span.last.clone().filter(|last| previous.upper.divides(lower, run, &last.block));
            let carried = last.as_ref().map_or(0, |last| last.block.records.into());
            RunSpan {
                is_carried: last.is_some(),
                last,
                ranks: span.ranks.end - carried..span.ranks.end,
            }
        };
        let (runs, next) =
            (previous.runs.iter().enumerate().map(resume).collect(), previous.next.lock().clone());
        assert_eq!(next.len(), self.runs.len(), "a range that is planned from knows its next");
        self.plan(reading, Some(lower.clone()), Arc::clone(&previous.upper), (runs, next)).map(Some)
    }

    /// Maps about as much of each sorted file as a range has taken, and some more to get ahead.
    pub fn map_ahead(&self, supplier: &dyn Supplier, span: &MergeSpan) {
        let mut taken = vec![0; self.runs.len()];
        span.blocks.iter().for_each(|(run, it)| taken[*run] += it.block.size as usize);
        for (live, taken) in
            self.runs.iter().zip(taken).filter_map(|(run, taken)| Some((run.live.as_ref()?, taken)))
        {
            let mut wanted = 2 * taken;
            while wanted > 0
                && let Some(size) = live.map_ahead(supplier)
            {
                wanted = wanted.saturating_sub(size.max(taken / 8 + 1));
            }
        }
    }

    fn plan(
        &self,
        reading @ (order, _): Reading<'_, '_>,
        lower: Option<Bound>,
        lower_cut: Arc<Cut>,
        (mut runs, mut next): (Vec<RunSpan>, Vec<Option<IndexCursor>>),
    ) -> Result<(Bounds, MergeSpan)> {
        let head = |run: usize, entry: IndexCursor| {
            let word = if order.comparator.is_none() { entry.key().word(0) } else { 0 };
            let tie = (self.positions[run][usize::from(entry.block().segment)], run);
            Head { order, word, tie, entry }
        };
        let heads =
            next.iter_mut().enumerate().filter_map(|(run, next)| Some(head(run, next.take()?)));
        let mut heads: BinaryHeap<Head<'_>> = heads.collect();
        let mut blocks: Vec<_> = runs
            .iter()
            .enumerate()
            .filter_map(|(run, span)| Some((run, span.last.clone()?)))
            .collect();
        let mut cost: usize = blocks.iter().map(|(_, it)| it.block.cost()).sum();
        let (mut opened, mut upper, mut upper_tie) = (None::<IndexCursor>, None, Tie::default());
        while let Some(Head { tie, entry, .. }) = heads.peek() {
            let (run, block) = (tie.1, entry.block());
            let is_full = cost + block.cost() > self.max_cost;
            if let Some(opened) = opened.filter(|_| is_full || cost >= self.wanted_cost) {
                let parts_groups = order.compare_groups(opened.key(), entry.key()).is_ne();
                if parts_groups || is_full {
                    let edge = if parts_groups { Edge::Group } else { Edge::Before };
                    (upper, upper_tie) = (Some(order.bound(entry.key(), edge)), *tie);
                    break;
                }
            }
            cost += block.cost();
            blocks.push((run, entry.run_block()));
            runs[run].last = Some(entry.run_block());
            runs[run].ranks.end += u64::from(block.records);
            opened = Some(entry.clone());
            match self.runs[run].entry_after(reading, opened.clone())? {
                Some(next) => heads
                    .peek_mut()
                    .into_iter()
                    .zip([next])
                    .for_each(|(mut first, next)| *first = head(run, next)),
                None => _ = heads.pop(),
            }
        }
        heads.into_iter().for_each(|Head { tie, entry, .. }| next[tie.1] = Some(entry));
        let upper_cut = Arc::new(Cut { tie: upper_tie, below: vec![OnceLock::new(); runs.len()] });
        Ok((
            order.bounds(lower, upper),
            MergeSpan { runs, blocks, next: next.into(), lower: lower_cut, upper: upper_cut },
        ))
    }

    /// Appends the range's records, with equal keys in input order. Returns the rank of the least.
    pub fn gather<S>(
        &self,
        order: &Order<'_>,
        (bounds, span): (&Bounds, &MergeSpan),
        Filling { buffer, entries, scratch, .. }: &mut Filling<'_, '_, S>,
        origins: Option<&mut Origins>,
    ) -> Result<u64> {
        let mut blocks: Vec<_> = span.blocks.iter().map(|(run, block)| (*run, block)).collect();
        blocks.sort_by_key(|&(run, _)| run);
        let has_segments =
            self.segments.len() > 1 && (!self.is_in_input_order || origins.is_some());
        let bytes = self.read(&blocks, buffer.take().expect("a range is gathered once"))?;
        let (mut segments, mut start, depth) = (PagedVec::new_in(Pages), 0, bounds.depth());
        let mut rank = span.runs.iter().map(|run| run.ranks.start).sum();
        for of_run in blocks.chunk_by(|a, b| a.0 == b.0) {
            for (index, &(run, RunBlock { block, held })) in of_run.iter().enumerate() {
                let (end, first) = (start + block.size as usize, entries.len());
                if held.is_none() {
                    self.runs[run].files.verify(block, &bytes[start..end])?;
                }
                let (positions, records) = (&self.positions[run], block.records as usize);
                let bits = segment_bits(positions.len());
                let tags = end - (records * bits).div_ceil(8);
                let frames = Frames::new(bytes, start + block::HEADER..tags);
                frames.map_into(entries, |record| Entry { word: record.word(depth), record });
                if has_segments {
                    let tags = &bytes[tags..];
                    segments.resize(first + records, 0);
                    for (segment, bit) in
                        segments[first..].iter_mut().zip((0..).map(|it| it * bits))
                    {
                        let word =
                            tags[bit / 8..].first_chunk().map_or(0, |&it| u32::from_le_bytes(it));
                        *segment = positions[(word >> (bit % 8)) as usize & ((1 << bits) - 1)];
                    }
                }
                let own =
                    (&entries[first..], segments.get(first..).unwrap_or_default(), positions[0]);
                let lower =
                    bounds.lower.as_ref().filter(|_| index == 0 && span.runs[run].is_carried);
                let upper = bounds.upper.as_ref().filter(|upper| {
                    index + 1 == of_run.len() && span.upper.divides(upper, run, block)
                });
                let from = lower.map_or(0, |bound| span.lower.count_below(order, bound, run, own));
                let to =
                    upper.map_or(records, |bound| span.upper.count_below(order, bound, run, own));
                if to < from {
                    return Err(inconsistent_order());
                }
                keep(entries, first, from..to);
                keep(&mut segments, first, from..to);
                rank += from as u64;
                start = end;
            }
        }
        if has_segments {
            if let Some(origins) = origins {
                origins.extend(
                    entries.iter().map(|entry| entry.record.frame()).zip(segments.iter().copied()),
                );
            }
            order_by_segment(entries, scratch, &segments, self.segments.len());
        }
        Ok(rank)
    }

    /// Reads blocks one after the other.
    fn read<'a>(
        &self,
        blocks: &[(usize, &RunBlock)],
        buffer: &'a mut PagedVec<u8>,
    ) -> Result<&'a [u8]> {
        let size_of = |blocks: &[(usize, &RunBlock)]| {
            blocks.iter().map(|(_, it)| it.block.size as usize).sum::<usize>()
        };
        let needed = size_of(blocks) + PADDING;
        if !(needed..4 * needed).contains(&buffer.len()) {
            *buffer = PagedVec::new_in(Pages);
            buffer.resize(needed + (needed / 8).min(1 << 20), 0);
        }
        let mut rest = &mut buffer[..];
        for together in blocks.chunk_by(|(_, a), (_, b)| a.held.is_none() && b.held.is_none()) {
            let out = rest.split_off_mut(..size_of(together)).expect("they were counted");
            match together[0] {
                (_, RunBlock { block, held: Some(held) }) => held.copy(block, out),
                // All runs of a shuffle are in the same files.
                (run, _) => self.runs[run]
                    .files
                    .read(&Vec::from_iter(together.iter().map(|(_, it)| it.block)), out)?,
            }
        }
        Ok(buffer)
    }
}

/// Of the items from `first` on, if there are any, keeps those at the positions `kept`.
fn keep<T>(items: &mut PagedVec<T>, first: usize, kept: std::ops::Range<usize>) {
    if items.len() > first {
        items.truncate(first + kept.end);
        items.drain(first..first + kept.start);
    }
}

/// A stable counting sort.
fn order_by_segment<'a>(
    entries: &mut PagedVec<Entry<'a>>,
    scratch: &mut PagedVec<Entry<'a>>,
    segments: &[u32],
    count: usize,
) {
    let Some(&any) = entries.first() else { return };
    let (mut next, mut total) = (vec![0; count], 0);
    segments.iter().for_each(|&segment| next[segment as usize] += 1);
    next.iter_mut().for_each(|next| total += std::mem::replace(next, total));
    scratch.resize(entries.len(), any);
    for (entry, &segment) in entries.iter().zip(segments) {
        scratch[next[segment as usize]] = *entry;
        next[segment as usize] += 1;
    }
    std::mem::swap(entries, scratch);
}

#[cold]
fn inconsistent_order() -> Error {
    let message = "the keys have no consistent order: check the job's comparator, or the key's \
                   hand-written `SortKey`";
    Error::new(ErrorKind::UserCode, message)
}
