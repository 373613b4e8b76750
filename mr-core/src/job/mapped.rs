//! A job that has inputs, and the choices about its shuffle and its reducer.

use std::cmp::Ordering;
use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use mr_io::{BoxError, InputFormat, OutputFormat, Owned, Result, SortKey, Writable};

use super::Job;
use super::join::Join;
use super::ready::Ready;
use crate::combine::{Aggregate, Aggregating, Combining, Greatest, Merge, Sum, Summable};
use crate::emit::{Emitter, Outcome};
use crate::exec::{
    Dataset, Execution, Grouping, MapOnly, MapReduce, MapShuffle, ShuffleOptions, Unchanged,
};
use crate::map::{self, Input, Inputs, MapTask, Mapper};
use crate::reduce::{self, Group, Merging, Reducer, ReducerSource, SortedStream};
use crate::runtime::Report;
use crate::shuffle::KeyComparator;
use crate::writer::Raw;

/// A job whose mappers emit keys of type `K` and values of type `V`.
///
/// Add more inputs, shape the shuffle, and choose a reducer; or run it as it is, map-only.
#[must_use = "a job does nothing until it is run"]
pub struct Mapped<'j, K: Writable, V: Writable, S = Unshuffled> {
    job: Job,
    pub(super) inputs: Inputs<'j, K, V>,
    options: ShuffleOptions<'j, K, V>,
    state: PhantomData<S>,
}

/// The state of a [`Mapped`] job that can take more inputs, or run map-only.
pub enum Unshuffled {}

/// The state of a [`Mapped`] job that has a shuffle setting, and so needs a reducer.
pub enum Shuffled {}

/// Implemented by [`Unshuffled`] alone.
#[diagnostic::on_unimplemented(
    message = "this job has a partitioner, combiner or comparator, so a reducer comes next",
    label = "too late for this",
    note = "call `.map(..)` for every input first, and end with `.reduce(..)`, `.fold(..)`, `.sum()` or `.sorted()` before `.run(..)`"
)]
pub trait TakesInputs {}

impl TakesInputs for Unshuffled {}

impl<K: Writable, V: Writable, S> Mapped<'_, K, V, S> {
    pub(super) fn new(job: Job) -> Self {
        Mapped {
            job,
            inputs: Inputs(Vec::new()),
            options: ShuffleOptions::default(),
            state: PhantomData,
        }
    }
}

impl<'j, K: Writable, V: Writable, S> Mapped<'j, K, V, S> {
    /// Adds another input, whose mapper emits the same types. Among equal keys, its records come
    /// after those of earlier inputs.
    pub fn map<I, F, R>(mut self, input: I, mapper: F) -> Self
    where
        S: TakesInputs,
        I: InputFormat + 'j,
        F: Fn(I::Record<'_>, &mut Emitter<'_, K, V>) -> R + Sync + 'j,
        R: Outcome,
    {
        self.inputs.0.push(Input::boxed(input, map::Stateless(mapper)));
        self
    }

    /// Adds another input with a [`Mapper`], which `setup` makes for each task.
    pub fn map_with<I, M, F>(mut self, input: I, setup: F) -> Self
    where
        S: TakesInputs,
        I: InputFormat + 'j,
        M: Mapper<I, Key = K, Value = V>,
        F: Fn(&MapTask) -> Result<M, BoxError> + Sync + 'j,
    {
        self.inputs.0.push(Input::boxed(input, map::Setup(setup)));
        self
    }

    /// Makes a bad record of the input added last fail the job, even with [`Job::skip_bad`]. Use it
    /// for a table that other records are looked up in, where a missing row would change them.
    pub fn strict(mut self) -> Self
    where
        S: TakesInputs,
    {
        if let Some(input) = self.inputs.0.last_mut() {
            input.make_strict();
        }
        self
    }

    /// Declares that the mapper of the input added last emits each file's records in the order of
    /// their keys. A record out of place then fails the job, and the result is that of a full sort.
    ///
    /// With one reducer, no combiner and a closure for a mapper, such files are merged as they are
    /// read, and only small ones that share a task are shuffled. Mappers and reducers then run at
    /// the same time. Under [`Self::sort_by`] it has no effect.
    pub fn presorted(self) -> Self
    where
        S: TakesInputs,
    {
        self.presorted_if(true)
    }

    /// The same, if `is_sorted`.
    #[doc(hidden)]
    pub fn presorted_if(mut self, is_sorted: bool) -> Self {
        if let Some(input) = self.inputs.0.last_mut().filter(|_| is_sorted) {
            input.make_presorted();
        }
        self
    }

    /// Adds the records of a dataset as they are. If it [is sorted](Dataset::is_sorted), it is
    /// [presorted](Self::presorted).
    pub fn read(mut self, dataset: &'j Dataset<K, V>) -> Self
    where
        S: TakesInputs,
        K: SortKey,
    {
        self.inputs.0.push(Unchanged::boxed(dataset));
        self.presorted_if(dataset.is_sorted())
    }

    /// [`Self::join`], with the records of a dataset as [`Self::read`] takes them.
    pub fn join_dataset<W: Writable>(self, dataset: &'j Dataset<K, W>) -> Join<'j, K, V, W>
    where
        S: TakesInputs,
        K: SortKey,
    {
        Join::new(self.job, self.inputs, Unchanged::boxed(dataset))
            .presorted_if(dataset.is_sorted())
    }

    /// Makes the inputs so far the left side of a join, and `input` its right side, which is
    /// [`strict`](Self::strict).
    pub fn join<I, W, F, R>(self, input: I, mapper: F) -> Join<'j, K, V, W>
    where
        S: TakesInputs,
        I: InputFormat + 'j,
        W: Writable,
        F: Fn(I::Record<'_>, &mut Emitter<'_, K, W>) -> R + Sync + 'j,
        R: Outcome,
    {
        Join::new(self.job, self.inputs, Input::boxed(input, map::Stateless(mapper)))
    }

    /// Runs the job map-only: see [`Ready::run`]. Each task writes a `part-m-` file, in input order.
    pub fn run(self, dir: impl AsRef<Path>, format: impl OutputFormat<K, V>) -> Result<Report>
    where
        S: TakesInputs,
    {
        self.map_only().run(dir, format)
    }

    /// Runs the job map-only: see [`Ready::store`].
    pub fn store(self) -> Result<Dataset<K, V>>
    where
        S: TakesInputs,
    {
        self.map_only().store()
    }

    /// Runs the job map-only: see [`Ready::save`].
    pub fn save(self, dir: impl AsRef<Path>) -> Result<Report>
    where
        S: TakesInputs,
    {
        self.map_only().save(dir)
    }

    /// Runs the job map-only: see [`Ready::collect`].
    pub fn collect(self) -> Result<Vec<(K, V)>>
    where
        S: TakesInputs,
        K: Owned,
        V: Owned,
    {
        self.map_only().collect()
    }

    /// Ends the job with no shuffle and no reducer.
    pub fn map_only(self) -> Ready<'j, K, V>
    where
        S: TakesInputs,
    {
        Ready::new(self.job, MapOnly { inputs: self.inputs, has_one_part: false })
    }

    pub(super) fn with(
        self,
        change: impl FnOnce(&mut ShuffleOptions<'j, K, V>),
    ) -> Mapped<'j, K, V, Shuffled> {
        let Mapped { job, inputs, mut options, .. } = self;
        change(&mut options);
        Mapped { job, inputs, options, state: PhantomData }
    }

    /// Chooses each key's reducer: `partitioner` gets the key and the number of reducers.
    ///
    /// It must keep the keys of a group together. The default is Hadoop's hash of the group fields.
    pub fn partition(
        self,
        partitioner: impl Fn(&K::At<'_>, usize) -> usize + Sync + 'j,
    ) -> Mapped<'j, K, V, Shuffled>
    where
        K: SortKey,
    {
        self.with(|options| options.partitioner = Some(Box::new(partitioner)))
    }

    /// Gives each reducer a range of keys, so that the part files in turn are one sorted whole.
    pub fn total_order(self) -> Mapped<'j, K, V, Shuffled>
    where
        K: SortKey,
    {
        self.with(|options| options.total_order = true)
    }

    /// Merges the values of identical keys, starting in the mappers: `combine` merges a later value
    /// into an earlier one. It must be associative. The reducer sees one value for each key.
    /// Under [`Self::sort_by`], keys that compare as equal are one key.
    pub fn combine(
        self,
        combine: impl for<'a> Fn(&mut V::At<'a>, V::At<'a>) + Send + Sync + 'j,
    ) -> Mapped<'j, K, V, Shuffled>
    where
        K: SortKey,
    {
        self.merge_values(Combining::<V, _>(combine, PhantomData), false)
    }

    /// A [combiner](Self::combine) that keeps the greatest value of each key, and the last of several
    /// such. It is faster than a merge that does the same.
    pub fn max_by(
        self,
        compare: impl for<'a> Fn(&V::At<'a>, &V::At<'a>) -> Ordering + Send + Sync + 'j,
    ) -> Mapped<'j, K, V, Shuffled>
    where
        K: SortKey,
    {
        self.merge_values(Greatest::<V, _>(compare, PhantomData), false).exact_merge()
    }

    /// Promises that the job's merge rounds nothing, although its values may hold floats, as when
    /// it keeps the greatest. Otherwise such values merge in input order alone, in the reducer.
    pub fn exact_merge(self) -> Mapped<'j, K, V, Shuffled> {
        self.with(|options| options.is_exact = true)
    }

    /// Promises that the job's merge gives one result for any order of the values, as when it keeps
    /// the greatest. Threads can then share a table, and combine well on one stream.
    pub fn commutative_merge(self) -> Mapped<'j, K, V, Shuffled> {
        self.with(|options| options.commutative = true)
    }

    fn merge_values(self, merge: impl Merge + 'j, whole_group: bool) -> Mapped<'j, K, V, Shuffled>
    where
        K: SortKey,
    {
        let combining = Arc::new(merge);
        self.with(|options| {
            options.combiners.push(Box::new(Arc::clone(&combining)));
            let merge = Arc::new(move |earlier: &[u8], later: &[&[u8]], out: &mut Vec<u8>| {
                combining.merge(earlier, later, out)
            });
            options.merging = Some(Merging { merge, whole_group, may_round: false });
            options.may_round = V::MAY_HOLD_FLOATS;
        })
    }

    /// Sorts by a hand-written comparator, which is slower than the key's own order. It also
    /// defines the groups, unless [`Self::group_by`] is given.
    pub fn sort_by(
        self,
        compare: impl for<'a> Fn(&K::At<'a>, &K::At<'a>) -> Ordering + Send + Sync + 'j,
    ) -> Mapped<'j, K, V, Shuffled>
    where
        K: SortKey,
    {
        let compare = Arc::new(compare);
        self.with(|options| {
            options.sort =
                Some(Box::new(move |layout| KeyComparator::<K, _>::erased(layout, &compare)))
        })
    }

    /// Groups by a hand-written comparator: a group goes on while each key compares equal to the
    /// one before it. Each partition is then reduced by one thread, while others sort for it.
    pub fn group_by(
        self,
        compare: impl for<'a> Fn(&K::At<'a>, &K::At<'a>) -> Ordering + Send + Sync + 'j,
    ) -> Mapped<'j, K, V, Shuffled>
    where
        K: SortKey,
    {
        let compare = Arc::new(compare);
        self.with(|options| {
            options.grouping = Grouping::Custom(Box::new(move |layout| {
                KeyComparator::<K, _>::erased(layout, &compare)
            }));
        })
    }

    /// Calls `reducer` on each group, from many threads, with the group's first key. What it emits
    /// is written in the order of the groups.
    pub fn reduce<A, B, F, R>(self, reducer: F) -> Ready<'j, A, B>
    where
        K: SortKey,
        A: Writable,
        B: Writable,
        F: Fn(K::At<'_>, &mut Group<'_, K, V>, &mut Emitter<'_, A, B>) -> R + Sync + 'j,
        R: Outcome,
    {
        self.reduce_from::<V, A, B>(reduce::Stateless(reducer))
    }

    /// Reduces with a [`Reducer`], which `setup` makes from each partition's number.
    pub fn reduce_with<R, F>(self, setup: F) -> Ready<'j, R::Key, R::Value>
    where
        K: SortKey,
        R: Reducer<K, V>,
        F: Fn(usize) -> Result<R, BoxError> + Sync + 'j,
    {
        self.reduce_from::<V, _, _>(reduce::Setup(setup))
    }

    /// Emits every record as it is, in sorted order: Hadoop's default reducer.
    pub fn sorted(self) -> Ready<'j, K, V>
    where
        K: SortKey,
    {
        self.with(|options| options.emits_keys = true).reduce_from::<V, K, V>(reduce::Identity)
    }

    /// Emits each group's first key with all of its values merged, as [`Self::combine`] merges them.
    pub fn fold(
        self,
        combine: impl for<'a> Fn(&mut V::At<'a>, V::At<'a>) + Send + Sync + 'j,
    ) -> Ready<'j, K, V>
    where
        K: SortKey,
    {
        self.merge_values(Combining::<V, _>(combine, PhantomData), true).sorted()
    }

    /// Emits each group's first key with the sum of its values. Integers are added in 128 bits, and
    /// a total that does not fit `V` is an error.
    pub fn sum(self) -> Ready<'j, K, V>
    where
        K: SortKey,
        V: Summable,
    {
        self.aggregate(Sum)
    }

    /// Emits each group's first key with the [`Aggregate`] of its values.
    pub fn aggregate<A: Aggregate<V> + 'j>(self, aggregate: A) -> Ready<'j, K, A::Output>
    where
        K: SortKey,
    {
        self.with(|options| options.emits_keys = true)
            .aggregate_with(aggregate, |key, result, out| out.emit_ref(&key, &result))
    }

    /// Calls `then` with each group's first key and the [`Aggregate`] of its values, to emit
    /// something else: a row for each of the top few, or only the totals that are large.
    pub fn aggregate_with<A, X, Y, F, R>(self, aggregate: A, then: F) -> Ready<'j, X, Y>
    where
        K: SortKey,
        A: Aggregate<V> + 'j,
        X: Writable,
        Y: Writable,
        F: Fn(K::At<'_>, A::Output, &mut Emitter<'_, X, Y>) -> R + Sync + 'j,
        R: Outcome,
    {
        let aggregate = Arc::new(aggregate);
        let combining = self.with(|options| {
            options.combiners.push(Box::new(Aggregating(Arc::clone(&aggregate))));
            (options.commutative, options.may_round) = (A::COMMUTATIVE, !A::EXACT);
        });
        let aggregating = Aggregating(aggregate);
        combining.reduce_from::<Raw, X, Y>(reduce::Stateless(
            #[inline(always)]
            move |key: K::At<'_>, group: &mut Group<'_, K, Raw>, out: &mut Emitter<'_, X, Y>| {
                let mut state = None;
                while let Some(shuffled) = group.next_value() {
                    aggregating.take::<V>(&mut state, shuffled)?;
                }
                // There is none only if reading failed, which fails the job.
                let Some(state) = state else { return Ok(()) };
                then(key, aggregating.0.finish(state)?, out).into_result()
            },
        ))
    }

    /// Maps and sorts now, and hands the sorted records or groups to the caller's own loop.
    pub fn stream(self) -> Result<SortedStream<'j, K, V>>
    where
        K: SortKey,
    {
        let (job, map) = self.into_parts();
        job.require_local_records("stream", "a stream")?;
        // A stream has no parts, so it is one partition.
        let plan = job.plan(|split_size| map.plan(1, split_size))?;
        job.note(&plan);
        let context = map.started().unwrap_or_else(|| job.settings.start(&plan, 0, None))?;
        let execution = Execution::new(&context, &plan, 1);
        let stream = context.runtime.enter(|| map.stream(&execution, map.merging()))?;
        plan.verify_sources()?;
        context.named.require_none().map(|()| stream)
    }

    /// `W` is what the shuffle holds for a value.
    pub(super) fn reduce_from<W: Writable, A: Writable, B: Writable>(
        self,
        source: impl ReducerSource<K, W, A, B> + 'j,
    ) -> Ready<'j, A, B>
    where
        K: SortKey,
    {
        let (job, map) = self.into_parts();
        Ready::new(job, MapReduce { map, source, types: PhantomData::<fn(W, A, B)> })
    }

    pub(crate) fn into_parts(self) -> (Job, MapShuffle<'j, K, V>) {
        (self.job, MapShuffle { inputs: self.inputs, options: self.options })
    }
}

impl Mapped<'_, (), ()> {
    /// Runs the job map-only: see [`Ready::run_named`].
    pub fn run_named(self, dir: impl AsRef<Path>) -> Result<Report> {
        self.map_only().run_named(dir)
    }
}
