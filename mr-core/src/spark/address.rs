//! Names a file of a named output so that another process of the same program can find it.

use std::io::Write;
use std::sync::Arc;

use mr_io::Result;

use crate::Writable;
use crate::emit::{NamedFile, Output, REJECTS, TaskState};
use crate::exec::config_error;
use crate::writer::TaskId;

#[derive(Writable)]
#[mr(crate = crate)]
pub(super) struct Address {
    prefix: String,
    /// Its output's position among those with that prefix. Ids differ from one process to the next.
    position: usize,
    name: Option<Vec<u8>>,
    reduces: bool,
    task: usize,
}

impl Address {
    pub fn of(NamedFile { output, name, task }: &NamedFile) -> Self {
        let namesakes = Output::all_with_prefix(&output.prefix);
        let position = namesakes.iter().take_while(|other| !Arc::ptr_eq(other, output)).count();
        let (TaskId::Map(index) | TaskId::Reduce(index)) = *task;
        let reduces = matches!(task, TaskId::Reduce(_));
        Address {
            prefix: output.prefix.clone(),
            position,
            name: name.clone(),
            reduces,
            task: index,
        }
    }

    /// Adds records as the other process encoded them, as if its task had emitted them here.
    pub fn put(self, state: &mut dyn TaskState, records: &[u8]) -> Result<()> {
        state.begin(if self.reduces { TaskId::Reduce } else { TaskId::Map }(self.task), 0)?;
        let output = match self.prefix == REJECTS {
            true => Some(Arc::clone(&state.context().named.rejects)),
            false => Output::all_with_prefix(&self.prefix).into_iter().nth(self.position),
        };
        let message = "on Spark, create named outputs before the job runs, and not inside it";
        let output = output.ok_or_else(|| config_error(message))?;
        state.put_named(&output, self.name.as_deref(), &|out| Ok(out.write_all(records)?)).map(drop)
    }
}
