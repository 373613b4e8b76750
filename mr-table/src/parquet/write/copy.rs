//! Puts row groups of the input into a sorted file as they are.

use std::fmt;
use std::sync::Arc;

use mr_io::Result;
use mr_io::output::Inserts;
use parquet::basic::{Encoding, Type as Physical};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::bounds::without_bounds;
use super::chunk::Chunk;
use super::encoder::Encoder;
use super::file::RowGroupWriter;
use crate::parquet::order::{SortCells, SortOrder, cells_of};
use crate::parquet::read::{RawRowGroup, page_index_of, pages_of};
use crate::table::{Schema, TableRow};

/// The bytes stay in the L2 cache between their read and their write.
const STEP: usize = 256 << 10;

/// Row groups among whose keys no other row falls.
pub struct Copies {
    /// That of the rows that they go between.
    pub schema: Schema,
    /// That of all rows.
    pub order: SortOrder,
    /// Each after its first key, in that order.
    pub groups: Vec<(SortCells, RawRowGroup)>,
}

impl Copies {
    /// Whether a row with this `key` comes after the row group at `index`.
    pub fn is_before<'k>(&self, index: usize, key: impl Iterator<Item = Option<&'k [u8]>>) -> bool {
        self.order.compare(cells_of(&self.groups[index].0), key).is_lt()
    }
}

impl fmt::Debug for Copies {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} row groups", self.groups.len())
    }
}

impl Inserts for Copies {
    fn count(&self) -> usize {
        self.groups.len()
    }

    fn size(&self, index: usize) -> u64 {
        self.groups[index].1.split().length
    }

    fn records(&self) -> u64 {
        self.groups.iter().map(|(_, group)| group.rows()).sum()
    }

    fn precedes(&self, index: usize, row: &[u8]) -> bool {
        let cell = |column| self.schema.cell(TableRow::from_bytes(row), column).bytes;
        self.is_before(index, self.order.indices().map(cell))
    }
}

impl Encoder {
    /// Whether `group` could have been written by it, and has about `least_size` bytes of rows or more.
    pub fn can_copy(&self, group: &RawRowGroup, least_size: usize) -> Result<bool> {
        if !group.has_columns(self.schema.columns()) {
            return Ok(false);
        }
        let codec = self.chunk_writer()?.codec();
        let may_write = |encoding| match encoding {
            Encoding::PLAIN | Encoding::PLAIN_DICTIONARY => true,
            Encoding::RLE | Encoding::RLE_DICTIONARY => true,
            // Older writers name it for the levels of any column, and so for those that have none.
            #[allow(deprecated, reason = "files still have it")]
            Encoding::BIT_PACKED => true,
            _ => self.allows_delta && encoding == Encoding::DELTA_BINARY_PACKED,
        };
        let is_alike = |(chunk, leaf): (&ColumnChunkMetaData, &ColumnDescPtr)| {
            layout_of(chunk.column_descr()) == layout_of(leaf)
                && chunk.compression_codec() == codec
                && chunk.encodings().all(may_write)
                && chunk.statistics().is_some_and(|it| it.null_count_opt().is_some())
        };
        group.open(|_, metadata| {
            let (chunks, leaves) = (metadata.columns(), self.descriptor.columns());
            let mut encodings = chunks.iter().flat_map(ColumnChunkMetaData::encodings);
            Ok(chunks.len() == leaves.len()
                && chunks.iter().zip(leaves).all(is_alike)
                && self.allows_delta == encodings.any(|it| it == Encoding::DELTA_BINARY_PACKED)
                && size_as_rows(&self.schema, metadata) >= least_size as u64)
        })
    }
}

/// What decides how the pages of a leaf are read.
fn layout_of(leaf: &ColumnDescriptor) -> (Physical, i32, i16, i16) {
    let is_fixed = leaf.physical_type() == Physical::FIXED_LEN_BYTE_ARRAY;
    let width = if is_fixed { leaf.type_length() } else { 0 };
    (leaf.physical_type(), width, leaf.max_def_level(), leaf.max_rep_level())
}

/// An estimate from the footer. Coded strings are taken to be about as long as their bounds.
fn size_as_rows(schema: &Schema, group: &RowGroupMetaData) -> u64 {
    let varying = |chunk: &ColumnChunkMetaData| {
        let bounds = chunk.statistics().map(|it| [it.min_bytes_opt(), it.max_bytes_opt()]);
        let both: usize = bounds.into_iter().flatten().flatten().map(<[u8]>::len).sum();
        let decoded = (chunk.num_values() as u64).saturating_mul(both as u64 / 2);
        decoded.max(chunk.uncompressed_size().try_into().unwrap_or(0))
    };
    let is_varying = |chunk: &&ColumnChunkMetaData| {
        chunk.column_type() == Physical::BYTE_ARRAY || chunk.column_path().parts().len() > 1
    };
    let fixed = (group.num_rows() as u64).saturating_mul(schema.fixed_len() as u64);
    group.columns().iter().filter(is_varying).map(varying).fold(fixed, u64::saturating_add)
}

impl RowGroupWriter {
    /// Adds a row group that its encoder [can copy](Encoder::can_copy).
    pub fn copy(&mut self, group: &RawRowGroup) -> Result<()> {
        let mut buffer = vec![0; STEP];
        group.open(|file, metadata| {
            for (leaf, theirs) in metadata.columns().iter().enumerate() {
                let mut chunk = describe(theirs, &self.descriptor.columns()[leaf], group);
                if group.is_from_mr() {
                    chunk.index = page_index_of(file, theirs)?;
                }
                self.append(vec![chunk], &[])?;
                let pages = pages_of(theirs);
                for start in pages.clone().step_by(STEP) {
                    let bytes = &mut buffer[..(pages.end - start).min(STEP as u64) as usize];
                    file.read_exact_at(bytes, start)?;
                    self.out.append(bytes)?;
                }
            }
            Ok(())
        })?;
        self.end_row_group(group.rows() as usize)
    }
}

/// What our footer says of a chunk of `group`.
fn describe(theirs: &ColumnChunkMetaData, leaf: &ColumnDescPtr, group: &RawRowGroup) -> Chunk {
    let statistics = theirs.statistics().expect("it can be copied");
    // Other writers leave NaN out of their bounds, and old ones compared bytes as signed.
    let is_float = matches!(leaf.physical_type(), Physical::FLOAT | Physical::DOUBLE)
        || leaf.physical_type() == Physical::FIXED_LEN_BYTE_ARRAY && leaf.type_length() == 2;
    // pyarrow drops each bound that is long, and DataFusion misreads a file with one alone.
    let is_partial = statistics.min_bytes_opt().is_some() != statistics.max_bytes_opt().is_some();
    let is_unsafe = is_float || is_partial || statistics.is_min_max_deprecated();
    let statistics = match group.is_from_mr() || !is_unsafe {
        true => statistics.clone(),
        false => without_bounds(leaf.physical_type(), statistics.null_count_opt().unwrap_or(0)),
    };
    let metadata = ColumnChunkMetaData::builder(Arc::clone(leaf))
        .set_compression_codec(theirs.compression_codec())
        .set_encodings_mask(*theirs.encodings_mask())
        .set_num_values(theirs.num_values())
        .set_total_compressed_size(theirs.compressed_size())
        .set_total_uncompressed_size(theirs.uncompressed_size())
        .set_statistics(statistics);
    let pages = pages_of(theirs);
    let dictionary_len = (theirs.data_page_offset() as u64).saturating_sub(pages.start) as usize;
    Chunk { metadata, dictionary_len, len: (pages.end - pages.start) as usize, index: None }
}
