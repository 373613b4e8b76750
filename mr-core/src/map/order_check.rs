//! Checks that the records of a presorted input are in order, as they go into a shuffle.

use std::ops::Range;
use std::sync::Arc;

use mr_io::{Error, ErrorKind, Place, Result, SortKey, Writable};
use parking_lot::Mutex;

use super::loans::Loans;
use super::mapper::MapTask;
use super::phase::Inputs;
use crate::emit::Context;
use crate::writer::Sink;

pub(crate) const OUT_OF_ORDER: &str =
    "the input was said to be sorted, but this record's key is less than the one before it";

#[cold]
fn out_of_order() -> Error {
    Error::new(ErrorKind::BadRecord, OUT_OF_ORDER)
}

/// Passes on the records of one task, if it has a `next`.
pub(super) struct Checking<'c, K, V> {
    next: Option<&'c mut dyn Sink<K, V>>,
    /// The sorted bytes of the split's first key, of its latest, and of the one at hand.
    first: Option<Vec<u8>>,
    last: Vec<u8>,
    key: Vec<u8>,
}

impl<'c, K, V> Checking<'c, K, V> {
    pub fn new(next: Option<&'c mut dyn Sink<K, V>>) -> Self {
        Checking { next, first: None, last: Vec::new(), key: Vec::new() }
    }
}

impl<K: SortKey, V: Writable> Sink<K, V> for Checking<'_, K, V> {
    fn put(&mut self, key: &K::At<'_>, value: &V::At<'_>) -> Result<()> {
        self.key.clear();
        K::encode_sorted(key, &mut self.key)?;
        if self.key < self.last {
            return Err(out_of_order());
        }
        self.first.get_or_insert_with(|| self.key.clone());
        std::mem::swap(&mut self.last, &mut self.key);
        self.next.as_mut().map_or(Ok(()), |next| next.put(key, value))
    }

    fn begin_file(&mut self) {
        self.first = None;
        self.last.clear();
    }
}

/// The first key and the last of each task that has one split, by its position.
#[derive(Default)]
pub(super) struct Seams(Mutex<Vec<(usize, SortedKey, SortedKey)>>);

type SortedKey = Vec<u8>;

impl Seams {
    pub fn add<K, V>(&self, position: usize, Checking { first, last, .. }: Checking<'_, K, V>) {
        self.0.lock().extend(first.map(|first| (position, first, last)));
    }

    /// Some tasks of one file, the last of which starts below the end of the first.
    pub fn find_broken(self, tasks: &[MapTask]) -> Option<Range<usize>> {
        let mut ends = self.0.into_inner();
        ends.sort_unstable();
        let goes_on = |task: &[MapTask]| {
            task[1].splits[0].start > 0
                && Arc::ptr_eq(&task[0].splits[0].source, &task[1].splits[0].source)
        };
        ends.array_windows().find_map(|[(earlier, _, last), (later, first, _)]| {
            (first < last && tasks[*earlier..=*later].windows(2).all(goes_on))
                .then_some(*earlier..later + 1)
        })
    }
}

/// Maps some tasks of one file again, on one thread, to fail at the record that is out of place.
#[cold]
pub(super) fn find_misplaced<K: SortKey, V: Writable>(
    context: &Context,
    inputs: &Inputs<'_, K, V>,
    tasks: &[MapTask],
) -> Error {
    let (loans, shuffles) = (Loans::unlimited(&context.runtime), context.shuffles(None));
    let found = context.work(shuffles, |state| {
        let (mut sink, borrower) = (Checking::new(None), loans.borrower(shuffles, &|_| Ok(())));
        tasks.iter().try_for_each(|task| inputs.run(task, &mut sink, state, &borrower))
    });
    let file = || Place::File(tasks[0].splits[0].source.path().to_owned());
    found.err().unwrap_or_else(|| out_of_order().at(file()))
}
