//! The metrics by name, for ranking and for tables.

use loadloom_core::did_you_mean;

use crate::bill::has_rent;
use crate::{Lacks, Metrics, Scenario};

/// What a metric's value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// A duration.
    Seconds,
    /// A plain number.
    Ratio,
    /// A part of a whole, from 0 to 1.
    Fraction,
    /// Energy.
    Joules,
}

/// A metric that runs can be ranked by.
#[derive(Debug)]
pub struct Metric {
    /// Its key in the JSON output.
    pub key: &'static str,
    /// Its name in a sentence.
    pub label: &'static str,
    /// What its value is.
    pub unit: Unit,
    /// Whether more is better.
    pub maximise: bool,
    /// Its value in a run.
    pub of: fn(&Metrics) -> Option<f64>,
}

macro_rules! metric {
    ($key:ident, $label:literal, $unit:ident) => {
        Metric { key: stringify!($key), label: $label, unit: Unit::$unit, maximise: false, of: |metrics| metrics.$key }
    };
}

/// The metrics that runs can be ranked by.
pub static METRICS: &[&Metric] = &[
    &Metric::SLOWDOWN,
    &Metric::MAKESPAN,
    &Metric::MEAN_WAIT,
    &metric!(p50_wait, "median wait", Seconds),
    &Metric::P95_WAIT,
    &metric!(p99_wait, "99th-percentile wait", Seconds),
    &Metric::MAX_WAIT,
    &Metric::MEAN_RESPONSE,
    &metric!(p50_response, "median response", Seconds),
    &metric!(p95_response, "95th-percentile response", Seconds),
    &metric!(p99_response, "99th-percentile response", Seconds),
    &Metric::MISS_RATE,
    &Metric::UTILISATION,
    &metric!(mean_job_response, "mean job response", Seconds),
    &metric!(job_deadline_miss_rate, "job deadline miss rate", Fraction),
    &Metric::ENERGY,
    &Metric::MIGRATIONS,
    &Metric::OVERLOADED,
    &Metric::SLATAH,
    &metric!(pdm, "work denied in migrations (PDM)", Ratio),
    &Metric::SLAV,
    &metric!(carbon_grams, "carbon in grams", Ratio),
    &metric!(energy_cost, "energy cost", Ratio),
    &metric!(machine_cost, "machine cost", Ratio),
    &metric!(data_cost, "data cost", Ratio),
    &Metric::COST,
    &Metric::RENTALS,
    &Metric { maximise: true, ..metric!(core_use, "use of cores", Fraction) },
    &Metric { maximise: true, ..metric!(memory_use, "use of memory", Fraction) },
    &Metric { maximise: true, ..metric!(io_use, "use of I/O", Fraction) },
    &metric!(stranded_gpus, "stranded GPUs", Ratio),
    &metric!(load_spread, "spread of load", Ratio),
    &metric!(choice_spread, "spread of times chosen", Ratio),
    &Metric::IMBALANCE,
    &metric!(wasted_memory_gib_hours, "wasted memory in GiB-hours", Ratio),
    &Metric {
        key: "retries",
        label: "number of retries",
        unit: Unit::Ratio,
        maximise: false,
        of: |run| Some(run.retries as f64),
    },
    &Metric {
        key: "preemptions",
        label: "number of preemptions",
        unit: Unit::Ratio,
        maximise: false,
        of: |run| Some(run.preemptions as f64),
    },
    &Metric {
        key: "lost_core_seconds",
        label: "lost work in core-seconds",
        unit: Unit::Ratio,
        maximise: false,
        of: |run| Some(run.lost_core_seconds),
    },
];

#[expect(missing_docs, reason = "the labels say it")]
impl Metric {
    pub const SLOWDOWN: Self = metric!(mean_bounded_slowdown, "mean bounded slowdown", Ratio);
    pub const MAKESPAN: Self = metric!(makespan, "makespan", Seconds);
    pub const MEAN_WAIT: Self = metric!(mean_wait, "mean wait", Seconds);
    /// The wait that 95% of the tasks do not pass.
    pub const P95_WAIT: Self = metric!(p95_wait, "95th-percentile wait", Seconds);
    pub const MAX_WAIT: Self = metric!(max_wait, "longest wait", Seconds);
    pub const MEAN_RESPONSE: Self = metric!(mean_response, "mean response", Seconds);
    pub const MISS_RATE: Self = metric!(deadline_miss_rate, "deadline miss rate", Fraction);
    pub const ENERGY: Self = metric!(energy_joules, "energy", Joules);
    pub const MIGRATIONS: Self = Self {
        key: "migrations",
        label: "number of migrations",
        unit: Unit::Ratio,
        maximise: false,
        of: |run| run.slatah.map(|_| run.migrations as f64),
    };
    pub const OVERLOADED: Self = metric!(overloaded_share, "share of hosts overloaded", Fraction);
    pub const SLATAH: Self = metric!(slatah, "time with demand unmet (SLATAH)", Fraction);
    pub const SLAV: Self = metric!(slav, "violation of service (SLAV)", Ratio);
    pub const COST: Self = metric!(cost, "cost", Ratio);
    pub const RENTALS: Self = Self {
        key: "rentals",
        label: "number of rentals",
        unit: Unit::Ratio,
        maximise: false,
        of: |run| (run.rentals > 0).then_some(run.rentals as f64),
    };
    pub const IMBALANCE: Self = metric!(degree_of_imbalance, "degree of imbalance", Ratio);
    pub const GAIN_OVER_GREEDY: Self =
        Self { maximise: true, ..metric!(gain_over_greedy, "gain over the greedy start", Fraction) };
    pub const UTILISATION: Self = Self { maximise: true, ..metric!(utilisation, "utilisation", Fraction) };
}

impl Metric {
    /// The metric with this key, in which `-` may stand for `_`. The error is the cure.
    pub fn named(key: &str) -> Result<&'static Self, String> {
        let key = key.replace('-', "_");
        let key = match key.as_str() {
            "slowdown" => Self::SLOWDOWN.key,
            "energy" => Self::ENERGY.key,
            "carbon" => "carbon_grams",
            "imbalance" => Self::IMBALANCE.key,
            "wait" => Self::MEAN_WAIT.key,
            "response" => Self::MEAN_RESPONSE.key,
            "utilization" => Self::UTILISATION.key,
            key => key,
        };
        let found = METRICS.iter().copied().find(|metric| metric.key == key);
        found.ok_or_else(|| did_you_mean(key, METRICS.iter().map(|metric| metric.key)))
    }

    /// Energy for the load of VMs; on rented machines, cost under deadlines and makespan under budgets; or else mean bounded slowdown where tasks arrive over time, and makespan otherwise.
    pub fn default_for(Scenario { workload, cluster, options, .. }: &Scenario) -> &'static Self {
        if workload.is_all_resident() && Lacks::of(workload, cluster).of_metric(&Self::ENERGY, options).is_none() {
            &Self::ENERGY
        } else if has_rent(cluster) && workload.deadline_count() > 0 {
            &Self::COST
        } else if has_rent(cluster) && workload.has_budgets() {
            &Self::MAKESPAN
        } else if workload.has_arrivals() {
            &Self::SLOWDOWN
        } else {
            &Self::MAKESPAN
        }
    }

    /// Whether it is of waits, responses or slowdowns.
    pub fn is_timing(&self) -> bool {
        ["_wait", "_response", "_slowdown"].iter().any(|end| self.key.ends_with(end))
    }

    /// The value in a run, turned so that less is better and an unknown one is worst.
    pub fn badness(&self, metrics: &Metrics) -> f64 {
        (self.of)(metrics).map_or(f64::INFINITY, |value| if self.maximise { -value } else { value })
    }
}

impl PartialEq for Metric {
    fn eq(&self, other: &Self) -> bool {
        self.key == other.key
    }
}
