//! A central queue from which somebody else, such as a learning agent, picks the task that starts next.
//!
//! A picked task that does not fit waits until it does. Always picking the oldest gives `fcfs` or, with backfilling,
//! `easy` without priorities.

use std::collections::{BTreeSet, HashMap};

use loadloom_core::index::{Backlog, Waiting, sortable};
use loadloom_core::{Decision, Event, Internals, Policy, Prefer, TaskId, Time, View};

use crate::parts::gap::Gap;
use crate::parts::queue::{entry, first_fitting};

/// A policy that does nothing until a task is picked.
pub struct PickedQueue {
    window: usize,
    backfills: bool,
    /// The tasks that wait and are not picked: by age, by task, and for backfilling.
    order: BTreeSet<(Time, TaskId)>,
    entries: HashMap<TaskId, (Time, Waiting)>,
    backlog: Backlog,
    picked: Option<TaskId>,
}

impl PickedQueue {
    /// Picks are among the oldest `window` tasks. If it `backfills`, any task may pass a picked one that it does not delay.
    pub fn new(window: usize, backfills: bool) -> Self {
        let (order, entries, backlog) = Default::default();
        Self { window, backfills, order, entries, backlog, picked: None }
    }

    /// The tasks to pick from, oldest first.
    pub fn window(&self) -> impl Iterator<Item = TaskId> {
        self.order.iter().take(self.window).map(|&(_, task)| task)
    }

    /// How many tasks wait, in the window and behind it.
    pub fn length(&self) -> usize {
        self.order.len()
    }

    /// Whether it is time for a pick: none is pending, and some task could start.
    pub fn needs_pick(&mut self, view: &View<'_>) -> bool {
        self.picked.is_none()
            && (self.window().any(|task| view.place(task, Prefer::Fastest).is_some())
                || self.backfills && first_fitting(&mut self.backlog, Prefer::Fastest, view).is_some())
    }

    /// Has a waiting task start next.
    pub fn pick(&mut self, task: TaskId) {
        self.remove(task);
        self.picked = Some(task);
    }

    fn remove(&mut self, task: TaskId) {
        if let Some((since, waiting)) = self.entries.remove(&task) {
            self.order.remove(&(since, task));
            self.backlog.remove(&waiting);
        }
    }
}

impl Policy for PickedQueue {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Ready(task) => {
                let since = view.task(task).ready().unwrap_or(view.now());
                let waiting = entry(task, [0.0, 0.0, since].map(sortable), view);
                self.order.insert((Time::new(since), task));
                self.entries.insert(task, (Time::new(since), waiting));
                self.backlog.insert(waiting);
            }
            Event::Dropped(task) => {
                self.remove(task);
                self.picked.take_if(|picked| *picked == task);
            }
            _ => {}
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        if let Some(placement) = view.place(self.picked?, Prefer::Fastest) {
            return Some(Decision::Start(self.picked.take()?, placement));
        }
        let blocked = self.picked.filter(|_| self.backfills)?;
        let reservation = &mut Internals::of(view).availability(1)[0];
        let (waiting, placement) = Gap::before(blocked, reservation, Prefer::Fastest, view)?.first_of(&self.backlog)?;
        self.remove(waiting.task());
        Some(Decision::Start(waiting.task(), placement))
    }
}
