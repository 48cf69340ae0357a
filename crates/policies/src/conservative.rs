//! Conservative backfilling (Mu'alem and Feitelson, 2001): a task may pass others only if it delays none of them.
//!
//! As in Slurm, and unlike the paper, only the first `depth` blocked tasks have reservations, and these are made anew in
//! order at each instant. So the first task gains most from an early end, and a later one can lose by it. A reservation is for
//! certain machines. A task that may span machines is planned at the speed of the slowest in the cluster.

use std::collections::{BTreeMap, BTreeSet};

use loadloom_core::index::{Backlog, Need, Rank, Rooms, Waiting};
use loadloom_core::{
    Amounts, Decision, Event, Hold, Internals, MachineId, Placement, Policy, Prefer, Span, TaskId, View,
};

use crate::parts::profile::Profile;
use crate::parts::queue::{ORDER, PRIORITY, Queueing};
use crate::{Entry, Kind, Param};

const DEPTH: Param = Param {
    name: "depth",
    kind: Kind::Integer { least: 1, most: 1_000_000 },
    default: "1000",
    help: "How many blocked tasks have a reservation",
};

/// Each instant can cost the depth times the running tasks, so `compare` leaves it out of larger workloads.
const COMPARED_TASKS: usize = 30_000;

pub(crate) const ENTRY: Entry = Entry {
    params: &[DEPTH, ORDER, PRIORITY],
    relevant: |workload| workload.count() <= COMPARED_TASKS && workload.shapes().len() > 1,
    takes_over: true,
    ..Entry::new("conservative", "In order, but a later task may start if it delays no blocked one", |spec, _| {
        let (queueing, depth) = (Queueing::from_spec(spec), spec.number(&DEPTH) as usize);
        let (waiting, order, running, machines, plan) = Default::default();
        queueing.boxed(spec, Conservative { queueing, depth, waiting, order, running, machines, plan })
    })
};

struct Conservative {
    queueing: Queueing,
    depth: usize,
    waiting: Backlog,
    order: BTreeMap<(Rank, TaskId), Waiting>,
    running: BTreeSet<TaskId>,
    /// What each machine offers when it has no task, fastest first.
    machines: Option<Rooms>,
    /// That of this instant, once a task is blocked.
    plan: Option<Plan>,
}

/// What will be free, by the estimates and the reservations.
struct Plan {
    /// On all machines together, and on each that has a task or a reservation.
    total: Profile,
    each: BTreeMap<MachineId, Profile>,
    slowest: MachineId,
    /// The last task in the queue that has a reservation, and how many do.
    reserved: (Option<(Rank, TaskId)>, usize),
}

impl Plan {
    fn new(running: &BTreeSet<TaskId>, view: &View<'_>) -> Self {
        let (internals, mut ends) = (Internals::of(view), BTreeMap::<_, Vec<_>>::new());
        for task in running.iter().map(|&task| view.task(task)) {
            let (Some(placement), Some(end)) = (task.placement(), task.expected_end()) else { continue };
            internals
                .demand(task.id())
                .shares(&placement)
                .for_each(|(machine, share)| ends.entry(machine).or_default().push((end, share)));
        }
        ends.retain(|&machine, _| view.machine(machine).is_up());
        let rooms = internals.rooms(Prefer::Fastest);
        let total = Profile::new(view.now(), rooms.total(), ends.values().flatten().copied().collect());
        let each =
            ends.into_iter().map(|(machine, ends)| (machine, Profile::new(view.now(), rooms.get(machine), ends)));
        let slowest = view.machines().min_by(|a, b| a.speed().total_cmp(&b.speed()));
        let slowest = slowest.map_or(MachineId::from_index(0), |machine| machine.id());
        Self { total, each: each.collect(), slowest, reserved: (None, 0) }
    }

    /// When the task would end on a machine. One of no length still needs its place.
    fn end(&self, task: TaskId, machine: MachineId, start: f64, view: &View<'_>) -> f64 {
        let pace = if Internals::of(view).demand(task).span == Span::One { machine } else { self.slowest };
        (start + view.task(task).stay_on(&pace.into())).max(start.next_up())
    }

    /// Where in `rooms` the task could run from `start` to its end.
    fn place(&self, task: TaskId, start: f64, rooms: &Rooms, view: &View<'_>) -> Option<Placement> {
        rooms.place_within(Internals::of(view).demand(task), |machine| match self.each.get(&machine) {
            Some(profile) => profile.least(start, self.end(task, machine, start, view)).least(&rooms.get(machine)),
            None => Internals::of(view).room(machine),
        })
    }

    fn book(&mut self, task: TaskId, placement: &Placement, start: f64, view: &View<'_>) {
        let internals = Internals::of(view);
        for (machine, share) in internals.demand(task).shares(placement) {
            let (end, untouched) = (self.end(task, machine, start, view), || {
                Profile::new(view.now(), internals.room(machine), Vec::new())
            });
            self.each.entry(machine).or_insert_with(untouched).book(&share, start, end);
            self.total.book(&share, start, end);
        }
    }

    /// Books the earliest time at which the task fits, unless its machines are down.
    fn reserve(&mut self, task: TaskId, machines: &Rooms, view: &View<'_>) {
        let internals = Internals::of(view);
        let (want, fastest) = (&internals.demand(task).total, machines.first(&Amounts::ZERO).unwrap_or(self.slowest));
        // No machine has room unless all together do, for as long as the task takes on the fastest.
        let shortest = if internals.has_typed_times() { 0.0 } else { self.end(task, fastest, 0.0, view) };
        let mut times = self.total.starts(want, shortest);
        if let Some((start, placement)) =
            times.find_map(|start| Some((start, self.place(task, start, machines, view)?)))
        {
            drop(times);
            self.book(task, &placement, start, view);
        }
    }
}

impl Conservative {
    fn take_out(&mut self, entry: &Waiting) {
        self.waiting.remove(entry);
        self.order.remove(&entry.key);
    }

    /// Reservations are made only up to the task that might start, and only once one might.
    fn backfill(&mut self, view: &View<'_>) -> Option<(Waiting, Placement)> {
        let internals = Internals::of(view);
        let rooms = internals.rooms(Prefer::Fastest);
        if !self.waiting.may_fit(&rooms.total()) {
            return None;
        }
        let index = || internals.index(internals.cluster().fastest_first(), |machine| *internals.bookable(machine));
        let machines = self.machines.get_or_insert_with(index);
        let plan = self.plan.get_or_insert_with(|| Plan::new(&self.running, view));
        let top_speed = view.machine(rooms.first(&Amounts::ZERO)?).speed();
        loop {
            let possible = |need: &Need, _| {
                let shortest = if internals.has_typed_times() { 0.0 } else { need.estimate / top_speed };
                plan.total.least(view.now(), view.now() + shortest).covers(&need.amounts)
            };
            let place = |entry: &Waiting| {
                plan.place(entry.task(), view.now(), rooms, view).filter(|_| internals.is_ready(entry.task()))
            };
            let (first, placement) = self.waiting.find(&rooms.total(), possible, place)?;
            let (last, count) = plan.reserved;
            let after_last = last.map_or(std::ops::Bound::Unbounded, std::ops::Bound::Excluded);
            let ahead = self
                .order
                .range((after_last, std::ops::Bound::Unbounded))
                .map(|(&key, _)| key)
                .take_while(|&key| key < first.key);
            for key in ahead.filter(|&(_, task)| internals.is_ready(task)).take(self.depth - count) {
                plan.reserve(key.1, machines, view);
                plan.reserved = (Some(key), plan.reserved.1 + 1);
            }
            if plan.reserved.1 == count {
                plan.book(first.task(), &placement, view.now(), view);
                return Some((first, placement));
            }
        }
    }
}

impl Policy for Conservative {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Ready(task) => {
                let mut entry = self.queueing.waiting(task, view);
                entry.need.estimate = view.task(task).estimate_left();
                self.waiting.insert(entry);
                self.order.insert(entry.key, entry);
            }
            Event::Started(task) => _ = self.running.insert(task),
            Event::Ended(task) => _ = self.running.remove(&task),
            Event::MachineDown(machine) | Event::MachineUp(machine) => {
                self.machines.iter_mut().for_each(|rooms| rooms.set(machine, Internals::of(view).bookable(machine)));
            }
            _ => {}
        }
        if !matches!(event, Event::Started(task) if self.plan.as_ref().is_some_and(|_| view.task(task).preemptions() == 0))
        {
            self.plan = None;
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        loop {
            let head = *self.order.first_key_value()?.1;
            if !Internals::of(view).is_ready(head.task()) {
                self.take_out(&head);
                continue;
            }
            let at_once = self.plan.is_none().then(|| view.place(head.task(), Prefer::Fastest)).flatten();
            let chosen = at_once.map(|placement| (head, placement)).or_else(|| self.backfill(view));
            self.plan.take_if(|_| chosen.is_none());
            let (entry, placement) = chosen?;
            self.take_out(&entry);
            return Some(Decision::Start(entry.task(), placement));
        }
    }

    fn hold(&self, _: TaskId, _: &View<'_>) -> Option<Hold> {
        self.order.first_key_value().map(|(&(_, first), _)| Hold::Reservation(first))
    }
}
