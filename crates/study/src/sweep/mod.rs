//! Studies: a grid of runs from one file, and what they show.
//!
//! A *point* is a workload on a cluster with replay options. A *cell* is a policy at a point, and is run once for each
//! seed. An *axis* is something in which cells may differ, and a cell's *settings* are its values on the axes.

mod axes;
mod claim;
mod extras;
mod figure;
mod file;
mod inputs;
mod journal;
mod output;
mod policies;
mod replay;
mod run;
mod searches;
mod selector;
mod significance;
mod summary;
mod tables;
mod trace;
mod upsets;
mod verdict;

use std::ops::Range;

use loadloom_formats::{Error, Problem};
use loadloom_policies::PolicySpec;
use loadloom_sim::Options;

pub use axes::{Settings, axis_label};
pub use claim::{Claim, Expect};
pub use figure::{Content, Figure};
pub use inputs::InputHash;
pub use journal::Journal;
pub use run::{Figures, RunResult};
pub use searches::{Convergence, Points};
pub use significance::{Contest, LEVEL, PairTest, Pairs};
pub use summary::{Difference, Results, Side, Spread};
pub use trace::Trace;
pub use upsets::Upset;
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
    /// The policy that it makes the case for.
    pub proposed: Option<String>,
    /// What its report opens with.
    pub figures: Vec<Figure>,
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
    /// Whether each seed takes its own part of the workload.
    is_split: bool,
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
    /// The policy with its parameters.
    pub spec: PolicySpec,
}

impl Point {
    /// What every policy at this point is given for the `nth` of the `seeds`.
    fn scenario(&self, seeds: &[u64], nth: usize) -> Result<Scenario, Error> {
        let (file, options) = (self.workload.build(seeds[nth])?, Options { seed: seeds[nth], ..self.options.clone() });
        let cluster = self.cluster.build(&file, seeds[nth])?;
        file.check_replay(&cluster)?;
        let scenario = Scenario::new(file.workload.clone(), cluster, options, file.notes.skipped_count());
        if !self.is_split {
            return Ok(scenario);
        }
        let (whole, parts) = (&file.workload, seeds.len());
        let fail =
            |cause: &str| Problem::new(format!("it cannot be split: {cause}"), "remove `split`").at(&file.name, None);
        if whole.count() < parts || whole.edge_count() > 0 {
            return Err(fail(if whole.count() < parts {
                "it has fewer tasks than there are seeds"
            } else {
                "its tasks depend on each other"
            }));
        }
        let places = nth * whole.count() / parts..(nth + 1) * whole.count() / parts;
        scenario.part(places).map_err(|problem| problem.at(&file.name, None))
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
