//! Ctrl-C, `kill`, a closed terminal and the limit on file size.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use crate::disposition::inherit;
use crate::support::Sandbox;

/// Sends `signal` to a job that has read 200 lines and waits for more.
fn signalled(sandbox: &Sandbox, signal: i32, is_ignored: bool) -> Child {
    let mut command = sandbox.command("sort - -o out");
    inherit(&mut command, signal, is_ignored);
    let mut job = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // More than a pipe holds, so the job has begun to read when this returns.
    let lines = format!("{:999}\n", "line").repeat(200);
    job.stdin.as_mut().unwrap().write_all(lines.as_bytes()).unwrap();
    let kill = Command::new("sh").arg("-c").arg(format!("kill -{signal} {}", job.id())).status();
    assert!(kill.unwrap().success());
    job
}

#[test]
fn a_signal_that_the_caller_ignores_stays_ignored() {
    for signal in [1, 2] {
        let sandbox = Sandbox::new();
        assert!(signalled(&sandbox, signal, true).wait_with_output().unwrap().status.success());
        assert_eq!(sandbox.read("out/part-r-00000").lines().count(), 200);
    }
}

#[test]
fn a_signal_stops_a_job_that_waits_for_input_and_leaves_nothing() {
    for (signal, input_ends) in [(1, false), (2, false), (15, false), (2, true)] {
        let sandbox = Sandbox::new();
        let before = sandbox.names();
        let mut job = signalled(&sandbox, signal, false);
        let mut input = job.stdin.take();
        input.take_if(|_| input_ends);
        let output = job.wait_with_output().unwrap();
        assert_eq!(output.status.signal(), Some(signal));
        assert_eq!(output.stderr, b"error: the job was cancelled\n");
        assert_eq!(sandbox.names(), before);
    }
}

#[test]
fn the_limit_on_file_size_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox.write("in", "line\n".repeat(2000));
    let before = sandbox.names();
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"ulimit -f 1 && exec "$0" sort in -o out"#, env!("CARGO_BIN_EXE_mr")]);
    let output = shell.current_dir(sandbox.path(".")).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("part-r-00000"));
    assert_eq!(sandbox.names(), before);
}
