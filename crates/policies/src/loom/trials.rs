//! Short trials in the room that is kept for a blocked task, where a preempted task starts over.
//!
//! Many tasks end long before their estimates. Each gets one try, in room that would otherwise be idle, so the work that is
//! lost costs others next to nothing. The queue rests during a round of trials, and so never counts on their estimates.

use std::collections::BTreeSet;

use loadloom_core::index::{Backlog, Waiting};
use loadloom_core::{Decision, Event, Prefer, TaskId, View};

use crate::parts::due_by;
use crate::parts::queue::take_first_fitting;

/// The seconds of a round, and the least part of them that a trial gets.
const ROUND: f64 = 300.0;
const LEAST_TRIAL: f64 = 0.5;

#[derive(Default)]
pub(super) struct Trials {
    /// The tasks that have not had one, among others that have started since.
    untried: Backlog,
    under_way: BTreeSet<TaskId>,
    /// When the round ends, and whether the policy will be woken then.
    end: (f64, bool),
}

impl Trials {
    pub(super) fn add(&mut self, entry: Waiting) {
        self.untried.insert(entry);
    }

    pub(super) fn remove(&mut self, entry: &Waiting) {
        self.untried.remove(entry);
    }

    pub(super) fn observe(&mut self, event: Event) {
        if let Event::Ended(task) = event {
            self.under_way.remove(&task);
        }
    }

    pub(super) fn are_under_way(&self) -> bool {
        !self.under_way.is_empty()
    }

    pub(super) fn end_round(&mut self) {
        self.end.0 = f64::NEG_INFINITY;
    }

    /// Begins a round, or carries on with the present one.
    pub(super) fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        if self.under_way.is_empty() {
            self.end = (view.now() + ROUND, false);
        } else if self.end.0 <= due_by(view) {
            // One that still waits for its data or a boot is stopped once it runs.
            return self
                .under_way
                .iter()
                .copied()
                .find(|&task| view.task(task).can_be_preempted())
                .map(Decision::Preempt);
        }
        let has_time = self.end.0 - view.now() >= ROUND * LEAST_TRIAL;
        if let Some((task, placement)) =
            has_time.then(|| take_first_fitting(&mut self.untried, Prefer::Fastest, view)).flatten()
        {
            self.under_way.insert(task);
            return Some(Decision::Start(task, placement));
        }
        (self.are_under_way() && !std::mem::replace(&mut self.end.1, true)).then_some(Decision::WakeAt(self.end.0))
    }
}
