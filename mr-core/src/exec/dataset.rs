//! One job's output as the next one's input, with no text in between.
//!
//! Records are kept as Writables in the block store.

use std::any::Any;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use mr_io::input::{ReadLimits, Source, Split};
use mr_io::output::{
    BlockQueue, BlockSize, Layout, OutputFile, Piece, PieceBuffer, PieceFormat, PieceWriter,
    TaskOutput,
};
use mr_io::{InputFormat, OutputFormat, Owned, RecordWriter, Result, Writable};
use parking_lot::Mutex;

use crate::map::{Footprint, Plan};
use crate::runtime::Report;
use crate::store::{ReadAt, Store, block};
use crate::writer::{Plain, plain_len, plain_records};

/// The name under which a dataset's records are stored.
pub(crate) const RECORDS: &str = "_records";
/// A split can start at every this many blocks.
const BLOCKS_PER_MARK: usize = 4;

/// The records that a job emitted, in order, from [`Ready::store`](crate::Ready::store).
///
/// A reference to it is an input whose records are `(key, value)`, and it can be read any number
/// of times. It is held in memory while the budget has room to spare, and otherwise in a temporary
/// file that goes when it is dropped.
pub struct Dataset<K, V> {
    blocks: Arc<dyn ReadAt>,
    /// The offsets at which a split can start.
    marks: Vec<u64>,
    /// Ends with `stage`.
    lineage: Arc<Lineage>,
    stage: Arc<Stage>,
    /// The files that it came from, which a later job must not overwrite.
    footprint: Arc<Footprint>,
    records: PhantomData<fn(K, V)>,
}

/// The output of a job that stores.
pub(crate) struct Stored {
    pub records: Option<Arc<dyn ReadAt>>,
    pub rejects: Option<Arc<dyn ReadAt>>,
    pub marks: Vec<u64>,
    pub report: Report,
}

/// What a job that made a dataset hands on to the one that publishes.
struct Stage {
    report: Report,
    rejects: Option<Arc<dyn ReadAt>>,
}

/// The jobs behind some datasets, oldest first, each once.
pub(crate) struct Lineage(Vec<Arc<Stage>>);

impl Lineage {
    pub fn of(plan: &Plan) -> Self {
        let mut stages: Vec<Arc<Stage>> = Vec::new();
        for stage in plan.dependencies::<Lineage>().flat_map(|lineage| &lineage.0) {
            if !stages.iter().any(|known| Arc::ptr_eq(known, stage)) {
                stages.push(Arc::clone(stage));
            }
        }
        Lineage(stages)
    }

    pub fn reports(&self) -> Vec<Report> {
        self.0.iter().map(|stage| stage.report.clone()).collect()
    }

    pub fn rejects(&self) -> Vec<&dyn ReadAt> {
        self.0.iter().filter_map(|stage| stage.rejects.as_deref()).collect()
    }
}

impl<K: Writable, V: Writable> Dataset<K, V> {
    pub(crate) fn new(Stored { records, rejects, marks, report }: Stored, plan: &Plan) -> Self {
        let stage = Arc::new(Stage { report, rejects });
        let mut lineage = Lineage::of(plan);
        lineage.0.push(Arc::clone(&stage));
        let blocks = records.unwrap_or_else(|| Store::new("".as_ref(), None));
        let earlier = plan.dependencies::<Footprint>().flat_map(|footprint| &footprint.sources);
        let mut sources: Vec<_> = plan.sources.iter().chain(earlier).cloned().collect();
        sources.sort_by(|a, b| a.path().cmp(b.path()));
        sources.dedup_by(|a, b| a.path() == b.path());
        let footprint = Arc::new(Footprint { memory: None, sources });
        Dataset {
            blocks,
            marks,
            lineage: Arc::new(lineage),
            stage,
            footprint,
            records: PhantomData,
        }
    }

    /// The report of the job that made it.
    pub fn report(&self) -> &Report {
        &self.stage.report
    }

    /// The report that [`Ready::run`](crate::Ready::run) would have given.
    #[cfg(feature = "cli")]
    pub(crate) fn report_with_earlier_stages(&self) -> Report {
        let mut earlier_stages = self.lineage.reports();
        earlier_stages.pop();
        Report { earlier_stages, ..self.report().clone() }
    }

    /// The lines that `_rejects` would hold for the jobs that led to it. A job that reads this
    /// dataset and is [`run`](crate::Ready::run) publishes them with its own.
    pub fn rejects(&self) -> Result<Vec<u8>> {
        let mut lines = Vec::new();
        self.lineage.rejects().iter().try_for_each(|rejects| rejects.copy_to(&mut lines))?;
        Ok(lines)
    }

    /// Lends each record to `visit`, in order, on this thread.
    pub fn for_each(&self, mut visit: impl FnMut(K::At<'_>, V::At<'_>)) -> Result<()> {
        self.try_for_each(|key, value| {
            visit(key, value);
            Ok(())
        })
    }

    /// Like [`Self::for_each`], but stops at the first error that `visit` returns.
    pub fn try_for_each(
        &self,
        mut visit: impl FnMut(K::At<'_>, V::At<'_>) -> Result<()>,
    ) -> Result<()> {
        self.blocks.for_each_block(&mut |records| {
            plain_records(records).try_for_each(|record| {
                let (key, value) = Plain::<K, V>::decode(record)?;
                visit(key, value)
            })
        })
    }

    /// All records, in order.
    pub fn to_vec(&self) -> Result<Vec<(K, V)>>
    where
        K: Owned,
        V: Owned,
    {
        let mut records = Vec::new();
        self.for_each(|key, value| records.push((key, value)))?;
        Ok(records)
    }
}

/// A batch of a [`Dataset`].
#[derive(Default)]
pub struct Block {
    offset: u64,
    /// With its header.
    bytes: Vec<u8>,
}

impl<K: Writable, V: Writable> InputFormat for &Dataset<K, V> {
    type Record<'a> = (K::At<'a>, V::At<'a>);
    type Reader = Range<u64>;
    type Batch = Block;

    fn sources(&self) -> Result<Vec<Arc<Source>>> {
        let name = format!("<output of {}>", self.report().name);
        Ok(vec![Arc::new(Source::named(&name, self.blocks.len()))])
    }

    fn splits(&self, source: &Arc<Source>, split_size: u64) -> Result<Vec<Split>> {
        let mut splits = Vec::new();
        let mut start = 0;
        for &mark in &self.marks {
            if mark - start >= split_size {
                splits.push(Split::new(source, start, mark - start));
                start = mark;
            }
        }
        splits.push(Split::new(source, start, self.blocks.len() - start));
        Ok(splits)
    }

    fn open(&self, split: &Split, _: ReadLimits) -> Result<Range<u64>> {
        Ok(split.start..split.start + split.length)
    }

    fn fill(&self, unread: &mut Range<u64>, block: &mut Block) -> Result<bool> {
        block.offset = unread.start + block::HEADER as u64;
        Ok(self.blocks.next_block(unread, &mut block.bytes)?.is_some())
    }

    fn parse<'a>(
        &'a self,
        block: &'a mut Block,
        mut visit: impl FnMut(u64, Result<Self::Record<'a>>) -> Result<()>,
    ) -> Result<()> {
        let mut offset = block.offset;
        for record in plain_records(&block.bytes[block::HEADER..]) {
            visit(offset, Ok(Plain::<K, V>::decode(record)?))?;
            offset += record.len() as u64;
        }
        Ok(())
    }

    fn dependencies(&self) -> Vec<Arc<dyn Any + Send + Sync>> {
        vec![self.lineage.clone(), self.footprint.clone()]
    }
}

pub(crate) struct DatasetFormat {
    block_size: usize,
    marks: Arc<Mutex<Vec<u64>>>,
}

impl DatasetFormat {
    pub const LAYOUT: Layout = Layout::FixedNames;

    /// Blocks do not depend on the memory, since the next job's tasks depend on them.
    pub fn new(shrink: usize) -> Self {
        DatasetFormat { block_size: ((256 << 10) / shrink).max(1), marks: Arc::default() }
    }

    pub fn take_marks(&self) -> Vec<u64> {
        std::mem::take(&mut *self.marks.lock())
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
        let (file, marks) = (task.create(RECORDS)?, Arc::clone(&self.marks));
        Ok(Box::new(DatasetWriter(blocks, BlockFile { file, marks, blocks: 0, written: 0 })))
    }
}

struct DatasetWriter(BlockQueue<Vec<u8>>, BlockFile);

struct BlockFile {
    file: OutputFile,
    marks: Arc<Mutex<Vec<u64>>>,
    blocks: usize,
    written: u64,
}

impl BlockFile {
    fn append(&mut self, mut bytes: Vec<u8>) -> Result<()> {
        if self.blocks.is_multiple_of(BLOCKS_PER_MARK) {
            self.marks.lock().push(self.written);
        }
        block::place(&mut bytes, self.written);
        self.blocks += 1;
        self.written += bytes.len() as u64;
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
        self.1.file.finish()
    }
}
