//! Plain text for a terminal.

mod layout;
mod ranking;

use loadloom_study::Metrics;

pub(crate) use layout::table_within;
pub use layout::{WIDTH, table, wrap};
pub use ranking::comparison;

use crate::bills;
use crate::units::{self, above_bound, above_energy_bound, count, duration, percent};

/// Names and values, side by side.
pub fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, String)>) -> String {
    table(facts.into_iter().map(|(name, value)| vec![name.to_owned(), value]), 2)
}

/// Energy, with its price and its carbon where those are known.
fn bill(joules: f64, cost: Option<f64>, carbon: Option<f64>) -> String {
    let more = [
        cost.map(|cost| format!(", costing {}", units::number(cost))),
        carbon.map(|grams| format!(", {} kg of CO2", units::number(grams / 1000.0))),
    ];
    units::energy(joules) + &more.into_iter().flatten().collect::<String>()
}

/// What hosts denied their VMs, if anything.
pub(crate) fn shortage(run: &Metrics) -> Option<String> {
    let (unmet, overloaded) = (run.slatah.filter(|&share| share > 0.0)?, run.overloaded_share?);
    let [pdm, slav] = [run.pdm?, run.slav?].map(units::number);
    Some(format!(
        "{} overloaded at a round, {} of their time short (SLATAH); PDM {pdm}, SLAV {slav}",
        percent(overloaded),
        percent(unmet)
    ))
}

/// The figures of one run.
pub fn run(run: &Metrics) -> String {
    let tasks = run.tasks;
    let others = [(tasks.failed, "failed"), (tasks.rejected, "rejected"), (tasks.skipped, "skipped in the file")];
    let others = others.into_iter().filter(|&(n, _)| n > 0).map(|(n, state)| format!(", {} {state}", count(n)));
    let spread = |figures: &[(&str, Option<f64>)]| {
        let parts: Option<Vec<_>> =
            figures.iter().map(|&(name, value)| Some(format!("{name} {}", duration(value?)))).collect();
        parts.map(|parts| parts.join(", "))
    };
    let makespan = run.makespan.map(|makespan| match (above_bound(run), run.makespan_lower_bound) {
        (Some(0.0), _) => format!("{} (the best possible)", duration(makespan)),
        (Some(excess), Some(bound)) => {
            format!("{} ({} above the lower bound, {})", duration(makespan), percent(excess), duration(bound))
        }
        _ => duration(makespan),
    });
    let waits = [
        ("mean", run.mean_wait),
        ("median", run.p50_wait),
        ("95%", run.p95_wait),
        ("99%", run.p99_wait),
        ("longest", run.max_wait),
    ];
    let responses = [
        ("mean", run.mean_response),
        ("median", run.p50_response),
        ("95%", run.p95_response),
        ("99%", run.p99_response),
    ];
    let rows = [
        ("policy", Some(run.policy.clone())),
        ("tasks", Some(format!("{} finished{}", count(tasks.finished), others.collect::<String>()))),
        (
            "warm-up",
            (run.warm_up_tasks > 0)
                .then(|| format!("{}, left out of the waits", units::counted(run.warm_up_tasks, "task"))),
        ),
        ("start of search", run.gain_over_greedy.map(units::greedy_start)),
        ("makespan", makespan),
        ("wait", spread(&waits)),
        ("response", spread(&responses)),
        ("slowdown", run.mean_bounded_slowdown.map(|mean| format!("{} (mean, bounded)", units::number(mean)))),
        (
            "jobs",
            run.mean_job_response.map(|mean| {
                let late = run.job_deadline_miss_rate.map(|rate| format!(", {} late", percent(rate)));
                format!("mean response {}{}", duration(mean), late.unwrap_or_default())
            }),
        ),
        ("deadlines", run.deadline_miss_rate.map(|rate| format!("{} missed", percent(rate)))),
        ("utilisation", run.utilisation.map(percent)),
        (
            "retries",
            (run.retries > 0)
                .then(|| format!("{} of {}", count(run.retries), units::counted(run.retried_tasks, "task"))),
        ),
        ("preemptions", (run.preemptions > 0).then(|| count(run.preemptions))),
        (
            "lost work",
            (run.lost_core_seconds > 0.0)
                .then(|| format!("{} core-hours", units::number(run.lost_core_seconds / 3600.0))),
        ),
        (
            "wasted memory",
            run.wasted_memory_gib_hours
                .filter(|&waste| waste > 0.0)
                .map(|waste| format!("{} GiB-hours", units::number(waste))),
        ),
        ("energy", run.energy_joules.map(|joules| bill(joules, run.energy_cost, run.carbon_grams))),
        (
            "energy bound",
            above_energy_bound(run).zip(run.energy_lower_bound).map(|(excess, bound)| {
                format!("{} (the energy is {} above it)", units::energy(bound), percent(excess))
            }),
        ),
        ("migrations", (run.migrations > 0).then(|| count(run.migrations))),
        ("hosts", shortage(run)),
        ("rented", bills::rentals(run)),
        ("machine cost", bills::machine_cost(run)),
        ("data cost", run.data_cost.map(units::number)),
        (
            "projection",
            run.projection.map(|projection| {
                let bill = bill(projection.energy_kwh * 3.6e6, projection.energy_cost, projection.carbon_grams);
                format!(
                    "{bill}, if {} drew as much for {} days",
                    units::counted(projection.machines, "machine"),
                    projection.days
                )
            }),
        ),
    ];
    facts(rows.into_iter().filter_map(|(name, value)| Some((name, value?))))
}
