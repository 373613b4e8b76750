use std::path::Path;
use std::process::Command;
use std::{env, fs, thread};

use mr_core::output::TextOutput;
use mr_core::{ErrorKind, Job};

use crate::remote::{assert_refused, check_adding_partitions, put_days, read_days, sort};
use crate::support::{new_prefix, objects, open_uploads, sign};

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
    let as_hadoop = |key: &Path| key.to_str().unwrap().replace("s3:", "s3a:");
    sort(job(), as_hadoop(output.url()).as_ref(), as_hadoop(&bucket.url().join("again")).as_ref())
        .unwrap();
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

#[test]
#[ignore = "needs MinIO"]
fn a_policy_for_what_is_under_the_prefixes_is_enough() {
    if let Ok(root) = env::var("MR_TEST_ROOT") {
        let [input, output] = ["in", "out"].map(|name| Path::new(&root).join(name));
        assert_refused(
            sort(Job::new("x"), &input, &output.with_file_name("no")),
            ErrorKind::Io,
            "403",
        );
        return drop(sort(Job::new("sort"), &input, &output).unwrap());
    }
    let root = new_prefix();
    root.join("in/file").unwrap().put("b\na\n".into()).unwrap();
    let (bucket, key) =
        (format!("arn:aws:s3:::{}", env::var("MR_TEST_BUCKET").unwrap()), root.as_str());
    let prefixes = ["in", "out"].map(|name| format!("{key}/{name}/*"));
    let policy = serde_json::json!({"Version": "2012-10-17", "Statement": [
        {"Effect": "Allow", "Action": ["s3:ListBucket"], "Resource": [bucket],
         "Condition": {"StringLike": {"s3:prefix": prefixes}}},
        {"Effect": "Allow", "Resource": prefixes.each_ref().map(|it| format!("{bucket}/{it}")),
         "Action": ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"]},
    ]});
    let form = ["--data", "Action=AssumeRole&Version=2011-06-15", "--data-urlencode"];
    let role = sign("sts", "", &[&form[..], &[&format!("Policy={policy}")]].concat());
    let field = |name| role.split_once(&format!("<{name}>")).unwrap().1.split('<').next().unwrap();
    let child = Command::new(env::current_exe().unwrap())
        .args(["--ignored", "--exact", thread::current().name().unwrap()])
        .env("MR_TEST_ROOT", root.url())
        .env("AWS_ACCESS_KEY_ID", field("AccessKeyId"))
        .env("AWS_SECRET_ACCESS_KEY", field("SecretAccessKey"))
        .env("AWS_SESSION_TOKEN", field("SessionToken"))
        .output()
        .unwrap();
    assert!(child.status.success(), "{}", String::from_utf8_lossy(&child.stdout));
    assert_eq!(objects(&root)["out/part-r-00000"], b"a\nb\n");
}

#[test]
#[ignore = "needs MinIO"]
fn partitions_are_added_and_never_replaced() {
    let table = new_prefix().join("table").unwrap();
    check_adding_partitions(table.url());
    let before = objects(&table);
    let refused = put_days(table.url(), &["0", "a"], "new", TextOutput);
    assert_refused(refused, ErrorKind::OutputExists, "it has month=1/day=a, and on S3");
    assert!(objects(&table) == before);

    let url = table.url();
    let won = thread::scope(|scope| {
        let jobs = ["one", "two", "three"].map(|text| {
            scope.spawn(move || put_days(url, &["x", "y"], text, TextOutput).map(|_| text))
        });
        Vec::from_iter(jobs.into_iter().filter_map(|job| job.join().unwrap().ok()))
    });
    let [text] = won[..] else { panic!("{won:?}") };
    assert_eq!(read_days(url)[5..], [format!("x {text}"), format!("y {text}")]);
}
