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
    /// Of the frames that started a block, as every large one does.
    pub(super) largest: usize,
}

pub(super) struct Keys {
    /// The first and the last.
    pub ends: [Vec<u8>; 2],
    pub are_in_order: bool,
}

impl MappedBatch {
    pub(super) fn new(mut frames: Vec<u8>, budget: &Budget) -> Self {
        // Another core may have read it last. One sweep takes all of its cache lines back, where
        // small stores would wait for each.
        frames.fill(0);
        std::hint::black_box(&mut frames).clear();
        let block_cost = budget.block_cost();
        MappedBatch { frames, starts: Vec::new(), records: 0, block_cost, unspent: 0, largest: 0 }
    }

    /// Adds a record as [`Collector::push`](crate::shuffle::Collector::push) does.
    #[inline(always)]
    pub fn push(&mut self, encode: impl FnOnce(&mut Vec<u8>) -> Result<usize>) -> Result<()> {
        let (start, body) = begin_frame(&mut self.frames);
        let key_len = encode(&mut self.frames).inspect_err(|_| self.frames.truncate(start))? - body;
        end_frame(&mut self.frames, start, key_len);
        let (end, cost) = (self.frames.len(), (self.frames.len() - start + ENTRY_COST) as isize);
        self.unspent -= cost;
        if self.unspent < 0 {
            self.starts.push((start, self.records));
            (self.unspent, self.largest) =
                (self.block_cost as isize - cost, self.largest.max(end - start));
        }
        self.records += 1;
        Ok(())
    }

    /// The size of its largest record, unless all are small.
    pub fn largest(&self) -> usize {
        self.largest
    }

    /// Ends it, unless it has no records.
    pub(super) fn finish(&mut self) -> Option<Keys> {
        let end = self.frames.len();
        self.starts.push((end, self.records));
        self.frames.extend_from_slice(&[0; PADDING]);
        if self.frames.capacity() > self.frames.len() + self.frames.len() / 2 {
            self.frames.shrink_to(self.frames.len() + self.frames.len() / 8);
        }
        // Not as they are pushed: reading a key that was just written stalls the processor.
        let mut records = Frames::new(&self.frames, 0..end);
        let first = records.next()?;
        let (last, has_descent) = records.fold((first, false), |(previous, found), record| {
            (record, found | previous.is_above(record, 0))
        });
        Some(Keys { ends: [first, last].map(|it| it.key().to_vec()), are_in_order: !has_descent })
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
