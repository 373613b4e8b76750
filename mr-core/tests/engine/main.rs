//! The engine through its public API.

mod aggregates;
mod check;
mod checkpoint;
mod cogroup;
mod failures;
mod file_sizes;
mod joins;
mod model;
mod outputs;
mod own_format;
mod pitfalls;
mod pool;
mod presorted;
mod rejects;
mod same_bytes;
mod saved;
mod scratch;
mod sharing;
mod sorter;
mod spills;
mod support;
mod tasks;
mod testing;
