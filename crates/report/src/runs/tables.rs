//! The tables of the reports.

use loadloom_core::{Outcome, TaskId};
use loadloom_study::series::segments_of;
use loadloom_study::{Comparison, METRICS, Metric, Metrics, Ranked, Unit};

use crate::capitalised;
use crate::page::{Cell, Table};
use crate::resources::amounts;
use crate::units::{self, ColumnUnit, greedy_start};

/// Percentiles of the response are only in the table of one run, so that the ranking fits on a page.
fn is_ranked_on(metric: &Metric) -> bool {
    !matches!(metric.key, "p99_wait" | "p50_response" | "p95_response" | "p99_response")
}

/// The objective, and then the other metrics that some run has.
pub(super) fn compared(comparison: &Comparison) -> impl Iterator<Item = &'static Metric> {
    let known = |metric: &Metric| comparison.results.iter().any(|result| (metric.of)(&result.metrics).is_some());
    let others = METRICS.iter().copied().filter(move |&m| m != comparison.objective && is_ranked_on(m) && known(m));
    std::iter::once(comparison.objective).chain(others)
}

fn unfinished(run: &Metrics) -> usize {
    run.tasks.failed + run.tasks.rejected
}

pub(super) fn ranking(comparison: &Comparison) -> Table {
    let any_unfinished = comparison.results.iter().any(|result| unfinished(&result.metrics) > 0);
    let results = &comparison.results;
    let differs = |metric: &&Metric| {
        let shown = |result: &Ranked| units::metric(metric, &result.metrics);
        *metric == comparison.objective
            || results.len() == 1
            || results.iter().any(|it| shown(it) != shown(&results[0]))
    };
    let (metrics, same): (Vec<_>, Vec<_>) = compared(comparison).partition(differs);
    let same = Vec::from_iter(same.iter().map(|it| format!("{} {}", it.label, units::metric(it, &results[0].metrics))));
    let same =
        if same.is_empty() { String::new() } else { format!(" The same under every policy: {}.", same.join(", ")) };
    let pick = comparison.pick().map(|pick| format!(" The pick is `{}`.", pick.policy)).unwrap_or_default();
    let labels = metrics.iter().map(|metric| metric.label).chain(any_unfinished.then_some("unfinished"));
    let column = |metric: &'static Metric| {
        (metric, ColumnUnit::of(metric.unit, comparison.results.iter().filter_map(|it| (metric.of)(&it.metrics))))
    };
    let columns: Vec<_> = metrics.iter().copied().map(column).collect();
    let any_greedy = comparison.results.iter().any(|result| result.metrics.gain_over_greedy.is_some());
    let labels = labels.chain(any_greedy.then_some("start of search"));
    let row = |Ranked { rank, metrics, .. }: &Ranked| {
        let values = columns.iter().map(|(metric, unit)| match (metric.of)(metrics) {
            Some(value) => Cell::number(unit.show(value, None), value),
            None => Cell::value(metric.unit, None),
        });
        let values = values.chain(any_unfinished.then(|| Cell::count(unfinished(metrics))));
        let start = metrics.gain_over_greedy.map_or("-".to_owned(), greedy_start);
        let values = values.chain(any_greedy.then(|| Cell::text(start)));
        [Cell::count(*rank), Cell::text(&metrics.policy)].into_iter().chain(values).collect()
    };
    let by = if any_unfinished { "tasks finished, and then by " } else { "" };
    let seed = comparison.results.first().map_or(0, |result| result.metrics.seed);
    Table::new("Policies", ["rank", "policy"].into_iter().chain(labels).map(capitalised))
        .caption(format!(
            "Ranked by {by}{}; seed {seed}.{pick}{same} Click a heading to sort.",
            comparison.objective.label
        ))
        .keys(2)
        .rows(comparison.results.iter().map(row))
}

pub(super) fn metrics(run: &Metrics) -> Table {
    let counts = [("tasks finished", run.tasks.finished), ("tasks unfinished", unfinished(run))];
    let values = METRICS.iter().filter_map(|m| Some((m.label, Cell::value(m.unit, Some((m.of)(run)?)))));
    let rows = counts.map(|(label, count)| (label, Cell::count(count))).into_iter().chain(values);
    Table::new("Metrics", ["Metric", "Value"])
        .caption(format!(
            "Policy {}; seed {}. Means and percentiles are over the finished tasks.",
            run.policy, run.seed
        ))
        .rows(rows.map(|(label, value)| vec![Cell::text(capitalised(label)), value]))
}

pub(super) fn longest_waits(outcome: &Outcome, waits: &[(TaskId, f64)]) -> Table {
    let workload = outcome.workload();
    let row = |&(task, wait): &(TaskId, f64)| {
        let texts = [Cell::task(workload.name(task)), Cell::text(amounts(outcome, &workload.shape(task).request))];
        let ready = segments_of(outcome, task).next().map(|first| first.ready);
        let times =
            [ready, Some(wait), segments_of(outcome, task).map(|own| own.finish - own.start).reduce(|a, b| a + b)];
        texts.into_iter().chain(times.map(|seconds| Cell::value(Unit::Seconds, seconds))).collect()
    };
    Table::new("Longest waits", ["Task", "Request", "Ready after", "Waited", "Ran"])
        .caption("`loadloom explain WORKLOAD --task ID`, with the options of this run, says why a task waited.")
        .rows(waits.iter().map(row))
}
