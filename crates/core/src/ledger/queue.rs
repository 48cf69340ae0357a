//! A machine's own queue: in arrival order, and each task starts as soon as it fits.

use std::collections::VecDeque;

use crate::index::{Backlog, Waiting};
use crate::{Amounts, Demand, Resource, TaskId};

/// How many tasks at the front are simply scanned. Most queues never grow past it.
const SCANNED: usize = 8;

#[derive(Clone, Debug, Default)]
pub(crate) struct MachineQueue {
    /// The oldest tasks.
    front: VecDeque<TaskId>,
    /// The tasks that came while `front` was full, or after those.
    rest: Option<Box<Backlog>>,
    arrivals: u64,
}

impl MachineQueue {
    pub(super) fn push(&mut self, task: TaskId, demand: &Demand) {
        if self.front.len() < SCANNED && self.rest.as_ref().is_none_or(|rest| rest.is_empty()) {
            self.front.push_back(task);
        } else {
            self.arrivals += 1;
            self.rest.get_or_insert_default().insert(Waiting::new(task, [self.arrivals, 0, 0], demand, 0.0));
        }
    }

    /// The tasks, oldest first.
    pub(crate) fn tasks(&self) -> impl Iterator<Item = TaskId> {
        let mut rest = self.rest.clone();
        self.front.iter().copied().chain(std::iter::from_fn(move || {
            let rest = rest.as_mut()?;
            let head = *rest.head()?;
            rest.remove(&head);
            Some(head.task())
        }))
    }

    /// Takes out the oldest task that fits in `room`.
    pub(super) fn pop_fitting<'a>(&mut self, room: &Amounts, demand: impl Fn(TaskId) -> &'a Demand) -> Option<TaskId> {
        if room[Resource::Cores] == 0 {
            return None;
        }
        if self.front.front().is_some_and(|&task| room.covers(&demand(task).total)) {
            return self.front.pop_front();
        }
        if let Some(at) = self.front.iter().position(|&task| room.covers(&demand(task).total)) {
            return self.front.remove(at);
        }
        let rest = self.rest.as_mut()?;
        let (waiting, ()) = rest.find(room, |_, _, _| true, |_| Some(()))?;
        rest.remove(&waiting);
        Some(waiting.task())
    }
}
