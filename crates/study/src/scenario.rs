//! A workload on a cluster, ready to be run under any policy.

use std::sync::Arc;

use loadloom_core::{Cluster, Findings, Outcome, Policy, Workload};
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

impl Scenario {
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
