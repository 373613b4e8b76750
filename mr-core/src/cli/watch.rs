//! Signals and the progress bar. One thread looks after both, and nothing ever waits for it.
#![allow(unsafe_code)]

use std::sync::LazyLock;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::time::Duration;
use std::{process, thread};

use parking_lot::Mutex;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::low_level;

use super::progress::StageBar;
use super::terminal;
use crate::{JobHandle, Phase, commit};

const TICK: Duration = Duration::from_millis(100);
/// How long a cancelled job has to stop by itself. One that waits for a pipe never does.
const GRACE: Duration = Duration::from_millis(400);

/// The signal that cancelled the job, or 0.
static SIGNAL: AtomicI32 = AtomicI32::new(0);
static BAR: Mutex<Option<StageBar>> = Mutex::new(None);

static HANDLE: LazyLock<JobHandle> = LazyLock::new(|| {
    let handle = JobHandle::new();
    // Without the thread there is no bar, and signals kill the process, which publishes nothing.
    if crate::os::spawn("watch", watch).is_ok() {
        for signal in ending_signals() {
            let handle = handle.clone();
            // In the handler itself: Ctrl-C also ends the program that feeds a pipe, and the job
            // must not take that for the end of its input.
            let cancel = move || {
                SIGNAL.store(signal, SeqCst);
                handle.cancel();
            };
            // SAFETY: the action is two atomic stores, which are async-signal-safe.
            _ = unsafe { low_level::register(signal, cancel) };
        }
    }
    handle
});

/// The signals that ask the process to end, less those that it was started to ignore, as by `nohup`
/// or as a script's background job.
#[cfg(unix)]
fn ending_signals() -> impl Iterator<Item = i32> {
    [SIGINT, SIGTERM, libc::SIGHUP].into_iter().filter(|&signal| {
        // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it.
        let action = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            action
        };
        action.sa_sigaction != libc::SIG_IGN
    })
}

#[cfg(not(unix))]
fn ending_signals() -> impl Iterator<Item = i32> {
    [SIGINT, SIGTERM].into_iter()
}

/// The handle of every job of this process.
pub(super) fn handle() -> &'static JobHandle {
    &HANDLE
}

/// Calls `run` under `bar`. A job that ends before the next tick does no work for it.
pub(super) fn with_progress<T>(bar: Option<StageBar>, run: impl FnOnce() -> T) -> T {
    *BAR.lock() = bar;
    let result = run();
    BAR.lock().take();
    result
}

/// Ends the process by the signal that it got, if any.
pub(super) fn exit_if_signalled() {
    let signal = SIGNAL.load(SeqCst);
    if signal != 0 {
        // Held to the end, so that only one thread speaks.
        let mut bar = BAR.lock();
        bar.take();
        terminal::error("the job was cancelled");
        _ = low_level::emulate_default_handler(signal);
        process::exit(128 + signal);
    }
}

fn watch() {
    while SIGNAL.load(SeqCst) == 0 {
        thread::sleep(TICK);
        if let (Some(bar), Some(progress)) = (&mut *BAR.lock(), HANDLE.progress()) {
            bar.show(progress);
        }
    }
    thread::sleep(GRACE);
    // A job that has not begun to commit will see the cancellation before it does. One that has is
    // left as a kill leaves it, for the next job to sweep.
    if HANDLE.progress().is_none_or(|progress| progress.phase != Phase::Commit) {
        commit::abandon_all();
    }
    exit_if_signalled();
}
