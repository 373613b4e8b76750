//! The kinds of join of two inputs.

use std::marker::PhantomData;

use mr_io::{BoxError, SortKey, Writable};

use super::Job;
use super::mapped::{Mapped, Shuffled};
use super::ready::Ready;
use crate::emit::{Emitter, Outcome};
use crate::exec::Grouping;
use crate::map::{Inputs, MapInput};
use crate::reduce::{JoinReducer, LEFT, RIGHT, sided};
use crate::writer::Marked;

/// Two inputs with keys of type `K`, and values of type `L` on the left and `R` on the right.
///
/// Rows match when their keys sort as equal. Output is in key order, then in the input order of
/// the left rows, then of the right ones. Either side of a key may be larger than memory, but it
/// is fastest to put the side with fewer rows for each key on the right.
///
/// [`Self::cogroup`] gives a reducer both sides, and [`Self::join`] adds a third.
#[must_use = "choose a kind of join, then run it"]
pub struct Join<'j, K: Writable, L, R> {
    pub(super) mapped: Mapped<'j, K, Marked, Shuffled>,
    sides: PhantomData<fn(L, R)>,
}

impl<'j, K: Writable, L: Writable, R: Writable> Join<'j, K, L, R> {
    pub(super) fn new(
        job: Job,
        left: Inputs<'j, K, L>,
        mut right: Box<dyn MapInput<K, R> + 'j>,
    ) -> Self {
        right.make_strict();
        let mut mapped = Mapped::new(job);
        mapped.inputs.0.push(sided(RIGHT, right));
        for input in left.0 {
            mapped.inputs.0.push(sided(LEFT, input));
        }
        Join { mapped, sides: PhantomData }
    }
}

impl<'j, K: SortKey, L: Writable, R: Writable> Join<'j, K, L, R> {
    /// Declares the right side sorted, as [`Mapped::presorted`] does.
    pub fn presorted(self) -> Self {
        self.presorted_if(true)
    }

    /// The same, if `is_sorted`.
    #[doc(hidden)]
    pub fn presorted_if(mut self, is_sorted: bool) -> Self {
        if is_sorted {
            self.mapped.inputs.0[0].make_presorted();
        }
        self
    }

    /// Gives each reducer a range of keys, as [`Mapped::total_order`] does.
    pub fn total_order(self) -> Self {
        Join { mapped: self.mapped.total_order(), ..self }
    }

    /// Calls `row` for each pair of matching rows.
    pub fn inner<A: Writable, B: Writable, O: Outcome>(
        self,
        row: impl Fn(&K::At<'_>, L::At<'_>, R::At<'_>, &mut Emitter<'_, A, B>) -> O + Sync + 'j,
    ) -> Ready<'j, A, B> {
        self.rows(false, move |key, left, right, out| {
            left.zip(right).map_or(Ok(()), |(left, right)| row(key, left, right, out).into_result())
        })
    }

    /// Like [`Self::inner`], and once with `None` for each left row that has no match.
    pub fn left<A: Writable, B: Writable, O: Outcome>(
        self,
        row: impl Fn(&K::At<'_>, L::At<'_>, Option<R::At<'_>>, &mut Emitter<'_, A, B>) -> O + Sync + 'j,
    ) -> Ready<'j, A, B> {
        self.rows(false, move |key, left, right, out| {
            left.map_or(Ok(()), |left| row(key, left, right, out).into_result())
        })
    }

    /// Like [`Self::inner`], and once with `None` for each row of either side that has no match.
    pub fn full<A: Writable, B: Writable, O: Outcome>(
        self,
        row: impl Fn(&K::At<'_>, Option<L::At<'_>>, Option<R::At<'_>>, &mut Emitter<'_, A, B>) -> O
        + Sync
        + 'j,
    ) -> Ready<'j, A, B> {
        self.rows(false, move |key, left, right, out| row(key, left, right, out).into_result())
    }

    /// Calls `row` for each left row that has no match.
    pub fn anti<A: Writable, B: Writable, O: Outcome>(
        self,
        row: impl Fn(&K::At<'_>, L::At<'_>, &mut Emitter<'_, A, B>) -> O + Sync + 'j,
    ) -> Ready<'j, A, B> {
        self.rows(true, move |key, left, _, out| {
            left.map_or(Ok(()), |left| row(key, left, out).into_result())
        })
    }

    fn rows<A: Writable, B: Writable>(
        self,
        anti: bool,
        row: impl Fn(
            &K::At<'_>,
            Option<L::At<'_>>,
            Option<R::At<'_>>,
            &mut Emitter<'_, A, B>,
        ) -> Result<(), BoxError>
        + Sync
        + 'j,
    ) -> Ready<'j, A, B> {
        let mapped = self.mapped.with(|options| options.grouping = Grouping::WholeKey);
        mapped.reduce_from::<Marked, A, B>(JoinReducer { row, anti, sides: self.sides })
    }
}
