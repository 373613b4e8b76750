//! Feeds the records of one input to its mapper, and deals with the bad ones.

use std::any::Any;
use std::sync::Arc;

use mr_io::input::{ReadLimits, Source, Split};
use mr_io::lender::with_lender;
use mr_io::{ErrorKind, InputFormat, Place, Result, Writable};
use parking_lot::Mutex;

use super::loans::Borrower;
use super::mapper::{MapTask, Mapper, MapperSource};
use super::rejects::Rejects;
use crate::emit::{Emitter, TaskState};
use crate::runtime::{InputTally, catch_panic};
use crate::writer::Marked;
use crate::writer::{Sink, TaskId};

/// What planning needs to know of an input.
pub(crate) trait Plannable: Sync {
    fn sources(&self) -> Result<Vec<Arc<Source>>>;

    fn splits(&self, source: &Arc<Source>, split_size: u64) -> Result<Vec<Split>>;

    fn dependencies(&self) -> Vec<Arc<dyn Any + Send + Sync>>;

    fn is_stateless(&self) -> bool;

    fn is_presorted(&self) -> bool;

    /// Reads the first batch of `split`, and drops it.
    fn try_read(&self, split: &Split, limits: ReadLimits) -> Result<()>;

    fn type_name(&self) -> &'static str {
        std::any::type_name::<Self>()
    }
}

/// An input format and its mapper, with their types erased.
pub(crate) trait MapInput<K: Writable, V: Writable>: Sync {
    fn plannable(&self) -> &dyn Plannable;

    /// Makes a bad record fail the job, whatever its allowance. It is called before the input is
    /// wrapped in another.
    fn make_strict(&mut self) {}

    /// Says that its mapper emits the records of each file in order.
    fn make_presorted(&mut self);

    /// Runs a whole task on this thread.
    fn run(
        &self,
        task: &MapTask,
        sink: &mut dyn Sink<K, V>,
        state: &mut dyn TaskState,
        borrower: &Borrower<'_>,
    ) -> Result<()>;

    /// Prepares a task of one split for many threads, which take turns to read a batch. Each batch
    /// is a morsel of the sink.
    fn share<'s>(&'s self, task: &'s MapTask) -> SharedTask<'s, K, V>;

    /// The same records as a `side` of a join takes them, if it has its values encoded already.
    fn marked<'j>(&self, _side: u8) -> Option<Box<dyn MapInput<K, Marked> + 'j>>
    where
        Self: 'j,
    {
        None
    }
}

pub(crate) type SharedTask<'s, K, V> = Box<
    dyn Fn(&mut dyn Sink<K, V>, &mut dyn TaskState, &Borrower<'_>, Pace) -> Result<()>
        + Send
        + Sync
        + 's,
>;

/// How much of a shared task one call maps.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pace {
    ToTheEnd,
    OneBatch,
}

pub(crate) struct Input<I: InputFormat, S> {
    format: I,
    mappers: S,
    stateless: bool,
    strict: bool,
    presorted: bool,
    /// Kept between the calls that map [one batch](Pace::OneBatch).
    batches: Mutex<Vec<I::Batch>>,
}

impl<I: InputFormat, S> Input<I, S> {
    pub fn boxed<'j, K: Writable, V: Writable>(
        format: I,
        mappers: S,
    ) -> Box<dyn MapInput<K, V> + 'j>
    where
        I: 'j,
        S: MapperSource<I, K, V> + 'j,
    {
        Box::new(Input {
            format,
            mappers,
            stateless: S::STATELESS,
            strict: false,
            presorted: false,
            batches: Mutex::default(),
        })
    }

    /// Counts a file's skipped lines for only one of its splits.
    fn skipped_lines(&self, split: &Split, reader: &I::Reader) -> u64 {
        if split.start == 0 { self.format.skipped_lines(reader) } else { 0 }
    }
}

impl<I: InputFormat, S: Sync> Plannable for Input<I, S> {
    fn sources(&self) -> Result<Vec<Arc<Source>>> {
        self.format.sources()
    }

    fn splits(&self, source: &Arc<Source>, split_size: u64) -> Result<Vec<Split>> {
        self.format.splits(source, split_size)
    }

    fn dependencies(&self) -> Vec<Arc<dyn Any + Send + Sync>> {
        self.format.dependencies()
    }

    fn is_stateless(&self) -> bool {
        self.stateless
    }

    fn is_presorted(&self) -> bool {
        self.presorted
    }

    fn try_read(&self, split: &Split, limits: ReadLimits) -> Result<()> {
        catch_panic(|| {
            self.format
                .fill(&mut self.format.open(split, limits)?, &mut I::Batch::default())
                .map(drop)
        })
    }
}

enum Turn<R> {
    Unopened,
    /// With the number of the next batch.
    Open(R, u64),
    Ended,
}

impl<I: InputFormat, K: Writable, V: Writable, S: MapperSource<I, K, V>> MapInput<K, V>
    for Input<I, S>
{
    fn plannable(&self) -> &dyn Plannable {
        self
    }

    fn make_strict(&mut self) {
        self.strict = true;
    }

    fn make_presorted(&mut self) {
        self.presorted = true;
    }

    fn run(
        &self,
        task: &MapTask,
        sink: &mut dyn Sink<K, V>,
        state: &mut dyn TaskState,
        borrower: &Borrower<'_>,
    ) -> Result<()> {
        let runtime = Arc::clone(&state.context().runtime);
        state.begin(TaskId::Map(task.index), 0)?;
        let mut mapper = in_file(&task.splits[0], borrower, || Ok(self.mappers.setup(task)?))?;
        let mut out = Emitter::new(sink, state);
        let mut batch = I::Batch::default();
        for split in &task.splits {
            runtime.check()?;
            out.file = split.source.path();
            if split.start == 0 {
                out.sink.begin_file();
            }
            let (mut limits, mut batches_left) = (runtime.budget.read_limits(), u64::MAX);
            if let Some(sample) = task.sample {
                (limits.batch_size, batches_left) = sample;
            }
            in_file(split, borrower, || {
                let mut reader = self.format.open(split, limits)?;
                out.state.counters().skipped_lines += self.skipped_lines(split, &reader);
                while batches_left > 0 && self.format.fill(&mut reader, &mut batch)? {
                    map_batch(self, (task, split), &mut batch, &mut mapper, &mut out)?;
                    borrower.end_batch(&mut batch, true);
                    batches_left -= 1;
                }
                Ok(())
            })?;
            borrower.end_batch(&mut batch, false);
            runtime.advance(split.length, 0);
        }
        in_file(&task.splits[task.splits.len() - 1], borrower, || {
            let result = mapper.cleanup(&mut out);
            out.settle(result)
        })?;
        out.state.counters().map_output_records += out.main_records();
        Ok(())
    }

    fn share<'s>(&'s self, task: &'s MapTask) -> SharedTask<'s, K, V> {
        let split = &task.splits[0];
        let turn = Mutex::new(Turn::Unopened);
        Box::new(move |sink, state, borrower, pace| {
            let runtime = Arc::clone(&state.context().runtime);
            let read = |batch: &mut I::Batch| {
                let mut turn = turn.lock();
                // A reader that fails is left `Ended`, so that only one thread reports it.
                borrower.morsel.set(if let Turn::Open(_, morsel) = *turn { morsel } else { 0 });
                let (mut reader, morsel) = match std::mem::replace(&mut *turn, Turn::Ended) {
                    Turn::Unopened => {
                        let reader = self.format.open(split, runtime.budget.read_limits())?;
                        let skipped_lines = self.skipped_lines(split, &reader);
                        runtime.report.lock().counters.skipped_lines += skipped_lines;
                        (reader, 0)
                    }
                    Turn::Open(reader, morsel) => (reader, morsel),
                    Turn::Ended => return Ok(None),
                };
                if !runtime.serial.time(|| self.format.fill(&mut reader, batch))? {
                    runtime.advance(split.length, 0);
                    return Ok(None);
                }
                *turn = Turn::Open(reader, morsel + 1);
                Ok(Some(morsel))
            };
            let mut mapper = self.mappers.setup(task)?;
            let mut batch = self.batches.lock().pop().unwrap_or_default();
            while let Some(morsel) = in_file(split, borrower, || read(&mut batch))? {
                state.begin(TaskId::Map(task.index), morsel)?;
                sink.begin_morsel(morsel)?;
                sink.begin_part(task.index)?;
                let mut out = Emitter::new(sink, state);
                out.file = split.source.path();
                in_file(split, borrower, || {
                    map_batch(self, (task, split), &mut batch, &mut mapper, &mut out)
                })?;
                out.state.counters().map_output_records += out.main_records();
                borrower.end_batch(&mut batch, false);
                sink.end_morsel()?;
                if pace == Pace::OneBatch {
                    break;
                }
            }
            borrower.end_batch(&mut batch, false);
            self.batches.lock().extend((pace == Pace::OneBatch).then_some(batch));
            Ok(())
        })
    }
}

/// Lends to the split's reader during `work`, and gives a failure with no better place its file.
fn in_file<T>(
    split: &Split,
    borrower: &Borrower<'_>,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    with_lender(borrower, || catch_panic(work)).map_err(|error| match error.kind() {
        ErrorKind::Cancelled => error,
        _ => error.at(Place::File(split.source.path().to_owned())),
    })
}

#[inline(never)]
fn map_batch<I: InputFormat, M: Mapper<I>, S>(
    Input { format, strict, .. }: &Input<I, S>,
    (task, split): (&MapTask, &Split),
    batch: &mut I::Batch,
    mapper: &mut M,
    out: &mut Emitter<'_, M::Key, M::Value>,
) -> Result<()> {
    let runtime = Arc::clone(&out.state.context().runtime);
    let mut records = 0;
    let mut rejects = Rejects::default();
    let mut blamed = false;
    let mapped = catch_panic(|| {
        format.parse(
            batch,
            #[inline(always)]
            |offset, record| {
                records += 1;
                out.offset = offset;
                let emitted = out.emitted;
                let result = match record {
                    Ok(record) => {
                        let result = mapper.map(record, out);
                        out.settle(result)
                    }
                    Err(error) => Err(error),
                };
                let Err(error) = result else { return runtime.check() };
                let untouched = out.emitted == emitted;
                rejects
                    .add(error, offset, untouched, *strict, out.state)
                    .inspect_err(|_| blamed = true)
            },
        )
    });
    out.state.counters().map_input_records += records;
    runtime.advance(0, records);
    if let Err(error) = mapped {
        let at_record = match error.kind() {
            ErrorKind::Cancelled => false,
            ErrorKind::Panic => records > 0,
            _ => blamed && error.place().is_none(),
        };
        return Err(if at_record {
            error.at(format.locate(split, batch, out.offset)?.place)
        } else {
            error
        });
    }
    let mut tally = InputTally { accepted: records - rejects.count, first_reject: None };
    if rejects.count > 0 {
        rejects.write(out.state, task.index, &mut tally, &|offset| {
            format.locate(split, batch, offset)
        })?;
    }
    runtime.report.lock().tally(task.input, tally);
    Ok(())
}
