//! The user's side of a reduce task, and the reducers that are built in.

use std::marker::PhantomData;

use mr_io::{BoxError, SortKey, Writable};

use super::group::Group;
use crate::emit::{Emitter, Outcome};

/// A reducer with state, for [`Mapped::reduce_with`](crate::Mapped::reduce_with). Each partition
/// has its own, which sees all of its groups in order.
pub trait Reducer<K: SortKey, V: Writable> {
    /// The type of the keys that it emits, in its `'static` form.
    type Key: Writable;
    /// The type of the values that it emits.
    type Value: Writable;

    /// Reduces one group, whose first key is `first`.
    fn reduce(
        &mut self,
        first: K::At<'_>,
        group: &mut Group<'_, K, V>,
        out: &mut Emitter<'_, Self::Key, Self::Value>,
    ) -> Result<(), BoxError>;

    /// Ends the partition, even one that had no records. It is not called after a failure.
    fn cleanup(self, _out: &mut Emitter<'_, Self::Key, Self::Value>) -> Result<(), BoxError>
    where
        Self: Sized,
    {
        Ok(())
    }
}

/// Makes the reducer of each partition.
pub(crate) trait ReducerSource<K: SortKey, V: Writable, A: Writable, B: Writable>:
    Sync
{
    /// Its reducers keep nothing from one group to the next, so threads can share a partition.
    const STATELESS: bool = true;

    fn setup(&self, partition: usize) -> Result<impl Reducer<K, V, Key = A, Value = B>, BoxError>;
}

/// A closure that is called for each group.
pub(crate) struct Stateless<F>(pub F);

/// A closure that is called for each partition.
pub(crate) struct Setup<F>(pub F);

struct Closure<'f, F, A, B>(&'f F, PhantomData<fn(A, B)>);

impl<K: SortKey, V: Writable, A: Writable, B: Writable, R: Outcome, F> Reducer<K, V>
    for Closure<'_, F, A, B>
where
    F: Fn(K::At<'_>, &mut Group<'_, K, V>, &mut Emitter<'_, A, B>) -> R,
{
    type Key = A;
    type Value = B;

    #[inline(always)]
    fn reduce(
        &mut self,
        first: K::At<'_>,
        group: &mut Group<'_, K, V>,
        out: &mut Emitter<'_, A, B>,
    ) -> Result<(), BoxError> {
        (self.0)(first, group, out).into_result()
    }
}

impl<K: SortKey, V: Writable, A: Writable, B: Writable, R: Outcome, F> ReducerSource<K, V, A, B>
    for Stateless<F>
where
    F: Fn(K::At<'_>, &mut Group<'_, K, V>, &mut Emitter<'_, A, B>) -> R + Sync,
{
    fn setup(&self, _: usize) -> Result<impl Reducer<K, V, Key = A, Value = B>, BoxError> {
        Ok(Closure(&self.0, PhantomData))
    }
}

impl<K: SortKey, V: Writable, R: Reducer<K, V>, F> ReducerSource<K, V, R::Key, R::Value>
    for Setup<F>
where
    F: Fn(usize) -> Result<R, BoxError> + Sync,
{
    const STATELESS: bool = false;

    fn setup(
        &self,
        partition: usize,
    ) -> Result<impl Reducer<K, V, Key = R::Key, Value = R::Value>, BoxError> {
        (self.0)(partition)
    }
}

/// Emits every record as it is.
pub(crate) struct Identity;

impl<K: SortKey, V: Writable> Reducer<K, V> for Identity {
    type Key = K;
    type Value = V;

    #[inline(always)]
    fn reduce(
        &mut self,
        first: K::At<'_>,
        group: &mut Group<'_, K, V>,
        out: &mut Emitter<'_, K, V>,
    ) -> Result<(), BoxError> {
        // Most groups have one record, whose key is decoded already.
        if let Some(value) = group.next_value() {
            out.emit_ref(&first, &value);
        }
        while let Some((key, value)) = group.next() {
            out.emit_ref(&key, &value);
        }
        Ok(())
    }
}

impl<K: SortKey, V: Writable> ReducerSource<K, V, K, V> for Identity {
    fn setup(&self, _: usize) -> Result<impl Reducer<K, V, Key = K, Value = V>, BoxError> {
        Ok(Identity)
    }
}
