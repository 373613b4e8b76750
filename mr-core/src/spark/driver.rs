//! Plans a job, has Spark run its tasks, and accepts one attempt at each.

use std::fmt::Write;
use std::path::Path;
use std::sync::Arc;

use mr_io::output::Layout;
use mr_io::{Audience, Error, ErrorKind, Place, Result};
use xxhash_rust::xxh3::Xxh3;

use super::history::{self, Turn};
use super::wire::{self, DatasetFiles, Figures, Orders, Receipt, Slots, TaskResult};
use super::{Spark, cluster, task};
use crate::commit::{SharedScratch, Staging};
use crate::emit::Context;
use crate::exec::{Backend, DatasetFormat, Local, Program, Settings, Stored, config_error};
use crate::map::Plan;
use crate::runtime::{Phase, Report};

/// A map task on Spark takes this many of the plan's, to spread the cost of starting it...
const TASKS_PER_MAP: usize = 8;
/// ...unless that is more than this many bytes.
const MAP_SIZE: u64 = 256 << 20;

fn label(job: &Settings) -> String {
    format!("the job {:?}", job.name)
}

/// Runs any job of a program that may use Spark: executors must not repeat one.
pub(super) fn run(program: &Program<'_>, spark: Option<&Spark>, dir: &Path) -> Result<Report> {
    let take = || match spark {
        Some(spark) => publish(program, spark, dir),
        None => Local.run(program, dir),
    };
    let save = |report: &Report| {
        (Figures::of(report), report.earlier_stages.iter().map(Figures::of).collect::<Vec<_>>())
    };
    match history::turn::<(Figures, Vec<Figures>)>(&label(program.settings)) {
        Turn::Take => history::record(&label(program.settings), take, save),
        Turn::Replay(saved) => saved.map(|(figures, earlier)| Report {
            earlier_stages: earlier.iter().map(Figures::report).collect(),
            ..figures.report()
        }),
        Turn::Task(executor) => task::perform(executor, program, spark.is_some(), false),
    }
}

/// The driver and later tasks all read the dataset from the scratch.
pub(super) fn store(program: &Program<'_>, spark: &Spark) -> Result<(Stored, Plan)> {
    let mut owner = None;
    let take = || {
        let parent = spark.scratch.as_deref().ok_or_else(|| {
            config_error("`store` on Spark needs a place that all machines share")
                .advise(
                    Audience::Library,
                    "name a directory or an s3:// prefix with `Spark::scratch`",
                )
                .advise(
                    Audience::Command,
                    "name a directory or an s3:// prefix with --spark-scratch",
                )
        })?;
        let driver = Driver::new(program, spark)?;
        let kept = SharedScratch::create(parent)?;
        let files = driver.drive(parent, Output::Dataset(&kept))?;
        owner = Some(Arc::new(kept) as _);
        Ok((Figures::of(&driver.context.runtime.finish()), files))
    };
    let (figures, files) = match history::turn(&label(program.settings)) {
        Turn::Take => history::record(&label(program.settings), take, Clone::clone),
        Turn::Replay(saved) => saved,
        Turn::Task(executor) => task::perform(executor, program, true, true),
    }?;
    let [records, rejects] =
        [files.records, files.rejects].map(|file| file.map(|file| Arc::new(file.reader()) as _));
    let records = records.expect("some task writes the first part");
    Ok((Stored { records, rejects, report: figures.report(), owner }, (program.plan)()?))
}

fn publish(program: &Program<'_>, spark: &Spark, dir: &Path) -> Result<Report> {
    let driver = Driver::new(program, spark)?;
    let staging = program.settings.stage(dir, &driver.plan)?;
    let beside_output = staging.share()?;
    let parent = spark.scratch.as_deref().unwrap_or(&beside_output);
    driver.drive(parent, Output::Files(&staging, program.format.layout()))?;
    staging.publish(&|| driver.context.runtime.check())?;
    Ok(Report {
        earlier_stages: program.lineage(&driver.plan).reports(),
        ..driver.context.runtime.finish()
    })
}

/// Differs between two processes that would not do the same job on the same bytes.
pub(super) fn fingerprint(job: &Settings, plan: &Plan) -> u64 {
    let mut hasher = Xxh3::new();
    let mut text = format!("{:?}", (&job.name, job.reducers, job.max_file_size, job.skip_bad));
    hasher.update(text.as_bytes());
    for task in &plan.tasks {
        text.clear();
        // This shows each split, and each source's size and version. Writing text cannot fail.
        _ = write!(text, "{task:?}");
        hasher.update(text.as_bytes());
    }
    hasher.digest()
}

#[derive(Clone, Copy)]
enum Output<'o> {
    Files(&'o Staging, Layout),
    Dataset(&'o SharedScratch),
}

struct Driver<'d> {
    program: &'d Program<'d>,
    spark: &'d Spark,
    plan: Plan,
    context: Context,
}

impl<'d> Driver<'d> {
    fn new(program: &'d Program<'d>, spark: &'d Spark) -> Result<Self> {
        let plan = (program.plan)()?;
        if let Some(pipe) = plan.sources.iter().find(|source| source.is_stream()) {
            let error =
                config_error("executors cannot read a pipe; save it to a shared file first");
            return Err(error.at(Place::File(pipe.path().to_owned())));
        }
        // It only waits, so it leaves the pool to its sample and to other jobs.
        let context =
            Settings { threads: Some(1), ..program.settings.clone() }.start(&plan, 0, None)?;
        context.runtime.account.retire();
        context.runtime.working_memory.lock().shrink_to(0);
        context.runtime.report.lock().threads =
            program.settings.threads.unwrap_or_else(crate::os::cores);
        Ok(Driver { program, spark, plan, context })
    }

    fn drive(&self, scratch_parent: &Path, output: Output<'_>) -> Result<DatasetFiles> {
        let _span = tracing::info_span!("job", name = self.program.settings.name).entered();
        let scratch = SharedScratch::create(scratch_parent)?;
        let mut orders = self.orders(&scratch, output)?;
        let receipts = self.map_and_reduce(&orders)?;
        let handovers: Vec<_> = receipts.iter().filter_map(|task| task.handover.clone()).collect();
        receipts.iter().try_for_each(|receipt| self.accept(receipt, output))?;
        self.check_rejects()?;

        self.context.runtime.begin(Phase::Commit, 0);
        let layout = match output {
            Output::Files(_, layout) => layout,
            Output::Dataset(kept) => {
                orders.scratch = kept.location();
                DatasetFormat::LAYOUT
            }
        };
        let mut dataset = DatasetFiles::default();
        if !handovers.is_empty()
            || orders.slots.hand_over_output(layout, self.program.settings.reducers)
            || !self.program.lineage(&self.plan).rejects().is_empty()
        {
            orders.handovers = Some(handovers);
            for TaskResult { receipt, .. } in self.run_tasks(&orders, (1, 0), |_, _| {})? {
                self.accept(&receipt, output)?;
                dataset = receipt.dataset;
            }
        }
        self.plan.verify_sources()?;
        self.context.runtime.check().map(|()| dataset)
    }

    fn orders(&self, scratch: &SharedScratch, output: Output<'_>) -> Result<Orders> {
        let (job, plan) = (self.program.settings, &self.plan);
        // Taken first, since user code may take steps of its own while it is sampled.
        let history = history::so_far();
        let cuts = cut_into_maps(plan);
        let slots = Slots::choose(self.program, cuts.len() - 1)?;
        let staging = match output {
            Output::Files(staging, _) => Some(staging.location()),
            Output::Dataset(_) => None,
        };
        let (fingerprint, scratch) = (fingerprint(job, plan), scratch.location());
        Ok(Orders { history, fingerprint, staging, scratch, cuts, slots, handovers: None })
    }

    /// Returns the receipts of all maps, then those of all slots.
    fn map_and_reduce(&self, orders: &Orders) -> Result<Vec<Receipt>> {
        let runtime = &self.context.runtime;
        let (maps, slots) = (orders.cuts.len() - 1, orders.slots.count);
        runtime.begin(Phase::Map, self.plan.size());
        let (mut reduces, mut shown) = (false, 0);
        let results = self.run_tasks(orders, (maps, slots), |maps_done, slots_done| {
            if !reduces && slots > 0 && maps_done == maps {
                (reduces, shown) = (true, 0);
                runtime.begin(Phase::Reduce, slots as u64);
            }
            let done = match reduces {
                true => slots_done as u64,
                false => self.plan.size() / maps as u64 * maps_done as u64,
            };
            runtime.advance(done.saturating_sub(std::mem::replace(&mut shown, done)), 0);
        })?;
        if results.iter().any(|result| result.maps.digest != results[0].maps.digest) {
            return Err(Error::new(
                ErrorKind::UserCode,
                "a map task was run twice and emitted different records, so rows would be lost or \
                 repeated; make the mapper and the partitioner deterministic",
            ));
        }
        let (mut of_maps, mut of_slots) = (Vec::new(), Vec::new());
        for TaskResult { receipt, maps } in results {
            of_maps.extend(maps.receipts);
            of_slots.push(receipt);
        }
        of_maps.sort_by_key(|(map, _)| *map);
        Ok(of_maps.into_iter().map(|(_, receipt)| receipt).chain(of_slots).collect())
    }

    fn run_tasks(
        &self,
        orders: &Orders,
        (maps, slots): (usize, usize),
        progress: impl FnMut(usize, usize),
    ) -> Result<Vec<TaskResult>> {
        let (runtime, orders) = (&self.context.runtime, wire::encode(orders)?);
        runtime.check()?;
        let results = cluster::lock().with_session(self.spark, runtime, |session| {
            session.run((maps, slots), &orders, runtime, progress)
        })??;
        let expected = if slots == 0 { maps } else { slots };
        if results.len() != expected {
            let message = format!("Spark returned {} results for {expected} tasks", results.len());
            return Err(Error::new(ErrorKind::Corrupt, message));
        }
        results.iter().map(|result| wire::decode(result)).collect()
    }

    fn accept(&self, receipt: &Receipt, output: Output<'_>) -> Result<()> {
        if let Some(log) = &self.context.runtime.commands {
            log.extend(receipt.commands.iter().cloned());
        }
        receipt.figures.add_to(&mut self.context.runtime.report.lock());
        self.context.runtime.check_user_counters()?;
        match (output, &receipt.attempt) {
            (Output::Files(staging, _), Some(attempt)) => staging.adopt(attempt),
            _ => Ok(()),
        }
    }

    /// Each task had the whole allowance of bad records.
    fn check_rejects(&self) -> Result<()> {
        let report = self.context.runtime.report.lock();
        let rejected = report.counters.rejected_records;
        let allowed = self.program.settings.skip_bad;
        if rejected <= allowed {
            return report.require_accepted_records();
        }
        let message = format!("{rejected} records are bad, and only {allowed} may be skipped");
        Err(Error::new(ErrorKind::BadRecord, message)
            .advise(Audience::Library, "raise `Job::skip_bad` to see them all in `_rejects`")
            .advise(Audience::Command, "raise --skip-bad to see them all in `_rejects`"))
    }
}

/// See [`Orders::cuts`]. There is always a map task, if only to tell the slots so.
fn cut_into_maps(plan: &Plan) -> Vec<usize> {
    let (mut cuts, mut count, mut bytes) = (vec![0], 0, 0);
    for task in &plan.tasks {
        if count == TASKS_PER_MAP || (count > 0 && bytes + task.size() > MAP_SIZE) {
            cuts.push(task.index());
            (count, bytes) = (0, 0);
        }
        count += 1;
        bytes += task.size();
    }
    cuts.push(plan.tasks.len());
    cuts
}
