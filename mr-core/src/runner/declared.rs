//! Holds tables to the order that the user declared, however `sort` read their keys.
//!
//! A format may leave open whether `9` is a number or text, so a file that `sort` wrote in another
//! format than it read can be in order by one reading only. It is then sorted again.

use mr_io::{Error, Result};
use mr_table::input::KeyedInput;

use super::Runner;
use crate::Emitter;
use crate::map::OUT_OF_ORDER;

/// Runs a `stage` on `inputs`, and tells it whether to take them as presorted by their first key.
pub fn with_declared_order<R: Runner, T, const N: usize>(
    runner: &R,
    inputs: &[&KeyedInput<N>],
    stage: impl Fn(bool) -> Result<T>,
) -> Result<T> {
    let is_sorted = runner.reading().is_sorted;
    if !is_sorted || inputs.iter().all(|input| input.other_readings().next().is_none()) {
        return stage(is_sorted);
    }
    // Rows that were printed cannot be taken back.
    let prints = runner.output_dir().is_none() && runner.output_file().is_none();
    let checked = inputs.iter().filter(|_| prints).try_for_each(|&it| check(runner, it.clone()));
    let is_in_some_order = |input: &&KeyedInput<N>| {
        !input.has_stream()
            && (check(runner, KeyedInput::clone(input)).is_ok()
                || input.other_readings().any(|other| check(runner, other).is_ok()))
    };
    match checked.and_then(|()| stage(true)) {
        Err(error) if is_disorder(&error) && inputs.iter().all(is_in_some_order) => stage(false),
        outcome => outcome,
    }
}

/// By its text, which is all that Spark hands back.
fn is_disorder(error: &Error) -> bool {
    error.to_string().contains(OUT_OF_ORDER)
}

/// A pipe cannot be read twice, and is left to the stage.
fn check<const N: usize>(runner: &impl Runner, input: KeyedInput<N>) -> Result<()> {
    if input.has_stream() {
        return Ok(());
    }
    let keys = runner.job("order").map(input, |row, out| out.emit(row.keys[0].bytes, ()));
    let nothing = keys.presorted().reduce(|_, _, _: &mut Emitter<(), ()>| ());
    runner.store(nothing).map(drop)
}
