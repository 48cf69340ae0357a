//! What only a real run has to tell: measured use, other users, and placements that come to nothing.

use super::Ledger;
use super::monitor::Load;
use crate::{Amounts, Event, MachineId, Resource, TaskId};

/// The MiB in which right-sizing goes in a real run, where samples of a smaller process mean little.
const MEMORY_STEP: f64 = 16.0;

/// What has been measured of a task, in place of what the workload says.
#[derive(Clone, Copy, Debug)]
pub(super) struct Measurement {
    work: Option<f64>,
    used: Amounts,
}

impl Ledger<'_> {
    /// Makes right-sizing suit a real engine, which may grant only `whole_cores`. Call it after [`Self::with_rules`].
    pub fn make_real(&mut self, whole_cores: bool) {
        if let Some(sizer) = &mut self.sizer {
            sizer.steps = [if whole_cores { 1.0 } else { sizer.steps[0] }, MEMORY_STEP];
        }
    }

    /// The task's true work: as measured, or else as the workload has it.
    #[inline]
    pub(crate) fn true_work(&self, task: TaskId) -> f64 {
        self.measured.get(&task).and_then(|measured| measured.work).unwrap_or_else(|| self.workload.work(task))
    }

    /// The same for its use.
    #[inline]
    pub(crate) fn true_use(&self, task: TaskId) -> Amounts {
        self.measured_use(task).unwrap_or_else(|| self.workload.used(task))
    }

    #[inline]
    pub(super) fn measured_use(&self, task: TaskId) -> Option<Amounts> {
        self.measured.get(&task).map(|measured| measured.used)
    }

    fn take_measurement(&mut self, task: TaskId, measurement: Measurement) {
        self.note(task, Load::Left);
        self.measured.insert(task, measurement);
        self.note(task, Load::Entered);
    }

    /// The running task now uses this much. GPUs are not measured.
    pub fn sample(&mut self, task: TaskId, mut used: Amounts) {
        used[Resource::Gpus] = self.request(task)[Resource::Gpus];
        self.take_measurement(task, Measurement { work: None, used });
        let machines: Vec<_> = self.placement(task).iter().flat_map(|placement| placement.machines()).collect();
        self.events.extend(machines.into_iter().map(Event::Reported));
    }

    /// What the task took in all. Call it just before it ends.
    pub fn measure(&mut self, task: TaskId, work: f64, used: Amounts) {
        self.take_measurement(task, Measurement { work: Some(work), used });
    }

    /// The running task has left its machines with no result, and is ready again.
    pub fn withdraw(&mut self, task: TaskId) {
        self.vacate(task);
        self.take_back(task);
    }

    /// Others now put this load on the machine, besides the background that the cluster states.
    pub fn set_foreign_load(&mut self, machine: MachineId, load: Amounts) {
        let before = self.foreign.insert(machine, load).unwrap_or_default();
        self.shift_load(machine, &before, &load);
        self.events.push(Event::Reported(machine));
    }

    /// Like [`Self::bring_up`], with `taken` allocated to others. A machine that has no core left stays down.
    pub fn bring_up_without(&mut self, machine: MachineId, taken: Amounts) {
        let left = self.machines.nominal(machine).less(&taken);
        if left[Resource::Cores] > 0 {
            self.bring_up(machine);
            self.machines.restrict(machine, left);
        }
    }
}
