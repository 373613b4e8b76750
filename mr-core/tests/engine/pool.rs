//! Jobs that share a budget, and what the budget allows whatever the threads.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{fs, thread};

use mr_core::input::{MemoryInput, TextInput};
use mr_core::output::TextOutput;
use mr_core::{ErrorKind, FilePerKey, Job, MIN_MEMORY, Mapped, MemoryPool};

use crate::scratch::{Scratch, assert_fails};

static PADDING: [u8; 4000] = [7; 4000];

/// Emits `mebibytes` of records, with keys from 0 up in a scattered order.
fn bulk<'j>(job: Job, mebibytes: u32) -> Mapped<'j, u32, &'static [u8]> {
    static TASKS: [u32; 8] = [0, 1, 2, 3, 4, 5, 6, 7];
    job.split_size(64).map(MemoryInput::new(&TASKS), move |&task, out| {
        (0..mebibytes * 32).rev().for_each(|number| out.emit(number * 8 + task, &PADDING[..]));
    })
}

#[test]
fn clones_that_run_at_once_stay_within_one_pool() {
    let (pool, peak) = (MemoryPool::new(3 * MIN_MEMORY), AtomicU64::new(0));
    let job = Job::new("test").threads(1).memory_pool(&pool);
    thread::scope(|scope| {
        for _ in 0..5 {
            scope.spawn(|| {
                let keys = bulk(job.clone(), 40).reduce(|key, _, out| {
                    peak.fetch_max(pool.used(), Relaxed);
                    out.emit(key, ());
                });
                assert!(keys.collect().unwrap().into_iter().eq((0..40 * 256).map(|key| (key, ()))));
            });
        }
    });
    assert!((MIN_MEMORY / 4..=pool.size()).contains(&peak.into_inner()));
    assert_eq!(pool.used(), 0);
}

#[test]
fn a_job_runs_inside_another_and_beside_its_stream() {
    let job = Job::new("test").memory(MIN_MEMORY);
    let inner =
        || bulk(job.clone(), 1).reduce(|_, _, out| out.emit((), ())).collect().map(|all| all.len());
    let outer = bulk(job.clone(), 8).reduce(|key, _, out| {
        if key % 1000 == 0 {
            out.emit(key, inner()?);
        }
        Ok(())
    });
    assert_eq!(outer.collect().unwrap(), [(0, 256), (1000, 256), (2000, 256)]);

    let mut stream = bulk(job.clone(), 10).stream().unwrap();
    assert_eq!(inner().unwrap(), 256);
    assert_eq!(stream.next_record().unwrap().unwrap().0, 0);
}

#[test]
fn streams_that_hold_the_pool_fail_the_next_job_until_they_are_dropped() {
    let job = Job::new("test").memory(MIN_MEMORY);
    let mut streams: Vec<_> = (0..9).map(|_| bulk(job.clone(), 3).stream()).collect();
    assert!(streams[0].is_ok());
    assert_fails(
        streams.pop().unwrap().map(drop),
        ErrorKind::Limit,
        &["open streams", "Job::memory"],
    );
    drop(streams);
    assert_eq!(bulk(job, 3).stream().unwrap().next_record().unwrap().unwrap().0, 0);
}

#[test]
fn a_side_table_counts_for_as_long_as_it_lives() {
    let pool = MemoryPool::new(4 * MIN_MEMORY);
    let keys: Vec<u32> = (0..2000).collect();
    let job = Job::new("test").memory_pool(&pool);
    let table =
        job.side_table(MemoryInput::new(&keys), |&key, out| out.emit(key, &PADDING[..])).unwrap();
    assert!((8_000_000..9_000_000).contains(&pool.used()), "{}", pool.used());
    drop(table);
    assert_eq!(pool.used(), 0);
}

#[test]
fn a_record_may_take_a_sixteenth_of_the_budget_on_any_threads() {
    let (dir, limit) = (Scratch::new(), 8 << 20);
    let lines: Vec<_> =
        (0..6).map(|number| format!("{number}{}\n", "x".repeat(limit - 1))).collect();
    let input = dir.path("large");
    fs::write(&input, lines.iter().rev().cloned().collect::<String>()).unwrap();
    let job = Job::new("test").memory(16 * limit as u64).threads(64).overwrite(true);
    let mapped = || job.clone().map(TextInput::new(&input), |line, out| out.emit(line, ()));
    assert_eq!(mapped().sorted().run(dir.out(), TextOutput).unwrap().threads, 8);
    assert!(dir.read("part-r-00000") == lines.concat());
    // Here threads that hold large records also wait for their turn to write.
    assert_eq!(mapped().store().unwrap().report().counters.map_output_records, 6);
    fs::write(&input, "x".repeat(limit + 1)).unwrap();
    assert_fails(
        mapped().sorted().run(dir.out(), TextOutput),
        ErrorKind::Limit,
        &["8388608 bytes"],
    );
}

#[test]
fn many_threads_spill_each_record_once() {
    let dir = Scratch::new();
    let files = FilePerKey::<u32, &str>::new("keys", TextOutput).unwrap();
    let (numbers, text): (Vec<u32>, _) = ((0..60_000).collect(), "x".repeat(100));
    let job =
        Job::new("test").threads(8).memory(8 * MIN_MEMORY).shrink_buffers(32).split_size(64 << 10);
    let mapped = job.map(MemoryInput::new(&numbers), |&number, out| {
        out.emit_to_file(&files, (number % 3).to_string(), number, &text[..]);
        out.emit(number % 1000, &text[..]);
    });
    let counters = mapped.sorted().run(dir.out(), TextOutput).unwrap().counters;
    assert!(counters.spills > 3 && counters.shuffled_bytes > 2 * 60_000 * 100, "{counters:?}");
    assert_eq!(counters.merge_passes, 1);
    let expected: String =
        numbers.iter().step_by(3).map(|number| format!("{number}\t{text}\n")).collect();
    assert!(dir.read("keys/0") == expected);
}
