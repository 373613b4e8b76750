//! Dates, times and durations as ISO 8601 text, with one set of rules for every crate's types.

#[cfg(any(feature = "chrono", feature = "jiff"))]
pub mod duration;
#[cfg(any(feature = "chrono", feature = "jiff", feature = "table"))]
pub mod parse;
mod print;

pub use print::Text;

/// Nanoseconds in a second.
pub const BILLION: u32 = 1_000_000_000;

/// A date as it is written, which may not exist.
#[derive(Clone, Copy)]
pub struct Date {
    pub year: i32,
    pub month: u8,
    pub day: u8,
}

/// A time of day as it is written, which may not exist. A leap second is second 60.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Time {
    pub hour: u8,
    pub minute: u8,
    pub second: u8,
    /// Less than [`BILLION`].
    pub nanos: u32,
}
