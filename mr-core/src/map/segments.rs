//! Gives each thread a *segment* of the input: some consecutive tasks.
//!
//! Records with equal keys then stay in input order at no cost, and a combiner's table lives on
//! from task to task. A thread that runs out takes the back half of the longest segment left.

use std::ops::Range;

use parking_lot::Mutex;

pub(super) struct Segments(Mutex<Vec<Range<usize>>>);

impl Segments {
    pub fn new(tasks: Range<usize>, threads: usize) -> Self {
        let cut = |thread: usize| tasks.start + (tasks.len() * thread).div_ceil(threads);
        Segments(Mutex::new((0..threads).map(|thread| cut(thread)..cut(thread + 1)).collect()))
    }

    pub fn next(&self, thread: usize) -> Option<usize> {
        let mut segments = self.0.lock();
        if segments[thread].is_empty() {
            let longest = segments.iter_mut().max_by_key(|segment| segment.len())?;
            let taken = longest.start + longest.len() / 2..longest.end;
            longest.end = taken.start;
            segments[thread] = taken;
        }
        segments[thread].next()
    }
}
