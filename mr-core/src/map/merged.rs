//! Maps sorted files a batch at a time, for a merge that takes them as its runs.

use std::any::Any;
use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::Range;

use mr_io::lender::{Lender, with_lender};
use mr_io::{Error, Result, SortKey, Writable};

use super::input::{Pace, SharedTask};
use super::loans::Loans;
use super::mapper::MapTask;
use super::order_check::find_misplaced;
use super::phase::Inputs;
use super::plan::{Plan, TaskGroup};
use crate::emit::Context;
use crate::os;
use crate::runtime::Runtime;
use crate::shuffle::{KeyLayout, LiveFiles, LiveRoom, MappedBatch, Supplier, Tag};
use crate::writer::Sink;

/// What a reader takes beside its loans, and what a file is expected to keep waiting.
const LEAST_READER: usize = 1 << 20;

/// The sorted files that are merged: the largest, as many as can be open at once.
pub(crate) fn choose_files<K: Writable, V: Writable>(
    runtime: &Runtime,
    plan: &Plan,
    inputs: &Inputs<'_, K, V>,
    room: &LiveRoom,
) -> LiveFiles {
    let mut files = plan.sorted_files();
    let source = |file: &Range<usize>| &plan.tasks[file.start].splits[0].source;
    files.sort_by_key(|file| Reverse(source(file).size()));
    // Threads, spills, outputs and the user's code get the other descriptors.
    let descriptors = os::open_file_limit().map_or(usize::MAX, |limit| limit as usize / 4);
    files.truncate(room.runs.min(descriptors));

    let (mut by_input, mut needed) = (BTreeMap::new(), 0);
    files.retain(|file| {
        let task = &plan.tasks[file.start];
        let own =
            *by_input.entry(task.input).or_insert_with(|| reader_memory(runtime, inputs, task));
        let own = own.saturating_add(LEAST_READER + plan.reading_memory());
        let fits = own <= room.readers - needed;
        needed += if fits { own } else { 0 };
        fits
    });
    files.sort_by_key(|file| file.start);
    let size = files.iter().map(|file| source(file).size()).sum();
    let readers = (room.readers / needed.max(1)).min(descriptors / files.len().max(1));
    LiveFiles { tasks: files, size, readers }
}

/// What a reader of `task` borrows for its first batch. One that fails is left to the shuffle.
fn reader_memory<K: Writable, V: Writable>(
    runtime: &Runtime,
    inputs: &Inputs<'_, K, V>,
    task: &MapTask,
) -> usize {
    let gauge = Gauge { runtime, most: Cell::new(0) };
    let read =
        || inputs.0[task.input].plannable().try_read(&task.splits[0], runtime.budget.read_limits());
    with_lender(&gauge, read).map_or(usize::MAX, |()| gauge.most.get())
}

/// Notes the largest loan. Nothing else runs yet, so the budget has room for it.
struct Gauge<'g> {
    runtime: &'g Runtime,
    most: Cell<usize>,
}

impl Lender for Gauge<'_> {
    fn lend(&self, bytes: usize) -> Result<Box<dyn Any + Send + Sync>> {
        self.most.set(self.most.get().max(bytes));
        let mut memory = self.runtime.account.reservation();
        memory.grow(bytes).map(|()| Box::new(memory) as _)
    }

    /// Each thread may hold such a batch, and its frames.
    fn lend_for_batch(&self, bytes: usize) -> Result<()> {
        self.most.set(self.most.get().max(bytes * self.runtime.budget.threads));
        Ok(())
    }

    fn temp_file(&self) -> Result<std::fs::File> {
        os::unnamed_file(&self.runtime.temp_dir)
    }

    fn take_spare(&self, _: usize) -> Option<Vec<u8>> {
        None
    }

    fn keep_spare(&self, buffer: Vec<u8>) {
        mr_io::lender::free(buffer);
    }
}

pub(crate) struct MergedFiles<'m, K, V> {
    context: &'m Context,
    inputs: &'m Inputs<'m, K, V>,
    tasks: &'m [MapTask],
    /// By their positions, each with the tag of its keys, if they have one.
    readers: BTreeMap<usize, (SharedTask<'m, K, V>, Option<Tag>)>,
    loans: Loans,
}

impl<'m, K: Writable, V: Writable> MergedFiles<'m, K, V> {
    pub(super) fn new(
        context: &'m Context,
        inputs: &'m Inputs<'m, K, V>,
        tasks: &'m [MapTask],
        groups: &[TaskGroup],
        layout: KeyLayout,
    ) -> Self {
        let mut readers = BTreeMap::new();
        for (number, group) in groups.iter().enumerate() {
            let TaskGroup::Merged(positions) = group else { continue };
            let tag = layout.is_tagged().then(|| KeyLayout::tag_of_group(number as u16));
            readers.extend(positions.clone().map(|at| (at, (inputs.share(&tasks[at]), tag))));
        }
        // A reader that waited for the loan of another would wait until that file has ended.
        MergedFiles { context, inputs, tasks, readers, loans: Loans::unlimited(&context.runtime) }
    }
}

impl<K: SortKey, V: Writable> Supplier for MergedFiles<'_, K, V> {
    fn supply(&self, task: usize, batch: &mut MappedBatch) -> Result<Option<u64>> {
        let ((read, tag), shuffles) = (&self.readers[&task], self.context.shuffles(None));
        let (runtime, types) = (&*self.context.runtime, PhantomData);
        let mut sink = Framing { runtime, batch, tag: *tag, number: None, types };
        self.context.work(shuffles, |state| {
            read(&mut sink, state, &self.loans.borrower(shuffles, &|_| Ok(())), Pace::OneBatch)
        })?;
        Ok(sink.number)
    }

    fn find_misplaced(&self, tasks: Range<usize>) -> Error {
        find_misplaced(self.context, self.inputs, &self.tasks[tasks])
    }
}

struct Framing<'f, K, V> {
    runtime: &'f Runtime,
    batch: &'f mut MappedBatch,
    tag: Option<Tag>,
    /// That of the batch, if there was one.
    number: Option<u64>,
    types: PhantomData<fn(K, V)>,
}

impl<K: SortKey, V: Writable> Sink<K, V> for Framing<'_, K, V> {
    fn put(&mut self, key: &K::At<'_>, value: &V::At<'_>) -> Result<()> {
        self.batch.push(
            #[inline(always)]
            |out| {
                K::encode_sorted(key, out)?;
                if let Some(tag) = &self.tag {
                    out.extend_from_slice(tag);
                }
                let key_end = out.len();
                K::encode_unsorted(key, out)?;
                V::write(value, out).map(|()| key_end)
            },
        )?;
        if self.batch.largest() > self.runtime.budget.max_record {
            self.runtime.budget.check_emitted(self.batch.largest())?;
        }
        Ok(())
    }

    fn begin_morsel(&mut self, morsel: u64) -> Result<()> {
        self.number = Some(morsel);
        Ok(())
    }
}
