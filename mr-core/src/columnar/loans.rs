//! Lends a thread's readers and encoders what the budget has left.

use std::any::Any;
use std::cell::RefCell;

use mr_io::Result;
use mr_io::lender::Lender;

use super::vector::{Workspace, declined};
use crate::memory::Reservation;

/// They never wait: the job declines instead.
pub(super) struct Loans<'l> {
    workspace: &'l Workspace<'l>,
    for_batches: RefCell<Reservation>,
}

impl<'l> Loans<'l> {
    pub fn new(workspace: &'l Workspace<'l>) -> Self {
        Loans { workspace, for_batches: workspace.runtime.account.reservation().into() }
    }
}

impl Lender for Loans<'_> {
    fn lend(&self, bytes: usize) -> Result<Box<dyn Any + Send + Sync>> {
        Ok(Box::new(self.workspace.reserve(bytes)?))
    }

    fn lend_for_batch(&self, bytes: usize) -> Result<()> {
        // The batch is held as vectors, as rows and as cells.
        self.workspace.grow(&mut self.for_batches.borrow_mut(), 3 * bytes)
    }

    fn temp_file(&self) -> Result<std::fs::File> {
        Err(declined("the pages do not fit"))
    }

    fn take_spare(&self, len: usize) -> Option<Vec<u8>> {
        self.workspace.take_buffer(len)
    }

    fn keep_spare(&self, buffer: Vec<u8>) {
        self.workspace.keep_buffer(buffer);
    }
}
