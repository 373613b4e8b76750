//! Running a job as the flags say.

use std::sync::atomic::Ordering::Relaxed;

use clap::CommandFactory;
use mr_io::codec::Codec;
use mr_io::output::{PieceFormat, Printable, TextOutput};
use mr_io::sequence::SequenceOutput;
use mr_io::{OutputFormat, Result, Writable};

use super::advice::advise_in_flags;
use super::args::{Format, Target};
use super::progress::StageBar;
use super::sequence::ReadableSequence;
use super::{JobArgs, json, summary, terminal, watch, with_stdout, wrong_call};
use crate::{Dataset, Ready};

impl JobArgs {
    /// Runs the job under a progress bar, writes text or SequenceFiles as the flags say, and
    /// prints the summary. With `--check` it checks the job in place of that.
    ///
    /// In a SequenceFile, bytes and types with no Java class become a `Text` of their fields.
    pub fn run<K, V>(&self, job: Ready<'_, K, V>) -> Result<()>
    where
        K: for<'a> Printable<'a>,
        V: for<'a> Printable<'a>,
    {
        self.run_separated(job, "\t")
    }

    /// Like [`Self::run`], with `separator` between fields in place of a tab.
    pub fn run_separated<K, V>(&self, job: Ready<'_, K, V>, separator: &str) -> Result<()>
    where
        K: for<'a> Printable<'a>,
        V: for<'a> Printable<'a>,
    {
        self.run_text(job, TextOutput, separator)
    }

    /// Like [`Self::run`], for whole lines that may hold a lone CR.
    pub fn run_lines<K: for<'a> Printable<'a>>(&self, job: Ready<'_, K, ()>) -> Result<()> {
        self.run_text(job, TextOutput.keep_lone_cr(), "\t")
    }

    fn run_text<K, V>(&self, job: Ready<'_, K, V>, text: TextOutput, separator: &str) -> Result<()>
    where
        K: for<'a> Printable<'a>,
        V: for<'a> Printable<'a>,
    {
        self.refuse_unused_input_flags()?;
        let named = self.output_file.get().and_then(|file| Codec::from_path(file));
        let text = text.separator(separator).compress(self.compress.or(named));
        if let Target::Stdout = self.target() {
            return self.print(job, &[], &text);
        }
        match self.output_format {
            Some(Format::Sequence) => {
                let output = SequenceOutput.compress(self.compress);
                self.finish(job, ReadableSequence { output, separator })
            }
            _ => self.finish(job, text),
        }
    }

    /// Like [`Self::run`], for a job with a format of its own. `--output-format`, `--compress` and
    /// `-o -` are then wrong calls.
    pub fn run_with<K: Writable, V: Writable>(
        &self,
        job: Ready<'_, K, V>,
        format: impl OutputFormat<K, V>,
    ) -> Result<()> {
        self.refuse_unused_input_flags()?;
        let prints = matches!(self.target(), Target::Stdout);
        if prints || self.output_format.is_some() || self.compress.is_some() {
            return Err(wrong_call(
                "--output-format, --compress and `-o -` do not apply: this job writes files in a \
                 format of its own",
            ));
        }
        self.finish(job, format)
    }

    /// Runs an earlier stage of a chain. An output that is taken is refused first, and with
    /// `--check` the stage is checked first.
    pub fn store<K: Writable, V: Writable>(&self, job: Ready<'_, K, V>) -> Result<Dataset<K, V>> {
        self.begin_stage();
        match self.target() {
            Target::Dir(dir) => self.job("").check_output(dir)?,
            Target::Stdout => self.refuse_flags_for_files()?,
            Target::Check if self.checks_input.load(Relaxed) => {}
            Target::Check => self.check(&job)?,
        }
        watch::with_progress(self.bar(&job), || job.store())
    }

    /// Says that a [check of the input](Self::take_check) found this many `records` to be `sound`.
    pub fn tell_passed(&self, records: u64, sound: &str) -> Result<()> {
        self.job("").clear_checkpoint()?;
        self.tell(&summary::checked_input(records, sound), || json::checked_input(records))
    }

    fn begin_stage(&self) {
        if self.stage.fetch_add(1, Relaxed) == 0 {
            // For a program that parses its command line without `cli::main`.
            advise_in_flags(&Self::command(), None);
        }
    }

    fn bar<K, V>(&self, stage: &Ready<'_, K, V>) -> Option<StageBar> {
        self.named_bar(&stage.job.settings.name)
    }

    fn named_bar(&self, name: &str) -> Option<StageBar> {
        (!self.quiet).then(|| StageBar::new(self.stage.load(Relaxed), name))
    }

    fn check<K: Writable, V: Writable>(&self, job: &Ready<'_, K, V>) -> Result<()> {
        let check = watch::with_progress(self.bar(job), || job.check())?;
        self.checks.lock().push(check);
        Ok(())
    }

    pub(super) fn finish<K: Writable, V: Writable>(
        &self,
        job: Ready<'_, K, V>,
        format: impl OutputFormat<K, V>,
    ) -> Result<()> {
        self.begin_stage();
        let Target::Dir(dir) = self.target() else {
            self.check(&job)?;
            self.job("").clear_checkpoint()?;
            let checks = self.checks.lock();
            return self.tell(&summary::checks(&checks), || json::checks(&checks));
        };
        let report = watch::with_progress(self.bar(&job), || job.run(dir, format))?;
        self.tell_report(report, &dir.to_string_lossy())
    }

    /// Runs `plan` as the last stage, and says whether it did. If not, it was no stage.
    #[cfg(feature = "table-files")]
    pub(super) fn try_columns(
        &self,
        name: &str,
        plan: &mr_table::plan::ColumnPlan,
    ) -> Result<bool> {
        let Target::Dir(dir) = self.target() else { return Ok(false) };
        self.begin_stage();
        let run = || self.job(name).try_columns(plan, dir);
        let Some(report) = watch::with_progress(self.named_bar(name), run)? else {
            self.stage.fetch_sub(1, Relaxed);
            return Ok(false);
        };
        self.tell_report(report, &dir.to_string_lossy()).map(|()| true)
    }

    fn tell_report(&self, report: crate::Report, output: &str) -> Result<()> {
        #[cfg(feature = "table-files")]
        let report = crate::runner::with_labels(report, self.key_labels.get());
        self.tell(&summary::report(&report, output), || json::report(&report))
    }

    /// Prints nothing until the job has succeeded.
    pub(super) fn print<K: Writable, V: Writable>(
        &self,
        job: Ready<'_, K, V>,
        header: &[u8],
        format: &impl PieceFormat<K, V>,
    ) -> Result<()> {
        let records = self.store(job)?;
        let (mut line, mut printed) = (Vec::new(), header.len() as u64);
        with_stdout(|out| {
            out.write_all(header)?;
            records.try_for_each(|key, value| {
                line.clear();
                format.encode(&key, &value, &mut line)?;
                printed += line.len() as u64;
                Ok(out.write_all(&line)?)
            })
        })?;
        self.job("").clear_checkpoint()?;
        let mut report = records.report_with_earlier_stages();
        report.counters.bytes_written = printed;
        self.tell_report(report, "standard output")
    }

    fn refuse_flags_for_files(&self) -> Result<()> {
        let flags = [
            (self.output_format == Some(Format::Sequence), "--output-format sequence"),
            (self.compress.is_some(), "--compress"),
            (self.max_file_size.is_some(), "--max-file-size"),
            (self.skip_bad > 0, "--skip-bad"),
            (self.json, "--json"),
        ];
        match flags.iter().find(|(is_given, _)| *is_given) {
            Some((_, flag)) => {
                Err(wrong_call(format!("{flag} needs a directory in place of `-o -`")))
            }
            None => Ok(()),
        }
    }

    fn tell(&self, summary: &str, json: impl FnOnce() -> serde_json::Value) -> Result<()> {
        if !self.quiet {
            terminal::show(summary);
        }
        if self.json { with_stdout(|out| Ok(writeln!(out, "{:#}", json())?)) } else { Ok(()) }
    }
}
