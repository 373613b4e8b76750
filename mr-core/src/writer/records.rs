//! Records as plain Writables: in a dataset, or on their way to a writer that must see them one by
//! one.

use std::marker::PhantomData;

use mr_io::output::PieceWriter;
use mr_io::writable::Reader;
use mr_io::{Error, ErrorKind, Place, RecordWriter, Result, Writable};

const LENGTH_SIZE: usize = 4;
const MAX_RECORD: usize = 1 << 30;
/// Set in the length of what is no record, but the key of the group that the next ones are from.
const MARK: u32 = 1 << 31;

/// Shows a key in a message, from its sorted bytes and its unsorted ones.
pub(crate) type DescribeKey = fn(&[u8], &[u8]) -> String;

/// Each record is its length, then its key and value as Writables.
pub(crate) struct Plain<K, V>(PhantomData<fn(K, V)>);

impl<K: Writable, V: Writable> Plain<K, V> {
    #[inline]
    pub fn encode(key: &K::At<'_>, value: &V::At<'_>, piece: &mut Vec<u8>) -> Result<()> {
        let start = piece.len();
        piece.extend_from_slice(&[0; LENGTH_SIZE]);
        let written = K::write(key, piece).and_then(|()| V::write(value, piece)).and_then(|()| {
            match piece.len() - start - LENGTH_SIZE {
                len @ ..=MAX_RECORD => Ok(len as u32),
                _ => Err(Error::new(ErrorKind::Limit, "a record is over the limit of 1 GiB")),
            }
        });
        let len = written.inspect_err(|_| piece.truncate(start))?;
        piece[start..start + LENGTH_SIZE].copy_from_slice(&len.to_le_bytes());
        Ok(())
    }

    /// Decodes one of [`plain_records`].
    #[inline]
    pub fn decode(record: &[u8]) -> Result<(K::At<'_>, V::At<'_>)> {
        let mut input = Reader::new(&record[LENGTH_SIZE..]);
        Ok((K::read(&mut input)?, V::read(&mut input)?))
    }

    pub fn writer<'w>(
        writer: impl RecordWriter<K, V> + 'w,
        describe_key: Option<DescribeKey>,
    ) -> Box<dyn PieceWriter + 'w> {
        Box::new(Decoding { writer, describe_key, mark: Vec::new(), records: PhantomData })
    }
}

/// Appends a mark: the length of the sorted bytes, and both parts of the key. With none it is empty.
pub(super) fn mark_group(key: Option<(&[u8], &[u8])>, piece: &mut Vec<u8>) {
    let len = key.map_or(0, |(sorted, unsorted)| LENGTH_SIZE + sorted.len() + unsorted.len());
    piece.extend((len as u32 | MARK).to_le_bytes());
    if let Some((sorted, unsorted)) = key {
        piece.extend((sorted.len() as u32).to_le_bytes());
        piece.extend_from_slice(sorted);
        piece.extend_from_slice(unsorted);
    }
}

/// The size of the first record, with its length.
#[inline]
pub(crate) fn plain_len(records: &[u8]) -> usize {
    LENGTH_SIZE + records.first_chunk().map_or(0, |&len| u32::from_le_bytes(len) & !MARK) as usize
}

/// The records of a piece, each with its length.
#[inline]
pub(crate) fn plain_records(mut piece: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || piece.split_off(..plain_len(piece)))
}

struct Decoding<K, V, W> {
    writer: W,
    describe_key: Option<DescribeKey>,
    /// The latest mark of earlier pieces.
    mark: Vec<u8>,
    records: PhantomData<fn(K, V)>,
}

impl<K: Writable, V: Writable, W: RecordWriter<K, V>> PieceWriter for Decoding<K, V, W> {
    fn write(&mut self, piece: &[u8]) -> Result<()> {
        let mut mark = None;
        let written = plain_records(piece).try_for_each(|record| {
            if record[LENGTH_SIZE - 1] >= (MARK >> 24) as u8 {
                mark = Some(&record[LENGTH_SIZE..]);
                return Ok(());
            }
            let (key, value) = Plain::<K, V>::decode(record)?;
            crate::runtime::catch_panic(|| self.writer.write(&key, &value))
        });
        if let Some(mark) = mark {
            mark.clone_into(&mut self.mark);
        }
        written.map_err(|error| match self.describe_key.zip(self.mark.split_first_chunk()) {
            Some((describe, (&len, key))) => {
                let (sorted, unsorted) = key.split_at(u32::from_le_bytes(len) as usize);
                error.at(Place::Key(describe(sorted, unsorted)))
            }
            None => error,
        })
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.writer.close()
    }
}
