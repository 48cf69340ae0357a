//! Does a study's runs, on all cores.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use loadloom_core::Policy;
use loadloom_formats::{Error, Problem};
use loadloom_sim::{Progress, UNWATCHED};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::extras::{EXTRAS, WALL_CLOCK, position};
use super::{Content, Journal, Point, Points, Results, Study, Trace};
use crate::{METRICS, Metric, Run, Scenario};

/// What a completed run measured.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Figures {
    /// How many tasks finished, failed, were rejected, and were skipped in the file.
    pub(super) tasks: [usize; 4],
    /// How many were given their true run time as their estimate.
    pub(super) assumed_estimates: usize,
    /// In the order of [`super::extras::recorded`].
    pub(super) values: Vec<Option<f64>>,
    /// All numbers among the policy's findings, and two of its tables.
    pub(super) findings: BTreeMap<String, f64>,
    pub(super) convergence: Option<Points>,
    pub(super) front: Option<Points>,
    /// Those that the study's figures show.
    pub(super) traces: Vec<(Trace, Vec<[f64; 2]>)>,
}

impl Figures {
    pub(super) const TASK_COLUMNS: [&str; 4] = ["finished", "failed", "rejected", "skipped"];

    fn of(Run { metrics, findings, .. }: &Run) -> Self {
        let tasks = [metrics.tasks.finished, metrics.tasks.failed, metrics.tasks.rejected, metrics.tasks.skipped];
        let values = METRICS.iter().map(|metric| (metric.of)(metrics));
        let values =
            values.chain(EXTRAS.iter().map(|extra| (extra.of)(metrics).or(findings.numbers.get(extra.key).copied())));
        let values = values.map(|value| value.filter(|value| value.is_finite())).collect();
        let [convergence, front] = ["convergence", "front"].map(|name| Points::of(findings, name));
        let findings = findings.numbers.clone().into_iter().filter(|(_, value)| value.is_finite()).collect();
        Self {
            tasks,
            assumed_estimates: metrics.assumed_estimates,
            values,
            findings,
            convergence,
            front,
            traces: Vec::new(),
        }
    }

    /// The fraction of tasks that did not finish.
    pub(super) fn unfinished(&self) -> f64 {
        let [finished, failed, rejected, _] = self.tasks;
        (failed + rejected) as f64 / (finished + failed + rejected) as f64
    }
}

/// How a run went.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunResult {
    /// Its figures, or what went wrong.
    pub result: Result<Figures, String>,
    /// How long it took on the wall clock.
    pub seconds: f64,
}

impl RunResult {
    /// The value of a metric, if the run was completed.
    pub fn get(&self, metric: &Metric) -> Option<f64> {
        let figures = self.result.as_ref().ok()?;
        if *metric == WALL_CLOCK { Some(self.seconds) } else { figures.values[position(metric)?] }
    }
}

impl Study {
    /// Does the runs that `journal` does not have yet, and adds them to it. `progress` is told of each.
    ///
    /// A run that fails is recorded as such. Only a journal that cannot be written ends the study.
    pub fn run(self, journal: &Journal, progress: Progress<'_>) -> Result<Results, Error> {
        let seeds = self.seeds.len();
        let trial = |at: usize| self.run_point(&self.points[at / seeds], at % seeds, journal, progress);
        let trials = (0..self.trial_count()).into_par_iter().with_max_len(1).map(trial);
        let mut numbered: Vec<_> = trials.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
        numbered.sort_unstable_by_key(|&(number, _)| number);
        let mut results = Results { study: self, records: numbered.into_iter().map(|(_, record)| record).collect() };
        results.measure_fronts();
        Ok(results)
    }

    /// How many trials there are. A trial is all policies at one point with one seed.
    pub fn trial_count(&self) -> usize {
        self.points.len() * self.seeds.len()
    }

    /// Does every `parts`-th trial from `part` on, for the journal only.
    pub fn run_part(&self, journal: &Journal, part: usize, parts: usize) -> Result<(), Error> {
        let seeds = self.seeds.len();
        let trial = |at: usize| self.run_point(&self.points[at / seeds], at % seeds, journal, UNWATCHED).map(drop);
        (part..self.trial_count()).step_by(parts).try_for_each(trial)
    }

    /// Has `run` do the runs of the external policies on this thread, for the journal only. The first error ends it.
    pub fn run_external<E>(
        &self,
        journal: &Journal,
        run: impl Fn(&Scenario, &mut dyn Policy) -> Result<Run, E>,
        fault: fn(Error) -> E,
    ) -> Result<(), E> {
        let externals = |point: &Point| point.cells.clone().filter(|&cell| self.cells[cell].spec.is_external());
        for point in self.points.iter().filter(|point| externals(point).next().is_some()) {
            for nth in 0..self.seeds.len() {
                let scenario = point.scenario(&self.seeds, nth).map_err(fault)?;
                for cell in externals(point) {
                    let start = Instant::now();
                    let mut policy = self.cells[cell].spec.build_for(&scenario.options);
                    let figures = self.measure(cell, &run(&scenario, policy.as_mut())?, &scenario);
                    let record = RunResult { result: Ok(figures), seconds: start.elapsed().as_secs_f64() };
                    journal.add(cell * self.seeds.len() + nth, &record).map_err(fault)?;
                }
            }
        }
        Ok(())
    }

    /// Runs each policy at `point` with the `nth` seed. They share one workload, which is dropped afterwards.
    fn run_point(
        &self,
        point: &Point,
        nth: usize,
        journal: &Journal,
        progress: Progress<'_>,
    ) -> Result<Vec<(usize, RunResult)>, Error> {
        let (mut records, mut missing) = (Vec::new(), Vec::new());
        for (cell, number) in point.cells.clone().map(|cell| (cell, cell * self.seeds.len() + nth)) {
            match journal.earlier(number) {
                Some(record) => records.push((number, record.clone())),
                None => missing.push((cell, number)),
            }
        }
        if missing.is_empty() {
            return Ok(records);
        }
        let scenario = point.scenario(&self.seeds, nth).map_err(|error| error.to_string());
        let fresh = missing.into_par_iter().with_max_len(1).map(|(cell, number)| {
            let start = Instant::now();
            let result = scenario.as_ref().map_err(String::clone).and_then(|scenario| self.run_cell(cell, scenario));
            let record = RunResult { result, seconds: start.elapsed().as_secs_f64() };
            journal.add(number, &record)?;
            progress(1)
                .continue_value()
                .ok_or_else(|| Problem::new("the sweep was cancelled", "run it again").at(&self.title, None))?;
            Ok((number, record))
        });
        records.extend(fresh.collect::<Result<Vec<_>, Error>>()?);
        Ok(records)
    }

    fn measure(&self, cell: usize, run: &Run, scenario: &Scenario) -> Figures {
        let is_shown = |trace: &Trace| {
            let figures = self.figures.iter().filter(|it| matches!(it.content, Content::Trace(own) if own == *trace));
            figures.flat_map(|figure| &figure.lines).any(|(_, cells)| cells.binary_search(&cell).is_ok())
        };
        let traces = Trace::ALL.into_iter().map(|(_, trace)| trace).filter(is_shown);
        Figures { traces: traces.map(|trace| (trace, trace.of(run, scenario))).collect(), ..Figures::of(run) }
    }

    fn run_cell(&self, cell: usize, scenario: &Scenario) -> Result<Figures, String> {
        let spec = &self.cells[cell].spec;
        spec.check(&scenario.workload, &scenario.cluster).map_err(|fault| fault.cause)?;
        let run = || scenario.run(spec.build_for(&scenario.options).as_mut(), UNWATCHED);
        let run = catch_unwind(AssertUnwindSafe(run)).map_err(|_| "it panicked, which is a bug in Loadloom")?;
        run.map(|run| self.measure(cell, &run, scenario)).map_err(|error| error.to_string())
    }
}
