//! Reruns a sample of a job in ways that must not change its result.

use mr_io::output::{Layout, OutputDir, PieceBuffer, PieceFormat, PieceWriter, TaskOutput};
use mr_io::{Error, ErrorKind, OutputFormat, Place, RecordWriter, Result, Writable};
use parking_lot::Mutex;

use super::ready::Ready;
use crate::emit::Context;
use crate::exec::{Execution, Settings, StoreDir, config_error};
use crate::map::Plan;
use crate::runtime::CombinerUse;
use crate::writer::{FormatAdapter, Plain};

/// What [`Ready::check`] tried, having found nothing wrong.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CheckReport {
    /// The input records in the sample.
    pub input_records: u64,
    /// The output records that each rerun was compared on.
    pub output_records: u64,
    /// How each rerun differed from the first run.
    pub reruns: Vec<&'static str>,
}

#[derive(Clone, Copy)]
struct Trial {
    how: &'static str,
    /// What a different result means.
    fault: &'static str,
    combiner: CombinerUse,
    tiny_splits: bool,
    spills: bool,
}

const PLAIN: Trial = Trial {
    how: "a second time",
    fault: "a mapper or the reducer is not deterministic",
    combiner: CombinerUse::Never,
    tiny_splits: false,
    spills: false,
};

const NOT_ASSOCIATIVE: &str = "the combiner is not associative (for floats, use `sum`)";

const TRIALS: [Trial; 6] = [
    PLAIN,
    Trial {
        how: "with tiny splits",
        fault: "a mapper or the input format depends on where the input is cut",
        tiny_splits: true,
        ..PLAIN
    },
    Trial {
        how: "with forced spills",
        fault: "the comparator, or the key's encoding, is not a total order",
        spills: true,
        ..PLAIN
    },
    Trial {
        how: "combining every 2 records",
        fault: NOT_ASSOCIATIVE,
        combiner: CombinerUse::Every(2),
        ..PLAIN
    },
    Trial {
        how: "combining every 61 records",
        fault: NOT_ASSOCIATIVE,
        combiner: CombinerUse::Every(61),
        ..PLAIN
    },
    Trial {
        how: "combining in a small table",
        fault: NOT_ASSOCIATIVE,
        combiner: CombinerUse::Freely,
        spills: true,
        ..PLAIN
    },
];

impl<K: Writable, V: Writable> Ready<'_, K, V> {
    /// Tests the job's own code on a sample of its input, and writes nothing.
    ///
    /// It runs the sample with no combining in the mappers; then again, with tiny splits, with
    /// forced spills, and with the combiner applied to its own results. The error names the first
    /// key whose result differs, or a group that the partitioner splits.
    pub fn check(&self) -> Result<CheckReport> {
        let whole = self.plan()?;
        if let Some(pipe) = whole.sources.iter().find(|source| source.is_stream()) {
            let error =
                config_error("a check reads its input several times; save it to a file first");
            return Err(error.at(Place::File(pipe.path().to_owned())));
        }
        let reducers = self.job.settings.reducers;
        let sample = |joined| {
            let plan = self.pipeline.plan(reducers, Some(whole.tiny_split_size()))?;
            Ok::<_, Error>(plan.into_sample(joined))
        };
        let checker = Checker { ready: self, joined: sample(true)?, cut: sample(false)? };
        let (expected, input_records) = checker.digests(PLAIN, None)?;
        for trial in TRIALS {
            let (found, _) = checker.digests(trial, None)?;
            if found != expected {
                let same = found.iter().zip(&expected).take_while(|(a, b)| a == b).count();
                return Err(checker.difference(trial, same));
            }
        }
        let context = checker.context(PLAIN)?;
        let execution = Execution::new(&context, &checker.joined, reducers);
        context.runtime.enter(|| self.pipeline.check_partitioner(&execution))?;
        let reruns = TRIALS.iter().map(|trial| trial.how).collect();
        Ok(CheckReport { input_records, output_records: expected.len() as u64, reruns })
    }
}

struct Checker<'c, 'j, K, V> {
    ready: &'c Ready<'j, K, V>,
    joined: Plan,
    cut: Plan,
}

impl<K: Writable, V: Writable> Checker<'_, '_, K, V> {
    fn context(&self, trial: Trial) -> Result<Context> {
        let settings = &self.ready.job.settings;
        // Buffers that hold about an eighth of the sample, whatever its size.
        let smaller =
            (settings.pool().size() / 2 / (self.joined.size() / 8).max(1024)).max(1) as usize;
        let shrink = settings.shrink * if trial.spills { smaller } else { 1 };
        Settings { threads: Some(1), shrink, combiner: trial.combiner, ..settings.clone() }.start(
            &self.joined,
            0,
            None,
        )
    }

    /// A digest of each output record, and the number of input records.
    fn digests(&self, trial: Trial, stop_at: Option<usize>) -> Result<(Vec<u64>, u64)> {
        let context = self.context(trial)?;
        let plan = if trial.tiny_splits { &self.cut } else { &self.joined };
        let dir = &OutputDir::new(StoreDir::new(&context.runtime));
        let format = FormatAdapter::new(Digests { digests: Mutex::default(), stop_at });
        let execution = Execution::new(&context, plan, self.ready.job.settings.reducers);
        self.ready.with_program(&format, |program| {
            context.runtime.enter(|| (program.write)(&execution, &program.parts(&context, dir)))
        })?;
        let input_records = context.runtime.report.lock().counters.map_input_records;
        Ok((format.0.digests.into_inner(), input_records))
    }

    /// Runs both again and fails them at the record that differs, which gives its key or line.
    fn difference(&self, trial: Trial, record: usize) -> Error {
        let place = |trial| {
            self.digests(trial, Some(record)).err().and_then(|error| error.place().cloned())
        };
        let mut message = format!("the result differs when the job is run {}", trial.how);
        let place = match (place(PLAIN), place(trial)) {
            (Some(first), Some(other)) if first != other => {
                message += &format!(", here or at {other}");
                Some(first)
            }
            (first, other) => first.or(other),
        };
        let error = Error::new(ErrorKind::UserCode, format!("{message}: {}", trial.fault));
        place.into_iter().fold(error, Error::at)
    }
}

/// An output that keeps only digests. The job runs on one thread, so they come in order.
struct Digests {
    digests: Mutex<Vec<u64>>,
    stop_at: Option<usize>,
}

impl<K: Writable, V: Writable> OutputFormat<K, V> for Digests {
    fn open(&self, _: TaskOutput) -> Result<impl RecordWriter<K, V>> {
        Ok(PieceBuffer::new(self, Box::new(Discard)))
    }

    fn layout(&self) -> Layout {
        Layout::FixedNames
    }

    fn pieces(&self) -> Option<&impl PieceFormat<K, V>> {
        Some(self)
    }
}

impl<K: Writable, V: Writable> PieceFormat<K, V> for Digests {
    fn encode(&self, key: &K::At<'_>, value: &V::At<'_>, piece: &mut Vec<u8>) -> Result<()> {
        let mut digests = self.digests.lock();
        if self.stop_at == Some(digests.len()) {
            return Err(Error::new(ErrorKind::UserCode, "the record that differs"));
        }
        Plain::<K, V>::encode(key, value, piece)?;
        digests.push(xxhash_rust::xxh3::xxh3_64(piece));
        piece.clear();
        Ok(())
    }

    fn open_part(&self, _: &TaskOutput) -> Result<Box<dyn PieceWriter>> {
        Ok(Box::new(Discard))
    }
}

struct Discard;

impl PieceWriter for Discard {
    fn write(&mut self, _: &[u8]) -> Result<()> {
        Ok(())
    }

    fn close(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}
