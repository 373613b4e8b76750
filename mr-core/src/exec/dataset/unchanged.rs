//! A dataset as an input with no mapper. The side of a join then takes its values still encoded.

use std::any::Any;
use std::ops::Range;
use std::sync::Arc;

use mr_io::input::{ReadLimits, Source, Split};
use mr_io::{InputFormat, Result, Writable};

use super::{Block, Dataset};
use crate::emit::{Emitter, TaskState};
use crate::map::{Borrower, Input, MapInput, MapTask, Plannable, SharedTask, Stateless};
use crate::writer::{Marked, Raw, Sink};

pub(crate) struct Unchanged<'d, K: Writable, V: Writable> {
    dataset: &'d Dataset<K, V>,
    decoded: Box<dyn MapInput<K, V> + 'd>,
}

impl<'d, K: Writable, V: Writable> Unchanged<'d, K, V> {
    pub fn boxed(dataset: &'d Dataset<K, V>) -> Box<dyn MapInput<K, V> + 'd> {
        let decoded = Input::boxed(dataset, Stateless(emit::<K, V>));
        Box::new(Unchanged { dataset, decoded })
    }
}

#[inline(always)]
fn emit<K: Writable, V: Writable>(
    (key, value): (K::At<'_>, V::At<'_>),
    out: &mut Emitter<'_, K, V>,
) {
    out.emit_ref(&key, &value);
}

impl<K: Writable, V: Writable> MapInput<K, V> for Unchanged<'_, K, V> {
    fn plannable(&self) -> &dyn Plannable {
        self.decoded.plannable()
    }

    fn make_presorted(&mut self) {
        self.decoded.make_presorted();
    }

    fn run(
        &self,
        task: &MapTask,
        sink: &mut dyn Sink<K, V>,
        state: &mut dyn TaskState,
        borrower: &Borrower<'_>,
    ) -> Result<()> {
        self.decoded.run(task, sink, state, borrower)
    }

    fn share<'s>(&'s self, task: &'s MapTask) -> SharedTask<'s, K, V> {
        self.decoded.share(task)
    }

    fn marked<'j>(&self, side: u8) -> Option<Box<dyn MapInput<K, Marked> + 'j>>
    where
        Self: 'j,
    {
        let records = MarkedRecords { dataset: self.dataset, side };
        let mut input = Input::boxed(records, Stateless(emit::<K, Marked>));
        if self.plannable().is_presorted() {
            input.make_presorted();
        }
        Some(input)
    }
}

struct MarkedRecords<'d, K, V> {
    dataset: &'d Dataset<K, V>,
    side: u8,
}

#[diagnostic::do_not_recommend]
impl<K: Writable, V: Writable> InputFormat for MarkedRecords<'_, K, V> {
    type Record<'a> = (K::At<'a>, (u8, &'a [u8]));
    type Reader = Range<u64>;
    type Batch = Block;

    fn sources(&self) -> Result<Vec<Arc<Source>>> {
        InputFormat::sources(&self.dataset)
    }

    fn splits(&self, source: &Arc<Source>, split_size: u64) -> Result<Vec<Split>> {
        self.dataset.splits(source, split_size)
    }

    fn open(&self, split: &Split, limits: ReadLimits) -> Result<Range<u64>> {
        InputFormat::open(&self.dataset, split, limits)
    }

    fn fill(&self, unread: &mut Range<u64>, block: &mut Block) -> Result<bool> {
        self.dataset.fill(unread, block)
    }

    fn parse<'a>(
        &'a self,
        block: &'a mut Block,
        mut visit: impl FnMut(u64, Result<Self::Record<'a>>) -> Result<()>,
    ) -> Result<()> {
        block
            .for_each::<K, Raw>(|offset, (key, value)| visit(offset, Ok((key, (self.side, value)))))
    }

    fn dependencies(&self) -> Vec<Arc<dyn Any + Send + Sync>> {
        self.dataset.dependencies()
    }
}
