use std::collections::{HashMap, HashSet};

use clap::{Parser, ValueEnum};

use super::*;

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    args: Args,
}

fn run_into(path: &Path, options: &str) -> Result<()> {
    let words = ["generate", "-o", path.to_str().unwrap()].into_iter().chain(options.split(' '));
    run(Command::try_parse_from(words).unwrap().args)
}

fn generate(options: &str) -> String {
    let dir = tempfile::tempdir().unwrap();
    let path = dir.path().join("data");
    run_into(&path, options).unwrap();
    fs::read_to_string(if path.is_dir() { path.join("orders.txt") } else { path }).unwrap()
}

fn counts<'a>(keys: impl Iterator<Item = &'a str>) -> Vec<usize> {
    let mut counts = HashMap::new();
    keys.for_each(|key| *counts.entry(key).or_default() += 1);
    counts.into_values().collect()
}

#[test]
fn every_workload_follows_its_seed_and_size() {
    for workload in Workload::value_variants() {
        let name = workload.to_possible_value().unwrap().get_name().to_owned();
        let text = generate(&format!("{name} --size 64K"));
        assert!((57_000..74_000).contains(&text.len()), "{name}: {}", text.len());
        let small = |seed| generate(&format!("{name} --scale 0.0002 --seed {seed}"));
        assert_eq!(small(1), small(1));
        assert_ne!(small(1), small(2));
    }
}

#[test]
fn keys_can_be_few_distinct_or_hot() {
    let lines = |shape| counts(generate(&format!("sort-records --scale 0.001 {shape}")).lines());
    assert_eq!(lines("--keys 1"), [5000]);
    assert_eq!(lines("--keys 7").len(), 7);
    assert_eq!(lines("--distinct").len(), 5000);
    for shape in ["--hot 0.3", "--hot 0.3 --order sorted"] {
        assert!((1400..1600).contains(&lines(shape).into_iter().max().unwrap()));
    }
    let words = generate("word-count --scale 0.001 --distinct");
    assert!(counts(words.split_ascii_whitespace()).into_iter().all(|count| count == 1));
    let words = generate("word-count --scale 0.001 --keys 60 --uniform");
    let counts = counts(words.split_ascii_whitespace());
    assert!(counts.len() == 60 && counts.iter().all(|count| (850..1150).contains(count)));
}

#[test]
fn order_holds_under_other_shapes() {
    for options in ["sort-records --hot 0.5", "sort-urls --non-ascii --prefix 9"] {
        let text = |order| generate(&format!("{options} --scale 0.0003 --order {order}"));
        assert!(text("sorted").lines().is_sorted());
        assert!(text("reversed").lines().rev().is_sorted());
    }
    let text = generate("secondary-sort --scale 0.0001 --keys 10 --negative --order sorted");
    let numbers = |line: &str| line.split(' ').map(|n| n.parse().unwrap()).collect::<Vec<i32>>();
    assert!(text.starts_with("-5 -500000000\n") && text.lines().map(numbers).is_sorted());
}

#[test]
fn friendship_is_mutual() {
    let text = generate("common-friends --scale 0.001");
    let rows = text.lines().map(|line| line.split_once(':').unwrap());
    let pairs: HashSet<_> =
        rows.flat_map(|(a, list)| list.split(',').map(move |b| (a, b))).collect();
    assert!(pairs.len() > 1000 && pairs.iter().all(|&(a, b)| a != b && pairs.contains(&(b, a))));
}

#[test]
fn an_existing_file_is_kept() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, "mine").unwrap();
    assert!(run_into(file.path(), "flow --scale 0.0001").is_err());
    assert_eq!(fs::read_to_string(&file).unwrap(), "mine");
}
