//! What every phase of a running job shares: its memory, its threads, and its first failure.

mod budget;
mod commands;
mod figures;
mod handle;
mod report;
mod signal;
mod user_counters;

pub(crate) use budget::{Budget, CombinerUse};
#[cfg(all(feature = "pipe", unix))]
pub(crate) use commands::Invocation;
pub(crate) use commands::{CommandLog, CommandUse, file_digest};
pub(crate) use figures::Figures;
pub use handle::{JobHandle, Phase, Progress};
pub(crate) use report::InputTally;
pub use report::{Counters, GroupSize, Report};
pub(crate) use signal::{Signal, Step, Wait};
pub(crate) use user_counters::ThreadCounters;

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use mr_io::serial::{SerialTime, process_time, untimed};
use mr_io::{Error, ErrorKind, Result};
use parking_lot::Mutex;
use rayon::{ThreadPool, Yield};

use crate::memory::{Account, Reservation};
use crate::os;

thread_local!(static IN_JOB: Cell<bool> = const { Cell::new(false) });

/// Whether this thread is working for a job, so that a job which it starts is nested in that one.
pub(crate) fn is_in_job() -> bool {
    IN_JOB.get()
}

pub(crate) struct Runtime {
    pub budget: Budget,
    pub temp_dir: PathBuf,
    pub max_file_size: Option<u64>,
    pub account: Arc<Account>,
    /// What the threads need whatever the data.
    pub working_memory: Mutex<Reservation>,
    /// With a checkpoint, where the commands that it starts are logged.
    pub commands: Option<Arc<CommandLog>>,
    pub report: Mutex<Report>,
    pub signal: Arc<Signal>,
    pub serial: SerialTime,
    /// Whether a task has the turn to read a long line from its child.
    #[cfg(feature = "pipe")]
    pub has_long_line: std::sync::atomic::AtomicBool,
    handle: JobHandle,
    /// The process's processor time when the job started.
    started: Duration,
    phase: Mutex<Option<(Phase, Instant)>>,
    /// Started on first use: a small job runs on its caller's thread.
    threads: OnceLock<ThreadPool>,
}

impl Runtime {
    pub fn new(
        name: &str,
        budget: Budget,
        account: Arc<Account>,
        temp_dir: PathBuf,
        handle: JobHandle,
    ) -> Self {
        Runtime {
            report: Mutex::new(Report::new(name, budget.threads, budget.memory as u64)),
            budget,
            commands: None,
            max_file_size: None,
            temp_dir,
            working_memory: Mutex::new(account.reservation()),
            account,
            signal: Arc::new(Signal::new(handle.clone())),
            serial: SerialTime::default(),
            #[cfg(feature = "pipe")]
            has_long_line: false.into(),
            handle,
            started: process_time(),
            phase: Mutex::new(None),
            threads: OnceLock::new(),
        }
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.signal.check()
    }

    /// Runs a job from the thread that started it. All that it does not share out is serial work.
    pub fn enter<T>(&self, job: impl FnOnce() -> Result<T>) -> Result<T> {
        let _span = tracing::info_span!("job", name = self.report.lock().name).entered();
        let was_in_job = IN_JOB.replace(true);
        let result = self.serial.time(|| catch_panic(job));
        IN_JOB.set(was_in_job);
        result
    }

    /// Starts a phase with `total` work, and ends the one before it. One that starts over keeps its
    /// clock running.
    pub fn begin(&self, phase: Phase, total: u64) {
        let resumed = self.phase.lock().take_if(|(current, _)| *current == phase);
        self.end_phase();
        tracing::info!(%phase, total, "phase started");
        self.handle.begin(phase, total);
        *self.phase.lock() = Some(resumed.unwrap_or((phase, Instant::now())));
    }

    pub fn advance(&self, work: u64, records_read: u64) {
        self.account.note_progress();
        self.handle.advance(work, records_read);
    }

    /// Completes the report, and gives it up.
    pub fn finish(&self) -> Report {
        self.end_phase();
        let mut report = std::mem::take(&mut *self.report.lock());
        report.peak_memory = os::peak_memory();
        (report.processor_time, report.serial_time) =
            (process_time() - self.started, self.serial.get());
        tracing::info!(name = report.name, elapsed = ?report.elapsed(), counters = ?report.counters, "job finished");
        report
    }

    /// Runs `work` at once on up to `workers` threads, which it numbers. They may wait for each
    /// other. The first failure stops the job, and is returned.
    pub fn parallel(
        &self,
        workers: usize,
        work: &(dyn Fn(usize) -> Result<()> + Sync),
    ) -> Result<()> {
        let failure = OnceLock::new();
        let run = |worker| {
            if let Err(error) = catch_panic(|| work(worker)) {
                _ = failure.set(error);
                self.signal.fail();
            }
        };
        if workers.min(self.budget.threads) <= 1 {
            run(0);
        } else {
            // Each needs a thread of its own: `spawn` would let a thread start a second worker
            // while user code waits in a nested `join`.
            let threads = self.threads()?;
            untimed(|| threads.broadcast(|it| (it.index() < workers).then(|| run(it.index()))));
        }
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// Calls `work` on every item, with state that each of up to `workers` threads makes once. A
    /// worker of [`Self::parallel`] may call it: threads that are idle or [`help`](Self::help) join in.
    /// `items` are taken under a lock, so any that take work to make count it as [serial](Self::serial).
    pub fn for_each<T, S: Default>(
        &self,
        workers: usize,
        items: impl Iterator<Item = T> + Send,
        work: impl Fn(&mut S, T) -> Result<()> + Sync,
    ) -> Result<()> {
        let workers =
            workers.min(self.budget.threads).min(items.size_hint().1.unwrap_or(usize::MAX));
        let (items, failure) = (Mutex::new(items.fuse()), OnceLock::new());
        let next = || items.lock().next().filter(|_| failure.get().is_none());
        let run = || {
            let mut state = S::default();
            let mut work = |item| self.check().and_then(|()| work(&mut state, item));
            if let Err(error) = catch_panic(|| std::iter::from_fn(next).try_for_each(&mut work)) {
                _ = failure.set(error);
            }
        };
        if workers <= 1 {
            run();
        } else {
            let threads = self.threads()?;
            untimed(|| {
                threads.in_place_scope(|scope| {
                    (1..workers).for_each(|_| scope.spawn(|_| run()));
                    self.signal
                        .wake_all(|wait| matches!(wait, Wait::Spill | Wait::Idle | Wait::Batch(_)));
                    run();
                });
            });
        }
        failure.into_inner().map_or(Ok(()), Err)
    }

    /// Has one of the job's threads lead `steps` that are short and each shared out. The caller's
    /// would be one more than there are cores, and would have to wake the others for each step.
    #[cfg(feature = "table-files")]
    pub fn lead<T: Send>(&self, steps: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        if self.budget.threads == 1 {
            return steps();
        }
        let (threads, span) = (self.threads()?, tracing::Span::current());
        untimed(|| threads.install(|| span.in_scope(|| self.serial.time(steps))))
    }

    /// Has one of the job's threads do `work`, and does not wait for it.
    pub fn spawn(&self, work: impl FnOnce() + Send + 'static) -> Result<()> {
        self.threads().map(|threads| threads.spawn(work))
    }

    /// Runs one task that another thread has offered, such as a part of a spill or a block to
    /// compress. Returns whether there was any.
    pub fn help(&self) -> bool {
        self.threads.get().and_then(ThreadPool::yield_now) == Some(Yield::Executed)
    }

    fn end_phase(&self) {
        if let Some((phase, start)) = self.phase.lock().take() {
            self.report.lock().phases.push((phase, start.elapsed()));
        }
    }

    fn threads(&self) -> Result<&ThreadPool> {
        if let Some(threads) = self.threads.get() {
            return Ok(threads);
        }
        let threads = os::thread_pool(self.budget.threads, || IN_JOB.set(true))?;
        Ok(self.threads.get_or_init(|| threads))
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if self.threads.get().is_some() {
            os::trim_heap();
        }
        self.working_memory.get_mut().shrink_to(0);
        self.account.retire();
    }
}

/// Turns a panic into an error. Whatever it left half done is dropped with the failed job.
#[inline]
pub(crate) fn catch_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| Err(panic_error(&*payload)))
}

#[cold]
fn panic_error(payload: &(dyn Any + Send)) -> Error {
    let message = (payload.downcast_ref::<&str>().copied())
        .or_else(|| payload.downcast_ref::<String>().map(String::as_str));
    Error::new(ErrorKind::Panic, format!("panicked: {}", message.unwrap_or("no message")))
}
