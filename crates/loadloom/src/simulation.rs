//! Sets up runs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use loadloom_core::{MissingEstimates, Policy, Series};
use loadloom_sim::options::Value;
use loadloom_sim::{Options, UNWATCHED};
use loadloom_study::options;

use crate::scenario::metric;
use crate::{Cluster, Comparison, Error, Run, Workload};

/// A value for [`Simulation::option`]. A `bool`, an `f64` and a `&str` convert into one.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum OptionValue {
    /// On or off.
    Switch(bool),
    /// A factor, a count, a price, or seconds.
    Number(f64),
    /// Whatever the option's flag takes, such as `30d`, `learned` or a path.
    Text(String),
}

impl From<bool> for OptionValue {
    fn from(on: bool) -> Self {
        Self::Switch(on)
    }
}

impl From<f64> for OptionValue {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl From<&str> for OptionValue {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

/// A workload on a cluster, with the settings of the replay. One simulation can be run under many policies.
#[derive(Clone, Debug)]
#[must_use]
pub struct Simulation {
    pub(crate) workload: Workload,
    pub(crate) cluster: Option<Cluster>,
    pub(crate) options: Options,
    /// By option: its file, which is read once the cluster is final.
    pub(crate) files: BTreeMap<&'static str, PathBuf>,
}

impl Simulation {
    /// Replays `workload` on the machines that it describes, or else on the default cluster.
    pub fn new(workload: &Workload) -> Self {
        Self { workload: workload.clone(), cluster: None, options: Options::default(), files: BTreeMap::new() }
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

    /// Sets any option of a replay by its key, which is its flag with `_` for `-`: `option("mtbf", "30d")`.
    pub fn option(mut self, key: &str, value: impl Into<OptionValue>) -> Result<Self, Error> {
        let option = options::named(key).map_err(Error::problem)?;
        self.files.remove(key);
        let value = match value.into() {
            OptionValue::Text(path) if options::is_file(option.kind, &path) => {
                self.files.insert(option.key, path.into());
                return Ok(self);
            }
            OptionValue::Text(text) => options::parse(option.kind, &text),
            OptionValue::Switch(on) => Ok(Value::Switch(on)),
            OptionValue::Number(number) => Ok(Value::Number(number)),
        };
        let set = value.and_then(|value| options::set(&mut self.options, option, value));
        set.map(|()| self).map_err(|problem| Error::problem(problem.within(key)))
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

    /// Infers from the workload's log what held its jobs back, which then holds them back under every policy.
    pub fn calibrate(mut self, calibrate: bool) -> Self {
        self.options.calibrate = calibrate;
        self
    }

    /// Says what becomes of a task that a policy preempts. By default none can be.
    pub fn preemption(mut self, preemption: crate::Preemption) -> Self {
        self.options.preemption = preemption;
        self
    }

    /// Sets the seconds for which a task holds its request before it goes on from a checkpoint.
    pub fn resume_cost(mut self, seconds: f64) -> Self {
        self.options.resume_cost = seconds;
        self
    }

    /// Saves each task's progress after every so many seconds of its run time.
    pub fn checkpoint_every(mut self, seconds: f64) -> Self {
        self.options.checkpoint_every = Some(seconds);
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
        self.files.insert("events", path.as_ref().to_owned());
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
        Run::of(&scenario, spec.build(self.options.seed).as_mut(), UNWATCHED)
    }

    /// Runs a policy of your own.
    pub fn run_policy(&self, policy: &mut dyn Policy) -> Result<Run, Error> {
        Run::of(&self.scenario()?, policy, UNWATCHED)
    }

    /// Runs built-in policies in parallel and ranks them: those given, or every one that applies if none are.
    ///
    /// `objective` is a key of [`Metrics`](crate::Metrics), such as `"mean_wait"`. By default it is the mean bounded
    /// slowdown where tasks arrive over time, and the makespan otherwise. Each policy that can aim at it is run so.
    pub fn compare(&self, policies: &[&str], objective: Option<&str>) -> Result<Comparison, Error> {
        let scenario = self.scenario()?;
        let policies = policies.iter().map(|policy| policy.parse().map_err(Error::spec)).collect::<Result<_, _>>()?;
        let (policies, objective) = self.contenders(&scenario, policies, objective.map(metric).transpose()?)?;
        Ok(Comparison(loadloom_study::compare(&scenario, &policies, objective, UNWATCHED, &|_| Ok(()))))
    }

    /// What the readers of the options' files ignored, and what of the settings and the input has no effect.
    pub fn warnings(&self) -> Result<Vec<String>, Error> {
        let mut ready = self.clone();
        Ok([ready.read_files()?, ready.unused(&ready.scenario()?, |key| format!("`{key}`"))].concat())
    }
}
