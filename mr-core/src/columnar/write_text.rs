//! Writes rows of text as one file, on all threads.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use mr_io::Result;
use mr_io::output::{OutputFormat, PieceFormat};
use mr_table::output::TableOutput;

use super::vector::Workspace;
use crate::memory::Reservation;
use crate::runtime::Phase;
use crate::writer::{self, Ordered, Outlet, Parts};

pub(super) struct TextWriter<'w> {
    workspace: &'w Workspace<'w>,
    output: &'w TableOutput,
    ordered: Ordered<'w, usize>,
    _memory: Reservation,
}

/// Takes the rows of one morsel.
pub(super) struct RowOutlet<'a, 'w> {
    output: &'w TableOutput,
    outlet: Outlet<'a, 'w, usize>,
    rows: usize,
}

impl<'w> TextWriter<'w> {
    pub fn new(
        workspace: &'w Workspace,
        output: &'w TableOutput,
        parts: &'w Parts,
    ) -> Result<Self> {
        let budget = &workspace.runtime.budget;
        let for_codec = OutputFormat::<(), &[u8]>::working_memory(output);
        let for_pieces = budget.waiting_output().1 + 2 * budget.threads * budget.write_size();
        let _memory =
            workspace.reserve(budget.writing_slots(for_codec) * for_codec + for_pieces)?;
        let ordered = writer::ordered(workspace.runtime, parts, Some(0))?;
        Ok(TextWriter { workspace, output, ordered, _memory })
    }

    /// Writes the whole file, and gives its rows. `write` gives those of each of the `morsels`, with
    /// state that each thread makes once.
    pub fn write<M: Sync, S: Default>(
        self,
        morsels: &[M],
        write: impl Fn(&mut S, &M, &mut RowOutlet) -> Result<()> + Sync,
    ) -> Result<usize> {
        let (runtime, (taken, rows)) =
            (self.workspace.runtime, <(AtomicUsize, AtomicUsize)>::default());
        runtime.begin(Phase::Reduce, morsels.len() as u64);
        runtime.parallel(self.workspace.threads().min(morsels.len()).max(1), &|_| {
            let (help, mut state) = (|| Ok(runtime.help()), S::default());
            let mut out =
                RowOutlet { output: self.output, outlet: self.ordered.outlet(&help), rows: 0 };
            while let number = taken.fetch_add(1, Relaxed)
                && let Some(morsel) = morsels.get(number)
            {
                out.outlet.begin_morsel(number as u64);
                out.outlet.begin_file(0)?;
                write(&mut state, morsel, &mut out)?;
                out.outlet.end_morsel()?;
                runtime.advance(1, 0);
            }
            rows.fetch_add(out.rows, Relaxed);
            Ok(())
        })?;
        self.ordered.finish().map(|()| rows.into_inner())
    }
}

impl RowOutlet<'_, '_> {
    #[inline(always)]
    pub fn put(&mut self, row: &[u8]) -> Result<()> {
        let output = self.output;
        self.put_with(|piece| PieceFormat::<(), &[u8]>::encode(output, &(), &row, piece))
    }

    /// Takes a row that `write` appends to the piece, as the output would.
    #[inline(always)]
    pub fn put_with(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        write(&mut self.outlet.piece.bytes)?;
        self.rows += 1;
        self.outlet.end_record()
    }
}
