//! Rows that are in order in their files are merged from there, and give the bytes of a full sort.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use mr_core::Emitter;
use mr_core::input::MemoryInput;
use mr_core::parquet::ParquetOutput;
use mr_core::table::{Column, Schema, TableRow, Type, Value};
use mr_tools::{Job, JoinOptions, RowOrder, SortOptions};
use tempfile::TempDir;

use crate::columns::{KEYS, Tables, Tool, dedup, sort, write_table};
use crate::{KINDS, names};

#[derive(Clone, Copy, Debug)]
enum File {
    Sorted,
    Unsorted,
    Empty,
    /// Only the key's first column is in order.
    ByAnotherKey,
    /// Its first rows are in order.
    SortedAtFirst,
}

fn write_files(dir: &Path, by: &str, files: &[File], random: &mut Rng) {
    fs::create_dir(dir).unwrap();
    for (number, kind) in files.iter().enumerate() {
        let scratch = TempDir::new().unwrap();
        let (rows, file) = (scratch.path().join("rows"), dir.join(format!("{number}.parquet")));
        write_table(&rows, random.u64(..), random.usize(700..1500), 1);
        let by = match kind {
            File::Sorted | File::Empty => by.to_owned(),
            File::Unsorted => "wide".into(),
            File::ByAnotherKey => format!("{},price", names(by)[0]),
            File::SortedAtFirst => format!("word,{by}"),
        };
        let job = Job::new("file").one_file(true);
        if let File::Empty = kind {
            let (on, how) = (names("same"), mr_tools::JoinKind::Anti);
            mr_tools::join(
                &job,
                &rows,
                &rows,
                file,
                &JoinOptions { on, how, ..Default::default() },
            )
            .unwrap();
        } else {
            mr_tools::sort(&job, rows, file, &SortOptions { by: names(&by), ..Default::default() })
                .unwrap();
        }
    }
}

fn tables(by: &str, [left, right]: [&[File]; 2], random: &mut Rng) -> Tables {
    let dir = TempDir::new().unwrap();
    write_files(&dir.path().join("left"), by, left, random);
    write_files(&dir.path().join("right"), by, right, random);
    Tables(dir)
}

fn join(on: &str, how: mr_tools::JoinKind) -> Tool {
    Tool::Join(JoinOptions { on: names(on), how, ..Default::default() })
}

#[test]
fn sorted_files_are_not_spilled() {
    let mut random = Rng::with_seed(1);
    for by in ["id", "url:desc,few", "float,word:desc", "same"] {
        let tables = tables(by, [&[File::Sorted; 4], &[]], &mut random);
        assert_eq!(tables.assert_batches_agree(sort(by, "")).counters.spills, 0, "{by}");
    }
    // Nearly all of `sparse` is null, so that one group goes on over many windows.
    let hot = tables("sparse", [&[File::Sorted; 4], &[File::Empty]], &mut random);
    assert_eq!(hot.assert_batches_agree(join("sparse", KINDS[2])).counters.spills, 0);
    let tables = tables("id", [&[File::Sorted; 3], &[File::Sorted]], &mut random);
    for how in KINDS {
        assert_eq!(tables.assert_batches_agree(join("id", how)).counters.spills, 0, "{how:?}");
    }
    assert_eq!(
        tables.assert_batches_agree(dedup("id", "few", RowOrder::Key, "")).counters.spills,
        0
    );
}

#[test]
fn only_the_other_files_are() {
    let files = [File::Sorted, File::Unsorted, File::Empty, File::Sorted, File::Sorted];
    let tables = tables("id", [&files, &[]], &mut Rng::with_seed(2));
    let counters = tables.assert_batches_agree(sort("id", "")).counters;
    assert!((700..1500).contains(&counters.spilled_records), "{counters:?}");
}

#[test]
fn any_mix_of_files_gives_the_bytes_of_the_shuffle() {
    use File::*;
    for seed in 0..12 {
        let mut random = Rng::with_seed(seed);
        let kinds = [Sorted, Sorted, Sorted, Unsorted, Empty, ByAnotherKey, SortedAtFirst];
        let files: Vec<_> = (0..7).map(|_| kinds[random.usize(..kinds.len())]).collect();
        let key = format!("{},uuid", KEYS[seed as usize]);
        let tables = tables(&key, [&files[..5], &files[5..]], &mut random);
        let latest = ["", "few"][random.usize(..2)];
        let how = KINDS[random.usize(..KINDS.len())];
        for tool in [sort(&key, ""), dedup(&key, latest, RowOrder::Key, ""), join(&key, how)] {
            let job = Job::new("test").threads(random.usize(1..5));
            let small = job.clone().memory(256 << 20).shrink_buffers(256 << random.usize(..3));
            let ((report, bytes), (_, expected)) =
                (tables.run(&small, &tool, false), tables.run(&job, &tool, true));
            assert_eq!(report.counters.shuffled_bytes, 0, "seed {seed}");
            assert!(bytes == expected, "seed {seed}: {files:?}");
        }
    }
}

/// Writes a file of the columns `k`, `number` and `word`, whose rows are those of `keys` in turn.
fn write_keys(file: &Path, keys: impl Iterator<Item = i64>, first_word: i64) {
    let types = [("k", Type::I64), ("number", Type::I64), ("word", Type::Text)];
    let (schema, keys) =
        (Schema::new(types.map(|it| Column::new(it.0, it.1)).into()), Vec::from_iter(keys));
    let emit = |&key: &i64, out: &mut Emitter<(), TableRow<'static>>| {
        let (mut bytes, word) = (Vec::new(), format!("w{}", first_word + key % 3));
        let mut row = schema.build_row(&mut bytes);
        let values =
            [Value::Int(key.into()), Value::Int((key % 999).into()), Value::Text(word.as_bytes())];
        values.into_iter().for_each(|value| row.push_value(value).unwrap());
        row.finish();
        out.emit((), TableRow::from_bytes(&bytes))
    };
    let job =
        Job::new("file").one_file(true).split_size(1 << 30).map(MemoryInput::new(&keys), emit);
    job.map_only().run(file, ParquetOutput.table(&schema)).unwrap();
}

/// The first windows have stored rows, and the last only spilled ones.
#[test]
fn new_keys_may_follow_all_that_are_sorted() {
    const ROWS: i64 = 30_000;
    let tables = Tables(TempDir::new().unwrap());
    let later = || (0..ROWS).map(|row| ROWS + row * 7919 % ROWS);
    write_keys(&tables.0.path().join("left/0.parquet"), 0..ROWS, 0);
    write_keys(&tables.0.path().join("left/1.parquet"), later(), 10);
    for tool in [sort("k", ""), dedup("k", "", RowOrder::Key, "")] {
        assert!(tables.assert_batches_agree(tool).counters.spills > 0);
    }
    fs::rename(tables.0.path().join("left/0.parquet"), tables.0.path().join("right")).unwrap();
    write_keys(&tables.0.path().join("left/0.parquet"), later().map(|key| key - ROWS), 20);
    for how in KINDS {
        assert_eq!(
            tables.assert_batches_agree(join("k", how)).counters.spilled_records,
            2 * ROWS as u64
        );
    }
}
