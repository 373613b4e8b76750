//! From sorted records to the reducer's output.

mod cogroup;
mod group;
mod grouping;
mod join;
mod merger;
mod partition;
mod phase;
mod reducer;
mod stream;
mod tally;

pub(crate) use cogroup::Shared;
pub use cogroup::Side;
pub use group::{Group, Values};
pub(crate) use grouping::{ByComparator, ByFields, WholeKey};
pub(crate) use join::{JoinReducer, LEFT, RIGHT, sided};
pub(crate) use merger::Merging;
pub(crate) use phase::{Partitioning, ReducePhase};
pub use reducer::Reducer;
pub(crate) use reducer::{Identity, ReducerSource, Setup, Stateless};
pub use stream::SortedStream;
