//! The part of a report that is about the log: what really happened, and the settings for Slurm.

use loadloom_study::{Comparison, Fidelity, METRICS, Unit};

use crate::fidelity::{cautions, groups, ratio};
use crate::page::{Cell, Section, Table};
use crate::{Advice, capitalised};

pub(super) fn section(comparison: &Comparison) -> Section {
    let section = Section::new("Beside the log");
    let (Some(log), Some(advice)) = (&comparison.log, Advice::of(comparison)) else { return section };
    let mut runs = Vec::from_iter(comparison.baseline().map(|baseline| baseline.run));
    for run in comparison.offer().map(|offer| offer.run).into_iter().chain(comparison.pick()) {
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

/// The logged and the replayed waits of each group of jobs.
pub(super) fn fidelity(fidelity: Option<&Fidelity>) -> Section {
    let section = Section::new("How true the replay is");
    let Some(fidelity) = fidelity else { return section };
    let tables =
        [("log", std::slice::from_ref(&fidelity.all))].into_iter().chain(groups(fidelity)).map(|(what, all)| {
            let rows = all.iter().map(|waits| {
                let [logged, replayed] =
                    [waits.logged, waits.replayed].map(|wait| Cell::value(Unit::Seconds, Some(wait)));
                let tasks = Cell::count(waits.tasks);
                vec![Cell::text(&waits.name), tasks, logged, replayed, Cell::value(Unit::Ratio, ratio(waits))]
            });
            let title = if what == "log" { "Mean wait of all jobs".to_owned() } else { format!("Mean wait by {what}") };
            Table::new(title, ["Jobs", "How many", "Logged", "Replayed", "Ratio"]).rows(rows)
        });
    tables.fold(cautions(fidelity).into_iter().fold(section, Section::text), Section::table)
}
