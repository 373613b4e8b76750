//! A sort, a deduplication or a join in terms of whole columns, which the engine can run without
//! a shuffle. There is one if Parquet becomes one Parquet file and the keys are plain columns.
//!
//! Local text that becomes one file of text has one where most rows need not be held: for a
//! deduplication, and for a join in input order. The shuffle sorts whole lines as fast.

use crate::input::key::KeyPart;
pub use crate::input::lines::{KeyCells, LineInput, Lines, Span, Stretch};
use crate::input::{KeyPrinter, KeyedInput};
use crate::output::{JoinKind, TableJoin, TableOutput};
use crate::parquet::columns::NumberKind;
use crate::parquet::{ParquetTableInput, ParquetTableOutput};
use crate::table::{Cell, Column, Type};

/// What to do with which columns.
pub enum ColumnPlan<'p> {
    /// Every column is an array.
    Parquet(ParquetPlan<'p>),
    /// The columns of the keys are arrays, and one more has the rows.
    Text(TextPlan<'p>),
}

/// A plan for Parquet.
pub struct ParquetPlan<'p> {
    /// How the rows are chosen and ordered.
    pub operation: Operation,
    /// Unless the operation says otherwise, each of its columns is the input's of that name.
    pub output: &'p TableOutput,
}

/// The kinds of [`ParquetPlan`].
#[derive(Clone)]
pub enum Operation {
    /// Every row, by a key.
    Sort(Sort),
    /// One row for each key.
    Dedup(Dedup),
    /// The rows of two tables, side by side.
    Join(Box<Join>),
}

/// A plan for text. Its operations do what those of a [`ParquetPlan`] do.
pub struct TextPlan<'p> {
    /// The table. A join has its right one, and then its left.
    pub inputs: Vec<LineInput>,
    /// The first columns that they give.
    pub key: KeyColumns,
    /// How the rows are chosen and ordered.
    pub operation: TextOperation<'p>,
    /// What writes the rows.
    pub output: &'p TableOutput,
}

/// The kinds of [`TextPlan`].
pub enum TextOperation<'p> {
    /// One row for each key, chosen by the columns after those of the key.
    Dedup(KeyColumns, RowOrder),
    /// The rows of two tables side by side, in input order.
    Join(&'p TableJoin),
}

/// The order of the rows of a deduplication or a join.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RowOrder {
    /// By their keys.
    #[default]
    Key,
    /// As in the input, or in the left one.
    Input,
}

/// Equal keys stay in input order.
#[derive(Clone)]
pub struct Sort {
    /// The table.
    pub input: ParquetTableInput,
    /// The key.
    pub by: KeyColumns,
}

/// A key that is all null is a bad record.
#[derive(Clone)]
pub struct Dedup {
    /// The table.
    pub input: ParquetTableInput,
    /// What identifies a row.
    pub key: KeyColumns,
    /// The row where these are greatest is kept, the later on a tie. With none, the first row is.
    pub latest: KeyColumns,
    /// That of the output.
    pub order: RowOrder,
}

/// A key with a null matches nothing.
#[derive(Clone)]
pub struct Join {
    /// The left table and the right one.
    pub inputs: [ParquetTableInput; 2],
    /// Their keys, which have the same types.
    pub keys: [KeyColumns; 2],
    /// Which rows it gives.
    pub kind: JoinKind,
    /// That of the output.
    pub order: RowOrder,
    /// For each column of the output, the left's that gives it, the right's, or both if it comes
    /// from whichever side a row has. They have the output's type.
    pub sources: Vec<[Option<Column>; 2]>,
}

/// The columns of a key. Each is a number or goes by its bytes.
#[derive(Clone)]
pub struct KeyColumns {
    /// In the order in which they decide.
    pub columns: Vec<OrderedColumn>,
    printer: KeyPrinter,
}

/// A column with its direction.
#[derive(Clone)]
pub struct OrderedColumn {
    /// As it is read.
    pub column: Column,
    /// Whether the greatest value comes first.
    pub descending: bool,
    /// Whether nulls come before all values.
    pub nulls_first: bool,
}

impl<'p> ColumnPlan<'p> {
    /// What the job writes.
    pub fn output(&self) -> &'p TableOutput {
        match self {
            ColumnPlan::Parquet(plan) => plan.output,
            ColumnPlan::Text(plan) => plan.output,
        }
    }

    /// Sorts by the input's key.
    pub fn sort(input: &KeyedInput<1>, output: &'p TableOutput) -> Option<Self> {
        let sort = Sort { input: input.parquet()?.clone(), by: KeyColumns::new(input, 0)? };
        Self::of_parquet(Operation::Sort(sort), output)
    }

    /// Keeps a row for each of the input's first keys, chosen by its second.
    pub fn dedup(input: &KeyedInput<2>, output: &'p TableOutput, order: RowOrder) -> Option<Self> {
        let latest = KeyColumns::new(input, 1)?;
        let Some(table) = input.parquet().cloned() else {
            return Self::of_text(&[input], TextOperation::Dedup(latest, order), output);
        };
        let dedup = Dedup { input: table, key: KeyColumns::new(input, 0)?, latest, order };
        Self::of_parquet(Operation::Dedup(dedup), output)
    }

    /// Joins the two inputs that came with `join`.
    pub fn join(
        join: &'p TableJoin,
        [left, right]: [&KeyedInput<1>; 2],
        order: RowOrder,
    ) -> Option<Self> {
        if left.parquet().is_none() && order == RowOrder::Input {
            return Self::of_text(&[right, left], TextOperation::Join(join), join.output());
        }
        let operation = Operation::Join(Join::new(join, [left, right], order)?.into());
        Self::of_parquet(operation, join.output())
    }

    fn of_parquet(operation: Operation, output: &'p TableOutput) -> Option<Self> {
        output.whole_parquet().map(|_| ColumnPlan::Parquet(ParquetPlan { operation, output }))
    }

    fn of_text<const N: usize>(
        inputs: &[&KeyedInput<N>],
        operation: TextOperation<'p>,
        output: &'p TableOutput,
    ) -> Option<Self> {
        let key = KeyColumns::new(inputs.last()?, 0)?;
        let inputs: Vec<_> = inputs.iter().map(|it| LineInput::new(it)).collect::<Option<_>>()?;
        // Rows that have to be made would all be held, even those that a shuffle drops at once.
        (output.is_whole_text() && inputs.last()?.lends())
            .then(|| ColumnPlan::Text(TextPlan { inputs, key, operation, output }))
    }
}

impl<'p> ParquetPlan<'p> {
    /// The tables that it reads.
    pub fn inputs(&self) -> &[ParquetTableInput] {
        match &self.operation {
            Operation::Sort(Sort { input, .. }) | Operation::Dedup(Dedup { input, .. }) => {
                std::slice::from_ref(input)
            }
            Operation::Join(join) => &join.inputs,
        }
    }

    /// The file that it writes.
    pub fn file(&self) -> &'p ParquetTableOutput {
        self.output.whole_parquet().expect("there is no plan for any other output")
    }
}

impl Join {
    fn new(join: &TableJoin, [left, right]: [&KeyedInput<1>; 2], order: RowOrder) -> Option<Self> {
        let inputs = [left.parquet()?.clone(), right.parquet()?.clone()];
        let mut keys = [KeyColumns::new(left, 0)?, KeyColumns::new(right, 0)?];
        let [ours, theirs] = keys.each_mut().map(|key| &mut key.columns);
        for (OrderedColumn { column: ours, .. }, OrderedColumn { column: theirs, .. }) in
            ours.iter_mut().zip(theirs)
        {
            match (&ours.ty, &theirs.ty) {
                _ if ours.ty == theirs.ty => {}
                (Type::Int { .. }, Type::Int { .. }) => {
                    let ty = ours.unite(theirs).ok()?.ty;
                    (ours.ty, theirs.ty) = (ty.clone(), ty);
                }
                _ => return None,
            }
        }

        let output = join.output().whole_parquet()?;
        let mut sources = Vec::new();
        for (position, written) in output.schema().columns().iter().enumerate() {
            let mut sides = [None, None];
            for ((side, index), input) in
                sides.iter_mut().zip(join.sources_of(position)).zip(&inputs)
            {
                let Some(stored) = index.map(|index| &input.schema().columns()[index]) else {
                    continue;
                };
                let is_widened =
                    matches!((&stored.ty, &written.ty), (Type::Int { .. }, Type::Int { .. }));
                (stored.ty == written.ty || is_widened).then_some(())?;
                *side = Some(Column { ty: written.ty.clone(), ..stored.clone() });
            }
            sides.iter().any(Option::is_some).then_some(())?;
            sources.push(sides);
        }
        Some(Join { inputs, keys, kind: join.kind(), order, sources })
    }
}

impl KeyColumns {
    fn new<const N: usize>(input: &KeyedInput<N>, index: usize) -> Option<Self> {
        let column = |part: &KeyPart| {
            let column = match input.parquet() {
                Some(table) => plain_column(part, table)?,
                // Each is an integer, or goes by the bytes of its key.
                None => Column::new(part.column.name.clone(), Type::Binary),
            };
            let descending = part.column.descending;
            // A null never wins as a version, in either direction.
            Some(OrderedColumn { column, descending, nulls_first: !descending || part.is_latest() })
        };
        let columns = input.parts(index).iter().map(column).collect::<Option<_>>()?;
        Some(KeyColumns { columns, printer: input.key_printer(index) })
    }

    /// Its columns, without their directions.
    pub fn iter(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().map(|it| &it.column)
    }

    /// The key of these cells, as people write it.
    pub fn show(&self, cells: impl Iterator<Item = Option<Vec<u8>>>) -> String {
        let mut key = Vec::new();
        for (OrderedColumn { column, descending, .. }, bytes) in self.columns.iter().zip(cells) {
            Cell { ty: &column.ty, bytes: bytes.as_deref() }
                .value()
                .write_key(*descending, &mut key);
        }
        self.printer.show(&key)
    }
}

/// The column of `part`, if it is a number or goes by its bytes.
fn plain_column(part: &KeyPart, table: &ParquetTableInput) -> Option<Column> {
    use Type::{Binary, Enum, FixedBinary, Json, Text, Uuid};
    let column = &table.schema().columns()[part.address.index];
    let goes_by_bytes = matches!(column.ty, Text | Enum | Json | Binary | FixedBinary(_) | Uuid);
    let is_simple = goes_by_bytes || NumberKind::of(&column.ty).is_some();
    (part.is_plain_column() && is_simple).then(|| column.clone())
}
