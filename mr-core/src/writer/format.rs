//! An output format of which not even the types of the records are known.

use mr_io::Result;
use mr_io::output::{Inserts, Layout, Piece, PieceWriter, TaskOutput};

use super::records::DescribeKey;

pub(crate) trait ErasedFormat: Sync {
    fn layout(&self) -> Layout;

    fn working_memory(&self) -> usize;

    /// Whether threads encode its records. If not, they pass them to its one writer as Writables.
    fn has_pieces(&self) -> bool;

    fn inserts(&self) -> Option<&dyn Inserts>;

    fn prepare(&self, piece: &mut Piece) -> Result<()>;

    fn open_pieces(
        &self,
        task: TaskOutput,
        describe_key: Option<DescribeKey>,
    ) -> Result<Box<dyn PieceWriter + '_>>;
}
