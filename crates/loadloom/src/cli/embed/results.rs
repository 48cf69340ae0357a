//! Results that can still give their text, their JSON and their report.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use clap::ValueEnum;
use loadloom_report::{comparison_page, run_page, sweep};
use loadloom_study::Scenario;
use loadloom_study::series::Profile;
use loadloom_study::sweep::Results;

use super::{Progress, Setup, with_warnings};
use crate::cli::breakdown::{Breakdown, By};
use crate::cli::console::tame;
use crate::results::json;
use crate::simulation::metric;
use crate::{Comparison, Error, Run};

/// A completed run.
#[derive(Debug)]
pub struct Record {
    title: String,
    scenario: Scenario,
    run: Run,
}

impl Record {
    pub(super) fn new(title: String, scenario: Scenario, run: loadloom_study::Run) -> Self {
        Self { title, run: Run::new(run, &scenario), scenario }
    }

    /// The run, as the library has it.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Why tasks did not finish, and which events lie outside the run.
    pub fn warnings(&self) -> Vec<String> {
        self.run.warnings().iter().map(|line| tame(line)).collect()
    }

    /// The value of a metric, negated if more is better.
    pub fn cost(&self, key: &str) -> Result<f64, Error> {
        let unknown = || Error::input(format!("the run has no `{key}`"), "choose a metric that its input allows");
        Some(metric(key)?.badness(self.run.metrics())).filter(|cost| cost.is_finite()).ok_or_else(unknown)
    }

    /// What `simulate --json` prints, with `--by` if that is given.
    pub fn json(&self, by: Option<&str>) -> Result<String, Error> {
        let unknown =
            |word| Error::input(format!("there are no figures by `{word}`"), "ask by machine, host, job or task");
        let by = by.map(|word| By::from_str(word, false).map_err(|_| unknown(word))).transpose()?;
        Ok(json(&Breakdown::of(&self.run.run, &self.scenario.options, by.as_slice())))
    }

    /// What `simulate` prints.
    pub fn text(&self) -> String {
        format!("{}\n\n{}", self.title, self.run)
    }

    /// The report.
    pub fn html(&self) -> String {
        run_page(&self.title, &self.scenario, &self.run.run).html()
    }
}

/// Runs of one set-up, ranked. Of the built-in policies' runs it keeps only what the report needs.
#[derive(Clone)]
pub struct Ranking {
    pub(super) setup: Setup,
    pub(super) comparison: Comparison,
    pub(super) profiles: BTreeMap<String, Arc<Profile>>,
    pub(super) guests: Vec<Arc<Record>>,
}

impl Ranking {
    /// With one more run of the same set-up.
    #[must_use]
    pub fn including(&self, record: &Arc<Record>) -> Self {
        let (mut ranking, run) = (self.clone(), &record.run);
        ranking.comparison = ranking.comparison.with(run);
        ranking.profiles.insert(run.metrics().policy.clone(), Arc::new(Profile::of(&run.run)));
        ranking.guests.push(Arc::clone(record));
        ranking
    }

    /// The run of one policy. That of a built-in one is done again.
    pub fn record(&self, policy: &str, progress: Progress<'_>) -> Result<Arc<Record>, Error> {
        match self.guests.iter().find(|record| record.run.metrics().policy == policy) {
            Some(record) => Ok(Arc::clone(record)),
            None => self.setup.simulate(Some(policy), progress).map(Arc::new),
        }
    }

    /// What `compare --json` prints.
    pub fn json(&self) -> String {
        self.comparison.to_json()
    }

    /// What `compare` prints.
    pub fn text(&self) -> String {
        format!("{}\n\n{}", self.setup.title(), self.comparison)
    }

    /// The report.
    pub fn html(&self, progress: Progress<'_>) -> Result<String, Error> {
        let (best, _) =
            with_warnings(|| self.comparison.results().next().map(|run| self.record(&run.policy, progress)));
        let (best, profile) = (best.transpose()?, |policy: &str| self.profiles.get(policy).map(Arc::as_ref));
        let best = best.as_ref().map(|best| &best.run.run);
        Ok(comparison_page(&self.setup.title(), &self.setup.scenario, &self.comparison.0, best, profile).html())
    }
}

/// The results of a sweep.
pub struct Survey(pub(super) Results);

impl Survey {
    /// What `sweep --json` prints.
    pub fn json(&self) -> String {
        json(&self.0.summary())
    }

    /// What `sweep` prints.
    pub fn text(&self) -> String {
        (sweep::text(&self.0, tame) + &sweep::claims_text(&self.0, tame)).trim_end().to_owned()
    }

    /// The report.
    pub fn html(&self) -> String {
        sweep::page(&self.0).html()
    }

    /// The content of `runs.csv`.
    pub fn runs_csv(&self) -> io::Result<Vec<u8>> {
        let mut table = Vec::new();
        self.0.write_runs(&mut table).map(|()| table)
    }

    /// The content of `summary.csv`.
    pub fn summary_csv(&self) -> io::Result<Vec<u8>> {
        let mut table = Vec::new();
        self.0.write_summary(&mut table).map(|()| table)
    }
}
