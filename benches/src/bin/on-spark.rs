//! mr's side of `benches/spark/run`: it repeats jobs in one process, so that Spark starts once.

use std::process::ExitCode;
use std::time::Instant;

use clap::Parser;
use mr_core::{Result, cli};
use mr_examples::tools::generate;
use mr_examples::tutorials::{reduce_join, secondary_sort};

#[derive(Parser)]
enum Command {
    Generate(generate::Args),
    /// Prints each run's job, number and seconds. Its output is DIR/JOB.NUMBER
    Race {
        master: String,
        dir: String,
        runs: usize,
    },
}

#[derive(Parser)]
enum Raced {
    ReduceJoin(reduce_join::Args),
    SecondarySort(secondary_sort::Args),
}

fn race(master: &str, dir: &str, runs: usize) -> Result<()> {
    let [orders, products, pairs] =
        ["reduce-join/orders.txt", "reduce-join/products.txt", "secondary-sort"]
            .map(|name| format!("{dir}/{name}"));
    for call in
        [&["reduce-join", &orders, "--products", &products][..], &["secondary-sort", &pairs]]
    {
        for run in 0..runs {
            let output = format!("{dir}/{}.{run}", call[0]);
            let flags = ["--quiet", "-o", &output, "--spark", master];
            let start = Instant::now();
            match Raced::parse_from([&["mr"], call, &flags].concat()) {
                Raced::ReduceJoin(args) => reduce_join::run(args)?,
                Raced::SecondarySort(args) => secondary_sort::run(args)?,
            }
            println!("{} {run} {}", call[0], start.elapsed().as_secs_f64());
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    cli::main(|command| match command {
        Command::Generate(args) => generate::run(args),
        Command::Race { master, dir, runs } => race(&master, &dir, runs),
    })
}
