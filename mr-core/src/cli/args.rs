//! The flags that every job has, and the job and inputs that they describe.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use clap::builder::RangedU64ValueParser;
use mr_io::codec::Codec;
use mr_io::input::{Paths, RowInput, TextInput, TextOptions};
use mr_io::{Result, Row};
use parking_lot::Mutex;

use super::spark::SparkArgs;
use super::{shaping, watch, wrong_call};
use crate::{CheckReport, Job, MAX_REDUCERS, MemoryPool};

/// The inputs, the output and the flags that every job has. Use it as a whole command line, or
/// with `#[command(flatten)]` beside flags of your own.
#[derive(Debug, clap::Parser)]
#[command(about = None, long_about = None)]
pub struct JobArgs {
    /// Files, directories or globs; - is standard input
    #[arg(value_name = "INPUT", required = true)]
    pub(super) inputs: Vec<PathBuf>,
    /// The directory to create; - prints the records to standard output
    #[arg(short, long, value_name = "DIR", required_unless_present = "check")]
    output: Option<PathBuf>,
    /// Test the job's combiner, partitioner and determinism on a sample, and write nothing
    #[arg(long)]
    check: bool,

    /// What stands between fields, with escapes such as '\t' and '\001' [default: tab]
    #[arg(long, value_name = "C", help_heading = "Input", allow_hyphen_values = true)]
    #[arg(value_parser = unescape)]
    separator: Option<String>,
    /// The encoding of text with no BOM, such as gbk [default: utf-8]
    #[arg(long, value_name = "LABEL", help_heading = "Input")]
    encoding: Option<String>,
    /// Take double quotes around a field as part of it
    #[arg(long, help_heading = "Input")]
    literal_quotes: bool,
    /// Read directories inside directories too
    #[arg(long, help_heading = "Input")]
    recursive: bool,
    /// Read every file of a Delta Lake, Iceberg or Hudi table or a Spark stream, deleted rows too
    #[arg(long, help_heading = "Input")]
    ignore_log: bool,
    /// Set up to N bad records aside in DIR/_rejects
    #[arg(long, value_name = "N", default_value_t = 0, help_heading = "Input")]
    pub(super) skip_bad: u64,

    /// The number of part files [default: 1]
    #[arg(long, value_name = "N", help_heading = "Output", value_parser = up_to(MAX_REDUCERS))]
    reducers: Option<usize>,
    /// Go on in a new part file after about this many bytes, such as 128M
    #[arg(long, value_name = "SIZE", help_heading = "Output", value_parser = parse_size)]
    pub(super) max_file_size: Option<u64>,
    /// Replace an earlier job's output, once the new one is complete
    #[arg(long, help_heading = "Output")]
    overwrite: bool,
    /// Lines of text, or Hadoop's SequenceFiles [default: text]
    #[arg(long, value_name = "FORMAT", help_heading = "Output")]
    pub(super) output_format: Option<Format>,
    /// Compress with gzip, deflate, bzip2, zstd, snappy or lz4
    #[arg(long, value_name = "CODEC", help_heading = "Output")]
    pub(super) compress: Option<Codec>,

    /// The most threads to use [default: all cores]
    #[arg(long, value_name = "N", help_heading = "Resources", value_parser = up_to(1 << 16))]
    threads: Option<usize>,
    /// The memory budget, such as 256M or 4G [default: half of the memory]
    #[arg(long, value_name = "SIZE", help_heading = "Resources", value_parser = parse_pool)]
    pub(super) memory: Option<MemoryPool>,
    /// The input of one map task [default: 1M to 128M]
    #[arg(long, value_name = "SIZE", help_heading = "Resources", value_parser = parse_size)]
    split_size: Option<u64>,
    /// Where spills go [default: beside the output]
    #[arg(long, value_name = "DIR", help_heading = "Resources")]
    temp_dir: Option<PathBuf>,

    /// Keep each finished stage here, so that a rerun goes on from the first unfinished one
    #[arg(long, value_name = "DIR", help_heading = "Checkpoints")]
    checkpoint: Option<PathBuf>,
    /// Any text; when it changes, no stage is reused. For what the job's inputs and flags do not show
    #[arg(long, value_name = "TEXT", help_heading = "Checkpoints", requires = "checkpoint")]
    checkpoint_key: Option<String>,

    /// Show no progress and no summary
    #[arg(short, long, help_heading = "Report")]
    pub(super) quiet: bool,
    /// Print the report as JSON on standard output
    #[arg(long, help_heading = "Report")]
    pub(super) json: bool,

    #[command(flatten)]
    spark: SparkArgs,

    /// Takes the place of `output`.
    #[arg(skip)]
    pub(super) output_file: OnceLock<PathBuf>,
    /// Set by a command on tables too.
    #[arg(skip)]
    pub(super) replace_partitions: OnceLock<bool>,
    /// Shows the keys of a table in the summary.
    #[cfg(feature = "table-files")]
    #[arg(skip)]
    pub(super) key_labels: OnceLock<crate::runner::KeyLabels>,
    /// What all jobs of the command start from, so that they are one chain.
    #[arg(skip)]
    first_job: OnceLock<Job>,
    #[arg(skip)]
    reads_fields: AtomicBool,
    /// `--check` is about the input, and no job is to be tested.
    #[arg(skip)]
    pub(super) checks_input: AtomicBool,
    /// The number of the running stage, counted from 1.
    #[arg(skip)]
    pub(super) stage: AtomicUsize,
    /// What `--check` found for each stage so far.
    #[arg(skip)]
    pub(super) checks: Mutex<Vec<CheckReport>>,
}

/// What becomes of a job's records.
pub(super) enum Target<'a> {
    Dir(&'a Path),
    Stdout,
    Check,
}

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub(super) enum Format {
    Text,
    Sequence,
    #[cfg(feature = "table-files")]
    #[value(skip)]
    Table(mr_table::table::TableFormat),
}

impl JobArgs {
    /// A job with every setting that the flags give.
    ///
    /// From here on, SIGHUP, SIGINT and SIGTERM cancel it, and end the process if it has not stopped
    /// within half a second. One that the process inherited as ignored stays ignored.
    pub fn job(&self, name: impl Into<String>) -> Job {
        fn with<T>(job: Job, set: fn(Job, T) -> Job, value: Option<T>) -> Job {
            value.into_iter().fold(job, set)
        }
        let job = (self.first_job.get_or_init(|| self.checkpointed()).named(name))
            .overwrite(self.overwrite)
            .replace_partitions(self.replace_partitions.get() == Some(&true))
            .one_file(self.output_file.get().is_some())
            .skip_bad(self.skip_bad)
            .handle(watch::handle());
        let job = with(job, Job::reducers, self.reducers);
        let job = with(job, Job::max_file_size, self.max_file_size);
        let job = with(job, Job::threads, self.threads);
        let job = self.memory.iter().fold(job, Job::memory_pool);
        let job = with(job, Job::split_size, self.split_size);
        let job = with(job, Job::temp_dir, self.temp_dir());
        self.spark.apply(job, self.output_dir())
    }

    /// The directory that the job is to create, unless it prints or is only checked.
    pub fn output_dir(&self) -> Option<&Path> {
        match self.target() {
            Target::Dir(dir) => Some(dir),
            _ => None,
        }
    }

    /// Where temporary files go, unless that is left to the system.
    pub(super) fn temp_dir(&self) -> Option<PathBuf> {
        // Executors spill to their own disks.
        let beside_output =
            || self.output_dir().filter(|_| !self.spark.is_given()).and_then(beside);
        self.temp_dir.clone().or_else(beside_output)
    }

    fn checkpointed(&self) -> Job {
        let job = self.checkpoint.iter().fold(Job::new(""), Job::checkpoint);
        let job = self.checkpoint_key.iter().fold(job, Job::checkpoint_key);
        shaping::arguments().into_iter().fold(job, Job::checkpoint_args)
    }

    /// Makes `--reducers` a wrong call, for a job that has none or a fixed number.
    pub fn refuse_reducers(&self, reason: &str) -> Result<()> {
        match self.reducers {
            Some(_) => Err(wrong_call(format!("--reducers does not apply: {reason}"))),
            None => Ok(()),
        }
    }

    /// Whether `--check` is given, for a command that checks its input with it. Its stages are then
    /// [stored](Self::store) with no test, and it ends with [`Self::tell_passed`].
    pub fn take_check(&self) -> bool {
        self.checks_input.store(self.check, Relaxed);
        self.check
    }

    /// The inputs, for any format.
    pub fn inputs(&self) -> Paths {
        self.paths(&self.inputs)
    }

    /// Other files, listed with the same flags.
    pub fn paths(&self, paths: impl Into<Paths>) -> Paths {
        let paths = paths.into();
        let paths = if self.ignore_log { paths.ignore_log(true) } else { paths };
        if self.recursive { paths.recursive(true) } else { paths }
    }

    /// The flags about text, for the `options` method of a format of delimited fields.
    pub fn text_options(&self) -> TextOptions {
        self.accept_field_flags();
        self.line_options()
    }

    /// Says that the job has a use for `--separator` and `--literal-quotes`.
    pub(super) fn accept_field_flags(&self) {
        self.reads_fields.store(true, Relaxed);
    }

    /// Like [`Self::text_options`], for a format with no delimited fields, so that `--separator` and
    /// `--literal-quotes` are wrong calls.
    pub fn line_options(&self) -> TextOptions {
        TextOptions {
            separator: self.separator.clone(),
            encoding: self.encoding.clone(),
            recursive: self.recursive,
            literal_quotes: self.literal_quotes,
        }
    }

    /// The inputs as lines.
    pub fn text(&self) -> TextInput {
        TextInput::new(self.inputs()).options(self.line_options())
    }

    /// The inputs as delimited rows.
    pub fn rows<R: Row>(&self) -> RowInput<R> {
        self.rows_of(self.inputs())
    }

    /// Other files as delimited rows, read with the same flags.
    pub fn rows_of<R: Row>(&self, paths: impl Into<Paths>) -> RowInput<R> {
        RowInput::new(self.paths(paths)).options(self.text_options())
    }

    pub(super) fn target(&self) -> Target<'_> {
        match self.output.as_ref().or(self.output_file.get()).filter(|_| !self.check) {
            Some(dir) if dir.as_os_str() == "-" => Target::Stdout,
            Some(dir) => Target::Dir(dir),
            None => Target::Check,
        }
    }

    /// Call it once all inputs are made.
    pub(super) fn refuse_unused_input_flags(&self) -> Result<()> {
        if (self.separator.is_some() || self.literal_quotes) && !self.reads_fields.load(Relaxed) {
            return Err(wrong_call(
                "--separator and --literal-quotes do not apply: this job reads no delimited fields",
            ));
        }
        Ok(())
    }
}

/// The nearest directory above `output` that exists, unless the output is remote.
pub(super) fn beside(output: &Path) -> Option<PathBuf> {
    let output = mr_io::location::Location::parse(output).ok()?.local()?;
    let output = output.canonicalize().or_else(|_| std::path::absolute(&output)).ok()?;
    output.ancestors().skip(1).find(|dir| dir.is_dir()).map(Path::to_owned)
}

/// One pool, so that all stages of a command share it.
fn parse_pool(size: &str) -> Result<MemoryPool, &'static str> {
    parse_size(size).map(MemoryPool::new)
}

/// Resolves the escapes by which shells, Hive and Spark name a separator. An unknown one is
/// refused, since as text it would most likely match nothing.
fn unescape(text: &str) -> Result<String, &'static str> {
    const KNOWN: &str =
        r"the escapes are \t, \\, octal \001, \x01 and \u0001; write others as they are";
    let (mut plain, mut rest) = (String::new(), text);
    while let Some((before, escape)) = rest.split_once('\\').filter(|(_, after)| !after.is_empty())
    {
        let number = |skip: usize, least: usize, most: usize, radix: u32| {
            let digits =
                escape[skip..].chars().take(most).take_while(|c| c.is_digit(radix)).count();
            let code = u32::from_str_radix(&escape[skip..skip + digits], radix).ok();
            Some((char::from_u32(code.filter(|_| digits >= least)?)?, skip + digits))
        };
        let found = match escape.as_bytes()[0] {
            b't' => Some(('\t', 1)),
            b'\\' => Some(('\\', 1)),
            b'x' => number(1, 1, 2, 16),
            b'u' => number(1, 4, 4, 16),
            _ => number(0, 1, 3, 8),
        };
        let (character, length) = found.ok_or(KNOWN)?;
        plain.push_str(before);
        plain.push(character);
        rest = &escape[length..];
    }
    Ok(plain + rest)
}

fn up_to(most: usize) -> RangedU64ValueParser<usize> {
    RangedU64ValueParser::new().range(1..=most as u64)
}

/// Parses a size such as `256M`, for a flag of your own. A bare size is bytes, from 1; `K`, `M` and
/// `G` are powers of 1024.
pub fn parse_size(text: &str) -> Result<u64, &'static str> {
    let size = parse_size::Config::new().with_binary().parse_size(text);
    size.ok()
        .filter(|&size| size > 0)
        .ok_or("expected a size above 0, such as 4096, 64K, 256M or 2G")
}
