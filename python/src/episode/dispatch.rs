//! The agent that picks each task's machine.

use loadloom::Resource::{Cores, Gpus, Io, Memory};
use loadloom::{Decision, Event, MachineId, Policy, TaskId, View};
use pyo3::prelude::*;

use super::{Agent, Turn, features};
use crate::machines::array;

pub(crate) const TASK_FEATURES: [&str; 8] =
    ["estimate", "cores", "memory", "io", "gpus", "priority", "age", "time_to_deadline"];

pub(crate) const MACHINE_FEATURES: [&str; 12] = [
    "speed",
    "cores",
    "free_cores",
    "core_load",
    "memory_load",
    "io_load",
    "gpu_load",
    "running",
    "queued",
    "backlog",
    "estimate",
    "transfer_time",
];

/// Offers the tasks in the order of any policy that picks one machine for each, and places those that span machines.
pub(super) struct Dispatching {
    /// Each of its `Enqueue`s stands for a question, whose answer replaces the machine.
    policy: Box<dyn Policy + Send>,
    /// The task of the last question.
    asked: TaskId,
    /// By machine: when it would be through with what it was sent, by the estimates and with all cores busy.
    drained: Vec<f64>,
}

impl Dispatching {
    pub(super) fn new(machines: usize) -> Self {
        let policy = Box::new(loadloom_policies::dispatching(|_, _| Ok(MachineId::from_index(0))));
        Self { policy, asked: TaskId::from_index(0), drained: vec![0.0; machines] }
    }

    fn backlog(&self, machine: MachineId, view: &View<'_>) -> f64 {
        let idle = view.machine(machine).running() + view.machine(machine).queued() == 0;
        if idle { 0.0 } else { (self.drained[machine.index()] - view.now()).max(0.0) }
    }
}

impl Agent for Dispatching {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        self.policy.observe(event, view);
    }

    fn turn(&mut self, view: &View<'_>) -> Turn {
        match self.policy.decide(view) {
            Some(Decision::Enqueue(task, _)) => {
                self.asked = task;
                Turn::Ask
            }
            decision => decision.map_or(Turn::Wait, Turn::Apply),
        }
    }

    /// The task's features, the machines', which of them can hold it, its name, and the time.
    fn question<'py>(&self, py: Python<'py>, view: &View<'_>) -> PyResult<Bound<'py, PyAny>> {
        let (id, now) = (self.asked, view.now());
        let task = view.task(id);
        let [cores, memory, io, gpus] = [Cores, Memory, Io, Gpus].map(|resource| task.request(resource));
        let left = task.deadline().map_or(0.0, |deadline| deadline - now);
        let own: [_; TASK_FEATURES.len()] =
            [task.estimate(), cores, memory, io, gpus, task.priority(), now - task.submit(), left];
        let machines = view.machines().flat_map(|machine| -> [_; MACHINE_FEATURES.len()] {
            [
                machine.speed(),
                machine.capacity(Cores),
                machine.free(Cores),
                machine.load(Cores),
                machine.load(Memory),
                machine.load(Io),
                machine.load(Gpus),
                machine.running() as f64,
                machine.queued() as f64,
                self.backlog(machine.id(), view),
                task.estimate_on(machine.id()),
                task.transfer_time(machine.id()),
            ]
        });
        let mask = array(py, view.machines().map(|machine| machine.can_hold(id)))?;
        let (own, machines) = (features(py, own)?, features(py, machines)?);
        Ok((own, machines, mask, task.name(), now).into_pyobject(py)?.into_any())
    }

    fn answer(&mut self, action: usize, view: &View<'_>) -> Option<Decision> {
        let (task, machine) = (view.task(self.asked), MachineId::from_index(action));
        let share = task.request(Cores) / view.machine(machine).capacity(Cores);
        self.drained[action] = view.now() + self.backlog(machine, view) + share * task.estimate_on(machine);
        Some(Decision::Enqueue(self.asked, machine))
    }
}
