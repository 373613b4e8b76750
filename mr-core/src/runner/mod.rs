//! What a tool on tables needs of the program that calls it, so that one function serves both a
//! plain [`Job`] and a command line. `mr-tools` is written against it.

mod columns;
mod declared;
mod job;
mod keys;
mod writer;

use std::path::Path;
use std::sync::Arc;

use mr_io::input::{Paths, Source};
use mr_io::{Result, Writable};
use mr_table::input::{FoundColumns, TableInput, TableInputOptions};
use mr_table::output::{FileContents, TableOutput, TableOutputOptions};
use mr_table::parquet::ParquetTableInput;
use mr_table::plan::ColumnPlan;
use mr_table::table::Schema;

pub use self::declared::with_declared_order;
pub use self::job::JobRunner;
pub(crate) use self::keys::{KeyLabels, with_labels};
pub use self::writer::TableWriter;
use crate::{Dataset, Job, Ready};

/// The bytes of a row, as a job's value.
pub type RowBytes = &'static [u8];

/// Makes and runs the stages of a job on tables. [`JobRunner`] is one, and `cli::TableArgs` another.
pub trait Runner: Sync + Sized {
    /// What the last stage gives.
    type Outcome;

    /// How tables are read.
    fn reading(&self) -> TableInputOptions;

    /// How the result is written.
    fn writing(&self) -> TableOutputOptions;

    /// The output, if it is one file.
    fn output_file(&self) -> Option<&Path>;

    /// The output, if it is a directory.
    fn output_dir(&self) -> Option<&Path>;

    /// Starts a stage.
    fn job(&self, name: &str) -> Job;

    /// Runs a stage before the last.
    fn store<K: Writable, V: Writable>(&self, stage: Ready<'_, K, V>) -> Result<Dataset<K, V>>;

    /// Refuses settings that do not go with these tables.
    fn accept(&self, _inputs: &[&TableInput], _output: &TableOutput) -> Result<()> {
        Ok(())
    }

    /// Runs `plan` as the whole job, unless it declines. Then nothing is written or shown.
    #[doc(hidden)]
    fn try_columns(&self, name: &str, plan: &ColumnPlan) -> Result<Option<Self::Outcome>>;

    /// Runs the last stage, for [`TableWriter::run`].
    #[doc(hidden)]
    fn finish<K: Writable>(
        &self,
        stage: Ready<'_, K, RowBytes>,
        writer: &TableWriter<'_, Self>,
    ) -> Result<Self::Outcome>;

    /// Lists these files. A pipe among them can be looked into, and read again.
    fn list(&self, paths: &Paths) -> Result<Vec<Arc<Source>>> {
        let temp_dir = self.reading().temp_dir.unwrap_or_else(crate::os::temp_dir_on_disk);
        Ok(paths.list()?.into_iter().map(|source| source.spooled(&temp_dir)).collect())
    }

    /// If `table` is of text, finds all of its columns and their types with a stage.
    fn find_columns(&self, table: &mut TableInput) -> Result<()> {
        if let Some(schema) = existing_columns(self) {
            table.prefer_types(schema);
        }
        let Some(input) = table.columns_input() else { return Ok(()) };
        let job = self.job("columns").map(input, |(id, types), out| out.emit(id, types));
        let mut columns = FoundColumns::default();
        self.store(job.map_only())?.try_for_each(|id, types| columns.add(id, types))?;
        table.set_columns(&columns)
    }

    /// The output for the rows of `table`, whose columns are found first if it needs them.
    fn output(&self, table: &mut TableInput, options: &TableOutputOptions) -> Result<TableOutput> {
        if options.needs_columns(table) {
            self.find_columns(table)?;
        }
        TableOutput::new(table, options)
    }

    /// Refuses one file whose name does not fit its `contents`.
    fn check_file_name(&self, contents: FileContents) -> Result<()> {
        self.output_file().map_or(Ok(()), |file| contents.check_name(file, self.writing().codec))
    }
}

/// Those of the Parquet table whose partitions the job replaces, if there is one.
fn existing_columns(runner: &impl Runner) -> Option<Schema> {
    /// Another job may replace the table while its footers are read.
    const TRIES: usize = 3;
    let table = runner.output_dir().filter(|_| runner.job("").settings.replace_partitions)?;
    // What is wrong with it is said when the job commits.
    (0..TRIES).find_map(|_| Some(ParquetTableInput::open(table).ok()?.schema().clone()))
}
