//! Studies: a grid of runs from one file, and what they show.
//!
//! A *point* is a workload on a cluster with replay options. A *cell* is a policy at a point, and is run once for each
//! seed. An *axis* is something in which cells may differ, and a cell's *settings* are its values on the axes.

mod axes;
mod claim;
mod extras;
mod file;
mod inputs;
mod journal;
mod output;
mod policies;
mod replay;
mod run;
mod searches;
mod significance;
mod summary;
mod tables;
mod verdict;

use std::ops::Range;

use loadloom_formats::Error;
use loadloom_policies::PolicySpec;
use loadloom_sim::Options;

pub use axes::{Settings, axis_label};
pub use claim::{Claim, Expect};
pub use inputs::InputHash;
pub use journal::Journal;
pub use run::{Figures, RunResult};
pub use searches::{Convergence, Points};
pub use significance::{Contest, LEVEL, PairTest, Pairs};
pub use summary::{Difference, Results, Side, Spread};
pub use verdict::{Check, Finding, Verdict};

use crate::{Metric, Scenario};

/// A study file, read and checked. Its runs are numbered cell by cell, and within a cell seed by seed.
#[derive(Debug)]
pub struct Study {
    /// What it is called.
    pub title: String,
    /// The metrics to show, of which the first decides which policy is best. Files get all metrics.
    pub metrics: Vec<&'static Metric>,
    /// The seeds.
    pub seeds: Vec<u64>,
    /// The policy that the others are compared with.
    pub baseline: String,
    /// The axes, in order of first appearance, but for `policy`.
    pub axes: Vec<String>,
    /// The points.
    pub points: Vec<Point>,
    /// The cells, point by point.
    pub cells: Vec<Cell>,
    /// What the study is to confirm or refute.
    pub claims: Vec<Claim>,
    /// The study file, and the files that it names.
    pub inputs: Vec<InputHash>,
    /// What the readers of those files have to say.
    pub warnings: Vec<String>,
}

/// A workload on a cluster, with replay options.
#[derive(Debug)]
pub struct Point {
    /// Its values on the axes.
    pub settings: Settings,
    /// Its cells.
    pub cells: Range<usize>,
    workload: inputs::Tasks,
    cluster: inputs::Machines,
    options: Options,
}

/// A policy at a point.
#[derive(Debug)]
pub struct Cell {
    /// The point's number.
    pub point: usize,
    /// The policy's name in results, with the parameters that vary.
    pub policy: String,
    /// The policy's name without the parameters that vary.
    pub family: String,
    /// The point's settings, and those parameters.
    pub settings: Settings,
    spec: PolicySpec,
}

impl Point {
    /// What every policy at this point is given for `seed`.
    fn scenario(&self, seed: u64) -> Result<Scenario, Error> {
        let (file, options) = (self.workload.build(seed)?, Options { seed, ..self.options.clone() });
        let cluster = self.cluster.build(&file, seed)?;
        file.check_replay(&cluster)?;
        Ok(Scenario { workload: file.workload.clone(), cluster, options, skipped: file.notes.skipped_count() })
    }
}

impl Study {
    /// How many runs there are.
    pub fn run_count(&self) -> usize {
        self.cells.len() * self.seeds.len()
    }

    /// The axes on which points differ.
    pub fn varying_axes(&self) -> Vec<&str> {
        let varies = |axis: &&str| {
            let mut values = self.points.iter().map(|point| point.settings.get(axis));
            values.next().is_some_and(|first| values.any(|value| value != first))
        };
        self.axes.iter().map(String::as_str).filter(varies).collect()
    }

    /// The cell of the baseline at the point of `cell`, unless that is `cell` itself.
    pub(crate) fn baseline_of(&self, cell: usize) -> Option<usize> {
        let mut cells = self.points[self.cells[cell].point].cells.clone();
        cells.find(|&other| self.cells[other].policy == self.baseline).filter(|&other| other != cell)
    }
}
