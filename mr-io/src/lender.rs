//! How a reader gets memory from the pool of the job that it reads for.
//!
//! Each thread has room for a batch of the usual size. A reader that needs more borrows it before
//! it allocates, and may have to wait. Outside a job every loan is granted at once.

use std::any::Any;

use scoped_tls_hkt::scoped_thread_local;

use crate::Result;

/// Memory that is counted against the budget until this is dropped.
#[derive(Default)]
#[must_use = "the memory is given back when the loan is dropped"]
pub struct Loan {
    _held: Option<Box<dyn Any + Send + Sync>>,
}

/// Borrows `bytes` for what lives as long as a reader: a decompressor's window, or a column's
/// dictionary. Take all in one call, and drop a loan before asking for a larger one: two readers
/// that each held a part could wait for each other.
pub fn borrow(bytes: usize) -> Result<Loan> {
    let held = LENDER.is_set().then(|| LENDER.with(|lender| lender.lend(bytes)));
    Ok(Loan { _held: held.transpose()? })
}

/// Says that the batch being read will take `bytes`, because of a large record. The engine ends
/// the loan when it has mapped the batch.
pub fn borrow_for_batch(bytes: usize) -> Result<()> {
    if LENDER.is_set() { LENDER.with(|lender| lender.lend_for_batch(bytes)) } else { Ok(()) }
}

/// A smaller buffer is as quick to get from the allocator.
#[cfg(feature = "table")]
#[doc(hidden)]
pub const LEAST_SPARE: usize = 32 << 10;

/// `len` bytes of any value, if possible from a buffer that this thread has [recycled](recycle).
/// New memory costs a page fault for each 4 KiB.
#[cfg(feature = "table")]
#[doc(hidden)]
pub fn buffer(len: usize) -> Vec<u8> {
    let asks = len >= LEAST_SPARE && LENDER.is_set();
    let Some(mut spare) = asks.then(|| LENDER.with(|it| it.take_spare(len))).flatten() else {
        return vec![0; len];
    };
    spare.resize(len, 0);
    spare
}

#[cfg(feature = "table")]
#[doc(hidden)]
pub fn recycle(buffer: Vec<u8>) {
    if buffer.capacity() >= LEAST_SPARE && LENDER.is_set() {
        return LENDER.with(|lender| lender.keep_spare(buffer));
    }
    free(buffer);
}

/// Drops a buffer that may be large. Once glibc's `malloc` is given one back whole, it keeps twice as
/// much for each thread, outside any budget: see `M_MMAP_THRESHOLD` in mallopt(3).
#[doc(hidden)]
pub fn free(mut buffer: Vec<u8>) {
    const LARGEST_KEPT: usize = 4 << 20;
    if buffer.capacity() > LARGEST_KEPT {
        buffer.clear();
        buffer.shrink_to(1);
    }
}

/// A file with no name in the job's temporary directory, for what does not fit any loan.
#[cfg(feature = "table")]
#[doc(hidden)]
pub fn temp_file() -> Result<std::fs::File> {
    if LENDER.is_set() {
        return LENDER.with(|lender| lender.temp_file());
    }
    crate::fs::attempt("create a temporary file", &std::env::temp_dir(), tempfile::tempfile)
}

/// The engine's side of [`borrow`] and [`borrow_for_batch`].
#[doc(hidden)]
pub trait Lender {
    fn lend(&self, bytes: usize) -> Result<Box<dyn Any + Send + Sync>>;

    fn lend_for_batch(&self, bytes: usize) -> Result<()>;

    fn temp_file(&self) -> Result<std::fs::File>;

    /// One of the buffers that it kept, with room for `len` bytes and not many more.
    fn take_spare(&self, len: usize) -> Option<Vec<u8>>;

    fn keep_spare(&self, buffer: Vec<u8>);
}

// A loan belongs to the thread that waits for it, and threads may take turns on one reader.
scoped_thread_local!(static LENDER: for<'a> &'a (dyn Lender + 'a));

/// Has `lender` serve this thread during `read`.
#[doc(hidden)]
pub fn with_lender<T>(lender: &dyn Lender, read: impl FnOnce() -> T) -> T {
    LENDER.set(lender, read)
}
