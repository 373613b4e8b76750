//! Encoding a composite key, and comparing it as raw bytes against decoding it first.
#![allow(missing_docs)]

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use fastrand::Rng;
use mr_core::key::{Compare, KeyReader};
use mr_core::writable::Reader;
use mr_core::{SortKey, Writable};

const KEYS: usize = 10_000;

#[derive(Writable, SortKey)]
#[mr(sort_by(pid, desc(pname)), group_by(pid))]
struct OrderBean<'a> {
    id: u32,
    pid: u32,
    amount: u32,
    pname: Option<&'a str>,
}

fn beans() -> Vec<OrderBean<'static>> {
    let mut random = Rng::with_seed(1);
    let names = [None, None, Some("kettle"), Some("washing machine")];
    let bean = |id| OrderBean {
        id,
        pid: random.u32(..100),
        amount: random.u32(..1000),
        pname: names[random.usize(..4)],
    };
    (0..KEYS as u32).map(bean).collect()
}

fn encode_each(
    encode: impl Fn(&OrderBean<'_>, &mut Vec<u8>) -> mr_core::Result<()>,
) -> Vec<Vec<u8>> {
    let encoded = |bean| {
        let mut bytes = Vec::new();
        encode(bean, &mut bytes).unwrap();
        bytes
    };
    beans().iter().map(encoded).collect()
}

fn read(bytes: &[u8]) -> OrderBean<'_> {
    OrderBean::read(&mut Reader::new(bytes)).unwrap()
}

fn encoding(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("encoding");
    group.throughput(Throughput::Elements(KEYS as u64));
    let (beans, mut out) = (beans(), Vec::new());
    group.bench_function("write Writable", |bencher| {
        bencher.iter(|| {
            out.clear();
            black_box(&beans).iter().try_for_each(|bean| OrderBean::write(bean, &mut out)).unwrap();
        });
    });
    group.bench_function("write sort key", |bencher| {
        bencher.iter(|| {
            out.clear();
            for bean in black_box(&beans) {
                OrderBean::encode_sorted(bean, &mut out).unwrap();
                OrderBean::encode_unsorted(bean, &mut out).unwrap();
            }
        });
    });
    let written = encode_each(OrderBean::write);
    group.bench_function("read Writable", |bencher| {
        bencher.iter(|| written.iter().for_each(|bytes| _ = black_box(read(bytes))));
    });
    let (sorted, unsorted) =
        (encode_each(OrderBean::encode_sorted), encode_each(OrderBean::encode_unsorted));
    let mut scratch = [0; 64];
    group.bench_function("read sort key", |bencher| {
        bencher.iter(|| {
            for (sorted, unsorted) in sorted.iter().zip(&unsorted) {
                black_box(
                    OrderBean::decode(&mut KeyReader::new(sorted, unsorted, &mut scratch)).unwrap(),
                );
            }
        });
    });
}

fn comparison(criterion: &mut Criterion) {
    let mut group = criterion.benchmark_group("comparison");
    group.throughput(Throughput::Elements(KEYS as u64 - 1));
    let (sorted, written) = (encode_each(OrderBean::encode_sorted), encode_each(OrderBean::write));
    group.bench_function("raw", |bencher| {
        bencher.iter(|| {
            black_box(&sorted)
                .array_windows()
                .filter(|[a, b]| OrderBean::compare_raw(a, b).is_lt())
                .count()
        });
    });
    group.bench_function("decoded", |bencher| {
        bencher.iter(|| {
            black_box(&written)
                .array_windows()
                .filter(|[a, b]| OrderBean::compare(&read(a), &read(b)).is_lt())
                .count()
        });
    });
}

criterion_group!(benches, encoding, comparison);
criterion_main!(benches);
