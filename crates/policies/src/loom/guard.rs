//! The queue, with its guard against starvation.
//!
//! The first task that fits starts, whoever it passes, until the oldest is overdue. That one then goes first, and if it
//! does not fit it gets a reservation, around which the others backfill. Both times are parts of the longest wait so
//! far, so the guard needs no setting, whether tasks take seconds or days.

use std::collections::BTreeSet;

use loadloom_core::index::{Backlog, Rank, Waiting, sortable};
use loadloom_core::{Availability, Internals, MachineId, Placement, Prefer, TaskId, View};

use super::place::Placer;
use super::{Part, Settings};
use crate::parts::backfill::Gap;
use crate::parts::dag::PerTask;
use crate::parts::queue::{entry, first_fitting};

/// A task is overdue after this part of the longest wait. If an overdue task starts within D, the longest wait settles
/// at D / (1 − OVERDUE), which is 1.5 D.
const OVERDUE: f64 = 1.0 / 3.0;

/// Its reservation is no earlier than this part of the longest wait, which leaves short tasks more time to backfill.
const PROMISED: f64 = 2.0 / 3.0;

/// Room that comes free only after half a year is held by services, and is not waited for.
const HORIZON: f64 = 180.0 * 86_400.0;

/// By priority, then by submit time, then by the rest of the rank.
type Seniority = ([u64; 4], TaskId);

pub(super) struct GuardedQueue {
    settings: Settings,
    waiting: Backlog,
    seniors: BTreeSet<Seniority>,
    /// When each task joined the queue.
    joined: PerTask<f64>,
    longest_wait: f64,
    /// The overdue task for which room was kept at the last choice.
    pub(super) kept_for: Option<TaskId>,
}

fn seniority(task: TaskId, [priority, first, second]: Rank, view: &View<'_>) -> Seniority {
    ([priority, sortable(view.task(task).submit()), first, second], task)
}

impl GuardedQueue {
    pub(super) fn new(settings: Settings) -> Self {
        let (waiting, seniors, joined) = Default::default();
        Self { settings, waiting, seniors, joined, longest_wait: 0.0, kept_for: None }
    }

    pub(super) fn insert(&mut self, task: TaskId, rank: Rank, view: &View<'_>) {
        self.waiting.insert(entry(task, rank, view));
        self.seniors.insert(seniority(task, rank, view));
        *self.joined.at(task) = view.now();
    }

    /// Takes out the task that is to start now, with its placement.
    pub(super) fn take(&mut self, placer: &Placer, view: &View<'_>) -> Option<(TaskId, Placement)> {
        if !self.waiting.may_fit(&Internals::of(view).rooms(Prefer::Fastest).total()) {
            return None;
        }
        let (chosen, placement) = self.choose(placer, view)?;
        let (rank, task) = chosen.key;
        self.waiting.remove(&chosen);
        self.seniors.remove(&seniority(task, rank, view));
        self.longest_wait = self.longest_wait.max(view.now() - self.joined.get(task));
        Some((task, placement))
    }

    fn choose(&mut self, placer: &Placer, view: &View<'_>) -> Option<(Waiting, Placement)> {
        let anywhere =
            |waiting: Waiting, placement| Some((waiting, placer.improve(waiting.task(), placement, |_| true, view)));
        self.kept_for = None;
        if let Some(overdue) = self.overdue(view) {
            let task = overdue.task();
            if let Some(placement) = view.place(task, Prefer::Fastest) {
                return anywhere(overdue, placement);
            }
            let reservation = &mut Internals::of(view).availability(1)[0];
            reservation.reserve(task, self.joined.get(task) + PROMISED * self.longest_wait, view);
            if reservation.time() < view.now() + HORIZON {
                self.kept_for = Some(task);
                return self.settings.has(Part::Backfill).then(|| self.backfill(task, reservation, placer, view))?;
            }
        }
        let (waiting, placement) = first_fitting(&mut self.waiting, Prefer::Fastest, view)?;
        anywhere(waiting, placement)
    }

    /// The most senior task, if it has waited too long.
    fn overdue(&mut self, view: &View<'_>) -> Option<Waiting> {
        while self.seniors.first().is_some_and(|&(_, task)| !Internals::of(view).is_ready(task)) {
            self.seniors.pop_first();
        }
        let &([priority, _, first, second], task) = self.seniors.first()?;
        let is_overdue = view.now() - self.joined.get(task) > OVERDUE * self.longest_wait;
        (is_overdue && self.settings.has(Part::Guard)).then(|| entry(task, [priority, first, second], view))
    }

    fn backfill(
        &self,
        blocked: TaskId,
        reservation: &mut Availability,
        placer: &Placer,
        view: &View<'_>,
    ) -> Option<(Waiting, Placement)> {
        let internals = Internals::of(view);
        let gap = Gap::before(blocked, reservation, Prefer::Fastest, view)?;
        let (waiting, placement) = gap.first_of(&self.waiting)?;
        let harmless =
            |machine: MachineId| gap.harmless(internals.demand(waiting.task()), waiting.need.estimate, &machine.into());
        Some((waiting, placer.improve(waiting.task(), placement, harmless, view)))
    }
}
