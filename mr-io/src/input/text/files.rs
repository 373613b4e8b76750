//! What every format of text shares: settings, splits, batches and places.

use std::borrow::Cow;
use std::sync::Arc;

use encoding_rs::Encoding;

use super::framing::Framing;
use super::line_numbers::LineNumbers;
use super::{TextBatch, TextReader, returns};
use crate::codec::MIN_WINDOW;
use crate::input::bytes::Bytes;
use crate::input::content::{encoding_for, is_sequential};
use crate::input::{Located, Paths, ReadLimits, Source, Split};
use crate::{Error, ErrorKind, Place, Result};

/// Where a split starts and ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cut {
    Anywhere,
    /// Only that of a plain file can.
    BetweenRecords,
}

/// Settings for any format of text, as a command line collects them.
///
/// A format's `options` method takes those that are set, and ignores those it has no use for.
#[derive(Clone, Debug, Default)]
pub struct TextOptions {
    /// What stands between fields.
    pub separator: Option<String>,
    /// The label of the encoding, such as `gbk` or `windows-1252`.
    pub encoding: Option<String>,
    /// Reads directories inside directories too.
    pub recursive: bool,
    /// Makes [`RowInput`](crate::input::RowInput) take double quotes as ordinary text.
    pub literal_quotes: bool,
}

/// Files of text, and how to cut them into records.
#[derive(Clone, Debug)]
pub struct TextFiles {
    pub paths: Paths,
    pub options: TextOptions,
    pub framing: Framing,
    /// Takes the bytes as they are stored, whatever they are.
    pub raw: bool,
    pub records_per_task: Option<u64>,
    line_numbers: LineNumbers,
}

/// What the start of a file shows.
#[cfg(feature = "table")]
pub enum Sample {
    Parquet,
    /// Its first bytes, decompressed and in UTF-8.
    Text(Vec<u8>),
}

pub fn misconfigured(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Config, message.into())
}

impl TextFiles {
    pub fn new(paths: Paths) -> Self {
        TextFiles {
            paths,
            options: TextOptions::default(),
            framing: Framing::Lines,
            raw: false,
            records_per_task: None,
            line_numbers: LineNumbers::default(),
        }
    }

    pub fn apply(&mut self, options: &TextOptions) {
        if let Some(separator) = &options.separator {
            self.set_separator(separator.clone());
        }
        let ours = &mut self.options;
        ours.encoding = options.encoding.clone().or(ours.encoding.take());
        ours.recursive |= options.recursive;
        ours.literal_quotes |= options.literal_quotes;
    }

    pub fn set_separator(&mut self, separator: String) {
        #[cfg(feature = "csv")]
        if let Framing::Csv { separator: byte } = &mut self.framing {
            *byte = separator.bytes().next().unwrap_or_default();
        }
        self.options.separator = Some(separator);
    }

    #[inline]
    pub fn separator(&self) -> &str {
        self.options.separator.as_deref().unwrap_or("\t")
    }

    /// What to decode from where there is no BOM.
    fn encoding(&self) -> Result<Option<&'static Encoding>> {
        self.options.encoding.as_deref().map(encoding_for).transpose()
    }

    /// Refuses settings that cannot work.
    pub fn validate(&self) -> Result<()> {
        if self.encoding()?.is_some() && self.raw {
            return Err(misconfigured("raw bytes cannot be given an encoding"));
        }
        if self.separator().is_empty() || self.separator().contains(['\n', '\r']) {
            return Err(misconfigured("the separator cannot be empty or hold a line break"));
        }
        if self.framing.terminator_length() == 0 {
            return Err(misconfigured("the record delimiter cannot be empty"));
        }
        if self.records_per_task == Some(0) {
            return Err(misconfigured("a task needs at least one line"));
        }
        Ok(())
    }

    pub fn sources(&self) -> Result<Vec<Arc<Source>>> {
        self.validate()?;
        self.line_numbers.clear();
        if self.options.recursive {
            return self.paths.clone().recursive(true).list();
        }
        self.paths.list()
    }

    pub fn splits(&self, source: &Arc<Source>, split_size: u64) -> Result<Vec<Split>> {
        if let Some(records) = self.records_per_task {
            return self.splits_by_count(source, records);
        }
        if self.is_sequential(source) || !self.framing.is_splittable() {
            return Ok(vec![Split::whole(source)]);
        }
        let splits = Split::cut(source, split_size);
        // A file of one split is not opened here: `open` looks into it, in parallel with others.
        if splits.len() > 1 && !self.is_plain(source)? {
            return Ok(vec![Split::whole(source)]);
        }
        Ok(splits)
    }

    fn splits_by_count(&self, source: &Arc<Source>, records: u64) -> Result<Vec<Split>> {
        if self.is_sequential(source) || !self.is_plain(source)? {
            let message = "lines_per_task needs an uncompressed UTF-8 file";
            return Err(source.error(ErrorKind::Config, message));
        }
        let mut splits = Vec::new();
        let mut cut = |start, end| {
            splits.push(Split { own_task: true, ..Split::new(source, start, end - start) });
        };
        let mut start = 0;
        let mut count = 0;
        super::terminators::for_each(source, &self.framing, |boundary| {
            count += 1;
            if count % records == 0 {
                cut(start, boundary);
                start = boundary;
            }
        })?;
        if source.size() > 0 {
            cut(start, source.size());
        }
        Ok(splits)
    }

    fn is_sequential(&self, source: &Source) -> bool {
        if self.raw { source.is_stream() } else { is_sequential(source) }
    }

    /// Whether a file's records can be read from any offset in it.
    pub fn is_plain(&self, source: &Arc<Source>) -> Result<bool> {
        let bytes = self.text_of(source, MIN_WINDOW)?;
        Ok(source.size() == 0
            || bytes.is_plain_file()
                && (!matches!(self.framing, Framing::LineFeeds) || returns::has_line_feed(bytes)?))
    }

    /// Opens a source at its start. A decompressor may hold `window` bytes.
    fn text_of(&self, source: &Arc<Source>, window: usize) -> Result<Bytes> {
        self.decoded(Bytes::open(source, 0)?, window)
    }

    fn decoded(&self, bytes: Bytes, window: usize) -> Result<Bytes> {
        if self.raw {
            return Ok(bytes);
        }
        let expects_nul = self.separator().contains('\0')
            || matches!(&self.framing, Framing::Delimiter(finder) if finder.needle().contains(&0));
        bytes.decompress(window)?.into_text(self.encoding()?, expects_nul)
    }

    /// Looks at the start of a source, to tell what table it holds.
    #[cfg(feature = "table")]
    pub fn sample(&self, source: &Arc<Source>, limits: ReadLimits) -> Result<Sample> {
        let mut bytes = Bytes::open(source, 0)?;
        if bytes.format()? == Some(crate::input::signature::PARQUET) {
            return Ok(Sample::Parquet);
        }
        let mut text = self.decoded(bytes, limits.max_window())?;
        Ok(Sample::Text(text.peek(super::PEEK)?.to_vec()))
    }

    /// Where a record starts among the `length` bytes from `offset` on, in a plain file that may
    /// have a `separator` of its own.
    ///
    /// In CSV it is a guess, which is wrong only inside a quoted cell of about that length. The
    /// text before it then ends in a bad record.
    #[cfg(feature = "table")]
    pub fn record_start_near(
        &self,
        source: &Arc<Source>,
        offset: u64,
        length: usize,
        separator: Option<u8>,
    ) -> Result<Option<u64>> {
        let mut bytes = vec![0; source.size().saturating_sub(offset).min(length as u64) as usize];
        source.open()?.read_exact_at(&mut bytes, offset)?;
        Ok(self.framing_with(separator).last_certain_end(&bytes).map(|end| offset + end as u64))
    }

    pub fn open(&self, split: &Split, limits: ReadLimits) -> Result<TextReader> {
        let cut = self.records_per_task.map_or(Cut::Anywhere, |_| Cut::BetweenRecords);
        self.open_as(split, limits, cut)
    }

    pub fn open_as(&self, split: &Split, limits: ReadLimits, cut: Cut) -> Result<TextReader> {
        let is_exact = cut == Cut::BetweenRecords;
        // Only a plain file is cut.
        let is_whole = split.start == 0 && split.length == split.source.size() && !is_exact;
        let mut bytes = match is_whole {
            true => self.text_of(&split.source, limits.max_window())?,
            false => Bytes::open(&split.source, split.start)?,
        };
        if is_whole && matches!(self.framing, Framing::LineFeeds) {
            bytes = returns::end_lines_unless_line_feed(bytes, limits)?;
        }
        if is_exact {
            bytes.limit(split.length);
        }
        let mut reader = TextReader::new(bytes, split.start, self.raw, limits);
        if !is_exact {
            reader.keep_to(split, &self.framing)?;
        }
        Ok(reader)
    }

    pub fn fill(&self, reader: &mut TextReader, batch: &mut TextBatch) -> Result<bool> {
        reader.fill(&self.framing_with(reader.separator), batch)
    }

    /// The framing of a file that may have a `separator` of its own.
    fn framing_with(&self, separator: Option<u8>) -> Cow<'_, Framing> {
        match (&self.framing, separator) {
            #[cfg(feature = "csv")]
            (Framing::Csv { .. }, Some(separator)) => Cow::Owned(Framing::Csv { separator }),
            (framing, _) => Cow::Borrowed(framing),
        }
    }

    pub fn locate(&self, split: &Split, batch: &TextBatch, offset: u64) -> Result<Located> {
        let start = batch.position_of(offset);
        let line = self.line_numbers.line(&split.source, &self.framing, batch, start)?;
        let end = self.framing_with(batch.separator).end(batch.bytes(), start).text;
        let place = Place::Line(split.source.path().to_owned(), line);
        Ok(Located { place, text: batch.bytes()[start..end].to_vec() })
    }
}

/// The builder methods of a format whose [`TextFiles`] are at `self.$files`.
macro_rules! text_settings {
    ($($files:tt).+) => {
        /// Takes the settings that `options` sets.
        #[must_use]
        pub fn options(mut self, options: impl std::borrow::Borrow<$crate::input::TextOptions>) -> Self {
            self.$($files).+.apply(options.borrow());
            self
        }

        /// Decodes from this encoding, such as `gbk`, where a file has no BOM.
        #[must_use]
        pub fn encoding(mut self, label: impl Into<String>) -> Self {
            self.$($files).+.options.encoding = Some(label.into());
            self
        }

        /// Reads directories inside directories too.
        #[must_use]
        pub fn recursive(mut self, recursive: bool) -> Self {
            self.$($files).+.options.recursive = recursive;
            self
        }
    };
}

/// All of `InputFormat` but the record and `parse`, for a format with `self.files`.
macro_rules! read_as_text {
    () => {
        type Reader = $crate::input::TextReader;
        type Batch = $crate::input::TextBatch;

        fn sources(&self) -> $crate::Result<Vec<std::sync::Arc<$crate::input::Source>>> {
            self.files.sources()
        }

        fn splits(
            &self,
            source: &std::sync::Arc<$crate::input::Source>,
            split_size: u64,
        ) -> $crate::Result<Vec<$crate::input::Split>> {
            self.files.splits(source, split_size)
        }

        fn open(
            &self,
            split: &$crate::input::Split,
            limits: $crate::input::ReadLimits,
        ) -> $crate::Result<Self::Reader> {
            self.files.open(split, limits)
        }

        fn fill(&self, reader: &mut Self::Reader, batch: &mut Self::Batch) -> $crate::Result<bool> {
            self.files.fill(reader, batch)
        }

        fn locate(
            &self,
            split: &$crate::input::Split,
            batch: &Self::Batch,
            offset: u64,
        ) -> $crate::Result<$crate::input::Located> {
            self.files.locate(split, batch, offset)
        }
    };
}

pub(crate) use {read_as_text, text_settings};
