//! Delimited text as structs.

mod cells;
#[cfg(feature = "csv")]
mod csv;
mod directories;
mod find_header;
#[cfg(feature = "table")]
mod grid;
mod header;
mod header_line;
mod parse;
mod plain;
mod struct_header;

use std::marker::PhantomData;
use std::sync::Arc;

pub use self::cells::Dialect;
#[cfg(feature = "csv")]
pub use self::csv::CsvInput;
use self::directories::Directories;
#[cfg(feature = "csv")]
pub use self::header_line::HeaderBytes;
use self::parse::FileHead;
pub use self::parse::RowBatch;
use self::struct_header::Fields;
#[cfg(feature = "table")]
pub use self::{
    cells::{Cells, MAX_COLUMNS, is_blank},
    find_header::{Head, MAX_STRAY_ROWS, Naming, Wanted, find as find_header},
    grid::{Grid, GridRow},
    header_line::{HeaderLine, swallowed_rows},
    parse::{SEPARATORS, advise_separator, wrong_count},
};
use super::text::{TextFiles, misconfigured, text_settings};
use super::{InputFormat, Located, Paths, ReadLimits, Source, Split, TextReader};
use crate::{Result, Row};
#[cfg(feature = "table")]
pub use header::names;

/// Lines of delimited text, each read as an `R`, which derives `Row`.
///
/// Fields are separated by tabs and stand in the struct's order, unless a file has a header: a row
/// that names every field, in any letter case and order, among any other columns. One that names
/// only some is an error, and [`header`](Self::header) states what cannot be told. Blank rows are
/// skipped, and so are titles and comments above a header. A header also tells its file's separator.
/// A field in double quotes is read as a spreadsheet means it, but must end on its line.
///
/// A field that a file lacks may come from a [Hive directory](crate::hive) in its path.
///
/// Lines, encodings and compression are as for [`TextInput`](super::TextInput).
pub struct RowInput<R> {
    files: TextFiles,
    blank_separated: bool,
    /// Whether each file has a header, if the caller has said.
    has_header: Option<bool>,
    row: PhantomData<fn() -> R>,
}

impl<R> Clone for RowInput<R> {
    fn clone(&self) -> Self {
        RowInput { files: self.files.clone(), ..*self }
    }
}

impl<R> RowInput<R> {
    /// Reads these files.
    pub fn new(paths: impl Into<Paths>) -> Self
    where
        R: Row,
    {
        let files = TextFiles::new(paths.into());
        RowInput { files, blank_separated: false, has_header: None, row: PhantomData }
    }

    text_settings!(files);

    /// Separates fields by this character or string.
    #[must_use]
    pub fn separator(mut self, separator: impl Into<String>) -> Self {
        self.files.set_separator(separator.into());
        self
    }

    /// Separates fields by runs of spaces and tabs, unless a separator is given.
    #[must_use]
    pub fn blank_separated(mut self) -> Self {
        self.blank_separated = true;
        self
    }

    /// Takes double quotes as ordinary text.
    #[must_use]
    pub fn literal_quotes(mut self) -> Self {
        self.files.options.literal_quotes = true;
        self
    }

    /// States whether each file has a header.
    ///
    /// With `true`, a header that has other names than the fields is skipped, and the columns are
    /// taken in the struct's order. With `false`, every row is data.
    #[must_use]
    pub fn header(mut self, has_header: bool) -> Self {
        self.has_header = Some(has_header);
        self
    }

    fn dialect(&self) -> Dialect<'_> {
        #[cfg(feature = "csv")]
        if let super::text::Framing::Csv { separator } = self.files.framing {
            return Dialect::Csv { separator };
        }
        if self.blank_separated && self.files.options.separator.is_none() {
            return Dialect::Blanks;
        }
        let quotes = !self.files.options.literal_quotes;
        Dialect::Separated { separator: self.files.separator(), quotes }
    }
}

/// The position in one split of rows.
pub struct RowReader {
    text: TextReader,
    directories: Option<Arc<Directories>>,
    head: Arc<FileHead>,
}

impl<R: Row> InputFormat for RowInput<R> {
    type Record<'a> = R::At<'a>;
    type Reader = RowReader;
    type Batch = RowBatch;

    fn sources(&self) -> Result<Vec<Arc<Source>>> {
        if self.files.separator().contains('"') {
            return Err(misconfigured("the separator cannot hold a double quote"));
        }
        self.files.sources()
    }

    fn splits(&self, source: &Arc<Source>, split_size: u64) -> Result<Vec<Split>> {
        self.files.splits(source, split_size)
    }

    fn open(&self, split: &Split, limits: ReadLimits) -> Result<RowReader> {
        let directories = Directories::of::<R>(&split.source)?;
        let fields = Fields::<R>::new(directories.as_deref(), self.has_header == Some(true));
        let find =
            |text: &mut _| fields.read_head(&self.files, self.dialect(), split, text, limits);
        let mut text = self.files.open(split, limits)?;
        let head = match split.start {
            _ if self.has_header == Some(false) => FileHead::default(),
            0 => find(&mut text)?,
            _ => find(&mut self.files.open(&Split::whole(&split.source), limits)?)?,
        };
        Ok(RowReader {
            text: text.separated_by(head.head.separator),
            directories,
            head: head.into(),
        })
    }

    fn skipped_lines(&self, reader: &RowReader) -> u64 {
        reader.head.head.skipped_lines
    }

    fn fill(&self, reader: &mut RowReader, batch: &mut RowBatch) -> Result<bool> {
        batch.directories.clone_from(&reader.directories);
        batch.head.clone_from(&reader.head);
        self.files.fill(&mut reader.text, &mut batch.text)
    }

    #[inline]
    fn parse<'a>(
        &'a self,
        batch: &'a mut RowBatch,
        visit: impl FnMut(u64, Result<R::At<'a>>) -> Result<()>,
    ) -> Result<()> {
        parse::rows::<R>(self.dialect(), self.has_header != Some(false), batch, visit)
    }

    fn locate(&self, split: &Split, batch: &RowBatch, offset: u64) -> Result<Located> {
        self.files.locate(split, &batch.text, offset)
    }
}
