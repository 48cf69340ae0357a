//! Who preempts whom, where the cluster allows it.
//!
//! Most of the slowdown is that of tasks which turn out to be very short, so a new task gets a trial at the expense of
//! those that have run for long. An overdue task takes its room from those that have waited less.

use loadloom_core::{Decision, Event, Internals, Preemption, Prefer, TaskId, TaskView, View};

use super::learning::FLOOR;
use super::order::Order;
use crate::parts::contest::{Contest, Discipline, Standing};
use crate::parts::victims::making_room;

/// A task preempts for its wait after this part of the longest so far.
pub(super) const OVERDUE: f64 = 0.5;

/// It preempts those that have waited less than this part as long, and have had their trial.
const JUNIOR: f64 = 0.7;

/// If they are too few, the next look is after this part of its wait.
const LOOK_GAP: f64 = 0.01;

/// A new task is taken to last for these seconds, moved towards its expected run time by the power `TRUST`.
const TRIAL: f64 = 60.0;
const TRUST: f64 = 0.25;

/// A running task is favoured by the first factor, and by the second for each preemption that it has had.
const FAVOUR: (f64, f64) = (10.0, 1.5);

/// Its standing is renewed after its time run plus the first figure, times the second.
const REVIEW: (f64, f64) = (30.0, 3.0);

/// The preemptions that each task adds to the budget, and by how many beyond the running tasks that may be overdrawn.
const BUDGET: f64 = 0.4;
const BUDGET_SCALE: f64 = 100.0;

/// The seconds that a task has waited so far, over all its segments.
pub(super) fn waited(task: &TaskView<'_>, view: &View<'_>) -> f64 {
    view.now() - task.ready().unwrap_or(view.now()) - task.time_run()
}

/// Whether the task may start where an overdue one waits, since that can take all of the room back.
fn may_pass(task: TaskId, view: &View<'_>) -> bool {
    let internals = Internals::of(view);
    let total = &internals.demand(task).total;
    let frees_all = view.preemption().frees(total) == *total || view.task(task).suspended_on().is_some();
    frees_all && internals.is_preemptible(task) && view.preemption() != Preemption::Requeue
}

/// With the factor by which preempting is made harder, to keep within the budget.
struct LeastBulk<'a>(&'a Order, f64);

impl LeastBulk<'_> {
    /// The longer a task has run, the longer it is expected to go on, up to what is left of its estimate.
    fn bulk(&self, task: &TaskView<'_>, delay: f64, view: &View<'_>) -> f64 {
        let (guess, left) =
            (task.time_run() + TRIAL * libm::pow(self.0.expected(task.id()) / TRIAL, TRUST), task.estimate_left());
        let seconds = delay + if left > 0.0 { guess.min(left + FLOOR) } else { guess };
        self.0.of_workflow(task.id(), view).unwrap_or_else(|| seconds * self.0.powers(task, view)[0])
    }
}

impl Discipline for LeastBulk<'_> {
    fn waiting(&self, task: TaskId, view: &View<'_>) -> Standing {
        match self.0.deadline_to_meet(task, view) {
            Some(deadline) => (0.0, deadline),
            None => (
                self.bulk(&view.task(task), Internals::of(view).restore_time(task), view),
                self.0.within_workflow(task, view),
            ),
        }
    }

    fn running(&self, task: TaskId, view: &View<'_>) -> (Standing, f64) {
        let known = view.task(task);
        if view.preemption() == Preemption::Requeue {
            // Only a higher priority preempts, and then the least work is lost.
            return ((view.now(), 0.0), f64::INFINITY);
        }
        let favour = FAVOUR.0 * libm::pow(FAVOUR.1, known.preemptions().into());
        let standing =
            if self.0.deadline_to_meet(task, view).is_some() { -1.0 } else { self.bulk(&known, 0.0, view) / favour };
        // The favour of being nearly done ends soon after the estimate.
        let overrun = known.expected_end().filter(|&end| end > view.now()).map_or(f64::INFINITY, |end| end + TRIAL);
        ((standing, 0.0), overrun.min(view.now() + (known.time_run() + REVIEW.0) * REVIEW.1))
    }

    fn bar(&self, standing: f64, view: &View<'_>) -> f64 {
        if view.preemption() == Preemption::Requeue { f64::INFINITY } else { standing * self.1 }
    }
}

pub(super) struct Preemptor {
    contest: Contest,
    /// How many more preemptions there should be. The further it is below zero, the harder they get.
    budget: f64,
    /// When an overdue task may next look for tasks to preempt.
    next_look: f64,
}

impl Preemptor {
    pub(super) fn new() -> Self {
        Self { contest: Contest::default(), budget: 0.0, next_look: 0.0 }
    }

    pub(super) fn observe(&mut self, event: Event, order: &Order, view: &View<'_>) {
        self.budget += if matches!(event, Event::Submitted(_)) { BUDGET } else { 0.0 };
        self.contest.observe(event, &LeastBulk(order, 1.0), view);
    }

    /// Takes in a ready task, or ranks it anew. Returns whether the queue need not have it too.
    pub(super) fn takes_charge(&mut self, task: TaskId, order: &Order, view: &View<'_>) -> bool {
        self.contest.leave(task);
        self.contest.enter(task, LeastBulk(order, 1.0).waiting(task, view), view);
        may_pass(task, view)
    }

    pub(super) fn leave(&mut self, task: TaskId) {
        self.contest.leave(task);
    }

    pub(super) fn set_alarm(&mut self, view: &View<'_>) -> Option<Decision> {
        self.contest.set_alarm(view)
    }

    /// The next preemption, or a start on the fastest machines with room.
    pub(super) fn decide(&mut self, overdue: Option<TaskId>, order: &Order, view: &View<'_>) -> Option<Decision> {
        self.contest.carry_on(view).or_else(|| {
            self.contest.catch_up(&LeastBulk(order, 1.0), view);
            let price =
                1.0 + libm::exp((-self.budget / (self.contest.running.count() as f64 + BUDGET_SCALE)).min(100.0));
            let keeps_work = view.preemption() != Preemption::Requeue;
            let passes = |task, first| may_pass(task, view) || view.task(task).priority() > view.task(first).priority();
            let allowed = |task| overdue.is_none_or(|first| task == first || passes(task, first));
            let award =
                overdue.filter(|_| keeps_work).and_then(|task| Some((task, self.room_for_overdue(task, order, view)?)));
            let award = award.or_else(|| self.contest.first(&LeastBulk(order, price), allowed, view));
            // Where work would be lost, a task that fits is the queue's to start.
            let award = award.filter(|(_, victims)| keeps_work || !victims.is_empty())?;
            self.budget -= award.1.len() as f64;
            self.contest.award(award);
            self.contest.carry_on(view)
        })
    }

    /// The tasks to preempt so that an overdue one can start, if that can be done.
    fn room_for_overdue(&mut self, task: TaskId, order: &Order, view: &View<'_>) -> Option<Vec<TaskId>> {
        if view.place(task, Prefer::Fastest).is_some() {
            return Some(Vec::new());
        }
        let (known, now) = (view.task(task), view.now());
        if now < self.next_look {
            return None;
        }
        let (wait, deadline) = (waited(&known, view), order.deadline_to_meet(task, view));
        let gives_way = |other: &TaskView<'_>| match (deadline, order.deadline_to_meet(other.id(), view)) {
            _ if other.priority() != known.priority() => other.priority() < known.priority(),
            (None, None) => waited(other, view) < JUNIOR * wait && other.time_run() >= TRIAL,
            (own, theirs) => own.unwrap_or(f64::INFINITY) < theirs.unwrap_or(f64::INFINITY),
        };
        let running = self.contest.running.worst_first().map(|(_, other)| other);
        let victims = making_room(task, running.filter(|&other| gives_way(&view.task(other))), view);
        self.next_look = if victims.is_none() { now + wait * LOOK_GAP } else { now };
        victims
    }
}
