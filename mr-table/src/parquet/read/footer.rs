//! A file's footer: its schema, and where the metadata of each row group lies.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use mr_io::Result;
use mr_io::input::{Source, SourceReader};
use parquet::basic::{CompressionCodec, Encoding};
use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetStatisticsPolicy,
};
use parquet::schema::types::SchemaDescriptor;

use super::footer_bytes::FooterBytes;
use super::range_index::RowIds;
use super::text_coding::{Seen, TextCodings};
use crate::parquet::metadata::{self, KEY_VALUES, SCHEMA, unreadable};
use crate::parquet::notes::{self, KeyValues, NotedRange};
use crate::parquet::schema::{self, Stored};
use crate::parquet::{CREATED_BY, damaged, thrift, unsupported};
use crate::table::{Column, Notes};

/// The ID of the field that names the writer.
const WRITER: i64 = 6;
pub const DICTIONARY_ENCODINGS: [Encoding; 2] =
    [Encoding::PLAIN_DICTIONARY, Encoding::RLE_DICTIONARY];

/// The columns of one file.
#[derive(Clone)]
pub struct FileSchema {
    pub columns: Vec<Column>,
    pub stored: Vec<Stored>,
    pub descriptor: Arc<SchemaDescriptor>,
    pub is_from_spark: bool,
    pub is_from_mr: bool,
    /// Whether its writer puts categories that are no strings into a dictionary in their order.
    pub keeps_order_of_numbers: bool,
}

/// What is kept of a footer. It is small, since a job may read very many.
#[derive(Clone)]
pub struct Footer {
    pub schema: Arc<FileSchema>,
    /// Those that have rows.
    pub row_groups: Vec<RowGroup>,
    /// Columns that number the rows, and are in no page.
    pub ranges: Vec<(Column, RowIds)>,
}

#[derive(Clone)]
pub struct RowGroup {
    /// The sum of the sizes of those before it: about where it starts.
    pub start: u64,
    /// How many rows come before it in the file.
    pub first_row: u64,
    pub rows: u64,
    /// The bytes of its pages.
    pub size: u64,
    /// The leaf by which it claims to be sorted first.
    pub sorted_leaf: Option<u32>,
    /// Its part of the footer.
    pub metadata: Range<u64>,
}

/// The address of a footer's schema, and the names of its ranges.
pub type FooterKind = (usize, Vec<String>);

/// The schemas of an input's files, so that files which are alike share one.
#[derive(Default)]
pub struct SchemaCache {
    /// Without notes, by their bytes in a footer.
    plain: HashMap<Vec<u8>, Arc<FileSchema>>,
    noted: HashMap<NotedSchema, Arc<FileSchema>>,
    pub text_codings: TextCodings,
}

/// All that tells one [`FileSchema`] from another.
#[derive(PartialEq, Eq, Hash)]
struct NotedSchema {
    descriptor_address: usize,
    /// Of each column and each of its parts.
    notes: Vec<Arc<Notes>>,
    is_from_spark: bool,
    is_from_mr: bool,
    keeps_order_of_numbers: bool,
}

impl SchemaCache {
    fn plain(&mut self, elements: &[u8]) -> Result<Arc<FileSchema>> {
        if !self.plain.contains_key(elements) {
            self.plain.insert(elements.to_vec(), Arc::new(FileSchema::decode(elements)?));
        }
        Ok(Arc::clone(&self.plain[elements]))
    }

    fn share(&mut self, schema: FileSchema) -> Arc<FileSchema> {
        fn add_notes(columns: &[Column], all: &mut Vec<Arc<Notes>>) {
            for column in columns {
                all.push(Arc::clone(&column.notes));
                add_notes(column.ty.children(), all);
            }
        }
        let mut key = NotedSchema {
            descriptor_address: Arc::as_ptr(&schema.descriptor).addr(),
            notes: Vec::new(),
            is_from_spark: schema.is_from_spark,
            is_from_mr: schema.is_from_mr,
            keeps_order_of_numbers: schema.keeps_order_of_numbers,
        };
        add_notes(&schema.columns, &mut key.notes);
        Arc::clone(self.noted.entry(key).or_insert_with(|| Arc::new(schema)))
    }
}

impl Footer {
    /// Returns it with the ranges in pandas' note, which are not yet known to be true.
    pub fn read(
        source: &Arc<Source>,
        cache: &Mutex<SchemaCache>,
    ) -> Result<(Self, Vec<NotedRange>)> {
        let cache = || cache.lock().unwrap_or_else(PoisonError::into_inner);
        let mut bytes = FooterBytes::open(source)?;
        let parts = bytes.find_parts()?;
        let field = |id: i64| parts.fields[id as usize].as_ref();

        let plain = cache().plain(bytes.get(field(SCHEMA).ok_or_else(unreadable)?)?)?;
        let mut schema = FileSchema::clone(&plain);
        let writer = field(WRITER).map(|part| bytes.get(part)).transpose()?.and_then(text);
        let is_from_fastparquet = writer.is_some_and(|name| name.starts_with("fastparquet"));
        schema.is_from_mr = writer == Some(CREATED_BY);
        schema.keeps_order_of_numbers = is_from_fastparquet || schema.is_from_mr;
        let mut ranges = Vec::new();
        if let Some(list) = field(KEY_VALUES) {
            let notes = key_values(bytes.get(list)?);
            schema.is_from_spark = notes::is_from_spark(&notes);
            ranges = notes::read(notes, &mut schema.columns);
        }
        let schema = cache().share(schema);

        let mut seen = vec![Seen::Nothing; schema.descriptor.num_columns()];
        let groups = parts.row_groups.ok_or_else(unreadable)?;
        let row_groups = schema.check_row_groups(groups, &mut bytes, |leaf, chunk| {
            seen[leaf].add(Seen::of(chunk, is_from_fastparquet));
        })?;
        let codings = &mut cache().text_codings;
        for (column, stored) in schema.columns.iter().zip(&schema.stored) {
            codings.add(column, seen[stored.first_leaf]);
        }
        Ok((Footer { schema, row_groups, ranges: Vec::new() }, ranges))
    }

    /// Its columns, with those that number its rows.
    pub fn columns(&self) -> Vec<Column> {
        let ranges = self.ranges.iter().map(|(column, _)| column);
        self.schema.columns.iter().chain(ranges).cloned().collect()
    }

    /// What it shares with the footers that have the same [columns](Self::columns).
    pub fn kind(&self) -> FooterKind {
        let ranges = self.ranges.iter().map(|(column, _)| column.name.clone());
        (Arc::as_ptr(&self.schema).addr(), ranges.collect())
    }

    pub fn rows(&self) -> u64 {
        self.row_groups.last().map_or(0, |last| last.first_row + last.rows)
    }

    /// Decodes the metadata of one row group, as the only one of a file.
    pub fn read_row_group(&self, file: &SourceReader, index: usize) -> Result<ParquetMetaData> {
        self.schema.decode_row_group(&self.row_group_bytes(file, index)?)
    }

    /// The same with the bounds of its chunks, unless those cannot be decoded.
    pub fn read_row_group_with_bounds(
        &self,
        file: &SourceReader,
        index: usize,
    ) -> Result<ParquetMetaData> {
        let bytes = self.row_group_bytes(file, index)?;
        let with_bounds = self.schema.decode_with(&bytes, ParquetStatisticsPolicy::KeepAll);
        with_bounds.or_else(|_| self.schema.decode_row_group(&bytes))
    }

    fn row_group_bytes(&self, file: &SourceReader, index: usize) -> Result<Vec<u8>> {
        let range = &self.row_groups[index].metadata;
        let mut bytes = vec![0; (range.end - range.start) as usize];
        file.read_exact_at(&mut bytes, range.start).map(|()| bytes)
    }
}

impl FileSchema {
    fn decode(elements: &[u8]) -> Result<Self> {
        let descriptor = metadata::decode_schema(elements)?;
        let (columns, stored) = schema::from_parquet(&descriptor)?;
        Ok(FileSchema {
            columns,
            stored,
            descriptor,
            is_from_spark: false,
            is_from_mr: false,
            keeps_order_of_numbers: false,
        })
    }

    /// The index among the file's column chunks of the first leaf at `path`.
    pub fn leaf_index(&self, path: &[String]) -> Option<usize> {
        let (mut columns, mut stored, mut found) = (&self.columns[..], &self.stored[..], None);
        for name in path {
            let at = columns.iter().position(|column| column.name == *name)?;
            found = Some(stored[at].first_leaf);
            (columns, stored) = (columns[at].ty.children(), &stored[at].children);
        }
        found
    }

    fn decode_row_group(&self, group: &[u8]) -> Result<ParquetMetaData> {
        self.decode_with(group, ParquetStatisticsPolicy::SkipAll)
    }

    fn decode_with(
        &self,
        group: &[u8],
        statistics: ParquetStatisticsPolicy,
    ) -> Result<ParquetMetaData> {
        let options = ParquetMetaDataOptions::new()
            .with_schema(Arc::clone(&self.descriptor))
            .with_column_stats_policy(statistics)
            .with_encoding_stats_as_mask(true)
            .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll);
        metadata::decode_row_group(group, &options)
    }

    /// Checks the metadata at each of `parts`, and returns the row groups that have rows. `visit` gets
    /// each of their chunks, after the index of its leaf.
    fn check_row_groups(
        &self,
        parts: Vec<Range<u64>>,
        bytes: &mut FooterBytes,
        mut visit: impl FnMut(usize, &ColumnChunkMetaData),
    ) -> Result<Vec<RowGroup>> {
        let (mut row_groups, mut start, mut first_row) = (Vec::new(), 0_u64, 0_u64);
        for metadata in parts {
            let decoded = self.decode_row_group(bytes.get(&metadata)?)?;
            let decoded = decoded.row_group(0);
            let rows = u64::try_from(decoded.num_rows()).map_err(|_| unreadable())?;
            if rows == 0 {
                continue;
            }
            let mut size = 0_u64;
            for (leaf, chunk) in decoded.columns().iter().enumerate() {
                visit(leaf, chunk);
                let range = check_chunk(chunk, rows, bytes.range.start)?;
                size = size.saturating_add(range.end - range.start);
            }
            let sorting = decoded.sorting_columns().and_then(|columns| columns.first());
            let sorted_leaf = sorting.map(|column| column.column_idx as u32);
            row_groups.push(RowGroup { start, first_row, rows, size, sorted_leaf, metadata });
            first_row = first_row.checked_add(rows).ok_or_else(unreadable)?;
            // Every row group has a start of its own, by which a split finds it.
            start = start.saturating_add(size.max(1));
        }
        Ok(row_groups)
    }
}

/// A string of Thrift's, if it is UTF-8.
fn text(mut value: &[u8]) -> Option<&str> {
    thrift::take_varint(&mut value)?;
    str::from_utf8(value).ok()
}

fn key_values(list: &[u8]) -> KeyValues {
    /// A file with more than these is not worth a copy of each.
    const MAX_NOTES: usize = 10_000;
    let note = |entry| {
        let value = thrift::field(entry, 2).map_or(Some(""), text)?;
        Some((text(thrift::field(entry, 1)?)?.to_owned(), value.to_owned()))
    };
    thrift::elements(list).filter_map(note).take(MAX_NOTES).collect()
}

/// Where the pages of a column chunk lie.
pub fn chunk_range(chunk: &ColumnChunkMetaData) -> Option<Range<u64>> {
    // Some writers give 0 for a page that is not there.
    let offsets = chunk.dictionary_page_offset().into_iter().chain([chunk.data_page_offset()]);
    let start = offsets.filter(|&offset| offset > 0).min()? as u64;
    Some(start..start + u64::try_from(chunk.compressed_size()).ok()?)
}

/// Whether the footer says that no data page of `chunk` has a value outside its dictionary.
pub fn has_only_codes(chunk: &ColumnChunkMetaData) -> bool {
    let used = chunk.page_encoding_stats_mask();
    used.is_some_and(|used| DICTIONARY_ENCODINGS.into_iter().any(|encoding| used.is_only(encoding)))
}

fn check_chunk(chunk: &ColumnChunkMetaData, rows: u64, data_end: u64) -> Result<Range<u64>> {
    let name = || chunk.column_path().string();
    let values = u64::try_from(chunk.num_values()).unwrap_or(0);
    if chunk.file_path().is_some_and(|path| !path.is_empty()) {
        Err(unsupported(format!("the column `{}`, which is kept in another file,", name())))
    } else if chunk.compression_codec() == CompressionCodec::LZO {
        Err(unsupported("the codec LZO"))
    } else if values < rows || values > rows && chunk.column_descr().max_rep_level() == 0 {
        Err(damaged(format!("the column `{}` has {values} values for {rows} rows", name())))
    } else {
        let range = chunk_range(chunk).filter(|range| range.end <= data_end);
        range.ok_or_else(|| damaged(format!("the column `{}` lies outside the file", name())))
    }
}
