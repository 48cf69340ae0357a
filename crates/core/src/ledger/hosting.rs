//! Which VM is on which host, and how that changes: VMs arrive, migrate and leave, and hosts go off and on.

use super::decisions::Checked;
use super::{DecisionError, Effect, Ledger};
use crate::{Amounts, Cluster, Event, HostId, Hosts, MachineId, PowerState, Residence, Resource, Sharing};

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct VmState {
    pub(crate) host: Option<HostId>,
    /// Where it holds room besides. Its memory is copied there once that host is on.
    pub(crate) target: Option<HostId>,
    pub(crate) is_copying: bool,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct HostState {
    /// In order of arrival.
    pub(crate) guests: Vec<MachineId>,
    pub(crate) incoming: Vec<MachineId>,
    /// The sizes of both, and the cores that they would keep busy in full use.
    pub(crate) taken: Amounts,
    promised: f64,
    pub(crate) power: PowerState,
    /// Whether it boots itself, and not only its VMs do.
    is_booting: bool,
}

/// Empty if the machines are no VMs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Hosting {
    pub(crate) vms: Vec<VmState>,
    pub(crate) hosts: Vec<HostState>,
    /// The VMs that are needed and have found no host, oldest first.
    unhosted: Vec<MachineId>,
    /// A kind of VM, and how many hosts from the first have no full share for it. It holds until room comes free.
    searched: Option<(usize, usize)>,
}

impl Hosting {
    pub(super) fn new(cluster: &Cluster) -> Self {
        let Some(hosts) = cluster.hosts() else { return Self::default() };
        let vms = cluster.ids().map(|vm| VmState { host: hosts.of(vm), ..VmState::default() }).collect();
        let mut hosting = Self { vms, hosts: vec![HostState::default(); hosts.ids().len()], ..Self::default() };
        for (vm, host) in cluster.ids().filter_map(|vm| Some((vm, hosts.of(vm)?))) {
            hosting.book(cluster, vm, host).guests.push(vm);
        }
        hosting
    }

    fn book(&mut self, cluster: &Cluster, vm: MachineId, host: HostId) -> &mut HostState {
        let state = &mut self.hosts[host.index()];
        state.taken = state.taken.zip(&Hosts::size(cluster.spec(vm)), u64::saturating_add);
        state.promised += full_share(cluster, vm, host);
        state
    }

    fn release(&mut self, cluster: &Cluster, vm: MachineId, host: HostId) {
        let state = &mut self.hosts[host.index()];
        state.taken = state.taken.less(&Hosts::size(cluster.spec(vm)));
        state.promised -= full_share(cluster, vm, host);
        state.guests.retain(|&other| other != vm);
        state.incoming.retain(|&other| other != vm);
        self.searched = None;
    }

    /// The first host on which the VM has all its speed and memory to itself, or else the least promised that can take it.
    fn choose(&mut self, cluster: &Cluster, hosts: &Hosts, vm: MachineId) -> Option<HostId> {
        let (spec, kind) = (cluster.spec(vm), cluster.spec_index(vm));
        let size = Hosts::size(spec);
        let admits = |&host: &HostId| {
            hosts.share(spec, host) <= 1.0 && hosts.room(host, &self.hosts[host.index()].taken).covers(&size)
        };
        let promised = |host: HostId| {
            (self.hosts[host.index()].promised + full_share(cluster, vm, host))
                / hosts.spec(host).capacity.get(Resource::Cores)
        };
        let has_full_share = |&host: &HostId| {
            let (own, taken) = (hosts.spec(host), &self.hosts[host.index()].taken);
            (own.sharing == Sharing::Space || promised(host) <= 1.0 + 1e-9)
                && own.capacity.less(taken)[Resource::Memory] >= size[Resource::Memory]
        };
        let from = self.searched.filter(|&(searched, _)| searched == kind).map_or(0, |(_, count)| count);
        let first = (from..self.hosts.len()).map(HostId::from_index).filter(has_full_share).find(admits);
        let found = first.or_else(|| hosts.ids().filter(admits).min_by(|&a, &b| promised(a).total_cmp(&promised(b))));
        self.searched = Some((kind, first.map_or(self.hosts.len(), HostId::index)));
        found
    }
}

fn full_share(cluster: &Cluster, vm: MachineId, host: HostId) -> f64 {
    let spec = cluster.spec(vm);
    spec.capacity.get(Resource::Cores) * cluster.hosts().map_or(1.0, |hosts| hosts.share(spec, host))
}

impl Ledger {
    /// Where a VM is now.
    #[inline]
    pub fn residence(&self, vm: MachineId) -> Residence {
        let state = self.hosting.vms.get(vm.index()).copied().unwrap_or_default();
        Residence { host: state.host, target: state.target.filter(|_| state.is_copying) }
    }

    /// The VMs on a host, and those that are on their way to it.
    #[inline]
    pub fn vms_of(&self, host: HostId) -> (&[MachineId], &[MachineId]) {
        let state = &self.hosting.hosts[host.index()];
        (&state.guests, &state.incoming)
    }

    /// VMs without a host begin off.
    pub(super) fn begin_on_demand(&mut self) {
        for vm in self.cluster.ids().take(self.hosting.vms.len()) {
            if self.rules.switches_power && self.hosting.vms[vm.index()].host.is_none() {
                self.switch(vm, PowerState::Off);
                self.machines.state_mut(vm).is_on_demand = true;
            }
        }
    }

    fn record_residence(&mut self, vm: MachineId) {
        let residence = self.residence(vm);
        self.history.residences.push((self.now, vm, residence));
        [residence.host, residence.target].into_iter().flatten().for_each(|host| self.repace(host));
    }

    fn repace(&mut self, host: HostId) {
        self.effects.push_back(Effect::Repace(MachineId::from_index(host.index())));
    }

    fn switch_host(&mut self, host: HostId, power: PowerState) {
        if std::mem::replace(&mut self.hosting.hosts[host.index()].power, power) != power {
            self.history.host_power.push((self.now, host, power));
        }
    }

    /// A host with VMs is on while any of them is, and one without stays as it is.
    fn follow_vms(&mut self, host: HostId) {
        let state = &self.hosting.hosts[host.index()];
        if state.is_booting || state.guests.is_empty() {
            return;
        }
        let mut guests = state.guests.iter().map(|&vm| self.machines.state(vm));
        let is_needed = guests.clone().any(|vm| vm.power == PowerState::On || vm.is_on_demand);
        let power = if is_needed || !state.incoming.is_empty() {
            PowerState::On
        } else if guests.any(|vm| vm.power == PowerState::Booting) {
            PowerState::Booting
        } else {
            PowerState::Off
        };
        self.switch_host(host, power);
    }

    /// Draws the consequences of a change in a VM's power state.
    pub(super) fn note_vm_power(&mut self, vm: MachineId) {
        let machine = self.machines.state(vm);
        let (is_off, is_on_demand) = (machine.power == PowerState::Off, machine.is_on_demand);
        let VmState { host, target, .. } = self.hosting.vms[vm.index()];
        let (left, abandoned) = (host.filter(|_| is_off && is_on_demand), target.filter(|_| is_off));
        if is_off && is_on_demand {
            self.hosting.unhosted.retain(|&other| other != vm);
        }
        if left.or(abandoned).is_some() {
            self.hosting.vms[vm.index()] = VmState { host: host.filter(|_| left.is_none()), ..VmState::default() };
            self.record_residence(vm);
            abandoned.into_iter().chain(left).for_each(|host| self.leave(vm, host));
        }
        host.into_iter().for_each(|host| self.follow_vms(host));
    }

    fn leave(&mut self, vm: MachineId, host: HostId) {
        self.hosting.release(&self.cluster, vm, host);
        self.repace(host);
        std::mem::take(&mut self.hosting.unhosted).into_iter().for_each(|waiting| self.find_host(waiting));
        self.follow_vms(host);
        if self.is_vacant(host) {
            self.events.push_back(Event::HostEmpty(host));
        }
    }

    fn is_vacant(&self, host: HostId) -> bool {
        matches!(self.vms_of(host), ([], []))
    }

    /// Puts a VM that is made on demand on a host, or else in line for one.
    pub(super) fn find_host(&mut self, vm: MachineId) {
        let found = self.cluster.hosts().and_then(|hosts| self.hosting.choose(&self.cluster, hosts, vm));
        let Some(host) = found else { return self.hosting.unhosted.push(vm) };
        self.hosting.book(&self.cluster, vm, host).guests.push(vm);
        self.hosting.vms[vm.index()].host = Some(host);
        self.record_residence(vm);
        if self.wake_host(host) {
            self.begin_boot(vm);
        }
    }

    /// Whether the VM has to wait for a host, or for its host to boot.
    pub(super) fn awaits_host(&self, vm: MachineId) -> bool {
        let state = self.hosting.vms.get(vm.index()).filter(|_| self.rules.switches_power);
        state.is_some_and(|state| state.host.is_none_or(|host| self.hosting.hosts[host.index()].is_booting))
    }

    /// Boots a host that is off. Returns whether it can be used at once.
    fn wake_host(&mut self, host: HostId) -> bool {
        let boot_time = self.cluster.hosts().and_then(|hosts| hosts.spec(host).power.boot_time).unwrap_or(0.0);
        let state = &mut self.hosting.hosts[host.index()];
        if state.power == PowerState::Off && boot_time > 0.0 {
            state.is_booting = true;
            self.effects.push_back(Effect::BootHost(host, self.now + boot_time));
        }
        let is_ready = !state.is_booting;
        self.switch_host(host, if is_ready { PowerState::On } else { PowerState::Booting });
        is_ready
    }

    pub(super) fn end_host_boot(&mut self, host: HostId) {
        self.hosting.hosts[host.index()].is_booting = false;
        self.switch_host(host, PowerState::On);
        let HostState { guests, incoming, .. } = self.hosting.hosts[host.index()].clone();
        for vm in guests {
            if self.machines.state(vm).power == PowerState::Booting {
                self.begin_boot(vm);
            }
        }
        incoming.into_iter().for_each(|vm| self.begin_copy(vm));
        if self.is_vacant(host) {
            self.events.push_back(Event::HostEmpty(host));
        }
    }

    pub(super) fn check_host(&self, host: HostId) -> Result<&Hosts, Box<DecisionError>> {
        let hosts = self.cluster.hosts().filter(|hosts| host.index() < hosts.ids().len());
        let hosts = hosts.ok_or(DecisionError::Unknown)?;
        if self.rules.switches_power { Ok(hosts) } else { Err(DecisionError::OnlySimulated.into()) }
    }

    /// Why the VM cannot be migrated to the host now, if so.
    pub(crate) fn bar_to_migration(&self, hosts: &Hosts, vm: MachineId, to: HostId) -> Option<&'static str> {
        let state = self.hosting.vms[vm.index()];
        let room = || hosts.room(to, &self.hosting.hosts[to.index()].taken);
        match state.host {
            None => Some("the VM is on no host"),
            Some(host) if host == to => Some("the VM is there already"),
            _ if state.target.is_some() => Some("the VM is migrating already"),
            _ if self.machines.state(vm).power == PowerState::Booting => Some("the VM is booting"),
            _ => room().shortage(&Hosts::size(self.cluster.spec(vm))).map(|short| match short {
                Resource::Cores => "that host has too few cores left",
                Resource::Memory => "that host has too little memory left",
                _ => "that host has too little I/O or too few GPUs left",
            }),
        }
    }

    pub(super) fn migrate(&mut self, vm: MachineId, to: HostId) -> Checked {
        self.check_machine(vm)?;
        let hosts = self.check_host(to)?;
        if let Some(why) = self.bar_to_migration(hosts, vm, to) {
            let (vm, host) = (self.cluster.name(vm).to_owned(), hosts.name(to).to_owned());
            return Err(DecisionError::NoMigration { vm, host, why }.into());
        }
        self.hosting.book(&self.cluster, vm, to).incoming.push(vm);
        self.hosting.vms[vm.index()].target = Some(to);
        // A VM that is off has no memory to copy.
        if self.machines.state(vm).power == PowerState::Off {
            self.arrive(vm);
        } else if self.wake_host(to) {
            self.begin_copy(vm);
        }
        Ok(())
    }

    fn begin_copy(&mut self, vm: MachineId) {
        let state = &mut self.hosting.vms[vm.index()];
        let (Some(hosts), Some(from), Some(to)) = (self.cluster.hosts(), state.host, state.target) else { return };
        let seconds = hosts.migration_time(self.cluster.spec(vm), from, to);
        state.is_copying = true;
        self.record_residence(vm);
        if seconds > 0.0 { self.effects.push_back(Effect::Migrate(vm, self.now + seconds)) } else { self.arrive(vm) }
    }

    /// The VM may have gone off since, which ended its migration.
    pub(super) fn end_copy(&mut self, vm: MachineId) {
        if self.hosting.vms[vm.index()].is_copying {
            self.arrive(vm);
        }
    }

    fn arrive(&mut self, vm: MachineId) {
        let VmState { host: Some(from), target: Some(to), .. } = self.hosting.vms[vm.index()] else { return };
        self.hosting.vms[vm.index()] = VmState { host: Some(to), ..VmState::default() };
        let state = &mut self.hosting.hosts[to.index()];
        state.incoming.retain(|&other| other != vm);
        state.guests.push(vm);
        self.record_residence(vm);
        self.follow_vms(to);
        self.events.push_back(Event::Migrated(vm));
        self.leave(vm, from);
    }

    pub(super) fn set_host_power(&mut self, host: HostId, on: bool) -> Checked {
        let hosts = self.check_host(host)?;
        if on {
            self.wake_host(host);
        } else if self.is_vacant(host) && !self.hosting.hosts[host.index()].is_booting {
            self.switch_host(host, PowerState::Off);
        } else {
            return Err(DecisionError::HostInUse { host: hosts.name(host).to_owned() }.into());
        }
        Ok(())
    }
}
