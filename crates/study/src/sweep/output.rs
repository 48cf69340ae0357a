//! A sweep's JSON files. All but the timings are the same, byte for byte, whenever the study and its inputs are.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::extras::{WALL_CLOCK, recorded};
use super::{Difference, Finding, InputHash, Results, Settings, Spread, Upset};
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
    proposed: Option<&'a str>,
    beaten_by: Vec<Upset<'a>>,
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
    #[serde(flatten)]
    spread: Spread,
    difference: Option<Difference>,
}

impl Results {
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
                Some((metric.key, MetricSummary { estimate, spread: self.spread(at, metric)?, difference }))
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
            proposed: study.proposed.as_deref(),
            beaten_by: if *study.metrics[0] == WALL_CLOCK { Vec::new() } else { self.upsets() },
            failures: failures.collect(),
        }
    }
}
