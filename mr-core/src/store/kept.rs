//! A finished file in any storage: a saved dataset, or what another machine wrote.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use mr_io::input::{Paths, Source, SourceReader};
use mr_io::{Error, ErrorKind, Place, Result};

use super::ReadAt;

pub(crate) struct KeptFile {
    path: PathBuf,
    len: u64,
    reader: OnceLock<SourceReader>,
}

impl KeptFile {
    /// It is opened when it is first read, which most tasks on a cluster never do.
    pub fn new(path: PathBuf, len: u64) -> Self {
        KeptFile { path, len, reader: OnceLock::new() }
    }

    pub fn open(path: &Path) -> Result<Self> {
        let source = find(path)?;
        Ok(KeptFile {
            reader: source.open()?.into(),
            ..KeptFile::new(path.to_owned(), source.size())
        })
    }

    /// From now on, a local file can be read even if it is removed.
    pub fn opened(self) -> Result<Self> {
        self.reader()?;
        Ok(self)
    }

    fn reader(&self) -> Result<&SourceReader> {
        if let Some(reader) = self.reader.get() {
            return Ok(reader);
        }
        find(&self.path)?.open().map(|reader| self.reader.get_or_init(|| reader))
    }
}

fn find(path: &Path) -> Result<Arc<Source>> {
    match &Paths::from(path).list()?[..] {
        [source] if !source.is_stream() => Ok(Arc::clone(source)),
        _ => {
            Err(Error::new(ErrorKind::Io, "this is not one file").at(Place::File(path.to_owned())))
        }
    }
}

impl ReadAt for KeptFile {
    fn len(&self) -> u64 {
        self.len
    }

    fn read_at(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        self.reader()?.read_exact_at(buffer, offset)
    }

    fn path(&self) -> PathBuf {
        self.path.clone()
    }

    fn damaged(&self) -> Error {
        Error::new(ErrorKind::Corrupt, "the file is damaged: a block fails its checksum")
            .at(Place::File(self.path()))
    }
}
