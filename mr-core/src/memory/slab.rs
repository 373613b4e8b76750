//! Buffers of a few megabytes, cut from larger mappings.
//!
//! Mapping takes a lock of the whole process, and waits for other threads' page faults.
#![allow(unsafe_code)]

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use memmap2::{MmapMut, MmapRaw};
use mr_io::{Audience, Error, ErrorKind, Result};
use parking_lot::Mutex;

use crate::os::{self, HUGE_PAGE};

const BUFFERS_PER_SLAB: usize = 16;

#[derive(Default)]
pub(crate) struct Slabs {
    /// With how much of it has been handed out.
    latest: Mutex<Option<(Arc<MmapRaw>, usize)>>,
    /// For buffers of which only a part may be used. A huge page takes all of its memory at once.
    small_pages: bool,
}

/// Bytes that are zeros at first, and go back to the system when it is dropped.
pub(crate) struct Buffer {
    slab: Arc<MmapRaw>,
    /// No other buffer has any of these bytes.
    start: usize,
    len: usize,
    /// Whether it is whole pages of a larger slab, which can go back before the others do.
    frees_pages: bool,
}

/// A few huge pages for smaller buffers. They go back to the system with the last of those.
#[cfg(feature = "table-files")]
pub(crate) struct Sheet {
    slab: Arc<MmapRaw>,
    used: usize,
}

#[cfg(feature = "table-files")]
impl Sheet {
    pub const SIZE: usize = 2 * HUGE_PAGE;
    const CACHE_LINE: usize = 64;

    pub fn has_room(&self, len: usize) -> bool {
        len <= Self::SIZE - self.used
    }

    /// The next `len` bytes or a few more.
    pub fn cut(&mut self, len: usize) -> Buffer {
        assert!(self.has_room(len));
        let (start, len) = (self.used, len.next_multiple_of(Self::CACHE_LINE));
        self.used += len;
        Buffer { slab: Arc::clone(&self.slab), start, len, frees_pages: false }
    }
}

impl Slabs {
    pub const fn of_small_pages() -> Self {
        Slabs { latest: Mutex::new(None), small_pages: true }
    }

    pub fn buffer(&self, len: usize) -> Result<Buffer> {
        // Only Linux can give a part of a mapping back, and only whole pages of it.
        if !cfg!(target_os = "linux") || ![HUGE_PAGE, 2 * HUGE_PAGE].contains(&len) {
            return Ok(Buffer { slab: self.map(len)?, start: 0, len, frees_pages: false });
        }
        let mut latest = self.latest.lock();
        let (slab, start) = match latest.take().filter(|(slab, used)| used + len <= slab.len()) {
            Some(with_room) => with_room,
            None => (self.map(BUFFERS_PER_SLAB * len)?, 0),
        };
        *latest = Some((Arc::clone(&slab), start + len));
        Ok(Buffer { slab, start, len, frees_pages: true })
    }

    #[cfg(feature = "table-files")]
    pub fn sheet(&self) -> Result<Sheet> {
        Ok(Sheet { slab: self.map(Sheet::SIZE)?, used: 0 })
    }

    fn map(&self, len: usize) -> Result<Arc<MmapRaw>> {
        let bytes = MmapMut::map_anon(len).map_err(|cause| {
            Error::new(ErrorKind::Limit, format!("cannot get memory: {cause}"))
                .advise(Audience::Library, "lower `Job::memory` to what the system allows")
                .advise(Audience::Command, "lower --memory to what the system allows")
        })?;
        if !self.small_pages {
            os::advise_huge_pages(&bytes);
        }
        Ok(Arc::new(bytes.into()))
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        // SAFETY: the bytes lie in the slab, which `self` keeps mapped, and are its own.
        unsafe { std::slice::from_raw_parts(self.slab.as_ptr().add(self.start), self.len) }
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.slab.as_mut_ptr().add(self.start), self.len) }
    }
}

#[cfg(target_os = "linux")]
impl Drop for Buffer {
    fn drop(&mut self) {
        if self.frees_pages {
            let advice = memmap2::UncheckedAdvice::DontNeed;
            // SAFETY: these whole pages are its own, and are never read again. If the call fails,
            // they go with the slab.
            _ = unsafe { self.slab.unchecked_advise_range(advice, self.start, self.len) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropping_a_buffer_leaves_its_neighbours() {
        let slabs = Slabs::default();
        let mut buffers =
            [HUGE_PAGE, 2 * HUGE_PAGE, 100, HUGE_PAGE].map(|len| slabs.buffer(len).unwrap());
        buffers.iter_mut().zip(1..).for_each(|(buffer, mark)| buffer.fill(mark));
        let [first, second, _, last] = buffers;
        drop((second, slabs));
        assert_eq!([first[HUGE_PAGE - 1], last[0]], [1, 4]);
    }

    #[test]
    #[cfg(feature = "table-files")]
    fn so_does_dropping_a_part_of_a_sheet() {
        let mut sheet = Slabs::default().sheet().unwrap();
        let mut buffers = [8192, 5000, 100].map(|len| sheet.cut(len));
        buffers.iter_mut().zip(1..).for_each(|(buffer, mark)| buffer.fill(mark));
        let [first, second, last] = buffers;
        drop((second, sheet));
        assert_eq!([first[8191], last[0]], [1, 3]);
    }
}
