//! Keeps one row for each key, dropping most of the others in the mappers.

use std::path::Path;

use mr_core::input::{
    Comparison, KeyColumn, KeyPrinter, KeyedRow, Paths, Spelling, TableInput, TableInputOptions,
};
use mr_core::output::TableOutputOptions;
use mr_core::plan::{ColumnPlan, RowOrder};
use mr_core::runner::{JobRunner, RowBytes, Runner, TableWriter, with_declared_order};
use mr_core::table::TableFormat::JsonLines;
use mr_core::{BoxError, Emitter, Group, Job, Report, Result, SortKey, Writable, hive};

use crate::position::Positioned;

/// What [`dedup`] does.
#[derive(Clone, Debug, Default)]
pub struct DedupOptions {
    /// The columns that identify a row, each as `COL[:text|:value]`.
    pub key: Vec<String>,
    /// Keeps the row where these columns are greatest, the later on a tie. Each is
    /// `COL[:desc][:text|:natural]`. With none, the first row is kept.
    pub latest: Vec<String>,
    /// Drops each key whose chosen row has this column true: `true` or `1`. A null is false.
    pub deleted: Option<String>,
    /// That of the kept rows.
    pub order: RowOrder,
    /// How the table is read.
    pub input: TableInputOptions,
    /// Which columns are written, and how.
    pub output: TableOutputOptions,
    #[doc(hidden)]
    pub rows_only: bool,
}

/// Writes one row of `table` for each key to `path`. A key that is all null is a bad record.
pub fn dedup(
    job: &Job,
    table: impl Into<Paths>,
    path: impl AsRef<Path>,
    options: &DedupOptions,
) -> Result<Report> {
    let DedupOptions { key, latest, deleted, order, input, output, rows_only } = options;
    let runner = JobRunner { job, path: path.as_ref(), input, output, rows_only: *rows_only };
    run(&runner, &table.into(), key, latest, deleted.as_deref(), *order)
}

/// [`dedup`], for any runner. An entry of `key` or `latest` may be a list with commas.
pub fn run<R: Runner>(
    runner: &R,
    paths: &Paths,
    key: &[String],
    latest: &[String],
    deleted: Option<&str>,
    order: RowOrder,
) -> Result<R::Outcome> {
    crate::require_key(key)?;
    let name = |text| KeyColumn::parse(text, Comparison::Equality).name;
    let lists = key.iter().chain(latest);
    let mut expected: Vec<_> = lists.flat_map(|list| list.split(',')).map(name).collect();
    expected.extend(deleted.map(String::from));
    let (mut table, is_plain_json) = open(runner, paths, &expected)?;
    let key = columns(key, Comparison::Equality, &table);
    let mut latest = columns(latest, Comparison::Latest, &table);
    let (prefers_latest, has_flag) = (!latest.is_empty(), deleted.is_some());
    latest.extend(deleted.map(|name| KeyColumn::new(name, Comparison::Flag)));
    let mut options = runner.writing();
    options.omit_extension |= is_plain_json;
    let output = runner.output(&mut table, &options)?;

    let mut input = table.keyed([&key, &latest], &output)?;
    let output = if order == RowOrder::Key { output.sorted_by(&input) } else { output };
    let mut writer = TableWriter::new(runner, &[&table], output)?;
    writer.copy_untouched(&mut input, |input, output| ColumnPlan::dedup(input, output, order))?;
    if let Some(plan) = ColumnPlan::dedup(&input, writer.output(), order)
        && let Some(outcome) = runner.try_columns("dedup", &plan)?
    {
        return Ok(outcome);
    }

    let keys = input.key_printer(0);
    let writer = writer.showing_keys(keys.clone(), order);
    with_declared_order(runner, &[&input], |is_sorted| {
        let rows = runner
            .job("dedup")
            .map(Positioned::new(input.clone())?, offer(has_flag))
            .presorted_if(is_sorted)
            .total_order();
        let chosen = rows
            .max_by(move |a, b| match prefers_latest {
                true => (a.version, a.position).cmp(&(b.version, b.position)),
                false => b.position.cmp(&a.position),
            })
            .commutative_merge();
        if order == RowOrder::Key {
            return writer.run(chosen.reduce(|key, chosen, out| {
                keep(&key, chosen, &keys, |_, row| writer.emit(row, out))
            }));
        }
        let numbered = chosen.reduce(|key, chosen, out: &mut Emitter<u64, RowBytes>| {
            keep(&key, chosen, &keys, |position, row| out.emit(position, row))
        });
        let kept = runner.store(numbered)?;
        writer.run_numbered("dedup: input order", &kept)
    })
}

/// Rows that spell their key differently are not combined, so that the reducer meets them.
#[derive(Writable, SortKey)]
#[mr(group_by(cells))]
struct Key<'a> {
    cells: &'a [u8],
    spelling: &'a [u8],
}

/// A row, with what decides whether it is kept.
#[derive(Writable)]
struct Choice<'a> {
    position: u64,
    /// The key of its `latest` columns.
    version: &'a [u8],
    /// `None` if it drops its key.
    row: Option<&'a [u8]>,
}

/// The mapper. If the second key `has_flag`, its last byte says whether the row drops its key.
fn offer(
    has_flag: bool,
) -> impl Fn((u64, KeyedRow<2>), &mut Emitter<Key<'static>, Choice<'static>>) -> Result<(), BoxError>
{
    #[inline(always)]
    move |(position, KeyedRow { keys: [key, version], bytes }), out| {
        let key = Key { cells: key.required()?, spelling: key.spelling.bytes() };
        let (version, flag) = version.bytes.split_at(version.bytes.len() - usize::from(has_flag));
        out.emit(key, Choice { position, version, row: (flag != [1]).then_some(bytes) });
        Ok(())
    }
}

/// The reducer. It gives `write` the row that is left of a key, after its position. It fails at a second spelling.
#[inline]
fn keep(
    key: &Key<'_>,
    chosen: &mut Group<'_, Key<'static>, Choice<'static>>,
    keys: &KeyPrinter,
    write: impl FnOnce(u64, &[u8]),
) -> Result<(), BoxError> {
    let Some(Choice { position, row, .. }) = chosen.next_value() else { return Ok(()) };
    if let Some(row) = row {
        write(position, row);
    }
    if let Some((other, rival)) = chosen.next() {
        let mut spellings = [(position, key.spelling), (rival.position, other.spelling)];
        spellings.sort_unstable();
        let [earlier, later] = spellings.map(|(_, bytes)| Spelling::from_bytes(bytes));
        keys.check_spellings(key.cells, earlier, later)?;
    }
    Ok(())
}

/// The columns in each list, unless it is the name of one column that has a comma.
fn columns(lists: &[String], comparison: Comparison, table: &TableInput) -> Vec<KeyColumn> {
    let of_list = |list: &String| {
        let whole = KeyColumn::parse(list, comparison);
        if table.schema().index_of(&whole.name).is_ok() {
            return vec![whole];
        }
        list.split(',').map(|text| KeyColumn::parse(text, comparison)).collect()
    };
    lists.iter().flat_map(of_list).collect()
}

/// Opens a table that should have the `expected` columns.
///
/// Also says whether it is JSON Lines that nothing asks to treat as a table. Those are written as
/// any job's lines of text are, and gain no fields from the directories in their paths.
pub fn open(
    runner: &impl Runner,
    paths: &Paths,
    expected: &[String],
) -> Result<(TableInput, bool)> {
    let (sources, mut options, writing) = (runner.list(paths)?, runner.reading(), runner.writing());
    options.expected.extend_from_slice(expected);
    options.fallback = options.fallback.or(Some(JsonLines));
    // A row of bare separators has no key, and nothing else to keep.
    options.skip_empty_rows = true;
    let asks_for_a_table = options.format.is_some()
        || options.has_header.is_some()
        || writing.format.is_some()
        || !writing.columns.is_empty()
        || !writing.partition_by.is_empty()
        || runner.output_file().is_some();
    let is_key =
        |(name, _): &(String, _)| expected.iter().any(|key| key.eq_ignore_ascii_case(name));
    let is_plain_json = !asks_for_a_table
        && options.format_of(&sources)? == JsonLines
        && sources.iter().all(|source| {
            !source.is_in_partition() && !hive::columns(source.path()).iter().any(is_key)
        });
    options.ignore_directories |= is_plain_json;
    Ok((TableInput::open(sources, &options)?, is_plain_json))
}
