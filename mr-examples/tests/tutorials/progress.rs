//! The progress bar, on a pseudo-terminal.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::fd::FromRawFd;
use std::process::Stdio;
use std::ptr::{null, null_mut};
use std::time::Duration;

use crate::support::Sandbox;

#[test]
fn a_terminal_shows_the_job_and_its_phase() {
    let (mut screen, mut terminal) = (0, 0);
    // SAFETY: `openpty` fills in two new descriptors, which nothing else owns.
    let (screen, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut screen, &mut terminal, null_mut(), null(), null()), 0);
        (File::from_raw_fd(screen), File::from_raw_fd(terminal))
    };
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("word-count - -o out");
    command.env("TERM", "xterm").env("NO_COLOR", "1").stdin(Stdio::piped()).stderr(terminal);
    let mut job = command.spawn().unwrap();
    // The job waits for its input. If it never draws, the end of that makes it print its summary.
    let input = job.stdin.take();
    let (done, wait) = std::sync::mpsc::channel::<()>();
    std::thread::spawn(move || drop((wait.recv_timeout(Duration::from_secs(30)), input)));

    let mut draws = BufReader::new(&screen).split(b'\r').map(|it| String::from_utf8(it.unwrap()));
    let shown = draws.find(|it| it.as_ref().is_ok_and(|it| it.contains("records"))).unwrap();
    drop(done);
    assert!(job.wait().unwrap().success());
    assert!(shown.as_ref().unwrap().contains("word-count map, 0 records read"), "{shown:?}");
}
