//! Input that has been read once, and the simulations of it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use loadloom::scenario::{metric, objective_for};
use loadloom::{Comparison, Error, Policy, Run, Simulation, on_threads};
use loadloom_sim::{Engine, Progress, UNWATCHED};
use loadloom_study::Scenario;
use loadloom_study::series::Profile;
use pyo3::prelude::*;

use crate::input::{Input, Setting};
use crate::policy::PythonPolicy;
use crate::results::{ComparisonResult, RunResult};
use crate::worker::{Halt, Warned, deliver, locked, raised, run_without_gil};

/// A workload on a cluster, with the options of the replay. Cloning is cheap.
#[pyclass(frozen)]
#[derive(Clone)]
pub(crate) struct Replay {
    simulation: Simulation,
    pub(crate) scenario: Scenario,
}

/// Steps `engine` to its end on this thread, and measures on threads that end with the call.
pub(crate) fn finish_here(
    scenario: &Scenario,
    engine: Engine,
    policy: &mut dyn Policy,
) -> Result<loadloom_study::Run, Error> {
    let outcome = engine.run(policy, UNWATCHED).map_err(Error::run)?;
    let (name, findings) = (policy.name(), policy.findings());
    on_threads(Some(2), || Ok(scenario.measure_as(outcome, name, findings)))
}

impl Replay {
    pub(crate) fn title(&self) -> String {
        self.simulation.title(&self.scenario)
    }

    pub(crate) fn result(&self, run: loadloom_study::Run) -> RunResult {
        RunResult::new(self.title(), self.scenario.clone(), run)
    }

    /// Runs a built-in policy.
    pub(crate) fn run(&self, policy: &str, progress: Progress<'_>) -> Result<RunResult, Error> {
        let spec = self.simulation.suited(&self.scenario, policy.parse().map_err(Error::spec)?)?;
        let run = Run::of(&self.scenario, spec.build(self.scenario.options.seed).as_mut(), progress)?;
        Ok(self.result(run.run))
    }

    fn rank(self, policies: &[String], objective: Option<&str>, progress: Progress<'_>) -> Warned<ComparisonResult> {
        let policies = policies.iter().map(|policy| policy.parse().map_err(Error::spec)).collect::<Result<_, _>>()?;
        let (policies, objective) =
            self.simulation.contenders(&self.scenario, policies, objective.map(metric).transpose()?)?;
        let profiles = Mutex::new(BTreeMap::new());
        let comparison = Comparison(loadloom_study::compare(&self.scenario, &policies, objective, progress, &|run| {
            let profile = Arc::new(Profile::of(run));
            locked(&profiles).insert(run.metrics.policy.clone(), profile);
            Ok(())
        }));
        let failures = comparison.failures().map(|(policy, error)| format!("{policy} failed: {error}"));
        let longest = comparison.results().filter_map(|run| run.makespan).reduce(f64::max);
        let warnings = failures.chain(self.scenario.stray_events(longest)).collect();
        let profiles = std::mem::take(&mut *locked(&profiles));
        Ok((ComparisonResult { replay: self, comparison, profiles, external: Vec::new() }, warnings))
    }
}

#[pymethods]
impl Replay {
    #[new]
    fn new(
        py: Python<'_>,
        workload: Input,
        cluster: Option<Input>,
        seed: u64,
        options: Vec<(String, Setting)>,
    ) -> PyResult<Self> {
        run_without_gil(py, Some(1), &Halt::default(), move |_| {
            let (cluster, workload) =
                (cluster.map(|cluster| cluster.cluster(seed)).transpose()?, workload.workload(seed)?);
            let mut warnings: Vec<_> =
                cluster.iter().flat_map(loadloom::Cluster::warnings).chain(workload.warnings()).collect();
            let simulation = cluster.iter().fold(Simulation::new(&workload).seed(seed), Simulation::cluster);
            let mut simulation = options.into_iter().try_fold(simulation, |it, (key, value)| it.option(&key, value))?;
            warnings.extend(simulation.read_files()?);
            let scenario = simulation.scenario()?;
            warnings.extend(simulation.unused(&scenario, |key| format!("`{key}`")));
            Ok((Self { simulation, scenario }, warnings))
        })
    }

    #[getter]
    fn machine_count(&self) -> usize {
        self.scenario.cluster.count()
    }

    #[getter]
    fn task_count(&self) -> usize {
        self.scenario.workload.count()
    }

    /// With only `count` tasks, from the `first` in the order of submission.
    fn part(&self, first: usize, count: usize) -> PyResult<Self> {
        let scenario = self.scenario.part(first..first + count).map_err(|problem| raised(Error::problem(problem)))?;
        Ok(Self { simulation: self.simulation.clone(), scenario })
    }

    fn with_seed(&self, seed: u64) -> Self {
        let mut replay = self.clone();
        replay.scenario.options.seed = seed;
        replay
    }

    /// The key of the metric that `name` stands for, if runs of this can be ranked by it.
    pub(crate) fn objective(&self, name: &str) -> PyResult<&'static str> {
        metric(name)
            .and_then(|metric| objective_for(&self.scenario, Some(metric)))
            .map(|metric| metric.key)
            .map_err(raised)
    }

    fn simulate(&self, py: Python<'_>, policy: Option<String>) -> PyResult<RunResult> {
        let (replay, policy) = (self.clone(), policy.unwrap_or_else(|| loadloom_policies::DEFAULT.to_owned()));
        run_without_gil(py, None, &Halt::default(), move |progress| {
            replay.run(&policy, progress).map(RunResult::warned)
        })
    }

    /// On the caller's thread, where a debugger and Ctrl-C reach the policy.
    fn simulate_own(&self, py: Python<'_>, own: PythonPolicy) -> PyResult<RunResult> {
        let (scenario, halt) = (&self.scenario, Halt::default());
        let run = finish_here(scenario, scenario.engine(), own.build(&scenario.options, &halt).as_mut());
        deliver(py, halt.or(Ok(run.map(|run| self.result(run).warned())))?)
    }

    /// Ranks built-in policies: those given, or every one that applies if none are.
    fn compare(&self, py: Python<'_>, policies: Vec<String>, objective: Option<String>) -> PyResult<ComparisonResult> {
        let replay = self.clone();
        run_without_gil(py, None, &Halt::default(), move |progress| {
            replay.rank(&policies, objective.as_deref(), progress)
        })
    }
}
