//! What a study's searches did: how they converged, and the fronts that they found.

use std::collections::BTreeMap;

use loadloom_core::Findings;
use loadloom_policies::curve_marks;
use loadloom_policies::pareto::{hypervolume, normalised, ranges};
use serde::{Deserialize, Serialize};

use super::extras::{HYPERVOLUME, position};
use super::run::RunResult;
use super::{Point, Results};
use crate::problem::OBJECTIVES;
use crate::stats::Estimate;

/// The corner from which a hypervolume is measured, where 0 is the best value of an objective and 1 the worst.
const REFERENCE: f64 = 1.1;

/// An expected value is the measured one if it is off by no more than this fraction.
const AGREEMENT: f64 = 1e-6;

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

/// Whether a run had one search, and came out as that expected. `None` for a run that failed or had no search.
fn is_borne_out(run: &RunResult) -> Option<bool> {
    let figures = run.result.as_ref().ok()?;
    let (curve, number) = (figures.convergence.as_ref()?, |key: &str| figures.findings.get(key).copied());
    let (names, expected) = match &figures.front {
        Some(front) => (&front.columns[..], &front.rows.get((number("picked")? as usize).checked_sub(1)?)?[..]),
        None => (&curve.columns[1..], &curve.rows.last()?[1..]),
    };
    let agrees = |(name, expected): (&String, &f64)| {
        let measured = OBJECTIVES.iter().find(|(_, own)| own == name).and_then(|(metric, _)| run.get(metric));
        measured.is_some_and(|measured| (measured - expected).abs() <= AGREEMENT * measured.abs())
    };
    Some(number("searches") == Some(1.0) && names.iter().zip(expected).all(agrees))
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

    /// A built-in search and a user's optimiser at a point, if what they found cannot be set side by side.
    ///
    /// An optimiser evaluates all known tasks exactly. A built-in search plans the tasks that are ready together, in a
    /// model that is exact only in simple cases. They have solved one problem if every run bears its search out.
    pub fn unlike_searches(&self, point: &Point) -> Option<[usize; 2]> {
        let searching =
            || point.cells.clone().filter(|&cell| self.figures(cell).flatten().any(|it| it.convergence.is_some()));
        let [ours, theirs] =
            [false, true].map(|is| searching().find(|&cell| self.study.cells[cell].spec.is_external() == is));
        let pair = [ours?, theirs?];
        searching().flat_map(|cell| self.runs(cell)).any(|run| is_borne_out(run) == Some(false)).then_some(pair)
    }

    /// Gives each run with a front its hypervolume. The fronts of a trial that have the same objectives are scaled
    /// together, so that their volumes compare. Fronts of unlike searches get none.
    pub(super) fn measure_fronts(&mut self) {
        let (seeds, mut volumes) = (self.study.seeds.len(), Vec::new());
        let points = self.study.points.iter().filter(|point| self.unlike_searches(point).is_none());
        for (point, nth) in points.flat_map(|point| (0..seeds).map(move |nth| (point, nth))) {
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
