//! The columns and rows of JSON Lines. Nothing lists the columns, so they have to be looked for.

use std::collections::HashMap;
use std::ops::Range;

use mr_io::input::TextBatch;
use mr_io::internal::json::{Template, for_each_field, parse_objects};
use mr_io::internal::rows::MAX_COLUMNS;
use mr_io::{Error, ErrorKind, Result};

use super::address::cuts;
use super::fits::Fits;
use super::sink::RowSink;
use super::text::{FileLayout, TextTable};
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
    pub(super) fn scan<'a>(&mut self, table: &TextTable, batch: &'a TextBatch) -> Result<()> {
        let (mut fields, mut usual) = (Vec::new(), UsualLines::default());
        let scan_line = |line: &'a str, rest| {
            if usual.read(line, rest) {
                for &(at, value) in &usual.fields {
                    self.fits[at] =
                        self.fits[at] & Fits::of_json(&line[usual.values[value].clone()]);
                }
                return Ok(());
            }
            fields.clear();
            let (known, mut likely) = (self.fits.len(), 0);
            let parsed = for_each_field(
                line,
                rest,
                #[inline(always)]
                |name, json| {
                    let at = self.position(name, likely);
                    fields.push((at, json));
                    likely = at + 1;
                },
            );
            if parsed.is_err() {
                self.truncate(known);
                return Ok(());
            }
            for &(at, json) in &fields {
                self.fits[at] = self.fits[at] & Fits::of_json(json);
            }
            if self.by_folded_name.len() < self.fits.len() {
                self.mark_twins(&mut fields);
            }
            usual.learn(line, rest, |name| self.names.find(name, 0), None);
            Ok(())
        };
        parse_objects(&table.files, batch, scan_line, |_, _| Ok(()))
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
    let found = vec![std::cell::Cell::new(""); wanted.names.len()];
    let (mut usual, has_others) = (UsualLines::default(), std::cell::Cell::new(false));
    let field = |column: usize| match found[slots[column]].get() {
        "" => layout.absent(column),
        json => Field::Json(json),
    };
    parse_objects(
        &table.files,
        batch,
        #[inline(always)]
        |line, rest| {
            if usual.read(line, rest) {
                usual
                    .fields
                    .iter()
                    .for_each(|&(at, value)| found[at].set(&line[usual.values[value].clone()]));
                return Ok(line);
            }
            has_others.set(find_fields(line, rest, &layout.spellings, wanted, &found)?);
            usual.learn(line, rest, |name| wanted.find(name, 0), Some(found.len()));
            Ok(line)
        },
        #[inline(always)]
        |offset, line| match line {
            Ok(_) if are_all && has_others.get() => {
                Err(Error::new(ErrorKind::Limit, "a line has a field that the first lines lack"))
            }
            Ok(line) => rows.add(offset, Some(line.as_bytes()), field),
            Err(error) => rows.add_bad(offset, error),
        },
    )
}

/// Puts the `wanted` fields of any line in their slots, and says whether it has others.
#[inline(never)]
fn find_fields<'a>(
    line: &'a str,
    rest: &[u8],
    spellings: &ColumnNames,
    wanted: &Names,
    found: &[std::cell::Cell<&'a str>],
) -> serde_json::Result<bool> {
    let (mut likely, mut has_others) = (0, false);
    found.iter().for_each(|slot| slot.set(""));
    for_each_field(
        line,
        rest,
        #[inline(always)]
        |name, json| {
            if let Some(at) = wanted.find(name, likely) {
                found[at].set(json);
                likely = at + 1;
            } else {
                has_others = true;
            }
        },
    )?;
    if has_others && found.iter().any(|slot| slot.get().is_empty()) {
        find_other_spellings(line, rest, spellings, wanted, found);
    }
    Ok(has_others)
}

/// The lines of one batch that have the shape of an early one.
#[derive(Default)]
struct UsualLines {
    template: Option<Template>,
    /// Where the latest line has its values.
    values: Vec<Range<usize>>,
    /// The position of each field that has one, and that of its value.
    fields: Vec<(usize, usize)>,
    /// The lines that had the shape, less those that had not.
    lead: isize,
}

impl UsualLines {
    /// Says whether `line`, which `rest` starts with, has the shape.
    #[inline(always)]
    fn read(&mut self, line: &str, rest: &[u8]) -> bool {
        let read = |it: &Template| it.read(rest, line.len(), &mut self.values);
        let is_usual = self.template.as_ref().is_some_and(read);
        self.lead += if is_usual { 1 } else { -1 };
        is_usual
    }

    /// Takes the shape of a valid line that had another, unless the lines have many. If a
    /// number of positions is `needed`, each must be the `position` of one of its names.
    #[inline(never)]
    fn learn(
        &mut self,
        line: &str,
        rest: &[u8],
        mut position: impl FnMut(&[u8]) -> Option<usize>,
        needed: Option<usize>,
    ) {
        const TRIES: isize = 4;
        if self.lead >= 0 {
            return;
        }
        self.template = None;
        if self.lead >= -TRIES {
            self.values.clear();
            self.fields.clear();
            let template = Template::learn(line, rest, |name| {
                self.fields.extend(position(name).map(|at| (at, self.values.len())));
                self.values.push(0..0);
            });
            // Of a name that is there twice, the last counts.
            self.fields.sort_unstable();
            let distinct = self.fields.chunk_by(|a, b| a.0 == b.0).count();
            self.template = template.filter(|_| needed.is_none_or(|needed| needed == distinct));
        }
    }
}

/// Looks again for the `wanted` fields that are not `found`, under any spelling of their names.
#[inline(never)]
fn find_other_spellings<'a>(
    line: &'a str,
    rest: &[u8],
    spellings: &ColumnNames,
    wanted: &Names,
    found: &[std::cell::Cell<&'a str>],
) {
    // The first look has the error of a line that is no JSON.
    _ = for_each_field(line, rest, |name, json| {
        let name = String::from_utf8_lossy(name);
        let slot = wanted.find(spellings.column_name(&name).as_bytes(), 0).map(|at| &found[at]);
        if let Some(slot) = slot.filter(|slot| slot.get().is_empty()) {
            slot.set(json);
        }
    });
}
