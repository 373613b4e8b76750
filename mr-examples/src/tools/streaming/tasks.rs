//! The mappers and reducers: each is a child or the identity, and hands its records to a collector.

use mr_core::input::BytesInput;
use mr_core::pipe::{EachSplit, KeyFields};
use mr_core::sequence::Text;
use mr_core::{BoxError, Emitter, Group, MapTask, Mapper, Reducer, Writable};

use super::input::{Input, Key};
use super::order::Order;
use super::program::{Program, Running};

pub type Outcome = Result<(), BoxError>;
/// A key in the shuffle, as [`Order::encode`] gives it.
pub type Encoded = &'static [u8];

/// Emits a task's keys and values in the form that the next step needs.
pub trait Collect: Sized {
    type Key: Writable;
    type Value: Writable;

    fn put(&mut self, key: &[u8], value: &[u8], out: &mut Out<'_, Self>) -> Outcome;

    fn finish(self, _out: &mut Out<'_, Self>) -> Outcome {
        Ok(())
    }
}

pub type Out<'e, C> = Emitter<'e, <C as Collect>::Key, <C as Collect>::Value>;

/// For a part file.
pub struct ToOutput {
    pub discards: bool,
}

impl Collect for ToOutput {
    type Key = Text;
    type Value = Text;

    #[inline(always)]
    fn put(&mut self, key: &[u8], value: &[u8], out: &mut Out<'_, Self>) -> Outcome {
        if !self.discards {
            out.emit_ref(&key, &value);
        }
        Ok(())
    }
}

pub struct ToShuffle<'j> {
    order: &'j Order,
    scratch: Vec<u8>,
}

impl<'j> ToShuffle<'j> {
    pub fn new(order: &'j Order) -> Self {
        ToShuffle { order, scratch: Vec::new() }
    }
}

impl Collect for ToShuffle<'_> {
    type Key = Encoded;
    type Value = Text;

    #[inline(always)]
    fn put(&mut self, key: &[u8], value: &[u8], out: &mut Out<'_, Self>) -> Outcome {
        out.emit_ref(&self.order.encode(key, &mut self.scratch), &value);
        Ok(())
    }
}

/// Cuts a child's lines for a collector.
pub struct Cut<'j, C>(pub &'j KeyFields, pub C);

impl<C: Collect> Mapper<BytesInput> for Cut<'_, C> {
    type Key = C::Key;
    type Value = C::Value;

    #[inline(always)]
    fn map(&mut self, line: &[u8], out: &mut Out<'_, C>) -> Outcome {
        let (key, value) = self.0.cut(line);
        self.1.put(key, value, out)
    }

    fn cleanup(self, out: &mut Out<'_, C>) -> Outcome {
        self.1.finish(out)
    }
}

/// What `-mapper` says.
pub struct Mapping<'j> {
    pub program: Option<Program<'j>>,
    /// The child gets values alone.
    pub ignores_keys: bool,
}

pub enum TaskMapper<'j, C> {
    Identity(C),
    Piped { child: Box<Running<Cut<'j, C>>>, ignores_keys: bool },
}

impl Mapping<'_> {
    pub fn start<C: Collect>(
        &self,
        task: &MapTask,
        collector: C,
    ) -> Result<TaskMapper<'_, C>, BoxError> {
        let Some(program) = &self.program else { return Ok(TaskMapper::Identity(collector)) };
        let child = program.start(|it| it.mapper(task), Cut(&program.key_fields, collector))?;
        Ok(TaskMapper::Piped { child: Box::new(child), ignores_keys: self.ignores_keys })
    }
}

impl<C: Collect> TaskMapper<'_, C> {
    #[inline(never)]
    fn map_with_key(&mut self, key: Key<'_>, value: &[u8], out: &mut Out<'_, C>) -> Outcome {
        let mut digits = itoa::Buffer::new();
        let key = match key {
            Key::Offset(offset) => digits.format(offset).as_bytes(),
            Key::Text(text) => text,
        };
        match self {
            TaskMapper::Identity(collector) => collector.put(key, value, out),
            TaskMapper::Piped { child, .. } => child.pipe.write((key, value), out),
        }
    }
}

impl<C: Collect> Mapper<EachSplit<Input>> for TaskMapper<'_, C> {
    type Key = C::Key;
    type Value = C::Value;

    #[inline(always)]
    fn map(&mut self, (key, value): (Key<'_>, &[u8]), out: &mut Out<'_, C>) -> Outcome {
        match self {
            TaskMapper::Piped { child, ignores_keys: true } => child.pipe.write(value, out),
            _ => self.map_with_key(key, value, out),
        }
    }

    fn cleanup(self, out: &mut Out<'_, C>) -> Outcome {
        match self {
            TaskMapper::Identity(collector) => collector.finish(out),
            TaskMapper::Piped { child, .. } => child.pipe.finish(out),
        }
    }
}

pub struct PipedReducer<'j> {
    order: &'j Order,
    program: &'j Program<'j>,
    child: Running<Cut<'j, ToOutput>>,
    has_records: bool,
}

impl<'j> PipedReducer<'j> {
    pub fn start(
        program: &'j Program<'j>,
        order: &'j Order,
        partition: usize,
    ) -> Result<Self, BoxError> {
        let reader = Cut(&program.key_fields, ToOutput { discards: false });
        let child = program.start(|it| it.reducer(partition), reader)?;
        Ok(PipedReducer { order, program, child, has_records: false })
    }
}

impl Reducer<Encoded, Text> for PipedReducer<'_> {
    type Key = Text;
    type Value = Text;

    #[inline(always)]
    fn reduce(
        &mut self,
        key: &[u8],
        group: &mut Group<'_, Encoded, Text>,
        out: &mut Emitter<'_, Text, Text>,
    ) -> Outcome {
        self.has_records = true;
        let key = self.order.decode(key);
        while let Some(value) = group.next_value() {
            self.child.pipe.write((key, value), out)?;
        }
        Ok(())
    }

    /// As in Hadoop, what a reducer with no records prints is dropped, such as the 0 of `wc -l`.
    fn cleanup(self, out: &mut Emitter<'_, Text, Text>) -> Outcome {
        let reader = Cut(&self.program.key_fields, ToOutput { discards: !self.has_records });
        self.child.pipe.read_with(reader).finish(out)
    }
}
