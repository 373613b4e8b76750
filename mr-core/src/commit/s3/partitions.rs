//! Adds Hive partitions to a table on S3. Each is published as an output of its own.

use std::collections::BTreeMap;
use std::path::Path;

use mr_io::Result;
use mr_io::location::{MANIFEST, SUCCESS};
use mr_io::s3::Key;
use parking_lot::Mutex;

use super::area::Area;
use super::claim::{self, Claim};
use super::in_parallel;
use super::store::Uploaded;
use crate::commit::partitions::{Change, refuse};
use crate::commit::{S3_SCRATCH, S3_STAGING};

pub(super) fn add(
    area: &Area,
    files: &[Uploaded],
    last_check: &dyn Fn() -> Result<()>,
) -> Result<()> {
    let (table, new) = (&area.files, files.iter().map(|file| file.upload.name.as_str()));
    let change = Change::new(table.url(), new.clone().map(Path::new))?;
    let old = list(table)?;
    let old: Vec<_> = old.iter().map(Path::new).collect();
    let has = |name: &str| old.contains(&Path::new(name));
    if has(MANIFEST) && !has(SUCCESS) {
        return Err(refuse(table.url(), "its job was killed, or has not finished"));
    }
    let (mut by_dir, mut beside) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for name in new {
        match name.rsplit_once('/') {
            Some((dir, name)) => by_dir.entry(dir).or_default().push(name),
            None if has(name) => return Err(taken(table, Path::new(name))),
            None => beside.push(table.join(name)?),
        }
    }
    for name in &old {
        match change.partition_of(name) {
            Some(partition) => return Err(taken(table, partition)),
            None => change.check_spelling(name)?,
        }
    }
    change.check_layout(&old)?;

    let claim = |(dir, names): (_, Vec<_>)| Claim::new(table.join(dir)?, names.into_iter());
    let claims = by_dir.into_iter().map(claim).collect::<Result<Vec<_>>>()?;
    claim::publish(area, &claims, &beside, files, &|| {
        // An upload cannot be read before it is complete.
        #[cfg(feature = "parquet")]
        change.check_types(&old, table.url())?;
        last_check()
    })
}

fn taken(table: &Key, name: &Path) -> mr_io::Error {
    let name = name.display();
    refuse(table.url(), &format!("it has {name}, and on S3 a job can only add; delete that first"))
}

/// The names of all objects of `table`, in order.
fn list(table: &Key) -> Result<Vec<String>> {
    let (names, mut level) = (Mutex::new(Vec::new()), vec![(table.clone(), String::new())]);
    while !level.is_empty() {
        let below = Mutex::new(Vec::new());
        in_parallel(&level, |(dir, prefix)| {
            for entry in dir.entries("") {
                let entry = entry?;
                let name = format!("{prefix}{}", entry.key.name());
                if !entry.is_dir() {
                    names.lock().push(name);
                } else if ![S3_STAGING, S3_SCRATCH].contains(&&name[..]) {
                    below.lock().push((entry.key, name + "/"));
                }
            }
            Ok(())
        })?;
        level = below.into_inner();
    }
    let mut names = names.into_inner();
    names.sort();
    Ok(names)
}
