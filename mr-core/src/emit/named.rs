//! Outputs beside the main one: Hadoop's MultipleOutputs, a file for each key, and Hive's
//! directories.

use std::sync::Arc;

use mr_io::{Error, ErrorKind, OutputFormat, Result, ToFields, Writable};

use super::file_name::{FileName, safe_name};
use super::named_files::{Output, REJECTS};
use super::task::TaskState;
use crate::writer::{Destination, FormatAdapter, GroupId};

/// A second output, with its own types and format, for [`Emitter::emit_to`](crate::Emitter::emit_to).
///
/// Each task that emits to it gets a file, such as `errors-m-00003` or `errors-r-00000`.
pub struct NamedOutput<K, V> {
    pub(super) files: Named<K, V>,
    /// The name of the file that all tasks share, if they do.
    pub(super) shared: Option<&'static [u8]>,
}

/// A directory with a file for each name given to
/// [`Emitter::emit_to_file`](crate::Emitter::emit_to_file), whichever tasks emit to it.
///
/// Distinct names give distinct files inside the directory. Letters, digits, and a `-`, `_` or `.`
/// that does not come first stand for themselves, and any other byte is written `%XX`. The empty
/// name is `%`, and a name too long for a file is cut and ends in `~` and a hash.
pub struct FilePerKey<K, V>(pub(super) Named<K, V>);

impl<K: Writable, V: Writable> NamedOutput<K, V> {
    /// `name` holds letters, digits, `-` and `_`, starts with a letter or digit, and is not `part`.
    pub fn new(name: &str, format: impl OutputFormat<K, V> + Send + 'static) -> Result<Self> {
        Ok(NamedOutput { files: Named::new(name, '-', format)?, shared: None })
    }

    /// One file for all tasks, in their order. `name` is `_` and a small letter, and then as for
    /// [`Self::new`], so that a job which reads the directory skips it, as it does `_rejects`.
    pub fn one_file(name: &str, format: impl OutputFormat<K, V> + Send + 'static) -> Result<Self> {
        let is_free = |rest: &str| rest.starts_with(char::is_lowercase) && is_plain(rest);
        if name == REJECTS || !name.strip_prefix('_').is_some_and(is_free) {
            let message = format!(
                "{name:?} cannot name an output of one file: start with `_` and a small letter, go \
                 on with letters, digits, `-` and `_`, and avoid `{REJECTS}`"
            );
            return Err(Error::new(ErrorKind::Config, message));
        }
        let files = Named::with_prefix(name.to_owned(), format);
        Ok(NamedOutput { files, shared: Some(FileName::NONE) })
    }

    pub(super) fn create(&self, state: &mut dyn TaskState) -> Result<()> {
        state.put_named(&self.files.output, self.shared, &|_| Ok(())).map(drop)
    }
}

impl<K: Writable, V: Writable> FilePerKey<K, V> {
    /// `directory` is a name such as [`NamedOutput::new`] takes.
    pub fn new(directory: &str, format: impl OutputFormat<K, V> + Send + 'static) -> Result<Self> {
        Named::new(directory, '/', format).map(FilePerKey)
    }
}

/// Hive's directories inside a job's output, such as `day=2026-03-01/`, for
/// [`Emitter::emit_to_partition`](crate::Emitter::emit_to_partition).
///
/// Each has one file, `part-r-00000`, whichever tasks emit to it. Leave the directories' columns out
/// of the records, and run the job with [`NullOutput`](mr_io::output::NullOutput).
pub struct PartitionedOutput<K, V> {
    columns: Vec<String>,
    files: Named<K, V>,
}

impl<K: Writable, V: Writable> PartitionedOutput<K, V> {
    /// A level of directories for each of `columns`, outermost first.
    pub fn new(
        columns: impl IntoIterator<Item = impl Into<String>>,
        format: impl OutputFormat<K, V> + Send + 'static,
    ) -> Result<Self> {
        let columns: Vec<String> = columns.into_iter().map(Into::into).collect();
        if columns.is_empty() || columns.iter().any(String::is_empty) {
            return Err(Error::new(ErrorKind::Config, "a partition needs a column with a name"));
        }
        Ok(PartitionedOutput { columns, files: Named::of_partitions(format) })
    }

    pub(super) fn put(
        &self,
        state: &mut dyn TaskState,
        values: &impl ToFields,
        key: &K::At<'_>,
        value: &V::At<'_>,
    ) -> Result<()> {
        let name = FileName::of_partition(&self.columns, values)?;
        self.files.put(state, Some(name.bytes()), key, value)
    }

    #[cfg(feature = "table-files")]
    pub(super) fn put_sorted(
        &self,
        state: &mut dyn TaskState,
        values: &impl ToFields,
        sort_key: &[u8],
        (key, value): (&K::At<'_>, &V::At<'_>),
    ) -> Result<()> {
        let (name, files) = (FileName::of_partition(&self.columns, values)?, &self.files);
        let group = files.is_labelled(state).then(|| GroupId::of(sort_key));
        let encode = |out: &mut _| files.encode(group, (key, value), out);
        let len = state.put_sorted(&files.output, (name.bytes(), sort_key), &encode)?;
        state.context().runtime.budget.check_emitted(len)
    }
}

fn is_plain(name: &str) -> bool {
    !name.contains('.') && safe_name(name.as_bytes()) == name
}

pub(super) struct Named<K, V> {
    output: Arc<Output>,
    format: Arc<dyn Destination<K, V> + Send>,
}

impl<K: Writable, V: Writable> Named<K, V> {
    fn new(
        name: &str,
        separator: char,
        format: impl OutputFormat<K, V> + Send + 'static,
    ) -> Result<Self> {
        if name == "part" || !is_plain(name) {
            let message = format!(
                "{name:?} cannot name an output: use letters, digits, `-` and `_`, starting with a \
                 letter or digit, and not `part`"
            );
            return Err(Error::new(ErrorKind::Config, message));
        }
        Ok(Named::with_prefix(format!("{name}{separator}"), format))
    }

    fn with_prefix(prefix: String, format: impl OutputFormat<K, V> + Send + 'static) -> Self {
        let format = Arc::new(FormatAdapter::new(format));
        Named { output: Output::new(prefix, format.clone(), false), format }
    }

    fn of_partitions(format: impl OutputFormat<K, V> + Send + 'static) -> Self {
        let format = Arc::new(FormatAdapter::new(format));
        Named { output: Output::new(String::new(), format.clone(), true), format }
    }

    fn is_labelled(&self, state: &dyn TaskState) -> bool {
        self.output.max_file_size(&state.context().runtime).is_some()
    }

    fn encode(
        &self,
        group: Option<GroupId>,
        (key, value): (&K::At<'_>, &V::At<'_>),
        out: &mut Vec<u8>,
    ) -> Result<()> {
        match group {
            Some(group) => group.label(out, |out| self.format.encode(key, value, out)),
            None => self.format.encode(key, value, out),
        }
    }

    pub fn put(
        &self,
        state: &mut dyn TaskState,
        name: Option<&[u8]>,
        key: &K::At<'_>,
        value: &V::At<'_>,
    ) -> Result<()> {
        let group = self.is_labelled(state).then(|| *state.group());
        let len =
            state.put_named(&self.output, name, &|out| self.encode(group, (key, value), out))?;
        state.context().runtime.budget.check_emitted(len)
    }
}
