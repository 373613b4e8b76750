//! Starting a command with a known attitude to signals, whatever the tests themselves inherited.
#![allow(unsafe_code)]

use std::os::unix::process::CommandExt;
use std::process::Command;

/// Has `command` start with `signal` ignored, or with its default action.
pub fn inherit(command: &mut Command, signal: i32, is_ignored: bool) -> &mut Command {
    let action = if is_ignored { libc::SIG_IGN } else { libc::SIG_DFL };
    // SAFETY: `signal` is async-signal-safe, and installs no handler here.
    unsafe {
        command.pre_exec(move || {
            libc::signal(signal, action);
            Ok(())
        })
    }
}
