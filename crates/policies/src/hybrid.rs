//! Hybrid time and space sharing (Oyebode, Ojesanmi, Folorunso and Ogundoyin, "Enhanced Resource Scheduling Approach for
//! Cloud Computing", 2017), Figure 1.
//!
//! With no more tasks than machines, each task gets a machine of its own, time-shared: the longest the fastest.
//! Otherwise machines are space-shared, and the ready task of highest priority goes to the fastest free one.
//!
//! Where the paper is silent or slips:
//! - It pairs from the slow end, which leaves the fastest machines unused. We pair from the fast end.
//! - Its second loop can never run. We read it as "while tasks remain".
//! - Its dependency ratio is undefined. We take descendants / (n − 1), with ties to the longest task.
//! - The branch is chosen anew whenever tasks are submitted, counting those that are not over.
//! - It predicts a task's end on each unused machine against its deadline. We take the earliest end; unless the most
//!   urgent waiting task is in time only on that machine, and this one is also in time on another.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use loadloom_core::index::{Backlog, Rooms, Waiting, sortable};
use loadloom_core::{
    Amounts, Decision, Demand, Event, Internals, MachineId, Placement, Policy, Prefer, Sharing, TaskId, View,
};

use crate::parts::dag::{MeanCosts, PerTask, Workflows};
use crate::parts::descendants::count_descendants;
use crate::parts::queue::take_first_fitting;
use crate::parts::ranking::affected_machines;
use crate::{Entry, Kind, Param};

/// How many free machines, from the fastest down, are weighed against a deadline.
const CANDIDATES: usize = 256;

const PRIORITY: Param = Param {
    name: "priority",
    kind: Kind::Choice(&["dependency-ratio", "upward-rank", "arrival"]),
    default: "dependency-ratio",
    help: "Which ready task goes first: the most descendants, the longest remaining path, or the one ready first",
};

const DEADLINES: Param = Param {
    name: "deadlines",
    kind: Kind::SWITCH,
    default: "true",
    help: "Whether deadlines guide the choice of machine",
};

pub(crate) const ENTRY: Entry = Entry {
    params: &[PRIORITY, DEADLINES],
    ..Entry::new(
        "hybrid",
        "Chooses time or space sharing; the task with the most descendants to the fastest free VM",
        |spec, _| {
            let order = match spec.word(&PRIORITY) {
                "upward-rank" => Order::UpwardRank,
                "arrival" => Order::Arrival,
                _ => Order::DependencyRatio,
            };
            spec.boxed(Hybrid { order, deadlines: spec.switch(&DEADLINES), ..Hybrid::default() })
        },
    )
};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Order {
    #[default]
    DependencyRatio,
    UpwardRank,
    Arrival,
}

#[derive(Default)]
struct Hybrid {
    order: Order,
    deadlines: bool,
    workflows: Workflows,
    costs: Option<MeanCosts>,
    ranks: PerTask<f64>,
    /// The branch of Figure 1: time sharing if there are no more tasks than machines.
    sharing: Sharing,
    /// The machines without a task, fastest first. Kept only once the time-shared branch has been taken.
    unused: Option<Rooms>,
    ready: Vec<TaskId>,
    waiting: Backlog,
    /// The waiting tasks that have a deadline, by that.
    urgent: BTreeSet<(u64, TaskId)>,
    /// A start that waits for its machines' sharing to be set.
    pending: Option<(TaskId, Placement)>,
}

fn unused_room(machine: MachineId, view: &View<'_>) -> Amounts {
    if view.machine(machine).running() == 0 { *Internals::of(view).bookable(machine) } else { Amounts::ZERO }
}

impl Hybrid {
    fn submitted(&mut self, task: TaskId, view: &View<'_>) {
        self.sharing =
            if Internals::of(view).live_count() <= view.machines().len() { Sharing::Time } else { Sharing::Space };
        let alone = view.task(task).parents().len() + view.task(task).children().len() == 0;
        match self.order {
            Order::DependencyRatio if !alone => {
                count_descendants(&self.workflows.discover(task, view), view, &mut self.ranks)
            }
            Order::UpwardRank => {
                let costs = self.costs.get_or_insert_with(|| MeanCosts::new(view));
                costs.rank_upward(&self.workflows.discover(task, view), view, &mut self.ranks);
            }
            _ => {}
        }
    }

    fn queue(&mut self, task: TaskId, view: &View<'_>) {
        let known = view.task(task);
        let (first, second) = match (self.sharing, self.order) {
            (Sharing::Time, _) => (-known.estimate(), -self.ranks.get(task)),
            (_, Order::Arrival) => (known.ready().unwrap_or(view.now()), 0.0),
            _ => (-self.ranks.get(task), -known.estimate()),
        };
        let rank = [-known.priority(), first, second].map(sortable);
        self.waiting.insert(Waiting::new(task, rank, Internals::of(view).demand(task), 0.0));
        self.urgent.extend(known.deadline().map(|deadline| (sortable(deadline), task)));
    }

    /// The best machine among `rooms` for a task that is no longer counted as waiting.
    fn choose(&self, task: TaskId, rooms: &Rooms, view: &View<'_>) -> Option<MachineId> {
        let (known, Demand { total, scope, .. }) = (view.task(task), Internals::of(view).demand(task));
        let Some(deadline) = known.deadline().filter(|_| self.deadlines) else { return rooms.first_in(*scope, total) };
        let end =
            |task, machine| view.now() + view.task(task).transfer_time(machine) + view.task(task).estimate_on(machine);
        let mut ends = Vec::new();
        rooms.scan_in(*scope, total, |machine| {
            ends.push((end(task, machine), machine));
            if ends.len() < CANDIDATES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        ends.sort_by_key(|&(end, _)| sortable(end));
        let (&(_, best), others) = ends.split_first()?;
        let needs_best = |&(due, other): &(u64, TaskId)| {
            let in_time = |machine| view.machine(machine).has_room(other) && sortable(end(other, machine)) <= due;
            in_time(best) && !others.iter().any(|&(_, machine)| in_time(machine))
        };
        let second = others.first().filter(|&&(end, _)| end <= deadline && self.urgent.first().is_some_and(needs_best));
        Some(second.map_or(best, |&(_, machine)| machine))
    }

    fn next_start(&mut self, view: &View<'_>) -> Option<(TaskId, Placement)> {
        let internals = Internals::of(view);
        let (task, fastest) = take_first_fitting(&mut self.waiting, Prefer::Fastest, view)?;
        // A task whose deadline has passed cannot be helped.
        while self
            .urgent
            .first()
            .is_some_and(|&(due, other)| other == task || due < sortable(view.now()) || !internals.is_ready(other))
        {
            self.urgent.pop_first();
        }
        if fastest.single().is_none() {
            return Some((task, fastest));
        }
        if self.sharing == Sharing::Time && self.unused.is_none() {
            self.unused = Some(internals.index(internals.cluster().fastest_first(), |m| unused_room(m, view)));
        }
        let own = self
            .unused
            .as_ref()
            .filter(|_| self.sharing == Sharing::Time)
            .and_then(|unused| self.choose(task, unused, view));
        let machine = own.or_else(|| self.choose(task, internals.rooms(Prefer::Fastest), view));
        Some((task, machine.map_or(fastest, Placement::from)))
    }
}

impl Policy for Hybrid {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Submitted(task) => self.submitted(task, view),
            Event::Ready(task) => self.ready.push(task),
            _ => {}
        }
        if let Some(unused) = &mut self.unused {
            affected_machines(event, view, |machine| unused.set(machine, &unused_room(machine, view)));
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        while let Some(task) = self.ready.pop() {
            self.queue(task, view);
        }
        let (task, placement) = self.pending.take().or_else(|| self.next_start(view))?;
        let internals = Internals::of(view);
        let switches = |&machine: &MachineId| {
            let (known, share) = (view.machine(machine), internals.demand(task).share_on(&placement, machine));
            let still_fits = || internals.cluster().spec(machine).bookable(self.sharing).covers(&share);
            known.sharing() != self.sharing && known.is_switchable() && known.running() == 0 && still_fits()
        };
        let Some(machine) = placement.machines().find(switches) else { return Some(Decision::Start(task, placement)) };
        self.pending = Some((task, placement));
        Some(Decision::SetSharing(machine, self.sharing))
    }
}
