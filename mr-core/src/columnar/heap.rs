//! The bytes of strings, which stay where they are while their views are moved.

use std::ops::Range;

use mr_io::Result;
use mr_table::parquet::columns::copy_short;
use parking_lot::Mutex;
use wide::u8x16;

use super::vector::{Vector, Workspace, declined};
use crate::os::HUGE_PAGE;
use crate::prefetch::prefetch;

/// A view is the number of a block, an offset in it and a length, from the highest bits down.
const FIELD_BITS: u32 = 24;
const FIELD_MASK: u64 = (1 << FIELD_BITS) - 1;
pub(super) const MAX_BLOCKS: usize = 1 << (u64::BITS - 2 * FIELD_BITS);
/// A block has this much after its last string, so that a short one is copied with no branch.
pub(super) const PADDING: usize = 64;
/// The strings that are fetched ahead of the one that is copied. A short one takes a few
/// nanoseconds, and memory that also misses the TLB some hundreds.
const PREFETCH_DISTANCE: usize = 96;

#[inline(always)]
pub(super) fn view_len(view: u64) -> usize {
    (view & FIELD_MASK) as usize
}

/// The string at `offset` in one of a heap's blocks, not counting that of the nulls.
#[inline(always)]
pub(super) fn view_of(block: usize, offset: usize, len: usize) -> u64 {
    ((block as u64 + 1) << FIELD_BITS | offset as u64) << FIELD_BITS | len as u64
}

/// Room for `len` bytes of strings, for [`Heap::of_blocks`].
pub(super) fn block(workspace: &Workspace, len: usize) -> Result<Vector<u8>> {
    match len as u64 > FIELD_MASK {
        true => Err(declined("the strings are too long")),
        false => workspace.block(len + PADDING),
    }
}

pub(super) struct Heap {
    /// The view 0, which a null has, points to the first.
    blocks: Vec<Vector<u8>>,
}

impl Heap {
    pub fn of_blocks(workspace: &Workspace, mut blocks: Vec<Vector<u8>>) -> Result<Self> {
        if blocks.len() >= MAX_BLOCKS {
            return Err(declined("there are too many blocks of strings"));
        }
        blocks.insert(0, workspace.zeros(PADDING)?);
        Ok(Heap { blocks })
    }

    pub fn reader(&self) -> HeapReader<'_> {
        HeapReader { blocks: self.blocks.iter().map(|block| &block[..]).collect() }
    }
}

pub(super) struct HeapReader<'h> {
    blocks: Vec<&'h [u8]>,
}

impl<'h> HeapReader<'h> {
    /// The string's bytes, and at least [`PADDING`] more.
    #[inline(always)]
    pub fn padded(&self, view: u64) -> &'h [u8] {
        let block = self.blocks[(view >> (2 * FIELD_BITS)) as usize];
        &block[(view >> FIELD_BITS & FIELD_MASK) as usize..]
    }

    #[inline(always)]
    pub fn get(&self, view: u64) -> &'h [u8] {
        &self.padded(view)[..view_len(view)]
    }

    /// Brings both ends of some strings into the cache. Unlike a prefetch, a load is never dropped.
    #[inline(never)]
    pub fn fetch(&self, views: &[u64]) {
        let ends = |&view: &u64| self.padded(view)[0] | self.padded(view)[view_len(view)];
        std::hint::black_box(views.iter().map(ends).fold(0, |bits, byte| bits | byte));
    }

    /// Short strings need no call to `memcmp`.
    #[inline(always)]
    pub fn are_equal(&self, ours: u64, theirs: u64) -> bool {
        const SHORT: usize = 48;
        let (len, have_one_len) = (view_len(ours), view_len(ours) == view_len(theirs));
        if len > SHORT {
            return self.get(ours) == self.get(theirs);
        }
        let (ours, theirs) = (&self.padded(ours)[..SHORT], &self.padded(theirs)[..SHORT]);
        let mut equal_bytes = 0;
        for (index, (&ours, &theirs)) in
            ours.as_chunks().0.iter().zip(theirs.as_chunks().0).enumerate()
        {
            let equal = u8x16::from_array(ours).simd_eq(u8x16::from_array(theirs));
            equal_bytes |= u64::from(equal.to_bitmask()) << (16 * index);
        }
        have_one_len & (equal_bytes.trailing_ones() as usize >= len)
    }

    /// The strings of a `range` of `views`, each [padded](Self::padded) and with its length. So many
    /// bytes of each are `FETCHED` ahead.
    #[inline(always)]
    pub fn strings<const FETCHED: usize>(
        &self,
        views: &[u64],
        range: Range<usize>,
    ) -> impl ExactSizeIterator<Item = (&'h [u8], usize)> {
        let fetch = |&view: &u64| {
            let start = self.padded(view).as_ptr();
            prefetch(start);
            prefetch(start.wrapping_add(FETCHED - 1));
        };
        if range.start == 0 {
            views.iter().take(PREFETCH_DISTANCE).for_each(fetch);
        }
        range.map(
            #[inline(always)]
            move |index| {
                if let Some(ahead) = views.get(index + PREFETCH_DISTANCE) {
                    fetch(ahead);
                }
                (self.padded(views[index]), view_len(views[index]))
            },
        )
    }

    /// The strings of all `views`.
    #[inline(always)]
    pub fn rows(&self, views: &[u64]) -> impl Iterator<Item = &'h [u8]> {
        self.strings::<PADDING>(views, 0..views.len()).map(|(padded, len)| &padded[..len])
    }
}

/// Lets each thread fill a block of its own.
pub(super) struct HeapBuilder<'b> {
    workspace: &'b Workspace<'b>,
    blocks: Mutex<Blocks>,
}

#[derive(Default)]
struct Blocks {
    /// By their numbers. One that is open is missing.
    closed: Vec<Option<Vector<u8>>>,
    /// Those with room that no thread has now.
    open: Vec<OpenBlock>,
}

struct OpenBlock {
    number: usize,
    bytes: Vector<u8>,
    used: usize,
}

impl<'b> HeapBuilder<'b> {
    pub fn new(workspace: &'b Workspace<'b>) -> Self {
        HeapBuilder { workspace, blocks: Mutex::default() }
    }

    pub fn writer(&self) -> HeapWriter<'_> {
        HeapWriter { builder: self, block: None }
    }

    pub fn finish(self) -> Result<Heap> {
        let Blocks { mut closed, open } = self.blocks.into_inner();
        open.into_iter().for_each(|block| closed[block.number] = Some(block.bytes));
        let blocks = closed.into_iter().map(|it| it.expect("every writer has ended"));
        Heap::of_blocks(self.workspace, blocks.collect())
    }

    /// Closes a block that is full, and gives one with room for a string of `len` bytes.
    #[cold]
    fn next_block(&self, full: Option<OpenBlock>, len: usize) -> Result<OpenBlock> {
        let mut blocks = self.blocks.lock();
        if let Some(full) = full {
            blocks.closed[full.number] = Some(full.bytes);
        }
        if let Some(block) = blocks.open.pop_if(|it| it.used + len + PADDING <= it.bytes.len()) {
            return Ok(block);
        }
        let number = blocks.closed.len();
        if number + 1 == MAX_BLOCKS || len as u64 > FIELD_MASK {
            return Err(declined("the strings are too long"));
        }
        // The first blocks are small, for the sake of small tables.
        let usual = HUGE_PAGE.min(8192 << number.min(10));
        let bytes = self.workspace.vector(usual.max(len + PADDING))?;
        blocks.closed.push(None);
        Ok(OpenBlock { number, bytes, used: 0 })
    }
}

pub(super) struct HeapWriter<'w> {
    builder: &'w HeapBuilder<'w>,
    block: Option<OpenBlock>,
}

impl HeapWriter<'_> {
    /// Copies a string for each of `views`. `string` gives the bytes from its start on, and its length.
    #[inline(always)]
    pub fn add<'s>(
        &mut self,
        string: impl Fn(usize) -> (&'s [u8], usize),
        views: &mut [u64],
    ) -> Result<()> {
        let place = |index: usize, _: u64, room: &mut [u8]| {
            let (from, len) = string(index);
            if len + PADDING <= room.len() {
                copy_short::<PADDING>(from, len, room);
            }
            len
        };
        self.fill(views, place, |_| {})
    }

    /// The same for strings that follow each other in `bytes`. `views` have their lengths at first.
    pub fn add_adjacent(&mut self, mut bytes: &[u8], views: &mut [u64]) -> Result<()> {
        let copy = |placed: &mut [u8]| {
            placed.copy_from_slice(bytes.split_off(..placed.len()).expect("the lengths add up"));
        };
        self.fill(views, |_, len, _| len as usize, copy)
    }

    /// Gives each view a place. `place` gets its index, its value so far and the room that is left,
    /// and tells its length. `placed` then gets the bytes of all that fitted one block.
    #[inline(always)]
    fn fill(
        &mut self,
        views: &mut [u64],
        place: impl Fn(usize, u64, &mut [u8]) -> usize,
        mut placed: impl FnMut(&mut [u8]),
    ) -> Result<()> {
        let mut done = 0;
        loop {
            if let Some(block) = &mut self.block {
                let (bytes, number, mut used) = (&mut block.bytes[..], block.number, block.used);
                while let Some(view) = views.get_mut(done) {
                    let room = &mut bytes[used..];
                    let len = place(done, *view, room);
                    if len + PADDING > room.len() {
                        break;
                    }
                    *view = view_of(number, used, len);
                    (used, done) = (used + len, done + 1);
                }
                placed(&mut bytes[block.used..used]);
                block.used = used;
            }
            let Some(&next) = views.get(done) else { return Ok(()) };
            let len = place(done, next, &mut []);
            self.block = Some(self.builder.next_block(self.block.take(), len)?);
        }
    }
}

impl Drop for HeapWriter<'_> {
    fn drop(&mut self) {
        self.builder.blocks.lock().open.extend(self.block.take());
    }
}
