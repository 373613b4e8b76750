//! Small parts of a job's input: for the checker, and to cut keys into ranges from.

use mr_io::input::Split;

use super::mapper::MapTask;
use super::plan::Plan;

/// About how much of each input is sampled, in up to [`WINDOWS`] places.
const SAMPLE_BYTES: u64 = 2 << 20;
const WINDOWS: usize = 8;

impl Plan {
    /// A split size that cuts this input finely, but into few enough splits to list them all.
    pub fn tiny_split_size(&self) -> u64 {
        (self.size() / 20_000).max(16)
    }

    /// Keeps about so many `batches`, from the starts of tasks all over the input.
    pub fn keep_batches(&mut self, batches: usize) {
        let (stride, each) =
            (self.tasks.len().div_ceil(batches), batches.div_ceil(self.tasks.len().max(1)));
        self.keep(|task| task.is_multiple_of(stride));
        for task in &mut self.tasks {
            task.splits.truncate(1);
            task.sample = Some((256 << 10, each as u64));
        }
    }

    /// Keeps a few runs of neighbouring tasks from each input. `joined` makes each run one task.
    pub fn into_sample(mut self, joined: bool) -> Self {
        let all = std::mem::take(&mut self.tasks);
        for of_input in all.chunk_by(|a, b| a.input == b.input) {
            for segment in of_input.chunks(of_input.len().div_ceil(WINDOWS)) {
                let mut room = SAMPLE_BYTES / WINDOWS as u64;
                for (position, task) in segment.iter().enumerate() {
                    let is_whole = task.splits.iter().any(|split| split.unsplittable);
                    let can_join = joined && position > 0 && !task.splits[0].own_task && !is_whole;
                    match self.tasks.last_mut().filter(|_| can_join) {
                        Some(last) => {
                            task.splits.iter().for_each(|split| join(&mut last.splits, split))
                        }
                        None => self.tasks.push(MapTask {
                            index: self.tasks.len(),
                            input: task.input,
                            splits: task.splits.clone(),
                            sample: is_whole.then_some((64 << 10, 4)),
                        }),
                    }
                    let Some(left) = room.checked_sub(task.size()) else { break };
                    room = left;
                }
            }
        }
        self
    }
}

fn join(splits: &mut Vec<Split>, next: &Split) {
    match splits.last_mut() {
        Some(last)
            if std::sync::Arc::ptr_eq(&last.source, &next.source)
                && last.start + last.length == next.start =>
        {
            last.length += next.length;
        }
        _ => splits.push(next.clone()),
    }
}
