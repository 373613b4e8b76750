//! Strings and bytes as keys: the content, then a terminator that the content never holds.
//!
//! ```text
//! content   00      01      any other byte   end
//! stored    01 01   01 02   itself           00
//! ```
//!
//! Ordinary text has no escapes, so it is stored with one copy and read with none.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::reader::{invert, mask};
use super::{KeyReader, SortKey, hash_bytes};
use crate::Result;
use crate::writable::append::Appender;
use crate::writable::corrupt;
use crate::writable::scan::{self, find_stop};
use crate::writable::sweep::{Stop, holds};

const END: u8 = 0x00;
const ESCAPE: u8 = 0x01;

#[inline(always)]
fn encode(bytes: &[u8], descending: bool, out: &mut Vec<u8>) {
    let start = out.len();
    let mut end = Appender::new(out, bytes.len() + 16);
    if !descending && end.put_word(bytes) {
        return;
    }
    let needs_escapes = end.copy_and_find(bytes, Stop::<false>);
    end.push(END);
    drop(end);
    if needs_escapes {
        out.truncate(start);
        encode_escaped(bytes, out);
    }
    if descending {
        invert(&mut out[start..]);
    }
}

#[cold]
fn encode_escaped(mut bytes: &[u8], out: &mut Vec<u8>) {
    out.reserve(bytes.len() + 1);
    loop {
        let (plain, rest) = bytes.split_at(find_stop::<false>(bytes));
        out.extend_from_slice(plain);
        let Some((escaped, rest)) = rest.split_first() else { return out.push(END) };
        out.extend_from_slice(&[ESCAPE, escaped + 1]);
        bytes = rest;
    }
}

#[inline(always)]
fn decode_bytes<'a>(input: &mut KeyReader<'a>) -> Result<&'a [u8]> {
    if !input.inverted {
        let stored = input.sorted.rest();
        // A string that ends the sorted bytes needs no search for its end.
        let len = match stored {
            [content @ .., END] if !holds(content, Stop::<false>) => content.len(),
            _ => find_stop::<false>(stored),
        };
        if stored.get(len) == Some(&END) {
            return Ok(&input.sorted.take(len + 1)?[..len]);
        }
    }
    let stored = input.sorted.take(stored_len(input.sorted.rest(), input.inverted))?;
    // Passed by value, so that the reader stays in registers on the path above.
    let (bytes, unused) =
        restore(stored, mask(input.inverted), std::mem::take(&mut input.scratch))?;
    input.scratch = unused;
    Ok(bytes)
}

#[inline(always)]
fn decode_str<'a>(input: &mut KeyReader<'a>) -> Result<&'a str> {
    if !input.inverted {
        let stored = input.sorted.rest();
        let whole = stored.strip_suffix(&[END]).and_then(scan::plain_ascii);
        let text = whole.unwrap_or_else(|| scan::plain_ascii_prefix(stored));
        if stored.get(text.len()) == Some(&END) {
            input.sorted.take(text.len() + 1)?;
            return Ok(text);
        }
    } else if let Some(text) = scan::invert_plain_ascii(input.sorted.rest(), &mut input.scratch) {
        input.sorted.take(text.len() + 1)?;
        return Ok(text);
    }
    scan::to_str(decode_bytes(input)?)
}

/// Undoes inversion and escapes into the front of `scratch`. Returns the content and the rest.
fn restore<'a>(stored: &[u8], mask: u8, scratch: &'a mut [u8]) -> Result<(&'a [u8], &'a mut [u8])> {
    let stored =
        stored.strip_suffix(&[END ^ mask]).ok_or_else(|| corrupt("a key's string has no end"))?;
    let (bytes, unused) = scratch
        .split_at_mut_checked(stored.len())
        .ok_or_else(|| corrupt("a key is longer than its scratch space"))?;
    for (byte, stored) in bytes.iter_mut().zip(stored) {
        *byte = stored ^ mask;
    }
    let mut len = find_stop::<false>(bytes);
    let mut escape = len;
    while escape < bytes.len() {
        let Some(&escaped @ 1..=2) = bytes.get(escape + 1) else {
            return Err(corrupt("a key's string has a bad escape"));
        };
        bytes[len] = escaped - 1;
        let start = escape + 2;
        escape = start + find_stop::<false>(&bytes[start..]);
        bytes.copy_within(start..escape, len + 1);
        len += 1 + escape - start;
    }
    Ok((&bytes[..len], unused))
}

/// The length of the string at the front of `bytes`, with its terminator.
#[inline]
pub(super) fn stored_len(bytes: &[u8], descending: bool) -> usize {
    if !descending {
        let stop = find_stop::<false>(bytes);
        if bytes.get(stop) == Some(&END) {
            return stop + 1;
        }
    }
    memchr::memchr(END ^ mask(descending), bytes).map_or(bytes.len(), |end| end + 1)
}

macro_rules! string {
    ($decode:ident, $as_bytes:expr, |$key:ident| $show:expr; $($ty:ty),*) => {$(
        impl SortKey for $ty {
            const IS_STRING: bool = true;

            #[inline(always)]
            fn content<'k>(key: &'k Self::At<'_>) -> &'k [u8] {
                $as_bytes(key)
            }

            #[inline(always)]
            fn encode_sorted(key: &Self::At<'_>, out: &mut Vec<u8>) -> Result<()> {
                encode($as_bytes(key), false, out);
                Ok(())
            }

            #[inline(always)]
            fn encode_descending(key: &Self::At<'_>, out: &mut Vec<u8>) -> Result<()> {
                encode($as_bytes(key), true, out);
                Ok(())
            }

            #[inline(always)]
            fn decode<'a>(input: &mut KeyReader<'a>) -> Result<Self::At<'a>> {
                $decode(input).map(Into::into)
            }

            #[inline]
            fn partition_hash(key: &Self::At<'_>) -> i32 {
                hash_bytes($as_bytes(key))
            }

            #[inline]
            fn compare_unencoded(a: &Self::At<'_>, b: &Self::At<'_>) -> Ordering {
                a.cmp(b)
            }

            fn describe($key: &Self::At<'_>, out: &mut String) {
                out.push_str(&$show);
            }

            #[inline]
            fn sorted_len(bytes: &[u8], descending: bool) -> usize {
                stored_len(bytes, descending)
            }
        }
    )*};
}
string!(decode_str, str::as_bytes, |key| format!("{key:?}"); &'static str, String, Box<str>, Cow<'static, str>);
string!(decode_bytes, <[u8]>::as_ref, |key| format!("b\"{}\"", key.escape_ascii()); &'static [u8]);
