//! A sort, a deduplication or a join in terms of whole columns, which the engine can run without
//! a shuffle. There is one if Parquet becomes one Parquet file and the keys are plain columns, or if
//! local text becomes one file of text and the (left) rows stay as they are.

use crate::input::key::{KeyPart, write_integer};
pub use crate::input::lines::{KeyCells, LineInput, Lines, Span, Stretch, declined};
use crate::input::{Comparison, KeyPrinter, KeyedInput};
use crate::output::{JoinKind, TableJoin, TableOutput};
use crate::parquet::columns::{NumberKind, goes_by_bytes};
use crate::parquet::{ParquetTableInput, ParquetTableOutput};
use crate::table::cell::array;
use crate::table::key::reverse;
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
    /// Every row, by the key.
    Sort,
    /// One row for each key.
    Dedup {
        /// The columns after those of the key, which choose the row.
        latest: KeyColumns,
        /// Whether one more follows, whose cell is the byte 1 in a row that drops its key.
        has_deleted: bool,
        /// That of the output.
        order: RowOrder,
    },
    /// The rows of two tables, side by side.
    Join(&'p TableJoin, RowOrder),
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
    /// Booleans or integers. If the row that is kept has a 1 there, its key is dropped.
    pub deleted: Option<Column>,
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
    /// Whether each file must be in their order.
    pub is_declared_sorted: bool,
    printer: KeyPrinter,
    /// A cell of text is an integer, or else has the bytes of its key.
    are_of_text: bool,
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

    /// Whether its output's rows tell where each group starts, which a file must not end inside.
    pub fn tells_groups(&self) -> bool {
        let ColumnPlan::Parquet(plan) = self else { return false };
        match plan.operation {
            Operation::Sort(_) => plan.file().order().is_some(),
            Operation::Dedup(_) => true,
            Operation::Join(_) => false,
        }
    }

    /// Sorts by the input's key.
    pub fn sort(input: &KeyedInput<1>, output: &'p TableOutput) -> Option<Self> {
        let Some(table) = input.parquet().cloned() else {
            return Self::of_text(&[input], TextOperation::Sort, output);
        };
        let sort = Sort { input: table, by: KeyColumns::new(input, 0)? };
        Self::of_parquet(Operation::Sort(sort), output)
    }

    /// Keeps a row for each of the input's first keys, chosen by its second. That may end with the
    /// [flag](Comparison::Flag) of rows that drop their key.
    pub fn dedup(input: &KeyedInput<2>, output: &'p TableOutput, order: RowOrder) -> Option<Self> {
        let mut parts = input.parts(1);
        let flag = parts.last().filter(|part| part.column.comparison == Comparison::Flag);
        parts = &parts[..parts.len() - usize::from(flag.is_some())];
        let latest = KeyColumns::of_parts(input, 1, parts)?;
        let Some(table) = input.parquet().cloned() else {
            let operation = TextOperation::Dedup { latest, has_deleted: flag.is_some(), order };
            return Self::of_text(&[input], operation, output);
        };
        let deleted = flag.map(|part| table.schema().columns()[part.address.index].clone());
        if deleted.as_ref().is_some_and(|it| !matches!(it.ty, Type::Bool | Type::Int { .. })) {
            return None;
        }
        let dedup = Dedup { input: table, key: KeyColumns::new(input, 0)?, latest, deleted, order };
        Self::of_parquet(Operation::Dedup(dedup), output)
    }

    /// Joins the two inputs that came with `join`.
    pub fn join(
        join: &'p TableJoin,
        [left, right]: [&KeyedInput<1>; 2],
        order: RowOrder,
    ) -> Option<Self> {
        if left.parquet().is_none() {
            let plan =
                Self::of_text(&[right, left], TextOperation::Join(join, order), join.output());
            return plan
                .filter(|plan| !matches!(plan, ColumnPlan::Text(it) if it.is_better_hashed()));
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

impl TextPlan<'_> {
    /// Long rows take most of their time to be written. A join that hashes a small right side reads
    /// meanwhile, and only once.
    fn is_better_hashed(&self) -> bool {
        const LONG_ROW: usize = 1 << 10;
        const SMALL_SHARE: u64 = 64;
        let (TextOperation::Join(join, RowOrder::Input), [right, left]) =
            (&self.operation, &self.inputs[..])
        else {
            return false;
        };
        join.kind() != JoinKind::Full
            && right.size() < left.size() / SMALL_SHARE
            && left.first_rows_size().is_ok_and(|size| size >= LONG_ROW)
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
        Self::of_parts(input, index, input.parts(index))
    }

    /// The first `parts` of the key at `index`.
    fn of_parts<const N: usize>(
        input: &KeyedInput<N>,
        index: usize,
        parts: &[KeyPart],
    ) -> Option<Self> {
        let column = |part: &KeyPart| {
            let column = match input.parquet() {
                Some(table) => plain_column(part, table)?,
                None => Column::new(part.column.name.clone(), Type::Binary),
            };
            let descending = part.column.descending;
            // A null never wins as a version, in either direction.
            Some(OrderedColumn { column, descending, nulls_first: !descending || part.is_latest() })
        };
        let columns = parts.iter().map(column).collect::<Option<_>>()?;
        let are_of_text = input.parquet().is_none();
        Some(KeyColumns {
            columns,
            is_declared_sorted: index == 0 && input.is_declared_sorted(),
            printer: input.key_printer(index),
            are_of_text,
        })
    }

    /// The same columns of text, once it is known which of them `are_integers`.
    #[must_use]
    pub fn typed(&self, are_integers: impl Iterator<Item = bool>) -> Self {
        let mut typed = self.clone();
        for (ordered, _) in typed.columns.iter_mut().zip(are_integers).filter(|it| it.1) {
            ordered.column.ty = Type::I64;
        }
        typed
    }

    /// Its columns, without their directions.
    pub fn iter(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().map(|it| &it.column)
    }

    /// The key of these cells, as people write it.
    pub fn show(&self, cells: impl Iterator<Item = Option<Vec<u8>>>) -> String {
        let mut key = Vec::new();
        for (OrderedColumn { column, descending, .. }, bytes) in self.columns.iter().zip(cells) {
            let start = key.len();
            match bytes.as_deref() {
                Some(bytes) if self.are_of_text && column.ty == Type::I64 => {
                    write_integer(i64::from_le_bytes(array(bytes)), &mut key);
                }
                Some(bytes) if self.are_of_text => key.extend_from_slice(bytes),
                bytes => Cell { ty: &column.ty, bytes }.value().write_key(false, &mut key),
            }
            if *descending {
                reverse(&mut key[start..]);
            }
        }
        self.printer.show(&key)
    }
}

/// The column of `part`, if it is a number or goes by its bytes.
fn plain_column(part: &KeyPart, table: &ParquetTableInput) -> Option<Column> {
    let column = &table.schema().columns()[part.address.index];
    let is_simple = goes_by_bytes(&column.ty) || NumberKind::of(&column.ty).is_some();
    (part.is_plain_column() && is_simple).then(|| column.clone())
}
