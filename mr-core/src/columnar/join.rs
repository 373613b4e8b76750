//! Pairs the rows of a join, from the key columns alone.
//!
//! The keys of both sides are sorted as one table, the right's rows first. So each group starts with
//! its right rows in their order, and goes on with its left rows in theirs.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use mr_io::Result;
use mr_table::output::JoinKind;

use super::array::{Array, NO_ROW, Selection};
use super::groups::{group_blocks, groups, starts_group, unmarked};
use super::key::{Key, Rows, ShortKey};
use super::partition::STEP;
use super::sort::{MAX_ROWS, bits_for, sort};
use super::vector::{BLOCK, Workspace, blocks, declined, split_by};

/// The left row and the right row of each joined row.
pub(super) struct Pairs {
    pub left: Selection,
    pub right: Selection,
}

pub(super) struct Matches<'m> {
    pub workspace: &'m Workspace<'m>,
    pub kind: JoinKind,
    /// The key columns, and their sorted rows.
    pub keys: &'m [&'m Array],
    pub sorted: &'m [u32],
    pub right_rows: u32,
}

/// Takes a left row with some of the sorted rows, each of which makes a pair. [`NO_ROW`] is no row.
trait Visit {
    fn pairs(&mut self, left: u32, rights: &[u32]);
}

struct Count(usize);

impl Visit for Count {
    #[inline(always)]
    fn pairs(&mut self, _: u32, rights: &[u32]) {
        self.0 += rights.len();
    }
}

struct Fill<'f> {
    lefts: &'f mut [u32],
    rights: &'f mut [u32],
    next: usize,
}

impl Visit for Fill<'_> {
    #[inline(always)]
    fn pairs(&mut self, left: u32, rights: &[u32]) {
        for &right in rights {
            self.lefts[self.next] = left;
            self.rights[self.next] = if right == NO_ROW { NO_ROW } else { unmarked(right) };
            self.next += 1;
        }
    }
}

/// The joined rows in some order, a range of something at a time.
trait Walk: Sync {
    fn walk(&self, range: Range<usize>, visit: &mut impl Visit);
}

/// In the left's order, then in the right's. Right rows with no match follow, in their order.
pub(super) fn pairs_in_input_order(
    workspace: &Workspace,
    kind: JoinKind,
    keys: &[&Array],
    key: &Key,
    right_rows: usize,
) -> Result<Pairs> {
    let len = keys[0].len();
    let short = key.short().filter(|key| key.bits() <= bits_for(len) && kind != JoinKind::Full);
    let sorted = &sort(workspace, key, if short.is_some() { right_rows } else { len })?;
    let matches = Matches { workspace, kind, keys, sorted, right_rows: right_rows as u32 };
    short.map_or_else(|| matches.by_sort(), |key| matches.by_address(&key, len))
}

impl Matches<'_> {
    /// By key, then in the left's order, then in the right's. More left rows are yet to come of the
    /// group that starts at `open_from`.
    pub fn in_key_order(&self, open_from: usize) -> Result<Pairs> {
        self.collect(
            &ByKey { matches: self, open_from },
            group_blocks(self.workspace, self.sorted)?,
        )
    }

    /// For keys that have few possible values. Only the right's rows are sorted, and each value has
    /// a slot that tells where its group starts.
    fn by_address(&self, key: &ShortKey, len: usize) -> Result<Pairs> {
        let (workspace, right_rows) = (self.workspace, self.right_rows as usize);
        let mut slots = workspace.filled(1 << key.bits(), NO_ROW)?;
        let slots = slots.atomics();
        workspace.for_each(self.sorted.chunks(BLOCK).enumerate(), |(block, sorted)| {
            let (mut rows, mut words) = ([0; STEP], [0; STEP]);
            for (marked, first) in sorted.chunks(STEP).zip((block * BLOCK..).step_by(STEP)) {
                let (rows, words) = (&mut rows[..marked.len()], &mut words[..marked.len()]);
                rows.iter_mut().zip(marked).for_each(|(row, &marked)| *row = unmarked(marked));
                key.fill(&Rows::List(rows), words);
                for ((&row, &word), start) in marked.iter().zip(&*words).zip(first as u32..) {
                    if starts_group(row) && !self.has_null(row) {
                        slots[word as usize].store(start, Relaxed);
                    }
                }
            }
            Ok(())
        })?;
        let lefts = blocks(len - right_rows).map(|it| right_rows + it.start..right_rows + it.end);
        self.collect(&ByAddress { matches: self, key, slots }, lefts.collect())
    }

    /// Finds each row's group among the sorted rows of both sides.
    fn by_sort(&self) -> Result<Pairs> {
        let (len, right_rows) = (self.sorted.len(), self.right_rows as usize);
        let mut found = self.workspace.filled(len, NO_ROW)?;
        let found = found.atomics();
        self.workspace.for_each(group_blocks(self.workspace, self.sorted)?, |block| {
            let mut start = block.start as u32;
            for group in groups(&self.sorted[block]) {
                let (rights, lefts) = self.sides(group);
                if self.match_each_other(rights, lefts) {
                    let noted = if self.kind == JoinKind::Full { group } else { lefts };
                    noted
                        .iter()
                        .for_each(|&row| found[unmarked(row) as usize].store(start, Relaxed));
                }
                start += group.len() as u32;
            }
            Ok(())
        })?;
        let lefts =
            blocks(len - right_rows).map(|block| right_rows + block.start..right_rows + block.end);
        let rights = blocks(if self.kind == JoinKind::Full { right_rows } else { 0 });
        self.collect(&ByRow { matches: self, found }, lefts.chain(rights).collect())
    }

    /// The right rows of a group, and its left rows.
    #[inline(always)]
    fn sides<'g>(&self, group: &'g [u32]) -> (&'g [u32], &'g [u32]) {
        group.split_at(group.iter().take_while(|&&row| unmarked(row) < self.right_rows).count())
    }

    /// A key with a null matches nothing.
    #[inline(always)]
    fn match_each_other(&self, rights: &[u32], lefts: &[u32]) -> bool {
        !rights.is_empty() && lefts.first().is_some_and(|&left| !self.has_null(left))
    }

    #[inline(always)]
    fn has_null(&self, row: u32) -> bool {
        self.keys.iter().any(|key| key.is_null(unmarked(row) as usize))
    }

    /// The right rows of the group that starts at `start`, as far as they matter. [`NO_ROW`] has none.
    #[inline(always)]
    fn rights_from(&self, start: u32) -> &[u32] {
        let Some(rows) = self.sorted.get(start as usize..) else { return &[] };
        // One match tells as much as all, unless they are written.
        let later = if self.kind.is_left_only() { &[] } else { &rows[1..] };
        // A row that starts a group is marked, and so greater than any.
        let goes_on = |&&row: &&u32| row < self.right_rows;
        &rows[..1 + later.iter().take_while(goes_on).count()]
    }

    /// Gives the pairs that the kind of join wants of one left row, which matches `rights`.
    #[inline(always)]
    fn visit_left(&self, row: u32, rights: &[u32], visit: &mut impl Visit) {
        let left = unmarked(row) - self.right_rows;
        match (self.kind, rights.is_empty()) {
            (JoinKind::Inner | JoinKind::Left | JoinKind::Full, false) => visit.pairs(left, rights),
            (JoinKind::Left | JoinKind::Full | JoinKind::Anti, true) | (JoinKind::Semi, false) => {
                visit.pairs(left, &[NO_ROW])
            }
            (JoinKind::Inner | JoinKind::Semi, true) | (JoinKind::Anti, false) => {}
        }
    }

    fn collect(&self, walk: &impl Walk, ranges: Vec<Range<usize>>) -> Result<Pairs> {
        let workspace = self.workspace;
        let counts = workspace.map(&ranges, |range| {
            let mut count = Count(0);
            walk.walk(range.clone(), &mut count);
            Ok(count.0)
        })?;
        let len = counts.iter().fold(0_usize, |len, &count| len.saturating_add(count));
        if len > MAX_ROWS {
            return Err(declined("too many joined rows"));
        }
        let (mut lefts, mut rights) = (workspace.vector(len)?, workspace.vector(len)?);
        let places =
            split_by(&mut lefts, counts.clone()).into_iter().zip(split_by(&mut rights, counts));
        workspace.for_each(ranges.into_iter().zip(places), |(range, (lefts, rights))| {
            walk.walk(range, &mut Fill { lefts, rights, next: 0 });
            Ok(())
        })?;
        Ok(Pairs {
            left: Selection { rows: lefts, has_gaps: self.kind == JoinKind::Full },
            right: Selection { rows: rights, has_gaps: self.kind != JoinKind::Inner },
        })
    }
}

/// Walks ranges of the sorted rows.
struct ByKey<'w> {
    matches: &'w Matches<'w>,
    open_from: usize,
}

impl Walk for ByKey<'_> {
    fn walk(&self, range: Range<usize>, visit: &mut impl Visit) {
        let (matches, mut end) = (self.matches, range.start);
        for group in groups(&matches.sorted[range]) {
            end += group.len();
            let (rights, lefts) = matches.sides(group);
            let is_match = matches.match_each_other(rights, lefts);
            let matched = if is_match { rights } else { &[] };
            lefts.iter().for_each(|&left| matches.visit_left(left, matched, visit));
            if !is_match && matches.kind == JoinKind::Full && end <= self.open_from {
                visit.pairs(NO_ROW, rights);
            }
        }
    }
}

/// Walks ranges of the rows as they were read, none of which holds rows of both sides.
struct ByRow<'w> {
    matches: &'w Matches<'w>,
    /// For each row that has a match, where its group starts among the sorted rows.
    found: &'w [AtomicU32],
}

impl Walk for ByRow<'_> {
    fn walk(&self, range: Range<usize>, visit: &mut impl Visit) {
        let matches = self.matches;
        for (found, row) in self.found[range.clone()].iter().zip(range.start as u32..) {
            let start = found.load(Relaxed);
            match row < matches.right_rows {
                true => visit.pairs(NO_ROW, &[row][..usize::from(start == NO_ROW)]),
                false => matches.visit_left(row, matches.rights_from(start), visit),
            }
        }
    }
}

/// Walks ranges of the left's rows, and looks each up.
struct ByAddress<'w> {
    matches: &'w Matches<'w>,
    key: &'w ShortKey<'w>,
    slots: &'w [AtomicU32],
}

impl Walk for ByAddress<'_> {
    fn walk(&self, range: Range<usize>, visit: &mut impl Visit) {
        let (matches, mut words) = (self.matches, [0; STEP]);
        for first in range.clone().step_by(STEP) {
            let rows = first..range.end.min(first + STEP);
            let words = &mut words[..rows.len()];
            self.key.fill(&Rows::Range(rows.clone()), words);
            // In a loop of their own, the slots are fetched together.
            words
                .iter_mut()
                .for_each(|word| *word = self.slots[*word as usize].load(Relaxed).into());
            for (&start, row) in words.iter().zip(rows) {
                matches.visit_left(row as u32, matches.rights_from(start as u32), visit);
            }
        }
    }
}
