//! Safe user code that breaks its contract. It may fail the job, but causes no undefined behaviour
//! and no hang. `.ci/faults` runs these under valgrind.

use std::cmp::Ordering;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use fastrand::Rng;
use mr_core::input::TextInput;
use mr_core::key::KeyReader;
use mr_core::output::TextOutput;
use mr_core::writable::Reader;
use mr_core::{ErrorKind, Job, Mapped, Result, SortKey, Writable};

use crate::support::{Scene, assert_fails, spilling, watched};

const COUNT: u32 = 1200;

/// In memory and spilled, on one thread and several, into one partition and many.
fn every_path(scene: &Scene) -> [Job; 4] {
    let in_memory = |threads| spilling(threads).shrink_buffers(256);
    [in_memory(1), in_memory(2).reducers(3), spilling(1), spilling(3).reducers(12)]
        .map(|job| job.temp_dir(&scene.dir).overwrite(true))
}

/// A panic that prints nothing.
fn panic_quietly() -> ! {
    resume_unwind(Box::new("wrong"))
}

const NOT_PREFIX_FREE: u8 = 0;
const LIES_ABOUT_GROUPS: u8 = 1;
const LIES_ABOUT_WIDTH: u8 = 2;
const TRUNCATES: u8 = 3;
const CLEARS: u8 = 4;
const SCRIBBLES: u8 = 5;
const PANICS: u8 = 6;
const ENDS_ANYWHERE: u8 = 7;
const NO_FLAW: u8 = 8;

/// A number whose hand-written encoding has a flaw.
struct Wrong<const FLAW: u8>(u32);

impl<const FLAW: u8> Writable for Wrong<FLAW> {
    type At<'a> = Self;

    fn write(value: &Self, out: &mut Vec<u8>) -> Result<()> {
        let mut random = Rng::with_seed(value.0.into());
        match FLAW {
            NOT_PREFIX_FREE => out.resize(out.len() + random.usize(..30), 0),
            ENDS_ANYWHERE => out.extend(value.0.to_string().bytes()),
            _ if value.0 % 100 != 7 => {}
            TRUNCATES => out.truncate(random.usize(..=out.len())),
            CLEARS => *out = Vec::new(),
            SCRIBBLES => random.fill(out),
            PANICS => {
                out.push(0xFF);
                panic_quietly()
            }
            _ => {}
        }
        let bytes = value.0.to_le_bytes();
        let skipped = if [NOT_PREFIX_FREE, ENDS_ANYWHERE].contains(&FLAW) { 4 } else { 0 };
        out.extend_from_slice(&bytes[skipped..]);
        Ok(())
    }

    fn read(input: &mut Reader<'_>) -> Result<Self> {
        Ok(Wrong(input.take_array().map_or(0, u32::from_le_bytes)))
    }
}

impl<const FLAW: u8> SortKey for Wrong<FLAW> {
    const WIDTH: Option<usize> = if FLAW == LIES_ABOUT_WIDTH { Some(40) } else { None };

    fn encode_sorted(key: &Self, out: &mut Vec<u8>) -> Result<()> {
        Self::write(key, out)
    }

    fn decode(input: &mut KeyReader<'_>) -> Result<Self> {
        Ok(Wrong(input.take_array().map_or(0, u32::from_le_bytes)))
    }

    fn group_len(sorted: &[u8]) -> usize {
        match FLAW {
            LIES_ABOUT_GROUPS => [0, 1, 9, usize::MAX][usize::from(sorted[0] % 4)],
            _ => sorted.len(),
        }
    }

    fn partition_hash(key: &Self) -> i32 {
        key.0 as i32
    }

    fn describe(_: &Self, _: &mut String) {}
}

/// Fails, or gives each number exactly once. Returns whether it succeeded.
fn assert_none_lost(result: Result<Vec<(u32, ())>>) -> bool {
    let succeeded = result.is_ok();
    match result {
        Ok(mut numbers) => {
            numbers.sort();
            assert!(numbers.iter().map(|(number, ())| *number).eq(0..COUNT), "lost or doubled");
        }
        Err(error) => {
            assert!(matches!(error.kind(), ErrorKind::Panic | ErrorKind::UserCode), "{error}")
        }
    }
    succeeded
}

fn values<K: SortKey, S>(mapped: Mapped<'_, K, u32, S>) -> Result<Vec<(u32, ())>> {
    mapped.reduce(|_, group, out| group.values().for_each(|value| out.emit(value, ()))).collect()
}

fn wrong_keys<'j, const FLAW: u8>(scene: &Scene, job: Job) -> Mapped<'j, Wrong<FLAW>, u32> {
    job.map(TextInput::new(&scene.input), |line, out| {
        let number = line.parse()?;
        out.emit_ref(&Wrong(number), &number);
        Ok(())
    })
}

#[test]
fn a_key_with_a_wrong_order_loses_no_record() {
    fn successes<const FLAW: u8>(scene: &Scene) -> [bool; 4] {
        let run = |job| values(wrong_keys::<FLAW>(scene, job));
        every_path(scene).map(|job| assert_none_lost(watched(job, run)))
    }
    let scene = Scene::new(COUNT);
    assert_eq!(successes::<NO_FLAW>(&scene), [true; 4]);
    // Each of these keys is a prefix of the next, which every path may notice.
    successes::<NOT_PREFIX_FREE>(&scene);
    // Only a job that succeeds shows that nothing is lost.
    assert!(successes::<ENDS_ANYWHERE>(&scene).contains(&true));
    assert!(successes::<LIES_ABOUT_GROUPS>(&scene).contains(&true));
    assert!(successes::<LIES_ABOUT_WIDTH>(&scene).contains(&true));
}

/// Such an encoding destroys records, so any result will do that comes without a crash or a hang.
#[test]
fn an_encoding_that_ruins_its_buffer_ends_the_job() {
    fn check<const FLAW: u8>(scene: &Scene) {
        let mut failures = 0;
        for job in every_path(scene) {
            let as_value = |job: Job| -> Mapped<'_, u32, Wrong<FLAW>> {
                job.map(TextInput::new(&scene.input), |line, out| {
                    let number = line.parse()?;
                    out.emit_ref(&number, &Wrong(number));
                    Ok(())
                })
            };
            failures += watched(job, |job| {
                let ends = [
                    values(wrong_keys::<FLAW>(scene, job.clone())).err(),
                    wrong_keys::<FLAW>(scene, job.clone()).sum().store().err(),
                    as_value(job.clone()).sorted().store().err(),
                    as_value(job).store().and_then(|stored| stored.for_each(|_, _| {})).err(),
                ];
                ends.into_iter().flatten().count()
            });
        }
        assert!(failures > 0);
    }
    let scene = Scene::new(COUNT);
    check::<TRUNCATES>(&scene);
    check::<CLEARS>(&scene);
    check::<SCRIBBLES>(&scene);
    check::<PANICS>(&scene);
}

#[test]
fn an_inconsistent_comparator_loses_and_doubles_no_record() {
    let calls = AtomicU64::new(0);
    let chance = |one_in| Rng::with_seed(calls.fetch_add(1, Relaxed)).u32(..one_in) == 0;
    let comparators: [&(dyn Fn(u32, u32) -> Ordering + Sync); 6] = [
        &|_, _| Ordering::Less,
        &|_, _| Ordering::Greater,
        &|a, b| if a % 3 == b % 3 { a.cmp(&b) } else { ((a + 3 - b % 3) % 3 * 2).cmp(&3) },
        &|a, b| if a.abs_diff(b) < 20 { Ordering::Equal } else { a.cmp(&b) },
        &|a, b| if chance(2) { a.cmp(&b) } else { b.cmp(&a) },
        &|a, b| if chance(300) { b.cmp(&a) } else { a.cmp(&b) },
    ];
    let scene = Scene::new(COUNT);
    let successes = |compare: &(dyn Fn(u32, u32) -> Ordering + Sync)| {
        every_path(&scene).map(|job| {
            let mapped = |job| wrong_keys::<NO_FLAW>(&scene, job);
            watched(job, |job| {
                let sorted = |job| mapped(job).sort_by(|a, b| compare(a.0, b.0));
                let in_order = values(sorted(job.clone()).total_order());
                let grouped = sorted(job).group_by(|a, b| compare(a.0, b.0));
                let grouped = values(grouped.partition(|key, count| key.0 as usize % count));
                [in_order, grouped].map(assert_none_lost)
            })
        })
    };
    assert_eq!(successes(&|a, b| a.cmp(&b)), [[true; 2]; 4]);
    // Only a job that succeeds shows that nothing is lost. A sort may always notice the worst.
    let outcomes = comparators.map(successes);
    for path in 0..4 {
        assert!(outcomes.iter().any(|outcome| outcome[path].contains(&true)), "{outcomes:?}");
    }
}

#[test]
fn a_panic_that_a_mapper_catches_from_emit_fails_the_job() {
    let scene = Scene::new(COUNT);
    for job in every_path(&scene) {
        let result = watched(job, |job| {
            let mapped = job.map(TextInput::new(&scene.input), |_, out| {
                for number in 0..COUNT {
                    _ = catch_unwind(AssertUnwindSafe(|| out.emit_ref(&Wrong(number), &number)));
                }
            });
            values::<Wrong<PANICS>, _>(mapped)
        });
        assert_fails(result, ErrorKind::Panic, "input:");
    }
}

#[test]
fn a_panic_that_a_reducer_catches_from_its_group_fails_the_job() {
    let scene = Scene::new(COUNT);
    for job in every_path(&scene) {
        let reduced = AtomicU64::new(0);
        let result = watched(job.reducers(1), |job| {
            let sorted = scene.keys(job).sort_by(|a, b| {
                if reduced.load(Relaxed) > 0 && a % 50 == 0 { panic_quietly() } else { a.cmp(b) }
            });
            let reducer = sorted.group_by(|_, _| Ordering::Equal).reduce(|_, group, out| {
                for _ in 0..COUNT {
                    reduced.fetch_add(1, Relaxed);
                    let next = catch_unwind(AssertUnwindSafe(|| group.next().map(|(key, ())| key)));
                    out.emit(next.ok().flatten().unwrap_or(0), ());
                }
            });
            reducer.run(&scene.output, TextOutput::default())
        });
        assert_fails(result, ErrorKind::Panic, "wrong");
    }
}
