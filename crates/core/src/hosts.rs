//! Physical hosts, and which of them each VM is on.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::index::{Rooms, Tightest};
use crate::{Amounts, Cluster, MachineId, Resource, Sharing};

/// How a VM's host is chosen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HostRule {
    /// The first with room.
    #[default]
    FirstFit,
    /// The one with the fewest free cores, then the least free memory.
    BestFit,
    /// The one with the most free cores.
    Spread,
    /// This one.
    Named(MachineId),
}

/// The hosts under a cluster's machines. Ids of hosts are ids in [`Hosts::cluster`].
#[derive(Clone, Debug)]
pub struct Hosts {
    hosts: Cluster,
    /// By host: the speed that it states.
    speeds: Vec<Option<f64>>,
    host_of: Vec<MachineId>,
    guests: Vec<Vec<MachineId>>,
    crowded: Vec<bool>,
}

impl Hosts {
    /// The hosts' names and descriptions.
    pub fn cluster(&self) -> &Cluster {
        &self.hosts
    }

    /// The speed of a host, if it states one. No VM on it is faster.
    #[inline]
    pub fn speed(&self, host: MachineId) -> Option<f64> {
        self.speeds[host.index()]
    }

    /// The host of a VM.
    #[inline]
    pub fn of(&self, vm: MachineId) -> MachineId {
        self.host_of[vm.index()]
    }

    /// The VMs of a host, in file order.
    #[inline]
    pub fn guests(&self, host: MachineId) -> &[MachineId] {
        &self.guests[host.index()]
    }

    /// Whether the host's VMs have more cores than it has.
    #[inline]
    pub fn is_crowded(&self, host: MachineId) -> bool {
        self.crowded[host.index()]
    }
}

/// Places VMs on hosts, one after another.
///
/// A VM gets cores of its own while any host has them. Only then does it go to a time-shared host that is already
/// full: the one with the fewest VM cores beyond its own. Memory and GPUs are never oversubscribed.
#[derive(Debug)]
pub struct HostPlacer {
    hosts: Hosts,
    taken: Vec<Amounts>,
    rooms: Rooms,
    tightest: Tightest,
    /// By free cores, which are negative on a crowded host: the most first.
    emptiest: BTreeSet<(Reverse<i128>, MachineId)>,
    /// The hosts that state a speed, slowest first, and how many of them are out of the indexes for being too slow.
    by_speed: Vec<(f64, MachineId)>,
    too_slow: usize,
}

impl HostPlacer {
    /// Empty hosts, each with the speed that it states.
    pub fn new(hosts: Cluster, speeds: Vec<Option<f64>>) -> Self {
        let count = hosts.count();
        let mut by_speed: Vec<_> =
            speeds.iter().zip(hosts.ids()).filter_map(|(speed, id)| Some(((*speed)?, id))).collect();
        by_speed.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut placer = Self {
            taken: vec![Amounts::ZERO; count],
            rooms: Rooms::new(hosts.ids().collect(), &Amounts::RESOURCES, |_| Amounts::ZERO),
            tightest: Tightest::default(),
            emptiest: BTreeSet::new(),
            by_speed,
            too_slow: 0,
            hosts: Hosts {
                hosts,
                speeds,
                host_of: Vec::new(),
                guests: vec![Vec::new(); count],
                crowded: vec![false; count],
            },
        };
        placer.hosts.hosts.ids().for_each(|host| placer.list(host));
        placer
    }

    /// The hosts' names and descriptions.
    pub fn hosts(&self) -> &Cluster {
        &self.hosts.hosts
    }

    /// The speed of a host, if it states one.
    pub fn speed(&self, host: MachineId) -> Option<f64> {
        self.hosts.speed(host)
    }

    /// What no VM has taken of a host.
    pub fn room(&self, host: MachineId) -> Amounts {
        self.hosts().spec(host).capacity.less(&self.taken[host.index()])
    }

    fn free_cores(&self, host: MachineId) -> i128 {
        i128::from(self.hosts().spec(host).capacity[Resource::Cores])
            - i128::from(self.taken[host.index()][Resource::Cores])
    }

    fn list(&mut self, host: MachineId) {
        self.rooms.set(host, &self.room(host));
        self.tightest.insert(host, self.room(host));
        self.emptiest.insert((Reverse(self.free_cores(host)), host));
    }

    fn unlist(&mut self, host: MachineId) {
        self.rooms.set(host, &Amounts::ZERO);
        self.tightest.remove(host, &self.room(host));
        self.emptiest.remove(&(Reverse(self.free_cores(host)), host));
    }

    /// Leaves in the indexes just the hosts that can run a VM of this speed.
    fn require(&mut self, speed: f64) {
        let now = self.by_speed.partition_point(|&(own, _)| own < speed);
        let before = std::mem::replace(&mut self.too_slow, now);
        (before..now).for_each(|at| self.unlist(self.by_speed[at].1));
        (now..before).for_each(|at| self.list(self.by_speed[at].1));
    }

    fn admits(&self, host: MachineId, size: &Amounts) -> bool {
        let (spec, mut room) = (self.hosts().spec(host), self.room(host));
        if spec.sharing == Sharing::Time {
            room[Resource::Cores] = spec.capacity[Resource::Cores];
        }
        room.covers(size)
    }

    /// Places the next VM, which has this capacity and needs this speed, and returns its host. What a VM has no limit
    /// on is not counted.
    pub fn place(&mut self, capacity: &Amounts, speed: f64, rule: HostRule) -> Option<MachineId> {
        match rule {
            HostRule::Named(host) if self.speed(host).is_some_and(|own| own < speed) => return None,
            // A host that is named is taken out of the indexes and put back, so it must be in them.
            HostRule::Named(_) => self.require(0.0),
            _ => self.require(speed),
        }
        let size = Amounts::new(capacity.0.map(|ticks| if ticks == Amounts::UNLIMITED { 0 } else { ticks }));
        let emptiest = || self.emptiest.iter().map(|&(_, host)| host).find(|&host| self.admits(host, &size));
        let host = match rule {
            HostRule::Named(host) => self.admits(host, &size).then_some(host),
            HostRule::FirstFit => self.rooms.first(&size).or_else(emptiest),
            HostRule::BestFit => self.tightest.fitting(size).next().map(|(host, _)| host).or_else(emptiest),
            HostRule::Spread => emptiest(),
        }?;
        self.unlist(host);
        self.taken[host.index()] = self.taken[host.index()].zip(&size, u64::saturating_add);
        self.list(host);
        self.hosts.crowded[host.index()] = self.free_cores(host) < 0;
        self.hosts.guests[host.index()].push(MachineId::from_index(self.hosts.host_of.len()));
        self.hosts.host_of.push(host);
        Some(host)
    }

    /// The hosts with their VMs.
    pub fn finish(self) -> Hosts {
        self.hosts
    }
}
