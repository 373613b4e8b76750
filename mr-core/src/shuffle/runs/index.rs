//! A sorted run: blocks of frames anywhere in the shuffle's stores, and an index of first keys.
//!
//! ```text
//! block       = [frames][each record's segment, in as few bits as the run needs]
//! index entry = [store u8][offset u64][size u32][stored size u32][records u32][segment u16]
//!               [key length u16][key]
//! ```
//!
//! The index is stored too, in pages, so that memory hardly grows with the data.

use std::ops::Range;
use std::sync::Arc;

use mr_io::Result;

use super::files::{Block, SpillFiles};
use super::live::{HeldFrames, Link, LinkedPage, LiveRun, Supplier};
use crate::memory::{PagedVec, Pages};
use crate::shuffle::frame::{Frames, OwnedRecord, PADDING, Record, append_front};
use crate::shuffle::order::Order;
use crate::shuffle::range::ENTRY_COST;
use crate::store::{ReadAt, block};

const ENTRY_SIZE: usize = 25;

/// What it takes to read an index: the order of its keys, and what maps any sorted files.
pub(in crate::shuffle) type Reading<'r, 'j> = (&'r Order<'j>, Option<&'r dyn Supplier>);

pub(in crate::shuffle) struct Run {
    pub files: Arc<SpillFiles>,
    /// The bytes of each store that it takes.
    pub extents: Vec<Range<u64>>,
    /// The pages of the index, in the first store.
    pub(super) pages: Vec<Block>,
    /// The most that one of its blocks costs, unless it is a single record.
    pub block_cost: usize,
    /// The segments of the input that its records are from, in order. Blocks hold their positions.
    pub segments: Vec<usize>,
    pub longest_key: usize,
    /// The merges that its records have been through.
    pub merges: u64,
    /// What has its pages, if it is a sorted file.
    pub live: Option<LiveRun>,
}

/// A block of a run, with its frames if they are in memory.
#[derive(Clone)]
pub(super) struct RunBlock {
    pub block: Block,
    pub held: Option<Arc<HeldFrames>>,
}

/// What an entry has of a block's first key. A long one would make the index a large part of the run.
pub(super) fn indexed(key: &[u8], block_cost: usize) -> &[u8] {
    if key.len() <= (block_cost / 64).max(32) { key } else { &[] }
}

impl Block {
    pub fn cost(&self) -> usize {
        self.size as usize + self.records as usize * ENTRY_COST
    }

    /// Appends its index entry. `key` is the front of its first frame, or empty if that is long.
    pub fn write_entry(&self, key: &[u8], out: &mut Vec<u8>) {
        out.push(self.store);
        out.extend(self.offset.to_le_bytes());
        out.extend(
            [self.size, self.stored_size, self.records].map(u32::to_le_bytes).as_flattened(),
        );
        out.extend([self.segment, key.len() as u16].map(u16::to_le_bytes).as_flattened());
        out.extend_from_slice(key);
    }

    fn read_entry<'e>(entries: &mut &'e [u8]) -> Option<(Block, &'e [u8])> {
        let mut fields = entries.split_off(..ENTRY_SIZE)?;
        let mut next = |len| {
            let field = fields.split_off(..len).unwrap_or_default();
            field.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte))
        };
        let block = Block {
            store: next(1) as u8,
            offset: next(8),
            size: next(4) as u32,
            stored_size: next(4) as u32,
            records: next(4) as u32,
            segment: next(2) as u16,
        };
        Some((block, entries.split_off(..next(2) as usize)?))
    }
}

/// The bits that tell `segments` apart.
pub(super) fn segment_bits(segments: usize) -> usize {
    segments.next_power_of_two().ilog2() as usize
}

struct Page {
    number: usize,
    /// Each with its first key's place in `keys`.
    blocks: Vec<(Block, Range<usize>)>,
    keys: Vec<u8>,
    /// In a live run.
    link: Option<Arc<Link>>,
}

impl Page {
    fn parse(number: usize, mut entries: &[u8]) -> Page {
        let (mut blocks, mut keys) = (Vec::new(), Vec::new());
        while let Some((block, front)) = Block::read_entry(&mut entries) {
            let start = keys.len();
            if !front.is_empty() {
                append_front(front, &mut keys);
            }
            blocks.push((block, start..keys.len()));
        }
        keys.extend_from_slice(&[0; PADDING]);
        Page { number, blocks, keys, link: None }
    }

    fn run_block(&self, position: usize) -> RunBlock {
        let held = match self.link.as_ref().map(|link| &link.page) {
            Some(LinkedPage::Held(_, frames)) => Some(Arc::clone(frames)),
            _ => None,
        };
        RunBlock { block: self.blocks[position].0, held }
    }
}

/// One entry of a run's index.
#[derive(Clone)]
pub(super) struct IndexCursor {
    page: Arc<Page>,
    position: usize,
    /// The block's first key, if it was too long for the index.
    long_key: Option<OwnedRecord>,
}

impl IndexCursor {
    pub fn block(&self) -> Block {
        self.page.blocks[self.position].0
    }

    pub fn run_block(&self) -> RunBlock {
        self.page.run_block(self.position)
    }

    #[inline]
    pub fn key(&self) -> Record<'_> {
        let indexed =
            Frames::new(&self.page.keys, self.page.blocks[self.position].1.clone()).next();
        indexed.or_else(|| self.long_key.as_ref().map(OwnedRecord::get)).expect("a block has a key")
    }
}

impl Run {
    /// A sorted file, whose first task is its one `segment`.
    pub fn of_file(
        files: &Arc<SpillFiles>,
        block_cost: usize,
        segment: usize,
        live: LiveRun,
    ) -> Self {
        let (files, (extents, pages, longest_key, merges)) =
            (Arc::clone(files), Default::default());
        Run {
            files,
            extents,
            pages,
            block_cost,
            segments: vec![segment],
            longest_key,
            merges,
            live: Some(live),
        }
    }

    /// The entry after `previous`, or the first one.
    pub(super) fn entry_after(
        &self,
        (order, supplier): Reading<'_, '_>,
        previous: Option<IndexCursor>,
    ) -> Result<Option<IndexCursor>> {
        let (page, position) = match previous {
            Some(IndexCursor { page, position, .. }) if position + 1 < page.blocks.len() => {
                (page, position + 1)
            }
            _ => match self.page_after(supplier, previous.as_ref().map(|last| &*last.page))? {
                Some(page) => (Arc::new(page), 0),
                None => return Ok(None),
            },
        };
        let is_long = page.blocks[position].1.is_empty();
        let long_key =
            is_long.then(|| self.first_key(order, &page.run_block(position))).transpose()?;
        Ok(Some(IndexCursor { page, position, long_key }))
    }

    /// Gives its space back while the stores' other runs live on.
    pub fn release(&self) -> Result<()> {
        let mut extents = self.files.stores.iter().zip(&self.extents);
        extents.try_for_each(|(store, own)| store.release(own.clone()))
    }

    /// A block's bytes from its header on, and padding.
    fn read(&self, RunBlock { block, held }: &RunBlock) -> Result<PagedVec<u8>> {
        let (mut bytes, size) = (PagedVec::new_in(Pages), block.size as usize);
        bytes.resize(size + PADDING, 0);
        if let Some(held) = held {
            held.copy(block, &mut bytes);
            return Ok(bytes);
        }
        self.files.read(&[*block], &mut bytes)?;
        self.files.verify(block, &bytes[..size])?;
        Ok(bytes)
    }

    fn page_after(
        &self,
        supplier: Option<&dyn Supplier>,
        previous: Option<&Page>,
    ) -> Result<Option<Page>> {
        let number = previous.map_or(0, |page| page.number + 1);
        let read = |&block: &Block| {
            let bytes = self.read(&RunBlock { block, held: None })?;
            Ok(Page::parse(number, &bytes[block::HEADER..block.size as usize]))
        };
        let Some((live, supplier)) = self.live.as_ref().zip(supplier) else {
            return self.pages.get(number).map(read).transpose();
        };
        let Some(link) =
            live.link_after(supplier, previous.and_then(|page| page.link.as_deref()))?
        else {
            return Ok(None);
        };
        let page = match &link.page {
            LinkedPage::Held(entries, _) => Page::parse(number, entries),
            LinkedPage::Spilled(block) => read(block)?,
        };
        Ok(Some(Page { link: Some(link), ..page }))
    }

    fn first_key(&self, order: &Order<'_>, run_block: &RunBlock) -> Result<OwnedRecord> {
        let (bytes, block) = (self.read(run_block)?, &run_block.block);
        let first = Frames::new(&bytes, block::HEADER..block.size as usize).next();
        let first = first.ok_or_else(|| self.files.store_of(block).damaged())?;
        Ok(OwnedRecord::from_front(order.compared_part(first)))
    }
}
