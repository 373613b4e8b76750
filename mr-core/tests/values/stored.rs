//! What an earlier version stored still reads.

use std::fs;

use mr_core::Job;
use mr_core::sequence::SequenceInput;

use crate::stored_records::{Order, orders};
use crate::support::{read, write};

const DIR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/stored");

#[test]
fn writable_bytes_and_serde_fields() {
    let bytes = fs::read(format!("{DIR}/orders.bin")).unwrap();
    assert_eq!(read::<Vec<(u32, Order)>>(&bytes), orders());
    // The first has no hash map inside its serde field, so its bytes are also still the same.
    assert!(bytes[4..].starts_with(&write::<(u32, Order)>(&orders()[0])));
}

#[test]
fn sequence_files_that_record_no_shape() {
    for (name, class) in [("orders.seq", None), ("beans.seq", Some("com.example.Order"))] {
        let input = SequenceInput::<u32, Order>::new(format!("{DIR}/{name}"));
        let input = class.into_iter().fold(input, SequenceInput::value_class);
        let job = Job::new("read").map(input, |(id, order), out| out.emit(id, order));
        assert_eq!(job.collect().unwrap(), orders(), "{name}");
    }
}
