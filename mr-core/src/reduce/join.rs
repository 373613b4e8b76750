//! Joins two inputs on the reduce side.
//!
//! Each value is shuffled behind a byte that says which side it is from. The right side is mapped
//! first, so its rows lead each group, and the left rows stream past them.

use std::marker::PhantomData;

use mr_io::writable::Reader;
use mr_io::{BoxError, Result, SortKey, Writable};

use super::group::Group;
use super::reducer::{Reducer, ReducerSource};
use crate::emit::{Emitter, TaskState};
use crate::map::{Borrower, MapInput, MapTask, Plannable, SharedTask};
use crate::memory::{PagedVec, Pages, Reservation, extend};
use crate::writer::{Marked, Sink};

pub(crate) const LEFT: u8 = 0;
pub(crate) const RIGHT: u8 = 1;

/// `input`, with each value marked with its `side`.
pub(crate) fn sided<'j, K: Writable, V: Writable>(
    side: u8,
    input: Box<dyn MapInput<K, V> + 'j>,
) -> Box<dyn MapInput<K, Marked> + 'j> {
    input.marked(side).unwrap_or_else(|| Box::new(Sided(side, input)))
}

struct Sided<'j, K, V>(u8, Box<dyn MapInput<K, V> + 'j>);

impl<K: Writable, V: Writable> MapInput<K, Marked> for Sided<'_, K, V> {
    fn plannable(&self) -> &dyn Plannable {
        self.1.plannable()
    }

    fn make_presorted(&mut self) {
        self.1.make_presorted();
    }

    fn run(
        &self,
        task: &MapTask,
        next: &mut dyn Sink<K, Marked>,
        state: &mut dyn TaskState,
        borrower: &Borrower<'_>,
    ) -> Result<()> {
        self.1.run(task, &mut Marking { side: self.0, value: Vec::new(), next }, state, borrower)
    }

    fn share<'s>(&'s self, task: &'s MapTask) -> SharedTask<'s, K, Marked> {
        let work = self.1.share(task);
        Box::new(move |next, state, borrower, pace| {
            work(&mut Marking { side: self.0, value: Vec::new(), next }, state, borrower, pace)
        })
    }
}

struct Marking<'s, K> {
    side: u8,
    /// The latest one.
    value: Vec<u8>,
    next: &'s mut dyn Sink<K, Marked>,
}

impl<K: Writable, V: Writable> Sink<K, V> for Marking<'_, K> {
    fn put(&mut self, key: &K::At<'_>, value: &V::At<'_>) -> Result<()> {
        self.value.clear();
        V::write(value, &mut self.value)?;
        self.next.put(key, &(self.side, &self.value[..]))?;
        if self.value.len() > HELD_BYTES {
            self.value = Vec::new();
        }
        Ok(())
    }

    fn begin_file(&mut self) {
        self.next.begin_file();
    }

    fn begin_morsel(&mut self, morsel: u64) -> Result<()> {
        self.next.begin_morsel(morsel)
    }
}

/// Calls `F` with each row of a full outer join; the other kinds ignore some of them.
pub(crate) struct JoinReducer<L, R, F> {
    pub row: F,
    /// Rows that match are not wanted.
    pub anti: bool,
    pub sides: PhantomData<fn(L, R)>,
}

/// What a thread may keep without asking the pool.
const HELD_BYTES: usize = 256 << 10;

struct Pairing<'r, L, R, F, A, B> {
    join: &'r JoinReducer<L, R, F>,
    rights: Rights,
    left: Vec<u8>,
    output: PhantomData<fn(A, B)>,
}

/// A group's right rows. If the pool has no room for them, each left row rereads the shuffle's.
struct Rights {
    bytes: PagedVec<u8>,
    ends: PagedVec<usize>,
    /// What they take beyond [`HELD_BYTES`].
    memory: Option<Reservation>,
}

impl Rights {
    fn new() -> Self {
        Rights { bytes: PagedVec::new_in(Pages), ends: PagedVec::new_in(Pages), memory: None }
    }

    #[inline(always)]
    fn clear(&mut self) {
        if self.memory.is_some() {
            *self = Rights::new();
        }
        self.bytes.clear();
        self.ends.clear();
    }

    /// Returns whether there was room.
    #[inline(always)]
    fn push(&mut self, row: &[u8], state: &dyn TaskState) -> Result<bool> {
        let size = self.bytes.len() + row.len() + size_of_val(&self.ends[..]);
        if size > HELD_BYTES && !self.reserve(size, state)? {
            self.clear();
            return Ok(false);
        }
        extend(&mut self.bytes, row);
        self.ends.push(self.bytes.len());
        Ok(true)
    }

    #[inline(never)]
    fn reserve(&mut self, size: usize, state: &dyn TaskState) -> Result<bool> {
        let memory =
            self.memory.get_or_insert_with(|| state.context().runtime.account.reservation());
        // A vector that grows is held twice for a moment.
        match (2 * size).checked_sub(memory.bytes()) {
            Some(more @ 1..) => memory.try_grow(more + HELD_BYTES),
            _ => Ok(true),
        }
    }
}

impl<K: SortKey, L: Writable, R: Writable, A: Writable, B: Writable, F>
    ReducerSource<K, Marked, A, B> for JoinReducer<L, R, F>
where
    F: Fn(
            &K::At<'_>,
            Option<L::At<'_>>,
            Option<R::At<'_>>,
            &mut Emitter<'_, A, B>,
        ) -> Result<(), BoxError>
        + Sync,
{
    fn setup(&self, _: usize) -> Result<impl Reducer<K, Marked, Key = A, Value = B>, BoxError> {
        Ok(Pairing { join: self, rights: Rights::new(), left: Vec::new(), output: PhantomData })
    }
}

#[inline(always)]
fn read<T: Writable>(bytes: &[u8]) -> Result<Option<T::At<'_>>> {
    T::read(&mut Reader::new(bytes)).map(Some)
}

impl<K: SortKey, L: Writable, R: Writable, A: Writable, B: Writable, F> Reducer<K, Marked>
    for Pairing<'_, L, R, F, A, B>
where
    F: Fn(
        &K::At<'_>,
        Option<L::At<'_>>,
        Option<R::At<'_>>,
        &mut Emitter<'_, A, B>,
    ) -> Result<(), BoxError>,
{
    type Key = A;
    type Value = B;

    fn reduce(
        &mut self,
        key: K::At<'_>,
        group: &mut Group<'_, K, Marked>,
        out: &mut Emitter<'_, A, B>,
    ) -> Result<(), BoxError> {
        let Pairing { join: JoinReducer { row, anti, .. }, rights, left: held_left, .. } = self;
        rights.clear();
        let (mut all_held, mut has_left) = (true, false);
        while let Some([side, value @ ..]) = group.next_bytes()? {
            if *side == RIGHT {
                if *anti {
                    return Ok(());
                }
                all_held = all_held && rights.push(value, out.state)?;
                continue;
            }
            has_left = true;
            if !all_held {
                value.clone_into(held_left);
                let place = group.records.cursor.position().clone();
                group.rewind();
                while let Some([RIGHT, right @ ..]) = group.next_bytes()? {
                    row(&key, read::<L>(held_left)?, read::<R>(right)?, out)?;
                }
                group.records.cursor.seek(&place)?;
            } else if rights.ends.is_empty() {
                row(&key, read::<L>(value)?, None, out)?;
            } else {
                let mut start = 0;
                for &end in rights.ends.iter() {
                    row(&key, read::<L>(value)?, read::<R>(&rights.bytes[start..end])?, out)?;
                    start = end;
                }
            }
        }
        if !has_left {
            group.rewind();
            while let Some([_, right @ ..]) = group.next_bytes()? {
                row(&key, None, read::<R>(right)?, out)?;
            }
        }
        Ok(())
    }
}
