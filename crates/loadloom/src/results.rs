//! What runs and comparisons give back.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use loadloom_core::{Policy, Reason, State};
use loadloom_formats::write::{self, OutputFile};
use loadloom_report::groups::Groups;
use loadloom_report::{Advice, terminal, verdict};
use loadloom_sim::{Options, Progress};
use loadloom_study::{Baseline, Failure, Fidelity, Log, Metrics, Offer, Ranked, SCHEMA, Scenario, verify};
use serde::Serialize;

use crate::Error;

/// A completed run. It displays as the summary that `loadloom simulate` prints.
#[derive(Clone)]
pub struct Run {
    #[doc(hidden)]
    pub run: loadloom_study::Run,
    options: Options,
    fidelity: Option<Fidelity>,
}

/// A row of the schedule. Times are on the workload's clock.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ScheduleRow<'a> {
    /// The task's id.
    pub id: &'a str,
    /// Which try at the task this is, from 1.
    pub attempt: u32,
    /// How it ended.
    pub state: State,
    /// Why it did not finish.
    pub reason: Option<String>,
    /// Where it ran; empty if it never did.
    pub machines: Vec<&'a str>,
    /// When it was submitted.
    pub submit: f64,
    /// When it started.
    pub start: Option<f64>,
    /// When it ended.
    pub finish: Option<f64>,
}

impl Run {
    #[doc(hidden)]
    pub fn of(scenario: &Scenario, policy: &mut dyn Policy, progress: Progress<'_>) -> Result<Self, Error> {
        Ok(Self::new(scenario.run(policy, progress).map_err(Error::run)?, scenario))
    }

    #[doc(hidden)]
    pub fn new(run: loadloom_study::Run, scenario: &Scenario) -> Self {
        Self { fidelity: scenario.fidelity(&run), run, options: scenario.options.clone() }
    }

    /// The figures.
    pub fn metrics(&self) -> &Metrics {
        &self.run.metrics
    }

    /// Why tasks did not finish, and which [events](crate::Simulation::events) lie outside the run.
    pub fn warnings(&self) -> Vec<String> {
        loadloom_report::warnings(&self.run)
    }

    /// A row for each attempt, in file order, and one for each task that never ran.
    pub fn schedule(&self) -> impl Iterator<Item = ScheduleRow<'_>> {
        let outcome = &self.run.outcome;
        let (workload, timeline) = (outcome.workload(), outcome.timeline());
        workload.ids().flat_map(move |task| {
            outcome.rows(task).zip(1..).map(move |((attempt, reason), number)| ScheduleRow {
                id: workload.name(task),
                attempt: number,
                state: reason.map_or(State::Finished, Reason::state),
                reason: reason.map(|reason| reason.describe(workload)),
                machines: attempt
                    .iter()
                    .flat_map(|a| a.placement.machines())
                    .map(|m| outcome.cluster().name(m))
                    .collect(),
                submit: timeline.absolute(outcome.submit(task)),
                start: attempt.as_ref().map(|attempt| timeline.absolute(attempt.start)),
                finish: attempt.as_ref().map(|attempt| timeline.absolute(attempt.finish)),
            })
        })
    }

    /// Writes the schedule file, whole or not at all.
    pub fn write_schedule(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.write_schedule_to(&OutputFile::new(path.as_ref()).map_err(Error::file)?)
    }

    pub(crate) fn write_schedule_to(&self, file: &OutputFile) -> Result<(), Error> {
        file.write(|out| write::schedule(&self.run.outcome, out)).map_err(Error::output)
    }

    /// Has a checker that shares no code with the simulator go over the schedule: capacity, order, the work done, and
    /// that every task is accounted for.
    pub fn check(&self) -> Result<(), Error> {
        check(&self.run, &self.options).map_err(Error::run)
    }

    /// The object that `loadloom simulate --json` prints.
    pub fn to_json(&self) -> String {
        #[derive(Serialize)]
        struct Json<'a> {
            #[serde(flatten)]
            metrics: &'a Metrics,
            #[serde(skip_serializing_if = "Option::is_none")]
            fidelity: Option<&'a Fidelity>,
        }
        json(&Json { metrics: self.metrics(), fidelity: self.fidelity.as_ref() })
    }
}

pub(crate) fn check(run: &loadloom_study::Run, options: &Options) -> Result<(), String> {
    verify(&run.outcome, options)
        .map_err(|violation| format!("the schedule is wrong, which is a bug in Loadloom: {violation}"))
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(terminal::run(self.metrics()).trim_end())
    }
}

impl fmt::Debug for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run").field("metrics", self.metrics()).finish_non_exhaustive()
    }
}

/// Runs of one simulation, ranked. It displays as the advice and the table that `loadloom compare` prints.
#[derive(Clone, Debug)]
pub struct Comparison(#[doc(hidden)] pub loadloom_study::Comparison);

impl Comparison {
    /// The figures of each completed run, best first. A run that finished fewer tasks comes after all others.
    pub fn results(&self) -> impl ExactSizeIterator<Item = &Metrics> {
        self.0.results.iter().map(|result| &result.metrics)
    }

    /// The runs that could not be completed: the policy, and what went wrong.
    pub fn failures(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.0.failures.iter().map(|failure| (failure.policy.as_str(), failure.error.as_str()))
    }

    /// Adds a run of the same simulation, such as one of your own policy, and ranks anew.
    #[must_use]
    pub fn with(self, run: &Run) -> Self {
        let runs = self.results().chain([run.metrics()]).cloned().collect();
        let ranked = loadloom_study::Comparison::rank(self.0.objective, runs, self.0.failures);
        Self(loadloom_study::Comparison { log: self.0.log, ..ranked })
    }

    /// The object that `loadloom compare --json` prints.
    pub fn to_json(&self) -> String {
        self.to_json_with(&BTreeMap::new())
    }

    /// With the `groups` of each policy in its result, and those of the first beside them.
    pub(crate) fn to_json_with(&self, groups: &BTreeMap<String, Groups>) -> String {
        #[derive(Serialize)]
        struct Entry<'a> {
            #[serde(flatten)]
            ranked: &'a Ranked,
            #[serde(flatten)]
            groups: Option<&'a Groups>,
        }
        #[derive(Serialize)]
        struct Json<'a> {
            schema: u32,
            objective: &'a str,
            best: Option<&'a str>,
            advice: String,
            results: Vec<Entry<'a>>,
            failures: &'a [Failure],
            logged: Option<&'a Log>,
            baseline: Option<Baseline<'a>>,
            slurm: Option<Offer<'a>>,
            #[serde(flatten)]
            groups: Option<&'a Groups>,
            fidelity: Option<&'a Fidelity>,
        }
        let loadloom_study::Comparison { objective, results, failures, log } = &self.0;
        let best = self.0.pick().map(|best| best.policy.as_str());
        let (advice, logged, baseline, slurm) = (self.advice(), log.as_ref(), self.0.baseline(), self.0.offer());
        json(&Json {
            schema: SCHEMA,
            objective: objective.key,
            best,
            advice,
            groups: results.first().and_then(|first| groups.get(&first.metrics.policy)),
            results: results
                .iter()
                .map(|ranked| Entry { ranked, groups: groups.get(&ranked.metrics.policy) })
                .collect(),
            failures,
            logged,
            baseline,
            slurm,
            fidelity: self.fidelity(),
        })
    }

    fn fidelity(&self) -> Option<&Fidelity> {
        self.0.log.as_ref()?.fidelity.as_ref()
    }

    fn advice(&self) -> String {
        verdict(&self.0) + &Advice::of(&self.0).map(|advice| format!("\n\n{}", advice.text())).unwrap_or_default()
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&terminal::comparison(&self.0))?;
        let fidelity = self.fidelity().map(loadloom_report::fidelity);
        fidelity.map_or(Ok(()), |text| {
            write!(f, "\n\nHow near the baseline comes to the log:\n{}", terminal::wrap(text.trim_end()))
        })
    }
}

pub(crate) fn json(value: &impl Serialize) -> String {
    serde_json::to_string_pretty(value).unwrap_or_else(|error| unreachable!("these types always serialise: {error}"))
}
