//! The end of a dataset's file. It is stored data: a change needs a new version, and a reader for
//! this one.
//!
//! ```text
//! [blocks of records][a block with the index][offset of that block, u64][version, u32]["mr-data\n"]
//! ```
//!
//! The index of version 1 has no `order`.

use mr_io::{Audience, Error, ErrorKind, Place, Result};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::Writable;
use crate::store::{ReadAt, block, decode, encode};

const MAGIC: [u8; 8] = *b"mr-data\n";
const VERSION: u32 = 2;
/// A split can start at every this many blocks.
const BLOCKS_PER_MARK: u64 = 4;

type Trailer = (u64, u32, [u8; 8]);
const TRAILER_SIZE: usize = 20;

#[derive(Default, Writable)]
#[mr(crate = crate)]
pub(crate) struct Index {
    /// The shapes of the types, as text.
    pub key: String,
    pub value: String,
    /// The size of all blocks of records.
    pub len: u64,
    blocks: u64,
    /// Of the blocks' headers, and so of their checksums.
    pub digest: u64,
    /// The offsets at which a split can start.
    pub marks: Vec<u64>,
    /// If the records are sorted, the [order](mr_io::key::FieldOrder) that their keys had, as text.
    pub order: Option<String>,
}

impl Index {
    pub fn new<K: Writable, V: Writable>(order: Option<String>) -> Self {
        Index {
            key: K::shape().to_string(),
            value: V::shape().to_string(),
            order,
            ..Index::default()
        }
    }

    pub fn add(&mut self, block: &[u8]) {
        if self.blocks.is_multiple_of(BLOCKS_PER_MARK) {
            self.marks.push(self.len);
        }
        self.digest = xxh3_64_with_seed(&block[..block::HEADER], self.digest);
        self.blocks += 1;
        self.len += block.len() as u64;
    }

    /// All that follows the records.
    pub fn footer(&self) -> Result<Vec<u8>> {
        let mut footer = Vec::new();
        block::push(&mut footer, |out| <Index as Writable>::write(self, out))?;
        block::place(&mut footer, self.len);
        footer.extend(encode::<Trailer>(&(self.len, VERSION, MAGIC))?);
        Ok(footer)
    }

    pub fn read(file: &dyn ReadAt) -> Result<Index> {
        let refuse =
            |message: String| Error::new(ErrorKind::Corrupt, message).at(Place::File(file.path()));
        let mut trailer = [0; TRAILER_SIZE];
        let end = file.len().checked_sub(TRAILER_SIZE as u64);
        end.map(|end| file.read_at(&mut trailer, end)).transpose()?;
        let (Some(end), (start, version, MAGIC)) = (end, decode::<Trailer>(&trailer)?) else {
            return Err(refuse("this is not a dataset, or it is cut short".to_owned()));
        };
        if !(1..=VERSION).contains(&version) {
            let message =
                format!("the dataset has format {version}, and this mr reads up to {VERSION}");
            return Err(refuse(message).advise(Audience::All, "use a later mr"));
        }
        let mut buffer = Vec::new();
        let missing = if version == 1 { encode(&None::<String>)? } else { Vec::new() };
        let index = file.next_block(&mut (start..end), &mut buffer)?;
        let index = index.map(|stored| decode::<Index>(&[stored, &missing].concat()));
        let is_sound = |index: &Index| {
            index.len == start && index.marks.is_sorted() && index.marks.last() <= Some(&start)
        };
        index.transpose()?.filter(is_sound).ok_or_else(|| file.damaged())
    }

    /// Reads all of its file, and fails if that is damaged, or if `check` does.
    pub fn verify(&self, file: &dyn ReadAt, check: impl Fn() -> Result<()>) -> Result<()> {
        let (mut found, mut unread, mut buffer) = (Index::default(), 0..self.len, Vec::new());
        while file.next_block(&mut unread, &mut buffer)?.is_some() {
            found.add(&buffer);
            check()?;
        }
        if found.digest == self.digest { Ok(()) } else { Err(file.damaged()) }
    }
}
