//! Sums each phone's traffic, then ranks the totals: two jobs with no text between them.

use mr_core::cli::JobArgs;
use mr_core::{Result, Row, SortKey, ToFields, Writable};

/// Sum rows of `phone TAB up TAB down` for each phone, and rank the phones of each prefix by total
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mr flow mr-examples/data/traffic.txt -o ranked")]
pub struct Args {
    #[command(flatten)]
    common: JobArgs,
    /// A part file for each prefix, and a last one for other phones; the first match counts
    #[arg(long, value_name = "LIST", value_delimiter = ',', default_value = "136,137,138,139")]
    prefixes: Vec<String>,
}

#[derive(Row)]
struct Traffic<'a> {
    phone: &'a str,
    up: u64,
    down: u64,
}

#[derive(Writable, SortKey, ToFields)]
#[mr(sort_by(desc(total), phone))]
struct Ranked<'a> {
    phone: &'a str,
    up: u64,
    down: u64,
    total: u64,
}

/// Writes `phone TAB up TAB down TAB total`, by falling total, then phone.
pub fn run(Args { common, prefixes }: Args) -> Result<()> {
    common.refuse_reducers("--prefixes sets the part files")?;
    let traffic = common.job("flow: sum").map(common.rows::<Traffic>(), |row, out| {
        out.emit(row.phone.trim(), (row.up, row.down));
    });
    let sums = common.store(traffic.sum())?;

    // A sum that is too large is no bad record to skip: it has no line of its own.
    let job = common.job("flow: rank").reducers(prefixes.len() + 1).skip_bad(0);
    let totals = job.map(&sums, |(phone, (up, down)), out| {
        let total = up.checked_add(down).ok_or_else(|| format!("{phone}'s total is over 2^64"))?;
        out.emit(Ranked { phone, up, down, total }, ());
        Ok(())
    });
    let by_prefix = totals.partition(|ranked, parts| {
        prefixes.iter().position(|prefix| ranked.phone.starts_with(prefix)).unwrap_or(parts - 1)
    });
    common.run(by_prefix.sorted())
}
