use std::collections::BTreeMap;
use std::mem::replace;

use crate::support::Sandbox;
use crate::{RESOURCES, generated};

fn pairs(text: &str) -> Vec<(&str, &str)> {
    text.lines().map(|line| line.split_once('\t').unwrap()).collect()
}

fn power_iteration<'a>(edges: &[(&'a str, &'a str)]) -> BTreeMap<&'a str, f64> {
    let mut links = BTreeMap::<_, Vec<_>>::new();
    for &(from, to) in edges {
        links.entry(from).or_default().push(to);
        links.entry(to).or_default();
    }
    let nodes: Vec<_> = links.keys().copied().collect();
    let evenly =
        |total: f64| nodes.iter().map(|&node| (node, total / nodes.len() as f64)).collect();
    (0..150).fold(evenly(1.0), |ranks: BTreeMap<_, f64>, _| {
        let mut next: BTreeMap<_, f64> = evenly(0.15);
        for (node, links) in &links {
            let targets = if links.is_empty() { &nodes } else { links };
            for target in targets {
                *next.get_mut(target).unwrap() += 0.85 * ranks[node] / targets.len() as f64;
            }
        }
        next
    })
}

fn assert_converges(sandbox: &Sandbox, edges: &str) {
    let [result, again] =
        RESOURCES.map(|flags| sandbox.result(&format!("pagerank {edges} {flags}")));
    assert_eq!(result, again);
    let ranks: Vec<(_, f64)> =
        pairs(&result).into_iter().map(|(node, rank)| (node, rank.parse().unwrap())).collect();
    assert!(ranks.is_sorted_by(|a, b| a.1 >= b.1));
    let edges = sandbox.read(edges);
    let expected = power_iteration(&pairs(&edges));
    assert_eq!(ranks.len(), expected.len());
    let error: f64 = ranks.iter().map(|(node, rank)| (rank - expected[node]).abs()).sum();
    assert!(error < 1e-6 * 0.85 / 0.15, "{error}");
}

#[test]
fn it_equals_power_iteration_with_floats() {
    assert_converges(&generated("pagerank --size 6K").0, "in");
}

#[test]
fn many_blocks_of_nodes_get_the_ranks_of_a_plain_loop() {
    const ONE: u64 = 1 << 62;
    const NODES: usize = 20_000;
    // Every third node has no links, and node 0 more than a tile holds.
    let links = |from: usize| [from + 1, from * 7, 0, 0, 0, 0, 0].map(|to| (from, to % NODES));
    let mut edges: Vec<_> = (0..NODES).filter(|node| node % 3 != 2).flat_map(links).collect();
    edges.extend((0..NODES).map(|to| (1, to)));
    let mut degrees = vec![0; NODES];
    edges.iter().for_each(|&(from, _)| degrees[from] += 1);
    let (mut ranks, mut change) = (vec![ONE / NODES as u64; NODES], ONE);
    while change as f64 > 0.25 * ONE as f64 {
        let linked: u64 = (0..NODES).filter(|&node| degrees[node] > 0).map(|it| ranks[it]).sum();
        let mut received = vec![0; NODES];
        edges.iter().for_each(|&(from, to)| received[to] += ranks[from] / degrees[from]);
        let spread = (ONE - linked / 100 * 85) / NODES as u64;
        let next = received.iter().map(|sum| spread + sum / 100 * 85);
        change = ranks.iter_mut().zip(next).map(|(old, new)| replace(old, new).abs_diff(new)).sum();
    }

    let sandbox = Sandbox::new();
    sandbox.write("in", edges.iter().map(|(a, b)| format!("{a} {b}\n")).collect::<String>());
    for flags in ["--memory 16M", "--reducers 2"] {
        let result = sandbox.result(&format!("pagerank in --tolerance 0.25 {flags}"));
        assert_eq!(pairs(&result).len(), NODES);
        for (node, rank) in pairs(&result) {
            assert_eq!(rank.parse(), Ok(ranks[node.parse::<usize>().unwrap()] as f64 / ONE as f64));
        }
    }
}

#[test]
fn a_node_with_no_links_shares_its_rank_with_all() {
    assert_converges(&Sandbox::new(), "links.txt");
}

/// The nodes of a graph in which all have the same rank.
#[track_caller]
fn nodes(edges: &str, flags: &str) -> Vec<String> {
    let sandbox = Sandbox::new();
    sandbox.write("in", edges);
    let run = |split| sandbox.result(&format!("pagerank in {flags} --tolerance 1 {split}"));
    let result = run("");
    assert_eq!(run("--split-size 5"), result);
    let ranks = pairs(&result);
    assert!(ranks.iter().all(|(_, rank)| *rank == ranks[0].1), "{result}");
    ranks.into_iter().map(|(node, _)| node.to_owned()).collect()
}

#[test]
fn comments_are_no_edges() {
    assert_eq!(nodes("# toy\n#\n #\tfrom a to b\n1 2 # there\n\n# back\n2 1\n", ""), ["1", "2"]);
    assert_eq!(nodes("#rust #go\n#go #rust\n", ""), ["#go", "#rust"]);
    assert_eq!(nodes("# a,b\n\"# 1\",c\nc,# 1\n", "--separator ,"), ["# 1", "c"]);
}

#[test]
fn only_a_first_row_of_known_names_is_a_header() {
    for header in ["source\ttarget", "# toy\n\nSRC DST", "\"From\" \"To\"", "FromNodeId ToNodeId"] {
        assert_eq!(nodes(&format!("{header}\n1 2\n2 1\n"), ""), ["1", "2"], "{header}");
    }
    assert_eq!(nodes("a b\nb a\nsrc dst\ndst src\n", ""), ["a", "b", "dst", "src"]);
    assert_eq!(nodes("source sink\nsink source\n", ""), ["sink", "source"]);

    let sandbox = Sandbox::new();
    sandbox.write("plain", "1 2\n1 3\n");
    sandbox.write("named", "weight,target,source,\n9, 2, 1,\n,3,1\n,,,\n");
    assert_eq!(sandbox.result("pagerank named --separator ,"), sandbox.result("pagerank plain"));
}

#[test]
fn a_header_that_cat_repeats_is_no_edge() {
    assert_eq!(nodes("from to\na b\n\u{feff}From To\nb a\n", ""), ["a", "b"]);
    let sandbox = Sandbox::new();
    sandbox.write("in", "from to\na b\nto from\nb a\n");
    sandbox.assert_fails("pagerank in -o out --skip-bad 9", 1, "in:3: this header orders");
}

#[test]
fn quotes_are_no_part_of_a_name() {
    let edges = "\"New York\" a\n\"a\"\t\"6\"\"\"\n6\" \"New York\"\n";
    assert_eq!(nodes(edges, ""), ["6\"", "New York", "a"]);
    assert_eq!(nodes("\"a b\nb \"a\n", "--literal-quotes"), ["\"a", "b"]);
}

#[test]
fn a_line_that_is_no_edge_is_named() {
    let sandbox = Sandbox::new();
    for (edges, message) in [
        ("1 2\n1,2\n", "in:2: expected 2 fields, found 1; name what stands between them"),
        ("1 2 3\n", "in:1: expected 2 fields, found 3"),
        ("a b c\nfrom to weight\n", "in:1: expected 2 fields, found 3"),
        ("from to weight\n1 2\n", "in:2: expected 3 fields, found 2"),
        ("1 2\n\"a b\n", "in:2: a quote is not closed on its line; read quotes as part of"),
    ] {
        sandbox.write("in", edges);
        sandbox.assert_fails("pagerank in -o out", 1, message);
    }
}
