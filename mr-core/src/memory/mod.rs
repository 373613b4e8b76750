//! The budget as one pool, and the buffers that are counted against it.

#[cfg(feature = "table-files")]
mod atomic;
mod pages;
mod pool;
mod slab;

#[cfg(feature = "table-files")]
pub(crate) use atomic::AsAtomic;
pub(crate) use pages::{PagedVec, Pages, extend};
#[cfg(feature = "pipe")]
pub(crate) use pool::Waiter;
pub(crate) use pool::{Account, Cached, Evict, Request, Reservation};
pub(crate) use pool::{LEAST_CLAIM, LEAST_SORTER_SHARE, advise_more_memory};
pub use pool::{MIN_MEMORY, MemoryPool};
#[cfg(feature = "table-files")]
pub(crate) use slab::Sheet;
pub(crate) use slab::{Buffer, Slabs};
