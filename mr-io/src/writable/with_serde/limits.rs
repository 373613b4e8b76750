//! The size and the depth that a serde value may have.

use std::cell::Cell;
use std::fmt;

use crate::writable::corrupt;
use crate::{Error, ErrorKind};

/// The most bytes that one serde value may take.
pub const MAX_SERDE_BYTES: usize = 64 << 20;

/// The stack that writing a value may use. serde does not tell a format's reader or writer how deep
/// it is, so the stack itself is measured.
const WRITE_STACK: usize = 256 << 10;
/// Reading takes larger frames. This is half of the stack that a Rust thread gets.
#[cfg(feature = "serde")]
const READ_STACK: usize = 1 << 20;

// Plain text, which is all that bincode's errors carry.
pub const TOO_DEEP: &str = "a serde value nests deeper than its share of the stack allows";
pub const TOO_LARGE: &str = "a serde value is larger than the limit of 64 MiB";

/// An [`Error`] that can pass through serde.
#[derive(Debug)]
pub struct Failure(pub Error);

impl Failure {
    #[cold]
    pub fn past(limit: &'static str) -> Self {
        Failure(Error::new(ErrorKind::Limit, limit))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Failure {}

impl serde::ser::Error for Failure {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Failure(Error::new(
            ErrorKind::BadRecord,
            format!("a serde value cannot be stored: {cause}"),
        ))
    }
}

impl serde::de::Error for Failure {
    fn custom<T: fmt::Display>(cause: T) -> Self {
        Failure(corrupt(format!("a stored serde value cannot be read: {cause}")))
    }
}

#[inline]
fn stack_position() -> usize {
    let local = 0_u8;
    (&raw const local).addr()
}

/// Takes a value's bytes, until it is too large or too deep.
pub struct Output<'a> {
    bytes: &'a mut Vec<u8>,
    /// Kept at the length of `bytes`, for a [`Watch`](super::Watch).
    position: &'a Cell<usize>,
    room: usize,
    stack: usize,
}

impl<'a> Output<'a> {
    #[inline]
    pub fn new(bytes: &'a mut Vec<u8>, position: &'a Cell<usize>) -> Self {
        position.set(bytes.len());
        Output { bytes, position, room: MAX_SERDE_BYTES, stack: stack_position() }
    }

    #[inline]
    pub fn put(&mut self, bytes: &[u8]) -> Result<(), &'static str> {
        if self.stack.abs_diff(stack_position()) > WRITE_STACK {
            return Err(TOO_DEEP);
        }
        self.room = self.room.checked_sub(bytes.len()).ok_or(TOO_LARGE)?;
        self.bytes.extend_from_slice(bytes);
        self.position.set(self.bytes.len());
        Ok(())
    }
}

/// The bytes of a value that are not read yet.
#[cfg(feature = "serde")]
pub struct Input<'a> {
    pub bytes: &'a [u8],
    stack: usize,
}

#[cfg(feature = "serde")]
impl<'a> Input<'a> {
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Input { bytes, stack: stack_position() }
    }

    #[inline]
    pub fn check_depth(&self) -> Result<(), &'static str> {
        if self.stack.abs_diff(stack_position()) > READ_STACK { Err(TOO_DEEP) } else { Ok(()) }
    }
}
