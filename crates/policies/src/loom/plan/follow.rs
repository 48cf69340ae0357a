//! Keeps to a script: each machine starts its tasks in the script's order, each when it is ready and there is room.

use std::collections::VecDeque;

use loadloom_core::{Decision, Event, Internals, MachineId, Policy, TaskId, View};

use crate::parts::dag::PerTask;
use crate::parts::ranking::affected_machines;

/// A schedule without its times.
#[derive(Clone, Default)]
pub(super) struct Script {
    /// Each task with its machine. Parents come before their children, so following it cannot deadlock.
    pub(super) steps: Vec<(TaskId, MachineId)>,
    /// Whether each parent's data is sent as soon as it is there, and not only when the child starts.
    pub(super) prefetches: bool,
}

pub(super) struct Follower {
    lines: Vec<VecDeque<TaskId>>,
    /// By task: its machine, and whether it has been announced as ready.
    places: PerTask<Option<(MachineId, bool)>>,
    prefetches: Vec<(TaskId, MachineId)>,
    /// Machines whose next task may be able to start.
    to_check: Vec<MachineId>,
}

impl Follower {
    pub(super) fn new(script: &Script, machines: usize) -> Self {
        let (mut lines, mut places) = (vec![VecDeque::new(); machines], PerTask::default());
        for &(task, machine) in &script.steps {
            lines[machine.index()].push_back(task);
            *places.at(task) = Some((machine, false));
        }
        let prefetches = if script.prefetches { script.steps.clone() } else { Vec::new() };
        Self { lines, places, prefetches, to_check: Vec::new() }
    }

    fn is_announced(&self, task: TaskId) -> bool {
        self.places.get(task).is_some_and(|(_, announced)| announced)
    }

    pub(super) fn into_waiting(mut self) -> impl Iterator<Item = TaskId> {
        std::mem::take(&mut self.lines).into_iter().flatten().filter(move |&task| self.is_announced(task))
    }
}

impl Policy for Follower {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Ready(task) => {
                if let Some((machine, announced)) = self.places.at(task) {
                    *announced = true;
                    self.to_check.push(*machine);
                }
            }
            Event::Ended(_) => affected_machines(event, view, |machine| self.to_check.push(machine)),
            _ => {}
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        while let Some((task, machine)) = self.prefetches.pop() {
            if !Internals::of(view).parents(task).is_empty() {
                return Some(Decision::Prefetch(task, machine));
            }
        }
        while let Some(&machine) = self.to_check.last() {
            let next = self.lines[machine.index()].front().copied();
            match next.filter(|&task| self.is_announced(task) && view.machine(machine).has_room(task)) {
                Some(task) => {
                    self.lines[machine.index()].pop_front();
                    return Some(Decision::Start(task, machine.into()));
                }
                None => drop(self.to_check.pop()),
            }
        }
        None
    }
}
