//! `loadloom compare`

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use loadloom_policies::PolicySpec;
use loadloom_report::groups::{Groups, side_by_side};
use loadloom_report::units::counted;
use loadloom_report::{comparison_page, drawn};
use loadloom_study::series::Profile;
use loadloom_study::{Log, METRICS, Metric, Run, Scenario};
use rayon::prelude::*;

use super::groups::ByGroup;
use super::replay::{Offering, Replay, note_assumptions, note_idle_policy};
use super::reporting::Reporting;
use crate::console;
use crate::progress::with_progress;
use crate::results::check;
use crate::scenario::metric;
use crate::{Comparison, Error, Simulation};

/// Replay a workload under many policies, rank them, and say which to pick
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  loadloom compare KTH-SP2-1996-2.1-cln.swf.gz
  loadloom compare jobs.psv --cluster /etc/slurm/slurm.conf --warm-up 3d
  loadloom compare log.swf.gz --load 1.2 --objective p95_wait --report out.html
  loadloom compare tasks.csv --cluster machines.csv --policy easy --policy easy:order=shortest")]
pub(super) struct Args {
    #[command(flatten)]
    contest: Contest,

    #[command(flatten)]
    replay: Replay,
}

/// Who competes, on what, and how the result is shown.
#[derive(clap::Args)]
pub(super) struct Contest {
    /// A policy to compare; repeat it for each [default: every policy that applies]
    #[arg(short, long, value_name = "SPEC", value_parser = Offering::policies(), hide_possible_values = true)]
    policy: Vec<String>,

    /// The metric to rank by, and to aim at for the policies that can [default: mean_bounded_slowdown if tasks arrive over time, or else makespan]
    #[arg(long, value_name = "METRIC", value_parser = Offering(METRICS.iter().map(|metric| metric.key).collect()))]
    objective: Option<String>,

    #[command(flatten)]
    by: ByGroup,

    /// Have the independent checker verify each schedule
    #[arg(long)]
    check: bool,

    /// Print the results as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    reporting: Reporting,
}

pub(super) fn run(args: &Args) -> Result<(), Error> {
    args.contest.hold(|| args.replay.load())
}

impl Contest {
    /// Checks the arguments, and only then calls `load`, which may take long.
    pub(super) fn hold(&self, load: impl FnOnce() -> Result<Simulation, Error>) -> Result<(), Error> {
        let policies: Vec<PolicySpec> =
            self.policy.iter().map(|spec| spec.parse().map_err(Error::spec)).collect::<Result<_, _>>()?;
        let objective: Option<&Metric> = self.objective.as_deref().map(metric).transpose()?;
        let outputs = self.reporting.open()?;
        let simulation = load()?;
        let scenario = simulation.scenario()?;
        let (policies, objective) = simulation.contenders(&scenario, policies, objective)?;
        note_assumptions(&simulation, &scenario);
        note_baseline(&simulation, &scenario, &policies);
        policies.iter().for_each(|spec| note_idle_policy(spec, &scenario));

        let (unfinished, profiles) = (Mutex::new(BTreeMap::new()), Mutex::new(BTreeMap::new()));
        self.by.warn(&scenario.workload);
        let groups = Mutex::new(BTreeMap::new());
        let inspect = |run: &Run| {
            let own = self.by.groups(|by| by.of_run(run, &scenario));
            groups.lock().unwrap_or_else(PoisonError::into_inner).insert(run.metrics.policy.clone(), own);
            let lines = loadloom_report::warnings(run);
            unfinished.lock().unwrap_or_else(PoisonError::into_inner).insert(run.metrics.policy.clone(), lines);
            if outputs.wanted() {
                let profile = Profile::of(run);
                profiles.lock().unwrap_or_else(PoisonError::into_inner).insert(run.metrics.policy.clone(), profile);
            }
            if self.check { check(run, &scenario.options) } else { Ok(()) }
        };
        let comparison =
            Comparison(with_progress("comparing", policies.len() * scenario.workload.count(), |progress| {
                loadloom_study::compare(&scenario, &policies, objective, progress, &inspect)
            }));
        if let Some(tasks @ 1..) = comparison.results().next().map(|run| run.warm_up_tasks) {
            let why = if scenario.options.warm_up > 0.0 { "of the warm-up" } else { "from before the period" };
            console::note(format!("the waits, responses and slowdowns leave out {} {why}", counted(tasks, "task")));
        }
        warn_of_unfinished(&comparison, &unfinished.into_inner().unwrap_or_else(PoisonError::into_inner));

        let groups = groups.into_inner().unwrap_or_else(PoisonError::into_inner);
        match self.json {
            true => console::print(comparison.to_json_with(&groups))?,
            false => {
                let tables = self.group_tables(&scenario, &comparison, &groups);
                console::say(format!("{}\n\n{comparison}\n{tables}", simulation.title(&scenario)))?;
            }
        }
        let runs = if outputs.wanted() { replay_drawn(&scenario, &policies, &comparison)? } else { Vec::new() };
        let (title, profiles) =
            (simulation.title(&scenario), profiles.into_inner().unwrap_or_else(PoisonError::into_inner));
        outputs.write(|| {
            comparison_page(&title, &scenario, &comparison.0, &Vec::from_iter(&runs), |policy| profiles.get(policy))
        })?;
        let failures: Vec<String> = comparison.failures().map(|(policy, error)| format!("{policy}: {error}")).collect();
        if !failures.is_empty() {
            return Err(Error::run(failures.join("; ")));
        }
        if self.check {
            console::note("the checker accepts every schedule");
        }
        Ok(())
    }

    /// Each group's mean wait as logged, under the baseline and under the best policies; and then all under the best.
    fn group_tables(&self, scenario: &Scenario, comparison: &Comparison, groups: &BTreeMap<String, Groups>) -> String {
        const BEST: usize = 3;
        let (workload, baseline) = (&scenario.workload, comparison.0.baseline().map(|baseline| baseline.policy));
        let from = workload.measured_from(scenario.options.warm_up);
        let logged =
            comparison.0.log.as_ref().map(|_| self.by.groups(|by| by.of_log(workload, &scenario.cluster, from)));
        let shown =
            comparison.results().enumerate().filter(|&(at, run)| at < BEST || Some(run.policy.as_str()) == baseline);
        let shown = shown.filter_map(|(_, run)| Some((run.policy.as_str(), groups.get(&run.policy)?)));
        side_by_side(&Vec::from_iter(shown.chain(logged.iter().map(|logged| ("as logged", logged)))))
    }
}

/// Says where the baseline of a log has its settings from.
fn note_baseline(simulation: &Simulation, scenario: &Scenario, policies: &[PolicySpec]) {
    let site = simulation.cluster.as_ref().map(|given| &given.0).filter(|file| file.notes.scheduler.is_some());
    match (site, Log::baseline_among(policies).filter(|_| scenario.workload.logged_wait_count() > 0)) {
        (Some(file), Some(_)) => console::note(format!("the baseline has the priority settings of {}", file.name)),
        (None, Some(spec)) if spec.to_string() == spec.entry().name && scenario.cluster.rules().collected.is_none() => {
            console::note(
                "for a baseline with your own priority settings, give as --cluster a slurm.conf that has them",
            );
        }
        _ => {}
    }
}

/// Runs again the policies that the report draws, which costs less memory than keeping the schedule of every policy.
fn replay_drawn(scenario: &Scenario, policies: &[PolicySpec], comparison: &Comparison) -> Result<Vec<Run>, Error> {
    let spec = |name| policies.iter().find(|spec| spec.to_string() == name);
    let specs = Vec::from_iter(drawn(&comparison.0).into_iter().filter_map(spec));
    let runs: Result<_, _> = with_progress("drawing", specs.len() * scenario.workload.count(), |progress| {
        specs.par_iter().map(|spec| scenario.run(spec.build_for(&scenario.options).as_mut(), progress)).collect()
    });
    runs.map_err(Error::run)
}

/// Says why tasks did not finish under the best policy, and what other reasons each of the rest has.
fn warn_of_unfinished(comparison: &Comparison, lines_by_policy: &BTreeMap<String, Vec<String>>) {
    let mut told: Vec<&String> = Vec::new();
    for run in comparison.results() {
        for line in lines_by_policy.get(&run.policy).into_iter().flatten() {
            if !told.contains(&line) {
                let everywhere = lines_by_policy.values().all(|lines| lines.contains(line));
                console::warn([if everywhere { line.clone() } else { format!("under {}, {line}", run.policy) }]);
                told.push(line);
            }
        }
    }
}
