//! Random bytes through every format of text. `MR_FUZZ_SECONDS` goes on for that long, with new seeds.

use std::time::{Duration, Instant};

use fastrand::Rng;
use mr_io::input::{InputFormat, ReadLimits, RowInput, TextInput};

use crate::harness::*;

const PIECES: &str = "\n \r \r\n \n\n \t , \" \"\" 1 23 - \n1\t \n2, 米 \u{feff} pid product_name \
                      \npid\tproduct_name\n \
                      {\"k\": } [ ] \\ \0 0123456789012345678";

#[derive(mr_derive::Row)]
#[mr(crate = mr_io)]
struct AllText<'a> {
    pid: &'a str,
    product_name: &'a str,
}

/// Any sizes give the same records and bad lines, or else both fail.
fn check<F: InputFormat>(format: &F, rng: &mut Rng, show: impl Fn(u64, F::Record<'_>) -> String) {
    let limits = ReadLimits { batch_size: rng.usize(1..200), ..LIMITS };
    let found = read_with(format, rng.u64(1..100), limits, &show);
    assert_eq!(found.ok(), read_with(format, UNSPLIT, LIMITS, &show).ok());
}

fn round(files: &Files, rng: &mut Rng) {
    let pieces: Vec<_> = PIECES.split(' ').chain([" "]).collect();
    let mut bytes = random_text(rng, &pieces, 80).into_bytes();
    for _ in 0..rng.usize(..6).saturating_sub(3) {
        bytes.insert(rng.usize(..=bytes.len()), rng.u8(..));
    }
    if rng.u8(..20) == 0 {
        bytes.splice(..0, *b"\xff\xfe");
    }
    let path = files.add("in", bytes);
    let line = |offset, line: &str| format!("{offset} {line}");
    check(&TextInput::new(&path), rng, line);
    check(&TextInput::new(&path).encoding("gbk"), rng, line);
    check(&TextInput::new(&path).delimiter(pieces[rng.usize(..pieces.len())]), rng, line);
    check(&TextInput::new(&path).bytes(), rng, |offset, line| format!("{offset} {line:?}"));
    check(&TextInput::new(&path).keep_lone_cr(), rng, line);
    check(&RowInput::<Product>::new(&path), rng, show_product);
    check(&RowInput::<Product>::new(&path).blank_separated(), rng, show_product);
    let show = |_, row: AllText| format!("{:?}", (row.pid, row.product_name));
    check(&RowInput::<AllText>::new(&path), rng, show);
    check(&RowInput::<AllText>::new(&path).header(true), rng, show);
    #[cfg(feature = "csv")]
    check(&mr_io::input::CsvInput::<Product>::new(&path), rng, show_product);
    #[cfg(feature = "json")]
    check(&mr_io::input::JsonFieldsInput::new(&path, ["k"]), rng, |_, line| format!("{line:?}"));
}

#[test]
fn any_bytes_are_read_alike_at_any_size() {
    let seconds = std::env::var("MR_FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let (files, deadline) = (Files::new(), Instant::now() + Duration::from_secs(seconds));
    let more = std::iter::from_fn(|| (Instant::now() < deadline).then(|| fastrand::u64(..)));
    for seed in (0..200).chain(more) {
        let result = std::panic::catch_unwind(|| round(&files, &mut Rng::with_seed(seed)));
        assert!(result.is_ok(), "seed {seed}");
    }
}
