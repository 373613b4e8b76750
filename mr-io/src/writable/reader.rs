//! A cursor over stored bytes.

use super::scan;
use crate::{Error, ErrorKind, Result};

/// The bytes that a [`Writable`](super::Writable) is read from.
///
/// Every method fails with [`ErrorKind::Corrupt`] if the bytes run out.
pub struct Reader<'a> {
    bytes: &'a [u8],
}

impl<'a> Reader<'a> {
    /// Starts at the front of `bytes`.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Reader { bytes }
    }

    /// The bytes not read yet.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.bytes
    }

    /// Reads the next `len` bytes.
    #[inline]
    pub fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        let left = self.bytes.len();
        self.bytes.split_off(..len).ok_or_else(|| cut_short(len, left))
    }

    /// Reads the next `N` bytes.
    #[inline]
    pub fn take_array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let Some((front, rest)) = self.bytes.split_first_chunk() else {
            return Err(cut_short(N, self.bytes.len()));
        };
        self.bytes = rest;
        Ok(*front)
    }

    /// Reads the next `len` bytes, which must be UTF-8.
    #[inline]
    pub fn take_str(&mut self, len: usize) -> Result<&'a str> {
        scan::to_str(self.take(len)?)
    }

    /// Reads the bytes of a `Text` without requiring them to be UTF-8.
    #[inline(always)]
    pub fn read_text_bytes(&mut self) -> Result<&'a [u8]> {
        if let [len @ 0..0x80, rest @ ..] = self.bytes
            && let Some((text, rest)) = rest.split_at_checked(usize::from(*len))
        {
            self.bytes = rest;
            return Ok(text);
        }
        std::hint::cold_path();
        let len = self.read_vlong()?;
        let len = self.checked_len(len)?;
        self.take(len)
    }

    /// Reads a four-byte count of things that each take at least one of the remaining bytes.
    #[inline]
    pub fn read_len(&mut self) -> Result<usize> {
        let len = i32::from_be_bytes(self.take_array()?);
        self.checked_len(len.into())
    }

    #[inline]
    fn checked_len(&self, len: i64) -> Result<usize> {
        match usize::try_from(len) {
            Ok(len) if len <= self.bytes.len() => Ok(len),
            _ => Err(false_length(len, self.bytes.len())),
        }
    }
}

#[cold]
pub(crate) fn corrupt(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Corrupt, message.into())
}

/// The error for an enum's tag that names no variant.
#[cold]
pub fn unknown_variant(name: &str, tag: i64) -> Error {
    corrupt(format!("`{name}` has no variant with the stored tag {tag}"))
}

#[cold]
fn cut_short(wanted: usize, left: usize) -> Error {
    corrupt(format!("a value is cut short: it needs {wanted} more bytes, but {left} are left"))
}

#[cold]
fn false_length(len: i64, left: usize) -> Error {
    corrupt(format!("a length prefix claims {len}, but {left} bytes are left"))
}

/// A length as Hadoop stores it.
#[inline]
pub(crate) fn java_len(len: usize) -> Result<i32> {
    i32::try_from(len).map_err(|_| too_long(len))
}

#[cold]
fn too_long(len: usize) -> Error {
    let limit = i32::MAX;
    Error::new(ErrorKind::Limit, format!("a length of {len} is past the format's limit of {limit}"))
}
