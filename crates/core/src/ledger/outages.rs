//! Machines that go down and come up.

use super::monitor::Load;
use super::{Ledger, PowerChange};
use crate::index::Rooms;
use crate::records::Stage;
use crate::{Amounts, Event, MachineId, PowerState, Reason, TaskId};

#[derive(Debug)]
pub(super) struct Outages {
    /// By machine: the tasks sent there, among them some that have left.
    residents: Vec<Vec<TaskId>>,
    /// What each machine offers that has not gone for good.
    lasting: Rooms,
}

impl Outages {
    pub(super) fn new(ledger: &Ledger<'_>) -> Self {
        Self { residents: vec![Vec::new(); ledger.cluster.count()], lasting: ledger.machines.empty().clone() }
    }
}

impl Ledger<'_> {
    fn is_on(&self, task: TaskId, machine: MachineId) -> bool {
        matches!(self.records.get(task).stage, Stage::Inbound | Stage::Queued | Stage::Staging | Stage::Running)
            && self.placement(task).is_some_and(|placement| placement.machines().any(|own| own == machine))
    }

    /// The tasks on a machine, in file order.
    fn residents(&mut self, machine: MachineId) -> Vec<TaskId> {
        let mut tasks = self
            .outages
            .as_mut()
            .map(|outages| std::mem::take(&mut outages.residents[machine.index()]))
            .unwrap_or_default();
        tasks.retain(|&task| self.is_on(task, machine));
        tasks.sort_unstable();
        tasks.dedup();
        self.outages.iter_mut().for_each(|outages| outages.residents[machine.index()].clone_from(&tasks));
        tasks
    }

    /// Remembers that a task is being sent to a machine.
    #[inline]
    pub(super) fn admit(&mut self, task: TaskId, machine: MachineId) {
        let Some(outages) = &self.outages else { return };
        let slot = self.machines.slot(machine);
        if outages.residents[machine.index()].len() > 8 + 2 * (slot.running + slot.queued + slot.inbound) as usize {
            self.residents(machine);
        }
        self.outages.iter_mut().for_each(|outages| outages.residents[machine.index()].push(task));
    }

    /// What the machine offers when it is up; nothing if it has gone for good.
    pub(crate) fn lasting(&self, machine: MachineId) -> Amounts {
        let gone = self.outages.as_ref().is_some_and(|outages| outages.lasting.get(machine) == Amounts::ZERO);
        if gone { Amounts::ZERO } else { *self.machines.nominal(machine) }
    }

    /// The machine takes no more tasks, and those that wait on it are ready again. Returns those that run on it: if it
    /// has failed, the engine must end them as lost. The rules must allow retries.
    pub fn take_down(&mut self, machine: MachineId, for_good: bool) -> Vec<TaskId> {
        if self.machines.slot(machine).up {
            self.machines.set_mode(machine, self.sharing(machine), false);
            self.records.presence.push((self.now, machine, false));
            self.events.push(Event::MachineDown(machine));
        }
        let mut running = self.residents(machine);
        running.retain(|&task| {
            match self.records.get(task).stage {
                Stage::Running => return true,
                Stage::Staging => self.vacate(task),
                _ => self.note(task, Load::Unsent),
            }
            self.take_back(task);
            false
        });
        let slot = self.machines.slot_mut(machine);
        (slot.queued, slot.inbound, slot.queue) = (0, 0, None);
        if running.is_empty() {
            self.switch(machine, PowerState::Off);
        }
        if for_good {
            self.retire(machine);
        }
        running
    }

    /// Drops the tasks that only this machine could have run.
    fn retire(&mut self, machine: MachineId) {
        let Some(outages) = &mut self.outages else { return };
        outages.lasting.set(machine, &Amounts::ZERO);
        let mut stranded = false;
        for (demand, misfit) in
            self.demands[..self.workload.shapes().len()].iter_mut().filter(|(_, misfit)| misfit.is_none())
        {
            *misfit = outages.lasting.place(demand).is_none().then(|| Box::new(Reason::NoMachineLeft));
            stranded |= misfit.is_some();
        }
        for task in self.workload.ids().take(if stranded { usize::MAX } else { 0 }) {
            if self.records.get(task).stage == Stage::Ready && self.misfit(task).is_some() {
                self.drop_task(task, Reason::NoMachineLeft);
            }
        }
    }

    /// The machine has joined or returned, booted. Call [`Self::start_queued`] afterwards.
    pub fn bring_up(&mut self, machine: MachineId) {
        if !self.machines.slot(machine).up {
            self.machines.set_mode(machine, self.sharing(machine), true);
            self.switch(machine, PowerState::On);
            self.records.presence.push((self.now, machine, true));
            self.events.push(Event::MachineUp(machine));
            self.freed.push(machine);
            self.power_changes.extend(self.rules.watch_idle.then_some(PowerChange::Idle(machine)));
        }
    }
}
