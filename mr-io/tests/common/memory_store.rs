//! An output directory of one file, in memory.

use std::sync::{Arc, Mutex};

use mr_io::Result;
use mr_io::output::{OutputDir, OutputStore, StoredFile, TaskOutput};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Part {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// A store of one file.
#[derive(Clone, Default)]
struct Memory(Arc<Mutex<Part>>);

impl OutputStore for Memory {
    fn create(&self, name: &str) -> Result<Box<dyn StoredFile>> {
        self.0.lock().unwrap().name = name.into();
        Ok(Box::new(self.clone()))
    }
}

impl StoredFile for Memory {
    fn append(&mut self, bytes: &[u8]) -> Result<()> {
        self.0.lock().unwrap().bytes.extend_from_slice(bytes);
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

pub fn run_task(threads: usize, write: impl FnOnce(&TaskOutput) -> Result<()>) -> Result<Part> {
    let memory = Memory::default();
    let dir = OutputDir::new(Arc::new(memory.clone()));
    write(&TaskOutput::new(&dir, "part-r-00000".into(), threads))?;
    dir.verify()?;
    Ok(memory.0.lock().unwrap().clone())
}
