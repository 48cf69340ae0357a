//! Sets up runs.

use std::sync::Arc;

use loadloom_core::{MissingEstimates, Policy};
use loadloom_formats::Problem;
use loadloom_policies::PolicySpec;
use loadloom_sim::Options;
use loadloom_study::{Metric, Scenario, applicable};

use crate::{Cluster, Comparison, Error, Run, Workload};

/// A workload on a cluster, with the settings of the replay. One simulation can be run under many policies.
#[derive(Clone, Debug)]
#[must_use]
pub struct Simulation {
    pub(crate) workload: Workload,
    pub(crate) cluster: Option<Cluster>,
    pub(crate) options: Options,
}

impl Simulation {
    /// Replays `workload` on the machines that it describes, or else on the default cluster.
    pub fn new(workload: &Workload) -> Self {
        Self { workload: workload.clone(), cluster: None, options: Options::default() }
    }

    /// Uses these machines.
    pub fn cluster(mut self, cluster: &Cluster) -> Self {
        self.cluster = Some(cluster.clone());
        self
    }

    /// Seeds the policies' random choices and the noise on estimates. The default is 1.
    pub fn seed(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    /// Makes tasks arrive `factor` times as fast.
    pub fn load(mut self, factor: f64) -> Self {
        self.options.load = factor;
        self
    }

    /// Kills tasks that pass their time limit or their memory request.
    pub fn enforce(mut self, enforce: bool) -> Self {
        self.options.enforce = enforce;
        self
    }

    /// Makes each estimate wrong by a random factor between `1 / factor` and `factor`.
    pub fn estimate_error(mut self, factor: f64) -> Self {
        self.options.estimate_error = factor;
        self
    }

    /// Says where the estimates of tasks that state none come from.
    pub fn missing_estimates(mut self, source: MissingEstimates) -> Self {
        self.options.missing_estimates = source;
        self
    }

    /// Runs a built-in policy, given as `name` or `name:key=value,key=value`.
    pub fn run(&self, policy: &str) -> Result<Run, Error> {
        let scenario = self.scenario()?;
        let spec = self.suited(&scenario, policy.parse().map_err(Error::spec)?)?;
        Run::of(&scenario, spec.build(self.options.seed).as_mut(), &|_| {})
    }

    /// Runs a policy of your own.
    pub fn run_policy(&self, policy: &mut dyn Policy) -> Result<Run, Error> {
        Run::of(&self.scenario()?, policy, &|_| {})
    }

    /// Runs built-in policies in parallel and ranks them: those given, or every one that applies if none are.
    ///
    /// `objective` is a key of [`Metrics`](crate::Metrics), such as `"mean_wait"`. By default it is the mean bounded
    /// slowdown where tasks arrive over time, and the makespan otherwise.
    pub fn compare(&self, policies: &[&str], objective: Option<&str>) -> Result<Comparison, Error> {
        let policies = policies.iter().map(|policy| policy.parse().map_err(Error::spec)).collect::<Result<_, _>>()?;
        let scenario = self.scenario()?;
        let objective = objective_for(&scenario, objective.map(metric).transpose()?)?;
        let policies = self.contenders(&scenario, policies)?;
        Ok(Comparison(loadloom_study::compare(&scenario, &policies, objective, &|_| {}, &|_| Ok(()))))
    }

    pub(crate) fn scenario(&self) -> Result<Scenario, Error> {
        self.options.check().map_err(|(cause, cure)| Error::input(cause, cure))?;
        let file = &self.workload.0;
        let cluster =
            self.cluster.as_ref().map_or_else(|| file.default_cluster().0, |given| Arc::clone(&given.0.cluster));
        Ok(Scenario {
            workload: Arc::clone(&file.workload),
            cluster,
            options: self.options,
            skipped: file.notes.skipped_count(),
        })
    }

    /// `spec`, if it can run the scenario.
    pub(crate) fn suited(&self, scenario: &Scenario, spec: PolicySpec) -> Result<PolicySpec, Error> {
        match spec.check(&scenario.workload, &scenario.cluster) {
            Ok(()) => Ok(spec),
            Err(fault) => Err(Error::file(self.workload.0.fail(fault.task, Problem::new(fault.cause, fault.cure)))),
        }
    }

    /// The policies asked for, or all that apply.
    pub(crate) fn contenders(&self, scenario: &Scenario, asked: Vec<PolicySpec>) -> Result<Vec<PolicySpec>, Error> {
        if asked.is_empty() {
            return Ok(applicable(scenario));
        }
        asked.into_iter().map(|spec| self.suited(scenario, spec)).collect()
    }
}

pub(crate) fn metric(key: &str) -> Result<&'static Metric, Error> {
    Metric::named(key).map_err(|cure| Error::input(format!("there is no metric `{key}` to rank by"), cure))
}

/// The metric asked for, if the scenario can have it, or else the default.
pub(crate) fn objective_for(scenario: &Scenario, asked: Option<&'static Metric>) -> Result<&'static Metric, Error> {
    if asked == Some(&Metric::MISS_RATE) && scenario.workload.deadline_count() == 0 {
        return Err(Error::input(
            "no task has a deadline to miss",
            "add a `deadline` column, or rank by another metric",
        ));
    }
    Ok(asked.unwrap_or_else(|| Metric::default_for(&scenario.workload)))
}
