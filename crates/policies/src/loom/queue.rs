//! The queue. The first task that fits starts, whoever it passes, if it delays none for which room is kept.
//!
//! Room is kept for up to three: an overdue task, the widest, and the first if that is very short.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::fast::FixedState;
use hashbrown::HashMap;
use loadloom_core::index::{Backlog, Need, Waiting, sortable};
use loadloom_core::{Decision, Event, Internals, Placement, Preemption, Prefer, TaskId, Time, View};

use super::guard::{Claim, Guard, PROMISED};
use super::order::{Order, latest_start, size};
use super::place::Placer;
use super::preempt::{OVERDUE, Preemptor, waited};
use super::trials::Trials;
use super::{Goal, Part, Settings};
use crate::parts::gap::Gap;
use crate::parts::queue::{entry, first_fitting};

/// Room that comes free only after half a year is held by services, and is not waited for.
pub(super) const HORIZON: f64 = 180.0 * 86_400.0;

/// For a very short task, room is kept only if it comes free within this part of the longest wait.
const SOON: f64 = 0.1;

/// The size from which a very short task goes before an overdue one.
const WIDE: f64 = 1.0 / 3.0;

pub(super) struct Queue {
    settings: Settings,
    /// Without the tasks that are left to the preemptor.
    waiting: Backlog,
    entries: HashMap<TaskId, Waiting, FixedState>,
    guard: Guard,
    /// The tasks with a deadline to meet, by the last time at which they can start for that.
    urgent: BinaryHeap<Reverse<(Time, TaskId)>>,
    preemptor: Option<Preemptor>,
    trials: Option<Trials>,
    /// The task for which room was kept at the last choice.
    pub(super) kept_for: Option<TaskId>,
}

impl Queue {
    pub(super) fn new(settings: Settings, view: &View<'_>) -> Self {
        let preempts = view.preemption() != Preemption::None && settings.goal == Goal::Response;
        let preemptor = (preempts && settings.has(Part::Preemption)).then(Preemptor::new);
        let trials = (preemptor.is_some() && view.preemption() == Preemption::Requeue).then(Trials::default);
        let (waiting, entries, guard, urgent) = Default::default();
        Self { settings, waiting, entries, guard, urgent, preemptor, trials, kept_for: None }
    }

    #[inline]
    pub(super) fn observe(&mut self, event: Event, order: &Order, view: &View<'_>) {
        if let Event::Started(task) | Event::Held(task) | Event::Dropped(task) = event {
            self.take_out(task);
            self.guard.end_wait(task, view.now());
        }
        self.preemptor.iter_mut().for_each(|preemptor| preemptor.observe(event, order, view));
        self.trials.iter_mut().for_each(|trials| trials.observe(event));
    }

    fn take_out(&mut self, task: TaskId) {
        if let Some(entry) = self.entries.remove(&task) {
            self.waiting.remove(&entry);
            self.trials.iter_mut().for_each(|trials| trials.remove(&entry));
        }
    }

    /// Adds a ready task, or ranks it anew.
    pub(super) fn insert(&mut self, task: TaskId, order: &Order, view: &View<'_>) {
        let (known, deadline) = (view.task(task), order.deadline_to_meet(task, view));
        let since = view.now() - if known.preemptions() > 0 { waited(&known, view) } else { 0.0 };
        let mut rank = order.rank(task, view);
        self.guard.insert(task, rank, deadline, since, view);
        if let Some(deadline) = deadline {
            rank = [rank[0], sortable(f64::NEG_INFINITY), sortable(deadline)];
            self.urgent.push(Reverse((Time::new(latest_start(&known, view)), task)));
        }
        if !self.preemptor.as_mut().is_some_and(|preemptor| preemptor.takes_charge(task, order, view)) {
            let entry = entry(task, rank, view);
            self.take_out(task);
            self.entries.insert(task, entry);
            self.waiting.insert(entry);
            if let Some(trials) = &mut self.trials {
                let is_untried =
                    known.preemptions() == 0 && Internals::of(view).is_preemptible(task) && order.has_surprises();
                is_untried.then(|| trials.add(entry));
                deadline.inspect(|_| trials.end_round());
            }
        }
    }

    /// The next start or preemption.
    pub(super) fn decide(&mut self, order: &Order, placer: &Placer, view: &View<'_>) -> Option<Decision> {
        while let Some(&Reverse((_, task))) = self.urgent.peek().filter(|first| first.0.0.seconds() < view.now()) {
            self.urgent.pop();
            if Internals::of(view).is_ready(task) {
                self.insert(task, order, view);
            }
        }
        if let Some(trials) = self.trials.as_mut().filter(|trials| trials.are_under_way()) {
            return trials.decide(view);
        }
        if self.guard.is_empty() {
            return None;
        }
        let is_guarded = self.settings.has(Part::Guard);
        let overdue = |share| self.guard.overdue(share, view.now()).filter(|_| is_guarded);
        if let Some(preemptor) = &mut self.preemptor
            && let Some(decision) = preemptor.decide(overdue(OVERDUE).map(|(task, _)| task), order, view)
        {
            let Decision::Start(task, placement) = decision else { return Some(decision) };
            return Some(Decision::Start(task, placer.improve(task, placement, |_| true, view)));
        }
        let overdue = overdue(PROMISED);
        let may_fit = self.waiting.may_fit(&Internals::of(view).rooms(Prefer::Fastest).total());
        let start = may_fit.then(|| self.start_in_room(overdue, order, placer, view)).flatten();
        start
            .map(|(task, placement)| self.start_or_send(task, placement, order, placer, view))
            .or_else(|| self.trials.as_mut().filter(|_| may_fit)?.decide(view))
            .or_else(|| self.preemptor.as_mut()?.set_alarm(view))
    }

    /// Starts the task, unless it does better in the queue of a full machine.
    fn start_or_send(
        &mut self,
        task: TaskId,
        placement: Placement,
        order: &Order,
        placer: &Placer,
        view: &View<'_>,
    ) -> Decision {
        let may_wait =
            self.settings.has(Part::Patience) && self.kept_for.is_none() && view.task(task).suspended_on().is_none();
        let better =
            placement.single().filter(|_| may_wait && order.deadline_to_meet(task, view).is_none()).and_then(|found| {
                let is_late = |latest: f64| view.now() + view.task(task).estimate_on(found) > latest;
                let cares = self.settings.goal == Goal::Energy || order.latest_end(task, view).is_some_and(is_late);
                cares.then(|| placer.better_later(task, found, view))?
            });
        let Some(machine) = better else { return Decision::Start(task, placement) };
        self.take_out(task);
        self.guard.end_wait(task, view.now());
        self.preemptor.iter_mut().for_each(|preemptor| preemptor.leave(task));
        Decision::Enqueue(task, machine)
    }

    /// The task that is to start without preempting another.
    fn start_in_room(
        &mut self,
        overdue: Option<Claim>,
        order: &Order,
        placer: &Placer,
        view: &View<'_>,
    ) -> Option<(TaskId, Placement)> {
        let anywhere = |task, placement| Some((task, placer.improve(task, placement, |_| true, view)));
        let first = self.waiting.head()?.task();
        let is_foremost = |task| {
            view.task(first).priority() >= view.task(task).priority() && order.deadline_to_meet(task, view).is_none()
        };
        let short = Some(first)
            .filter(|&first| order.is_very_short(first) && overdue.is_none_or(|(task, _)| is_foremost(task)));
        self.kept_for = None;
        if let Some((task, placement)) = overdue.and_then(|(task, _)| Some((task, view.place(task, Prefer::Fastest)?)))
        {
            // Room for a wide task is rare, so one that is soon over takes it first.
            let wide = short.filter(|&short| size(&view.task(short), view) >= WIDE);
            let (task, placement) =
                wide.and_then(|wide| Some((wide, view.place(wide, Prefer::Fastest)?))).unwrap_or((task, placement));
            return anywhere(task, placement);
        }
        let others = [self.guard.widest(view.now()), short.map(|task| (task, view.now()))];
        let others = others.map(|claim| {
            claim.filter(|&(task, _)| self.settings.has(Part::Guard) && view.place(task, Prefer::Fastest).is_none())
        });
        let claims = [overdue, others[0], others[1]];
        let (internals, mut gaps) = (Internals::of(view), Vec::new());
        let mut reservations =
            internals.availability(claims.iter().rposition(Option::is_some).map_or(0, |last| last + 1));
        let horizons = [HORIZON, HORIZON, SOON * self.guard.longest_wait];
        for ((claim, horizon), reservation) in claims.into_iter().zip(horizons).zip(reservations.iter_mut()) {
            let Some((task, promised)) = claim else { continue };
            reservation.reserve(task, promised, view);
            if reservation.time() < view.now() + horizon {
                self.kept_for.get_or_insert(task);
                gaps.push(Gap::reserved(task, reservation, Prefer::Fastest, view)?);
            }
        }
        let Some((main, rest)) = gaps.split_first() else {
            let (entry, placement) = first_fitting(&mut self.waiting, Prefer::Fastest, view)?;
            return anywhere(entry.task(), placement);
        };
        let is_harmless = |gaps: &[Gap<'_>], entry: &Waiting, placement: &Placement| {
            gaps.iter().all(|gap| gap.harmless(internals.demand(entry.task()), entry.need.estimate, placement))
        };
        let possible = |need: &Need, span, scope| Gap::possible_in_all(&gaps, need, span, scope);
        let place = |entry: &Waiting| main.place(entry).filter(|placement| is_harmless(rest, entry, placement));
        let rooms = internals.rooms(Prefer::Fastest);
        let (entry, placement) =
            self.waiting.find_on(rooms, possible, place).filter(|_| self.settings.has(Part::Backfill))?;
        let allowed = |machine: loadloom_core::MachineId| is_harmless(&gaps, &entry, &machine.into());
        Some((entry.task(), placer.improve(entry.task(), placement, allowed, view)))
    }
}
