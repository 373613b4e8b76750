//! Transposes a block of rows into the columns of a row group, and encodes them.

use std::sync::Mutex;

use mr_io::internal::lock;
use mr_io::output::Block;
use mr_io::{Result, lender};

use super::chunk::Chunk;
use super::encoder::Encoder;
use super::shred::{Node, Shredder, null_in};
use super::staged::StagedLeaf;
use crate::table::{Schema, TableRow};

/// Rows are taken a column at a time from a tile, which should fit the L1 cache.
const TILE_SIZE: usize = 32 << 10;
/// A tile of wide rows goes past that size, to be worth the calls for each column.
const LEAST_ROWS: usize = 32;
const MAX_TILE_SIZE: usize = 512 << 10;
const MAX_ROWS: usize = 512;

pub struct RowGroup {
    pub rows: usize,
    pub chunks: Vec<Chunk>,
    /// Those of all chunks, in their order.
    pub pages: Vec<u8>,
}

/// The buffers of a file's earlier row groups.
#[derive(Default)]
pub struct Spares {
    /// See [`TaskOutput::keeps_buffers`](mr_io::output::TaskOutput::keeps_buffers).
    are_kept: bool,
    columns: Mutex<Vec<Vec<StagedLeaf>>>,
    pages: Mutex<Vec<Vec<u8>>>,
}

impl Spares {
    pub fn new(are_kept: bool) -> Self {
        Spares { are_kept, ..Spares::default() }
    }

    pub fn keep_pages(&self, mut pages: Vec<u8>) {
        pages.clear();
        if self.are_kept { lock(&self.pages).push(pages) } else { lender::free(pages) }
    }
}

/// The result depends on the rows alone, and not on the parts in which the block has them.
pub fn encode(encoder: &Encoder, block: Block, spares: &Spares) -> Result<RowGroup> {
    let (size, mut writer) = (block.parts().map(<[u8]>::len).sum(), encoder.chunk_writer()?);
    let leaves = lock(&spares.columns).pop().unwrap_or_default();
    let mut columns = Transposed { encoder, size, leaves, rows: 0 };
    // Each part is freed once it is transposed, so the rows and the columns share their memory.
    block.try_for_each_part(|part| columns.add(part))?;
    let Transposed { mut leaves, rows, .. } = columns;
    let mut pages = lock(&spares.pages).pop().unwrap_or_else(|| Vec::with_capacity(size / 2));
    // A column that is large in one row group may be small in the next, and another large.
    if !spares.are_kept || leaves.iter().map(StagedLeaf::capacity).sum::<usize>() > 2 * size {
        let chunks = encoder.write_leaves(0, leaves, &mut writer, &mut pages)?;
        return Ok(RowGroup { rows, chunks, pages });
    }
    let chunks = encoder.write_leaves(0, &leaves, &mut writer, &mut pages)?;
    leaves.iter_mut().for_each(StagedLeaf::clear);
    lock(&spares.columns).push(leaves);
    Ok(RowGroup { rows, chunks, pages })
}

struct Transposed<'e> {
    encoder: &'e Encoder,
    /// The bytes of all rows, those that are yet to come included.
    size: usize,
    leaves: Vec<StagedLeaf>,
    rows: usize,
}

impl Transposed<'_> {
    fn add(&mut self, mut part: &[u8]) -> Result<()> {
        let (mut tile, mut size, mut cold) = (Vec::with_capacity(MAX_ROWS), 0, part);
        while let Some(len) = self.encoder.schema.row_len(part) {
            if cold.len() >= part.len() {
                cold = warm(part);
            }
            // A row keeps whatever follows it, so that a short cell can be read as a block.
            tile.push(part);
            (part, size) = (&part[len..], size + len);
            let limit = if tile.len() < LEAST_ROWS { MAX_TILE_SIZE } else { TILE_SIZE };
            if size >= limit || tile.len() == MAX_ROWS || part.is_empty() {
                self.add_tile(&tile, std::mem::take(&mut size))?;
                tile.clear();
            }
        }
        Ok(())
    }

    /// Adds some rows, which have `size` bytes.
    fn add_tile(&mut self, tile: &[&[u8]], size: usize) -> Result<()> {
        if self.leaves.is_empty() {
            self.start_leaves(tile, size);
        }
        let Encoder { schema, columns, .. } = self.encoder;
        let nulls_in = |byte| tile.iter().fold(0, |nulls, row| nulls | row[byte]);
        let nulls: Vec<u8> = (0..schema.columns().len().div_ceil(8)).map(nulls_in).collect();
        let mut present = Vec::new();
        for (index, node) in columns {
            let (column, leaves) =
                (&schema.columns()[*index], &mut self.leaves[node.leaves.clone()]);
            if !column.ty.children().is_empty() {
                let cells =
                    tile.iter().map(|row| schema.cell(TableRow::from_bytes(row), *index).bytes);
                Shredder::new(node, leaves).add_rows(cells)?;
                continue;
            }
            let (leaf, mut rows) = (&mut leaves[0], tile);
            let has_nulls = nulls[index / 8] & (1 << (index % 8)) != 0;
            if has_nulls && !column.nullable {
                return Err(null_in(&column.name));
            }
            // A column has no levels until its first null.
            if has_nulls || !leaf.defs.is_empty() {
                leaf.defs.resize(self.rows + tile.len(), 1);
            }
            if has_nulls {
                rows = leave_out_nulls(tile, *index, &mut leaf.defs[self.rows..], &mut present);
            }
            add_cells(schema, *index, rows, leaf);
        }
        self.rows += tile.len();
        Ok(())
    }

    /// Gives each leaf the room that the first rows suggest. What it leaves unused is never touched.
    fn start_leaves(&mut self, tile: &[&[u8]], size: usize) {
        let Encoder { schema, columns, leaves, .. } = self.encoder;
        let in_all = |in_tile: usize| (in_tile + in_tile / 8) * self.size.div_ceil(size);
        for (index, Node { leaves: own, .. }) in columns {
            let cells =
                tile.iter().filter_map(|row| schema.cell(TableRow::from_bytes(row), *index).bytes);
            let bytes = in_all(cells.clone().map(<[u8]>::len).sum()) / own.len();
            let count = in_all(cells.count());
            self.leaves.extend(
                leaves[own.clone()].iter().map(|leaf| StagedLeaf::new(&leaf.ty, count, bytes)),
            );
        }
    }
}

/// The rows whose cell at `index` is not null. It sets the definition level of each.
fn leave_out_nulls<'p, 'a>(
    rows: &[&'a [u8]],
    index: usize,
    defs: &mut [u8],
    present: &'p mut Vec<&'a [u8]>,
) -> &'p [&'a [u8]] {
    let mut count = 0;
    present.resize(rows.len(), &[]);
    for (def, row) in defs.iter_mut().zip(rows) {
        *def = !row[index / 8] >> (index % 8) & 1;
        present[count] = row;
        count += usize::from(*def);
    }
    &present[..count]
}

fn add_cells(schema: &Schema, index: usize, rows: &[&[u8]], leaf: &mut StagedLeaf) {
    let slot = schema.slots()[index];
    match slot.width {
        Some(width) => leaf.add(rows.iter().map(|row| (&row[slot.offset..], width))),
        None => {
            let spans = rows.iter().map(|row| (row, schema.span(row, slot)));
            leaf.add(spans.map(|(row, span)| (&row[span.start..], span.end - span.start)));
        }
    }
}

/// Brings the first of `bytes` into the cache, and returns the rest. Each row's start is known only
/// from the row before, so walking them would wait for memory once a row; these loads wait together.
fn warm(bytes: &[u8]) -> &[u8] {
    const CACHE_LINE: usize = 64;
    let (first, rest) = bytes.split_at(bytes.len().min(TILE_SIZE));
    std::hint::black_box(first.iter().step_by(CACHE_LINE).fold(0, |bits, byte| bits | byte));
    rest
}
