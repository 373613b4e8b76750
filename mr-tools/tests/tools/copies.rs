//! Row groups that nothing overlaps are copied, and parts end near a size. Either way a job gives
//! the rows of a full sort, and the same bytes as columns and as rows.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use mr_core::input::MemoryInput;
use mr_core::parquet::{ParquetInput, ParquetOutput};
use mr_core::table::{Column, Schema, SortColumn, TableRow, Type, Value};
use mr_core::{Emitter, ErrorKind, Report, Result, Row, SortKey, Writable};
use mr_tools::{DedupOptions, Job, JoinOptions, SortOptions, TableInputOptions};
use parquet::file::metadata::{
    FileMetaData, PageIndexPolicy, ParquetMetaData, ParquetMetaDataReader, ParquetMetaDataWriter,
};
use parquet::file::page_index::column_index::ColumnIndexMetaData;
use parquet::file::statistics::Statistics;
use tempfile::TempDir;

use crate::names;

#[derive(Clone, Debug, PartialEq, Row, Writable)]
struct Item {
    id: i64,
    version: i64,
    deleted: bool,
    body: String,
}

/// With parts of this size, a row group of 64 KiB has the usual size.
const PART: u64 = 512 << 10;

fn item(id: i64, version: i64, len: usize) -> Item {
    let mut random = Rng::with_seed((id * 31 + version) as u64);
    let word: String = (0..len.min(40)).map(|_| random.alphanumeric()).collect();
    Item { id, version, deleted: false, body: word.repeat(len.div_ceil(40)) }
}

/// Its footer claims that it is sorted by `id`, whatever its rows are.
fn write(path: &Path, items: &[Item], row_group_size: usize) {
    let types =
        [("id", Type::I64), ("version", Type::I64), ("deleted", Type::Bool), ("body", Type::Text)];
    let schema = Schema::new(types.map(|(name, ty)| Column::new(name, ty)).into());
    let emit = |item: &Item, out: &mut Emitter<(), TableRow<'static>>| {
        let mut bytes = Vec::new();
        let mut row = schema.build_row(&mut bytes);
        let numbers = [item.id, item.version].map(|it| Value::Int(it.into()));
        let others = [Value::Bool(item.deleted), Value::Text(item.body.as_bytes())];
        numbers.into_iter().chain(others).for_each(|value| row.push_value(value).unwrap());
        row.finish();
        out.emit((), TableRow::from_bytes(&bytes));
    };
    let output = ParquetOutput.row_group_size(row_group_size).table(&schema);
    let job =
        Job::new("file").one_file(true).split_size(1 << 40).map(MemoryInput::new(items), emit);
    job.run(path, output.sorted_by(&[SortColumn::ascending(0)])).unwrap();
}

fn read(path: &Path) -> Vec<Item> {
    let items =
        Job::new("read").map(ParquetInput::<Item>::new(path), |item, out| out.emit((), item));
    items.collect().unwrap().into_iter().map(|((), item)| item).collect()
}

fn parts(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|it| it == "parquet"));
    paths.sort();
    paths
}

#[derive(Clone, Copy)]
struct Call {
    dedups: bool,
    is_sorted: bool,
    rows_only: bool,
}

/// Sorts or deduplicates `in` to `out`.
fn run(job: &Job, dir: &Path, Call { dedups, is_sorted, rows_only }: Call) -> Result<Report> {
    let (job, input) =
        (job.clone().overwrite(true), TableInputOptions { is_sorted, ..Default::default() });
    let (key, latest, deleted) = (names("id"), names("version"), Some("deleted".to_owned()));
    let (from, to) = (dir.join("in"), dir.join("out"));
    match dedups {
        true => mr_tools::dedup(
            &job,
            from,
            to,
            &DedupOptions { key, latest, deleted, input, rows_only, ..Default::default() },
        ),
        false => mr_tools::sort(
            &job,
            from,
            to,
            &SortOptions { by: key, input, rows_only, ..Default::default() },
        ),
    }
}

fn expected(mut items: Vec<Item>, dedups: bool) -> Vec<Item> {
    if !dedups {
        items.sort_by_key(|item| item.id);
        return items;
    }
    items.sort_by_key(|item| item.version);
    let latest: BTreeMap<_, _> = items.into_iter().map(|item| (item.id, item)).collect();
    latest.into_values().filter(|item| !item.deleted).collect()
}

/// Runs it as columns in memory, in batches, and as rows. Returns the rows that were copied.
fn assert_all_ways_agree(job: &Job, dir: &Path, items: &[Item], dedups: bool) -> u64 {
    let small = job.clone().memory(256 << 20).shrink_buffers(128).threads(3);
    let ways = [(job, false), (&small, false), (&small, true)].map(|(job, rows_only)| {
        let report = run(job, dir, Call { dedups, is_sorted: false, rows_only }).unwrap();
        assert_eq!(report.counters.map_input_records, items.len() as u64);
        let bytes: Vec<_> =
            parts(&dir.join("out")).iter().map(|part| fs::read(part).unwrap()).collect();
        (report.counters.copied_records, bytes)
    });
    assert!(ways[0] == ways[1] && ways[0] == ways[2]);
    assert!(read(&dir.join("out")) == expected(items.to_vec(), dedups));
    ways[0].0
}

/// Sorted, unsorted, empty or nearly sorted, and mostly in a range of its own.
fn any_file(file: i64, random: &mut Rng) -> Vec<Item> {
    let first =
        if random.u8(..5) == 0 { random.i64(..20_000).rem_euclid(20_000) } else { file * 5000 };
    let (count, repeats) =
        (random.choice([0, 5, 4000, 5000, 5001]).unwrap(), random.choice([1, 1, 1, 3]).unwrap());
    let mut items: Vec<_> =
        (0..count).map(|row| item(first + row / repeats, random.i64(0..3), 120)).collect();
    match (random.u8(..8), items.len()) {
        (_, 0) => {}
        (0, _) => random.shuffle(&mut items),
        (1, len) => items.swap(random.usize(..len), random.usize(..len)),
        (2, len) => items[random.usize(..len)].deleted = true,
        (3, len) => items.rotate_left(len / 2),
        _ => {}
    }
    items
}

#[test]
fn any_mix_of_files_gives_the_rows_of_the_full_sort_in_parts_of_a_size() {
    let mut copied = 0;
    for seed in 0..16 {
        let (dir, mut random, mut all) =
            (TempDir::new().unwrap(), Rng::with_seed(seed), Vec::new());
        for file in 0..5 {
            let items = any_file(file, &mut random);
            write(
                &dir.path().join(format!("in/{file}.parquet")),
                &items,
                random.choice([9000, 60_000, 90_000]).unwrap(),
            );
            all.extend(items);
        }
        for dedups in [false, true] {
            copied += assert_all_ways_agree(
                &Job::new("test").max_file_size(PART),
                dir.path(),
                &all,
                dedups,
            );
            let parts = parts(&dir.path().join("out"));
            for [earlier, later] in parts.array_windows() {
                let size = fs::metadata(earlier).unwrap().len();
                assert!(size.abs_diff(PART) <= PART / 5, "seed {seed}: {size}");
                assert!(read(earlier).last().unwrap().id < read(later)[0].id, "seed {seed}");
            }
        }
    }
    assert!(copied > 100_000, "{copied}");
}

/// Four row groups of 90 rows, and of over 8 MiB each.
fn large_groups(dir: &Path, id: impl Fn(i64) -> i64) -> Vec<Item> {
    let items: Vec<_> = (0..360).map(|row| Item { id: id(row), ..item(row, 0, 100_000) }).collect();
    write(&dir.join("in/1.parquet"), &items, 9_000_000);
    items
}

#[test]
fn an_upsert_copies_all_row_groups_that_have_no_change() {
    let dir = TempDir::new().unwrap();
    let base = large_groups(dir.path(), |row| 2 * row);
    // One falls between two row groups, and one deletes a row of the third.
    let changes = [
        item(900, 1, 5),
        Item { deleted: true, ..item(400, 1, 5) },
        item(179, 1, 5),
        item(-1, 1, 5),
    ];
    write(&dir.path().join("in/2.parquet"), &changes, 1000);
    assert_eq!(
        assert_all_ways_agree(&Job::new("test"), dir.path(), &[&base[..], &changes].concat(), true),
        270
    );
    assert_pages_are_indexed(&parts(&dir.path().join("out"))[0]);
}

#[test]
fn a_sort_copies_row_groups_whose_ends_tie_in_input_order() {
    let dir = TempDir::new().unwrap();
    // The row groups have the ids 0 to 12, 12 to 25, 25 to 38 and 38 to 51.
    let (before, base) = ([item(0, 1, 5), item(51, 1, 5)], large_groups(dir.path(), |row| row / 7));
    write(&dir.path().join("in/0.parquet"), &before, 1000);
    assert_eq!(
        assert_all_ways_agree(&Job::new("test"), dir.path(), &[&before[..], &base].concat(), false),
        270
    );
}

#[test]
fn a_copied_chunk_with_one_bound_alone_gets_none() {
    let (dir, items) =
        (TempDir::new().unwrap(), Vec::from_iter((0..1000).map(|id| item(id, 0, 120))));
    let path = dir.path().join("in/0.parquet");
    write(&path, &items, 1 << 20);
    // As pyarrow writes it when the greatest body is long.
    let (old, mut bytes) = (metadata(&path), fs::read(&path).unwrap());
    let mut group = old.row_group(0).clone();
    let body = &mut group.columns_mut()[3];
    let least = Statistics::byte_array(Some("0".into()), None, None, Some(0), false);
    *body = body.clone().into_builder().set_statistics(least).build().unwrap();
    let ours = old.file_metadata();
    let theirs = FileMetaData::new(
        1,
        1000,
        None,
        None,
        ours.schema_descr_ptr(),
        ours.column_orders().cloned(),
    );
    ParquetMetaDataWriter::new(&mut bytes, &ParquetMetaData::new(theirs, vec![group]))
        .finish()
        .unwrap();
    fs::write(&path, bytes).unwrap();

    let job = Job::new("test").max_file_size(PART);
    assert_eq!(assert_all_ways_agree(&job, dir.path(), &items, false), 1000);
    let part = File::open(&parts(&dir.path().join("out"))[0]).unwrap();
    let copy = ParquetMetaDataReader::new().parse_and_finish(&part).unwrap();
    assert_eq!(copy.row_group(0).column(3).statistics().and_then(|it| it.min_bytes_opt()), None);
}

fn metadata(path: &Path) -> ParquetMetaData {
    let reader = ParquetMetaDataReader::new().with_page_index_policy(PageIndexPolicy::Required);
    reader.parse_and_finish(&File::open(path).unwrap()).unwrap()
}

/// The crate finds every page where the index says, and the bounds of `id` are those of its rows.
fn assert_pages_are_indexed(path: &Path) {
    let (metadata, mut items) = (metadata(path), &read(path)[..]);
    let index = metadata.page_index().unwrap();
    for (number, group) in metadata.row_groups().iter().enumerate() {
        let own = items.split_off(..group.num_rows() as usize).unwrap();
        for (leaf, chunk) in group.columns().iter().enumerate() {
            let (pages, (start, len)) =
                (index.offset_index(number, leaf).unwrap().page_locations(), chunk.byte_range());
            let end = pages.iter().fold(chunk.data_page_offset(), |offset, page| {
                assert_eq!(page.offset, offset);
                offset + i64::from(page.compressed_page_size)
            });
            assert_eq!(end as u64, start + len);
        }
        let Some(ColumnIndexMetaData::INT64(bounds)) = index.column_index(number, 0) else {
            panic!("no bounds")
        };
        let pages = index.offset_index(number, 0).unwrap().page_locations();
        let starts: Vec<_> =
            pages.iter().map(|page| page.first_row_index as usize).chain([own.len()]).collect();
        assert!(starts[..pages.len()].iter().map(|&row| &own[row].id).eq(bounds.min_values()));
        assert!(starts[1..].iter().map(|&row| &own[row - 1].id).eq(bounds.max_values()));
    }
}

#[test]
fn sorted_output_has_a_page_index_and_checksums() {
    let dir = TempDir::new().unwrap();
    let items: Vec<_> = (0..150_000).rev().map(|id| item(id * id, 0, 1)).collect();
    write(&dir.path().join("in/0.parquet"), &items, 1 << 20);
    run(&Job::new("test"), dir.path(), Call { dedups: false, is_sorted: false, rows_only: false })
        .unwrap();
    let part = &parts(&dir.path().join("out"))[0];
    assert_pages_are_indexed(part);

    let mut bytes = fs::read(part).unwrap();
    bytes[1000] ^= 1;
    fs::write(part, bytes).unwrap();
    let read =
        Job::new("read").map(ParquetInput::<Item>::new(part), |item, out| out.emit((), item));
    assert!(read.collect().unwrap_err().to_string().contains("checksum"));
}

#[test]
fn a_declared_order_is_checked_even_between_row_groups_that_could_be_copied() {
    // The first row group has 456 rows.
    let misplace: [fn(&mut Vec<Item>); 3] = [
        |items| items.swap(999, 1000),
        |items| items.rotate_right(456),
        |items| items[2280].id = -1,
    ];
    for (misplace, row) in misplace.into_iter().zip([1001, 457, 2281]) {
        let dir = TempDir::new().unwrap();
        let mut items: Vec<_> = (0..2281).map(|id| item(id, 0, 120)).collect();
        misplace(&mut items);
        write(&dir.path().join("in/0.parquet"), &items, 456 * 142);
        for (dedups, rows_only) in [(false, false), (false, true), (true, false), (true, true)] {
            let call = Call { dedups, is_sorted: true, rows_only };
            let error = run(&Job::new("test").max_file_size(PART), dir.path(), call).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::BadRecord);
            assert!(error.to_string().contains(&format!("row {row}:")), "{error}");
        }
        let options = JoinOptions {
            on: names("id"),
            input: TableInputOptions { is_sorted: true, ..Default::default() },
            ..Default::default()
        };
        let [from, to] = ["in", "joined"].map(|name| dir.path().join(name));
        let error = mr_tools::join(&Job::new("test"), &from, &from, to, &options).unwrap_err();
        assert!(error.to_string().contains(&format!("row {row}:")), "{error}");
    }
}

#[derive(Row, SortKey, Writable)]
#[mr(sort_by(name, desc(score), ratio, id))]
struct Rank {
    id: u32,
    score: i64,
    name: String,
    ratio: f64,
}

#[test]
fn typed_output_records_the_order_of_its_keys() {
    let dir = TempDir::new().unwrap();
    let (job, out) = (Job::new("test").overwrite(true), dir.path().join("out"));
    let order = |report: Result<Report>| {
        report.unwrap();
        let metadata = ParquetMetaDataReader::new()
            .parse_and_finish(&File::open(&parts(&out)[0]).unwrap())
            .unwrap();
        let columns = metadata.row_group(0).sorting_columns().cloned().unwrap_or_default();
        columns.iter().map(|it| (it.column_idx, it.descending)).collect::<Vec<_>>()
    };
    let ranks = || {
        job.clone().map(MemoryInput::new(&[1_u32, 2]), |&id, out| {
            out.emit((id % 2, Rank { id, score: 1, name: "a".into(), ratio: 0.5 }), id);
        })
    };
    assert_eq!(
        order(ranks().sorted().run(&out, ParquetOutput)),
        [(0, false), (3, false), (2, true)]
    );
    assert_eq!(order(ranks().sum().run(&out, ParquetOutput)), [(0, false), (3, false), (2, true)]);
    assert_eq!(order(ranks().sort_by(|a, b| b.0.cmp(&a.0)).sorted().run(&out, ParquetOutput)), []);
    assert_eq!(
        order(ranks().reduce(|key, _, out| out.emit(1 - key.0, ())).run(&out, ParquetOutput)),
        []
    );
}
