//! Heuristic search, written once over [`Problem`], and the model of a batch of tasks that the problems share.
//!
//! Budgets count evaluations. Work is cut into pieces that do not depend on the number of threads, and each piece has
//! its own random numbers, so neither does a result.

pub(crate) mod anneal;
mod assignment;
mod balance;
pub(crate) mod batch;
pub(crate) mod direct;
mod found;
pub(crate) mod genetic;
pub(crate) mod nsga2;
pub(crate) mod objective;
pub(crate) mod outbox;
mod solve;
mod swarm;

use rand::Rng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

pub use assignment::Assignments;
pub use found::{Found, SearchStats, curve_marks};
pub use solve::Solver;

use crate::{Kind, Param};

/// Below this many elementary steps, handing work to other threads costs more than it saves.
const PARALLEL_EFFORT: usize = 50_000;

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
