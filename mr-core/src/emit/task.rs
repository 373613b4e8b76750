//! What a thread keeps while it runs tasks, apart from their main output.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use foldhash::HashMap;
use mr_io::Result;

use super::named_files::{NamedBuffer, NamedOutputs, Output};
use crate::runtime::{Counters, Runtime};
use crate::shuffle::{Shuffle, Shuffles};
use crate::writer::TaskId;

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

    fn count(&mut self, name: &str, amount: u64);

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

    /// Adds a line to `_rejects`.
    fn put_reject(&mut self, line: &[u8]) -> Result<()>;
}

struct Worker<'c> {
    context: &'c Context,
    counters: Counters,
    user_counters: HashMap<String, u64>,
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
            user_counters: HashMap::default(),
            named: NamedBuffer::new(&self.named, shuffles),
        };
        work(&mut state)?;
        state.named.finish()?;
        let mut report = self.runtime.report.lock();
        report.counters.add(&state.counters);
        state.user_counters.into_iter().for_each(|(name, amount)| report.count(name, amount));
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

    fn count(&mut self, name: &str, amount: u64) {
        match self.user_counters.get_mut(name) {
            Some(total) => *total = total.saturating_add(amount),
            None => _ = self.user_counters.insert(name.to_owned(), amount),
        }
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

    fn put_reject(&mut self, line: &[u8]) -> Result<()> {
        let rejects = &self.context.named.rejects;
        self.named.put(rejects, Some(&[]), &|out| Ok(out.write_all(line)?)).map(drop)
    }
}
