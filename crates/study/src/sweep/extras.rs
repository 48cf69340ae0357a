//! What a study can show and claim beside the metrics of a schedule: what a policy reports, and the time that a run took.

use loadloom_core::{closest, did_you_mean};

use crate::{METRICS, Metric, Unit};

const fn extra(key: &'static str, label: &'static str, unit: Unit) -> Metric {
    Metric { key, label, unit, maximise: false, of: |_| None }
}

/// The numbers among policies' findings that a study keeps, by their names there.
pub(super) static FINDINGS: &[&Metric] = &[
    &extra("evaluations", "number of evaluations", Unit::Ratio),
    &extra("searches", "number of searches", Unit::Ratio),
    &extra("groups", "number of groups", Unit::Ratio),
    &extra("layers", "number of layers", Unit::Ratio),
    &Metric::GAIN_OVER_GREEDY,
    &HYPERVOLUME,
];

/// It is taken once all runs are done, since it is relative to the fronts of the other policies.
pub(super) static HYPERVOLUME: Metric = Metric { maximise: true, ..extra("hypervolume", "hypervolume", Unit::Ratio) };

/// It differs from one time to the next, so it stays out of the files that must not.
pub(super) static WALL_CLOCK: Metric = extra("seconds", "wall-clock time", Unit::Seconds);

/// What is kept of each run, and goes into `runs.csv` and the summaries.
pub(super) fn recorded() -> impl Iterator<Item = &'static Metric> + Clone {
    METRICS.iter().chain(FINDINGS).copied()
}

/// A metric's place among those that are recorded.
pub(super) fn position(metric: &Metric) -> Option<usize> {
    recorded().position(|known| known == metric)
}

/// The metric or the extra with this key. The error is the cure.
pub(super) fn named(key: &str) -> Result<&'static Metric, String> {
    let extras = || FINDINGS.iter().copied().chain([&WALL_CLOCK]);
    let keys = || extras().map(|extra| extra.key);
    let cure = |cure| if closest(key, keys()).is_some() { did_you_mean(key, keys()) } else { cure };
    extras().find(|extra| extra.key == key).map_or_else(|| Metric::named(key).map_err(cure), Ok)
}
