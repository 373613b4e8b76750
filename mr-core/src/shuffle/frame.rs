//! A record in memory.
//!
//! ```text
//!                                  [length][key length] [key][rest]   under 255 bytes
//! [FF][length u32][key length u32] [FF]    [key length] [key][rest]   otherwise
//! ```
//!
//! The key is the part that is sorted on. A record points at it, with its lengths at fixed places
//! just before; a one-byte length of `FF` says to look further back. Frames are always followed by
//! [`PADDING`] readable bytes.
#![allow(unsafe_code)]

use std::hint::cold_path;
use std::marker::PhantomData;
use std::sync::Arc;

use wide::u8x16;

use crate::memory::PagedVec;
use crate::prefetch::prefetch;

/// Lets a window be loaded from anywhere in a frame with no branch.
pub(super) const PADDING: usize = 64;
const SHORT_HEADER: usize = 2;
const LONG_HEADER: usize = 11;
const LONG_MARK: u8 = 0xFF;

/// Starts a frame, to be ended by [`end_frame`].
#[inline(always)]
pub(super) fn begin_frame(out: &mut Vec<u8>) -> (usize, usize) {
    let start = out.len();
    out.extend_from_slice(&[0; SHORT_HEADER]);
    (start, start + SHORT_HEADER)
}

/// Fills in the header of the frame at `out[start..]`, whose length fits 32 bits.
#[inline(always)]
pub(super) fn end_frame(out: &mut Vec<u8>, start: usize, key_len: usize) {
    let len = out.len() - start - SHORT_HEADER;
    if len < usize::from(LONG_MARK) {
        out[start..start + SHORT_HEADER].copy_from_slice(&[len as u8, key_len as u8]);
    } else {
        widen_header(out, start, len as u32, key_len as u32);
    }
}

fn widen_header(out: &mut Vec<u8>, start: usize, len: u32, key_len: u32) {
    let end = out.len();
    out.extend_from_slice(&[0; LONG_HEADER - SHORT_HEADER]);
    out.copy_within(start + SHORT_HEADER..end, start + LONG_HEADER);
    let header = &mut out[start..start + LONG_HEADER];
    header[1..9].copy_from_slice([len, key_len].map(u32::to_le_bytes).as_flattened());
    (header[0], header[9], header[10]) =
        (LONG_MARK, LONG_MARK, key_len.min(LONG_MARK.into()) as u8);
}

/// The size of a header, and the lengths that it gives. Panics if they cannot be right.
#[inline(always)]
fn parse_header(bytes: &[u8; LONG_HEADER]) -> (usize, usize, usize) {
    let (size, len, key_len) = match *bytes {
        [LONG_MARK, a, b, c, d, e, f, g, h, mark, short_key_len] => {
            cold_path();
            let key_len = u32::from_le_bytes([e, f, g, h]);
            assert!(
                mark == LONG_MARK && u32::from(short_key_len) == key_len.min(LONG_MARK.into()),
                "bad frame"
            );
            (LONG_HEADER, u32::from_le_bytes([a, b, c, d]) as usize, key_len as usize)
        }
        [len, key_len, ..] => (SHORT_HEADER, len.into(), key_len.into()),
    };
    assert!(key_len <= len, "bad frame");
    (size, len, key_len)
}

#[cold]
fn long_frame_len(header: &[u8; LONG_HEADER]) -> usize {
    let (size, len, _) = parse_header(header);
    size + len
}

/// A borrowed frame.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    /// Follows a header that [`parse_header`] accepts, and the frame and its padding are borrowed
    /// for `'a`. Only [`Frames`] makes one, after checking that.
    key: *const u8,
    borrow: PhantomData<&'a [u8]>,
}

// SAFETY: a `Record` is a shared borrow of bytes.
unsafe impl Send for Record<'_> {}
// SAFETY: as above.
unsafe impl Sync for Record<'_> {}

impl<'a> Record<'a> {
    /// The length whose one-byte form is `SHORT` bytes before the key, and its long form `LONG`.
    #[inline(always)]
    fn length<const SHORT: usize, const LONG: usize>(self) -> (usize, usize) {
        const { assert!(SHORT <= SHORT_HEADER && SHORT > 0 && LONG <= LONG_HEADER && LONG >= 4) };
        // SAFETY: every header has these two bytes.
        let short = unsafe { self.key.sub(SHORT).read() };
        if short != LONG_MARK {
            return (short.into(), SHORT_HEADER);
        }
        cold_path();
        // SAFETY: in a short header both lengths are below the mark, so this one is long.
        let long = unsafe { self.key.sub(LONG).cast::<[u8; 4]>().read() };
        (u32::from_le_bytes(long) as usize, LONG_HEADER)
    }

    /// Asks for the cache lines of a short frame.
    #[inline(always)]
    pub fn prefetch(self) {
        prefetch(self.key.wrapping_sub(SHORT_HEADER));
        prefetch(self.key.wrapping_add(30));
    }

    /// The whole frame, with its header.
    #[inline(always)]
    pub fn frame(self) -> &'a [u8] {
        let (len, header) = self.length::<2, 10>();
        // SAFETY: this is the frame.
        unsafe { std::slice::from_raw_parts(self.key.sub(header), header + len) }
    }

    #[inline(always)]
    pub fn key(self) -> &'a [u8] {
        // SAFETY: the key is no longer than the frame's body.
        unsafe { std::slice::from_raw_parts(self.key, self.length::<1, 6>().0) }
    }

    /// The key, and what follows it.
    #[inline(always)]
    pub fn split(self) -> (&'a [u8], &'a [u8]) {
        let key = self.key();
        let rest_len = self.length::<2, 10>().0 - key.len();
        // SAFETY: this is the frame's body, less the key.
        (key, unsafe { std::slice::from_raw_parts(self.key.add(key.len()), rest_len) })
    }

    /// The key's bytes from `depth` on. Those past its end mean nothing.
    #[inline(always)]
    pub fn window<const N: usize>(self, mut depth: usize) -> &'a [u8; N] {
        if depth > const { PADDING - N } {
            cold_path();
            depth = depth.min(self.key().len());
        }
        // SAFETY: the window ends within `PADDING` bytes of the key's start or of its end.
        unsafe { &*self.key.add(depth).cast() }
    }

    /// Eight bytes of the key from `depth` on, then zeros.
    #[inline(always)]
    pub fn word(self, depth: usize) -> u64 {
        u64::from_be_bytes(*self.window(depth))
            & leading_bytes(self.key().len().saturating_sub(depth))
    }

    /// Whether both keys have the same first `len` bytes.
    #[inline(always)]
    pub fn shares_prefix(self, other: Record<'_>, len: usize) -> bool {
        if len <= 8 {
            let [a, b] = [self, other].map(|record| u64::from_be_bytes(*record.window(0)));
            return (a ^ b) & leading_bytes(len) == 0;
        }
        let alike = common_len::<64>(self.window(0), other.window(0));
        if len <= 64 {
            alike >= len
        } else {
            alike == 64 && self.key().get(64..len) == other.key().get(64..len)
        }
    }

    /// Whether the key is above `other`'s, given that they agree before `depth`.
    #[inline(always)]
    pub fn is_above(self, other: Record<'_>, depth: usize) -> bool {
        let (own, others) = (self.window::<32>(depth), other.window::<32>(depth));
        let (alike, left) = (common_len(own, others), self.key().len().saturating_sub(depth));
        if alike == 32 && left > 32 {
            return self.key().get(depth + 32..) > other.key().get(depth + 32..);
        }
        (alike < left) & (own[alike % 32] > others[alike % 32])
    }
}

/// The number of leading bytes that agree, found with no branch.
#[inline(always)]
fn common_len<const N: usize>(a: &[u8; N], b: &[u8; N]) -> usize {
    let mut equal = 0;
    for (index, (a, b)) in a.as_chunks().0.iter().zip(b.as_chunks().0).enumerate() {
        equal |= u64::from(u8x16::from_array(*a).simd_eq(u8x16::from_array(*b)).to_bitmask())
            << (16 * index);
    }
    equal.trailing_ones() as usize
}

/// A mask of the first `count` bytes of a big-endian word.
#[inline(always)]
fn leading_bytes(count: usize) -> u64 {
    const MASKS: [u64; 9] = {
        let mut masks = [u64::MAX; 9];
        let mut count = 0;
        while count < 8 {
            masks[count] = !(u64::MAX >> (8 * count));
            count += 1;
        }
        masks
    };
    MASKS[count.min(8)]
}

/// A short header that nearly all frames of a run have. Stepping over such a frame need not wait
/// for its length to be loaded.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Stride {
    /// The header as a `u16`, or more than that if there is none.
    header: u32,
    /// The length of the frame.
    len: usize,
}

impl Stride {
    pub const NONE: Stride = Stride { header: u32::MAX, len: 0 };

    /// The stride of the first sample, if few of the others differ.
    pub fn of<'a>(samples: impl ExactSizeIterator<Item = &'a [u8]>) -> Stride {
        let tolerated = samples.len() / 16;
        let mut strides = samples.map(|frame| match *frame {
            [len, key_len, ..] if len != LONG_MARK && key_len <= len => Stride {
                header: u16::from_le_bytes([len, key_len]).into(),
                len: SHORT_HEADER + usize::from(len),
            },
            _ => Stride::NONE,
        });
        let first = strides.next().unwrap_or(Stride::NONE);
        if strides.filter(|&other| other != first).count() <= tolerated {
            first
        } else {
            Stride::NONE
        }
    }

    #[inline(always)]
    fn fits(self, header: &[u8; LONG_HEADER]) -> bool {
        u32::from(u16::from_le_bytes([header[0], header[1]])) == self.header
    }
}

/// The records in a run of frames.
#[derive(Clone)]
pub(super) struct Frames<'a> {
    /// `next <= end`, and from `next` to [`PADDING`] bytes past `end` is borrowed for `'a`.
    next: *const u8,
    end: *const u8,
    stride: Stride,
    borrow: PhantomData<&'a [u8]>,
}

impl<'a> Frames<'a> {
    /// The frames at `bytes[range]`, after which `bytes` has padding.
    #[inline]
    pub fn new(bytes: &'a [u8], range: std::ops::Range<usize>) -> Self {
        let padded = &bytes[range.start..][..range.len().saturating_add(PADDING)];
        Frames {
            next: padded.as_ptr(),
            end: padded.as_ptr().wrapping_add(range.len()),
            stride: Stride::NONE,
            borrow: PhantomData,
        }
    }

    #[inline]
    pub fn expecting(self, stride: Stride) -> Self {
        Frames { stride, ..self }
    }

    /// Appends `make` of each record. `Vec::extend` would store the length and check the capacity
    /// for each.
    #[inline(always)]
    pub fn map_into<T>(mut self, out: &mut PagedVec<T>, mut make: impl FnMut(Record<'a>) -> T) {
        while self.next < self.end {
            out.reserve(1);
            let mut added = 0;
            for slot in out.spare_capacity_mut() {
                let Some(record) = self.next() else { break };
                slot.write(make(record));
                added += 1;
            }
            // SAFETY: that many slots past the length were just written.
            unsafe { out.set_len(out.len() + added) };
        }
    }

    /// The bytes of the next frame, of which there must be one.
    #[inline(always)]
    pub fn take_frame(&mut self) -> &'a [u8] {
        let rest = self.remaining();
        // SAFETY: the padding alone is longer than a header.
        let header: &[u8; LONG_HEADER] = unsafe { &*self.next.cast() };
        let len = match header[0] {
            _ if self.stride.fits(header) => self.stride.len,
            LONG_MARK => long_frame_len(header),
            len => SHORT_HEADER + usize::from(len),
        };
        let frame = &rest[..len];
        self.next = self.next.wrapping_add(len);
        frame
    }

    /// The bytes of the frames not yet visited.
    #[inline]
    pub fn remaining(&self) -> &'a [u8] {
        // SAFETY: these bytes are borrowed.
        unsafe { std::slice::from_raw_parts(self.next, self.end.offset_from_unsigned(self.next)) }
    }
}

impl<'a> Iterator for Frames<'a> {
    type Item = Record<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Record<'a>> {
        let left = self.remaining().len();
        if left == 0 {
            return None;
        }
        // SAFETY: the padding alone is longer than a header.
        let header = unsafe { &*self.next.cast() };
        if self.stride.fits(header) && self.stride.len <= left {
            let key = self.next.wrapping_add(SHORT_HEADER);
            self.next = self.next.wrapping_add(self.stride.len);
            return Some(Record { key, borrow: PhantomData });
        }
        let (header, len, _) = parse_header(header);
        assert!(header as u64 + len as u64 <= left as u64, "bad frame");
        let key = self.next.wrapping_add(header);
        self.next = key.wrapping_add(len);
        Some(Record { key, borrow: PhantomData })
    }
}

/// Appends a frame made of another's front, which holds at least its header and key.
pub(super) fn append_front(front: &[u8], out: &mut Vec<u8>) {
    let mut padded = [0; LONG_HEADER];
    padded.iter_mut().zip(front).for_each(|(to, from)| *to = *from);
    let (header, _, key_len) = parse_header(&padded);
    let (start, _) = begin_frame(out);
    out.extend_from_slice(&front[header..]);
    end_frame(out, start, key_len);
}

/// A copy of a record, or of its front.
#[derive(Clone)]
pub(crate) struct OwnedRecord(Arc<Vec<u8>>);

impl OwnedRecord {
    pub fn from_front(front: &[u8]) -> Self {
        let mut bytes = Vec::with_capacity(front.len() + PADDING);
        append_front(front, &mut bytes);
        bytes.extend_from_slice(&[0; PADDING]);
        OwnedRecord(bytes.into())
    }

    pub fn get(&self) -> Record<'_> {
        Frames::new(&self.0, 0..self.0.len() - PADDING)
            .next()
            .expect("an owned record holds one frame")
    }
}

#[cfg(test)]
pub(super) fn frames_of<'k>(records: impl IntoIterator<Item = (&'k [u8], &'k [u8])>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for (key, rest) in records {
        let (start, _) = begin_frame(&mut bytes);
        bytes.extend(key.iter().chain(rest));
        end_frame(&mut bytes, start, key.len());
    }
    [&bytes[..], &[0xAA; PADDING]].concat()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_of_every_length_read_back() {
        let data: Vec<u8> = (1..=255).cycle().take(600).collect();
        for len in (0..20).chain(250..260).chain([600]) {
            for key_len in [0, len / 2, len] {
                let (key, rest) = data[..len].split_at(key_len);
                let bytes = frames_of([(key, rest); 2]);
                let records: Vec<_> = Frames::new(&bytes, 0..bytes.len() - PADDING).collect();
                assert_eq!(records.len(), 2);
                assert_eq!(records[1].split(), (key, rest));
                for depth in [0, 3, key_len, key_len + 100] {
                    let word = std::array::from_fn(|i| key.get(depth + i).copied().unwrap_or(0));
                    assert_eq!(records[1].word(depth), u64::from_be_bytes(word));
                }
                let frame = records[0].frame();
                let front = OwnedRecord::from_front(&frame[..frame.len() - rest.len()]);
                assert_eq!(front.get().split(), (key, &[][..]));
            }
        }
    }

    #[test]
    fn a_stride_changes_nothing_that_is_read() {
        let (usual, long): ((&[u8], &[u8]), _) = ((b"key", b"value"), [7; 300]);
        let records = [usual, usual, (b"ke", b"yvalue"), (b"key", &long), (b"", b""), usual];
        let bytes = frames_of(records);
        let stride = Stride::of([&bytes[..]].into_iter());
        assert!(stride != Stride::NONE);
        let mut frames = Frames::new(&bytes, 0..bytes.len() - PADDING).expecting(stride);
        assert!(frames.clone().map(Record::split).eq(records));
        frames.clone().for_each(|record| assert_eq!(frames.take_frame(), record.frame()));

        let cut_short = Frames::new(&bytes, 0..15).expecting(stride);
        assert!(std::panic::catch_unwind(|| cut_short.count()).is_err());
    }

    #[test]
    fn a_header_that_lies_is_refused() {
        for header in
            [&[9, 0][..], &[1, 2, 0], &[0xFF; 11], &[0xFF, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 7]]
        {
            let bytes = [header, &[0; PADDING]].concat();
            assert!(
                std::panic::catch_unwind(|| Frames::new(&bytes, 0..header.len()).count()).is_err()
            );
        }
    }
}
