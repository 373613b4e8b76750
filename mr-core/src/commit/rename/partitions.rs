//! Adds and replaces Hive partitions of a local table, all in one step.
//!
//! The staged directory gets a hard link to each file of the table that stays, and then replaces the
//! table as any output does. Jobs take turns at that, so each builds on the last one's table.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::io::ErrorKind::{AlreadyExists, WouldBlock};
use std::path::{Path, PathBuf};
use std::time::Duration;

use mr_io::codec::Codec;
use mr_io::fs::attempt;
use mr_io::{Error, ErrorKind, Place, Result, hive};
use xxhash_rust::xxh3::xxh3_64;

use super::file_system::{Fs, Lock, unless};
use super::store::create_dir;
use super::tree::{Tree, find_foreign_file, is_marker, name_in, name_under, read_manifest};

/// The right to replace one table.
pub(super) struct Turn {
    fs: Fs,
    path: PathBuf,
    _lock: Lock,
}

impl Turn {
    /// Waits for it, for as long as `check` passes.
    pub fn take(fs: Fs, table: &Path, check: &dyn Fn() -> Result<()>) -> Result<Turn> {
        const PAUSE: Duration = Duration::from_millis(10);
        let name = xxh3_64(table.file_name().unwrap_or_default().as_encoded_bytes());
        let path = table.with_file_name(format!(".mr-turn-{name:016x}"));
        loop {
            if let Some(_lock) = attempt("lock", &path, || unless(WouldBlock, fs.lock(&path)))? {
                return Ok(Turn { fs, path, _lock });
            }
            check()?;
            std::thread::sleep(PAUSE);
        }
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        // One that stays is taken by the next job.
        _ = attempt("remove", &self.path, || self.fs.remove_file(&self.path));
    }
}

/// What a table held when its files were carried over.
#[derive(Default)]
pub(super) struct Carried {
    /// The names of those that stay and that a job wrote.
    pub listed: Vec<Vec<u8>>,
    all: BTreeSet<PathBuf>,
}

impl Carried {
    /// Fails if a program that takes no turn has added or removed files since.
    pub fn check_unchanged(&self, fs: Fs, table: &Path) -> Result<()> {
        match BTreeSet::from_iter(Tree::list_remains(fs, table)?.files) == self.all {
            true => Ok(()),
            false => Err(refuse(table, "another program is changing it; run the job again")),
        }
    }
}

/// Links what stays of `table`, if it exists, into `staged`. The `new` tree there gains its directories.
pub(super) fn carry_over(fs: Fs, table: &Path, staged: &Path, new: &mut Tree) -> Result<Carried> {
    let (old, manifest) = (Tree::list_remains(fs, table)?, read_manifest(fs, table)?);
    let written = partitions_in(staged, new, table)?;
    let partition_of = |path: &Path| {
        name_in(table, path)
            .ancestors()
            .find(|dir| written.contains(*dir))
            .map(|dir| table.join(dir))
    };
    let respelled: BTreeMap<_, _> =
        written.iter().map(|dir| (loose_values(&dir.join("file")), dir)).collect();
    let (mut kept, mut listed) = (Vec::new(), Vec::new());
    for file in old.files.iter().filter(|file| !is_marker(name_in(table, file))) {
        let name = name_under(table, file);
        match (partition_of(file), manifest.lists(&name)) {
            (None, false)
                if let Some(ours) = respelled.get(&loose_values(name_in(table, file))) =>
            {
                let (ours, theirs) = (ours.display(), name_in(table, file).display());
                return Err(refuse(
                    table,
                    &format!("{theirs}, which no job wrote, seems to be in {ours}; move that file"),
                ));
            }
            (None, is_listed) => {
                kept.push(file.clone());
                listed.extend(is_listed.then_some(name));
            }
            (Some(_), true) => {}
            // It may be an output of its own.
            (Some(dir), false) if find_foreign_file(fs, &dir)?.is_none() => {}
            (Some(_), false) => {
                let name = name_in(table, file).display();
                return Err(refuse(table, &format!("no job wrote {name}; move that file")));
            }
        }
    }
    check_alike(table, &old.files, &kept, (staged, &new.files))?;

    for dir in old.dirs.iter().filter(|dir| *dir != table && partition_of(dir).is_none()) {
        let copy = staged.join(name_in(table, dir));
        if attempt("create", &copy, || unless(AlreadyExists, create_dir(fs, &copy)))?.is_some() {
            new.dirs.push(copy);
        }
    }
    for file in new.files.iter_mut().filter(|file| file.parent() == Some(staged)) {
        let is_free = |name: &OsStr| !kept.contains(&table.join(name));
        let free = staged.join(numbered(file.file_name().unwrap_or_default(), is_free));
        attempt("create", &free, || fs.rename(file, &free))?;
        *file = free;
    }
    for file in &kept {
        let link = staged.join(name_in(table, file));
        attempt("link", file, || std::fs::hard_link(file, &link))?;
    }
    Ok(Carried { listed, all: old.files.into_iter().collect() })
}

/// The directories that hold the job's files. Only those that readers skip may lie beside them.
fn partitions_in(staged: &Path, new: &Tree, table: &Path) -> Result<BTreeSet<PathBuf>> {
    let mut partitions = BTreeSet::new();
    for name in new.files.iter().map(|file| name_in(staged, file)) {
        let dir = name.parent().unwrap_or(name);
        if dir.as_os_str().is_empty() && !is_data(name) {
            continue;
        }
        if dir.as_os_str().is_empty() || !dir.iter().all(hive::is_partition) {
            let problem = format!("the job wrote {}, which is in no partition", name.display());
            return Err(refuse(table, &problem));
        }
        partitions.insert(dir.to_owned());
    }
    Ok(partitions)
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

/// Whether its name says that it holds rows.
fn is_part(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    ["part-", ".parquet", ".csv", ".tsv", ".json"].iter().any(|mark| name.contains(mark))
}

/// Refuses new files with other directories than the `old` ones, or another format or other types
/// than those that are `kept`.
fn check_alike(
    table: &Path,
    old: &[PathBuf],
    kept: &[PathBuf],
    (staged, new): (&Path, &[PathBuf]),
) -> Result<()> {
    let data = |root: &Path, files: &[PathBuf]| -> Vec<PathBuf> {
        // Such as a README.
        let is_note = |file: &Path| file.parent() == Some(root) && !is_part(file);
        files
            .iter()
            .filter(|file| is_data(name_in(root, file)) && !is_note(file))
            .cloned()
            .collect()
    };
    let (old, kept, new) = (data(table, old), data(table, kept), data(staged, new));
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
    let mut kinds: Vec<_> = new.iter().map(|file| name_in(staged, file)).collect();
    kinds.dedup_by_key(|name| (levels(name), format(name)));
    for &ours in &kinds {
        let differ = |theirs: &Path, how: &str| {
            let (ours, theirs) = (ours.display(), name_in(table, theirs).display());
            Err(refuse(table, &format!("the job wrote {ours}, and its {theirs} has {how}")))
        };
        if let Some(theirs) = old.iter().find(|it| levels(name_in(table, it)) != levels(ours)) {
            return differ(theirs, "other directories");
        }
        if let Some(theirs) = kept.iter().find(|it| format(it) != format(ours)) {
            return differ(theirs, "another format");
        }
    }
    #[cfg(feature = "parquet")]
    if !kept.is_empty()
        && kinds.iter().any(|name| name.extension().is_some_and(|it| it == "parquet"))
    {
        check_types(table, &kept, &new)?;
    }
    Ok(())
}

#[cfg(feature = "parquet")]
fn check_types(table: &Path, kept: &[PathBuf], new: &[PathBuf]) -> Result<()> {
    use mr_table::parquet::ParquetTableInput;

    let (theirs, ours) = (ParquetTableInput::open(kept)?, ParquetTableInput::open(new)?);
    for column in ours.schema().columns() {
        let Ok(index) = theirs.schema().index_of(&column.name) else { continue };
        let held = &theirs.schema().columns()[index];
        let [ours, theirs] =
            [column, held].map(|it| format!("`{}` as {}", it.name, it.noted_type()));
        if ours != theirs {
            let problem = format!("it has {theirs}, and the job wrote {ours}");
            return Err(refuse(table, &problem));
        }
    }
    Ok(())
}

/// `name`, or else the first of `_rejects-2`, `_rejects-3` and so on that `is_free`.
fn numbered(name: &OsStr, is_free: impl Fn(&OsStr) -> bool) -> PathBuf {
    let text = name.to_string_lossy();
    let (stem, extension) =
        text.split_at(text.find('.').filter(|&at| at > 0).unwrap_or(text.len()));
    let later = (2..).map(|number| PathBuf::from(format!("{stem}-{number}{extension}")));
    let mut all = [PathBuf::from(name)].into_iter().chain(later);
    all.find(|name| is_free(name.as_os_str())).expect("the numbers do not end")
}

fn refuse(table: &Path, problem: &str) -> Error {
    let message = format!("will not replace partitions of this table, as {problem}");
    Error::new(ErrorKind::OutputExists, message).at(Place::File(table.to_owned()))
}
