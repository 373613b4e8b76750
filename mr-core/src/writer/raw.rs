//! Values that pass through as bytes.

use mr_io::writable::Reader;
use mr_io::{Result, Writable};

/// A value that is encoded already, and runs to the end of its record.
pub(crate) enum Raw {}

impl Writable for Raw {
    type At<'a> = &'a [u8];

    #[inline]
    fn write(value: &&[u8], out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(value);
        Ok(())
    }

    #[inline]
    fn read<'a>(input: &mut Reader<'a>) -> Result<&'a [u8]> {
        input.take(input.rest().len())
    }
}

/// Such a value, after the number of its side of a join.
pub(crate) type Marked = (u8, Raw);
