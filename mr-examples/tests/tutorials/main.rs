//! The `mr` command and the tutorials' jobs, through the binary.

mod advice;
mod calls;
#[cfg(unix)]
#[path = "../faults/disposition.rs"]
mod disposition;
mod formats;
mod hadoop;
mod jobs;
#[cfg(target_os = "linux")]
mod progress;
mod report;
#[cfg(unix)]
mod signals;
mod support;
mod tables;
