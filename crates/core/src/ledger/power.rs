//! Machines that are turned off, and boot when a task is placed on them.

use super::{Effect, Ledger};
use crate::{MachineId, PowerState, TaskId};

impl Ledger {
    pub(super) fn switch(&mut self, machine: MachineId, state: PowerState) {
        if std::mem::replace(&mut self.machines.state_mut(machine).power, state) != state {
            self.history.power.push((self.now, machine, state));
        }
    }

    /// Turns a machine off if it is on and no task runs on it or is on its way.
    pub(super) fn power_off(&mut self, machine: MachineId) {
        let state = self.machines.state(machine);
        if state.power == PowerState::On && (state.is_idle() || !state.up && state.running == 0) {
            self.switch(machine, PowerState::Off);
        }
    }

    /// Boots a machine that is off. Returns whether `task` has to wait for it.
    #[cold]
    pub(super) fn power_on(&mut self, machine: MachineId, task: Option<TaskId>) -> bool {
        if self.machines.state(machine).power == PowerState::Off {
            if self.cluster.spec(machine).power.boot_time.is_some_and(|seconds| seconds > 0.0) {
                self.switch(machine, PowerState::Booting);
                self.effects.push_back(Effect::Boot(machine));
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

    pub(super) fn end_boot(&mut self, machine: MachineId) {
        if self.machines.state(machine).power != PowerState::Booting {
            return;
        }
        self.switch(machine, PowerState::On);
        if self.rules.watch_idle && self.machines.state(machine).is_idle() {
            self.effects.push_back(Effect::Idle(machine));
        }
        self.machines.booting.remove(&machine).into_iter().flatten().for_each(|task| self.launch(task));
    }
}
