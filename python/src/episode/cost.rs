//! What an episode has cost so far, and in the end.

use std::collections::HashSet;

use loadloom::scenario::metric;
use loadloom::{Error, Event, Metrics, TaskId, View};
use loadloom_study::bounded_slowdown;

/// Follows a metric through a run.
pub(super) struct Cost {
    /// Its key; empty for an episode that costs nothing.
    metric: &'static str,
    task_count: f64,
    /// The part of the metric that is certain by `since`.
    pub(super) accrued: f64,
    since: Option<f64>,
    /// The tasks whose time counts now.
    counting: HashSet<TaskId>,
}

impl Cost {
    pub(super) fn new(metric: &'static str, task_count: usize) -> Self {
        Self { metric, task_count: task_count as f64, accrued: 0.0, since: None, counting: HashSet::new() }
    }

    pub(super) fn observe(&mut self, event: Event, view: &View<'_>) {
        let rate = if self.metric == "makespan" { 1.0 } else { self.counting.len() as f64 / self.task_count };
        self.accrued += rate * self.since.replace(view.now()).map_or(0.0, |since| view.now() - since);
        match (self.metric, event) {
            ("mean_response", Event::Submitted(task)) | ("mean_wait", Event::Ready(task)) => {
                self.counting.insert(task);
            }
            ("mean_response", Event::Ended(task)) if view.task(task).state().is_none() => {}
            ("mean_response", Event::Ended(task)) | ("mean_wait", Event::Started(task)) | (_, Event::Dropped(task)) => {
                self.counting.remove(&task);
            }
            ("mean_bounded_slowdown", Event::Ended(task)) => {
                self.accrued += slowdown(task, view).unwrap_or(0.0) / self.task_count;
            }
            _ => {}
        }
    }

    /// The metric's value at the end, negated if more is better.
    pub(super) fn total(&self, metrics: &Metrics) -> Result<f64, Error> {
        let key = self.metric;
        let unknown = || Error::input(format!("the run has no `{key}`"), "choose a metric that its input allows");
        let cost = if key.is_empty() { 0.0 } else { metric(key)?.badness(metrics) };
        Some(cost).filter(|cost| cost.is_finite()).ok_or_else(unknown)
    }
}

/// The bounded slowdown of a task that has just finished.
fn slowdown(id: TaskId, view: &View<'_>) -> Option<f64> {
    let task = view.task(id);
    let alone = task.work()? / view.machine(task.placement()?.first()).speed();
    Some(bounded_slowdown(view.now() - task.ready()? - alone, alone))
}
