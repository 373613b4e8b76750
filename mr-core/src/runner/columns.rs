//! Runs a [`ColumnPlan`] as a job of its own, which may decline.

use std::path::Path;

use mr_io::{Error, ErrorKind, Result};
use mr_table::input::KeyedRow;
use mr_table::plan::ColumnPlan;
use mr_table::table::TableRow;

use super::RowBytes;
use crate::exec::{Execution, Phases, Pipeline};
use crate::map::{Input, Inputs, Plan, Stateless};
use crate::writer::{Destination, ErasedFormat, Parts};
use crate::{Emitter, Job, Ready, Report, columnar, os};

/// What a thread takes to read and to encode, with what `malloc` keeps of that for it.
const PARQUET_THREAD: u64 = 24 << 20;
const TEXT_THREAD: u64 = 8 << 20;
const LEAST_FOR_ARRAYS: u64 = 32 << 20;

impl Job {
    /// Writes the result of `plan` to `output`. Gives `None`, and publishes nothing, where the
    /// rows have to go through the shuffle.
    pub(crate) fn try_columns(&self, plan: &ColumnPlan, output: &Path) -> Result<Option<Report>> {
        if !self.backend.is_local()
            || self.settings.reducers != 1
            || (self.settings.max_file_size.is_some() && !plan.tells_groups())
        {
            return Ok(None);
        }
        fn of_parquet(_: TableRow<'_>, _: &mut Emitter<'_, (), ()>) {}
        fn of_text(_: KeyedRow<'_, 0>, _: &mut Emitter<'_, (), ()>) {}
        let (inputs, for_thread) = match plan {
            ColumnPlan::Parquet(plan) => {
                let tables = plan.inputs().iter().cloned();
                (tables.map(|it| Input::boxed(it, Stateless(of_parquet))).collect(), PARQUET_THREAD)
            }
            ColumnPlan::Text(plan) => {
                let tables = plan.inputs.iter().rev().map(|input| input.rows().clone());
                (tables.map(|it| Input::boxed(it, Stateless(of_text))).collect(), TEXT_THREAD)
            }
        };
        let for_threads = self.settings.pool().size().saturating_sub(LEAST_FOR_ARRAYS);
        let wanted = self.settings.threads.unwrap_or_else(os::cores);
        let threads = wanted.min((for_threads / for_thread).max(1) as usize);
        match Ready::new(self.clone().threads(threads), Columns { plan, inputs: Inputs(inputs) })
            .run(output, plan.output().clone())
        {
            // By its kind, since on Spark each executor is handed the error again.
            Err(error) if error.kind() == ErrorKind::Limit => Ok(None),
            result => result.map(Some),
        }
    }
}

struct Columns<'j> {
    plan: &'j ColumnPlan<'j>,
    /// They are only listed, so that the job guards and counts them as any other does.
    inputs: Inputs<'j, (), ()>,
}

impl Phases for Columns<'_> {
    fn plan(&self, _: usize, split_size: Option<u64>) -> Result<Plan> {
        self.inputs.plan(split_size)
    }

    /// It has as many threads encode as the budget has room for at the time.
    fn writing_memory(&self, _: &dyn ErasedFormat) -> usize {
        0
    }

    fn has_one_part(&self) -> bool {
        true
    }
}

impl Pipeline<(), RowBytes> for Columns<'_> {
    fn write(
        &self,
        execution: &Execution<'_>,
        _: &dyn Destination<(), RowBytes>,
        parts: &Parts<'_>,
    ) -> Result<()> {
        let (runtime, tasks) = (&*execution.context.runtime, execution.plan);
        if !columnar::try_write(runtime, self.plan, tasks.size(), parts)? {
            return Err(Error::new(ErrorKind::Limit, "the table cannot be worked on as columns"));
        }
        let counters = &mut runtime.report.lock().counters;
        (counters.map_tasks, counters.bytes_read) = (tasks.tasks.len() as u64, tasks.size());
        Ok(())
    }
}
