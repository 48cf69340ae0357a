//! The policy `nsga2`: the genetic algorithm of Deb et al. (2002), which looks for the best trade-offs between several
//! objectives. It breeds as `genetic` does, and carries out one plan of the front.

use loadloom_core::{Cluster, Findings, Internals, MachineId, Stream, TaskId, View, Workload, did_you_mean, seeded};
use rand_chacha::ChaCha8Rng;

use super::assignment::{Assignment, greedy, greedy_start, pairs};
use super::balance::Market;
use super::batch::Batch;
use super::direct::{START, check_size, default_steps};
use super::genetic::{Genetic, MUTATION, POPULATION, TOURNAMENT};
use super::objective::{ELECTRICITY_PRICE, Figures, NAMES, Objective};
use super::outbox::{Backlogs, HOLDS_BACK, Outbox, Plan, Planner};
use super::{Found, Genes, Problem, STEPS, SearchStats, map_all};
use crate::pareto::{Front, fronts};
use crate::{Entry, Kind, Param, PolicySpec, Unsuited};

/// The elementary steps that sorting takes for each candidate, beyond its evaluation.
const SORTING_EFFORT: usize = 500;

const OBJECTIVES: Param = Param {
    name: "objectives",
    kind: Kind::Checked {
        what: "two or more of makespan|response|misses|energy|cost|imbalance, like makespan+energy",
        check: |text| named(text).map(drop),
    },
    default: "auto",
    help: "What the search trades off; `auto` is the makespan and the energy or, without watts, the response",
};

const PICK: Param = Param {
    name: "pick",
    kind: Kind::Choice(&["compromise", "first"]),
    default: "compromise",
    help: "The plan that is carried out: the nearest to the best of all objectives, or the best in the first",
};

pub(crate) const ENTRY: Entry = Entry {
    params: &[
        OBJECTIVES,
        PICK,
        ELECTRICITY_PRICE,
        STEPS,
        START,
        POPULATION,
        TOURNAMENT.defaulting_to("2"),
        MUTATION.defaulting_to("auto"),
    ],
    // It aims at no one metric that a comparison could rank it by.
    relevant: |_| false,
    check,
    holds_back: HOLDS_BACK,
    ..Entry::new("nsga2", "NSGA-II finds the best trade-offs for the tasks that are ready together", |spec, seed| {
        let (rng, stats) = (seeded(seed, Stream::Policy), SearchStats::default());
        spec.boxed(Outbox::new(Nsga2 { spec: spec.clone(), rng, stats }))
    })
};

/// The error is the cure.
fn named(text: &str) -> Result<Vec<&'static str>, String> {
    let known = |name: &str| NAMES.into_iter().find(|known| *known == name).ok_or_else(|| did_you_mean(name, NAMES));
    let names: Vec<_> = text.split('+').map(str::trim).map(known).collect::<Result<_, _>>()?;
    match names.len() > 1 && (1..names.len()).all(|at| !names[..at].contains(&names[at])) {
        true => Ok(names),
        false => Err("name at least two, each once, as in `makespan+energy`".to_owned()),
    }
}

fn objectives(spec: &PolicySpec, cluster: &Cluster) -> Vec<Objective> {
    let has_watts = cluster.specs().iter().all(|spec| spec.power.watts(1.0).is_some());
    let names = named(spec.word(&OBJECTIVES));
    let names = names.unwrap_or_else(|_| vec!["makespan", if has_watts { "energy" } else { "response" }]);
    names.into_iter().map(|name| Objective::named(name, spec)).collect()
}

fn check(spec: &PolicySpec, workload: &Workload, cluster: &Cluster) -> Result<(), Unsuited> {
    check_size(spec, workload, cluster)?;
    objectives(spec, cluster).iter().try_for_each(|objective| objective.check(workload, cluster))
}

/// The positions of the best `count` points, best first: by front, and within one by the distance to the neighbours.
fn survivors(points: &[Vec<f64>], count: usize) -> Vec<usize> {
    let (mut distances, mut order) = (vec![0.0; points.len()], Vec::new());
    for mut front in fronts(points, count) {
        for (objective, _) in points[0].iter().enumerate() {
            let value = |at: usize| points[at][objective];
            front.sort_by(|&a, &b| value(a).total_cmp(&value(b)));
            let (first, last) = (front[0], front[front.len() - 1]);
            let range = value(last) - value(first);
            for three in front.windows(3).filter(|_| range > 0.0 && range.is_finite()) {
                distances[three[1]] += (value(three[2]) - value(three[0])) / range;
            }
            (distances[first], distances[last]) = (f64::INFINITY, f64::INFINITY);
        }
        front.sort_by(|&a, &b| distances[b].total_cmp(&distances[a]));
        order.extend(front);
        if order.len() >= count {
            break;
        }
    }
    order.truncate(count);
    order
}

/// Evaluates `steps` candidates, of which `start` is the first. Gives the course in the first objective, and the front
/// of them all.
pub(super) fn evolve(
    genetic: &Genetic,
    problem: &impl Problem,
    values: impl Fn(&[u32]) -> Vec<f64> + Sync + Send,
    start: Option<Genes>,
    steps: u64,
    rng: &mut ChaCha8Rng,
) -> (Found, Front) {
    let first = start.into_iter().chain(std::iter::repeat_with(|| problem.random(rng)));
    let mut children: Vec<Genes> = first.take(steps.min(genetic.population as u64) as usize).collect();
    let (mut found, mut front) = (Found::default(), Front::default());
    let (mut points, mut parents) = (Vec::<Vec<f64>>::new(), Vec::<(f64, Genes)>::new());
    while !children.is_empty() {
        let evaluated = map_all(children, problem.effort(), |genes| (values(&genes), genes));
        for (point, genes) in evaluated {
            found.offer(&genes, point[0]);
            if point.iter().all(|value| value.is_finite()) {
                front.offer(&point, || genes.clone());
            }
            points.push(point);
            parents.push((0.0, genes));
        }
        // A parent's place in this order is what it enters a tournament with.
        let kept = survivors(&points, genetic.population).into_iter().zip(0u32..);
        let take = |(at, place): (usize, u32)| {
            (std::mem::take(&mut points[at]), (f64::from(place), std::mem::take(&mut parents[at].1)))
        };
        (points, parents) = kept.map(take).unzip();
        let wanted = (steps - found.evaluations).min(genetic.population as u64);
        children = (0..wanted).map(|_| genetic.breed(problem, &parents, rng)).collect();
    }
    (found, front)
}

struct Nsga2 {
    spec: PolicySpec,
    rng: ChaCha8Rng,
    stats: SearchStats,
}

impl Nsga2 {
    fn search(&mut self, batch: &Batch, objectives: &[Objective]) -> (Found, Front) {
        let objectives = Vec::from_iter(objectives.iter().map(|objective| objective.relative_to(Figures::default)));
        let (problem, genetic) = (Assignment { batch, objective: objectives[0] }, Genetic::of(&self.spec));
        let steps = self.spec.count(&STEPS).unwrap_or_else(|| default_steps(batch, problem.effort() + SORTING_EFFORT));
        let start = (self.spec.word(&START) == "greedy").then(|| {
            let plain = greedy(batch);
            let market = Market::new(batch, batch.walk(pairs(&plain), 0.0).makespan);
            greedy_start(&problem, plain, &market)
        });
        let start_cost = start.as_ref().map(|start| problem.cost(start));
        let values = |genes: &[u32]| {
            let figures = batch.walk(pairs(genes), 0.0);
            objectives.iter().map(|objective| objective.score(&figures)).collect()
        };
        let (found, front) = evolve(&genetic, &problem, values, start, steps, &mut self.rng);
        start_cost.into_iter().for_each(|cost| self.stats.add_greedy_start(cost, &found));
        (found, front)
    }
}

impl Planner for Nsga2 {
    fn plan(&mut self, tasks: Vec<TaskId>, backlogs: &Backlogs, view: &View<'_>) -> Plan {
        let objectives = objectives(&self.spec, Internals::of(view).cluster());
        let (found, front) = self.search(&Batch::new(&tasks, backlogs, view), &objectives);
        let picked = if self.spec.word(&PICK) == "first" { front.members().first() } else { front.compromise() };
        let (point, genes) = picked.unwrap_or_else(|| unreachable!("a search evaluates at least one candidate"));
        let names = Vec::from_iter(objectives.iter().map(Objective::name));
        self.stats.add_front((&found, &front), point, tasks.len(), &names);
        let sends = pairs(genes).map(|(task, server)| (tasks[task], MachineId::from_index(server)));
        Plan { sends: sends.collect(), delay: 0.0 }
    }

    fn findings(&self) -> Findings {
        self.stats.findings()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ends_of_a_front_survive_first_and_the_crowded_last() {
        // The first five are a front. The neighbours of (1, 9) span 0.2 + 0.2, those of (2, 8) 0.5 + 0.7, and those of
        // (6, 2) 0.8 + 0.8.
        let points = [[0, 10], [1, 9], [2, 8], [6, 2], [10, 0], [7, 3]].map(|point| point.map(f64::from).to_vec());
        assert_eq!(survivors(&points, 6), [4, 0, 3, 2, 1, 5]);
        assert_eq!(survivors(&points, 3), [4, 0, 3]);
    }
}
