//! Cuts one memory budget into the sizes of all buffers.
//!
//! While mapping, each thread has an equal share, in sixteenths:
//!
//! | 10 | emitted records, and the combiner's table if there is one |
//! | 4  | the largest record, once as read and once as encoded      |
//! | 1  | named outputs and rejects                                 |
//! | 1  | the batch being read, and the sort of one range           |
//!
//! Decompressors' windows come out of the first part. While reducing, the first two parts hold the records, or the ranges being merged.

use mr_io::codec::{MAX_WINDOW, MIN_WINDOW};
use mr_io::input::ReadLimits;
use mr_io::{Error, ErrorKind, Result};

use crate::os;

/// The smallest memory budget, and the least that each thread is given: 16 MiB.
pub const MIN_MEMORY: u64 = 16 << 20;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const HUGE_PAGE: usize = 2 * MIB;

#[derive(Clone, Debug)]
pub(crate) struct Budget {
    pub memory: usize,
    pub threads: usize,
    /// Divides every buffer, so that a small input takes the paths of a large one.
    pub shrink: usize,
    pub combiner: CombinerUse,
    /// What each thread gives up for decompressors.
    pub windows: usize,
}

/// How mappers use their combiner. Only the checker restricts it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CombinerUse {
    Freely,
    Never,
    /// The table is emptied after this many records.
    Every(usize),
}

impl Budget {
    /// `held` bytes of `memory` are taken already, by side tables and stored datasets.
    pub fn new(memory: u64, held: u64, threads: usize, shrink: usize) -> Result<Self> {
        let refuse = |message: String| Err(Error::new(ErrorKind::Config, message));
        if memory < MIN_MEMORY {
            return refuse(format!(
                "a memory budget of {memory} bytes is too small; the minimum is 16 MiB (16M)"
            ));
        }
        if held > memory - MIN_MEMORY / 2 {
            return refuse(format!(
                "side tables and the list of input files take {held} of the budget's {memory} \
                 bytes; raise it (--memory, Job::memory)"
            ));
        }
        // A little counts as fixed cost, which leaves the limits at round numbers.
        let free = if held < MIB as u64 { memory } else { memory - held };
        let shares = ((free + MIN_MEMORY / 2) / MIN_MEMORY).min(memory / MIN_MEMORY);
        let memory = usize::try_from(free).unwrap_or(usize::MAX / 2);
        // Each thread has an input open. Spills, outputs and the user's code get the rest.
        let descriptors = os::open_file_limit().map_or(u64::MAX, |limit| (limit / 4).max(1));
        Ok(Budget {
            memory,
            threads: threads.min(shares.min(descriptors) as usize),
            shrink,
            combiner: CombinerUse::Freely,
            windows: 0,
        })
    }

    /// Makes room to decompress `files` at once. The first window counts as fixed cost.
    pub fn with_decoders(mut self, files: usize) -> Self {
        let least_share = MIN_MEMORY as usize + MIN_WINDOW;
        if files > 2 {
            self.threads = self.threads.min((self.memory + 2 * MIN_WINDOW) / least_share).max(1);
        }
        let window = self.read_limits().max_record.clamp(MIN_WINDOW, MAX_WINDOW);
        self.windows = files.min(self.threads).saturating_sub(1) * window / self.threads;
        self
    }

    fn share(&self) -> usize {
        self.memory / self.threads
    }

    fn scaled(&self, size: usize) -> usize {
        (size / self.shrink).max(64)
    }

    pub fn read_limits(&self) -> ReadLimits {
        let max_record = (self.share() / 8).min(self.memory / 16).min(1 << 30);
        // A batch stays in the L2 cache between the read and the mapper.
        ReadLimits { batch_size: self.scaled(256 * KIB), max_record }
    }

    /// Refuses an encoded record past the limit. Its lengths and terminators come on top.
    pub fn check_emitted(&self, len: usize) -> Result<()> {
        self.read_limits().check_record(len.saturating_sub(32) as u64)
    }

    /// What one thread may hold before it spills.
    pub fn load(&self) -> usize {
        self.scaled(self.share() / 16 * 10 - self.windows)
    }

    pub fn side_load(&self) -> usize {
        self.scaled(self.share() / 16)
    }

    /// The part of [`Self::load`] that a combiner's table takes.
    pub fn combiner_table(&self) -> usize {
        self.load() / 2
    }

    /// A load of this size is held in chunks of the returned size, one of them a spare.
    pub fn chunk_size(&self, load: usize) -> usize {
        match load / 16 {
            size if size < HUGE_PAGE => size.max(128),
            size => self.scaled((size / HUGE_PAGE).min(2) * HUGE_PAGE).max(128),
        }
    }

    /// Records are encoded into a buffer that stays in the L1 cache.
    pub fn staging_size(&self) -> usize {
        self.scaled(16 * KIB)
    }

    /// The records of a key range and their sort entries fit the L2 cache.
    pub fn range_cost(&self) -> usize {
        self.scaled((self.share() / 64).min(512 * KIB)).max(256)
    }

    /// A spill is read in blocks: small ones let more runs be merged at once, large ones seek less.
    pub fn block_cost(&self) -> usize {
        self.scaled((self.share() / 4096).clamp(32 * KIB, 256 * KIB)).max(128)
    }

    /// Hides the cost of a system call, and stays in the L2 cache.
    pub fn write_size(&self) -> usize {
        self.scaled(256 * KIB)
    }

    /// Output that waits for its turn to be written: as a rule, and behind a long unit.
    pub fn waiting_output(&self) -> (usize, usize) {
        let at_most = |each| self.scaled((self.memory / 16).min(self.threads.saturating_mul(each)));
        (at_most(4 * MIB), at_most(32 * MIB))
    }

    /// What a stored dataset may keep out of a file.
    pub fn dataset(&self) -> usize {
        self.scaled(self.memory / 16)
    }

    /// Fewer threads reduce when records are large: each holds a few of them at once.
    pub fn reduce_threads(&self, largest_record: usize) -> usize {
        (self.memory / 4 / (4 * largest_record).max(1)).clamp(1, self.threads)
    }

    /// The most that one merged range may cost, for a shuffle whose threads each held `load`. A
    /// thread has the range it reads, the one where its group began, and one sorted ahead.
    pub fn merged_range_cost(&self, load: usize) -> usize {
        load / 4
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gibibyte_on_two_threads_takes_records_of_64_mebibytes() {
        assert_eq!(Budget::new(1 << 30, 0, 2, 1).unwrap().read_limits().max_record, 64 * MIB);
    }

    #[test]
    fn loads_and_windows_fit_their_part_of_any_budget() {
        for memory in (16..300).map(|mebibytes| mebibytes * MIB) {
            for (held, files) in [(0, 2), (0, 3), (0, 100), (memory / 2, 2), (memory / 2, 100)] {
                let budget = Budget::new(memory as u64, held as u64, 64, 1).unwrap();
                let budget = budget.with_decoders(files);
                let windows = (files.min(budget.threads) - 1) * MIN_WINDOW;
                assert!(budget.threads * budget.load() + windows <= memory / 16 * 10 + 64);
                assert!(budget.load() >= 3 * MIB, "{budget:?}");
            }
        }
    }
}
