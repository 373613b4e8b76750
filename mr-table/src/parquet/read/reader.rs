//! Reads some row groups of a file as rows of a given schema.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use mr_io::Result;
use mr_io::input::{ReadLimits, Source};

use super::assemble::Node;
use super::footer::Footer;
use super::leaves::{Leaves, Wanted};
use super::pages::File;
use super::range_index::RowIds;
use super::step::STEP;
use super::vector::Vector;
use crate::parquet::damaged;
use crate::table::Schema;

/// A batch is written a column at a time, so it should fit the L1 cache.
const BATCH_SIZE: usize = 32 << 10;
/// Wide rows go past that size, to be worth the calls for each column.
const LEAST_ROWS: usize = 32;

/// What a reader fills.
pub(super) trait Batch {
    /// Replaces its contents with the next entries of each of `columns`, which are these `rows` of
    /// the file. Returns their bytes as rows.
    fn replace(
        &mut self,
        schema: &Schema,
        columns: &[&Vector],
        rows: Range<u64>,
        limits: ReadLimits,
    ) -> Result<usize>;
}

/// The position of a Parquet input in one split.
pub struct ParquetReader {
    file: File,
    footer: Arc<Footer>,
    schema: Schema,
    origins: Vec<Origin>,
    wanted: Vec<Wanted>,
    limits: ReadLimits,
    /// The row groups that were not started.
    row_groups: Range<usize>,
    /// The rows that are left in the current one, and its leaves.
    rows: Range<u64>,
    leaves: Option<Leaves>,
    /// The average of the last batch.
    row_size: usize,
}

/// Where the cells of a column come from.
enum Origin {
    Leaf(usize),
    Nested(Node, Vector),
    /// The vector repeats the cell.
    Constant(Option<Vec<u8>>, Vector),
    RangeIndex(RowIds, Vector),
}

impl ParquetReader {
    /// A column of `schema` is the file's of that name, whose type it must be able to hold. If there
    /// is none, `constant` gives the cell for its index.
    pub(super) fn new(
        (source, footer): (&Arc<Source>, &Arc<Footer>),
        row_groups: Range<usize>,
        schema: &Schema,
        constant: impl Fn(usize) -> Result<Option<Vec<u8>>>,
        limits: ReadLimits,
    ) -> Result<Self> {
        limits.check_record(schema.fixed_len() as u64)?;
        let in_file = footer.schema.columns.iter().zip(&footer.schema.stored);
        let in_file: HashMap<_, _> = in_file.map(|found| (&found.0.name, found)).collect();
        let (mut origins, mut wanted) = (Vec::new(), Vec::new());
        for (index, column) in schema.columns().iter().enumerate() {
            let vector = Vector::new(column.ty.width(), 1);
            origins.push(match in_file.get(&column.name) {
                Some((from, _)) if from.is_all_null() => Origin::Constant(None, vector),
                Some((from, stored)) => match Node::new(column, from, stored, &mut wanted) {
                    node if from.ty.children().is_empty() => Origin::Leaf(node.leaves.start),
                    node => Origin::Nested(node, vector),
                },
                None => match footer.ranges.iter().find(|(from, _)| from.name == column.name) {
                    Some((_, ids)) => Origin::RangeIndex(*ids, vector),
                    None => Origin::Constant(constant(index)?, vector),
                },
            });
        }
        Ok(ParquetReader {
            file: File::new(source.open()?, source.size()),
            footer: Arc::clone(footer),
            schema: schema.clone(),
            origins,
            wanted,
            limits,
            row_groups,
            rows: 0..0,
            leaves: None,
            row_size: 2 * schema.fixed_len(),
        })
    }

    /// Replaces the rows of `batch` with the next. Returns `false` if there are none.
    pub(super) fn fill(&mut self, batch: &mut impl Batch) -> Result<bool> {
        if self.rows.is_empty() && !self.next_row_group()? {
            return self.file.reader().verify().map(|()| false);
        }
        let leaves = self.leaves.as_mut().expect("a row group is open");
        let rows_in = |bytes: usize| bytes / self.row_size.max(1);
        let count = rows_in(BATCH_SIZE).clamp(LEAST_ROWS, STEP);
        let count = count.min(rows_in(self.limits.batch_size)).max(1);
        let count = (self.rows.end - self.rows.start).min(count as u64) as usize;
        let count = leaves.top_up(&self.file, count)?;
        if count == 0 {
            return Err(damaged("a column has fewer rows than its row group"));
        }

        let mut cell = Vec::new();
        for (origin, column) in self.origins.iter_mut().zip(self.schema.columns()) {
            match origin {
                Origin::Leaf(_) => {}
                Origin::Constant(cell, vector) => {
                    (vector.len()..count).for_each(|_| vector.push(cell.as_deref()));
                }
                Origin::RangeIndex(ids, vector) => {
                    vector.clear();
                    ids.fill(self.rows.start..self.rows.start + count as u64, &column.ty, vector)?;
                }
                Origin::Nested(node, vector) => {
                    vector.clear();
                    for _ in 0..count {
                        cell.clear();
                        let is_present = node.read_row(&mut leaves.all, &mut cell)?;
                        vector.push(is_present.then_some(&cell));
                    }
                }
            }
        }
        let vectors = self.origins.iter().map(|origin| match origin {
            Origin::Leaf(index) => &leaves.all[*index].vector,
            Origin::Nested(_, vector)
            | Origin::Constant(_, vector)
            | Origin::RangeIndex(_, vector) => vector,
        });
        let rows = self.rows.start..self.rows.start + count as u64;
        let size = batch.replace(&self.schema, &vectors.collect::<Vec<_>>(), rows, self.limits)?;
        for origin in &self.origins {
            if let Origin::Leaf(index) = *origin {
                leaves.all[index].vector.next += count;
                leaves.all[index].starts -= count;
            }
        }
        self.rows.start += count as u64;
        self.row_size = size / count;
        Ok(true)
    }

    fn next_row_group(&mut self) -> Result<bool> {
        if self.leaves.take().is_some_and(|leaves| !leaves.is_done()) {
            return Err(damaged("a column has more rows than its row group"));
        }
        let Some(index) = self.row_groups.next() else { return Ok(false) };
        let metadata = self.footer.read_row_group(self.file.reader(), index)?;
        self.leaves =
            Some(Leaves::new(metadata.row_group(0).columns(), &self.wanted, self.limits)?);
        let group = &self.footer.row_groups[index];
        self.rows = group.first_row..group.first_row + group.rows;
        Ok(true)
    }
}
