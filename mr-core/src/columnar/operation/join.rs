//! Joins two tables, which are scanned as one: the right's rows, and then the left's.

use std::ops::Range;

use mr_io::Result;
use mr_table::output::JoinKind;
use mr_table::plan::{Join, RowOrder};
use mr_table::table::Column;

use super::{Figures, LEFT, PAIR_BYTES, RIGHT, SORT_BYTES};
use crate::columnar::array::{Array, NO_ROW, Selection};
use crate::columnar::batch::{Batch, distinct};
use crate::columnar::join::{Matches, Pairs, pairs_in_input_order};
use crate::columnar::merge::{Window, for_each_window};
use crate::columnar::presorted::check_declared;
use crate::columnar::scan::{BatchShape, Scan};
use crate::columnar::table_key::TableKey;
use crate::columnar::vector::{BLOCK, Workspace, declined};
use crate::columnar::write::Writer;

/// The right is read again with each batch of the left, so it may take only this part of one.
const RIGHT_SHARE: usize = 3;

struct Steps<'s> {
    scan: &'s Scan<'s>,
    key: &'s TableKey<'s>,
    kind: JoinKind,
    written: Written,
}

/// The output's columns, and the same by the rows that they have.
#[derive(Default)]
struct Written {
    all: Vec<usize>,
    left: Vec<usize>,
    right: Vec<usize>,
    both: Vec<usize>,
}

pub(super) fn run(operation: &Join, input_size: u64, writer: &mut Writer) -> Result<Figures> {
    let Join { inputs: [left, right], keys: [left_key, right_key], kind, order, .. } = operation;
    let mut scan = Scan::open(writer.workspace, &[right, left], input_size)?;
    let key = &TableKey::add_to(&mut scan, left_key, &[right_key, left_key])?;
    let written = Written::add_to(&mut scan, operation, &key.numbers)?;
    check_declared(&scan, 2, key)?;
    let steps = Steps { scan: &scan, key, kind: *kind, written };

    let Written { all, left, right, both } = &steps.written;
    let with_keys =
        |columns: &[&[usize]]| distinct(&[&columns.concat()[..], &key.numbers].concat());
    let shape =
        |columns| BatchShape { columns, wanted: None, row_overhead: SORT_BYTES, kept_free: 0 };
    let [of_right, of_left, of_all] =
        [with_keys(&[right, both]), with_keys(&[left, both]), with_keys(&[all])];
    let whole = BatchShape {
        // Each left row is likely to get the cells of a right one.
        row_overhead: SORT_BYTES + PAIR_BYTES + scan.width_of(right),
        kept_free: writer.memory(scan.largest_share(all)),
        ..shape(&of_all)
    };
    let mut figures = Figures::new(scan.rows().len());
    match order {
        RowOrder::Input => steps.write_in_input_order(whole, writer)?,
        RowOrder::Key => {
            for_each_window(&scan, key, &[shape(&of_right), shape(&of_left)], &whole, |window| {
                figures.add(scan.workspace, key, &window)?;
                steps.write_window(window, writer)
            })?;
        }
    }
    Ok(figures)
}

impl Written {
    fn add_to(
        scan: &mut Scan,
        Join { keys, kind, sources, .. }: &Join,
        numbers: &[usize],
    ) -> Result<Self> {
        let mut written = Written::default();
        for [ours, theirs] in sources {
            // A key's column is loaded anyway. With a left row in each pair, it gives the left's cells.
            let paired = |ours: &Column| {
                let mut pairs = keys[0].iter().zip(keys[1].iter());
                let pair = pairs.find(|(key, _)| key.name == ours.name && key.ty == ours.ty);
                pair.map(|(_, theirs)| theirs).filter(|_| *kind != JoinKind::Full)
            };
            let (ours, theirs) =
                (ours.as_ref(), theirs.as_ref().or_else(|| paired(ours.as_ref()?)));
            let number = scan.written_column(&[theirs, ours], numbers)?;
            written.all.push(number);
            match (ours, theirs) {
                (Some(_), Some(_)) => written.both.push(number),
                (Some(_), None) => written.left.push(number),
                (None, _) => written.right.push(number),
            }
        }
        Ok(written)
    }
}

impl Steps<'_> {
    fn write_window(&self, window: Window, writer: &mut Writer) -> Result<()> {
        let Window { batch, sorted, open_from, held_rows, is_last } = window;
        let matches = Matches {
            workspace: self.scan.workspace,
            kind: self.kind,
            keys: &batch.get(&self.key.numbers),
            sorted: &sorted,
            right_rows: held_rows as u32,
        };
        let pairs = matches.in_key_order(open_from)?;
        drop(sorted);
        writer.append(self.take(batch, pairs, held_rows)?, is_last)
    }

    fn write_in_input_order(&self, mut shape: BatchShape, writer: &mut Writer) -> Result<()> {
        let scan = self.scan;
        let (workspace, rights, lefts) = (scan.workspace, scan.rows_of(RIGHT), scan.rows_of(LEFT));
        let join = |part: Range<usize>| {
            let (is_whole, is_last) = (part == lefts, part.end == lefts.end);
            let mut batch = Batch::new(scan, &[rights.clone(), part], None);
            match is_whole {
                true => self.key.load_whole(workspace, &mut batch)?,
                false => batch.load(&self.key.numbers)?,
            }
            let keys = batch.get(&self.key.numbers);
            let key = self.key.of(workspace, &keys)?;
            let pairs = pairs_in_input_order(workspace, self.kind, &keys, &key, rights.len())?;
            drop(key);
            Ok((self.take(batch, pairs, rights.len())?, is_last))
        };
        if scan.fits(&shape) {
            let (arrays, _) = join(lefts.clone())?;
            scan.advance(scan.rows());
            return writer.append(arrays, true);
        }
        let right_size = scan.memory_of(&shape, rights.clone());
        if self.kind == JoinKind::Full || right_size > scan.batch_size(&shape)? / RIGHT_SHARE {
            return Err(declined("the right table does not fit"));
        }
        shape.kept_free += right_size;
        scan.advance(rights.clone());
        scan.for_each_batch(&shape, lefts.clone(), join, |(arrays, is_last)| {
            writer.append(arrays, is_last)
        })
    }

    /// The output's columns for these pairs.
    fn take(&self, mut batch: Batch, pairs: Pairs, right_rows: usize) -> Result<Vec<Array>> {
        let Written { all, left, right, both } = &self.written;
        batch.retain(all);
        if !both.is_empty() {
            batch.select(both, &either_side(self.scan.workspace, &pairs, right_rows)?)?;
        }
        let Pairs { left: left_rows, right: right_rows } = pairs;
        batch.select(right, &right_rows)?;
        drop(right_rows);
        batch.select(left, &left_rows)?;
        batch.remove(all)
    }
}

/// Among the right's rows and then the left's: each pair's left row, or else its right one.
fn either_side(workspace: &Workspace, pairs: &Pairs, right_rows: usize) -> Result<Selection> {
    let mut rows = workspace.vector(pairs.left.rows.len())?;
    let sides = pairs.left.rows.chunks(BLOCK).zip(pairs.right.rows.chunks(BLOCK));
    workspace.for_each(rows.chunks_mut(BLOCK).zip(sides), |(rows, (lefts, rights))| {
        for (row, (&left, &right)) in rows.iter_mut().zip(lefts.iter().zip(rights)) {
            *row = if left == NO_ROW { right } else { right_rows as u32 + left };
        }
        Ok(())
    })?;
    Ok(Selection { rows, has_gaps: false })
}
