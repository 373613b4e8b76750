//! The last stage's mapper: writes each document, or its line of `_removed`.

use mr_core::cli::TableWriter;
use mr_core::input::KeyedRow;
use mr_core::output::TextOutput;
use mr_core::{BoxError, Emitter, Mapper, NamedOutput, Result};

use super::documents::{Document, Documents, Numbering};
use super::lookup::{Cursor, SortedLinks};

type Out<'e> = Emitter<'e, (), &'static [u8]>;

/// The file `_removed`, of JSON Lines.
pub struct RemovedList<'a> {
    output: NamedOutput<String, ()>,
    numbering: &'a Numbering,
    /// The inputs' paths, as strings of JSON.
    files: Vec<String>,
}

impl<'a> RemovedList<'a> {
    pub fn new(numbering: &'a Numbering) -> Result<Self> {
        let paths = numbering.sources.iter().map(|source| source.path().to_string_lossy());
        let files = paths.map(|path| serde_json::Value::from(path).to_string()).collect();
        Ok(RemovedList { output: NamedOutput::one_file("_removed", TextOutput)?, numbering, files })
    }

    fn emit(&self, removed: Document, kept: Document, out: &mut Out<'_>) {
        let unit = if self.numbering.has_rows { "row" } else { "line" };
        let [(file, at), (kept_file, kept_at)] = [removed, kept].map(|it| self.numbering.place(it));
        let (file, kept_file) = (&self.files[file], &self.files[kept_file]);
        let line = format!(
            r#"{{"file":{file},"{unit}":{at},"kept_file":{kept_file},"kept_{unit}":{kept_at}}}"#
        );
        out.emit_to(&self.output, line, ());
    }
}

pub struct Filter<'a> {
    removals: &'a SortedLinks<'a>,
    /// Placed at the task's first document.
    cursor: Option<Cursor<'a>>,
    writer: &'a TableWriter<'a>,
    list: &'a RemovedList<'a>,
    kept: u64,
    removed: u64,
}

impl<'a> Filter<'a> {
    pub fn new(removals: &'a SortedLinks, writer: &'a TableWriter, list: &'a RemovedList) -> Self {
        Filter { removals, cursor: None, writer, list, kept: 0, removed: 0 }
    }
}

impl Mapper<Documents<'_>> for Filter<'_> {
    type Key = ();
    type Value = &'static [u8];

    fn map(
        &mut self,
        (document, row): (Document, KeyedRow<'_, 1>),
        out: &mut Out<'_>,
    ) -> Result<(), BoxError> {
        let cursor = match &mut self.cursor {
            Some(cursor) => cursor,
            None => self.cursor.insert(self.removals.cursor(document)?),
        };
        if let Some(kept) = cursor.get(document)? {
            self.list.emit(document, kept, out);
            self.removed += 1;
        } else {
            self.writer.emit(row.bytes, out);
            self.kept += 1;
        }
        Ok(())
    }

    fn cleanup(self, out: &mut Out<'_>) -> Result<(), BoxError> {
        out.create(&self.list.output);
        out.count("documents kept", self.kept);
        out.count("documents removed", self.removed);
        Ok(())
    }
}
