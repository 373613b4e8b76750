//! The budget as one pool, and the buffers that are counted against it.

mod pages;
mod pool;
mod slab;

pub(crate) use pages::{PagedVec, Pages, extend};
pub(crate) use pool::{Account, Cached, Evict, Request, Reservation};
pub use pool::{MIN_MEMORY, MemoryPool};
pub(crate) use slab::{Buffer, Slabs};
