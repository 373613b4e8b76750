//! The columns and rows of JSON Lines. Nothing lists the columns, so they have to be looked for.

use std::collections::HashMap;

use mr_io::input::TextBatch;
use mr_io::internal::json::{bad_json, for_each_field};
use mr_io::internal::rows::MAX_COLUMNS;
use mr_io::{Error, ErrorKind, Result};

use super::address::cuts;
use super::fits::Fits;
use super::sink::RowSink;
use super::text::{FileLayout, TextTable};
use super::usual_lines::{self, LineSink};
use crate::table::field::Field;
use crate::table::names::{ColumnNames, folded};

/// Names by their positions.
#[derive(Clone, Default)]
pub struct Names {
    names: Vec<Vec<u8>>,
    positions: HashMap<Vec<u8>, usize>,
}

impl Names {
    pub fn add(&mut self, name: &[u8]) -> usize {
        *self.positions.entry(name.to_vec()).or_insert_with(|| {
            self.names.push(name.to_vec());
            self.names.len() - 1
        })
    }

    /// Lines mostly have their fields in one order, so the position is usually `likely`.
    #[inline(always)]
    fn find(&self, name: &[u8], likely: usize) -> Option<usize> {
        let is_it = |ours: &Vec<u8>| ours.len() == name.len() && is_same(ours, name);
        match self.names.len() {
            _ if self.names.get(likely).is_some_and(is_it) => Some(likely),
            ..=4 if self.names.iter().all(|ours| ours.len() != name.len()) => None,
            _ => self.search(name),
        }
    }

    #[inline(never)]
    fn search(&self, name: &[u8]) -> Option<usize> {
        match self.names.len() {
            ..=4 => {
                self.names.iter().position(|ours| ours.len() == name.len() && is_same(ours, name))
            }
            _ => self.positions.get(name).copied(),
        }
    }
}

/// Compares names of one length. Most are covered by two words, which is faster than `memcmp`.
#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    #[inline(always)]
    fn ends<const N: usize>(a: &[u8], b: &[u8]) -> bool {
        a.first_chunk::<N>() == b.first_chunk() && a.last_chunk::<N>() == b.last_chunk()
    }
    match a.len() {
        2..4 => ends::<2>(a, b),
        4..8 => ends::<4>(a, b),
        8..=16 => ends::<8>(a, b),
        _ => a == b,
    }
}

/// What some rows tell of a column: the types that hold its cells, as bits, and whether a line of
/// JSON has it beside another spelling of its name.
pub type ColumnFacts = (u128, bool);

/// The columns of some rows, in the order first seen, with the types that hold their cells.
#[derive(Default)]
pub struct FoundColumns {
    names: Names,
    fits: Vec<Fits>,
    /// Whether some line has that field and also another spelling of its name.
    has_twin: Vec<bool>,
    /// The position of the first spelling of each folded name, and of each name's.
    by_folded_name: HashMap<String, usize>,
    first_spellings: Vec<usize>,
}

impl FoundColumns {
    /// Adds a record of [`ColumnsInput`](super::ColumnsInput).
    pub fn add(&mut self, id: &[u8], (types, has_twin): ColumnFacts) -> Result<()> {
        let at = self.position(id, 0);
        self.has_twin[at] |= has_twin;
        self.fits[at] = self.fits[at] & Fits(types);
        if self.fits.len() <= MAX_COLUMNS {
            return Ok(());
        }
        let message = format!("the lines have over {MAX_COLUMNS} different fields");
        Err(Error::new(ErrorKind::Limit, message))
    }

    /// Adds the column if it is new.
    #[inline(always)]
    fn position(&mut self, name: &[u8], likely: usize) -> usize {
        self.names.find(name, likely).unwrap_or_else(|| self.add_column(name))
    }

    #[cold]
    fn add_column(&mut self, name: &[u8]) -> usize {
        let key = folded(&String::from_utf8_lossy(name)).into_owned();
        self.first_spellings.push(*self.by_folded_name.entry(key).or_insert(self.fits.len()));
        self.fits.push(Fits::ALL);
        self.has_twin.push(false);
        self.names.add(name)
    }

    /// Adds the top-level fields of lines of JSON. Bad lines are left for the job that reads the rows.
    pub(super) fn scan(&mut self, table: &TextTable, batch: &TextBatch) -> Result<()> {
        usual_lines::read(table, batch, &mut Scanner { columns: self, fields: Vec::new() })
    }

    /// Marks those of one line's `fields` that are two spellings of a name.
    fn mark_twins(&mut self, fields: &mut [(usize, &str)]) {
        fields.sort_unstable_by_key(|&(at, _)| self.first_spellings[at]);
        for &[(one, _), (other, _)] in fields.array_windows() {
            if one != other && self.first_spellings[one] == self.first_spellings[other] {
                self.has_twin[one] = true;
                self.has_twin[other] = true;
            }
        }
    }

    /// The name and the types of each column of JSON Lines, where a line counts as a header.
    pub(super) fn united(&self) -> (Vec<(String, Fits)>, ColumnNames) {
        let names: Vec<_> = self.names().collect();
        let twins = names.iter().zip(&self.has_twin).filter(|(_, has_twin)| **has_twin);
        let mut spellings = ColumnNames::of(twins.map(|(name, _)| &name[..]));
        names.iter().for_each(|name| spellings.add([&name[..]]));
        let mut united = FoundColumns::default();
        for (name, &fits) in names.iter().zip(&self.fits) {
            let at = united.position(spellings.column_name(name).as_bytes(), 0);
            united.fits[at] = united.fits[at] & fits;
        }
        (united.names().zip(united.fits.iter().copied()).collect(), spellings)
    }

    fn names(&self) -> impl Iterator<Item = String> {
        self.names.names.iter().map(|name| String::from_utf8_lossy(name).into_owned())
    }

    pub(super) fn truncate(&mut self, len: usize) {
        if len < self.fits.len() {
            self.by_folded_name.retain(|_, first| *first < len);
        }
        self.first_spellings.truncate(len);
        self.has_twin.truncate(len);
        self.fits.truncate(len);
        self.names.names.drain(len..).for_each(|name| _ = self.names.positions.remove(&name));
    }

    pub(super) fn fits_of(&self, name: &str) -> Option<Fits> {
        self.names.find(name.as_bytes(), 0).map(|at| self.fits[at])
    }

    pub(super) fn records(&self) -> impl Iterator<Item = (&[u8], ColumnFacts)> {
        let facts = self.fits.iter().map(|fits| fits.0).zip(self.has_twin.iter().copied());
        self.names.names.iter().map(Vec::as_slice).zip(facts)
    }

    /// Whether it has that column, or one that may hold that field, as `meta` may hold `meta.url`.
    fn has(&self, name: &str) -> bool {
        let fits_of = |name| self.by_folded_name.get(&*folded(name)).map(|&at| self.fits[at]);
        fits_of(name).is_some() || cuts(name).any(|(column, _)| fits_of(column) == Some(Fits::NONE))
    }
}

/// Takes lines to [`FoundColumns`]. A bad one is left for the job that reads the rows.
struct Scanner<'a, 's> {
    columns: &'s mut FoundColumns,
    /// Those of one line.
    fields: Vec<(usize, &'a str)>,
}

impl<'a> LineSink<'a> for Scanner<'a, '_> {
    #[inline(always)]
    fn add_usual(
        &mut self,
        _: u64,
        _: &'a str,
        fields: impl Iterator<Item = (usize, &'a str)>,
    ) -> Result<()> {
        let fits = &mut self.columns.fits;
        fields.for_each(|(at, json)| fits[at] = fits[at] & Fits::of_json(json));
        Ok(())
    }

    #[inline(never)]
    fn add_other(&mut self, _: u64, line: Result<(&'a str, &'a [u8])>) -> Result<bool> {
        let (Scanner { columns, fields }, Ok((line, rest))) = (self, line) else {
            return Ok(false);
        };
        fields.clear();
        let (known, mut likely) = (columns.fits.len(), 0);
        let parsed = for_each_field(
            line,
            rest,
            #[inline(always)]
            |name, json| {
                let at = columns.position(name, likely);
                fields.push((at, json));
                likely = at + 1;
            },
        );
        if parsed.is_err() {
            columns.truncate(known);
            return Ok(false);
        }
        for &(at, json) in &*fields {
            columns.fits[at] = columns.fits[at] & Fits::of_json(json);
        }
        if columns.by_folded_name.len() < columns.fits.len() {
            columns.mark_twins(fields);
        }
        Ok(true)
    }

    fn position(&self, name: &[u8]) -> Option<usize> {
        self.columns.names.find(name, 0)
    }

    fn needed(&self) -> Option<usize> {
        None
    }
}

/// The names in the first lines: as many as it takes to see each that is `expected`.
pub fn first_names(table: &TextTable, expected: &[&str]) -> Result<(Vec<String>, ColumnNames)> {
    let (mut seen, mut goes_on) = (FoundColumns::default(), true);
    for source in &table.sources {
        table.look_into(source, |_, batch| {
            seen.scan(table, batch)?;
            goes_on = !expected.iter().all(|name| seen.has(name)) && seen.fits.len() <= MAX_COLUMNS;
            // A file that starts with no field at all is most likely no JSON.
            Ok(goes_on && !seen.fits.is_empty())
        })?;
        if !goes_on {
            break;
        }
    }
    let (columns, spellings) = seen.united();
    Ok((columns.into_iter().map(|(name, _)| name).collect(), spellings))
}

/// Adds the lines of `batch` to `rows`. Only the `wanted` fields are looked for, and `slots` has
/// each column's position among them. If they `are_all`, any other field is an error.
#[inline]
pub fn parse<'a>(
    table: &TextTable,
    layout: &FileLayout,
    (wanted, slots, are_all): (&Names, &[usize], bool),
    batch: &'a TextBatch,
    rows: &mut impl RowSink<'a>,
) -> Result<()> {
    let found = vec![""; wanted.names.len()];
    usual_lines::read(table, batch, &mut Parser { layout, wanted, slots, are_all, found, rows })
}

/// Takes lines to a [`RowSink`].
struct Parser<'a, 'p, R> {
    layout: &'p FileLayout,
    wanted: &'p Names,
    slots: &'p [usize],
    are_all: bool,
    /// The value of each wanted field of one line. It is empty where the line has none.
    found: Vec<&'a str>,
    rows: &'p mut R,
}

impl<'a, R: RowSink<'a>> Parser<'a, '_, R> {
    #[inline(always)]
    fn add_found(&mut self, offset: u64, line: &'a str) -> Result<()> {
        let Parser { layout, slots, found, rows, .. } = self;
        rows.add(
            offset,
            Some(line.as_bytes()),
            #[inline(always)]
            |column| match found[slots[column]] {
                "" => layout.absent(column),
                json => Field::Json(json),
            },
        )
    }
}

impl<'a, R: RowSink<'a>> LineSink<'a> for Parser<'a, '_, R> {
    #[inline(always)]
    fn add_usual(
        &mut self,
        offset: u64,
        line: &'a str,
        fields: impl Iterator<Item = (usize, &'a str)>,
    ) -> Result<()> {
        fields.for_each(|(at, json)| self.found[at] = json);
        self.add_found(offset, line)
    }

    #[inline(never)]
    fn add_other(&mut self, offset: u64, line: Result<(&'a str, &'a [u8])>) -> Result<bool> {
        let read = line.and_then(|(line, rest)| {
            let found =
                find_fields(line, rest, &self.layout.spellings, self.wanted, &mut self.found);
            Ok((line, found.map_err(|cause| bad_json(line, &cause))?))
        });
        match read {
            Ok((_, has_others)) if has_others && self.are_all => {
                Err(Error::new(ErrorKind::Limit, "a line has a field that the first lines lack"))
            }
            Ok((line, _)) => self.add_found(offset, line).map(|()| true),
            Err(error) => self.rows.add_bad(offset, error).map(|()| false),
        }
    }

    fn position(&self, name: &[u8]) -> Option<usize> {
        self.wanted.find(name, 0)
    }

    fn needed(&self) -> Option<usize> {
        Some(self.found.len())
    }
}

/// Puts the `wanted` fields of any line in their slots, and says whether it has others.
#[inline(always)]
fn find_fields<'a>(
    line: &'a str,
    rest: &[u8],
    spellings: &ColumnNames,
    wanted: &Names,
    found: &mut [&'a str],
) -> serde_json::Result<bool> {
    let (mut likely, mut has_others) = (0, false);
    found.fill("");
    for_each_field(
        line,
        rest,
        #[inline(always)]
        |name, json| {
            if let Some(at) = wanted.find(name, likely) {
                found[at] = json;
                likely = at + 1;
            } else {
                has_others = true;
            }
        },
    )?;
    if has_others && found.iter().any(|slot| slot.is_empty()) {
        find_other_spellings(line, rest, spellings, wanted, found);
    }
    Ok(has_others)
}

/// Looks again for the `wanted` fields that are not `found`, under any spelling of their names.
#[inline(never)]
fn find_other_spellings<'a>(
    line: &'a str,
    rest: &[u8],
    spellings: &ColumnNames,
    wanted: &Names,
    found: &mut [&'a str],
) {
    // The first look has the error of a line that is no JSON.
    _ = for_each_field(line, rest, |name, json| {
        let name = String::from_utf8_lossy(name);
        let slot = wanted.find(spellings.column_name(&name).as_bytes(), 0).map(|at| &mut found[at]);
        if let Some(slot) = slot.filter(|slot| slot.is_empty()) {
            *slot = json;
        }
    });
}
