//! Finds the fields of those lines of JSON that have the shape of an earlier one in their batch.

use std::ops::Range;

use mr_io::Result;
use mr_io::input::TextBatch;
use mr_io::internal::json::{Template, parse_objects};

use super::text::TextTable;

const LINES: usize = Template::LINES;
/// A shape with more would take much memory for each thread.
const MAX_FIELDS: usize = 2000;

/// What takes the lines of a batch, in their order.
pub trait LineSink<'a> {
    /// Takes a valid line, with the [position](Self::position) and the value of some fields.
    fn add_usual(
        &mut self,
        offset: u64,
        line: &'a str,
        fields: impl Iterator<Item = (usize, &'a str)>,
    ) -> Result<()>;

    /// Takes any line, with the batch's bytes from its start on. Says whether it is valid.
    fn add_other(&mut self, offset: u64, line: Result<(&'a str, &'a [u8])>) -> Result<bool>;

    /// That of a field that is wanted.
    fn position(&self, name: &[u8]) -> Option<usize>;

    /// How many positions a usual line must have a field for, if that matters.
    fn needed(&self) -> Option<usize>;
}

#[inline(always)]
pub fn read<'a>(
    table: &TextTable,
    batch: &'a TextBatch,
    sink: &mut impl LineSink<'a>,
) -> Result<()> {
    let mut reader = Reader { bytes: batch.bytes(), ..Reader::default() };
    let bytes = reader.bytes;
    parse_objects(
        &table.files,
        batch,
        |line, rest| Ok((line, bytes.len() - rest.len())),
        #[inline(always)]
        |offset, line| {
            let (line, start) = match line {
                Ok(line) => line,
                Err(error) => {
                    reader.flush(sink)?;
                    return sink.add_other(offset, Err(error)).map(drop);
                }
            };
            let at = reader.count;
            (reader.lines[at], reader.spans[at]) = ((offset, line), start..start + line.len());
            reader.count += 1;
            if reader.count == LINES { reader.flush(sink) } else { Ok(()) }
        },
    )?;
    reader.flush(sink)
}

#[derive(Default)]
struct Reader<'a> {
    bytes: &'a [u8],
    /// So many lines wait, each with its offset, and with its span in the bytes.
    count: usize,
    lines: [(u64, &'a str); LINES],
    spans: [Range<usize>; LINES],
    template: Option<Template>,
    /// For each field of the shape, where those lines have its value.
    values: Vec<[Range<usize>; LINES]>,
    /// The position of each field that has one, and its place in the shape.
    wanted: Vec<(usize, usize)>,
    /// The lines that had the shape, less those that had not.
    lead: isize,
}

impl<'a> Reader<'a> {
    #[inline(never)]
    fn flush(&mut self, sink: &mut impl LineSink<'a>) -> Result<()> {
        let (mut first, count) = (0, std::mem::take(&mut self.count));
        while first < count {
            first += self.add_lines(first..count, sink)?;
        }
        Ok(())
    }

    /// Gives `sink` these waiting lines, up to one that changes the shape. Returns how many.
    #[inline(always)]
    fn add_lines(&mut self, waiting: Range<usize>, sink: &mut impl LineSink<'a>) -> Result<usize> {
        let spans = &self.spans[waiting.clone()];
        let read = |template: &Template| template.read(self.bytes, spans, &mut self.values);
        let are_usual = self.template.as_ref().map(read).unwrap_or_default();
        for (slot, at) in waiting.clone().enumerate() {
            let ((offset, line), start) = (self.lines[at], self.spans[at].start);
            if are_usual[slot] {
                let field = |&(position, place): &(usize, usize)| {
                    let value = &self.values[place][slot];
                    (position, &line[value.start - start..value.end - start])
                };
                sink.add_usual(offset, line, self.wanted.iter().map(field))?;
                self.lead += 1;
                continue;
            }
            self.lead -= 1;
            let rest = &self.bytes[start..];
            if sink.add_other(offset, Ok((line, rest)))? && self.learn(line, rest, sink) {
                return Ok(slot + 1);
            }
        }
        Ok(waiting.len())
    }

    /// Takes the shape of a valid line that had another, unless the lines have many. Says whether
    /// the shape has changed.
    #[inline(never)]
    fn learn(&mut self, line: &str, rest: &[u8], sink: &impl LineSink<'a>) -> bool {
        const TRIES: isize = 4;
        if self.lead >= 0 {
            return false;
        }
        if self.lead < -TRIES {
            return self.template.take().is_some();
        }
        let mut count = 0;
        self.wanted.clear();
        let template = Template::learn(line, rest, |name| {
            self.wanted.extend(sink.position(name).map(|position| (position, count)));
            count += 1;
        });
        // Of a name that is there twice, the last counts.
        self.wanted.sort_unstable();
        let distinct = self.wanted.chunk_by(|a, b| a.0 == b.0).count();
        let suits = count <= MAX_FIELDS && sink.needed().is_none_or(|needed| needed == distinct);
        self.template = template.filter(|_| suits);
        self.values.resize(count.min(MAX_FIELDS), Default::default());
        true
    }
}
