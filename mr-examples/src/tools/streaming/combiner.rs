//! `-combiner`. Hadoop runs it on each spill, so what it sees depends on memory. Here it runs once,
//! on all of a task's output.

use mr_core::sequence::Text;
use mr_core::{BoxError, MapTask, Sorter, SorterHandle};

use super::order::Order;
use super::program::{Program, Running};
use super::tasks::{Collect, Cut, Encoded, Out, Outcome, ToShuffle};

/// Collects a mapper's records for the shuffle, by way of the combiner if there is one.
pub enum MapOutput<'j> {
    Direct(ToShuffle<'j>),
    Combined(Box<Combiner<'j>>),
}

pub struct Combiner<'j> {
    order: &'j Order,
    scratch: Vec<u8>,
    /// Started by the first record.
    sorter: Option<(SorterHandle<Encoded, Text>, Sorter<Encoded, Text>)>,
    /// Started with the task, so that an interpreter is ready when the records are.
    child: Running<Cut<'j, ToShuffle<'j>>>,
}

impl<'j> MapOutput<'j> {
    pub fn start(
        combiner: Option<&'j Program<'j>>,
        order: &'j Order,
        task: &MapTask,
    ) -> Result<Self, BoxError> {
        let to_shuffle = ToShuffle::new(order);
        let Some(program) = combiner else { return Ok(MapOutput::Direct(to_shuffle)) };
        let child = program.start(|it| it.mapper(task), Cut(&program.key_fields, to_shuffle))?;
        Ok(MapOutput::Combined(Box::new(Combiner {
            order,
            scratch: Vec::new(),
            sorter: None,
            child,
        })))
    }
}

impl Collect for MapOutput<'_> {
    type Key = Encoded;
    type Value = Text;

    #[inline(always)]
    fn put(&mut self, key: &[u8], value: &[u8], out: &mut Out<'_, Self>) -> Outcome {
        let Combiner { order, scratch, sorter, .. } = match self {
            MapOutput::Direct(to_shuffle) => return to_shuffle.put(key, value, out),
            MapOutput::Combined(combiner) => &mut **combiner,
        };
        let (handle, _) = match sorter {
            Some(sorter) => sorter,
            None => sorter.insert(out.sorter().map(|sorter| (sorter.handle(), sorter))?),
        };
        Ok(handle.push_ref(&order.encode(key, scratch), &value)?)
    }

    fn finish(self, out: &mut Out<'_, Self>) -> Outcome {
        let MapOutput::Combined(combiner) = self else { return Ok(()) };
        // As in Hadoop, a task with no records gets none from its combiner.
        let Combiner { order, sorter: Some((handle, sorter)), mut child, .. } = *combiner else {
            return Ok(());
        };
        drop(handle);
        let mut records = sorter.finish()?;
        while let Some((key, group)) = records.next_group()? {
            let key = order.decode(key);
            while let Some(value) = group.next_value() {
                child.pipe.write((key, value), out)?;
            }
        }
        drop(records);
        child.pipe.finish(out)
    }
}
