//! Connects the phases of a job, and decides how threads share its output.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use mr_io::output::Layout;
use mr_io::{Result, SortKey, Writable};

use super::config_error;
use crate::combine::Combiner;
use crate::emit::{Context, KeyEncoder, Partitioner};
use crate::map::{Inputs, MapPhase, Plan};
use crate::reduce::{
    ByComparator, ByFields, Merging, Partitioning, ReducePhase, ReducerSource, SortedStream,
    WholeKey,
};
use crate::runtime::{CombinerUse, Phase};
use crate::shuffle::{
    Comparator, Feed, GroupMarker, Indivisible, KeyLayout, Order, Readers, Shuffle, Sorted,
};
use crate::writer::{self, DescribeKey, Destination, Parts};

/// A whole job, with all of its types erased.
pub(crate) trait Phases {
    /// Refuses settings that contradict each other, then lists the inputs.
    fn plan(&self, reducers: usize, split_size: Option<u64>) -> Result<Plan>;

    /// `None` for a map-only job.
    fn reducers(&self) -> Option<Reducers> {
        None
    }

    /// Maps and sorts, for a job that has reducers in other processes.
    fn sort(&self, _: &Execution<'_>) -> Result<Sorted<'_>> {
        unreachable!("a map-only job sorts nothing")
    }

    /// Fails if a custom partitioner sends the keys of one group to different reducers.
    fn check_partitioner(&self, _: &Execution<'_>) -> Result<()> {
        Ok(())
    }
}

/// The same, with the types of its output.
pub(crate) trait Pipeline<K: Writable, V: Writable>: Phases {
    fn write(
        &self,
        execution: &Execution<'_>,
        destination: &dyn Destination<K, V>,
        parts: &Parts<'_>,
    ) -> Result<()>;
}

/// What decides how a job's reducers can be shared out.
pub(crate) struct Reducers {
    pub total_order: bool,
    pub custom_grouping: bool,
    pub stateless: bool,
    pub describe_key: DescribeKey,
}

type AddRuns<'a> = &'a dyn Fn(&Shuffle<'_>) -> Result<()>;

/// What this process is to do of a job.
#[derive(Clone)]
pub(crate) struct Execution<'e> {
    pub context: &'e Context,
    pub plan: &'e Plan,
    pub reducers: usize,
    pub partitions: Range<usize>,
    /// Adds the runs that other processes have sorted, in place of mapping.
    pub runs: Option<AddRuns<'e>>,
    /// See [`MapPhase::into_shuffle`].
    pub digest: Option<&'e AtomicU64>,
}

impl<'e> Execution<'e> {
    /// All of it.
    pub fn new(context: &'e Context, plan: &'e Plan, reducers: usize) -> Self {
        Execution { context, plan, reducers, partitions: 0..reducers, runs: None, digest: None }
    }
}

pub(crate) struct MapOnly<'j, K, V>(pub Inputs<'j, K, V>);

impl<K: Writable, V: Writable> Phases for MapOnly<'_, K, V> {
    fn plan(&self, _: usize, split_size: Option<u64>) -> Result<Plan> {
        self.0.plan(split_size)
    }
}

impl<K: Writable, V: Writable> Pipeline<K, V> for MapOnly<'_, K, V> {
    fn write(
        &self,
        execution: &Execution<'_>,
        destination: &dyn Destination<K, V>,
        parts: &Parts<'_>,
    ) -> Result<()> {
        MapPhase::begin(execution.context, execution.plan, &self.0).into_files(destination, parts)
    }
}

/// Makes a hand-written comparator once the layout of the keys is known.
type MakeComparator<'j> = Box<dyn Fn(KeyLayout) -> Arc<dyn Comparator + 'j> + 'j>;

pub(crate) enum Grouping<'j> {
    /// The key's group fields, or the hand-written sort if there is one.
    Default,
    WholeKey,
    Custom(MakeComparator<'j>),
}

pub(crate) struct ShuffleOptions<'j, K: Writable, V: Writable> {
    pub partitioner: Option<Box<Partitioner<'j, K>>>,
    pub total_order: bool,
    pub sort: Option<MakeComparator<'j>>,
    pub grouping: Grouping<'j>,
    /// A second one is refused when the job is run.
    pub combiners: Vec<Box<dyn Combiner<K, V> + 'j>>,
    pub commutative: bool,
    /// Whether the merged type can round, and whether the user has said that the merge does not.
    pub may_round: bool,
    pub is_exact: bool,
    pub merging: Option<Merging<'j>>,
}

impl<K: Writable, V: Writable> Default for ShuffleOptions<'_, K, V> {
    fn default() -> Self {
        ShuffleOptions {
            partitioner: None,
            total_order: false,
            sort: None,
            grouping: Grouping::Default,
            combiners: Vec::new(),
            commutative: false,
            may_round: false,
            is_exact: false,
            merging: None,
        }
    }
}

/// The smallest part of the sorted records that a thread can take.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sharing {
    Groups,
    Partitions,
    OneThread,
}

pub(crate) struct MapShuffle<'j, K: Writable, V: Writable> {
    pub inputs: Inputs<'j, K, V>,
    pub options: ShuffleOptions<'j, K, V>,
}

impl<'j, K: SortKey, V: Writable> MapShuffle<'j, K, V> {
    pub fn plan(&self, reducers: usize, split_size: Option<u64>) -> Result<Plan> {
        let options = &self.options;
        let hashes = self.is_partitioned(reducers) && options.partitioner.is_none();
        let problem = if options.partitioner.is_some() && options.total_order {
            "a job has a partitioner or a total order, not both"
        } else if hashes && (options.sort.is_some() || self.has_custom_grouping()) {
            "with a hand-written comparator and several reducers, hashing would split groups; add \
             `.partition(..)` or `.total_order()`"
        } else if options.combiners.len() > 1 {
            "a job has one combiner; `fold`, `sum` and `aggregate` bring their own, so drop `.combine(..)`"
        } else if K::HAS_UNSORTED
            && options.merging.as_ref().is_some_and(|merging| !merging.whole_group)
        {
            "a combiner would lose the unsorted fields of the keys that it merges; move those \
             fields into the value, or add them to `sort_by`"
        } else {
            return self.inputs.plan(split_size);
        };
        Err(config_error(problem))
    }

    pub fn has_custom_grouping(&self) -> bool {
        matches!(self.options.grouping, Grouping::Custom(_))
    }

    pub fn is_partitioned(&self, reducers: usize) -> bool {
        reducers > 1 && !self.options.total_order
    }

    /// Whether records with equal keys could be told apart.
    fn keeps_order(&self) -> bool {
        let has_value = size_of::<V::At<'static>>() > 0;
        let commutes = self.options.commutative && !self.rounds();
        self.options.sort.is_some() || K::HAS_UNSORTED || (has_value && !commutes)
    }

    fn rounds(&self) -> bool {
        self.options.may_round && !self.options.is_exact
    }

    pub fn merging(&self) -> Option<Merging<'j>> {
        self.options.merging.clone().map(|merging| Merging { may_round: self.rounds(), ..merging })
    }

    /// Maps and shuffles, for threads to take the records from.
    pub fn feed(
        &self,
        execution: &Execution<'_>,
        sharing: Sharing,
        readers: Readers,
    ) -> Result<Arc<Feed<'j>>> {
        let sorted = self.sort(execution, sharing, readers)?;
        let (_, marker) = self.order(sorted.order.layout, sharing);
        Ok(Feed::new(&execution.context.runtime, sorted, marker, sharing == Sharing::OneThread))
    }

    /// How records compare, and where their groups start.
    pub fn order(
        &self,
        layout: KeyLayout,
        sharing: Sharing,
    ) -> (Order<'j>, Box<dyn GroupMarker + 'j>) {
        let options = &self.options;
        let comparator = options.sort.as_ref().map(|make| make(layout));
        let whole_keys = Indivisible::Groups(WholeKey::len);
        let (marker, groups): (Box<dyn GroupMarker + 'j>, _) =
            match (&options.grouping, &comparator) {
                (Grouping::Custom(make), _) => {
                    (Box::new(ByComparator(make(layout))), Indivisible::Partitions)
                }
                (_, Some(sort)) => (Box::new(ByComparator(Arc::clone(sort))), whole_keys),
                (Grouping::WholeKey, None) => (Box::new(WholeKey(layout)), whole_keys),
                (Grouping::Default, None) => (
                    Box::new(ByFields::<K>(layout, PhantomData)),
                    Indivisible::Groups(KeyLayout::group_len::<K>),
                ),
            };
        let indivisible = if sharing == Sharing::Groups { groups } else { Indivisible::Partitions };
        (Order { layout, indivisible, comparator }, marker)
    }

    fn sort(
        &self,
        execution: &Execution<'_>,
        sharing: Sharing,
        readers: Readers,
    ) -> Result<Sorted<'j>> {
        let &Execution { context, plan, reducers, runs, digest, .. } = execution;
        let (runtime, options) = (&context.runtime, &self.options);
        let map = runs.is_none().then(|| MapPhase::begin(context, plan, &self.inputs));
        let is_tagged = self.keeps_order() && map.as_ref().is_some_and(MapPhase::shares_tasks);
        let layout = KeyLayout::new(self.is_partitioned(reducers), is_tagged);
        let shuffle = Shuffle::new(runtime, self.order(layout, sharing).0);
        runs.map_or(Ok(()), |add| add(&shuffle))?;
        if let Some(map) = map {
            let encoder =
                KeyEncoder::<K> { layout, reducers, partitioner: options.partitioner.as_deref() };
            // Keys that sort as equal without being identical would come out of a table in any order.
            let combines = !K::HAS_UNSORTED
                && options.sort.is_none()
                && match runtime.budget.combiner {
                    CombinerUse::Freely => !self.rounds(),
                    CombinerUse::Never => false,
                    CombinerUse::Every(_) => true,
                };
            let shuffles = context.shuffles(Some(&shuffle));
            let tables = options
                .combiners
                .first()
                .map(|it| it.tables(shuffles, &encoder, map.workers, combines));
            map.into_shuffle(shuffles, &encoder, tables.as_deref(), self.keeps_order(), digest)?;
        }
        runtime.begin(Phase::Shuffle, 0);
        shuffle.finish(context.shuffles(None), readers)
    }
}

/// `W` is what the shuffle holds for a value.
pub(crate) struct MapReduce<'j, K: Writable, V: Writable, W, S, A, B> {
    pub map: MapShuffle<'j, K, V>,
    pub source: S,
    pub types: PhantomData<fn(W, A, B)>,
}

impl<K: SortKey, V: Writable, W: Writable, A: Writable, B: Writable, S: ReducerSource<K, W, A, B>>
    Phases for MapReduce<'_, K, V, W, S, A, B>
{
    fn plan(&self, reducers: usize, split_size: Option<u64>) -> Result<Plan> {
        self.map.plan(reducers, split_size)
    }

    fn reducers(&self) -> Option<Reducers> {
        Some(Reducers {
            total_order: self.map.options.total_order,
            custom_grouping: self.map.has_custom_grouping(),
            stateless: S::STATELESS,
            describe_key: KeyLayout::describe_bytes::<K>,
        })
    }

    fn sort(&self, execution: &Execution<'_>) -> Result<Sorted<'_>> {
        self.map.sort(execution, Sharing::Groups, Readers::Threads(0))
    }

    fn check_partitioner(&self, execution: &Execution<'_>) -> Result<()> {
        let reducers = execution.reducers;
        let Some(partitioner) = self.map.options.partitioner.as_ref().filter(|_| reducers > 1)
        else {
            return Ok(());
        };
        let feed = self.map.feed(
            &Execution { reducers: 1, ..execution.clone() },
            Sharing::OneThread,
            Readers::Stream,
        )?;
        SortedStream::<K, W>::new(&feed, None)?
            .check_groups_are_whole(|key| partitioner(key, reducers))
    }
}

impl<K: SortKey, V: Writable, W: Writable, A: Writable, B: Writable, S: ReducerSource<K, W, A, B>>
    Pipeline<A, B> for MapReduce<'_, K, V, W, S, A, B>
{
    fn write(
        &self,
        execution: &Execution<'_>,
        destination: &dyn Destination<A, B>,
        parts: &Parts<'_>,
    ) -> Result<()> {
        let (Execution { context, reducers, partitions, .. }, map) = (execution.clone(), &self.map);
        let (runtime, partitioned) = (&*context.runtime, map.is_partitioned(reducers));
        // Only neighbouring keys tell where a hand-written group ends, so no thread can start midway.
        let is_serial = !S::STATELESS || map.has_custom_grouping();
        // With enough partitions to go round, each thread can have files to itself.
        let direct = partitioned
            && destination.layout() == Layout::FilePerTask
            && (is_serial || partitions.len() >= 4 * runtime.budget.threads);
        let sharing = match (is_serial || direct, partitioned) {
            (false, _) => Sharing::Groups,
            (true, true) => Sharing::Partitions,
            (true, false) => Sharing::OneThread,
        };
        let first = parts.file_of(partitions.start);
        let ordered =
            (!direct).then(|| writer::ordered(runtime, parts, Some(first))).transpose()?;
        let feed = map.feed(execution, sharing, Readers::Threads(destination.working_memory()))?;
        let partitioning = match partitions.len() > 1 && !map.options.combiners.is_empty() {
            _ if partitioned => Partitioning::ByKey,
            true => Partitioning::by_groups(&feed)?,
            false => Partitioning::by_records(&feed),
        };
        let merging = map.merging();
        ReducePhase { context, feed, merging, partitions, partitioning, parts, ordered }
            .run(&self.source, destination)
    }
}
