//! Runs a join and a sum in a loop, until a counter says that the ranks have settled.

use std::cmp::Reverse;

use mr_core::aggregates::Sum;
use mr_core::cli::JobArgs;
use mr_core::{Audience, Error, ErrorKind, Result};

use super::edge_list::EdgeInput;

/// Rank the nodes of a graph of `from TAB to` edges by PageRank, with a damping of 0.85
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mr pagerank mr-examples/data/links.txt -o ranks")]
pub struct Args {
    #[command(flatten)]
    common: JobArgs,
    /// Stop once a round changes the ranks, which add up to 1, by no more than this in all
    #[arg(long, value_name = "F", default_value_t = 1e-6)]
    tolerance: f64,
}

/// The sum of all ranks. Integers add up alike in any order, where floats would not.
const ONE: u64 = 1 << 62;
/// Each round shrinks the change by the damping, and 0.85^300 is below any rounding.
const MAX_ROUNDS: u32 = 300;

/// Writes `node TAB rank`, by falling rank, then node.
pub fn run(Args { common, tolerance }: Args) -> Result<()> {
    let damped = |rank: u64| rank / 100 * 85;
    let job = |stage: &str| common.job(format!("pagerank: {stage}"));
    let rows = EdgeInput::new(common.inputs(), common.text_options());
    let edges = job("read").map(rows, |[from, to], out| out.emit(&from, &to));
    let edges = common.store(edges.map_only())?;
    let ends = job("degrees").map(&edges, |(from, to), out| {
        out.emit(from, (1_u64, 0_u64));
        out.emit(to, (0, 0));
    });
    // Each node's degree and rank. From ranks of 0, the first round gives all the same.
    let mut nodes = common.store(ends.sum())?;
    let count = nodes.report().counters.reduce_output_records.max(1);

    for round in 0..MAX_ROUNDS {
        let shares;
        let mut sums = job(&format!("round {round}, sum")).map(&nodes, |(node, old), out| {
            out.emit(node, (old.0, old.1, 0_u64));
        });
        if round > 0 {
            let links = job(&format!("round {round}, join"))
                .map(&edges, |(from, to), out| out.emit(from, to))
                .join(&nodes, |(node, old), out| out.emit(node, old))
                .inner(|_, to, (degree, rank), out| out.emit(to, rank / degree));
            shares = common.store(links)?;
            sums = sums.map(&shares, |(node, share), out| out.emit(node, (0, 0, share)));
        }
        // What no link passes on, as the rank of a node with no links, is spread over all.
        let spread = (ONE - damped(nodes.report().counter("linked"))) / count;
        let ranks = sums.aggregate_with(Sum, |node, (degree, old, received), out| {
            let rank = spread + damped(received);
            out.count("change", rank.abs_diff(old));
            out.count("linked", if degree > 0 { rank } else { 0 });
            out.emit(node, (degree, rank));
        });
        nodes = common.store(ranks)?;
        if nodes.report().counter("change") as f64 <= tolerance * ONE as f64 {
            let ranked = job("sort").map(&nodes, |(node, (_, rank)), out| {
                out.emit((Reverse(rank), node), ());
            });
            return common.run(ranked.total_order().reduce(|(Reverse(rank), node), _, out| {
                out.emit(node, rank as f64 / ONE as f64);
            }));
        }
    }
    Err(Error::new(ErrorKind::Limit, "the ranks do not settle")
        .advise(Audience::Command, "raise --tolerance"))
}
