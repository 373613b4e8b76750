//! Large buffers, mapped from the system so that dropping one gives its memory back.
//!
//! `malloc` would keep what a thread freed for that thread's later use, outside any budget.
#![allow(unsafe_code)]

use std::alloc::Layout;
use std::ptr::NonNull;

use allocator_api2::alloc::{AllocError, Allocator, Global};
use memmap2::MmapMut;
use mr_io::{Audience, Error, ErrorKind, Result};

use crate::os;

/// Below this, a system call costs more than `malloc` can waste.
const LEAST_MAPPED: usize = 128 << 10;

/// Zeros, on huge pages where the system has them.
pub(crate) fn map(len: usize) -> Result<MmapMut> {
    let bytes = MmapMut::map_anon(len).map_err(|cause| {
        Error::new(ErrorKind::Limit, format!("cannot get memory: {cause}"))
            .advise(Audience::Library, "lower `Job::memory` to what the system allows")
            .advise(Audience::Command, "lower --memory to what the system allows")
    })?;
    os::advise_huge_pages(&bytes);
    Ok(bytes)
}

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

fn is_mapped(layout: Layout) -> bool {
    layout.size() >= LEAST_MAPPED && layout.align() <= 4096
}

// SAFETY: a block is either `Global`'s, or the start of a mapping, which is aligned to a page and
// lives until `deallocate`. Its layout alone tells which, and is given back unchanged.
unsafe impl Allocator for Pages {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        if !is_mapped(layout) {
            return Global.allocate(layout);
        }
        // Linux aligns a mapping of whole huge pages. The last is used only in part, so stays small.
        let len = (layout.size() + size_of::<MmapMut>()).next_multiple_of(2 << 20);
        let mut mapping = MmapMut::map_anon(len).map_err(|_| AllocError)?;
        os::advise_huge_pages(&mapping[..layout.size()]);
        let start = NonNull::new(mapping.as_mut_ptr()).ok_or(AllocError)?;
        // SAFETY: the mapping has room after the block for its own handle.
        unsafe { start.add(layout.size()).cast().write_unaligned(mapping) };
        Ok(NonNull::slice_from_raw_parts(start, layout.size()))
    }

    unsafe fn deallocate(&self, start: NonNull<u8>, layout: Layout) {
        // SAFETY: `allocate` made the block with this layout, and left the handle there.
        unsafe {
            match is_mapped(layout) {
                true => drop(start.add(layout.size()).cast::<MmapMut>().read_unaligned()),
                false => Global.deallocate(start, layout),
            }
        }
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
