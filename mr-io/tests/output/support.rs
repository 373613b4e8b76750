use std::time::{Duration, Instant};

use fastrand::Rng;
use mr_derive::Writable;
use mr_io::codec::Codec;
use mr_io::input::{ReadLimits, Split};
use mr_io::output::PieceFormat;
use mr_io::sequence::{Compression, SequenceInput};
use mr_io::{ErrorKind, OutputFormat, Owned, RecordWriter, Result};

use crate::harness::{LIMITS, assert_says, good, read_split, read_with};
pub use crate::memory_store::Part;
use crate::memory_store::run_task;

#[derive(Writable, Clone, Debug, PartialEq)]
#[mr(crate = mr_io, java_class = "OrderBean")]
pub struct OrderBean {
    pub id: i32,
    pub pid: i32,
    pub amount: i32,
    #[mr(java_utf)]
    pub pname: String,
}

/// Writes through one `RecordWriter`.
pub fn write<K: Owned, V: Owned>(
    format: &impl OutputFormat<K, V>,
    records: &[(K, V)],
) -> Result<Part> {
    run_task(1, |task| {
        let mut writer = format.open(task.clone())?;
        records.iter().try_for_each(|(key, value)| writer.write(key, value))?;
        writer.close()
    })
}

/// Writes through pieces that are cut at random, with several threads.
pub fn write_in_pieces<K: Owned, V: Owned>(
    format: &impl OutputFormat<K, V>,
    mut records: &[(K, V)],
    rng: &mut Rng,
) -> Result<Part> {
    let pieces = format.pieces().unwrap();
    run_task(rng.usize(2..5), |task| {
        let mut writer = pieces.open_part(task)?;
        while !records.is_empty() {
            let mut piece = Vec::new();
            for (key, value) in records.split_off(..rng.usize(..=records.len())).unwrap() {
                pieces.encode(key, value, &mut piece)?;
            }
            writer.write(&piece)?;
        }
        writer.close()
    })
}

pub fn printed<K: Owned, V: Owned>(format: &impl OutputFormat<K, V>, records: &[(K, V)]) -> String {
    String::from_utf8(write(format, records).unwrap().bytes).unwrap()
}

pub fn read_sequence<K: Owned, V: Owned>(
    input: &SequenceInput<K, V>,
    split_size: u64,
) -> Result<Vec<(K, V)>> {
    let limits = ReadLimits { batch_size: split_size.min(1 << 16) as usize, ..LIMITS };
    read_with(input, split_size, limits, |_, record| record).map(good)
}

pub fn keys_of_split(input: &SequenceInput<i32, String>, split: &Split) -> Vec<i32> {
    good(read_split(input, split, LIMITS, &mut Default::default(), &|_, (key, _)| key).unwrap())
}

#[track_caller]
pub fn assert_fails<T>(result: Result<T>, kind: ErrorKind, parts: &[&str]) {
    let error = result.err().expect("an error");
    assert_eq!(error.kind(), kind, "{error}");
    assert_says(&error.to_string(), parts);
}

/// The codecs whose features are on.
pub fn codecs() -> impl Iterator<Item = Codec> {
    Codec::ALL.into_iter().filter(|codec| codec.ensure_built().is_ok())
}

pub fn compressions() -> Vec<Compression> {
    let compressed = |codec| [Compression::Record(codec), Compression::Block(codec)];
    [Compression::None].into_iter().chain(codecs().flat_map(compressed)).collect()
}

pub fn from_hex(hex: &str) -> Vec<u8> {
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

/// Calls `check` with damaged copies of the samples: `rounds` times, and on for as long as
/// `MR_FUZZ_SECONDS` says, from the seed `MR_FUZZ_SEED`. It must not panic, or hold `memory` bytes,
/// and says whether the copy was read to its end.
pub fn fuzz<T>(
    samples: &[(T, Vec<u8>)],
    rounds: u64,
    memory: u64,
    check: impl Fn(&T, Vec<u8>) -> bool,
) {
    let setting = |name| std::env::var(name).map_or(0, |number| number.parse().unwrap());
    let deadline = Instant::now() + Duration::from_secs(setting("MR_FUZZ_SECONDS"));
    let first = setting("MR_FUZZ_SEED");
    let mut outcomes = [0u64; 2];
    for seed in (first..).take_while(|&seed| seed < first + rounds || Instant::now() < deadline) {
        let mut rng = Rng::with_seed(seed);
        let Some((label, bytes)) = rng.choice(samples) else { return };
        let mut bytes = bytes.clone();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..=bytes.len());
            let end = bytes.len().min(at + rng.usize(..5));
            let replacement = match rng.u8(..5) {
                0 => vec![0xff; end - at],
                1 => (rng.u32(..) >> rng.u32(..32)).to_be_bytes().to_vec(),
                2 => Vec::new(),
                _ => (at..end).map(|_| rng.u8(..)).collect(),
            };
            bytes.splice(at..end, replacement);
        }
        if rng.u8(..8) == 0 {
            bytes.truncate(rng.usize(..=bytes.len()));
        }
        let peak = allocation_counter::measure(|| outcomes[usize::from(check(label, bytes))] += 1)
            .bytes_max;
        assert!(peak < memory, "seed {seed} held {peak} bytes");
    }
    println!("{} refused, {} read", outcomes[0], outcomes[1]);
    assert!(!outcomes.contains(&0));
}
