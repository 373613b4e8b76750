//! The files of a Parquet input with their footers, and their splits.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::{panic, thread};

use mr_io::input::{Located, Overhead, Source, Split};
use mr_io::{Error, ErrorKind, Place, Result};

use super::footer::{FileSchema, Footer, RowGroup, SchemaCache};
use super::leaves::LEAF_MEMORY;
use super::pandas_ranges::number_rows;
use super::text_coding::TextCodings;
use crate::table::Column;

/// Reading a footer from an object store is mostly waiting, so several are read at once.
const MAX_READERS: usize = 8;
const LEAST_FILES_A_READER: usize = 16;

#[derive(Clone)]
pub struct Files {
    pub sources: Vec<Arc<Source>>,
    footers: HashMap<PathBuf, Arc<Footer>>,
    pub text_codings: TextCodings,
}

impl Files {
    /// Reads every footer, so that a file which cannot be read fails the job before any work.
    pub fn open(sources: Vec<Arc<Source>>) -> Result<Self> {
        let cache = Mutex::<SchemaCache>::default();
        let read =
            |source: &Arc<Source>| Footer::read(source, &cache).map_err(|it| in_file(source, it));
        let (mut footers, mut noted) = (Vec::new(), Vec::new());
        for share in
            in_shares(&sources, |share| share.iter().map(read).collect::<Result<Vec<_>>>())?
        {
            for (footer, ranges) in share? {
                footers.push(footer);
                noted.push(ranges);
            }
        }
        number_rows(&sources, &noted, &mut footers);
        let paths = sources.iter().map(|source| source.path().to_owned());
        let footers = paths.zip(footers.into_iter().map(Arc::new)).collect();
        let text_codings = cache.into_inner().unwrap_or_else(PoisonError::into_inner).text_codings;
        Ok(Files { sources, footers, text_codings })
    }

    /// What its footers take, and a reader of all their columns.
    pub fn overhead(&self) -> Overhead {
        /// Its schema, its notes, and its place in the table.
        const LEAF_HELD: usize = 1150;
        let (mut overhead, mut schemas) = (Overhead::default(), HashSet::new());
        for (path, footer) in &self.footers {
            let row_groups = footer.row_groups.capacity() * size_of::<RowGroup>();
            overhead.held += 2 * size_of::<Footer>() + path.capacity() + row_groups;
            if schemas.insert(Arc::as_ptr(&footer.schema)) {
                let leaves = footer.schema.descriptor.num_columns();
                overhead.held += leaves * LEAF_HELD;
                overhead.per_thread = overhead.per_thread.max(leaves * LEAF_MEMORY);
            }
        }
        overhead
    }

    /// Changes what the footers say of their columns.
    pub fn edit_columns(&mut self, edit: impl Fn(&mut [Column])) {
        // Each old schema is kept until the end, so that no new one gets its address.
        let mut edited = HashMap::new();
        for footer in self.footers.values_mut().map(Arc::make_mut) {
            let (_, schema) = edited.entry(Arc::as_ptr(&footer.schema)).or_insert_with(|| {
                let mut schema = FileSchema::clone(&footer.schema);
                edit(&mut schema.columns);
                (Arc::clone(&footer.schema), Arc::new(schema))
            });
            footer.schema = Arc::clone(schema);
            footer.ranges.iter_mut().for_each(|(column, _)| edit(std::slice::from_mut(column)));
        }
    }

    /// Each file with its footer, in input order.
    pub fn iter(&self) -> impl Iterator<Item = (&Arc<Source>, &Arc<Footer>)> {
        self.sources.iter().map(|source| (source, &self.footers[source.path()]))
    }

    /// The first file of each schema. Most inputs have only one.
    pub fn distinct(&self) -> impl Iterator<Item = (&Arc<Source>, &Arc<Footer>)> {
        let mut seen = std::collections::HashSet::new();
        self.iter().filter(move |(_, footer)| seen.insert(footer.kind()))
    }

    pub fn footer(&self, source: &Source) -> Result<&Arc<Footer>> {
        let stranger = || Error::new(ErrorKind::Config, "this is not a file of the input");
        self.footers.get(source.path()).ok_or_else(|| in_file(source, stranger()))
    }

    /// That of one of its files.
    pub fn footer_mut(&mut self, path: &Path) -> &mut Footer {
        Arc::make_mut(self.footers.get_mut(path).expect("it is a file of the input"))
    }

    /// Cuts a file between row groups.
    pub fn splits(&self, source: &Arc<Source>, split_size: u64) -> Result<Vec<Split>> {
        let groups = &self.footer(source)?.row_groups;
        let mut cuts = vec![0];
        for start in groups.iter().skip(1).map(|group| group.start) {
            if start - cuts[cuts.len() - 1] >= split_size {
                cuts.push(start);
            }
        }
        cuts.push(groups.last().map_or(0, |last| last.start.saturating_add(1)).max(source.size()));
        // Marked so, one that is much of the input has several threads take turns to read it.
        let split = |&[start, end]: &[u64; 2]| Split {
            unsplittable: true,
            ..Split::new(source, start, end - start)
        };
        Ok(cuts.array_windows().map(split).collect())
    }

    /// The row groups that start in `split`.
    pub fn row_groups(&self, split: &Split) -> Result<Range<usize>> {
        let groups = &self.footer(&split.source)?.row_groups;
        let before = |offset| groups.partition_point(|group| group.start < offset);
        Ok(before(split.start)..before(split.start + split.length))
    }
}

/// Has several threads `work` on a share of `sources` each, and returns their results in order.
pub fn in_shares<T: Send>(
    sources: &[Arc<Source>],
    work: impl Fn(&[Arc<Source>]) -> T + Sync,
) -> Result<Vec<T>> {
    let mut shares = sources.chunks(sources.len().div_ceil(MAX_READERS).max(LEAST_FILES_A_READER));
    thread::scope(|scope| {
        let (own, work) = (shares.next().unwrap_or_default(), &work);
        let spawn = |share| thread::Builder::new().spawn_scoped(scope, move || work(share));
        let others = shares.map(spawn).collect::<std::io::Result<Vec<_>>>()?;
        let mut results = vec![work(own)];
        for other in others {
            results.push(other.join().unwrap_or_else(|panic| panic::resume_unwind(panic)));
        }
        Ok(results)
    })
}

pub fn in_file(source: &Source, error: Error) -> Error {
    error.at(Place::File(source.path().to_owned()))
}

/// The place of a bad record.
pub fn locate(split: &Split, row: u64) -> Located {
    Located { place: Place::Row(split.source.path().to_owned(), row), text: Vec::new() }
}
