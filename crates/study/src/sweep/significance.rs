//! Whether policies differ, by tests on ranks: over the seeds at each point, and over the points.

use super::extras::WALL_CLOCK;
use super::{Results, Side};
use crate::Metric;
use crate::stats::{Test, friedman, holm, wilcoxon};

/// A difference counts if its corrected p-value is below this.
pub const LEVEL: f64 = 0.05;

/// Which policies are tested against which.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairs {
    /// Each against the baseline.
    Baseline,
    /// Each against every earlier one.
    All,
}

/// One policy against another.
#[derive(Clone, Debug)]
pub struct PairTest {
    /// Their positions in [`Contest::cells`].
    pub of: [usize; 2],
    /// Wilcoxon's signed ranks.
    pub test: Test,
    /// Its p-value with Holm's correction for all pairs of the contest.
    pub corrected: Option<f64>,
    /// What it means for the first of the two.
    pub side: Side,
    /// Whether neither's value changes from block to block, so that the blocks are one observation repeated.
    pub is_repeated: bool,
    /// Whether there are so few blocks that no outcome could have counted.
    pub is_too_short: bool,
}

/// The tests of one metric among some policies.
#[derive(Clone, Debug)]
pub struct Contest {
    /// The point whose seeds are the blocks. Without one, the blocks are the points, with their means.
    pub point: Option<usize>,
    /// What is compared.
    pub metric: &'static Metric,
    /// A cell of each policy.
    pub cells: Vec<usize>,
    /// Friedman's test, and each policy's mean rank, of which 1 is best.
    pub friedman: Option<(Test, Vec<f64>)>,
    /// The pairs that have two blocks in common.
    pub pairs: Vec<PairTest>,
}

impl Results {
    /// The contests of the study's metrics: at each point, and then over all if they have the same policies.
    pub fn contests(&self, pairs: Pairs) -> impl Iterator<Item = Contest> {
        let points = (0..self.study.points.len()).flat_map(move |point| self.contests_at(Some(point), pairs));
        points.chain(self.overall_contests(pairs))
    }

    /// Those over all points, if there are several and they have the same policies.
    pub fn overall_contests(&self, pairs: Pairs) -> impl Iterator<Item = Contest> {
        let study = &self.study;
        let policies = |point: usize| study.cells[study.points[point].cells.clone()].iter().map(|cell| &cell.policy);
        let are_alike = study.points.len() > 1 && (1..study.points.len()).all(|at| policies(at).eq(policies(0)));
        are_alike.then(|| self.contests_at(None, pairs)).into_iter().flatten()
    }

    fn contests_at(&self, point: Option<usize>, pairs: Pairs) -> impl Iterator<Item = Contest> {
        let metrics = self.study.metrics.iter().filter(|&&metric| *metric != WALL_CLOCK);
        metrics.map(move |metric| self.contest(point, metric, pairs)).filter(|contest| !contest.pairs.is_empty())
    }

    /// The contest of one metric over the seeds at a point or, without one, over all points.
    pub fn contest(&self, point: Option<usize>, metric: &'static Metric, pairs: Pairs) -> Contest {
        let study = &self.study;
        let points = point.map_or(&study.points[..], |at| &study.points[at..=at]);
        let cells_of = |nth: usize| points.iter().map(move |point| point.cells.start + nth);
        // By policy and then by block, turned so that less is better.
        let column = |nth: usize| -> (usize, Vec<Option<f64>>) {
            let values: Vec<_> = match point {
                Some(_) => self.runs(points[0].cells.start + nth).iter().map(|run| run.get(metric)).collect(),
                None => cells_of(nth).map(|cell| Some(self.estimate(cell, metric)?.mean)).collect(),
            };
            (nth, values.into_iter().map(|value| Some(if metric.maximise { -value? } else { value? })).collect())
        };
        let columns = (0..points[0].cells.len()).map(column).filter(|(_, values)| values.iter().any(Option::is_some));
        let (places, columns): (Vec<usize>, Vec<_>) = columns.unzip();
        let cells: Vec<usize> = places.iter().map(|nth| points[0].cells.start + nth).collect();

        let baseline = cells.iter().position(|&cell| study.cells[cell].policy == study.baseline);
        let rivals = |own: usize| match pairs {
            Pairs::Baseline => baseline.filter(|&other| other != own).map_or(0..0, |other| other..other + 1),
            Pairs::All => 0..own,
        };
        let pair = |of @ [own, other]: [usize; 2]| {
            let both: Vec<_> = columns[own].iter().zip(&columns[other]).filter_map(|(a, b)| a.zip(*b)).collect();
            let (test, is_lower) = wilcoxon(&Vec::from_iter(both.iter().map(|(a, b)| a - b)));
            let sides = cells_of(places[own]).zip(cells_of(places[other]));
            let sides: Vec<_> = sides.filter_map(|(a, b)| Some(self.difference(a, b, metric)?.side)).collect();
            let side = [Side::DropsWork, Side::FinishesMore].into_iter().find(|side| sides.contains(side));
            let side = side.or(sides.iter().all(|&side| side == Side::Same).then_some(Side::Same));
            let side = side.unwrap_or(if is_lower { Side::Better } else { Side::Worse });
            let is_repeated = both.iter().all(|pair| *pair == both[0]);
            (test.n > 1).then_some(PairTest { of, test, corrected: None, side, is_repeated, is_too_short: false })
        };
        let mut pairs: Vec<PairTest> =
            (0..cells.len()).flat_map(|own| rivals(own).map(move |other| [own, other])).filter_map(pair).collect();
        let corrected = holm(&Vec::from_iter(pairs.iter().map(|pair| pair.test.p)));
        let count = pairs.len() as f64;
        for (pair, corrected) in pairs.iter_mut().zip(corrected) {
            // The least p-value is that of differences which all have one sign.
            pair.is_too_short =
                count * 2.0 * 0.5_f64.powi(pair.test.n.min(100) as i32) >= LEVEL && pair.side != Side::Same;
            pair.corrected = corrected;
            if matches!(pair.side, Side::Better | Side::Worse) && !corrected.is_some_and(|p| p < LEVEL) {
                pair.side = Side::WithinNoise;
            }
        }
        let block = |at: usize| columns.iter().map(|column| column[at]).collect::<Option<Vec<f64>>>();
        let blocks: Vec<_> = (0..columns.first().map_or(0, Vec::len)).filter_map(block).collect();
        Contest { point, metric, friedman: friedman(&blocks).filter(|(test, _)| test.n > 1), cells, pairs }
    }
}
