//! EASY backfilling: the first blocked task has a reservation, and a later one may start if it does not delay that.

use loadloom_core::index::{Backlog, Waiting};
use loadloom_core::{Decision, Event, Hold, Internals, Placement, Policy, TaskId, View};

use super::gap::Gap;
use super::queue::{Queueing, live_head};

pub(super) struct Easy {
    queueing: Queueing,
    waiting: Backlog,
    /// If nothing could start at the last decision, and tasks have only arrived since: the one that was blocked, and until
    /// when the others stay so by themselves.
    standstill: Option<(TaskId, f64)>,
    /// Those that have arrived since.
    new: Vec<Waiting>,
}

impl Easy {
    pub(super) fn new(queueing: Queueing) -> Self {
        Self { queueing, waiting: Backlog::default(), standstill: None, new: Vec::new() }
    }

    fn backfill(&mut self, blocked: TaskId, only_new: bool, view: &View<'_>) -> Option<(Waiting, Placement)> {
        let (internals, prefer) = (Internals::of(view), self.queueing.prefer);
        let room = internals.rooms(prefer).total();
        self.new.retain(|task| only_new && room.covers(&task.need.amounts));
        if only_new && self.new.is_empty() {
            return None;
        }
        if !self.waiting.may_fit(&room) {
            self.standstill = Some((blocked, f64::INFINITY));
            return None;
        }
        let reservation = &mut internals.availability(1)[0];
        reservation.reserve(blocked, 0.0, view);
        self.standstill = Some((blocked, reservation.time()));
        let gap = Gap::reserved(blocked, reservation, prefer, view)?;
        if !only_new {
            return gap.first_of(&self.waiting);
        }
        self.new.sort_unstable_by_key(|task| task.key);
        self.new.drain(..).find_map(|task| Some((task, gap.may_pass(&task.need).then(|| gap.place(&task))??)))
    }
}

impl Policy for Easy {
    #[inline]
    fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Ready(task) => {
                let waiting = self.queueing.waiting(task, view);
                self.new.extend(self.standstill.map(|_| waiting));
                self.waiting.insert(waiting);
            }
            Event::Submitted(_) => {}
            _ => self.standstill = None,
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        let head = live_head(&mut self.waiting, view)?;
        let only_new = self.standstill.is_some_and(|(blocked, until)| blocked == head && view.now() <= until);
        let (waiting, placement) = match (!only_new).then(|| view.place(head, self.queueing.prefer)).flatten() {
            Some(placement) => (*self.waiting.head()?, placement),
            None => self.backfill(head, only_new, view)?,
        };
        self.standstill = None;
        self.waiting.remove(&waiting);
        Some(Decision::Start(waiting.task(), placement))
    }

    fn hold(&self, _: TaskId, _: &View<'_>) -> Option<Hold> {
        self.waiting.head().map(|first| Hold::Reservation(first.task()))
    }
}
