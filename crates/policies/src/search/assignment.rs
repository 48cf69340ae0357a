//! The problem of giving each task of a batch a machine. Gene `t` is the machine of task `t`.

use rand_chacha::ChaCha8Rng;

use super::balance::Market;
use super::batch::Batch;
use super::objective::Objective;
use super::{Genes, Problem, below};

pub(super) struct Assignment<'a> {
    pub(super) batch: &'a Batch,
    pub(super) objective: Objective,
}

/// The tasks with their machines.
pub(super) fn pairs(genes: &[u32]) -> impl Iterator<Item = (usize, usize)> {
    genes.iter().map(|&server| server as usize).enumerate()
}

/// Each task in turn to the machine on which it ends first.
pub(super) fn greedy(batch: &Batch) -> Genes {
    let mut loads = vec![0.0; batch.servers.len()];
    let place = |task| {
        let end = |server: usize| {
            batch.servers[server].backlog + batch.time(task, server).max(loads[server] + batch.load(task, server))
        };
        let ends = (0..loads.len()).filter(|&server| batch.fits(task, server)).map(|server| (end(server), server));
        let server = ends.min_by(|a, b| a.0.total_cmp(&b.0)).map_or(0, |(_, server)| server);
        loads[server] += batch.load(task, server);
        server as u32
    };
    (0..batch.tasks.len()).map(place).collect()
}

/// The better of [`greedy`] and, where run times do not follow from speeds, the plan of the `market`.
pub(super) fn greedy_start(problem: &Assignment<'_>, plain: Genes, market: &Market<'_>) -> Genes {
    let priced = problem.batch.is_typed().then(|| market.greedy());
    priced.filter(|priced| problem.cost(priced) < problem.cost(&plain)).unwrap_or(plain)
}

/// Tasks that are each to get a machine, and what a choice for all of them is worth.
pub trait Assignments: Sync {
    /// How many tasks there are.
    fn task_count(&self) -> usize;

    /// How many machines there are.
    fn machine_count(&self) -> usize;

    /// Whether the machine can hold the task.
    fn fits(&self, task: usize, machine: usize) -> bool;

    /// What is to be minimised.
    fn value(&self, genes: &[u32]) -> f64;

    /// About how many elementary steps [`Self::value`] takes.
    fn value_effort(&self) -> usize {
        self.task_count() + self.machine_count()
    }

    /// The first machine that holds the task, going round from `machine`.
    #[inline]
    fn nearest(&self, task: usize, machine: usize) -> u32 {
        let count = self.machine_count();
        let from = machine.min(count - 1);
        (from..count).chain(0..from).find(|&machine| self.fits(task, machine)).unwrap_or(from) as u32
    }
}

impl Assignments for Assignment<'_> {
    fn task_count(&self) -> usize {
        self.batch.tasks.len()
    }

    fn machine_count(&self) -> usize {
        self.batch.servers.len()
    }

    #[inline(always)]
    fn fits(&self, task: usize, machine: usize) -> bool {
        self.batch.fits(task, machine)
    }

    fn value(&self, genes: &[u32]) -> f64 {
        self.objective.score(&self.batch.walk(pairs(genes), 0.0))
    }
}

impl<A: Assignments> Problem for A {
    fn random(&self, rng: &mut ChaCha8Rng) -> Genes {
        (0..self.task_count()).map(|task| self.nearest(task, below(self.machine_count(), rng))).collect()
    }

    /// Moves the task or, as often, has it trade machines with another.
    fn mutate(&self, genes: &mut [u32], task: usize, rng: &mut ChaCha8Rng) {
        let other = below(2 * genes.len(), rng);
        let fits = |task, machine: u32| self.fits(task, machine as usize);
        match genes.get(other) {
            Some(&theirs) if fits(task, theirs) && fits(other, genes[task]) => genes.swap(task, other),
            _ => genes[task] = self.nearest(task, below(self.machine_count(), rng)),
        }
    }

    fn cost(&self, genes: &[u32]) -> f64 {
        self.value(genes)
    }

    fn effort(&self) -> usize {
        self.value_effort()
    }
}
