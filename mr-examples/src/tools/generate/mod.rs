//! `mr generate`: seeded input for the example jobs and the benchmarks.

mod shape;
#[cfg(test)]
mod tests;
mod workload;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use mr_core::Result;
use mr_core::cli::parse_size;
use mr_core::fs::attempt;

use self::shape::Shape;
use self::workload::{Generator, Workload};

/// Write input for a job; the same options give the same bytes
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mr generate sort-records --size 5G -o records.txt")]
pub struct Args {
    workload: Workload,
    /// The file to create; for a join, a directory for orders.txt and products.txt
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// Multiply the workload's usual number of records
    #[arg(long, value_name = "F", default_value_t = 1.0, value_parser = parse_scale)]
    scale: f64,
    /// Write about this many bytes; K, M and G are powers of 1024
    #[arg(long, conflicts_with = "scale", value_parser = parse_size)]
    size: Option<u64>,
    /// Choose other random records
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten, next_help_heading = "Shape")]
    shape: Shape,
}

/// Far past any disk, and low enough that no arithmetic on counts overflows.
const MAX_RECORDS: u64 = 1 << 48;

/// Writes the workload. An existing file is an error.
pub fn run(args: Args) -> Result<()> {
    let generator = |records: f64| {
        let records = (records.round() as u64).clamp(1, MAX_RECORDS);
        Generator::new(args.workload, args.shape, records, args.seed)
    };
    let mut records = args.workload.usual_records() as f64 * args.scale;
    if let Some(size) = args.size {
        // A record's length depends a little on how many there are.
        for _ in 0..3 {
            records = size as f64 / generator(records).mean_record_len();
        }
    }

    let mut generator = generator(records);
    let mut path = args.output;
    if args.workload.is_join() {
        attempt("create", &path, || fs::create_dir(&path))?;
        let products = path.join("products.txt");
        write_lines(&products, generator.keys(), |pid, line| generator.product(pid, line))?;
        path.push("orders.txt");
    }
    write_lines(&path, generator.records(), |index, line| generator.record(index, line))
}

fn write_lines(path: &Path, count: u64, mut line: impl FnMut(u64, &mut Vec<u8>)) -> Result<()> {
    let mut file = attempt("create", path, || File::create_new(path))?;
    let mut buffer = Vec::new();
    for index in 0..count {
        line(index, &mut buffer);
        if buffer.len() >= 256 << 10 || index + 1 == count {
            attempt("write", path, || file.write_all(&buffer))?;
            buffer.clear();
        }
    }
    Ok(())
}

fn parse_scale(text: &str) -> Result<f64, &'static str> {
    let is_valid = |scale: &f64| scale.is_finite() && *scale > 0.0;
    text.parse().ok().filter(is_valid).ok_or("expected a number above 0")
}
