//! A scheduler over sub-schedulers over servers, whose connections are found by search.
//!
//! Lane, Helian, Bodla, Zheng and Moggridge: *Dynamic Hierarchical Structure Optimisation for Cloud Computing Job
//! Scheduling*, EvoApplications 2022. Where we depart from the paper, or fill a gap:
//! - Time is continuous.
//! - Its equation 1 counts patterns several times. They are the surjections: 150 for 3 sub-schedulers and 5 servers.
//! - Annealing accepts with exp(−ΔE/T), since the printed sign accepts everything, and returns the best pattern seen.
//! - Crossover is that of its figures, where the text differs. Mutation swaps genes. The best pattern lives on.
//! - A search counts the servers' backlog, and begins from the pattern in use.
//! - Tasks that arrive together are a job. One with fewer tasks than servers does not go round the tree once, so it is
//!   no reason to rewire.
//! - `search=sorted`, more layers, other policies at the levels, latency and other objectives are its future work.

mod brute;
mod levels;
mod settings;
mod shape;
mod sorted;
mod tree;
mod wiring;

use loadloom_core::{Findings, MachineId, Stream, TaskId, View, seeded};
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use crate::Entry;
use crate::search::anneal::{Cooling, Plain};
use crate::search::batch::Batch;
use crate::search::direct::is_batch;
use crate::search::outbox::{Backlogs, HOLDS_BACK, Outbox, Plan, Planner};
use crate::search::{Found, Genes, Problem, SearchStats};
use settings::{Method, Settings};
use shape::Shape;
use tree::Tree;
use wiring::{Strides, Wiring};

/// The elementary steps that a search may take by default, for each shape.
const EFFORT: usize = 30_000_000;

/// The length of the hill climb after sorting.
const CLIMB_STEPS: u64 = 3000;

/// The most tasks for which a comparison runs this policy unasked.
const COMPARED_TASKS: usize = 100_000;

pub(crate) const ENTRY: Entry = Entry {
    params: settings::PARAMS,
    relevant_on: crate::registry::is_fixed,
    relevant: |workload| is_batch(workload) && workload.count() <= COMPARED_TASKS,
    check: settings::check,
    holds_back: HOLDS_BACK,
    ..Entry::new("hierarchy", "Tasks go down a tree of sub-schedulers, which a search rewires", |spec, seed| {
        let (settings, rng, stats) = (Settings::of(spec), seeded(seed, Stream::Policy), SearchStats::default());
        spec.boxed(Outbox::new(Hierarchy { settings, rng, wired: None, unsettled: true, stats }))
    })
};

/// The connections in use.
struct Wired {
    members: Vec<usize>,
    shape: Shape,
    genes: Genes,
    tree: Tree,
}

struct Hierarchy {
    settings: Settings,
    rng: ChaCha8Rng,
    wired: Option<Wired>,
    /// Whether tasks have arrived, or machines have joined or left, since the last search.
    unsettled: bool,
    stats: SearchStats,
}

fn search(settings: &Settings, wiring: &Wiring<'_>, start: Option<Genes>, rng: &mut ChaCha8Rng) -> Found {
    let tasks = wiring.batch.tasks.len() as u64;
    let affordable = ((EFFORT / wiring.effort()) as u64).min(4 * tasks * tasks).max(1);
    let limit = if wiring.shape.widths[1] == 1 { 1 } else { settings.steps.unwrap_or(affordable) };
    match &settings.method {
        Method::Genetic { genetic, generations } => {
            let population = genetic.population as u64;
            genetic.run(wiring, start, limit.min(population + generations * (population - 1)), rng)
        }
        &Method::Anneal { temperature, cooling, leaps } => {
            let steps = 1 + (libm::log(temperature) / -libm::log1p(-cooling)).ceil() as u64;
            let walk = Plain::new(wiring, start.unwrap_or_else(|| wiring.random(rng)), leaps);
            Cooling { hot: temperature, cold: 1.0, steps: limit.min(steps) }.run(walk, rng)
        }
        Method::Sorted => {
            let steps = if settings.steps.is_some() { limit } else { limit.min(CLIMB_STEPS) };
            Cooling { hot: 0.0, cold: 0.0, steps }.run(Plain::new(wiring, sorted::pattern(wiring), false), rng)
        }
        Method::Brute => brute::run(wiring),
        Method::Fixed(_, genes) => {
            let mut found = Found::default();
            found.offer(genes, wiring.cost(genes));
            found
        }
    }
}

impl Hierarchy {
    /// Searches each shape that is allowed, and gives the best connections.
    fn rewire(&mut self, batch: &Batch, seed: u64) -> (Wired, Found) {
        let (settings, machines) = (&self.settings, batch.servers.len());
        let up: Vec<usize> = (0..machines).filter(|&machine| batch.servers[machine].is_up()).collect();
        let (shapes, members, whole) = match &settings.method {
            Method::Fixed(shape, _) => (vec![shape.clone()], (0..machines).collect(), up.len() == machines),
            _ => (settings.shapes(up.len()), up, true),
        };
        let (levels, flat) = (&settings.levels, Shape { widths: vec![members.len(), 1] });
        let strides = Strides::new(batch, levels, &settings.objective).filter(|_| whole);
        let (strides, objective, members_ref) = (strides.as_ref(), settings.objective, &members[..]);
        let plain = Wiring { batch, members: members_ref, shape: &flat, levels, strides, objective, delay: 0.0, seed };
        let objective = objective.relative_to(|| plain.walk(&vec![0; members.len()]));

        let (mut all, mut best) = (Found::default(), &shapes[0]);
        for shape in &shapes {
            let wiring = Wiring { shape, objective, delay: settings.delay(shape.layers()), ..plain };
            let in_use = self.wired.as_ref().filter(|wired| wired.shape == *shape && wired.members == members);
            let found = search(settings, &wiring, in_use.map(|wired| wired.genes.clone()), &mut self.rng);
            if found.cost() < all.cost() {
                best = shape;
            }
            all = all.then(found);
        }
        let tree = Tree::new(best, &all.genes, &members, machines);
        (Wired { members, shape: best.clone(), genes: all.genes.clone(), tree }, all)
    }

    /// Each task's position with its machine, and the layers that they pass.
    fn route(&mut self, tasks: &[TaskId], backlogs: &Backlogs, view: &View<'_>) -> (Vec<(usize, usize)>, usize) {
        let worth_it = |wired: &Wired| self.settings.rewires && self.unsettled && tasks.len() >= wired.members.len();
        let (rewires, seed) = (self.wired.as_ref().is_none_or(worth_it), self.rng.random());
        if let Some(Wired { tree, .. }) = self.wired.as_mut().filter(|_| !rewires) {
            // Round robin needs no look at all the machines, which keeps single arrivals cheap.
            let plan = if self.settings.levels.are_round_robin() {
                let holds = |machine, task| view.machine(MachineId::from_index(machine)).can_hold(task);
                let dealt = |(at, &task)| Some((at, tree.deal(0, &|machine| holds(machine, task))?));
                tasks.iter().enumerate().filter_map(dealt).collect()
            } else {
                self.settings.levels.route(tree, &Batch::new(tasks, backlogs, view), seed)
            };
            return (plan, tree.layers);
        }
        let batch = Batch::new(tasks, backlogs, view);
        let (mut wired, found) = self.rewire(&batch, seed);
        let (plan, layers) = (self.settings.levels.route(&mut wired.tree, &batch, seed), wired.tree.layers);
        if let Some(findings) = self.stats.add(&found, tasks.len(), self.settings.objective.name()) {
            findings.tables.insert("tree".to_owned(), wired.tree.table(&plan, view));
            findings.numbers.insert("groups".to_owned(), wired.shape.groups() as f64);
            findings.numbers.insert("layers".to_owned(), layers as f64);
        }
        (self.wired, self.unsettled) = (Some(wired), false);
        (plan, layers)
    }
}

impl Planner for Hierarchy {
    fn unsettle(&mut self) {
        self.unsettled = true;
    }

    fn plan(&mut self, tasks: Vec<TaskId>, backlogs: &Backlogs, view: &View<'_>) -> Plan {
        let (plan, layers) = self.route(&tasks, backlogs, view);
        let sends = plan.into_iter().map(|(task, machine)| (tasks[task], MachineId::from_index(machine)));
        Plan { sends: sends.collect(), delay: self.settings.delay(layers) }
    }

    fn findings(&self) -> Findings {
        self.stats.findings()
    }
}
