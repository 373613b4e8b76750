//! The engine equals a plain in-memory model, for any threads, budget, split size and reducers.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::fs;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use mr_core::input::{ReadLimits, RowInput, Source, Split};
use mr_core::key::{hash_bytes, hash_partition};
use mr_core::output::TextOutput;
use mr_core::{
    BoxError, Emitter, Group, InputFormat, Job, Mapped, Reducer, Report, Result, Row, SortKey,
    Writable,
};
use tempfile::TempDir;

use crate::support::{any_job, for_seeds, parts};

#[derive(Row)]
struct Line<'a> {
    user: &'a str,
    time: i32,
    serial: u32,
    payload: &'a str,
}

#[derive(Writable, SortKey)]
#[mr(sort_by(user, desc(time)), group_by(user))]
struct Visit<'a> {
    serial: u32,
    user: &'a str,
    time: i32,
}

#[derive(Clone)]
struct Record {
    user: String,
    time: i32,
    serial: u32,
    payload: String,
}

struct Case {
    records: Vec<Record>,
    dir: TempDir,
    job: Job,
    reducers: usize,
    unsplittable: bool,
}

/// Hot keys, long shared prefixes, sorted stretches and large values, in several files.
fn any_case(random: &mut Rng) -> Case {
    let count = random.choice([0, 1, 30, 700, 700, 2500]).unwrap();
    let (users, times) =
        (random.choice([1, 3, 50, 100_000]).unwrap(), random.choice([1, 4, i32::MAX]).unwrap());
    let prefix = "prefix-\u{1}".repeat(random.choice([0, 0, 1, 5, 40]).unwrap());
    let (hot, large) = (random.bool(), random.u8(..4) == 0);
    let mut records: Vec<_> = (0..count)
        .map(|serial| Record {
            user: format!(
                "{prefix}u{}",
                if hot && random.bool() { 2 } else { random.u32(..users) }
            ),
            time: random.i32(-times..times),
            serial,
            payload: "p".repeat(if large && random.u8(..30) == 0 {
                random.usize(..6000)
            } else {
                random.usize(..9)
            }),
        })
        .collect();
    match random.u8(..6) {
        0 => records.sort_by(|a, b| a.user.cmp(&b.user)),
        1 => records.sort_by(|a, b| b.user.cmp(&a.user)),
        _ => {}
    }
    let dir = tempfile::tempdir().unwrap();
    fs::create_dir(dir.path().join("in")).unwrap();
    let (first, rest) = records.split_at(random.usize(..=records.len()) / 8);
    let (second, third) = rest.split_at(rest.len() - random.usize(..=rest.len()) / 8);
    for (name, records) in ["a", "b", "c"].iter().zip([first, second, third]) {
        let lines = records
            .iter()
            .map(|r| format!("{}\t{}\t{}\t{}\n", r.user, r.time, r.serial, r.payload));
        fs::write(dir.path().join("in").join(name), lines.collect::<String>()).unwrap();
    }
    let reducers = random.choice([1, 1, 2, 5, 20]).unwrap();
    Case {
        records,
        dir,
        job: any_job(random).reducers(reducers),
        reducers,
        unsplittable: random.u8(..3) == 0,
    }
}

/// An input that is read as a compressed file or a pipe is, if `.1` is set.
struct MaybeWhole<I>(I, bool);

impl<I: InputFormat> InputFormat for MaybeWhole<I> {
    type Record<'a> = I::Record<'a>;
    type Reader = I::Reader;
    type Batch = I::Batch;

    fn sources(&self) -> Result<Vec<Arc<Source>>> {
        self.0.sources()
    }

    fn splits(&self, source: &Arc<Source>, size: u64) -> Result<Vec<Split>> {
        if self.1 { Ok(vec![Split::whole(source)]) } else { self.0.splits(source, size) }
    }

    fn open(&self, split: &Split, limits: ReadLimits) -> Result<I::Reader> {
        self.0.open(split, limits)
    }

    fn fill(&self, reader: &mut I::Reader, batch: &mut I::Batch) -> Result<bool> {
        self.0.fill(reader, batch)
    }

    fn parse<'a>(
        &'a self,
        batch: &'a mut I::Batch,
        visit: impl FnMut(u64, Result<I::Record<'a>>) -> Result<()>,
    ) -> Result<()> {
        self.0.parse(batch, visit)
    }
}

impl Case {
    fn input(&self) -> MaybeWhole<RowInput<Line<'static>>> {
        MaybeWhole(RowInput::new(self.dir.path().join("in")), self.unsplittable)
    }

    fn visits(&self) -> Mapped<'static, Visit<'static>, &'static str> {
        self.job.clone().map(self.input(), |Line { user, time, serial, payload }, out| {
            out.emit(Visit { serial, user, time }, payload);
        })
    }

    fn out(&self) -> std::path::PathBuf {
        self.dir.path().join("out")
    }

    fn hash(&self, record: &Record) -> usize {
        hash_partition(hash_bytes(record.user.as_bytes()), self.reducers)
    }

    /// The model: partition, sort stably, group neighbours, reduce.
    fn model(
        &self,
        partition: impl Fn(&Record) -> usize,
        sort: impl Fn(&Record, &Record) -> Ordering,
        same_group: impl Fn(&Record, &Record) -> bool,
        reduce: impl Fn(&[Record]) -> String,
    ) -> Vec<String> {
        let mut partitions = vec![Vec::new(); self.reducers];
        for record in &self.records {
            partitions[partition(record)].push(record.clone());
        }
        partitions.iter_mut().for_each(|records| records.sort_by(&sort));
        partitions
            .iter()
            .map(|records| records.chunk_by(&same_group).map(&reduce).collect())
            .collect()
    }
}

/// Checks that some of the cases that `run` makes spill, some on many threads, and some do not.
fn for_cases(count: u64, run: impl Fn(Case, &mut Rng) -> Report) {
    let reports = Mutex::new(Vec::new());
    for_seeds(count, |random| {
        let Report { threads, counters, .. } = run(any_case(random), random);
        reports.lock().unwrap().push((threads, counters.spills));
    });
    let reports = reports.into_inner().unwrap();
    assert!(reports.iter().any(|&(threads, spills)| threads > 4 && spills > 1), "{reports:?}");
    assert!(reports.iter().any(|&(_, spills)| spills == 0), "{reports:?}");
}

fn derived_order(a: &Record, b: &Record) -> Ordering {
    (&a.user, Reverse(a.time)).cmp(&(&b.user, Reverse(b.time)))
}

fn same_user(a: &Record, b: &Record) -> bool {
    a.user == b.user
}

fn list(group: &[Record]) -> String {
    group
        .iter()
        .map(|r| {
            format!("{}\t{}\t{}\t{}\t{}\n", group[0].serial, r.user, r.time, r.serial, r.payload)
        })
        .collect()
}

type Listed = (&'static str, i32, u32, &'static str);

fn list_group(
    first: Visit<'_>,
    group: &mut Group<'_, Visit<'static>, &'static str>,
    out: &mut Emitter<'_, u32, Listed>,
) {
    while let Some((visit, payload)) = group.next() {
        out.emit(first.serial, (visit.user, visit.time, visit.serial, payload));
    }
}

#[test]
fn a_closure_sees_sorted_groups_with_ties_in_input_order() {
    for_cases(120, |case, _| {
        let report = case.visits().reduce(list_group).run(case.out(), TextOutput).unwrap();
        let expected = case.model(|r| case.hash(r), derived_order, same_user, list);
        assert_eq!(parts(&case.out()), expected);
        let lines: Vec<_> = expected.iter().map(|part| part.lines().count() as u64).collect();
        assert_eq!(report.partition_records, lines);
        let mut sizes = BTreeMap::<_, u64>::new();
        case.records.iter().for_each(|record| *sizes.entry(&record.user).or_default() += 1);
        assert_eq!(report.counters.reduce_input_groups, sizes.len() as u64);
        assert_eq!(
            report.largest_groups.first().map(|group| group.records),
            sizes.into_values().max()
        );
        report
    });
}

struct Numbering {
    partition: usize,
    groups: u32,
}

impl Reducer<Visit<'static>, &'static str> for Numbering {
    type Key = u32;
    type Value = Listed;

    fn reduce(
        &mut self,
        first: Visit<'_>,
        group: &mut Group<'_, Visit<'static>, &'static str>,
        out: &mut Emitter<'_, u32, Listed>,
    ) -> Result<(), BoxError> {
        self.groups += 1;
        list_group(first, group, out);
        Ok(())
    }

    fn cleanup(self, out: &mut Emitter<'_, u32, Listed>) -> Result<(), BoxError> {
        out.emit(self.groups, ("end", self.partition as i32, 0, ""));
        Ok(())
    }
}

#[test]
fn a_reducer_impl_sees_its_whole_partition() {
    for_cases(60, |case, _| {
        let job = case.visits().reduce_with(|partition| Ok(Numbering { partition, groups: 0 }));
        let report = job.run(case.out(), TextOutput).unwrap();
        let groups = case.model(|r| case.hash(r), derived_order, same_user, |_| "g".into());
        let mut expected = case.model(|r| case.hash(r), derived_order, same_user, list);
        for (partition, (part, groups)) in expected.iter_mut().zip(groups).enumerate() {
            writeln!(part, "{}\tend\t{partition}\t0\t", groups.len()).unwrap();
        }
        assert_eq!(parts(&case.out()), expected);
        report
    });
}

#[test]
fn a_total_order_is_cut_evenly_between_groups() {
    for_cases(60, |case, _| {
        let report =
            case.visits().total_order().reduce(list_group).run(case.out(), TextOutput).unwrap();
        let mut users: Vec<_> = case.records.iter().map(|record| &record.user).collect();
        users.sort();
        let by_rank = |r: &Record| {
            users.partition_point(|user| **user < r.user) * case.reducers / users.len()
        };
        assert_eq!(parts(&case.out()), case.model(by_rank, derived_order, same_user, list));
        report
    });
}

#[test]
fn hand_written_comparators_sort_and_group() {
    for_cases(60, |case, random| {
        let sorted = case
            .visits()
            .partition(|visit, reducers| visit.serial as usize % 7 % reducers)
            .sort_by(|a, b| (a.serial % 7, a.time).cmp(&(b.serial % 7, b.time)));
        let own_grouping = random.bool();
        let grouped = if own_grouping {
            sorted.group_by(|a, b| (a.serial % 7).cmp(&(b.serial % 7)))
        } else {
            sorted
        };
        let report = grouped.reduce(list_group).run(case.out(), TextOutput).unwrap();
        let expected = case.model(
            |r| r.serial as usize % 7 % case.reducers,
            |a, b| (a.serial % 7, a.time).cmp(&(b.serial % 7, b.time)),
            |a, b| a.serial % 7 == b.serial % 7 && (own_grouping || a.time == b.time),
            list,
        );
        assert_eq!(parts(&case.out()), expected);
        report
    });
}

#[test]
fn a_combiner_merges_in_input_order() {
    for_cases(60, |case, _| {
        let report = case
            .job
            .clone()
            .map(case.input(), |line, out| out.emit(line.user, format!("{},", line.serial)))
            .combine(|all, later| all.push_str(&later))
            .reduce(|user, group, out| group.values().for_each(|all| out.emit(user, all)))
            .run(case.out(), TextOutput)
            .unwrap();
        let joined = |group: &[Record]| {
            let serials: String = group.iter().map(|r| format!("{},", r.serial)).collect();
            format!("{}\t{serials}\n", group[0].user)
        };
        assert_eq!(
            parts(&case.out()),
            case.model(|r| case.hash(r), |a, b| a.user.cmp(&b.user), same_user, joined)
        );
        report
    });
}

#[test]
fn sums_are_exact() {
    for_cases(60, |case, _| {
        let job = case
            .job
            .clone()
            .map(case.input(), |line, out| out.emit(line.user, i64::from(line.time)));
        let report = job.sum().run(case.out(), TextOutput).unwrap();
        let sum = |group: &[Record]| {
            format!("{}\t{}\n", group[0].user, group.iter().map(|r| i64::from(r.time)).sum::<i64>())
        };
        assert_eq!(parts(&case.out()), case.model(|r| case.hash(r), derived_order, same_user, sum));
        report
    });
}

#[test]
fn a_group_can_be_left_early_and_rewound() {
    for_cases(60, |case, _| {
        let job = case.visits().reduce(|first, group, out| {
            let mut size = 0_u32;
            while group.next_value().is_some() {
                size += 1;
            }
            group.rewind();
            for _ in 0..size / 2 {
                out.emit(first.serial, group.next().unwrap().0.serial);
            }
            if size.is_multiple_of(3) {
                group.rewind();
            }
        });
        let report = job.run(case.out(), TextOutput).unwrap();
        let first_half = |group: &[Record]| {
            group[..group.len() / 2]
                .iter()
                .map(|r| format!("{}\t{}\n", group[0].serial, r.serial))
                .collect()
        };
        assert_eq!(
            parts(&case.out()),
            case.model(|r| case.hash(r), derived_order, same_user, first_half)
        );
        report
    });
}

#[test]
fn a_stream_yields_every_record_in_order() {
    for_cases(60, |mut case, _| {
        let mut stream = case.visits().stream().unwrap();
        case.records.sort_by(derived_order);
        for record in &case.records {
            let (visit, payload) = stream.next_record().unwrap().unwrap();
            assert_eq!((visit.serial, payload), (record.serial, &*record.payload));
        }
        assert!(stream.next_record().unwrap().is_none());
        stream.report()
    });
}

#[test]
fn a_map_only_job_keeps_input_order_through_a_dataset() {
    for_seeds(40, |random| {
        let case = any_case(random);
        let mapped =
            || case.job.clone().map(case.input(), |line, out| out.emit(line.serial, line.payload));
        let expected: String =
            case.records.iter().map(|r| format!("{}\t{}\n", r.serial, r.payload)).collect();
        mapped().run(case.out(), TextOutput).unwrap();
        assert_eq!(parts(&case.out()).concat(), expected);
        let stored = mapped().store().unwrap();
        for _ in 0..2 {
            let again = any_job(random)
                .overwrite(true)
                .map(&stored, |(serial, payload), out| out.emit(serial, payload));
            again.run(case.out(), TextOutput).unwrap();
            assert_eq!(parts(&case.out()).concat(), expected);
        }
    });
}

#[test]
fn a_full_join_equals_nested_loops() {
    for_cases(60, |case, random| {
        let (is_left, is_right) =
            (|serial: u32| serial % 16 == 1, |serial: u32| serial.is_multiple_of(24));
        // Wide enough that a hot key's right rows are not all held.
        let wide = "r".repeat(random.choice([0, 9000]).unwrap());
        let report = case
            .job
            .clone()
            .map(case.input(), |line, out| {
                if is_left(line.serial) {
                    out.emit(line.user, line.serial)
                }
            })
            .join(case.input(), |line, out| {
                if is_right(line.serial) {
                    out.emit(line.user, (line.serial, &wide))
                }
            })
            .full(|_, left, right, out| out.emit(left, right.map(|(serial, _)| serial)))
            .run(case.out(), TextOutput)
            .unwrap();
        let pairs = |group: &[Record]| {
            let side = |is: fn(u32) -> bool| {
                let rows: Vec<_> =
                    group.iter().filter(|r| is(r.serial)).map(|r| r.serial.to_string()).collect();
                if rows.is_empty() { vec![String::new()] } else { rows }
            };
            let (lefts, rights) = (side(is_left), side(is_right));
            let rows = lefts
                .iter()
                .flat_map(|left| rights.iter().map(move |right| format!("{left}\t{right}\n")));
            rows.filter(|row| row != "\t\n").collect()
        };
        assert_eq!(
            parts(&case.out()),
            case.model(|r| case.hash(r), |a, b| a.user.cmp(&b.user), same_user, pairs)
        );
        report
    });
}
