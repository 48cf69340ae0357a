//! A host, as a policy sees it.

use super::MachineView;
use crate::{HostId, Hosts, Ledger, MachineId, PowerState, Resource};

/// What is known of a host.
#[derive(Clone, Copy)]
pub struct HostView<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) hosts: &'a Hosts,
    pub(super) id: HostId,
}

impl<'a> HostView<'a> {
    /// Its id.
    #[inline]
    pub fn id(&self) -> HostId {
        self.id
    }

    /// Its name in the cluster.
    pub fn name(&self) -> &'a str {
        self.hosts.name(self.id)
    }

    /// How much it has; infinite if there is no limit.
    pub fn capacity(&self, resource: Resource) -> f64 {
        self.hosts.spec(self.id).capacity.get(resource)
    }

    /// Its full speed, and then that of each lower level.
    pub fn speeds(&self) -> Vec<f64> {
        super::machine::speeds(self.hosts.cluster(), self.physical())
    }

    /// The position among [`Self::speeds`] at which it runs.
    pub fn level(&self) -> usize {
        self.ledger.level(self.physical())
    }

    /// Whether it is on.
    #[inline]
    pub fn power(&self) -> PowerState {
        self.ledger.hosting.hosts[self.id.index()].power
    }

    /// The watts that it draws when on at its present level, at a use from 0 to 1, if the cluster says.
    pub fn watts(&self, used: f64) -> Option<f64> {
        self.hosts.cluster().power_at(self.physical(), self.level()).watts(used)
    }

    /// The VMs on it, in order of arrival. One that migrates is on its source until it has arrived.
    pub fn vms(&self) -> impl ExactSizeIterator<Item = MachineView<'a>> + use<'a> {
        let ledger = self.ledger;
        ledger.vms_of(self.id).0.iter().map(move |&id| MachineView { ledger, id })
    }

    /// Whether it has no VM, and none is on its way.
    pub fn is_empty(&self) -> bool {
        matches!(self.ledger.vms_of(self.id), ([], []))
    }

    /// What its VMs want of its cores, over what it has at full speed. It is as stale as [`MachineView::load`].
    pub fn load(&self) -> f64 {
        let wanted = |vm: MachineView<'_>| vm.busy_cores() * self.hosts.share(self.ledger.cluster.spec(vm.id), self.id);
        self.vms().map(wanted).fold(0.0, |sum, cores| sum + cores) / self.capacity(Resource::Cores)
    }

    /// Whether the VM can be migrated to it now.
    pub fn can_take(&self, vm: MachineId) -> bool {
        self.ledger.bar_to_migration(self.hosts, vm, self.id).is_none()
    }

    fn physical(&self) -> MachineId {
        MachineId::from_index(self.id.index())
    }
}
