//! Sorted files are merged as they lie, and give what a full sort gives.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use mr_core::input::{MemoryInput, TextInput};
use mr_core::output::TextOutput;
use mr_core::{
    BoxError, Dataset, Emitter, ErrorKind, Group, Job, Mapped, Reducer, SortKey, Writable,
};
use tempfile::TempDir;

use crate::support::{any_job, for_seeds, parts};

type Rows = Vec<(u32, String)>;

/// Some files of lines `key value`, and all of their rows in input order.
struct Input {
    paths: Vec<PathBuf>,
    is_sorted: bool,
    rows: Rows,
}

fn write(path: &Path, rows: &Rows) {
    let lines: Vec<_> = rows.iter().map(|(key, value)| format!("{key} {value}\n")).collect();
    fs::write(path, lines.concat()).unwrap();
}

fn any_input(dir: &Path, name: &str, random: &mut Rng) -> Input {
    let mut input = Input { paths: Vec::new(), is_sorted: random.u8(..4) > 0, rows: Vec::new() };
    for file in 0..random.usize(1..5) {
        let (count, keys) =
            (random.choice([0, 3, 400, 1500]).unwrap(), random.choice([30, 300, 1 << 30]).unwrap());
        let is_hot = random.u8(..8) == 0 && name == "a";
        let mut row = |row| {
            let padding = "x".repeat(if random.u8(..99) == 0 { 400 } else { 0 });
            (
                if is_hot && row % 4 > 0 { 7 } else { random.u32(..keys) },
                format!("{name}{file}.{row}{padding}"),
            )
        };
        let mut rows: Rows = (0..count).map(&mut row).collect();
        if input.is_sorted {
            rows.sort_by_key(|(key, _)| *key);
        }
        input.paths.push(dir.join(format!("{name}{file}")));
        write(&input.paths[file], &rows);
        input.rows.extend(rows);
    }
    input
}

fn parse(line: &str, out: &mut Emitter<u32, &'static str>) {
    let (key, value) = line.split_once(' ').unwrap();
    out.emit(key.parse::<u32>().unwrap(), value);
}

fn mapped<'j>(job: Job, inputs: &[&Input]) -> Mapped<'j, u32, &'static str> {
    let declare =
        |job: Mapped<'j, _, _>, input: &Input| if input.is_sorted { job.presorted() } else { job };
    let first = declare(job.map(TextInput::new(&inputs[0].paths[..]), parse), inputs[0]);
    inputs[1..]
        .iter()
        .fold(first, |job, input| declare(job.map(TextInput::new(&input.paths[..]), parse), input))
}

fn sorted(inputs: &[&Input]) -> Rows {
    let mut rows: Rows = inputs.iter().flat_map(|input| input.rows.clone()).collect();
    rows.sort_by_key(|(key, _)| *key);
    rows
}

/// Emits each value of a group, and then the first again.
struct Twice;

impl Reducer<u32, &'static str> for Twice {
    type Key = u32;
    type Value = String;

    fn reduce(
        &mut self,
        key: u32,
        group: &mut Group<u32, &'static str>,
        out: &mut Emitter<u32, String>,
    ) -> Result<(), BoxError> {
        while let Some(value) = group.next_value() {
            out.emit(key, value.to_owned());
        }
        group.rewind();
        out.emit(key, group.next_value().unwrap().to_owned());
        Ok(())
    }
}

#[test]
fn any_mix_of_inputs_gives_the_rows_of_the_full_sort() {
    for_seeds(60, |random| {
        let dir = TempDir::new().unwrap();
        let inputs = ["a", "b", "c"].map(|name| any_input(dir.path(), name, random));
        let (inputs, out) = (&inputs.each_ref()[..random.usize(1..4)], dir.path().join("out"));
        let (all, job) =
            (sorted(inputs), any_job(random).reducers(random.choice([1, 1, 1, 3]).unwrap()));
        mapped(job, inputs).total_order().sorted().run(&out, TextOutput).unwrap();
        let lines: Vec<_> = all.iter().map(|(key, value)| format!("{key}\t{value}\n")).collect();
        assert!(parts(&out).concat() == lines.concat());

        let groups = all.chunk_by(|a, b| a.0 == b.0);
        let expected: Rows =
            groups.flat_map(|group| group.iter().chain(&group[..1])).cloned().collect();
        let with_state = mapped(any_job(random), inputs).reduce_with(|_| Ok(Twice));
        assert!(with_state.collect().unwrap() == expected);
        let with_none =
            mapped(any_job(random), inputs).reduce(|key, group, out| Twice.reduce(key, group, out));
        assert!(with_none.collect().unwrap() == expected);
    });
}

#[test]
fn joins_and_cogroups_give_the_rows_of_the_full_sort() {
    for_seeds(25, |random| {
        let dir = TempDir::new().unwrap();
        let [left, right] = ["a", "b"].map(|name| any_input(dir.path(), name, random));
        let sides = |job: Job, declares: bool| {
            let lefts = if declares {
                mapped(job, &[&left])
            } else {
                job.map(TextInput::new(&left.paths[..]), parse)
            };
            let sides = lefts.join(TextInput::new(&right.paths[..]), parse);
            if declares && right.is_sorted { sides.presorted() } else { sides }
        };
        let full = |job, declares| {
            let pairs =
                sides(job, declares).full(|key, left, right, out: &mut Emitter<u32, String>| {
                    out.emit(
                        *key,
                        format!("{:.9}|{:.9}", left.unwrap_or("-"), right.unwrap_or("-")),
                    );
                });
            pairs.collect().unwrap()
        };
        assert!(full(any_job(random), true) == full(Job::new("test"), false));
        let cogroup = |job, declares| {
            let groups = sides(job, declares).cogroup(
                |key, (lefts, rights), out: &mut Emitter<u32, String>| {
                    while let Some(value) = lefts
                        .next_value()
                        .map(str::to_owned)
                        .or_else(|| rights.next_value().map(str::to_owned))
                    {
                        out.emit(key, value);
                    }
                },
            );
            groups.collect().unwrap()
        };
        assert!(cogroup(any_job(random), true) == cogroup(Job::new("test"), false));
    });
}

#[test]
fn a_record_out_of_place_fails_the_job_at_its_line() {
    for_seeds(150, |random| {
        let dir = TempDir::new().unwrap();
        let (path, out) = (dir.path().join("rows"), dir.path().join("out"));
        // A split has a few lines, so that the wrong one often starts one.
        let (mut rows, wrong): (Rows, _) =
            ((10..99).map(|key| (key, "v".repeat(40))).collect(), random.usize(1..89));
        rows[wrong].0 -= 2;
        write(&path, &rows);
        let job = any_job(random).reducers(random.usize(1..3));
        let error = job
            .map(TextInput::new(&path), parse)
            .presorted()
            .sorted()
            .run(&out, TextOutput)
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BadRecord);
        let message = error.to_string();
        assert!(
            message.contains(&format!("rows:{}:", wrong + 1)) && message.contains("sorted"),
            "{message}"
        );
        assert!(!out.exists());
    });
}

#[test]
fn very_many_files_are_taken_in_order() {
    let dir = TempDir::new().unwrap();
    for file in 0..1000 {
        write(
            &dir.path().join(format!("{file:04}")),
            &(0..3).map(|key| (key, file.to_string())).collect(),
        );
    }
    let job =
        Job::new("test").memory(32 << 20).split_size(1).map(TextInput::new(dir.path()), parse);
    let rows =
        job.presorted().reduce(|key, group, out| Twice.reduce(key, group, out)).collect().unwrap();
    let expected =
        (0..3).flat_map(|key| (0..1000).chain([0]).map(move |file| (key, file.to_string())));
    assert!(rows.into_iter().eq(expected));
}

fn numbers<K: SortKey>(
    job: Job,
    key: impl Fn(u32) -> K::At<'static> + Sync + 'static,
) -> Mapped<'static, K, u32> {
    static NUMBERS: std::sync::LazyLock<Vec<u32>> =
        std::sync::LazyLock::new(|| (0..300_000).rev().collect());
    job.map(MemoryInput::new(&NUMBERS), move |&number, out| out.emit_ref(&key(number), &number))
}

#[test]
fn sorted_datasets_are_joined_with_no_shuffle() {
    let (dir, job) = (TempDir::new().unwrap(), Job::new("test").memory(32 << 20).threads(2));
    let stored = numbers::<u32>(job.clone(), |number| number / 3).sorted().store().unwrap();
    job.save(
        &numbers::<u32>(job.clone(), |number| number).sum().store().unwrap(),
        dir.path().join("saved"),
    )
    .unwrap();
    let saved = Dataset::<u32, u32>::open(dir.path().join("saved")).unwrap();
    assert!(stored.is_sorted() && saved.is_sorted());
    let pairs =
        job.read(&stored).join_dataset(&saved).inner(|_, left, right, out| out.emit(left, right));
    let pairs: Dataset<u32, u32> = pairs.store().unwrap();
    let counters = pairs.report().counters;
    assert_eq!(
        (counters.shuffled_bytes, counters.spills, counters.map_input_records),
        (0, 0, 600_000)
    );
    let expected = (0..100_000).flat_map(|key| [2, 1, 0].map(|rest| (3 * key + rest, key)));
    assert!(pairs.iter().unwrap().map(Result::unwrap).eq(expected));
    assert!(!pairs.is_sorted());
}

#[derive(Writable, SortKey)]
#[mr(sort_by(day, id))]
struct ByDay {
    id: u32,
    day: u32,
}

#[derive(Writable, SortKey)]
struct ById {
    id: u32,
    day: u32,
}

#[test]
fn a_dataset_is_sorted_only_if_its_key_type_says_so() {
    let (dir, job) = (TempDir::new().unwrap(), Job::new("test"));
    let by_day = |job: Job| numbers::<ByDay>(job, |id| ByDay { id, day: id % 7 });
    by_day(job.clone()).sorted().save(dir.path().join("saved")).unwrap();
    assert!(Dataset::<ByDay, u32>::open(dir.path().join("saved")).unwrap().is_sorted());
    let other = Dataset::<ById, u32>::open(dir.path().join("saved")).unwrap();
    assert!(!other.is_sorted());
    let resorted = job.clone().read(&other).sorted().collect().unwrap();
    assert!(resorted.iter().map(|(key, _)| key.id).eq(0..300_000));

    assert!(!by_day(job.clone()).store().unwrap().is_sorted());
    assert!(!by_day(job.clone().reducers(2)).sorted().store().unwrap().is_sorted());
    assert!(by_day(job.clone().reducers(2)).total_order().sorted().store().unwrap().is_sorted());
    assert!(
        !by_day(job)
            .sort_by(|a, b| Reverse(a.id).cmp(&Reverse(b.id)))
            .sorted()
            .store()
            .unwrap()
            .is_sorted()
    );
}
