//! Large vectors, mapped from the system so that dropping one gives its memory back.
//!
//! `malloc` would keep what a thread freed for that thread's later use, outside any budget.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::ptr::NonNull;

use allocator_api2::alloc::{AllocError, Allocator, Global};

use super::slab::{Buffer, Slabs};
use crate::os;

/// Below this, a system call costs more than `malloc` can waste.
const LEAST_MAPPED: usize = 128 << 10;

/// A vector that is mapped once it is large.
pub(crate) type PagedVec<T> = allocator_api2::vec::Vec<T, Pages>;

/// The vector's own `extend_from_slice` pushes one byte at a time.
#[inline]
pub(crate) fn extend(vector: &mut PagedVec<u8>, bytes: &[u8]) {
    vector.reserve(bytes.len());
    vector.spare_capacity_mut()[..bytes.len()].write_copy_of_slice(bytes);
    // SAFETY: that many bytes past the length were just written.
    unsafe { vector.set_len(vector.len() + bytes.len()) };
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Pages;

/// The length of a block's mapping, if it has one. The mapping's own handle takes its last bytes.
fn mapped_len(layout: Layout) -> Option<usize> {
    // Linux aligns a mapping of whole huge pages. What is never touched takes no memory.
    let len = (layout.size() + size_of::<Buffer>()).next_multiple_of(os::HUGE_PAGE);
    (layout.size() >= LEAST_MAPPED && layout.align() <= 4096).then_some(len)
}

// SAFETY: a block is either `Global`'s, or the start of a mapping, which is aligned to a page and
// lives until `deallocate`. Its layout alone tells which.
unsafe impl Allocator for Pages {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        static SLABS: Slabs = Slabs::of_small_pages();
        let Some(len) = mapped_len(layout) else { return Global.allocate(layout) };
        let mut mapping = SLABS.buffer(len).map_err(|_| AllocError)?;
        os::advise_huge_pages(&mapping[..layout.size()]);
        let start = NonNull::new(mapping.as_mut_ptr()).ok_or(AllocError)?;
        // SAFETY: the handle's place is inside the mapping, after the block, and aligned.
        unsafe { start.add(len).cast::<Buffer>().sub(1).write(mapping) };
        Ok(NonNull::slice_from_raw_parts(start, layout.size()))
    }

    unsafe fn deallocate(&self, start: NonNull<u8>, layout: Layout) {
        // SAFETY: `allocate` made the block for such a layout, and left the handle there.
        unsafe {
            match mapped_len(layout) {
                Some(len) => drop(start.add(len).cast::<Buffer>().sub(1).read()),
                None => Global.deallocate(start, layout),
            }
        }
    }

    unsafe fn grow(
        &self,
        start: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        if mapped_len(old).is_some() && mapped_len(old) == mapped_len(new) {
            return Ok(NonNull::slice_from_raw_parts(start, new.size()));
        }
        let grown = self.allocate(new)?;
        // SAFETY: the caller's block has the old layout, and the new one is another, no smaller.
        unsafe {
            start.copy_to_nonoverlapping(grown.cast(), old.size());
            self.deallocate(start, old);
        }
        Ok(grown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vector_keeps_its_bytes_as_it_is_mapped_and_unmapped() {
        let mut bytes = PagedVec::new_in(Pages);
        (0..100).for_each(|round| extend(&mut bytes, &[round; 9001]));
        assert!(bytes.chunks(9001).zip(0..).all(|(chunk, round)| chunk == [round; 9001]));
        bytes.truncate(9002);
        bytes.shrink_to_fit();
        assert_eq!(bytes[9000..], [0, 1]);
    }
}
