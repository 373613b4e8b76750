//! Runs two joins in a loop, until a counter says that the ranks have settled.
//!
//! A round multiplies the adjacency matrix by the ranks, a tile at a time. So its records are a few
//! large ones, and none is a single edge.

mod edge_list;
mod graph;

use std::cmp::Reverse;

use mr_core::cli::JobArgs;
use mr_core::{Audience, Dataset, Emitter, Error, ErrorKind, Result};

use self::graph::{BLOCK, Links, Part, locate};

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

/// The nodes of a block, each with its rank.
type Ranks = Vec<(Links, u64)>;
/// Edges, with their block of nodes. The key is their block of sources.
type Tiles = Dataset<u64, (u64, &'static [u8])>;

/// Writes `node TAB rank`, by falling rank, then node.
pub fn run(Args { common, tolerance }: Args) -> Result<()> {
    let graph = graph::read(&common)?;
    let count = graph.report().counters.reduce_input_groups.max(1);
    let tiles = common.job("pagerank: tiles").map(&graph, |(nodes, part), out| {
        if let Part::Tile { sources, edges } = part {
            out.emit(sources, (nodes, edges));
        }
    });
    let tiles = common.store(tiles.map_only())?;
    let nodes = common.job("pagerank: start").map(&graph, |(block, part), out| {
        if let Part::Node { links, .. } = part {
            out.emit(block, links);
        }
    });
    let mut ranks = common.store(nodes.reduce(|block, nodes, out| {
        update(block, nodes.values().map(|links| (links, 0)).collect(), |_| ONE / count, out);
    }))?;

    for round in 1..=MAX_ROUNDS {
        if ranks.report().counter("change") as f64 <= tolerance * ONE as f64 {
            return write(&common, &graph, &ranks);
        }
        ranks = next_ranks(&common, round, &tiles, &ranks, count)?;
    }
    Err(Error::new(ErrorKind::Limit, "the ranks do not settle")
        .advise(Audience::Command, "raise --tolerance"))
}

fn next_ranks(
    common: &JobArgs,
    round: u32,
    tiles: &Tiles,
    ranks: &Dataset<u64, Ranks>,
    count: u64,
) -> Result<Dataset<u64, Ranks>> {
    let job = |step| common.job(format!("pagerank: round {round}, {step}"));
    let sums = job("multiply")
        .map(tiles, |(sources, tile), out| out.emit(sources, tile))
        .join(ranks, |(_, nodes), out| share(&nodes, out))
        .cogroup(|_, (tiles, runs), out| {
            let (mut shares, mut sums) = (vec![0; BLOCK], Vec::new());
            for (first, run) in runs.values() {
                shares[usize::from(first)..][..run.len()].copy_from_slice(&run);
            }
            while let Some((nodes, edges)) = tiles.next_value() {
                multiply(edges, &shares, &mut sums);
                out.emit(nodes, &sums[..]);
            }
        });
    let sums = common.store(sums)?;

    let damped = |rank: u64| rank / 100 * 85;
    // What no link passes on, as the rank of a node with no links, is spread over all.
    let spread = (ONE - damped(ranks.report().counter("linked"))) / count;
    let next = job("add")
        .map(&sums, |(block, sums), out| out.emit(block, sums))
        .join(ranks, |(block, nodes), out| out.emit(block, nodes))
        .cogroup(|block, (sums, nodes), out| {
            let mut received = vec![0; BLOCK];
            while let Some(sums) = sums.next_value() {
                for &[low, high, ref sum @ ..] in sums.as_chunks::<10>().0 {
                    received[place([low, high])] += u64::from_le_bytes(*sum);
                }
            }
            for nodes in nodes.values() {
                update(block, nodes, |place| spread + damped(received[place]), out);
            }
        });
    common.store(next)
}

fn place(bytes: [u8; 2]) -> usize {
    u16::from_le_bytes(bytes).into()
}

/// Emits what each source gives each of its links, in runs that start at a place of a block.
fn share(nodes: &Ranks, out: &mut Emitter<'_, u64, (u16, Vec<u64>)>) {
    let sources: Vec<_> = nodes.iter().filter(|(links, _)| links.degree > 0).collect();
    let follows = |a: &Links, b: &Links| b.source == a.source + 1 && locate(b.source).1 > 0;
    for run in sources.chunk_by(|a, b| follows(&a.0, &b.0)) {
        let (block, first) = locate(run[0].0.source);
        let shares: Vec<_> = run.iter().map(|(links, rank)| rank / links.degree).collect();
        out.emit(block, (first, shares));
    }
}

/// Fills `sums` with the place of each node that the edges lead to, and what it receives by them.
fn multiply(edges: &[u8], shares: &[u64], sums: &mut Vec<u8>) {
    sums.clear();
    for edges in edges.as_chunks::<4>().0.chunk_by(|a, b| a[2..] == b[2..]) {
        let sum: u64 = edges.iter().map(|&[low, high, ..]| shares[place([low, high])]).sum();
        sums.extend(&edges[0][2..]);
        sums.extend(sum.to_le_bytes());
    }
}

/// Emits a block with the `new` rank of each place, and counts what the next round needs.
fn update(
    block: u64,
    mut nodes: Ranks,
    new: impl Fn(usize) -> u64,
    out: &mut Emitter<'_, u64, Ranks>,
) {
    let (mut change, mut linked) = (0, 0);
    for (place, (links, rank)) in nodes.iter_mut().enumerate() {
        change += std::mem::replace(rank, new(place)).abs_diff(*rank);
        linked += if links.degree > 0 { *rank } else { 0 };
    }
    out.count("change", change);
    out.count("linked", linked);
    out.emit(block, nodes);
}

fn write(
    common: &JobArgs,
    graph: &Dataset<u64, Part<'static>>,
    ranks: &Dataset<u64, Ranks>,
) -> Result<()> {
    let named = common
        .job("pagerank: names")
        .map(graph, |(block, part), out| {
            if let Part::Node { name, .. } = part {
                out.emit(block, name);
            }
        })
        .join(ranks, |(block, nodes), out| out.emit(block, nodes))
        .cogroup(|_, (names, nodes), out| {
            for (_, rank) in nodes.values().flatten() {
                if let Some(name) = names.next_value() {
                    out.emit(name, rank);
                }
            }
        });
    let named = common.store(named)?;
    let ranked = common.job("pagerank: sort").map(&named, |(name, rank), out| {
        out.emit((Reverse(rank), name), ());
    });
    common.run(ranked.total_order().reduce(|(Reverse(rank), name), _, out| {
        out.emit(name, rank as f64 / ONE as f64);
    }))
}
