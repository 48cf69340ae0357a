//! The genetic algorithm of Lane et al. (2022): tournaments, a segment of one parent copied into the other, and
//! mutation gene by gene. The best candidate always lives on.

use std::ops::RangeInclusive;

use rand::Rng;
use rand_chacha::ChaCha8Rng;

use super::{Found, Genes, Problem, below, map_all};
use crate::{Kind, Param, PolicySpec};

/// After this many invalid children in a row, a parent is taken as it is.
const CROSSOVER_TRIES: usize = 50;

pub(crate) const POPULATION: Param = Param {
    name: "population",
    kind: Kind::Integer { least: 2, most: 10_000 },
    default: "50",
    help: "How many candidates there are at a time",
};

pub(crate) const TOURNAMENT: Param = Param {
    name: "tournament",
    kind: Kind::Integer { least: 1, most: 10_000 },
    default: "5",
    help: "A parent is the best of this many candidates",
};

pub(crate) const MUTATION: Param = Param {
    name: "mutation",
    kind: Kind::Number { least: 0.0, most: 1.0 },
    default: "0.015",
    help: "The chance that a gene mutates; `auto` is one gene in each child",
};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Genetic {
    pub(crate) population: usize,
    tournament: usize,
    /// NaN for one gene in each child, on average.
    mutation: f64,
}

/// `second`, with the genes of `first` in `segment`.
pub(crate) fn crossover(first: &[u32], second: &[u32], segment: RangeInclusive<usize>) -> Genes {
    let mut child = second.to_vec();
    child[segment.clone()].copy_from_slice(&first[segment]);
    child
}

impl Genetic {
    pub(crate) fn of(spec: &PolicySpec) -> Self {
        let count = |param| spec.number(param) as usize;
        Self { population: count(&POPULATION), tournament: count(&TOURNAMENT), mutation: spec.number(&MUTATION) }
    }

    /// Evaluates `steps` candidates, of which `start` is the first.
    pub(crate) fn run(&self, problem: &impl Problem, start: Option<Genes>, steps: u64, rng: &mut ChaCha8Rng) -> Found {
        let first = start.into_iter().chain(std::iter::repeat_with(|| problem.random(rng)));
        let mut children: Vec<Genes> = first.take(steps.min(self.population as u64) as usize).collect();
        let mut found = Found::default();
        while !children.is_empty() {
            let elite = (found.evaluations > 0).then(|| (found.cost(), found.genes.clone()));
            let mut population = map_all(children, problem.effort(), |genes| (problem.cost(&genes), genes));
            population.iter().for_each(|(cost, genes)| found.offer(genes, *cost));
            population.extend(elite);
            let wanted = (steps - found.evaluations).min(self.population as u64 - 1);
            children = (0..wanted).map(|_| self.breed(problem, &population, rng)).collect();
        }
        found
    }

    /// A child of candidates with their costs.
    pub(super) fn breed(&self, problem: &impl Problem, population: &[(f64, Genes)], rng: &mut ChaCha8Rng) -> Genes {
        let valid = (0..CROSSOVER_TRIES).find_map(|_| {
            let (first, second) = (self.select(population, rng), self.select(population, rng));
            let (a, b) = (below(first.len(), rng), below(first.len(), rng));
            Some(crossover(first, second, a.min(b)..=a.max(b))).filter(|child| problem.is_valid(child))
        });
        let mut child = valid.unwrap_or_else(|| self.select(population, rng).to_vec());
        let rate = if self.mutation.is_nan() { 1.0 / child.len() as f64 } else { self.mutation };
        // The gaps between mutations are geometric, which saves a draw for each gene.
        let gap = |rng: &mut ChaCha8Rng| (libm::log(rng.random()) / libm::log1p(-rate)).abs() as usize;
        let mut at = gap(rng);
        while at < child.len() {
            problem.mutate(&mut child, at, rng);
            at = gap(rng).saturating_add(at + 1);
        }
        child
    }

    fn select<'a>(&self, population: &'a [(f64, Genes)], rng: &mut ChaCha8Rng) -> &'a [u32] {
        let entrants = (0..self.tournament).map(|_| &population[below(population.len(), rng)]);
        &entrants.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or(&population[0]).1
    }
}
