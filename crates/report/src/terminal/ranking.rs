//! What `compare` prints: the answer, the ranked table, and then the rest of the advice.

use loadloom_study::{Comparison, Metric, Metrics, Ranked};

use super::{table, wrap};
use crate::labels::Labels;
use crate::units::{self, above_bound, above_energy_bound, count, percent};
use crate::{Advice, bills, verdict};

/// The most sentences that stand above the table.
const ANSWER: usize = 3;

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

struct Column {
    heading: &'static str,
    /// One for each result.
    cells: Vec<String>,
    /// What really happened, if the workload is a log.
    logged: Option<String>,
}

/// The objective, and then each other figure that some run has.
fn columns(comparison: &Comparison) -> Vec<Column> {
    let (objective, results) = (comparison.objective, &comparison.results);
    let any = |test: &dyn Fn(&Metrics) -> bool| results.iter().any(|result| test(&result.metrics));
    let column = |heading, cell: &dyn Fn(&Metrics) -> Option<String>| Column {
        heading,
        cells: results.iter().map(|result| cell(&result.metrics).unwrap_or("-".to_owned())).collect(),
        logged: None,
    };
    let heading = USUAL.iter().find(|(metric, _)| *metric == objective).map_or(objective.key, |(_, heading)| heading);
    let others = USUAL.into_iter().chain(OF_HOSTS.into_iter().filter(|_| any(&|run| run.migrations > 0)));
    let mut columns = Vec::new();
    for (metric, heading) in [(objective, heading)].into_iter().chain(others.filter(|(it, _)| *it != objective)) {
        let logged = comparison.log.as_ref().and_then(|log| log.value(metric)).map(|it| units::value(metric.unit, it));
        columns.push(Column { logged, ..column(heading, &|run| (metric.of)(run).map(|_| units::metric(metric, run))) });
        if *metric == Metric::MAKESPAN && metric == objective {
            columns.push(column("over bound", &|run| above_bound(run).map(percent)));
        } else if *metric == Metric::COST && any(&|run| bills::above_work(run).is_some()) {
            columns.push(column("over work", &|run| bills::above_work(run).map(percent)));
            columns.push(column("rentals", &|run| Some(count(run.rentals))));
        } else if *metric == Metric::ENERGY && metric == objective {
            columns.push(column("over energy bound", &|run| above_energy_bound(run).map(percent)));
        }
    }
    columns.push(column("start of search", &|run| run.gain_over_greedy.map(units::greedy_start)));
    if any(&|run| run.tasks.failed + run.tasks.rejected > 0) {
        columns.push(column("unfinished", &|run| Some(count(run.tasks.failed + run.tasks.rejected))));
    }
    columns.retain(|column| column.cells.iter().any(|cell| cell != "-"));
    columns
}

/// The places of the results that share each row, since they gave one schedule.
fn rows(results: &[Ranked], columns: &[Column]) -> Vec<Vec<usize>> {
    let marks = |at: usize| {
        let Ranked { rank, metrics: run, .. } = &results[at];
        let exact = [run.mean_wait, run.mean_response, run.makespan, run.gain_over_greedy];
        (*rank, exact, Vec::from_iter(columns.iter().map(|column| &column.cells[at])))
    };
    let mut rows: Vec<Vec<usize>> = Vec::new();
    for at in 0..results.len() {
        match rows.iter_mut().find(|row| marks(row[0]) == marks(at)) {
            Some(row) => row.push(at),
            None => rows.push(vec![at]),
        }
    }
    rows
}

/// The table, and a line for the columns that do not differ. A log has a last row for what really happened.
fn ranking(comparison: &Comparison, labels: &Labels<'_>) -> String {
    let (results, columns) = (&comparison.results, columns(comparison));
    let rows = rows(results, &columns);
    let tells = |(at, column): &(usize, Column)| {
        let is_beside_log = column.logged.is_some() && column.heading.ends_with("wait");
        *at == 0 || results.len() == 1 || is_beside_log || column.cells.iter().any(|cell| *cell != column.cells[0])
    };
    let (shown, same): (Vec<_>, Vec<_>) = columns.into_iter().enumerate().partition(tells);
    let picked =
        comparison.pick().filter(|pick| results.iter().any(|it| it.rank > 1 && it.metrics.policy == pick.policy));
    let row = |places: &Vec<usize>| {
        let name = |&at: &usize| {
            let (name, is_picked) =
                (&results[at].metrics.policy, picked.is_some_and(|it| it.policy == results[at].metrics.policy));
            labels.shorten(name) + if is_picked { " (pick)" } else { "" }
        };
        let Ranked { rank, dropped_work, .. } = results[places[0]];
        let names =
            Vec::from_iter(places.iter().map(name)).join(", ") + if dropped_work { " (drops work)" } else { "" };
        [rank.to_string(), names].into_iter().chain(shown.iter().map(|(_, it)| it.cells[places[0]].clone())).collect()
    };
    let header = ["#", "policy"].into_iter().chain(shown.iter().map(|(_, column)| column.heading)).map(str::to_owned);
    let logged = comparison.log.as_ref().map(|log| {
        let values = shown.iter().map(|(_, column)| column.logged.clone().unwrap_or_default());
        ["-".to_owned(), log.metrics.policy.clone()].into_iter().chain(values).collect()
    });
    let table = table([header.collect()].into_iter().chain(rows.iter().map(row)).chain(logged), 2);
    let same = Vec::from_iter(same.iter().map(|(_, column)| format!("{} {}", column.heading, column.cells[0])));
    // Where policies differ only in what they do with VMs, the figures of tasks say nothing.
    let is_of_vms = results.iter().any(|result| result.metrics.migrations > 0);
    if same.is_empty() || is_of_vms {
        table
    } else {
        format!("{table}The same under every policy: {}.\n", same.join(", "))
    }
}

/// All of it.
pub fn comparison(comparison: &Comparison) -> String {
    let labels = Labels::of(comparison);
    let verdict = labels.shorten(&verdict(comparison));
    let (answer, more) = verdict.split_at(verdict.split_inclusive(". ").take(ANSWER).map(str::len).sum());
    let ranking = if comparison.results.is_empty() { String::new() } else { ranking(comparison, &labels) };
    let advice = Advice::of(comparison).map(|advice| labels.shorten(&advice.text())).unwrap_or_default();

    let key = Vec::from_iter(labels.key().map(|(label, name)| vec![label.to_owned(), format!("is {name}")]));
    let key = table(key, 2);
    let parts = [answer, &ranking, &key, more, &advice].map(str::trim_end);
    wrap(&Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join("\n\n"))
}
