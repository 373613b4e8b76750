//! Values that go through serde, into a stored field or into JSON.

#[cfg(feature = "serde")]
mod field;
mod limits;
mod ordered;
#[cfg(feature = "serde")]
mod probe;
mod tagged;
#[cfg(feature = "serde")]
mod tagged_reader;

#[cfg(feature = "serde")]
pub use field::Serde;
#[cfg(feature = "serde")]
pub use limits::MAX_SERDE_BYTES;
pub(crate) use ordered::Watch;
pub use ordered::own_order;
