//! A dataset's records, pulled by the caller's own loop.

use std::marker::PhantomData;
use std::ops::Range;

use mr_io::{Owned, Result, Writable};

use crate::store::{ReadAt, block};
use crate::writer::{Plain, plain_len};

/// From [`Dataset::iter`](super::Dataset::iter). [`Self::next_record`] lends them. If they borrow
/// nothing, it is also an [`Iterator`].
pub struct DatasetRecords<'d, K, V> {
    blocks: &'d dyn ReadAt,
    unread: Range<u64>,
    /// The latest block, and where its next record starts.
    block: Vec<u8>,
    next: usize,
    records: PhantomData<fn() -> (K, V)>,
}

impl<'d, K: Writable, V: Writable> DatasetRecords<'d, K, V> {
    pub(super) fn new(blocks: &'d dyn ReadAt, len: u64) -> Self {
        DatasetRecords { blocks, unread: 0..len, block: Vec::new(), next: 0, records: PhantomData }
    }

    /// Lends the next record. After a failed read there are no more.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<(K::At<'_>, V::At<'_>)>> {
        while self.next >= self.block.len() {
            if !self.next_block()? {
                return Ok(None);
            }
        }
        let rest = &self.block[self.next..];
        let record = rest.get(..plain_len(rest));
        self.next += record.map_or(rest.len(), <[u8]>::len);
        Plain::<K, V>::decode(record.ok_or_else(|| self.blocks.damaged())?).map(Some)
    }

    fn next_block(&mut self) -> Result<bool> {
        let found =
            self.blocks.next_block(&mut self.unread, &mut self.block).map(|it| it.is_some());
        if !matches!(found, Ok(true)) {
            (self.unread, self.block) = Default::default();
        }
        self.next = block::HEADER;
        found
    }
}

impl<K: Owned, V: Owned> Iterator for DatasetRecords<'_, K, V> {
    type Item = Result<(K, V)>;

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        self.next_record().transpose()
    }
}
