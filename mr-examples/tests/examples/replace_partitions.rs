//! `--replace-partitions` changes the partitions that a job writes, and nothing else.

use std::fs;

use mr_core::parquet::ParquetTableInput;
use mr_core::table::Type;

use crate::support::Sandbox;

const TO_TABLE: &str = "--by id --partition-by day -o table --replace-partitions";

/// A sandbox whose `table` has the days 1 and 2, as the `flags` say.
fn with_table(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("first.csv", "day,id,price,note\n1,1,1.50,a\n2,2,2.25,b\n");
    sandbox.output(&format!("sort first.csv {TO_TABLE} {flags}"), 0);
    sandbox
}

fn rows(sandbox: &Sandbox) -> String {
    sandbox.stdout("sort table --by id --columns day,id --output-format csv -o -")
}

#[test]
fn it_adds_and_replaces_and_keeps_the_rest() {
    let sandbox = with_table("");
    sandbox.write("table/_notes.txt", "ours");
    let modified = || sandbox.path("table/day=1/part-r-00000.csv").metadata().unwrap().modified();
    let before = modified().unwrap();
    sandbox.write("next.csv", "day,id,price,note\n2,20,1,c\n3,30,1,d\n");
    let names = sandbox.names();
    sandbox.output(&format!("sort next.csv {TO_TABLE}"), 0);
    assert_eq!(rows(&sandbox), "day,id\n1,1\n2,20\n3,30\n");
    assert_eq!((modified().unwrap(), sandbox.names()), (before, names));
    assert_eq!(sandbox.read("table/_notes.txt"), "ours");

    // The manifest lists what the jobs wrote, and no more.
    sandbox.assert_fails(
        "sort next.csv --by id -o table --overwrite",
        1,
        "no job wrote _notes.txt",
    );
    fs::remove_file(sandbox.path("table/_notes.txt")).unwrap();
    sandbox.output("sort next.csv --by id -o table --overwrite", 0);
}

#[test]
fn text_takes_the_types_of_the_table() {
    let sandbox = with_table("--output-format parquet");
    sandbox.write("next.csv", "day,id,price,note\n3,3,,7\n");
    sandbox.write("short.csv", "day,id,price,note\n5,5,2.5,a\n5,6,2,b\n");
    sandbox.write("next.jsonl", r#"{"day":4,"id":4,"price":null,"note":null}"#);
    for (input, day) in [("next.csv", 3), ("next.jsonl", 4), ("short.csv", 5)] {
        sandbox.output(&format!("sort {input} {TO_TABLE} --output-format parquet"), 0);
        let part = sandbox.path(&format!("table/day={day}/part-r-00000.parquet"));
        let part = ParquetTableInput::open(part).unwrap();
        let types: Vec<_> = part.schema().columns().iter().map(|it| it.ty.clone()).collect();
        assert_eq!(types, [Type::I64, Type::Decimal { precision: 18, scale: 2 }, Type::Text]);
    }
}

#[test]
fn what_would_spoil_the_table_or_lose_a_file_is_refused() {
    let sandbox = with_table("--output-format parquet");
    sandbox.write("next.csv", "day,id,price,note\n2,3,free,c\n");
    let refused = |flags: &str, message: &str| {
        sandbox.assert_fails(&format!("sort next.csv {flags}"), 1, message);
        assert_eq!(rows(&sandbox), "day,id\n1,1\n2,2\n");
    };
    refused(&format!("{TO_TABLE} --output-format parquet"), "it has `price` as decimal");
    refused(TO_TABLE, "has another format");
    refused("--by id --partition-by note -o table --replace-partitions", "has other directories");
    refused("--by id -o table/day=2 --overwrite", "this is a partition of a larger output");
    sandbox.write("upper.csv", "day,id,NOTE\n3,3,c\n");
    let upper = format!("sort upper.csv {TO_TABLE} --output-format parquet");
    sandbox.assert_fails(&upper, 1, "and the job wrote `NOTE`");
    sandbox.write("table/day=2/_mine", "");
    refused(
        &format!("{TO_TABLE} --columns day,id --output-format parquet"),
        "no job wrote day=2/_mine",
    );
    sandbox.assert_fails(&format!("sort table {TO_TABLE}"), 1, "overlaps the input");
}

#[test]
fn each_job_keeps_its_rejects() {
    let sandbox = with_table("");
    for day in [3, 4] {
        sandbox.write("next.csv", format!("day,id,price,note\n{day},{day},1,a\nbad {day}\n"));
        sandbox.output(&format!("sort next.csv {TO_TABLE} --skip-bad 1"), 0);
    }
    assert!(sandbox.read("table/_rejects").contains("bad 3"));
    assert!(sandbox.read("table/_rejects-2").contains("bad 4"));
}

#[test]
fn jobs_on_different_partitions_all_succeed() {
    let sandbox = Sandbox::new();
    let start = |day: u32| {
        sandbox.write(&format!("{day}.csv"), format!("day,id\n{day},{day}\n"));
        sandbox.command(&format!("sort {day}.csv {TO_TABLE} -q")).spawn().unwrap()
    };
    let jobs: Vec<_> = (0..12).map(start).collect();
    assert!(jobs.into_iter().all(|mut job| job.wait().unwrap().success()));
    let expected: String = (0..12).map(|day| format!("{day},{day}\n")).collect();
    assert_eq!(rows(&sandbox), format!("day,id\n{expected}"));
}

#[test]
fn another_writers_spelling_of_a_partition_is_not_doubled() {
    let spellings =
        [("a%20b", "a b"), ("03", "3"), ("2026-03-01%2003%3A00%3A00", "2026-03-01T03:00:00")];
    for (theirs, ours) in spellings {
        let sandbox = Sandbox::new();
        sandbox.write(&format!("table/day={theirs}/data.csv"), "id\n1\n");
        sandbox.write("table/README", "ours");
        sandbox.write("same.csv", format!("day,id\n{ours},2\n"));
        sandbox.assert_fails(&format!("sort same.csv {TO_TABLE}"), 1, "which no job wrote, seems");
        sandbox.write("other.csv", "day,id\n4,2\n");
        sandbox.output(&format!("sort other.csv {TO_TABLE}"), 0);
        assert_eq!(sandbox.read(&format!("table/day={theirs}/data.csv")), "id\n1\n");
    }
}
