//! Files with no LF, whose lines end at a CR even where a lone CR is otherwise text.

use std::io::{self, Read};

use memchr::memchr;

use super::{BOM, PEEK};
use crate::Result;
use crate::input::ReadLimits;
use crate::input::bytes::Bytes;

/// Reads up to the first LF, holding none of what it passes.
pub fn has_line_feed(mut bytes: Bytes) -> Result<bool> {
    let mut step = PEEK;
    while !bytes.at_end {
        bytes.look_ahead(step)?;
        if memchr(b'\n', &bytes.ahead).is_some() {
            return Ok(true);
        }
        bytes.ahead.clear();
        step = 32 * PEEK;
    }
    Ok(false)
}

/// Turns each CR of a whole source into LF, unless it has an LF.
///
/// A pipe cannot be searched to its end first. But an LF that comes later than the longest line
/// allowed would end a line that is too long, so the job fails there if the choice was wrong.
pub fn end_lines_unless_line_feed(mut bytes: Bytes, limits: ReadLimits) -> Result<Bytes> {
    let longest = limits.max_record.saturating_add(BOM.len() + b"\r\n".len());
    let mut length = PEEK;
    loop {
        let head = bytes.peek(length)?;
        if memchr(b'\n', head).is_some() {
            return Ok(bytes);
        }
        if head.len() < length || length >= longest {
            return bytes.through(|input| Ok(Box::new(ReturnsAsLineFeeds { input, limits })));
        }
        length = length.saturating_mul(2).min(longest);
    }
}

struct ReturnsAsLineFeeds<R> {
    input: R,
    limits: ReadLimits,
}

impl<R: Read> Read for ReturnsAsLineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        if memchr(b'\n', &buffer[..count]).is_some() {
            return Err(self.limits.record_too_large().into());
        }
        for byte in &mut buffer[..count] {
            *byte = if *byte == b'\r' { b'\n' } else { *byte };
        }
        Ok(count)
    }
}
