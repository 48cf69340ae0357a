//! List scheduling: plans each workflow when it is submitted, and then keeps to the plan's machines and order.
//!
//! Only the order is kept, not the times. Each machine starts its tasks in the order of their planned starts, each when
//! it is ready and there is room. That order never puts a child before its parent, so whatever the true run times are,
//! the schedule is valid and cannot deadlock.
//!
//! Tasks outside the plan start wherever there is room: those that span machines, those that are retried, and those
//! whose machine went down. Where machines are rented there are none to plan on, and all tasks start so, by rank.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use loadloom_core::index::sortable;
use loadloom_core::{Decision, Event, Internals, MachineId, Policy, TaskId, Time, View};

use super::calendar::Calendar;
use super::dag::{MeanCosts, PerTask, Workflows};
use super::dispatch::must_span;
use super::queue::Greedy;

/// Why a task that has room waits under a plan.
pub(crate) const PLANNED: &str = "the plan has it on another machine, or after other tasks";

/// What tells one list scheduler from another.
pub(crate) trait Heuristic {
    /// Sets the rank of each task of a workflow, given with parents before children. A higher rank is planned first.
    fn rank(&mut self, order: &[TaskId], costs: &MeanCosts, view: &View<'_>, ranks: &mut PerTask<f64>);

    /// What is added to a task's end on a machine, to choose between machines. Never negative.
    fn outlook(&self, _task: TaskId, _machine: MachineId) -> f64 {
        0.0
    }
}

#[derive(Clone, Copy, Default)]
struct Planned {
    /// None for a task that is outside the plan, has started, or will never run.
    machine: Option<MachineId>,
    end: f64,
    /// Parents that have not been planned.
    unplanned: u32,
}

/// A machine's tasks by their planned start and end, and then in order of planning.
type Line = BinaryHeap<Reverse<(Time, Time, u32, TaskId)>>;

/// What is set up at the first event.
struct Fleet {
    costs: MeanCosts,
    /// Fastest first.
    calendars: Vec<(MachineId, Calendar)>,
    lines: Vec<Line>,
    strays: Greedy,
}

#[derive(Default)]
pub(crate) struct Planner<H> {
    heuristic: H,
    fleet: Option<Fleet>,
    workflows: Workflows,
    ranks: PerTask<f64>,
    plan: PerTask<Planned>,
    /// Tasks that are known and not planned.
    new: Vec<TaskId>,
    /// Tasks that have just become ready.
    ready: Vec<TaskId>,
    sequence: u32,
    prefetches: Vec<Decision>,
    /// Machines whose next task may be able to start.
    stirred: Vec<MachineId>,
}

impl<H: Heuristic> Planner<H> {
    fn plan_new(&mut self, view: &View<'_>) {
        let internals = Internals::of(view);
        let mut due = BinaryHeap::new();
        let key = |task, ranks: &PerTask<f64>| {
            (sortable(view.task(task).priority()), sortable(ranks.get(task)), Reverse(task))
        };
        for task in std::mem::take(&mut self.new) {
            self.plan.at(task).unplanned = internals.parents(task).len() as u32;
            due.extend(internals.parents(task).is_empty().then(|| key(task, &self.ranks)));
        }
        while let Some((_, _, Reverse(task))) = due.pop() {
            self.plan_task(task, view);
            for edge in internals.children(task) {
                let child = self.plan.at(edge.task);
                child.unplanned -= 1;
                due.extend((child.unplanned == 0).then(|| key(edge.task, &self.ranks)));
            }
        }
    }

    /// Books the task into the gap, on any machine, that gives the earliest end plus outlook.
    fn plan_task(&mut self, task: TaskId, view: &View<'_>) {
        let Some(fleet) = &mut self.fleet else { return };
        let (internals, known, plan) = (Internals::of(view), view.task(task), &self.plan);
        let (parents, want) = (internals.parents(task), &internals.demand(task).total);
        let ready = parents.iter().map(|edge| plan.get(edge.task).end).fold(known.submit().max(view.now()), f64::max);
        let is_held = internals.held_for(task).is_some();
        // In a fork, a task may have had its place from the beginning.
        if known.state().is_some()
            || known.placement().is_some()
            || is_held
            || !internals.rented_types().is_empty()
            || must_span(task, view)
        {
            return self.plan.at(task).end = ready + fleet.costs.run(task, view);
        }
        let senders = if internals.moves_data() { parents } else { &[] };
        let mut best: Option<(f64, f64, usize)> = None;
        for (at, (machine, calendar)) in fleet.calendars.iter().enumerate() {
            let (duration, score) = (known.estimate_on(*machine), best.map_or(f64::INFINITY, |best| best.0));
            if ready + duration >= score && !internals.has_typed_times() {
                break;
            }
            if !view.machine(*machine).can_hold(task) {
                continue;
            }
            let arrivals = senders.iter().map(|edge| {
                let parent = plan.get(edge.task);
                parent.end
                    + parent.machine.map_or(0.0, |from| internals.cluster().transfer_time(from, *machine, edge.data))
            });
            let after = duration + self.heuristic.outlook(task, *machine);
            if let Some(start) = calendar.earliest(want, arrivals.fold(ready, f64::max), duration, score - after)
                && start + after < score
            {
                best = Some((start + after, start, at));
            }
        }
        let Some((_, start, at)) = best else { return };
        let (machine, calendar) = &mut fleet.calendars[at];
        // A task of no length still needs its place, or a later one could be booked across it.
        let end = (start + known.estimate_on(*machine)).max(start.next_up());
        calendar.book(want, start, end);
        *self.plan.at(task) = Planned { machine: Some(*machine), end, ..Planned::default() };
        self.sequence += 1;
        fleet.lines[machine.index()].push(Reverse((Time::new(start), Time::new(end), self.sequence, task)));
        self.prefetches.extend((!senders.is_empty()).then_some(Decision::Prefetch(task, *machine)));
        self.stirred.push(*machine);
    }

    /// Takes the tasks planned for a machine that has gone down out of the plan.
    fn abandon(&mut self, machine: MachineId, view: &View<'_>) {
        let Some(fleet) = &mut self.fleet else { return };
        for Reverse((.., task)) in fleet.lines[machine.index()].drain() {
            if self.plan.at(task).machine.take().is_some() && Internals::of(view).is_ready(task) {
                fleet.strays.observe(Event::Ready(task), view);
            }
        }
    }
}

impl<H: Heuristic> Policy for Planner<H> {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        let internals = Internals::of(view);
        let fleet = self.fleet.get_or_insert_with(|| Fleet {
            costs: MeanCosts::new(view),
            calendars: internals
                .cluster()
                .fastest_first()
                .into_iter()
                .map(|m| (m, Calendar::new(internals.capacity_when_up(m))))
                .collect(),
            lines: vec![Line::new(); view.machines().len()],
            strays: Greedy::plain(),
        });
        match event {
            Event::Submitted(task) => {
                let order = self.workflows.discover(task, view);
                self.heuristic.rank(&order, &fleet.costs, view, &mut self.ranks);
                self.new.extend(order);
            }
            Event::Ready(task) => self.ready.push(task),
            Event::Dropped(task) | Event::Held(task) => self.stirred.extend(self.plan.at(task).machine.take()),
            Event::MachineUp(machine) => self.stirred.push(machine),
            Event::MachineDown(machine) => self.abandon(machine, view),
            Event::Ended(task) => {
                self.stirred.extend(view.task(task).placement().iter().flat_map(|placement| placement.machines()));
            }
            _ => {}
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        if !self.new.is_empty() {
            self.plan_new(view);
        }
        if let Some(prefetch) = self.prefetches.pop() {
            return Some(prefetch);
        }
        let fleet = self.fleet.as_mut()?;
        for task in self.ready.drain(..) {
            match self.plan.get(task).machine {
                Some(machine) if view.machine(machine).can_hold(task) => self.stirred.push(machine),
                // A reservation may have ruled out the planned machine.
                _ => {
                    self.stirred.extend(self.plan.at(task).machine.take());
                    let rank = if Internals::of(view).rented_types().is_empty() { 0.0 } else { self.ranks.get(task) };
                    fleet.strays.insert_ranked(task, rank, view);
                }
            }
        }
        if let Some(decision) = fleet.strays.decide(view) {
            return Some(decision);
        }
        while let Some(&machine) = self.stirred.last() {
            let line = &mut fleet.lines[machine.index()];
            match line.peek() {
                Some(&Reverse((.., task)))
                    if self.plan.get(task).machine.is_none() || view.task(task).state().is_some() =>
                {
                    line.pop();
                }
                Some(&Reverse((.., task)))
                    if Internals::of(view).is_ready(task) && view.machine(machine).has_room(task) =>
                {
                    line.pop();
                    self.plan.at(task).machine = None;
                    return Some(Decision::Start(task, machine.into()));
                }
                _ => drop(self.stirred.pop()),
            }
        }
        None
    }
}
