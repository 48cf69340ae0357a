//! The VMs and hosts at a round, on which a rule tries out moves. Both go by their positions in the cluster.
//!
//! Demands and capacities are work per second. If some host states no speed, they are cores.

use loadloom_core::{Amounts, Cluster, HostId, Hosts, Internals, MachineId, Power, PowerState, Resource, View};

#[derive(Clone, Copy, Default)]
pub(crate) struct Vm {
    pub(crate) demand: f64,
    /// Its demand in full use.
    pub(crate) capacity: f64,
    pub(crate) cores: f64,
    pub(crate) size: Amounts,
    /// Its host when the round began, or the one that it is bound for. One that is off has none.
    pub(crate) home: Option<usize>,
    pub(crate) is_movable: bool,
}

#[derive(Clone)]
pub(crate) struct Host<'a> {
    power: &'a Power,
    pub(crate) capacity: f64,
    /// That of one core.
    pub(crate) speed: f64,
    /// In order of arrival.
    pub(crate) vms: Vec<usize>,
    /// A VM that leaves keeps its room until it has arrived.
    taken: Amounts,
}

pub(crate) struct Board<'a> {
    cluster: &'a Cluster,
    described: &'a Hosts,
    pub(crate) vms: Vec<Vm>,
    pub(crate) hosts: Vec<Host<'a>>,
}

impl<'a> Board<'a> {
    pub(super) fn of(view: &View<'a>) -> Option<Self> {
        let internals = Internals::of(view);
        let (cluster, described) = (&**internals.cluster(), internals.cluster().hosts()?);
        let has_speeds = described.ids().all(|host| described.terms(host).speed.is_some());
        let counted = |speed: f64| if has_speeds { speed } else { 1.0 };
        let host = |id| {
            let (spec, taken) = (described.spec(id), *internals.taken_of(id));
            let speed = counted(spec.speed);
            Host {
                power: &spec.power,
                capacity: spec.capacity.get(Resource::Cores) * speed,
                speed,
                vms: Vec::new(),
                taken,
            }
        };
        let (mut hosts, mut vms) = (Vec::from_iter(described.ids().map(host)), vec![Vm::default(); cluster.count()]);
        for vm in view.machines() {
            let is_leaving = described.of(vm.id()).is_none() && vm.running() + vm.queued() == 0;
            let Some(home) =
                vm.migrating_to().or(vm.host_id()).filter(|_| vm.power() != PowerState::Off && !is_leaving)
            else {
                continue;
            };
            let (cores, speed) = (vm.capacity(Resource::Cores), counted(vm.speed()));

            vms[vm.id().index()] = Vm {
                demand: vm.busy_cores() * speed,
                capacity: cores * speed,
                cores,
                size: Hosts::size(cluster.spec(vm.id())),
                home: Some(home.index()),
                is_movable: vm.migrating_to().is_none() && vm.power() == PowerState::On,
            };
        }
        for vm in view.hosts().flat_map(|host| host.vms()).map(|vm| vm.id().index()) {
            vms[vm].home.into_iter().for_each(|home| hosts[home].vms.push(vm));
        }
        Some(Self { cluster, described, vms, hosts })
    }

    /// Whether the host has room for the VM's cores, memory and GPUs.
    pub(crate) fn has_room(&self, host: usize, vm: usize) -> bool {
        let room = || self.described.room(HostId::from_index(host), &self.hosts[host].taken);
        self.vms[vm].home == Some(host) || room().covers(&self.vms[vm].size)
    }

    /// What the host draws when on under this demand; nothing if the cluster does not say.
    #[inline]
    pub(crate) fn watts(&self, host: usize, demand: f64) -> f64 {
        self.hosts[host].power.watts(demand / self.hosts[host].capacity).unwrap_or(0.0)
    }

    pub(crate) fn off_watts(&self, host: usize) -> f64 {
        self.hosts[host].power.off_watts.unwrap_or(0.0)
    }

    /// Hosts for which this is the same are alike in all, and hold nothing.
    pub(crate) fn kind(&self, host: usize) -> Option<(usize, u64)> {
        let spec = self.described.cluster().spec_index(MachineId::from_index(host));
        let overcommit = self.described.terms(HostId::from_index(host)).memory_overcommit;
        (self.hosts[host].taken == Amounts::ZERO).then_some((spec, overcommit.to_bits()))
    }

    pub(crate) fn migration_time(&self, vm: usize, from: usize, to: usize) -> f64 {
        let spec = self.cluster.spec(MachineId::from_index(vm));
        self.described.migration_time(spec, HostId::from_index(from), HostId::from_index(to))
    }

    pub(crate) fn remove(&mut self, vm: usize, host: usize) {
        let (host, is_home) = (&mut self.hosts[host], self.vms[vm].home == Some(host));
        host.vms.retain(|&other| other != vm);
        if !is_home {
            host.taken = host.taken.less(&self.vms[vm].size);
        }
    }

    pub(crate) fn add(&mut self, vm: usize, host: usize) {
        let (host, is_home) = (&mut self.hosts[host], self.vms[vm].home == Some(host));
        host.vms.push(vm);
        if !is_home {
            host.taken = host.taken.zip(&self.vms[vm].size, u64::saturating_add);
        }
    }
}
