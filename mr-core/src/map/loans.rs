//! Lends memory to readers that need more than a thread has: for a large record, or for a
//! decompressor's window.
//!
//! Loans of one kind share a limit. One *leader* at a time may go past it, so whoever waits has
//! somebody to wait for who does not wait in turn.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mr_io::Result;
use mr_io::lender::Lender;
use parking_lot::Mutex;

use super::spares::Spares;
use crate::memory::Reservation;
use crate::os;
use crate::runtime::{Runtime, Signal, Step, Wait};
use crate::shuffle::Shuffles;

/// A thread's working memory covers a batch, or a reader, of this size.
const COVERED: usize = 512 << 10;
/// A large record is held as it was read, as it is emitted, and in a combiner or an output.
const COPIES: usize = 3;

struct Ledger {
    limit: usize,
    trims_after: usize,
    signal: Arc<Signal>,
    /// What counts against the limit, and whether there is a leader.
    lent: Mutex<(usize, bool)>,
    /// Since the heap was last trimmed.
    returned: AtomicUsize,
}

struct Loan {
    ledger: Arc<Ledger>,
    counted: usize,
    leads: bool,
    memory: Reservation,
}

impl Loan {
    fn try_raise(&mut self, bytes: usize, may_lead: bool) -> bool {
        let (lent, has_leader) = &mut *self.ledger.lent.lock();
        if !self.leads && *lent - self.counted + bytes <= self.ledger.limit {
            *lent += bytes - std::mem::replace(&mut self.counted, bytes);
            return true;
        }
        self.leads |= may_lead && !std::mem::replace(has_leader, true);
        self.leads
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        // A reader's buffers are on the heap, which would keep them while the pool lends their room.
        let (returned, bytes) = (&self.ledger.returned, self.memory.bytes());
        if returned.fetch_add(bytes, Relaxed) + bytes > self.ledger.trims_after {
            returned.store(0, Relaxed);
            os::trim_heap();
        }
        self.memory.shrink_to(0);
        let mut lent = self.ledger.lent.lock();
        *lent = (lent.0 - self.counted, lent.1 && !self.leads);
        drop(lent);
        self.ledger.signal.wake_all(|wait| wait == Wait::Loan);
    }
}

/// The loans of one map phase.
pub(super) struct Loans {
    readers: Arc<Ledger>,
    batches: Arc<Ledger>,
}

impl Loans {
    pub fn new(runtime: &Runtime) -> Self {
        Self::up_to(runtime, runtime.budget.memory / 4)
    }

    /// Nobody waits for another's loan, and only the pool limits them.
    pub fn unlimited(runtime: &Runtime) -> Self {
        Self::up_to(runtime, usize::MAX / 2)
    }

    fn up_to(Runtime { budget, signal, .. }: &Runtime, for_readers: usize) -> Self {
        let ledger = |limit| {
            let (lent, returned) = Default::default();
            Arc::new(Ledger {
                limit,
                trims_after: limit.min(budget.memory / 4) / 2,
                signal: Arc::clone(signal),
                lent,
                returned,
            })
        };
        Loans { readers: ledger(for_readers), batches: ledger(for_readers / 2) }
    }

    /// `await_turn` waits until a morsel's output does not have to wait for others.
    pub fn borrower<'b>(
        &'b self,
        shuffles: Shuffles<'b>,
        await_turn: &'b dyn Fn(u64) -> Result<()>,
    ) -> Borrower<'b> {
        let (morsel, batch, is_renewed) = Default::default();
        let spares = RefCell::new(Spares::new(&shuffles.named.runtime, 1));
        Borrower { loans: self, shuffles, await_turn, morsel, batch, is_renewed, spares }
    }
}

/// Borrows for the reader on one thread.
pub(crate) struct Borrower<'b> {
    loans: &'b Loans,
    shuffles: Shuffles<'b>,
    await_turn: &'b dyn Fn(u64) -> Result<()>,
    /// The morsel that is being read.
    pub(super) morsel: Cell<u64>,
    batch: RefCell<Option<Loan>>,
    is_renewed: Cell<bool>,
    spares: RefCell<Spares>,
}

impl Borrower<'_> {
    /// Ends the loan for large batches, and frees the batch, unless it `may_keep` them for the next
    /// one and this one was large too.
    pub(super) fn end_batch<B: Default>(&self, batch: &mut B, may_keep: bool) {
        let keeps = self.is_renewed.take() && may_keep;
        if let Some(_loan) = self.batch.borrow_mut().take_if(|_| !keeps) {
            *batch = B::default();
        }
    }

    fn loan(&self, ledger: &Arc<Ledger>) -> Loan {
        let memory = self.shuffles.named.runtime.account.reservation();
        Loan { ledger: Arc::clone(ledger), counted: 0, leads: false, memory }
    }

    fn raise(&self, loan: &mut Loan, bytes: usize, may_wait: bool) -> Result<()> {
        let runtime = &self.shuffles.named.runtime;
        if !loan.try_raise(bytes, false) && may_wait {
            (self.await_turn)(self.morsel.get())?;
            runtime.signal.drive(Wait::Loan, || match loan.try_raise(bytes, true) {
                true => Ok(Step::Done(())),
                false => Ok(Step::worked_if(runtime.help())),
            })?;
        }
        let more = bytes - loan.memory.bytes();
        self.shuffles.grow(&mut loan.memory, more)
    }
}

impl Lender for Borrower<'_> {
    fn temp_file(&self) -> Result<std::fs::File> {
        crate::os::unnamed_file(&self.shuffles.named.runtime.temp_dir)
    }

    fn take_spare(&self, len: usize) -> Option<Vec<u8>> {
        self.spares.borrow_mut().take(len, 0)
    }

    fn keep_spare(&self, buffer: Vec<u8>) {
        self.spares.borrow_mut().keep(buffer);
    }

    fn lend(&self, bytes: usize) -> Result<Box<dyn Any + Send + Sync>> {
        let mut loan = self.loan(&self.loans.readers);
        if bytes > COVERED {
            // The leader of the readers may be waiting for this thread's batch.
            self.raise(&mut loan, bytes, self.batch.borrow().is_none())?;
        }
        Ok(Box::new(loan))
    }

    fn lend_for_batch(&self, bytes: usize) -> Result<()> {
        if bytes <= COVERED {
            return Ok(());
        }
        self.is_renewed.set(true);
        let mut loan = self.batch.take().unwrap_or_else(|| self.loan(&self.loans.batches));
        if COPIES * bytes > loan.memory.bytes() {
            self.raise(&mut loan, COPIES * bytes, true)?;
        }
        self.batch.replace(Some(loan));
        Ok(())
    }
}
