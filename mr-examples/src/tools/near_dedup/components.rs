//! Connected components in fixed memory, by the alternating stars of Kiveris and others.
//!
//! Each step points some neighbours of a node at the least one. Links never grow in number, and a
//! path halves in about each round.

use mr_core::cli::JobArgs;
use mr_core::{Dataset, Group, Result, SortKey, Writable};

use super::documents::Document;
use super::stage;

/// Pairs of a later and an earlier document.
pub type Links = Dataset<Document, Document>;

/// A reducer sees the least neighbour first, and so holds no others.
#[derive(Writable, SortKey)]
#[mr(group_by(node))]
struct Link {
    node: Document,
    neighbour: Document,
}

/// One link from each document of a component to its first.
pub fn to_firsts(common: &JobArgs, mut links: Links) -> Result<Links> {
    let mut round = 0;
    loop {
        round += 1;
        let downward = stage(common, &format!("round {round}, small stars"))
            .map(&links, |(node, neighbour), out| out.emit(Link { node, neighbour }, ()));
        links = common.store(downward.reduce(|Link { node, neighbour: least }, links, out| {
            for neighbour in neighbours(links) {
                out.emit(if neighbour == least { node } else { neighbour }, least);
            }
        }))?;

        let both_ways = stage(common, &format!("round {round}, large stars"));
        let both_ways = both_ways.map(&links, |(later, earlier), out| {
            out.emit(Link { node: later, neighbour: earlier }, ());
            out.emit(Link { node: earlier, neighbour: later }, ());
        });
        links = common.store(both_ways.reduce(|Link { node, neighbour: least }, links, out| {
            let mut count = 0;
            for neighbour in neighbours(links) {
                count += 1;
                if neighbour > node {
                    out.emit(neighbour, least.min(node));
                }
            }
            // In a star, a node is the least or has one neighbour.
            if least < node && count > 1 {
                out.count("unsettled", 1);
            }
        }))?;
        if links.report().counter("unsettled") == 0 {
            return Ok(links);
        }
    }
}

/// Each once, in order.
fn neighbours(links: &mut Group<'_, Link, ()>) -> impl Iterator<Item = Document> {
    let mut last = None;
    std::iter::from_fn(|| links.next().map(|(link, ())| link.neighbour))
        .filter(move |&neighbour| last.replace(neighbour) != Some(neighbour))
}
