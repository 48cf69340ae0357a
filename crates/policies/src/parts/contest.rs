//! Waiting tasks that may preempt running ones. The first that fits, or can make room for itself, goes next.

use std::cell::Cell;
use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::fast::FixedState;
use hashbrown::HashMap;
use loadloom_core::index::{Backlog, Key, Need, Rank, Waiting, sortable};
use loadloom_core::{Amounts, Decision, Event, Internals, Policy, Preemption, Prefer, TaskId, Time, View};

use super::due_by;
use super::queue::lasting_scope;
use super::vacancy::{Memo, Vacancy};
use super::victims::{Running, making_room};

/// How many tasks in a row may find that preempting makes no room for them. Later ones start only where there is room.
const DEPTH: usize = 32;

/// A task's standing among those of its priority: lower goes first, and ties go by the second figure.
pub(crate) type Standing = (f64, f64);

/// What tells one preempting policy from another. A higher `priority` may always preempt a lower one.
pub(crate) trait Discipline {
    /// That of a task which has just become ready.
    fn waiting(&self, task: TaskId, view: &View<'_>) -> Standing;

    /// That of a task which runs, and the time at which to ask again.
    fn running(&self, task: TaskId, view: &View<'_>) -> (Standing, f64);

    /// Only running tasks that stand above this can be preempted by a waiting one that stands so. It must not fall as
    /// `standing` rises.
    fn bar(&self, standing: f64, _view: &View<'_>) -> f64 {
        standing
    }

    /// Whether such a task does make way.
    fn yields(&self, _running: TaskId, _waiting: TaskId, _view: &View<'_>) -> bool {
        true
    }
}

fn rank(task: TaskId, (first, second): Standing, view: &View<'_>) -> Rank {
    [-view.task(task).priority(), first, second].map(sortable)
}

#[derive(Default)]
pub(crate) struct Contest {
    /// In place of an estimate, each has the first figure of its standing, where that can make another yield.
    waiting: Backlog,
    entries: HashMap<TaskId, Waiting, FixedState>,
    /// The first figure of the rank of the highest priority so far.
    top_priority: Option<u64>,
    pub(crate) running: Running,
    /// When to ask about a running task again, and how often it had been preempted before this run.
    reviews: BinaryHeap<Reverse<(Time, TaskId, u32)>>,
    /// When the policy will be woken.
    alarm: f64,
    /// The tasks that are still to be preempted, and the one that they make room for.
    victims: Vec<TaskId>,
    winner: Option<TaskId>,
}

impl Contest {
    /// Lets a ready task take part.
    pub(crate) fn enter(&mut self, task: TaskId, standing: Standing, view: &View<'_>) {
        let need = Internals::of(view).need(task).within(lasting_scope(task, view));
        let against = if view.preemption() == Preemption::None { 0.0 } else { standing.0 };
        let entry = Waiting::new(task, rank(task, standing, view), &need, against);
        self.top_priority = Some(self.top_priority.unwrap_or(u64::MAX).min(entry.key.0[0]));
        self.entries.insert(task, entry).inspect(|earlier| self.waiting.remove(earlier));
        self.waiting.insert(entry);
    }

    pub(crate) fn leave(&mut self, task: TaskId) {
        self.entries.remove(&task).inspect(|entry| self.waiting.remove(entry));
    }

    pub(crate) fn has_waiting(&self, task: TaskId) -> bool {
        self.entries.contains_key(&task)
    }

    /// Follows the tasks that start, run and end. Ready ones must be [entered](Self::enter).
    pub(crate) fn observe(&mut self, event: Event, discipline: &impl Discipline, view: &View<'_>) {
        match event {
            Event::Started(task) | Event::Running(task) | Event::Dropped(task) => {
                self.leave(task);
                self.review(task, discipline, view);
            }
            Event::Held(task) => self.leave(task),
            Event::Ended(task) => self.running.remove(task),
            _ => {}
        }
    }

    fn review(&mut self, task: TaskId, discipline: &impl Discipline, view: &View<'_>) {
        if view.task(task).can_be_preempted() {
            let (standing, again) = discipline.running(task, view);
            self.running.set(task, rank(task, standing, view), view);
            self.reviews
                .extend(again.is_finite().then(|| Reverse((Time::new(again), task, view.task(task).preemptions()))));
        }
    }

    /// Brings the standings of the running tasks up to date.
    pub(crate) fn catch_up(&mut self, discipline: &impl Discipline, view: &View<'_>) {
        let is_due = |&&Reverse((time, ..)): &&Reverse<(Time, TaskId, u32)>| time.seconds() <= due_by(view);
        while let Some(&Reverse((_, task, preemptions))) = self.reviews.peek().filter(is_due) {
            self.reviews.pop();
            if view.task(task).preemptions() == preemptions {
                self.review(task, discipline, view);
            }
        }
    }

    /// Asks to be woken when a standing changes, if a task waits for that.
    pub(crate) fn set_alarm(&mut self, view: &View<'_>) -> Option<Decision> {
        while self.reviews.peek().is_some_and(|&Reverse((_, task, _))| !view.task(task).can_be_preempted()) {
            self.reviews.pop();
        }
        let time = self.reviews.peek().filter(|_| !self.waiting.is_empty())?.0.0.seconds();
        let is_set = self.alarm > due_by(view) && self.alarm <= time;
        (!is_set && time > view.now()).then(|| {
            self.alarm = time;
            Decision::WakeAt(time)
        })
    }

    /// The first of the `allowed` tasks that can start, with those that must be preempted for it.
    pub(crate) fn first(
        &self,
        discipline: &impl Discipline,
        allowed: impl Fn(TaskId) -> bool,
        view: &View<'_>,
    ) -> Option<(TaskId, Vec<TaskId>)> {
        let (internals, top_priority) = (Internals::of(view), self.top_priority.filter(|_| !self.waiting.is_empty())?);
        let (free, vacancy) = (internals.rooms(Prefer::Fastest).total(), Vacancy::new(view, Prefer::Fastest));
        let (failures, hopeless) = (Cell::new(0), Memo::new());
        let room = |standing: f64| {
            let bar = ([top_priority, sortable(discipline.bar(standing, view)), 0], TaskId::from_index(0));
            let freed = if failures.get() < DEPTH { self.running.most_freed_above(&bar) } else { Amounts::ZERO };
            if freed == Amounts::ZERO { free } else { free.zip(&freed, u64::saturating_add).most(&freed) }
        };
        let accept = |entry: &Waiting| {
            let (([priority, _, tie], task), need) = (entry.key, internals.demand(entry.task()));
            let is_suspended = view.task(task).suspended_on().is_some();
            if !allowed(task) || !is_suspended && hopeless.get(need).is_some() {
                return None;
            }
            if free.covers(&entry.need.amounts) && vacancy.place(task).is_some() {
                return Some(Vec::new());
            }
            let bar: Key = ([priority, sortable(discipline.bar(entry.need.estimate, view)), tie], task);
            let above = self.running.worst_first().take_while(|&key| key > bar && failures.get() < DEPTH);
            let yielding = above.filter(|&(rank, other)| rank[0] > priority || discipline.yields(other, task, view));
            let victims = making_room(task, yielding.map(|(_, other)| other), view);
            if victims.is_none() {
                failures.set(failures.get() + 1);
                // Tasks with the same request that come later have no better claim.
                (!is_suspended).then(|| hopeless.set(need, ()));
            }
            victims
        };
        if self.running.count() == 0 {
            let possible = |need: &Need, span, scope| vacancy.possible(need, span, scope);
            let found = self.waiting.find_on(internals.rooms(Prefer::Fastest), possible, accept);
            return found.map(|(entry, victims)| (entry.task(), victims));
        }
        let possible = |need: &Need, _, _| free.covers(&need.amounts) || room(need.estimate).covers(&need.amounts);
        self.waiting.find(&Amounts::EVERYTHING, possible, accept).map(|(entry, victims)| (entry.task(), victims))
    }

    /// Has `victims` preempted for `task`.
    pub(crate) fn award(&mut self, (task, victims): (TaskId, Vec<TaskId>)) {
        (self.winner, self.victims) = (Some(task), victims);
    }

    /// The next step of the last award: a preemption, and at last the start on the fastest machines with room.
    pub(crate) fn carry_on(&mut self, view: &View<'_>) -> Option<Decision> {
        self.victims.pop().map(Decision::Preempt).or_else(|| {
            let task = self.winner.take()?;
            view.place(task, Prefer::Fastest).map(|placement| Decision::Start(task, placement))
        })
    }
}

/// A policy that is one contest of all tasks.
pub(crate) struct Preemptive<D> {
    discipline: D,
    contest: Contest,
}

impl<D> Preemptive<D> {
    pub(crate) fn new(discipline: D) -> Self {
        Self { discipline, contest: Contest::default() }
    }
}

impl<D: Discipline> Policy for Preemptive<D> {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Ready(task) => self.contest.enter(task, self.discipline.waiting(task, view), view),
            _ => self.contest.observe(event, &self.discipline, view),
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        self.contest.carry_on(view).or_else(|| {
            self.contest.catch_up(&self.discipline, view);
            let Some(first) = self.contest.first(&self.discipline, |_| true, view) else {
                return self.contest.set_alarm(view);
            };
            self.contest.award(first);
            self.contest.carry_on(view)
        })
    }
}
