//! All of a shuffle's records, as a sequence of key ranges that are sorted on demand.

use std::sync::Arc;

use mr_io::Result;

use super::buffer::{BufferSpan, SortBuffer};
use super::entries::{Entries, Entry, Origins};
use super::frame::Record;
use super::order::Order;
use super::range::{Bounds, Edge};
use super::runs::{Merge, MergeSpan, Supplier};
use crate::memory::Reservation;
use crate::runtime::Runtime;

pub(super) enum Storage {
    Memory(SortBuffer),
    Disk(Merge),
}

pub(crate) struct Sorted<'j> {
    pub order: Order<'j>,
    /// It is `u64::MAX` if sorted files are merged, whose records are not known yet.
    pub records: u64,
    /// What maps those, and their size.
    pub(super) supplier: Option<(Arc<dyn Supplier + 'j>, u64)>,
    /// How many threads can each hold a few ranges, in `_ranges`.
    pub threads: usize,
    pub(super) storage: Arc<Storage>,
    pub(super) _ranges: Option<Reservation>,
}

pub(super) struct Range {
    pub bounds: Bounds,
    span: Span,
}

/// Where a range's records are, which also tells where the next range starts.
enum Span {
    Memory(BufferSpan),
    Disk(MergeSpan),
}

impl Range {
    pub fn ends_morsel(&self) -> bool {
        self.bounds.upper.as_ref().is_none_or(|bound| bound.edge == Edge::Group)
    }
}

/// The records of one range, sorted.
#[derive(Default)]
pub(crate) struct SortedBatch {
    pub(super) entries: Entries<Storage>,
    pub(super) range: Option<Arc<Range>>,
    /// The number of records in all ranges before it.
    pub(super) rank: u64,
}

impl SortedBatch {
    #[inline(always)]
    pub fn entries(&self) -> &[Entry<'_>] {
        self.entries.get()
    }
}

impl Sorted<'_> {
    /// For records that have no comparator, and are all mapped.
    pub fn into_static(self) -> Sorted<'static> {
        let Sorted {
            order: Order { layout, indivisible, .. },
            records,
            threads,
            storage,
            _ranges,
            ..
        } = self;
        let order = Order { layout, indivisible, comparator: None };
        Sorted { order, records, supplier: None, threads, storage, _ranges }
    }

    /// What a phase that reads it counts as its progress: records, or the bytes of sorted files.
    pub fn work(&self) -> u64 {
        self.supplier.as_ref().map_or(self.records, |(_, size)| *size)
    }

    fn supplier(&self) -> Option<&dyn Supplier> {
        self.supplier.as_ref().map(|(supplier, _)| &**supplier as _)
    }

    /// The range that follows `previous`, or the first one.
    pub(super) fn range_after(&self, previous: Option<&Range>) -> Result<Option<Arc<Range>>> {
        let range = match &*self.storage {
            Storage::Memory(buffer) => {
                let next = buffer.range_after(&self.order, previous.map(Range::in_memory));
                next.map(|(bounds, span)| Range { bounds, span: Span::Memory(span) })
            }
            Storage::Disk(merge) => {
                let next = merge
                    .range_after((&self.order, self.supplier()), previous.map(Range::on_disk))?;
                next.map(|(bounds, span)| Range { bounds, span: Span::Disk(span) })
            }
        };
        Ok(range.map(Arc::new))
    }

    pub(super) fn ranges(&self) -> impl Iterator<Item = Result<Arc<Range>>> {
        std::iter::successors(self.range_after(None).transpose(), |previous| {
            self.range_after(Some(previous.as_ref().ok()?)).transpose()
        })
    }

    /// The first range of the morsel that follows the one of `range`.
    pub(super) fn morsel_after(
        &self,
        range: &Arc<Range>,
        runtime: &Runtime,
    ) -> Result<Option<Arc<Range>>> {
        if let Storage::Memory(buffer) = &*self.storage {
            let next = buffer.morsel_after(&self.order, range.in_memory());
            return Ok(
                next.map(|(bounds, span)| Arc::new(Range { bounds, span: Span::Memory(span) }))
            );
        }
        let mut range = Arc::clone(range);
        loop {
            runtime.check()?;
            match self.range_after(Some(&range))? {
                Some(next) if !range.ends_morsel() => range = next,
                next => {
                    range.on_disk().1.forget_next();
                    return Ok(next);
                }
            }
        }
    }

    /// Sorts a range into `batch`, then lets `finish` use the entries' words.
    pub(super) fn load(
        &self,
        range: &Arc<Range>,
        batch: &mut SortedBatch,
        origins: Option<&mut Origins>,
        finish: impl FnOnce(&mut [Entry<'_>]),
    ) -> Result<()> {
        if let (Some(supplier), Storage::Disk(merge)) = (self.supplier(), &*self.storage) {
            merge.map_ahead(supplier, range.on_disk().1);
        }
        batch.range = Some(Arc::clone(range));
        batch.rank = batch.entries.fill(&self.storage, |mut filling| {
            let rank = match filling.shared {
                Storage::Memory(buffer) => {
                    buffer.gather(range.in_memory(), range.bounds.depth(), filling.entries, origins)
                }
                Storage::Disk(merge) => {
                    merge.gather(&self.order, range.on_disk(), &mut filling, origins)?
                }
            };
            self.order.sort(filling.entries, filling.scratch, range.bounds.shared);
            finish(filling.entries);
            Ok(rank)
        })?;
        Ok(())
    }

    /// Visits every record in order, on this thread.
    pub fn for_each(&self, mut visit: impl FnMut(Record<'_>) -> Result<()>) -> Result<()> {
        let mut batch = SortedBatch::default();
        self.ranges().try_for_each(|range| {
            self.load(&range?, &mut batch, None, |_| {})?;
            batch.entries().iter().try_for_each(|entry| visit(entry.record))
        })
    }
}

// A range is used with the storage that made it.
impl Range {
    fn in_memory(&self) -> &BufferSpan {
        let Span::Memory(span) = &self.span else { unreachable!() };
        span
    }

    fn on_disk(&self) -> (&Bounds, &MergeSpan) {
        let Span::Disk(span) = &self.span else { unreachable!() };
        (&self.bounds, span)
    }
}
