//! Hadoop's output formats, with Streaming's names for the parts.

use mr_core::codec::Codec;
use mr_core::output::{Piece, PieceBuffer, PieceFormat, PieceWriter, TaskOutput, TextOutput};
use mr_core::sequence::{Compression, SequenceOutput, Text, codec_of};
use mr_core::{OutputFormat, RecordWriter, Result};

use super::properties::{Properties, class};
use super::wrong_call;

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text,
    Sequence,
    Null,
}

#[derive(Clone)]
pub struct Output {
    pub format: Format,
    separator: Vec<u8>,
    /// Only opens the files: it would refuse a value that holds a tab, which Hadoop writes.
    text: TextOutput,
    sequence: SequenceOutput,
    is_lazy: bool,
}

impl Output {
    pub fn new(format: Option<&str>, is_lazy: bool, given: &Properties) -> Result<Self> {
        const COMPRESS: &str = "mapreduce.output.fileoutputformat.compress";
        let known = [
            ("TextOutputFormat", Format::Text),
            ("SequenceFileOutputFormat", Format::Sequence),
            ("NullOutputFormat", Format::Null),
        ];
        let format =
            format.map_or(Ok(Format::Text), |name| class("-outputformat", name, &known))?;
        let codec = match (given.flag(COMPRESS)?, given.get(&format!("{COMPRESS}.codec"))) {
            (None | Some(false), _) => None,
            (_, None) => Some(Codec::Deflate),
            (_, Some(name)) => Some(codec_of(name.trim()).map_err(|_| {
                wrong_call(format!("{COMPRESS}.codec: mr lacks the Java class {name}"))
            })?),
        };
        let compression = match (codec, given.get(&format!("{COMPRESS}.type"))) {
            (None, _) | (_, Some("NONE")) => Compression::None,
            (Some(codec), None | Some("RECORD")) => Compression::Record(codec),
            (Some(codec), Some("BLOCK")) => Compression::Block(codec),
            (_, Some(other)) => {
                let expected = "expected NONE, RECORD or BLOCK";
                return Err(wrong_call(format!("{COMPRESS}.type={other}: {expected}")));
            }
        };
        Ok(Output {
            format,
            separator: given.separator("mapreduce.output.textoutputformat.separator").into(),
            text: TextOutput.compress(codec),
            sequence: SequenceOutput.compression(compression),
            is_lazy: is_lazy || format == Format::Null,
        })
    }

    fn create(&self, task: &TaskOutput) -> Result<Box<dyn PieceWriter>> {
        // `part-r-00000` and `part-m-00000` are both `part-00000`.
        let number = task.part_name().rsplit('-').next().unwrap_or_default();
        let task = task.with_part_name(format!("part-{number}"));
        match self.format {
            Format::Sequence => PieceFormat::<Text, Text>::open_part(&self.sequence, &task),
            _ => PieceFormat::<Text, Text>::open_part(&self.text, &task),
        }
    }
}

impl OutputFormat<Text, Text> for Output {
    fn open(&self, task: TaskOutput) -> Result<impl RecordWriter<Text, Text>> {
        Ok(PieceBuffer::new(self, self.open_part(&task)?))
    }

    fn pieces(&self) -> Option<&impl PieceFormat<Text, Text>> {
        Some(self)
    }

    fn working_memory(&self) -> usize {
        match self.format {
            Format::Sequence => OutputFormat::<Text, Text>::working_memory(&self.sequence),
            _ => OutputFormat::<Text, Text>::working_memory(&self.text),
        }
    }
}

impl PieceFormat<Text, Text> for Output {
    #[inline(always)]
    fn encode(&self, key: &&[u8], value: &&[u8], piece: &mut Vec<u8>) -> Result<()> {
        match self.format {
            Format::Text => {
                piece.extend_from_slice(key);
                match *self.separator {
                    [byte] => piece.push(byte),
                    _ => piece.extend_from_slice(&self.separator),
                }
                piece.extend_from_slice(value);
                piece.push(b'\n');
                Ok(())
            }
            Format::Sequence => {
                PieceFormat::<Text, Text>::encode(&self.sequence, key, value, piece)
            }
            Format::Null => Ok(()),
        }
    }

    fn prepare(&self, piece: &mut Piece) -> Result<()> {
        match self.format {
            Format::Sequence => PieceFormat::<Text, Text>::prepare(&self.sequence, piece),
            _ => Ok(()),
        }
    }

    fn open_part(&self, task: &TaskOutput) -> Result<Box<dyn PieceWriter>> {
        match self.is_lazy {
            true => Ok(Box::new(LazyPart { output: self.clone(), task: task.clone(), file: None })),
            false => self.create(task),
        }
    }
}

/// A part that is created by its first record.
struct LazyPart {
    output: Output,
    task: TaskOutput,
    file: Option<Box<dyn PieceWriter>>,
}

impl PieceWriter for LazyPart {
    fn write(&mut self, piece: &[u8]) -> Result<()> {
        if self.file.is_none() && !piece.is_empty() {
            self.file = Some(self.output.create(&self.task)?);
        }
        self.file.as_mut().map_or(Ok(()), |file| file.write(piece))
    }

    fn settle(&mut self) -> Result<usize> {
        self.file.as_mut().map_or(Ok(0), |file| file.settle())
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.file.map_or(Ok(()), PieceWriter::close)
    }
}
