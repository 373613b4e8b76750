//! The progress bar of one stage.

use std::time::Duration;

use indicatif::{HumanDuration, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::terminal::{count, harmless};
use crate::{Phase, Progress};

const WITH_TOTAL: &str = "{prefix:.bold} {bar:16.cyan/dim} {percent:>3}% {msg}";
const WITHOUT_TOTAL: &str = "{prefix:.bold} {msg}";
/// A phase's pace says little before this.
const WARM_UP: Duration = Duration::from_secs(1);

/// Draws only on a terminal, and clears its line when it is dropped.
pub(super) struct StageBar {
    title: String,
    /// Each phase counts other work, so it has a bar and an estimate of its own.
    phase: Option<(Phase, ProgressBar)>,
}

impl StageBar {
    /// For the job `name`, which is stage `number` of its command, counted from 1.
    pub fn new(number: usize, name: &str) -> Self {
        let stage = if number > 1 { format!("stage {number}, ") } else { String::new() };
        StageBar { title: stage + &harmless(name), phase: None }
    }

    pub fn show(&mut self, Progress { phase, done, total, records_read }: Progress) {
        self.phase.take_if(|(shown, bar)| *shown != phase || bar.length() != Some(total));
        let (_, bar) = self.phase.get_or_insert_with(|| {
            let template = if total > 0 { WITH_TOTAL } else { WITHOUT_TOTAL };
            let style = ProgressStyle::with_template(template).expect("a valid template");
            let bar = ProgressBar::with_draw_target(Some(total), ProgressDrawTarget::stderr());
            (phase, bar.with_style(style.progress_chars("█·")).with_prefix(self.title.clone()))
        });
        bar.set_position(done);
        let left = Some(bar.eta()).filter(|left| !left.is_zero() && bar.elapsed() >= WARM_UP);
        bar.set_message(describe(phase, left, records_read));
    }
}

fn describe(phase: Phase, left: Option<Duration>, records_read: u64) -> String {
    let left = left.map(|left| format!(", {:#} left", HumanDuration(left))).unwrap_or_default();
    format!("{phase}{left}, {} read", count(records_read, "record"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_stage_has_its_number_and_a_phase_its_time_left() {
        assert_eq!(StageBar::new(1, "count").title, "count");
        assert_eq!(StageBar::new(2, "rank\x1b").title, r"stage 2, rank\u{1b}");
        let left = Some(Duration::from_secs(12));
        assert_eq!(describe(Phase::Map, left, 2000), "map, 12s left, 2,000 records read");
        assert_eq!(describe(Phase::Commit, None, 1), "commit, 1 record read");
    }
}
