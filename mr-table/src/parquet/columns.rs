//! Parquet a column at a time, for the engine. It may change in any release.

pub use super::buffer::copy_short;
pub use super::read::{
    ChunkProfile, PageStart, Step, StepValues, StoredCells, StoredRowGroup, bad_code,
};
pub use super::word::{NumberKind, Word};
pub use super::write::{Cells, Chunk, ChunkWriter, ColumnValues, Encoder, RowGroupWriter};
