//! A task's file of plain or compressed bytes.

use super::{OutputFile, Piece, PieceWriter, TaskOutput};
use crate::Result;
use crate::codec::{Codec, Encoder};

/// Creates the task's file, with the codec's extension if there is one.
pub fn open_part(task: &TaskOutput, codec: Option<Codec>) -> Result<Box<dyn PieceWriter>> {
    let Some(codec) = codec else { return Ok(Box::new(task.create(task.part_name())?)) };
    let file = task.create(&format!("{}.{}", task.part_name(), codec.extension()))?;
    Ok(Box::new(codec.encoder(file, task.threads())?))
}

impl PieceWriter for OutputFile {
    fn write(&mut self, piece: &[u8]) -> Result<()> {
        self.append(piece)
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.finish()
    }
}

impl PieceWriter for Encoder<OutputFile> {
    fn write(&mut self, piece: &[u8]) -> Result<()> {
        self.append(piece)
    }

    fn write_piece(&mut self, piece: &mut Piece) -> Result<()> {
        self.append_piece(piece)
    }

    fn settle(&mut self) -> Result<usize> {
        Encoder::settle(self)
    }

    fn close(self: Box<Self>) -> Result<()> {
        self.finish()?.finish()
    }
}
