//! The fields that a file's [Hive directories](crate::hive) give to each of its rows.

use std::sync::Arc;

use super::header::column;
use crate::input::Source;
use crate::{ErrorKind, Result, Row, hive};

/// The column of a field that is in no cell.
pub const IN_DIRECTORY: usize = usize::MAX;

pub struct Directories {
    /// For each field, its directory's value. A null is empty.
    pub values: Vec<Option<String>>,
    /// The column of each field in a row that holds just the others, in order.
    pub columns: Vec<usize>,
    /// The width of such a row.
    pub width: usize,
}

impl Directories {
    /// `None` if the path of `source` names no field.
    pub fn of<R: Row>(source: &Source) -> Result<Option<Arc<Self>>> {
        let found = hive::columns(source.path());
        let names: Vec<_> = found.iter().map(|(name, _)| &name[..]).collect();
        let (mut values, mut columns, mut width) = (Vec::new(), Vec::new(), 0);
        for field in R::FIELDS {
            let value = column(&names, field).map(|at| found[at].1.clone().unwrap_or_default());
            columns.push(if value.is_some() { IN_DIRECTORY } else { width });
            width += usize::from(value.is_none());
            values.push(value.map(String::from_utf8).transpose().map_err(|_| {
                source.error(ErrorKind::Config, &format!("the directory's `{field}` is not UTF-8"))
            })?);
        }
        Ok((width < R::FIELDS.len()).then(|| Arc::new(Directories { values, columns, width })))
    }
}
