//! A join in input order hashes its right side where it can, and gives the same rows where it cannot.

use std::fs;
use std::path::PathBuf;

use mr_core::{ErrorKind, Report, Result};
use mr_tools::{Job, JoinKind, JoinOptions, RowOrder};
use tempfile::TempDir;

use crate::names;

struct Sides {
    paths: [PathBuf; 3],
    _dir: TempDir,
}

impl Sides {
    fn new(left: &str, right: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let paths = ["left/in.csv", "right/in.csv", "out.csv"].map(|name| dir.path().join(name));
        for (path, text) in paths.iter().zip([left, right]) {
            fs::create_dir(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        Sides { paths, _dir: dir }
    }

    fn join(&self, megabytes: u64) -> Result<(Report, String)> {
        let [left, right, out] = &self.paths;
        let job = Job::new("test").memory(megabytes << 20).one_file(true).overwrite(true);
        let report = mr_tools::join(&job, left, right, out, &options())?;
        Ok((report, fs::read_to_string(out).unwrap()))
    }
}

fn options() -> JoinOptions {
    let (how, order) = (JoinKind::Left, RowOrder::Input);
    JoinOptions { on: names("k"), how, order, rows_only: true, ..Default::default() }
}

fn is_hashed(report: &Report) -> bool {
    report.counters.reduce_input_records == 0
}

#[test]
fn a_right_side_past_half_of_the_budget_is_shuffled() {
    let rows = |count, cell: fn(u32) -> String| (0..count).map(cell).collect::<String>();
    let left = rows(3000, |n| format!("{},{n}\n", n * 7919 % 90_000));
    let right = rows(100_000, |n| format!("{},r{n}\n", n % 80_000));
    let sides = Sides::new(&format!("k,l\n{left}"), &format!("k,r\n{right}"));
    let [(roomy, expected), (tight, rows)] = [256, 16].map(|budget| sides.join(budget).unwrap());
    assert_eq!((is_hashed(&roomy), is_hashed(&tight)), (true, false));
    assert!(rows == expected);
    assert!(rows.starts_with("k,l,r\n0,0,r0\n0,0,r80000\n7919,1,r7919\n7919,1,r87919\n"));
}

#[test]
fn a_key_with_very_many_right_rows_is_shuffled() {
    let right: String = (0..100_000).map(|n| format!("1,r{n}\n")).collect();
    let (report, rows) = Sides::new("k\n2\n1\n", &format!("k,r\n{right}")).join(256).unwrap();
    assert!(!is_hashed(&report));
    assert!(rows == format!("k,r\n2,\n{right}"));
}

#[test]
fn two_spellings_of_a_key_fail_it() {
    let error = Sides::new("k\n7\n", "k,r\n7,a\n7.0,b\n").join(256).unwrap_err();
    assert!(error.to_string().contains(r#""7" and "7.0" spell one value"#), "{error}");
}

#[test]
fn a_bad_right_row_is_named_by_its_line() {
    let error = Sides::new("k\n1\n", "k,r\n1,a\n2,b,c\n").join(256).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BadRecord);
    assert!(error.to_string().contains("right/in.csv:3"), "{error}");
}

#[test]
fn the_output_cannot_replace_the_right_side() {
    let Sides { paths: [left, right, _], .. } = &Sides::new("k\n1\n", "k,r\n1,a\n");
    let job = Job::new("test").one_file(true).overwrite(true);
    let error = mr_tools::join(&job, left, right, right, &options()).unwrap_err();
    assert!(error.to_string().contains("input"), "{error}");
    assert_eq!(fs::read_to_string(right).unwrap(), "k,r\n1,a\n");
}
