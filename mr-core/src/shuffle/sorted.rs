//! All of a shuffle's records, as a sequence of key ranges that are sorted on demand.

use std::sync::Arc;

use mr_io::Result;

use super::bound::{Bound, Edge, Shared};
use super::disk::{Merge, MergeSpan};
use super::frame::{Entries, Entry, Filling, Record};
use super::memory::{Load, LoadSpan};
use super::order::Order;
use crate::runtime::Runtime;

/// What a record costs beyond its frame while its range is sorted: an entry, and one of scratch.
pub(super) const ENTRY_COST: usize = 2 * size_of::<Entry<'_>>();

pub(super) enum Storage {
    Memory(Load),
    Disk(Merge),
}

pub(crate) struct Sorted<'j> {
    pub order: Order<'j>,
    pub records: u64,
    pub largest_record: usize,
    pub(super) storage: Arc<Storage>,
}

/// The records from `lower` up to `upper`. `None` is no bound.
pub(super) struct Range {
    pub lower: Option<Bound>,
    pub upper: Option<Bound>,
    pub shared: Shared,
    pub span: Span,
}

/// Where a range's records are, which also tells where the next range starts.
pub(super) enum Span {
    Memory(LoadSpan),
    Disk(MergeSpan),
}

impl Range {
    pub fn ends_unit(&self) -> bool {
        self.upper.as_ref().is_none_or(|bound| bound.edge == Edge::Unit)
    }
}

/// The records of one range, sorted.
#[derive(Default)]
pub(crate) struct Batch {
    pub(super) entries: Entries<Storage>,
    pub(super) range: Option<Arc<Range>>,
    /// The number of records in all ranges before it.
    pub(super) rank: u64,
}

impl Batch {
    #[inline(always)]
    pub fn entries(&self) -> &[Entry<'_>] {
        self.entries.get()
    }
}

impl Sorted<'_> {
    pub(super) fn is_one_range(&self) -> bool {
        matches!(&*self.storage, Storage::Memory(load) if load.is_one_range())
    }

    /// The range that follows `previous`, or the first one.
    pub(super) fn range_after(&self, previous: Option<&Range>) -> Result<Option<Arc<Range>>> {
        let range = match (&*self.storage, previous.map(|range| &range.span)) {
            (Storage::Memory(load), None) => load.range_after(&self.order, None),
            (Storage::Memory(load), Some(Span::Memory(span))) => {
                load.range_after(&self.order, Some(span))
            }
            (Storage::Disk(merge), None) => Some(merge.first_range(&self.order)?),
            (Storage::Disk(merge), Some(Span::Disk(span))) => {
                match previous.and_then(|range| range.upper.clone()) {
                    Some(lower) => Some(merge.range_from(&self.order, lower, span)?),
                    None => None,
                }
            }
            _ => unreachable!("a range is used with the storage that made it"),
        };
        Ok(range.map(Arc::new))
    }

    /// The first range of the unit that follows the one of `range`.
    pub(super) fn unit_after(
        &self,
        range: &Arc<Range>,
        runtime: &Runtime,
    ) -> Result<Option<Arc<Range>>> {
        if let (Storage::Memory(load), Span::Memory(span)) = (&*self.storage, &range.span) {
            return Ok(load.unit_after(&self.order, span).map(Arc::new));
        }
        let mut range = Arc::clone(range);
        loop {
            runtime.check()?;
            match self.range_after(Some(&range))? {
                Some(next) if !range.ends_unit() => range = next,
                next => return Ok(next),
            }
        }
    }

    /// Sorts a range into `batch`, then lets `finish` use the entries' words.
    pub(super) fn load(
        &self,
        range: &Arc<Range>,
        batch: &mut Batch,
        finish: impl FnOnce(&mut [Entry<'_>]),
    ) -> Result<()> {
        let depth = if let Shared::Prefix(depth) = range.shared { depth } else { 0 };
        batch.range = Some(Arc::clone(range));
        batch.rank =
            batch.entries.fill(&self.storage, |Filling { buffer, shared, entries, scratch }| {
                let rank = match (shared, &range.span) {
                    (Storage::Memory(load), Span::Memory(span)) => {
                        load.gather(span, depth, entries)
                    }
                    (Storage::Disk(merge), Span::Disk(span)) => {
                        merge.gather(&self.order, range, span, depth, buffer, entries)?
                    }
                    _ => unreachable!("a range is used with the storage that made it"),
                };
                self.order.sort(entries, scratch, &range.shared);
                finish(entries);
                Ok(rank)
            })?;
        Ok(())
    }

    /// Visits every record in order, on this thread.
    pub fn for_each(&self, mut visit: impl FnMut(Record<'_>) -> Result<()>) -> Result<()> {
        let mut batch = Batch::default();
        while let Some(range) = self.range_after(batch.range.as_deref())? {
            self.load(&range, &mut batch, |_| {})?;
            batch.entries().iter().try_for_each(|entry| visit(entry.record))?;
        }
        Ok(())
    }
}
