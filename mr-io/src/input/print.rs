//! Any file that can be read, as text.

use std::io::Write;
use std::sync::Arc;

use memchr::memmem;

use super::Source;
use super::bytes::Bytes;
use super::content::encoding_for;
use super::signature::Format;
use super::text::BOM;
use crate::{ErrorKind, Result, sequence};

const READ_SIZE: usize = 256 << 10;

/// Prints text, compressed text or a SequenceFile, as `hadoop fs -text` does. With the
/// `table-files` feature, it prints Parquet as JSON Lines.
///
/// Text is decoded by its BOM, or else from the `encoding` with this label. Line ends stay as they
/// are, and so do bytes that are not UTF-8 where neither names an encoding.
pub fn print_text(source: &Arc<Source>, encoding: Option<&str>, mut out: impl Write) -> Result<()> {
    let declared = encoding.map(encoding_for).transpose()?;
    let mut bytes = Bytes::open(source, 0)?.decompress(usize::MAX)?;
    if bytes.format()? == Some(Format::SequenceFile) {
        return sequence::print_text(source.path(), bytes.into_reader(), out);
    }
    #[cfg(feature = "table-files")]
    if bytes.format()? == Some(super::signature::PARQUET) {
        return print_parquet(source, out);
    }
    let mut bytes = bytes.into_text(declared, false)?;
    bytes.look_ahead(BOM.len())?;
    if bytes.ahead == BOM {
        bytes.ahead.clear();
    }
    while !bytes.at_end || !bytes.ahead.is_empty() {
        bytes.look_ahead(READ_SIZE)?;
        // A decoder puts U+FFFD for malformed bytes, and a read may end inside it.
        let mark = "\u{fffd}";
        if let Some(encoding) = bytes.encoding
            && memmem::find(&bytes.ahead, mark.as_bytes()).is_some()
        {
            let message = format!("the text is not valid {}", encoding.name());
            return Err(source.error(ErrorKind::BadRecord, &message));
        }
        let done = bytes.ahead.len() - if bytes.at_end { 0 } else { mark.len() - 1 };
        out.write_all(&bytes.ahead[..done])?;
        bytes.ahead.drain(..done);
    }
    bytes.verify()
}

#[cfg(feature = "table-files")]
fn print_parquet(source: &Arc<Source>, mut out: impl Write) -> Result<()> {
    use super::{InputFormat, ReadLimits, TableInput, TableInputOptions};
    use crate::output::{TableOutput, TableOutputOptions};
    use crate::table::TableFormat::{JsonLines, Parquet};

    /// Those of a job with 4 GiB.
    const LIMITS: ReadLimits = ReadLimits { batch_size: READ_SIZE, max_record: 256 << 20 };
    let options = TableInputOptions { format: Some(Parquet), ..Default::default() };
    let table = TableInput::open(vec![Arc::clone(source)], &options)?;
    let options = TableOutputOptions { format: Some(JsonLines), ..Default::default() };
    let input = table.keyed([], &TableOutput::new(&table, &options)?)?;
    let (mut batch, in_file) = (Default::default(), |error: crate::Error| error.at(source.place()));
    for split in input.splits(source, u64::MAX)? {
        let mut reader = input.open(&split, LIMITS).map_err(in_file)?;
        while input.fill(&mut reader, &mut batch).map_err(in_file)? {
            input.parse(&mut batch, |number, row| {
                let place = || crate::Place::Row(source.path().to_owned(), number);
                out.write_all(row.map_err(|error| error.at(place()))?.bytes)?;
                Ok(out.write_all(b"\n")?)
            })?;
        }
    }
    Ok(())
}
