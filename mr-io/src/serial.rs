//! Measures the processor time of work that only one thread can do.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

thread_local! {
    /// Inside a timed section: how much of it does not count.
    static EXCLUDED: Cell<Option<Duration>> = const { Cell::new(None) };
}

/// The sum of a job's serial sections.
#[derive(Default)]
pub struct SerialTime(AtomicU64);

impl SerialTime {
    /// Adds the time that this thread spends on `work`, less its [`untimed`] parts.
    pub fn time<T>(&self, work: impl FnOnce() -> T) -> T {
        let (result, counted) = section(Some(Duration::ZERO), work);
        self.0.fetch_add(counted.as_nanos() as u64, Relaxed);
        result
    }

    /// The total so far.
    pub fn get(&self) -> Duration {
        Duration::from_nanos(self.0.load(Relaxed))
    }
}

/// Leaves `work` out of any section around it: a file operation, or work that threads share.
pub fn untimed<T>(work: impl FnOnce() -> T) -> T {
    if EXCLUDED.get().is_some() { section(None, work).0 } else { work() }
}

/// The processor time of all threads of the process, where the system tells.
pub fn process_time() -> Duration {
    clock(false)
}

fn section<T>(excluded: Option<Duration>, work: impl FnOnce() -> T) -> (T, Duration) {
    let (outer, start) = (EXCLUDED.replace(excluded), clock(true));
    let result = work();
    let took = clock(true) - start;
    let excluded = EXCLUDED.replace(outer.map(|outer| outer + took));
    (result, took.saturating_sub(excluded.unwrap_or_default()))
}

#[cfg(unix)]
fn clock(of_thread: bool) -> Duration {
    use rustix::time::{ClockId, clock_gettime};
    let clock = if of_thread { ClockId::ThreadCPUTime } else { ClockId::ProcessCPUTime };
    clock_gettime(clock).try_into().unwrap_or_default()
}

#[cfg(not(unix))]
fn clock(_: bool) -> Duration {
    Duration::ZERO
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    const STEP: Duration = Duration::from_millis(20);

    fn work(steps: u32) {
        let end = clock(true) + steps * STEP;
        while clock(true) < end {}
    }

    #[test]
    fn a_section_counts_its_own_work_once() {
        let serial = SerialTime::default();
        serial.time(|| {
            work(1);
            untimed(|| {
                work(4);
                serial.time(|| work(1));
            });
            serial.time(|| work(4));
        });
        assert!((6 * STEP..10 * STEP).contains(&serial.get()), "{:?}", serial.get());
    }
}
