//! Finding every record's end without holding any record.

use std::sync::Arc;

use super::framing::Framing;
use crate::Result;
use crate::input::Source;
use crate::input::bytes::Bytes;

const READ_SIZE: usize = 128 << 10;

/// Calls `visit` with the offset of each record but the first.
pub fn for_each(source: &Arc<Source>, framing: &Framing, mut visit: impl FnMut(u64)) -> Result<()> {
    let mut bytes = Bytes::open(source, 0)?;
    let overlap = framing.terminator_length() - 1;
    let mut offset = 0;
    while !bytes.at_end {
        bytes.look_ahead(overlap + READ_SIZE)?;
        let mut from = 0;
        while let Some(end) = framing.first_certain_end(&bytes.ahead, from) {
            from = end.next;
            let next = offset + from as u64;
            if next < source.size() {
                visit(next);
            }
        }
        let done = from.max(bytes.ahead.len().saturating_sub(overlap));
        bytes.ahead.drain(..done);
        offset += done as u64;
    }
    Ok(())
}
