//! Conservative backfilling (Mu'alem and Feitelson, 2001): a task may pass others only if it delays none of them.
//!
//! As in Slurm, and unlike the paper, only the first `depth` blocked tasks have reservations, and these are made anew in
//! order at each instant. So the first task gains most from an early end, and a later one can lose by it. A reservation is for
//! certain machines. A task that may span machines is planned at the speed of the slowest in the cluster.
//!
//! Only those reservations are worked out that could bear on a task which might start now. The schedule is the same.

mod plan;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use loadloom_core::index::{Backlog, Key, Need, Rooms, Waiting};
use loadloom_core::{Amounts, Decision, Event, Hold, Internals, Policy, Prefer, TaskId, View, steps};

use self::plan::{Plan, Slot};
use crate::parts::queue::{ORDER, PRIORITY, Queueing, lasting_scope};
use crate::parts::vacancy::Vacancy;
use crate::{Entry, Kind, Param};

const DEPTH: Param = Param {
    name: "depth",
    kind: Kind::Integer { least: 1, most: 1_000_000 },
    default: "1000",
    help: "How many blocked tasks have a reservation",
};

/// For each search for a rival, so many tasks get their reservations in the order of the queue.
const IN_ORDER: usize = 2;
/// Each instant can cost the depth times the running tasks, so `compare` leaves it out of larger workloads.
const COMPARED_TASKS: usize = 30_000;

pub(crate) const ENTRY: Entry = Entry {
    params: &[DEPTH, ORDER, PRIORITY],
    relevant: |workload| workload.count() <= COMPARED_TASKS && workload.shapes().len() > 1,
    takes_over: true,
    is_slow: true,
    ..Entry::new("conservative", "In order, but a later task may start if it delays no blocked one", |spec, _| {
        let (queueing, depth) = (Queueing::from_spec(spec), spec.number(&DEPTH) as usize);
        let (waiting, order, running, machines, round) = Default::default();
        queueing.boxed(spec, Conservative { queueing, depth, waiting, order, running, machines, round })
    })
};

struct Conservative {
    queueing: Queueing,
    depth: usize,
    waiting: Backlog,
    order: BTreeMap<Key, Waiting>,
    running: BTreeSet<TaskId>,
    /// What each machine offers when it has no task, fastest first.
    machines: Option<Rooms>,
    /// That of this instant, once a task is blocked.
    round: Option<Round>,
}

/// The reservations of one instant.
struct Round {
    plan: Plan,
    /// The tasks that have had their turn to reserve. They are out of the backlog until the round is over.
    settled: BTreeMap<Key, Waiting>,
    /// All tasks up to this one have.
    frontier: Bound<Key>,
}

impl Conservative {
    fn take_out(&mut self, entry: &Waiting) {
        self.waiting.remove(entry);
        self.order.remove(&entry.key);
    }

    fn end_round(&mut self) {
        self.round
            .take()
            .into_iter()
            .flat_map(|round| round.settled.into_values())
            .for_each(|entry| self.waiting.insert(entry));
    }

    /// The first task that can start now beside the reservations of all before it.
    fn backfill(&mut self, view: &View<'_>) -> Option<Slot> {
        let internals = Internals::of(view);
        let rooms = internals.rooms(Prefer::Fastest);
        if self.round.is_none() && !Vacancy::new(view, Prefer::Fastest).may_take_any(&self.waiting) {
            return None;
        }
        let index = || internals.index(internals.cluster().fastest_first(), |machine| *internals.bookable(machine));
        let (machines, waiting) = (self.machines.get_or_insert_with(index), &mut self.waiting);
        let round = self.round.get_or_insert_with(|| Round {
            plan: Plan::new(&self.running, view),
            settled: BTreeMap::new(),
            frontier: Bound::Unbounded,
        });
        let (top_speed, too_deep) = (view.machine(rooms.first(&Amounts::ZERO)?).speed(), OnceCell::new());
        loop {
            let possible = |need: &Need, span, scope| round.plan.may_start(need, span, scope, top_speed, view);
            let place = |entry: &Waiting| {
                round.plan.place(entry.task(), view.now(), rooms, view).filter(|_| internals.is_ready(entry.task()))
            };
            let (first, mut slot) = waiting.find_on(rooms, possible, place).map(|(first, slot)| (first, Some(slot)))?;
            let too_deep = too_deep.get_or_init(|| {
                let ready =
                    self.order.keys().filter(|&&(_, task)| internals.is_ready(task)).inspect(|_| steps::count(1));
                (self.order.len() > self.depth).then(|| ready.copied().nth(self.depth)).flatten()
            });
            let before = too_deep.map_or(first.key, |too_deep| too_deep.min(first.key));
            while let Some(own) = slot {
                let Some(rival) = round.rival(&own, before, waiting, view) else {
                    round.plan.book(&own, view);
                    self.take_out(&first);
                    return Some(own);
                };
                round.settle(rival, before, (&self.order, waiting), machines, view);
                slot = round.plan.place(first.task(), view.now(), rooms, view);
            }
        }
    }
}

impl Round {
    /// The first task `before` a key that has no reservation yet, and might get one in the way of `slot`.
    fn rival(&self, slot: &Slot, before: Key, waiting: &Backlog, view: &View<'_>) -> Option<Waiting> {
        let possible = |need: &Need, span, scope| self.plan.may_meet(slot, need, span, scope, view);
        let is_ready = |entry: &Waiting| Internals::of(view).is_ready(entry.task()).then_some(());
        waiting.find_before(Some(before), &Amounts::EVERYTHING, possible, is_ready).map(|(rival, ())| rival)
    }

    fn book(&mut self, entry: Waiting, slot: Option<Slot>, waiting: &mut Backlog, view: &View<'_>) {
        slot.inspect(|slot| self.plan.book(slot, view));
        waiting.remove(&entry);
        self.settled.insert(entry.key, entry);
    }

    /// Gives `entry` the reservation that it would get if all before it had theirs. Only its rivals need to.
    fn settle(
        &mut self,
        entry: Waiting,
        before: Key,
        (order, waiting): (&BTreeMap<Key, Waiting>, &mut Backlog),
        machines: &Rooms,
        view: &View<'_>,
    ) {
        let mut open = vec![entry];
        while let Some(&entry) = open.last() {
            // The first tasks need no search for rivals. Where nearly all are rivals, this is the quicker way.
            for (&key, &next) in
                order.range((self.frontier, Bound::Unbounded)).take(IN_ORDER).take_while(|it| *it.0 < before)
            {
                if !self.settled.contains_key(&key) && Internals::of(view).is_ready(next.task()) {
                    self.book(next, self.plan.earliest(next.task(), machines, view), waiting, view);
                }
                self.frontier = Bound::Excluded(key);
            }
            if self.settled.contains_key(&entry.key) {
                open.pop();
                continue;
            }
            let slot = self.plan.earliest(entry.task(), machines, view);
            match slot.as_ref().and_then(|slot| self.rival(slot, entry.key, waiting, view)) {
                Some(rival) => open.push(rival),
                None => {
                    self.book(entry, slot, waiting, view);
                    open.pop();
                }
            }
        }
    }
}

impl Policy for Conservative {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Ready(task) => {
                let demand = Internals::of(view).demand(task).within(lasting_scope(task, view));
                let entry =
                    Waiting::new(task, self.queueing.rank(task, view), &demand, view.task(task).estimate_left());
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
        if !matches!(event, Event::Started(task) if view.task(task).preemptions() == 0) {
            self.end_round();
        }
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        loop {
            let head = *self.order.first_key_value()?.1;
            if !Internals::of(view).is_ready(head.task()) {
                self.take_out(&head);
                continue;
            }
            if let Some(placement) = self.round.is_none().then(|| view.place(head.task(), Prefer::Fastest)).flatten() {
                self.take_out(&head);
                return Some(Decision::Start(head.task(), placement));
            }
            let slot = self.backfill(view);
            if slot.is_none() {
                self.end_round();
            }
            return slot.map(|slot| Decision::Start(slot.task, slot.placement));
        }
    }

    fn hold(&self, _: TaskId, _: &View<'_>) -> Option<Hold> {
        self.order.first_key_value().map(|(&(_, first), _)| Hold::Reservation(first))
    }
}
