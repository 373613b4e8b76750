//! The part files of a phase's tasks.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use mr_io::Result;
use mr_io::key::FieldOrder;
use mr_io::output::{Layout, OutputDir, Piece, PieceWriter, TaskOutput};
use parking_lot::Mutex;

use super::format::ErasedFormat;
use super::ordered::Files;
use super::records::DescribeKey;
use super::rolling::Rolling;
use crate::memory::Reservation;
use crate::runtime::Runtime;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum TaskId {
    Map(usize),
    Reduce(usize),
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            TaskId::Map(index) => write!(f, "m-{index:05}"),
            TaskId::Reduce(index) => write!(f, "r-{index:05}"),
        }
    }
}

pub(crate) struct Parts<'p> {
    runtime: &'p Runtime,
    dir: &'p Arc<OutputDir>,
    pub format: &'p dyn ErasedFormat,
    /// `None` in a map-only job.
    describe_key: Option<DescribeKey>,
    /// All tasks write the first reducer's part, though the job has no reducers.
    is_one: bool,
    /// The first of the map tasks whose output is joined, and then cut by size.
    joined: OnceLock<usize>,
    /// That of each file's keys, if they are sorted.
    pub key_order: Option<FieldOrder>,
    opened: Mutex<BTreeSet<usize>>,
    /// The memory of the buffers that writers keep, if the budget has plenty.
    kept_buffers: OnceLock<Option<Reservation>>,
    /// Takes the pieces in place of the files, which another process then writes.
    pub divert: Option<&'p (dyn Fn() -> Box<dyn PieceWriter> + Sync)>,
}

impl<'p> Parts<'p> {
    pub fn new(
        runtime: &'p Runtime,
        dir: &'p Arc<OutputDir>,
        format: &'p dyn ErasedFormat,
        describe_key: Option<DescribeKey>,
        is_one: bool,
    ) -> Self {
        let (joined, key_order, opened, kept_buffers) = Default::default();
        Parts {
            runtime,
            dir,
            format,
            describe_key,
            is_one,
            joined,
            key_order,
            opened,
            kept_buffers,
            divert: None,
        }
    }

    /// Whether all tasks write to the same files.
    pub fn are_shared(&self) -> bool {
        self.is_one || self.format.layout() == Layout::FixedNames || self.joined.get().is_some()
    }

    /// A format that names its own files also ends them.
    pub fn max_file_size(&self) -> Option<u64> {
        self.runtime.max_file_size.filter(|_| self.format.layout() == Layout::FilePerTask)
    }

    /// Whether records go through [`Rolling`], and so need labels.
    pub fn are_cut(&self) -> bool {
        self.max_file_size().is_some() || self.format.inserts().is_some()
    }

    /// Has the map tasks from `first` on share their files, if those are cut by size.
    pub fn join_tasks(&self, first: usize) {
        if self.max_file_size().is_some() {
            self.joined.get_or_init(|| first);
        }
    }

    /// The file that a task's records go to.
    pub fn file_of(&self, task: usize) -> usize {
        if self.are_shared() { self.joined.get().copied().unwrap_or(0) } else { task }
    }

    pub fn output(&self, part: usize, threads: usize) -> TaskOutput {
        self.opened.lock().insert(part);
        TaskOutput::new(self.dir, self.name(&part), threads)
            .with_temp_dir(&self.runtime.temp_dir)
            .with_key_order(self.key_order.clone())
    }

    fn keeps_buffers(&self) -> bool {
        let (Runtime { budget, account, .. }, writing) =
            (self.runtime, self.format.working_memory());
        let reserve = || {
            let (bytes, mut memory) =
                (budget.writing_slots(writing) * writing, account.reservation());
            let has_plenty = (1..=budget.share() / 16).contains(&bytes);
            (has_plenty && memory.try_grow(bytes).unwrap_or(false)).then_some(memory)
        };
        self.kept_buffers.get_or_init(reserve).is_some()
    }

    /// Gives each of these tasks a file, even if it had no records.
    pub fn create_missing(&self, tasks: Range<usize>) -> Result<()> {
        let missing: Vec<_> =
            tasks.filter(|&task| !self.opened.lock().contains(&self.file_of(task))).collect();
        // An empty file is quick to make, so only many are worth waking a thread.
        let workers = missing.len() / 64;
        self.runtime.for_each(workers, missing.into_iter(), |(), part| self.open(&part)?.close())
    }
}

impl Files<usize> for Parts<'_> {
    fn open(&self, &part: &usize) -> Result<Box<dyn PieceWriter + '_>> {
        let task = self.output(part, self.runtime.budget.encoders(self.format.working_memory()));
        if let Some(divert) = self.divert {
            return Ok(divert());
        }
        let task = task.keeping_buffers(self.keeps_buffers());
        match self.are_cut() {
            true => Rolling::open(self.format, task, self.max_file_size()),
            false => self.format.open_pieces(task, self.describe_key),
        }
    }

    fn prepare(&self, _: &usize, piece: &mut Piece) -> Result<()> {
        if self.are_cut() { Ok(()) } else { self.format.prepare(piece) }
    }

    fn name(&self, &part: &usize) -> String {
        let is_reduced = self.is_one || self.describe_key.is_some();
        format!("part-{}", if is_reduced { TaskId::Reduce(part) } else { TaskId::Map(part) })
    }
}
