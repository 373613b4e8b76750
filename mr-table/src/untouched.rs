//! Finds the row groups that a sort or a deduplication would write as they are.
//!
//! Three surveys read keys alone. The first samples the smallest files, so that the second can skip
//! where changes fall. That reads those that could be copied, and gives the ends of each
//! that is in order. The third reads all others, and tells which of those they fall into. All go by
//! the data alone, so that the same row groups are copied for any threads and memory.

use std::any::Any;
use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use mr_io::input::{ReadLimits, Source, Split};
use mr_io::{InputFormat, Result};

use crate::input::KeyedInput;
use crate::output::TableOutput;
use crate::parquet::columns::{Copies, Encoder, RawRowGroup, SortCells, SortOrder, cells_of};
use crate::parquet::{ParquetBatch, ParquetTableInput};
use crate::plan::Operation;
use crate::table::{Schema, TableRow};

/// The ends of all row groups are held, so one with longer keys is not copied.
const MAX_KEY: usize = 1 << 10;

/// The sample has so many keys, from at most so many rows, of each of so many row groups.
const SAMPLE: u64 = 4 << 10;
const SAMPLED_ROWS: u64 = 256 << 10;
const SAMPLED_GROUPS: usize = 4;

/// The number of a row group in the input. A survey may add a key of it, or its first and its last.
pub type Finding = (u64, (SortCells, SortCells));

/// An input whose records are [`Finding`]s. Each row group that it reads is a task.
pub struct Survey {
    table: ParquetTableInput,
    groups: Vec<RawRowGroup>,
    order: SortOrder,
    /// The columns of the key, and then any flag of rows that drop it.
    deciding: Schema,
    dedups: bool,
    /// The job must then get to see each row that is out of place.
    is_declared_sorted: bool,
    /// Whether a key may go on from one row group into a copied one, or out of it.
    allows_ties: bool,
    encoder: Encoder,
    least_size: usize,
    /// The row groups to read, by the address of their file and their start there.
    due: HashMap<usize, Vec<(u64, usize)>>,
    /// Whether each row group claims to be in order, and is not too large.
    hopefuls: Vec<bool>,
    stage: Stage,
}

enum Stage {
    Sample,
    /// The keys are in order, each with the number of its row group.
    Ends {
        sample: Vec<(SortCells, usize)>,
    },
    /// The candidates are in order, and none overlaps another.
    Touches {
        candidates: Vec<Candidate>,
    },
}

struct Candidate {
    number: usize,
    first: SortCells,
    last: SortCells,
}

impl Survey {
    /// The first survey, unless no row group could be copied.
    pub fn new(
        operation: &Operation,
        output: &TableOutput,
        is_declared_sorted: bool,
        max_file_size: Option<u64>,
    ) -> Option<Self> {
        let (table, flag, dedups) = match operation {
            Operation::Sort(sort) => (&sort.input, None, false),
            Operation::Dedup(dedup) => (&dedup.input, dedup.deleted.clone(), true),
            Operation::Join(_) => return None,
        };
        let file = output
            .whole_parquet()
            .filter(|it| it.schema().columns() == table.schema().columns())?;
        let order = file.order()?.clone();
        let keys = order.indices().map(|index| file.schema().columns()[index].clone());
        let mut survey = Survey {
            table: table.clone(),
            groups: table.raw_row_groups(),
            deciding: Schema::new(keys.chain(flag).collect()),
            order,
            dedups,
            is_declared_sorted,
            // A part must be able to end between two keys.
            allows_ties: !dedups && max_file_size.is_none(),
            encoder: file.encoder().ok()?,
            least_size: file.row_group_size_for(max_file_size) / 2,
            due: HashMap::new(),
            hopefuls: Vec::new(),
            stage: Stage::Sample,
        };
        let name = survey.deciding.columns()[0].name.clone();
        let is_hopeful = |group: &RawRowGroup| {
            (is_declared_sorted || group.claims_order_by(&name))
                && max_file_size.is_none_or(|size| group.split().length <= size / 4)
        };
        survey.hopefuls = survey.groups.iter().map(is_hopeful).collect();
        survey.start_sample();
        survey.hopefuls.contains(&true).then_some(survey)
    }

    /// Has it read row groups of the smallest files. The largest is what changes go into.
    fn start_sample(&mut self) {
        let mut numbers: Vec<_> = (0..self.groups.len()).collect();
        numbers.sort_by_key(|&number| self.groups[number].source.size());
        let largest = numbers.last().map(|&number| self.file_of(number));
        numbers.retain(|&number| Some(self.file_of(number)) != largest);
        numbers.truncate(SAMPLED_GROUPS);
        self.read_only(|number, _| numbers.contains(&number));
    }

    /// Some keys of a row group.
    fn find_sample(&self, number: usize, limits: ReadLimits) -> Result<Vec<Finding>> {
        let (step, mut rows) =
            (self.groups[number].rows().clamp(1, SAMPLED_ROWS).div_ceil(SAMPLE), 0);
        let mut sample = Vec::new();
        self.for_each_batch(number, limits, |batch| {
            for (_, row) in batch.rows() {
                if rows % step == 0 && rows < SAMPLED_ROWS && row.bytes().len() <= MAX_KEY / 8 {
                    sample.push((number as u64, (self.owned_key(row), SortCells::default())));
                }
                rows += 1;
            }
            rows < SAMPLED_ROWS
        })?;
        Ok(sample)
    }

    /// The survey of the ends, with the sample that was `found`.
    pub fn after_sample(mut self, found: Vec<Finding>) -> Self {
        let mut sample: Vec<_> =
            found.into_iter().map(|(number, (key, _))| (key, number as usize)).collect();
        sample.sort_by(|a, b| self.order.compare(cells_of(&a.0), cells_of(&b.0)));
        let hopefuls = std::mem::take(&mut self.hopefuls);
        self.read_only(|number, _| hopefuls[number]);
        Survey { stage: Stage::Ends { sample }, ..self }
    }

    /// Whether the footer of a row group claims bounds with a key of another one between them.
    fn has_sample_within(&self, sample: &[(SortCells, usize)], number: usize) -> Result<bool> {
        let bounds = self.groups[number].claimed_bounds(&self.deciding.columns()[0])?;
        let Some(mut ends) = bounds else { return Ok(false) };
        ends.sort_by(|a, b| self.order.compare([Some(&a[..])], [Some(&b[..])]));
        let side = |key: &SortCells, end: &[u8]| self.order.compare(cells_of(key), [Some(end)]);
        let later = &sample[sample.partition_point(|it| side(&it.0, &ends[0]).is_le())..];
        Ok(later.iter().take_while(|it| side(&it.0, &ends[1]).is_lt()).any(|it| it.1 != number))
    }

    fn owned_key(&self, row: TableRow<'_>) -> SortCells {
        self.key(row).map(|cell| cell.map(<[u8]>::to_vec)).collect()
    }

    fn read_only(&mut self, is_due: impl Fn(usize, &RawRowGroup) -> bool) {
        self.due.clear();
        for (number, group) in self.groups.iter().enumerate().filter(|it| is_due(it.0, it.1)) {
            self.due.entry(address(&group.source)).or_default().push((group.split().start, number));
        }
    }

    /// The last survey, with the ends that were `found`, unless no row group is left to copy.
    pub fn after_ends(mut self, found: Vec<Finding>) -> Option<Self> {
        let candidate =
            |(number, (first, last))| Candidate { number: number as usize, first, last };
        let mut all: Vec<_> = found.into_iter().map(candidate).collect();
        all.sort_by(|a, b| self.order.compare(cells_of(&a.first), cells_of(&b.first)));
        // Of those so far, this one has the greatest key.
        let (mut furthest, mut overlapping) = (all.first()?, BTreeSet::new());
        for next in &all[1..] {
            if self.side_of(furthest, next.number, cells_of(&next.first)).is_le()
                || self.side_of(next, furthest.number, cells_of(&furthest.last)).is_ge()
            {
                overlapping.extend([furthest.number, next.number]);
            }
            if self.order.compare(cells_of(&next.last), cells_of(&furthest.last)).is_ge() {
                furthest = next;
            }
        }
        if self.is_declared_sorted {
            let mut latest = HashMap::new();
            for &Candidate { number, .. } in &all {
                let earlier = latest.insert(self.file_of(number), number);
                overlapping.extend(
                    earlier.filter(|&it| it > number).into_iter().flat_map(|it| [it, number]),
                );
            }
        }
        all.retain(|candidate| !overlapping.contains(&candidate.number));
        let numbers: BTreeSet<_> = all.iter().map(|candidate| candidate.number).collect();
        self.read_only(|number, _| !numbers.contains(&number));
        (!all.is_empty()).then(|| Survey { stage: Stage::Touches { candidates: all }, ..self })
    }

    /// Moves each row group that the last survey has not `found` touched from `input` to `output`.
    pub fn apply<const N: usize>(
        self,
        found: Vec<Finding>,
        input: &mut KeyedInput<N>,
        output: &mut TableOutput,
    ) {
        let touched: BTreeSet<_> = found.into_iter().map(|(number, _)| number as usize).collect();
        let Stage::Touches { candidates } = self.stage else { unreachable!("it is the last") };
        let untouched = candidates.into_iter().filter(|it| !touched.contains(&it.number));
        let groups: Vec<_> =
            untouched.map(|it| (it.first, self.groups[it.number].clone())).collect();
        if !groups.is_empty() {
            input.leave_out(groups.iter().map(|(_, group)| group));
            let (schema, order) = (self.table.schema().clone(), self.order);
            output.insert(Copies { schema, order, groups });
        }
    }

    /// Where a row with this `key`, of the row group `number`, goes: before `candidate`, among its
    /// rows, or after it.
    #[inline(always)]
    fn side_of<'k>(
        &self,
        candidate: &Candidate,
        number: usize,
        key: impl Iterator<Item = Option<&'k [u8]>> + Clone,
    ) -> Ordering {
        let may_tie = || self.allows_ties && candidate.first != candidate.last;
        match self.order.compare(key.clone(), cells_of(&candidate.last)) {
            Ordering::Greater => return Ordering::Greater,
            Ordering::Equal if number > candidate.number && may_tie() => return Ordering::Greater,
            _ => {}
        }
        match self.order.compare(key, cells_of(&candidate.first)) {
            Ordering::Less => Ordering::Less,
            Ordering::Equal if number < candidate.number && may_tie() => Ordering::Less,
            _ => Ordering::Equal,
        }
    }

    #[inline(always)]
    fn key<'r>(&'r self, row: TableRow<'r>) -> impl Iterator<Item = Option<&'r [u8]>> + Clone {
        (0..self.order.indices().len()).map(move |index| self.deciding.cell(row, index).bytes)
    }

    /// Gives `visit` the deciding columns of a row group, for as long as it says so. Says whether it did.
    fn for_each_batch(
        &self,
        number: usize,
        limits: ReadLimits,
        mut visit: impl FnMut(&ParquetBatch) -> bool,
    ) -> Result<bool> {
        let mut reader = self.groups[number].reader(&self.table, &self.deciding, limits)?;
        let mut batch = ParquetBatch::default();
        while self.table.fill(&mut reader, &mut batch)? {
            if !visit(&batch) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether a deduplication would keep `row`, if no other had its key.
    #[inline(always)]
    fn stays(&self, row: TableRow<'_>) -> bool {
        let mut flags = self.order.indices().len()..self.deciding.columns().len();
        let is_clear = |flag| {
            self.deciding.cell(row, flag).bytes.unwrap_or_default().iter().all(|&it| it == 0)
        };
        self.key(row).any(|cell| cell.is_some()) && flags.all(is_clear)
    }

    /// The ends of a row group whose rows would all be written, as they are and in their order.
    fn find_ends(
        &self,
        sample: &[(SortCells, usize)],
        number: usize,
        limits: ReadLimits,
    ) -> Result<Option<Finding>> {
        if !self.encoder.can_copy(&self.groups[number], self.least_size)?
            || self.has_sample_within(sample, number)?
        {
            return Ok(None);
        }
        let (mut first, mut last) = (Vec::new(), Vec::new());
        let least_step = if self.dedups { Ordering::Greater } else { Ordering::Equal };
        let is_in_order = self.for_each_batch(number, limits, |batch| {
            let mut previous = (!last.is_empty()).then(|| TableRow::from_bytes(&last));
            for (_, row) in batch.rows() {
                match previous.replace(row) {
                    None => row.bytes().clone_into(&mut first),
                    Some(previous)
                        if self.order.compare(self.key(row), self.key(previous)) >= least_step => {}
                    Some(_) => return false,
                }
                if self.dedups && !self.stays(row) {
                    return false;
                }
            }
            last = previous.map_or_else(Vec::new, |row| row.bytes().to_vec());
            true
        })?;
        let cells = |row| self.owned_key(TableRow::from_bytes(row));
        let is_candidate = is_in_order && first.len().max(last.len()) <= MAX_KEY;
        Ok(is_candidate.then(|| (number as u64, (cells(&first), cells(&last)))))
    }

    /// The candidates that a row of this row group falls into.
    fn find_touched(
        &self,
        candidates: &[Candidate],
        number: usize,
        limits: ReadLimits,
    ) -> Result<Vec<Finding>> {
        let mut is_touched = vec![false; candidates.len()];
        let in_file = (0..candidates.len()).filter(|&index| {
            self.is_declared_sorted
                && self.file_of(candidates[index].number) == self.file_of(number)
        });
        let neighbours = [
            (in_file.clone().rfind(|&index| candidates[index].number < number), Ordering::Greater),
            (in_file.clone().find(|&index| candidates[index].number > number), Ordering::Less),
        ];
        self.for_each_batch(number, limits, |batch| {
            for (_, row) in batch.rows() {
                let side = |candidate: &Candidate| self.side_of(candidate, number, self.key(row));
                for (neighbour, expected) in neighbours {
                    if let Some(index) = neighbour {
                        is_touched[index] |= side(&candidates[index]) != expected;
                    }
                }
                let mut index = candidates.partition_point(|candidate| side(candidate).is_gt());
                while candidates.get(index).is_some_and(|candidate| side(candidate).is_eq()) {
                    is_touched[index] = true;
                    index += 1;
                }
            }
            true
        })?;
        let touched = candidates.iter().zip(is_touched).filter(|(_, is_touched)| *is_touched);
        Ok(touched.map(|(candidate, _)| (candidate.number as u64, Default::default())).collect())
    }

    fn file_of(&self, number: usize) -> usize {
        address(&self.groups[number].source)
    }

    fn due_in(&self, source: &Arc<Source>) -> &[(u64, usize)] {
        self.due.get(&address(source)).map_or(&[], Vec::as_slice)
    }
}

/// It tells sources apart, even where one path is listed twice.
fn address(source: &Arc<Source>) -> usize {
    Arc::as_ptr(source).addr()
}

#[diagnostic::do_not_recommend]
impl InputFormat for &Survey {
    type Record<'a> = Finding;
    /// The row group, until it is read.
    type Reader = Option<(usize, ReadLimits)>;
    type Batch = Vec<Finding>;

    fn sources(&self) -> Result<Vec<Arc<Source>>> {
        self.table.sources()
    }

    fn splits(&self, source: &Arc<Source>, _: u64) -> Result<Vec<Split>> {
        Ok(self.due_in(source).iter().map(|&(_, number)| self.groups[number].split()).collect())
    }

    fn open(&self, split: &Split, limits: ReadLimits) -> Result<Self::Reader> {
        let due = self.due_in(&split.source);
        let (_, number) = due[due.partition_point(|&(start, _)| start < split.start)];
        Ok(Some((number, limits)))
    }

    fn fill(&self, reader: &mut Self::Reader, batch: &mut Vec<Finding>) -> Result<bool> {
        let Some((number, limits)) = reader.take() else { return Ok(false) };
        *batch = match &self.stage {
            Stage::Sample => self.find_sample(number, limits)?,
            Stage::Ends { sample } => Vec::from_iter(self.find_ends(sample, number, limits)?),
            Stage::Touches { candidates } => self.find_touched(candidates, number, limits)?,
        };
        Ok(true)
    }

    fn parse<'a>(
        &'a self,
        batch: &'a mut Vec<Finding>,
        mut visit: impl FnMut(u64, Result<Self::Record<'a>>) -> Result<()>,
    ) -> Result<()> {
        batch.drain(..).try_for_each(|finding| visit(0, Ok(finding)))
    }

    fn dependencies(&self) -> Vec<Arc<dyn Any + Send + Sync>> {
        self.table.dependencies()
    }
}
