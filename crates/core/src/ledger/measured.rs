//! Use that changes while a task runs: by its steps, as a real run measures it, and through other users.

use std::collections::BTreeMap;

use super::Ledger;
use super::monitor::Load;
use crate::{Amounts, Event, MachineId, TaskId};

#[derive(Clone, Debug, Default)]
pub(super) struct Measured {
    /// In place of what the workload says: a task's work, once it is known, and its use.
    tasks: BTreeMap<TaskId, (Option<f64>, Amounts)>,
    foreign_load: BTreeMap<MachineId, Amounts>,
}

impl Ledger {
    /// The task's true work: as measured, or else as the workload has it.
    #[inline]
    pub(crate) fn true_work(&self, task: TaskId) -> f64 {
        self.measured.tasks.get(&task).and_then(|&(work, _)| work).unwrap_or_else(|| self.workload.work(task))
    }

    /// The task's true peak use: as measured, or else as the workload has it.
    #[inline]
    pub(crate) fn true_use(&self, task: TaskId) -> Amounts {
        self.measured_use(task).unwrap_or_else(|| self.workload.peak_use(task))
    }

    #[inline]
    pub(super) fn measured_use(&self, task: TaskId) -> Option<Amounts> {
        self.measured.tasks.get(&task).map(|&(_, used)| used)
    }

    pub(super) fn measure(&mut self, task: TaskId, work: Option<f64>, used: Amounts) {
        self.note(task, Load::UseEnds);
        self.measured.tasks.insert(task, (work, used));
        self.note(task, Load::UseBegins);
    }

    pub(super) fn sample(&mut self, task: TaskId, used: Amounts) {
        self.measure(task, None, used.with_strict(self.request(task)));
        self.report_machines_of(task);
    }

    fn report_machines_of(&mut self, task: TaskId) {
        let placement = self.tasks.placement(task);
        self.events.extend(placement.iter().flat_map(|placement| placement.machines()).map(Event::Reported));
    }

    /// The step of its use that the task is in.
    #[inline]
    pub fn step(&self, task: TaskId) -> usize {
        self.steps.get(task.index()).map_or(0, |&step| step as usize)
    }

    pub(super) fn enter_step(&mut self, task: TaskId, step: usize) {
        if !self.workload.use_steps(task).is_empty() {
            self.steps[task.index()] = step as u32;
            self.history.steps.resize(self.steps.len(), Vec::new());
            let reached = &mut self.history.steps[task.index()];
            if reached.is_empty() {
                reached.reserve_exact(self.workload.use_steps(task).len());
            }
            reached.push((self.now, step as u32));
        }
    }

    pub(super) fn next_step(&mut self, task: TaskId) {
        self.note(task, Load::UseEnds);
        self.enter_step(task, self.step(task) + 1);
        self.note(task, Load::UseBegins);
        if !self.rules.stale_loads {
            self.report_machines_of(task);
        }
    }

    pub(super) fn set_foreign_load(&mut self, machine: MachineId, load: Amounts) {
        let before = self.measured.foreign_load.insert(machine, load).unwrap_or_default();
        self.shift_load(machine, &before, &load);
        self.events.push_back(Event::Reported(machine));
    }
}
