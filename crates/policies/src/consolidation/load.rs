//! What the three parts of a consolidation get to see.

use loadloom_core::{HostId, MachineId, Resource};

use super::board::Board;

/// How many samples are kept.
pub(super) const WINDOW: usize = 30;
/// How many of them a line is fitted to.
pub(super) const FITTED: usize = 10;

/// The demands of a VM, or the sums of several VMs'.
#[derive(Clone, Copy, Default)]
pub(super) struct Samples {
    /// The last is the present one. Those from before a VM began are 0.
    pub(super) values: [f64; WINDOW],
    pub(super) count: usize,
    /// Where a least-squares line through the last [`FITTED`] is one step ahead.
    pub(super) forecast: f64,
}

impl Samples {
    pub(super) fn push(&mut self, demand: f64) {
        self.values.copy_within(1.., 0);
        (self.values[WINDOW - 1], self.count) = (demand, WINDOW.min(self.count + 1));
        let (n, middle) = (FITTED as f64, (FITTED as f64 - 1.0) / 2.0);
        let weight = |x: f64| 1.0 / n + (x - middle) * (n - middle) / (n * (n * n - 1.0) / 12.0);
        self.forecast = self.values[WINDOW - FITTED..].iter().enumerate().map(|(x, y)| weight(x as f64) * y).sum();
    }

    #[inline]
    pub(super) fn demand(&self) -> f64 {
        self.values[WINDOW - 1]
    }

    #[inline]
    pub(super) fn add(&mut self, other: &Self, sign: f64) {
        self.values.iter_mut().zip(&other.values).for_each(|(sum, value)| *sum += sign * value);
        (self.forecast, self.count) = (self.forecast + sign * other.forecast, self.count.max(other.count));
    }

    pub(super) fn known(&self) -> &[f64] {
        &self.values[WINDOW - self.count..]
    }
}

/// A board with the samples of its VMs and hosts.
#[derive(Clone, Copy)]
pub(super) struct Sampled<'a> {
    pub(super) board: &'a Board<'a>,
    pub(super) vms: &'a [Samples],
    pub(super) hosts: &'a [Samples],
}

/// A VM at a round. Demands are work per second, such as MIPS; or cores, if a host states no speed.
#[derive(Clone, Copy)]
pub struct VmLoad<'a> {
    pub(super) all: Sampled<'a>,
    pub(super) at: usize,
}

impl<'a> VmLoad<'a> {
    /// Its id.
    pub fn id(&self) -> MachineId {
        MachineId::from_index(self.at)
    }

    /// What it wants now.
    pub fn demand(&self) -> f64 {
        self.all.board.vms[self.at].demand
    }

    /// What it wants in full use.
    pub fn capacity(&self) -> f64 {
        self.all.board.vms[self.at].capacity
    }

    /// Its MiB; 0 if it states none.
    pub fn memory(&self) -> f64 {
        self.all.board.vms[self.at].size.get(Resource::Memory)
    }

    /// Its demand at each of the last 30 rounds that it has seen, ending with this one.
    pub fn history(&self) -> &'a [f64] {
        self.all.vms[self.at].known()
    }
}

/// A host at a round, with the VMs that it would hold after the moves so far.
#[derive(Clone, Copy)]
pub struct HostLoad<'a> {
    pub(super) all: Sampled<'a>,
    pub(super) at: usize,
    /// A VM that is tried on it.
    pub(super) added: Option<usize>,
}

impl<'a> HostLoad<'a> {
    /// Its id.
    pub fn id(&self) -> HostId {
        HostId::from_index(self.at)
    }

    /// What all its cores can give, in the unit of a [demand](VmLoad).
    #[inline]
    pub fn capacity(&self) -> f64 {
        self.all.board.hosts[self.at].capacity
    }

    /// What its VMs want now.
    #[inline]
    pub fn demand(&self) -> f64 {
        (self.all.hosts[self.at].demand() + self.added.map_or(0.0, |vm| self.all.vms[vm].demand())).max(0.0)
    }

    /// That demand over its capacity.
    #[inline]
    pub fn utilisation(&self) -> f64 {
        self.demand() / self.capacity()
    }

    /// The utilisation that these VMs would have given it at each of the last 30 rounds, ending with this one.
    pub fn history(&self) -> Vec<f64> {
        self.samples().known().iter().map(|demand| demand.max(0.0) / self.capacity()).collect()
    }

    /// Its VMs, in order of arrival. A host without any is off.
    pub fn vms(&self) -> Vec<VmLoad<'a>> {
        self.all.board.hosts[self.at].vms.iter().chain(&self.added).map(|&at| VmLoad { all: self.all, at }).collect()
    }

    /// What it draws when on, at this demand; 0 if the cluster does not say.
    pub fn watts(&self, demand: f64) -> f64 {
        self.all.board.watts(self.at, demand)
    }

    pub(super) fn samples(&self) -> Samples {
        let mut samples = self.all.hosts[self.at];
        self.added.into_iter().for_each(|vm| samples.add(&self.all.vms[vm], 1.0));
        samples
    }
}
