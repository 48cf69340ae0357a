//! What earlier attempts say about tasks that are still to run.

use std::collections::HashMap;

use loadloom_core::{Amounts, PastTask, Resource};

use crate::definition::Definition;
use crate::{Entry, Error, Store};

/// How many finished attempts are learned from.
const REMEMBERED: u32 = 200_000;

/// The least weight of the newest run time in a mean: of the same command, and of the same kind.
const COMMAND_WEIGHT: f64 = 0.5;
const KIND_WEIGHT: f64 = 0.05;

#[derive(Clone, Copy, Default)]
struct Mean {
    work: f64,
    seen: u32,
    /// The position of the newest attempt.
    newest: usize,
}

#[derive(Default)]
pub(crate) struct Past {
    pub(crate) finished: Vec<Entry>,
    by_command: HashMap<String, Mean>,
    /// By id and command, since a command may do different work under different ids.
    by_task: HashMap<String, Mean>,
    by_kind: HashMap<String, Mean>,
}

fn task_key(id: &str, command: &str) -> String {
    format!("{id}\0{command}")
}

impl Past {
    pub(crate) fn of(store: &Store) -> Result<Self, Error> {
        let mut past = Self { finished: store.last_finished(REMEMBERED)?, ..Self::default() };
        for (at, entry) in past.finished.iter().enumerate() {
            let add = |means: &mut HashMap<String, Mean>, key: String, least: f64| {
                let mean = means.entry(key).or_default();
                (mean.seen, mean.newest) = (mean.seen + 1, at);
                mean.work += (entry.measured.work - mean.work) * least.max(1.0 / f64::from(mean.seen));
            };
            add(&mut past.by_task, task_key(&entry.task, &entry.command), COMMAND_WEIGHT);
            add(&mut past.by_command, entry.command.clone(), COMMAND_WEIGHT);
            if !entry.kind.is_empty() {
                add(&mut past.by_kind, entry.kind.clone(), KIND_WEIGHT);
            }
        }
        Ok(past)
    }

    /// The task's likely work, and the last attempt like it: from its own command, else its estimate, else its kind.
    pub(crate) fn expect(&self, task: &Definition) -> (Option<f64>, Option<&Entry>) {
        let own = self.by_task.get(&task_key(&task.id, &task.command)).or(self.by_command.get(&task.command));
        let alike = own.or(self.by_kind.get(&task.kind));
        let work = own.map(|mean| mean.work).or(task.estimate).or(alike.map(|mean| mean.work));
        (work, alike.map(|mean| &self.finished[mean.newest]))
    }

    /// What right-sizing and policies may learn from, oldest first.
    pub(crate) fn past_tasks(&self) -> Vec<PastTask> {
        let past_task = |entry: &Entry| {
            let mut request = Amounts::ZERO;
            for (resource, asked) in [(Resource::Cores, entry.cores), (Resource::Memory, entry.memory)] {
                request[resource] = Amounts::ticks(resource, asked);
            }
            PastTask { kind: entry.kind.clone(), request, used: entry.used_of(request), work: entry.measured.work }
        };
        self.finished.iter().map(past_task).collect()
    }

    /// The median of the seconds that `engine` has added to an attempt.
    pub(crate) fn overhead(&self, engine: &str) -> f64 {
        let there = self.finished.iter().filter(|entry| entry.engine == engine);
        let mut seconds: Vec<f64> = there.map(|entry| entry.measured.overhead).collect();
        seconds.sort_unstable_by(f64::total_cmp);
        seconds.get(seconds.len() / 2).copied().unwrap_or(0.0)
    }
}
