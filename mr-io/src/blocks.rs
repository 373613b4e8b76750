//! Cuts a file's bytes into blocks by the data alone, and has several threads encode them.
//!
//! The thread that writes only decides where blocks end: it copies no large piece and looks at no
//! record. Each block is a rayon task, which any thread of the job can run.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex};

use crate::Result;
use crate::serial::untimed;
use crate::sync::lock;

/// Consecutive records of one file, encoded by one thread.
#[derive(Debug, Default)]
pub struct Piece {
    /// The records, as [`PieceFormat::encode`](crate::output::PieceFormat::encode) appended them.
    pub bytes: Vec<u8>,
    /// Where each record ends, for a writer that cuts between them. It is empty until
    /// [`Self::find_ends`] is called.
    pub ends: Vec<usize>,
}

impl Piece {
    /// Fills in [`Self::ends`], unless that was done. `length` measures the first record of some.
    #[inline]
    pub fn find_ends(&mut self, length: impl Fn(&[u8]) -> usize) {
        let mut end = self.ends.last().copied().unwrap_or(0);
        while end < self.bytes.len() {
            end += length(&self.bytes[end..]);
            self.ends.push(end);
        }
    }

    /// The first end of a record at or after `offset`.
    pub fn end_from(&self, offset: usize) -> Option<usize> {
        self.ends.get(self.ends.partition_point(|&end| end < offset)).copied()
    }

    /// Empties it, and keeps its buffers.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.ends.clear();
    }
}

impl From<&[u8]> for Piece {
    fn from(bytes: &[u8]) -> Self {
        Piece { bytes: bytes.to_vec(), ends: Vec::new() }
    }
}

/// Where a block ends.
#[derive(Clone, Copy, Debug)]
pub enum BlockSize {
    /// After exactly this many bytes.
    Bytes(usize),
    /// After the first record that brings it to this many bytes. Pieces must have their
    /// [`ends`](Piece::ends).
    Records(usize),
}

/// A longer record is held several times over while it is encoded, as no page can divide it.
pub const LONG_RECORD: usize = 1 << 20;

/// Whether a record of `len` bytes is kept out of a block of `size` that has `open` bytes so far,
/// since its copies would not fit beside them.
pub fn starts_block(size: usize, open: usize, len: usize) -> bool {
    const COPIES: usize = 4;
    len > LONG_RECORD && open > 0 && open + COPIES * len > size
}

/// Buffers of pieces that have been encoded.
type Spares = Arc<Mutex<Vec<Vec<u8>>>>;

/// The bytes of a piece, and where its buffer goes once no block needs them.
struct HeldPiece {
    bytes: Vec<u8>,
    spares: Option<Spares>,
}

impl Drop for HeldPiece {
    fn drop(&mut self) {
        if let Some(spares) = &self.spares {
            self.bytes.clear();
            lock(spares).push(std::mem::take(&mut self.bytes));
        }
    }
}

/// The bytes of one block, which lie in the pieces that they came in.
#[derive(Default)]
pub struct Block {
    parts: Vec<(Arc<HeldPiece>, Range<usize>)>,
    /// Small pieces, copied here so that their buffers are not held. They follow `parts`.
    tail: Vec<u8>,
    len: usize,
    /// Of the records that [`starts_block`] was asked about.
    longest: usize,
}

impl Block {
    /// Its bytes in order. With [`BlockSize::Records`], each part is whole records.
    pub fn parts(&self) -> impl Iterator<Item = &[u8]> + Clone {
        let parts = self.parts.iter().map(|(piece, range)| &piece.bytes[range.clone()]);
        parts.chain([&self.tail[..]]).filter(|part| !part.is_empty())
    }

    /// Gives `visit` its [parts](Self::parts), and frees each as soon as it can.
    pub fn try_for_each_part(self, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.parts.into_iter().try_for_each(|(piece, range)| visit(&piece.bytes[range]))?;
        visit(&self.tail)
    }

    /// Its bytes in one slice.
    pub fn bytes(&self) -> Cow<'_, [u8]> {
        match self.parts().collect::<Vec<_>>()[..] {
            [only] => only.into(),
            ref parts => parts.concat().into(),
        }
    }
}

type Encode<T> = Arc<dyn Fn(Block) -> Result<T> + Send + Sync>;

enum Task<T> {
    Waiting(Block, Encode<T>),
    Done(std::thread::Result<Result<T>>),
    Taken,
}

impl<T> Task<T> {
    fn run(&mut self) {
        *self = match std::mem::replace(self, Task::Taken) {
            // A panic in a rayon task would abort the process.
            Task::Waiting(block, encode) => {
                Task::Done(untimed(|| catch_unwind(AssertUnwindSafe(|| encode(block)))))
            }
            other => other,
        };
    }
}

/// Turns pieces into encoded blocks of type `T`, in order. The blocks do not depend on where the
/// pieces were cut, or on the number of threads.
pub struct BlockQueue<T> {
    size: BlockSize,
    encode: Encode<T>,
    open: Block,
    /// Each with the number of usual blocks that take as much memory.
    tasks: VecDeque<(Arc<Mutex<Task<T>>>, usize)>,
    threads: usize,
    counts_long_records: bool,
    spares: Option<Spares>,
}

impl<T: Send + 'static> BlockQueue<T> {
    /// Keeps up to `threads` busy. It holds that many blocks and two more, as pieces or encoded.
    pub fn new(
        size: BlockSize,
        threads: usize,
        encode: impl Fn(Block) -> Result<T> + Send + Sync + 'static,
    ) -> Self {
        let (encode, open, tasks) = (Arc::new(encode), Block::default(), VecDeque::new());
        BlockQueue { size, encode, open, tasks, threads, counts_long_records: false, spares: None }
    }

    /// Ends a block early where [`starts_block`] says so, and holds fewer blocks with long records.
    #[doc(hidden)]
    #[must_use]
    pub fn counting_long_records(self) -> Self {
        BlockQueue { counts_long_records: true, ..self }
    }

    fn size(&self) -> usize {
        let (BlockSize::Bytes(size) | BlockSize::Records(size)) = self.size;
        size
    }

    /// Where the first of the records in these `bytes` of a piece starts that needs a new block.
    fn early_end(&mut self, ends: &[usize], bytes: Range<usize>) -> Option<usize> {
        if !self.counts_long_records || bytes.len() <= LONG_RECORD {
            return None;
        }
        let mut start = bytes.start;
        for &end in ends.iter().filter(|&&end| bytes.start < end && end <= bytes.end) {
            if starts_block(self.size(), self.open.len + start - bytes.start, end - start) {
                return Some(start);
            } else if end - start > LONG_RECORD {
                self.open.longest = self.open.longest.max(end - start);
            }
            start = end;
        }
        None
    }

    /// Gives each piece the buffer of an earlier one, if the writer
    /// [keeps buffers](crate::output::TaskOutput::keeps_buffers).
    #[doc(hidden)]
    #[must_use]
    pub fn keeping_buffers(self, keeps_buffers: bool) -> Self {
        BlockQueue { spares: keeps_buffers.then(Spares::default), ..self }
    }

    fn hold(&self, piece: &mut Piece) -> Arc<HeldPiece> {
        let is_mostly_used = piece.bytes.len() >= piece.bytes.capacity() / 2;
        let spares = self.spares.clone().filter(|_| is_mostly_used);
        if spares.is_none() {
            piece.bytes.shrink_to_fit();
        }
        let spare = spares.as_ref().and_then(|spares| lock(spares).pop()).unwrap_or_default();
        Arc::new(HeldPiece { bytes: std::mem::replace(&mut piece.bytes, spare), spares })
    }

    /// Adds a piece, whose buffer it may keep, and gives `write` the blocks that are finished.
    pub fn push(
        &mut self,
        piece: &mut Piece,
        mut write: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        let (len, mut start) = (piece.bytes.len(), 0);
        let is_large = len >= (piece.bytes.capacity() / 8).max(4096);
        let kept = is_large.then(|| self.hold(piece));
        while start < len {
            let size = self.size();
            let wanted = start + (size - self.open.len).max(1);
            let end = match self.size {
                BlockSize::Bytes(_) => wanted.min(len),
                BlockSize::Records(_) => piece.end_from(wanted).unwrap_or(len),
            };
            let early_end = self.early_end(&piece.ends, start..end);
            let end = early_end.unwrap_or(end);
            let Block { parts, tail, .. } = &mut self.open;
            if let Some(bytes) = kept.as_ref().filter(|_| start < end) {
                if !tail.is_empty() {
                    let range = 0..tail.len();
                    parts.push((
                        Arc::new(HeldPiece { bytes: std::mem::take(tail), spares: None }),
                        range,
                    ));
                }
                parts.push((Arc::clone(bytes), start..end));
            } else if start < end {
                tail.extend_from_slice(&piece.bytes[start..end]);
            }
            self.open.len += end - start;
            start = end;
            if self.open.len >= size || early_end.is_some() {
                self.end_block(self.threads > 1);
                self.write_until(if self.threads > 1 { self.threads + 1 } else { 0 }, &mut write)?;
            }
        }
        Ok(())
    }

    /// Gives `write` all blocks that have ended. Returns the bytes of the open one.
    pub fn settle(&mut self, mut write: impl FnMut(T) -> Result<()>) -> Result<usize> {
        self.write_until(0, &mut write).map(|()| self.open.len)
    }

    /// Ends the last block, and gives `write` all that are left.
    pub fn finish(&mut self, mut write: impl FnMut(T) -> Result<()>) -> Result<()> {
        if self.open.len > 0 {
            self.end_block(false);
        }
        self.write_until(0, &mut write)
    }

    fn end_block(&mut self, share: bool) {
        let weight = 1 + 2 * self.open.longest / self.size().max(LONG_RECORD);
        let task = Task::Waiting(std::mem::take(&mut self.open), Arc::clone(&self.encode));
        let task = Arc::new(Mutex::new(task));
        if share {
            // Weak, so that a file which was given up leaves no work behind.
            let task = Arc::downgrade(&task);
            rayon_core::spawn_fifo(move || task.upgrade().iter().for_each(|task| lock(task).run()));
        }
        self.tasks.push_back((task, weight));
    }

    /// Writes the blocks that are finished, and more until those that remain weigh only `left`.
    fn write_until(&mut self, left: usize, write: &mut impl FnMut(T) -> Result<()>) -> Result<()> {
        while let Some((first, _)) = self.tasks.front() {
            let is_done = || first.try_lock().is_ok_and(|task| matches!(*task, Task::Done(_)));
            if self.tasks.iter().map(|(_, weight)| weight).sum::<usize>() <= left && !is_done() {
                break;
            }
            // While another thread has the first block, this one takes later ones.
            for (task, _) in self.tasks.iter().take_while(|_| !is_done()) {
                _ = task.try_lock().map(|mut task| task.run());
            }
            let mut task = lock(first);
            task.run();
            let Task::Done(encoded) = std::mem::replace(&mut *task, Task::Taken) else {
                unreachable!("a block is taken once")
            };
            drop(task);
            self.tasks.pop_front();
            write(encoded.unwrap_or_else(|panic| resume_unwind(panic))?)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The lengths of the blocks of 300 records of 100 bytes, which come `at_once` to a piece.
    fn lengths(size: BlockSize, threads: usize, at_once: &[usize]) -> Vec<usize> {
        let all: Vec<u8> = (0..30_000).map(|byte| (byte % 251) as u8).collect();
        let mut queue = BlockQueue::new(size, threads, |block| Ok(block.bytes().into_owned()));
        let (mut blocks, mut rest) = (Vec::new(), &all[..]);
        let mut write = |block| {
            blocks.push(block);
            Ok(())
        };
        for count in at_once.iter().cycle() {
            let Some(bytes) = rest.split_off(..count * 100) else { break };
            let mut piece = Piece::from(bytes);
            piece.find_ends(|_| 100);
            queue.push(&mut piece, &mut write).unwrap();
        }
        queue.finish(write).unwrap();
        assert_eq!(blocks.concat(), all);
        blocks.iter().map(Vec::len).collect()
    }

    #[test]
    fn blocks_depend_on_the_data_alone() {
        for (threads, at_once) in [(1, &[300][..]), (2, &[1]), (8, &[3, 0, 47]), (3, &[150])] {
            assert_eq!(lengths(BlockSize::Bytes(6000), threads, at_once), [6000; 5]);
            assert_eq!(lengths(BlockSize::Bytes(150), threads, at_once), [150; 200]);
            assert_eq!(lengths(BlockSize::Records(0), threads, at_once), [100; 300]);
            let by_records = lengths(BlockSize::Records(9001), threads, at_once);
            assert_eq!(by_records, [9100, 9100, 9100, 2700]);
        }
    }

    #[test]
    fn a_long_record_starts_a_block_that_has_room_for_its_copies() {
        const MIB: usize = 1 << 20;
        let records = [1, 3, 3, 1, 3, 9, 1, 1, 2].map(|mib| mib * MIB);
        for at_once in 1..=records.len() {
            let length = |block: Block| Ok(block.bytes().len() / MIB);
            let mut queue =
                BlockQueue::new(BlockSize::Records(16 * MIB), 2, length).counting_long_records();
            let mut blocks = Vec::new();
            let mut write = |block| {
                blocks.push(block);
                Ok(())
            };
            for records in records.chunks(at_once) {
                let mut piece = Piece::default();
                for len in records {
                    piece.bytes.resize(piece.bytes.len() + len, 0);
                    piece.ends.push(piece.bytes.len());
                }
                queue.push(&mut piece, &mut write).unwrap();
            }
            queue.finish(write).unwrap();
            assert_eq!(blocks, [8, 3, 11, 2]);
        }
    }

    #[test]
    fn a_panic_reaches_the_thread_that_writes() {
        let result = catch_unwind(|| {
            let mut queue = BlockQueue::<()>::new(BlockSize::Bytes(1), 4, |_| panic!("no"));
            queue.push(&mut Piece::from(&b"abc"[..]), Ok).and_then(|()| queue.finish(Ok))
        });
        assert!(result.is_err());
    }
}
