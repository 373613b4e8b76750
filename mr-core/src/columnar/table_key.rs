//! The columns of a key, from a plan to the arrays of a batch.

use mr_io::Result;
use mr_table::plan::KeyColumns;

use super::array::Array;
use super::batch::Batch;
use super::intern;
use super::key::Key;
use super::scan::Scan;
use super::vector::Workspace;

/// The columns of a key, with their numbers in a scan.
pub(super) struct TableKey<'k> {
    columns: &'k KeyColumns,
    pub numbers: Vec<usize>,
}

impl<'k> TableKey<'k> {
    pub fn new(columns: &'k KeyColumns, numbers: Vec<usize>) -> Self {
        TableKey { columns, numbers }
    }

    /// `in_tables` are its columns in each table of `scan`.
    pub fn add_to(
        scan: &mut Scan,
        columns: &'k KeyColumns,
        in_tables: &[&KeyColumns],
    ) -> Result<Self> {
        let add = |at: usize| {
            let origins: Vec<_> = in_tables.iter().map(|it| Some(&it.columns[at].column)).collect();
            scan.column(&origins)
        };
        let numbers = (0..columns.columns.len()).map(add).collect::<Result<_>>()?;
        Ok(TableKey { columns, numbers })
    }

    pub fn is_declared_sorted(&self) -> bool {
        self.columns.is_declared_sorted
    }

    /// Loads its columns of a `batch` that has all rows, and so is never spilled.
    pub fn load_whole(&self, workspace: &Workspace, batch: &mut Batch) -> Result<()> {
        batch.load(&self.numbers)?;
        let first = batch.arrays[self.numbers[0]].as_mut().expect("it is loaded");
        intern::encode(workspace, first)
    }

    /// The key of each row of its `arrays`.
    pub fn of<'a>(&self, workspace: &Workspace, arrays: &[&'a Array]) -> Result<Key<'a>> {
        Key::new(workspace, &self.columns.columns, arrays, |views, heap| {
            intern::ranks(workspace, views, heap)
        })
    }

    /// The same for a single pass, in which it does not pay to rank strings.
    pub fn as_stored<'a>(&self, workspace: &Workspace, arrays: &[&'a Array]) -> Result<Key<'a>> {
        Key::new(workspace, &self.columns.columns, arrays, |_, _| Ok(None))
    }

    /// That of one row, as people write it.
    pub fn show(&self, arrays: &[&Array], row: usize) -> String {
        let columns = arrays.iter().zip(self.columns.iter());
        self.columns.show(columns.map(|(array, column)| array.cell(row, column.ty.width())))
    }
}
