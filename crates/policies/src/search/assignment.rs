//! The problem of giving each task of a batch a machine. Gene `t` is the machine of task `t`.

use rand_chacha::ChaCha8Rng;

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

impl Assignment<'_> {
    /// The first machine that holds the task, going round from `server`.
    #[inline]
    pub(super) fn nearest(&self, task: usize, server: usize) -> u32 {
        let count = self.batch.servers.len();
        let from = server.min(count - 1);
        (from..count).chain(0..from).find(|&server| self.batch.fits(task, server)).unwrap_or(from) as u32
    }

    fn any(&self, task: usize, rng: &mut ChaCha8Rng) -> u32 {
        self.nearest(task, below(self.batch.servers.len(), rng))
    }
}

impl Problem for Assignment<'_> {
    fn random(&self, rng: &mut ChaCha8Rng) -> Genes {
        (0..self.batch.tasks.len()).map(|task| self.any(task, rng)).collect()
    }

    /// Moves the task or, as often, has it trade machines with another.
    fn mutate(&self, genes: &mut [u32], task: usize, rng: &mut ChaCha8Rng) {
        let other = below(2 * genes.len(), rng);
        let fits = |task, server: u32| self.batch.fits(task, server as usize);
        match genes.get(other) {
            Some(&theirs) if fits(task, theirs) && fits(other, genes[task]) => genes.swap(task, other),
            _ => genes[task] = self.any(task, rng),
        }
    }

    fn cost(&self, genes: &[u32]) -> f64 {
        self.objective.score(&self.batch.walk(pairs(genes), 0.0))
    }

    fn effort(&self) -> usize {
        self.batch.tasks.len() + self.batch.servers.len()
    }
}
