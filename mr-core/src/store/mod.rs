//! Temporary bytes: in memory until the pool wants the room, and then in a file with no name.

pub(crate) mod block;
mod kept;

use std::borrow::Cow;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use mr_io::fs::attempt;
use mr_io::writable::Reader;
use mr_io::{Error, ErrorKind, Owned, Place, Result};
use parking_lot::RwLock;

pub(crate) use self::kept::KeptFile;
use crate::memory::{Cached, Evict, MemoryPool};
use crate::os;

pub(crate) fn encode<T: Owned>(value: &T) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    T::write(value, &mut bytes).map(|()| bytes)
}

pub(crate) fn decode<T: Owned>(bytes: &[u8]) -> Result<T> {
    T::read(&mut Reader::new(bytes))
}

/// Bytes that are read by position: a [`Store`], or a [`KeptFile`].
pub(crate) trait ReadAt: Send + Sync {
    fn len(&self) -> u64;

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<()>;

    /// Named in errors.
    fn path(&self) -> PathBuf;

    /// Reads the first block of `unread` into `buffer`, and returns its payload.
    fn next_block<'b>(
        &self,
        unread: &mut Range<u64>,
        buffer: &'b mut Vec<u8>,
    ) -> Result<Option<&'b [u8]>> {
        let (offset, mut header) = (unread.start, [0; block::HEADER]);
        if unread.is_empty() {
            return Ok(None);
        }
        self.read_at(&mut header, offset)?;
        unread.start += block::size(&header) as u64;
        if unread.start > unread.end {
            return Err(self.damaged());
        }
        mr_io::lender::borrow_for_batch(block::size(&header))?;
        buffer.resize(block::size(&header), 0);
        buffer[..block::HEADER].copy_from_slice(&header);
        // Reading on from the header is much faster on S3 than reading it again.
        self.read_at(&mut buffer[block::HEADER..], offset + block::HEADER as u64)?;
        block::open(buffer, offset).map(Some).ok_or_else(|| self.damaged())
    }

    /// Lends the payload of each block before `end` in turn.
    fn for_each_block(&self, end: u64, visit: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let (mut unread, mut buffer) = (0..end, Vec::new());
        while let Some(payload) = self.next_block(&mut unread, &mut buffer)? {
            visit(payload)?;
        }
        Ok(())
    }

    fn copy_to(&self, out: &mut dyn Write) -> Result<()> {
        let mut buffer = vec![0; 64 << 10];
        (0..self.len()).step_by(buffer.len()).try_for_each(|offset| {
            let len = (self.len() - offset).min(buffer.len() as u64) as usize;
            self.read_at(&mut buffer[..len], offset)?;
            Ok(out.write_all(&buffer[..len])?)
        })
    }

    #[cold]
    fn damaged(&self) -> Error {
        Error::new(ErrorKind::Corrupt, "a temporary file is damaged: a block fails its checksum")
            .at(Place::File(self.path()))
    }
}

/// Bytes that any thread can append to.
pub(crate) struct Store {
    dir: PathBuf,
    len: AtomicU64,
    contents: RwLock<Contents>,
}

enum Contents {
    /// Each write with its offset, in order. With no place in a pool, the first makes the file.
    Memory(Vec<(u64, Vec<u8>)>, Option<Cached>),
    File(File),
}

impl Store {
    /// Its file goes in `dir`. It stays in memory for as long as `pool` has room, if there is one.
    pub fn new(dir: &Path, pool: Option<&MemoryPool>) -> Arc<Self> {
        Arc::new_cyclic(|store: &Weak<Store>| {
            let cached = pool.map(|pool| Cached::new(pool, store.clone()));
            let contents = RwLock::new(Contents::Memory(Vec::new(), cached));
            Store { dir: dir.to_owned(), len: AtomicU64::new(0), contents }
        })
    }

    /// Adds bytes as they are.
    pub fn append(&self, bytes: Cow<'_, [u8]>) -> Result<()> {
        self.write(self.len.fetch_add(bytes.len() as u64, Relaxed), bytes)
    }

    /// Adds what [`block::push`] made, and returns its offset.
    pub fn append_blocks(&self, blocks: &mut [u8]) -> Result<u64> {
        let offset = self.len.fetch_add(blocks.len() as u64, Relaxed);
        block::place(blocks, offset);
        self.write(offset, Cow::Borrowed(blocks)).map(|()| offset)
    }

    /// Adds one block, whose payload is these parts, and returns its offset.
    pub fn append_block(&self, parts: &[&[u8]]) -> Result<u64> {
        if parts.iter().all(|part| part.len() < 64 << 10) {
            let mut whole = Vec::new();
            block::push(&mut whole, |out| {
                parts.iter().for_each(|part| out.extend_from_slice(part))
            });
            return self.append_blocks(&mut whole);
        }
        let mut header = block::header(parts);
        let offset = self.len.fetch_add(block::size(&header) as u64, Relaxed);
        block::place(&mut header, offset);
        let write =
            |at, part: &&[u8]| self.write(at, (*part).into()).map(|()| at + part.len() as u64);
        [&header[..]]
            .iter()
            .chain(parts)
            .filter(|part| !part.is_empty())
            .try_fold(offset, write)?;
        Ok(offset)
    }

    /// Gives back the space of bytes that will not be read again.
    pub fn release(&self, bytes: Range<u64>) -> Result<()> {
        let Contents::File(file) = &*self.contents.read() else { return Ok(()) };
        let release = || os::release_range(file, bytes.start, bytes.end - bytes.start);
        attempt("free a temporary file", &self.dir, release)
    }

    /// Drops all of its bytes, and their file.
    pub fn clear(&self) {
        *self.contents.write() = Contents::Memory(Vec::new(), None);
        self.len.store(0, Relaxed);
    }

    /// Drops the bytes of a store in a file, and keeps their space, which is quicker to fill again.
    #[cfg(feature = "table-files")]
    pub fn rewind(&self) {
        debug_assert!(self.len() == 0 || matches!(*self.contents.read(), Contents::File(_)));
        self.len.store(0, Relaxed);
    }

    fn write(&self, offset: u64, bytes: Cow<'_, [u8]>) -> Result<()> {
        if let Contents::File(file) = &*self.contents.read() {
            return self.write_to(file, &bytes, offset);
        }
        if let Contents::Memory(writes, Some(cached)) = &mut *self.contents.write()
            && cached.try_grow(bytes.len() + 64)
        {
            let place = writes.partition_point(|(start, _)| *start < offset);
            writes.insert(place, (offset, bytes.into_owned()));
            return Ok(());
        }
        self.evict()?;
        self.write(offset, bytes)
    }

    fn write_to(&self, file: &File, bytes: &[u8], offset: u64) -> Result<()> {
        attempt("write a temporary file", &self.dir, || os::write_all_at(file, bytes, offset))
    }
}

impl Evict for Store {
    fn evict(&self) -> Result<()> {
        let mut contents = self.contents.write();
        let Contents::Memory(writes, _) = &*contents else { return Ok(()) };
        let (file, was_empty) = (os::unnamed_file(&self.dir)?, writes.is_empty());
        writes.iter().try_for_each(|(offset, bytes)| self.write_to(&file, bytes, *offset))?;
        *contents = Contents::File(file);
        if !was_empty {
            os::trim_heap();
        }
        Ok(())
    }
}

impl ReadAt for Store {
    fn len(&self) -> u64 {
        self.len.load(Relaxed)
    }

    fn read_at(&self, mut buffer: &mut [u8], mut offset: u64) -> Result<()> {
        let contents = self.contents.read();
        let writes = match &*contents {
            Contents::File(file) => {
                let read = || os::read_exact_at(file, buffer, offset);
                return attempt("read a temporary file", &self.dir, read);
            }
            Contents::Memory(writes, _) => writes,
        };
        while !buffer.is_empty() {
            let (start, bytes) = &writes[writes.partition_point(|(start, _)| *start <= offset) - 1];
            let written = buffer.write(&bytes[(offset - start) as usize..])?;
            assert!(written > 0, "a store is read within its length");
            offset += written as u64;
        }
        Ok(())
    }

    fn path(&self) -> PathBuf {
        self.dir.clone()
    }
}
