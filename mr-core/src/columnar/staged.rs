//! The cells of a key's column in one stretch of text. Only once all stretches are read is it known
//! how many rows come before them, and how wide their words must be.

use std::sync::Arc;

use mr_io::Result;
use mr_table::parquet::columns::Word;
use mr_table::plan::KeyCells;

use super::array::{Array, Meaning, Words, with_word};
use super::bitmap::Bitmap;
use super::heap::{self, Heap, view_of};
use super::layout::width_for;
use super::vector::{Vector, Workspace, split_by};

pub(super) struct StagedCells {
    /// The [numbers](KeyCells::numbers), less the least.
    offsets: Words,
    /// The least and the greatest, unless all are null.
    bounds: Option<(i64, i64)>,
    /// `None` if they are integers.
    bytes: Option<Vector<u8>>,
    nulls: Vector<u32>,
}

impl StagedCells {
    pub fn new(workspace: &Workspace, cells: &mut KeyCells) -> Result<Self> {
        let KeyCells { are_integers, numbers, bytes, nulls } = cells;
        let bounds = match are_integers {
            true => integer_bounds(numbers, nulls),
            false => Some((0, bytes.len() as i64)),
        };
        let (least, most) = bounds.unwrap_or_default();
        let width = width_for(most.abs_diff(least));
        let mut offsets = workspace.vector::<u8>(numbers.len() * width)?;
        with_word!(width, T => {
            for (offset, number) in bytemuck::cast_slice_mut(&mut offsets).iter_mut().zip(&*numbers) {
                *offset = T::truncate(number.wrapping_sub(least) as u64);
            }
        });
        let mut block =
            (!*are_integers).then(|| heap::block(workspace, bytes.len())).transpose()?;
        block.iter_mut().for_each(|block| block[..bytes.len()].copy_from_slice(bytes));
        let offsets = Words { bytes: offsets, width };
        Ok(StagedCells { offsets, bounds, bytes: block, nulls: workspace.copy_of(nulls)? })
    }

    pub fn are_integers(&self) -> bool {
        self.bytes.is_none()
    }

    /// What it takes, and at most what its rows then take in an array.
    pub fn memory(&self) -> usize {
        let (offsets, bytes) = (&self.offsets, self.bytes.as_ref().map_or(0, |it| it.len()));
        offsets.bytes.len() + bytes + size_of_val(&*self.nulls) + offsets.len() * size_of::<u64>()
    }

    fn write_integers<T: Word>(&self, base: i64, out: &mut [T]) {
        let shift = self.bounds.map_or(0, |(least, _)| least.wrapping_sub(base) as u64);
        with_word!(self.offsets.width, U => {
            for (word, offset) in out.iter_mut().zip(self.offsets.as_slice::<U>()) {
                *word = T::truncate(offset.widen() + shift);
            }
        });
    }

    fn write_views(&self, block: usize, out: &mut [u64]) {
        let mut start = 0;
        with_word!(self.offsets.width, U => {
            for (view, end) in out.iter_mut().zip(self.offsets.as_slice::<U>()) {
                let end = end.widen() as usize;
                *view = view_of(block, start, end - start);
                start = end;
            }
        });
    }
}

/// Gives each null the value of another row, so that it widens nothing.
fn integer_bounds(numbers: &mut [i64], nulls: &[u32]) -> Option<(i64, i64)> {
    let leading_nulls = nulls.iter().zip(0..).take_while(|&(&row, place)| row == place).count();
    let first = *numbers.get(leading_nulls)?;
    nulls.iter().for_each(|&row| numbers[row as usize] = first);
    Some(numbers.iter().fold((first, first), |(least, most), &it| (least.min(it), most.max(it))))
}

/// One array of the cells of all stretches, which are all integers or all not.
pub(super) fn concatenate(workspace: &Workspace, pieces: Vec<StagedCells>) -> Result<Array> {
    let are_integers = pieces.iter().all(StagedCells::are_integers);
    let bounds = pieces.iter().filter_map(|piece| piece.bounds);
    let (least, most) = bounds.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or_default();
    let width = if are_integers { width_for(most.abs_diff(least)) } else { size_of::<u64>() };
    let lengths = || pieces.iter().map(|piece| piece.offsets.len());
    let mut bytes = workspace.vector::<u8>(lengths().sum::<usize>() * width)?;
    let has_nulls = pieces.iter().any(|piece| !piece.nulls.is_empty());
    let mut nulls = has_nulls.then(|| Bitmap::new(workspace, lengths().sum())).transpose()?;
    let shared_nulls = nulls.as_mut().map(Bitmap::shared);

    let first_rows = lengths().scan(0, |end, len| Some(std::mem::replace(end, *end + len)));
    let outs = split_by(&mut bytes, lengths().map(|len| len * width)).into_iter().zip(first_rows);
    workspace.for_each(pieces.iter().enumerate().zip(outs), |((block, piece), (out, first_row))| {
        match are_integers {
            true => with_word!(width, T => piece.write_integers::<T>(least, bytemuck::cast_slice_mut(out))),
            false => piece.write_views(block, bytemuck::cast_slice_mut(out)),
        }
        for &row in piece.nulls.iter() {
            out[row as usize * width..][..width].fill(0);
            shared_nulls.iter().for_each(|nulls| nulls.set(first_row + row as usize));
        }
        Ok(())
    })?;

    let meaning = if are_integers {
        Meaning::Offset { base: least as u64 }
    } else {
        let blocks = pieces.into_iter().filter_map(|piece| piece.bytes).collect();
        Meaning::View(Arc::new(Heap::of_blocks(workspace, blocks)?))
    };
    Ok(Array { words: Words { bytes, width }, meaning, nulls })
}
