//! The closing summary.

use std::cmp::Reverse;
use std::time::Duration;

use super::terminal::{BOLD, DIM, WARNING, bar, count, harmless, number, size, time};
use crate::{CheckReport, Report};

/// What fits in 80 columns.
const LONGEST_LABEL: usize = 34;
const MOST_PARTITIONS: usize = 8;
const MOST_COUNTERS: usize = 20;
/// A longer chain is a loop, of which only the first, the slowest and the last stage are shown.
const MOST_STAGES: usize = 4;
/// Fewer records than this are too few to be skewed.
const LEAST_SKEWED: u64 = 100;

/// The summary of a job and of the stages before it. `output` is where `_rejects` is.
pub(super) fn report(last: &Report, output: &str) -> String {
    let stages: Vec<_> = last.earlier_stages.iter().chain([last]).collect();
    let ran = || stages.iter().enumerate().filter(|(_, stage)| !stage.is_reused);
    let slowest = ran().max_by_key(|(_, stage)| stage.elapsed()).map(|(index, _)| index);
    let mut summary = Summary::default();
    if let reused @ 1.. = stages.len() - ran().count() {
        summary.0 += &format!("Reused {} from the checkpoint\n", count(reused as u64, "stage"));
    }
    for (index, stage) in ran() {
        if stages.len() <= MOST_STAGES
            || [0, stages.len() - 1].contains(&index)
            || slowest == Some(index)
        {
            let place = format!(" (stage {} of {})", index + 1, stages.len());
            summary.stage(stage, if stages.len() > 1 { &place } else { "" });
        }
    }
    let rejected: u64 = stages.iter().map(|stage| stage.counters.rejected_records).sum();
    let output = harmless(output.trim_end_matches('/'));
    if rejected > 0 {
        summary.warn(&format!("{} set aside in {output}/_rejects", count(rejected, "bad record")));
    }
    let elapsed: Duration = ran().map(|(_, stage)| stage.elapsed()).sum();
    let peak = last.peak_memory.map(|peak| format!(", peak memory {}", size(peak)));
    let (written, peak) = (size(last.counters.bytes_written), peak.unwrap_or_default());
    summary.0 + &format!("Wrote {written} to {BOLD}{output}{BOLD:#} in {}{peak}\n", time(elapsed))
}

pub(super) fn checks(checks: &[CheckReport]) -> String {
    let records = checks.iter().map(|check| check.input_records).sum();
    let stages = count(checks.len() as u64, "stage");
    let reruns = checks.iter().flat_map(|check| &check.reruns).take(checks[0].reruns.len());
    let reruns: String = reruns.map(|how| format!("  {how}\n")).collect();
    let records = count(records, "input record");
    format!(
        "{BOLD}Check passed:{BOLD:#} {stages} gave the same result on {records} when run\n{reruns}"
    )
}

pub(super) fn checked_input(records: u64, sound: &str) -> String {
    format!("{BOLD}Check passed:{BOLD:#} {} {sound}\n", count(records, "record"))
}

/// A sentence for a partition, and one for a group, that is far larger than the others.
pub(super) fn skew(report: &Report) -> Vec<String> {
    let total = report.counters.reduce_input_records;
    let note = |name: String, records: u64, of: u64| {
        let (share, others) = (records as f64 / total as f64, total.saturating_sub(records));
        let mean_of_others = others as f64 / (of as f64 - 1.0);
        let is_skewed = of > 1 && share >= 0.1 && records as f64 >= 3.0 * mean_of_others;
        (is_skewed && total >= LEAST_SKEWED)
            .then(|| format!("{name} has {:.0}% of the records", share * 100.0))
    };
    let partitions = report.partition_records.len() as u64;
    let partition = largest_partitions(report).into_iter().max_by_key(|&(_, records)| records);
    let partition = partition
        .and_then(|(index, records)| note(format!("partition {index}"), records, partitions));
    let group = report.largest_groups.first().and_then(|group| {
        note(
            format!("the group of {}", group.key),
            group.records,
            report.counters.reduce_input_groups,
        )
    });
    partition.into_iter().chain(group).collect()
}

/// The numbers and sizes of the largest partitions, by number.
fn largest_partitions(report: &Report) -> Vec<(usize, u64)> {
    let mut partitions: Vec<_> = report.partition_records.iter().copied().enumerate().collect();
    partitions.sort_by_key(|&(_, records)| Reverse(records));
    partitions.truncate(MOST_PARTITIONS);
    partitions.sort();
    partitions
}

#[derive(Default)]
struct Summary(String);

impl Summary {
    fn stage(&mut self, report: &Report, place: &str) {
        let counters = &report.counters;
        let is_map_only = report.partition_records.is_empty();
        let written =
            if is_map_only { counters.map_output_records } else { counters.reduce_output_records };
        let groups = match counters.copied_records {
            0 => format!(", {}", count(counters.reduce_input_groups, "group")),
            copied => format!(", {} copied in whole row groups", number(copied)),
        };
        self.0 += &format!(
            "{BOLD}{}{BOLD:#}{place}: {} in{}, {} out\n",
            harmless(&report.name),
            count(counters.map_input_records, "record"),
            if is_map_only { "" } else { &groups },
            number(written + counters.named_output_records),
        );

        let elapsed = report.elapsed().as_secs_f64();
        let phases = report.phases.iter();
        self.chart(
            "time",
            phases.map(|&(phase, took)| {
                (phase.to_string(), took.as_secs_f64() / elapsed, time(took))
            }),
        );
        let sized = |label, records: u64| {
            (label, records as f64 / counters.reduce_input_records as f64, number(records))
        };
        let partitions = report.partition_records.len();
        if partitions > 1 {
            let largest = largest_partitions(report).into_iter();
            self.chart(
                "partitions",
                largest.map(|(index, records)| sized(format!("partition {index}"), records)),
            );
        }
        if partitions > MOST_PARTITIONS {
            self.line(
                "",
                &format!("and {} no larger", number((partitions - MOST_PARTITIONS) as u64)),
            );
        }
        // After a combiner, a group's size tells only how often the mappers flushed it.
        let is_combined = counters.combine_input_records > 0;
        let groups = report.largest_groups.iter().filter(|group| group.records > 1 && !is_combined);
        self.chart("top groups", groups.map(|group| sized(harmless(&group.key), group.records)));

        let (budget, threads) = (size(report.memory), count(report.threads as u64, "thread"));
        let spills = match counters.spills {
            0 => "no spills".to_owned(),
            spills => {
                let passes = if counters.merge_passes > 1 {
                    format!(", merged {} times", counters.merge_passes)
                } else {
                    String::new()
                };
                format!(
                    "{} of {} in all{passes}",
                    count(spills, "spill"),
                    size(counters.spilled_bytes)
                )
            }
        };
        self.line("resources", &format!("{threads}, a budget of {budget}, {spills}"));
        // A shorter job is mostly start-up.
        if report.processor_time >= Duration::from_millis(500) && report.threads > 1 {
            let serial = 100.0 * report.serial_time.div_duration_f64(report.processor_time);
            let used = time(report.processor_time);
            self.line("", &format!("{used} of processor time, {serial:.1}% of it serial"));
        }
        if counters.skipped_lines > 0 {
            let lines = count(counters.skipped_lines, "line");
            self.line("skipped", &format!("{lines} above a header"));
        }
        for (index, (name, &total)) in report.user_counters.iter().take(MOST_COUNTERS).enumerate() {
            let heading = if index == 0 { "counters" } else { "" };
            self.line(heading, &format!("{}: {}", harmless(name), number(total)));
        }
        if report.user_counters.len() > MOST_COUNTERS {
            self.line("", "and more, which --json lists");
        }
        skew(report).iter().for_each(|note| self.warn(&format!("skew: {}", harmless(note))));
    }

    /// Each row is a label, a share of the whole, and a figure.
    fn chart(&mut self, mut heading: &str, rows: impl Iterator<Item = (String, f64, String)>) {
        for (mut label, share, figure) in rows {
            if let Some((end, _)) = label.char_indices().nth(LONGEST_LABEL) {
                label.replace_range(end.., "…");
            }
            self.line(
                std::mem::take(&mut heading),
                &format!("{} {figure:>11}  {label}", bar(share)),
            );
        }
    }

    fn line(&mut self, heading: &str, text: &str) {
        self.0 += &format!("  {DIM}{heading:<11}{DIM:#} {text}\n");
    }

    fn warn(&mut self, text: &str) {
        self.0 += &format!("  {WARNING}{text}{WARNING:#}\n");
    }
}
