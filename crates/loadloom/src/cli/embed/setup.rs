//! Input that has been read once, and the simulations of it.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use loadloom_core::Policy;
use loadloom_formats::generate::{ClusterRecipe, TaskRecipe};
use loadloom_formats::{Problem, Source, write};
use loadloom_study::Scenario;
use loadloom_study::series::Profile;

use super::{Progress, Ranking, Record, on_threads, parse};
use crate::cli::console;
use crate::cli::replay::{Replay, headline, note_assumptions};
use crate::simulation::{metric, objective_for};
use crate::{Error, Simulation};

/// A workload or a cluster.
#[derive(Debug)]
pub enum Input {
    /// A file.
    File(PathBuf),
    /// The content of one.
    Table(Vec<u8>),
    /// The options of `loadloom generate`.
    Recipe(Vec<(String, String)>),
}

impl Input {
    /// If this is a recipe, the table that `loadloom generate` would write.
    fn drawn<R: Default, T>(
        &self,
        set: fn(&mut R, &str, &str) -> Result<(), Problem>,
        build: impl Fn(&R) -> Result<T, Problem>,
        write: fn(&T, &mut dyn std::io::Write) -> std::io::Result<()>,
    ) -> Result<Option<Self>, Error> {
        let Self::Recipe(settings) = self else { return Ok(None) };
        let (mut recipe, mut table) = (R::default(), Vec::new());
        for (key, text) in settings {
            set(&mut recipe, key, text).map_err(|problem| Error::problem(problem.within(key)))?;
        }
        write(&build(&recipe).map_err(Error::problem)?, &mut table).map_err(Error::run)?;
        Ok(Some(Self::Table(table)))
    }

    fn source(&self, name: &'static str) -> Result<Source<'_>, Error> {
        match self {
            Self::File(path) => Ok(Source::Path(path.clone())),
            Self::Table(bytes) => Ok(Source::Bytes(name, bytes)),
            Self::Recipe(_) => Err(Error::input("a recipe is only for simulations", "give a file or a table")),
        }
    }
}

pub(super) fn sources<'a>(
    workload: &'a Input,
    cluster: Option<&'a Input>,
) -> Result<(Source<'a>, Option<Source<'a>>), Error> {
    Ok((workload.source("<workload>")?, cluster.map(|cluster| cluster.source("<cluster>")).transpose()?))
}

/// Simulates on this thread, and measures on threads that end with the call.
pub(super) fn run_here(scenario: &Scenario, policy: &mut dyn Policy) -> Result<loadloom_study::Run, Error> {
    let Scenario { workload, cluster, options, .. } = scenario;
    let outcome = loadloom_sim::simulate(workload, cluster, policy, options, &|_| {}).map_err(Error::run)?;
    let name = policy.name();
    on_threads(Some(2), || Ok(scenario.measure_as(outcome, name)))
}

/// A workload on a cluster, with the options of the replay. Cloning is cheap.
#[derive(Clone, Debug)]
pub struct Setup {
    simulation: Simulation,
    pub(super) scenario: Scenario,
}

impl Setup {
    /// Reads the input. `flags` are those that every command that replays a workload takes.
    pub fn new(workload: &Input, cluster: Option<&Input>, seed: u64, flags: &[OsString]) -> Result<Self, Error> {
        let tasks = workload.drawn(TaskRecipe::set, |recipe| recipe.build(seed), write::tasks)?;
        let machines =
            cluster.map(|input| input.drawn(ClusterRecipe::set, |recipe| recipe.build(seed), write::cluster));
        let machines = machines.transpose()?.flatten();
        let (workload, cluster) = sources(tasks.as_ref().unwrap_or(workload), machines.as_ref().or(cluster))?;
        let simulation = parse::<Replay>(flags, &workload)?.load_from(&workload, cluster.as_ref())?.seed(seed);
        let scenario = simulation.scenario()?;
        note_assumptions(&simulation, &scenario);
        Ok(Self { simulation, scenario })
    }

    /// The same input with another seed.
    #[must_use]
    pub fn with_seed(&self, seed: u64) -> Self {
        let mut setup = self.clone();
        (setup.simulation.options.seed, setup.scenario.options.seed) = (seed, seed);
        setup
    }

    /// The seed.
    pub fn seed(&self) -> u64 {
        self.scenario.options.seed
    }

    /// How many tasks there are.
    pub fn task_count(&self) -> usize {
        self.scenario.workload.count()
    }

    /// How many machines there are.
    pub fn machine_count(&self) -> usize {
        self.scenario.cluster.count()
    }

    /// The key of the metric that `name` stands for, if runs of this can be ranked by it.
    pub fn objective(&self, name: &str) -> Result<&'static str, Error> {
        Ok(objective_for(&self.scenario, Some(metric(name)?))?.key)
    }

    pub(super) fn title(&self) -> String {
        headline(&self.simulation, &self.scenario)
    }

    /// Runs a built-in policy, or else the default one.
    pub fn simulate(&self, policy: Option<&str>, progress: Progress<'_>) -> Result<Record, Error> {
        let spec = policy.unwrap_or(loadloom_policies::DEFAULT).parse().map_err(Error::spec)?;
        let mut policy = self.simulation.suited(&self.scenario, spec)?.build(self.seed());
        Ok(self.record(self.scenario.run(policy.as_mut(), progress).map_err(Error::run)?))
    }

    /// Runs the caller's policy, on the caller's thread.
    pub fn simulate_own(&self, policy: &mut dyn Policy) -> Result<Record, Error> {
        Ok(self.record(run_here(&self.scenario, policy)?))
    }

    fn record(&self, run: loadloom_study::Run) -> Record {
        console::warn(loadloom_report::warnings(&run));
        Record::new(self.title(), self.scenario.clone(), run)
    }

    /// Ranks built-in policies: those given, or every one that applies if none are.
    pub fn compare(
        &self,
        policies: &[String],
        objective: Option<&str>,
        progress: Progress<'_>,
    ) -> Result<Ranking, Error> {
        let (profiles, policies) = (Mutex::new(BTreeMap::new()), Vec::from_iter(policies.iter().map(String::as_str)));
        let comparison = self.simulation.rank(&self.scenario, &policies, objective, progress, &|run| {
            let profile = Arc::new(Profile::of(run));
            profiles.lock().unwrap_or_else(PoisonError::into_inner).insert(run.metrics.policy.clone(), profile);
            Ok(())
        })?;
        console::warn(comparison.failures().map(|(policy, error)| format!("{policy} failed: {error}")));
        console::warn(self.scenario.stray_events(comparison.results().filter_map(|run| run.makespan).reduce(f64::max)));
        let profiles = profiles.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(Ranking { setup: self.clone(), comparison, profiles, guests: Vec::new() })
    }
}
