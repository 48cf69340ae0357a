//! What a study can show and claim beside the metrics of a schedule: what a policy reports, and the time that a run took.

use loadloom_core::{JOULES_PER_KWH, closest, did_you_mean};

use crate::{METRICS, Metric, Metrics, Unit};

const fn extra(key: &'static str, label: &'static str, unit: Unit) -> Metric {
    Metric { key, label, unit, maximise: false, of: |_| None }
}

/// A run's mean draw or spending, carried on for the days of its projection.
fn carried_on(run: &Metrics, amount: Option<f64>) -> Option<f64> {
    Some(amount? * f64::from(run.projection?.days) * 86_400.0 / run.makespan?)
}

/// What a study keeps besides: numbers among policies' findings, by their names there, and projections.
pub(super) static EXTRAS: &[&Metric] = &[
    &extra("evaluations", "number of evaluations", Unit::Ratio),
    &extra("searches", "number of searches", Unit::Ratio),
    &extra("groups", "number of groups", Unit::Ratio),
    &extra("layers", "number of layers", Unit::Ratio),
    &Metric::GAIN_OVER_GREEDY,
    &HYPERVOLUME,
    &Metric {
        of: |run| carried_on(run, run.energy_joules),
        ..extra("month_joules", "energy in 30 days", Unit::Joules)
    },
    &Metric {
        of: |run| carried_on(run, run.energy_cost),
        ..extra("month_cost", "energy cost in 30 days", Unit::Ratio)
    },
    &Metric {
        of: |run| Some(run.projection?.energy_kwh * JOULES_PER_KWH),
        ..extra("fleet_joules", "energy of the fleet in 30 days", Unit::Joules)
    },
    &Metric {
        of: |run| run.projection?.energy_cost,
        ..extra("fleet_cost", "energy cost of the fleet in 30 days", Unit::Ratio)
    },
];

/// It is taken once all runs are done, since it is relative to the fronts of the other policies.
pub(super) static HYPERVOLUME: Metric = Metric { maximise: true, ..extra("hypervolume", "hypervolume", Unit::Ratio) };

/// It differs from one time to the next, so it stays out of the files that must not.
pub(super) static WALL_CLOCK: Metric = extra("seconds", "wall-clock time", Unit::Seconds);

/// What is kept of each run, and goes into `runs.csv` and the summaries.
pub(super) fn recorded() -> impl Iterator<Item = &'static Metric> + Clone {
    METRICS.iter().chain(EXTRAS).copied()
}

/// A metric's place among those that are recorded.
pub(super) fn position(metric: &Metric) -> Option<usize> {
    recorded().position(|known| known == metric)
}

/// The metric or the extra with this key. The error is the cure.
pub(super) fn named(key: &str) -> Result<&'static Metric, String> {
    let extras = || EXTRAS.iter().copied().chain([&WALL_CLOCK]);
    let keys = || extras().map(|extra| extra.key);
    let cure = |cure| if closest(key, keys()).is_some() { did_you_mean(key, keys()) } else { cure };
    extras().find(|extra| extra.key == key).map_or_else(|| Metric::named(key).map_err(cure), Ok)
}
