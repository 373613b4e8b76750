//! Writes row groups in order, and then the footer.

use std::sync::Arc;

use mr_io::Result;
use mr_io::output::{BlockQueue, BlockSize, OutputFile, Piece, PieceWriter, TaskOutput};
use parquet::file::metadata::{ColumnChunkMetaData, KeyValue, RowGroupMetaData, SortingColumn};
use parquet::schema::types::SchemaDescriptor;

use super::chunk::Chunk;
use super::copy::Copies;
use super::encoder::Encoder;
use super::footer::FooterWriter;
use super::refused;
use super::row_group::{self, RowGroup, Spares};
use crate::parquet::MAGIC;
use crate::parquet::page_index::PageIndex;
use crate::table::Schema;

pub struct FileWriter {
    schema: Schema,
    queue: BlockQueue<RowGroup>,
    file: RowGroupWriter,
    spares: Arc<Spares>,
    copies: Option<Arc<Copies>>,
}

/// Writes the columns of one row group after another.
pub struct RowGroupWriter {
    pub(super) out: OutputFile,
    pub(super) descriptor: Arc<SchemaDescriptor>,
    sorting: Vec<SortingColumn>,
    len: usize,
    /// Those of the open row group.
    chunks: Vec<(ColumnChunkMetaData, Option<PageIndex>)>,
    footer: FooterWriter,
}

impl FileWriter {
    pub fn new(
        file: RowGroupWriter,
        encoder: Encoder,
        row_group_size: usize,
        copies: Option<Arc<Copies>>,
        task: &TaskOutput,
    ) -> Self {
        let (schema, size) = (encoder.schema.clone(), BlockSize::Records(row_group_size));
        let spares = Arc::new(Spares::new(task.keeps_buffers()));
        let shared = Arc::clone(&spares);
        let encode = move |block| row_group::encode(&encoder, block, &shared);
        let queue = BlockQueue::new(size, task.threads(), encode)
            .counting_long_records()
            .keeping_buffers(task.keeps_buffers());
        FileWriter { schema, queue, file, spares, copies }
    }
}

/// Finds the ends of the rows in a piece.
pub fn find_ends(schema: &Schema, piece: &mut Piece) {
    piece.find_ends(|rows| schema.row_len(rows).map_or(rows.len(), |len| len.max(1)));
}

impl PieceWriter for FileWriter {
    fn write(&mut self, piece: &[u8]) -> Result<()> {
        self.write_piece(&mut piece.into())
    }

    fn write_piece(&mut self, piece: &mut Piece) -> Result<()> {
        find_ends(&self.schema, piece);
        self.queue.push(piece, |group| self.file.write(group, &self.spares))
    }

    fn settle(&mut self) -> Result<usize> {
        self.queue.settle(|group| self.file.write(group, &self.spares))
    }

    fn insert(&mut self, index: usize) -> Result<()> {
        self.queue.finish(|group| self.file.write(group, &self.spares))?;
        self.file.copy(&self.copies.as_ref().expect("they are its inserts").groups[index].1)
    }

    fn close(mut self: Box<Self>) -> Result<()> {
        self.queue.finish(|group| self.file.write(group, &self.spares))?;
        self.file.close()
    }
}

impl RowGroupWriter {
    pub(super) fn new(
        task: &TaskOutput,
        name: &str,
        encoder: &Encoder,
        notes: Vec<KeyValue>,
    ) -> Result<Self> {
        let mut out = task.create(name)?;
        out.append(MAGIC)?;
        Ok(RowGroupWriter {
            out,
            descriptor: Arc::clone(&encoder.descriptor),
            sorting: encoder.sorting.clone(),
            len: MAGIC.len(),
            chunks: Vec::new(),
            footer: FooterWriter::new(&encoder.descriptor, notes, task.temp_dir())?,
        })
    }

    fn write(&mut self, group: RowGroup, spares: &Spares) -> Result<()> {
        self.append(group.chunks, &group.pages)?;
        spares.keep_pages(group.pages);
        self.end_row_group(group.rows)
    }

    /// Adds the next chunks of the open row group, whose pages these are.
    pub fn append(&mut self, chunks: Vec<Chunk>, pages: &[u8]) -> Result<()> {
        self.chunks.reserve_exact(self.descriptor.num_columns() - self.chunks.len());
        for Chunk { metadata, dictionary_len, len, index } in chunks {
            let metadata = metadata
                .set_dictionary_page_offset((dictionary_len > 0).then_some(self.len as i64))
                .set_data_page_offset((self.len + dictionary_len) as i64);
            self.chunks.push((metadata.build().map_err(refused)?, index));
            self.len += len;
        }
        self.out.append(pages)
    }

    /// Ends a row group that has all of its chunks.
    pub fn end_row_group(&mut self, rows: usize) -> Result<()> {
        let (chunks, indexes): (Vec<_>, Vec<_>) =
            std::mem::take(&mut self.chunks).into_iter().unzip();
        let start =
            self.len as i64 - chunks.iter().map(|chunk| chunk.compressed_size()).sum::<i64>();
        let metadata = RowGroupMetaData::builder(Arc::clone(&self.descriptor))
            .set_total_byte_size(chunks.iter().map(|chunk| chunk.uncompressed_size()).sum())
            .set_column_metadata(chunks)
            .set_num_rows(rows as i64)
            .set_sorting_columns(Some(self.sorting.clone()).filter(|it| !it.is_empty()))
            .set_file_offset(start)
            .build();
        self.footer.add(metadata.map_err(refused)?, indexes)
    }

    /// Writes the footer.
    pub fn close(mut self) -> Result<()> {
        self.footer.finish(self.len, &mut self.out)?;
        self.out.finish()
    }
}
