//! Unit tests of a mapper or a reducer, with no files.
//!
//! Each function runs the real engine on one thread, so records are encoded, sorted and grouped as
//! in a job. An error's place is the number of a mapper's record, or a reducer's key.
//!
//! ```
//! use mr_core::{Emitter, Group, testing};
//!
//! fn words(line: &str, out: &mut Emitter<&'static str, u64>) {
//!     line.split(' ').for_each(|word| out.emit(word, 1));
//!     out.count("lines", 1);
//! }
//!
//! fn total(word: &str, ones: &mut Group<&'static str, u64>, out: &mut Emitter<&'static str, u64>) {
//!     out.emit(word, ones.values().sum::<u64>());
//! }
//!
//! let mapped = testing::map(["b a", "b"], words)?;
//! assert_eq!(mapped.records(), [("b", 1), ("a", 1), ("b", 1)]);
//! assert_eq!(mapped.counter("lines"), 2);
//! assert_eq!(testing::reduce(mapped.records(), total)?.records(), [("a", 1), ("b", 2)]);
//! # Ok::<(), mr_core::Error>(())
//! ```

use std::fmt;
use std::marker::PhantomData;

use mr_io::input::MemoryInput;
use mr_io::{BoxError, Emit, InputFormat, Result, SortKey, Writable};
use parking_lot::Mutex;

use crate::writer::{Plain, plain_records};
use crate::{Emitter, Group, Job, Mapped, Mapper, Outcome, Ready, Reducer, Report};

/// What a mapper or a reducer emitted and counted.
pub struct Emitted<K, V> {
    records: Vec<u8>,
    report: Report,
    types: PhantomData<fn(K, V)>,
}

impl<K: Writable, V: Writable> Emitted<K, V> {
    fn by(job: Ready<'_, K, V>) -> Result<Self> {
        let dataset = job.store()?;
        let (mut records, mut copied) = (Vec::new(), Ok(()));
        dataset.for_each(|key, value| {
            if copied.is_ok() {
                copied = Plain::<K, V>::encode(&key, &value, &mut records);
            }
        })?;
        copied.map(|()| Emitted { records, report: dataset.report().clone(), types: PhantomData })
    }

    /// The records, in order.
    ///
    /// # Panics
    ///
    /// If a hand-written `Writable` cannot read what it wrote.
    pub fn records(&self) -> Vec<(K::At<'_>, V::At<'_>)> {
        let decode = |record| Plain::<K, V>::decode(record).expect("a record reads back");
        plain_records(&self.records).map(decode).collect()
    }

    /// The total of a counter, which is 0 if nothing counted it.
    pub fn counter(&self, name: &str) -> u64 {
        self.report.counter(name)
    }
}

impl<K, V> fmt::Debug for Emitted<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let records = plain_records(&self.records).count();
        write!(f, "{records} records, counters {:?}", self.report.user_counters)
    }
}

/// Calls a mapper's closure or function on each of `records`.
pub fn map<T: Send, K: Writable, V: Writable, R: Outcome>(
    records: impl IntoIterator<Item = T>,
    mapper: impl Fn(T, &mut Emitter<'_, K, V>) -> R + Sync,
) -> Result<Emitted<K, V>> {
    let records: Vec<_> = records.into_iter().map(Once::new).collect();
    let mapped = job().map(MemoryInput::new(&records), |record, out| mapper(record.take(), out));
    Emitted::by(mapped.map_only())
}

/// Runs a [`Mapper`] as one task over `records`, with its cleanup.
pub fn map_with<'r, I, M>(
    records: impl IntoIterator<Item = I::Record<'r>>,
    mapper: M,
) -> Result<Emitted<M::Key, M::Value>>
where
    I: InputFormat<Record<'r>: Send>,
    M: Mapper<I> + Send,
{
    let records: Vec<_> = records.into_iter().map(Once::new).collect();
    let mapper = Once::new(mapper);
    let setup = |_: &_| Ok(FromMemory::<I, M>(mapper.take(), PhantomData));
    Emitted::by(job().map_with(MemoryInput::new(&records), setup).map_only())
}

/// Sorts and groups `records`, and calls a reducer's closure or function on each group.
pub fn reduce<K: SortKey, V: Writable, A: Writable, B: Writable, R: Outcome>(
    records: impl IntoIterator<Item = (impl Emit<K>, impl Emit<V>)> + Send,
    reducer: impl Fn(K::At<'_>, &mut Group<'_, K, V>, &mut Emitter<'_, A, B>) -> R + Sync,
) -> Result<Emitted<A, B>> {
    Emitted::by(emitting(records).reduce(reducer))
}

/// Sorts and groups `records`, and runs a [`Reducer`] on them as one partition, with its cleanup.
pub fn reduce_with<K: SortKey, V: Writable, R: Reducer<K, V> + Send>(
    records: impl IntoIterator<Item = (impl Emit<K>, impl Emit<V>)> + Send,
    reducer: R,
) -> Result<Emitted<R::Key, R::Value>> {
    let reducer = Once::new(reducer);
    Emitted::by(emitting(records).reduce_with(|_| Ok(reducer.take())))
}

fn job() -> Job {
    Job::new("test").threads(1).split_size(u64::MAX)
}

fn emitting<'j, K: Writable, V: Writable>(
    records: impl IntoIterator<Item = (impl Emit<K>, impl Emit<V>)> + Send + 'j,
) -> Mapped<'j, K, V> {
    let records = Once::new(records);
    job().map(MemoryInput::new(&[()]), move |(), out| {
        records.take().into_iter().for_each(|(key, value)| out.emit(key, value));
    })
}

/// Moves a value into a closure that the job calls once.
struct Once<T>(Mutex<Option<T>>);

impl<T> Once<T> {
    fn new(value: T) -> Self {
        Once(Mutex::new(Some(value)))
    }

    fn take(&self) -> T {
        self.0.lock().take().expect("the job has one task, which sees each record once")
    }
}

/// Gives a mapper of the format `I` its records from memory.
struct FromMemory<I, M>(M, PhantomData<I>);

impl<'d, 'r, I, M> Mapper<MemoryInput<'d, Once<I::Record<'r>>>> for FromMemory<I, M>
where
    I: InputFormat<Record<'r>: Send>,
    M: Mapper<I>,
{
    type Key = M::Key;
    type Value = M::Value;

    fn map(
        &mut self,
        record: <MemoryInput<'d, Once<I::Record<'r>>> as InputFormat>::Record<'_>,
        out: &mut Emitter<'_, M::Key, M::Value>,
    ) -> Result<(), BoxError> {
        self.0.map(record.take(), out)
    }

    fn cleanup(self, out: &mut Emitter<'_, M::Key, M::Value>) -> Result<(), BoxError> {
        self.0.cleanup(out)
    }
}
