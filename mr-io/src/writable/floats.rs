//! [`MAY_HOLD_FLOATS`](super::Writable::MAY_HOLD_FLOATS) for a type that is made of others.
//!
//! A constant cannot depend on itself, as that of a recursive type would. A type can only recurse
//! through a box or a collection, so each of those asks its contents for the next of five
//! constants, and the last is `true` without asking.

/// For a type that holds these types directly.
macro_rules! floats_in_fields {
    ($($T:ident),*) => {
        const MAY_HOLD_FLOATS: bool = $($T::MAY_HOLD_FLOATS)||*;
        const FLOATS_1: bool = $($T::FLOATS_1)||*;
        const FLOATS_2: bool = $($T::FLOATS_2)||*;
        const FLOATS_3: bool = $($T::FLOATS_3)||*;
        const FLOATS_4: bool = $($T::FLOATS_4)||*;
    };
}
pub(super) use floats_in_fields;

/// For a box or a collection of these types.
macro_rules! floats_in_contents {
    ($($T:ident),*) => {
        const MAY_HOLD_FLOATS: bool = $($T::FLOATS_1)||*;
        const FLOATS_1: bool = $($T::FLOATS_2)||*;
        const FLOATS_2: bool = $($T::FLOATS_3)||*;
        const FLOATS_3: bool = $($T::FLOATS_4)||*;
        const FLOATS_4: bool = true;
    };
}
pub(super) use floats_in_contents;
