//! From input to emitted records: planning tasks, and sharing them among threads.

mod input;
mod loans;
mod mapper;
mod merged;
mod order_check;
mod phase;
mod plan;
mod rejects;
mod sample;
mod segments;
mod side_table;
mod spares;

#[cfg(feature = "table-files")]
pub(crate) use self::order_check::OUT_OF_ORDER;
pub(crate) use input::{Input, MapInput, Plannable, SharedTask};
pub(crate) use loans::Borrower;
pub use mapper::{MapTask, Mapper};
pub(crate) use mapper::{Setup, Stateless};
pub(crate) use merged::choose_files;
pub(crate) use phase::{Inputs, MapPhase};
pub(crate) use plan::Plan;
pub(crate) use side_table::{Footprint, Lookups};
pub use side_table::{Joined, SideTable};
#[cfg(feature = "table-files")]
pub(crate) use spares::Spares;
