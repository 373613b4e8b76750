//! Connects the phases of a job, and decides how threads share its output.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::AtomicU64;

use mr_io::key::FieldOrder;
use mr_io::output::Layout;
use mr_io::{Result, SortKey, Writable};

use super::map_shuffle::{MapShuffle, Sharing};
use crate::emit::Context;
use crate::map::{Inputs, MapPhase, Plan};
use crate::reduce::{Partitioning, ReducePhase, ReducerSource};
use crate::shuffle::{KeyLayout, LiveFiles, Readers, Shuffle, Sorted};
use crate::writer::{self, DescribeKey, Destination, ErasedFormat, Parts};

/// A whole job, with all of its types erased.
pub(crate) trait Phases {
    /// Refuses settings that contradict each other, then lists the inputs.
    fn plan(&self, reducers: usize, split_size: Option<u64>) -> Result<Plan>;

    fn type_name(&self) -> &'static str {
        std::any::type_name::<Self>()
    }

    /// The job, if it has been running since before it had a reducer.
    fn started(&self) -> Option<Result<Context>> {
        None
    }

    /// What each thread needs to write this format.
    fn writing_memory(&self, format: &dyn ErasedFormat) -> usize {
        format.working_memory()
    }

    /// Whether all of its tasks write one part, which is named as a reducer's is.
    fn has_one_part(&self) -> bool {
        false
    }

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
    /// That of the keys that they emit, if each emits them in their type's order.
    pub key_order: Option<FieldOrder>,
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

pub(crate) struct MapOnly<'j, K, V> {
    pub inputs: Inputs<'j, K, V>,
    pub has_one_part: bool,
}

impl<K: Writable, V: Writable> Phases for MapOnly<'_, K, V> {
    fn plan(&self, _: usize, split_size: Option<u64>) -> Result<Plan> {
        self.inputs.plan(split_size)
    }

    fn has_one_part(&self) -> bool {
        self.has_one_part
    }
}

impl<K: Writable, V: Writable> Pipeline<K, V> for MapOnly<'_, K, V> {
    fn write(
        &self,
        execution: &Execution<'_>,
        destination: &dyn Destination<K, V>,
        parts: &Parts<'_>,
    ) -> Result<()> {
        MapPhase::begin(execution.context, execution.plan, &self.inputs, &LiveFiles::default())
            .into_files(destination, parts)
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

    fn started(&self) -> Option<Result<Context>> {
        self.map.started()
    }

    fn reducers(&self) -> Option<Reducers> {
        Some(Reducers {
            total_order: self.map.options.total_order,
            custom_grouping: self.map.has_custom_grouping(),
            stateless: S::STATELESS,
            describe_key: KeyLayout::describe_bytes::<K>,
            key_order: self.map.emits_sorted_keys().then(K::field_order),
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
        self.map
            .stream::<W>(&Execution { reducers: 1, ..execution.clone() }, None)?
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
        // With enough partitions to go round, each thread can have files to itself. With fewer
        // than four each, the last ones would leave most threads idle.
        let direct = partitioned
            && destination.layout() == Layout::FilePerTask
            && !parts.are_cut()
            && (is_serial || partitions.len() >= 4 * runtime.budget.threads);
        let sharing = match (is_serial || direct, partitioned) {
            (false, _) => Sharing::Groups,
            (true, true) => Sharing::Partitions,
            (true, false) => Sharing::OneThread,
        };
        let first = parts.file_of(partitions.start);
        let ordered =
            (!direct).then(|| writer::ordered(runtime, parts, Some(first))).transpose()?;
        let writing = destination.working_memory();
        let readers =
            if S::STATELESS { Readers::Threads(writing) } else { Readers::Tasks(writing) };
        let feed = map.merging_feed(execution, sharing, readers, writing)?;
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
