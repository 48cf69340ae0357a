//! The policies `genetic`, `anneal` and `swarm`: a search gives each of the tasks that are ready together a machine.

use loadloom_core::index::sortable;
use loadloom_core::{Cluster, Findings, MachineId, Policy, Resource, Stream, TaskId, View, Workload, seeded};
use rand_chacha::ChaCha8Rng;

use super::anneal::{Cooling, Plain};
use super::assignment::{Assignment, greedy, greedy_start, pairs};
use super::balance::{Balance, Market};
use super::batch::Batch;
use super::genetic::{Genetic, MUTATION, POPULATION, TOURNAMENT};
use super::objective::{ELECTRICITY_PRICE, OBJECTIVE, Objective};
use super::outbox::{Backlogs, HOLDS_BACK, Outbox, Plan, Planner};
use super::{Found, Genes, Problem, STEPS, SearchStats, swarm};
use crate::{Entry, Kind, Param, PolicySpec, Unsuited};

/// The most tasks times machines.
const MAX_PAIRS: f64 = 2e9;

/// The most tasks for which a comparison runs these policies unasked.
const COMPARED_TASKS: usize = 2000;

/// The elementary steps of a default search: where run times follow from speeds, and where they do not, which is harder.
const EFFORT: (f64, f64) = (16e6, 320e6);

/// By default, annealing is split into chains once each has this many elementary steps, and into this many at most.
const CHAIN_EFFORT: u64 = 2_000_000;
const DEFAULT_CHAINS: u64 = 8;

pub(super) const START: Param = Param {
    name: "start",
    kind: Kind::Choice(&["greedy", "random"]),
    default: "greedy",
    help: "Whether the search begins with a good plan, or from chance alone",
};

const CHAINS: Param = Param {
    name: "chains",
    kind: Kind::Integer { least: 1, most: 4096 },
    default: "auto",
    help: "How many walks share the steps, each on a core; `auto` is up to 8",
};

pub(crate) const GENETIC: Entry = Entry {
    params: &[OBJECTIVE, ELECTRICITY_PRICE, STEPS, START, POPULATION, TOURNAMENT, MUTATION.defaulting_to("auto")],
    ..entry("genetic", "A genetic algorithm places the tasks that are ready together", |spec, seed| {
        Direct::boxed(spec, seed, Method::Genetic(Genetic::of(spec)))
    })
};

pub(crate) const ANNEAL: Entry = Entry {
    params: &[OBJECTIVE, ELECTRICITY_PRICE, STEPS, START, CHAINS],
    ..entry("anneal", "Simulated annealing places the tasks that are ready together", |spec, seed| {
        Direct::boxed(spec, seed, Method::Anneal { chains: spec.count(&CHAINS) })
    })
};

pub(crate) const SWARM: Entry = Entry {
    params: &[OBJECTIVE, ELECTRICITY_PRICE, STEPS, START, POPULATION],
    ..entry("swarm", "A particle swarm places the tasks that are ready together", |spec, seed| {
        Direct::boxed(spec, seed, Method::Swarm { particles: spec.number(&POPULATION) as usize })
    })
};

const fn entry(name: &'static str, summary: &'static str, build: fn(&PolicySpec, u64) -> Box<dyn Policy>) -> Entry {
    let relevant = |workload: &Workload| is_batch(workload) && workload.count() <= COMPARED_TASKS;
    Entry {
        relevant,
        relevant_on: crate::registry::is_fixed,
        check,
        holds_back: HOLDS_BACK,
        ..Entry::new(name, summary, build)
    }
}

/// Whether all tasks are ready at once.
pub(crate) fn is_batch(workload: &Workload) -> bool {
    !workload.has_arrivals() && workload.edge_count() == 0
}

fn check(spec: &PolicySpec, workload: &Workload, cluster: &Cluster) -> Result<(), Unsuited> {
    check_size(spec, workload, cluster)?;
    Objective::of(spec).check(workload, cluster)
}

pub(super) fn check_size(spec: &PolicySpec, workload: &Workload, cluster: &Cluster) -> Result<(), Unsuited> {
    let (tasks, machines) = (workload.count(), cluster.count());
    if tasks as f64 * machines as f64 > MAX_PAIRS {
        let cause = format!("{tasks} tasks on {machines} machines make more than the 2 billion pairs that it takes");
        let cause = format!("policy `{}` tries each task on each machine, and {cause}", spec.entry().name);
        return Err(Unsuited { task: None, cause, cure: "use `max-min`, or `hierarchy`".to_owned() });
    }
    Ok(())
}

/// The budget, where an evaluation takes `effort` elementary steps. It grows with the cube of the tasks, up to a cap.
pub(super) fn default_steps(batch: &Batch, effort: usize) -> u64 {
    let (tasks, cap) = (batch.tasks.len() as f64, if batch.is_typed() { EFFORT.1 } else { EFFORT.0 });
    // With one machine there is only one plan.
    let cap = if batch.servers.len() == 1 { 1.0 } else { cap };
    ((2.5 * tasks * tasks * tasks).min(cap) / effort as f64).ceil() as u64
}

#[derive(Clone, Copy)]
enum Method {
    Genetic(Genetic),
    Anneal { chains: Option<u64> },
    Swarm { particles: usize },
}

struct Direct {
    method: Method,
    objective: Objective,
    steps: Option<u64>,
    starts_greedy: bool,
    rng: ChaCha8Rng,
    stats: SearchStats,
}

impl Direct {
    fn boxed(spec: &PolicySpec, seed: u64, method: Method) -> Box<dyn Policy> {
        let (objective, steps, starts_greedy) =
            (Objective::of(spec), spec.count(&STEPS), spec.word(&START) == "greedy");
        let (rng, stats) = (seeded(seed, Stream::Policy), SearchStats::default());
        spec.boxed(Outbox::new(Self { method, objective, steps, starts_greedy, rng, stats }))
    }

    fn steps(&self, batch: &Batch, effort: usize) -> u64 {
        self.steps.unwrap_or_else(|| default_steps(batch, effort))
    }

    fn search(&mut self, batch: &Batch) -> Found {
        let plain = greedy(batch);
        let figures = batch.walk(pairs(&plain), 0.0);
        let problem = Assignment { batch, objective: self.objective.relative_to(|| figures) };
        let market = Market::new(batch, figures.makespan);
        let start = self.starts_greedy.then(|| greedy_start(&problem, plain, &market));
        let (steps, start_cost) =
            (self.steps(batch, problem.effort()), start.as_ref().map(|start| problem.cost(start)));
        let found = match self.method {
            Method::Genetic(genetic) => genetic.run(&problem, start, steps, &mut self.rng),
            Method::Swarm { particles } => swarm::run(&problem, particles, start, steps, &mut self.rng),
            Method::Anneal { chains } => {
                let start = start.unwrap_or_else(|| problem.random(&mut self.rng));
                self.anneal(&problem, &market, start, chains)
            }
        };
        start_cost.into_iter().for_each(|cost| self.stats.add_greedy_start(cost, &found));
        found
    }

    fn anneal(&mut self, problem: &Assignment<'_>, market: &Market<'_>, start: Genes, chains: Option<u64>) -> Found {
        let balances = self.objective.name() == "makespan";
        let effort = if balances { 1 } else { problem.effort() };
        let steps = self.steps(problem.batch, effort);
        let chains = chains.unwrap_or((steps.saturating_mul(effort as u64) / CHAIN_EFFORT).clamp(1, DEFAULT_CHAINS));
        if balances {
            let shortlist = market.shortlist(&start);
            let walk = || Balance::new(market, &shortlist, start.clone());
            return market.cooling(steps).run_chains(chains, effort, walk, &mut self.rng);
        }
        let cooling = Cooling::for_tasks(problem.cost(&start), start.len(), steps);
        cooling.run_chains(chains, effort, || Plain::new(problem, start.clone(), false), &mut self.rng)
    }
}

impl Planner for Direct {
    fn plan(&mut self, mut tasks: Vec<TaskId>, backlogs: &Backlogs, view: &View<'_>) -> Plan {
        // A machine takes its tasks in this order: by deadline, shortest first or longest first, as suits the objective.
        let weights = self.objective.0;
        tasks.sort_by_cached_key(|&task| {
            let task = view.task(task);
            let deadline = task.deadline().filter(|_| weights.misses > 0.0).unwrap_or(f64::INFINITY);
            let size = if weights.response > 0.0 { task.estimate() } else { -task.estimate() };
            [-task.priority(), deadline, size].map(sortable)
        });
        let found = self.search(&Batch::new(&tasks, backlogs, view));
        self.stats.add(&found, tasks.len(), self.objective.name());
        let sends = pairs(&found.genes).map(|(task, server)| (tasks[task], MachineId::from_index(server)));
        let mut sends: Vec<_> = sends.collect();
        if !self.objective.is_per_task() {
            // The plan is as good in any order, and wide tasks first leave the fewest cores idle.
            sends.sort_by_cached_key(|&(task, _)| {
                [view.task(task).priority(), view.task(task).request(Resource::Cores)].map(|key| sortable(-key))
            });
        }
        Plan { sends, delay: 0.0 }
    }

    fn findings(&self) -> Findings {
        self.stats.findings()
    }
}
