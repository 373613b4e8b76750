//! Deduplicates and joins text. The keys decide as they do for Parquet, and whole rows move.

use std::ops::Range;

use mr_io::{ErrorKind, Result};
use mr_table::output::TableJoin;
use mr_table::plan::{RowOrder, TextOperation, TextPlan};

use super::dedup::choose_in;
use super::{Figures, LEFT, PAIR_BYTES, RIGHT, SORT_BYTES};
use crate::columnar::array::NO_ROW;
use crate::columnar::bitmap::Bitmap;
use crate::columnar::dedup::renumber;
use crate::columnar::join::{Pairs, pairs_in_input_order};
use crate::columnar::scan::Batch;
use crate::columnar::table_key::TableKey;
use crate::columnar::text::{HeldRows, Needs, ScannedStretch, TextScan};
use crate::columnar::vector::{Workspace, declined};
use crate::columnar::write_text::TextWriter;
use crate::writer::Parts;

/// The rows whose places are looked up together, so that the waits for memory overlap.
const AT_ONCE: usize = 512;

struct Steps<'s, 'w> {
    workspace: &'s Workspace<'s>,
    scan: &'s TextScan<'s>,
    key: TableKey<'s>,
    writer: TextWriter<'w>,
}

/// Writes the file, and gives its rows.
pub(super) fn run(
    workspace: &Workspace,
    plan: &TextPlan,
    parts: &Parts,
) -> Result<(Figures, usize)> {
    let writer = TextWriter::new(workspace, plan.output, parts)?;
    let (scan, arrays) =
        TextScan::read(workspace, &plan.inputs, &needs(plan)).map_err(|error| {
            // Whatever is wrong with a row, the shuffle says it better.
            if error.kind() == ErrorKind::Cancelled { error } else { declined(&error.to_string()) }
        })?;
    let width = plan.key.columns.len();
    let (key, later) = (TableKey::new(&plan.key, (0..width).collect()), width..arrays.len());
    let steps = Steps { workspace, scan: &scan, key, writer };
    let batch = Batch::of_arrays(workspace, arrays);
    let rows = match &plan.operation {
        TextOperation::Dedup(latest, order) => {
            steps.dedup(batch, &TableKey::new(latest, later.collect()), *order)
        }
        TextOperation::Join(join) => steps.join(batch, join),
    }?;
    let mut figures = Figures::new(scan.len());
    figures.skipped_lines = scan.skipped_lines;
    Ok((figures, rows))
}

fn needs(TextPlan { inputs, operation, .. }: &TextPlan) -> Needs {
    if matches!(operation, TextOperation::Dedup(..)) {
        return Needs { for_each_row: SORT_BYTES, once: 0 };
    }
    let size: u64 = inputs[RIGHT].sources().iter().map(|source| source.size()).sum();
    Needs { for_each_row: SORT_BYTES + PAIR_BYTES, once: size.try_into().unwrap_or(usize::MAX) }
}

impl<'s> Steps<'s, '_> {
    fn dedup(self, batch: Batch, latest: &TableKey, order: RowOrder) -> Result<usize> {
        let (workspace, scan) = (self.workspace, self.scan);
        let chosen = choose_in(workspace, &batch, &self.key, latest)?;
        drop(batch);
        let marked = Bitmap::of_rows(workspace, &chosen, scan.len())?;
        if order == RowOrder::Key {
            let held = scan.hold(0, Some(&marked))?;
            return self.write_held(&held, &renumber(workspace, &marked, chosen)?.rows);
        }
        let has_any = |stretch: &&ScannedStretch| marked.count(stretch.rows.clone()) > 0;
        let stretches: Vec<_> = scan.stretches.iter().filter(has_any).collect();
        self.writer.write(&stretches, |buffer, stretch, out| {
            let (bytes, mut written) = (stretch.load(workspace, buffer)?, Ok(()));
            stretch.for_each_span(Some(&marked), |span| {
                if written.is_ok() {
                    written = out.put(&bytes[span]);
                }
            });
            written
        })
    }

    fn write_held(self, held: &HeldRows, rows: &[u32]) -> Result<usize> {
        // Each morsel is about one piece of the output.
        let size: usize = self.scan.stretches.iter().map(ScannedStretch::size).sum();
        let piece = self.workspace.runtime.budget.write_size() / 8 * 7;
        let morsels: Vec<_> = rows.chunks((piece * self.scan.len() / size.max(1)).max(1)).collect();
        let heap = held.heap.reader();
        self.writer.write(&morsels, |(), rows, out| {
            let mut views = [0; AT_ONCE];
            rows.chunks(AT_ONCE).try_for_each(|rows| {
                heap.rows(look_up(held, rows, &mut views)).try_for_each(|row| out.put(row))
            })
        })
    }

    /// The left's rows are never held: each stretch is a morsel.
    fn join(self, batch: Batch, join: &TableJoin) -> Result<usize> {
        let (workspace, scan, right_rows) = (self.workspace, self.scan, self.scan.rows_of(RIGHT));
        let Pairs { left, right } = {
            let keys = batch.get(&self.key.numbers);
            let key = self.key.of(workspace, &keys)?;
            pairs_in_input_order(workspace, join.kind(), &keys, &key, right_rows)?
        };
        drop(batch);
        let held = scan.hold(RIGHT, None)?;
        let heap = held.heap.reader();

        let morsels = self.by_stretch(&left.rows);
        self.writer.write(&morsels, |buffer, (stretch, pairs), out| {
            let bytes = stretch.map(|stretch| stretch.load(workspace, buffer)).transpose()?;
            let (loaded, mut views) = (stretch.zip(bytes), [0; AT_ONCE]);
            let rights = right.rows[pairs.clone()].chunks(AT_ONCE);
            for (lefts, rights) in left.rows[pairs.clone()].chunks(AT_ONCE).zip(rights) {
                let found = heap.rows(look_up(&held, rights, &mut views));
                for ((&left, &right), found) in lefts.iter().zip(rights).zip(found) {
                    let left =
                        loaded.map(|(it, bytes)| &bytes[it.span(right_rows + left as usize)]);
                    let right = (right != NO_ROW).then_some(found);
                    out.put_with(
                        #[inline(always)]
                        |piece| join.write_line(left, right, piece),
                    )?;
                }
            }
            Ok(())
        })
    }

    /// The pairs whose left row is in each stretch, and then those that have none.
    fn by_stretch(&self, lefts: &[u32]) -> Vec<(Option<&'s ScannedStretch>, Range<usize>)> {
        let (scan, right_rows) = (self.scan, self.scan.rows_of(RIGHT));
        let before = |row: usize| lefts.partition_point(|&left| (left as usize) < row - right_rows);
        let stretches = scan.stretches_of(LEFT).iter();
        let with_left = stretches.map(|it| (Some(it), before(it.rows.start)..before(it.rows.end)));
        let all = with_left.chain([(None, before(scan.len())..lefts.len())]);
        all.filter(|(_, pairs)| !pairs.is_empty()).collect()
    }
}

/// The views of up to [`AT_ONCE`] rows. [`NO_ROW`] is empty.
#[inline(always)]
fn look_up<'v>(held: &HeldRows, rows: &[u32], views: &'v mut [u64; AT_ONCE]) -> &'v [u64] {
    let (all, views) = (&held.views[..], &mut views[..rows.len()]);
    for (view, &row) in views.iter_mut().zip(rows) {
        *view = all.get(row as usize).copied().unwrap_or(0);
    }
    views
}
