//! Runs several policies on one scenario, and ranks them.

use std::sync::OnceLock;

use loadloom_core::{Preemption, Resource, Time};
use loadloom_policies::{POLICIES, PolicySpec, slurm_settings};
use loadloom_sim::Progress;
use rayon::prelude::*;
use serde::Serialize;

use crate::tune::Halves;
use crate::{Log, Metric, Metrics, Run, Scenario};

/// Values this close, relative to their size, differ only by rounding.
const TIE: f64 = 1e-9;

/// A run this close to the best, relative to that, is picked if it does less harm.
const NEARLY: f64 = 0.03;

/// A run this close to another, relative to that, is picked if it lets no task wait half as long. The first is for
/// waits, responses and slowdowns, of which a few tasks move the mean by that much; the second for other objectives.
const CLOSE: [f64; 2] = [0.10, 0.01];

/// On a log, a run is close too if it gives up no more than this part of the other's gain on the baseline.
const GAIN_GIVEN_UP: f64 = 0.05;

/// The policies that differ where all tasks are the load of their own machines.
const FOR_VMS: [&str; 11] = [
    "pinned",
    "consolidate:detect=none",
    "consolidate:detect=thr,select=mmt",
    "consolidate:detect=iqr,select=mmt",
    "consolidate:detect=mad,select=mmt",
    "consolidate:detect=lr,select=mmt",
    "consolidate:detect=lrr,select=mmt",
    "consolidate:detect=lr,select=mu",
    "consolidate:detect=lr,select=rs",
    "consolidate:detect=lr,select=mc",
    "loom:objective=energy",
];

/// A run's figures and its place.
#[derive(Clone, Debug, Serialize)]
pub struct Ranked {
    /// From 1. Runs that tie share a rank.
    pub rank: usize,
    /// Whether another run finished more tasks. Such a run ranks below all that did.
    pub dropped_work: bool,
    /// The figures.
    #[serde(flatten)]
    pub metrics: Metrics,
}

/// A run that could not be completed.
#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    /// The policy.
    pub policy: String,
    /// What went wrong.
    pub error: String,
}

/// Runs of one scenario, best first.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// What they are ranked by.
    pub objective: &'static Metric,
    /// The completed runs.
    pub results: Vec<Ranked>,
    /// The others.
    pub failures: Vec<Failure>,
    /// What really happened, if the workload is a log.
    pub log: Option<Log>,
}

impl Comparison {
    /// Ranks by tasks finished, then by [`broken_terms`], and then by `objective`. Runs that tie keep their order.
    pub fn rank(objective: &'static Metric, runs: Vec<Metrics>, failures: Vec<Failure>) -> Self {
        let standing = |run: &Metrics| (run.tasks.finished, std::cmp::Reverse(broken_terms(run, objective)));
        let beats = |a: &Metrics, b: &Metrics| match standing(a).cmp(&standing(b)) {
            std::cmp::Ordering::Equal => objective.badness(a) + TIE * objective.badness(a).abs() < objective.badness(b),
            order => order.is_gt(),
        };
        let ranked = |run: &Metrics| Ranked {
            rank: 1 + runs.iter().filter(|other| beats(other, run)).count(),
            dropped_work: runs.iter().any(|other| other.tasks.finished > run.tasks.finished),
            metrics: run.clone(),
        };
        let mut results: Vec<Ranked> = runs.iter().map(ranked).collect();
        results.sort_by_key(|result| result.rank);
        Self { objective, results, failures, log: None }
    }

    /// The run to recommend: the first, unless one that is nearly as good overloads hosts far less, or has under half its
    /// longest wait. There is none if it has no value of the objective, or the log is only a part of its cluster's.
    pub fn pick(&self) -> Option<&Metrics> {
        let first = &self.results.first()?.metrics;
        let worst = self.objective.badness(first) + NEARLY * self.objective.badness(first).abs();
        let near = self.results.iter().filter(|it| {
            !it.dropped_work
                && self.objective.badness(&it.metrics) <= worst
                && broken_terms(&it.metrics, self.objective) == broken_terms(first, self.objective)
        });
        let overloaded = |run: &Metrics| run.overloaded_share.filter(|_| run.migrations > 0).unwrap_or(0.0);
        let least = near.clone().map(|it| overloaded(&it.metrics)).fold(f64::INFINITY, f64::min);
        let best = near.map(|it| &it.metrics).find(|run| overloaded(run) <= 2.0 * least).unwrap_or(first);
        let best = std::iter::successors(Some(best), |run| self.fairer(run)).last()?;
        let is_partial = self.log.as_ref().is_some_and(|log| log.partial.is_some());
        (best.tasks.finished > 0 && (self.objective.of)(best).is_some() && !is_partial).then_some(best)
    }

    /// The best run that is close to `run` on the objective, and has under half its longest wait.
    fn fairer(&self, run: &Metrics) -> Option<&Metrics> {
        let objective = self.objective;
        let (own, baseline) = (objective.badness(run), self.log.as_ref().and_then(|log| log.baseline.as_ref()));
        let baseline = self.results.iter().find(|it| Some(&it.metrics.policy) == baseline && !it.dropped_work);
        let gain = baseline.map_or(0.0, |baseline| objective.badness(&baseline.metrics) - own);
        let worst = own + (CLOSE[usize::from(!objective.is_timing())] * own.abs()).max(GAIN_GIVEN_UP * gain);
        self.results.iter().filter(|it| !it.dropped_work).map(|it| &it.metrics).find(|rival| {
            objective.badness(rival) <= worst
                && broken_terms(rival, objective) <= broken_terms(run, objective)
                && starves(run, rival)
        })
    }
}

/// Whether some task waits over twice as long in `run` as any does in `other`.
pub fn starves(run: &Metrics, other: &Metrics) -> bool {
    run.max_wait.zip(other.max_wait).is_some_and(|(own, theirs)| own > 2.0 * theirs)
}

/// Where machines are rented, a run can buy time with money, or save money by being late. So in a ranking by cost, one that
/// misses more deadlines stands lower; in any other, one that passes its budget does. Less is better.
pub fn broken_terms(run: &Metrics, objective: &Metric) -> Time {
    let is_over_budget = run.cost.zip(run.budget).is_some_and(|(cost, budget)| cost > budget * (1.0 + TIE));
    let late = run.job_deadline_miss_rate.or(run.deadline_miss_rate).unwrap_or(0.0);
    Time::new(if run.rentals == 0 {
        0.0
    } else if objective.key.ends_with("cost") {
        late
    } else {
        f64::from(is_over_budget)
    })
}

/// The forms of `spec` that aim at `objective`, or as near to it as the policy can. None if it takes no aim.
pub fn aimed(spec: &PolicySpec, scenario: &Scenario, objective: &Metric) -> Vec<PolicySpec> {
    let aims: &[&str] = match objective.key {
        "makespan"
            if spec.entry().name == "loom" && scenario.cluster.has_rented() && scenario.workload.has_budgets() =>
        {
            &["cost"]
        }
        "carbon_grams" if spec.with("objective", "carbon").is_some() => &["carbon"],
        "makespan" | "utilisation" | "core_use" | "memory_use" | "io_use" => &["makespan"],
        "energy_joules" | "energy_cost" | "carbon_grams" => &["energy"],
        "data_cost" => &["cost"],
        "machine_cost" | "cost" => &["cost", "energy"],
        "deadline_miss_rate" | "job_deadline_miss_rate" => &["misses"],
        "max_wait" | "p99_wait" | "p95_wait" | "p99_response" | "p95_response" => &["response", "makespan"],
        "degree_of_imbalance" => &["imbalance"],
        "mean_bounded_slowdown" if spec.with("objective", "slowdown").is_some() => &["slowdown"],
        _ if objective.is_timing() => &["response"],
        _ => &[],
    };
    // With arrivals, a short makespan does nothing for the longest waits.
    let aims =
        aims.iter().filter(|&&aim| aim != "makespan" || !objective.is_timing() || !scenario.workload.has_arrivals());
    let form = |&aim: &&str| {
        let aimed = spec.with("objective", aim)?;
        let price = (aim == "cost" && *objective == Metric::COST).then(|| mean_electricity_price(scenario)).flatten();
        let priced = price.and_then(|price| aimed.with("electricity_price", &price.to_string()));
        Some(priced.unwrap_or(aimed)).filter(|spec| scenario.suits(spec))
    };
    // A policy that cannot aim at the cost aims at the energy, which also falls when machines are on for less time.
    aims.filter_map(form).take(if objective.is_timing() { 2 } else { 1 }).collect()
}

/// Over the time that the work would keep all cores busy, to six decimals.
fn mean_electricity_price(scenario: &Scenario) -> Option<f64> {
    let (first, last) = scenario.workload.submit_range();
    let busy = scenario.workload.total_work() / scenario.cluster.total(Resource::Cores);
    Some((scenario.options.electricity_price.as_ref()?.mean(first, last + busy.max(1.0)) * 1e6).round() / 1e6)
}

/// Every registered policy that has something to do in the scenario, and can run it. Those that can aim at
/// `objective` do.
pub fn applicable(scenario: &Scenario, objective: &Metric) -> Vec<PolicySpec> {
    if scenario.workload.is_all_resident() {
        let specs = FOR_VMS.iter().filter_map(|spec| spec.parse().ok());
        return specs.filter(|spec| scenario.suits(spec)).collect();
    }
    let can_preempt = scenario.options.preemption != Preemption::None;
    let relevant = POLICIES
        .iter()
        .filter(|entry| (entry.relevant)(&scenario.workload) && (can_preempt || !entry.needs_preemption))
        .filter(|entry| (entry.relevant_on)(&scenario.cluster, &scenario.options))
        .map(PolicySpec::of);
    let forms = |spec: PolicySpec| match aimed(&spec, scenario, objective) {
        forms if forms.is_empty() => vec![spec],
        forms => forms,
    };
    relevant.flat_map(forms).filter(|spec| scenario.suits(spec)).collect()
}

/// Runs the policies on all cores. `inspect` sees each completed run before its schedule is dropped, and may fail it.
pub fn compare(
    scenario: &Scenario,
    policies: &[PolicySpec],
    objective: &'static Metric,
    progress: Progress<'_>,
    inspect: &(dyn Fn(&Run) -> Result<(), String> + Sync),
) -> Comparison {
    let (reference, log) = (Log::baseline_among(policies).or(policies.first()), OnceLock::new());
    let is_log = scenario.workload.logged_wait_count() > 0;
    let run = |spec: &PolicySpec| {
        let run = scenario.run(spec.build_for(&scenario.options).as_mut(), progress).map_err(|error| error.to_string());
        if let Ok(run) = &run
            && reference.is_some_and(|reference| std::ptr::eq(reference, spec))
        {
            log.get_or_init(|| Log::of(scenario, policies, Some(run)));
        }
        let is_settable = is_log && slurm_settings(spec, &scenario.cluster, 0.0).is_some();
        let halves = run.as_ref().ok().filter(|_| is_settable).map(|run| Halves::of(run, scenario, objective));
        run.and_then(|run| inspect(&run).map(|()| (run.metrics, halves)))
            .map_err(|error| Failure { policy: spec.to_string(), error })
    };
    let (mut runs, mut failures, mut settable) = (Vec::new(), Vec::new(), Vec::new());
    // A slow one that came last would leave the other cores idle.
    let mut turns = Vec::from_iter(policies.iter().enumerate());
    turns.sort_by_key(|(_, spec)| !spec.entry().is_slow);
    let mut results: Vec<_> = turns.into_iter().par_bridge().map(|(at, spec)| (at, run(spec))).collect();
    results.sort_by_key(|&(at, _)| at);
    for (spec, (_, result)) in policies.iter().zip(results) {
        match result {
            Ok((metrics, halves)) => {
                runs.push(metrics);
                settable.extend(halves.map(|halves| (spec, halves)));
            }
            Err(failure) => failures.push(failure),
        }
    }
    let mut log = log.into_inner().unwrap_or_else(|| Log::of(scenario, policies, None));
    log.iter_mut().for_each(|log| log.test(scenario, &settable));
    Comparison { log, ..Comparison::rank(objective, runs, failures) }
}
