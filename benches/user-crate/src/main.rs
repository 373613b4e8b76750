//! The race's `library` engine: `user-crate JOB INPUT OUTPUT [PRODUCTS]`.
//!
//! `user-crate join-datasets SCRATCH NOTE_BYTES` is a race of its own.

mod datasets;
mod naive;
mod six;
#[cfg(feature = "timelines")]
mod timelines;
mod variants;

use mr_core::{BoxError, Job};

fn main() -> Result<(), BoxError> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let args: Vec<&str> = args.iter().map(String::as_str).collect();
    let job = Job::new("race");
    if let ["join-datasets", scratch, note_len] = args[..] {
        return datasets::race(&job, scratch, note_len.parse()?);
    }
    match args[..] {
        ["reduce-join", input, out, products] => six::reduce_join(job, input, products, out)?,
        ["map-join", input, out, products] => six::map_join(job, input, products, out)?,
        ["secondary-sort", input, out] => six::secondary_sort(job, input, out)?,
        ["sort", input, out] => six::sort(job, input, out)?,
        ["word-count", input, out] => six::word_count(job, input, out)?,
        ["stateful-reducer", input, out] => variants::stateful_reducer(job, input, out)?,
        ["custom-writer", input, out] => variants::custom_writer(job, input, out)?,
        ["comparator", input, out] => variants::comparator(job, input, out)?,
        ["wide-key", input, out] => variants::wide_key(job, input, out)?,
        ["typed-join", input, out, products] => variants::typed_join(job, input, products, out)?,
        ["stream", input, out] => variants::stream(job, input, out)?,
        ["naive-word-count", input, out] => naive::word_count(job, input, out)?,
        ["naive-wide-key", input, out] => naive::wide_key(job, input, out)?,
        ["naive-join", input, out, products] => naive::reduce_join(job, input, products, out)?,
        #[cfg(feature = "timelines")]
        ["timelines", input, out] => timelines::timelines(job, input, out)?,
        _ => return Err("usage: user-crate JOB INPUT OUTPUT [PRODUCTS]".into()),
    };
    Ok(())
}
