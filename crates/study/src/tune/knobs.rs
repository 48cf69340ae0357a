//! What is searched: each knob has a few values that Slurm can be set to.

use std::collections::BTreeSet;
use std::sync::Arc;

use loadloom_core::{ClusterRules, PreemptMode, PreemptType, Preemption, Resource, TresKind};
use loadloom_policies::{PolicySpec, slurm_value};

use crate::Scenario;

/// The most that Slurm allows for a window or an age, in seconds.
const MONTH: f64 = 30.0 * 86_400.0;

/// The most for a weight, so that their sum stays within Slurm's 32 bits.
const MOST_WEIGHT: f64 = 1e9;

/// The least scale of the weights. Below it, priorities would be too coarse once Slurm has rounded them.
const LEAST_SCALE: f64 = 10_000.0;

/// The limits of so many of the busiest QOS are searched.
const BUSIEST: usize = 3;

/// What is searched only on request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extra {
    /// The limits of a QOS on each user.
    Limits,
    /// Whether and how jobs are preempted.
    Preemption,
}

/// One setting, with its new value.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Setting {
    /// A parameter of the policy `slurm`.
    Parameter(&'static str, String),
    /// A limit on each user, in the QOS at this position.
    Limit(usize, TresKind, f64),
    Preemption(PreemptType, PreemptMode),
}

/// The values of one knob. The first is to leave it alone.
pub(super) type Knob = Vec<Vec<Setting>>;

/// To two digits.
fn round(value: f64) -> f64 {
    let step = libm::pow(10.0, libm::log10(value).floor() - 1.0).max(1.0);
    (value / step).round() * step
}

fn knob(values: impl IntoIterator<Item = Vec<Setting>>) -> Knob {
    let mut knob = vec![Vec::new()];
    for value in values {
        knob.extend((!knob.contains(&value)).then_some(value));
    }
    knob
}

/// `longest_wait` is the present one, which sets the scale of the ages.
fn of_parameters(scenario: &Scenario, longest_wait: f64) -> Vec<Knob> {
    let now = |key| slurm_value(key, &scenario.cluster);
    let set = |key, value: f64| Vec::from_iter((value != now(key)).then(|| Setting::Parameter(key, value.to_string())));
    let switch = |key, on: bool| (on != (now(key) == 1.0)).then(|| Setting::Parameter(key, on.to_string()));
    let period = |key, minutes: f64| {
        Vec::from_iter((minutes * 60.0 != now(key)).then(|| Setting::Parameter(key, format!("{minutes}min"))))
    };
    let scale = ["age", "fairshare", "qos", "partition", "assoc"].map(now).into_iter().fold(LEAST_SCALE, f64::max);
    let weight = |key, times: f64| set(key, if times == 0.0 { 0.0 } else { round(times * scale).min(MOST_WEIGHT) });
    let size = |times: f64, small: bool, short: bool| {
        let switches = [switch("favor_small", small), switch("relative_to_time", short)];
        Vec::from_iter(weight("size", times).into_iter().chain(switches.into_iter().flatten()))
    };
    let sizes = [0.0, 1.0].map(|times| size(times, false, false)).into_iter();
    let small = [0.3, 1.0, 3.0, 10.0].map(|times| size(times, true, false));
    // A size over the minutes of a time limit is a small number.
    let short = [10.0, 100.0, 1e3, 1e4].map(|times| size(times, false, true));
    let of_wait = |part: f64| round((part * longest_wait).max(1.0)).min(MONTH);
    let longest_limit = scenario.workload.ids().filter_map(|task| scenario.workload.estimate(task)).fold(0.0, f64::max);
    let raised = |key, least: f64| set(key, least.max(now(key)));
    vec![
        knob([Vec::from_iter(switch("backfill", true))]),
        knob([0.0, 1.0, 4.0].map(|count| set("bf_job_part_count_reserve", count))),
        knob(sizes.chain(small).chain(short)),
        knob([0.01, 0.03, 0.1, 0.3].map(of_wait).into_iter().chain([0.0]).map(|age| set("bf_min_age_reserve", age))),
        knob([0.3, 1.0, 3.0, 10.0].map(|times| weight("age", times))),
        knob([0.3, 1.0].map(|part| period("max_age", (of_wait(part) / 60.0).ceil()))),
        // A site that has fair share keeps it.
        knob([0.3, 1.0, 3.0, 10.0].map(|times| weight("fairshare", times))),
        knob([1.0, 7.0, 30.0].map(|days| period("half_life", days * 1440.0))),
        knob([raised("bf_window", (longest_limit.min(MONTH) / 60.0).ceil())]),
        knob([raised("bf_max_job_test", 2000.0), set("bf_interval", now("bf_interval").min(30.0))]),
    ]
}

fn of_limits(scenario: &Scenario) -> Vec<Knob> {
    let (workload, rules) = (&scenario.workload, scenario.cluster.rules());
    let jobs = |at: usize| workload.ids().filter(|&task| workload.qos().get(task) == Some(&rules.qos[at].name)).count();
    let used = BTreeSet::from_iter((0..rules.qos.len()).map(|at| (jobs(at), at)).filter(|&(jobs, _)| jobs > 0));
    let widest = workload.shapes().iter().map(|shape| shape.request.get(Resource::Cores)).fold(1.0, f64::max);
    let of_qos = |&(_, at): &(usize, usize)| {
        [TresKind::Jobs, TresKind::Cpus].map(|kind| {
            let (now, cores) = (rules.qos[at].limits.user[kind], scenario.cluster.total(Resource::Cores));
            let values = if now.is_finite() {
                [now / 2.0, now * 2.0, f64::INFINITY]
            } else {
                [0.1, 0.25, 0.5].map(|part| part * cores)
            };
            // No job that ran may become too large to.
            let least = if kind == TresKind::Cpus { widest } else { 1.0 };
            knob(values.map(|most| vec![Setting::Limit(at, kind, most.max(least).ceil())]))
        })
    };
    used.iter().rev().take(BUSIEST).flat_map(of_qos).collect()
}

fn of_preemption(scenario: &Scenario) -> Option<Knob> {
    let rules = scenario.cluster.rules();
    let could_preempt = |&kind: &PreemptType| {
        let mut rules = rules.clone();
        rules.configuration.preemption = Some((kind, PreemptMode::Requeue));
        rules.preemption().is_some()
    };
    let own = rules.configuration.preemption.map(|(kind, _)| kind);
    let kind = own.into_iter().chain([PreemptType::Partition, PreemptType::Qos]).find(could_preempt)?;
    Some(knob(
        [PreemptMode::Off, PreemptMode::Requeue, PreemptMode::Suspend]
            .map(|mode| vec![Setting::Preemption(kind, mode)]),
    ))
}

impl Extra {
    pub(super) fn knobs(self, scenario: &Scenario) -> Vec<Knob> {
        match self {
            Self::Limits => of_limits(scenario),
            Self::Preemption => Vec::from_iter(of_preemption(scenario)),
        }
    }

    /// Whether the cluster has anything of the kind to search.
    pub fn applies_to(self, scenario: &Scenario) -> bool {
        !self.knobs(scenario).is_empty()
    }
}

pub(super) fn all(scenario: &Scenario, longest_wait: f64, extras: &[Extra]) -> Vec<Knob> {
    let extras = extras.iter().flat_map(|extra| extra.knobs(scenario));
    of_parameters(scenario, longest_wait).into_iter().chain(extras).filter(|knob| knob.len() > 1).collect()
}

/// The scenario and the policy under these settings.
pub(super) fn apply(settings: &[Setting], scenario: &Scenario) -> Option<(Scenario, PolicySpec)> {
    let (mut parameters, mut changed) = (Vec::new(), scenario.clone());
    let mut edit = |edit: &dyn Fn(&mut ClusterRules)| {
        let mut rules = changed.cluster.rules().clone();
        edit(&mut rules);
        if rules.preemption() != changed.cluster.rules().preemption() {
            changed.options.preemption = rules.preemption().unwrap_or(Preemption::None);
        }
        changed.cluster = Arc::new(changed.cluster.as_ref().clone().with_rules(rules));
    };
    for setting in settings {
        match *setting {
            Setting::Parameter(key, ref value) => parameters.push(format!("{key}={value}")),
            Setting::Limit(at, kind, most) => edit(&|rules| {
                (rules.qos[at].limits.user[kind], rules.configuration.enforces_limits) = (most, true);
            }),
            Setting::Preemption(kind, mode) => {
                edit(&|rules| rules.configuration.preemption = (mode != PreemptMode::Off).then_some((kind, mode)));
            }
        }
    }
    Some((changed, format!("slurm:{}", parameters.join(",")).parse().ok()?))
}

impl Setting {
    /// Its lines for slurm.conf, unless it is a parameter.
    pub(super) fn lines(&self, rules: &ClusterRules) -> Vec<String> {
        let lines: &[&str] = match *self {
            Self::Limit(..) if !rules.configuration.enforces_limits => &["AccountingStorageEnforce=limits"],
            Self::Preemption(_, PreemptMode::Off) => &["PreemptType=preempt/none", "PreemptMode=OFF"],
            Self::Preemption(kind, mode) => &[
                if kind == PreemptType::Qos { "PreemptType=preempt/qos" } else { "PreemptType=preempt/partition_prio" },
                if mode == PreemptMode::Suspend { "PreemptMode=SUSPEND,GANG" } else { "PreemptMode=REQUEUE" },
            ],
            _ => &[],
        };
        lines.iter().map(|&line| line.to_owned()).collect()
    }

    /// The command that makes it, if it is in Slurm's database.
    pub(super) fn command(&self, rules: &ClusterRules) -> Option<String> {
        let Self::Limit(at, kind, most) = *self else { return None };
        let key = if kind == TresKind::Jobs { "MaxJobsPerUser" } else { "MaxTRESPerUser=cpu" };
        let name = rules.qos[at].name.replace('\'', r"'\''");
        Some(format!("sacctmgr modify qos '{name}' set {key}={}", if most.is_finite() { most } else { -1.0 }))
    }
}
