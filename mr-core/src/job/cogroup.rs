//! Joins of any number of inputs, whose reducer sees each input's records apart.

use std::marker::PhantomData;

use mr_io::{InputFormat, SortKey, Writable};

use super::join::Join;
use super::mapped::{Mapped, Shuffled};
use super::ready::Ready;
use crate::emit::{Emitter, Outcome};
use crate::map::{self, Input};
use crate::reduce::{Group, Shared, Side, sided};
use crate::writer::Marked;

/// Three to eight inputs with keys of type `K`, and with the value types of the tuple `S`.
#[must_use = "call `cogroup`, then run it"]
pub struct CoGroup<'j, K: Writable, S> {
    mapped: Mapped<'j, K, Marked, Shuffled>,
    sides: PhantomData<fn(S)>,
}

/// Implements `cogroup` for a builder whose inputs have these value types and numbers.
macro_rules! cogroup {
    ($builder:ty: $($value:ident $side:literal),+) => {
        impl<'j, K: SortKey, $($value: Writable),+> $builder {
            /// Calls `reducer` on each group, with its first key and a [`Side`] for each input.
            ///
            /// Keys are grouped by their group fields, and sorted within each side.
            pub fn cogroup<X: Writable, Y: Writable, O: Outcome>(
                self,
                reducer: impl Fn(K::At<'_>, &mut ($(Side<'_, K, $value>),+), &mut Emitter<'_, X, Y>) -> O
                + Sync
                + 'j,
            ) -> Ready<'j, X, Y> {
                let mapped = self.mapped.with(|options| options.sides = [$($side),+].len());
                mapped.reduce(move |first, group: &mut Group<'_, K, Marked>, out| {
                    let shared = Shared::new(group);
                    reducer(first, &mut ($(shared.side($side)),+), out).into_result()
                })
            }
        }
    };
}

/// Implements `join` for the builder, and both methods for each longer one.
macro_rules! longer {
    ($builder:ty: $($value:ident $side:literal),+;) => {};
    ($builder:ty: $($value:ident $side:literal),+; $next:ident $number:literal $($rest:tt)*) => {
        impl<'j, K: SortKey, $($value: Writable),+> $builder {
            /// Adds another input to the same shuffle. It is [`strict`](Mapped::strict).
            pub fn join<I: InputFormat + 'j, $next: Writable, O: Outcome>(
                mut self,
                input: I,
                mapper: impl Fn(I::Record<'_>, &mut Emitter<'_, K, $next>) -> O + Sync + 'j,
            ) -> CoGroup<'j, K, ($($value,)+ $next)> {
                let mut input = Input::boxed(input, map::Stateless(mapper));
                input.make_strict();
                self.mapped.inputs.0.push(sided($number, input));
                CoGroup { mapped: self.mapped, sides: PhantomData }
            }
        }
        cogroup!(CoGroup<'j, K, ($($value,)+ $next)>: $($value $side,)+ $next $number);
        longer!(CoGroup<'j, K, ($($value,)+ $next)>: $($value $side,)+ $next $number; $($rest)*);
    };
}

cogroup!(Join<'j, K, A, B>: A 0, B 1);
longer!(Join<'j, K, A, B>: A 0, B 1; C 2 D 3 E 4 F 5 G 6 H 7);

impl<K: SortKey, S> CoGroup<'_, K, S> {
    /// Declares the input added last sorted, as [`Mapped::presorted`] does.
    pub fn presorted(self) -> Self {
        CoGroup { mapped: self.mapped.presorted_if(true), ..self }
    }

    /// Gives each reducer a range of keys, as [`Mapped::total_order`] does.
    pub fn total_order(self) -> Self {
        CoGroup { mapped: self.mapped.total_order(), ..self }
    }
}
