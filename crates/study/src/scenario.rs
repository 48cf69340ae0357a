//! A workload on a cluster, ready to be run under any policy.

use std::sync::Arc;

use loadloom_core::{Cluster, Findings, MissingEstimates, Outcome, Policy, State, TaskId, Workload};
use loadloom_sim::{Error, Options, simulate};

use crate::Metrics;

/// Everything about a run but its policy.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// The tasks.
    pub workload: Arc<Workload>,
    /// The machines.
    pub cluster: Arc<Cluster>,
    /// How to replay.
    pub options: Options,
    /// How many rows of the workload's file were no usable task.
    pub skipped: usize,
}

/// A completed run.
#[derive(Clone, Debug)]
pub struct Run {
    /// What became of each task.
    pub outcome: Outcome,
    /// The figures.
    pub metrics: Metrics,
    /// What the policy has to tell.
    pub findings: Findings,
}

impl Run {
    /// The wait and the response of each finished task that was submitted after the warm-up.
    pub fn timings(&self) -> impl Iterator<Item = (f64, f64)> {
        let outcome = &self.outcome;
        let measured = outcome.workload().arrivals().skip(self.metrics.warm_up_tasks);
        measured.filter(|&task| outcome.state(task) == State::Finished).filter_map(|task| {
            let last = outcome.attempt(task)?;
            Some((outcome.wait(task, &last), last.finish - outcome.submit(task)))
        })
    }
}

impl Scenario {
    /// How many tasks state no estimate, and get their true run time as one.
    pub fn assumed_estimates(&self) -> usize {
        let exact = self.options.missing_estimates == MissingEstimates::Exact;
        if exact { self.workload.count() - self.workload.estimate_count() } else { 0 }
    }

    /// Whether a task is submitted after the warm-up.
    pub(crate) fn measures(&self) -> impl Fn(&TaskId) -> bool + Copy {
        let from = self.workload.submit_range().0 + self.options.warm_up;
        move |&task| self.workload.submit(task) >= from
    }

    /// Simulates and measures. `progress` is told now and then how many more tasks are over.
    pub fn run(&self, policy: &mut dyn Policy, progress: &dyn Fn(usize)) -> Result<Run, Error> {
        let outcome = simulate(&self.workload, &self.cluster, policy, &self.options, progress)?;
        Ok(self.measure(outcome, policy))
    }

    /// Measures what `policy` made of this scenario.
    pub fn measure(&self, outcome: Outcome, policy: &dyn Policy) -> Run {
        Run { findings: policy.findings(), ..self.measure_as(outcome, policy.name()) }
    }

    /// The same for a policy that has no findings, by its name.
    pub fn measure_as(&self, outcome: Outcome, policy: String) -> Run {
        let metrics = Metrics::measure(&outcome, policy, &self.options, self.skipped);
        Run { metrics, findings: Findings::default(), outcome }
    }
}
