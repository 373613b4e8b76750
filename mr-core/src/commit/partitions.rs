//! Whether the Hive partitions that a job wrote fit into a table, wherever that is stored.
//!
//! A *name* is a file's path in the table.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use mr_io::codec::Codec;
use mr_io::{Error, ErrorKind, Place, Result, hive};

/// What a job is about to put into a table.
pub(super) struct Change {
    table: PathBuf,
    /// The names of the files that hold its rows.
    parts: Vec<PathBuf>,
    /// The directories that hold those.
    pub partitions: BTreeSet<PathBuf>,
    by_loose_values: BTreeMap<Vec<String>, PathBuf>,
}

impl Change {
    /// Of the files that have these `names`, only those that readers skip may be in no partition.
    pub fn new<'n>(table: &Path, names: impl Iterator<Item = &'n Path>) -> Result<Change> {
        let (mut parts, mut partitions) = (Vec::new(), BTreeSet::new());
        for name in names {
            let dir = name.parent().unwrap_or(name);
            if dir.as_os_str().is_empty() && !is_data(name) {
                continue;
            }
            if dir.as_os_str().is_empty() || !dir.iter().all(hive::is_partition) {
                let problem = format!("the job wrote {}, which is in no partition", name.display());
                return Err(refuse(table, &problem));
            }
            partitions.insert(dir.to_owned());
            parts.extend(is_data(name).then(|| name.to_owned()));
        }
        let by_loose_values =
            partitions.iter().map(|dir| (loose_values(&dir.join("file")), dir.clone())).collect();
        Ok(Change { table: table.to_owned(), parts, partitions, by_loose_values })
    }

    /// The one of its partitions that `name` is, or is in.
    pub fn partition_of<'n>(&self, name: &'n Path) -> Option<&'n Path> {
        name.ancestors().find(|dir| self.partitions.contains(*dir))
    }

    /// Refuses another program's file in what is one of its partitions but for the spelling.
    pub fn check_spelling(&self, theirs: &Path) -> Result<()> {
        let Some(ours) = self.by_loose_values.get(&loose_values(theirs)) else { return Ok(()) };
        let (ours, theirs) = (ours.display(), theirs.display());
        let problem =
            format!("{theirs}, which no job wrote, seems to be in {ours}; move that file");
        Err(refuse(&self.table, &problem))
    }

    /// Refuses other directories than the `old` names have, or another format than those that stay.
    pub fn check_layout(&self, old: &[&Path]) -> Result<()> {
        let levels = |name: &Path| {
            let columns = hive::columns(name).into_iter().map(|(column, _)| column);
            (name.iter().count(), columns.collect::<Vec<_>>())
        };
        let format = |name: &Path| {
            let stem =
                Codec::from_path(name).map_or(name, |_| name.file_stem().map_or(name, Path::new));
            stem.extension().map(OsStr::to_owned)
        };
        // Files that agree in both need only one look.
        let mut kinds: Vec<_> = self.parts.iter().collect();
        kinds.dedup_by_key(|name| (levels(name), format(name)));
        for ours in kinds {
            let differ = |theirs: &Path, how: &str| {
                let (ours, theirs) = (ours.display(), theirs.display());
                let problem = format!("the job wrote {ours}, and its {theirs} has {how}");
                Err(refuse(&self.table, &problem))
            };
            if let Some(theirs) = old.iter().find(|it| has_rows(it) && levels(it) != levels(ours)) {
                return differ(theirs, "other directories");
            }
            if let Some(theirs) = self.kept_parts(old).find(|it| format(it) != format(ours)) {
                return differ(theirs, "another format");
            }
        }
        Ok(())
    }

    /// Refuses Parquet, which is under `root`, with other types than the `old` files that stay.
    #[cfg(feature = "parquet")]
    pub fn check_types(&self, old: &[&Path], root: &Path) -> Result<()> {
        use mr_table::parquet::ParquetTableInput;

        let kept: Vec<_> = self.kept_parts(old).map(|name| self.table.join(name)).collect();
        let is_parquet = |name: &PathBuf| name.extension().is_some_and(|it| it == "parquet");
        if kept.is_empty() || !self.parts.iter().any(is_parquet) {
            return Ok(());
        }
        let new: Vec<_> = self.parts.iter().map(|name| root.join(name)).collect();
        let (theirs, ours) = (ParquetTableInput::open(&kept)?, ParquetTableInput::open(&new)?);
        for column in ours.schema().columns() {
            let Ok(index) = theirs.schema().index_of(&column.name) else { continue };
            let held = &theirs.schema().columns()[index];
            let [ours, theirs] =
                [column, held].map(|it| format!("`{}` as {}", it.name, it.noted_type()));
            if ours != theirs {
                let problem = format!("it has {theirs}, and the job wrote {ours}");
                return Err(refuse(&self.table, &problem));
            }
        }
        Ok(())
    }

    fn kept_parts<'n>(&self, old: &[&'n Path]) -> impl Iterator<Item = &'n Path> {
        old.iter().copied().filter(|name| has_rows(name) && self.partition_of(name).is_none())
    }
}

/// The values of the directories of `file`, the same however a program spells them: `a b` and `a%20b`,
/// `03` and `3.0`, or a time with a `T` or a space.
fn loose_values(file: &Path) -> Vec<String> {
    const DATE: usize = "2026-03-01".len();
    const TIME: usize = "2026-03-01T12:00:00".len();
    let loosen = |(_, value): (String, Option<Vec<u8>>)| {
        let text =
            value.map_or("NULL".into(), |value| String::from_utf8_lossy(&value).into_owned());
        match (text.parse::<f64>(), text.as_bytes().get(..TIME)) {
            (Ok(number), _) if text.len() <= f64::DIGITS as usize => number.to_string(),
            (_, Some(time @ [.., b'T' | b' ', _, _, b':', _, _, b':', _, _])) => {
                String::from_utf8_lossy(&[&time[..DATE], &time[DATE + 1..]].concat()).into_owned()
            }
            _ if ["True", "False"].contains(&&text[..]) => text.to_lowercase(),
            _ => text,
        }
    };
    hive::columns(file).into_iter().map(loosen).collect()
}

/// Whether a reader of the table takes the file of this `name`.
fn is_data(name: &Path) -> bool {
    let is_skipped = |part: &OsStr| {
        matches!(part.as_encoded_bytes(), [b'.' | b'_', ..]) && !hive::is_partition(part)
    };
    !name.iter().any(is_skipped)
}

/// The same, but beside the partitions it takes a name that says so, unlike that of a README.
fn has_rows(name: &Path) -> bool {
    let text = name.to_string_lossy();
    let is_part = ["part-", ".parquet", ".csv", ".tsv", ".json"].iter().any(|it| text.contains(it));
    is_data(name) && (is_part || name.iter().count() > 1)
}

pub(super) fn refuse(table: &Path, problem: &str) -> Error {
    let message = format!("will not replace partitions of this table, as {problem}");
    Error::new(ErrorKind::OutputExists, message).at(Place::File(table.to_owned()))
}
