//! xz, which is only read: Hadoop has no codec for it.

use lzma_rust2::{Action, Status, XzStream};

use super::decode::{Decode, Step};
use crate::BoxError;

pub(super) struct Xz {
    stream: XzStream,
    has_ended: bool,
}

impl Xz {
    pub fn new() -> Self {
        Xz { stream: XzStream::new(false), has_ended: false }
    }
}

impl Decode for Xz {
    fn step(&mut self, input: &[u8], output: &mut [u8]) -> Result<Step, BoxError> {
        if self.has_ended {
            *self = Xz::new();
        }
        let done = self.stream.process(input, output, Action::Run)?;
        self.has_ended = done.status == Status::StreamEnd;
        Ok(Step { read: done.bytes_consumed, written: done.bytes_produced, ended: self.has_ended })
    }

    // The crate doubles its window as it fills.
    fn held(&self, written: u64) -> u64 {
        let declared = u64::from(self.stream.memory_usage().unwrap_or(0)) << 10;
        written.next_power_of_two().min(declared)
    }

    fn allows_padding(&self) -> bool {
        true
    }
}
