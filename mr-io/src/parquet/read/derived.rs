//! Parquet files as structs.

use std::collections::HashMap;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex, PoisonError};

use super::files::{Files, in_file, locate};
use super::{ParquetBatch, ParquetReader};
use crate::input::{Located, Paths, ReadLimits, Source, Split};
use crate::table::typed::Absences;
use crate::table::{FromRow, Matcher, Schema};
use crate::{Error, ErrorKind, InputFormat, Result};

/// Reads Parquet files as a struct with `#[derive(Row)]`, split between row groups.
///
/// Fields match columns by name, and no other column is read. A narrower number widens. A column
/// that a file lacks is `None` for an `Option`, unless no file has it. Any other mismatch fails the
/// job before it starts. A null in a field that is no `Option` is a bad record.
///
/// ```
/// # use mr_io::parquet::ParquetInput;
/// #[derive(mr_derive::Row)]
/// # #[mr(crate = mr_io)]
/// struct Visit<'a> {
///     page: &'a str,
///     seconds: Option<i64>,
///     tags: Vec<&'a str>,
/// }
///
/// let visits = ParquetInput::<Visit>::new("visits/");
/// ```
pub struct ParquetInput<R> {
    paths: Paths,
    /// Made when a job lists the files.
    plan: Mutex<Option<Arc<Plan>>>,
    row: PhantomData<fn() -> R>,
}

struct Plan {
    files: Files,
    /// What is read of each schema of the files, by its address.
    schemas: HashMap<usize, Schema>,
}

impl<R> ParquetInput<R> {
    /// Reads these files, directories or globs.
    // On the `impl`, the bound would hide which field cannot be read.
    pub fn new(paths: impl Into<Paths>) -> Self
    where
        R: FromRow,
    {
        ParquetInput { paths: paths.into(), plan: Mutex::default(), row: PhantomData }
    }
}

impl<R: FromRow> ParquetInput<R> {
    fn make_plan(&self) -> Result<Arc<Plan>> {
        let files = Files::open(self.paths.list()?)?;
        let (mut schemas, mut absences) = (HashMap::new(), Absences::new());
        for (source, footer) in files.distinct() {
            let columns = Matcher::columns::<R>(&footer.schema.columns, &mut absences);
            let schema = Schema::new(columns.map_err(|error| in_file(source, error))?);
            schemas.insert(Arc::as_ptr(&footer.schema).addr(), schema);
        }
        // It is more likely misspelt than null in every row.
        if let Some((name, Some(others))) = absences.iter().find(|(_, others)| others.is_some()) {
            let message = format!("no file has a column called `{name}`; there are {others}");
            return Err(in_file(&files.sources[0], Error::new(ErrorKind::Config, message)));
        }
        let plan = Arc::new(Plan { files, schemas });
        *self.plan.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::clone(&plan));
        Ok(plan)
    }

    fn plan(&self) -> Result<Arc<Plan>> {
        let made = self.plan.lock().unwrap_or_else(PoisonError::into_inner).clone();
        made.map_or_else(|| self.make_plan(), Ok)
    }
}

impl<R: FromRow> InputFormat for ParquetInput<R> {
    type Record<'a> = R::At<'a>;
    type Reader = ParquetReader;
    type Batch = ParquetBatch;

    fn sources(&self) -> Result<Vec<Arc<Source>>> {
        Ok(self.make_plan()?.files.sources.clone())
    }

    fn splits(&self, source: &Arc<Source>, split_size: u64) -> Result<Vec<Split>> {
        self.plan()?.files.splits(source, split_size)
    }

    fn open(&self, split: &Split, limits: ReadLimits) -> Result<ParquetReader> {
        let plan = self.plan()?;
        let footer = plan.files.footer(&split.source)?;
        let schema = &plan.schemas[&Arc::as_ptr(&footer.schema).addr()];
        let row_groups = plan.files.row_groups(split)?;
        ParquetReader::new((&split.source, footer), row_groups, schema, |_| Ok(None), limits)
    }

    fn fill(&self, reader: &mut ParquetReader, batch: &mut ParquetBatch) -> Result<bool> {
        reader.fill(batch)
    }

    #[inline]
    fn parse<'a>(
        &'a self,
        batch: &'a mut ParquetBatch,
        mut visit: impl FnMut(u64, Result<R::At<'a>>) -> Result<()>,
    ) -> Result<()> {
        let Some(schema) = &batch.schema else { return Ok(()) };
        for (number, row) in batch.rows() {
            let record = R::from_cells(schema.cells(row));
            visit(number, record.map_err(|cause| Error::new(ErrorKind::BadRecord, cause)))?;
        }
        Ok(())
    }

    fn locate(&self, split: &Split, _: &ParquetBatch, row: u64) -> Result<Located> {
        Ok(locate(split, row))
    }
}
