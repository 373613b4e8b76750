//! The files that a format writes, wherever they are stored.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::key::FieldOrder;
use crate::{Error, ErrorKind, Result};

/// Where a job's files wait until they are published.
pub trait OutputStore: Send + Sync {
    /// Creates a file at a relative path with `/` between its parts. A path that was created
    /// before is an error.
    fn create(&self, name: &str) -> Result<Box<dyn StoredFile>>;
}

/// One file of an [`OutputStore`].
pub trait StoredFile: Send {
    /// Appends bytes, with no buffering needed.
    fn append(&mut self, bytes: &[u8]) -> Result<()>;

    /// The same, for a file in memory that can keep the buffer.
    fn append_owned(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.append(&bytes)
    }

    /// Ends the file.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// A job's view of its [`OutputStore`]. It remembers a failed write, so that a writer which drops
/// the error cannot get a short file published.
pub struct OutputDir {
    store: Arc<dyn OutputStore>,
    failure: OnceLock<Error>,
    open_files: AtomicU64,
    bytes_written: AtomicU64,
}

impl OutputDir {
    /// Writes to `store`.
    pub fn new(store: Arc<dyn OutputStore>) -> Arc<Self> {
        let (open_files, bytes_written) = Default::default();
        Arc::new(OutputDir { store, failure: OnceLock::new(), open_files, bytes_written })
    }

    /// Checks that every file is complete, and returns their total size.
    pub fn verify(&self) -> Result<u64> {
        match self.failure.get() {
            Some(failure) => Err(failure.duplicate()),
            None if self.open_files.load(Relaxed) > 0 => {
                Err(Error::new(ErrorKind::UserCode, "the output format left a file open"))
            }
            None => Ok(self.bytes_written.load(Relaxed)),
        }
    }

    fn remember<T>(&self, result: Result<T>) -> Result<T> {
        result.inspect_err(|error| _ = self.failure.set(error.duplicate()))
    }
}

/// Creates the files of one task.
#[derive(Clone)]
pub struct TaskOutput {
    dir: Arc<OutputDir>,
    part_name: String,
    threads: usize,
    temp_dir: PathBuf,
    keeps_buffers: bool,
    key_order: Option<FieldOrder>,
    /// That of its file, and the bytes that were appended to it.
    max_size: Option<(u64, Arc<AtomicU64>)>,
}

impl TaskOutput {
    /// A task whose file is called `part_name`, and whose writer may keep `threads` busy.
    pub fn new(dir: &Arc<OutputDir>, part_name: String, threads: usize) -> Self {
        let (dir, temp_dir) = (Arc::clone(dir), std::env::temp_dir());
        TaskOutput {
            dir,
            part_name,
            threads,
            temp_dir,
            keeps_buffers: false,
            key_order: None,
            max_size: None,
        }
    }

    /// The same task, whose writer may keep another number of threads busy.
    #[doc(hidden)]
    #[must_use]
    pub fn with_threads(self, threads: usize) -> Self {
        TaskOutput { threads, ..self }
    }

    /// The same task, with a [`key_order`](Self::key_order).
    #[doc(hidden)]
    #[must_use]
    pub fn with_key_order(self, key_order: Option<FieldOrder>) -> Self {
        TaskOutput { key_order, ..self }
    }

    /// That of the keys, if its records come in the order of their type.
    #[doc(hidden)]
    pub fn key_order(&self) -> Option<&FieldOrder> {
        self.key_order.as_ref()
    }

    /// The same task, with a [`max_file_size`](Self::max_file_size).
    #[doc(hidden)]
    #[must_use]
    pub fn up_to(self, max_size: u64) -> Self {
        TaskOutput { max_size: Some((max_size, Arc::default())), ..self }
    }

    /// The size near which the engine will end its file, if the job has set one. A writer should
    /// hold back only a small part of that.
    pub fn max_file_size(&self) -> Option<u64> {
        self.max_size.as_ref().map(|(size, _)| *size)
    }

    /// The bytes of its files so far, if it has a [maximum](Self::max_file_size).
    #[doc(hidden)]
    pub fn bytes_written(&self) -> u64 {
        self.max_size.as_ref().map_or(0, |(_, written)| written.load(Relaxed))
    }

    /// The same task, with another [`temp_dir`](Self::temp_dir) than the system's.
    #[must_use]
    pub fn with_temp_dir(self, dir: &Path) -> Self {
        TaskOutput { temp_dir: dir.to_owned(), ..self }
    }

    /// The same task, whose writer [keeps buffers](Self::keeps_buffers) or not.
    #[doc(hidden)]
    #[must_use]
    pub fn keeping_buffers(self, keeps_buffers: bool) -> Self {
        TaskOutput { keeps_buffers, ..self }
    }

    /// Whether the writer has twice its working memory, so that buffers can wait for the next block.
    /// New ones cost a page fault for each 4 KiB.
    #[doc(hidden)]
    pub fn keeps_buffers(&self) -> bool {
        self.keeps_buffers
    }

    /// The name of the task's file, such as `part-r-00000`.
    pub fn part_name(&self) -> &str {
        &self.part_name
    }

    /// The same task, with `.extension` after the name of its file.
    #[must_use]
    pub fn with_extension(&self, extension: &str) -> Self {
        TaskOutput { part_name: format!("{}.{extension}", self.part_name), ..self.clone() }
    }

    /// The same task, with another name for its file.
    #[must_use]
    pub fn with_part_name(&self, part_name: String) -> Self {
        TaskOutput { part_name, ..self.clone() }
    }

    /// How many threads the writer may use, as for compression.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Where the writer may keep what does not fit in memory.
    pub fn temp_dir(&self) -> &Path {
        &self.temp_dir
    }

    /// Creates a file inside the output directory. `name` may hold `/` for subdirectories.
    pub fn create(&self, name: &str) -> Result<OutputFile> {
        let escapes = |part: &str| matches!(part, "" | "." | "..") || part.contains(['\\', '\0']);
        if name.split('/').any(escapes) {
            let message = format!("the file name {name:?} is not a plain path inside the output");
            return Err(Error::new(ErrorKind::UserCode, message));
        }
        let stored = self.dir.remember(self.dir.store.create(name))?;
        self.dir.open_files.fetch_add(1, Relaxed);
        let counter = self.max_size.as_ref().map(|(_, written)| Arc::clone(written));
        Ok(OutputFile {
            dir: Arc::clone(&self.dir),
            stored: Some(stored),
            buffer: Vec::new(),
            counter,
        })
    }
}

/// A buffered file in the job's output. Dropping it ends it, and a failure then fails the job.
pub struct OutputFile {
    dir: Arc<OutputDir>,
    /// `None` once the file has ended.
    stored: Option<Box<dyn StoredFile>>,
    buffer: Vec<u8>,
    /// See [`TaskOutput::bytes_written`].
    counter: Option<Arc<AtomicU64>>,
}

/// Small writes are gathered into one call. A quarter of this is worth a call of its own.
const BUFFER_SIZE: usize = 64 << 10;

impl OutputFile {
    /// Appends bytes.
    #[inline]
    pub fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.count(bytes);
        if bytes.len() >= BUFFER_SIZE / 4 {
            self.drain()?;
            return self.store(bytes.len(), |stored| stored.append(bytes));
        }
        if self.buffer.len() + bytes.len() > BUFFER_SIZE {
            self.drain()?;
        }
        self.buffer.extend_from_slice(bytes);
        Ok(())
    }

    /// Appends a large buffer, which need then not be copied.
    pub fn append_owned(&mut self, bytes: Vec<u8>) -> Result<()> {
        self.count(&bytes);
        self.drain()?;
        self.store(bytes.len(), |stored| stored.append_owned(bytes))
    }

    /// Ends the file.
    pub fn finish(mut self) -> Result<()> {
        self.end()
    }

    #[inline]
    fn count(&self, bytes: &[u8]) {
        if let Some(counter) = &self.counter {
            counter.fetch_add(bytes.len() as u64, Relaxed);
        }
    }

    fn store(
        &mut self,
        len: usize,
        append: impl FnOnce(&mut dyn StoredFile) -> Result<()>,
    ) -> Result<()> {
        let Some(stored) = self.stored.as_mut().filter(|_| len > 0) else { return Ok(()) };
        self.dir.bytes_written.fetch_add(len as u64, Relaxed);
        self.dir.remember(append(&mut **stored))
    }

    fn drain(&mut self) -> Result<()> {
        let buffer = std::mem::take(&mut self.buffer);
        let result = self.store(buffer.len(), |stored| stored.append(&buffer));
        self.buffer = buffer;
        self.buffer.clear();
        result
    }

    fn end(&mut self) -> Result<()> {
        let drained = self.drain();
        let Some(stored) = self.stored.take() else { return drained };
        let finished = drained.and_then(|()| self.dir.remember(stored.finish()));
        self.dir.open_files.fetch_sub(1, Relaxed);
        finished
    }
}

impl Write for OutputFile {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.append(bytes)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(self.drain()?)
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        // The directory has remembered any failure.
        _ = self.end();
    }
}
