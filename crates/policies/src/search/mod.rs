//! Heuristic search, written once over [`Problem`], and the model of a batch of tasks that the problems share.
//!
//! Budgets count evaluations. Work is cut into pieces that do not depend on the number of threads, and each piece has
//! its own random numbers, so neither does a result.

pub(crate) mod anneal;
mod assignment;
mod balance;
pub(crate) mod batch;
pub(crate) mod direct;
pub(crate) mod genetic;
pub(crate) mod objective;
pub(crate) mod outbox;
mod swarm;

use loadloom_core::{Findings, FindingsTable};
use rand::Rng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use crate::{Kind, Param};

/// Below this many elementary steps, handing work to other threads costs more than it saves.
const PARALLEL_EFFORT: usize = 50_000;

/// The most points of a convergence curve that are reported.
const CURVE_POINTS: usize = 100;

pub(crate) const STEPS: Param = Param {
    name: "steps",
    kind: Kind::Integer { least: 1, most: 1_000_000_000_000 },
    default: "auto",
    help: "The most candidates that one search evaluates; `auto` grows with the number of tasks",
};

/// A candidate solution.
pub(crate) type Genes = Vec<u32>;

/// Something to minimise over lists of small numbers.
pub(crate) trait Problem: Sync {
    /// A valid candidate.
    fn random(&self, rng: &mut ChaCha8Rng) -> Genes;

    /// Whether a mixture of valid candidates is valid too.
    fn is_valid(&self, _genes: &[u32]) -> bool {
        true
    }

    /// Changes the gene `at`, and keeps the candidate valid.
    fn mutate(&self, genes: &mut [u32], at: usize, rng: &mut ChaCha8Rng);

    /// Makes a small change, by which any valid candidate can be reached in the end.
    fn nudge(&self, genes: &mut [u32], rng: &mut ChaCha8Rng) {
        self.mutate(genes, below(genes.len(), rng), rng);
    }

    /// What is to be minimised.
    fn cost(&self, genes: &[u32]) -> f64;

    /// About how many elementary steps [`Self::cost`] takes.
    fn effort(&self) -> usize;
}

/// A number from 0 up to `count`, drawn alike on 32-bit and 64-bit machines.
#[inline]
pub(crate) fn below(count: usize, rng: &mut ChaCha8Rng) -> usize {
    rng.random_range(0..count as u32) as usize
}

/// Maps `items` in order, on all cores if `effort` for each makes that worth while.
pub(crate) fn map_all<T: Send, U: Send>(items: Vec<T>, effort: usize, map: impl Fn(T) -> U + Sync + Send) -> Vec<U> {
    match items.len() > 1 && items.len().saturating_mul(effort) >= PARALLEL_EFFORT {
        true => items.into_par_iter().map(map).collect(),
        false => items.into_iter().map(map).collect(),
    }
}

/// The best candidate of a search so far, and how it was reached.
#[derive(Clone, Debug, Default)]
pub(crate) struct Found {
    pub(crate) genes: Genes,
    pub(crate) evaluations: u64,
    /// Each improvement: the evaluations up to it, and the cost.
    curve: Vec<(u64, f64)>,
}

impl Found {
    /// Infinite before the first candidate.
    #[inline]
    pub(crate) fn cost(&self) -> f64 {
        self.curve.last().map_or(f64::INFINITY, |&(_, cost)| cost)
    }

    /// Counts an evaluation, and keeps the candidate if it is the best.
    #[inline]
    pub(crate) fn offer(&mut self, genes: &[u32], cost: f64) {
        self.evaluations += 1;
        self.keep(genes, cost);
    }

    #[inline]
    fn keep(&mut self, genes: &[u32], cost: f64) {
        if cost < self.cost() || self.curve.is_empty() {
            genes.clone_into(&mut self.genes);
            self.curve.push((self.evaluations, cost));
        }
    }

    /// This search followed by `next`. Of equal candidates, the earlier stays.
    pub(crate) fn then(mut self, next: Self) -> Self {
        let (before, best) = (self.evaluations, self.cost());
        if next.cost() < best || self.curve.is_empty() {
            self.curve.extend(next.curve.iter().filter(|point| point.1 < best).map(|&(at, cost)| (before + at, cost)));
            self.genes = next.genes;
        }
        Self { evaluations: before + next.evaluations, ..self }
    }

    /// Searches of equal length that ran side by side.
    fn abreast(all: Vec<Self>) -> Self {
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
pub(crate) struct SearchStats {
    searches: u64,
    evaluations: u64,
    /// The size of the first of the largest batches, and what is told about it.
    largest: usize,
    told: Findings,
}

impl SearchStats {
    /// Adds a search over a batch of `tasks`. If that is the largest so far, gives its findings, to be added to.
    pub(crate) fn add(&mut self, found: &Found, tasks: usize, objective: &str) -> Option<&mut Findings> {
        self.searches += 1;
        self.evaluations += found.evaluations;
        if tasks <= self.largest {
            return None;
        }
        let points = found.curve.iter().copied().step_by(found.curve.len().div_ceil(CURVE_POINTS).max(1));
        let last = found.curve.last().copied().into_iter().chain([(found.evaluations, found.cost())]);
        let mut points: Vec<_> = points.chain(last).collect();
        points.dedup();
        let rows = points.into_iter().zip(1..).map(|((at, cost), row)| (format!("{row}"), vec![at as f64, cost]));
        let columns = ["point", "evaluations", objective].map(str::to_owned).into();
        self.largest = tasks;
        self.told.tables.insert("convergence".to_owned(), FindingsTable { columns, rows: rows.collect() });
        self.told.numbers.insert("expected".to_owned(), found.cost());
        Some(&mut self.told)
    }

    pub(crate) fn findings(&self) -> Findings {
        let mut findings = self.told.clone();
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
