//! The lines of slurm.conf that come nearest to a policy.

use loadloom_core::Cluster;

use crate::parts::factors::{AGE, FAIRSHARE, FAVOR_SMALL, HALF_LIFE, MAX_AGE, RELATIVE_TO_TIME, SIZE};
use crate::parts::queue::{BACKFILL, ORDER};
use crate::slurm::settings::{
    ASSOC, BACKFILLS, CALC_PERIOD, PARTITION, QOS, SCHEDULER_PARAMETERS, TRES_WEIGHTS, completed,
};
use crate::{Param, PolicySpec};

/// The most that Slurm allows for `bf_window` and `bf_min_age_reserve`, in seconds.
const MONTH: f64 = 30.0 * 86_400.0;

/// As `days-hours:minutes:seconds`.
fn span(seconds: f64) -> String {
    let seconds = seconds.round() as u64;
    match (seconds / 86_400, seconds % 86_400) {
        (days, 0) => format!("{days}-0"),
        (days, rest) => format!("{days}-{:02}:{:02}:{:02}", rest / 3600, rest / 60 % 60, rest % 60),
    }
}

/// The keys of the weights.
const WEIGHTS: [(&str, &Param); 6] = [
    ("PriorityWeightAge", &AGE),
    ("PriorityWeightFairshare", &FAIRSHARE),
    ("PriorityWeightJobSize", &SIZE),
    ("PriorityWeightAssoc", &ASSOC),
    ("PriorityWeightPartition", &PARTITION),
    ("PriorityWeightQOS", &QOS),
];

const PERIODS: [(&str, &Param); 3] =
    [("PriorityMaxAge", &MAX_AGE), ("PriorityDecayHalfLife", &HALF_LIFE), ("PriorityCalcPeriod", &CALC_PERIOD)];

/// The line for a list of the cluster's, with these options set or, without a value, taken out. `None` if it stays as it is.
fn merged(key: &str, own: &str, changes: &[(&str, Option<String>)]) -> Option<String> {
    let is_kept = |option: &&str| {
        let name = option.split('=').next().unwrap_or_default();
        !name.is_empty() && changes.iter().all(|(changed, _)| !changed.eq_ignore_ascii_case(name))
    };
    let list =
        own.split(',').map(str::trim).filter(is_kept).chain(changes.iter().filter_map(|change| change.1.as_deref()));
    Some(Vec::from_iter(list).join(",")).filter(|list| list != own).map(|list| format!("{key}={list}"))
}

/// The lines for those parameters of a priority that are `wanted`.
fn priorities(spec: &PolicySpec, cluster: &Cluster, wanted: impl Fn(&Param) -> bool) -> Vec<String> {
    const RELATIVE: &str = "SMALL_RELATIVE_TO_TIME";
    let weights =
        WEIGHTS.iter().filter(|(_, param)| wanted(param)).map(|(key, it)| format!("{key}={}", spec.number(it)));
    let periods =
        PERIODS.iter().filter(|(_, param)| wanted(param)).map(|(key, it)| format!("{key}={}", span(spec.number(it))));
    let mut lines = Vec::from_iter(weights.chain(periods));
    let favor_small = if spec.switch(&FAVOR_SMALL) { "YES" } else { "NO" };
    lines.extend(wanted(&FAVOR_SMALL).then(|| format!("PriorityFavorSmall={favor_small}")));
    lines.extend(
        (wanted(&HALF_LIFE) && spec.number(&HALF_LIFE) == 0.0).then(|| "PriorityUsageResetPeriod=NONE".to_owned()),
    );
    let relative = (RELATIVE, spec.switch(&RELATIVE_TO_TIME).then(|| RELATIVE.to_owned()));
    let flags = merged("PriorityFlags", &cluster.rules().configuration.priority_flags, &[relative]);
    lines.extend(flags.filter(|_| wanted(&RELATIVE_TO_TIME)));
    let tres = Vec::from_iter(TRES_WEIGHTS.iter().map(|(_, param, name)| format!("{name}={}", spec.number(param))));
    lines.extend(
        TRES_WEIGHTS
            .iter()
            .any(|(_, param, _)| wanted(param))
            .then(|| format!("PriorityWeightTRES={}", tres.join(","))),
    );
    (!lines.is_empty()).then(|| "PriorityType=priority/multifactor".to_owned()).into_iter().chain(lines).collect()
}

/// What a spec of `slurm` changes. Where the cluster's weights are inferred or not in force, it has all of them.
fn changes(given: &PolicySpec, cluster: &Cluster) -> Vec<String> {
    let (spec, now) = (completed(given, cluster), completed(&PolicySpec::of(given.entry()), cluster));
    let is_inferred = cluster.rules().inferred.is_some();
    let is_basic = WEIGHTS.iter().all(|(_, param)| now.number(param) == 0.0);
    let is_reordered = !priorities(&spec, cluster, |param| given.gives(param)).is_empty();
    let is_weight = |param: &Param| WEIGHTS.iter().any(|(_, weight)| weight.name == param.name);
    let is_wanted = |param: &Param| {
        given.gives(param)
            || is_inferred && (spec.gives(param) || is_weight(param) && spec.number(param) > 0.0)
            || is_basic && is_reordered && is_weight(param)
    };
    let mut lines = priorities(&spec, cluster, is_wanted);
    let backfill = if spec.switch(&BACKFILLS) { "backfill" } else { "builtin" };
    lines.extend(given.gives(&BACKFILLS).then(|| format!("SchedulerType=sched/{backfill}")));
    let options = SCHEDULER_PARAMETERS.iter().filter(|param| given.gives(param)).map(|param| match spec.word(param) {
        "false" => (param.name, None),
        "true" => (param.name, Some(param.name.to_owned())),
        // Slurm does not take 0 for every count that may have no limit.
        "0" if param.default == "0" => (param.name, None),
        _ => (param.name, Some(format!("{}={}", param.name, spec.number(param)))),
    });
    let own = &cluster.rules().configuration.scheduler_parameters;
    // That is another way to turn backfilling off.
    let interval = (given.gives(&BACKFILLS) && own.contains("bf_interval=-1")).then_some(("bf_interval", None));
    lines.extend(merged("SchedulerParameters", own, &Vec::from_iter(options.chain(interval))));
    lines
}

/// The settings under which Slurm orders and backfills its queue as `spec` does, if there are any. `longest` is the
/// longest time limit, over which the backfilling must look ahead. For `slurm` they are only what it changes.
pub fn slurm_settings(spec: &PolicySpec, cluster: &Cluster, longest: f64) -> Option<Vec<String>> {
    let in_order = || vec!["PriorityType=priority/basic".to_owned()];
    let uncapped = || !spec.entry().params.iter().any(|param| param.name == "cap" && spec.number(param) < 1.0);
    let (mut lines, backfill) = match spec.entry().name {
        "slurm" => return Some(changes(spec, cluster)),
        "multifactor" => {
            let is_own = |param: &Param| spec.entry().params.iter().any(|own| own.name == param.name);
            (priorities(spec, cluster, is_own), spec.word(&BACKFILL))
        }
        _ if spec.word(&ORDER) != "arrival" => return None,
        "fcfs" => (in_order(), "none"),
        "easy" => (in_order(), "easy"),
        "first-fit" if uncapped() => (in_order(), "greedy"),
        _ => return None,
    };
    let window = (longest.clamp(86_400.0, MONTH) / 60.0).ceil();
    let set = |key, value: Option<f64>| (key, value.map(|value| format!("{key}={value}")));
    let options = match backfill {
        "easy" => vec![
            set("bf_job_part_count_reserve", Some(1.0)),
            set("bf_window", Some(window)),
            set("bf_min_age_reserve", None),
        ],
        "greedy" => vec![set("bf_min_age_reserve", Some(MONTH))],
        _ => Vec::new(),
    };
    lines.push(format!("SchedulerType=sched/{}", if options.is_empty() { "builtin" } else { "backfill" }));
    lines.extend(merged("SchedulerParameters", &cluster.rules().configuration.scheduler_parameters, &options));
    Some(lines)
}
