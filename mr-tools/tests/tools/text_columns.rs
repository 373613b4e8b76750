//! Text gives the same bytes, or the same error, as columns and through the shuffle.

use std::fs;
use std::path::{Path, PathBuf};

use fastrand::Rng;
use mr_core::Report;
use mr_tools::{DedupOptions, Job, JoinOptions, SortOptions};
use tempfile::TempDir;

use crate::{KINDS, ORDERS, names};

const COLUMNS: [&str; 7] = ["id", "wide", "late", "word", "day", "at", "note"];

/// Each cell is a number, text or null. Those of `late` are integers in all but the last rows.
fn cells(random: &mut Rng, is_late: bool) -> [Option<Result<String, String>>; 7] {
    let number = |number: i64| Ok(number.to_string());
    let words = ["a", "ab", "pear", "梨", "a word that is longer than any of the others"];
    let notes = ["plain", "with, a comma", "two\nlines", "say \"yes\"", "id,wide"];
    let mut cells = [
        number(random.i64(-20..400)),
        number(random.choice([i64::MIN, i64::MAX, 0, 1 << 53, -1]).unwrap() / random.i64(1..4)),
        Ok(format!("{}{}", random.u8(1..60), if is_late && random.bool() { ".5" } else { "" })),
        Err(format!("{}{}", random.choice(words).unwrap(), random.u8(..9))),
        Err(format!("2026-03-{:02}", random.u8(1..29))),
        Err(format!(
            "2026-03-01T10:{:02}:{:02}.{}",
            random.u8(..60),
            random.u8(..60),
            random.u8(..)
        )),
        Err(random.choice(notes).unwrap().to_owned()),
    ]
    .map(Some);
    for (position, share) in [(1, 4), (3, 9), (5, 9)] {
        cells[position].take_if(|_| random.u8(..share) == 0);
    }
    cells
}

/// A file whose columns are `turned` to the left by so many places.
fn text(random: &mut Rng, format: &str, rows: usize, turned: usize) -> String {
    let line_end = random.choice(["\n", "\n", "\r\n"]).unwrap();
    let mut columns: Vec<_> = (0..COLUMNS.len()).collect();
    columns.rotate_left(turned);
    let mut lines = Vec::new();
    if format == "csv" {
        lines.push(columns.iter().map(|&at| COLUMNS[at]).collect::<Vec<_>>().join(","));
    }
    for row in 0..rows {
        let cells = cells(random, row + 9 > rows);
        let cell = |&at: &usize| match (format, &cells[at]) {
            ("csv", None) => String::new(),
            ("csv", Some(Err(text))) if at == 6 => format!("\"{}\"", text.replace('"', "\"\"")),
            ("csv", Some(Ok(text) | Err(text))) => text.clone(),
            (_, None) => format!("{:?}:null", COLUMNS[at]),
            (_, Some(Ok(number))) => format!("{:?}:{number}", COLUMNS[at]),
            (_, Some(Err(text))) => format!("{:?}:{text:?}", COLUMNS[at]),
        };
        let line = columns.iter().map(cell).collect::<Vec<_>>().join(",");
        lines.push(if format == "csv" { line } else { format!("{{{line}}}") });
        lines.extend((random.u16(..300) == 0).then(String::new));
    }
    let (bom, last) = (random.choice(["", "\u{feff}"]), random.choice(["", line_end]));
    format!("{}{}{}", bom.unwrap(), lines.join(line_end), last.unwrap())
}

struct Tables {
    paths: [PathBuf; 3],
    _dir: TempDir,
}

type Outcome = Result<(Report, Vec<u8>), String>;

impl Tables {
    /// The files of the left table and of the right.
    fn new(format: &str, sides: [Vec<String>; 2]) -> Self {
        let dir = TempDir::new().unwrap();
        let paths = ["left", "right", &format!("out.{format}")].map(|name| dir.path().join(name));
        for (path, files) in paths.iter().zip(sides) {
            fs::create_dir(path).unwrap();
            for (number, text) in files.iter().enumerate() {
                fs::write(path.join(format!("{number}.{format}")), text).unwrap();
            }
        }
        Tables { paths, _dir: dir }
    }

    fn run(
        &self,
        shrink: usize,
        tool: impl Fn(&Job, [&Path; 3]) -> mr_core::Result<Report>,
    ) -> Outcome {
        let job = Job::new("test").threads(3).memory(4 << 30).one_file(true).overwrite(true);
        let report = tool(&job.shrink_buffers(shrink), self.paths.each_ref().map(|it| &**it));
        Ok((report.map_err(|error| error.to_string())?, fs::read(&self.paths[2]).unwrap()))
    }

    /// As columns, with stretches of a few kilobytes, and then as rows.
    fn dedup(&self, options: &DedupOptions) -> [Outcome; 2] {
        [(256, false), (1, true)].map(|(shrink, rows_only)| {
            let options = DedupOptions { rows_only, ..options.clone() };
            self.run(shrink, |job, [left, _, out]| mr_tools::dedup(job, left, out, &options))
        })
    }

    fn sort(&self, options: &SortOptions) -> [Outcome; 2] {
        [(256, false), (1, true)].map(|(shrink, rows_only)| {
            let options = SortOptions { rows_only, ..options.clone() };
            self.run(shrink, |job, [left, _, out]| mr_tools::sort(job, left, out, &options))
        })
    }

    fn join(&self, options: &JoinOptions) -> [Outcome; 2] {
        [(256, false), (1, true)].map(|(shrink, rows_only)| {
            let options = JoinOptions { rows_only, ..options.clone() };
            self.run(shrink, |job, [left, right, out]| {
                mr_tools::join(job, left, right, out, &options)
            })
        })
    }
}

fn seeded(seed: u64) -> (Rng, Tables) {
    let mut random = Rng::with_seed(seed);
    let format = ["csv", "jsonl"][seed as usize % 2];
    let mut file = |rows, turned| text(&mut random, format, rows, turned);
    let sides = [vec![file(900, 0), file(0, 0), file(200, 2)], vec![file(120, 1)]];
    (random, Tables::new(format, sides))
}

fn is_columnar(report: &Report) -> bool {
    report.earlier_stages.is_empty() && report.counters.shuffled_bytes == 0
}

#[track_caller]
fn assert_agree([as_columns, as_rows]: [Outcome; 2], case: &str) {
    let ((report, bytes), (of_rows, expected)) = (as_columns.expect(case), as_rows.expect(case));
    assert!(is_columnar(&report) && !is_columnar(&of_rows), "{case}");
    assert!(bytes == expected, "the bytes differ in {case}");
}

#[test]
fn sorts_agree_and_show_the_same_largest_group() {
    let keys = ["id", "wide:desc,id", "late", "word:desc,at", "day,note:desc", "word:natural"];
    for (seed, by) in (0..24).zip(keys.iter().flat_map(|by| [by; 4])) {
        let outcomes = seeded(seed).1.sort(&SortOptions { by: names(by), ..Default::default() });
        let [ours, theirs] =
            outcomes.each_ref().map(|it| &it.as_ref().unwrap().0.largest_groups[0]);
        assert_eq!((&ours.key, ours.records), (&theirs.key, theirs.records), "{seed}: {by}");
        assert_agree(outcomes, &format!("{seed}: {by}"));
    }
}

#[test]
fn deduplications_agree() {
    for seed in 0..40 {
        let (mut random, tables) = seeded(seed);
        let key = ["id", "late", "day", "word,id", "id:desc,wide", "note,late", "id:text"];
        let latest = ["", "at", "wide:desc", "late", "word:text,id", "day,at:desc", "word:natural"];
        let [key, latest] = [key, latest].map(|lists| names(random.choice(lists).unwrap()));
        let options = DedupOptions {
            key,
            latest,
            order: random.choice(ORDERS).unwrap(),
            ..Default::default()
        };
        assert_agree(tables.dedup(&options), &format!("{seed}: {options:?}"));
    }
}

#[test]
fn joins_agree() {
    for seed in 0..40 {
        let (mut random, tables) = seeded(seed);
        let on = ["id", "late", "id=late", "word", "day,wide", "word,late"];
        let (on, how) = (names(random.choice(on).unwrap()), KINDS[seed as usize % KINDS.len()]);
        let options =
            JoinOptions { on, how, order: random.choice(ORDERS).unwrap(), ..Default::default() };
        assert_agree(tables.join(&options), &format!("{seed}: {options:?}"));
    }
}

#[test]
fn what_needs_a_closer_look_is_left_to_the_shuffle() {
    let rows: String = (1..3000).map(|n| format!("{},x\n", n % 50 + 1)).collect();
    let long_cell = format!("9,\"{}\"\n", "8,y\n".repeat(30_000));
    let cases = [("007,y\n", false), ("3,y,z\n", false), (",y\n", false), (&long_cell, true)];
    for (last, succeeds) in cases {
        let tables = Tables::new("csv", [vec![format!("k,v\n{rows}{last}")], vec![]]);
        let options = DedupOptions { key: names("k"), ..Default::default() };
        let [first, second] = tables.dedup(&options).map(|it| it.map(|(_, bytes)| bytes));
        assert_eq!(first.is_ok(), succeeds, "{first:?}");
        assert_eq!(first, second);
    }
}

#[test]
fn a_field_that_only_a_late_line_has_is_joined_too() {
    let early = "{\"k\":1}\n".repeat(100_000);
    let late = format!("{early}{{\"k\":2,\"v\":3}}\n");
    let cases = [
        ([late.clone(), "{\"k\":2,\"v\":4}\n".to_owned()], "{\"k\":2,\"v\":3,\"v_right\":4}\n"),
        (["{\"k\":2}\n".to_owned(), late], "{\"k\":2,\"v\":3}\n"),
    ];
    for (sides, expected) in cases {
        let tables = Tables::new("jsonl", sides.map(|text| vec![text]));
        for order in ORDERS {
            for outcome in tables.join(&JoinOptions { on: names("k"), order, ..Default::default() })
            {
                assert_eq!(String::from_utf8(outcome.unwrap().1).unwrap(), expected);
            }
        }
    }
}
