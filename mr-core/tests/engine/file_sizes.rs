//! Parts end near a size, between groups, and by the data alone.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use fastrand::Rng;
use mr_core::codec::Codec;
use mr_core::input::{MemoryInput, TextInput};
use mr_core::output::{NullOutput, TextOutput};
use mr_core::sequence::SequenceOutput;
use mr_core::{Emitter, Job, Mapped, PartitionedOutput};
use tempfile::TempDir;

use crate::support::{any_job, files, for_seeds, parts};

type Rows = Vec<(u32, String)>;

fn rows(count: usize, keys: u32, random: &mut Rng) -> Rows {
    (0..count)
        .map(|row| {
            (random.u32(..keys), format!("{row} {:x}", random.u128(..) >> random.u32(..128)))
        })
        .collect()
}

fn mapped(job: Job, rows: &Rows) -> Mapped<'_, u32, &'static str> {
    job.map(MemoryInput::new(rows), |(key, value), out| out.emit(*key, &value[..]))
}

fn assert_near(sizes: &[usize], size: usize) {
    let (last, others) = sizes.split_last().unwrap();
    let is_near = others.iter().all(|it| it.abs_diff(size) <= size / 5);
    assert!(others.len() > 1 && is_near && (1..size + size / 5).contains(last), "{sizes:?}");
}

fn assert_cut_between_keys(parts: &[String], size: usize) {
    assert_near(&parts.iter().map(String::len).collect::<Vec<_>>(), size);
    let key = |line: Option<&str>| line.unwrap().split('\t').next().unwrap().to_owned();
    assert!(parts.windows(2).all(|it| key(it[0].lines().last()) != key(it[1].lines().next())));
}

#[test]
fn text_is_cut_between_groups_for_any_threads_and_memory() {
    let (dir, rows) = (TempDir::new().unwrap(), rows(6000, 700, &mut Rng::with_seed(1)));
    let run = |job: Job| {
        mapped(job.overwrite(true), &rows)
            .sorted()
            .run(dir.path().join("out"), TextOutput)
            .unwrap();
        files(&dir.path().join("out"))
    };
    for reducers in [1, 2, 5] {
        let job = Job::new("test").reducers(reducers);
        let (whole, cut) = (run(job.clone()), run(job.max_file_size(8000)));
        for (name, text) in &whole {
            let own = cut.iter().filter(|(cut, _)| cut.starts_with(&format!("{name}-000")));
            let own: Vec<_> = own.map(|(_, text)| text.clone()).collect();
            assert_eq!(own.concat(), *text);
            assert_cut_between_keys(&own, 8000);
        }
        for_seeds(8, |random| {
            assert!(run(any_job(random).reducers(reducers).max_file_size(8000)) == cut)
        });
    }
}

#[test]
fn a_group_that_alone_is_larger_is_cut() {
    let (dir, rows) = (TempDir::new().unwrap(), rows(6000, 1, &mut Rng::with_seed(2)));
    mapped(Job::new("test").max_file_size(20_000), &rows)
        .sorted()
        .run(dir.path().join("out"), TextOutput)
        .unwrap();
    assert_near(
        &parts(&dir.path().join("out")).iter().map(String::len).collect::<Vec<_>>(),
        20_000,
    );
}

#[test]
fn the_tasks_of_a_map_only_job_share_their_files() {
    let dir = TempDir::new().unwrap();
    let lines: Vec<_> = (0..9000).map(|line| format!("{line}\n")).collect();
    fs::write(dir.path().join("in"), lines.concat()).unwrap();
    for_seeds(8, |random| {
        let job = any_job(random).max_file_size(10_000).overwrite(true);
        let copy = job.map(TextInput::new(dir.path().join("in")), |line, out| out.emit(line, ()));
        copy.run(dir.path().join("out"), TextOutput).unwrap();
        let parts = parts(&dir.path().join("out"));
        assert_eq!(parts.concat(), lines.concat());
        assert_eq!(
            parts.iter().map(String::len).collect::<Vec<_>>(),
            [10_000, 10_000, 10_000, 10_000, 3890]
        );
    });
}

#[test]
fn partitions_are_cut_between_groups() {
    let (dir, rows) = (TempDir::new().unwrap(), rows(6000, 700, &mut Rng::with_seed(3)));
    let halves = PartitionedOutput::<u32, &str>::new(["half"], TextOutput).unwrap();
    let run = |job: Job| {
        let job =
            mapped(job.overwrite(true), &rows).reduce(|key, group, out: &mut Emitter<(), ()>| {
                while let Some(value) = group.next_value() {
                    out.emit_to_partition(&halves, value.len() % 2, key, value);
                }
            });
        job.run(dir.path().join("out"), NullOutput).unwrap();
        ["out/half=0", "out/half=1"].map(|half| parts(&dir.path().join(half)))
    };
    let (whole, cut) = (run(Job::new("test")), run(Job::new("test").max_file_size(9000)));
    for (whole, cut) in whole.iter().zip(&cut) {
        assert_eq!(whole.concat(), cut.concat());
        assert_cut_between_keys(cut, 9000);
    }
    for_seeds(8, |random| assert!(run(any_job(random).max_file_size(9000)) == cut));
}

fn stored(dir: &Path) -> BTreeMap<String, Vec<u8>> {
    let names =
        fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
    names
        .filter(|name| name.starts_with("part-"))
        .map(|name| (name.clone(), fs::read(dir.join(name)).unwrap()))
        .collect()
}

#[test]
fn compressed_parts_go_by_their_size_on_disk() {
    const SIZE: usize = 1_500_000;
    let (dir, rows) = (TempDir::new().unwrap(), rows(330_000, 90_000, &mut Rng::with_seed(4)));
    for codec in [Some(Codec::Gzip), Some(Codec::Zstd), None] {
        let [one, many] = [1, 4].map(|threads| {
            let (job, out) =
                (Job::new("test").threads(threads).overwrite(true), dir.path().join("out"));
            let job = mapped(job.max_file_size(SIZE as u64), &rows).sorted();
            match codec {
                Some(codec) => job.run(&out, TextOutput.compress(codec)).unwrap(),
                None => job.run(&out, SequenceOutput.compress(Codec::Snappy)).unwrap(),
            };
            stored(&out)
        });
        assert!(one == many, "{codec:?}");
        assert_near(&one.values().map(Vec::len).collect::<Vec<_>>(), SIZE);
    }
}
