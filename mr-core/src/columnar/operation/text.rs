//! Sorts, deduplicates and joins text. The keys decide as they do for Parquet, and whole rows move.

use std::ops::Range;

use mr_io::{ErrorKind, Result};
use mr_table::output::TableJoin;
use mr_table::plan::{LineInput, RowOrder, TextOperation, TextPlan};

use super::dedup::choose_in;
use super::{Figures, LEFT, PAIR_BYTES, RIGHT, SORT_BYTES};
use crate::columnar::array::{Array, Meaning, NO_ROW, take_words};
use crate::columnar::batch::Batch;
use crate::columnar::bitmap::Bitmap;
use crate::columnar::dedup::{Deleted, renumber};
use crate::columnar::groups::unmark;
use crate::columnar::heap::HeapReader;
use crate::columnar::join::{Matches, Pairs, pairs_in_input_order};
use crate::columnar::merge::{Window, sort_batch};
use crate::columnar::presorted::require_order;
use crate::columnar::table_key::TableKey;
use crate::columnar::text::{HeldRows, Needs, ScannedStretch, TextScan};
use crate::columnar::vector::{Workspace, declined};
use crate::columnar::write_text::{RowOutlet, TextWriter};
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
    let is_integer = |array: &Array| matches!(array.meaning, Meaning::Offset { .. });
    let (columns, later) = (plan.key.typed(arrays.iter().map(is_integer)), width..arrays.len());
    let mut figures = Figures::new(scan.len());
    figures.skipped_lines = scan.skipped_lines;

    let key = TableKey::new(&columns, (0..width).collect());
    let mut batch = Batch::of_arrays(workspace, arrays);
    if key.is_declared_sorted() {
        require_order(workspace, &mut batch, &key, 0, &scan.file_starts())?;
    }
    let steps = Steps { workspace, scan: &scan, key, writer };
    let rows = match &plan.operation {
        TextOperation::Sort => steps.sort(batch, &mut figures),
        TextOperation::Dedup { latest, has_deleted, order } => {
            let mut later: Vec<_> = later.collect();
            let deleted = later.pop_if(|_| *has_deleted);
            steps.dedup(batch, &TableKey::new(latest, later), deleted, *order)
        }
        TextOperation::Join(join, RowOrder::Key) => steps.join_by_key(batch, join, &mut figures),
        TextOperation::Join(join, RowOrder::Input) => steps.join_in_input_order(batch, join),
    }?;
    Ok((figures, rows))
}

fn needs(TextPlan { inputs, operation, .. }: &TextPlan) -> Needs {
    let (held, for_pairs) = match operation {
        TextOperation::Sort => (&inputs[..], 0),
        TextOperation::Dedup { .. } => (&[][..], 0),
        TextOperation::Join(_, RowOrder::Key) => (&inputs[..], PAIR_BYTES),
        TextOperation::Join(_, RowOrder::Input) => (&inputs[..LEFT], PAIR_BYTES),
    };
    let size: u64 = held.iter().map(LineInput::size).sum();
    // Blocks are rounded up.
    let once = usize::try_from(size + size / 8).unwrap_or(usize::MAX);
    Needs { for_each_row: SORT_BYTES + for_pairs, once }
}

impl<'s> Steps<'s, '_> {
    fn sort(self, batch: Batch<'s>, figures: &mut Figures) -> Result<usize> {
        let Window { sorted, .. } = self.sorted(batch, 0, figures)?;
        let (selection, held) = (unmark(self.workspace, sorted)?, self.scan.hold(0, None)?);
        self.write_held(&held, &selection.rows)
    }

    fn sorted(
        &self,
        mut batch: Batch<'s>,
        held_rows: usize,
        figures: &mut Figures,
    ) -> Result<Window<'s>> {
        let sorted = sort_batch(self.workspace, &mut batch, &self.key)?;
        let window = Window { batch, open_from: sorted.len(), sorted, held_rows, is_last: true };
        figures.add(self.workspace, &self.key, &window).map(|()| window)
    }

    fn dedup(
        self,
        batch: Batch,
        latest: &TableKey,
        deleted: Option<usize>,
        order: RowOrder,
    ) -> Result<usize> {
        let (workspace, scan) = (self.workspace, self.scan);
        let mut chosen = choose_in(workspace, &batch, &self.key, latest)?;
        if let Some(column) = deleted {
            chosen = Deleted::new(workspace, batch.get(&[column])[0], None)?
                .filter(workspace, chosen)?;
        }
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
        let (morsels, heap) = (self.morsels(rows.len()), held.heap.reader());
        self.writer.write(&morsels, |(), morsel, out| {
            let mut views = [0; AT_ONCE];
            rows[morsel.clone()].chunks(AT_ONCE).try_for_each(|rows| {
                heap.rows(look_up(held, rows, &mut views)).try_for_each(|row| out.put(row))
            })
        })
    }

    /// Cuts the `rows` of the output into ranges of about one piece.
    fn morsels(&self, rows: usize) -> Vec<Range<usize>> {
        let size: usize = self.scan.stretches.iter().map(ScannedStretch::size).sum();
        let piece = self.workspace.runtime.budget.write_size() / 8 * 7;
        let step = (piece * self.scan.len() / size.max(1)).max(1);
        (0..rows).step_by(step).map(|start| start..rows.min(start + step)).collect()
    }

    fn join_by_key(
        self,
        batch: Batch<'s>,
        join: &TableJoin,
        figures: &mut Figures,
    ) -> Result<usize> {
        let (workspace, right_rows) = (self.workspace, self.scan.rows_of(RIGHT));
        let Pairs { left, right } = {
            let Window { batch, sorted, .. } = self.sorted(batch, right_rows, figures)?;
            let (keys, right_rows) = (&batch.get(&self.key.numbers), right_rows as u32);
            let matches =
                Matches { workspace, kind: join.kind(), keys, sorted: &sorted, right_rows };
            matches.in_key_order(sorted.len())?
        };
        let (rights, lefts) = (self.scan.hold(RIGHT, None)?, self.scan.hold(LEFT, None)?);
        let (morsels, heap) = (self.morsels(left.rows.len()), lefts.heap.reader());
        let joiner = Joiner { join, rights: &rights, heap: rights.heap.reader() };
        self.writer.write(&morsels, |(), morsel, out| {
            let (mut views, right_rows) =
                ([0; AT_ONCE], right.rows[morsel.clone()].chunks(AT_ONCE));
            for (rows, right_rows) in left.rows[morsel.clone()].chunks(AT_ONCE).zip(right_rows) {
                let found = heap.rows(look_up(&lefts, rows, &mut views)).zip(rows);
                joiner.write(
                    found.map(|(bytes, &row)| (row != NO_ROW).then_some(bytes)),
                    right_rows,
                    out,
                )?;
            }
            Ok(())
        })
    }

    /// The left's rows are never held: each stretch is a morsel.
    fn join_in_input_order(self, batch: Batch, join: &TableJoin) -> Result<usize> {
        let (workspace, scan, right_rows) = (self.workspace, self.scan, self.scan.rows_of(RIGHT));
        let Pairs { left, right } = {
            let keys = batch.get(&self.key.numbers);
            let key = self.key.of(workspace, &keys)?;
            pairs_in_input_order(workspace, join.kind(), &keys, &key, right_rows)?
        };
        drop(batch);
        let (rights, morsels) = (scan.hold(RIGHT, None)?, self.by_stretch(&left.rows));
        let joiner = Joiner { join, rights: &rights, heap: rights.heap.reader() };
        self.writer.write(&morsels, |buffer, (stretch, pairs), out| {
            let bytes = stretch.map(|stretch| stretch.load(workspace, buffer)).transpose()?;
            let bytes_of = |&row: &u32| Some(&bytes?[(*stretch)?.span(right_rows + row as usize)]);
            let mut sides = left.rows[pairs.clone()]
                .chunks(AT_ONCE)
                .zip(right.rows[pairs.clone()].chunks(AT_ONCE));
            sides.try_for_each(|(lefts, rights)| {
                joiner.write(lefts.iter().map(bytes_of), rights, out)
            })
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
    take_words(&held.views, rows, views);
    &views[..rows.len()]
}

/// Puts left rows beside right ones.
struct Joiner<'j> {
    join: &'j TableJoin,
    rights: &'j HeldRows,
    heap: HeapReader<'j>,
}

impl Joiner<'_> {
    #[inline(always)]
    fn write<'l>(
        &self,
        lefts: impl Iterator<Item = Option<&'l [u8]>>,
        right_rows: &[u32],
        out: &mut RowOutlet,
    ) -> Result<()> {
        let mut views = [0; AT_ONCE];
        let rights = self.heap.rows(look_up(self.rights, right_rows, &mut views));
        for (left, (right, &row)) in lefts.zip(rights.zip(right_rows)) {
            let right = (row != NO_ROW).then_some(right);
            out.put_with(
                #[inline(always)]
                |piece| self.join.write_line(left, right, piece),
            )?;
        }
        Ok(())
    }
}
