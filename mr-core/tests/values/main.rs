//! The wire format, the key layout and the derives.

mod cells;
mod emit;
mod floats;
mod foreign;
mod foreign_text;
mod fuzz;
mod golden;
mod hadoop;
mod limits;
mod order;
mod random;
mod rows;
mod serde_fields;
mod shapes;
mod stored;
mod stored_records;
mod support;
mod types;
