//! Setting bad records aside.

use mr_core::output::TextOutput;
use mr_core::{ErrorKind, Job};

use crate::scratch::{Scratch, assert_fails, pairs};
use crate::support::{any_job, for_seeds};

#[test]
fn a_bad_record_fails_the_job_or_takes_from_its_allowance() {
    let dir = Scratch::new();
    let input = dir.text("a", "a 1/a oops/a 2");
    let sum = |job: Job| job.map(input.clone(), pairs).sum().run(dir.out(), TextOutput);
    assert_fails(sum(Job::new("test")), ErrorKind::UserCode, &["a:2: "]);
    sum(Job::new("test").skip_bad(1)).unwrap();
    assert_eq!(dir.read("part-r-00000"), "a\t3\n");
    let place = dir.path("in/a:2").display().to_string();
    assert_eq!(dir.read("_rejects"), place + "\tinvalid digit found in string\ta oops\n");
}

#[test]
fn rejects_are_in_input_order_and_the_counters_add_up() {
    for_seeds(12, |random| {
        let (dir, job) = (Scratch::new(), any_job(random));
        let is_bad: Vec<_> = (0..600).map(|line| line == 7 || random.u8(..5) == 0).collect();
        let lines: String = is_bad.iter().map(|&bad| if bad { "k ?/" } else { "k 1/" }).collect();
        let bad_lines: Vec<u64> =
            (1..).zip(is_bad).filter(|line| line.1).map(|line| line.0).collect();
        let (input, bad) = (dir.text("a", &lines), bad_lines.len() as u64);
        let sum = |allowed| {
            job.clone().skip_bad(allowed).map(input.clone(), pairs).sum().run(dir.out(), TextOutput)
        };
        assert_fails(sum(bad - 1), ErrorKind::UserCode, &["invalid digit"]);
        dir.assert_untouched();
        let counters = sum(bad).unwrap().counters;
        assert_eq!(counters.map_input_records, 600);
        assert_eq!((counters.rejected_records, counters.map_output_records), (bad, 600 - bad));
        assert_eq!(dir.read("part-r-00000"), format!("k\t{}\n", 600 - bad));
        let line_of = |reject: &str| reject.split('\t').next()?.rsplit(':').next()?.parse().ok();
        assert_eq!(
            dir.read("_rejects").lines().filter_map(line_of).collect::<Vec<u64>>(),
            bad_lines
        );
    });
}

#[test]
fn a_record_that_fails_after_it_emits_is_not_set_aside() {
    let dir = Scratch::new();
    let job = Job::new("test").skip_bad(9).map(dir.text("a", "a 1/a oops"), |line, out| {
        out.emit("lines", 1);
        pairs(line, out)
    });
    assert_fails(job.sum().run(dir.out(), TextOutput), ErrorKind::UserCode, &["a:2"]);
}

#[test]
fn a_side_tables_row_is_not_set_aside() {
    let dir = Scratch::new();
    let table = Job::new("test").skip_bad(9).side_table(dir.text("a", "a 1/b oops"), pairs);
    assert_fails(table.map(drop), ErrorKind::UserCode, &["a:2"]);
}

#[test]
fn a_chain_publishes_each_stages_rejects_once() {
    let (dir, job) = (Scratch::new(), Job::new("test").skip_bad(9));
    let first = job.clone().map(dir.text("a", "a 1/a first"), pairs).sum().store().unwrap();
    assert!(first.rejects().unwrap().ends_with(b"\ta first\n"));
    let second = job.clone().map(&first, |(key, sum), out| out.emit(key, sum)).store().unwrap();
    job.map(dir.text("b", "a last/a 5"), pairs)
        .map(&first, |(key, sum), out| out.emit(key, sum))
        .map(&second, |(key, sum), out| out.emit(key, sum))
        .sum()
        .run(dir.out(), TextOutput)
        .unwrap();
    assert_eq!(dir.read("part-r-00000"), "a\t7\n");
    let rejects = dir.read("_rejects");
    let records: Vec<_> = rejects.lines().filter_map(|line| line.rsplit('\t').next()).collect();
    assert_eq!(records, ["a first", "a last"]);
}

#[test]
fn an_input_whose_records_are_all_bad_fails_the_job() {
    let (dir, job) = (Scratch::new(), Job::new("test").skip_bad(9));
    let bad = || job.clone().map(dir.text("a", "a first/a last"), pairs);
    let words = ["every record", "a:1: invalid digit"];
    assert_fails(bad().run(dir.out(), TextOutput), ErrorKind::BadRecord, &words);
    let beside_good = bad().map(dir.text("b", "b 1"), pairs).sum();
    assert_fails(beside_good.store().map(drop), ErrorKind::BadRecord, &words);
    dir.assert_untouched();
}

#[test]
fn rejects_far_larger_than_their_batch_are_all_kept() {
    let dir = Scratch::new();
    let input = dir.text("a", &format!("a 1{}", "/a x".repeat(30_000)));
    Job::new("test").skip_bad(30_000).map(input, pairs).run(dir.out(), TextOutput).unwrap();
    let place = dir.path("in/a").display().to_string();
    let reject = |line| format!("{place}:{line}\tinvalid digit found in string\ta x\n");
    assert!(dir.read("_rejects") == (2..30_002).map(reject).collect::<String>());
}
