//! The reports of `simulate` and `compare`.

use loadloom_study::{METRICS, Run};

use crate::page::{Cell, Page, Section, Table};
use crate::{capitalised, unfinished, units};

/// The report of one run.
pub fn run_page(title: &str, run: &Run) -> Page {
    let metrics = &run.metrics;
    let lead = format!("Under {}, {} finished.", metrics.policy, units::counted(metrics.tasks.finished, "task"));
    let rows = METRICS.iter().filter_map(|metric| {
        Some(vec![Cell::text(capitalised(metric.label)), Cell::value(metric.unit, Some((metric.of)(metrics)?))])
    });
    let figures = Table::new("Metrics", ["Metric", "Value"]).rows(rows);
    Page::new(title, lead).notes(unfinished(&run.outcome)).section(Section::new("Figures").table(figures))
}
