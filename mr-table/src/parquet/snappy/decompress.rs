//! Decompresses a block that is all in memory.
//!
//! Each element tells where the next one starts, and waiting for that would take most of the time.
//! So the answer is first worked out for every byte of a *step*, many bytes at a time.

use std::hint::select_unpredictable;
use std::io;

use super::element::{COPY, Element, LITERAL, NEAR_COPY, copy_start, near_copy};

/// An element of up to this many bytes is moved as one piece of this size.
const PIECE: usize = 32;
/// The same for any copy that does not repeat itself.
const LONG_PIECE: usize = 64;

/// A short element that starts in a step ends at a position that fits a byte.
const STEP: usize = 208;
const POSITIONS: usize = 1 << u8::BITS;

/// A step, and as much more as lets any position be read with no check.
type Window = [u8; POSITIONS + PIECE];

/// What a tag says, in a form that serves literals and copies alike.
#[derive(Clone, Copy)]
struct Tag {
    /// Over [`PIECE`] if the element is not short.
    len: u8,
    /// The offset is the two bytes after the tag, with this mask and these bits added.
    mask: u16,
    high: u16,
}

static TAGS: [Tag; 256] = {
    let mut tags = [Tag { len: u8::MAX, mask: 0, high: 0 }; 256];
    let mut tag = 0;
    while tag < tags.len() {
        let (len, near) = ((tag >> 2) as u8 + 1, near_copy(tag >> 2));
        match tag & 3 {
            // This offset passes the checks that a copy needs.
            LITERAL => tags[tag] = Tag { len, mask: 0, high: PIECE as u16 },
            NEAR_COPY => tags[tag] = Tag { len: near.1 as u8, mask: 0xff, high: near.0 as u16 },
            COPY => tags[tag] = Tag { len, mask: 0xffff, high: 0 },
            _ => {}
        }
        tag += 1;
    }
    tags
};

/// Returns how many bytes it wrote. More than `out` holds are an error.
pub fn decompress(mut input: &[u8], out: &mut [u8]) -> io::Result<usize> {
    // The page's header has the length too.
    while take(&mut input, 1)?[0] >= 0x80 {}
    let (mut written, mut ends) = (0, [0; POSITIONS]);
    while let Some(window) = input.first_chunk() {
        find_ends(window, &mut ends);
        let mut read = 0;
        while read < STEP {
            (read, written) = short_elements((window, &ends, read as u8), out, written);
            if read < STEP {
                let mut rest = &input[read..];
                written = any_element(&mut rest, out, written)?;
                read = input.len() - rest.len();
            }
        }
        input = &input[read..];
    }
    while !input.is_empty() {
        written = any_element(&mut input, out, written)?;
    }
    Ok(written)
}

/// Takes one element off `input`, and returns how much is then written.
#[inline(always)]
fn any_element(input: &mut &[u8], out: &mut [u8], written: usize) -> io::Result<usize> {
    let too_long = || io::Error::other("it is longer than it claims");
    let number = |bytes: &[u8]| bytes.iter().rfold(0, |high, &low| high << 8 | usize::from(low));
    match Element::read(|len| take(input, len).map(number))? {
        Element::Literal(len) => {
            let room = out[written..].get_mut(..len).ok_or_else(too_long)?;
            room.copy_from_slice(take(input, len)?);
            Ok(written + len)
        }
        Element::Copy { len, .. } if len > out.len() - written => Err(too_long()),
        Element::Copy { offset, len } => {
            copy(out, copy_start(written, offset)?, written, len);
            Ok(written + len)
        }
    }
}

#[inline(always)]
fn take<'i>(input: &mut &'i [u8], len: usize) -> io::Result<&'i [u8]> {
    input.split_off(..len).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
}

#[inline(always)]
fn copy(out: &mut [u8], from: usize, mut to: usize, len: usize) {
    if to - from >= len && to + LONG_PIECE <= out.len() {
        return out.copy_within(from..from + LONG_PIECE, to);
    }
    let end = to + len;
    while to < end {
        let len = (end - to).min(to - from);
        out.copy_within(from..from + len, to);
        to += len;
    }
}

/// For each byte of the step, where a short element that had it as its tag would end.
#[inline(always)]
fn find_ends(window: &Window, ends: &mut [u8; POSITIONS]) {
    for position in 0..STEP {
        let (kind, bits) = (window[position] & 3, window[position] >> 2);
        let size = if usize::from(kind) == LITERAL { bits % PIECE as u8 + 2 } else { kind + 1 };
        ends[position] = position as u8 + size;
    }
}

/// Decodes from `read` to the end of the step, or up to an element that is long, repeats itself,
/// is wrong, or is near the end of `out`. Returns how much is then read and written.
#[inline(never)]
fn short_elements(
    (window, ends, mut read): (&Window, &[u8; POSITIONS], u8),
    out: &mut [u8],
    mut written: usize,
) -> (usize, usize) {
    let Some(last_written) = out.len().checked_sub(PIECE) else { return (read.into(), written) };
    while usize::from(read) < STEP && written <= last_written {
        let [tag, literal @ ..]: &[u8; 1 + PIECE] =
            window[read.into()..].first_chunk().expect("the window has room");
        let Tag { len, mask, high } = TAGS[usize::from(*tag)];
        let offset = usize::from(u16::from_le_bytes([literal[0], literal[1]]) & mask | high);
        let len = usize::from(len);
        if len > PIECE || offset < len || offset > written {
            break;
        }
        let earlier = out[written - offset..].first_chunk().expect("it is not at the end");
        let piece = *select_unpredictable(usize::from(tag & 3) == LITERAL, literal, earlier);
        out[written..][..PIECE].copy_from_slice(&piece);
        (read, written) = (ends[usize::from(read)], written + len);
    }
    (read.into(), written)
}
