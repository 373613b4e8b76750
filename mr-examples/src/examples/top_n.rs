//! Finds the highest scores with an aggregate, so that mappers pass on only their own best.

use std::num::NonZero;

use mr_core::aggregates::TopN;
use mr_core::cli::JobArgs;
use mr_core::{Result, Row};

/// Find the rows of `group TAB item TAB score` with the highest scores, in each group or overall
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mr top-n mr-examples/data/scores.txt -n 2 -o top")]
pub struct Args {
    #[command(flatten)]
    common: JobArgs,
    /// How many rows to keep; equal scores stay in input order
    #[arg(short = 'n', long, value_name = "N", default_value = "10")]
    top: NonZero<usize>,
    /// Rank all rows together
    #[arg(long)]
    overall: bool,
    /// Also keep the rows that tie with the last, up to 10,000
    #[arg(long)]
    with_ties: bool,
}

#[derive(Row)]
struct Score<'a> {
    group: &'a str,
    item: &'a str,
    score: i64,
}

/// Writes the rows by group, unless `--overall`, then by falling score.
pub fn run(Args { common, top, overall, with_ties }: Args) -> Result<()> {
    let (job, rows) = (common.job("top-n"), common.rows::<Score>());
    let ranking = TopN::<Entry>::new(top.get());
    let ranking = if with_ties { ranking.with_ties(10_000) } else { ranking };
    // A row's group is in its key or, overall, in its entry.
    let scores = job.map(rows, |Score { group, item, score }, out| match overall {
        true => out.emit("", (score, (group, item))),
        false => out.emit(group, (score, ("", item))),
    });
    common.run(scores.aggregate_with(ranking, |key, best, out| {
        for (score, Entry { group, item }) in best {
            out.emit(if overall { &*group } else { key }, (&item, score));
        }
    }))
}

#[derive(mr_core::Writable)]
struct Entry {
    group: String,
    item: String,
}

impl From<(&str, &str)> for Entry {
    fn from((group, item): (&str, &str)) -> Self {
        Entry { group: group.to_owned(), item: item.to_owned() }
    }
}
