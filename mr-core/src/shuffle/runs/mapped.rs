//! The frames that a mapper makes of one batch of a sorted file, cut into blocks as they come.

use std::ops::Range;

use mr_io::Result;

use crate::runtime::Budget;
use crate::shuffle::frame::{Frames, PADDING, begin_frame, end_frame};
use crate::shuffle::range::ENTRY_COST;

pub(crate) struct MappedBatch {
    pub(super) frames: Vec<u8>,
    /// Where each block starts, and the records before it.
    starts: Vec<(usize, u32)>,
    records: u32,
    block_cost: usize,
    /// What the open block may still cost.
    unspent: isize,
    last_key: Range<usize>,
    /// Of the frames that started a block, as every large one does.
    pub(super) largest: usize,
}

impl MappedBatch {
    pub(super) fn new(mut frames: Vec<u8>, budget: &Budget) -> Self {
        frames.clear();
        let block_cost = budget.block_cost();
        MappedBatch {
            frames,
            starts: Vec::new(),
            records: 0,
            block_cost,
            unspent: 0,
            last_key: 0..0,
            largest: 0,
        }
    }

    /// Adds a record as [`Collector::push`](crate::shuffle::Collector::push) does. Says whether its
    /// key is in order.
    #[inline(always)]
    pub fn push(&mut self, encode: impl FnOnce(&mut Vec<u8>) -> Result<usize>) -> Result<bool> {
        let (start, body) = begin_frame(&mut self.frames);
        let key_len = encode(&mut self.frames).inspect_err(|_| self.frames.truncate(start))? - body;
        let body_len = self.frames.len() - body;
        end_frame(&mut self.frames, start, key_len);
        let (end, cost) = (self.frames.len(), (self.frames.len() - start + ENTRY_COST) as isize);
        self.unspent -= cost;
        if self.unspent < 0 {
            self.starts.push((start, self.records));
            (self.unspent, self.largest) =
                (self.block_cost as isize - cost, self.largest.max(end - start));
        }
        self.records += 1;
        let key = end - body_len..end - body_len + key_len;
        let previous = std::mem::replace(&mut self.last_key, key.clone());
        Ok(is_in_order(&self.frames[previous], &self.frames[key]))
    }

    /// The size of its largest record, unless all are small.
    pub fn largest(&self) -> usize {
        self.largest
    }

    /// Ends it, and gives its first key and its last, unless it has no records.
    pub(super) fn finish(&mut self) -> Option<[Vec<u8>; 2]> {
        let end = self.frames.len();
        self.starts.push((end, self.records));
        self.frames.extend_from_slice(&[0; PADDING]);
        if self.frames.capacity() > self.frames.len() + self.frames.len() / 2 {
            self.frames.shrink_to(self.frames.len() + self.frames.len() / 8);
        }
        let first = Frames::new(&self.frames, 0..end).next()?;
        Some([first.key().to_vec(), self.frames[self.last_key.clone()].to_vec()])
    }

    /// Once it has ended: the frames of each block, and how many they are.
    pub(super) fn blocks(&self) -> impl Iterator<Item = (Range<usize>, u32)> {
        self.starts
            .array_windows()
            .map(|&[(start, before), (end, through)]| (start..end, through - before))
    }

    /// What the index has of the frame at `start`: see [`Block::write_entry`](super::files::Block::write_entry).
    pub(super) fn indexed_key(&self, start: usize) -> &[u8] {
        let record = Frames::new(&self.frames, start..self.frames.len() - PADDING).next();
        let front =
            record.map_or(&[][..], |it| &it.frame()[..it.frame().len() - it.split().1.len()]);
        super::index::indexed(front, self.block_cost)
    }
}

/// Most keys differ in their first eight bytes, which take no call to compare.
#[inline(always)]
fn is_in_order(earlier: &[u8], later: &[u8]) -> bool {
    match (earlier.first_chunk(), later.first_chunk()) {
        (Some(&ours), Some(&theirs)) if ours != theirs || earlier.len() == size_of::<u64>() => {
            u64::from_be_bytes(ours) <= u64::from_be_bytes(theirs)
        }
        _ => earlier <= later,
    }
}
