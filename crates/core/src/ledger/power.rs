//! Machines that are turned off and boot when a task is placed on them, and those that run at a lower speed.

use super::decisions::Checked;
use super::{DecisionError, Effect, Ledger};
use crate::{MachineId, PowerState, TaskId};

impl Ledger {
    pub(super) fn switch(&mut self, machine: MachineId, state: PowerState) {
        if std::mem::replace(&mut self.machines.state_mut(machine).power, state) != state {
            self.history.power.push((self.now, machine, state));
            if !self.hosting.vms.is_empty() {
                self.note_vm_power(machine);
            } else if state == PowerState::Off {
                self.end_lease(machine);
            }
        }
    }

    /// Turns a machine off if it is on and no task runs on it or is on its way. One that is rented is released.
    pub(super) fn power_off(&mut self, machine: MachineId) {
        let state = self.machines.state(machine);
        if state.power == PowerState::On && (state.is_idle() || !state.up && state.running == 0) {
            if state.up && self.lease_number(machine).is_some() {
                return self.close_machine(machine, false);
            }
            self.switch(machine, PowerState::Off);
        }
    }

    /// Boots a machine that is off. Returns whether `task` has to wait for it.
    #[cold]
    pub(super) fn power_on(&mut self, machine: MachineId, task: Option<TaskId>) -> bool {
        if self.machines.state(machine).power == PowerState::Off {
            if self.machines.state(machine).is_on_demand {
                self.switch(machine, PowerState::Booting);
                self.find_host(machine);
            } else if self.awaits_host(machine) {
                self.switch(machine, PowerState::Booting);
            } else if self.takes_time_to_boot(machine) {
                self.switch(machine, PowerState::Booting);
                self.begin_boot(machine);
            } else {
                self.switch(machine, PowerState::On);
                self.effects.extend((task.is_none() && self.rules.watch_idle).then_some(Effect::Idle(machine)));
            }
        }
        let booting = self.machines.state(machine).power == PowerState::Booting;
        if let Some(task) = task.filter(|_| booting) {
            self.machines.booting.entry(machine).or_default().push(task);
        }
        booting
    }

    fn takes_time_to_boot(&self, machine: MachineId) -> bool {
        self.cluster.spec(machine).power.boot_time.is_some_and(|seconds| seconds > 0.0)
    }

    /// For a machine that is marked as booting, and needs nothing more for that.
    pub(super) fn begin_boot(&mut self, machine: MachineId) {
        if self.takes_time_to_boot(machine) {
            self.effects.push_back(Effect::Boot(machine))
        } else {
            self.end_boot(machine)
        }
    }

    pub(super) fn end_boot(&mut self, machine: MachineId) {
        if self.machines.state(machine).power != PowerState::Booting || self.awaits_host(machine) {
            return;
        }
        self.switch(machine, PowerState::On);
        self.hand_over(machine);
        if self.rules.watch_idle && self.machines.state(machine).is_idle() {
            self.effects.push_back(Effect::Idle(machine));
        }
        self.machines.booting.remove(&machine).into_iter().flatten().for_each(|task| self.launch(task));
    }

    /// The level of a [physical](crate::Cluster::physical) machine. Level 0 is its full speed.
    #[inline]
    pub fn level(&self, physical: MachineId) -> usize {
        self.levels.get(physical.index()).map_or(0, |&level| level.into())
    }

    /// `is_host` says whether the policy took it for a host.
    pub(super) fn choose_level(&mut self, physical: MachineId, level: usize, is_host: bool) -> Checked {
        let (owners, is_vm) = (self.cluster.physical(), !is_host && self.cluster.hosts().is_some());
        let count = if is_vm { 1 } else { 1 + owners.attributes(physical).levels.len() };
        if level >= count {
            let machine = if is_vm { self.cluster.name(physical) } else { owners.name(physical) }.to_owned();
            return Err(DecisionError::NoLevel { machine, level, last: count - 1 }.into());
        } else if !self.rules.switches_power {
            return Err(DecisionError::OnlySimulated.into());
        }
        if count > 1 {
            self.set_level(physical, level);
            self.effects.push_back(Effect::Repace(physical));
        }
        Ok(())
    }

    pub(super) fn set_level(&mut self, physical: MachineId, level: usize) {
        if self.level(physical) != level {
            self.levels.resize(self.cluster.physical().count(), 0);
            self.levels[physical.index()] = level as u8;
            self.history.levels.push((self.now, physical, level));
        }
    }
}
