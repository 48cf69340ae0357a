//! When a task would end on each machine, going by the estimates of what is already there.
//!
//! Each machine is taken to serve its tasks in order, each when its request is free. For a time-shared machine that
//! is an approximation: the same work gets done, in another order.

use std::collections::{BTreeMap, BTreeSet};

use loadloom_core::{Amounts, Event, Internals, MachineId, TaskId, Time, View, steps};

use super::ranking::Ranking;

/// A machine's plan is redone from the facts once one in this many of its tasks has ended. So wrong estimates do not
/// add up, and a long queue is not walked at every end.
const REPLAN_SHARE: usize = 8;

#[derive(Default)]
struct Plan {
    /// The start of the last task.
    floor: f64,
    /// What is free at `floor`.
    free: Amounts,
    /// What comes free after that, by time.
    ends: BTreeMap<Time, Amounts>,
    /// The tasks in the order sent, with what they hold here. Some may have ended.
    tasks: Vec<(TaskId, Amounts)>,
    ended: usize,
    stale: bool,
}

impl Plan {
    fn start_for(&self, want: &Amounts, not_before: f64) -> f64 {
        let (mut start, mut free) = (self.floor, self.free);
        for (&end, &freed) in &self.ends {
            if free.covers(want) {
                break;
            }
            start = end.seconds();
            free += freed;
        }
        start.max(not_before)
    }

    fn book(&mut self, share: Amounts, not_before: f64, duration: f64) {
        self.floor = self.start_for(&share, not_before);
        while let Some(entry) = self.ends.first_entry()
            && entry.key().seconds() <= self.floor
        {
            self.free += entry.remove();
        }
        self.free = self.free.less(&share);
        *self.ends.entry(Time::new(self.floor + duration)).or_default() += share;
    }

    /// The key of a time before which no task can start.
    fn key(&self) -> u64 {
        Time::new(self.start_for(&Amounts::new([1, 0, 0, 0]), 0.0)).key()
    }
}

pub(crate) struct Forecast {
    plans: Vec<Plan>,
    ranking: Ranking,
    stale: Vec<MachineId>,
}

impl Forecast {
    pub(crate) fn new(view: &View<'_>) -> Self {
        let empty = |machine| Plan { free: *Internals::of(view).bookable(machine), ..Plan::default() };
        let plans = view.machines().map(|machine| empty(machine.id())).collect();
        Self { plans, ranking: Ranking::new(view, true, |_| 0), stale: Vec::new() }
    }

    pub(crate) fn observe(&mut self, event: Event, view: &View<'_>) {
        if let Event::MachineDown(machine) | Event::MachineUp(machine) = event {
            self.stale.push(machine);
        }
        let (Event::Started(task) | Event::Ended(task)) = event else { return };
        let Some(placement) = view.task(task).placement() else { return };
        for (machine, share) in Internals::of(view).demand(task).shares(&placement) {
            let plan = &mut self.plans[machine.index()];
            match event {
                Event::Ended(_) => plan.ended += 1,
                // Not sent through the forecast: a spanning task, which may have passed the queue, or one that a fork began with.
                _ if placement.single().is_none() || plan.tasks.is_empty() => self.add(task, machine, share, view),
                _ => continue,
            }
            let plan = &mut self.plans[machine.index()];
            if plan.ended * REPLAN_SHARE >= plan.tasks.len() && !std::mem::replace(&mut plan.stale, true) {
                self.stale.push(machine);
            }
        }
    }

    /// The earliest expected end of `task`, and the machine that gives it.
    pub(crate) fn earliest(&mut self, task: TaskId, view: &View<'_>) -> Option<(f64, MachineId)> {
        self.earliest_with(task, |machine| view.task(task).transfer_time(machine), view)
    }

    /// The same, where the task's data takes so many seconds to `reach` a machine.
    pub(crate) fn earliest_with(
        &mut self,
        task: TaskId,
        reach: impl Fn(MachineId) -> f64,
        view: &View<'_>,
    ) -> Option<(f64, MachineId)> {
        while let Some(machine) = self.stale.pop() {
            self.replan(machine, view);
        }
        let (demand, known, now) = (Internals::of(view).demand(task), view.task(task), view.now());
        let want = &demand.total;
        let estimate = if Internals::of(view).has_typed_times() { 0.0 } else { known.estimate() };
        let bound =
            |free_at: u64, speed: f64| Time::new(Time::from_key(free_at).seconds().max(now) + estimate / speed).key();
        let end = |m: MachineId| {
            Time::new(self.plans[m.index()].start_for(want, now + reach(m)) + known.estimate_on(m)).key()
        };
        self.ranking.best(view, demand, bound, end).map(|(end, machine)| (Time::from_key(end).seconds(), machine))
    }

    /// Records that `task` is being sent to `machine`.
    pub(crate) fn commit(&mut self, task: TaskId, machine: MachineId, view: &View<'_>) {
        self.add(task, machine, Internals::of(view).demand(task).total, view);
    }

    fn add(&mut self, task: TaskId, machine: MachineId, share: Amounts, view: &View<'_>) {
        let plan = &mut self.plans[machine.index()];
        plan.tasks.push((task, share));
        plan.book(share, view.now() + view.task(task).transfer_time(machine), view.task(task).estimate_on(machine));
        self.ranking.set(machine, plan.key(), view);
    }

    fn replan(&mut self, machine: MachineId, view: &View<'_>) {
        let mut tasks = std::mem::take(&mut self.plans[machine.index()].tasks);
        let here =
            |task| view.task(task).placement().is_some_and(|placement| placement.machines().any(|own| own == machine));
        // A task that came back here for another attempt is listed twice.
        let mut seen = BTreeSet::new();
        tasks.retain(|&(task, _)| view.task(task).state().is_none() && here(task) && seen.insert(task));
        tasks.sort_by_key(|&(task, _)| view.task(task).start().map_or(Time::NEVER, Time::new));
        let mut plan = Plan { free: *Internals::of(view).bookable(machine), ..Plan::default() };
        steps::count(tasks.len());
        for &(task, share) in &tasks {
            let known = view.task(task);
            plan.book(share, known.start().unwrap_or(view.now()), known.estimate_on(machine));
        }
        self.ranking.set(machine, plan.key(), view);
        self.plans[machine.index()] = Plan { tasks, ..plan };
    }
}
