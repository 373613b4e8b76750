//! Decides where a task's output goes on in a new file, and where its format's inserts go.
//!
//! The size of a file is known only once its blocks are encoded. So it is measured a few times, each
//! after a number of bytes that follows from the earlier ones, and never from the timing of threads.

use std::ops::Range;

use mr_io::Result;
use mr_io::output::{Inserts, TaskOutput};

/// Consecutive records, and the file that they go to.
pub(crate) trait Series {
    fn count(&self) -> usize;

    /// The bytes of the records before this one, as a piece has them.
    fn offset(&self, record: usize) -> u64;

    /// The first record from this one on that starts a group, or else the count.
    fn group_start(&self, record: usize) -> usize;

    /// Whether the insert at `index` goes somewhere before this record.
    fn follows(&self, record: usize, index: usize) -> bool;

    fn write(&mut self, records: Range<usize>) -> Result<()>;

    /// See [`PieceWriter::settle`](mr_io::output::PieceWriter::settle).
    fn settle(&mut self) -> Result<usize>;

    fn insert(&mut self, index: usize) -> Result<()>;

    /// Closes the file, and starts that of `task`.
    fn reopen(&mut self, task: &TaskOutput) -> Result<()>;
}

pub(crate) struct Cutter<'c> {
    /// What the task's one file would be.
    whole: TaskOutput,
    max_size: Option<u64>,
    inserts: Option<&'c dyn Inserts>,
    inserted: usize,
    file: File,
}

/// The open file. Its *input* is the bytes of its records, as pieces have them.
struct File {
    task: TaskOutput,
    number: usize,
    input: u64,
    /// The size of its inserts.
    inserted: u64,
    /// Whether it has more than one group.
    has_boundary: bool,
    /// What happens next, after so much input.
    next: (Step, u64),
}

#[derive(Clone, Copy)]
enum Step {
    Measure,
    /// It ends with its group, or in it once that alone would fill a file, and so after this input.
    End {
        at_latest: u64,
    },
}

impl File {
    fn new(whole: &TaskOutput, max_size: Option<u64>, number: usize) -> Self {
        let task = match max_size {
            Some(size) => {
                whole.with_part_name(format!("{}-{number:05}", whole.part_name())).up_to(size)
            }
            None => whole.clone(),
        };
        let next = (Step::Measure, max_size.map_or(u64::MAX, |size| size.div_ceil(8)));
        File { task, number, input: 0, inserted: 0, has_boundary: false, next }
    }

    /// `unwritten` is the input that is not in the file yet.
    fn plan(&self, max_size: u64, unwritten: u64) -> (Step, u64) {
        let size = self.task.bytes_written();
        let (taken, made) =
            (self.input.saturating_sub(unwritten), size.saturating_sub(self.inserted));
        let input_for = |size: u64| match taken.min(made) {
            0 => size,
            _ => (size as f64 * taken as f64 / made as f64) as u64,
        };
        let room = max_size.saturating_sub(size);
        let rest = input_for(room).saturating_sub(unwritten);
        if room == 0 || (taken > 0 && rest <= self.input / 4 && rest <= max_size / 8 + room) {
            let end = self.input + rest;
            return (Step::End { at_latest: end.saturating_add(input_for(max_size)) }, end);
        }
        // What follows may not compress at all.
        let step = (rest - rest / 8).clamp(max_size / 32, room.saturating_add(max_size / 8));
        (Step::Measure, self.input + step.max(1))
    }
}

impl<'c> Cutter<'c> {
    pub fn new(whole: TaskOutput, max_size: Option<u64>, inserts: Option<&'c dyn Inserts>) -> Self {
        Cutter { file: File::new(&whole, max_size, 0), whole, max_size, inserts, inserted: 0 }
    }

    /// What creates the open file.
    pub fn task(&self) -> &TaskOutput {
        &self.file.task
    }

    fn has_inserts_left(&self) -> bool {
        self.inserts.is_some_and(|inserts| self.inserted < inserts.count())
    }

    /// Writes all of its records. Where series are cut makes no difference.
    pub fn feed(&mut self, series: &mut impl Series) -> Result<()> {
        let (mut next, count) = (0, series.count());
        while next < count {
            let step_at = self.next_step(series, next);
            let insert_at = match self.has_inserts_left() {
                true => first_where(next..count, |record| series.follows(record, self.inserted)),
                false => count,
            };
            let end = step_at.min(insert_at);
            self.write(series, next..end)?;
            next = end;
            match self.file.next {
                _ if end == count => {}
                _ if end == insert_at => self.insert(series)?,
                (Step::Measure, _) => {
                    let unwritten = series.settle()? as u64;
                    self.file.next = self.file.plan(self.max_size.unwrap_or(u64::MAX), unwritten);
                }
                (Step::End { .. }, _) => self.start_file(series)?,
            }
        }
        Ok(())
    }

    /// Writes the inserts that follow all records.
    pub fn finish(&mut self, series: &mut impl Series) -> Result<()> {
        while self.has_inserts_left() {
            self.insert(series)?;
        }
        Ok(())
    }

    /// The record before which the next step is due, or else the count.
    fn next_step(&self, series: &impl Series, next: usize) -> usize {
        let (file, start) = (&self.file, series.offset(next));
        let reaching = |input: u64| {
            first_where(next..series.count(), |record| {
                file.input + series.offset(record) - start >= input
            })
        };
        match file.next {
            (Step::Measure, input) => reaching(input),
            (Step::End { at_latest }, input) => match reaching(input) {
                due if !self.has_boundary_before(series, next..due) => due,
                due => series.group_start(due).min(reaching(at_latest)),
            },
        }
    }

    /// Whether the file has more than one group, with the next `records`.
    fn has_boundary_before(&self, series: &impl Series, records: Range<usize>) -> bool {
        let first = records.start + usize::from(self.file.input == 0);
        self.file.has_boundary || (first < records.end && series.group_start(first) < records.end)
    }

    fn write(&mut self, series: &mut impl Series, records: Range<usize>) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        if self.max_size.is_some() {
            self.file.has_boundary = self.has_boundary_before(series, records.clone());
        }
        self.file.input += series.offset(records.end) - series.offset(records.start);
        series.write(records)
    }

    fn insert(&mut self, series: &mut impl Series) -> Result<()> {
        let own = self.inserts.map_or(0, |inserts| inserts.size(self.inserted));
        if let Some(max_size) = self.max_size {
            // Rows mostly take half of their size in a file, or less.
            let open = series.settle()? as u64 / 2;
            if self.file.task.bytes_written() + open + own / 2 > max_size {
                self.start_file(series)?;
            }
            self.file.next = (Step::Measure, self.file.input);
        }
        series.insert(self.inserted)?;
        self.inserted += 1;
        (self.file.inserted, self.file.has_boundary) = (self.file.inserted + own, true);
        Ok(())
    }

    fn start_file(&mut self, series: &mut impl Series) -> Result<()> {
        self.file = File::new(&self.whole, self.max_size, self.file.number + 1);
        series.reopen(&self.file.task)
    }
}

/// The first of `numbers` that `is_reached`, or else their end. All later ones must be too.
pub(crate) fn first_where(mut numbers: Range<usize>, is_reached: impl Fn(usize) -> bool) -> usize {
    while !numbers.is_empty() {
        let middle = numbers.start.midpoint(numbers.end);
        if is_reached(middle) {
            numbers.end = middle;
        } else {
            numbers.start = middle + 1;
        }
    }
    numbers.start
}
