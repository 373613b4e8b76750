//! Finds the fields of metadata in Thrift's compact encoding.
//!
//! The `parquet` crate decodes and encodes a footer only as a whole, at about ten times its size in
//! memory. With these offsets it can be given one row group at a time, and what a file claims can be
//! checked before the crate acts on it. Every method gives `None` if the bytes run out or are wrong.

/// Deeper than any of Parquet's structures.
const MAX_DEPTH: u8 = 32;

// The kinds of values.
pub const TRUE: u8 = 1;
pub const FALSE: u8 = 2;
const BYTE: u8 = 3;
const I16: u8 = 4;
pub const I32: u8 = 5;
pub const I64: u8 = 6;
const DOUBLE: u8 = 7;
pub const BINARY: u8 = 8;
pub const LIST: u8 = 9;
const SET: u8 = 10;
const MAP: u8 = 11;
pub const STRUCT: u8 = 12;
const UUID: u8 = 13;

/// The value of a field that is false.
pub const FALSE_VALUE: &[u8] = &[FALSE];

/// Ends a struct.
pub const STOP: u8 = 0;

/// Takes an unsigned LEB128 number off the front of `bytes`.
#[inline]
pub fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

/// Takes a signed number in the zigzag encoding.
pub fn take_signed(bytes: &mut &[u8]) -> Option<i64> {
    take_varint(bytes).map(|number| (number >> 1) as i64 ^ -((number & 1) as i64))
}

pub fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

#[inline]
pub fn write_varint(mut number: u64, mut push: impl FnMut(u8)) {
    while number >= 0x80 {
        push(number as u8 | 0x80);
        number >>= 7;
    }
    push(number as u8);
}

/// Takes a struct off the front of `bytes`, and gives `visit` the ID and the value of each field.
pub fn take_struct<'a>(bytes: &mut &'a [u8], visit: &mut dyn FnMut(i64, &'a [u8])) -> Option<()> {
    fields(bytes, MAX_DEPTH, visit)
}

/// The value of the field `id` of the struct that `bytes` start with.
pub fn field(mut bytes: &[u8], id: i64) -> Option<&[u8]> {
    let mut found = None;
    take_struct(&mut bytes, &mut |each, value| found = found.or((each == id).then_some(value)))?;
    found
}

/// Each element of a list that [`take_struct`] has found.
pub fn elements(mut list: &[u8]) -> impl Iterator<Item = &[u8]> {
    let (kind, count) = take_list_header(&mut list).unwrap_or_default();
    (0..count).map_while(move |_| take_element(&mut list, kind, MAX_DEPTH))
}

/// Starts a field whose ID is `step` more than the last one's.
pub const fn field_header(step: u8, kind: u8) -> u8 {
    step << 4 | kind
}

/// Starts a list of `count` values of one `kind`.
pub fn write_list_header(kind: u8, count: usize, out: &mut Vec<u8>) {
    out.push((count.min(15) as u8) << 4 | kind);
    if count >= 15 {
        write_varint(count as u64, |byte| out.push(byte));
    }
}

/// Takes the start of a field, and gives its ID and its kind, or `None` at the end of the struct.
pub fn take_field_header(bytes: &mut &[u8], last_id: i64) -> Option<Option<(i64, u8)>> {
    let header = *bytes.split_off_first()?;
    let id = match header >> 4 {
        _ if header == STOP => return Some(None),
        0 => take_signed(bytes)?,
        step => last_id.checked_add(step.into())?,
    };
    Some(Some((id, header & 0x0f)))
}

/// Takes what follows the start of a field.
pub fn take_field_value<'a>(bytes: &mut &'a [u8], kind: u8) -> Option<&'a [u8]> {
    field_value(bytes, kind, MAX_DEPTH)
}

fn field_value<'a>(bytes: &mut &'a [u8], kind: u8, depth: u8) -> Option<&'a [u8]> {
    match kind {
        // The header says it all.
        TRUE => Some(&[TRUE]),
        FALSE => Some(FALSE_VALUE),
        _ => take_element(bytes, kind, depth),
    }
}

fn fields<'a>(bytes: &mut &'a [u8], depth: u8, visit: &mut dyn FnMut(i64, &'a [u8])) -> Option<()> {
    let mut last_id = 0;
    while let Some((id, kind)) = take_field_header(bytes, last_id)? {
        visit(id, field_value(bytes, kind, depth)?);
        last_id = id;
    }
    Some(())
}

/// Takes the start of a list, and gives the kind of its elements and their count.
pub fn take_list_header(bytes: &mut &[u8]) -> Option<(u8, u64)> {
    let header = *bytes.split_off_first()?;
    let count = if header >> 4 == 15 { take_varint(bytes)? } else { (header >> 4).into() };
    Some((header & 0x0f, count))
}

/// Every element takes at least a byte, so a false count soon runs out of them.
fn take_element<'a>(bytes: &mut &'a [u8], kind: u8, depth: u8) -> Option<&'a [u8]> {
    let (all, depth) = (*bytes, depth.checked_sub(1)?);
    match kind {
        TRUE | FALSE | BYTE => _ = bytes.split_off_first()?,
        I16 | I32 | I64 => _ = take_varint(bytes)?,
        DOUBLE => _ = bytes.split_off(..8)?,
        UUID => _ = bytes.split_off(..16)?,
        BINARY => {
            let len = usize::try_from(take_varint(bytes)?).ok()?;
            bytes.split_off(..len)?;
        }
        LIST | SET => {
            let (kind, count) = take_list_header(bytes)?;
            (0..count).try_for_each(|_| take_element(bytes, kind, depth).map(drop))?;
        }
        MAP => {
            let count = take_varint(bytes)?;
            let kinds = if count > 0 { *bytes.split_off_first()? } else { 0 };
            for _ in 0..count {
                take_element(bytes, kinds >> 4, depth)?;
                take_element(bytes, kinds & 0x0f, depth)?;
            }
        }
        STRUCT => fields(bytes, depth, &mut |_, _| {})?,
        _ => return None,
    }
    Some(&all[..all.len() - bytes.len()])
}
