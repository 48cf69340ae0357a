//! What searches have found, and what a policy tells of that.

use loadloom_core::{Findings, FindingsTable};

use super::Genes;
use crate::pareto::Front;

/// A convergence curve is reported at this many even steps, and at as many that grow by a factor.
const CURVE_STEPS: u64 = 50;

/// A gain of less than this is rounding.
const ROUNDING: f64 = 1e-9;

/// The numbers of evaluations, out of `total`, at which a reported convergence curve is exact. They ascend.
pub fn curve_marks(total: u64) -> Vec<u64> {
    let even = (1..=CURVE_STEPS).map(|step| (total * step).div_ceil(CURVE_STEPS));
    let growing = (0..CURVE_STEPS).map(|step| libm::pow(total as f64, step as f64 / CURVE_STEPS as f64) as u64);
    let mut marks: Vec<u64> = even.chain(growing).collect();
    marks.sort_unstable();
    marks.dedup();
    marks
}

/// The best candidate of a search so far, and how it was reached.
#[derive(Clone, Debug, Default)]
pub struct Found {
    /// The candidate.
    pub genes: Genes,
    /// How many were evaluated.
    pub evaluations: u64,
    /// Each improvement: the evaluations up to it, and the cost.
    pub curve: Vec<(u64, f64)>,
}

impl Found {
    /// Infinite before the first candidate.
    #[inline]
    pub fn cost(&self) -> f64 {
        self.curve.last().map_or(f64::INFINITY, |&(_, cost)| cost)
    }

    /// Counts an evaluation, and keeps the candidate if it is the best.
    #[inline]
    pub fn offer(&mut self, genes: &[u32], cost: f64) {
        self.evaluations += 1;
        self.keep(genes, cost);
    }

    #[inline]
    pub(super) fn keep(&mut self, genes: &[u32], cost: f64) {
        if cost < self.cost() || self.curve.is_empty() {
            genes.clone_into(&mut self.genes);
            self.curve.push((self.evaluations, cost));
        }
    }

    /// This search followed by `next`. Of equal candidates, the earlier stays.
    #[must_use]
    pub fn then(mut self, next: Self) -> Self {
        let (before, best) = (self.evaluations, self.cost());
        if next.cost() < best || self.curve.is_empty() {
            self.curve.extend(next.curve.iter().filter(|point| point.1 < best).map(|&(at, cost)| (before + at, cost)));
            self.genes = next.genes;
        }
        Self { evaluations: before + next.evaluations, ..self }
    }

    /// Searches of equal length that ran side by side.
    pub(super) fn abreast(all: Vec<Self>) -> Self {
        let (width, evaluations) = (all.len() as u64, all.iter().map(|found| found.evaluations).sum::<u64>());
        let points = all.iter().flat_map(|found| &found.curve);
        let mut curve: Vec<_> = points.map(|&(at, cost)| ((at - 1) * width + 1, cost)).collect();
        curve.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        curve.dedup_by(|later, kept| later.1 >= kept.1);
        let best = all.into_iter().min_by(|a, b| a.cost().total_cmp(&b.cost()));
        Self { genes: best.unwrap_or_default().genes, evaluations, curve }
    }
}

/// What a policy's searches add up to.
#[derive(Default)]
pub struct SearchStats {
    searches: u64,
    evaluations: u64,
    /// The size of the first of the largest batches, and what is told about it.
    largest: usize,
    told: Findings,
    /// Over the searches that began from a greedy plan: the sum of its costs, and that of the best costs.
    greedy: Option<(f64, f64)>,
}

impl SearchStats {
    /// Adds a search over a batch of `tasks`. If that is the largest so far, gives its findings, to be added to.
    pub fn add(&mut self, found: &Found, tasks: usize, objective: &str) -> Option<&mut Findings> {
        self.searches += 1;
        self.evaluations += found.evaluations;
        if tasks <= self.largest {
            return None;
        }
        let by = |mark| found.curve[..found.curve.partition_point(|&(at, _)| at <= mark)].last().copied();
        let points = curve_marks(found.evaluations).into_iter().filter_map(by);
        let mut points: Vec<_> = points.chain([(found.evaluations, found.cost())]).collect();
        points.dedup();
        let rows = points.into_iter().zip(1..).map(|((at, cost), row)| (format!("{row}"), vec![at as f64, cost]));
        let columns = ["point", "evaluations", objective].map(str::to_owned).into();
        self.largest = tasks;
        self.told.tables.insert("convergence".to_owned(), FindingsTable { columns, rows: rows.collect() });
        self.told.numbers.insert("expected".to_owned(), found.cost());
        Some(&mut self.told)
    }

    /// Like [`Self::add`], for a search with several objectives, of whose front the plan at `picked` is carried out.
    pub fn add_front(&mut self, (found, front): (&Found, &Front), picked: &[f64], tasks: usize, objectives: &[&str]) {
        let Some(told) = self.add(found, tasks, objectives[0]) else { return };
        let rows = front.members().iter().zip(1..).map(|((point, _), row)| (format!("{row}"), point.clone()));
        let columns = ["plan"].iter().chain(objectives).map(|&name| name.to_owned()).collect();
        let row = front.members().iter().position(|(point, _)| point == picked).map_or(0, |at| at + 1);
        told.tables.insert("front".to_owned(), FindingsTable { columns, rows: rows.collect() });
        told.numbers.extend([("expected".to_owned(), picked[0]), ("picked".to_owned(), row as f64)]);
    }

    /// Takes note that a search began from a greedy plan of this cost.
    pub(crate) fn add_greedy_start(&mut self, cost: f64, found: &Found) {
        let (starts, ends) = self.greedy.unwrap_or_default();
        self.greedy = Some((starts + cost, ends + found.cost()));
    }

    /// The totals, and what is told of the largest search.
    pub fn findings(&self) -> Findings {
        let mut findings = self.told.clone();
        if let Some((starts, ends)) = self.greedy {
            let gain = if starts - ends > ROUNDING * starts { 1.0 - ends / starts } else { 0.0 };
            findings.numbers.insert("gain_over_greedy".to_owned(), gain);
        }
        findings.numbers.insert("searches".to_owned(), self.searches as f64);
        findings.numbers.insert("evaluations".to_owned(), self.evaluations as f64);
        findings
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(costs: &[u32]) -> Found {
        let mut found = Found::default();
        costs.iter().for_each(|&cost| found.offer(&[cost], cost.into()));
        found
    }

    #[test]
    fn joined_searches_keep_only_the_improvements() {
        let serial = found(&[9, 5, 7]).then(found(&[8, 4, 6]));
        assert_eq!((serial.genes, serial.evaluations, serial.curve), (vec![4], 6, vec![(1, 9.0), (2, 5.0), (5, 4.0)]));
        // Side by side, the second steps of both begin with the third evaluation.
        let parallel = Found::abreast(vec![found(&[9, 5, 7]), found(&[8, 6, 4])]);
        assert_eq!((parallel.genes, parallel.curve), (vec![4], vec![(1, 8.0), (3, 5.0), (5, 4.0)]));
    }
}
