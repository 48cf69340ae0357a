//! The lines of slurm.conf that come nearest to a policy.

use crate::parts::factors::{AGE, FAIRSHARE, FAVOR_SMALL, HALF_LIFE, MAX_AGE, RELATIVE_TO_TIME, SIZE};
use crate::parts::queue::{BACKFILL, ORDER};
use crate::slurm::settings::{ASSOC, BACKFILLS, CALC_PERIOD, PARTITION, QOS, SCHEDULER_PARAMETERS, TRES_WEIGHTS};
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

/// The lines for those parameters of a priority that are `wanted`.
fn priorities(spec: &PolicySpec, wanted: impl Fn(&Param) -> bool) -> Vec<String> {
    let weights =
        WEIGHTS.iter().filter(|(_, param)| wanted(param)).map(|(key, it)| format!("{key}={}", spec.number(it)));
    let periods =
        PERIODS.iter().filter(|(_, param)| wanted(param)).map(|(key, it)| format!("{key}={}", span(spec.number(it))));
    let mut lines = Vec::from_iter(weights.chain(periods));
    let favor_small = if spec.switch(&FAVOR_SMALL) { "YES" } else { "NO" };
    lines.extend(wanted(&FAVOR_SMALL).then(|| format!("PriorityFavorSmall={favor_small}")));
    lines.extend((spec.number(&HALF_LIFE) == 0.0).then(|| "PriorityUsageResetPeriod=NONE".to_owned()));
    lines.extend(spec.switch(&RELATIVE_TO_TIME).then(|| "PriorityFlags=SMALL_RELATIVE_TO_TIME".to_owned()));
    let tres = TRES_WEIGHTS.iter().filter(|(_, param, _)| wanted(param));
    let tres = Vec::from_iter(tres.map(|(_, param, name)| format!("{name}={}", spec.number(param))));
    lines.extend((!tres.is_empty()).then(|| format!("PriorityWeightTRES={}", tres.join(","))));
    (!lines.is_empty()).then(|| "PriorityType=priority/multifactor".to_owned()).into_iter().chain(lines).collect()
}

/// What a spec of `slurm` changes, or `None` if it turns off a flag, which no line can say.
fn changes(spec: &PolicySpec) -> Option<Vec<String>> {
    let (mut lines, mut parameters) = (priorities(spec, |param| spec.gives(param)), Vec::new());
    let backfill = if spec.switch(&BACKFILLS) { "backfill" } else { "builtin" };
    lines.extend(spec.gives(&BACKFILLS).then(|| format!("SchedulerType=sched/{backfill}")));
    for param in SCHEDULER_PARAMETERS.iter().filter(|param| spec.gives(param)) {
        parameters.push(match spec.word(param) {
            "false" => return None,
            "true" => param.name.to_owned(),
            _ => format!("{}={}", param.name, spec.number(param)),
        });
    }
    lines.extend((!parameters.is_empty()).then(|| format!("SchedulerParameters={}", parameters.join(","))));
    (!spec.gives(&RELATIVE_TO_TIME) || spec.switch(&RELATIVE_TO_TIME)).then_some(lines)
}

/// The settings under which Slurm orders and backfills its queue as `spec` does, if there are any. `longest` is the
/// longest time limit, over which the backfilling must look ahead. For `slurm` they are only what it changes.
pub fn slurm_settings(spec: &PolicySpec, longest: f64) -> Option<Vec<String>> {
    let in_order = || vec!["PriorityType=priority/basic".to_owned()];
    let uncapped = || !spec.entry().params.iter().any(|param| param.name == "cap" && spec.number(param) < 1.0);
    let (mut lines, backfill) = match spec.entry().name {
        "slurm" => return changes(spec),
        "multifactor" => {
            let is_own = |param: &Param| spec.entry().params.iter().any(|own| own.name == param.name);
            (priorities(spec, is_own), spec.word(&BACKFILL))
        }
        _ if spec.word(&ORDER) != "arrival" => return None,
        "fcfs" => (in_order(), "none"),
        "easy" => (in_order(), "easy"),
        "first-fit" if uncapped() => (in_order(), "greedy"),
        _ => return None,
    };
    let window = (longest.clamp(86_400.0, MONTH) / 60.0).ceil();
    let parameters = match backfill {
        "easy" => Some(format!("bf_job_part_count_reserve=1,bf_window={window}")),
        "greedy" => Some(format!("bf_min_age_reserve={MONTH}")),
        _ => None,
    };
    lines.push(format!("SchedulerType=sched/{}", if parameters.is_some() { "backfill" } else { "builtin" }));
    lines.extend(parameters.map(|parameters| format!("SchedulerParameters={parameters}")));
    Some(lines)
}
