//! How a job's keys are sorted and partitioned.

use memchr::memmem::Finder;
use mr_core::Result;
use mr_core::key::{combine_hashes, hash_bytes, hash_partition, java_string_hash};

use super::key_spec::KeySpec;
use super::order::Order;
use super::properties::{COMPARATOR, PARTITIONER, Properties, class};
use super::wrong_call;

pub struct Keys {
    pub order: Order,
    hash: Hash,
}

/// Which of Hadoop's hash codes chooses the reducer.
enum Hash {
    Text,
    /// Of the `LongWritable` that the key spells.
    Long,
    Fields(Vec<KeySpec>),
}

impl Keys {
    /// Keys that `are_offsets` are numbers to Hadoop, and all others are text.
    pub fn new(partitioner: Option<&str>, are_offsets: bool, given: &Properties) -> Result<Self> {
        let parse = |name: &str, options: Option<&str>| {
            KeySpec::parse_all(options.unwrap_or_default())
                .map_err(|problem| wrong_call(format!("{name}: {problem}")))
        };
        let specs = |name| parse(name, given.get(name));

        let known = [("KeyFieldBasedComparator", true), ("Text$Comparator", false)];
        let specs_of_order = match given.get(COMPARATOR) {
            Some(name) if class(COMPARATOR, name, &known)? => {
                specs("mapreduce.partition.keycomparator.options")?
            }
            None if are_offsets => vec![KeySpec::NUMBER],
            _ => Vec::new(),
        };
        let known = [("KeyFieldBasedPartitioner", true), ("HashPartitioner", false)];
        let hash = match partitioner.or(given.get(PARTITIONER)) {
            Some(name) if class("-partitioner", name, &known)? => {
                const FIELDS: &str = "num.key.fields.for.partition";
                Hash::Fields(match given.number::<u32>(FIELDS)? {
                    Some(0) => Vec::new(),
                    Some(count) => parse(FIELDS, Some(&format!("-k1,{count}")))?,
                    None => specs("mapreduce.partition.keypartitioner.options")?,
                })
            }
            _ if are_offsets => Hash::Long,
            _ => Hash::Text,
        };
        let separator = given.separator("mapreduce.map.output.key.field.separator");
        let separator = Finder::new(separator).into_owned();
        Ok(Keys { order: Order { specs: specs_of_order, separator }, hash })
    }

    /// The reducer of a key that [`Order::encode`] gave.
    #[inline]
    pub fn partition(&self, encoded: &[u8], reducers: usize) -> usize {
        let key = self.order.decode(encoded);
        let hash = match &self.hash {
            Hash::Text => hash_bytes(key),
            Hash::Long => key.iter().fold(0_i32, |low_bits, &digit| {
                low_bits.wrapping_mul(10).wrapping_add(i32::from(digit & 0xf))
            }),
            // This partitioner goes by way of a Java string, which replaces what is not UTF-8.
            Hash::Fields(specs) if specs.is_empty() => {
                java_string_hash(&String::from_utf8_lossy(key))
            }
            Hash::Fields(specs) if key.is_ascii() => self.hash_fields(specs, key),
            Hash::Fields(specs) => self.hash_fields(specs, String::from_utf8_lossy(key).as_bytes()),
        };
        hash_partition(hash, reducers)
    }

    fn hash_fields(&self, specs: &[KeySpec], key: &[u8]) -> i32 {
        let stretches = specs.iter().filter_map(|spec| spec.find(key, &self.order.separator));
        stretches.flatten().fold(0, |hash, &byte| combine_hashes(hash, (byte as i8).into()))
    }
}
