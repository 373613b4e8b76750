//! What tables of CSV, TSV and JSON Lines share: their files, and a first look into them.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use mr_io::input::{Paths, ReadLimits, Source, Split, TextBatch, TextOptions, TextReader};
use mr_io::internal::rows::Dialect;
use mr_io::internal::text::{Cut, Framing, TextFiles, misconfigured};
use mr_io::{Result, hive};

use super::headers::{self, Header, HeaderReader};
use super::{TableInputOptions, json};
use crate::table::field::Field;
use crate::table::format::Delimiters;
use crate::table::names::{ColumnNames, folded, numbered};
use crate::table::{Cell, Column, Schema, TableFormat, Type};

pub struct TextTable {
    pub files: TextFiles,
    pub sources: Vec<Arc<Source>>,
    /// Those of the first file. `None` for JSON Lines.
    pub delimiters: Option<Delimiters>,
    /// The columns that directories give.
    pub directories: Vec<String>,
    pub headers: HashMap<PathBuf, Arc<Header>>,
    pub has_header: bool,
    pub skips_empty_rows: bool,
    limits: ReadLimits,
}

/// Where a table's columns are in one file.
pub struct FileLayout {
    pub header: Option<Arc<Header>>,
    pub spellings: Arc<ColumnNames>,
    /// For each column, its position in the header.
    pub positions: Vec<Option<usize>>,
    /// For each column, the value that a directory gives it, which may be null.
    constants: Vec<Option<Option<Vec<u8>>>>,
}

impl FileLayout {
    /// A row has at least its separators or its braces, and its line break.
    pub fn shortest_row(&self) -> usize {
        self.header.as_ref().map_or(3, |header| header.names.len().max(1))
    }

    pub fn skipped_lines(&self) -> u64 {
        self.header.as_ref().map_or(0, |header| header.head.skipped_lines)
    }

    /// The bytes that directories add to each row.
    pub fn constants_len(&self) -> usize {
        self.constants.iter().flatten().flatten().map(Vec::len).sum()
    }

    /// The field of a column that the row does not hold.
    #[inline]
    pub fn absent(&self, column: usize) -> Field<'_> {
        let cell =
            |value| Field::Typed(Cell { ty: &Type::Untyped, bytes: Option::as_deref(value) });
        self.constants[column].as_ref().map_or(Field::Missing, cell)
    }
}

/// What reads text with these `options`, as lines.
pub fn text_files(options: &TextOptions) -> Result<TextFiles> {
    let mut files = TextFiles::new(Paths::default());
    files.apply(options);
    files.validate()?;
    Ok(files)
}

impl TextTable {
    pub fn new(
        sources: Vec<Arc<Source>>,
        format: TableFormat,
        directories: Vec<String>,
        options: &TableInputOptions,
    ) -> Result<Self> {
        let mut files = text_files(&options.text)?;
        let mut delimiters = Delimiters::of(format);
        if let Some(Delimiters { separator, quotes, .. }) = &mut delimiters {
            *quotes = !options.text.literal_quotes;
            *separator = match options.text.separator.as_deref().map(str::as_bytes) {
                None => *separator,
                Some(&[byte]) if byte != b'"' => byte,
                _ => {
                    return Err(misconfigured("the separator is one ASCII character, not a quote"));
                }
            };
            if *quotes {
                files.framing = Framing::Csv { separator: *separator };
            }
            files.set_separator(char::from(*separator).into());
        }
        Ok(TextTable {
            files,
            sources,
            delimiters,
            directories,
            headers: HashMap::new(),
            has_header: options.has_header != Some(false),
            skips_empty_rows: options.skip_empty_rows,
            limits: options.limits(),
        })
    }

    /// Reads the headers, or the first lines of JSON.
    pub fn read_columns(
        &mut self,
        options: &TableInputOptions,
    ) -> Result<(Vec<Column>, ColumnNames)> {
        let is_directory = |key: &&str| self.directories.iter().any(|it| folded(it) == folded(key));
        let keys = options.expected.iter().map(String::as_str).filter(|key| !is_directory(key));
        let keys: Vec<_> = keys.collect();
        let ((mut names, spellings), ty) = match self.delimiters {
            Some(_) => (self.read_headers(keys, options)?, Type::Untyped),
            None => (json::first_names(self, &keys)?, Type::Json),
        };
        super::add_names(&mut names, &self.directories);
        Ok((names.into_iter().map(|name| self.column(name, &ty)).collect(), spellings))
    }

    fn read_headers(
        &mut self,
        keys: Vec<&str>,
        options: &TableInputOptions,
    ) -> Result<(Vec<String>, ColumnNames)> {
        let (files, dialect, limits) = (&self.files, self.dialect(), self.limits);
        let has_header = options.has_header;
        let is_separator_stated = options.text.separator.is_some();
        let reader = HeaderReader { files, dialect, limits, keys, has_header, is_separator_stated };
        // Consecutive files mostly have one header, which they then share.
        let (mut distinct, mut by_path) = (Vec::<(_, Arc<Header>)>::new(), HashMap::new());
        for source in &self.sources {
            let Some(header) = reader.read(source)? else { continue };
            if distinct.last().is_none_or(|(_, last)| **last != header) {
                distinct.push((source, Arc::new(header)));
            }
            by_path.insert(source.path().to_owned(), Arc::clone(&distinct[distinct.len() - 1].1));
        }
        self.headers = by_path;
        if let Some((_, first)) = distinct.first() {
            self.delimiters = self.delimiters_of(first);
        }
        headers::unite(&distinct)
    }

    /// Those of the file that has this `header`.
    pub fn delimiters_of(&self, Header { head, .. }: &Header) -> Option<Delimiters> {
        let separator = head.separator.unwrap_or(self.files.separator().as_bytes()[0]);
        Some(Delimiters { separator, is_padded: head.is_padded(), ..self.delimiters? })
    }

    /// How a file of CSV or TSV is cut, unless it has a separator of its own.
    pub fn dialect(&self) -> Dialect<'_> {
        match self.files.framing {
            Framing::Csv { separator } => Dialect::Csv { separator },
            _ => Dialect::Separated { separator: self.files.separator(), quotes: false },
        }
    }

    /// The separator of a file that has one of its own.
    pub fn own_separator(&self, source: &Source) -> Option<u8> {
        self.headers.get(source.path()).and_then(|it| it.head.separator)
    }

    pub fn open_split(&self, split: &Split, limits: ReadLimits, cut: Cut) -> Result<TextReader> {
        Ok(self.files.open_as(split, limits, cut)?.separated_by(self.own_separator(&split.source)))
    }

    /// A column of type `ty`, unless directories give it.
    pub fn column(&self, name: String, ty: &Type) -> Column {
        let ty = if self.directories.contains(&name) { &Type::Untyped } else { ty };
        Column::new(name, ty.clone())
    }

    /// Gives `look` one batch of `source` after another while it returns `true`.
    pub fn look_into(
        &self,
        source: &Arc<Source>,
        mut look: impl FnMut(&Split, &TextBatch) -> Result<bool>,
    ) -> Result<()> {
        let (split, mut batch) = (Split::whole(source), TextBatch::default());
        let mut reader = self.open_split(&split, self.limits, Cut::Anywhere)?;
        while self.files.fill(&mut reader, &mut batch)? && look(&split, &batch)? {}
        Ok(())
    }

    pub fn layout(
        &self,
        source: &Source,
        schema: &Schema,
        spellings: &Arc<ColumnNames>,
    ) -> FileLayout {
        let header = self.headers.get(source.path()).cloned();
        let names = header.iter().flat_map(|it| it.names()).map(|it| spellings.column_name(it));
        let positions: HashMap<_, usize> = numbered(names).zip(0..).collect();
        let mut values: HashMap<_, _> = hive::columns(source.path()).into_iter().collect();
        values.retain(|name, _| self.directories.contains(name));
        FileLayout {
            positions: numbered(schema.names()).map(|it| positions.get(&it).copied()).collect(),
            constants: schema.names().map(|name| values.remove(name)).collect(),
            spellings: Arc::clone(spellings),
            header,
        }
    }
}
