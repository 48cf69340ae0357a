//! Plain-text tables.

use comfy_table::{CellAlignment, Table, presets};
use loadloom_study::{Comparison, Metric, Metrics};

use crate::bills;
use crate::units::{self, above_bound, above_energy_bound, count, duration, percent};

/// Rows in columns, of which the first `text_columns` are set left and the others right.
pub fn table(rows: impl IntoIterator<Item = Vec<String>>, text_columns: usize) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).add_rows(rows);
    for (at, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 1));
        column.set_cell_alignment(if at < text_columns { CellAlignment::Left } else { CellAlignment::Right });
    }
    table.lines().map(|line| format!("{}\n", line.trim_end())).collect()
}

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

/// The ranked table. The objective comes first, and a column that says nothing is left out. A log has a last
/// row for what really happened.
pub fn comparison(comparison: &Comparison) -> String {
    const USUAL: [(&Metric, &str); 9] = [
        (&Metric::SLOWDOWN, "slowdown"),
        (&Metric::MEAN_WAIT, "mean wait"),
        (&Metric::MAX_WAIT, "max wait"),
        (&Metric::MEAN_RESPONSE, "response"),
        (&Metric::MISS_RATE, "late"),
        (&Metric::UTILISATION, "use"),
        (&Metric::ENERGY, "energy"),
        (&Metric::COST, "cost"),
        (&Metric::MAKESPAN, "makespan"),
    ];
    const OF_HOSTS: [(&Metric, &str); 4] = [
        (&Metric::MIGRATIONS, "migrations"),
        (&Metric::OVERLOADED, "overloaded"),
        (&Metric::SLATAH, "SLATAH"),
        (&Metric::SLAV, "SLAV"),
    ];
    let (objective, results) = (comparison.objective, &comparison.results);
    let has_migrations = results.iter().any(|result| result.metrics.migrations > 0);
    // Where policies differ only in what they do with VMs, the figures of tasks say nothing.
    let differs =
        |metric: &Metric| results.iter().any(|result| (metric.of)(&result.metrics) != (metric.of)(&results[0].metrics));
    let heading = USUAL.iter().find(|(metric, _)| *metric == objective).map_or(objective.key, |(_, heading)| heading);
    let others = USUAL.into_iter().filter(|(metric, _)| !has_migrations || differs(metric));
    let others =
        others.chain(OF_HOSTS.into_iter().filter(|_| has_migrations)).filter(|(metric, _)| *metric != objective);
    let mut columns: Vec<(&str, Vec<String>)> = vec![
        ("#", results.iter().map(|result| result.rank.to_string()).collect()),
        ("policy", results.iter().map(|result| result.metrics.policy.clone()).collect()),
    ];
    let cells = |cell: &dyn Fn(&Metrics) -> String| results.iter().map(|result| cell(&result.metrics)).collect();
    for (metric, heading) in std::iter::once((objective, heading)).chain(others) {
        if results.iter().any(|result| (metric.of)(&result.metrics).is_some()) {
            columns.push((heading, cells(&|run| units::metric(metric, run))));
        }
        if *metric == Metric::MAKESPAN {
            columns.push(("over bound", cells(&|run| above_bound(run).map_or("-".to_owned(), percent))));
        } else if *metric == Metric::COST && results.iter().any(|result| bills::above_work(&result.metrics).is_some()) {
            columns.push(("over work", cells(&|run| bills::above_work(run).map_or("-".to_owned(), percent))));
            columns.push(("rentals", cells(&|run| count(run.rentals))));
        } else if *metric == Metric::ENERGY && metric == objective {
            columns.push(("over energy bound", cells(&|run| above_energy_bound(run).map_or("-".to_owned(), percent))));
        }
    }
    if results.iter().any(|result| result.metrics.gain_over_greedy.is_some()) {
        let start = |run: &Metrics| run.gain_over_greedy.map_or("-".to_owned(), units::greedy_start);
        columns.push(("start of search", cells(&start)));
    }
    if results.iter().any(|result| result.metrics.tasks.failed + result.metrics.tasks.rejected > 0) {
        columns.push(("unfinished", cells(&|run| count(run.tasks.failed + run.tasks.rejected))));
        columns.push((
            "",
            results.iter().map(|result| if result.dropped_work { "drops work" } else { "" }.to_owned()).collect(),
        ));
    }
    let header = columns.iter().map(|(heading, _)| (*heading).to_owned()).collect();
    let logged = comparison.log.as_ref().map(|log| {
        let metric = |name: &str| USUAL.into_iter().chain([(objective, heading)]).find(|(_, heading)| *heading == name);
        let value = |name| metric(name).and_then(|(metric, _)| Some(units::value(metric.unit, log.value(metric)?)));
        let values = columns[2..].iter().map(|(name, _)| value(name).unwrap_or_default());
        ["-".to_owned(), log.metrics.policy.clone()].into_iter().chain(values).collect()
    });
    let rows = (0..results.len()).map(|row| columns.iter().map(|(_, cells)| cells[row].clone()).collect());
    table(std::iter::once(header).chain(rows).chain(logged), 2)
}
