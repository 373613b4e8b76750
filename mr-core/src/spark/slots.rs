//! Shares sorted records among the reduce tasks.

use std::ops::Range;

use mr_io::Result;
use mr_io::output::Layout;

use super::frames::Outbox;
use super::wire::Slots;
use crate::exec::{Execution, Program, Settings};
use crate::runtime::{CombinerUse, Runtime};
use crate::shuffle::{Edge, OwnedRecord, Record, Sorted};

/// Each map sends each slot at least one frame.
const MAX_SLOTS: usize = 1000;
/// The sample that key ranges are cut from: 16 MiB of input.
const SAMPLE_BATCHES: usize = 64;
const FRAME_SIZE: usize = 1 << 20;

impl Slots {
    /// Decides on the driver how the records of `maps` map tasks are shared out.
    pub(super) fn choose(program: &Program<'_>, maps: usize) -> Result<Slots> {
        let Some(kind) = program.phases.reducers() else { return Ok(Slots::default()) };
        let reducers = program.settings.reducers;
        let is_partitioned = reducers > 1 && !kind.total_order;
        let wanted = match reducers {
            // Only neighbouring keys tell where a hand-written group ends.
            _ if !is_partitioned && kind.custom_grouping => 1,
            1 if kind.stateless => maps,
            _ => reducers,
        };
        let count = wanted.min(MAX_SLOTS);
        if is_partitioned || count == 1 {
            return Ok(Slots { count, bounds: Vec::new() });
        }
        let mut sample = (program.plan)()?;
        sample.keep_batches(SAMPLE_BATCHES);
        // What a combiner leaves depends on timing, and the cuts must not.
        let settings = Settings { combiner: CombinerUse::Never, ..program.settings.clone() };
        let context = settings.start(&sample, 0, None)?;
        let (mut bounds, mut seen) = (Vec::new(), 0);
        context.runtime.enter(|| {
            let sorted = program.phases.sort(&Execution::new(&context, &sample, reducers))?;
            sorted.for_each(|record| {
                seen += count as u64;
                while (bounds.len() as u64 + 1) * sorted.records < seen {
                    bounds.push(sorted.order.compared_part(record).to_vec());
                }
                Ok(())
            })
        })?;
        Ok(Slots { count, bounds })
    }

    pub(super) fn partitions(&self, slot: usize, reducers: usize) -> Range<usize> {
        let start = |slot| slot * reducers / self.count;
        start(slot)..start(slot + 1).max(start(slot) + 1)
    }

    /// Whether tasks hand the main output over to the last task, since they share its files.
    pub(super) fn hand_over_output(&self, layout: Layout, reducers: usize) -> bool {
        layout == Layout::FixedNames || self.count > reducers
    }

    /// Sends each slot its records.
    pub(super) fn send(
        &self,
        sorted: &Sorted<'_>,
        reducers: usize,
        runtime: &Runtime,
        outbox: &mut Outbox<'_>,
    ) -> Result<()> {
        let (order, layout) = (&sorted.order, sorted.order.layout);
        let bounds: Vec<_> = self.bounds.iter().map(|key| OwnedRecord::from_front(key)).collect();
        let is_past = |slot: usize, record: Record<'_>| match layout.is_partitioned() {
            true => layout.partition(record) >= self.partitions(slot, reducers).end,
            false => bounds
                .get(slot)
                .is_some_and(|next| !order.is_below(record, next.get(), Edge::Group)),
        };
        let (mut slot, mut records, frame_size) =
            (0, Vec::new(), runtime.budget.scaled(FRAME_SIZE));
        sorted.for_each(|record| {
            if records.len() >= frame_size || is_past(slot, record) {
                runtime.check()?;
                outbox.send(slot, &std::mem::take(&mut records))?;
                while is_past(slot, record) {
                    slot += 1;
                }
            }
            records.extend_from_slice(record.frame());
            Ok(())
        })?;
        outbox.send(slot, &records)
    }
}
