//! How physical cores slow the machines on them: hosts that VMs share, migrations, and lower frequencies.

use loadloom_core::{
    Amounts, Cluster, HostId, Input, Ledger, Load, MIGRATING_PACE, MIGRATION_OVERHEAD, MachineId, Resource,
};

use crate::governor::Governor;
use crate::sharing::SharedMachine;

#[derive(Clone)]
pub(crate) struct Processors {
    governor: Option<Governor>,
    /// The physical machines whose load, VMs or level have changed at this instant.
    changed: Vec<MachineId>,
    is_changed: Vec<bool>,
    /// The machines on the one that is being shared out, each with its load.
    loads: Vec<(MachineId, Load)>,
}

impl Processors {
    pub(crate) fn new(cluster: &Cluster, governor: Option<Governor>) -> Self {
        let physical = cluster.physical();
        Self {
            governor: governor.filter(|_| cluster.has_levels()),
            changed: physical.ids().collect(),
            is_changed: vec![true; physical.count()],
            loads: Vec::new(),
        }
    }

    pub(crate) fn mark(&mut self, physical: MachineId) {
        if !std::mem::replace(&mut self.is_changed[physical.index()], true) {
            self.changed.push(physical);
        }
    }

    /// Marks whatever carries the machine's load.
    pub(crate) fn mark_under(&mut self, ledger: &Ledger, machine: MachineId) {
        if ledger.cluster().hosts().is_none() {
            return self.mark(machine);
        }
        let residence = ledger.residence(machine);
        for host in [residence.host, residence.target].into_iter().flatten() {
            self.mark(MachineId::from_index(host.index()));
        }
    }

    /// The machines that are to be slowed by another factor than they are, each with that factor.
    pub(crate) fn share_out(
        &mut self,
        ledger: &mut Ledger,
        shared: &[SharedMachine],
        now: f64,
    ) -> Vec<(MachineId, f64)> {
        let mut stretches = Vec::new();
        self.changed.sort_unstable();
        for physical in std::mem::take(&mut self.changed) {
            self.is_changed[physical.index()] = false;
            let guests = self.gather(ledger, shared, physical);
            let cores = ledger.cluster().physical().spec(physical).capacity[Resource::Cores] as f64;
            let weight = |nth: usize| if nth < guests { 1.0 } else { MIGRATION_OVERHEAD };
            let sum = |of: &dyn Fn(&Load) -> f64| {
                self.loads.iter().enumerate().map(|(nth, (_, load))| weight(nth) * of(load)).sum::<f64>()
            };
            if let Some(governor) = self.governor {
                // As in Linux, the busiest core counts.
                let busiest = self.loads[..guests].iter().map(|(_, load)| load.wanted / load.width);
                let demand = busiest.fold(sum(&|load| load.wanted) / cores, f64::max);
                let level = governor.level(ledger.cluster().physical(), physical, ledger.level(physical), demand);
                ledger.handle(now, Input::Level(physical, level));
            }
            let frequency = ledger.cluster().physical().frequency(physical, ledger.level(physical));
            let crowding = (sum(&|load| load.taken(frequency)) / cores).max(1.0);
            for &(machine, load) in &self.loads[..guests] {
                let own = (load.wanted / frequency / load.width).max(1.0);
                let migrating = if ledger.residence(machine).target.is_some() { MIGRATING_PACE } else { 1.0 };
                let stretch = own * crowding / migrating;
                stretches.extend((shared[machine.index()].host_stretch != stretch).then_some((machine, stretch)));
            }
        }
        stretches
    }

    /// Lists the loads on a physical machine, in ticks. Returns how many are its own; the others migrate to it.
    fn gather(&mut self, ledger: &Ledger, shared: &[SharedMachine], physical: MachineId) -> usize {
        self.loads.clear();
        let cluster = ledger.cluster();
        let Some(hosts) = cluster.hosts() else {
            self.loads.push((physical, shared[physical.index()].load(1.0)));
            return 1;
        };
        let host = HostId::from_index(physical.index());
        let (guests, incoming) = ledger.vms_of(host);
        let copied = incoming.iter().filter(|&&vm| ledger.residence(vm).target.is_some());
        let load = |&vm: &MachineId| (vm, shared[vm.index()].load(hosts.share(cluster.spec(vm), host)));
        self.loads.extend(guests.iter().chain(copied).map(load));
        guests.len()
    }
}

/// The cores of its request that a task leaves unused.
pub(crate) fn spare(request: &Amounts, used: &Amounts) -> u64 {
    request[Resource::Cores].saturating_sub(used[Resource::Cores])
}
