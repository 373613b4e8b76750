//! What a job refuses, and how it tells of a failure.

use std::num::ParseIntError;

use mr_core::input::{MemoryInput, TextInput};
use mr_core::output::{TaskOutput, TextOutput};
use mr_core::{
    Error, ErrorKind, Job, MAX_REDUCERS, MIN_MEMORY, OutputFormat, Place, RecordWriter, Result,
    SortKey, Writable,
};

use crate::scratch::{Scratch, assert_fails, pairs};
use crate::support::{any_job, for_seeds};

#[test]
fn settings_that_cannot_work_are_refused_before_reading() {
    let dir = Scratch::new();
    let job = || Job::new("test");
    let map = |job: Job| job.map(dir.text("a", "not a pair at all"), pairs);
    for (ready, says) in [
        (map(job().reducers(0)).sum(), "1 to 65536 reducers"),
        (map(job().reducers(MAX_REDUCERS + 1)).sum(), "1 to 65536 reducers"),
        (map(job().threads(0)).sum(), "at least 1"),
        (map(job().split_size(0)).map_only(), "at least 1"),
        (map(job().memory(MIN_MEMORY - 1)).sum(), "16 MiB"),
        (map(job()).partition(|_, _| 0).total_order().sum(), "not both"),
        (map(job().reducers(2)).sort_by(|a, b| b.cmp(a)).sorted(), "would split groups"),
        (map(job().reducers(2)).group_by(|a, b| a.cmp(b)).sorted(), "would split groups"),
        (map(job()).combine(|a, b| *a += b).sum(), "one combiner"),
    ] {
        assert_fails(ready.run(dir.out(), TextOutput), ErrorKind::Config, &[says]);
        dir.assert_untouched();
    }
    let skipping = || map(job().skip_bad(1));
    assert_fails(skipping().stream().map(drop), ErrorKind::Config, &["a stream has no"]);
    let owned = job().skip_bad(1).map(dir.all(), |_, out| out.emit(1, 1));
    assert_fails(owned.collect(), ErrorKind::Config, &["a vector has no"]);
    let no_temp = map(job().temp_dir(dir.path("nowhere"))).sum();
    assert_fails(no_temp.run(dir.out(), TextOutput), ErrorKind::Io, &["nowhere"]);
    let missing = skipping().map(TextInput::new(dir.path("missing")), pairs);
    assert_fails(missing.run(dir.out(), TextOutput), ErrorKind::Io, &["missing"]);
    dir.assert_untouched();
}

#[test]
fn a_combiner_is_refused_for_keys_with_unsorted_fields() {
    #[derive(Writable, SortKey, Debug)]
    #[mr(sort_by(0))]
    struct Noted(u8, u8);
    let job = Job::new("test").map(MemoryInput::new(&[1]), |&n, out| out.emit(Noted(n, n), 1));
    let result = job.combine(|a, b| *a += b).sorted().collect();
    assert_fails(result, ErrorKind::Config, &["unsorted fields"]);
}

#[test]
fn a_mappers_error_or_panic_names_the_line() {
    for_seeds(8, |random| {
        let (dir, job, line) = (Scratch::new(), any_job(random), random.usize(1..300));
        let input = dir.text("a", &("k 1/".repeat(line - 1) + "k oops/" + &"k 1/".repeat(50)));
        let place = Place::Line(dir.path("in/a"), line as u64);
        let failing = job.clone().map(input.clone(), pairs).sum().run(dir.out(), TextOutput);
        let error = assert_fails(failing, ErrorKind::UserCode, &["invalid digit"]);
        assert_eq!(error.place(), Some(&place));
        assert!(error.cause().is::<ParseIntError>());
        // A panic is a bug, and no bad record.
        let panicking = job.skip_bad(9).map(input, |line, out| pairs(line, out).expect("a pair"));
        let error =
            assert_fails(panicking.run(dir.out(), TextOutput), ErrorKind::Panic, &["a pair"]);
        assert_eq!(error.place(), Some(&place));
        dir.assert_untouched();
    });
}

#[test]
fn a_reducers_error_or_panic_names_the_key() {
    let numbers: Vec<u32> = (0..500).collect();
    for_seeds(8, |random| {
        let (dir, bad, panics) = (Scratch::new(), random.u32(..500), random.bool());
        let result = any_job(random)
            .reducers(random.usize(1..20))
            .skip_bad(9)
            .map(MemoryInput::new(&numbers), |&number, out| out.emit(number, ()))
            .reduce(|number, _, out| {
                out.emit(number, ());
                assert!(number != bad || !panics, "boom");
                if number == bad { Err("boom".into()) } else { Ok(()) }
            })
            .run(dir.out(), TextOutput);
        let kind = if panics { ErrorKind::Panic } else { ErrorKind::UserCode };
        assert_eq!(
            assert_fails(result, kind, &["boom"]).place(),
            Some(&Place::Key(bad.to_string()))
        );
        dir.assert_untouched();
    });
}

#[test]
fn a_panic_in_any_other_callback_fails_the_job() {
    let dir = Scratch::new();
    let map = || Job::new("test").reducers(2).map(dir.text("a", "a 1/b 2/a 3"), pairs);
    for job in [
        map().partition(|_, _| panic!("boom")).sorted(),
        map().fold(|_, _| panic!("boom")),
        map().total_order().sort_by(|_, _| panic!("boom")).sorted(),
        map().total_order().group_by(|_, _| panic!("boom")).sorted(),
    ] {
        assert_fails(job.run(dir.out(), TextOutput), ErrorKind::Panic, &["boom"]);
        dir.assert_untouched();
    }
}

#[test]
fn a_sum_fails_only_if_its_total_does_not_fit() {
    let dir = Scratch::new();
    let sum =
        |lines| Job::new("test").map(dir.text("a", lines), pairs).sum().run(dir.out(), TextOutput);
    assert_fails(sum("k 2147483647/k 1"), ErrorKind::UserCode, &["key \"k\"", "2147483648", "i32"]);
    sum("k 2147483647/k 1/k -2").unwrap();
    assert_eq!(dir.read("part-r-00000"), "k\t2147483646\n");
}

struct RefusesValue(u32);

impl OutputFormat<(), u32> for RefusesValue {
    fn open(&self, _: TaskOutput) -> Result<impl RecordWriter<(), u32>> {
        Ok(RefusesValue(self.0))
    }
}

impl RecordWriter<(), u32> for RefusesValue {
    fn write(&mut self, (): &(), &value: &u32) -> Result<()> {
        if value == self.0 { Err(Error::new(ErrorKind::UserCode, "refused")) } else { Ok(()) }
    }
}

#[test]
fn a_custom_writers_error_names_the_group_that_emitted_the_record() {
    let keys: Vec<u32> = (0..3000).collect();
    for_seeds(20, |random| {
        let (dir, key) = (Scratch::new(), random.u32(..1000) * 3);
        let job = any_job(random).reducers(random.choice([1, 3, 300]).unwrap());
        let mapped = job.map(MemoryInput::new(&keys), |&key, out| out.emit(key, ()));
        let reduced = mapped.reduce(|key, _, out| {
            (0..if key % 3 == 0 { 2 } else { 0 }).for_each(|n| out.emit((), key + n))
        });
        let error = reduced.run(dir.out(), RefusesValue(key + 1)).unwrap_err();
        assert!(error.to_string().ends_with(": refused"));
        assert_eq!(error.place(), Some(&Place::Key(key.to_string())));
    });
}
