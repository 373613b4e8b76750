//! Parquet files as structs.

use std::any::Any;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use mr_io::input::{Located, Paths, ReadLimits, Source, Split};
use mr_io::internal::lock;
use mr_io::{Error, ErrorKind, InputFormat, Result, hive};

use super::ParquetReader;
use super::cells::CellBatch;
use super::files::{Files, in_file, locate};
use super::footer::{Footer, FooterKind};
use crate::table::typed::Absences;
use crate::table::{Column, FromRow, Matcher, Schema, Type};

/// Reads Parquet files as a struct with `#[derive(Row)]`, split between row groups.
///
/// Fields match columns by name, and no other column is read. A narrower number widens. A column
/// that a file lacks is `None` for an `Option`, unless no file has it. Any other mismatch fails the
/// job before it starts. A null in a field that is no `Option` is a bad record. A
/// [Hive directory](mr_io::hive) gives a column to the files in it.
pub struct ParquetInput<R> {
    paths: Paths,
    /// Made when a job lists the files.
    plan: Mutex<Option<Arc<Plan>>>,
    row: PhantomData<fn() -> R>,
}

struct Plan {
    files: Files,
    /// What is read of each kind of file.
    schemas: HashMap<Kind, Schema>,
}

/// A file's own columns, and those that its directories add.
type Kind = (FooterKind, Vec<String>);

fn kind(source: &Source, footer: &Footer) -> Kind {
    let mut added: Vec<_> = hive::columns(source.path()).into_iter().map(|it| it.0).collect();
    added.retain(|name| footer.schema.columns.iter().all(|column| column.name != *name));
    (footer.kind(), added)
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
        for (source, footer) in files.iter() {
            let Entry::Vacant(entry) = schemas.entry(kind(source, footer)) else { continue };
            let mut found = footer.columns();
            found.extend(entry.key().1.iter().map(|name| Column::new(name, Type::Untyped)));
            let columns = Matcher::columns::<R>(&found, &mut absences);
            entry.insert(Schema::new(columns.map_err(|error| in_file(source, error))?));
        }
        // It is more likely misspelt than null in every row.
        if let Some((name, Some(others))) = absences.iter().find(|(_, others)| others.is_some()) {
            let message = format!("no file has a column called `{name}`; there are {others}");
            return Err(in_file(&files.sources[0], Error::new(ErrorKind::Config, message)));
        }
        let plan = Arc::new(Plan { files, schemas });
        *lock(&self.plan) = Some(Arc::clone(&plan));
        Ok(plan)
    }

    fn plan(&self) -> Result<Arc<Plan>> {
        let made = lock(&self.plan).clone();
        made.map_or_else(|| self.make_plan(), Ok)
    }
}

impl<R: FromRow> InputFormat for ParquetInput<R> {
    type Record<'a> = R::At<'a>;
    type Reader = ParquetReader;
    type Batch = CellBatch;

    fn sources(&self) -> Result<Vec<Arc<Source>>> {
        Ok(self.make_plan()?.files.sources.clone())
    }

    fn splits(&self, source: &Arc<Source>, split_size: u64) -> Result<Vec<Split>> {
        self.plan()?.files.splits(source, split_size)
    }

    fn open(&self, split: &Split, limits: ReadLimits) -> Result<ParquetReader> {
        let plan = self.plan()?;
        let footer = plan.files.footer(&split.source)?;
        let schema = &plan.schemas[&kind(&split.source, footer)];
        let constant = |index| {
            crate::table::directory::directory_cell(split.source.path(), &schema.columns()[index])
        };
        let row_groups = plan.files.row_groups(split)?;
        ParquetReader::new((&split.source, footer), row_groups, schema, constant, limits)
    }

    fn fill(&self, reader: &mut ParquetReader, batch: &mut CellBatch) -> Result<bool> {
        reader.fill(batch)
    }

    #[inline]
    fn parse<'a>(
        &'a self,
        batch: &'a mut CellBatch,
        mut visit: impl FnMut(u64, Result<R::At<'a>>) -> Result<()>,
    ) -> Result<()> {
        for (number, cells) in batch.rows() {
            let record = R::from_cells(cells);
            visit(number, record.map_err(|cause| Error::new(ErrorKind::BadRecord, cause)))?;
        }
        Ok(())
    }

    fn locate(&self, split: &Split, _: &CellBatch, row: u64) -> Result<Located> {
        Ok(locate(split, row))
    }

    fn dependencies(&self) -> Vec<Arc<dyn Any + Send + Sync>> {
        self.plan().iter().map(|plan| Arc::new(plan.files.overhead()) as _).collect()
    }
}
