use std::path::Path;
use std::sync::Barrier;
use std::{env, thread};

use mr_core::fs::faults;
use mr_core::input::{MemoryInput, TextInput};
use mr_core::output::TextOutput;
use mr_core::{ErrorKind, FilePerKey, Job, Report, Result};

use crate::remote::{assert_refused, check_adding_partitions, put_days, read_days, sort};
use crate::support::{at, new_dir, put, snapshot};

/// Writes `text` to a part, and to a file in a subdirectory. `meanwhile` runs in the mapper.
fn write(job: Job, output: &Path, text: &str, meanwhile: impl Fn() + Sync) -> Result<Report> {
    let files = FilePerKey::<&str, ()>::new("by-key", TextOutput)?;
    job.threads(1)
        .map(MemoryInput::new(&[text]), |&text, out| {
            meanwhile();
            out.emit(text, ());
            out.emit_to_file(&files, "a:b", text, ());
        })
        .run(output, TextOutput)
}

fn replace(output: &Path, text: &str) -> Result<Report> {
    write(Job::new("write").overwrite(true), output, text, || {})
}

#[track_caller]
fn assert_holds(dir: &Path, text: &str) {
    let local = tempfile::tempdir().unwrap();
    replace(&local.path().join("out"), text).unwrap();
    assert_eq!(snapshot(dir), snapshot(local.path()));
}

#[test]
#[ignore = "needs HDFS"]
fn any_one_failed_request_leaves_the_old_output_or_the_new() {
    let (dir, _turn) = new_dir();
    for successes in 0.. {
        replace(&dir.join("out"), "old").unwrap();
        faults::fail_after(successes);
        let result = replace(&dir.join("out"), "new");
        let has_failed = faults::disarm();
        assert_holds(&dir, if result.is_ok() { "new" } else { "old" });
        if !has_failed {
            assert!(result.is_ok() && successes > 20);
            break;
        }
    }
}

#[test]
#[ignore = "needs HDFS"]
fn one_of_several_jobs_wins_unless_they_overwrite() {
    for overwrite in [false, true] {
        let ((dir, _turn), started) = (new_dir(), Barrier::new(4));
        let job = |text| {
            let job = Job::new("race").memory(16 << 20).overwrite(overwrite);
            write(job, &dir.join("out"), text, || _ = started.wait()).map(|_| text)
        };
        let results = thread::scope(|scope| {
            ["a", "b", "c", "d"].map(|text| scope.spawn(move || job(text))).map(|job| job.join())
        });
        let (won, lost): (Vec<_>, _) = results.into_iter().flatten().partition(Result::is_ok);
        assert_eq!(won.len(), if overwrite { 4 } else { 1 }, "{lost:?}");
        let text = String::from_utf8(at(&dir.join("out/part-m-00000")).read().unwrap()).unwrap();
        assert!(won.iter().flatten().any(|&won| won == text.trim()));
        assert_holds(&dir, text.trim());
        lost.into_iter().for_each(|lost| assert_refused(lost, ErrorKind::OutputExists, "exists"));
    }
}

#[test]
#[ignore = "needs HDFS"]
fn what_must_be_spared_is_refused_before_any_work() {
    let (dir, _turn) = new_dir();
    let output = dir.join("out");
    replace(&output, "old").unwrap();
    let never = || panic!("a mapper ran");
    assert_refused(write(Job::new("x"), &output, "", never), ErrorKind::OutputExists, "exists");
    for name in ["a:b", &"x".repeat(300)] {
        assert_refused(write(Job::new("x"), &dir.join(name), "", never), ErrorKind::Io, name);
    }
    let by_address = format!("hdfs://{}", env::var("MR_TEST_NAMENODE").unwrap());
    for cluster in ["hdfs://", &by_address] {
        let input = format!("{cluster}{}/part*", at(&output).as_str());
        let result = sort(Job::new("x").overwrite(true), input.as_ref(), &output);
        assert_refused(result, ErrorKind::OutputExists, "overlaps the input");
    }
    assert_holds(&dir, "old");
    put(&output.join("notes"), b"mine");
    assert_refused(replace(&output, "new"), ErrorKind::OutputExists, "no job wrote notes");
}

#[test]
#[ignore = "needs HDFS"]
fn an_output_of_one_file_is_replaced_only_by_a_whole_one() {
    let (dir, _turn) = new_dir();
    let (input, output) = (dir.join("in"), dir.join("out/sorted.txt"));
    for (text, expected) in [("b\na\n", "a\nb\n"), ("a\nstop\n", "a\nb\n"), ("c", "c\n")] {
        put(&input, text.as_bytes());
        let result = sort(Job::new("sort").one_file(true).overwrite(true), &input, &output);
        assert_eq!(result.is_err(), text.contains("stop"));
        assert_eq!(
            snapshot(&dir.join("out")),
            [("sorted.txt".into(), Some(expected.into()))].into()
        );
    }
}

#[test]
#[ignore = "needs HDFS"]
fn input_that_is_replaced_before_it_is_read_fails_the_job() {
    let (dir, _turn) = new_dir();
    let [first, second] = ["in/1", "in/2"].map(|name| dir.join(name));
    [&first, &second].into_iter().for_each(|file| put(file, b"old"));
    let job = Job::new("x").threads(1).map(TextInput::new(dir.join("in")), |line, out| {
        put(&second, b"new");
        out.emit(line, ());
    });
    assert_refused(job.run(dir.join("new/out"), TextOutput), ErrorKind::Io, "2: the file changed");
    assert!(snapshot(&dir).keys().all(|name| name.starts_with("in")));
}

#[test]
#[ignore = "needs HDFS"]
fn partitions_are_added_and_replaced() {
    let (dir, _turn) = new_dir();
    let (local, table) = (tempfile::tempdir().unwrap(), dir.join("table"));
    for root in [&dir, local.path()] {
        check_adding_partitions(&root.join("table"));
        put_days(&root.join("table"), &["a", "e", "f"], "last", TextOutput).unwrap();
    }
    assert_eq!(read_days(&table), ["a last", "b:% old", "c new", "d new", "e last", "f last"]);
    assert_eq!(snapshot(&dir), snapshot(local.path()));
}

#[test]
#[ignore = "needs HDFS"]
fn any_one_failed_request_leaves_each_partition_old_or_new() {
    let (dir, _turn) = new_dir();
    let table = dir.join("table");
    for successes in 0.. {
        put_days(&table, &["a", "b", "c"], "old", TextOutput).unwrap();
        faults::fail_after(successes);
        let result = put_days(&table, &["a", "b"], "new", TextOutput);
        let has_failed = faults::disarm();
        let found = read_days(&table).join(",");
        let unfinished = ["a old,b old,c old", "a new,b old,c old"].contains(&&found[..]);
        assert!(found == "a new,b new,c old" || (result.is_err() && unfinished), "{found}");
        if !has_failed {
            break;
        }
    }
}
