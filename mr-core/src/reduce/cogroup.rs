//! Shows a reducer the records of each joined input apart.
//!
//! A group holds all inputs' records, each behind the byte of its side. Every [`Side`] has its own
//! place in the group, and they take turns with the thread's one cursor to get their next range.

use std::cell::RefCell;
use std::marker::PhantomData;

use mr_io::writable::Reader;
use mr_io::{Error, Owned, Result, SortKey, Writable};

use super::group::{Group, Records, value_of};
use crate::shuffle::{KeyLayout, Position, Record, Scratch};
use crate::writer::Marked;

/// What the sides of one group share.
pub(crate) struct Shared<'g, 'j> {
    records: RefCell<&'g mut Records<'j>>,
    error: RefCell<&'g mut Option<Error>>,
}

/// [`Shared`] with one lifetime less.
trait Ranges {
    /// Moves from the end of a range to the start of the next, if there is one.
    fn advance(&self, position: &mut Position) -> Result<bool>;

    fn fail(&self, error: Error);
}

impl Ranges for Shared<'_, '_> {
    fn advance(&self, position: &mut Position) -> Result<bool> {
        let records = &mut **self.records.borrow_mut();
        records.at_start = false;
        records.cursor.advance(position)
    }

    fn fail(&self, error: Error) {
        self.error.borrow_mut().get_or_insert(error);
    }
}

impl<'g, 'j> Shared<'g, 'j> {
    pub fn new<K>(group: &'g mut Group<'j, K, Marked>) -> Self {
        Shared { records: RefCell::new(&mut group.records), error: RefCell::new(&mut group.error) }
    }

    pub fn side<K, V>(&self, side: u8) -> Side<'_, K, V> {
        let records = self.records.borrow();
        let walk = Walk {
            ranges: self,
            layout: records.layout,
            side,
            start: records.start.rank(),
            here: records.start.clone(),
            first: None,
            taken: 0,
            count: None,
        };
        Side { walk, scratch: Scratch::default(), types: PhantomData }
    }
}

/// The records that one input has in a group, in sorted order, with equal keys in input order.
///
/// Like a [`Group`], it lends one record at a time and can be of any size. The sides of a group
/// can be read in any order, and in turns.
pub struct Side<'g, K, V> {
    walk: Walk<'g>,
    scratch: Scratch,
    types: PhantomData<fn(K, V)>,
}

struct Walk<'g> {
    ranges: &'g dyn Ranges,
    layout: KeyLayout,
    side: u8,
    /// The rank of the group's first record.
    start: u64,
    here: Position,
    /// Where its first record is: an index in the range of `here`, or else in an earlier range.
    /// With `count`, it lets a rewound side skip the records of the others.
    first: Option<(usize, Option<Position>)>,
    taken: u64,
    count: Option<u64>,
}

impl Walk<'_> {
    #[inline(always)]
    fn next<K: SortKey>(&mut self, scratch: &mut Scratch) -> Result<Option<Record<'_>>> {
        while self.count != Some(self.taken) {
            let index = self.here.index;
            let Some(entry) = self.here.batch.entries().get(index) else {
                self.next_range()?;
                continue;
            };
            if entry.word != 0 && self.here.rank() != self.start {
                self.count = Some(self.taken);
                break;
            }
            let (key, rest) = entry.record.split();
            let side = value_of::<K>(self.layout, (key, rest, None), scratch)?.first().copied();
            self.here.index += 1;
            if side == Some(self.side) {
                self.first.get_or_insert((index, None));
                self.taken += 1;
                return Ok(Some(self.here.batch.entries()[index].record));
            }
        }
        Ok(None)
    }

    #[inline(never)]
    fn next_range(&mut self) -> Result<()> {
        if let Some((_, range @ None)) = &mut self.first {
            *range = Some(self.here.clone());
        }
        if !self.ranges.advance(&mut self.here)? {
            self.count = Some(self.taken);
        }
        Ok(())
    }
}

impl<K: SortKey, V: Writable> Side<'_, K, V> {
    /// Lends the next record, with its own full key.
    #[inline(always)]
    #[allow(clippy::should_implement_trait, reason = "an `Iterator` cannot lend")]
    pub fn next(&mut self) -> Option<(K::At<'_>, V::At<'_>)> {
        let (ranges, layout, scratch) = (self.walk.ranges, self.walk.layout, &mut self.scratch);
        let read = self.walk.next::<K>(scratch).and_then(move |record| {
            let Some(record) = record else { return Ok(None) };
            let (key, marked) = layout.decode::<K>(record.split(), scratch)?;
            Ok(Some((key, V::read(&mut Reader::new(&marked.rest()[1..]))?)))
        });
        read.map_err(|error| ranges.fail(error)).ok()?
    }

    /// Lends the next value.
    #[inline(always)]
    pub fn next_value(&mut self) -> Option<V::At<'_>> {
        self.next().map(|(_, value)| value)
    }

    /// The values not read yet, if they borrow nothing.
    pub fn values(&mut self) -> impl Iterator<Item = V>
    where
        V: Owned,
    {
        std::iter::from_fn(|| self.next_value())
    }

    /// Goes back to the first record.
    pub fn rewind(&mut self) {
        let Walk { here, first: Some((index, range)), taken, .. } = &mut self.walk else { return };
        if let Some(range) = range {
            here.clone_from(range);
        }
        (here.index, *taken) = (*index, 0);
    }
}
