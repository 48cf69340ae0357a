//! Machines that go down and come up.

use super::{Effect, Ledger};
use crate::tasks::Stage;
use crate::{Amounts, Event, MachineId, PowerState, Reason, Resource};

impl Ledger {
    pub(super) fn take_down(&mut self, machine: MachineId, failed: bool, for_good: bool) {
        self.set_out(machine, true);
        self.close_machine(machine, failed);
        if for_good && self.requests.strand(self.machines.retire(machine)) {
            self.drop_stranded();
        }
    }

    /// The machine takes no more tasks. Those that run on it are lost if it has `failed`.
    pub(super) fn close_machine(&mut self, machine: MachineId, failed: bool) {
        self.pending.is_unsettled = true;
        if self.machines.state(machine).up {
            self.set_presence(machine, false);
        }
        self.evict_all_suspended(machine);
        let mut is_busy = false;
        let is_empty = self.machines.state(machine).is_idle();
        for task in if is_empty { Vec::new() } else { self.tasks_on(machine) } {
            match self.tasks.stage(task) {
                Stage::Running => {
                    is_busy = true;
                    self.effects.extend(failed.then_some(Effect::Stop(task)));
                }
                Stage::Staging => self.withdraw(task),
                _ => self.unsend(task),
            }
        }
        self.machines.state_mut(machine).clear_queue();
        if !is_busy {
            self.switch(machine, PowerState::Off);
        }
    }

    /// Drops the ready tasks that only machines which have gone for good could have run.
    fn drop_stranded(&mut self) {
        for task in self.live_tasks() {
            if matches!(self.tasks.stage(task), Stage::Ready | Stage::Held)
                && self.requests.misfit(&self.workload, task).is_some()
            {
                self.drop_task(task, Reason::NoMachineLeft);
            }
        }
    }

    pub(super) fn bring_up(&mut self, machine: MachineId, taken: &Amounts) {
        if self.rented_type(machine).is_some() && !self.machines.state(machine).up {
            return self.set_out(machine, false);
        }
        let left = (*taken != Amounts::ZERO).then(|| self.machines.nominal(machine).less(taken));
        if left.is_some_and(|left| left[Resource::Cores] == 0) {
            return;
        }
        if !self.machines.state(machine).up {
            // A VM may have to wait for its host, and then boots when a task needs it.
            if !self.machines.state(machine).is_on_demand && !self.awaits_host(machine) {
                self.switch(machine, PowerState::On);
            }
            self.set_presence(machine, true);
            self.pending.freed.push(machine);
            self.effects.extend(self.rules.watch_idle.then_some(Effect::Idle(machine)));
        }
        if let Some(left) = left {
            self.machines.restrict(machine, left);
            self.note_capacity(machine);
        }
    }

    pub(super) fn set_presence(&mut self, machine: MachineId, up: bool) {
        self.machines.set_mode(machine, self.sharing(machine), up);
        self.note_capacity(machine);
        self.note_for_pods(machine);
        self.history.presence.push((self.now, machine, up));
        self.events.push_back(if up { Event::MachineUp(machine) } else { Event::MachineDown(machine) });
    }
}
