//! Keys and values of Rust's types as the columns of a Parquet file.

use std::any::TypeId;
use std::borrow::Cow;

use mr_io::output::{Piece, PieceBuffer, PieceFormat, PieceWriter, TaskOutput};
use mr_io::{Audience, Error, ErrorKind, OutputFormat, RecordWriter, Result, Writable};

use super::ParquetOutput;
use super::file::find_ends;
use crate::table::{Column, Schema, ToCell, Type};

/// A key or value type that makes columns. Implement [`ToCell`] to get it.
// It is a trait of its own for the reason that `Printable` is.
pub trait Columnar<'a>: Writable<At<'a>: ToCell> {}

impl<'a, T: Writable<At<'a>: ToCell>> Columnar<'a> for T {}

impl ParquetOutput {
    /// The columns of the key, then those of the value.
    #[inline(always)]
    fn schema<K, V>(&self) -> Result<Cow<'_, Schema>>
    where
        K: for<'a> Columnar<'a>,
        V: for<'a> Columnar<'a>,
    {
        match self.schema.get() {
            Some((types, schema)) if *types == TypeId::of::<(K, V)>() => Ok(Cow::Borrowed(schema)),
            _ => {
                let mut columns = Vec::new();
                K::At::add_columns("key", &mut columns);
                V::At::add_columns("value", &mut columns);
                self.keep_schema(TypeId::of::<(K, V)>(), columns).map(Cow::Owned)
            }
        }
    }

    #[cold]
    fn keep_schema(&self, types: TypeId, mut columns: Vec<Column>) -> Result<Schema> {
        for (index, Column { name, .. }) in columns.iter().enumerate() {
            if columns[..index].iter().any(|earlier| earlier.name == *name) {
                return Err(Error::new(
                    ErrorKind::Config,
                    format!("two columns are called `{name}`"),
                )
                .advise(Audience::Library, "emit `()` as the key")
                .advise(Audience::Library, "rename a field"));
            }
        }
        for (path, ty) in &self.column_types {
            change_type(&mut columns, path, ty).ok_or_else(|| {
                let message =
                    format!("the output has no time or decimal `{path}` that can be {ty}");
                Error::new(ErrorKind::Config, message)
            })?;
        }
        let schema = Schema::new(columns);
        _ = self.schema.set((types, schema.clone()));
        Ok(schema)
    }
}

fn change_type(columns: &mut [Column], path: &str, to: &Type) -> Option<()> {
    columns.iter_mut().find_map(|column| {
        let rest = path.strip_prefix(&column.name)?;
        let mut ty = &mut column.ty;
        while let Type::List(element) = ty {
            ty = &mut element.ty;
        }
        match (&mut *ty, to) {
            (Type::Struct(fields), _) => return change_type(fields, rest.strip_prefix('.')?, to),
            _ if !rest.is_empty() => return None,
            (Type::Decimal { .. }, Type::Decimal { .. })
            | (Type::Time { .. }, Type::Time { .. })
            | (Type::Timestamp { .. }, Type::Timestamp { .. } | Type::Int96) => *ty = to.clone(),
            _ => return None,
        }
        Some(())
    })
}

impl<K: for<'a> Columnar<'a>, V: for<'a> Columnar<'a>> OutputFormat<K, V> for ParquetOutput {
    fn open(&self, task: TaskOutput) -> Result<impl RecordWriter<K, V>> {
        Ok(PieceBuffer::new(self, PieceFormat::<K, V>::open_part(self, &task)?))
    }

    fn pieces(&self) -> Option<&impl PieceFormat<K, V>> {
        Some(self)
    }

    fn working_memory(&self) -> usize {
        self.memory(0)
    }
}

/// A piece holds the same rows as one of [`ParquetTableOutput`](super::ParquetTableOutput).
impl<K: for<'a> Columnar<'a>, V: for<'a> Columnar<'a>> PieceFormat<K, V> for ParquetOutput {
    #[inline]
    fn encode(&self, key: &K::At<'_>, value: &V::At<'_>, piece: &mut Vec<u8>) -> Result<()> {
        let (schema, start) = (self.schema::<K, V>()?, piece.len());
        let mut row = schema.build_row(piece);
        let pushed = key.push_cells(&mut row).and_then(|()| value.push_cells(&mut row));
        pushed.inspect_err(|_| piece.truncate(start))
    }

    fn prepare(&self, piece: &mut Piece) -> Result<()> {
        self.schema::<K, V>().map(|schema| find_ends(&schema, piece))
    }

    fn open_part(&self, task: &TaskOutput) -> Result<Box<dyn PieceWriter>> {
        let mut by = Vec::new();
        if let Some(order) = task.key_order() {
            K::At::add_order(order, 0, &mut by);
        }
        self.clone().table(&*self.schema::<K, V>()?).sorted_by(&by).create_part(task)
    }
}
