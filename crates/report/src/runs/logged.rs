//! The part of a report that is about the log: what really happened, and the settings for Slurm.

use loadloom_study::{Comparison, METRICS};

use crate::page::{Cell, Section, Table};
use crate::{Advice, capitalised};

pub(super) fn section(comparison: &Comparison) -> Section {
    let section = Section::new("Beside the log");
    let (Some(log), Some(advice)) = (&comparison.log, Advice::of(comparison)) else { return section };
    let mut runs = Vec::from_iter(comparison.baseline().map(|baseline| baseline.run));
    for run in comparison.offer().map(|offer| offer.run).into_iter().chain([&comparison.results[0].metrics]) {
        runs.extend((!runs.iter().any(|other| other.policy == run.policy)).then_some(run));
    }
    let headings = ["Metric", "As logged"].into_iter().chain(runs.iter().map(|run| run.policy.as_str()));
    let rows = METRICS.iter().filter_map(|metric| {
        let values = [Some(log.value(metric)?)].into_iter().chain(runs.iter().map(|run| (metric.of)(run)));
        let cells = values.map(|value| Cell::value(metric.unit, value));
        Some([Cell::text(capitalised(metric.label))].into_iter().chain(cells).collect())
    });
    let figures = Table::new("Logged and replayed", headings).rows(rows);
    let settings =
        Table::new("Slurm settings", ["slurm.conf"]).rows(advice.settings.iter().map(|line| vec![Cell::text(line)]));
    section.table(figures).text(advice.slurm).table(settings)
}
