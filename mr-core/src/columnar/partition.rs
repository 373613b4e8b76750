//! Distributes words into buckets by some of their bits, on all threads, and keeps their order.

use std::ops::Range;

use mr_io::Result;

use super::vector::{BLOCK, Workspace};

/// With more buckets, the lines that are being filled would not stay in the cache.
pub(super) const MAX_DIGIT_BITS: u32 = 10;
const BUCKETS: usize = 1 << MAX_DIGIT_BITS;
/// Words are made so many at a time, which stay in the L1 cache.
pub(super) const STEP: usize = 1024;

/// Moves the words that `make` gives for each range into `out`, as `store` changes them, in order of
/// the [`MAX_DIGIT_BITS`] from `shift` up. Returns the size of each bucket.
///
/// Each word is made twice, which takes less time than keeping it would.
pub(super) fn partition<T: Send>(
    workspace: &Workspace,
    make: impl Fn(Range<usize>, &mut [u64]) + Sync,
    shift: u32,
    store: impl Fn(u64) -> T + Sync,
    mut out: &mut [T],
) -> Result<Vec<usize>> {
    let len = out.len();
    let share = len.div_ceil(8 * workspace.threads()).max(BLOCK);
    let shares = || (0..len).step_by(share).map(|start| start..len.min(start + share));
    let _cursors = workspace.reserve(shares().len() * BUCKETS * 3 * size_of::<usize>())?;
    let digit = |word: u64| (word >> shift) as usize % BUCKETS;
    let for_each_step = |share: Range<usize>, visit: &mut dyn FnMut(&[u64], Option<usize>)| {
        let mut words = [0; STEP];
        for start in share.clone().step_by(STEP) {
            let words = &mut words[..STEP.min(share.end - start)];
            make(start..start + words.len(), words);
            // Rows that are in order already mostly share a bucket, whose cursor would be slow.
            let first = words[0];
            let is_alike = digit(first) == digit(words[words.len() - 1])
                && digit(words.iter().fold(0, |varying, word| varying | word ^ first)) == 0;
            visit(words, is_alike.then_some(digit(first)));
        }
    };

    let counts = workspace.map(shares(), |share| {
        // Two counts in turn, so that neighbours in one bucket wait less for each other.
        let mut counts = [[0_u32; 2]; BUCKETS];
        for_each_step(share, &mut |words, only| match only {
            Some(bucket) => counts[bucket][0] += words.len() as u32,
            None => {
                let (pairs, last) = words.as_chunks();
                for &[even, odd] in pairs {
                    counts[digit(even)][0] += 1;
                    counts[digit(odd)][1] += 1;
                }
                last.iter().for_each(|&word| counts[digit(word)][0] += 1);
            }
        });
        Ok(counts.map(|[even, odd]| even + odd))
    })?;

    let mut sizes = vec![0; BUCKETS];
    let mut cursors: Vec<Vec<_>> = counts.iter().map(|_| Vec::with_capacity(BUCKETS)).collect();
    for (bucket, size) in sizes.iter_mut().enumerate() {
        for (cursors, counts) in cursors.iter_mut().zip(&counts) {
            let count = counts[bucket] as usize;
            cursors.push(out.split_off_mut(..count).expect("they were counted").iter_mut());
            *size += count;
        }
    }

    workspace.for_each(shares().zip(cursors), |(share, mut cursors)| {
        let cursors = &mut cursors[..BUCKETS];
        for_each_step(share, &mut |words, only| match only {
            Some(bucket) => {
                let slots = std::mem::take(&mut cursors[bucket]).into_slice();
                let (own, rest) = slots.split_at_mut(words.len());
                own.iter_mut().zip(words).for_each(|(slot, &word)| *slot = store(word));
                cursors[bucket] = rest.iter_mut();
            }
            None => {
                for &word in words {
                    *cursors[digit(word)].next().expect("they were counted") = store(word);
                }
            }
        });
        Ok(())
    })?;
    Ok(sizes)
}
