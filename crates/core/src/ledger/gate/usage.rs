//! What the running tasks hold of each quota, and who waits for it.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::{Amounts, ClusterRules, Quota, Quotas, Resource, TaskId, TresKind, Workload};

/// How many waiting tasks that are too large for what is left of a quota are passed over, at most.
const MAX_PASSED: usize = 100;

/// Sums of fractions may pass a limit by this much.
const ROUNDING: f64 = 1e-6;

#[derive(Clone, Debug, Default)]
struct Counter {
    sum: f64,
    tasks: u32,
    /// In file order.
    waiting: BTreeSet<TaskId>,
}

#[derive(Clone, Debug)]
pub(super) struct Usage {
    pub(super) quotas: Arc<Quotas>,
    counters: Vec<Counter>,
    /// By task: whether it is in the sums.
    counted: Vec<bool>,
    /// The counters that may have room for a task that waits.
    eased: BTreeSet<usize>,
}

impl Usage {
    pub(super) fn new(quotas: Arc<Quotas>, tasks: usize) -> Self {
        let counters = vec![Counter::default(); quotas.counter_count()];
        Self { quotas, counters, counted: vec![false; tasks], eased: BTreeSet::new() }
    }

    pub(super) fn is_counted(&self, task: TaskId) -> bool {
        self.counted[task.index()]
    }

    pub(super) fn count(&mut self, task: TaskId, holds: bool, workload: &Workload, rules: &ClusterRules) {
        if std::mem::replace(&mut self.counted[task.index()], holds) == holds || self.quotas.of(task).is_empty() {
            return;
        }
        let held = self.quotas.held(task, workload, rules);
        for quota in self.quotas.of(task).iter().filter(|quota| held[quota.kind] > 0.0) {
            let counter = &mut self.counters[quota.counter];
            (counter.tasks, counter.sum) = match (holds, counter.tasks) {
                (true, tasks) => (tasks + 1, counter.sum + held[quota.kind]),
                (false, 1) => (0, 0.0),
                (false, tasks) => (tasks - 1, counter.sum - held[quota.kind]),
            };
        }
        if !holds {
            self.pass_on(task);
        }
    }

    /// A task that passes a limit all by itself may run alone.
    pub(super) fn in_way(&self, task: TaskId, workload: &Workload, rules: &ClusterRules) -> Option<Quota> {
        let quotas = Some(self.quotas.of(task)).filter(|quotas| !quotas.is_empty() && !self.is_counted(task))?;
        let held = self.quotas.held(task, workload, rules);
        let is_full = |quota: &&Quota| {
            let counter = &self.counters[quota.counter];
            counter.tasks > 0 && held[quota.kind] > 0.0 && counter.sum + held[quota.kind] > quota.most + ROUNDING
        };
        quotas.iter().filter(is_full).min_by_key(|quota| quota.kind != TresKind::Jobs).copied()
    }

    pub(super) fn headroom(&self, task: TaskId) -> Amounts {
        let mut room = Amounts::EVERYTHING;
        for quota in self.quotas.of(task).iter().filter(|quota| quota.most.is_finite()) {
            let resource = match quota.kind {
                TresKind::Cpus => Resource::Cores,
                TresKind::Memory => Resource::Memory,
                TresKind::Gpus => Resource::Gpus,
                _ => continue,
            };
            let counter = &self.counters[quota.counter];
            let left = (quota.most - counter.sum + ROUNDING).clamp(0.0, Amounts::limit(resource));
            if counter.tasks > 0 {
                room[resource] = room[resource].min(Amounts::ticks(resource, left));
            }
        }
        room
    }

    pub(super) fn wait(&mut self, task: TaskId, quota: &Quota) {
        self.counters[quota.counter].waiting.insert(task);
    }

    /// The task has no use for its quotas for now, so others may.
    pub(super) fn pass_on(&mut self, task: TaskId) {
        let counters = self.quotas.of(task).iter().map(|quota| quota.counter);
        self.eased.extend(counters.filter(|&counter| !self.counters[counter].waiting.is_empty()));
    }

    /// Takes out, in file order, the waiting tasks that could all start together as far as the quota goes for which they wait.
    pub(super) fn release(&mut self, workload: &Workload, rules: &ClusterRules) -> Vec<TaskId> {
        let mut released = Vec::new();
        while let Some(at) = self.eased.pop_first() {
            let (counter, first) = (&mut self.counters[at], released.len());
            let (mut sum, mut passed) = (counter.sum, 0);
            for &task in &counter.waiting {
                let Some(quota) = self.quotas.of(task).iter().find(|quota| quota.counter == at) else { continue };
                let own = self.quotas.held(task, workload, rules)[quota.kind];
                if sum == 0.0 || sum + own <= quota.most + ROUNDING {
                    sum += own;
                    released.push(task);
                } else if sum >= quota.most || passed == MAX_PASSED {
                    break;
                } else {
                    passed += 1;
                }
            }
            released[first..].iter().for_each(|task| _ = counter.waiting.remove(task));
        }
        released
    }
}
