//! The jobs of the classic Hadoop tutorials, which give the bytes that Hadoop gives.

pub mod log_partition;
pub mod log_split;
pub mod map_join;
pub mod reduce_join;
pub mod secondary_sort;
mod tables;
pub mod word_count;
