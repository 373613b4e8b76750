//! Jobs that write and read Parquet. Files of other writers are tested in `mr-io`.

mod derived;
#[allow(dead_code)]
#[path = "../engine/support.rs"]
mod support;
mod tables;
mod types;

use std::path::PathBuf;

use mr_core::input::MemoryInput;
use mr_core::output::OutputFormat;
use mr_core::parquet::{ParquetInput, ParquetTableInput};
use mr_core::table::FromRow;
use mr_core::{Emit, Job, Owned, Result};
use tempfile::TempDir;

/// The output of a job.
struct Written(TempDir);

impl Written {
    fn new<V: Owned + Emit<V> + Clone + Sync>(
        rows: &[V],
        format: impl OutputFormat<(), V>,
    ) -> Result<Self> {
        let written = Written(TempDir::new().unwrap());
        let rows =
            Job::new("write").map(MemoryInput::new(rows), |row, out| out.emit((), row.clone()));
        rows.run(written.path(), format).map(|_| written)
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("out")
    }

    fn types(&self) -> String {
        let input = ParquetTableInput::open(self.path()).unwrap();
        let columns = input.schema().columns().iter();
        columns.map(|it| format!("{}: {}", it.name, it.ty)).collect::<Vec<_>>().join(", ")
    }
}

/// Each row as `Debug` prints it.
fn read<R: FromRow>(paths: &[&Written]) -> Result<Vec<String>>
where
    for<'a> R::At<'a>: std::fmt::Debug,
{
    let input = ParquetInput::<R>::new(paths.iter().map(|it| it.path()).collect::<Vec<_>>());
    let rows =
        Job::new("read").map(input, |row, out| out.emit((), format!("{row:?}"))).collect()?;
    Ok(rows.into_iter().map(|((), row)| row).collect())
}

fn shown(rows: &[impl std::fmt::Debug]) -> Vec<String> {
    rows.iter().map(|row| format!("{row:?}")).collect()
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, parts: &[&str]) {
    let message = result.err().expect("it fails").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message:?} lacks one of {parts:?}");
}
