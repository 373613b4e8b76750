//! Writes the rows of a table in the order of their keys.

use mr_io::Result;
use mr_table::plan::Sort;

use super::{Figures, SORT_BYTES};
use crate::columnar::batch::distinct;
use crate::columnar::bitmap::Bitmap;
use crate::columnar::groups::unmark;
use crate::columnar::merge::{Window, for_each_window};
use crate::columnar::presorted::check_declared;
use crate::columnar::scan::{BatchShape, Scan};
use crate::columnar::table_key::TableKey;
use crate::columnar::write::Writer;

pub(super) fn run(
    Sort { input, by }: &Sort,
    input_size: u64,
    writer: &mut Writer,
) -> Result<Figures> {
    let workspace = writer.workspace;
    let mut scan = Scan::open(workspace, &[input], input_size)?;
    let key = TableKey::add_to(&mut scan, by, &[by])?;
    let written = add_written(&mut scan, writer, &key.numbers)?;
    check_declared(&scan, 1, &key)?;
    let mut figures = Figures::new(scan.rows().len());
    write_sorted(&scan, &key, &written, None, writer, |window| {
        figures.add(workspace, &key, window)
    })?;
    Ok(figures)
}

/// Adds the output's columns to a scan of one table, and gives their numbers.
pub(super) fn add_written(scan: &mut Scan, writer: &Writer, keys: &[usize]) -> Result<Vec<usize>> {
    writer.columns().iter().map(|column| scan.written_column(&[Some(column)], keys)).collect()
}

/// Writes all rows, or those that are `wanted`. `inspect` sees each window first.
pub(super) fn write_sorted(
    scan: &Scan,
    key: &TableKey,
    written: &[usize],
    wanted: Option<&Bitmap>,
    writer: &mut Writer,
    mut inspect: impl FnMut(&Window) -> Result<()>,
) -> Result<()> {
    let columns = &distinct(&[written, &key.numbers].concat());
    let shape = |kept_free| BatchShape { columns, wanted, row_overhead: SORT_BYTES, kept_free };
    let whole = shape(writer.memory(scan.largest_share(written)));
    for_each_window(scan, key, &[shape(0)], &whole, |window| {
        inspect(&window)?;
        let Window { mut batch, sorted, is_last, .. } = window;
        batch.retain(written);
        batch.select(written, &unmark(scan.workspace, sorted)?)?;
        writer.append(batch.remove(written)?, is_last)
    })
}
