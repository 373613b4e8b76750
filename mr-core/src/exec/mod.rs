//! Runs a job: sets it up, connects its phases, and hands it to a [`Backend`].

mod backend;
mod dataset;
mod intake;
mod map_shuffle;
mod pipeline;
mod settings;

pub(crate) use backend::{Backend, Local, Program, StoreDir};
pub use dataset::{Dataset, DatasetRecords};
pub(crate) use dataset::{DatasetFormat, Index, Lineage, RECORDS, Stored, Unchanged};
pub(crate) use intake::{Collecting, Inlet};
pub(crate) use map_shuffle::{Grouping, MapShuffle, ShuffleOptions};
#[cfg(feature = "table-files")]
pub(crate) use pipeline::Phases;
pub(crate) use pipeline::{Execution, MapOnly, MapReduce, Pipeline};
pub use settings::MAX_REDUCERS;
pub(crate) use settings::{Settings, config_error};
