//! Results that rounding, combining or timing could change, and must not.

use mr_core::aggregates::Mean;
use mr_core::input::MemoryInput;
use mr_core::output::TextOutput;
use mr_core::{Aggregate, BoxError, Job};

use crate::support::{any_job, for_seeds, parts};

/// Amounts of all sizes on three accounts, which add up to exactly 1 on each.
fn ledger() -> Vec<(u8, f64)> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut amount = || (random.u8(..3), random.f64() * 10_f64.powi(random.i32(-9..16)));
    let mut rows: Vec<_> =
        (0..1500).map(|_| amount()).flat_map(|(key, n)| [(key, n), (key, -n)]).collect();
    rows.extend([(0, 1.0), (1, 1.0), (2, 1.0)]);
    random.shuffle(&mut rows);
    rows
}

struct Plus;

impl Aggregate<f64> for Plus {
    type State = f64;
    type Output = f64;

    const COMMUTATIVE: bool = true;

    fn add(&self, total: &mut f64, value: f64) {
        *total += value;
    }

    fn merge(&self, total: &mut f64, later: f64) {
        *total += later;
    }

    fn finish(&self, total: f64) -> Result<f64, BoxError> {
        Ok(total)
    }
}

#[test]
fn floats_merge_from_left_to_right_and_sum_exactly() {
    let rows = ledger();
    let of = |key| rows.iter().filter(move |row| row.0 == key).map(|row| row.1);
    let in_order: Vec<_> = (0..3).map(|key| (key, of(key).sum::<f64>())).collect();
    assert!(in_order.iter().all(|&(_, total)| total != 1.0));
    let means: Vec<_> = (0..3).map(|key| (key, 1.0 / of(key).count() as f64)).collect();
    for_seeds(15, |random| {
        let job = any_job(random);
        let mapped = || job.clone().map(MemoryInput::new(&rows), |&(key, n), out| out.emit(key, n));
        assert_eq!(mapped().fold(|total, n| *total += n).collect().unwrap(), in_order);
        assert_eq!(mapped().combine(|total, n| *total += n).sorted().collect().unwrap(), in_order);
        assert_eq!(mapped().aggregate(Plus).collect().unwrap(), in_order);
        assert_eq!(mapped().sum().collect().unwrap(), [(0, 1.0), (1, 1.0), (2, 1.0)]);
        assert_eq!(mapped().aggregate(Mean).collect().unwrap(), means);
    });
}

#[test]
fn an_exact_merge_of_floats_combines_in_the_mappers() {
    let rows = ledger();
    let mapped =
        || Job::new("test").map(MemoryInput::new(&rows), |&(key, n), out| out.emit(key, n));
    let greatest = |most: &mut f64, n: f64| *most = most.max(n);
    let (plain, exact) = (
        mapped().fold(greatest).store().unwrap(),
        mapped().exact_merge().fold(greatest).store().unwrap(),
    );
    assert_eq!(plain.to_vec().unwrap(), exact.to_vec().unwrap());
    assert_eq!([&plain, &exact].map(|it| it.report().counters.combine_output_records), [3003, 3]);
}

fn sum(numbers: &[f64]) -> f64 {
    let mapped = Job::new("test").map(MemoryInput::new(numbers), |&n, out| out.emit((), n));
    mapped.sum().collect().unwrap()[0].1
}

#[test]
fn a_float_sum_is_the_nearest_float_to_the_true_one() {
    let (max, tiny, inf) = (f64::MAX, 5e-324, f64::INFINITY);
    assert_eq!(sum(&[max, max, -max]), max);
    assert_eq!(sum(&[max, max]), inf);
    assert_eq!(sum(&[tiny, max, tiny, -max, tiny]), 1.5e-323);
    assert_eq!(sum(&[-inf, max, max]), -inf);
    assert_eq!(sum(&[0.1; 10]), 1.0);
    assert!(sum(&[inf, -inf]).is_nan() && sum(&[1.0, f64::NAN]).is_nan());
    // Halfway goes to the even float, and anything at all beyond it to the next.
    assert_eq!(sum(&[-1.0, -f64::EPSILON / 2.0]), -1.0);
    assert_eq!(sum(&[-1.0, -f64::EPSILON / 2.0, -tiny]), -1.0 - f64::EPSILON);
    // The processor rounds one addition correctly.
    for_seeds(300, |random| {
        let a = random.u64(..);
        let b = (a ^ random.u64(..) >> random.u32(4..64)) ^ random.u64(..2) << 63;
        let [a, b] = [a, b].map(f64::from_bits);
        assert!((a + b).is_nan() || sum(&[a, b]) == a + b, "{a:e} + {b:e}");
    });
}

#[test]
fn a_total_order_after_a_combiner_is_cut_evenly_by_groups() {
    let mut random = fastrand::Rng::with_seed(1);
    let keys: Vec<u32> =
        (0..400).chain((0..4000).map(|_| random.u32(..400).min(random.u32(..400)))).collect();
    for_seeds(15, |random| {
        let dir = tempfile::tempdir().unwrap();
        let mapped = any_job(random)
            .reducers(4)
            .map(MemoryInput::new(&keys), |&key, out| out.emit(key, 1_u32));
        mapped.total_order().sum().run(dir.path().join("out"), TextOutput).unwrap();
        let parts = parts(&dir.path().join("out"));
        let firsts: Vec<_> = parts
            .iter()
            .map(|part| (part.split('\t').next().unwrap(), part.lines().count()))
            .collect();
        assert_eq!(firsts, [("0", 100), ("100", 100), ("200", 100), ("300", 100)]);
    });
}

#[test]
fn keys_that_a_comparator_finds_equal_have_one_combined_value() {
    let words: Vec<_> = ["b", "a", "B", "A", "ab", "b"].repeat(200);
    for_seeds(10, |random| {
        let mapped =
            any_job(random).map(MemoryInput::new(&words), |&word, out| out.emit(word, 1_u32));
        let sorted = mapped
            .sort_by(|a, b| a.to_lowercase().cmp(&b.to_lowercase()))
            .combine(|all, n| *all += n);
        let values = sorted.group_by(|a, b| a[..1].to_lowercase().cmp(&b[..1].to_lowercase()));
        let values = values
            .reduce(|first, group, out| out.emit(first.to_owned(), Vec::from_iter(group.values())));
        assert_eq!(
            values.collect().unwrap(),
            [("a".into(), vec![400, 200]), ("b".into(), vec![600])]
        );
    });
}
