//! The flags, progress bar and summary of the `mr` command, for a program of your own.
//!
//! ```no_run
//! use mr_core::cli::{self, JobArgs};
//!
//! fn main() -> std::process::ExitCode {
//!     cli::main(|args: JobArgs| {
//!         let lengths = args.job("line lengths").map(args.text(), |line, out| {
//!             out.emit(line.len(), 1_u64);
//!         });
//!         args.run(lengths.sum())
//!     })
//! }
//! ```

mod advice;
mod args;
mod json;
mod progress;
mod run;
mod sequence;
mod shaping;
mod spark;
mod stdout;
mod summary;
#[cfg(feature = "table-files")]
mod table;
mod terminal;
mod watch;

use std::ffi::OsString;
use std::process::ExitCode;
use std::{env, panic};

use mr_io::{Error, ErrorKind, Result};
use parking_lot::Mutex;

pub use args::{JobArgs, parse_size};
pub use stdout::with_stdout;
#[cfg(feature = "table-files")]
pub use table::{TableArgs, TableWriter};

use crate::os;
use crate::runtime::catch_panic;

/// Where in the source the first panic was.
static PANIC_SITE: Mutex<Option<String>> = Mutex::new(None);

/// Parses the command line as an `A`, calls `run`, and prints any error. A panic is such an error,
/// with a backtrace only if `RUST_BACKTRACE` asks for one.
///
/// The exit status is 0 on success, 1 for a failed job and 2 for a wrong call. A job that a signal
/// cancelled ends by that signal, so that a shell's loop stops too.
pub fn main<A: clap::Parser>(run: impl FnOnce(A) -> Result<()>) -> ExitCode {
    main_from(env::args_os(), run)
}

/// Like [`main`], with these words as the command line. The first is the program's name.
pub fn main_from<A: clap::Parser>(
    words: impl IntoIterator<Item = OsString>,
    run: impl FnOnce(A) -> Result<()>,
) -> ExitCode {
    let mut command = A::command();
    let matches = command.try_get_matches_from_mut(words).unwrap_or_else(|error| error.exit());
    advice::advise_in_flags(&command, Some(&matches));
    shaping::record(&command, &matches);
    let args =
        A::from_arg_matches(&matches).unwrap_or_else(|error| error.format(&mut command).exit());
    os::ignore_file_size_signal();
    if cfg!(panic = "unwind") && env::var_os("RUST_BACKTRACE").is_none_or(|value| value == "0") {
        panic::set_hook(Box::new(|panic| {
            let mut site = PANIC_SITE.lock();
            *site = site.take().or_else(|| panic.location().map(ToString::to_string));
        }));
    }
    let Err(error) = catch_panic(|| run(args)) else { return ExitCode::SUCCESS };
    watch::exit_if_signalled();
    match PANIC_SITE.lock().take().filter(|_| error.kind() == ErrorKind::Panic) {
        Some(site) => terminal::error(&format!("{error} (at {site})")),
        None => terminal::error(&error.to_string()),
    }
    ExitCode::from(if error.kind() == ErrorKind::Config { 2 } else { 1 })
}

fn wrong_call(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Config, message.into())
}
