//! Each limit: what is inside it works, and what is past it is refused before it is allocated.

use std::fs::{self, File};
use std::io::Write;

use mr_core::input::TextInput;
use mr_core::output::TextOutput;
use mr_core::sequence::{SequenceInput, SequenceOutput};
use mr_core::{ErrorKind, Job, MAX_REDUCERS, MIN_MEMORY};

use crate::support::{Scene, assert_fails};

/// Runs on its caller's thread, where allocations can be counted, with a record limit of 1 MiB.
fn smallest() -> Job {
    Job::new("limits").threads(1).memory(MIN_MEMORY)
}

fn assert_refused_cheaply(run: impl FnOnce() -> mr_core::Result<mr_core::Report>) {
    let refusal = || assert_fails(run(), ErrorKind::Limit, "limit of 1048576 bytes");
    let used = allocation_counter::measure(refusal);
    assert!(used.bytes_max < 4 << 20, "{used:?}");
}

#[test]
fn ten_gigabytes_with_no_newline_are_refused() {
    let scene = Scene::new(0);
    File::create(&scene.input).unwrap().set_len(10_000_000_000).unwrap();
    assert_refused_cheaply(|| scene.sort(smallest()));
}

#[test]
fn a_length_prefix_that_claims_gigabytes_is_refused() {
    let scene = Scene::new(0);
    scene.keys(smallest()).sorted().run(&scene.output, SequenceOutput::default()).unwrap();
    let header = fs::read(scene.output.join("part-r-00000")).unwrap();
    for claim in [4_000_000_000_u32, 2_000_000_000] {
        let mut file = File::create(&scene.input).unwrap();
        file.write_all(&[&header[..], &claim.to_be_bytes(), &[0, 0, 0, 4]].concat()).unwrap();
        file.set_len(10_000_000_000).unwrap();
        assert_refused_cheaply(|| {
            let input = SequenceInput::<u32, ()>::new(&scene.input);
            let mapped = smallest().map(input, |(key, ()), out| out.emit(key, ()));
            mapped.run(scene.dir.join("copy"), TextOutput::default())
        });
    }
}

#[test]
fn records_at_the_limit_are_spilled_and_merged_as_keys_and_as_values() {
    let scene = Scene::new(0);
    let line = |number: u8| format!("{}{number:02}\n", "x".repeat((1 << 20) - 2));
    fs::write(&scene.input, (0..12).rev().map(line).collect::<String>()).unwrap();
    for key_len in [2, 1 << 20] {
        let mapped = smallest().overwrite(true).map(TextInput::new(&scene.input), |line, out| {
            let (value, key) = line.split_at(line.len() - key_len);
            out.emit(key, value);
        });
        let whole = mapped.reduce(|key, group, out| {
            out.emit([group.next_value().unwrap(), key].concat(), ());
        });
        assert!(whole.run(&scene.output, TextOutput::default()).unwrap().counters.spills > 0);
        assert!(scene.part() == (0..12).map(line).collect::<String>());
    }
}

#[test]
fn an_emitted_record_past_the_limit_names_its_line() {
    let scene = Scene::new(1);
    let huge = "x".repeat(2 << 20);
    let mapped =
        || smallest().map(TextInput::new(&scene.input), |_, out| out.emit(&huge[..], 1_u8));
    for ready in [mapped().sorted(), mapped().sum()] {
        let result = ready.run(&scene.output, TextOutput::default());
        assert_fails(result, ErrorKind::Limit, "input:1: a record is over the limit of 1048576");
    }
}

#[test]
fn settings_past_their_limits_are_refused_with_the_limit() {
    let scene = Scene::new(10);
    assert_fails(scene.sort(smallest().memory(MIN_MEMORY - 1)), ErrorKind::Config, "16 MiB");
    assert_fails(scene.sort(smallest().reducers(MAX_REDUCERS + 1)), ErrorKind::Config, "65536");
    scene.assert_only_input();
    assert_eq!(scene.sort(smallest().threads(64)).unwrap().threads, 1);
    assert_eq!(scene.part(), scene.sorted_lines());
}

#[test]
#[cfg(unix)]
fn thirty_two_descriptors_serve_thousands_of_inputs_runs_and_outputs() {
    use rustix::process::{Resource::Nofile, Rlimit, getrlimit, setrlimit};

    let scene = Scene::alone(0);
    let inputs = scene.dir.join("inputs");
    fs::create_dir(&inputs).unwrap();
    (0..2000).for_each(|n| fs::write(inputs.join(n.to_string()), format!("{n}\n")).unwrap());
    let files = mr_core::FilePerKey::<&str, ()>::new("keys", TextOutput::default()).unwrap();
    let job = smallest().threads(64).memory(64 * MIN_MEMORY).split_size(1).shrink_buffers(1 << 30);
    let mapped = job.map(TextInput::new(inputs), |line, out| {
        out.emit_to_file(&files, line, line, ());
        out.emit(line, ());
        // Other threads open their files meanwhile, as they would on as many cores.
        std::thread::sleep(std::time::Duration::from_millis(1));
    });
    let usual = getrlimit(Nofile);
    setrlimit(Nofile, Rlimit { current: Some(32), ..usual }).unwrap();
    let report = mapped.sorted().run(&scene.output, TextOutput::default());
    setrlimit(Nofile, usual).unwrap();
    assert!(report.unwrap().counters.spills > 2000);
    assert_eq!(scene.part().lines().count(), 2000);
    assert_eq!(fs::read_dir(scene.output.join("keys")).unwrap().count(), 2000);
}
