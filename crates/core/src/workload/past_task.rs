//! What is known from before a run.

use super::Workload;
use crate::Amounts;

/// A task that finished in an earlier run.
#[derive(Clone, Debug)]
pub struct PastTask {
    /// Its kind, or nothing.
    pub kind: String,
    /// What it asked for.
    pub request: Amounts,
    /// What it used.
    pub used: Amounts,
    /// Its run time at speed 1.
    pub work: f64,
}

impl Workload {
    /// Gives right-sizing and policies these tasks to learn from, oldest first.
    #[must_use]
    pub fn with_past_tasks(mut self, past_tasks: Vec<PastTask>) -> Self {
        if self.count() == 0 {
            // Its own tasks are still to come, and may be of these kinds.
            past_tasks.iter().for_each(|past| self.kind.expect(&past.kind));
        }
        Self { past_tasks, ..self }
    }

    /// The tasks of earlier runs, oldest first.
    pub fn past_tasks(&self) -> &[PastTask] {
        &self.past_tasks
    }
}
