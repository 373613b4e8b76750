//! Makes one row of a left row and a right one, each of which is in the output's form already.

use mr_io::Result;

use super::TableOutput;
use crate::input::convert::{Coding, Projection};
use crate::table::nested::take_part;
use crate::table::{RowJoiner, Schema, TableRow};

/// The left's column that gives one of the output's, and the right's. Where there are both, the
/// right's serves a row that has no left.
pub(super) type Sources = [Option<usize>; 2];

/// What is made of each row of one side.
pub(super) struct Prepared {
    pub parts: Vec<Projection>,
    pub body: Projection,
}

pub(super) enum Splicer {
    /// Typed rows with all of their columns, which need no change as they are read.
    Whole(Box<RowJoiner>),
    /// Typed rows with only the chosen columns. The sources are positions in those rows.
    Cells { sides: Box<[Schema; 2]>, sources: Vec<Sources>, joined: Schema },
    /// Lines of text.
    Lines { coding: Coding, spans: Vec<Span> },
}

/// Neighbouring cells of a line that come from one side.
pub(super) struct Span {
    /// Where the left's row has them, and the right's.
    places: [Place; 2],
    /// The cells where neither row has them.
    nulls: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Nowhere,
    NextPart,
    Body,
}

impl Splicer {
    /// `sources` are positions in `sides`. Only if the join `may_lack_left` do the right's rows
    /// stand in for the left's.
    pub fn new(
        output: &TableOutput,
        sources: &[Sources],
        sides: &[Schema; 2],
        joiner: RowJoiner,
        may_lack_left: bool,
    ) -> Result<(Self, [Prepared; 2])> {
        if output.coding != Coding::Typed {
            return Self::of_lines(output, sources, may_lack_left);
        }
        if !output.options.columns.is_empty() {
            return Ok(Self::of_cells(output, sources));
        }
        let whole = |side: &Schema| {
            let columns = side.columns().iter().cloned().zip((0..).map(Some));
            Prepared { parts: Vec::new(), body: Projection::new(Coding::Typed, columns) }
        };
        Ok((Splicer::Whole(joiner.into()), sides.each_ref().map(whole)))
    }

    fn of_cells(output: &TableOutput, sources: &[Sources]) -> (Self, [Prepared; 2]) {
        let mut in_rows = vec![[None; 2]; sources.len()];
        let prepared = [0, 1].map(|side| {
            let given = (0..sources.len()).filter(|&at| sources[at][side].is_some());
            for (index, at) in given.clone().enumerate() {
                in_rows[at][side] = Some(index);
            }
            Prepared { parts: Vec::new(), body: output.projection(given, |at| sources[at][side]) }
        });
        let sides = Box::new(prepared.each_ref().map(|side| side.body.schema.clone()));
        (Splicer::Cells { sides, sources: in_rows, joined: output.schema.clone() }, prepared)
    }

    fn of_lines(
        output: &TableOutput,
        sources: &[Sources],
        may_lack_left: bool,
    ) -> Result<(Self, [Prepared; 2])> {
        let is_left = |at: usize| sources[at][0].is_some();
        let in_line: Vec<_> =
            (0..sources.len()).filter(|at| !output.partition.contains(at)).collect();
        let (mut spans, mut parts) = (Vec::new(), [Vec::new(), Vec::new()]);
        for columns in in_line.chunk_by(|&a, &b| is_left(a) == is_left(b)) {
            let of_side =
                |side: usize| output.projection(columns.iter().copied(), |at| sources[at][side]);
            let gives = if is_left(columns[0]) { [true, may_lack_left] } else { [false, true] };
            let mut places = [Place::Nowhere; 2];
            for side in (0..2).filter(|&side| gives[side]) {
                parts[side].push(of_side(side));
                places[side] = Place::NextPart;
            }
            spans.push(Span { places, nulls: of_side(1).nulls()? });
        }
        // A side's last span needs no length, so that a line which is one span is lent as it is.
        let prepared = [0, 1].map(|side| {
            if let Some(last) = spans.iter_mut().rfind(|it| it.places[side] == Place::NextPart) {
                last.places[side] = Place::Body;
            }
            let mut parts = std::mem::take(&mut parts[side]);
            let body = parts.pop().unwrap_or_else(|| output.projection(0..0, Some));
            Prepared { parts, body }
        });
        Ok((Splicer::Lines { coding: output.coding, spans }, prepared))
    }

    /// Appends the joined row. The cells of a missing side are null.
    #[inline(always)]
    pub fn append(
        &self,
        mut left: Option<&[u8]>,
        mut right: Option<&[u8]>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        match self {
            Splicer::Whole(joiner) => {
                joiner.append(
                    left.map(TableRow::from_bytes),
                    right.map(TableRow::from_bytes),
                    out,
                )?;
            }
            Splicer::Cells { sides, sources, joined } => {
                let rows = [left.map(TableRow::from_bytes), right.map(TableRow::from_bytes)];
                let mut row = joined.build_row(out);
                for source in sources {
                    let cell = |side: usize| Some(sides[side].cell(rows[side]?, source[side]?));
                    row.push(cell(0).or_else(|| cell(1)).and_then(|cell| cell.bytes));
                }
                row.finish();
            }
            Splicer::Lines { coding: Coding::Delimited(delimiters), spans } => {
                for (index, span) in spans.iter().enumerate() {
                    if index > 0 {
                        out.push(delimiters.separator);
                    }
                    out.extend_from_slice(span.take(&mut left, &mut right));
                }
            }
            Splicer::Lines { spans, .. } => {
                out.push(b'{');
                let mut has_members = false;
                for span in spans {
                    let members = members(span.take(&mut left, &mut right));
                    let has_more = !members.trim_ascii().is_empty();
                    out.extend((has_members && has_more).then_some(b','));
                    out.extend_from_slice(members);
                    has_members |= has_more;
                }
                out.push(b'}');
            }
        }
        Ok(())
    }
}

impl Span {
    /// Takes its cells off the front of both rows.
    #[inline(always)]
    fn take<'s, 'l: 's, 'r: 's>(
        &'s self,
        left: &mut Option<&'l [u8]>,
        right: &mut Option<&'r [u8]>,
    ) -> &'s [u8] {
        let (ours, theirs) = (self.places[0].take(left), self.places[1].take(right));
        ours.or(theirs).unwrap_or(&self.nulls)
    }
}

impl Place {
    #[inline(always)]
    fn take<'a>(self, row: &mut Option<&'a [u8]>) -> Option<&'a [u8]> {
        match self {
            Place::Nowhere => None,
            Place::NextPart => take_part(None, row.as_mut()?).flatten(),
            Place::Body => *row,
        }
    }
}

/// What stands between the braces of a JSON object.
#[inline]
fn members(object: &[u8]) -> &[u8] {
    match object.trim_ascii() {
        [_, members @ .., _] => members,
        _ => &[],
    }
}
