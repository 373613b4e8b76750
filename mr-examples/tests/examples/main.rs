//! The larger examples, through the binary, each against a plain computation in memory.

mod common_friends;
mod declared_order;
mod dedup;
mod file_kinds;
mod flow;
mod headers;
mod hive;
mod inverted_index;
mod near_dedup;
mod pagerank;
mod replace_partitions;
mod sessions;
mod sort_check;
#[path = "../tutorials/support.rs"]
#[allow(dead_code, reason = "shared with another test binary")]
mod support;
mod table_keys;
mod table_types;
mod tables;
mod top_n;

use support::Sandbox;

/// Settings that must not change a result.
const RESOURCES: [&str; 2] = ["--threads 1", "--threads 3 --memory 64M --split-size 3K"];

/// A sandbox with a generated file `in` that has a hot key, and that file's text.
fn generated(workload: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.output(&format!("generate {workload} --hot 0.33 -o in"), 0);
    let text = sandbox.read("in");
    (sandbox, text)
}

#[track_caller]
fn assert_always(sandbox: &Sandbox, job: &str, expected: &str) {
    assert!(!expected.is_empty());
    for resources in RESOURCES {
        assert_eq!(sandbox.result(&format!("{job} {resources}")), expected, "{resources}");
    }
}

#[test]
fn each_passes_the_check_on_its_sample_and_takes_an_empty_input() {
    let sandbox = Sandbox::new();
    sandbox.write("empty", "");
    for (job, sample) in [
        ("sessions", "access.log"),
        ("dedup --key id --latest version", "accounts.jsonl"),
        ("near-dedup --text body", "articles.jsonl"),
        ("inverted-index", "friends.txt"),
        ("top-n -n 2 --with-ties", "scores.txt"),
        ("flow", "traffic.txt"),
        ("common-friends", "friends.txt"),
        ("pagerank --tolerance 0.1", "links.txt"),
    ] {
        let is_tool = job.contains("dedup");
        sandbox.output(&format!("{job} {sample} --check"), if is_tool { 2 } else { 0 });
        assert_eq!(sandbox.run(&format!("{job} empty"))["counters"]["reduce_output_records"], 0);
    }
}
