//! Sets up runs.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use loadloom_core::{MachineChange, MissingEstimates, Policy, Series};
use loadloom_formats::{Problem, Source, read_machine_changes};
use loadloom_policies::PolicySpec;
use loadloom_report::units::duration;
use loadloom_sim::Options;
use loadloom_study::{Lacks, Metric, Scenario, aimed, applicable, with_baseline};

use crate::{Cluster, Comparison, Error, Run, Workload};

/// A workload on a cluster, with the settings of the replay. One simulation can be run under many policies.
#[derive(Clone, Debug)]
#[must_use]
pub struct Simulation {
    pub(crate) workload: Workload,
    pub(crate) cluster: Option<Cluster>,
    pub(crate) options: Options,
    pub(crate) events: Option<PathBuf>,
}

impl Simulation {
    /// Replays `workload` on the machines that it describes, or else on the default cluster.
    pub fn new(workload: &Workload) -> Self {
        Self { workload: workload.clone(), cluster: None, options: Options::default(), events: None }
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

    /// Says where the estimates of tasks that state none come from. By default they are learned in a log, and the
    /// stated work in a table or a workflow.
    pub fn missing_estimates(mut self, source: MissingEstimates) -> Self {
        self.options.missing_estimates = Some(source);
        self
    }

    /// Leaves the tasks that are submitted within so many seconds of the first out of the waits, responses and slowdowns.
    pub fn warm_up(mut self, seconds: f64) -> Self {
        self.options.warm_up = seconds;
        self
    }

    /// Has machines report their load every so many seconds. Between reports, policies see only their own placements.
    pub fn monitor_period(mut self, seconds: f64) -> Self {
        self.options.monitor_period = seconds;
        self
    }

    /// Makes each machine fail after a random time with the mean `mtbf`, and return after one with the mean `mttr`.
    pub fn failures(mut self, mtbf: f64, mttr: f64) -> Self {
        (self.options.mtbf, self.options.mttr) = (Some(mtbf), mttr);
        self
    }

    /// Makes machines join, leave, fail and return as this file says.
    pub fn events(mut self, path: impl AsRef<Path>) -> Self {
        self.events = Some(path.as_ref().to_owned());
        self
    }

    /// Sets how often a task that loses its machine is tried again. The default is 3.
    pub fn retries(mut self, retries: u32) -> Self {
        self.options.retries = retries;
        self
    }

    /// Turns machines off once they have been idle for so many seconds. They boot when a task is placed on them.
    pub fn power_off_after(mut self, seconds: f64) -> Self {
        self.options.power_off_after = Some(seconds);
        self
    }

    /// Lowers requests for cores and memory to what finished tasks of the same kind used.
    pub fn right_size(mut self, right_size: bool) -> Self {
        self.options.right_size = right_size;
        self
    }

    /// Sets the price of a kWh.
    pub fn electricity_price(mut self, price: f64) -> Self {
        self.options.electricity_price = Some(Arc::new(Series::constant(price)));
        self
    }

    /// Sets the grams of CO₂ in a kWh.
    pub fn carbon_intensity(mut self, grams: f64) -> Self {
        self.options.carbon_intensity = Some(Arc::new(Series::constant(grams)));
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
    /// slowdown where tasks arrive over time, and the makespan otherwise. Each policy that can aim at it is run so.
    pub fn compare(&self, policies: &[&str], objective: Option<&str>) -> Result<Comparison, Error> {
        self.rank(&self.scenario()?, policies, objective, &|_| {}, &|_| Ok(()))
    }

    /// `inspect` sees each run before its schedule is dropped.
    pub(crate) fn rank(
        &self,
        scenario: &Scenario,
        policies: &[&str],
        objective: Option<&str>,
        progress: &(dyn Fn(usize) + Sync),
        inspect: &(dyn Fn(&loadloom_study::Run) -> Result<(), String> + Sync),
    ) -> Result<Comparison, Error> {
        let policies = policies.iter().map(|policy| policy.parse().map_err(Error::spec)).collect::<Result<_, _>>()?;
        let (policies, objective) = self.contenders(scenario, policies, objective.map(metric).transpose()?)?;
        Ok(Comparison(loadloom_study::compare(scenario, &policies, objective, progress, inspect)))
    }

    /// What the reader of the file of [events](Self::events) ignored, and what each setting without an effect lacks.
    pub fn warnings(&self) -> Result<Vec<String>, Error> {
        let mut ready = self.clone();
        Ok([ready.read_events()?, idle_options(&ready.scenario()?, |key| format!("`{key}`"))].concat())
    }

    /// Reads the file of events now instead of for each run, and returns the warnings. The cluster must be final.
    pub(crate) fn read_events(&mut self) -> Result<Vec<String>, Error> {
        let Some(path) = &self.events else { return Ok(Vec::new()) };
        let source = Source::Path(path.clone());
        let (changes, notes) =
            read_machine_changes(&source, &self.machines(), &self.workload.0).map_err(Error::file)?;
        self.options.machine_changes = changes.into();
        Ok(notes.messages(&source.name()))
    }

    /// All machines, those that are down too.
    fn machines(&self) -> Arc<loadloom_core::Cluster> {
        self.cluster.as_ref().map_or_else(|| self.workload.0.default_cluster().0, |given| Arc::clone(&given.0.cluster))
    }

    /// The machines without those that are down throughout. It numbers the machines of `events` anew.
    fn working(&self, events: &mut Arc<[MachineChange]>) -> Result<Arc<loadloom_core::Cluster>, Error> {
        let Some(Cluster(given)) = self.cluster.as_ref().filter(|given| !given.0.notes.down.is_empty()) else {
            return Ok(self.machines());
        };
        let named: HashSet<_> = events.iter().map(|event| event.machine).collect();
        let working = given.working(&self.workload.0, |machine| named.contains(&machine)).map_err(Error::file)?;
        let renumbered = |event: &MachineChange| {
            Some(MachineChange { machine: working.find(given.cluster.name(event.machine))?, ..*event })
        };
        *events = events.iter().filter_map(renumbered).collect();
        Ok(working)
    }

    pub(crate) fn scenario(&self) -> Result<Scenario, Error> {
        let mut ready = self.clone();
        if ready.options.machine_changes.is_empty() {
            ready.read_events()?;
        }
        let (file, mut options) = (&self.workload.0, ready.options);
        let cluster = self.working(&mut options.machine_changes)?;
        file.check_replay(&cluster).map_err(Error::file)?;
        options.check().map_err(|(cause, cure)| Error::input(cause, cure))?;
        let (first, last) = file.workload.submit_range();
        if first + options.warm_up > last {
            let cause =
                format!("the warm-up leaves no task to measure: all are submitted within {}", duration(last - first));
            return Err(Error::input(cause, "give a shorter one"));
        }
        Ok(Scenario { workload: Arc::clone(&file.workload), cluster, options, skipped: file.notes.skipped_count() })
    }

    /// `spec`, if it can run the scenario.
    pub(crate) fn suited(&self, scenario: &Scenario, spec: PolicySpec) -> Result<PolicySpec, Error> {
        match spec.check(&scenario.workload, &scenario.cluster) {
            Ok(()) => Ok(spec),
            Err(fault) => Err(Error::file(self.workload.0.fail(fault.task, Problem::new(fault.cause, fault.cure)))),
        }
    }

    /// The policies asked for, or all that apply; for a log, its baseline too; and the metric to rank them by.
    pub(crate) fn contenders(
        &self,
        scenario: &Scenario,
        asked: Vec<PolicySpec>,
        objective: Option<&'static Metric>,
    ) -> Result<(Vec<PolicySpec>, &'static Metric), Error> {
        let (chosen, metric) = (!asked.is_empty(), objective_for(scenario, objective)?);
        let suited = asked.into_iter().map(|spec| self.suited(scenario, spec));
        let mut policies = if chosen { suited.collect::<Result<_, _>>()? } else { applicable(scenario, metric) };
        if chosen && objective.is_some() {
            for form in policies.clone().iter().flat_map(|spec| aimed(spec, scenario, metric)) {
                if policies.iter().all(|spec| spec.to_string() != form.to_string()) {
                    policies.push(form);
                }
            }
        }
        let site = self.cluster.as_ref().and_then(|given| given.0.notes.scheduler.as_deref());
        Ok((with_baseline(scenario, policies, site, chosen), metric))
    }
}

/// A line for each option that can have no effect, as `spelled` calls it, and for each total that machines lack.
pub(crate) fn idle_options(scenario: &Scenario, spelled: fn(&str) -> String) -> Vec<String> {
    let lacks = Lacks::of(&scenario.workload, &scenario.cluster);
    let line = |(key, lack): (&str, Option<&str>)| Some(format!("{} has no effect without {}", spelled(key), lack?));
    lacks.of_options(&scenario.options).filter_map(line).chain(lacks.of_machines()).collect()
}

pub(crate) fn metric(key: &str) -> Result<&'static Metric, Error> {
    Metric::named(key).map_err(|cure| Error::input(format!("there is no metric `{key}` to rank by"), cure))
}

/// The metric asked for, if the scenario can have it, or else the default.
pub(crate) fn objective_for(scenario: &Scenario, asked: Option<&'static Metric>) -> Result<&'static Metric, Error> {
    let Some(metric) = asked else { return Ok(Metric::default_for(&scenario.workload)) };
    match Lacks::of(&scenario.workload, &scenario.cluster).of_metric(metric, &scenario.options) {
        Some(lack) => Err(Error::input(
            format!("there is no {} without {lack}", metric.label),
            "add that, or go by another metric",
        )),
        None => Ok(metric),
    }
}
