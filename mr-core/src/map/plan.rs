//! Cuts a job's inputs into tasks. They depend only on the input and the split size.

use std::any::Any;
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;

use mr_io::Result;
use mr_io::input::{Overhead, Source, Split};

use super::input::Plannable;
use super::mapper::MapTask;
use super::side_table::Footprint;

#[derive(Clone)]
pub(crate) struct Plan {
    pub tasks: Vec<MapTask>,
    /// Whether threads may share a task of each input, since its mapper is a closure.
    stateless: Vec<bool>,
    presorted: Vec<bool>,
    split_size: u64,
    pub sources: Vec<Arc<Source>>,
    /// The types of each input's format and mapper.
    types: Vec<&'static str>,
    dependencies: Vec<Arc<dyn Any + Send + Sync>>,
}

/// Consecutive tasks that are shared among threads in the same way.
#[derive(Clone)]
pub(super) enum TaskGroup {
    /// Each task is run by one thread.
    Tasks(Range<usize>),
    /// One task too large for that, and which cannot be cut, is run by all of them.
    Shared(usize),
    /// Those of a sorted file, which a merge runs as it comes to them.
    Merged(Range<usize>),
}

impl Plan {
    pub fn new(inputs: &[&dyn Plannable], split_size: Option<u64>) -> Result<Self> {
        let sources = inputs.iter().map(|input| input.sources()).collect::<Result<Vec<_>>>()?;
        let total = sources.iter().flatten().map(|source| source.size()).sum();
        let split_size = split_size.unwrap_or_else(|| default_split_size(total));
        let mut tasks: Vec<MapTask> = Vec::new();
        for (input, (format, sources)) in inputs.iter().zip(&sources).enumerate() {
            // What the last task can still take.
            let mut room = None;
            for source in sources {
                for split in format.splits(source, split_size)? {
                    let packs =
                        !split.own_task && !source.is_stream() && split.length == source.size();
                    room =
                        room.filter(|_| packs).and_then(|room: u64| room.checked_sub(split.length));
                    match tasks.last_mut().filter(|_| room.is_some()) {
                        Some(task) => task.splits.push(split),
                        None => {
                            room = split_size.checked_sub(split.length).filter(|_| packs);
                            tasks.push(MapTask {
                                index: tasks.len(),
                                input,
                                splits: vec![split],
                                sample: None,
                            });
                        }
                    }
                }
            }
        }
        Ok(Plan {
            tasks,
            stateless: inputs.iter().map(|input| input.is_stateless()).collect(),
            presorted: inputs.iter().map(|input| input.is_presorted()).collect(),
            split_size,
            sources: sources.concat(),
            types: inputs.iter().map(|input| input.type_name()).collect(),
            dependencies: inputs.iter().flat_map(|input| input.dependencies()).collect(),
        })
    }

    /// Keeps some of the tasks, each for one thread.
    pub fn keep(&mut self, wanted: impl Fn(usize) -> bool) {
        self.tasks.retain(|task| wanted(task.index));
        self.stateless.fill(false);
    }

    pub fn size(&self) -> u64 {
        self.tasks.iter().map(MapTask::size).sum()
    }

    /// How its sources are shared among mappers and tasks.
    pub fn outline(&self) -> impl Hash {
        let tasks = self.tasks.iter().map(|task| (task.input, task.splits.len(), task.size()));
        (&self.types, tasks.collect::<Vec<_>>())
    }

    /// About what the plan and its inputs take, which matters with very many files or columns.
    pub fn memory(&self) -> u64 {
        let sources: usize = self
            .sources
            .iter()
            .map(|source| 2 * size_of::<Source>() + source.path().as_os_str().len())
            .sum();
        let splits: usize =
            self.tasks.iter().map(|task| task.splits.capacity() * size_of::<Split>()).sum();
        let inputs: usize = self.dependencies::<Overhead>().map(|it| it.held).sum();
        (sources + splits + self.tasks.capacity() * size_of::<MapTask>() + inputs) as u64
    }

    /// What each thread needs to read, beside a batch.
    pub fn reading_memory(&self) -> usize {
        self.dependencies::<Overhead>().map(|it| it.per_thread).max().unwrap_or(0)
    }

    /// What the inputs depend on, of type `T`.
    pub fn dependencies<T: 'static>(&self) -> impl Iterator<Item = &T> {
        self.dependencies.iter().filter_map(|dependency| dependency.downcast_ref())
    }

    /// Its sources, and those that its datasets and side tables came from. Each is there once.
    pub fn origins(&self) -> Vec<Arc<Source>> {
        let earlier = self.dependencies::<Footprint>().flat_map(|footprint| &footprint.sources);
        let mut sources: Vec<_> = self.sources.iter().chain(earlier).cloned().collect();
        sources.sort_by(|a, b| a.path().cmp(b.path()));
        sources.dedup_by(|a, b| a.path() == b.path());
        sources
    }

    /// Fails if a file of several splits changed. A file of one was checked when it had been read.
    pub fn verify_sources(&self) -> Result<()> {
        self.sources
            .iter()
            .filter(|source| source.size() > self.split_size)
            .try_for_each(|source| source.verify())
    }

    pub(super) fn is_presorted(&self, task: &MapTask) -> bool {
        self.presorted[task.input]
    }

    /// The tasks of each presorted file that shares none, and that any thread can map a batch of.
    pub(super) fn sorted_files(&self) -> Vec<Range<usize>> {
        let mut files = Vec::<Range<usize>>::new();
        for (position, task) in self.tasks.iter().enumerate() {
            let [split] = &task.splits[..] else { continue };
            if !self.is_presorted(task)
                || !self.stateless[task.input]
                || task.sample.is_some()
                || split.source.is_stream()
            {
                continue;
            }
            match files.last_mut().filter(|file| split.start > 0 && file.end == position) {
                Some(file) => file.end += 1,
                None => files.push(position..position + 1),
            }
        }
        files
    }

    /// A task of under `least_shared` bytes is not worth sharing. The `merged` files are in order.
    pub(super) fn groups(
        &self,
        threads: usize,
        least_shared: u64,
        mut merged: &[Range<usize>],
    ) -> Vec<TaskGroup> {
        let fair_share = self.size() / threads as u64;
        let mut groups = Vec::new();
        for (position, task) in self.tasks.iter().enumerate() {
            if let Some(file) = merged.first().filter(|file| file.contains(&position)) {
                if position + 1 == file.end {
                    groups.push(TaskGroup::Merged(file.clone()));
                    merged = &merged[1..];
                }
                continue;
            }
            let outlasts_the_rest = match &task.splits[..] {
                [split] if split.unsplittable => {
                    split.source.is_stream()
                        || split.length > (fair_share + fair_share / 4).max(least_shared)
                }
                _ => false,
            };
            let is_numbered = groups.len() + 2 * (merged.len() + 1) < usize::from(u16::MAX);
            match groups.last_mut() {
                _ if threads > 1
                    && outlasts_the_rest
                    && self.stateless[task.input]
                    && !self.is_presorted(task)
                    && is_numbered =>
                {
                    groups.push(TaskGroup::Shared(position));
                }
                Some(TaskGroup::Tasks(tasks)) => tasks.end += 1,
                _ => groups.push(TaskGroup::Tasks(position..position + 1)),
            }
        }
        groups
    }
}

/// Grows with the root of the input: a small input still makes a task for each core, and a large
/// one does not make too many files.
fn default_split_size(total: u64) -> u64 {
    ((total.isqrt() << 7).next_power_of_two()).clamp(1 << 20, 128 << 20)
}
