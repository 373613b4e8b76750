//! Finishes a combiner's work on the reduce side, so that a reducer sees one value for each key
//! however the mappers' tables happened to be flushed.

use std::sync::Arc;

use mr_io::Result;

/// Appends the merge of an encoded value and later ones.
type MergeFn<'j> = dyn Fn(&[u8], &[&[u8]], &mut Vec<u8>) -> Result<()> + Send + Sync + 'j;

#[derive(Clone)]
pub(crate) struct Merging<'j> {
    pub merge: Arc<MergeFn<'j>>,
    /// All values of a group are merged, not only those of identical keys.
    pub whole_group: bool,
    /// The merge may round, so how values are paired must depend on nothing but the values.
    pub may_round: bool,
}

/// Values up to this size are merged from left to right.
pub(super) const SMALL: usize = 1024;

pub(super) struct Merger<'j> {
    pub merging: Merging<'j>,
    /// The first record's sorted bytes, then its unsorted fields.
    pub key: Vec<u8>,
    /// Partial results, each under half the size of the one before, so that values which grow as
    /// they merge are copied a logarithmic number of times.
    values: Vec<u8>,
    starts: Vec<usize>,
    merged: Vec<u8>,
}

impl<'j> Merger<'j> {
    pub fn new(merging: Merging<'j>) -> Self {
        Merger {
            merging,
            key: Vec::new(),
            values: Vec::new(),
            starts: Vec::new(),
            merged: Vec::new(),
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.key.clear();
        self.values.clear();
        self.starts.clear();
    }

    /// Takes the first few values at once, where they lie, which for most keys is all of them.
    #[inline]
    pub fn begin(&mut self, first: &[u8], later: &[&[u8]]) -> Result<()> {
        self.starts.push(0);
        if later.is_empty() {
            self.values.extend_from_slice(first);
            return Ok(());
        }
        (self.merging.merge)(first, later, &mut self.values)
    }

    pub fn push(&mut self, value: &[u8]) -> Result<()> {
        self.starts.push(self.values.len());
        self.values.extend_from_slice(value);
        self.merge_while(|earlier, later| earlier <= SMALL || earlier <= 2 * later)
    }

    /// The key, and the merge of all values.
    #[inline]
    pub fn finish(&mut self) -> Result<(&[u8], &[u8])> {
        self.merge_while(|_, _| true)?;
        Ok((&self.key, &self.values))
    }

    #[inline]
    fn merge_while(&mut self, should: impl Fn(usize, usize) -> bool) -> Result<()> {
        while let [.., earlier, later] = self.starts[..]
            && should(later - earlier, self.values.len() - later)
        {
            self.merged.clear();
            (self.merging.merge)(
                &self.values[earlier..later],
                &[&self.values[later..]],
                &mut self.merged,
            )?;
            self.starts.pop();
            self.values.truncate(earlier);
            self.values.extend_from_slice(&self.merged);
        }
        Ok(())
    }
}
