//! What mappers and reducers emit through.

use std::path::Path;

use mr_io::{BoxError, Emit, Error, ErrorKind, Result, ToFields, Writable};

use super::file_name::FileName;
use super::named::{FilePerKey, NamedOutput, PartitionedOutput};
use super::task::TaskState;
use crate::writer::Sink;

/// Takes the place of a sink that failed, which could otherwise grow or wait without end.
struct Discard;

impl<K: Writable, V: Writable> Sink<K, V> for Discard {
    fn put(&mut self, _: &K::At<'_>, _: &V::At<'_>) -> Result<()> {
        Ok(())
    }
}

/// Is dropped only by a panic. User code may catch that, but the record stays half written.
struct FailOnUnwind<'g, 'e, K: Writable, V: Writable>(&'g mut Emitter<'e, K, V>);

impl<K: Writable, V: Writable> Drop for FailOnUnwind<'_, '_, K, V> {
    #[cold]
    fn drop(&mut self) {
        self.0.fail(Error::new(ErrorKind::Panic, "panicked while a record was emitted"));
    }
}

/// Takes the output of a mapper or a reducer.
///
/// A record that cannot be written fails the job when the current call returns, so `emit` has no
/// result to check.
pub struct Emitter<'e, K: Writable, V: Writable> {
    pub(crate) sink: &'e mut dyn Sink<K, V>,
    pub(crate) state: &'e mut dyn TaskState,
    pub(crate) file: &'e Path,
    pub(crate) offset: u64,
    /// Records emitted to any output.
    pub(crate) emitted: u64,
    emitted_named: u64,
    error: Option<Error>,
}

impl<'e, K: Writable, V: Writable> Emitter<'e, K, V> {
    pub(crate) fn new(sink: &'e mut dyn Sink<K, V>, state: &'e mut dyn TaskState) -> Self {
        Emitter {
            sink,
            state,
            file: Path::new(""),
            offset: 0,
            emitted: 0,
            emitted_named: 0,
            error: None,
        }
    }

    /// Emits one record. Use `()` for a key or a value that is not needed.
    #[inline(always)]
    pub fn emit(&mut self, key: impl Emit<K>, value: impl Emit<V>) {
        self.emit_ref(&key.cast(), &value.cast());
    }

    /// Emits a record without giving it up. Unlike [`Self::emit`], it cannot infer the job's types.
    #[inline(always)]
    pub fn emit_ref(&mut self, key: &K::At<'_>, value: &V::At<'_>) {
        self.put(
            #[inline(always)]
            |out| out.sink.put(key, value),
        );
    }

    /// Emits a record to this task's file of a named output.
    pub fn emit_to<A: Writable, B: Writable>(
        &mut self,
        output: &NamedOutput<A, B>,
        key: impl Emit<A>,
        value: impl Emit<B>,
    ) {
        self.put_named(|state| output.files.put(state, output.shared, &key.cast(), &value.cast()));
    }

    /// Makes this task's file of a named output exist, even if nothing is emitted to it.
    pub fn create<A: Writable, B: Writable>(&mut self, output: &NamedOutput<A, B>) {
        if let Err(error) = output.create(self.state) {
            self.fail(error);
        }
    }

    /// Emits a record to the file that `files` has for `name`, which may be any text.
    pub fn emit_to_file<A: Writable, B: Writable>(
        &mut self,
        files: &FilePerKey<A, B>,
        name: impl AsRef<[u8]>,
        key: impl Emit<A>,
        value: impl Emit<B>,
    ) {
        self.emit_to_path(files, &[name], key, value);
    }

    /// Like [`Self::emit_to_file`], in subdirectories: each of `names` but the last is one.
    pub fn emit_to_path<A: Writable, B: Writable>(
        &mut self,
        files: &FilePerKey<A, B>,
        names: &[impl AsRef<[u8]>],
        key: impl Emit<A>,
        value: impl Emit<B>,
    ) {
        let name = FileName::of_keys(names);
        self.put_named(|state| files.0.put(state, Some(name.bytes()), &key.cast(), &value.cast()));
    }

    /// Emits a record to the Hive directory of `values`, which has a field for each of the output's
    /// columns. A `None` is a null.
    pub fn emit_to_partition<A: Writable, B: Writable>(
        &mut self,
        output: &PartitionedOutput<A, B>,
        values: impl ToFields,
        key: impl Emit<A>,
        value: impl Emit<B>,
    ) {
        self.put_named(|state| output.put(state, &values, &key.cast(), &value.cast()));
    }

    /// The same for a job in one process, whose files are each in the order of `sort_key`.
    #[cfg(feature = "table-files")]
    pub(crate) fn sort_into_partition<B: Writable>(
        &mut self,
        output: &PartitionedOutput<(), B>,
        values: impl ToFields,
        sort_key: &[u8],
        value: &B::At<'_>,
    ) {
        self.put_named(|state| output.put_sorted(state, &values, sort_key, (&(), value)));
    }

    /// Adds to a counter of the job's [`Report`](crate::Report).
    ///
    /// The job fails if its counters take over a sixteenth of the budget, at 64 bytes each and
    /// their names.
    pub fn count(&mut self, name: &str, amount: u64) {
        if self.error.is_none()
            && let Err(error) = self.state.count(name, amount)
        {
            // As after an emit, the record at hand cannot be set aside as bad.
            self.emitted += 1;
            self.fail(error);
        }
    }

    /// The file that a mapper's current record is from. Empty in a reducer.
    #[inline]
    pub fn file(&self) -> &'e Path {
        self.file
    }

    /// The byte offset of a mapper's current record in its file: Hadoop's key for a line of text.
    /// In Parquet it is the row's number, from 1.
    #[inline]
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// Joins the result of a call of user code with any failure of what it emitted.
    #[inline(always)]
    pub(crate) fn settle(&mut self, result: Result<(), BoxError>) -> Result<()> {
        if self.error.is_none() { Ok(result?) } else { self.error.take().map_or(Ok(()), Err) }
    }

    /// Records emitted to the main output.
    pub(crate) fn main_records(&self) -> u64 {
        self.emitted - self.emitted_named
    }

    #[inline(always)]
    fn put(&mut self, put: impl FnOnce(&mut Self) -> Result<()>) {
        self.emitted += 1;
        let guard = FailOnUnwind(self);
        let result = put(guard.0);
        std::mem::forget(guard);
        if let Err(error) = result {
            self.fail(error);
        }
    }

    fn put_named(&mut self, put: impl FnOnce(&mut dyn TaskState) -> Result<()>) {
        if self.error.is_none() {
            self.emitted_named += 1;
            self.state.counters().named_output_records += 1;
            self.put(|out| put(out.state));
        }
    }

    #[cold]
    fn fail(&mut self, error: Error) {
        self.error.get_or_insert(error);
        // It has no size, so nothing is leaked.
        self.sink = Box::leak(Box::new(Discard));
    }
}

/// What a mapper's or a reducer's closure returns: `()`, or `Ok(())` so that it can use `?`.
#[diagnostic::on_unimplemented(
    message = "a mapper or reducer closure cannot return `{Self}`",
    label = "returns `{Self}`",
    note = "hand records to `out.emit(key, value)`, and end the closure with `;` or with `Ok(())`"
)]
pub trait Outcome {
    /// Success or failure.
    fn into_result(self) -> Result<(), BoxError>;
}

impl Outcome for () {
    #[inline(always)]
    fn into_result(self) -> Result<(), BoxError> {
        Ok(())
    }
}

// The only error type, so that `?` in a closure needs no annotation.
impl Outcome for Result<(), BoxError> {
    #[inline(always)]
    fn into_result(self) -> Result<(), BoxError> {
        self
    }
}
