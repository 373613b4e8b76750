//! A MapReduce engine: your own code over sorted groups of any size, in fixed memory, with the same
//! bytes out on every run. Its vocabulary and file formats are Hadoop's.
//!
//! ```no_run
//! use mr_core::{Job, input::TextInput, output::TextOutput};
//!
//! Job::new("word count")
//!     .map(TextInput::new("books/*.txt"), |line, out| {
//!         line.split_whitespace().for_each(|word| out.emit(word, 1_u64));
//!     })
//!     .reduce(|word, ones, out| out.emit(word, ones.values().sum::<u64>()))
//!     .run("counts", TextOutput)?;
//! # Ok::<(), mr_core::Error>(())
//! ```
//!
//! - A [`Job`] holds the settings. With an [`input`] it is [`Mapped`], and with a reducer [`Ready`]
//!   to run into an [`output`], a [`Dataset`] or a vector.
//! - Mappers and reducers write to an [`Emitter`], and a reducer reads a [`Group`].
//! - [`Writable`](macro@Writable) makes your type a value, [`SortKey`](macro@SortKey) a key, and
//!   [`Row`](macro@Row) a row of delimited text.
//!
//! No Cargo feature is on by default. They are `cli`, `csv`, `json`, `serde`, `time`, `s3`, `spark`
//! and `compression`, or one of its codecs: `gzip`, `deflate`, `bzip2`, `zstd`, `snappy` and `lz4`.
//! The manual is in the repository's `docs` directory.

pub mod aggregates;
#[cfg(feature = "cli")]
pub mod cli;
mod commit;
mod job;
mod key_table;
mod map;
mod os;
mod prefetch;
mod reduce;
mod report;
mod runtime;
mod shuffle;
mod sink;
#[cfg(feature = "spark")]
pub mod spark;
pub mod testing;

pub use mr_derive::{Row, SortKey, ToFields, Writable};
pub use mr_io::*;

pub use job::{
    CheckReport, Dataset, Job, Join, MAX_REDUCERS, Mapped, Ready, Shuffled, TakesInputs, Unshuffled,
};
pub use map::{Aggregate, Joined, MapTask, Mapper, SideTable, Summable};
pub use reduce::{Group, Reducer, SortedStream, Values};
pub use report::{Counters, GroupSize, Report};
pub use runtime::{JobHandle, MIN_MEMORY, Phase, Progress};
pub use sink::{Emitter, FilePerKey, NamedOutput, Outcome};

/// Makes each Rust sample in the manual a test.
#[cfg(doctest)]
mod manual {
    macro_rules! pages {
        ($($(#[$needs:meta])* $name:ident: $path:literal,)*) => {$(
            $(#[$needs])*
            #[doc = include_str!(concat!("../../", $path))]
            mod $name {}
        )*};
    }

    pages! {
        readme: "README.md",
        readme_zh: "README.zh-CN.md",
        architecture: "docs/architecture.md",
        #[cfg(feature = "spark")]
        cluster: "docs/cluster.md",
        #[cfg(feature = "cli")]
        command: "docs/command.md",
        derives: "docs/derives.md",
        examples: "docs/examples.md",
        guarantees: "docs/guarantees.md",
        hadoop: "docs/hadoop.md",
        input: "docs/input.md",
        jobs: "docs/jobs.md",
        output: "docs/output.md",
        s3: "docs/s3.md",
        sequence_files: "docs/sequence-files.md",
        tutorial: "docs/tutorial.md",
    }
}
