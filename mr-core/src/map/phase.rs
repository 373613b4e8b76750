//! Runs all map tasks, into a shuffle or straight into files.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use mr_io::{Result, SortKey, Writable};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::input::{MapInput, Pace, SharedTask};
use super::loans::{Borrower, Loans};
use super::mapper::MapTask;
use super::merged::MergedFiles;
use super::order_check::{Checking, Seams, find_misplaced};
use super::plan::{Plan, TaskGroup};
use super::segments::Segments;
use crate::combine::Sinks;
use crate::emit::{Context, KeyEncoder, TaskState};
use crate::os;
use crate::runtime::Phase;
use crate::shuffle::{KeyLayout, LiveFiles};
use crate::writer::{self, Destination, Parts, Sink};

/// A job's inputs, in the order in which they were declared.
pub(crate) struct Inputs<'j, K, V>(pub Vec<Box<dyn MapInput<K, V> + 'j>>);

impl<K: Writable, V: Writable> Inputs<'_, K, V> {
    pub fn plan(&self, split_size: Option<u64>) -> Result<Plan> {
        let inputs: Vec<_> = self.0.iter().map(|input| input.plannable()).collect();
        Plan::new(&inputs, split_size)
    }

    pub(super) fn run(
        &self,
        task: &MapTask,
        sink: &mut dyn Sink<K, V>,
        state: &mut dyn TaskState,
        borrower: &Borrower<'_>,
    ) -> Result<()> {
        self.0[task.input].run(task, sink, state, borrower)
    }

    pub(super) fn share<'s>(&'s self, task: &'s MapTask) -> SharedTask<'s, K, V> {
        self.0[task.input].share(task)
    }
}

pub(crate) struct MapPhase<'p, K, V> {
    context: &'p Context,
    plan: &'p Plan,
    tasks: &'p [MapTask],
    inputs: &'p Inputs<'p, K, V>,
    groups: Vec<TaskGroup>,
    loans: Loans,
    pub workers: usize,
}

enum Work<'w, K, V> {
    Tasks(Segments),
    Shared(SharedTask<'w, K, V>),
    None,
}

impl<'p, K: Writable, V: Writable> MapPhase<'p, K, V> {
    /// It leaves out the tasks of the `merged` files.
    pub fn begin(
        context: &'p Context,
        plan: &'p Plan,
        inputs: &'p Inputs<'p, K, V>,
        merged: &LiveFiles,
    ) -> Self {
        let (runtime, budget) = (&context.runtime, &context.runtime.budget);
        runtime.begin(Phase::Map, plan.size().saturating_sub(merged.size));
        let counters = &mut runtime.report.lock().counters;
        (counters.map_tasks, counters.bytes_read) = (plan.tasks.len() as u64, plan.size());
        let groups =
            plan.groups(budget.threads, budget.read_limits().batch_size as u64 / 4, &merged.tasks);
        let (tasks, loans) = (&plan.tasks[..], Loans::new(runtime));
        let mut phase =
            MapPhase { context, plan, tasks, inputs, groups, loans, workers: budget.threads };
        if !phase.shares_tasks() {
            phase.workers = tasks.len().clamp(1, budget.threads);
        }
        phase
    }

    /// Whether threads take turns on some task, so that keys need tags to keep ties in order.
    pub fn shares_tasks(&self) -> bool {
        self.groups.iter().any(|group| matches!(group, TaskGroup::Shared(_)))
    }

    /// What maps the files that it leaves out.
    pub fn merged_files(&self, layout: KeyLayout) -> MergedFiles<'p, K, V> {
        MergedFiles::new(self.context, self.inputs, self.tasks, &self.groups, layout)
    }

    /// `checks_order` says whether presorted inputs are checked, and `keeps_order` whether records with
    /// equal keys could be told apart. `digest` gets the sum of a hash of each record and its partition,
    /// which no threads, spills or combining change.
    pub fn into_shuffle(
        self,
        sinks: &Sinks<'_, K, V>,
        (checks_order, keeps_order): (bool, bool),
        digest: Option<&AtomicU64>,
    ) -> Result<()>
    where
        K: SortKey,
    {
        let prepare = |group: &TaskGroup| match group {
            TaskGroup::Tasks(tasks) => Work::Tasks(Segments::new(tasks.clone(), self.workers)),
            &TaskGroup::Shared(task) => Work::Shared(self.inputs.share(&self.tasks[task])),
            TaskGroup::Merged(_) => Work::None,
        };
        let (groups, seams): (Vec<_>, _) =
            (self.groups.iter().map(prepare).collect(), Seams::default());
        let Sinks { shuffles, encoder, .. } = *sinks;
        sinks.fill(&|worker, sink, state| {
            let borrower = &self.loans.borrower(shuffles, &|_| Ok(()));
            let run_checked =
                |position: usize, sink: &mut dyn Sink<K, V>, state: &mut dyn TaskState| {
                    let task = &self.tasks[position];
                    if !checks_order || !self.plan.is_presorted(task) {
                        return self.inputs.run(task, sink, state, borrower);
                    }
                    let mut sink = Checking::new(Some(sink));
                    self.inputs
                        .run(task, &mut sink, state, borrower)
                        .map(|()| seams.add(position, sink))
                };
            let run = |task: usize, sink: &mut dyn Sink<K, V>, state: &mut dyn TaskState| {
                let Some(digest) = digest else { return run_checked(task, sink, state) };
                let mut sink = Digesting { sink, encoder, sum: 0, bytes: Vec::new() };
                run_checked(task, &mut sink, state)?;
                digest.fetch_add(sink.sum, Relaxed);
                Ok(())
            };
            // Threads start at different groups, so that several streams are decoded at once.
            let first = worker * groups.len() / self.workers;
            for (number, group) in groups.iter().enumerate().cycle().skip(first).take(groups.len())
            {
                sink.begin_task_group(number as u16)?;
                match group {
                    Work::Shared(work) => work(&mut *sink, state, borrower, Pace::ToTheEnd)?,
                    Work::None => {}
                    Work::Tasks(segments) => {
                        let mut next_in_segment = None;
                        while let Some(task) = segments.next(worker) {
                            if next_in_segment.replace(task + 1) != Some(task) && keeps_order {
                                sink.begin_segment(task)?;
                            }
                            run(task, &mut *sink, state)?;
                        }
                    }
                }
            }
            Ok(())
        })?;
        os::trim_heap();
        match seams.find_broken(self.tasks) {
            Some(tasks) => Err(find_misplaced(self.context, self.inputs, &self.tasks[tasks])),
            None => Ok(()),
        }
    }

    /// Runs a job that has no reducers.
    pub fn into_files(self, destination: &dyn Destination<K, V>, parts: &Parts<'_>) -> Result<()> {
        let (runtime, shuffles) = (&*self.context.runtime, self.context.shuffles(None));
        let mut writing = runtime.account.reservation();
        writing.grow(self.workers * destination.working_memory())?;
        let open = |task| writer::ordered(runtime, parts, Some(task));
        self.tasks.first().inspect(|first| parts.join_tasks(first.index));
        let only = parts.are_shared().then(|| open(parts.file_of(0))).transpose()?;
        let help = || Ok(runtime.help());
        for group in &self.groups {
            let (tasks, shared) = match group {
                TaskGroup::Tasks(tasks) | TaskGroup::Merged(tasks) => {
                    (&self.tasks[tasks.clone()], None)
                }
                &TaskGroup::Shared(task) => {
                    (&self.tasks[task..], Some(self.inputs.share(&self.tasks[task])))
                }
            };
            let own =
                (only.is_none() && shared.is_some()).then(|| open(tasks[0].index)).transpose()?;
            let (ordered, taken) = (only.as_ref().or(own.as_ref()), AtomicUsize::new(0));
            runtime.parallel(self.workers, &|_| {
                self.context.work(shuffles, |state| {
                    let await_turn =
                        |morsel| ordered.map_or(Ok(()), |it| it.await_turn(morsel, &help));
                    let borrower = &self.loans.borrower(shuffles, &await_turn);
                    let mut sink = destination.sink(parts, ordered.map(|it| it.outlet(&help)));
                    if let Some(work) = &shared {
                        return work(&mut *sink, state, borrower, Pace::ToTheEnd);
                    }
                    while let morsel = taken.fetch_add(1, Relaxed)
                        && let Some(task) = tasks.get(morsel)
                    {
                        borrower.morsel.set(morsel as u64);
                        sink.begin_morsel(morsel as u64)?;
                        sink.begin_part(task.index)?;
                        self.inputs.run(task, &mut *sink, state, borrower)?;
                        sink.end_morsel()?;
                    }
                    Ok(())
                })
            })?;
            ordered.map_or(Ok(()), |ordered| ordered.restart())?;
            own.map_or(Ok(()), |ordered| ordered.finish())?;
        }
        only.map_or(Ok(()), |ordered| ordered.finish())
    }
}

struct Digesting<'d, K: Writable, V> {
    sink: &'d mut dyn Sink<K, V>,
    encoder: &'d KeyEncoder<'d, K>,
    sum: u64,
    bytes: Vec<u8>,
}

impl<K: SortKey, V: Writable> Sink<K, V> for Digesting<'_, K, V> {
    fn put(&mut self, key: &K::At<'_>, value: &V::At<'_>) -> Result<()> {
        let (KeyEncoder { layout, reducers, partitioner }, bytes) = (self.encoder, &mut self.bytes);
        bytes.clear();
        K::encode_sorted(key, bytes)?;
        K::encode_unsorted(key, bytes)?;
        V::write(value, bytes)?;
        let partition = partitioner
            .filter(|_| layout.is_partitioned())
            .map_or(0, |choose| choose(key, *reducers));
        self.sum = self.sum.wrapping_add(xxh3_64_with_seed(bytes, partition as u64));
        self.sink.put(key, value)
    }
}
