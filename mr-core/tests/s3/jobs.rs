use std::fs;
use std::path::Path;

use mr_core::input::TextInput;
use mr_core::output::TextOutput;
use mr_core::{ErrorKind, Job, Report, Result};

use crate::support::{assert_refused, new_prefix, objects, open_uploads};

/// Sorts lines, and panics when it comes to write one that says `stop`.
fn sort(job: Job, input: &Path, output: &Path) -> Result<Report> {
    job.split_size(20_000)
        .map(TextInput::new(input), |line, out| out.emit(line, ()))
        .reduce(|line: &str, group, out| {
            assert_ne!(line, "stop");
            while group.next().is_some() {
                out.emit(line, ());
            }
        })
        .run(output, TextOutput)
}

#[test]
#[ignore = "needs MinIO"]
fn a_job_writes_the_same_files_as_on_a_file_system() {
    let (bucket, local) = (new_prefix(), tempfile::tempdir().unwrap());
    let text: String =
        (0..20_000).map(|number| format!("{}\r\n", number * 7919 % 10_007)).collect();
    fs::write(local.path().join("in"), &text).unwrap();
    bucket.join("in").unwrap().put(text.into()).unwrap();
    let job = || Job::new("sort").reducers(3).shrink_buffers(512);
    for root in [bucket.url(), local.path()] {
        sort(job(), &root.join("in"), &root.join("out")).unwrap();
    }
    let files = fs::read_dir(local.path().join("out")).unwrap().map(|entry| entry.unwrap());
    let files =
        files.map(|it| (it.file_name().into_string().unwrap(), fs::read(it.path()).unwrap()));
    let output = bucket.join("out").unwrap();
    assert!(objects(&output) == files.collect());

    let again = |job, name| sort(job, output.url(), &bucket.url().join(name));
    again(job(), "again").unwrap();
    assert!(objects(&bucket.join("again").unwrap()) == objects(&output));
    assert_refused(again(job(), "again"), ErrorKind::OutputExists, "already exists");
    assert_refused(again(job(), "in"), ErrorKind::OutputExists, "already exists");
    assert_refused(again(job().overwrite(true), "again"), ErrorKind::Config, "refused on S3");
}

#[test]
#[ignore = "needs MinIO"]
fn a_failed_job_leaves_nothing() {
    let bucket = new_prefix();
    let (input, output) = (bucket.join("in").unwrap(), bucket.join("out").unwrap());
    let text = format!("{}\n", "a".repeat(9999)).repeat(1200) + "stop";
    input.put(text.into()).unwrap();
    assert_refused(sort(Job::new("sort"), input.url(), output.url()), ErrorKind::Panic, "stop");
    assert!(objects(&output).is_empty());
    assert_eq!(open_uploads(&output, "part-r-00000"), 0);
}

#[test]
#[ignore = "needs MinIO"]
fn an_output_of_one_file_is_one_object() {
    let bucket = new_prefix();
    let [good, bad, output] = ["good", "bad", "out/sorted.txt"].map(|it| bucket.join(it).unwrap());
    good.put("b\na\n".into()).unwrap();
    bad.put("a\nstop\n".into()).unwrap();
    let run = |input: &Path| sort(Job::new("sort").one_file(true), input, output.url());
    assert_refused(run(bad.url()), ErrorKind::Panic, "stop");
    assert!(objects(&output.parent()).is_empty());
    run(good.url()).unwrap();
    assert_refused(run(good.url()), ErrorKind::OutputExists, "already exists");
    assert!(objects(&output.parent()) == [("sorted.txt".into(), "a\nb\n".into())].into());
}
