//! Numbers the nodes of a graph, and packs its edges into tiles of the adjacency matrix.
//!
//! A node has one number among all nodes, and another among the *sources*, which are those with
//! links. Numbers are cut into *blocks*, so that one block's ranks fit the cache. A *tile* holds
//! edges from one block of sources to one block of nodes.

use foldhash::HashMap;
use mr_core::cli::JobArgs;
use mr_core::{BoxError, Dataset, Emitter, Group, Reducer, Result, Writable};

use super::edge_list::EdgeInput;

pub const BLOCK: usize = 1 << 13;
/// Tiles are ended after so many edges in all, which bounds the memory and a record's size.
const HELD_EDGES: usize = 60_000;

/// The block of a number, and its place there.
pub fn locate(number: u64) -> (u64, u16) {
    (number / BLOCK as u64, (number % BLOCK as u64) as u16)
}

/// A node's links. With none, its `source` means nothing.
#[derive(Writable, Clone, Copy, Default)]
pub struct Links {
    pub source: u64,
    pub degree: u64,
}

/// What is known of a node once the sources have their numbers.
#[derive(Writable)]
enum Fact {
    LinkedFrom(u64),
    Links(Links),
}

/// A record of the graph, whose key is a block of nodes.
#[derive(Writable)]
pub enum Part<'a> {
    /// The nodes of a block come in the order of their numbers.
    Node { name: &'a str, links: Links },
    /// Each edge is its source's place and its node's. Those to one node are together.
    Tile { sources: u64, edges: &'a [u8] },
}

/// Reads the edges. Its report has a reducer's group for each node.
pub fn read(common: &JobArgs) -> Result<Dataset<u64, Part<'static>>> {
    // Partitions count apart, from numbers that are far apart.
    let first = |partition: usize| (partition as u64) << 48;
    let rows = EdgeInput::new(common.inputs(), common.text_options());
    let edges = common.job("pagerank: sources").map(rows, |[from, to], out| out.emit(&from, &to));
    let facts = common.store(edges.reduce_with(|part| Ok(NumberSources { next: first(part) })))?;
    let facts = common.job("pagerank: nodes").map(&facts, |(name, fact), out| out.emit(name, fact));
    common.store(facts.reduce_with(|part| Ok(NumberNodes { next: first(part), ..<_>::default() })))
}

struct NumberSources {
    next: u64,
}

impl Reducer<&'static str, &'static str> for NumberSources {
    type Key = &'static str;
    type Value = Fact;

    fn reduce(
        &mut self,
        from: &str,
        targets: &mut Group<'_, &'static str, &'static str>,
        out: &mut Emitter<'_, &'static str, Fact>,
    ) -> Result<(), BoxError> {
        let mut links = Links { source: self.next, degree: 0 };
        while let Some(to) = targets.next_value() {
            out.emit(to, Fact::LinkedFrom(links.source));
            links.degree += 1;
        }
        out.emit(from, Fact::Links(links));
        self.next += 1;
        Ok(())
    }
}

#[derive(Default)]
struct NumberNodes {
    next: u64,
    /// The open tiles, by their block of sources, and how many edges they hold.
    tiles: HashMap<u64, Vec<u8>>,
    held: usize,
}

impl NumberNodes {
    fn end_tiles(&mut self, out: &mut Emitter<'_, u64, Part<'static>>) {
        let mut tiles: Vec<_> = self.tiles.drain().collect();
        tiles.sort_unstable_by_key(|&(sources, _)| sources);
        for (sources, edges) in tiles {
            out.emit(locate(self.next).0, Part::Tile { sources, edges: &edges });
        }
        self.held = 0;
    }
}

impl Reducer<&'static str, Fact> for NumberNodes {
    type Key = u64;
    type Value = Part<'static>;

    fn reduce(
        &mut self,
        name: &str,
        facts: &mut Group<'_, &'static str, Fact>,
        out: &mut Emitter<'_, u64, Part<'static>>,
    ) -> Result<(), BoxError> {
        let ((block, place), mut links) = (locate(self.next), Links::default());
        for fact in facts.values() {
            match fact {
                Fact::Links(own) => links = own,
                Fact::LinkedFrom(source) => {
                    let (sources, from) = locate(source);
                    let edge = [from, place].map(u16::to_le_bytes);
                    self.tiles.entry(sources).or_default().extend(edge.as_flattened());
                    self.held += 1;
                    if self.held == HELD_EDGES {
                        self.end_tiles(out);
                    }
                }
            }
        }
        out.emit(block, Part::Node { name, links });
        if usize::from(place) + 1 == BLOCK {
            self.end_tiles(out);
        }
        self.next += 1;
        Ok(())
    }

    fn cleanup(mut self, out: &mut Emitter<'_, u64, Part<'static>>) -> Result<(), BoxError> {
        self.end_tiles(out);
        Ok(())
    }
}
