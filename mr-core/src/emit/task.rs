//! What a thread keeps while it runs tasks, apart from their main output.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use mr_io::Result;

use super::named_files::{NamedBuffer, NamedOutputs, Output};
use crate::runtime::{Counters, Runtime, ThreadCounters};
use crate::shuffle::{Shuffle, Shuffles};
use crate::writer::{GroupId, TaskId};

/// What all tasks of a running job share.
pub(crate) struct Context {
    pub runtime: Arc<Runtime>,
    pub named: NamedOutputs,
    skip_bad: u64,
    rejected: AtomicU64,
}

/// One thread's counters and named outputs. A trait, so that an emitter has one lifetime only.
pub(crate) trait TaskState {
    fn context(&self) -> &Context;

    fn counters(&mut self) -> &mut Counters;

    /// The group that is being reduced, if files are cut by size.
    fn group(&mut self) -> &mut GroupId;

    /// What the task can spill to get memory.
    #[cfg(feature = "pipe")]
    fn shuffles(&self) -> Shuffles<'_>;

    fn count(&mut self, name: &str, amount: u64) -> Result<()>;

    /// Says what the thread works on now; `morsel` orders the parts of a task that threads share.
    fn begin(&mut self, task: TaskId, morsel: u64) -> Result<()>;

    /// Adds the record that `encode` appends to the file for `name`, or to that of the task.
    /// Returns its size.
    fn put_named(
        &mut self,
        output: &Arc<Output>,
        name: Option<&[u8]>,
        encode: &dyn Fn(&mut Vec<u8>) -> Result<()>,
    ) -> Result<usize>;

    /// The same for a file whose records all have a sort key.
    #[cfg(feature = "table-files")]
    fn put_sorted(
        &mut self,
        output: &Arc<Output>,
        name_and_key: (&[u8], &[u8]),
        encode: &dyn Fn(&mut Vec<u8>) -> Result<()>,
    ) -> Result<usize>;

    /// Adds a line to `_rejects`.
    fn put_reject(&mut self, line: &[u8]) -> Result<()>;
}

struct Worker<'c> {
    context: &'c Context,
    counters: Counters,
    group: GroupId,
    shuffles: Shuffles<'c>,
    user_counters: ThreadCounters,
    named: NamedBuffer<'c>,
}

impl Context {
    pub fn new(runtime: Runtime, skip_bad: u64) -> Self {
        let runtime = Arc::new(runtime);
        Context {
            named: NamedOutputs::new(&runtime),
            runtime,
            skip_bad,
            rejected: AtomicU64::new(0),
        }
    }

    /// Takes one of the job's allowance of bad records, if any is left.
    pub fn may_reject(&self) -> bool {
        self.rejected.fetch_add(1, Relaxed) < self.skip_bad
    }

    pub fn shuffles<'s>(&'s self, main: Option<&'s Shuffle<'s>>) -> Shuffles<'s> {
        Shuffles { named: &self.named.shuffle, main }
    }

    /// Runs `work` on this thread, then adds what it counted and set aside to the job's.
    pub fn work(
        &self,
        shuffles: Shuffles<'_>,
        work: impl FnOnce(&mut dyn TaskState) -> Result<()>,
    ) -> Result<()> {
        let mut state = Worker {
            context: self,
            counters: Counters::default(),
            group: GroupId::default(),
            shuffles,
            user_counters: ThreadCounters::default(),
            named: NamedBuffer::new(&self.named, shuffles),
        };
        work(&mut state)?;
        state.hand_over_user_counters()?;
        state.named.finish()?;
        self.runtime.report.lock().counters.add(&state.counters);
        Ok(())
    }
}

impl Worker<'_> {
    #[cold]
    fn hand_over_user_counters(&mut self) -> Result<()> {
        let runtime = &self.context.runtime;
        let bytes = self.user_counters.hand_over(runtime)?;
        if bytes > 0 {
            let mut memory = runtime.account.reservation();
            self.shuffles.grow(&mut memory, bytes)?;
            runtime.working_memory.lock().absorb(memory);
        }
        Ok(())
    }
}

impl TaskState for Worker<'_> {
    fn context(&self) -> &Context {
        self.context
    }

    fn counters(&mut self) -> &mut Counters {
        &mut self.counters
    }

    fn group(&mut self) -> &mut GroupId {
        &mut self.group
    }

    #[cfg(feature = "pipe")]
    fn shuffles(&self) -> Shuffles<'_> {
        self.shuffles
    }

    fn count(&mut self, name: &str, amount: u64) -> Result<()> {
        let is_full = self.user_counters.add(name, amount);
        if is_full { self.hand_over_user_counters() } else { Ok(()) }
    }

    fn begin(&mut self, task: TaskId, morsel: u64) -> Result<()> {
        self.named.begin(task, morsel)
    }

    fn put_named(
        &mut self,
        output: &Arc<Output>,
        name: Option<&[u8]>,
        encode: &dyn Fn(&mut Vec<u8>) -> Result<()>,
    ) -> Result<usize> {
        self.named.put(output, name, encode)
    }

    #[cfg(feature = "table-files")]
    fn put_sorted(
        &mut self,
        output: &Arc<Output>,
        name_and_key: (&[u8], &[u8]),
        encode: &dyn Fn(&mut Vec<u8>) -> Result<()>,
    ) -> Result<usize> {
        self.named.put_sorted(output, name_and_key, encode)
    }

    fn put_reject(&mut self, line: &[u8]) -> Result<()> {
        let rejects = &self.context.named.rejects;
        self.named.put(rejects, Some(&[]), &|out| Ok(out.write_all(line)?)).map(drop)
    }
}
