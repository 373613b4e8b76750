//! The sizes of partitions and of the largest groups.

use std::cmp::Reverse;

use crate::runtime::{GroupSize, Report};

/// One thread's figures for the report.
#[derive(Default)]
pub(super) struct Tally {
    partitions: Vec<(usize, u64)>,
    /// The largest groups: their size, rank and key.
    largest: Vec<(Reverse<u64>, u64, String)>,
    /// A group must be larger than this to be among them.
    pub threshold: u64,
}

impl Tally {
    #[cold]
    pub fn add_large(&mut self, records: u64, rank: u64, key: String) {
        self.largest.push((Reverse(records), rank, key));
        self.keep_largest();
    }

    pub fn add_records(&mut self, partition: usize, records: u64) {
        match self.partitions.last_mut() {
            Some((last, total)) if *last == partition => *total += records,
            _ => self.partitions.push((partition, records)),
        }
    }

    pub fn append(&mut self, mut other: Tally) {
        self.partitions.append(&mut other.partitions);
        self.largest.append(&mut other.largest);
        self.keep_largest();
    }

    pub fn report(self, report: &mut Report, reducers: usize) {
        report.partition_records = vec![0; reducers];
        for (partition, records) in self.partitions {
            report.partition_records[partition] += records;
        }
        let sized = |(Reverse(records), _, key)| GroupSize { key, records };
        report.largest_groups = self.largest.into_iter().map(sized).collect();
    }

    fn keep_largest(&mut self) {
        self.largest.sort();
        self.largest.truncate(Report::LARGEST_GROUPS);
        self.threshold = self.largest.get(Report::LARGEST_GROUPS - 1).map_or(0, |group| group.0.0);
    }
}
