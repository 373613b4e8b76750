//! Methods that can never be called, so that a call out of order says what to change.
//!
//! Without them, a name that `Iterator` shares gets "`Job` is not an iterator", and any other gets
//! "no method named". Each asks for a trait that nothing implements, which carries the message.

use mr_io::Writable;

use super::{Job, Join, Mapped, Ready};
use crate::reduce::Group;

macro_rules! mistakes {
    ($($name:ident: $message:tt, $note:tt;)*) => {$(
        #[diagnostic::on_unimplemented(message = $message, label = "not available here", note = $note)]
        pub trait $name<Next> {}
    )*};
}

mistakes! {
    HasInput: "this job has no input yet: call `.map(input, mapper)` first",
        "the order is settings, `.map(..)`, shuffle options, a reducer, `.run(..)`";
    TakesSettings: "a setting comes before the first `.map(..)`",
        "move this call up, to just after `Job::new(..)`";
    TakesShuffleOptions: "a partitioner, combiner or comparator comes before the reducer",
        "move this call up, to just after the last `.map(..)`";
    TakesAnotherStage: "this job has its reducer, so `.run(..)`, `.store()` or `.collect()` comes next",
        "for another input, move `.map(..)` above the reducer; for another stage, call `.store()?` and give `&dataset` to a new job's `.map(..)`";
    HasKindOfJoin: "a join needs its kind: call `.inner(..)`, `.left(..)`, `.full(..)` or `.anti(..)` next",
        "that call takes the place of the reducer";
    HasAdaptors: "a job is not an iterator: do this inside its mapper or its reducer",
        "either may call `out.emit(..)` any number of times, or not at all; to loop over the results, call `.collect()?` first";
    Iterates: "a group lends its records: write `while let Some((key, value)) = group.next()`",
        "`group.values()` is an iterator over values that borrow nothing, such as numbers";
}

/// `Next` is never inferred, which silences the rest of the chain.
macro_rules! uncallable {
    ($mistake:ident: $($methods:tt)*) => {
        uncallable!($mistake for Self: $($methods)*);
    };
    ($mistake:ident for $receiver:ty: $($method:ident($($argument:ident),*))*) => {$(
        #[doc(hidden)]
        pub fn $method<Next>(self: $receiver, $($argument: impl Sized),*) -> Next
        where
            Self: $mistake<Next>,
        {
            let _ = ($($argument,)*);
            unreachable!("nothing implements the trait")
        }
    )*};
}

macro_rules! settings {
    () => {
        uncallable!(TakesSettings: reducers(a) threads(a) memory(a) memory_pool(a) split_size(a) temp_dir(a)
            overwrite(a) replace_partitions(a) one_file(a) max_file_size(a) skip_bad(a) handle(a) checkpoint(a) checkpoint_key(a) checkpoint_args(a));
    };
}

macro_rules! shuffle_options {
    ($mistake:ident) => {
        uncallable!($mistake: partition(a) total_order() combine(a) exact_merge() sort_by(a) group_by(a));
    };
}

macro_rules! reducers {
    ($mistake:ident) => {
        uncallable!($mistake: reduce(a) reduce_with(a) fold(a) sum() sorted() aggregate(a)
            aggregate_with(a, b));
    };
}

macro_rules! adaptors {
    () => {
        uncallable!(HasAdaptors: filter(a) filter_map(a) flat_map(a) for_each(a) take(a) count()
            min() max());
    };
}

impl Job {
    shuffle_options!(HasInput);
    reducers!(HasInput);
    uncallable!(HasInput: join(a, b) run(a, b) store() collect() stream());
    adaptors!();
}

impl<K: Writable, V: Writable, S> Mapped<'_, K, V, S> {
    settings!();
    adaptors!();
}

impl<K: Writable, L, R> Join<'_, K, L, R> {
    settings!();
    uncallable!(HasKindOfJoin: partition(a) combine(a) exact_merge() sort_by(a) group_by(a));
    reducers!(HasKindOfJoin);
    uncallable!(HasKindOfJoin: map(a, b) run(a, b) store() collect());
    adaptors!();
}

impl<K, V> Ready<'_, K, V> {
    settings!();
    shuffle_options!(TakesShuffleOptions);
    reducers!(TakesAnotherStage);
    uncallable!(TakesAnotherStage: map(a, b) map_with(a, b) join(a, b));
    adaptors!();
}

impl<K, V> Group<'_, K, V> {
    uncallable!(Iterates for &mut Self: iter() map(a) filter(a) for_each(a) fold(a, b) collect() sum()
        count() min() max());
}

/// For a `for` loop the compiler prints its own message, and only this trait's name.
pub trait UseWhileLetOnNextOrLoopOverValues {}

#[doc(hidden)]
impl<K, V> Iterator for Group<'_, K, V>
where
    Self: UseWhileLetOnNextOrLoopOverValues,
{
    type Item = ();

    fn next(&mut self) -> Option<()> {
        unreachable!("nothing implements the trait")
    }
}
