//! Whole jobs, from file to file, on a hundredth of the race's inputs.

use std::fs;

use clap::{Args, Command};
use criterion::{BatchSize, Criterion, Throughput, criterion_group, criterion_main};
use mr_core::Result;
use mr_examples::tools::{generate, sort};
use mr_examples::tutorials::{map_join, reduce_join, secondary_sort, word_count};
use tempfile::tempdir;

fn parse<A: Args>(words: &[&str]) -> A {
    let command = A::augment_args(Command::new("mr").no_binary_name(true));
    A::from_arg_matches(&command.get_matches_from(words)).unwrap()
}

fn bench<A: Args>(criterion: &mut Criterion, name: &str, workload: &str, job: fn(A) -> Result<()>) {
    let dir = tempdir().unwrap();
    let path = |name| format!("{}/{name}", dir.path().display());
    let [data, orders, products, output] =
        ["data", "data/orders.txt", "data/products.txt", "output"].map(path);
    generate::run(parse(&[workload, "--scale", "0.01", "-o", &data])).unwrap();
    let inputs: &[&str] =
        if workload == "reduce-join" { &[&orders, "--products", &products] } else { &[&data] };
    let call = [inputs, &["-o", &output, "--overwrite", "--quiet"]].concat();

    let mut group = criterion.benchmark_group("jobs");
    group.sample_size(20).throughput(Throughput::Bytes(fs::metadata(inputs[0]).unwrap().len()));
    group.bench_function(name, |bencher| {
        bencher.iter_batched(|| parse(&call), |args| job(args).unwrap(), BatchSize::PerIteration);
    });
}

fn jobs(criterion: &mut Criterion) {
    bench(criterion, "reduce-join", "reduce-join", reduce_join::run);
    bench(criterion, "map-join", "reduce-join", map_join::run);
    bench(criterion, "secondary-sort", "secondary-sort", secondary_sort::run);
    bench(criterion, "sort-records", "sort-records", sort::run);
    bench(criterion, "sort-urls", "sort-urls", sort::run);
    bench(criterion, "word-count", "word-count", word_count::run);
}

criterion_group!(benches, jobs);
criterion_main!(benches);
