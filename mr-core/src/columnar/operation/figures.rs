//! What a report says of an operation.

use std::cmp::Reverse;

use mr_io::Result;

use crate::columnar::groups::{GroupSizes, groups, unmarked};
use crate::columnar::merge::Window;
use crate::columnar::table_key::TableKey;
use crate::columnar::vector::Workspace;
use crate::runtime::{GroupSize, Report};

#[derive(Default)]
pub(super) struct Figures {
    rows_read: usize,
    pub skipped_lines: u64,
    /// `None` if they were not counted, so that each row written stands for one.
    groups: Option<usize>,
    largest_groups: Vec<GroupSize>,
    /// The rows that earlier windows had of the group that is open, but for those that are held.
    open_rows: usize,
}

impl Figures {
    pub fn new(rows_read: usize) -> Self {
        Figures { rows_read, ..Figures::default() }
    }

    /// Counts the groups of the next window.
    pub fn add(&mut self, workspace: &Workspace, key: &TableKey, window: &Window) -> Result<()> {
        let (whole, open) = window.sorted.split_at(window.open_from);
        let count = self.groups.get_or_insert(0);
        if let Some(first) = groups(whole).next() {
            let later = GroupSizes::measure(workspace, &whole[first.len()..])?;
            *count += 1 + later.count;
            let first = (std::mem::take(&mut self.open_rows) + first.len(), unmarked(first[0]));
            let arrays = window.batch.get(&key.numbers);
            let describe = |(records, row): (usize, u32)| GroupSize {
                key: key.show(&arrays, row as usize),
                records: records as u64,
            };
            self.largest_groups.extend([first].into_iter().chain(later.largest).map(describe));
            self.largest_groups.sort_by_key(|group| Reverse(group.records));
            self.largest_groups.truncate(Report::LARGEST_GROUPS);
        }
        let held = open.partition_point(|&row| (unmarked(row) as usize) < window.held_rows);
        self.open_rows += open.len() - held;
        Ok(())
    }

    pub fn report(self, rows_written: usize, report: &mut Report) {
        let (counters, rows_read) = (&mut report.counters, self.rows_read as u64);
        (counters.map_input_records, counters.map_output_records) = (rows_read, rows_read);
        (counters.reduce_input_records, counters.skipped_lines) = (rows_read, self.skipped_lines);
        counters.reduce_input_groups = self.groups.unwrap_or(rows_written) as u64;
        counters.reduce_output_records = rows_written as u64;
        (report.partition_records, report.largest_groups) = (vec![rows_read], self.largest_groups);
    }
}
