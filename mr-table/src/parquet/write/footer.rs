//! Gathers the metadata of a file's row groups, and writes its footer.

use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mr_io::fs::attempt;
use mr_io::output::OutputFile;
use mr_io::{Error, ErrorKind, Result};
use parquet::file::metadata::{
    ColumnChunkMetaDataBuilder, FileMetaData, KeyValue, ParquetMetaData, ParquetMetaDataOptions,
    ParquetMetaDataWriter, RowGroupMetaData,
};
use parquet::schema::types::SchemaDescriptor;
use tempfile::SpooledTempFile;

use super::bounds::without_bounds;
use super::refused;
use crate::parquet::metadata::{self, KEY_VALUES, MAX_PART, ROW_GROUPS, SCHEMA};
use crate::parquet::page_index::{PageIndex, write_locations};
use crate::parquet::thrift::{self, field_header};
use crate::parquet::{CREATED_BY, MAGIC, schema};

/// A column's order as an empty struct in field 1 of a union: the order that its type defines.
const TYPE_DEFINED_ORDER: [u8; 3] = [field_header(1, thrift::STRUCT), thrift::STOP, thrift::STOP];
/// The metadata of a few hundred usual row groups. More goes to a temporary file.
const IN_MEMORY: usize = 256 << 10;

pub struct FooterWriter {
    descriptor: Arc<SchemaDescriptor>,
    /// The crate's footer for no row groups.
    empty: Vec<u8>,
    rows: i64,
    row_groups: usize,
    /// For each of those, its page indexes and then its encoded metadata, each after its length.
    kept: SpooledTempFile,
    /// The bytes of all page indexes, and whether some chunk has none.
    index_len: usize,
    lacks_index: bool,
    temp_dir: PathBuf,
    /// For each leaf: whether some chunk has bounds, and whether some chunk has values but none.
    has_bounds: Vec<bool>,
    lacks_bounds: Vec<bool>,
}

impl FooterWriter {
    /// Refuses columns and notes that could not be read again.
    pub fn new(
        descriptor: &Arc<SchemaDescriptor>,
        notes: Vec<KeyValue>,
        temp_dir: &Path,
    ) -> Result<Self> {
        let empty = encode(descriptor, Vec::new(), notes)?;
        let reread = || {
            check_part(field(&empty, KEY_VALUES))?;
            let elements = check_part(field(&empty, SCHEMA))?;
            schema::from_parquet(&*metadata::decode_schema(elements)?)
        };
        reread().map_err(|error| error.with_note("so the table cannot be written as Parquet"))?;
        Ok(FooterWriter {
            descriptor: Arc::clone(descriptor),
            empty,
            rows: 0,
            row_groups: 0,
            kept: SpooledTempFile::new_in(IN_MEMORY, temp_dir),
            index_len: 0,
            lacks_index: false,
            temp_dir: temp_dir.to_owned(),
            has_bounds: vec![false; descriptor.num_columns()],
            lacks_bounds: vec![false; descriptor.num_columns()],
        })
    }

    pub fn add(
        &mut self,
        mut group: RowGroupMetaData,
        indexes: Vec<Option<PageIndex>>,
    ) -> Result<()> {
        for (leaf, chunk) in group.columns().iter().enumerate() {
            let Some(statistics) = chunk.statistics() else { continue };
            let has_values = statistics.null_count_opt() != Some(chunk.num_values() as u64);
            let has_bounds = statistics.min_bytes_opt().is_some();
            self.has_bounds[leaf] |= has_bounds;
            self.lacks_bounds[leaf] |= has_values && !has_bounds;
        }
        self.rows += group.num_rows();
        let indexes = self.encode_indexes(&mut group, indexes)?;
        let encoded = self.encode_row_group(group)?;
        self.row_groups += 1;
        attempt("write a temporary file", &self.temp_dir, || {
            [indexes, encoded].iter().try_for_each(|bytes| {
                self.kept.write_all(&bytes.len().to_le_bytes())?;
                self.kept.write_all(bytes)
            })
        })
    }

    /// Gives each chunk the place of its index, for now among the indexes alone.
    fn encode_indexes(
        &mut self,
        group: &mut RowGroupMetaData,
        indexes: Vec<Option<PageIndex>>,
    ) -> Result<Vec<u8>> {
        let mut out = Vec::new();
        self.lacks_index |= indexes.iter().any(Option::is_none);
        for (chunk, index) in group.columns_mut().iter_mut().zip(indexes) {
            let Some(PageIndex { locations, bounds }) = index else { continue };
            let start = out.len();
            out.extend_from_slice(&bounds);
            write_locations(&locations, chunk.byte_range().0 as i64, &mut out);
            let ranges = [start..start + bounds.len(), start + bounds.len()..out.len()];
            let [bounds, locations] = ranges.map(|it| {
                (!it.is_empty()).then(|| ((self.index_len + it.start) as i64, it.len() as i32))
            });
            *chunk = with_index(chunk.clone().into_builder(), bounds, locations)
                .build()
                .map_err(refused)?;
        }
        self.index_len += out.len();
        Ok(out)
    }

    /// Gives `visit` the page indexes and the metadata of each row group.
    fn for_each_kept(
        &mut self,
        mut visit: impl FnMut(&Self, Vec<u8>, Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        attempt("read a temporary file", &self.temp_dir, || self.kept.rewind())?;
        (0..self.row_groups).try_for_each(|_| {
            let (indexes, encoded) = (self.next_kept()?, self.next_kept()?);
            visit(self, indexes, encoded)
        })
    }

    fn next_kept(&mut self) -> Result<Vec<u8>> {
        attempt("read a temporary file", &self.temp_dir, || {
            let mut len = [0; size_of::<usize>()];
            self.kept.read_exact(&mut len)?;
            let mut encoded = vec![0; usize::from_le_bytes(len)];
            self.kept.read_exact(&mut encoded)?;
            Ok(encoded)
        })
    }

    fn encode_row_group(&self, group: RowGroupMetaData) -> Result<Vec<u8>> {
        let footer = encode(&self.descriptor, vec![group], Vec::new())?;
        let encoded = thrift::elements(field(&footer, ROW_GROUPS)).next();
        check_part(encoded.expect("the footer has a row group")).map(<[u8]>::to_vec)
    }

    /// Takes the bounds of these leaves out of a row group's metadata, and says that the page indexes
    /// start at `index_start`, or that there are none.
    fn amend(&self, encoded: &[u8], leaves: &[usize], index_start: Option<i64>) -> Result<Vec<u8>> {
        let options = ParquetMetaDataOptions::new()
            .with_schema(Arc::clone(&self.descriptor))
            .with_encoding_stats_as_mask(false);
        let mut group = metadata::decode_row_group(encoded, &options)?.row_group(0).clone();
        for (leaf, chunk) in group.columns_mut().iter_mut().enumerate() {
            let moved =
                |offset: Option<i64>, len: Option<i32>| Some((index_start? + offset?, len?));
            let bounds = moved(chunk.column_index_offset(), chunk.column_index_length());
            let locations = moved(chunk.offset_index_offset(), chunk.offset_index_length());
            let mut amended = with_index(chunk.clone().into_builder(), bounds, locations);
            if leaves.binary_search(&leaf).is_ok() {
                let nulls = chunk.statistics().and_then(|it| it.null_count_opt()).unwrap_or(0);
                amended = amended.set_statistics(without_bounds(chunk.column_type(), nulls));
            }
            *chunk = amended.build().map_err(refused)?;
        }
        self.encode_row_group(group)
    }

    /// Writes the page indexes at `start`, and then the crate's footer for no row groups, with ours
    /// put into it.
    pub fn finish(mut self, start: usize, out: &mut OutputFile) -> Result<()> {
        let copy = |id, kind, out: &mut Vec<u8>| {
            out.push(field_header(1, kind));
            out.extend(field(&self.empty, id));
        };
        let (mut head, mut tail) = (Vec::new(), Vec::new());
        copy(1, thrift::I32, &mut head);
        copy(SCHEMA, thrift::LIST, &mut head);
        head.push(field_header(1, thrift::I64));
        thrift::write_varint(thrift::zigzag(self.rows), |byte| head.push(byte));
        head.push(field_header(1, thrift::LIST));
        thrift::write_list_header(thrift::STRUCT, self.row_groups, &mut head);
        copy(KEY_VALUES, thrift::LIST, &mut tail);
        copy(6, thrift::BINARY, &mut tail);
        // For floats the crate would name a newer order, which many readers do not know.
        tail.push(field_header(1, thrift::LIST));
        thrift::write_list_header(thrift::STRUCT, self.descriptor.num_columns(), &mut tail);
        tail.extend(TYPE_DEFINED_ORDER.repeat(self.descriptor.num_columns()));
        tail.push(thrift::STOP);

        // A chunk with a NaN has no bounds. DataFusion would take those of the other chunks for the
        // whole file's, and skip it. So a column has bounds in all its chunks, or in none.
        let is_mixed = |&leaf: &usize| self.has_bounds[leaf] && self.lacks_bounds[leaf];
        let mixed: Vec<_> = (0..self.descriptor.num_columns()).filter(is_mixed).collect();

        // Some readers fail on a file in which only some chunks have an index.
        let index_start = (self.index_len > 0 && !self.lacks_index).then_some(start as i64);
        if index_start.is_some() {
            self.for_each_kept(|_, indexes, _| out.append(&indexes))?;
        }
        let mut len = head.len() + tail.len();
        out.append(&head)?;
        self.for_each_kept(|this, _, mut encoded| {
            if !mixed.is_empty() || this.index_len > 0 {
                encoded = this.amend(&encoded, &mixed, index_start)?;
            }
            len += encoded.len();
            out.append(&encoded)
        })?;
        let len = i32::try_from(len)
            .map_err(|_| Error::new(ErrorKind::Limit, "a Parquet footer is over 2 GiB"))?;
        out.append(&[&tail[..], &len.to_le_bytes(), MAGIC].concat())
    }
}

/// Sets the offset and the length of both parts of a chunk's page index.
fn with_index(
    chunk: ColumnChunkMetaDataBuilder,
    bounds: Option<(i64, i32)>,
    locations: Option<(i64, i32)>,
) -> ColumnChunkMetaDataBuilder {
    chunk
        .set_column_index_offset(bounds.map(|(offset, _)| offset))
        .set_column_index_length(bounds.map(|(_, len)| len))
        .set_offset_index_offset(locations.map(|(offset, _)| offset))
        .set_offset_index_length(locations.map(|(_, len)| len))
}

/// The footer of a file that has only these row groups.
fn encode(
    descriptor: &Arc<SchemaDescriptor>,
    groups: Vec<RowGroupMetaData>,
    notes: Vec<KeyValue>,
) -> Result<Vec<u8>> {
    let (writer, schema) = (Some(CREATED_BY.to_owned()), Arc::clone(descriptor));
    let metadata =
        ParquetMetaData::new(FileMetaData::new(1, 0, writer, Some(notes), schema, None), groups);
    let mut footer = Vec::new();
    ParquetMetaDataWriter::new(&mut footer, &metadata).finish().map_err(refused)?;
    Ok(footer)
}

fn field(footer: &[u8], id: i64) -> &[u8] {
    thrift::field(footer, id).expect("the footer has fields 1 to 7")
}

fn check_part(part: &[u8]) -> Result<&[u8]> {
    if part.len() > MAX_PART { Err(metadata::part_too_large()) } else { Ok(part) }
}
