//! Means over the seeds, and differences between cells.

use serde::{Serialize, Serializer};

use super::{Figures, RunResult, Study};
use crate::Metric;
use crate::stats::Estimate;

/// Means this close, relative to their size, differ only by rounding.
pub(super) const ROUNDING: f64 = 1e-9;

/// A study with its runs done.
#[derive(Debug)]
pub struct Results {
    /// The study.
    pub study: Study,
    /// By run number.
    pub(super) records: Vec<RunResult>,
}

/// How one cell stands to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Its mean is better, and no interval says that this may be noise.
    Better,
    /// Its mean is worse, likewise.
    Worse,
    /// The interval of the difference includes zero.
    WithinNoise,
    /// The two agree on every seed.
    Same,
    /// It finished fewer of the tasks, so its mean says nothing in its favour.
    DropsWork,
    /// It finished more of the tasks, so its mean says nothing against it.
    FinishesMore,
}

impl Side {
    /// In words.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Better => "better",
            Self::Worse => "worse",
            Self::WithinNoise => "within noise",
            Self::Same => "same",
            Self::DropsWork => "drops work",
            Self::FinishesMore => "finishes more",
        }
    }
}

impl Serialize for Side {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// One cell minus another, seed by seed.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Difference {
    /// The mean of the differences, over the seeds for which both have a value.
    #[serde(flatten)]
    pub estimate: Estimate,
    /// That as a fraction of the other cell's mean.
    pub relative: Option<f64>,
    /// What it means.
    #[serde(rename = "verdict")]
    pub side: Side,
}

/// How a cell's values lie over the seeds.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Spread {
    /// The least or, where more is better, the greatest.
    pub best: f64,
    /// The other end.
    pub worst: f64,
    /// The standard deviation of the sample. One value has none.
    pub deviation: Option<f64>,
}

pub(super) fn relative(difference: f64, reference: f64) -> Option<f64> {
    if difference == 0.0 { Some(0.0) } else { (reference != 0.0).then(|| difference / reference.abs()) }
}

impl Results {
    /// A cell's runs, seed by seed.
    pub fn runs(&self, cell: usize) -> &[RunResult] {
        &self.records[cell * self.study.seeds.len()..][..self.study.seeds.len()]
    }

    pub(super) fn figures(&self, cell: usize) -> impl Iterator<Item = Option<&Figures>> {
        self.runs(cell).iter().map(|record| record.result.as_ref().ok())
    }

    /// How many runs had tasks that were given their true run time as their estimate.
    pub fn runs_with_assumed_estimates(&self) -> usize {
        self.records.iter().filter(|record| record.result.as_ref().is_ok_and(|run| run.assumed_estimates > 0)).count()
    }

    /// How many of a cell's runs could not be completed.
    pub fn failed_runs(&self, cell: usize) -> usize {
        self.figures(cell).filter(Option::is_none).count()
    }

    /// The runs that could not be completed: the cell, the seed and what went wrong.
    pub fn failures(&self) -> impl Iterator<Item = (usize, u64, &str)> {
        let seeds = &self.study.seeds;
        self.records.iter().enumerate().filter_map(|(number, record)| {
            Some((number / seeds.len(), seeds[number % seeds.len()], record.result.as_ref().err()?.as_str()))
        })
    }

    /// The mean fraction of tasks that did not finish, over a cell's completed runs.
    pub fn unfinished(&self, cell: usize) -> f64 {
        Estimate::of(self.figures(cell).flatten().map(Figures::unfinished)).map_or(1.0, |share| share.mean)
    }

    /// A cell's mean of `metric`, over the runs that have a value.
    pub fn estimate(&self, cell: usize, metric: &Metric) -> Option<Estimate> {
        Estimate::of(self.runs(cell).iter().filter_map(|run| run.get(metric)))
    }

    /// How a cell's values of `metric` lie.
    pub fn spread(&self, cell: usize, metric: &Metric) -> Option<Spread> {
        let values = || self.runs(cell).iter().filter_map(|run| run.get(metric));
        let Estimate { n, mean, .. } = Estimate::of(values())?;
        let (least, most) = (values().reduce(f64::min)?, values().reduce(f64::max)?);
        let squares: f64 = values().map(|value| (value - mean) * (value - mean)).sum();
        let (best, worst) = if metric.maximise { (most, least) } else { (least, most) };
        Some(Spread { best, worst, deviation: (n > 1).then(|| (squares / (n - 1) as f64).sqrt()) })
    }

    /// `cell` minus `other`.
    pub fn difference(&self, cell: usize, other: usize, metric: &Metric) -> Option<Difference> {
        let runs = || self.figures(cell).zip(self.figures(other)).filter_map(|(own, theirs)| own.zip(theirs));
        let records = || self.runs(cell).iter().zip(self.runs(other));
        let pairs = || records().filter_map(|(own, theirs)| own.get(metric).zip(theirs.get(metric)));
        let estimate = Estimate::of(pairs().map(|(own, theirs)| own - theirs))?;
        let reference = Estimate::of(pairs().map(|(_, theirs)| theirs))?.mean;
        let dropped: f64 = runs().map(|(own, theirs)| own.unfinished() - theirs.unfinished()).sum();
        let side = if dropped != 0.0 {
            if dropped > 0.0 { Side::DropsWork } else { Side::FinishesMore }
        } else if pairs().all(|(own, theirs)| (own - theirs).abs() <= ROUNDING * theirs.abs()) {
            Side::Same
        } else if estimate.covers(0.0) {
            Side::WithinNoise
        } else if (estimate.mean > 0.0) == metric.maximise {
            Side::Better
        } else {
            Side::Worse
        };
        Some(Difference { estimate, relative: relative(estimate.mean, reference), side })
    }

    /// `cell` minus the baseline at its point.
    pub fn over_baseline(&self, cell: usize, metric: &Metric) -> Option<Difference> {
        self.difference(cell, self.study.baseline_of(cell)?, metric)
    }

    /// The cells of a point that have a value of the study's first metric, best first. Failed runs and unfinished tasks
    /// count before the metric.
    pub fn ranking(&self, point: usize) -> Vec<usize> {
        let metric = self.study.metrics[0];
        let scored = self.study.points[point].cells.clone().filter_map(|cell| {
            let mean = self.estimate(cell, metric)?.mean;
            Some((self.failed_runs(cell), self.unfinished(cell), if metric.maximise { -mean } else { mean }, cell))
        });
        let mut scored: Vec<_> = scored.collect();
        scored.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)).then(a.2.total_cmp(&b.2)));
        scored.into_iter().map(|(.., cell)| cell).collect()
    }
}
