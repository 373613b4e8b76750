//! Fails the Nth file operation of a job, for every N.

use std::fs;

use mr_core::fs::faults;
use mr_core::input::TextInput;
use mr_core::output::TextOutput;
use mr_core::{ErrorKind, FilePerKey, Job, NamedOutput, Report, Result};

use crate::support::{Scene, assert_names_path, spilling, watched};

/// Each run must leave the directory as it was, or as a run with no fault leaves it.
fn sweep(scene: &Scene, job: Job, overwrite: bool, run: impl Fn(Job) -> Result<Report>) -> Report {
    let job = job.overwrite(overwrite);
    let restore = || {
        if overwrite {
            let old = scene.keys(Job::new("old").overwrite(true)).fold(|_, ()| {});
            old.run(&scene.output, TextOutput::default().separator("old")).unwrap();
        } else if scene.output.exists() {
            fs::remove_dir_all(&scene.output).unwrap();
        }
    };
    let report = run(job.clone()).unwrap();
    let right = scene.snapshot();
    restore();
    let before = scene.snapshot();
    assert_ne!(before, right);
    let mut failures = 0;
    for successes in 0.. {
        faults::fail_after(successes);
        let result = watched(job.clone(), &run);
        let happened = faults::disarm();
        match result {
            Ok(_) => {
                assert!(scene.snapshot() == right, "wrong output after {successes} operations");
                restore();
            }
            Err(error) => {
                assert_eq!(error.kind(), ErrorKind::Io, "{error}");
                assert!(error.to_string().contains("injected fault"), "{error}");
                if !error.to_string().starts_with("<output of faults>: ") {
                    assert_names_path(&error, &scene.dir);
                }
                assert!(scene.snapshot() == before, "leftovers after: {error}");
                failures += 1;
            }
        }
        if !happened {
            // The others are the removal of stale and of own files, which do not decide a job's outcome.
            assert!(successes - failures <= 10, "only {failures} of {successes} faults were seen");
            println!("{successes} operations, {failures} errors");
            break;
        }
    }
    report
}

#[test]
fn a_sort_that_merges_in_several_passes() {
    for (threads, overwrite) in [(1, true), (3, false)] {
        let scene = Scene::alone(150);
        let job = spilling(threads).split_size(300).shrink_buffers(100_000).reducers(2);
        let counters = sweep(&scene, job, overwrite, |job| scene.sort(job)).counters;
        assert!(counters.spilled_records > 2 * counters.map_output_records, "{counters:?}");
    }
}

/// The reducer cannot see that a read or a write failed, and goes on through its whole group.
#[test]
fn a_group_that_outgrows_every_buffer_and_is_read_twice() {
    for (threads, overwrite) in [(1, false), (3, true)] {
        let scene = Scene::alone(150);
        sweep(&scene, spilling(threads).split_size(200), overwrite, |job| {
            job.map(TextInput::new(&scene.input), |line, out| out.emit(0_u8, line))
                .reduce(|_, group, out| {
                    while let Some(line) = group.next_value() {
                        out.emit(line.repeat(1000), ());
                    }
                    group.next();
                    group.rewind();
                    while group.next().is_some() {}
                })
                .run(&scene.output, TextOutput::default())
        });
    }
}

#[test]
fn a_chain_with_a_dataset_rejects_and_named_outputs() {
    let odd = NamedOutput::<u32, ()>::new("odd", TextOutput::default()).unwrap();
    let digits = FilePerKey::<u32, ()>::new("digits", TextOutput::default()).unwrap();
    for (threads, overwrite) in [(1, false), (2, true)] {
        let scene = Scene::alone(100);
        let job = spilling(threads)
            .shrink_buffers(1 << 16)
            .split_size(150)
            .temp_dir(&scene.dir)
            .skip_bad(1);
        let report = sweep(&scene, job, overwrite, |job| {
            let counts = job.clone().map(TextInput::new(&scene.input), |line, out| {
                out.emit(99_u32.checked_div(line.parse()?).ok_or("zero")?, 1_u64);
                Ok(())
            });
            job.map(&counts.sum().store()?, |(number, count), out| {
                if number % 2 == 1 {
                    out.emit_to(&odd, number, ());
                }
                out.emit(count, number);
            })
            .reduce(|count, group, out| {
                for number in group.values() {
                    out.emit_to_file(&digits, (number % 3).to_string(), number, ());
                    out.emit(count, number);
                }
            })
            .run(&scene.output, TextOutput::default())
        });
        assert_eq!(report.earlier_stages[0].counters.rejected_records, 1);
        assert!(report.counters.spills > 0);
    }
}

#[test]
fn a_map_only_job() {
    let scene = Scene::alone(300);
    sweep(&scene, spilling(2).split_size(400), true, |job| {
        scene.keys(job).run(&scene.output, TextOutput::default())
    });
}
