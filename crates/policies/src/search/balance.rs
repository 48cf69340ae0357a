//! A walk towards the least makespan, whose steps take constant time.
//!
//! The makespan itself is a poor guide, since most moves leave it as it is. So each machine's time gets a price: the
//! multipliers of the Lagrangian relaxation, at which all machines would be equally loaded if each task took the
//! machine that is cheapest for it. The energy is the price of all time used, plus a rising penalty on time beyond the
//! mean. Moves are drawn mostly from the few machines that are nearly the cheapest for a task.

use rand::RngCore;
use rand_chacha::ChaCha8Rng;

use super::Genes;
use super::anneal::{Cooling, Walk};
use super::assignment::pairs;
use super::batch::Batch;

/// The first and the last temperature, in mean prices of a task.
const TEMPERATURES: (f64, f64) = (0.05, 0.005);

/// The first and the last penalty, per second beyond the mean.
const PENALTIES: (f64, f64) = (0.3, 2.0);

/// A machine is on a task's shortlist if it costs at most this many mean prices of a task more than the cheapest.
const SHORTLIST_MARGIN: f64 = 0.3;

/// With fewer tasks for each machine, the relaxation says too little for a shortlist.
const SHORTLIST_FROM: usize = 8;

/// How many pairs of a task and a machine may be looked at to find the prices, and in how many rounds at most.
const PRICING_EFFORT: usize = 50_000_000;
const PRICING_ROUNDS: usize = 400;

pub(super) struct Market<'a> {
    batch: &'a Batch,
    /// No task is put where it would end after this, even alone.
    ceiling: f64,
    /// By machine. They add up to 1, and are 0 for machines that cannot help.
    prices: Vec<f64>,
    /// The penalty goes by no lower price than this, since a cheap machine that ends late spoils a plan like any other.
    least_price: f64,
}

impl<'a> Market<'a> {
    /// `ceiling` is the makespan of some plan.
    pub(super) fn new(batch: &'a Batch, ceiling: f64) -> Self {
        let prices = batch.servers.iter().map(|server| if server.backlog <= ceiling { server.rate() } else { 0.0 });
        let mut market =
            Self { batch, ceiling, prices: prices.collect(), least_price: 0.5 / batch.servers.len() as f64 };
        market.normalise();
        if batch.is_typed() {
            let rounds = PRICING_ROUNDS.min(batch.tasks.len()).min(PRICING_EFFORT / market.pair_count());
            (0..rounds).for_each(|round| market.adjust(0.3 * libm::pow(0.003, round as f64 / rounds as f64)));
        }
        market
    }

    fn pair_count(&self) -> usize {
        self.batch.tasks.len() * self.prices.len()
    }

    fn normalise(&mut self) {
        let sum: f64 = self.prices.iter().sum();
        self.prices.iter_mut().for_each(|price| *price /= sum);
    }

    /// Raises the price of the machines that too many tasks would choose.
    fn adjust(&mut self, rate: f64) {
        let loads = self.loads(&self.cheapest());
        let mean = self.mean(&loads).max(f64::MIN_POSITIVE);
        for (price, load) in self.prices.iter_mut().zip(loads) {
            *price *= 1.0 + rate * (load / mean - 1.0).min(1.0);
        }
        self.normalise();
    }

    #[inline(always)]
    fn allows(&self, task: usize, server: usize) -> bool {
        let batch = self.batch;
        batch.fits(task, server) && batch.servers[server].backlog + batch.time(task, server) <= self.ceiling
    }

    /// What the task would cost on each machine that it may take.
    fn offers(&self, task: usize) -> impl Iterator<Item = (f64, u32)> {
        let allowed = (0..self.prices.len()).filter(move |&server| self.allows(task, server));
        allowed.map(move |server| (self.prices[server] * self.batch.load(task, server), server as u32))
    }

    fn best_offer(&self, task: usize) -> (f64, u32) {
        let best = self.offers(task).min_by(|a, b| a.0.total_cmp(&b.0));
        best.unwrap_or_else(|| unreachable!("the plan that gave the ceiling has a machine for each task"))
    }

    /// Each task on the machine that is cheapest for it.
    fn cheapest(&self) -> Genes {
        (0..self.batch.tasks.len()).map(|task| self.best_offer(task).1).collect()
    }

    /// The price of a machine's time up to `load`, with `penalty` on that beyond `mean`.
    #[inline]
    fn energy(&self, server: usize, load: f64, mean: f64, penalty: f64) -> f64 {
        let price = self.prices[server];
        price * load + penalty * price.max(self.least_price) * (load - mean).max(0.0)
    }

    /// Each task in turn to the machine on which it adds the least energy.
    pub(super) fn greedy(&self) -> Genes {
        let (mean, mut loads) = (self.mean(&self.loads(&self.cheapest())), self.loads(&[]));
        let place = |task| {
            let rise = |server: u32| {
                let (server, energy) = (server as usize, |load| self.energy(server as usize, load, mean, PENALTIES.1));
                energy(loads[server] + self.batch.load(task, server)) - energy(loads[server])
            };
            let rises = self.offers(task).map(|(_, server)| (rise(server), server));
            let server = rises.min_by(|a, b| a.0.total_cmp(&b.0)).unwrap_or_default().1;
            loads[server as usize] += self.batch.load(task, server as usize);
            server
        };
        (0..self.batch.tasks.len()).map(place).collect()
    }

    fn loads(&self, genes: &[u32]) -> Vec<f64> {
        let mut loads: Vec<f64> = self.batch.servers.iter().map(|server| server.backlog).collect();
        pairs(genes).for_each(|(task, server)| loads[server] += self.batch.load(task, server));
        loads
    }

    fn mean(&self, loads: &[f64]) -> f64 {
        self.prices.iter().zip(loads).map(|(price, load)| price * load).sum()
    }

    fn mean_task_price(&self) -> f64 {
        let count = self.batch.tasks.len();
        (0..count).map(|task| self.best_offer(task).0).sum::<f64>() / count as f64
    }

    pub(super) fn cooling(&self, steps: u64) -> Cooling {
        let unit = self.mean_task_price();
        Cooling { hot: TEMPERATURES.0 * unit, cold: TEMPERATURES.1 * unit, steps }
    }

    /// The promising pairs of a task and a machine, for a walk from `start`. None if all are alike.
    pub(super) fn shortlist(&self, start: &[u32]) -> Vec<(u32, u32)> {
        let (tasks, mut list) = (self.batch.tasks.len(), Vec::new());
        if !self.batch.is_typed() || tasks < SHORTLIST_FROM * self.prices.len() || self.pair_count() > PRICING_EFFORT {
            return list;
        }
        let margin = SHORTLIST_MARGIN * self.mean_task_price();
        for (task, &server) in start.iter().enumerate() {
            let (limit, before) = (self.best_offer(task).0 + margin, list.len());
            list.extend(self.offers(task).filter(|offer| offer.0 <= limit).map(|offer| (task as u32, offer.1)));
            if list[before..] == [(task as u32, server)] {
                list.pop();
            }
        }
        list
    }
}

pub(super) struct Balance<'a> {
    market: &'a Market<'a>,
    shortlist: &'a [(u32, u32)],
    genes: Genes,
    /// By machine: when it is done, and its tasks.
    loads: Vec<f64>,
    held: Vec<Vec<u32>>,
    /// By task: its position in `held`.
    slots: Vec<usize>,
    mean: f64,
    penalty: f64,
}

/// A task goes to another machine, and one of that machine's may come back.
pub(super) struct Trade {
    task: usize,
    to: usize,
    back: Option<usize>,
    /// The new loads of the task's machine and of the other.
    loads: (f64, f64),
}

/// Scales 32 random bits to a number below `count`.
#[inline]
fn pick(bits: u64, count: usize) -> usize {
    (((bits & 0xffff_ffff) * count as u64) >> 32) as usize
}

impl<'a> Balance<'a> {
    pub(super) fn new(market: &'a Market<'a>, shortlist: &'a [(u32, u32)], genes: Genes) -> Self {
        let (loads, mut held) = (market.loads(&genes), vec![Vec::new(); market.prices.len()]);
        let slots = pairs(&genes).map(|(task, server)| {
            held[server].push(task as u32);
            held[server].len() - 1
        });
        Self { market, shortlist, slots: slots.collect(), genes, loads, held, mean: 0.0, penalty: 0.0 }
    }

    #[inline]
    fn rise(&self, server: usize, load: f64) -> f64 {
        let energy = |load| self.market.energy(server, load, self.mean, self.penalty);
        energy(load) - energy(self.loads[server])
    }

    fn shift(&mut self, task: usize, to: usize) {
        let (left, slot) = (&mut self.held[self.genes[task] as usize], self.slots[task]);
        left.swap_remove(slot);
        if let Some(&moved) = left.get(slot) {
            self.slots[moved as usize] = slot;
        }
        (self.genes[task], self.slots[task]) = (to as u32, self.held[to].len());
        self.held[to].push(task as u32);
    }
}

impl Walk for Balance<'_> {
    type Move = Trade;

    #[inline]
    fn propose(&mut self, rng: &mut ChaCha8Rng) -> Option<(Trade, f64)> {
        let (bits, market, batch) = (rng.next_u64(), self.market, self.market.batch);
        // One move in 32 ignores the shortlist, so that every plan can be reached.
        let (task, to) = match self.shortlist.get(pick(bits >> 32, self.shortlist.len())) {
            Some(&(task, to)) if bits % 32 != 0 => (task as usize, to as usize),
            _ => (pick(bits >> 32, self.genes.len()), pick(rng.next_u64(), self.loads.len())),
        };
        let from = self.genes[task] as usize;
        if from == to || !market.allows(task, to) {
            return None;
        }
        let there = &self.held[to];
        let back = there.get(pick(bits, there.len() + there.len() / 8 + 1)).map(|&other| other as usize);
        let mut loads = (self.loads[from] - batch.load(task, from), self.loads[to] + batch.load(task, to));
        if let Some(other) = back {
            if !market.allows(other, from) {
                return None;
            }
            loads = (loads.0 + batch.load(other, from), loads.1 - batch.load(other, to));
        }
        Some((Trade { task, to, back, loads }, self.rise(from, loads.0) + self.rise(to, loads.1)))
    }

    fn accept(&mut self, Trade { task, to, back, loads }: Trade) {
        let from = self.genes[task] as usize;
        (self.loads[from], self.loads[to]) = loads;
        self.shift(task, to);
        back.into_iter().for_each(|other| self.shift(other, from));
    }

    fn inspect(&mut self, progress: f64) -> (&[u32], f64) {
        self.mean = self.market.mean(&self.loads);
        self.penalty = PENALTIES.0 + (PENALTIES.1 - PENALTIES.0) * progress * progress;
        let used = self.loads.iter().zip(&self.held).filter(|(_, tasks)| !tasks.is_empty());
        match self.market.batch {
            batch if batch.is_serial => (&self.genes, used.map(|(&load, _)| load).fold(0.0, f64::max)),
            batch => (&self.genes, batch.walk(pairs(&self.genes), 0.0).makespan),
        }
    }

    /// Long enough for an inspection, and a copy of the best plan, to cost little for each step.
    fn period(&self) -> u64 {
        let per_task = if self.market.batch.is_serial { self.genes.len() / 16 } else { self.genes.len() };
        (per_task + self.loads.len()) as u64
    }
}
