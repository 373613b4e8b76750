//! A row group as the bytes that its file has, for an output that copies them.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use mr_io::Result;
use mr_io::input::{ReadLimits, Source, SourceReader, Split};
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};

use super::assemble::Node;
use super::cast::Cast;
use super::files::in_file;
use super::footer::{Footer, RowGroup, chunk_range};
use super::{ParquetReader, ParquetTableInput};
use crate::parquet::page_index::{PageIndex, read_locations};
use crate::table::{Column, Schema, Type};

/// A larger index of one chunk is not worth its memory.
const MAX_INDEX: u64 = 1 << 20;

/// A row group of a [`ParquetTableInput`].
#[derive(Clone)]
pub struct RawRowGroup {
    /// Its file.
    pub source: Arc<Source>,
    footer: Arc<Footer>,
    index: usize,
}

impl ParquetTableInput {
    /// All of them, in input order.
    #[doc(hidden)]
    pub fn raw_row_groups(&self) -> Vec<RawRowGroup> {
        let of_file = |(source, footer): (&Arc<Source>, &Arc<Footer>)| {
            let (source, footer) = (Arc::clone(source), Arc::clone(footer));
            (0..footer.row_groups.len()).map(move |index| RawRowGroup {
                source: source.clone(),
                footer: footer.clone(),
                index,
            })
        };
        self.files.iter().flat_map(of_file).collect()
    }

    /// Reads no row of these. The others keep their numbers.
    #[doc(hidden)]
    pub fn leave_out<'g>(&mut self, groups: impl Iterator<Item = &'g RawRowGroup>) {
        let mut by_file = HashMap::<_, HashSet<_>>::new();
        for group in groups {
            by_file.entry(group.source.path()).or_default().insert(group.stored().start);
        }
        for (path, starts) in by_file {
            let footer = Arc::make_mut(&mut self.files).footer_mut(path);
            footer.row_groups.retain(|group| !starts.contains(&group.start));
        }
    }
}

impl RawRowGroup {
    fn stored(&self) -> &RowGroup {
        &self.footer.row_groups[self.index]
    }

    /// How many rows it has.
    pub fn rows(&self) -> u64 {
        self.stored().rows
    }

    /// About where it lies in its file.
    pub fn split(&self) -> Split {
        Split::new(&self.source, self.stored().start, self.stored().size)
    }

    /// Whether its footer says that it is sorted, and first by the column of this `name`.
    pub fn claims_order_by(&self, name: &str) -> bool {
        let leaf = self.footer.schema.leaf_index(&[name.to_owned()]);
        leaf.is_some() && leaf == self.stored().sorted_leaf.map(|leaf| leaf as usize)
    }

    /// The least cell of `column` and the greatest, if its footer has them as they are.
    pub fn claimed_bounds(&self, column: &Column) -> Result<Option<[Vec<u8>; 2]>> {
        let leaf = self.footer.schema.leaf_index(std::slice::from_ref(&column.name));
        let is_cell = |bytes: &&[u8]| column.ty.width().is_none_or(|width| width == bytes.len());
        let bounds = |metadata: &RowGroupMetaData| {
            let all =
                metadata.column(leaf?).statistics().filter(|it| !it.is_min_max_deprecated())?;
            let least = all.min_bytes_opt().filter(|it| all.min_is_exact() && is_cell(it))?;
            let most = all.max_bytes_opt().filter(|it| all.max_is_exact() && is_cell(it))?;
            Some([least.to_vec(), most.to_vec()])
        };
        self.open(|_, metadata| Ok(bounds(metadata)))
    }

    /// Reads its rows, with the columns of `schema`.
    pub fn reader(
        &self,
        input: &ParquetTableInput,
        schema: &Schema,
        limits: ReadLimits,
    ) -> Result<ParquetReader> {
        input.reader(&self.source, self.index..self.index + 1, schema, limits)
    }

    pub(in crate::parquet) fn is_from_mr(&self) -> bool {
        self.footer.schema.is_from_mr
    }

    /// Whether its file has just these columns, with values that mean the same as they stand.
    pub(in crate::parquet) fn has_columns(&self, columns: &[Column]) -> bool {
        let (schema, mut leaves) = (&self.footer.schema, Vec::new());
        if schema.columns != columns {
            return false;
        }
        for ((to, from), stored) in columns.iter().zip(&schema.columns).zip(&schema.stored) {
            Node::new(to, from, stored, &mut leaves);
        }
        leaves.iter().all(|(index, from, to)| {
            let cast = Cast::new(&schema.descriptor.column(*index), from, to);
            // A wide decimal is only turned around, and is turned back when it is written.
            let is_same = cast.is_none() || matches!(to.ty, Type::Decimal { precision: 19.., .. });
            // Each row group of categories has all that the table has.
            is_same && to.category_values().is_none()
        })
    }

    /// Opens its file, and gives `visit` that with its metadata.
    pub(in crate::parquet) fn open<T>(
        &self,
        visit: impl FnOnce(&SourceReader, &RowGroupMetaData) -> Result<T>,
    ) -> Result<T> {
        let file = self.source.open()?;
        let metadata = self.footer.read_row_group_with_bounds(&file, self.index);
        let visited = visit(&file, metadata.map_err(|it| in_file(&self.source, it))?.row_group(0))?;
        file.verify().map(|()| visited)
    }
}

/// Where the pages of a chunk lie.
pub fn pages_of(chunk: &ColumnChunkMetaData) -> Range<u64> {
    chunk_range(chunk).expect("its footer was checked")
}

/// The page index of `chunk`, if it has a sound one.
pub fn page_index_of(
    file: &SourceReader,
    chunk: &ColumnChunkMetaData,
) -> Result<Option<PageIndex>> {
    let read = |offset: Option<i64>, len: Option<i32>| {
        let (offset, len) = (offset.unwrap_or(0) as u64, len.unwrap_or(0) as u64);
        let mut bytes = vec![0; if len <= MAX_INDEX { len as usize } else { 0 }];
        file.read_exact_at(&mut bytes, offset).map(|()| bytes)
    };
    let locations = read(chunk.offset_index_offset(), chunk.offset_index_length())?;
    let Some(locations) = read_locations(&locations, pages_of(chunk).start as i64) else {
        return Ok(None);
    };
    let bounds = read(chunk.column_index_offset(), chunk.column_index_length())?;
    Ok(Some(PageIndex { locations, bounds }))
}
