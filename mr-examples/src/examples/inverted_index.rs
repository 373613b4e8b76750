//! Builds a binary index with an output format that takes each posting list record by record.

use std::collections::BTreeMap;

use mr_core::cli::JobArgs;
use mr_core::output::{OutputFile, TaskOutput};
use mr_core::writable::{VLong, write_vlong};
use mr_core::{InputFormat, OutputFormat, RecordWriter, Result, Writable};

/// Index the lines that hold each word, as delta-coded postings in a binary file
#[derive(clap::Args)]
#[command(after_help = "Example:\n  mr inverted-index mr-examples/data/notes -o index")]
pub struct Args {
    #[command(flatten)]
    common: JobArgs,
}

/// A file's number, from 1, and the offset of a line in it.
type Posting = (VLong, VLong);

/// Writes the list of files. Then for each word: a VLong 0, the word, and its postings as VLongs,
/// where `-n` moves to offset -1 of file `n`, and `n` is a line that many bytes further on.
pub fn run(Args { common }: Args) -> Result<()> {
    let sources = common.text().sources()?;
    let files = sources.iter().map(|source| source.path().as_os_str());
    let numbers: BTreeMap<_, i64> = files.clone().zip(1..).collect();
    // Equal keys stay in input order, so the postings need no sorting.
    let postings = common.job("inverted-index").map(common.text(), |line, out| {
        let file =
            *numbers.get(out.file().as_os_str()).ok_or("the file appeared during the job")?;
        for word in line.split_ascii_whitespace() {
            out.emit(word, (VLong(file), VLong(out.offset() as i64)));
        }
        Ok(())
    });
    let files = files.map(|file| file.display().to_string()).collect();
    common.run_with(postings.sorted(), IndexFormat { files })
}

struct IndexFormat {
    files: Vec<String>,
}

impl OutputFormat<&'static str, Posting> for IndexFormat {
    fn open(&self, task: TaskOutput) -> Result<impl RecordWriter<&'static str, Posting>> {
        let (mut index, mut bytes) = (task.create(task.part_name())?, Vec::new());
        Vec::<String>::write(&self.files, &mut bytes)?;
        index.append(&bytes)?;
        Ok(IndexWriter { index, bytes, word: String::new(), file: 0, offset: 0 })
    }
}

struct IndexWriter {
    index: OutputFile,
    bytes: Vec<u8>,
    word: String,
    file: i64,
    offset: i64,
}

impl RecordWriter<&'static str, Posting> for IndexWriter {
    fn write(&mut self, word: &&str, &(VLong(file), VLong(offset)): &Posting) -> Result<()> {
        self.bytes.clear();
        if self.word != *word {
            <(VLong, &str)>::write(&(VLong(0), word), &mut self.bytes)?;
            (*word).clone_into(&mut self.word);
            self.file = 0;
        }
        if file != self.file {
            write_vlong(-file, &mut self.bytes);
            (self.file, self.offset) = (file, -1);
        }
        // A word may be on a line twice.
        if offset > self.offset {
            write_vlong(offset - self.offset, &mut self.bytes);
            self.offset = offset;
        }
        self.index.append(&self.bytes)
    }
}
