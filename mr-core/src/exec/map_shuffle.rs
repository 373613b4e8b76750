//! The first half of a job that has reducers: from its inputs to sorted records.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::Arc;

use mr_io::input::Source;
use mr_io::{Result, SortKey, Writable};

use super::config_error;
use super::intake::Collecting;
use super::pipeline::Execution;
use crate::combine::{Combiner, Merges, Sinks};
use crate::emit::{Context, KeyEncoder, Partitioner};
use crate::map::{Inputs, MapPhase, Plan, choose_files};
use crate::reduce::{ByComparator, ByFields, Merging, SortedStream, WholeKey};
use crate::runtime::{CombinerUse, Phase};
use crate::shuffle::{
    Comparator, Feed, GroupMarker, Helpers, Indivisible, KeyLayout, LiveFiles, LiveRoom, Order,
    ReadAhead, Readers, Shuffle, Sorted,
};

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
    /// How many places the reducer keeps in a group, beside the group's own.
    pub sides: usize,
    pub pushed: Option<Pushed>,
    /// The reducer emits only keys of its group, in their order.
    pub emits_keys: bool,
}

/// A sorter's records, which take the place of inputs.
pub(crate) struct Pushed {
    collecting: Cell<Option<Collecting>>,
    collected: Cell<Option<Shuffle<'static>>>,
}

impl From<Collecting> for Pushed {
    fn from(collecting: Collecting) -> Self {
        Pushed { collecting: Cell::new(Some(collecting)), collected: Cell::new(None) }
    }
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
            sides: 0,
            pushed: None,
            emits_keys: false,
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
            let mut plan = self.inputs.plan(split_size)?;
            let pushed = options.pushed.iter().map(|_| Arc::new(Source::named("<sorter>", 0)));
            plan.sources.extend(pushed);
            return Ok(plan);
        };
        Err(config_error(problem))
    }

    /// Finishes a sorter's intake. Its job is running already, and goes on with the reducers.
    pub fn started(&self) -> Option<Result<Context>> {
        let Pushed { collecting, collected } = self.options.pushed.as_ref()?;
        Some(collecting.take()?.finish().map(|(context, shuffle)| {
            collected.set(Some(shuffle));
            context
        }))
    }

    pub fn emits_sorted_keys(&self) -> bool {
        self.options.emits_keys && self.options.sort.is_none()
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

    /// The same, but presorted files are merged where that can be done. Each thread needs `writing`
    /// bytes for its output.
    pub fn merging_feed<'s>(
        &'s self,
        execution: &Execution<'s>,
        sharing: Sharing,
        readers: Readers,
        writing: usize,
    ) -> Result<Arc<Feed<'s>>> {
        let (&Execution { context, plan, reducers, runs, .. }, options) =
            (execution, &self.options);
        // Several reducers take their records by hash or by rank, and a combiner leaves few to sort.
        let may_merge = reducers == 1
            && runs.is_none()
            && options.sort.is_none()
            && options.combiners.is_empty();
        let room = LiveRoom::new(&context.runtime.budget, writing, options.sides);
        let files = may_merge.then(|| choose_files(&context.runtime, plan, &self.inputs, &room));
        let Some(files) = files.filter(|files| !files.tasks.is_empty()) else {
            return self.feed(execution, sharing, readers);
        };
        let map = MapPhase::begin(context, plan, &self.inputs, &files);
        let layout = self.layout(Some(&map), reducers);
        let supplier = Arc::new(map.merged_files(layout));
        let shuffle = self.begin_shuffle(context, self.map(execution, sharing, Some(map))?);
        let sorted = shuffle.merge_with((&files, supplier), context.shuffles(None), readers)?;
        let (_, marker) = self.order(layout, sharing);
        Ok(Feed::new(&context.runtime, sorted, marker, sharing == Sharing::OneThread))
    }

    /// Maps and shuffles, for the caller's thread to read all records. `W` is what the shuffle holds.
    pub fn stream<W: Writable>(
        &self,
        execution: &Execution<'_>,
        merging: Option<Merging<'j>>,
    ) -> Result<SortedStream<'j, K, W>> {
        if self.options.sort.is_some() || self.has_custom_grouping() {
            let feed = self.feed(execution, Sharing::OneThread, Readers::Stream)?;
            return SortedStream::new(&feed, Helpers::Called, merging);
        }
        let sorted = self.sort(execution, Sharing::OneThread, Readers::Stream)?.into_static();
        let (marker, _) = self.groups_by_bytes(sorted.order.layout);
        let feed = Feed::new(&execution.context.runtime, sorted, marker, true);
        SortedStream::new(&feed, Helpers::Ahead(ReadAhead::new(&feed)), merging)
    }

    fn groups_by_bytes(&self, layout: KeyLayout) -> (Box<dyn GroupMarker>, Indivisible) {
        match self.options.grouping {
            Grouping::WholeKey => (Box::new(WholeKey(layout)), Indivisible::Groups(WholeKey::len)),
            _ => (
                Box::new(ByFields::<K>(layout, PhantomData)),
                Indivisible::Groups(KeyLayout::group_len::<K>),
            ),
        }
    }

    /// How records compare, and where their groups start.
    pub fn order(
        &self,
        layout: KeyLayout,
        sharing: Sharing,
    ) -> (Order<'j>, Box<dyn GroupMarker + 'j>) {
        let options = &self.options;
        let comparator = options.sort.as_ref().map(|make| make(layout));
        let (marker, groups): (Box<dyn GroupMarker + 'j>, _) =
            match (&options.grouping, &comparator) {
                (Grouping::Custom(make), _) => {
                    (Box::new(ByComparator(make(layout))), Indivisible::Partitions)
                }
                (_, Some(sort)) => {
                    (Box::new(ByComparator(Arc::clone(sort))), Indivisible::Groups(WholeKey::len))
                }
                (_, None) => self.groups_by_bytes(layout),
            };
        let indivisible = if sharing == Sharing::Groups { groups } else { Indivisible::Partitions };
        (Order { layout, indivisible, comparator }, marker)
    }

    pub(super) fn sort(
        &self,
        execution: &Execution<'_>,
        sharing: Sharing,
        readers: Readers,
    ) -> Result<Sorted<'j>> {
        let context = execution.context;
        let begin =
            || MapPhase::begin(context, execution.plan, &self.inputs, &LiveFiles::default());
        let shuffle = match &self.options.pushed {
            None => self.map(execution, sharing, execution.runs.is_none().then(begin))?,
            Some(pushed) => {
                let mut shuffle: Shuffle<'j> = pushed.collected.take().ok_or_else(|| {
                    config_error("a sorter's records are read only once, so it cannot be checked")
                })?;
                shuffle.order = self.order(shuffle.order.layout, sharing).0;
                shuffle
            }
        };
        self.begin_shuffle(context, shuffle).finish(context.shuffles(None), readers)
    }

    /// Begins the phase that follows the mappers.
    fn begin_shuffle(&self, context: &Context, mut shuffle: Shuffle<'j>) -> Shuffle<'j> {
        // A side has the range that it reads, and the one where it began.
        shuffle.ranges_per_thread += 2 * self.options.sides;
        context.runtime.begin(Phase::Shuffle, 0);
        shuffle
    }

    fn layout(&self, map: Option<&MapPhase<'_, K, V>>, reducers: usize) -> KeyLayout {
        let is_tagged = self.keeps_order() && map.is_some_and(MapPhase::shares_tasks);
        KeyLayout::new(self.is_partitioned(reducers), is_tagged)
    }

    /// With no `map`, other processes have mapped.
    fn map(
        &self,
        execution: &Execution<'_>,
        sharing: Sharing,
        map: Option<MapPhase<'_, K, V>>,
    ) -> Result<Shuffle<'j>> {
        let &Execution { context, reducers, runs, digest, .. } = execution;
        let layout = self.layout(map.as_ref(), reducers);
        let shuffle = Shuffle::new(&context.runtime, self.order(layout, sharing).0);
        runs.map_or(Ok(()), |add| add(&shuffle))?;
        if let Some(map) = map {
            self.with_sinks(context, &shuffle, (reducers, map.workers), |sinks| {
                map.into_shuffle(sinks, (self.options.sort.is_none(), self.keeps_order()), digest)
            })?;
        }
        Ok(shuffle)
    }

    /// An empty shuffle, for records that come with tags of their own.
    pub(super) fn shuffle_for_sorter(&self, context: &Context) -> Shuffle<'j> {
        let (order, _) = self.order(KeyLayout::new(false, self.keeps_order()), Sharing::Groups);
        Shuffle::new(&context.runtime, order)
    }

    pub(super) fn with_sinks(
        &self,
        context: &Context,
        shuffle: &Shuffle<'_>,
        (reducers, workers): (usize, usize),
        fill: impl FnOnce(&Sinks<'_, K, V>) -> Result<()>,
    ) -> Result<()> {
        let (options, layout) = (&self.options, shuffle.order.layout);
        let encoder = &KeyEncoder { layout, reducers, partitioner: options.partitioner.as_deref() };
        // Keys that sort as equal without being identical would come out of a table in any order.
        let combines = !K::HAS_UNSORTED
            && options.sort.is_none()
            && match context.runtime.budget.combiner {
                CombinerUse::Freely => !self.rounds(),
                CombinerUse::Never => false,
                CombinerUse::Every(_) => true,
            };
        let merges = match (combines, options.commutative) {
            (false, _) => Merges::None,
            (true, false) => Merges::Neighbours,
            (true, true) => Merges::Any,
        };
        let shuffles = context.shuffles(Some(shuffle));
        let tables =
            options.combiners.first().map(|it| it.tables(shuffles, encoder, workers, merges));
        fill(&Sinks { context, shuffles, encoder, tables: tables.as_deref(), workers })
    }
}
