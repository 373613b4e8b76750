//! Buffers that were finished with, kept for the next reader or encoder.

use std::collections::VecDeque;

use mr_io::lender::free;

use crate::memory::Reservation;
use crate::os::{self, HUGE_PAGE};
use crate::runtime::Runtime;

const MOST_KEPT: usize = 64 << 20;

pub(crate) struct Spares {
    /// The oldest comes first.
    buffers: VecDeque<Vec<u8>>,
    held: usize,
    limit: usize,
    /// The most that they have held. It also covers the unused ends of those that are taken.
    memory: Reservation,
}

impl Spares {
    /// For so many of a job's threads.
    pub fn new(Runtime { budget, account, .. }: &Runtime, threads: usize) -> Self {
        let limit = (budget.memory / budget.threads / 16).min(MOST_KEPT) * threads;
        Spares { buffers: VecDeque::new(), held: 0, limit, memory: account.reservation() }
    }

    /// What they take of the budget.
    #[cfg(feature = "table-files")]
    pub fn memory(&self) -> usize {
        self.memory.bytes()
    }

    /// The smallest that has room for `len` bytes, unless it is much larger and by more than `slack`.
    /// A very large one may be new, since it can then have huge pages.
    pub fn take(&mut self, len: usize, slack: usize) -> Option<Vec<u8>> {
        let fitting = len..=len + slack.max(len / 4);
        let sizes = self.buffers.iter().map(Vec::capacity).zip(0..);
        let Some((size, index)) = sizes.filter(|(size, _)| fitting.contains(size)).min() else {
            return (len >= HUGE_PAGE)
                .then(|| vec![0; len])
                .inspect(|it| os::advise_huge_pages(it));
        };
        self.held -= size;
        self.buffers.remove(index)
    }

    /// Frees those of `size` bytes or more. None may be taken at the time.
    #[cfg(feature = "table-files")]
    pub fn drop_from(&mut self, size: usize) {
        let (large, small) = self.buffers.drain(..).partition(|it| it.capacity() >= size);
        self.buffers = small;
        VecDeque::into_iter(large).for_each(free);
        self.held = self.buffers.iter().map(Vec::capacity).sum();
        self.memory.shrink_to(self.held);
    }

    pub fn keep(&mut self, buffer: Vec<u8>) {
        if buffer.capacity() > self.limit {
            return free(buffer);
        }
        self.held += buffer.capacity();
        self.buffers.push_back(buffer);
        if let Some(more @ 1..) = self.held.min(self.limit).checked_sub(self.memory.bytes()) {
            // If no room can be made, fewer are kept.
            _ = self.memory.try_grow(more);
        }
        while self.held > self.memory.bytes()
            && let Some(oldest) = self.buffers.pop_front()
        {
            self.held -= oldest.capacity();
            free(oldest);
        }
    }
}

impl Drop for Spares {
    fn drop(&mut self) {
        self.buffers.drain(..).for_each(free);
    }
}
