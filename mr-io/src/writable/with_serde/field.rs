//! Any serde type as a value. This is the only module that knows of bincode.
//!
//! bincode is small and fast, but cannot read back a type that looks at the data to learn what
//! it is, such as a tagged enum. Nothing in a type says so, so each value is read back as it is
//! written, and one that fails is stored in the [`tagged`](super::tagged) form.

use bincode::config::{self, Config};
use bincode::error::{DecodeError, EncodeError};
use serde::de::{DeserializeOwned, Error as _};
use serde::{Serialize, Serializer};

use super::limits::{Failure, Input, MAX_SERDE_BYTES, Output, TOO_DEEP, TOO_LARGE};
use super::tagged::Tagger;
use super::{Watch, probe};
use crate::writable::{Reader, SerdeField, Shape, Writable, corrupt, emit_as};
use crate::{Audience, Error, ErrorKind, Result};

/// bincode allocates what a string's length claims, up to a limit that is fixed at compile time.
/// Values up to this size are read with this as the limit.
const SMALL_BYTES: usize = 64 << 10;

/// A whole value of any owned serde type, stored as a `#[mr(serde)]` field is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Serde<T>(pub T);

impl<T: SerdeField + 'static> Writable for Serde<T> {
    type At<'a> = Self;
    const FLAT: bool = true;

    fn shape() -> Shape {
        T::shape_serde()
    }

    fn write(value: &Self, out: &mut Vec<u8>) -> Result<()> {
        T::write_serde(&value.0, out)
    }

    fn read<'a>(input: &mut Reader<'a>) -> Result<Self::At<'a>> {
        T::read_serde(input).map(Serde)
    }
}

impl<T: Serialize> Serialize for Serde<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.serialize(serializer)
    }
}

emit_as! { [T: SerdeField + 'static] Serde<T> => Serde<T>, |value| value; }

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned> SerdeField for T {
    fn shape_serde() -> Shape {
        probe::shape::<T>().inside("serde")
    }

    fn write_serde(value: &Self, out: &mut Vec<u8>) -> Result<()> {
        let prefix = out.len();
        out.extend_from_slice(&[0; 4]);
        let start = out.len();
        let form = match Form::Bincode.write_checked(value, out) {
            Ok(()) => Form::Bincode,
            Err(error) if error.kind() == ErrorKind::Limit => return Err(error),
            Err(_) => {
                out.truncate(start);
                Form::Tagged.write_checked(value, out)?;
                Form::Tagged
            }
        };
        let word = (out.len() - start) as u32 | form as u32;
        out[prefix..start].copy_from_slice(&word.to_be_bytes());
        Ok(())
    }

    fn read_serde(input: &mut Reader<'_>) -> Result<Self> {
        let word = u32::read(input)?;
        let form = if word & Form::Tagged as u32 == 0 { Form::Bincode } else { Form::Tagged };
        form.read(input.take((word ^ form as u32) as usize)?)
    }
}

/// Its number is added to the length that stands before the value.
#[derive(Clone, Copy, PartialEq)]
#[repr(u32)]
enum Form {
    Bincode = 0,
    Tagged = 1 << 31,
}

impl Form {
    /// Fails unless the bytes read back as a value that has the same bytes.
    #[inline]
    fn write_checked<T: Serialize + DeserializeOwned>(
        self,
        value: &T,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let start = out.len();
        self.write(value, out)?;
        let end = out.len();
        let copy: T = self.read(&out[start..]).map_err(|error| match error.kind() {
            ErrorKind::Limit => error,
            _ => not_read_back::<T>().with_note(&error.message()),
        })?;
        self.write(&copy, out)?;
        // Only their sums need be equal, since the copy of a `HashSet` has another order.
        let digest =
            |bytes: &[u8]| (bytes.len(), bytes.iter().map(|&it| u64::from(it)).sum::<u64>());
        let (first, second) = out[start..].split_at(end - start);
        let is_same = first == second || digest(first) == digest(second);
        out.truncate(end);
        if is_same { Ok(()) } else { Err(not_read_back::<T>().with_note("it comes back changed")) }
    }

    fn write<T: Serialize>(self, value: &T, out: &mut Vec<u8>) -> Result<()> {
        let watch = Watch::default();
        let (value, output) = (watch.over(value), Output::new(out, &watch.position));
        let written = match self {
            Form::Tagged => value.serialize(&mut Tagger::for_storing(output)),
            Form::Bincode => {
                match bincode::serde::encode_into_writer(value, output, format::<MAX_SERDE_BYTES>())
                {
                    Ok(()) if !watch.skipped_a_field.get() => Ok(()),
                    Err(EncodeError::Other(limit @ (TOO_DEEP | TOO_LARGE))) => {
                        Err(Failure::past(limit))
                    }
                    _ => Err(serde::ser::Error::custom("bincode has no way to write it")),
                }
            }
        };
        written.map(|()| watch.sort_maps(out)).map_err(|failure| failure.0)
    }

    #[inline]
    fn read<T: DeserializeOwned>(self, bytes: &[u8]) -> Result<T> {
        let mut input = Input::new(bytes);
        let failure = |error| match error {
            DecodeError::Other(TOO_DEEP) => Failure::past(TOO_DEEP),
            error => Failure::custom(error),
        };
        let value = match bytes.len() {
            len if len > MAX_SERDE_BYTES => Err(Failure::past(TOO_LARGE)),
            _ if self == Form::Tagged => T::deserialize(&mut input),
            len if len <= SMALL_BYTES => {
                bincode::serde::decode_from_reader(&mut input, format::<SMALL_BYTES>())
                    .map_err(failure)
            }
            _ => bincode::serde::decode_from_reader(&mut input, format::<MAX_SERDE_BYTES>())
                .map_err(failure),
        };
        match value {
            Ok(value) if input.bytes.is_empty() => Ok(value),
            Ok(_) => Err(corrupt("a stored serde value is longer than its type")),
            Err(failure) => Err(failure.0),
        }
    }
}

/// With integers of fixed width, what bincode counts against `LIMIT` is the bytes that it reads.
fn format<const LIMIT: usize>() -> impl Config {
    config::standard().with_big_endian().with_fixed_int_encoding().with_limit::<LIMIT>()
}

#[cold]
fn not_read_back<T>() -> Error {
    let message = format!("this `{}` would not read back", std::any::type_name::<T>());
    Error::new(ErrorKind::BadRecord, message)
        .advise(Audience::Library, "make its `Deserialize` undo its `Serialize`")
        .advise(Audience::Library, "emit a type that derives `Writable`")
}

impl bincode::enc::write::Writer for Output<'_> {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> Result<(), EncodeError> {
        self.put(bytes).map_err(EncodeError::Other)
    }
}

impl bincode::de::read::Reader for Input<'_> {
    #[inline]
    fn read(&mut self, bytes: &mut [u8]) -> Result<(), DecodeError> {
        self.check_depth().map_err(DecodeError::Other)?;
        let additional = bytes.len().saturating_sub(self.bytes.len());
        let front = self.bytes.split_off(..bytes.len());
        bytes.copy_from_slice(front.ok_or(DecodeError::UnexpectedEnd { additional })?);
        Ok(())
    }
}
