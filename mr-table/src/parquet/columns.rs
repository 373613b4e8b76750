//! Parquet a column at a time, for the engine. It may change in any release.

pub use super::buffer::copy_short;
pub use super::order::{SortCells, SortOrder, cells_of, goes_by_bytes};
pub use super::read::{
    ChunkProfile, PageStart, RawRowGroup, Step, StepValues, StoredCells, StoredRowGroup, bad_code,
};
pub use super::word::{NumberKind, Word};
pub use super::write::{Cells, Chunk, ChunkWriter, ColumnValues, Copies, Encoder, RowGroupWriter};
