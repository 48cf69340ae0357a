//! The lines of slurm.conf that come nearest to a policy.

use super::factors::{AGE, FAIRSHARE, FAVOR_SMALL, HALF_LIFE, MAX_AGE, RELATIVE_TO_TIME, SIZE};
use crate::PolicySpec;
use crate::parts::queue::{BACKFILL, ORDER};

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

fn priorities(spec: &PolicySpec) -> Vec<String> {
    let mut lines = vec![
        "PriorityType=priority/multifactor".to_owned(),
        format!("PriorityWeightAge={}", spec.number(&AGE)),
        format!("PriorityWeightFairshare={}", spec.number(&FAIRSHARE)),
        format!("PriorityWeightJobSize={}", spec.number(&SIZE)),
        format!("PriorityMaxAge={}", span(spec.number(&MAX_AGE))),
        format!("PriorityDecayHalfLife={}", span(spec.number(&HALF_LIFE))),
        format!("PriorityFavorSmall={}", if spec.switch(&FAVOR_SMALL) { "YES" } else { "NO" }),
    ];
    lines.extend((spec.number(&HALF_LIFE) == 0.0).then(|| "PriorityUsageResetPeriod=NONE".to_owned()));
    lines.extend(spec.switch(&RELATIVE_TO_TIME).then(|| "PriorityFlags=SMALL_RELATIVE_TO_TIME".to_owned()));
    lines
}

/// The settings under which Slurm orders and backfills its queue as `spec` does, if there are any. `longest` is the
/// longest time limit, over which the backfilling must look ahead.
pub fn slurm_settings(spec: &PolicySpec, longest: f64) -> Option<Vec<String>> {
    let in_order = || vec!["PriorityType=priority/basic".to_owned()];
    let uncapped = || !spec.entry().params.iter().any(|param| param.name == "cap" && spec.number(param) < 1.0);
    let (mut lines, backfill) = match spec.entry().name {
        "multifactor" => (priorities(spec), spec.word(&BACKFILL)),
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
