//! A trial layout of VMs on hosts, with each host's risk, and the moves that improve it.
//!
//! A host whose VMs' mean is z deviations below its capacity has the risk ln(1 + e^(−2z)). That is about the chance of an
//! overload while it is small, and goes on rising where a chance could not. Costs are in the same unit.

use super::PERIOD;
use crate::consolidation::board::Board;

const STEEPNESS: f64 = 2.0;
/// What is added for a host that is overloaded now, and again for each fifth of its capacity by which it is.
const OVERLOAD: f64 = 0.15;

/// The cost of a move, and of a swap. A VM that has been moved in this round moves on for a tenth of the first.
const MOVE: (f64, f64) = (0.01, 0.04);
/// The further cost of migrating as much demand as a host has, for a whole round.
const SLOWING: f64 = 7.0;
/// What it is worth in the long run to lower a host's deviation by its capacity.
const CALM: f64 = 2.7;

/// How many of the calmest hosts are offered a VM, how many others a host tries to swap with in a round, and how many
/// hosts that have room nowhere are passed over for emptying.
const TRIES: (usize, usize, usize) = (16, 48, 4);
/// In choosing a host to empty, each VM that would migrate counts as this part of its capacity.
const PER_VM: f64 = 0.05;
/// The use at which hosts' watts for their work are compared, and the factor by which those must differ to matter.
const EFFICIENCY: (f64, f64) = (0.75, 1.1);

/// Of a VM, or the sums of a host's.
#[derive(Clone, Copy, Default)]
pub(super) struct Forecast {
    pub(super) demand: f64,
    pub(super) mean: f64,
    pub(super) variance: f64,
}

impl Forecast {
    #[inline]
    fn with(self, other: Self, sign: f64) -> Self {
        Self {
            demand: self.demand + sign * other.demand,
            mean: self.mean + sign * other.mean,
            variance: self.variance + sign * other.variance,
        }
    }

    #[inline]
    fn deviation(&self) -> f64 {
        self.variance.max(0.0).sqrt()
    }

    /// How many deviations the mean is above `capacity`.
    #[inline]
    fn excess(&self, capacity: f64) -> f64 {
        (self.mean - capacity) / self.deviation().max(1e-4 * capacity)
    }

    #[inline]
    fn risk(&self, capacity: f64) -> f64 {
        let expected = match STEEPNESS * self.excess(capacity) {
            ..-12.0 => 0.0,
            z @ ..0.0 => libm::log1p(libm::exp(z)),
            z => std::f64::consts::LN_2 + z / 2.0,
        };
        expected
            + if self.demand > capacity * (1.0 + 1e-9) { OVERLOAD * (5.0 * self.demand / capacity - 4.0) } else { 0.0 }
    }
}

pub(super) struct Layout<'r, 'b> {
    board: &'r mut Board<'b>,
    vms: Vec<Forecast>,
    hosts: Vec<Forecast>,
    risks: Vec<f64>,
    /// By host: its watts for its work, as the number of steps by which they matter.
    grades: Vec<i32>,
    on: Vec<usize>,
    /// Each move so far, with where it came from and went to.
    log: Vec<[usize; 3]>,
}

impl<'r, 'b> Layout<'r, 'b> {
    pub(super) fn new(vms: Vec<Forecast>, board: &'r mut Board<'b>) -> Self {
        let sum = |own: &[usize]| own.iter().fold(Forecast::default(), |sum, &vm| sum.with(vms[vm], 1.0));
        let hosts = Vec::from_iter(board.hosts.iter().map(|host| sum(&host.vms)));
        let risks = hosts.iter().zip(&board.hosts).map(|(sums, host)| sums.risk(host.capacity)).collect();
        let price =
            |host: usize| board.watts(host, EFFICIENCY.0 * board.hosts[host].capacity) / board.hosts[host].capacity;
        let prices = Vec::from_iter((0..hosts.len()).map(price));
        let least = prices.iter().copied().fold(f64::INFINITY, f64::min);
        let grade =
            |&price: &f64| if price > least { (libm::log(price / least) / libm::log(EFFICIENCY.1)) as i32 } else { 0 };
        let on = (0..hosts.len()).filter(|&host| !board.hosts[host].vms.is_empty()).collect();
        Self { grades: prices.iter().map(grade).collect(), board, vms, hosts, risks, on, log: Vec::new() }
    }

    /// How many hosts are on, and how many of them are overloaded.
    pub(super) fn counts(&self) -> (f64, f64) {
        let overloaded = self.on.iter().filter(|&&host| self.hosts[host].demand > self.capacity(host));
        (self.on.len() as f64, overloaded.count() as f64)
    }

    pub(super) fn mean_risk(&self) -> f64 {
        self.on.iter().map(|&host| self.risks[host]).sum::<f64>() / self.on.len().max(1) as f64
    }

    /// Each VM that has ended up elsewhere, with its host.
    pub(super) fn moves(&self) -> Vec<(usize, usize)> {
        let all = self.on.iter().flat_map(|&host| self.board.hosts[host].vms.iter().map(move |&vm| (vm, host)));
        all.filter(|&(vm, host)| self.board.vms[vm].home != Some(host)).collect()
    }

    #[inline]
    fn capacity(&self, host: usize) -> f64 {
        self.board.hosts[host].capacity
    }

    fn shift(&mut self, vm: usize, from: usize, to: usize) {
        self.board.remove(vm, from);
        self.board.add(vm, to);
        for (host, sign) in [(from, -1.0), (to, 1.0)] {
            self.hosts[host] = self.hosts[host].with(self.vms[vm], sign);
            self.risks[host] = self.hosts[host].risk(self.capacity(host));
        }
        self.log.push([vm, from, to]);
    }

    fn movable(&self, host: usize) -> impl Iterator<Item = usize> + Clone {
        self.board.hosts[host].vms.iter().copied().filter(|&vm| self.board.vms[vm].is_movable)
    }

    fn can_go(&self, vm: usize, host: usize) -> bool {
        let most = self.board.vms[vm].cores * self.board.hosts[host].speed;
        self.vms[vm].demand.max(self.vms[vm].mean).min(self.board.vms[vm].capacity) <= most
            && self.board.has_room(host, vm)
    }

    fn slowing(&self, vm: usize, from: usize, to: usize) -> f64 {
        SLOWING * self.board.migration_time(vm, from, to) / PERIOD * self.vms[vm].demand / self.capacity(from)
    }

    /// Up to `count` of the hosts that are on, but for `other`, that are furthest from overload.
    fn calmest(&self, count: usize, other: usize) -> Vec<usize> {
        let keyed = self
            .on
            .iter()
            .filter(|&&host| host != other)
            .map(|&host| (self.hosts[host].excess(self.capacity(host)), host));
        let mut keyed = Vec::from_iter(keyed);
        if keyed.len() > count {
            keyed.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        }
        let mut hosts = Vec::from_iter(keyed.into_iter().take(count).map(|(_, host)| host));
        hosts.sort_unstable();
        hosts
    }

    /// The host among these to whose risk the VM adds least, with what it adds.
    fn best_of(&self, hosts: &[usize], vm: usize) -> Option<(f64, usize)> {
        let added = |&host: &usize| {
            (self.hosts[host].with(self.vms[vm], 1.0).risk(self.capacity(host)) - self.risks[host], host)
        };
        hosts.iter().filter(|&&host| self.can_go(vm, host)).map(added).min_by(|a, b| a.0.total_cmp(&b.0))
    }

    /// Moves VMs off the hosts at most risk, while that gains more than it costs.
    pub(super) fn balance(&mut self) {
        let mut hosts = Vec::from_iter(self.on.iter().copied().filter(|&host| self.risks[host] >= MOVE.0));
        hosts.sort_by(|&a, &b| self.risks[b].total_cmp(&self.risks[a]));
        for host in hosts {
            while self.risks[host] >= MOVE.0 {
                let (targets, is_pressing) = (self.calmest(TRIES.0, host), self.risks[host] >= OVERLOAD);
                let gain = |vm: usize| {
                    let anywhere = || self.best_of(&self.calmest(usize::MAX, host), vm);
                    let (added, to) = self.best_of(&targets, vm).or_else(|| is_pressing.then(anywhere)?)?;
                    let is_home = self.board.vms[vm].home == Some(host);
                    let cost = if is_home { MOVE.0 + self.slowing(vm, host, to) } else { MOVE.0 / 10.0 };
                    let left = self.hosts[host].with(self.vms[vm], -1.0).risk(self.capacity(host));
                    Some((self.risks[host] - left - added - cost, vm, to))
                };
                let best = self.movable(host).filter_map(gain).max_by(|a, b| a.0.total_cmp(&b.0));
                let Some((_, vm, to)) = best.filter(|best| best.0 > 0.0) else { break };
                self.shift(vm, host, to);
            }
        }
    }

    /// Offers each host's most restless VM to some others, in exchange for a calmer one. `turn` says to which.
    pub(super) fn gather_restless(&mut self, turn: usize) {
        let cost = |sums: Forecast, capacity: f64| sums.risk(capacity) + CALM * sums.deviation() / capacity;
        for nth in 0..self.on.len() {
            let host = self.on[nth];
            let Some(vm) = self.movable(host).max_by(|&a, &b| self.vms[a].variance.total_cmp(&self.vms[b].variance))
            else {
                continue;
            };
            let (mut most, mut best) = (MOVE.1, None);
            let partners =
                (0..TRIES.1.min(self.on.len())).map(|step| self.on[(nth + turn * TRIES.1 + step) % self.on.len()]);
            for partner in partners.filter(|&partner| partner != host && self.can_go(vm, partner)) {
                let both = |own, theirs| cost(own, self.capacity(host)) + cost(theirs, self.capacity(partner));
                let before = both(self.hosts[host], self.hosts[partner]) - self.slowing(vm, host, partner);
                for other in self.movable(partner).filter(|&other| self.vms[other].variance <= self.vms[vm].variance) {
                    let change = self.vms[vm].with(self.vms[other], -1.0);
                    let gain =
                        before - both(self.hosts[host].with(change, -1.0), self.hosts[partner].with(change, 1.0));
                    if gain > most && gain - self.slowing(other, partner, host) > most && self.can_go(other, host) {
                        (most, best) = (gain - self.slowing(other, partner, host), Some((other, partner)));
                    }
                }
            }
            if let Some((other, partner)) = best {
                self.shift(vm, host, partner);
                self.shift(other, partner, host);
            }
        }
    }

    /// The thriftiest host that is off and could take a VM of `host`.
    fn spare_for(&self, host: usize) -> Option<usize> {
        let is_spare = |&other: &usize| self.board.hosts[other].vms.is_empty() && !self.on.contains(&other);
        let mut spares = Vec::from_iter((0..self.hosts.len()).filter(|&other| self.board.hosts[other].vms.is_empty()));
        spares.sort_by_key(|&other| self.grades[other]);
        spares.into_iter().filter(is_spare).find(|&other| self.movable(host).any(|vm| self.can_go(vm, other)))
    }

    /// Wakes a host, if any VM then moves to it.
    pub(super) fn wake(&mut self) -> bool {
        let riskiest = self.on.iter().copied().max_by(|&a, &b| self.risks[a].total_cmp(&self.risks[b]));
        let Some(host) = riskiest.and_then(|riskiest| self.spare_for(riskiest)) else { return false };
        self.on.push(host);
        self.balance();
        self.on.pop_if(|host| self.board.hosts[*host].vms.is_empty()).is_none()
    }

    /// Empties the most wasteful host, or among those the least used, if the mean risk stays within `limit`. Failing
    /// that, it tries a thriftier host in its place.
    pub(super) fn empty_one(&mut self, limit: f64) -> bool {
        let key = |host: usize| {
            let staying = self.board.hosts[host].vms.iter().filter(|&&vm| self.board.vms[vm].home == Some(host));
            (-self.grades[host], self.hosts[host].mean / self.capacity(host) + PER_VM * staying.count() as f64, host)
        };
        let mut order = Vec::from_iter(self.on.iter().copied().map(key));
        for _ in 0..TRIES.2 {
            let first =
                (0..order.len()).min_by(|&a, &b| order[a].0.cmp(&order[b].0).then(order[a].1.total_cmp(&order[b].1)));
            let Some((.., host)) = first.map(|at| order.swap_remove(at)) else { break };
            let alone = self.try_emptying(host, None, limit);
            let may_gain = alone != Some(true) && self.grades[host] > 0;
            let thriftier =
                may_gain.then(|| self.spare_for(host)).flatten().filter(|&it| self.grades[it] < self.grades[host]);
            let limit = limit.max(self.mean_risk());
            if let Some(is_done) = thriftier.and_then(|spare| self.try_emptying(host, Some(spare), limit)).or(alone) {
                return is_done;
            }
        }
        false
    }

    /// Whether the host has been emptied, with `spare` woken for that; `None` if one of its VMs can go nowhere.
    fn try_emptying(&mut self, host: usize, spare: Option<usize>, limit: f64) -> Option<bool> {
        let (mut vms, logged, on) = (self.board.hosts[host].vms.clone(), self.log.len(), self.on.clone());
        let need = |vm: usize| self.vms[vm].mean + 2.0 * self.vms[vm].deviation();
        vms.sort_by(|&a, &b| need(b).total_cmp(&need(a)));
        self.on.retain(|&other| other != host);
        self.on.extend(spare);
        let targets = self.calmest(TRIES.0 + 3 * vms.len(), host);
        let is_empty = vms.into_iter().all(|vm| {
            let best = self.best_of(&targets, vm).or_else(|| self.best_of(&self.on, vm));
            best.filter(|_| self.board.vms[vm].is_movable).map(|(_, to)| self.shift(vm, host, to)).is_some()
        });
        if is_empty && self.mean_risk() > limit {
            self.balance();
        }
        if is_empty && self.mean_risk() <= limit {
            return Some(true);
        }
        self.log.split_off(logged).into_iter().rev().for_each(|[vm, from, to]| self.shift(vm, to, from));
        self.log.truncate(logged);
        self.on = on;
        is_empty.then_some(false)
    }
}
