//! A `dedup` drops each key whose chosen row is marked as deleted.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use mr_core::ErrorKind;
use mr_core::input::{Paths, print_text};
use mr_tools::{DedupOptions, Job, RowOrder, SortOptions, TableFormat};
use tempfile::TempDir;

use crate::{ORDERS, choosing, names};

/// The id, the version and the flag of each row.
fn changes() -> Vec<(u32, u8, Option<bool>)> {
    let mut random = fastrand::Rng::with_seed(1);
    let flags = [None, Some(false), Some(true)];
    (0..9000).map(|_| (random.u32(..4000), random.u8(..4), flags[random.usize(..3)])).collect()
}

/// `spellings` are those of false and true.
fn write(dir: &Path, format: &str, spellings: [&str; 2]) -> std::path::PathBuf {
    let line = |(line, (id, version, flag)): (usize, (_, _, Option<bool>))| {
        let flag = flag.map(|flag| spellings[usize::from(flag)]);
        match (format, flag) {
            ("jsonl", None) => format!("{{\"id\":{id},\"v\":{version},\"line\":{line}}}\n"),
            ("jsonl", Some(flag)) => {
                format!("{{\"id\":{id},\"v\":{version},\"line\":{line},\"gone\":{flag}}}\n")
            }
            _ => format!("{id},{version},{line},{}\n", flag.unwrap_or_default()),
        }
    };
    let header = if format == "jsonl" { "" } else { "id,v,line,gone\n" };
    let text = dir.join(if format == "jsonl" { "in.jsonl" } else { "in.csv" });
    fs::write(
        &text,
        header.to_owned() + &String::from_iter(changes().into_iter().enumerate().map(line)),
    )
    .unwrap();
    if format != "parquet" {
        return text;
    }
    let (file, options) =
        (dir.join("in.parquet"), SortOptions { by: names("line"), ..Default::default() });
    mr_tools::sort(&Job::new("convert").one_file(true), text, &file, &options).unwrap();
    file
}

fn lines_kept(out: &Path) -> Vec<usize> {
    let mut text = Vec::new();
    print_text(&Paths::from(out).list().unwrap()[0], None, &mut text).unwrap();
    let line = |row: &str| match serde_json::from_str::<serde_json::Value>(row) {
        Ok(row) => row["line"].as_u64().map(|line| line as usize),
        Err(_) => row.split(',').nth(2)?.parse().ok(),
    };
    String::from_utf8(text).unwrap().lines().filter_map(line).collect()
}

#[test]
fn it_does_in_each_format_and_on_each_path() {
    let cases = [
        ("csv", ["FALSE", "True"]),
        ("csv", ["0.0", "1.0"]),
        ("jsonl", ["false", "true"]),
        ("parquet", ["false", "true"]),
        ("parquet", ["0", "1"]),
    ];
    for ((format, spellings), latest) in cases.into_iter().flat_map(|it| [(it, "v"), (it, "")]) {
        let dir = TempDir::new().unwrap();
        let (input, out) = (write(dir.path(), format, spellings), dir.path().join("out"));
        let mut chosen = BTreeMap::new();
        for (line, (id, version, flag)) in changes().into_iter().enumerate() {
            let kept = chosen.entry(id).or_insert((version, line, flag));
            if !latest.is_empty() && version >= kept.0 {
                *kept = (version, line, flag);
            }
        }
        let job = Job::new("test").overwrite(true).threads(3);
        let in_batches = job.clone().memory(256 << 20).shrink_buffers(2048);
        for order in ORDERS {
            let stay = chosen.values().filter(|row| row.2 != Some(true));
            let mut expected: Vec<_> = stay.map(|row| row.1).collect();
            if order == RowOrder::Input {
                expected.sort_unstable();
            }
            for (job, rows_only) in [(&job, false), (&job, true), (&in_batches, false)] {
                let (key, latest, deleted) = (names("id"), names(latest), Some("gone".into()));
                let options =
                    DedupOptions { key, latest, deleted, order, rows_only, ..Default::default() };
                mr_tools::dedup(job, &input, &out, &options).unwrap();
                assert!(lines_kept(&out) == expected, "{format} {spellings:?} {options:?}");
            }
        }
    }
}

#[test]
fn a_cell_that_is_no_boolean_is_a_bad_record() {
    for (format, spellings) in [("csv", ["no", "yes"]), ("parquet", ["0", "2"])] {
        let dir = TempDir::new().unwrap();
        let input = write(dir.path(), format, spellings);
        let mut options =
            DedupOptions { key: names("id"), output: choosing("id"), ..Default::default() };
        (options.deleted, options.output.format) =
            (Some("gone".into()), Some(TableFormat::Parquet));
        let error = mr_tools::dedup(&Job::new("test"), input, dir.path().join("out"), &options)
            .unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BadRecord);
        assert!(error.place().is_some() && error.to_string().contains("`gone`"), "{error}");
    }
}
