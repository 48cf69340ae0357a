//! A sweep's files. All but the timings are the same, byte for byte, whenever the study and its inputs are.

use std::collections::BTreeMap;
use std::io::{self, Write};

use loadloom_formats::write::Rows;
use serde::Serialize;
use serde_json::{Value, json};

use super::extras::{WALL_CLOCK, recorded};
use super::{Difference, Figures, Finding, InputHash, Results, RunResult, Settings};
use crate::SCHEMA;
use crate::stats::Estimate;

#[derive(Serialize)]
struct Summary<'a> {
    schema: u32,
    version: &'a str,
    title: &'a str,
    inputs: &'a [InputHash],
    seeds: &'a [u64],
    baseline: &'a str,
    results: Vec<CellSummary<'a>>,
    claims: Vec<Value>,
    failures: Vec<Value>,
}

#[derive(Serialize)]
struct CellSummary<'a> {
    policy: &'a str,
    settings: &'a Settings,
    failed_runs: usize,
    unfinished: f64,
    metrics: BTreeMap<&'a str, MetricSummary>,
}

#[derive(Serialize)]
struct MetricSummary {
    #[serde(flatten)]
    estimate: Estimate,
    difference: Option<Difference>,
}

impl Results {
    /// Begins a table whose rows begin with a cell's settings and policy.
    fn table<'a>(&self, out: &'a mut dyn Write, columns: &[&str]) -> io::Result<Rows<'a>> {
        Rows::new(out, self.study.axes.iter().map(String::as_str).chain(["policy"]).chain(columns.iter().copied()))
    }

    fn begin_row(&self, rows: &mut Rows<'_>, cell: usize) -> io::Result<()> {
        let cell = &self.study.cells[cell];
        self.study.axes.iter().try_for_each(|axis| rows.text(cell.settings.get(axis).unwrap_or_default()))?;
        rows.text(&cell.policy)
    }

    /// Writes a row for each run, which `rest` completes with `columns`.
    fn write_each_run(
        &self,
        out: &mut dyn Write,
        columns: &[&str],
        rest: impl Fn(&mut Rows<'_>, &RunResult) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut rows = self.table(out, &[&["seed"], columns].concat())?;
        for cell in 0..self.study.cells.len() {
            for (record, seed) in self.runs(cell).iter().zip(&self.study.seeds) {
                self.begin_row(&mut rows, cell)?;
                rows.number(Some(seed))?;
                rest(&mut rows, record)?;
                rows.end_row()?;
            }
        }
        rows.finish()
    }

    /// Writes `runs.csv`: a row for each run.
    pub fn write_runs(&self, out: &mut dyn Write) -> io::Result<()> {
        let metrics = recorded().map(|metric| metric.key);
        let columns: Vec<&str> =
            Figures::TASK_COLUMNS.into_iter().chain(metrics).chain(["assumed_estimates", "error"]).collect();
        self.write_each_run(out, &columns, |rows, record| {
            let run = record.result.as_ref().ok();
            (0..Figures::TASK_COLUMNS.len()).try_for_each(|at| rows.number(run.map(|run| run.tasks[at])))?;
            (0..recorded().count()).try_for_each(|at| rows.number(run.and_then(|run| run.values[at])))?;
            rows.number(run.map(|run| run.assumed_estimates))?;
            rows.text(record.result.as_ref().err().map_or("", String::as_str))
        })
    }

    /// Writes `timings.csv`: the wall-clock time of each run.
    pub fn write_timings(&self, out: &mut dyn Write) -> io::Result<()> {
        self.write_each_run(out, &["seconds"], |rows, record| rows.number(Some(record.seconds)))
    }

    /// Writes `summary.csv`: a row for each cell and each metric that it has.
    pub fn write_summary(&self, out: &mut dyn Write) -> io::Result<()> {
        let own = ["metric", "n", "mean", "low", "high"];
        let paired = ["difference", "difference_low", "difference_high", "relative", "verdict"];
        let mut rows = self.table(out, &[own, paired].concat())?;
        for (cell, metric) in (0..self.study.cells.len()).flat_map(|cell| recorded().map(move |m| (cell, m))) {
            let Some(estimate) = self.estimate(cell, metric) else { continue };
            let difference = self.over_baseline(cell, metric);
            self.begin_row(&mut rows, cell)?;
            rows.text(metric.key)?;
            rows.number(Some(estimate.n))?;
            for estimate in [Some(estimate), difference.map(|difference| difference.estimate)] {
                let values = estimate.map_or([None; 3], |known| [Some(known.mean), known.low, known.high]);
                values.into_iter().try_for_each(|value| rows.number(value))?;
            }
            rows.number(difference.and_then(|difference| difference.relative))?;
            rows.text(difference.map_or("", |difference| difference.side.as_str()))?;
            rows.end_row()?;
        }
        rows.finish()
    }

    /// The claims about wall-clock time, or the others.
    fn claims(&self, timed: bool) -> Vec<Value> {
        self.findings()
            .iter()
            .filter(|finding| (*finding.claim.metric == WALL_CLOCK) == timed)
            .map(Finding::json)
            .collect()
    }

    /// The object in `timings.json`: each cell's mean wall-clock time, and the claims about those.
    pub fn timings(&self) -> impl Serialize {
        let results = self.study.cells.iter().enumerate().map(|(at, cell)| {
            json!({"policy": cell.policy, "settings": cell.settings, "seconds": self.estimate(at, &WALL_CLOCK)})
        });
        json!({"schema": SCHEMA, "results": results.collect::<Vec<_>>(), "claims": self.claims(true)})
    }

    /// The object in `summary.json`.
    pub fn summary(&self) -> impl Serialize {
        let study = &self.study;
        let results = study.cells.iter().enumerate().map(|(at, cell)| {
            let metrics = recorded().filter_map(|metric| {
                let (estimate, difference) = (self.estimate(at, metric)?, self.over_baseline(at, metric));
                Some((metric.key, MetricSummary { estimate, difference }))
            });
            let (failed_runs, unfinished, metrics) = (self.failed_runs(at), self.unfinished(at), metrics.collect());
            CellSummary { policy: &cell.policy, settings: &cell.settings, failed_runs, unfinished, metrics }
        });
        let failures = self.failures().map(|(cell, seed, error)| json!({"result": cell, "seed": seed, "error": error}));
        Summary {
            schema: SCHEMA,
            version: env!("CARGO_PKG_VERSION"),
            title: &study.title,
            inputs: &study.inputs,
            seeds: &study.seeds,
            baseline: &study.baseline,
            results: results.collect(),
            claims: self.claims(false),
            failures: failures.collect(),
        }
    }
}
