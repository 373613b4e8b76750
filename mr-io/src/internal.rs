//! What `mr-table` builds on, beside the public items. It may change in any release.

pub use crate::__emit_as as emit_as;
pub use crate::__for_each_tuple as for_each_tuple;
pub use crate::blocks::{LONG_RECORD, starts_block};
pub use crate::codec::{encode::Compress, file_codec::FileCodec};
pub use crate::print::print_any;
pub use crate::row::digits::plain_integer;
pub use crate::row::parse::excerpt;
pub use crate::sync::lock;

/// Makes the public items of private modules reachable.
macro_rules! expose {
    ($($(#[$needs:meta])* $name:ident = $($module:ident)::+;)*) => {$(
        $(#[$needs])*
        pub mod $name {
            pub use crate::$($module)::+::*;
        }
    )*};
}

expose! {
    append = writable::append;
    #[cfg(feature = "chrono")]
    chrono = foreign::chrono;
    #[cfg(feature = "csv")]
    csv = output::csv;
    decimal = key::decimal;
    iso = row::iso;
    #[cfg(feature = "jiff")]
    jiff = foreign::jiff;
    #[cfg(feature = "json")]
    json = input::json;
    part = output::part;
    rows = input::rows;
    scan = writable::scan;
    sweep = writable::sweep;
    text = input::text;
}
