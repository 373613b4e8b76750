//! One file, stream or collection that a job reads.

use std::fs::{File, Metadata};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

#[cfg(feature = "table")]
use super::spool::Spool;
use crate::fs::attempt;
#[cfg(any(feature = "s3", feature = "hdfs"))]
use crate::remote::{Object, ObjectReader};
use crate::{Audience, Error, ErrorKind, Place, Result};

/// Standard input is one stream however many inputs name it.
static STDIN_TAKEN: AtomicBool = AtomicBool::new(false);

/// One file, stream or collection that a job reads. It holds no descriptor.
#[derive(Debug)]
pub struct Source {
    path: PathBuf,
    size: u64,
    storage: Storage,
    pub(super) is_in_partition: bool,
}

/// Where the bytes are. Only this module tells one kind from another.
#[derive(Debug)]
enum Storage {
    File(Version),
    Pipe {
        taken: AtomicBool,
    },
    Stdin,
    /// Either of those, with what has been read of it.
    #[cfg(feature = "table")]
    Spooled(Arc<Spool>),
    #[cfg(any(feature = "s3", feature = "hdfs"))]
    Object(Box<Object>),
    /// With its version, if that is known.
    Elsewhere(Option<u64>),
}

/// A hash of what differs, beside the size, once a file has been written to or replaced. It is
/// small because a job holds one for each file.
#[derive(Debug, PartialEq)]
struct Version(u64);

impl Version {
    fn of(metadata: &Metadata) -> Self {
        // The inode differs after `mv`, and `cp -p` and `touch` cannot set back its last change.
        #[cfg(unix)]
        let identity = {
            use std::os::unix::fs::MetadataExt;
            (metadata.ino(), metadata.ctime(), metadata.ctime_nsec())
        };
        #[cfg(not(unix))]
        let identity = metadata.created().ok();
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        Version(hasher.hash_one((metadata.modified().ok(), identity)))
    }
}

impl Source {
    fn new(path: PathBuf, size: u64, storage: Storage) -> Self {
        Source { path, size, storage, is_in_partition: false }
    }

    /// Something that is not a file, such as a collection, of about `size` bytes.
    pub fn named(name: &str, size: u64) -> Self {
        Source::new(name.into(), size, Storage::Elsewhere(None))
    }

    /// The same, with a number that changes whenever its records do. Only then can a checkpoint
    /// reuse a stage that read it.
    pub fn versioned(name: &str, size: u64, version: u64) -> Self {
        Source::new(name.into(), size, Storage::Elsewhere(Some(version)))
    }

    pub(super) fn stdin() -> Self {
        Source::new("<stdin>".into(), 0, Storage::Stdin)
    }

    pub(super) fn local(path: PathBuf, metadata: &Metadata) -> Self {
        if metadata.is_file() {
            Source::new(path, metadata.len(), Storage::File(Version::of(metadata)))
        } else {
            Source::new(path, 0, Storage::Pipe { taken: AtomicBool::new(false) })
        }
    }

    #[cfg(any(feature = "s3", feature = "hdfs"))]
    pub(super) fn object(object: Object) -> Self {
        let (path, size) = (object.key.location().to_owned(), object.size);
        Source::new(path, size, Storage::Object(Box::new(object)))
    }

    /// The ETag that an object had when it was listed, or the time and size of a file on HDFS.
    /// Reading any other version of it fails.
    pub fn e_tag(&self) -> Option<&str> {
        match &self.storage {
            #[cfg(any(feature = "s3", feature = "hdfs"))]
            Storage::Object(object) => Some(&object.tag),
            _ => None,
        }
    }

    /// A number that, with its size, tells its contents from earlier and later ones. It can be
    /// compared between runs of one program. A pipe has none.
    pub fn version(&self) -> Option<u64> {
        match self.storage {
            Storage::File(Version(version)) => Some(version),
            Storage::Elsewhere(version) => version,
            _ => self.e_tag().map(|tag| BuildHasherDefault::<DefaultHasher>::new().hash_one(tag)),
        }
    }

    /// The path as the user gave it, or a name such as `<stdin>`.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Its size in bytes when it was listed; 0 for a pipe.
    pub fn size(&self) -> u64 {
        self.size
    }

    /// Whether it was listed only because it lies in a [Hive directory](crate::hive) of an input.
    pub fn is_in_partition(&self) -> bool {
        self.is_in_partition
    }

    /// Whether it is a regular file of this machine, which costs little to read again.
    pub fn is_local_file(&self) -> bool {
        matches!(self.storage, Storage::File(_))
    }

    /// Whether it is a pipe: of unknown size, and readable only once, from its start.
    pub fn is_stream(&self) -> bool {
        match self.storage {
            #[cfg(feature = "table")]
            Storage::Spooled(_) => true,
            Storage::Pipe { .. } | Storage::Stdin => true,
            _ => false,
        }
    }

    /// The same bytes, as a source that can be opened many times. What is read of a pipe is kept in
    /// memory, and past 2 MiB in a file with no name in `temp_dir`, until [`Self::stop_spooling`].
    #[cfg(feature = "table")]
    pub fn spooled(self: Arc<Self>, temp_dir: &Path) -> Arc<Self> {
        if !matches!(self.storage, Storage::Pipe { .. } | Storage::Stdin) {
            return self;
        }
        let pipe = LatePipe { source: Arc::clone(&self), reader: None };
        let spool = Spool::new(Box::new(pipe), temp_dir);
        let storage = Storage::Spooled(Arc::new(spool));
        Arc::new(Source { path: self.path.clone(), storage, ..*self })
    }

    /// Says that a [spooled](Self::spooled) pipe will be opened only once more.
    #[cfg(feature = "table")]
    pub fn stop_spooling(&self) {
        if let Storage::Spooled(spool) = &self.storage {
            spool.stop_keeping();
        }
    }

    /// Fails if it is a file that was changed or replaced since it was listed.
    pub fn verify(&self) -> Result<()> {
        match self.storage {
            Storage::File(_) => self.compare(|| self.path.metadata()),
            _ => Ok(()),
        }
    }

    /// Opens it for reading.
    pub fn open(self: &Arc<Self>) -> Result<SourceReader> {
        let open = || attempt("open", &self.path, || File::open(&self.path));
        let handle = match &self.storage {
            Storage::File(_) => Handle::File(open()?),
            #[cfg(any(feature = "s3", feature = "hdfs"))]
            Storage::Object(object) => Handle::Object(Box::new(ObjectReader::new(object))),
            Storage::Pipe { taken } if !taken.swap(true, Relaxed) => {
                Handle::Stream(Box::new(open()?))
            }
            Storage::Stdin if !STDIN_TAKEN.swap(true, Relaxed) => {
                Handle::Stream(Box::new(io::stdin()))
            }
            #[cfg(feature = "table")]
            Storage::Spooled(spool) if let Some(stream) = spool.open()? => Handle::Stream(stream),
            Storage::Elsewhere(_) => return Err(self.error(ErrorKind::Config, "is not a file")),
            _ => return Err(self.needs_a_file("a pipe can be read only once")),
        };
        let reader = SourceReader { source: Arc::clone(self), handle, position: 0 };
        reader.verify()?;
        Ok(reader)
    }

    fn compare(&self, metadata: impl FnOnce() -> io::Result<Metadata>) -> Result<()> {
        let now = attempt("inspect", &self.path, metadata)?;
        let is_same =
            matches!(&self.storage, Storage::File(listed) if *listed == Version::of(&now));
        if is_same && now.len() == self.size { Ok(()) } else { Err(self.changed()) }
    }

    fn needs_a_file(&self, message: &str) -> Error {
        self.error(ErrorKind::Config, message).advise(Audience::All, "save it to a file first")
    }

    fn changed(&self) -> Error {
        self.error(ErrorKind::Io, "the file changed while the job was reading it")
    }

    #[doc(hidden)]
    pub fn error(&self, kind: ErrorKind, message: &str) -> Error {
        Error::new(kind, message).at(self.place())
    }

    #[doc(hidden)]
    pub fn place(&self) -> Place {
        Place::File(self.path.clone())
    }
}

/// An open [`Source`].
///
/// As a [`Read`] it ends at the listed size, where it checks that the file is unchanged. Its
/// errors convert back to an [`Error`] that has the path.
pub struct SourceReader {
    source: Arc<Source>,
    handle: Handle,
    position: u64,
}

enum Handle {
    File(File),
    #[cfg(any(feature = "s3", feature = "hdfs"))]
    Object(Box<ObjectReader>),
    Stream(Box<dyn Read + Send + Sync>),
}

impl SourceReader {
    /// Fills `buffer` with the bytes at `offset`. Fails on a pipe.
    pub fn read_exact_at(&self, mut buffer: &mut [u8], mut offset: u64) -> Result<()> {
        if self.source.is_stream() {
            return Err(self.not_seekable());
        }
        if offset.saturating_add(buffer.len() as u64) > self.source.size {
            return Err(self.source.error(ErrorKind::Corrupt, "the file is cut short"));
        }
        while !buffer.is_empty() {
            let count = match &self.handle {
                Handle::File(file) => read_with(&self.source, || read_at(file, buffer, offset))?,
                #[cfg(any(feature = "s3", feature = "hdfs"))]
                Handle::Object(object) => object.read_at(buffer, offset)?,
                Handle::Stream(_) => return Err(self.not_seekable()),
            };
            if count == 0 {
                return Err(self.source.changed());
            }
            buffer = &mut buffer[count..];
            offset += count as u64;
        }
        Ok(())
    }

    /// Makes [`Read`] go on from `offset`. Fails on a pipe, unless it is there already.
    pub fn seek_to(&mut self, offset: u64) -> Result<()> {
        if self.source.is_stream() && offset != self.position {
            return Err(self.not_seekable());
        }
        self.position = offset;
        Ok(())
    }

    /// Fails if the file changed since it was listed. Call it after the last read of a split.
    /// [`Read`] does so itself at the end of the file.
    pub fn verify(&self) -> Result<()> {
        match &self.handle {
            Handle::File(file) => self.source.compare(|| file.metadata()),
            // Every read of an object names its version.
            _ => Ok(()),
        }
    }

    fn not_seekable(&self) -> Error {
        self.source.needs_a_file("this format cannot be read from a pipe")
    }

    /// Files under `/proc` claim to be empty, and must not be taken at their word.
    fn verify_empty(&self) -> Result<()> {
        if let Handle::File(file) = &self.handle
            && read_with(&self.source, || read_at(file, &mut [0], 0))? > 0
        {
            let error = self.source.error(ErrorKind::Io, "the file holds data but reports no size");
            return Err(error.advise(Audience::All, "pass it through a pipe"));
        }
        Ok(())
    }
}

impl Read for SourceReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.source.size.saturating_sub(self.position);
        let count = match &mut self.handle {
            Handle::Stream(stream) => read_with(&self.source, || stream.read(buffer))?,
            _ if left == 0 => {
                self.verify()?;
                if self.source.size == 0 {
                    self.verify_empty()?;
                }
                0
            }
            _ => {
                let count = left.min(buffer.len() as u64) as usize;
                self.read_exact_at(&mut buffer[..count], self.position)?;
                count
            }
        };
        self.position += count as u64;
        Ok(count)
    }
}

/// A pipe that is opened by its first read, since its writer may be busy with an earlier one.
#[cfg(feature = "table")]
struct LatePipe {
    source: Arc<Source>,
    reader: Option<SourceReader>,
}

#[cfg(feature = "table")]
impl Read for LatePipe {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.reader {
            Some(reader) => reader.read(buffer),
            unopened => unopened.insert(self.source.open()?).read(buffer),
        }
    }
}

fn read_with(source: &Source, mut read: impl FnMut() -> io::Result<usize>) -> Result<usize> {
    attempt("read", &source.path, || {
        loop {
            match read() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                result => return result,
            }
        }
    })
}

fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_at(file, buffer, offset);
    #[cfg(windows)]
    return std::os::windows::fs::FileExt::seek_read(file, buffer, offset);
}
