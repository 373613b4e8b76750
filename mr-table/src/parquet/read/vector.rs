//! Decoded cells of one column, waiting to become parts of rows.

use std::io::{self, Read, Write};

use mr_io::Result;

use super::step::{Step, StepValues};
use crate::parquet::buffer::{Buffer, copy_short};
use crate::parquet::damaged;
use crate::table::cell::{array, with_width};

/// A queue of entries, each a cell or a null with its levels. Outside a list, an entry is a row.
pub struct Vector {
    pub width: Option<usize>,
    /// The definition level of a cell that is not null.
    pub defined: u8,
    /// Each entry's definition level.
    pub defs: Vec<u8>,
    /// Each entry's repetition level. Outside a list there are none.
    pub reps: Vec<u8>,
    /// The cells, with zeros for a null of fixed width.
    pub values: Buffer,
    /// With no fixed width: where the first cell starts, and where each ends.
    pub ends: Vec<u32>,
    /// The first entry that was not used yet.
    pub next: usize,
}

impl Vector {
    pub fn new(width: Option<usize>, defined: u8) -> Self {
        let (defs, reps, values) = Default::default();
        Vector { width, defined, defs, reps, values, ends: vec![0], next: 0 }
    }

    /// How many entries are left.
    #[inline]
    pub fn len(&self) -> usize {
        self.defs.len() - self.next
    }

    /// About the memory of the entries that are left.
    pub fn size(&self) -> usize {
        let strings = self.width.map_or_else(|| self.values.len() - self.start(self.next), |_| 0);
        self.len() * self.entry_size() + strings
    }

    /// The memory of an entry, apart from the bytes of a string.
    pub fn entry_size(&self) -> usize {
        2 + self.width.unwrap_or(size_of::<u32>())
    }

    #[inline(always)]
    fn start(&self, entry: usize) -> usize {
        self.width.map_or_else(|| self.ends[entry] as usize, |width| entry * width)
    }

    #[inline(always)]
    pub fn cell(&self, entry: usize) -> &[u8] {
        &self.values[self.start(entry)..self.start(entry + 1)]
    }

    /// The bytes of the next `count` cells.
    pub fn cells(&self, count: usize) -> &[u8] {
        &self.values[self.start(self.next)..self.start(self.next + count)]
    }

    /// Frees the entries that were used.
    pub fn compact(&mut self) {
        let (used, start) = (std::mem::take(&mut self.next), self.values.len());
        let start = if used == self.defs.len() { start } else { self.start(used) };
        self.values.drain(start);
        self.defs.drain(..used);
        self.reps.drain(..used.min(self.reps.len()));
        if self.width.is_none() {
            self.ends.drain(..used);
            self.ends.iter_mut().for_each(|end| *end -= start as u32);
        }
    }

    /// Frees all entries.
    pub fn clear(&mut self) {
        self.next = self.defs.len();
        self.compact();
    }

    /// Adds an entry that is a whole row.
    pub fn push(&mut self, cell: Option<&[u8]>) {
        self.defs.push(if cell.is_some() { self.defined } else { 0 });
        match cell {
            Some(bytes) => self.values.append(bytes),
            None => self.values.add(self.width.unwrap_or(0)).fill(0),
        }
        if self.width.is_none() {
            self.ends.push(self.values.len() as u32);
        }
    }

    /// Adds the entries of a step, in which no string is longer than `longest`.
    pub fn push_step(&mut self, step: Step, longest: usize) -> Result<()> {
        let (first, present) = (self.defs.len(), step.values.count());
        self.reps.extend_from_slice(step.reps);
        self.defs.extend_from_slice(step.defs);
        self.defs.resize(first + step.entries, self.defined);
        match (step.values, self.width) {
            (StepValues::Cells(cells), Some(width)) => {
                self.values.append(&cells.bytes[..present * width])
            }
            (StepValues::Cells(cells), None) => self.push_strings(present, longest, |index| {
                let (start, len) = cells.spans[index];
                Ok((&cells.bytes[start as usize..], len as usize))
            })?,
            (StepValues::Codes { codes, entries, .. }, Some(width)) => {
                self.push_codes(&entries.bytes[..entries.count * width], codes, width)?;
            }
            (StepValues::Codes { codes, entries, .. }, None) => {
                self.push_strings(present, longest, |index| {
                    let &(start, len) =
                        entries.spans.get(codes[index] as usize).ok_or_else(bad_code)?;
                    Ok((&entries.bytes[start as usize..], len as usize))
                })?;
            }
        }
        if present < step.entries {
            self.spread(first, present);
        }
        Ok(())
    }

    /// Adds the cells of fixed width at these positions of `dictionary`.
    fn push_codes(&mut self, dictionary: &[u8], codes: &[u32], width: usize) -> Result<()> {
        let out = self.values.add(codes.len() * width);
        with_width!(width, {
            for (cell, &code) in out.chunks_exact_mut(width).zip(codes) {
                let start = code as usize * width;
                cell.copy_from_slice(dictionary.get(start..start + width).ok_or_else(bad_code)?);
            }
        });
        Ok(())
    }

    /// Adds `count` strings of at most `longest` bytes. `next` gives each as the bytes from its
    /// start on, and its length.
    #[inline(always)]
    fn push_strings<'a>(
        &mut self,
        count: usize,
        longest: usize,
        mut next: impl FnMut(usize) -> Result<(&'a [u8], usize)>,
    ) -> Result<()> {
        let (base, first, mut at) = (self.values.len(), self.ends.len(), 0);
        self.ends.resize(first + count, 0);
        let room = self.values.room(count * longest);
        for (index, end) in self.ends[first..].iter_mut().enumerate() {
            let (from, len) = next(index)?;
            match longest {
                ..=16 => copy_short::<16>(from, len, &mut room[at..]),
                17..=32 => copy_short::<32>(from, len, &mut room[at..]),
                _ => copy_short::<64>(from, len, &mut room[at..]),
            }
            at += len;
            *end = (base + at) as u32;
        }
        self.values.advance(at);
        Ok(())
    }

    /// Moves the `present` cells that were added last to their places among the entries from
    /// `first` on, with nulls between them.
    fn spread(&mut self, first: usize, mut present: usize) {
        let (defs, defined) = (&self.defs[first..], self.defined);
        let Some(width) = self.width else {
            self.ends.resize(first + defs.len() + 1, 0);
            let ends = &mut self.ends[first..];
            for (index, &def) in defs.iter().enumerate().rev() {
                ends[index + 1] = ends[present];
                present -= usize::from(def == defined);
            }
            return;
        };
        self.values.add((defs.len() - present) * width);
        let cells = &mut self.values[first * width..];
        with_width!(width, {
            for (index, &def) in defs.iter().enumerate().rev() {
                present -= usize::from(def == defined);
                cells.copy_within(present * width..(present + 1) * width, index * width);
                // A mask, since a branch on whether a cell is null is often a coin toss.
                let mask = u8::from(def == defined).wrapping_neg();
                cells[index * width..][..width].iter_mut().for_each(|byte| *byte &= mask);
            }
        });
    }

    /// Writes all entries for [`Self::load`], and returns the number of bytes.
    pub fn save(&self, out: &mut impl Write) -> io::Result<usize> {
        let counts = [self.defs.len(), self.reps.len(), self.values.len()].map(|it| it as u32);
        let numbers = counts.iter().chain(&self.ends[1..]).flat_map(|it| it.to_le_bytes());
        let parts =
            [&numbers.collect::<Vec<_>>()[..], &self.defs, &self.reps, &self.values].concat();
        out.write_all(&parts).map(|()| parts.len())
    }

    /// Adds the entries of one [`Self::save`], and returns the number of bytes.
    pub fn load(&mut self, input: &mut impl Read) -> io::Result<usize> {
        let number = |bytes: &[u8]| u32::from_le_bytes(array(bytes));
        let mut header = [0; 12];
        input.read_exact(&mut header)?;
        let [defs, reps, values] = [0, 4, 8].map(|at| number(&header[at..]) as usize);
        let ends = if self.width.is_none() { 4 * defs } else { 0 };
        let mut body = vec![0; ends + defs + reps + values];
        input.read_exact(&mut body)?;
        let base = self.values.len() as u32;
        self.ends.extend(body[..ends].chunks(4).map(|end| base + number(end)));
        self.defs.extend_from_slice(&body[ends..][..defs]);
        self.reps.extend_from_slice(&body[ends + defs..][..reps]);
        self.values.append(&body[ends + defs + reps..]);
        Ok(header.len() + body.len())
    }
}

/// The error for a code past the end of its dictionary.
#[cold]
pub fn bad_code() -> mr_io::Error {
    damaged("a value is not in its dictionary")
}
