//! Where one thread's records go.

use mr_io::{Result, Writable};

pub(crate) trait Sink<K: Writable, V: Writable> {
    fn put(&mut self, key: &K::At<'_>, value: &V::At<'_>) -> Result<()>;

    /// Starts a morsel of work. Morsels are numbered in the order of their output.
    fn begin_morsel(&mut self, _morsel: u64) -> Result<()> {
        Ok(())
    }

    /// Says that the next records are from the start of an input file.
    fn begin_file(&mut self) {}

    /// Says which task's file the next records belong in.
    fn begin_part(&mut self, _part: usize) -> Result<()> {
        Ok(())
    }

    /// Says which group the next records come from, by its sorted bytes and its unsorted ones. It
    /// is called only for a writer that may fail on another thread, or that cuts files.
    fn begin_group(&mut self, _key: Option<(&[u8], &[u8])>) {}

    fn end_morsel(&mut self) -> Result<()> {
        Ok(())
    }
}
