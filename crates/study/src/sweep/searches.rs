//! What a study's searches did: how they converged, and the fronts that they found.

use std::collections::BTreeMap;

use loadloom_core::Findings;
use loadloom_policies::curve_marks;
use loadloom_policies::pareto::{hypervolume, normalised, ranges};
use serde::{Deserialize, Serialize};

use super::Results;
use super::extras::{HYPERVOLUME, position};
use crate::stats::Estimate;

/// The corner from which a hypervolume is measured, where 0 is the best value of an objective and 1 the worst.
const REFERENCE: f64 = 1.1;

/// A table of a policy's findings, without the labels of its rows.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Points {
    /// The headings.
    pub columns: Vec<String>,
    /// The numbers.
    pub rows: Vec<Vec<f64>>,
}

impl Points {
    pub(super) fn of(findings: &Findings, name: &str) -> Option<Self> {
        let table = findings.tables.get(name)?;
        let rows: Vec<Vec<f64>> = table.rows.iter().map(|(_, numbers)| numbers.clone()).collect();
        let is_sound = !rows.is_empty() && rows.iter().flatten().all(|value| value.is_finite());
        is_sound.then(|| Self { columns: table.columns[1..].to_vec(), rows })
    }
}

/// The mean course of a cell's searches.
#[derive(Clone, Debug)]
pub struct Convergence<'a> {
    /// What they minimised.
    pub objective: &'a str,
    /// The best value after so many evaluations. A search that has ended keeps its last.
    pub points: Vec<(u64, Estimate)>,
}

impl Results {
    /// The mean, over the seeds, of the convergence curves of a cell's largest searches.
    pub fn convergence(&self, cell: usize) -> Option<Convergence<'_>> {
        let curves: Vec<&Points> = self.figures(cell).filter_map(|run| run?.convergence.as_ref()).collect();
        let total = curves.iter().filter_map(|curve| Some(curve.rows.last()?[0] as u64)).max()?;
        let point = |mark: u64| {
            let best = |curve: &&Points| Some(curve.rows.iter().rfind(|row| row[0] <= mark as f64)?[1]);
            Some((mark, Estimate::of(curves.iter().map(best).collect::<Option<Vec<_>>>()?)?))
        };
        let points = curve_marks(total).into_iter().filter_map(point).collect();
        Some(Convergence { objective: curves[0].columns.last()?, points })
    }

    /// The front of a cell's run with the `nth` seed.
    pub fn front(&self, cell: usize, nth: usize) -> Option<&Points> {
        self.runs(cell)[nth].result.as_ref().ok()?.front.as_ref()
    }

    /// Gives each run with a front its hypervolume. The fronts of a trial that have the same objectives are scaled
    /// together, so that their volumes compare.
    pub(super) fn measure_fronts(&mut self) {
        let (seeds, mut volumes) = (self.study.seeds.len(), Vec::new());
        for (point, nth) in self.study.points.iter().flat_map(|point| (0..seeds).map(move |nth| (point, nth))) {
            let mut alike = BTreeMap::<Vec<&String>, Vec<(usize, Vec<Vec<f64>>)>>::new();
            for (cell, front) in point.cells.clone().filter_map(|cell| Some((cell, self.front(cell, nth)?))) {
                let mut columns: Vec<(&String, usize)> = front.columns.iter().zip(0..).collect();
                columns.sort();
                let rows = front.rows.iter().map(|row| columns.iter().map(|&(_, at)| row[at]).collect()).collect();
                alike.entry(columns.iter().map(|&(name, _)| name).collect()).or_default().push((cell, rows));
            }
            for (objectives, fronts) in alike {
                let count = objectives.len();
                let ranges = ranges(fronts.iter().flat_map(|(_, rows)| rows).map(Vec::as_slice), count);
                for (cell, rows) in fronts {
                    let scaled: Vec<_> = rows.iter().map(|row| normalised(row, &ranges)).collect();
                    volumes.push((cell * seeds + nth, hypervolume(&scaled, &vec![REFERENCE; count]).ok()));
                }
            }
        }
        for (number, volume) in volumes {
            if let Some((run, at)) = self.records[number].result.as_mut().ok().zip(position(&HYPERVOLUME)) {
                run.values[at] = volume;
            }
        }
    }
}
