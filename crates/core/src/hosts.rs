//! Physical hosts, and which of them each VM is on.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::index::{Rooms, Tightest};
use crate::{Amounts, Cluster, HostId, MachineId, MachineSpec, Resource, Sharing};

/// While it migrates, a VM gets this part of its share.
pub const MIGRATING_PACE: f64 = 0.9;
/// Its target carries this part of its load meanwhile, beside the whole on its source.
pub const MIGRATION_OVERHEAD: f64 = 0.1;
/// The part of a link that a migration gets.
const MIGRATION_BANDWIDTH: f64 = 0.5;

/// Where a VM is from some time on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Residence {
    /// Its host. A VM that is made on demand has none while it is off.
    pub host: Option<HostId>,
    /// The host to which its memory is being copied.
    pub target: Option<HostId>,
}

/// What only a host states.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct HostTerms {
    /// Its speed, if it states one.
    pub speed: Option<f64>,
    /// How many times its memory its VMs may have together; infinite if there is no limit.
    pub memory_overcommit: f64,
}

impl Default for HostTerms {
    fn default() -> Self {
        Self { speed: None, memory_overcommit: 1.0 }
    }
}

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

/// The hosts under a cluster's machines. A host has the same position in [`Hosts::cluster`].
#[derive(Clone, Debug)]
pub struct Hosts {
    hosts: Cluster,
    terms: Vec<HostTerms>,
    /// By VM: where it begins. One that is made on demand has no host yet.
    host_of: Vec<Option<HostId>>,
}

impl Hosts {
    /// The hosts' names and descriptions.
    pub fn cluster(&self) -> &Cluster {
        &self.hosts
    }

    /// The hosts, in file order.
    pub fn ids(&self) -> impl ExactSizeIterator<Item = HostId> + Clone + use<> {
        (0..self.terms.len()).map(HostId::from_index)
    }

    /// A host's name.
    pub fn name(&self, host: HostId) -> &str {
        self.hosts.name(MachineId::from_index(host.index()))
    }

    /// What a host is like.
    #[inline]
    pub fn spec(&self, host: HostId) -> &MachineSpec {
        self.hosts.spec(MachineId::from_index(host.index()))
    }

    /// What it states as a host.
    #[inline]
    pub fn terms(&self, host: HostId) -> HostTerms {
        self.terms[host.index()]
    }

    /// The host on which a VM begins, unless it is made on demand.
    #[inline]
    pub fn of(&self, vm: MachineId) -> Option<HostId> {
        self.host_of[vm.index()]
    }

    /// The same hosts, with each VM beginning where `host_of` says.
    #[must_use]
    pub fn with_vms_on(&self, host_of: Vec<Option<HostId>>) -> Self {
        Self { host_of, ..self.clone() }
    }

    /// How much of a core of the host a busy core of this VM takes: its speed over the one that the host states.
    #[inline]
    pub fn share(&self, vm: &MachineSpec, host: HostId) -> f64 {
        self.terms(host).speed.map_or(1.0, |speed| vm.speed / speed)
    }

    /// What a VM takes of its host. What it has no limit on is not counted.
    #[inline]
    pub fn size(vm: &MachineSpec) -> Amounts {
        Amounts::new(vm.capacity.0.map(|ticks| if ticks == Amounts::UNLIMITED { 0 } else { ticks }))
    }

    /// The largest VM that the host can take beside VMs of the size `taken`.
    pub fn room(&self, host: HostId, taken: &Amounts) -> Amounts {
        let (spec, overcommit) = (self.spec(host), self.terms(host).memory_overcommit);
        let mut room = spec.capacity.less(taken);
        if spec.sharing == Sharing::Time {
            room[Resource::Cores] = spec.capacity[Resource::Cores];
        }
        if overcommit > 1.0 {
            let (own, held) = (spec.capacity[Resource::Memory], taken[Resource::Memory]);
            room[Resource::Memory] = ((own as f64 * overcommit) as u64).saturating_sub(held).min(own);
        }
        room
    }

    /// The seconds that a VM takes to migrate: the larger latency, and its memory at half the slower link's speed.
    pub fn migration_time(&self, vm: &MachineSpec, from: HostId, to: HostId) -> f64 {
        let (from, to) = (self.spec(from), self.spec(to));
        let rate = MIGRATION_BANDWIDTH * from.bandwidth.min(to.bandwidth);
        from.latency.max(to.latency) + Self::size(vm).get(Resource::Memory) / rate
    }
}

/// Places VMs on hosts, one after another.
///
/// A VM gets cores of its own while any host has them. Only then does it go to a time-shared host that is already
/// full: the one with the fewest VM cores beyond its own. Memory is overcommitted only then too, and GPUs never.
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
    /// Empty hosts, each with its terms.
    pub fn new(hosts: Cluster, terms: Vec<HostTerms>) -> Self {
        let count = hosts.count();
        let mut by_speed: Vec<_> =
            terms.iter().zip(hosts.ids()).filter_map(|(terms, id)| Some((terms.speed?, id))).collect();
        by_speed.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut placer = Self {
            taken: vec![Amounts::ZERO; count],
            rooms: Rooms::new(hosts.ids().collect(), &Amounts::RESOURCES, |_| Amounts::ZERO),
            tightest: Tightest::default(),
            emptiest: BTreeSet::new(),
            by_speed,
            too_slow: 0,
            hosts: Hosts { hosts, terms, host_of: Vec::new() },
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
        self.hosts.terms[host.index()].speed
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
        self.hosts.room(HostId::from_index(host.index()), &self.taken[host.index()]).covers(size)
    }

    /// Whether a VM that is made on demand could ever run, beside the VMs that have been placed.
    pub fn could_take(&self, vm: &MachineSpec) -> bool {
        let is_fast = |host| self.speed(host).is_none_or(|speed| speed >= vm.speed);
        self.hosts().ids().any(|host| is_fast(host) && self.admits(host, &Hosts::size(vm)))
    }

    /// Adds a VM that gets its host only when it is needed.
    pub fn defer(&mut self) {
        self.hosts.host_of.push(None);
    }

    /// Places the next VM, which needs this speed, and returns its host.
    pub fn place(&mut self, vm: &MachineSpec, speed: f64, rule: HostRule) -> Option<MachineId> {
        match rule {
            HostRule::Named(host) if self.speed(host).is_some_and(|own| own < speed) => return None,
            // A host that is named is taken out of the indexes and put back, so it must be in them.
            HostRule::Named(_) => self.require(0.0),
            _ => self.require(speed),
        }
        let size = Hosts::size(vm);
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
        self.hosts.host_of.push(Some(HostId::from_index(host.index())));
        Some(host)
    }

    /// The hosts with their VMs.
    pub fn finish(self) -> Hosts {
        self.hosts
    }
}
