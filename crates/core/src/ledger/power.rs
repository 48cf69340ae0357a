//! Machines that are turned off, and boot when a task is placed on them.

use super::Ledger;
use crate::{MachineId, PowerState, TaskId};

/// Something for which the engine must keep the time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PowerChange {
    /// The machine has no task from now on.
    Idle(MachineId),
    /// The machine has begun to boot.
    Booting(MachineId),
}

impl Ledger<'_> {
    /// A change that the engine has yet to hear of.
    #[inline]
    pub fn next_power_change(&mut self) -> Option<PowerChange> {
        self.power_changes.pop()
    }

    pub(super) fn switch(&mut self, machine: MachineId, state: PowerState) {
        if std::mem::replace(&mut self.machines.slot_mut(machine).power, state) != state {
            self.records.power.push((self.now, machine, state));
        }
    }

    /// Turns a machine off if it is on and no task runs on it or is on its way. Returns whether it is off.
    pub fn power_off(&mut self, machine: MachineId) -> bool {
        let slot = self.machines.slot(machine);
        if slot.power == PowerState::On && (slot.is_idle() || !slot.up && slot.running == 0) {
            self.switch(machine, PowerState::Off);
        }
        self.machines.slot(machine).power == PowerState::Off
    }

    /// Boots a machine that is off. Returns whether `task` has to wait for it.
    #[cold]
    pub(super) fn power_on(&mut self, machine: MachineId, task: Option<TaskId>) -> bool {
        if self.machines.slot(machine).power == PowerState::Off {
            let slow = self.cluster.spec(machine).power.boot_time.is_some_and(|seconds| seconds > 0.0);
            self.switch(machine, if slow { PowerState::Booting } else { PowerState::On });
            self.power_changes.extend(slow.then_some(PowerChange::Booting(machine)));
            self.power_changes
                .extend((!slow && task.is_none() && self.rules.watch_idle).then_some(PowerChange::Idle(machine)));
        }
        let booting = self.machines.slot(machine).power == PowerState::Booting;
        if let Some(task) = task.filter(|_| booting) {
            self.booting.entry(machine).or_default().push(task);
        }
        booting
    }

    /// The machine's boot time is over. Returns the tasks that this sets going.
    pub fn booted(&mut self, machine: MachineId) -> Vec<TaskId> {
        if self.machines.slot(machine).power != PowerState::Booting {
            return Vec::new();
        }
        self.switch(machine, PowerState::On);
        self.power_changes.extend(
            (self.rules.watch_idle && self.machines.slot(machine).is_idle()).then_some(PowerChange::Idle(machine)),
        );
        let mut tasks = self.booting.remove(&machine).unwrap_or_default();
        tasks.retain(|&task| self.launch(task));
        tasks
    }
}
