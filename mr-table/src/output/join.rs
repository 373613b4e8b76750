//! Two tables as the sides of a join, and their rows put side by side.

use mr_io::{Error, Result};

use super::choice::Choice;
use super::splice::{Sources, Splicer};
use super::{TableOutput, TableOutputOptions, require_columns};
use crate::input::convert::RowWriter;
use crate::input::key::{JoinedColumn, resolve_pairs};
use crate::input::{KeyColumn, KeyedInput, TableInput};
use crate::table::nested::{take_part, write_part};
use crate::table::{RowJoiner, Schema, TableFormat};

/// Which rows a join gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum JoinKind {
    /// Each pair that matches.
    #[default]
    Inner,
    /// Those, and each left row with no match.
    Left,
    /// Those, and each right row with no match.
    Full,
    /// Only the left rows with no match, and only the left's columns.
    Anti,
    /// Each left row that has a match, once, and only the left's columns.
    Semi,
}

impl JoinKind {
    /// Whether it only chooses among the left's rows.
    #[inline]
    pub fn is_left_only(self) -> bool {
        matches!(self, JoinKind::Anti | JoinKind::Semi)
    }
}

/// The inputs and the output of a join of two tables, which may have different formats.
///
/// Its columns are those of a [`RowJoiner`]. An untyped cell that is joined to a typed column is
/// parsed as that type. Other cells of text have equal keys if they spell one value, so the job
/// [checks the spellings](crate::input::KeyPrinter::check_spellings) of the rows that it joins.
pub struct TableJoin {
    output: TableOutput,
    kind: JoinKind,
    /// For each column of the output.
    sources: Vec<Sources>,
    /// For each directory, whether the left gives it.
    is_left: Vec<bool>,
    /// There is none if the joined rows are the left's.
    splicer: Option<Splicer>,
}

impl TableJoin {
    /// Whether the [columns](TableInput::columns_input) of each side should be found first. Those
    /// of JSON Lines must be.
    pub fn needs_columns(
        [left, right]: [&TableInput; 2],
        kind: JoinKind,
        options: &TableOutputOptions,
    ) -> [bool; 2] {
        let writes_types = options.format_for(left) == TableFormat::Parquet;
        let needs = |side: &TableInput, is_written: bool| {
            !side.has_all_columns() || side.is_delimited() && writes_types && is_written
        };
        [needs(left, true), needs(right, !kind.is_left_only())]
    }

    /// Tables of JSON Lines whose first lines are taken to show all of their columns, where that
    /// saves a pass and changes nothing else. A line with another field fails the job with
    /// [`Limit`](mr_io::ErrorKind::Limit), and the files can be read again.
    #[doc(hidden)]
    pub fn guess_columns(
        tables: [&TableInput; 2],
        on: &[[KeyColumn; 2]],
        options: &TableOutputOptions,
    ) -> Option<[TableInput; 2]> {
        let is_plain = |table: &TableInput| {
            table.is_local_text()
                && !table.has_all_columns()
                && !table.is_blank()
                && !options.needs_json_columns(table)
        };
        // The types of whole columns decide how numbers meet strings by their text.
        let has_collation = on.iter().flatten().any(|column| column.collation.is_some());
        (tables.into_iter().all(is_plain) && !has_collation)
            .then(|| tables.map(TableInput::with_guessed_columns))
    }

    /// Joins `on` pairs of a left column and a right one. Gives the two inputs beside the join.
    pub fn new(
        [left, right]: [&TableInput; 2],
        on: &[[KeyColumn; 2]],
        kind: JoinKind,
        options: &TableOutputOptions,
    ) -> Result<(Self, [KeyedInput<1>; 2])> {
        require_columns(!left.has_all_columns() || !right.has_all_columns())?;
        let mut columns = [left, right].map(|table| table.schema().columns().to_vec());
        let (mut pairs, mut left_key, mut right_key) = (Vec::new(), Vec::new(), Vec::new());
        for JoinedColumn { parts: [ours, theirs], shared_type } in resolve_pairs([left, right], on)?
        {
            // A field inside a column stays where it is, and so does what it is joined to.
            if ours.address.is_column() && theirs.address.is_column() {
                let pair = (ours.address.index, theirs.address.index);
                // The one key column of a full join holds the cells of both sides.
                if let Some(ty) = shared_type.filter(|_| kind == JoinKind::Full) {
                    (columns[0][pair.0].ty, columns[1][pair.1].ty) = (ty.clone(), ty);
                }
                pairs.push(pair);
            }
            left_key.push(ours);
            right_key.push(theirs);
        }
        let mut notes = [left, right].into_iter().map(|table| table.schema().metadata().to_vec());
        let sides =
            columns.map(|it| Schema::new(it).with_metadata(notes.next().unwrap_or_default()));
        let may_lack = (kind == JoinKind::Full, kind != JoinKind::Inner);
        let joiner = RowJoiner::new(&sides[0], &sides[1], &pairs, may_lack)?;
        let (schema, is_blank) = match kind.is_left_only() {
            true => (left.schema(), left.is_blank()),
            false => (joiner.schema(), left.is_blank() || right.is_blank()),
        };
        let choice = Choice::new(schema, options, is_blank)?;
        let output = TableOutput::with_columns(left, choice, options)?;

        let sources_of = |&origin: &Option<usize>| {
            let ours = origin.filter(|&at| at < sides[0].columns().len());
            let needs_right = ours.is_none() || kind == JoinKind::Full;
            [ours, origin.filter(|_| needs_right).and_then(|at| joiner.right_column(at))]
        };
        let sources: Vec<Sources> = output.origins.iter().map(sources_of).collect();
        let (splicer, [ours, theirs]) = if kind.is_left_only() {
            let nothing = output.projection(0..0, Some);
            (None, [output.row_writer(left), RowWriter::new(right, vec![], vec![], nothing)])
        } else {
            let (splicer, [ours, theirs]) =
                Splicer::new(&output, &sources, &sides, joiner, may_lack.0)?;
            let directories = |side: usize| -> Vec<_> {
                output.partition.iter().map(|&at| sources[at][side]).collect()
            };
            let ours = RowWriter::new(left, directories(0), ours.parts, ours.body);
            let theirs = RowWriter::new(right, directories(1), theirs.parts, theirs.body);
            (Some(splicer), [ours, theirs])
        };
        let inputs = [
            KeyedInput::new(left, [left_key], ours)?,
            KeyedInput::new(right, [right_key], theirs)?,
        ];
        let is_left = output.partition.iter().map(|&at| sources[at][0].is_some()).collect();
        Ok((TableJoin { output, kind, sources, is_left, splicer }, inputs))
    }

    /// What writes the joined rows.
    pub fn output(&self) -> &TableOutput {
        &self.output
    }

    /// Which rows it gives.
    pub fn kind(&self) -> JoinKind {
        self.kind
    }

    /// The left's column that gives the output's at `position`, and the right's.
    pub(crate) fn sources_of(&self, position: usize) -> Sources {
        self.sources[position]
    }

    /// Appends what an output of text with no directories writes for the [joined](Self::join) row.
    #[doc(hidden)]
    #[inline(always)]
    pub fn write_line(
        &self,
        left: Option<&[u8]>,
        right: Option<&[u8]>,
        piece: &mut Vec<u8>,
    ) -> Result<()> {
        let start = piece.len();
        match &self.splicer {
            Some(splicer) => splicer.append(left, right, piece)?,
            None => piece.extend_from_slice(left.unwrap_or_default()),
        }
        self.output.end_line(start, piece)
    }

    /// The joined row, which is made in `room` unless it is the left's. The cells of a missing side
    /// are null.
    #[inline]
    pub fn join<'a>(
        &self,
        mut left: Option<&'a [u8]>,
        mut right: Option<&'a [u8]>,
        room: &'a mut Vec<u8>,
    ) -> Result<&'a [u8]> {
        let Some(splicer) = &self.splicer else { return Ok(left.unwrap_or_default()) };
        room.clear();
        let next_part = |row: &mut Option<_>| row.as_mut().and_then(|row| take_part(None, row));
        for &is_left in &self.is_left {
            let (ours, theirs) = (next_part(&mut left), next_part(&mut right));
            let value = ours.filter(|_| is_left).or(theirs).flatten();
            let write =
                |out: &mut Vec<u8>| Ok::<_, Error>(value.map(|it| out.extend(it)).is_some());
            write_part(false, room, write)?;
        }
        splicer.append(left, right, room)?;
        Ok(room)
    }
}
