//! The search: first a good mix, quickly; then every cheaper one, from the cheapest up, to prove it or to beat it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;

use loadloom_core::{MachineChange, State};
use loadloom_policies::PolicySpec;
use loadloom_sim::{Progress, UNWATCHED};
use rayon::prelude::*;

use super::bounds::Needs;
use super::{Goal, MachineType, Question, Sizing, Stock, Trial};
use crate::{Run, Scenario};

/// How many mixes are run side by side. It is fixed, so that the same ones are run on any number of threads.
const BATCH: usize = 32;

/// The most mixes that are listed, to be run or ruled out. It bounds the memory.
const MAX_LISTED: usize = 2_000_000;

/// Prices are compared in these parts of a unit, so that three at 0.1 cost the same as one at 0.3.
const PARTS: f64 = 1e9;

/// By what part the mean wait may grow when machines are removed, unless there is a goal.
pub const TOLERANCE: f64 = 0.1;

/// Money is spent in so many steps.
const STEPS: u128 = 6;

/// A mix. The order is that of preference, and adding a machine always makes a mix later.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Mix {
    parts: u128,
    machines: u32,
    counts: Vec<u32>,
}

struct Search<'a> {
    scenario: &'a Scenario,
    policy: &'a PolicySpec,
    stock: &'a Stock,
    types: &'a [MachineType],
    goals: &'a [Goal],
    needs: Needs,
    /// How many tasks must finish.
    finishing: usize,
    max_runs: usize,
    progress: Progress<'a>,
    tried: BTreeMap<Mix, Trial>,
    best: Option<Mix>,
}

/// Answers the question in at most `max_runs` runs. Without goals it goes by the mean wait, which removing machines may
/// raise by the [`TOLERANCE`]. `progress` is told of each run.
pub fn size(
    scenario: &Scenario,
    policy: &PolicySpec,
    (question, mut stock): (Question, Stock),
    mut goals: Vec<Goal>,
    max_runs: usize,
    progress: Progress<'_>,
) -> Sizing {
    let today = (question != Question::Buy).then(|| simulate(scenario, policy, &stock, &stock.today()).ok()).flatten();
    let finishing = today.as_ref().map_or(scenario.workload.count(), |today| today.metrics.tasks.finished.max(1));
    // Or a pod that is pending today could stand in for one that would lose its node.
    let placed =
        today.as_ref().filter(|_| question == Question::Remove && scenario.workload.has_pods()).and_then(|today| {
            let finished = scenario.workload.ids().filter(|&task| today.outcome.state(task) == State::Finished);
            Some(Scenario { workload: Arc::new(scenario.workload.part(finished).ok()?), ..scenario.clone() })
        });
    let scenario = placed.as_ref().filter(|placed| placed.workload.count() > 0).unwrap_or(scenario);
    if goals.is_empty() {
        let wait = today.and_then(|today| today.metrics.mean_wait).filter(|_| question == Question::Remove);
        goals.push(Goal::mean_wait(wait.map_or(f64::INFINITY, |wait| wait * (1.0 + TOLERANCE))));
    }
    let (quotas, rents) = (Vec::from_iter(stock.types.iter().map(|kind| kind.most)), stock.has_rented());
    stock.types.iter_mut().filter(|kind| kind.is_rented()).for_each(|kind| kind.most = 0);
    let has_bounds =
        stock.is_plain() && finishing == scenario.workload.count() && scenario.workload.machine_types().count() == 0;
    let needs = if has_bounds { Needs::of(scenario, &stock.types, &goals) } else { Needs::default() };
    let (types, tried) = (&stock.types[..], BTreeMap::new());
    let mut search = Search {
        scenario,
        policy,
        stock: &stock,
        types,
        goals: &goals,
        needs,
        finishing,
        max_runs,
        progress,
        tried,
        best: None,
    };
    search.run(Vec::from_iter((question != Question::Buy).then(|| search.mix(stock.today()))));
    let open_from = match question {
        Question::Spend(money) => search.spend(parts(money)),
        _ => search.cheapest(question == Question::Buy),
    };
    let trials = search.tried.into_values().collect();
    let open_from = open_from.map(|parts| parts as f64 / PARTS);
    let mut sizing = Sizing { question, policy: policy.to_string(), stock, goals, trials, open_from };
    if rents {
        sizing.trials.retain(|trial| trial.error.is_none());
        super::renting::weigh(&mut sizing, &quotas, (scenario, policy), max_runs, progress);
        let money = if let Question::Spend(money) = question { money } else { f64::INFINITY };
        sizing.trials.retain(|trial| trial.price <= money * (1.0 + 1.0 / PARTS));
    }
    sizing
}

pub(super) fn simulate(scenario: &Scenario, policy: &PolicySpec, stock: &Stock, counts: &[u32]) -> Result<Run, String> {
    let cluster = Arc::new(stock.cluster(counts).map_err(|error| error.to_string())?);
    policy.check(&scenario.workload, &cluster).map_err(|fault| fault.cause)?;
    let renumbered = |event: &MachineChange| {
        Some(MachineChange { machine: cluster.find(scenario.cluster.name(event.machine))?, ..*event })
    };
    let mut options = scenario.options.clone();
    options.events = options.events.iter().filter_map(renumbered).collect();
    let scenario = Scenario { cluster, options, ..scenario.clone() };
    scenario.run(policy.build(scenario.options.seed).as_mut(), UNWATCHED).map_err(|error| error.to_string())
}

/// Judges the run of a mix, in which so many tasks should be `finishing`.
pub(super) fn trial_of(
    run: Result<Run, String>,
    (counts, price): (Vec<u32>, f64),
    goals: &[Goal],
    finishing: usize,
) -> Trial {
    let unfinished = finishing.saturating_sub(run.as_ref().map_or(0, |run| run.metrics.tasks.finished));
    let whole = run.as_ref().ok().filter(|_| unfinished == 0);
    let values: Vec<_> = goals.iter().map(|goal| goal.measure(whole?)).collect();
    let (meets, mean_wait) = (
        goals.iter().zip(&values).all(|(goal, &value)| goal.is_met_by(value)),
        whole.and_then(|run| run.metrics.mean_wait),
    );
    Trial { counts, price, rent: 0.0, meets, mean_wait, values, unfinished, error: run.err() }
}

impl Search<'_> {
    fn mix(&self, counts: Vec<u32>) -> Mix {
        let price = |(kind, &count): (&MachineType, &u32)| parts(kind.price) * u128::from(count);
        Mix { parts: self.types.iter().zip(&counts).map(price).sum(), machines: counts.iter().sum(), counts }
    }

    fn everything(&self) -> Vec<u32> {
        self.types.iter().map(|kind| kind.most).collect()
    }

    fn is_open(&self, mix: &Mix) -> bool {
        self.needs.allow(self.types, &mix.counts) && !self.tried.contains_key(mix)
    }

    fn beats_best(&self, mix: &Mix) -> bool {
        self.best.as_ref().is_none_or(|best| mix < best)
    }

    /// Runs the mixes, as far as the budget goes.
    fn run(&mut self, mut mixes: Vec<Mix>) {
        mixes.retain(|mix| !self.tried.contains_key(mix));
        mixes.dedup();
        mixes.truncate(self.max_runs - self.tried.len());
        let trials: Vec<Trial> = mixes.par_iter().with_max_len(1).map(|mix| self.trial(mix)).collect();
        for (mix, trial) in mixes.into_iter().zip(trials) {
            if trial.meets && self.beats_best(&mix) {
                self.best = Some(mix.clone());
            }
            self.tried.insert(mix, trial);
        }
    }

    fn trial(&self, mix: &Mix) -> Trial {
        let run = simulate(self.scenario, self.policy, self.stock, &mix.counts);
        let _ = (self.progress)(1);
        trial_of(run, (mix.counts.clone(), mix.parts as f64 / PARTS), self.goals, self.finishing)
    }

    /// Finds the cheapest mix that meets the goals, and returns the price from which cheaper ones are left open. Unless it
    /// `insists`, it sets out to prove that only if the runs will do for all mixes.
    fn cheapest(&mut self, insists: bool) -> Option<u128> {
        self.guess();
        self.improve();
        let mixes: f64 = self.types.iter().map(|kind| f64::from(kind.most) + 1.0).product();
        let open = if insists || mixes <= self.max_runs as f64 { self.exhaust()?.parts } else { 0 };
        self.best.as_ref().is_none_or(|best| open < best.parts).then_some(open)
    }

    /// With ever more of the money, tries to spend it on one type alone, and on adding one type to the best mix so far. That
    /// leaves other mixes open.
    fn spend(&mut self, money: u128) -> Option<u128> {
        let none = self.mix(vec![0; self.types.len()]);
        for step in 1..=STEPS {
            let best = self.tried.iter().min_by(|a, b| a.1.badness(self.goals).total_cmp(&b.1.badness(self.goals)));
            let filled = |from: &Mix, at: usize| {
                let (kind, mut counts) = (&self.types[at], from.counts.clone());
                let affordable = (money * step / STEPS)
                    .saturating_sub(from.parts)
                    .checked_div(parts(kind.price))
                    .unwrap_or(u128::MAX);
                counts[at] += affordable.min(u128::from(kind.most - counts[at])) as u32;
                self.mix(counts)
            };
            let from = [&none].into_iter().chain(best.map(|best| best.0));
            let mut mixes = Vec::from_iter(from.flat_map(|from| (0..self.types.len()).map(|at| filled(from, at))));
            mixes.sort();
            self.run(mixes);
        }
        Some(0)
    }

    /// Tries everything on offer, and bisects on shares of that and on each type alone, as if more were always better.
    fn guess(&mut self) {
        let all = self.everything();
        // It is run even if it is ruled out, to show how far off the goal is.
        self.run(vec![self.mix(all.clone())]);
        let alone = |only| all.iter().enumerate().map(|(at, &most)| if at == only { most } else { 0 }).collect();
        for full in std::iter::once(all.clone()).chain((0..all.len()).map(alone)) {
            let steps = u64::from(full.iter().copied().max().unwrap_or(0));
            let (mut fails, mut meets, mut step) = (0, steps + 1, steps);
            while fails + 1 < meets {
                let mix = self.mix(full.iter().map(|&most| (u64::from(most) * step).div_ceil(steps) as u32).collect());
                if self.is_open(&mix) {
                    self.run(vec![mix.clone()]);
                }
                *if self.tried.get(&mix).is_some_and(|trial| trial.meets) { &mut meets } else { &mut fails } = step;
                step = fails.midpoint(meets);
            }
        }
    }

    /// Gives up machines of the best mix, or trades them for others that cost less, in ever smaller steps.
    fn improve(&mut self) {
        let mut step = self.best.as_ref().map_or(0, |best| best.machines.div_ceil(4));
        while let Some(best) = self.best.clone().filter(|_| step > 0) {
            let mut near = self.neighbours(&best, step);
            near.retain(|mix| *mix < best && self.is_open(mix));
            near.sort();
            near.dedup();
            self.run(near);
            if self.best == Some(best) {
                step /= 2;
            }
        }
    }

    fn neighbours(&self, mix: &Mix, step: u32) -> Vec<Mix> {
        let mut near = Vec::new();
        for (from, sold) in self.types.iter().enumerate().filter(|&(from, _)| mix.counts[from] > 0) {
            let (mut fewer, taken) = (mix.counts.clone(), step.min(mix.counts[from]));
            fewer[from] -= taken;
            let saved = parts(sold.price) * u128::from(taken);
            for (to, bought) in self.types.iter().enumerate().filter(|&(to, _)| to != from) {
                let affordable = saved.saturating_sub(1).checked_div(parts(bought.price)).unwrap_or(u128::MAX);
                let mut traded = fewer.clone();
                traded[to] += affordable.min(u128::from(bought.most - traded[to])) as u32;
                near.push(self.mix(traded));
            }
            near.push(self.mix(fewer));
        }
        near
    }

    /// Goes through the mixes in order, up to the best. If it has to stop early, it gives the first that is left open.
    fn exhaust(&mut self) -> Option<Mix> {
        // What the bounds rule out with every machine, they rule out with fewer.
        if !self.needs.allow(self.types, &self.everything()) {
            return None;
        }
        let (mut queue, mut listed) = (BinaryHeap::from([Reverse(self.mix(vec![0; self.types.len()]))]), 0);
        let mut batch = Vec::new();
        while let Some(Reverse(mix)) = queue.pop().filter(|Reverse(mix)| self.beats_best(mix)) {
            let is_open = self.is_open(&mix);
            if listed > MAX_LISTED || (is_open && self.tried.len() + batch.len() == self.max_runs) {
                self.run(batch);
                return Some(mix);
            }
            // Adding only from the last type present onwards reaches each mix once.
            let last = mix.counts.iter().rposition(|&count| count > 0).unwrap_or(0);
            for at in (last..self.types.len()).filter(|&at| mix.counts[at] < self.types[at].most) {
                let mut more = mix.counts.clone();
                more[at] += 1;
                queue.push(Reverse(self.mix(more)));
                listed += 1;
            }
            batch.extend(is_open.then_some(mix));
            if batch.len() == BATCH {
                self.run(std::mem::take(&mut batch));
            }
        }
        self.run(batch);
        None
    }
}

fn parts(price: f64) -> u128 {
    // The cap is far above any price, and keeps sums from overflowing.
    (price * PARTS).round().min(1e30) as u128
}
