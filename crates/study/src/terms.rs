//! The deadlines and budgets that a run did not keep, and whether any could have.

use loadloom_core::{Outcome, State, TaskId};

use crate::measure::DEADLINE_SLACK;

/// The task that missed its deadline by most.
#[derive(Clone, Copy, Debug)]
pub struct Miss {
    /// The task.
    pub task: TaskId,
    /// The seconds after its submit by which it was due, and those after which it ended, if it finished.
    pub allowed: f64,
    /// See `allowed`.
    pub took: Option<f64>,
    /// The fewest that any schedule could take, if that is more than it was allowed.
    pub least: Option<f64>,
}

/// The worst miss; one that could not have been avoided goes first.
pub fn worst_miss(outcome: &Outcome) -> Option<Miss> {
    let (workload, cluster) = (outcome.workload(), outcome.cluster());
    let top_speed = cluster.specs().iter().map(|spec| spec.speed).fold(0.0, f64::max);
    let boots = cluster.specs().iter().map(|spec| spec.rental.and(spec.power.boot_time).unwrap_or(0.0));
    let first_start = outcome.timeline().start() + boots.fold(f64::INFINITY, f64::min);
    let mut ends = vec![0.0; if workload.deadline_count() > 0 { workload.count() } else { return None }];
    let miss = |task: TaskId| {
        let (submit, least) = (outcome.submit(task), outcome.run_times().least(workload, cluster, task));
        let start =
            workload.parents(task).iter().map(|edge| ends[edge.task.index()]).fold(submit.max(first_start), f64::max);
        ends[task.index()] = start + least.map_or(workload.work(task) / top_speed, |(seconds, _)| seconds);
        let allowed = workload.deadline(task)?;
        let due = (submit + allowed) * (1.0 + DEADLINE_SLACK);
        let end = outcome.last_segment(task).filter(|_| outcome.state(task) == State::Finished).map(|last| last.finish);
        let least = (ends[task.index()] > due * (1.0 + 1e-9)).then_some(ends[task.index()] - submit);
        end.is_none_or(|end| end > due).then(|| Miss { task, allowed, took: end.map(|end| end - submit), least })
    };
    let badness = |miss: &Miss| [miss.least, miss.took].map(|seconds| seconds.map_or(0.0, |it| it - miss.allowed));
    workload.topological().filter_map(miss).reduce(|a, b| if badness(&b) > badness(&a) { b } else { a })
}
