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
//! - A [`Sorter`] takes records from your own threads, in place of an input.
//! - [`Writable`](macro@Writable) makes your type a value, [`SortKey`](macro@SortKey) a key, and
//!   [`Row`](macro@Row) a row of delimited text.
//!
//! No Cargo feature is on by default. They are `cli`, `csv`, `json`, `serde`, `time`, `s3`, `hdfs`,
//! `spark`, `pipe`, `parquet`, `table`, `table-files`, `chrono`, `jiff`, `rust_decimal`, `uuid` and `compression`, or
//! one of its codecs: `gzip`, `deflate`, `bzip2`, `xz`, `zstd`, `snappy` and `lz4`.
//! The manual is in the repository's `docs` directory.

// Some of the engine is there only for the backend of a cluster.
#![cfg_attr(not(feature = "spark"), allow(dead_code, unused_imports))]

pub mod aggregates;
#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "table-files")]
mod columnar;
mod combine;
mod commit;
mod emit;
mod exec;
mod job;
mod key_table;
mod map;
mod memory;
mod os;
#[cfg(all(feature = "pipe", unix))]
pub mod pipe;
mod prefetch;
mod radix;
mod reduce;
#[cfg(feature = "table-files")]
pub mod runner;
mod runtime;
mod shuffle;
#[cfg(feature = "spark")]
pub mod spark;
mod store;
pub mod testing;
mod writer;

// The code that `tests/interleavings` checks gets its locks from here, and there from the checker.
use parking_lot as sync;

/// Where a job runs unless it is told otherwise.
#[cfg(not(feature = "spark"))]
const DEFAULT_BACKEND: exec::Local = exec::Local;
#[cfg(feature = "spark")]
const DEFAULT_BACKEND: spark::OnSpark = spark::OnSpark(None);

pub use mr_derive::{Row, SortKey, ToFields, Writable};
#[cfg(feature = "time")]
pub use mr_io::Timestamp;
pub use mr_io::{Audience, BoxError, Error, ErrorKind, Place, Result};
pub use mr_io::{Emit, Owned, Row, SortKey, ToFields, Writable};
pub use mr_io::{InputFormat, OutputFormat, RecordWriter};
pub use mr_io::{codec, fs, hive, key, lender, location, row, sequence, writable};
#[cfg(feature = "parquet")]
pub use mr_table::parquet;
#[cfg(feature = "table-files")]
#[doc(hidden)]
pub use mr_table::plan;
#[cfg(feature = "table")]
pub use mr_table::table;

pub use combine::{Aggregate, Summable};
pub use emit::{Emitter, FilePerKey, NamedOutput, Outcome, PartitionedOutput};
pub use exec::{Dataset, DatasetRecords, MAX_REDUCERS};
pub use job::{
    CheckReport, CoGroup, Job, Join, Mapped, Ready, Shuffled, Sorter, SorterHandle, TakesInputs,
    Unshuffled,
};
pub use map::{Joined, MapTask, Mapper, SideTable};
pub use memory::{MIN_MEMORY, MemoryPool};
pub use reduce::{Group, Reducer, Side, SortedStream, Values};
pub use runtime::{Counters, GroupSize, JobHandle, Phase, Progress, Report};

/// Input formats: how files become records.
pub mod input {
    pub use mr_io::input::*;
    #[cfg(not(feature = "table-files"))]
    pub use mr_io::print_text;
    #[cfg(feature = "table-files")]
    pub use mr_table::{input::*, print_text};
}

/// Output formats: how records become files.
pub mod output {
    pub use mr_io::output::*;
    #[cfg(feature = "table-files")]
    pub use mr_table::output::*;
}

/// What only derived code uses.
#[doc(hidden)]
pub mod __private {
    pub use mr_io::__private::*;
    #[cfg(feature = "table")]
    pub use mr_table::__private::{column_of, if_table, nested_cells, read_field, write_nested};
}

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
        chains: "docs/chains.md",
        #[cfg(feature = "spark")]
        cluster: "docs/cluster.md",
        #[cfg(feature = "cli")]
        command: "docs/command.md",
        derives: "docs/derives.md",
        examples: "docs/examples.md",
        guarantees: "docs/guarantees.md",
        hadoop: "docs/hadoop.md",
        hdfs: "docs/hdfs.md",
        input: "docs/input.md",
        jobs: "docs/jobs.md",
        output: "docs/output.md",
        #[cfg(feature = "parquet")]
        parquet: "docs/parquet.md",
        s3: "docs/s3.md",
        sequence_files: "docs/sequence-files.md",
        sorter: "docs/sorter.md",
        #[cfg(all(feature = "pipe", unix))]
        streaming: "docs/streaming.md",
        tutorial: "docs/tutorial.md",
    }
}
