//! Output formats, codecs and SequenceFiles, driven as the engine drives them.

mod codecs;
#[cfg(feature = "csv")]
mod csv;
#[path = "../common/fixtures.rs"]
mod fixtures;
#[allow(dead_code)]
#[path = "../input/harness.rs"]
mod harness;
#[cfg(feature = "json")]
mod json;
#[path = "../common/memory_store.rs"]
mod memory_store;
#[cfg(feature = "compression")]
mod real_hadoop;
mod sequence;
mod sequence_damage;
mod sequence_fixtures;
mod support;
mod text;
