//! Chooses a row for each key from a few columns, and then reads only those rows of the others.

use std::ops::Range;

use mr_io::Result;
use mr_table::plan::{Dedup, RowOrder};
use mr_table::table::Type;

use super::sort::{add_written, write_sorted};
use super::{Figures, SORT_BYTES};
use crate::columnar::array::{Array, Meaning, Selection, Words};
use crate::columnar::batch::{Batch, distinct};
use crate::columnar::bitmap::Bitmap;
use crate::columnar::dedup::{Deleted, Version, choose, choose_in_groups, renumber, restore_order};
use crate::columnar::merge::Runs;
use crate::columnar::presorted::check_declared;
use crate::columnar::scan::{BatchShape, Scan};
use crate::columnar::table_key::TableKey;
use crate::columnar::vector::{BLOCK, Vector, Workspace, declined};
use crate::columnar::write::Writer;

/// The type of a row's number in the table.
const ROW_NUMBER: Type = Type::Int { bits: 64, signed: false };

struct Steps<'s> {
    scan: &'s Scan<'s>,
    key: &'s TableKey<'s>,
    latest: &'s TableKey<'s>,
    /// The column of the rows that drop their key, and its width.
    deleted: Option<(usize, Option<usize>)>,
    /// The columns of those three.
    deciding: Vec<usize>,
    written: Vec<usize>,
    order: RowOrder,
}

pub(super) fn run(operation: &Dedup, input_size: u64, writer: &mut Writer) -> Result<Figures> {
    let Dedup { input, key, latest, deleted, order } = operation;
    let mut scan = Scan::open(writer.workspace, &[input], input_size)?;
    let key = &TableKey::add_to(&mut scan, key, &[key])?;
    let latest = &TableKey::add_to(&mut scan, latest, &[latest])?;
    let flags = deleted.as_ref().map(|column| scan.column(&[Some(column)])).transpose()?;
    let deciding = distinct(&[&key.numbers[..], &latest.numbers, flags.as_slice()].concat());
    let deleted = flags.zip(deleted.as_ref().map(|column| column.ty.width()));
    let written = add_written(&mut scan, writer, &deciding)?;
    check_declared(&scan, 1, key)?;
    Steps { scan: &scan, key, latest, deleted, deciding, written, order: *order }.run(writer)?;
    Ok(Figures::new(scan.rows().len()))
}

impl Steps<'_> {
    fn run(&self, writer: &mut Writer) -> Result<()> {
        let Steps { scan, written, .. } = self;
        let (workspace, rows) = (scan.workspace, scan.rows());
        let kept_free = writer.memory(scan.largest_share(written));
        let deciding = BatchShape {
            columns: &self.deciding,
            wanted: None,
            row_overhead: SORT_BYTES,
            kept_free: 0,
        };
        let mut moving = BatchShape { columns: written, kept_free, ..deciding };
        let marked = if scan.fits(&deciding) {
            let mut batch = Batch::new(scan, &[scan.rows()], None);
            let chosen = self.choose(&mut batch)?;
            let chosen = self.drop_deleted(&batch, chosen)?;
            // Where most rows stay, leaving the others out as they are read costs more than it saves.
            let filters = self.order == RowOrder::Input || chosen.len() < rows.len() / 2;
            let loaded = if filters { chosen.len() as f64 / rows.len().max(1) as f64 } else { 1.0 };
            if scan.memory_of(&moving, rows.clone()) as f64 * loaded <= scan.room(&moving) as f64 {
                scan.advance(rows);
                return writer.append(self.take_at_once(batch, chosen, filters)?, true);
            }
            Bitmap::of_rows(workspace, &chosen, rows.len())?
        } else {
            self.choose_in_runs(&deciding)?
        };

        scan.start_over();
        if self.order == RowOrder::Key {
            return write_sorted(scan, self.key, written, Some(&marked), writer, |_| Ok(()));
        }
        (moving.wanted, moving.row_overhead) = (Some(&marked), 0);
        let load = |part: Range<usize>| {
            let is_last = part.end == rows.end;
            Ok((Batch::new(scan, &[part], Some(&marked)).remove(written)?, is_last))
        };
        scan.for_each_batch(&moving, rows.clone(), load, |(arrays, is_last)| {
            writer.append(arrays, is_last)
        })
    }

    /// The chosen row of each key of `batch`, in the order of the keys.
    fn choose(&self, batch: &mut Batch) -> Result<Vector<u32>> {
        batch.load(&self.deciding)?;
        choose_in(self.scan.workspace, batch, self.key, self.latest)
    }

    fn drop_deleted(&self, batch: &Batch, chosen: Vector<u32>) -> Result<Vector<u32>> {
        let (workspace, Some((column, width))) = (self.scan.workspace, self.deleted) else {
            return Ok(chosen);
        };
        Deleted::new(workspace, batch.get(&[column])[0], width)?.filter(workspace, chosen)
    }

    /// The output's columns. `batch` is the whole table, with its deciding columns.
    fn take_at_once(
        &self,
        mut batch: Batch,
        mut chosen: Vector<u32>,
        filters: bool,
    ) -> Result<Vec<Array>> {
        let Steps { scan, written, order, .. } = self;
        let (workspace, len) = (scan.workspace, scan.rows().len());
        let marked = filters.then(|| Bitmap::of_rows(workspace, &chosen, len)).transpose()?;
        if let Some(marked) = marked.as_ref().filter(|_| *order == RowOrder::Input) {
            restore_order(workspace, marked, len, &mut chosen)?;
        }
        let (loaded, others): (Vec<_>, Vec<_>) =
            written.iter().partition(|column| self.deciding.contains(column));
        let mut selection = Selection { rows: chosen, has_gaps: false };
        batch.retain(&loaded);
        batch.select(&loaded, &selection)?;

        let mut rest = Batch::new(scan, &[scan.rows()], marked.as_ref());
        if *order == RowOrder::Key {
            if let Some(marked) = &marked {
                selection = renumber(workspace, marked, selection.rows)?;
            }
            rest.select(&others, &selection)?;
        }
        loaded.iter().for_each(|&column| rest.arrays[column] = batch.arrays[column].take());
        rest.remove(written)
    }

    /// Chooses in each batch, and then among the rows that were chosen there.
    fn choose_in_runs(&self, shape: &BatchShape) -> Result<Bitmap> {
        let (scan, workspace) = (self.scan, self.scan.workspace);
        let mut bitmap = Bitmap::new(workspace, scan.rows().len())?;
        let marked = bitmap.shared();
        let mut runs = Runs::new(scan, scan.types().chain([&ROW_NUMBER]), self.key, shape)?;
        runs.expect_spills(scan.memory_of(shape, scan.rows()))?;
        let choose_in_batch = |rows: Range<usize>| {
            let (first_row, mut batch) = (rows.start, Batch::new(scan, &[rows], None));
            let chosen = Selection { rows: self.choose(&mut batch)?, has_gaps: false };
            if let Some((column, width)) = self.deleted {
                // A row that loses must have a sound flag too.
                Deleted::new(workspace, batch.get(&[column])[0], width)?;
            }
            batch.select(&self.deciding, &chosen)?;
            batch.arrays.push(Some(row_numbers(workspace, first_row, chosen.rows)?));
            Ok(batch)
        };
        scan.for_each_batch(shape, scan.rows(), choose_in_batch, |batch| runs.add(&batch.arrays))?;

        runs.hold_all_so_far();
        runs.merge(|window| {
            if window.sorted.is_empty() {
                return Ok(());
            }
            let (version, groups) = (
                version(workspace, &window.batch, self.latest)?,
                &window.sorted[..window.open_from],
            );
            let chosen = choose_in_groups(workspace, groups, version.as_ref())?;
            let chosen = self.drop_deleted(&window.batch, chosen)?;
            let numbers =
                window.batch.arrays.last().and_then(Option::as_ref).expect("it was added");
            workspace.for_each(chosen.chunks(BLOCK), |rows| {
                rows.iter().for_each(|&row| marked.set(numbers.words.get(row as usize) as usize));
                Ok(())
            })
        })?;
        Ok(bitmap)
    }
}

/// The chosen row of each key of `batch`, which has the columns of `key` and `latest`.
pub(super) fn choose_in(
    workspace: &Workspace,
    batch: &Batch,
    key: &TableKey,
    latest: &TableKey,
) -> Result<Vector<u32>> {
    let keys = batch.get(&key.numbers);
    if has_row_of_nulls(&keys) {
        return Err(declined("a key is null"));
    }
    let version = version(workspace, batch, latest)?;
    choose(workspace, &key.of(workspace, &keys)?, version.as_ref(), keys[0].len())
}

fn version<'b>(
    workspace: &Workspace,
    batch: &'b Batch,
    latest: &TableKey,
) -> Result<Option<Version<'b>>> {
    let arrays = batch.get(&latest.numbers);
    let Some(first) = arrays.first() else { return Ok(None) };
    Version::new(workspace, latest.of(workspace, &arrays)?, first.len()).map(Some)
}

/// The numbers in the table of some `rows` of a batch.
fn row_numbers(workspace: &Workspace, first_row: usize, rows: Vector<u32>) -> Result<Array> {
    let rows = Words { bytes: rows.cast(), width: size_of::<u32>() };
    let words = rows.map(workspace, |row: u32| first_row as u64 + u64::from(row))?;
    Ok(Array { words, meaning: Meaning::Offset { base: 0 }, nulls: None })
}

fn has_row_of_nulls(arrays: &[&Array]) -> bool {
    let nulls: Option<Vec<&[u64]>> =
        arrays.iter().map(|it| Some(&it.nulls.as_ref()?.words[..])).collect();
    nulls.is_some_and(|nulls| {
        (0..nulls[0].len())
            .any(|index| nulls.iter().fold(u64::MAX, |all, words| all & words[index]) != 0)
    })
}
