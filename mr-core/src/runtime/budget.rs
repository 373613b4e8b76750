//! The sizes of a job's buffers. How many of them there can be is up to the pool.

use mr_io::Result;
use mr_io::input::ReadLimits;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;

#[derive(Clone, Debug)]
pub(crate) struct Budget {
    /// The pool's size, less what side tables, open streams and the list of files hold.
    pub memory: usize,
    pub threads: usize,
    /// A sixteenth of the pool.
    pub max_record: usize,
    /// Divides every buffer, so that a small input takes the paths of a large one.
    pub shrink: usize,
    pub combiner: CombinerUse,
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
    pub fn scaled(&self, size: usize) -> usize {
        (size / self.shrink).max(64)
    }

    pub fn read_limits(&self) -> ReadLimits {
        // A batch stays in the L2 cache between the read and the mapper.
        ReadLimits { batch_size: self.scaled(256 * KIB), max_record: self.max_record }
    }

    /// Refuses an encoded record past the limit. Its lengths and terminators come on top.
    pub fn check_emitted(&self, len: usize) -> Result<()> {
        let limits = ReadLimits { batch_size: usize::MAX, max_record: self.max_record };
        limits.check_record(len.saturating_sub(32) as u64)
    }

    /// What all threads need whatever the data: a batch, the sort of a range, and a spare chunk
    /// to reorder into. While they reduce, waiting output takes the place of that chunk.
    pub fn working_memory(&self) -> usize {
        self.threads * 5 * MIB / 2 + (self.threads * self.chunk_size()).max(self.waiting_output().1)
    }

    /// Emitted records are held in chunks of this size, which are whole huge pages if they can be.
    pub fn chunk_size(&self) -> usize {
        let size = match self.memory / self.threads {
            share if share >= 128 * MIB => 4 * MIB,
            share if share >= 14 * MIB => 2 * MIB,
            _ => MIB,
        };
        self.scaled(size).max(128)
    }

    /// What the combiner's tables may take together. The rest keeps the runs long.
    pub fn combiner_tables(&self) -> usize {
        self.scaled(self.memory / 16 * 5)
    }

    /// Records are encoded into a buffer that stays in the L1 cache.
    pub fn staging_size(&self) -> usize {
        self.scaled(16 * KIB)
    }

    /// The records of a key range and their sort entries fit the L2 cache.
    pub fn range_cost(&self) -> usize {
        self.scaled(512 * KIB).max(256)
    }

    /// A run is read in blocks: small ones let more runs be merged at once, large ones seek less.
    pub fn block_cost(&self) -> usize {
        self.scaled((self.memory / self.threads / 2048).clamp(16 * KIB, 128 * KIB)).max(128)
    }

    /// Hides the cost of a system call, and stays in the L2 cache.
    pub fn write_size(&self) -> usize {
        self.scaled(256 * KIB)
    }

    /// Output that waits for its turn to be written: as a rule, and behind a long morsel.
    pub fn waiting_output(&self) -> (usize, usize) {
        let at_most = |bytes: usize| self.scaled(bytes.min(self.memory / 16));
        (at_most(8 * MIB), at_most(self.threads.saturating_mul(32 * MIB)))
    }
}
