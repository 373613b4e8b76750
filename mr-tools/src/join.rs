//! Joins two tables of any size: on the reduce side, unless the right one is hashed.

use std::cell::RefCell;
use std::path::Path;

use mr_core::input::{
    KeyColumn, KeyPrinter, KeyedInput, KeyedRow, Paths, Spelling, TableInput, TableInputOptions,
};
use mr_core::output::{JoinKind, TableJoin, TableOutputOptions};
use mr_core::plan::{ColumnPlan, RowOrder};
use mr_core::runner::{JobRunner, RowBytes, Runner, TableWriter, with_declared_order};
use mr_core::writable::Reader;
use mr_core::{
    BoxError, Emitter, ErrorKind, InputFormat, Job, Join, Ready, Report, Result, Side, Writable,
};

use crate::hash_join::{Rights, Row};
use crate::position::Positioned;

/// What [`join`] does.
#[derive(Clone, Debug, Default)]
pub struct JoinOptions {
    /// The columns that must be equal, each as `COL` or `LEFT_COL=RIGHT_COL`, and then perhaps
    /// `:text` or `:value`.
    pub on: Vec<String>,
    /// Which rows to write.
    pub how: JoinKind,
    /// That of the joined rows. The matches of one left row are always in the right's order.
    pub order: RowOrder,
    /// How both tables are read.
    pub input: TableInputOptions,
    /// Which columns of the joined table are written, and how.
    pub output: TableOutputOptions,
    #[doc(hidden)]
    pub rows_only: bool,
}

/// Writes the joined rows to `path`. A key with a null matches nothing.
pub fn join(
    job: &Job,
    left: impl Into<Paths>,
    right: impl Into<Paths>,
    path: impl AsRef<Path>,
    options: &JoinOptions,
) -> Result<Report> {
    let JoinOptions { on, how, order, input, output, rows_only } = options;
    let runner = JobRunner { job, path: path.as_ref(), input, output, rows_only: *rows_only };
    run(&runner, [&left.into(), &right.into()], on, *how, *order)
}

thread_local!(static JOINED: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });

/// A key's bytes, and a number that keeps those with a null from matching.
type Key = (&'static [u8], u8);

/// [`join`], for any runner. `paths` are the left's and the right's.
pub fn run<R: Runner>(
    runner: &R,
    paths: [&Paths; 2],
    on: &[String],
    kind: JoinKind,
    order: RowOrder,
) -> Result<R::Outcome> {
    crate::require_key(on)?;
    let on: Vec<_> = on.iter().map(|pair| KeyColumn::parse_pair(pair)).collect();
    let mut tables = open(runner, paths, &on)?;
    let options = runner.writing();
    // Most JSON Lines have all of their fields in their first lines, and need no pass to find them.
    if let Some(guessed) = TableJoin::guess_columns(tables.each_ref(), &on, &options)
        && let Ok(sides) = TableJoin::new(guessed.each_ref(), &on, kind, &options)
    {
        match write(runner, guessed.each_ref(), sides, order) {
            Err(error) if error.kind() == ErrorKind::Limit => {}
            outcome => return outcome,
        }
    }
    let needs_columns = TableJoin::needs_columns(tables.each_ref(), kind, &options);
    for (table, _) in tables.iter_mut().zip(needs_columns).filter(|(_, is_needed)| *is_needed) {
        runner.find_columns(table)?;
    }
    write(runner, tables.each_ref(), TableJoin::new(tables.each_ref(), &on, kind, &options)?, order)
}

/// Runs the stages that follow those that find columns.
fn write<R: Runner>(
    runner: &R,
    tables: [&TableInput; 2],
    (join, [lefts, rights]): (TableJoin, [KeyedInput<1>; 2]),
    order: RowOrder,
) -> Result<R::Outcome> {
    let (kind, writer) = (join.kind(), TableWriter::new(runner, &tables, join.output().clone())?);
    if let Some(plan) = ColumnPlan::join(&join, [&lefts, &rights], order)
        && let Some(outcome) = runner.try_columns("join", &plan)?
    {
        return Ok(outcome);
    }

    let (is_full, is_sorted) = (kind == JoinKind::Full, runner.reading().is_sorted);
    let may_hash = order == RowOrder::Input && !is_full && !is_sorted && writer.can_run_in_order();
    if may_hash && let Some(rights) = Rights::load(runner, &rights, kind)? {
        return rights.join(runner, lefts, &join, &writer);
    }

    let writer = writer.showing_keys(lefts.key_printer(0), order);
    with_declared_order(runner, &[&lefts, &rights], |is_sorted| {
        shuffle(runner, &writer, (&join, [lefts.clone(), rights.clone()]), order, is_sorted)
    })
}

/// Joins on the reduce side.
fn shuffle<R: Runner>(
    runner: &R,
    writer: &TableWriter<R>,
    (join, [lefts, rights]): (&TableJoin, [KeyedInput<1>; 2]),
    order: RowOrder,
    is_sorted: bool,
) -> Result<R::Outcome> {
    let (kind, keys) = (join.kind(), lefts.key_printer(0));
    let is_full = kind == JoinKind::Full;
    let map_left = side(0, !matches!(kind, JoinKind::Inner | JoinKind::Semi));
    let (job, map_right) = (runner.job("join"), side(1, is_full));
    if order == RowOrder::Key {
        let sides = job
            .map(lefts, map_left)
            .presorted_if(is_sorted)
            .join(rights, map_right)
            .presorted_if(is_sorted);
        return writer.run(pair(sides, kind, &keys, |left, right, out| {
            JOINED.with_borrow_mut(|room| {
                writer.emit(join.join(left, right, room)?, out);
                Ok(())
            })
        }));
    }

    // A joined row has the number of its left row. Only a full join needs those of the right's.
    let left_files = lefts.sources()?.len();
    let files = left_files + rights.sources()?.len();
    let job = job
        .map(Positioned::among(lefts, 0, files)?, with_position(map_left))
        .presorted_if(is_sorted);
    let sides = match is_full {
        true => job.join(Positioned::among(rights, left_files, files)?, with_position(map_right)),
        false => job.join(rights, map_right),
    };
    let numbered = pair::<u64>(sides.presorted_if(is_sorted), kind, &keys, |left, right, out| {
        let left = left.map(take_position).transpose()?;
        let (right_number, right) = match right {
            Some(row) if is_full => take_position(row).map(|(number, row)| (number, Some(row)))?,
            _ => (0, right),
        };
        let (left_number, left) = left.unzip();
        JOINED.with_borrow_mut(|room| {
            out.emit(left_number.unwrap_or(right_number), join.join(left, right, room)?);
            Ok(())
        })
    });
    // The sort is stable, so the matches of a left row stay in the right's order.
    let joined = runner.store(numbered)?;
    writer.run_numbered("join: input order", &joined)
}

fn open(
    runner: &impl Runner,
    paths: [&Paths; 2],
    on: &[[KeyColumn; 2]],
) -> Result<[TableInput; 2]> {
    let is_numbered = |side: usize| on.iter().any(|pair| pair[side].name.parse::<usize>().is_ok());
    let open_side = |side: usize| {
        let mut options = runner.reading();
        options.expected.extend(on.iter().map(|pair| pair[side].name.clone()));
        // On `1=id` with no header, only the left has none.
        if !is_numbered(side) && is_numbered(1 - side) {
            options.has_header = None;
        }
        TableInput::open(runner.list(paths[side])?, &options)
    };
    Ok([open_side(0)?, open_side(1)?])
}

/// The mapper of one side. A key with a null matches nothing, so it gets the side's own `number`.
fn side(
    number: u8,
    keeps_unmatched: bool,
) -> impl Fn(KeyedRow<1>, &mut Emitter<Key, Row<'static>>) {
    move |KeyedRow { keys: [key], bytes }, out| {
        if !key.has_null() {
            out.emit((key.bytes, 0_u8), (key.spelling, bytes));
        } else if keeps_unmatched {
            out.emit((key.bytes, number), (Spelling::default(), bytes));
        }
    }
}

/// Has `mapper` see each row with its position before its bytes.
fn with_position(
    mapper: impl Fn(KeyedRow<1>, &mut Emitter<Key, Row<'static>>),
) -> impl Fn((u64, KeyedRow<1>), &mut Emitter<Key, Row<'static>>) {
    move |(position, row), out| {
        JOINED.with_borrow_mut(|bytes| {
            bytes.clear();
            bytes.extend_from_slice(&position.to_be_bytes());
            bytes.extend_from_slice(row.bytes);
            mapper(KeyedRow { keys: row.keys, bytes }, out);
        });
    }
}

#[inline]
fn take_position(row: &[u8]) -> Result<(u64, &[u8])> {
    let mut reader = Reader::new(row);
    Ok((u64::read(&mut reader)?, reader.rest()))
}

/// Calls `write` with the left row and the right row of each row that the `kind` of join gives: by
/// key, then in the left's order, then in the right's.
fn pair<'j, K: Writable>(
    sides: Join<'j, Key, Row<'static>, Row<'static>>,
    kind: JoinKind,
    keys: &'j KeyPrinter,
    write: impl Fn(Option<&[u8]>, Option<&[u8]>, &mut Emitter<K, RowBytes>) -> Result<(), BoxError>
    + Sync
    + 'j,
) -> Ready<'j, K, RowBytes> {
    let sides = sides.total_order();
    if kind.is_left_only() {
        return sides.cogroup(move |key, (lefts, rights), out| {
            filter(key.0, lefts, rights, kind, keys, |left| write(Some(left), None, out))
        });
    }
    let checked =
        move |key: &[u8], left: Option<Row>, right: Option<Row>, out: &mut Emitter<K, RowBytes>| {
            if let Some((left, right)) = left.zip(right) {
                keys.check_spellings(key, left.0, right.0)?;
            }
            write(left.map(|it| it.1), right.map(|it| it.1), out)
        };
    match kind {
        JoinKind::Inner => {
            sides.inner(move |key, left, right, out| checked(key.0, Some(left), Some(right), out))
        }
        JoinKind::Left => {
            sides.left(move |key, left, right, out| checked(key.0, Some(left), right, out))
        }
        _ => sides.full(move |key, left, right, out| checked(key.0, left, right, out)),
    }
}

/// Gives `keep` the left rows of one key that a semi or an anti join wants. It fails as any other
/// join would at a pair that spells the key differently.
fn filter(
    key: &[u8],
    lefts: &mut Side<Key, Row<'static>>,
    rights: &mut Side<Key, Row<'static>>,
    kind: JoinKind,
    keys: &KeyPrinter,
    mut keep: impl FnMut(&[u8]) -> Result<(), BoxError>,
) -> Result<(), BoxError> {
    let first = rights.next_value().map(|(theirs, _)| theirs.bytes().to_vec());
    let first = first.as_deref().map(Spelling::from_bytes);
    let (is_wanted, mut has_left) = (first.is_some() == (kind == JoinKind::Semi), false);
    while let Some((ours, row)) = lefts.next_value() {
        has_left = true;
        if let Some(first) = first {
            keys.check_spellings(key, ours, first)?;
        }
        if is_wanted {
            keep(row)?;
        }
    }
    let Some(first) = first.filter(|_| has_left) else { return Ok(()) };
    while let Some((theirs, _)) = rights.next_value() {
        keys.check_spellings(key, first, theirs)?;
    }
    Ok(())
}
