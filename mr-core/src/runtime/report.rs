//! What a finished job tells about itself.

use std::collections::BTreeMap;
use std::time::Duration;

use mr_io::{Error, ErrorKind, Result};

use super::Phase;

/// What a user counter takes beside its name: its place in a map, its total, and the allocator's share.
pub(super) const COUNTER_OVERHEAD: usize = 64;

/// The figures of a finished job.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// The job's name.
    pub name: String,
    /// Counts of records and bytes.
    pub counters: Counters,
    /// What user code counted with [`Emitter::count`](crate::Emitter::count).
    pub user_counters: BTreeMap<String, u64>,
    /// The time that each phase took.
    pub phases: Vec<(Phase, Duration)>,
    /// The threads that the job could use.
    pub threads: usize,
    /// The memory budget in bytes, less what side tables and open streams held.
    pub memory: u64,
    /// The most bytes that the process has had resident so far, where the system tells.
    pub peak_memory: Option<u64>,
    /// The processor time that the whole process used while the job ran. Unix only.
    pub processor_time: Duration,
    /// The job's work that only one thread could do, apart from reading and writing files. The
    /// smaller a part of `processor_time` it is, the more cores the job can use.
    pub serial_time: Duration,
    /// The records that each reducer received.
    pub partition_records: Vec<u64>,
    /// The few largest groups, largest first.
    pub largest_groups: Vec<GroupSize>,
    /// The reports of the jobs whose [`Dataset`](crate::Dataset)s led to this one, oldest first.
    pub earlier_stages: Vec<Report>,
    /// Whether the stage's output and figures are an earlier run's, from a [checkpoint](crate::Job::checkpoint).
    pub is_reused: bool,
    pub(crate) inputs: BTreeMap<usize, InputTally>,
    pub(crate) user_counter_memory: usize,
}

/// What became of the records of one input.
#[derive(Clone, Debug, Default, crate::Writable)]
#[mr(crate = crate)]
pub(crate) struct InputTally {
    pub accepted: u64,
    /// The task of the first bad record, its offset, and its place and cause.
    pub first_reject: Option<(usize, u64, String)>,
}

/// One group of a [`Report`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct GroupSize {
    /// Its first key, shortened if long.
    pub key: String,
    /// Its records, after any combining in the mappers.
    pub records: u64,
}

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// The built-in counters, under Hadoop's names where it has them.
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Counters {
            $($(#[$doc])* pub $name: u64,)*
        }

        impl Counters {
            /// Each counter's name and value.
            pub fn iter(&self) -> impl Iterator<Item = (&'static str, u64)> + use<> {
                [$((stringify!($name), self.$name)),*].into_iter()
            }

            /// From values in the order of [`Self::iter`].
            pub(crate) fn from_values(mut values: impl Iterator<Item = u64>) -> Self {
                Counters { $($name: values.next().unwrap_or(0),)* }
            }

            pub(crate) fn add(&mut self, other: &Counters) {
                let merge_passes = self.merge_passes.max(other.merge_passes);
                $(self.$name += other.$name;)*
                self.merge_passes = merge_passes;
            }
        }
    };
}

counters! {
    /// Map tasks.
    map_tasks,
    /// The size of the input as stored; a pipe counts as 0.
    bytes_read,
    /// Records read, rejected ones included.
    map_input_records,
    /// Bad records set aside in `_rejects`.
    rejected_records,
    /// Lines that were skipped above headers: titles, comments and blank rows.
    skipped_lines,
    /// Records that mappers emitted.
    map_output_records,
    /// Records given to the mappers' combiner.
    combine_input_records,
    /// Records that it passed on, which varies with threads and memory.
    combine_output_records,
    /// The size of the records that were sorted, those of named outputs and rejects included.
    shuffled_bytes,
    /// Sorted runs written to disk, by mappers and by merges.
    spills,
    /// Records in those runs.
    spilled_records,
    /// The bytes of those runs on disk, where they are compressed if that gains much.
    spilled_bytes,
    /// How often a record was merged from disk, at most: 0 with no spills, and as a rule 1.
    merge_passes,
    /// Calls of the reducer.
    reduce_input_groups,
    /// Records in those groups.
    reduce_input_records,
    /// Records that reducers emitted.
    reduce_output_records,
    /// Records emitted to named outputs.
    named_output_records,
    /// Rows of Parquet whose row groups were copied as they are. They count as read and as written.
    copied_records,
    /// The size of the output.
    bytes_written,
}

impl Counters {
    pub(crate) fn add_copied(&mut self, records: u64) {
        self.copied_records += records;
        self.map_input_records += records;
        self.reduce_output_records += records;
    }
}

impl Report {
    pub(crate) const LARGEST_GROUPS: usize = 5;

    pub(crate) fn new(name: &str, threads: usize, memory: u64) -> Self {
        Report { name: name.to_owned(), threads, memory, ..Report::default() }
    }

    pub(crate) fn count(&mut self, name: String, amount: u64) {
        let total = self.user_counters.entry(name).or_insert_with_key(|name| {
            self.user_counter_memory += name.len() + COUNTER_OVERHEAD;
            0
        });
        *total = total.saturating_add(amount);
    }

    pub(crate) fn tally(&mut self, input: usize, more: InputTally) {
        let tally = self.inputs.entry(input).or_default();
        tally.accepted += more.accepted;
        tally.first_reject = tally.first_reject.take().into_iter().chain(more.first_reject).min();
    }

    /// Fails if all records of some input were bad, which means that it was read in the wrong way.
    pub(crate) fn require_accepted_records(&self) -> Result<()> {
        let mut unread = self.inputs.values().filter(|input| input.accepted == 0);
        let Some((_, _, first)) = unread.find_map(|input| input.first_reject.as_ref()) else {
            return Ok(());
        };
        let message = format!("every record of an input is bad, starting with {first}");
        Err(Error::new(ErrorKind::BadRecord, message))
    }

    /// The total of a user counter, which is 0 if nothing counted it.
    pub fn counter(&self, name: &str) -> u64 {
        self.user_counters.get(name).copied().unwrap_or(0)
    }

    /// The time of all phases.
    pub fn elapsed(&self) -> Duration {
        self.phases.iter().map(|(_, time)| *time).sum()
    }
}
