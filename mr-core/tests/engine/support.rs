use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use fastrand::Rng;
use mr_core::Job;

/// Any threads, budget and split size, with buffers so small that a little input takes every path.
pub fn any_job(random: &mut Rng) -> Job {
    let threads = random.choice([1, 2, 3, 4, 9, 64]).unwrap();
    let memory = random.choice([16, 64, 64, 256, 1024, 4096]).unwrap() << 20;
    Job::new("test")
        .threads(threads)
        .memory(memory)
        .split_size(random.choice([150, 1000, 7000, 1 << 20]).unwrap())
        .shrink_buffers(random.choice([1, 64, 512, 4096, 65_536]).unwrap())
}

/// The visible files of an output, by name.
pub fn files(dir: &Path) -> BTreeMap<String, String> {
    let entries = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap());
    entries
        .map(|entry| (entry.file_name().into_string().unwrap(), entry.path()))
        .filter(|(name, path)| !name.starts_with(['.', '_']) && path.is_file())
        .map(|(name, path)| (name, fs::read_to_string(path).unwrap()))
        .collect()
}

/// The contents of the visible files, in order.
pub fn parts(dir: &Path) -> Vec<String> {
    files(dir).into_values().collect()
}

/// Runs `case` with many seeds. `MR_SEEDS=1000` tries more.
pub fn for_seeds(count: u64, case: impl Fn(&mut Rng)) {
    let count = std::env::var("MR_SEEDS").map_or(count, |count| count.parse().unwrap());
    for seed in 0..count {
        let run = std::panic::AssertUnwindSafe(|| case(&mut Rng::with_seed(seed)));
        assert!(std::panic::catch_unwind(run).is_ok(), "failed with seed {seed}");
    }
}
