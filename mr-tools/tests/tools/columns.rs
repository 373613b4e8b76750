//! Parquet tables give the same bytes as columns, in memory or in runs, and as rows through the shuffle.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use mr_core::input::MemoryInput;
use mr_core::parquet::{ParquetOutput, ParquetTableInput};
use mr_core::table::{Column, Schema, TableRow, TimeUnit, Type, Value};
use mr_core::{Emitter, InputFormat, Job, Report};
use mr_tools::{DedupOptions, JoinKind, JoinOptions, RowOrder, SortOptions};
use parquet::file::metadata::ParquetMetaDataReader;
use tempfile::TempDir;

use crate::{KINDS, ORDERS, choosing, names};

/// The columns that can be keys, and then those that cannot.
pub const KEYS: [&str; 13] = [
    "few", "id", "wide", "at", "float", "flag", "word", "rare", "url", "uuid", "sparse", "same",
    "empty",
];

fn schema() -> Schema {
    let types = [
        Type::I32,
        Type::I64,
        Type::Int { bits: 64, signed: false },
        Type::Timestamp { unit: TimeUnit::Micros, utc: true },
        Type::F64,
        Type::Bool,
        Type::Text,
        Type::Text,
        Type::Binary,
        Type::Uuid,
        Type::I64,
        Type::Text,
        Type::F64,
    ];
    let mut columns: Vec<_> =
        KEYS.iter().zip(types).map(|(name, ty)| Column::new(*name, ty)).collect();
    columns.push(Column::new("price", Type::Decimal { precision: 30, scale: 2 }));
    columns.push(Column::new("tags", Type::List(Column::new("element", Type::I32).into())));
    columns.push(Column::new("body", Type::Text));
    Schema::new(columns)
}

fn write_row(schema: &Schema, random: &mut Rng, rows: usize, repeats: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut row = schema.build_row(&mut bytes);
    let id = random.usize(..=rows / 3) as i128;
    let word = ["", "a", "a\0", "ab", "pear", "梨"][random.usize(..6)];
    let rare = format!("r{}", random.u16(..300));
    let url =
        format!("https://example.org/{}{}", "x/".repeat(random.usize(..9)), random.usize(..=rows));
    let floats = [0.0, -0.0, f64::NAN, -f64::NAN, f64::INFINITY, -1.5, random.f64()];
    let mut values = [
        Value::Int(random.i32(-3..4).into()),
        Value::Int(id - 1000),
        Value::Int(u64::MAX as i128 - (random.u64(..) >> random.u32(..64)) as i128),
        Value::Timestamp { nanos: i128::from(random.i64(-5..1 << 40)) * 1000, utc: true },
        Value::F64(floats[random.usize(..7)]),
        Value::Bool(random.bool()),
        Value::Text(word.as_bytes()),
        Value::Text(rare.as_bytes()),
        Value::Bytes(url.as_bytes()),
        Value::Uuid((id * 0x1234_5678_9abc_def1_2345).to_be_bytes()),
        Value::Int(random.i64(..).into()),
        Value::Text(b"same"),
        Value::Null,
        Value::Decimal { digits: random.i64(-99..99).into(), scale: 2 },
    ];
    for (position, share) in [(0, 9), (3, 20), (4, 9), (6, 5), (8, 30), (13, 3)] {
        if random.u8(..share) == 0 {
            values[position] = Value::Null;
        }
    }
    if random.u16(..500) > 0 {
        values[10] = Value::Null;
    }
    values.into_iter().for_each(|value| row.push_value(value).unwrap());
    let element = [1, random.u8(..), 0, 0, 0];
    row.push(random.bool().then_some(&element.repeat(random.usize(..3))));
    row.push(Some(url.repeat(repeats).as_bytes()));
    row.finish();
    bytes
}

/// Each row's body is its URL, `repeats` times.
pub fn write_table(path: &Path, seed: u64, rows: usize, repeats: usize) {
    let (schema, mut random) = (schema(), Rng::with_seed(seed));
    let all: Vec<_> = (0..rows).map(|_| write_row(&schema, &mut random, rows, repeats)).collect();
    let emit = |row: &Vec<u8>, out: &mut Emitter<(), TableRow<'static>>| {
        out.emit((), TableRow::from_bytes(row))
    };
    let output = ParquetOutput.row_group_size(rows * (50 + 10 * repeats)).table(&schema);
    Job::new("table").map(MemoryInput::new(&all), emit).map_only().run(path, output).unwrap();
}

/// The tables `left` and `right`, and a place for outputs.
pub struct Tables(pub TempDir);

pub enum Tool {
    Sort(SortOptions),
    Dedup(DedupOptions),
    Join(JoinOptions),
}

impl Tables {
    fn new(rows: usize, repeats: usize) -> Self {
        let dir = TempDir::new().unwrap();
        write_table(&dir.path().join("left"), 1, rows, repeats);
        write_table(&dir.path().join("right"), 2, 400, 1);
        Tables(dir)
    }

    /// The report, and the only part.
    pub fn run(&self, job: &Job, tool: &Tool, rows_only: bool) -> (Report, Vec<u8>) {
        let [left, right, out] = ["left", "right", "out"].map(|name| self.0.path().join(name));
        let job = &job.clone().overwrite(true);
        let report = match tool {
            Tool::Sort(it) => {
                mr_tools::sort(job, left, &out, &SortOptions { rows_only, ..it.clone() })
            }
            Tool::Dedup(it) => {
                mr_tools::dedup(job, left, &out, &DedupOptions { rows_only, ..it.clone() })
            }
            Tool::Join(it) => {
                mr_tools::join(job, left, right, &out, &JoinOptions { rows_only, ..it.clone() })
            }
        };
        (report.unwrap(), fs::read(out.join("part-r-00000.parquet")).unwrap())
    }

    /// Gives the file. Small buffers make the columnar sort take its path for large buckets.
    #[track_caller]
    fn assert_paths_agree(&self, tool: Tool, shrink: usize) -> Vec<u8> {
        let (job, case) = (Job::new("test").threads(3).memory(16 << 30), tool.describe());
        let (as_columns, bytes) = self.run(&job.clone().shrink_buffers(shrink), &tool, false);
        let (as_rows, expected) = self.run(&job, &tool, true);
        assert!(as_columns.earlier_stages.is_empty(), "{case}");
        assert_eq!(as_columns.counters.shuffled_bytes, 0, "{case}");
        let mut stages = as_rows.earlier_stages.iter().chain([&as_rows]);
        assert!(stages.any(|stage| stage.counters.shuffled_bytes > 0), "{case}");
        assert!(bytes == expected, "{case}");
        bytes
    }
}

impl Tables {
    /// With batches of a few hundred kilobytes. Returns the report.
    #[track_caller]
    pub fn assert_batches_agree(&self, tool: Tool) -> Report {
        let (job, case) = (Job::new("test").threads(3), tool.describe());
        let small = job.clone().memory(256 << 20).shrink_buffers(512);
        let (in_batches, bytes) = self.run(&small, &tool, false);
        let (at_once, expected) = self.run(&job, &tool, false);
        assert!(in_batches.earlier_stages.is_empty(), "{case}");
        assert_eq!(in_batches.counters.shuffled_bytes, 0, "{case}");
        assert!(bytes == expected, "{case}");
        let figures = |report: &Report| {
            let (counters, groups) = (&report.counters, &report.largest_groups);
            format!("{:?}", (counters.reduce_input_groups, counters.reduce_output_records, groups))
        };
        assert_eq!(figures(&in_batches), figures(&at_once), "{case}");
        in_batches
    }
}

impl Tool {
    fn describe(&self) -> String {
        match self {
            Tool::Sort(it) => format!("{:?} {:?}", it.by, it.output.columns),
            Tool::Dedup(it) => format!("{:?}", (&it.key, &it.latest, it.order, &it.output.columns)),
            Tool::Join(it) => format!("{:?}", (&it.on, it.how, it.order, &it.output.columns)),
        }
    }
}

pub fn sort(by: &str, columns: &str) -> Tool {
    Tool::Sort(SortOptions { by: names(by), output: choosing(columns), ..Default::default() })
}

pub fn dedup(key: &str, latest: &str, order: RowOrder, columns: &str) -> Tool {
    let (key, latest, output) = (names(key), names(latest), choosing(columns));
    Tool::Dedup(DedupOptions { key, latest, order, output, ..Default::default() })
}

const SHRINKS: [usize; 2] = [1, 256];

#[test]
fn a_sort_gives_the_bytes_of_the_shuffle() {
    let (tables, mut random) = (Tables::new(2500, 1), Rng::with_seed(1));
    for (index, key) in KEYS.into_iter().enumerate() {
        let second = KEYS[random.usize(..KEYS.len())];
        let direction = ["", ":desc"][random.usize(..2)];
        let columns = ["", "tags,id,word", "float"][index % 3];
        let by = format!("{key},{second}{direction}");
        tables.assert_paths_agree(sort(&by, columns), SHRINKS[index % 2]);
        tables.assert_paths_agree(sort(&format!("{key}:desc"), ""), SHRINKS[1 - index % 2]);
    }
}

#[test]
fn a_float_key_of_nulls_alone_leaves_the_order_to_the_next() {
    for rows in [5, 2048] {
        let tables = Tables::new(rows, 1);
        let by_both = tables.assert_paths_agree(sort("empty,url", "id,body"), 1);
        let by_second = tables.assert_paths_agree(sort("url", "id,body"), 1);
        assert!(by_both == by_second);
    }
}

#[test]
fn a_dedup_gives_the_bytes_of_the_shuffle() {
    let tables = Tables::new(2500, 1);
    let cases = [
        ("id", "", ""),
        ("id", "at", "body,at"),
        ("rare,word,flag", "few:desc,flag", ""),
        ("uuid", "at", "uuid"),
        ("url,flag", "", "price,flag,tags"),
    ];
    for (index, (key, latest, columns)) in cases.into_iter().enumerate() {
        for order in ORDERS {
            tables.assert_paths_agree(dedup(key, latest, order, columns), SHRINKS[index % 2]);
        }
    }
}

#[test]
fn a_join_gives_the_bytes_of_the_shuffle() {
    let tables = Tables::new(2000, 1);
    for (index, (key, how)) in KEYS.into_iter().zip(KINDS.into_iter().cycle()).enumerate() {
        let chosen =
            if how.is_left_only() { "tags,rare" } else { "tags_right,rare,price,body_right" };
        let output = choosing(["", chosen][index / KINDS.len() % 2]);
        for order in ORDERS {
            let (on, output) = (names(&format!("{key},rare")), output.clone());
            let options = JoinOptions { on, how, order, output, ..Default::default() };
            tables.assert_paths_agree(Tool::Join(options), SHRINKS[index % 2]);
        }
    }
}

#[test]
fn large_tables_are_cut_into_the_same_row_groups() {
    let tables = Tables::new(3000, 250);
    tables.assert_paths_agree(sort("same,url,word:desc", ""), 1);
    let output = ParquetTableInput::open(tables.0.path().join("out")).unwrap();
    let row_groups = output.splits(&output.sources().unwrap()[0], 1).unwrap();
    assert!(row_groups.len() > 1);
}

#[test]
fn a_sort_in_runs_gives_the_same_bytes() {
    let tables = Tables::new(6000, 1);
    for by in ["few", "same,flag", "url:desc,id", "float,word", "sparse:desc,uuid"] {
        assert!(tables.assert_batches_agree(sort(by, "")).counters.spills > 2, "{by}");
    }
    assert!(tables.assert_batches_agree(sort("url,wide", "tags,body")).counters.spills > 1);
}

#[test]
fn a_dedup_in_runs_gives_the_same_bytes() {
    let tables = Tables::new(9000, 1);
    for order in ORDERS {
        for (key, latest) in [("url,flag", "at"), ("uuid,url,body", ""), ("id", "few")] {
            let report = tables.assert_batches_agree(dedup(key, latest, order, ""));
            assert!(key == "id" || report.counters.spills > 1, "{key}");
        }
    }
}

#[test]
fn a_join_in_batches_gives_the_same_bytes() {
    let tables = Tables::new(6000, 1);
    // Nearly all of `sparse` is null, so that a group goes on over many windows.
    for (index, key) in ["sparse,flag", "url", "rare,few"].into_iter().enumerate() {
        for how in KINDS {
            let join = |order| {
                let output = choosing(if index == 0 && how != JoinKind::Full {
                    "body,tags,url"
                } else {
                    ""
                });
                Tool::Join(JoinOptions { on: names(key), how, order, output, ..Default::default() })
            };
            assert!(tables.assert_batches_agree(join(RowOrder::Key)).counters.spills > 2);
            if how != JoinKind::Full && index == 0 {
                assert_eq!(tables.assert_batches_agree(join(RowOrder::Input)).counters.spills, 0);
            }
        }
    }
}

#[test]
fn a_row_group_takes_rows_of_many_windows() {
    let tables = Tables::new(3000, 250);
    let (job, tool) = (Job::new("test").memory(512 << 20), sort("word,id", ""));
    let (report, bytes) = tables.run(&job.clone().shrink_buffers(64), &tool, false);
    assert!(report.counters.spills > 2 && report.counters.shuffled_bytes == 0);
    assert!(bytes == tables.run(&job, &tool, true).1);
}

#[test]
fn columns_whose_layout_widens_after_the_first_runs_keep_their_cells() {
    const ROWS: usize = 60_000;
    let columns = ["key", "later_many", "later_unique"].map(|name| Column::new(name, Type::Text));
    let (schema, tables) = (Schema::new(columns.into()), Tables(TempDir::new().unwrap()));
    let emit = |&number: &usize, out: &mut Emitter<(), TableRow<'static>>| {
        let (mut bytes, is_late) = (Vec::new(), number > ROWS / 2);
        let mut row = schema.build_row(&mut bytes);
        let key = format!("key {}", number * 7919 % 5000);
        let many = format!("{}", number / 20 % if is_late { 1000 } else { 10 });
        // Each has a dictionary in the file, but together they outgrow the one in memory.
        let unique = format!("{:0>700}", if is_late { number / 4 } else { 0 });
        for (cell, one_in) in [(key, 50), (many, 7), (unique, 11)] {
            row.push((number % one_in > 0).then_some(cell.as_bytes()));
        }
        row.finish();
        out.emit((), TableRow::from_bytes(&bytes))
    };
    let (numbers, left) = (Vec::from_iter(0..ROWS), tables.0.path().join("left"));
    let output = ParquetOutput.row_group_size(4 << 20).table(&schema);
    Job::new("table").map(MemoryInput::new(&numbers), emit).map_only().run(left, output).unwrap();
    assert!(tables.assert_batches_agree(sort("key", "")).counters.spills > 2);
    tables.assert_paths_agree(sort("later_unique:desc,later_many", ""), 64);
}

#[test]
fn a_small_budget_makes_the_plan_decline() {
    let tables = Tables::new(2000, 400);
    let tool = dedup("wide", "", RowOrder::Input, "");
    let (as_columns, expected) = tables.run(&Job::new("large"), &tool, false);
    let checkpoint = tables.0.path().join("checkpoint");
    let small = Job::new("small").memory(16 << 20).shrink_buffers(2).checkpoint(&checkpoint);
    let (as_rows, bytes) = tables.run(&small, &tool, false);
    assert_eq!((as_columns.earlier_stages.len(), as_rows.earlier_stages.len()), (0, 1));
    assert!(bytes == expected);
    assert!(!checkpoint.exists());
}

#[test]
fn only_key_order_is_claimed_in_the_footer() {
    let tables = Tables::new(500, 1);
    let sorted_columns = |tool| {
        tables.assert_paths_agree(tool, 1);
        let file = fs::File::open(tables.0.path().join("out/part-r-00000.parquet")).unwrap();
        let footer = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
        let columns = footer.row_group(0).sorting_columns().into_iter().flatten();
        columns.map(|column| column.column_idx).collect::<Vec<_>>()
    };
    assert_eq!(sorted_columns(dedup("id", "", RowOrder::Key, "word,id")), [1]);
    assert_eq!(sorted_columns(dedup("id", "", RowOrder::Input, "word,id")), [0; 0]);
    assert_eq!(sorted_columns(sort("id,few,word", "word,id")), [1]);
}

#[test]
fn columns_that_are_not_chosen_are_never_read() {
    let tables = Tables::new(500, 1);
    let expected = tables.assert_paths_agree(sort("id", "word"), 1);
    let path = tables.0.path().join("left/part-m-00000.parquet");
    let file = fs::File::open(&path).unwrap();
    let footer = ParquetMetaDataReader::new().parse_and_finish(&file).unwrap();
    let mut bytes = fs::read(&path).unwrap();
    for group in footer.row_groups() {
        let (start, len) = group.columns().last().unwrap().byte_range();
        bytes[start as usize..][..len as usize].fill(0xff);
    }
    let damaged = tables.0.path().join("left");
    fs::remove_dir_all(&damaged).unwrap();
    fs::write(&damaged, bytes).unwrap();
    assert!(tables.assert_paths_agree(sort("id", "word"), 1) == expected);
    let whole = SortOptions { by: names("id"), ..Default::default() };
    mr_tools::sort(&Job::new("whole"), damaged, tables.0.path().join("all"), &whole).unwrap_err();
}
