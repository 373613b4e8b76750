//! The columns of a file, and how each becomes column chunks.

use std::borrow::Borrow;
use std::sync::Arc;

use mr_io::codec::Codec;
use mr_io::{Error, ErrorKind, Result};
use parquet::file::metadata::SortingColumn;
use parquet::schema::types::SchemaDescriptor;

use super::chunk::{Chunk, ChunkWriter};
use super::shred::{Node, Shredder, null_in};
use super::staged::StagedLeaf;
use super::values::{Cells, ColumnValues, Decoded, Levels};
use crate::parquet::schema::to_parquet;
use crate::parquet::word::Word;
use crate::table::{Column, Schema};

/// Encodes the columns of one schema.
pub struct Encoder {
    pub(super) descriptor: Arc<SchemaDescriptor>,
    pub(super) schema: Schema,
    /// The index of each column that is written, and how to take it apart.
    pub(super) columns: Vec<(usize, Node)>,
    pub(super) leaves: Vec<Column>,
    codec: Option<Codec>,
    pub(super) allows_delta: bool,
    /// What the file says of its order.
    pub(super) sorting: Vec<SortingColumn>,
}

impl Encoder {
    /// Writes the `columns` of `schema`.
    pub(super) fn new(
        schema: &Schema,
        columns: &[usize],
        codec: Option<Codec>,
        allows_delta: bool,
    ) -> Result<Self> {
        if columns.is_empty() {
            return Err(Error::new(ErrorKind::Config, "a Parquet file needs at least one column"));
        }
        let descriptor = Arc::new(to_parquet(columns.iter().map(|&at| &schema.columns()[at]))?);
        let mut leaves = Vec::new();
        let node = |&index: &usize| (index, Node::new(&schema.columns()[index], 0, 0, &mut leaves));
        let columns = columns.iter().map(node).collect();
        let encoder = Encoder {
            descriptor,
            schema: schema.clone(),
            columns,
            leaves,
            codec,
            allows_delta,
            sorting: Vec::new(),
        };
        encoder.chunk_writer().map(|_| encoder)
    }

    /// Whether a few threads encode as fast as one can write a file.
    pub fn is_fast(&self) -> bool {
        matches!(self.codec, None | Some(Codec::Snappy | Codec::Lz4))
    }

    /// What one thread needs to encode.
    pub fn chunk_writer(&self) -> Result<ChunkWriter> {
        let sorted_by =
            self.sorting.iter().map(|it| self.descriptor.column(it.column_idx as usize));
        ChunkWriter::new(self.codec, self.allows_delta, sorted_by.collect())
    }

    /// Appends the pages of a row group's column at `position` to `out`, with a chunk for each leaf.
    /// `is_present` has 1 for each row with a value and 0 for each null, or is empty if all have one.
    pub fn write_column<T: Word>(
        &self,
        position: usize,
        is_present: &[u8],
        values: ColumnValues<T, impl Cells>,
        writer: &mut ChunkWriter,
        out: &mut Vec<u8>,
    ) -> Result<Vec<Chunk>> {
        let (index, node) = &self.columns[position];
        let (column, first) = (&self.schema.columns()[*index], node.leaves.start);
        if !column.nullable && is_present.contains(&0) {
            return Err(null_in(&column.name));
        }
        let is_nested = !column.ty.children().is_empty();
        let staged = match values {
            ColumnValues::Cells(cells) if is_nested => self.shred(node, is_present, cells)?,
            ColumnValues::Codes { codes, entries } if is_nested => {
                self.shred(node, is_present, &Decoded { codes, entries })?
            }
            _ => {
                let levels =
                    Levels { defs: if column.nullable { is_present } else { &[] }, reps: &[] };
                let descriptor = &self.descriptor.columns()[first];
                return Ok(vec![writer.write(
                    descriptor,
                    &self.leaves[first],
                    levels,
                    values,
                    out,
                )?]);
            }
        };
        self.write_leaves(first, staged, writer, out)
    }

    fn shred(&self, node: &Node, is_present: &[u8], cells: &impl Cells) -> Result<Vec<StagedLeaf>> {
        let leaves = self.leaves[node.leaves.clone()].iter();
        let mut staged: Vec<_> = leaves.map(|leaf| StagedLeaf::new(&leaf.ty, 0, 0)).collect();
        let mut present = cells.iter(0..cells.count()).map(|(bytes, len)| &bytes[..len]);
        let cell = |row: usize| if is_present.get(row) == Some(&0) { None } else { present.next() };
        let rows = (0..is_present.len().max(cells.count())).map(cell);
        Shredder::new(node, &mut staged).add_rows(rows)?;
        Ok(staged)
    }

    /// Appends the pages of the leaves from `first` on. Each that is given away is freed once written.
    pub(super) fn write_leaves(
        &self,
        first: usize,
        staged: impl IntoIterator<Item: Borrow<StagedLeaf>>,
        writer: &mut ChunkWriter,
        out: &mut Vec<u8>,
    ) -> Result<Vec<Chunk>> {
        let leaves = self.descriptor.columns()[first..].iter().zip(&self.leaves[first..]);
        let staged = staged.into_iter();
        let mut chunks = Vec::with_capacity(staged.size_hint().0);
        for (staged, (descriptor, leaf)) in staged.zip(leaves) {
            chunks.push(staged.borrow().write(writer, descriptor, leaf, out)?);
        }
        Ok(chunks)
    }
}
