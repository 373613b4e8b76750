//! Short programs to read and copy. Each shows one part of the library.

pub mod common_friends;
pub mod flow;
pub mod inverted_index;
pub mod pagerank;
pub mod sessions;
pub mod top_n;
