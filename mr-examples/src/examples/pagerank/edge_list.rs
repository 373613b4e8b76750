//! An input format of one's own: a graph as lines of two names, with comments and maybe a header.

use std::borrow::Cow;
use std::sync::Arc;

use mr_core::input::{
    Located, Paths, ReadLimits, Source, Split, TextBatch, TextInput, TextOptions, TextReader,
    unquote,
};
use mr_core::{Audience, Error, ErrorKind, InputFormat, Result};

/// Any other first row is an edge. Letter case, `_`, and `node` or `id` at the end do not count.
const HEADERS: [[&str; 2]; 6] = [
    ["from", "to"],
    ["source", "target"],
    ["source", "destination"],
    ["source", "dest"],
    ["src", "dst"],
    ["src", "dest"],
];

const BLANKS: [char; 2] = [' ', '\t'];

/// Gives each edge as `[from, to]`.
pub struct EdgeInput {
    lines: TextInput,
    options: TextOptions,
}

/// What a file's first row says of the others.
#[derive(Clone, Copy)]
pub struct Layout {
    /// The header's offset.
    header: Option<u64>,
    columns: [usize; 2],
    width: usize,
}

const NO_HEADER: Layout = Layout { header: None, columns: [0, 1], width: 2 };

impl EdgeInput {
    pub fn new(paths: Paths, options: TextOptions) -> Self {
        EdgeInput { lines: TextInput::new(paths).options(options.clone()), options }
    }

    /// Replaces `cells` with those of `line`. A comment or a blank row has none.
    fn cut<'a>(&self, line: &'a str, cells: &mut Vec<Cow<'a, str>>) -> Result<()> {
        let separator = self.options.separator.as_deref();
        let is_padding =
            |c: char| BLANKS.contains(&c) && separator.is_none_or(|it| !it.starts_with(c));
        let split = |text: &'a str| {
            let at_blank = || {
                let at = text.bytes().position(|byte| BLANKS.contains(&byte.into()))?;
                Some((&text[..at], &text[at + 1..]))
            };
            let halves = separator.map_or_else(at_blank, |it| text.split_once(it));
            halves.map_or((text, None), |(cell, rest)| (cell, Some(rest)))
        };
        cells.clear();
        let mut rest = Some(line);
        while let Some(text) = rest.map(|text| text.trim_start_matches(is_padding)) {
            let is_comment =
                text.strip_prefix('#').is_some_and(|it| it.is_empty() || it.starts_with(BLANKS));
            // Between separators, a name may hold blanks, so only a whole line is a comment.
            if is_comment && (cells.is_empty() || separator.is_none())
                || text.is_empty() && separator.is_none()
            {
                break;
            }
            let (plain, after_plain) = split(text);
            let mut cell = Cow::Borrowed(plain.trim_end_matches(BLANKS));
            rest = after_plain;
            if let Some(inside) = text.strip_prefix('"').filter(|_| !self.options.literal_quotes) {
                let (quoted, after) = unquote(inside).ok_or_else(unclosed_quote)?;
                // The quotes of `"Best"pears` are part of the name.
                if let (padding, after_quoted) = split(after)
                    && padding.trim().is_empty()
                {
                    (cell, rest) = (quoted, after_quoted);
                }
            }
            cells.push(cell);
        }
        if cells.iter().all(|cell| cell.is_empty()) {
            cells.clear();
        }
        Ok(())
    }

    /// Looks at the first row of `batch` that is a header or an edge, if there is one.
    fn find_layout(&self, batch: &mut TextBatch) -> Result<Option<Layout>> {
        let (mut found, mut cells) = (None, Vec::new());
        self.lines.parse(batch, |offset, line| {
            if found.is_none() && line.and_then(|line| self.cut(line, &mut cells)).is_ok() {
                found = Layout::of_header(&cells, offset)
                    .or_else(|| NO_HEADER.fits(&cells).then_some(NO_HEADER));
            }
            Ok(())
        })?;
        Ok(found)
    }
}

#[cold]
fn unclosed_quote() -> Error {
    Error::new(ErrorKind::BadRecord, "a quote is not closed on its line")
        .advise(Audience::Command, "read quotes as part of a name with --literal-quotes")
}

/// Not a bad record: setting it aside would misread every edge below it.
#[cold]
fn moved_columns() -> Error {
    Error::new(ErrorKind::Corrupt, "this header orders the columns differently from the first")
        .advise(Audience::All, "give each list as a file of its own")
}

/// Quick enough for every row.
#[inline]
fn may_be_header(cells: &[Cow<str>]) -> bool {
    let starts = |cell: &str, name: &str| {
        cell.as_bytes()
            .first_chunk::<3>()
            .is_some_and(|it| it.eq_ignore_ascii_case(&name.as_bytes()[..3]))
    };
    cells.iter().any(|cell| HEADERS.iter().any(|[from, _]| starts(cell, from)))
}

impl Layout {
    fn of_header(cells: &[Cow<str>], offset: u64) -> Option<Layout> {
        let column = |name: &str| {
            cells.iter().position(|cell| {
                let cell = cell.to_lowercase().replace([' ', '_', '-'], "");
                cell.strip_prefix(name)
                    .is_some_and(|end| ["", "id", "node", "nodeid"].contains(&end))
            })
        };
        let columns = HEADERS.iter().find_map(|[from, to]| Some([column(from)?, column(to)?]))?;
        let width = cells.iter().rposition(|cell| !cell.is_empty())? + 1;
        Some(Layout { header: Some(offset), columns, width })
    }

    /// Spreadsheets pad rows with empty cells.
    fn fits(&self, cells: &[Cow<str>]) -> bool {
        cells.get(self.width..).is_some_and(|padding| padding.iter().all(|cell| cell.is_empty()))
            && self.columns.iter().all(|&column| !cells[column].is_empty())
    }

    #[cold]
    fn misfit(&self, cells: &[Cow<str>]) -> Error {
        let found = cells.iter().filter(|cell| !cell.is_empty()).count();
        let error = Error::new(
            ErrorKind::BadRecord,
            format!("expected {} fields, found {found}", self.width),
        );
        match cells.len() {
            1 => error.advise(Audience::Command, "name what stands between them with --separator"),
            len if len > self.width && self.header.is_none() => error
                .advise(Audience::All, "put a name that holds blanks in double quotes")
                .advise(Audience::All, "start the file with a header such as `from to weight`"),
            _ => error,
        }
    }
}

impl InputFormat for EdgeInput {
    type Record<'a> = [Cow<'a, str>; 2];
    /// The layout is known once the file's first row has been seen.
    type Reader = (TextReader, Option<Layout>);
    type Batch = (TextBatch, Option<Layout>);

    fn sources(&self) -> Result<Vec<Arc<Source>>> {
        self.lines.sources()
    }

    fn splits(&self, source: &Arc<Source>, split_size: u64) -> Result<Vec<Split>> {
        self.lines.splits(source, split_size)
    }

    fn open(&self, split: &Split, limits: ReadLimits) -> Result<Self::Reader> {
        let mut layout = None;
        if split.start > 0 {
            let (mut whole, mut batch) =
                (self.open(&Split::whole(&split.source), limits)?, Default::default());
            while layout.is_none() && self.fill(&mut whole, &mut batch)? {
                layout = whole.1;
            }
        }
        Ok((self.lines.open(split, limits)?, layout))
    }

    fn fill(&self, (reader, layout): &mut Self::Reader, batch: &mut Self::Batch) -> Result<bool> {
        let is_filled = self.lines.fill(reader, &mut batch.0)?;
        if is_filled && layout.is_none() {
            *layout = self.find_layout(&mut batch.0)?;
        }
        batch.1 = *layout;
        Ok(is_filled)
    }

    fn parse<'a>(
        &'a self,
        (batch, layout): &'a mut Self::Batch,
        mut visit: impl FnMut(u64, Result<Self::Record<'a>>) -> Result<()>,
    ) -> Result<()> {
        let mut cells = Vec::new();
        self.lines.parse(batch, |offset, line| {
            if let Err(error) = line.and_then(|line| self.cut(line, &mut cells)) {
                return visit(offset, Err(error));
            }
            let layout = match *layout {
                _ if cells.is_empty() => return Ok(()),
                Some(layout) if Some(offset) == layout.header => return Ok(()),
                Some(layout) if Some(offset) > layout.header => layout,
                _ => NO_HEADER,
            };
            if layout.header.is_some() && may_be_header(&cells) {
                match Layout::of_header(&cells, offset) {
                    // Files that `cat` joined repeat their header.
                    Some(again) if again.columns == layout.columns => return Ok(()),
                    Some(_) => return visit(offset, Err(moved_columns())),
                    None => {}
                }
            }
            match layout.fits(&cells) {
                true => visit(
                    offset,
                    Ok(layout.columns.map(|column| std::mem::take(&mut cells[column]))),
                ),
                false => visit(offset, Err(layout.misfit(&cells))),
            }
        })
    }

    fn locate(&self, split: &Split, batch: &Self::Batch, offset: u64) -> Result<Located> {
        self.lines.locate(split, &batch.0, offset)
    }
}
