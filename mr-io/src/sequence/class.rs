//! The Java class under which a Rust type is stored.

use std::any::{TypeId, type_name};

use super::corrupt;
use crate::writable::{Reader, Shape, write_text};
use crate::{Audience, Error, ErrorKind, Result, Setting, Writable};

pub(super) const BYTES_CLASS: &str = "org.apache.hadoop.io.BytesWritable";
const STANDARD_PACKAGE: &str = "org.apache.hadoop.io.";
const LONG_SIZE: usize = 8;
const BYTES_PREFIX: usize = 4;

/// Hadoop's `Text`, which unlike a `&str` may hold any bytes.
pub struct Text;

impl Writable for Text {
    type At<'a> = &'a [u8];
    const JAVA_CLASS: Option<&'static str> = String::JAVA_CLASS;
    const MAY_HOLD_FLOATS: bool = false;

    #[inline]
    fn write(text: &&[u8], out: &mut Vec<u8>) -> Result<()> {
        write_text(text, out)
    }

    #[inline]
    fn read<'a>(input: &mut Reader<'a>) -> Result<&'a [u8]> {
        input.read_text_bytes()
    }
}

/// How the Writable bytes of a type become those of a Java class.
#[derive(Clone, Copy)]
pub(super) enum Form {
    /// They are the same.
    Same,
    /// An unsigned integer of so many bytes is widened to a `LongWritable`.
    Long(usize),
    /// They are the contents of a `BytesWritable`.
    Bytes,
}

impl Form {
    /// The form of `T`, and its class: the one `given`, its own, or a stand-in.
    #[inline(always)]
    pub fn of<T: Writable>(given: Option<&str>) -> (Form, &str) {
        if let Some(class) = given.or(T::JAVA_CLASS) {
            return (Form::Same, class);
        }
        let width = match TypeId::of::<T>() {
            id if id == TypeId::of::<u8>() => 1,
            id if id == TypeId::of::<u16>() => 2,
            id if id == TypeId::of::<u32>() => 4,
            id if id == TypeId::of::<u64>() || id == TypeId::of::<usize>() => 8,
            _ => return (Form::Bytes, BYTES_CLASS),
        };
        (Form::Long(width), "org.apache.hadoop.io.LongWritable")
    }

    #[inline(always)]
    pub fn write<T: Writable>(self, value: &T::At<'_>, out: &mut Vec<u8>) -> Result<()> {
        let start = out.len();
        match self {
            Form::Same => T::write(value, out),
            Form::Long(width) => {
                out.extend_from_slice(&[0; LONG_SIZE][width..]);
                T::write(value, out)?;
                if out[start] < 0x80 { Ok(()) } else { Err(over_long()) }
            }
            Form::Bytes => {
                out.extend_from_slice(&[0; BYTES_PREFIX]);
                T::write(value, out)?;
                // The caller refuses a record whose length would not fit.
                let length = (out.len() - start - BYTES_PREFIX) as u32;
                out[start..][..BYTES_PREFIX].copy_from_slice(&length.to_be_bytes());
                Ok(())
            }
        }
    }

    /// Reads a value that fills `bytes`.
    #[inline(always)]
    pub fn read<T: Writable>(self, bytes: &[u8]) -> Result<T::At<'_>> {
        let mut input = Reader::new(bytes);
        match self {
            Form::Same => {}
            Form::Long(width) => {
                let long = i64::from_be_bytes(Reader::new(bytes).take_array()?);
                if !(0..1 << (8 * width)).contains(&i128::from(long)) {
                    return Err(corrupt(format!("{long} is out of its range")));
                }
                input.take(LONG_SIZE - width)?;
            }
            Form::Bytes => {
                if u32::from_be_bytes(input.take_array()?) as usize != input.rest().len() {
                    return Err(corrupt("the BytesWritable's length is not the record's"));
                }
            }
        }
        let value = T::read(&mut input)?;
        match input.rest().len() {
            0 => Ok(value),
            left => Err(corrupt(format!("{left} of its {} bytes are left over", bytes.len()))),
        }
    }
}

/// Whether `T` is stored as a `BytesWritable`: it is bytes, or has no Java class that could say more.
#[inline]
pub fn is_stored_as_bytes<T: Writable>() -> bool {
    Form::of::<T>(None).1 == BYTES_CLASS
}

/// The shape to record for `T` and to check, unless it is one of Hadoop's standard types, whose
/// class says all.
pub(super) fn shape_of<T: Writable>() -> Option<Shape> {
    let (form, class) = Form::of::<T>(None);
    (matches!(form, Form::Bytes) || !class.starts_with(STANDARD_PACKAGE)).then(T::shape)
}

/// The name of the metadata that holds the shape of the keys or of the values, as `side` says.
pub(super) fn shape_entry(side: &str) -> String {
    format!("mr.{side}.shape")
}

#[cold]
fn over_long() -> Error {
    let message = "a number of 2^63 or more does not fit a LongWritable";
    Error::new(ErrorKind::BadRecord, message).advise(Audience::Library, "cast it to `i64`").suggest(
        Audience::Command,
        "use",
        Setting::TextOutput,
    )
}

/// The error for a key or a value, as `side` says, that does not decode.
#[cold]
pub(super) fn unreadable<T>(side: &str, cause: Error) -> Error {
    let kind = if cause.kind() == ErrorKind::Limit { cause.kind() } else { ErrorKind::BadRecord };
    Error::new(kind, format!("cannot read the {side} as `{}`: {cause}", type_name::<T>()))
}
