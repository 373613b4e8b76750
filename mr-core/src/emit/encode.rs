//! Turns a mapper's records into the frames of the shuffle.

use mr_io::key::hash_partition;
use mr_io::{Error, ErrorKind, Result, SortKey, Writable};

use crate::runtime::Counters;
use crate::shuffle::{Collector, KeyLayout, Tag};
use crate::writer::Sink;

/// A user's choice of a key's partition, given the number of them.
pub(crate) type Partitioner<'j, K> = dyn Fn(&<K as Writable>::At<'_>, usize) -> usize + Sync + 'j;

pub(crate) struct KeyEncoder<'j, K: Writable> {
    pub layout: KeyLayout,
    pub reducers: usize,
    /// `None` is Hadoop's hash partitioner.
    pub partitioner: Option<&'j Partitioner<'j, K>>,
}

impl<K: SortKey> KeyEncoder<'_, K> {
    /// The front of a frame's key, where the layout has one.
    #[inline(always)]
    pub fn partition(&self, key: &K::At<'_>) -> Result<[u8; 2]> {
        let partition = match self.partitioner {
            None => hash_partition(K::partition_hash(key), self.reducers),
            Some(partitioner) => partitioner(key, self.reducers),
        };
        if partition >= self.reducers {
            return Err(self.out_of_range(key, partition));
        }
        Ok((partition as u16).to_be_bytes())
    }

    #[cold]
    fn out_of_range(&self, key: &K::At<'_>, partition: usize) -> Error {
        let (key, reducers) = (KeyLayout::describe_key::<K>(key), self.reducers);
        let message = format!(
            "the partitioner put key {key} in partition {partition}, outside 0..{reducers}"
        );
        Error::new(ErrorKind::UserCode, message)
    }
}

/// A [`Sink`] that ends in a shuffle. Its morsels are the batches of a shared task.
pub(crate) trait ShuffleSink<K: Writable, V: Writable>: Sink<K, V> {
    fn begin_task_group(&mut self, group: u16) -> Result<()>;

    fn begin_segment(&mut self, first_task: usize) -> Result<()>;

    fn finish(self: Box<Self>, counters: &mut Counters) -> Result<()>;
}

/// Passes each record on as it is.
pub(crate) struct PlainSink<'s, K: SortKey> {
    pub collector: Collector<'s>,
    pub encoder: KeyEncoder<'s, K>,
    tag: Tag,
}

impl<'s, K: SortKey> PlainSink<'s, K> {
    pub fn new(collector: Collector<'s>, encoder: &KeyEncoder<'s, K>) -> Self {
        PlainSink { collector, encoder: KeyEncoder { ..*encoder }, tag: Tag::default() }
    }

    /// Adds a record whose value `write_value` appends.
    #[inline(always)]
    pub fn push_key(
        &mut self,
        key: &K::At<'_>,
        write_value: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        self.push(
            #[inline(always)]
            |encoder| encoder.partition(key),
            #[inline(always)]
            |out| K::encode_sorted(key, out),
            #[inline(always)]
            |out| {
                K::encode_unsorted(key, out)?;
                write_value(out)
            },
        )
    }

    /// Adds a frame, whose sorted bytes and rest the last two functions append.
    #[inline(always)]
    pub fn push(
        &mut self,
        partition: impl FnOnce(&KeyEncoder<'s, K>) -> Result<[u8; 2]>,
        sorted: impl FnOnce(&mut Vec<u8>) -> Result<()>,
        rest: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        let PlainSink { collector, encoder, tag } = self;
        if !encoder.layout.is_bare() {
            return push_wrapped(collector, encoder, tag, partition, sorted, rest);
        }
        collector.push(
            #[inline(always)]
            |out| {
                sorted(out)?;
                let key_end = out.len();
                rest(out).map(|()| key_end)
            },
        )
    }

    pub fn set_task_group(&mut self, group: u16) {
        self.tag = KeyLayout::tag_of_group(group);
    }

    pub fn set_batch(&mut self, batch: u64) -> Result<()> {
        let batch = u32::try_from(batch).map_err(|_| {
            Error::new(ErrorKind::Limit, "one stream is over the limit of 2^32 batches")
        })?;
        self.tag[2..].copy_from_slice(&batch.to_be_bytes());
        Ok(())
    }
}

/// Apart from the usual case, which then needs few registers and no checks of capacity.
#[inline(never)]
fn push_wrapped<'s, K: SortKey>(
    collector: &mut Collector<'s>,
    encoder: &KeyEncoder<'s, K>,
    tag: &Tag,
    partition: impl FnOnce(&KeyEncoder<'s, K>) -> Result<[u8; 2]>,
    sorted: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    rest: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    collector.push(
        #[inline(always)]
        |out| {
            if encoder.layout.is_partitioned() {
                out.extend_from_slice(&partition(encoder)?);
            }
            sorted(out)?;
            if encoder.layout.is_tagged() {
                out.extend_from_slice(tag);
            }
            let key_end = out.len();
            rest(out).map(|()| key_end)
        },
    )
}

impl<K: SortKey, V: Writable> Sink<K, V> for PlainSink<'_, K> {
    fn put(&mut self, key: &K::At<'_>, value: &V::At<'_>) -> Result<()> {
        self.push_key(
            key,
            #[inline(always)]
            |out| V::write(value, out),
        )
    }

    fn begin_morsel(&mut self, batch: u64) -> Result<()> {
        self.set_batch(batch)
    }
}

impl<K: SortKey, V: Writable> ShuffleSink<K, V> for PlainSink<'_, K> {
    fn begin_task_group(&mut self, group: u16) -> Result<()> {
        self.set_task_group(group);
        Ok(())
    }

    fn begin_segment(&mut self, first_task: usize) -> Result<()> {
        self.collector.begin_segment(first_task)
    }

    fn finish(self: Box<Self>, _: &mut Counters) -> Result<()> {
        self.collector.finish().map(drop)
    }
}
