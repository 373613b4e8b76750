//! Files beside the main output: named outputs, a file for each key, and rejects.
//!
//! Their encoded records go through a shuffle of their own, sorted by file, by any sort key, and
//! then by where they were emitted. So any number of files is written with few descriptors, each in a fixed order.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use mr_io::output::{OutputDir, Piece, PieceWriter, TaskOutput};
use mr_io::{Error, ErrorKind, Result, SortKey};
use parking_lot::Mutex;

use super::file_name;
use crate::runtime::Runtime;
use crate::shuffle::{
    Collector, Cursor, Entry, Feed, GroupMarker, Indivisible, KeyLayout, Order, Readers, Record,
    Scratch, Shuffle, Shuffles,
};
use crate::store::ReadAt;
use crate::writer::{self, ErasedFormat, Files, Rolling, TaskId};

/// The name of the file of bad records.
pub(crate) const REJECTS: &str = "_rejects";

pub(crate) const NEEDS_DIRECTORY: &str =
    "named outputs need an output directory, so emit to them from a job that ends in `run`";

/// One named output, or the rejects.
pub(crate) struct Output {
    id: u64,
    /// The start of its files' paths.
    pub prefix: String,
    /// `None` for lines that are written as they are.
    format: Option<Arc<dyn ErasedFormat + Send>>,
    /// Its files are parts in Hive directories.
    is_partitioned: bool,
}

/// The process's outputs, oldest first, so that another process of the program can name one.
static OUTPUTS: Mutex<Vec<Weak<Output>>> = Mutex::new(Vec::new());

impl Output {
    pub(super) fn new(
        prefix: String,
        format: Arc<dyn ErasedFormat + Send>,
        is_partitioned: bool,
    ) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let output = Arc::new(Output {
            id: NEXT_ID.fetch_add(1, Relaxed),
            prefix,
            format: Some(format),
            is_partitioned,
        });
        let mut outputs = OUTPUTS.lock();
        outputs.retain(|output| output.strong_count() > 0);
        outputs.push(Arc::downgrade(&output));
        output
    }

    /// With one, its records are labelled for [`Rolling`].
    pub(super) fn max_file_size(&self, runtime: &Runtime) -> Option<u64> {
        runtime.max_file_size.filter(|_| self.is_partitioned)
    }

    pub fn all_with_prefix(prefix: &str) -> Vec<Arc<Output>> {
        let alive: Vec<_> = OUTPUTS.lock().iter().filter_map(Weak::upgrade).collect();
        alive.into_iter().filter(|output| output.prefix == prefix).collect()
    }
}

/// One file of an [`Output`].
#[derive(Clone)]
pub(crate) struct NamedFile {
    pub output: Arc<Output>,
    /// Its key, or `None` if it is the file of `task`.
    pub name: Option<Vec<u8>>,
    /// The first task that emitted to it.
    pub task: TaskId,
}

impl NamedFile {
    fn is(&self, id: u64, name: Option<&[u8]>, task: TaskId) -> bool {
        self.output.id == id
            && self.name.as_deref() == name
            && (name.is_some() || self.task == task)
    }
}

impl PartialEq for NamedFile {
    fn eq(&self, other: &Self) -> bool {
        self.is(other.output.id, other.name.as_deref(), other.task)
    }
}

/// The output and the file's name.
type FileKey = (u64, Option<&'static [u8]>);
/// Whether in a reducer, the task, and the morsel.
type OriginKey = (bool, u32, u64);

/// With the record's sort key, which most lack.
type FrameKey = (FileKey, &'static [u8], OriginKey);

/// Gives a file a writer of its own, in place of its format's.
type Divert<'d> = &'d (dyn Fn(&NamedFile) -> Option<Box<dyn PieceWriter>> + Sync);

/// All named outputs of a job.
pub(crate) struct NamedOutputs {
    pub shuffle: Shuffle<'static>,
    pub rejects: Arc<Output>,
    used: Mutex<BTreeMap<u64, Arc<Output>>>,
}

impl NamedOutputs {
    pub(super) fn new(runtime: &Arc<Runtime>) -> Self {
        let indivisible = Indivisible::Groups(|_, key| key.len());
        let order = Order { layout: KeyLayout::default(), indivisible, comparator: None };
        let rejects = Arc::new(Output {
            id: u64::MAX,
            prefix: REJECTS.to_owned(),
            format: None,
            is_partitioned: false,
        });
        NamedOutputs { shuffle: Shuffle::new(runtime, order), rejects, used: Mutex::default() }
    }

    /// Fails if anything was emitted to one, for a job that has nowhere to write it.
    pub fn require_none(&self) -> Result<()> {
        match self.used.lock().is_empty() {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Config, NEEDS_DIRECTORY)),
        }
    }

    /// Writes all files. `_rejects` starts with those of earlier stages.
    pub fn write(
        &self,
        dir: &Arc<OutputDir>,
        earlier: &[&dyn ReadAt],
        divert: Divert<'_>,
    ) -> Result<()> {
        let (runtime, used) = (&self.shuffle.runtime, std::mem::take(&mut *self.used.lock()));
        let files =
            Directory { runtime, dir, used: &used, earlier, has_rejects: false.into(), divert };
        if !used.is_empty() {
            self.write_used(&files)?;
        }
        if earlier.is_empty() || files.has_rejects.load(Relaxed) {
            return Ok(());
        }
        let output = Arc::clone(&self.rejects);
        files.open(&NamedFile { output, name: Some(Vec::new()), task: TaskId::Map(0) })?.close()
    }

    fn write_used(&self, files: &Directory<'_>) -> Result<()> {
        let (runtime, used) = (&self.shuffle.runtime, files.used);
        let formats = used.values().filter_map(|output| output.format.as_ref());
        let readers =
            Readers::Threads(formats.map(|format| format.working_memory()).max().unwrap_or(0));
        let sorted = self.shuffle.finish(Shuffles { named: &self.shuffle, main: None }, readers)?;
        let feed = Feed::new(runtime, sorted, Box::new(Ungrouped), false);
        let ordered = writer::ordered(runtime, files, None)?;
        let help = || Ok(runtime.help());
        let read = |lane| {
            let (mut cursor, mut outlet) = (Cursor::new(&feed, lane), ordered.outlet(&help));
            let mut scratch = Scratch::default();
            while let Some((morsel, _)) = cursor.next_morsel()? {
                outlet.begin_morsel(morsel);
                let mut open: Option<NamedFile> = None;
                // How the keys of the open file start, if all tasks share it.
                let mut prefix = Vec::new();
                while cursor.fill()? {
                    let (key, records) = cursor.take().record.split();
                    if prefix.is_empty() || !key.starts_with(&prefix) {
                        let (((id, name), _, (reduces, index, _)), _) =
                            KeyLayout::default()
                                .decode::<FrameKey>((key, records), &mut scratch)?;
                        let task =
                            if reduces { TaskId::Reduce } else { TaskId::Map }(index as usize);
                        prefix.clear();
                        if name.is_some() {
                            FileKey::encode_sorted(&(id, name), &mut prefix)?;
                        }
                        if open.as_ref().is_none_or(|file| !file.is(id, name, task)) {
                            let (output, name) = (Arc::clone(&used[&id]), name.map(<[u8]>::to_vec));
                            let file = open.insert(NamedFile { output, name, task });
                            outlet.begin_file(file.clone())?;
                        }
                    }
                    outlet.creates = true;
                    outlet.piece.bytes.extend_from_slice(records);
                    outlet.end_record()?;
                }
                outlet.end_morsel()?;
            }
            Ok(())
        };
        feed.share(read, || Ok(ordered.write_ready()? || runtime.help() || feed.sort_ahead()?))?;
        ordered.finish()?;
        feed.release()
    }
}

struct Ungrouped;

impl GroupMarker for Ungrouped {
    fn starts_group(&self, _: Record<'_>, _: Record<'_>) -> bool {
        true
    }

    fn mark(&self, _: &mut [Entry<'_>]) {}
}

struct Directory<'d> {
    runtime: &'d Runtime,
    dir: &'d Arc<OutputDir>,
    used: &'d BTreeMap<u64, Arc<Output>>,
    earlier: &'d [&'d dyn ReadAt],
    has_rejects: AtomicBool,
    divert: Divert<'d>,
}

impl Files<NamedFile> for Directory<'_> {
    fn open(&self, file: &NamedFile) -> Result<Box<dyn PieceWriter + '_>> {
        if let Some(writer) = (self.divert)(file) {
            return Ok(writer);
        }
        let format = self.used.get(&file.output.id).and_then(|output| output.format.as_ref());
        let encoders = self.runtime.budget.encoders(format.map_or(0, |it| it.working_memory()));
        let task = TaskOutput::new(self.dir, self.name(file), encoders)
            .with_temp_dir(&self.runtime.temp_dir);
        if let Some(format) = format {
            return match file.output.max_file_size(self.runtime) {
                None => format.open_pieces(task, None),
                max_size => Rolling::open(&**format, task, max_size),
            };
        }
        self.has_rejects.store(true, Relaxed);
        let mut rejects = task.create(REJECTS)?;
        self.earlier.iter().try_for_each(|lines| lines.copy_to(&mut rejects))?;
        Ok(Box::new(rejects))
    }

    fn prepare(&self, file: &NamedFile, piece: &mut Piece) -> Result<()> {
        let is_labelled = file.output.max_file_size(self.runtime).is_some();
        file.output
            .format
            .as_ref()
            .filter(|_| !is_labelled)
            .map_or(Ok(()), |format| format.prepare(piece))
    }

    fn name(&self, NamedFile { output, name, task }: &NamedFile) -> String {
        match (name, &output.format) {
            (_, None) => output.prefix.clone(),
            (None, _) => format!("{}{task}", output.prefix),
            (Some(name), _) => output.prefix.clone() + &file_name::path(name),
        }
    }
}

/// What one thread has emitted to named outputs lately. Each file's records are shuffled as one,
/// under one key.
pub(super) struct NamedBuffer<'b> {
    outputs: &'b NamedOutputs,
    collector: Collector<'b>,
    origin: OriginKey,
    files: HashMap<Vec<u8>, Vec<u8>>,
    memory: usize,
    key: Vec<u8>,
    /// The output that it last noted as used.
    noted: Option<u64>,
}

impl<'b> NamedBuffer<'b> {
    pub fn new(outputs: &'b NamedOutputs, shuffles: Shuffles<'b>) -> Self {
        let (origin, files, memory, key, noted) = Default::default();
        let collector = Collector::named(shuffles);
        NamedBuffer { outputs, collector, origin, files, memory, key, noted }
    }

    pub fn begin(&mut self, task: TaskId, morsel: u64) -> Result<()> {
        self.flush()?;
        let (TaskId::Map(index) | TaskId::Reduce(index)) = task;
        self.origin = (matches!(task, TaskId::Reduce(_)), index as u32, morsel);
        Ok(())
    }

    /// Returns the size of what `encode` appended.
    pub fn put(
        &mut self,
        output: &Arc<Output>,
        name: Option<&[u8]>,
        encode: &dyn Fn(&mut Vec<u8>) -> Result<()>,
    ) -> Result<usize> {
        let budget = &self.outputs.shuffle.runtime.budget;
        self.note(output);
        self.key.clear();
        FileKey::encode_sorted(&(output.id, name), &mut self.key)?;
        let records = match self.files.get_mut(&self.key) {
            Some(records) => records,
            None => {
                self.memory += self.key.len() + 128;
                self.files.entry(self.key.clone()).or_default()
            }
        };
        let start = records.len();
        encode(records)?;
        let len = records.len() - start;
        self.memory += len;
        if self.memory >= budget.write_size() {
            self.flush()?;
        }
        Ok(len)
    }

    /// The same for a record that goes by its `sort_key`, and so is shuffled alone.
    #[cfg(feature = "table-files")]
    pub fn put_sorted(
        &mut self,
        output: &Arc<Output>,
        (name, sort_key): (&[u8], &[u8]),
        encode: &dyn Fn(&mut Vec<u8>) -> Result<()>,
    ) -> Result<usize> {
        self.note(output);
        let mut len = 0;
        self.collector.push(|out| {
            let start = out.len();
            FrameKey::encode_sorted(&((output.id, Some(name)), sort_key, self.origin), out)?;
            let key_end = out.len();
            encode(out)?;
            len = out.len() - start;
            Ok(key_end)
        })?;
        Ok(len)
    }

    fn note(&mut self, output: &Arc<Output>) {
        if self.noted.replace(output.id) != Some(output.id) {
            self.outputs.used.lock().entry(output.id).or_insert_with(|| Arc::clone(output));
        }
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        self.collector.finish().map(drop)
    }

    fn flush(&mut self) -> Result<()> {
        self.memory = 0;
        self.files.drain().try_for_each(|(file, records)| {
            self.collector.push(|out| {
                out.extend_from_slice(&file);
                <(&[u8], OriginKey)>::encode_sorted(&(&[], self.origin), out)?;
                let key_end = out.len();
                out.extend_from_slice(&records);
                Ok(key_end)
            })
        })
    }
}
