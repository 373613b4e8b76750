//! The ways to combine values: a function on two of them, and an aggregate.

use std::marker::PhantomData;
use std::sync::Arc;

use mr_io::writable::Reader;
use mr_io::{BoxError, Owned, Result, Writable};
use smallvec::SmallVec;

/// Folds encoded values of type `V` into a state, which it writes to the shuffle.
pub(crate) trait Accumulate<V: Writable>: Sync {
    /// The default fills empty slots.
    type State: Default + Send;

    const COMMUTATIVE: bool = false;

    /// Returns the state and a bound on the heap memory that it took.
    fn start(&self, value: &[u8]) -> Result<(Self::State, usize)>;

    /// Returns a bound on the heap memory that the state took on.
    fn add(&self, state: &mut Self::State, value: &[u8], scratch: &mut Vec<u8>) -> Result<usize>;

    /// Whether adding has become so slow that the state should be written and started anew.
    fn is_full(&self, _state: &Self::State) -> bool {
        false
    }

    fn write(&self, state: Self::State, out: &mut Vec<u8>) -> Result<()>;

    /// Appends what the shuffle holds for a value that met no other.
    fn write_alone(&self, value: &V::At<'_>, out: &mut Vec<u8>) -> Result<()>;
}

/// Summarises the values of a key, with a state that need not be a value: a mean, or the top few.
///
/// Each mapper folds its values into a state, and the reducer merges the states in input order.
/// It may also add a value that no mapper folded.
/// The result must not depend on where the values were cut into states.
pub trait Aggregate<V: Writable>: Send + Sync {
    /// What is kept for a key, and shuffled.
    type State: Owned + Default + Send;
    /// What is emitted for a key.
    type Output: Owned;

    /// Promises that the order of the values does not matter either, which saves some work.
    const COMMUTATIVE: bool = false;

    /// Promises that merging rounds nothing. If not, each value is a state of its own, and they merge
    /// in input order alone, which is slower.
    const EXACT: bool = !<Self::State as Writable>::MAY_HOLD_FLOATS;

    /// The bytes that a state holds on the heap. If that is not known, it is taken to keep every value.
    fn heap_size(_state: &Self::State) -> Option<usize> {
        (!std::mem::needs_drop::<Self::State>()).then_some(0)
    }

    /// Adds a value. The state of no values is the default one.
    fn add(&self, state: &mut Self::State, value: V::At<'_>);

    /// Adds the state of values that came later.
    fn merge(&self, state: &mut Self::State, later: Self::State);

    /// Gives the result for at least one value.
    fn finish(&self, state: Self::State) -> Result<Self::Output, BoxError>;
}

pub(crate) struct Aggregating<A>(pub Arc<A>);

/// Where [`shuffles_values`], one of these leads what the shuffle holds.
const VALUE: u8 = 0;
const STATE: u8 = 1;

/// Whether a value that met no other is shuffled as it is, since its state would need the heap.
const fn shuffles_values<V: Writable, A: Aggregate<V>>() -> bool {
    A::EXACT && std::mem::needs_drop::<A::State>()
}

impl<A> Aggregating<A> {
    /// Takes in the next of the things that the shuffle holds for a key.
    #[inline(always)]
    pub fn take<V: Writable>(&self, state: &mut Option<A::State>, shuffled: &[u8]) -> Result<()>
    where
        A: Aggregate<V>,
    {
        let input = &mut Reader::new(shuffled);
        if shuffles_values::<V, A>() && u8::read(input)? == VALUE {
            self.0.add(state.get_or_insert_default(), V::read(input)?);
            return Ok(());
        }
        match (state, <A::State as Writable>::read(input)?) {
            (Some(state), later) => self.0.merge(state, later),
            (none, first) => *none = Some(first),
        }
        Ok(())
    }
}

impl<V: Writable, A: Aggregate<V>> Accumulate<V> for Aggregating<A> {
    type State = A::State;

    const COMMUTATIVE: bool = A::COMMUTATIVE;

    #[inline(always)]
    fn start(&self, value: &[u8]) -> Result<(A::State, usize)> {
        let mut state = A::State::default();
        let heap = Accumulate::<V>::add(self, &mut state, value, &mut Vec::new())?;
        // A collection starts with room for several elements.
        Ok((state, 3 * heap))
    }

    #[inline(always)]
    fn add(&self, state: &mut A::State, value: &[u8], _: &mut Vec<u8>) -> Result<usize> {
        let before = A::heap_size(state);
        self.0.add(state, V::read(&mut Reader::new(value))?);
        // Otherwise the value is in a collection that is half full.
        let kept = 2 * (value.len() + size_of::<V>()) + 16;
        Ok(A::heap_size(state).zip(before).map_or(kept, |(now, before)| now.saturating_sub(before)))
    }

    #[inline(always)]
    fn write(&self, state: A::State, out: &mut Vec<u8>) -> Result<()> {
        if shuffles_values::<V, A>() {
            out.push(STATE);
        }
        <A::State as Writable>::write(&state, out)
    }

    #[inline(always)]
    fn write_alone(&self, value: &V::At<'_>, out: &mut Vec<u8>) -> Result<()> {
        if shuffles_values::<V, A>() {
            out.push(VALUE);
            return V::write(value, out);
        }
        // An aggregate takes values whole, so this one is copied through its bytes.
        let start = out.len();
        V::write(value, out)?;
        let (state, _) = Accumulate::<V>::start(self, &out[start..])?;
        out.truncate(start);
        Accumulate::<V>::write(self, state, out)
    }
}

/// A function that merges a later value into an earlier one. Its state is the encoded value, so
/// that values may borrow.
pub(crate) struct Combining<V, F>(F, PhantomData<fn(V)>);

impl<V: Writable, F: for<'a> Fn(&mut V::At<'a>, V::At<'a>)> Combining<V, F> {
    pub fn new(combine: F) -> Self {
        Combining(combine, PhantomData)
    }

    /// Appends the merge of some encoded values, from left to right.
    #[inline(always)]
    pub fn merge(&self, first: &[u8], later: &[&[u8]], out: &mut Vec<u8>) -> Result<()> {
        let mut merged = V::read(&mut Reader::new(first))?;
        for value in later {
            (self.0)(&mut merged, V::read(&mut Reader::new(value))?);
        }
        V::write(&merged, out)
    }
}

type Encoded = SmallVec<[u8; 16]>;

fn heap_of(state: &Encoded) -> usize {
    if state.spilled() { state.capacity() + 16 } else { 0 }
}

impl<V: Writable, F> Accumulate<V> for Arc<Combining<V, F>>
where
    F: for<'a> Fn(&mut V::At<'a>, V::At<'a>) + Send + Sync,
{
    type State = Encoded;

    #[inline(always)]
    fn start(&self, value: &[u8]) -> Result<(Encoded, usize)> {
        let state = Encoded::from_slice(value);
        let heap = heap_of(&state);
        Ok((state, heap))
    }

    #[inline(always)]
    fn add(&self, state: &mut Encoded, value: &[u8], scratch: &mut Vec<u8>) -> Result<usize> {
        scratch.clear();
        self.merge(state, &[value], scratch)?;
        if state.len() == scratch.len() {
            state.copy_from_slice(scratch);
            return Ok(0);
        }
        let before = heap_of(state);
        state.clear();
        state.extend_from_slice(scratch);
        Ok(heap_of(state) - before)
    }

    /// Each merge decodes the whole state, so one that kept growing would take quadratic time.
    #[inline(always)]
    fn is_full(&self, state: &Encoded) -> bool {
        state.len() > 1024
    }

    #[inline(always)]
    fn write(&self, state: Encoded, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(&state);
        Ok(())
    }

    #[inline(always)]
    fn write_alone(&self, value: &V::At<'_>, out: &mut Vec<u8>) -> Result<()> {
        V::write(value, out)
    }
}
