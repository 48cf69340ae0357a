//! The problem of connecting servers to sub-schedulers for one batch.
//!
//! Under round robin, a node gets every `stride`-th task from some `offset` on, and its child `j` of `k` gets every
//! `stride × k`-th from `offset + stride × j`. With the work summed once for each stride, a pattern is evaluated in time
//! proportional to the servers, however many tasks there are.

use std::sync::OnceLock;

use loadloom_core::Resource;
use rand_chacha::ChaCha8Rng;

use super::levels::Levels;
use super::shape::Shape;
use super::tree::Tree;
use crate::search::batch::Batch;
use crate::search::objective::{Figures, Objective};
use crate::search::{Genes, Problem, below};

/// Sums are kept for strides below this, which bounds their memory. Longer strides pass over few tasks.
const KEPT_STRIDES: usize = 8192;

/// Some tasks: their work times their cores, and the work of the longest.
#[derive(Clone, Copy, Default)]
struct Pile {
    area: f64,
    longest: f64,
}

impl Pile {
    fn plus(self, other: &Self) -> Self {
        Self { area: self.area + other.area, longest: self.longest.max(other.longest) }
    }
}

/// The tasks of a batch, summed by stride.
pub(super) struct Strides {
    tasks: Vec<Pile>,
    /// By stride, then by offset.
    sums: Vec<OnceLock<Vec<Pile>>>,
}

impl Strides {
    /// `None` if the sums do not tell how good a pattern is.
    pub(super) fn new(batch: &Batch, levels: &Levels, objective: &Objective) -> Option<Self> {
        (levels.are_round_robin() && batch.is_uniform && !batch.is_typed() && !objective.is_per_task()).then(|| {
            let tasks = batch.tasks.iter();
            let tasks =
                tasks.map(|task| Pile { area: task.work * task.demand.get(Resource::Cores), longest: task.work });
            Self { tasks: tasks.collect(), sums: vec![OnceLock::new(); KEPT_STRIDES.min(batch.tasks.len())] }
        })
    }

    fn sum(&self, offset: usize, stride: usize) -> Pile {
        self.tasks[offset..].iter().step_by(stride).fold(Pile::default(), Pile::plus)
    }

    /// `None` if there is no such task.
    #[inline]
    fn pile(&self, offset: usize, stride: usize) -> Option<Pile> {
        (offset < self.tasks.len()).then(|| match self.sums.get(stride) {
            Some(sums) => sums.get_or_init(|| (0..stride).map(|offset| self.sum(offset, stride)).collect())[offset],
            None => self.sum(offset, stride),
        })
    }
}

/// The tasks that reach a node, and its children: how many there are, and how many have been visited.
#[derive(Clone, Copy)]
pub(super) struct Flow {
    offset: usize,
    pub(super) stride: usize,
    children: usize,
    visited: usize,
}

impl Flow {
    fn new(offset: usize, stride: usize) -> Self {
        Self { offset, stride, children: 0, visited: 0 }
    }

    /// The flows to the nodes whose parents among `flows` are `genes`.
    #[inline]
    fn split<'a>(flows: &'a mut [Self], genes: &'a [u32]) -> impl Iterator<Item = Self> + 'a {
        genes.iter().for_each(|&parent| flows[parent as usize].children += 1);
        genes.iter().map(|&parent| {
            let parent = &mut flows[parent as usize];
            parent.visited += 1;
            Self::new(parent.offset + parent.stride * (parent.visited - 1), parent.stride * parent.children)
        })
    }

    /// The flows to the lowest sub-schedulers.
    #[inline]
    pub(super) fn lowest(shape: &Shape, genes: &[u32]) -> Vec<Self> {
        let top = (0..shape.groups()).map(|group| Self::new(group, shape.groups())).collect();
        let upper = shape.parts().rev().take(shape.layers() - 1);
        upper.fold(top, |mut flows: Vec<Self>, part| Self::split(&mut flows, &genes[part.genes]).collect())
    }
}

pub(super) struct Wiring<'a> {
    pub(super) batch: &'a Batch,
    /// The machines that are up, which are the pattern's servers.
    pub(super) members: &'a [usize],
    pub(super) shape: &'a Shape,
    pub(super) levels: &'a Levels,
    pub(super) strides: Option<&'a Strides>,
    pub(super) objective: Objective,
    /// The seconds that a task takes down the tree.
    pub(super) delay: f64,
    /// For the policies at the levels.
    pub(super) seed: u64,
}

impl Wiring<'_> {
    /// The figures, by sending each task down the tree.
    pub(super) fn walk(&self, genes: &[u32]) -> Figures {
        let mut tree = Tree::new(self.shape, genes, self.members, 0);
        self.batch.walk(self.levels.route(&mut tree, self.batch, self.seed).into_iter(), self.delay)
    }

    /// All but the figures of single tasks, from the sums.
    fn add_up(&self, strides: &Strides, genes: &[u32]) -> Figures {
        let (mut flows, mut figures) = (Flow::lowest(self.shape, genes), Figures::default());
        let weights = &self.objective.0;
        let needs_loads = weights.energy > 0.0 || weights.cost > 0.0 || weights.imbalance > 0.0;
        let mut loads = vec![0.0; if needs_loads { self.batch.servers.len() } else { 0 }];
        for (flow, &machine) in Flow::split(&mut flows, &genes[..self.members.len()]).zip(self.members) {
            let Some(pile) = strides.pile(flow.offset, flow.stride) else { continue };
            let server = &self.batch.servers[machine];
            let load = pile.area / server.rate();
            let busy = if self.batch.is_serial { load } else { load.max(pile.longest / server.speed) };
            figures.makespan = figures.makespan.max(server.backlog.max(self.delay) + busy);
            if needs_loads {
                loads[machine] = load;
            }
        }
        if needs_loads {
            self.batch.add_running_costs(&mut figures, &loads);
        }
        figures
    }
}

impl Problem for Wiring<'_> {
    fn random(&self, rng: &mut ChaCha8Rng) -> Genes {
        self.shape.random(rng)
    }

    fn is_valid(&self, genes: &[u32]) -> bool {
        self.shape.is_valid(genes)
    }

    /// Two nodes of one layer trade parents.
    fn mutate(&self, genes: &mut [u32], at: usize, rng: &mut ChaCha8Rng) {
        let layer = self.shape.part_of(at).genes;
        genes.swap(at, layer.start + below(layer.len(), rng));
    }

    /// Trades alone would never change the size of a group, so half the time a node moves, if it leaves a sibling.
    fn nudge(&self, genes: &mut [u32], rng: &mut ChaCha8Rng) {
        let at = below(genes.len(), rng);
        let part = self.shape.part_of(at);
        let parent = below(2 * part.parents, rng);
        if parent < part.parents && genes[part.genes].iter().filter(|&&gene| gene == genes[at]).nth(1).is_some() {
            genes[at] = parent as u32;
        } else {
            self.mutate(genes, at, rng);
        }
    }

    fn cost(&self, genes: &[u32]) -> f64 {
        self.objective.score(&self.strides.map_or_else(|| self.walk(genes), |strides| self.add_up(strides, genes)))
    }

    fn effort(&self) -> usize {
        let (tasks, servers) = (self.batch.tasks.len(), self.members.len());
        if self.strides.is_some() && 2 * servers < KEPT_STRIDES { servers } else { self.levels.effort(tasks, servers) }
    }
}
