//! The two ways from a thread to an output format.
//!
//! A thread that has a whole file to itself writes it *directly*. Otherwise threads encode
//! *pieces*, which [`Ordered`](super::Ordered) hands to the file's writer in order.

use std::marker::PhantomData;

use mr_io::output::{Inserts, Layout, Piece, PieceFormat, PieceWriter, TaskOutput};
use mr_io::{OutputFormat, RecordWriter, Result, Writable};

use super::format::ErasedFormat;
use super::ordered::Outlet;
use super::parts::Parts;
use super::records::{DescribeKey, Plain, mark_group};
use super::rolling::GroupId;
use super::sink::Sink;

/// An [`OutputFormat`] of which only the types of the records are known.
pub(crate) trait Destination<K: Writable, V: Writable>: ErasedFormat {
    fn encode(&self, key: &K::At<'_>, value: &V::At<'_>, piece: &mut Vec<u8>) -> Result<()>;

    /// Writes through `outlet`, or directly if there is none.
    fn sink<'s, 'o: 's>(
        &'s self,
        parts: &'s Parts<'_>,
        outlet: Option<Outlet<'s, 'o, usize>>,
    ) -> Box<dyn Sink<K, V> + 's>;
}

/// Makes a user's format a [`Destination`], and so an [`ErasedFormat`].
pub(crate) struct FormatAdapter<K, V, F>(pub F, PhantomData<fn(K, V)>);

impl<K, V, F> FormatAdapter<K, V, F> {
    pub fn new(format: F) -> Self {
        FormatAdapter(format, PhantomData)
    }
}

impl<K: Writable, V: Writable, F: OutputFormat<K, V>> ErasedFormat for FormatAdapter<K, V, F> {
    fn layout(&self) -> Layout {
        self.0.layout()
    }

    fn working_memory(&self) -> usize {
        self.0.working_memory()
    }

    fn has_pieces(&self) -> bool {
        self.0.pieces().is_some()
    }

    fn inserts(&self) -> Option<&dyn Inserts> {
        self.0.pieces()?.inserts()
    }

    fn prepare(&self, piece: &mut Piece) -> Result<()> {
        self.0.pieces().map_or(Ok(()), |format| format.prepare(piece))
    }

    fn open_pieces(
        &self,
        task: TaskOutput,
        describe_key: Option<DescribeKey>,
    ) -> Result<Box<dyn PieceWriter + '_>> {
        match self.0.pieces() {
            Some(format) => format.open_part(&task),
            None => Ok(Plain::<K, V>::writer(self.0.open(task)?, describe_key)),
        }
    }
}

impl<K: Writable, V: Writable, F: OutputFormat<K, V>> Destination<K, V> for FormatAdapter<K, V, F> {
    #[inline(always)]
    fn encode(&self, key: &K::At<'_>, value: &V::At<'_>, piece: &mut Vec<u8>) -> Result<()> {
        match self.0.pieces() {
            Some(format) => format.encode(key, value, piece),
            None => Plain::<K, V>::encode(key, value, piece),
        }
    }

    fn sink<'s, 'o: 's>(
        &'s self,
        parts: &'s Parts<'_>,
        outlet: Option<Outlet<'s, 'o, usize>>,
    ) -> Box<dyn Sink<K, V> + 's> {
        let Some(outlet) = outlet else {
            return Box::new(DirectSink {
                open: |part| self.0.open(parts.output(part, 1)),
                writer: None,
            });
        };
        let group = parts.are_cut().then(GroupId::default);
        Box::new(PieceSink { format: self, parts, outlet, unused_mark: None, group })
    }
}

struct DirectSink<O, W> {
    open: O,
    writer: Option<W>,
}

impl<K: Writable, V: Writable, O: Fn(usize) -> Result<W>, W: RecordWriter<K, V>> Sink<K, V>
    for DirectSink<O, W>
{
    fn put(&mut self, key: &K::At<'_>, value: &V::At<'_>) -> Result<()> {
        self.writer.as_mut().expect("a task's part is begun before it emits").write(key, value)
    }

    fn begin_part(&mut self, part: usize) -> Result<()> {
        Sink::<K, V>::end_morsel(self)?;
        self.writer = Some((self.open)(part)?);
        Ok(())
    }

    fn end_morsel(&mut self) -> Result<()> {
        self.writer.take().map_or(Ok(()), W::close)
    }
}

struct PieceSink<'s, 'o, D> {
    format: &'s D,
    parts: &'s Parts<'s>,
    outlet: Outlet<'s, 'o, usize>,
    /// Where the piece has the key of a group that has emitted nothing so far.
    unused_mark: Option<usize>,
    /// What records are labelled with, if they are.
    group: Option<GroupId>,
}

impl<D> PieceSink<'_, '_, D> {
    #[inline(never)]
    fn put_labelled<K: Writable, V: Writable>(
        &mut self,
        group: GroupId,
        key: &K::At<'_>,
        value: &V::At<'_>,
    ) -> Result<()>
    where
        D: Destination<K, V>,
    {
        group.label(&mut self.outlet.piece.bytes, |piece| self.format.encode(key, value, piece))?;
        self.outlet.end_record()
    }

    fn drop_unused_mark(&mut self) {
        if let Some(start) = self.unused_mark.take() {
            self.outlet.piece.bytes.truncate(start);
        }
    }
}

impl<K: Writable, V: Writable, D: Destination<K, V>> Sink<K, V> for PieceSink<'_, '_, D> {
    fn put(&mut self, key: &K::At<'_>, value: &V::At<'_>) -> Result<()> {
        if let Some(group) = self.group {
            return self.put_labelled::<K, V>(group, key, value);
        }
        if !self.format.has_pieces() {
            self.unused_mark = None;
        }
        self.format.encode(key, value, &mut self.outlet.piece.bytes)?;
        self.outlet.end_record()
    }

    fn begin_morsel(&mut self, morsel: u64) -> Result<()> {
        self.outlet.begin_morsel(morsel);
        Ok(())
    }

    fn begin_part(&mut self, part: usize) -> Result<()> {
        self.drop_unused_mark();
        self.outlet.begin_file(self.parts.file_of(part))
    }

    fn begin_group(&mut self, key: Option<(&[u8], &[u8])>) {
        if let Some(group) = &mut self.group {
            *group = key.map_or_else(GroupId::default, |(sorted, _)| GroupId::of(sorted));
            return;
        }
        self.drop_unused_mark();
        self.unused_mark = Some(self.outlet.piece.bytes.len());
        mark_group(key, &mut self.outlet.piece.bytes);
    }

    fn end_morsel(&mut self) -> Result<()> {
        self.drop_unused_mark();
        self.outlet.end_morsel()
    }
}
