//! One job's output as the next one's input, with no text in between.
//!
//! Records are kept as Writables in the block store, or in a file that a later program can open.

mod format;
mod index;
mod lineage;
mod records;
mod unchanged;

use std::any::{Any, type_name};
use std::marker::PhantomData;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use mr_io::input::{ReadLimits, Source, Split};
use mr_io::writable::Shape;
use mr_io::{Audience, Error, InputFormat, Owned, Place, Result, SortKey, Writable};

pub(crate) use self::format::DatasetFormat;
pub(crate) use self::index::Index;
pub(crate) use self::lineage::Lineage;
use self::lineage::Stage;
pub use self::records::DatasetRecords;
pub(crate) use self::unchanged::Unchanged;
use super::config_error;
use crate::map::{Footprint, Plan};
use crate::runtime::Report;
use crate::store::{KeptFile, ReadAt, block};
use crate::writer::{Plain, plain_records};

/// The name under which a dataset's records are stored.
pub(crate) const RECORDS: &str = "_records";

/// The records that a job emitted, in order, from [`Ready::store`](crate::Ready::store).
///
/// A reference to it is an input whose records are `(key, value)`, and it can be read any number
/// of times. It is held in memory while the budget has room to spare, and otherwise in a temporary
/// file that goes when it is dropped. [`Job::save`](crate::Job::save) keeps it for a later program.
pub struct Dataset<K, V> {
    blocks: Arc<dyn ReadAt>,
    /// Read on first use: a task on a cluster passes over most datasets of its chain.
    index: OnceLock<Index>,
    /// Ends with `stage`.
    lineage: Arc<Lineage>,
    stage: Arc<Stage>,
    /// The files that it came from, which a later job must not overwrite.
    footprint: Arc<Footprint>,
    /// Another program may have saved it, with other types.
    is_opened: bool,
    records: PhantomData<fn(K, V)>,
}

/// The output of a job that stores.
pub(crate) struct Stored {
    pub records: Arc<dyn ReadAt>,
    pub rejects: Option<Arc<dyn ReadAt>>,
    pub report: Report,
    pub owner: Option<Owner>,
}

/// Whatever removes a dataset's files when it is dropped.
pub(crate) type Owner = Arc<dyn Send + Sync>;

impl<K: Writable, V: Writable> Dataset<K, V> {
    pub(crate) fn new(Stored { records, rejects, report, owner }: Stored, plan: &Plan) -> Self {
        let stage = Arc::new(Stage { report, rejects, _owner: owner });
        let mut lineage = Lineage::of(plan);
        lineage.0.push(Arc::clone(&stage));
        let footprint = Arc::new(Footprint { memory: None, sources: plan.origins() });
        Dataset {
            blocks: records,
            index: OnceLock::new(),
            lineage: Arc::new(lineage),
            stage,
            footprint,
            is_opened: false,
            records: PhantomData,
        }
    }

    /// Opens what [`Job::save`](crate::Job::save) or [`Ready::save`](crate::Ready::save) wrote to
    /// `dir`. It is refused if `K` or `V` would [misread](Shape::check_reads) it.
    pub fn open(dir: impl AsRef<Path>) -> Result<Self> {
        let dir = dir.as_ref();
        let records = KeptFile::open(&dir.join(RECORDS))
            .map_err(|error| error.with_note("a saved dataset has this file"))?;
        let index = Index::read(&records)?;
        check_shape::<K>("key", &index.key)
            .and_then(|()| check_shape::<V>("value", &index.value))
            .map_err(|error| error.at(Place::File(dir.to_owned())))?;
        let report = Report::new(&dir.to_string_lossy(), 0, 0);
        let sources =
            vec![Arc::new(Source::named(&records.path().to_string_lossy(), records.len()))];
        Ok(Dataset {
            blocks: Arc::new(records),
            index: index.into(),
            lineage: Arc::default(),
            stage: Arc::new(Stage { report, rejects: None, _owner: None }),
            footprint: Arc::new(Footprint { memory: None, sources }),
            is_opened: true,
            records: PhantomData,
        })
    }

    fn index(&self) -> Result<&Index> {
        if let Some(index) = self.index.get() {
            return Ok(index);
        }
        Index::read(&*self.blocks).map(|index| self.index.get_or_init(|| index))
    }

    pub(crate) fn order(&self) -> Result<Option<String>> {
        Ok(self.index()?.order.clone())
    }

    /// Whether its records are known to be in the order of their keys. Those of
    /// [`sorted`](crate::Mapped::sorted), `fold`, `sum` and `aggregate` are, with one reducer or a total order.
    ///
    /// An opened dataset is if `K` sorts by the same fields as the saved keys did, and each of those is
    /// a number, a string, a time, or a struct or tuple of them.
    pub fn is_sorted(&self) -> bool
    where
        K: SortKey,
    {
        let ours = K::field_order();
        let is_trusted = |index: &Index| {
            !self.is_opened || (ours.is_known() && index.key == K::shape().to_string())
        };
        self.index().is_ok_and(|index| is_trusted(index) && index.order == Some(ours.to_string()))
    }

    /// The report of the job that made it. That of an opened dataset has only a name.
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

    /// Its records, in order, for a loop on this thread.
    #[allow(clippy::iter_not_returning_iterator, reason = "records that borrow are lent")]
    pub fn iter(&self) -> Result<DatasetRecords<'_, K, V>> {
        Ok(DatasetRecords::new(&*self.blocks, self.index()?.len))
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
        self.blocks.for_each_block(self.index()?.len, &mut |records| {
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

fn check_shape<T: Writable>(side: &str, stored: &str) -> Result<()> {
    let stored: Shape = stored.parse()?;
    T::shape().check_reads(&stored).map_err(|difference: Error| {
        let name = type_name::<T>();
        config_error(format!("cannot read the dataset's {side}s as `{name}`: {difference}")).advise(
            Audience::Library,
            format!("read them as a type that is {stored}, and convert that in a mapper"),
        )
    })
}

/// A batch of a [`Dataset`].
#[derive(Default)]
pub struct Block {
    offset: u64,
    /// With its header.
    bytes: Vec<u8>,
}

impl Block {
    /// Visits each record, after its offset.
    #[inline(always)]
    fn for_each<'a, K: Writable, V: Writable>(
        &'a self,
        mut visit: impl FnMut(u64, (K::At<'a>, V::At<'a>)) -> Result<()>,
    ) -> Result<()> {
        let mut offset = self.offset;
        for record in plain_records(&self.bytes[block::HEADER..]) {
            visit(offset, Plain::<K, V>::decode(record)?)?;
            offset += record.len() as u64;
        }
        Ok(())
    }
}

impl<K: Writable, V: Writable> InputFormat for &Dataset<K, V> {
    type Record<'a> = (K::At<'a>, V::At<'a>);
    type Reader = Range<u64>;
    type Batch = Block;

    fn sources(&self) -> Result<Vec<Arc<Source>>> {
        let name = format!("<output of {}>", self.report().name);
        let index = self.index()?;
        Ok(vec![Arc::new(Source::versioned(&name, index.len, index.digest))])
    }

    fn splits(&self, source: &Arc<Source>, split_size: u64) -> Result<Vec<Split>> {
        let mut splits = Vec::new();
        let mut start = 0;
        for &mark in &self.index()?.marks {
            if mark - start >= split_size {
                splits.push(Split::new(source, start, mark - start));
                start = mark;
            }
        }
        splits.push(Split::new(source, start, source.size() - start));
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
        block.for_each::<K, V>(|offset, record| visit(offset, Ok(record)))
    }

    fn dependencies(&self) -> Vec<Arc<dyn Any + Send + Sync>> {
        vec![self.lineage.clone(), self.footprint.clone()]
    }
}
