//! Writes a dataset's file: blocks of records, and then their [`Index`].

use mr_io::output::{
    BlockQueue, BlockSize, Layout, OutputFile, Piece, PieceBuffer, PieceFormat, PieceWriter,
    TaskOutput,
};
use mr_io::{OutputFormat, RecordWriter, Result, Writable};

use super::RECORDS;
use super::index::Index;
use crate::store::block;
use crate::writer::{Plain, plain_len};

pub(crate) struct DatasetFormat {
    block_size: usize,
    /// See [`Index::order`]. By default the job tells.
    order: Option<String>,
}

impl DatasetFormat {
    pub const LAYOUT: Layout = Layout::FixedNames;

    /// Blocks do not depend on the memory, since the next job's tasks depend on them.
    pub fn new(shrink: usize) -> Self {
        DatasetFormat { block_size: ((256 << 10) / shrink).max(1), order: None }
    }

    pub fn in_order(self, order: Option<String>) -> Self {
        DatasetFormat { order, ..self }
    }
}

impl<K: Writable, V: Writable> OutputFormat<K, V> for DatasetFormat {
    fn open(&self, task: TaskOutput) -> Result<impl RecordWriter<K, V>> {
        Ok(PieceBuffer::new(self, PieceFormat::<K, V>::open_part(self, &task)?))
    }

    fn layout(&self) -> Layout {
        Self::LAYOUT
    }

    fn pieces(&self) -> Option<&impl PieceFormat<K, V>> {
        Some(self)
    }
}

impl<K: Writable, V: Writable> PieceFormat<K, V> for DatasetFormat {
    #[inline]
    fn encode(&self, key: &K::At<'_>, value: &V::At<'_>, piece: &mut Vec<u8>) -> Result<()> {
        Plain::<K, V>::encode(key, value, piece)
    }

    fn prepare(&self, piece: &mut Piece) -> Result<()> {
        piece.find_ends(plain_len);
        Ok(())
    }

    fn open_part(&self, task: &TaskOutput) -> Result<Box<dyn PieceWriter>> {
        let blocks =
            BlockQueue::new(BlockSize::Records(self.block_size), task.threads(), |records| {
                let mut bytes = Vec::with_capacity(
                    block::HEADER + records.parts().map(<[u8]>::len).sum::<usize>(),
                );
                block::push(&mut bytes, |out| {
                    records.parts().for_each(|part| out.extend_from_slice(part))
                });
                Ok(bytes)
            });
        let order = self.order.clone().or_else(|| task.key_order().map(ToString::to_string));
        let (file, index) = (task.create(RECORDS)?, Index::new::<K, V>(order));
        Ok(Box::new(DatasetWriter(blocks, BlockFile { file, index })))
    }
}

struct DatasetWriter(BlockQueue<Vec<u8>>, BlockFile);

struct BlockFile {
    file: OutputFile,
    index: Index,
}

impl BlockFile {
    fn append(&mut self, mut bytes: Vec<u8>) -> Result<()> {
        block::place(&mut bytes, self.index.len);
        self.index.add(&bytes);
        self.file.append_owned(bytes)
    }
}

impl PieceWriter for DatasetWriter {
    fn write(&mut self, piece: &[u8]) -> Result<()> {
        self.write_piece(&mut piece.into())
    }

    fn write_piece(&mut self, piece: &mut Piece) -> Result<()> {
        piece.find_ends(plain_len);
        self.0.push(piece, |block| self.1.append(block))
    }

    fn close(mut self: Box<Self>) -> Result<()> {
        self.0.finish(|block| self.1.append(block))?;
        self.1.file.append_owned(self.1.index.footer()?)?;
        self.1.file.finish()
    }
}
