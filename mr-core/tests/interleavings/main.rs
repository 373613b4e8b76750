//! The memory pool and the ordered writer, under many schedules of their threads.
//!
//! The engine's own source files are compiled here against shuttle's locks. No wait times out, so
//! a lost wake-up shows as a deadlock. `MR_SCHEDULES=1000000` tries more.

#[allow(dead_code)]
#[path = "../../src/writer/ordered.rs"]
mod ordered;
#[allow(dead_code, unused_imports)]
#[path = "../../src/memory/pool/mod.rs"]
mod pool;
#[allow(dead_code)]
#[path = "../../src/prefetch.rs"]
mod prefetch;
#[allow(dead_code)]
#[path = "../../src/runtime/signal.rs"]
mod signal;

mod pool_tests;
mod sync;
mod writer_tests;

use mr_core::JobHandle;
use signal as runtime;

fn check(test: impl Fn() + Send + Sync + Copy + 'static) {
    let count = std::env::var("MR_SCHEDULES").map_or(2000, |count| count.parse().unwrap());
    shuttle::check_random(test, count);
    shuttle::check_pct(test, count, 3);
}
