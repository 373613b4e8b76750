//! Groups by one field, and sorts each group by another.

use mr_core::cli::JobArgs;
use mr_core::key::{hash_partition, java_string_hash};
use mr_core::{Result, Row, SortKey, Writable};

/// Sort pairs of integers by the first, then the second
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  mr secondary-sort mr-examples/data/pairs.txt -o sorted --reducers 4"
)]
pub struct Args {
    #[command(flatten)]
    common: JobArgs,
}

#[derive(Row, Writable, SortKey)]
#[mr(sort_by(a, b), group_by(a))]
struct Pair {
    a: i32,
    b: i32,
}

/// Writes `a SPACE b`.
pub fn run(Args { common }: Args) -> Result<()> {
    let pairs = common
        .job("secondary-sort")
        .map(common.rows::<Pair>().blank_separated(), |pair, out| out.emit(pair, ()))
        // The Hadoop tutorial hashes the number as a Java string, so its part files match ours.
        .partition(|pair, reducers| {
            hash_partition(java_string_hash(itoa::Buffer::new().format(pair.a)), reducers)
        });
    common.run_separated(pairs.sorted(), " ")
}
