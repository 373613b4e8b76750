//! The one place that starts threads.

use std::io;
use std::thread::{Builder, JoinHandle};

use mr_io::{Error, ErrorKind, Result};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// As much as a main thread has, so that user code behaves alike on any thread.
const STACK_SIZE: usize = 8 << 20;

pub(crate) fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    Builder::new().name(format!("mr-{name}")).stack_size(STACK_SIZE).spawn(work)
}

/// Threads that call `on_start` and then share work, until the pool is dropped.
pub(crate) fn thread_pool(threads: usize, on_start: fn()) -> Result<ThreadPool> {
    ThreadPoolBuilder::new()
        .num_threads(threads)
        .start_handler(move |_| on_start())
        .spawn_handler(|thread| spawn(&thread.index().to_string(), || thread.run()).map(drop))
        .build()
        .map_err(|cause| Error::new(ErrorKind::Io, format!("cannot start threads: {cause}")))
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, std::num::NonZero::get)
}
