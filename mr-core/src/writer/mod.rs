//! From the records that threads emit to the files of an output format.

mod cutter;
mod destination;
mod format;
mod ordered;
mod parts;
mod raw;
mod records;
mod rolling;
mod sink;

#[cfg(feature = "table-files")]
pub(crate) use cutter::{Cutter, Series, first_where};
pub(crate) use destination::{Destination, FormatAdapter};
pub(crate) use format::ErasedFormat;
#[cfg(feature = "table-files")]
pub(crate) use ordered::Outlet;
pub(crate) use ordered::{Files, Ordered, Sizes};
pub(crate) use parts::{Parts, TaskId};
pub(crate) use records::{DescribeKey, Plain, plain_len, plain_records};
pub(crate) use rolling::{GroupId, Rolling};
pub(crate) use sink::Sink;

use crate::runtime::Runtime;

/// A morsel that fills so many pieces is a hot group: a usual one fills a few.
const LONG_MORSEL: u64 = 32;

/// Orders the output of all of a job's threads.
pub(crate) fn ordered<'o, Id: Clone + PartialEq>(
    runtime: &'o Runtime,
    files: &'o dyn Files<Id>,
    first: Option<Id>,
) -> mr_io::Result<Ordered<'o, Id>> {
    let (budget, (usual, most)) = (&runtime.budget, runtime.budget.waiting_output());
    let long_morsel = if budget.threads > 1 { LONG_MORSEL } else { u64::MAX };
    let sizes = Sizes { piece: budget.write_size(), usual, most, long_morsel };
    Ordered::new(files, first, &runtime.signal, &runtime.serial, sizes)
}
pub(crate) use self::raw::{Marked, Raw};
