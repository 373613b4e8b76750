use std::cmp::Ordering;

use mr_core::key::KeyReader;
use mr_core::{Result, SortKey, Writable};

#[derive(Writable)]
struct Newest(u32);

impl SortKey for Newest {
    fn encode_sorted(key: &Self, out: &mut Vec<u8>) -> Result<()> {
        u32::encode_sorted(&key.0, out)
    }

    fn decode<'a>(input: &mut KeyReader<'a>) -> Result<Self::At<'a>> {
        u32::decode(input).map(Newest)
    }

    fn partition_hash(key: &Self) -> i32 {
        u32::partition_hash(&key.0)
    }

    fn describe(key: &Self, out: &mut String) {
        u32::describe(&key.0, out);
    }

    fn compare(a: &Self, b: &Self) -> Ordering {
        b.0.cmp(&a.0)
    }

    fn compare_raw(a: &[u8], b: &[u8]) -> Ordering {
        b.cmp(a)
    }
}

fn main() {}
