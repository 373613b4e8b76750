//! Input formats, driven as the engine drives them.

#[cfg(feature = "time")]
mod access_log;
mod binary;
#[cfg(feature = "csv")]
mod csv;
mod encodings;
mod faults;
#[path = "../common/fixtures.rs"]
mod fixtures;
mod formats;
mod fuzz;
mod hadoop;
mod harness;
mod headers;
#[cfg(feature = "json")]
mod json;
#[cfg(feature = "json")]
mod json_keys;
mod lines;
mod paths;
mod rows;
