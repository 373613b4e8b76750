use fastrand::Rng;
use mr_core::codec::Codec;
use mr_core::input::{MemoryInput, ReadLimits};
use mr_core::parquet::{ParquetInput, ParquetOutput};
use mr_core::{InputFormat, Job, Row, Writable};

use crate::support::{any_job, for_seeds};
use crate::{Written, assert_fails, read, shown};

#[derive(Row, Writable, Clone, Debug)]
struct Order {
    id: u64,
    paid: bool,
    rank: Option<i8>,
    weight: f32,
    note: Option<String>,
    hash: [u8; 3],
    blob: Vec<u8>,
    big: i128,
    grid: Vec<Option<Vec<i32>>>,
    lines: Option<Vec<Line<f64>>>,
    first: Option<Line<Option<u16>>>,
}

#[derive(Row, Writable, Clone, Debug)]
struct Line<T> {
    name: String,
    amount: T,
}

fn maybe<T>(random: &mut Rng, make: impl FnOnce(&mut Rng) -> T) -> Option<T> {
    (random.u8(..4) > 0).then(|| make(random))
}

fn some<T>(random: &mut Rng, mut make: impl FnMut(&mut Rng) -> T) -> Vec<T> {
    (0..random.u8(..4)).map(|_| make(random)).collect()
}

/// Later rows have more distinct values, so that dictionaries are given up at any point.
fn orders(random: &mut Rng, count: u64) -> Vec<Order> {
    let order = |row: u64| {
        let number = |random: &mut Rng| random.u64(..=row * row / count / 2);
        let text =
            |random: &mut Rng| "é".repeat(random.usize(..3) * 11) + &number(random).to_string();
        Order {
            id: u64::MAX - number(random),
            paid: random.bool(),
            rank: maybe(random, |random| random.i8(..)),
            weight: number(random) as f32,
            note: maybe(random, text),
            hash: [number(random) as u8; 3],
            blob: some(random, |random| random.u8(..)),
            big: -i128::from(number(random)) << 70,
            grid: some(random, |it| maybe(it, |it| some(it, |it| it.i32(-2..2)))),
            lines: maybe(random, |it| some(it, |it| Line { name: text(it), amount: it.f64() })),
            first: maybe(random, |it| Line { name: text(it), amount: maybe(it, |it| it.u16(..)) }),
        }
    };
    (0..count).map(order).collect()
}

#[test]
fn structs_come_back_as_they_were_written() {
    for_seeds(10, |random| {
        let count = random.choice([0, 1, 300, 6000]).unwrap();
        let orders = orders(random, count);
        let codecs = [Codec::Snappy, Codec::Zstd, Codec::Gzip, Codec::Lz4].map(Some);
        let format =
            ParquetOutput.compress(random.choice(codecs).unwrap().filter(|_| random.u8(..5) > 0));
        let format = format.row_group_size(random.choice([5000, 400_000, 16 << 20]).unwrap());
        assert!(
            read::<Order>(&[&Written::new(&orders, format).unwrap()]).unwrap() == shown(&orders)
        );
    });
}

#[test]
fn the_bytes_do_not_depend_on_threads_or_memory() {
    let (orders, first) = (orders(&mut Rng::with_seed(1), 5000), std::sync::OnceLock::new());
    let input = Written::new(&orders, ParquetOutput.row_group_size(50_000)).unwrap();
    for_seeds(6, |random| {
        let out = input.0.path().join("sorted");
        any_job(random)
            .overwrite(true)
            .map(ParquetInput::<Order>::new(input.path()), |order, out| out.emit(order.rank, order))
            .sorted()
            .run(&out, ParquetOutput.row_group_size(200_000))
            .unwrap();
        let bytes = std::fs::read(out.join("part-r-00000.parquet")).unwrap();
        assert!(*first.get_or_init(|| bytes.clone()) == bytes);
    });
}

#[derive(Row, Writable, Clone, Debug)]
struct Old {
    #[mr(rename = "Item ID")]
    id: i32,
    size: Option<f32>,
}

#[derive(Row, Writable, Clone, Debug)]
struct New {
    name: String,
    size: f64,
    item_id: i64,
    line: Option<Line<i32>>,
}

fn old_and_new() -> [Written; 2] {
    let old = [Old { id: -1, size: Some(0.5) }, Old { id: 2, size: None }];
    let line = Some(Line { name: "l".into(), amount: 4 });
    let new = [line, None].map(|line| New { name: "pear".into(), size: 1.5, item_id: 3, line });
    [Written::new(&old, ParquetOutput).unwrap(), Written::new(&new, ParquetOutput).unwrap()]
}

#[test]
fn fields_match_columns_by_name_and_widen() {
    #[derive(Row, Debug)]
    struct Both<'a, 'b> {
        item_id: i64,
        name: Option<&'a str>,
        line: Option<Part<'b>>,
    }
    #[derive(Row, Debug)]
    struct Part<'a> {
        name: &'a str,
    }
    let [old, new] = old_and_new();
    let expected = [
        "Both { item_id: -1, name: None, line: None }",
        "Both { item_id: 2, name: None, line: None }",
        r#"Both { item_id: 3, name: Some("pear"), line: Some(Part { name: "l" }) }"#,
        r#"Both { item_id: 3, name: Some("pear"), line: None }"#,
    ];
    assert_eq!(read::<Both>(&[&old, &new]).unwrap(), expected);
    assert_fails(read::<Both>(&[&old]), &["no file has a column called `line`", "Item ID, size"]);
}

#[test]
fn a_mismatch_names_the_file_the_column_and_both_types() {
    let [old, new] = old_and_new();
    let file = new.path().join("part-m-00000.parquet");
    assert_fails(
        read::<Old>(&[&old, &new]),
        &[file.to_str().unwrap(), "`item_id` is int64", "`i32`"],
    );
    assert_fails(read::<New>(&[&new, &old]), &["no column is called `name`"]);
}

#[test]
fn a_null_in_a_field_that_is_no_option_is_a_bad_record() {
    #[derive(Row, Debug)]
    struct Size {
        size: f64,
    }
    let [old, _] = old_and_new();
    assert_fails(read::<Size>(&[&old]), &[".parquet at row 2: `size`: a null"]);

    let (job, out) = (Job::new("skip").skip_bad(1), old.0.path().join("skipped"));
    let sizes = job.map(ParquetInput::<Size>::new(old.path()), |row, out| out.emit((), row.size));
    let report = sizes.run(out, ParquetOutput).unwrap();
    assert_eq!((report.counters.map_output_records, report.counters.rejected_records), (1, 1));
}

#[test]
fn keys_and_tuples_are_columns_too() {
    let written = Written(tempfile::tempdir().unwrap());
    let rows = Job::new("write").map(MemoryInput::new(&["a"]), |word, out| {
        out.emit(*word, (1_u8, Old { id: 2, size: None }, vec![(true, 'x')]));
    });
    rows.run(written.path(), ParquetOutput).unwrap();
    let types = "key: text, value_0: uint8, Item ID: int32, size: float32, \
                 value_2: list<struct<_0: bool, _1: text>>";
    assert_eq!(written.types(), types);

    let twice = [(Old { id: 1, size: None }, Old { id: 2, size: None })];
    let rows =
        Job::new("write").map(MemoryInput::new(&twice), |row, out| out.emit((), row.clone()));
    assert_fails(
        rows.run(written.0.path().join("twice"), ParquetOutput),
        &["two columns", "Item ID"],
    );
}

#[test]
fn nothing_is_allocated_for_each_row() {
    #[derive(Row)]
    struct Borrowed<'a> {
        note: Option<&'a str>,
        first: Option<Name<'a>>,
    }
    #[derive(Row)]
    struct Name<'a> {
        name: &'a str,
    }
    let written = Written::new(&orders(&mut Rng::with_seed(1), 20_000), ParquetOutput).unwrap();
    let (input, mut rows) = (ParquetInput::<Borrowed>::new(written.path()), 0);
    let limits = ReadLimits { batch_size: 1 << 18, max_record: 1 << 24 };
    let allocations = allocation_counter::measure(|| {
        for source in input.sources().unwrap() {
            let split = &input.splits(&source, u64::MAX).unwrap()[0];
            let (mut reader, mut batch) = (input.open(split, limits).unwrap(), Default::default());
            while input.fill(&mut reader, &mut batch).unwrap() {
                input.parse(&mut batch, |_, row| row.map(|_| rows += 1)).unwrap();
            }
        }
    });
    assert_eq!(rows, 20_000);
    assert!(allocations.count_total < rows / 10, "{allocations:?}");
}
