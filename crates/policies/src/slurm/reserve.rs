//! The fourth stage: the plan of one cycle of backfilling.
//!
//! As in Slurm, a reservation takes whole nodes, however little of them its job needs, and its times are rounded down to
//! the resolution. A cluster of one machine is a log's pool, of which a reservation takes only what it needs.

use std::cell::OnceCell;

use loadloom_core::index::Waiting;
use loadloom_core::{Amounts, Demand, Internals, MachineId, Placement, Prefer, Resource, TaskId, View};

use super::place::{Ends, Nodes};
use crate::parts::profile::{Profile, soonest};

pub(super) struct Plan {
    /// The latest time at which a reservation may begin.
    horizon: f64,
    /// What is free of the pool. For nodes, at least the cores that are free on all together.
    total: Profile,
    /// Of that, once it is asked for.
    lasting: OnceCell<Profile>,
    /// By node, once it is looked at.
    each: Vec<OnceCell<Profile>>,
    /// Requests with their lengths, and the last time that was found for each; infinite if none within the window. The plan
    /// only gets tighter, so no time before that will do for such a job, or for a larger one.
    found: Vec<(Demand, f64, f64)>,
}

fn profile(capacity: &Amounts, held: Amounts, ends: &Ends, horizon: f64, view: &View<'_>) -> Profile {
    let ends = ends.iter().map(|(end, &share)| (end.seconds(), share));
    Profile::of(view.now(), capacity, held, ends.take_while(|&(end, _)| end <= horizon))
}

impl Plan {
    pub(super) fn new(window: f64, nodes: &Nodes, view: &View<'_>) -> Self {
        let (internals, horizon) = (Internals::of(view), view.now() + window);
        let total = if nodes.ends.is_empty() {
            let pool = MachineId::from_index(0);
            profile(internals.bookable(pool), *internals.held(pool), &nodes.all_ends, horizon, view)
        } else {
            let (mut capacity, mut held) = (Amounts::EVERYTHING, Amounts::ZERO);
            capacity[Resource::Cores] = internals.empty().total()[Resource::Cores];
            held[Resource::Cores] = capacity[Resource::Cores] - internals.rooms(Prefer::First).total()[Resource::Cores];
            profile(&capacity, held, &nodes.all_ends, horizon, view)
        };
        let mut plan = Self {
            horizon,
            total,
            lasting: OnceCell::new(),
            each: nodes.ends.iter().map(|_| OnceCell::new()).collect(),
            found: Vec::new(),
        };
        for reserved in internals.reservations() {
            for machine in internals.cluster().ids().filter(|&machine| reserved.machines.contains(machine)) {
                plan.take(machine, &Amounts::EVERYTHING, reserved.from.max(view.now()), reserved.until, nodes, view);
            }
        }
        plan
    }

    fn node(&self, machine: MachineId, nodes: &Nodes, view: &View<'_>) -> &Profile {
        let Some(own) = self.each.get(machine.index()) else { return &self.total };
        own.get_or_init(|| {
            let (internals, ends) = (Internals::of(view), &nodes.ends[machine.index()]);
            let mut profile = profile(internals.bookable(machine), *internals.held(machine), ends, self.horizon, view);
            if let Some(end) = nodes.taken_until[machine.index()] {
                profile.book(&Amounts::EVERYTHING, view.now(), end.max(view.now().next_up()));
            }
            profile
        })
    }

    /// Takes a whole node, or the `share` of the pool.
    fn take(&mut self, machine: MachineId, share: &Amounts, start: f64, end: f64, nodes: &Nodes, view: &View<'_>) {
        self.node(machine, nodes, view);
        self.lasting.take();
        match self.each.get_mut(machine.index()).and_then(OnceCell::get_mut) {
            Some(node) => node.book_all(start, end, &mut self.total),
            None => self.total.book(share, start, end),
        }
    }

    /// When a job of this estimate would end. One of no length still needs its place.
    fn end(start: f64, estimate: f64, nodes: &Nodes) -> f64 {
        (start + estimate / nodes.speed).max(start.next_up())
    }

    /// False if surely no job that needs this much, for this long, can start now.
    pub(super) fn may_start(&self, need: &Amounts, estimate: f64, nodes: &Nodes, view: &View<'_>) -> bool {
        self.lasting.get_or_init(|| self.total.lasting()).lasts(need, Self::end(view.now(), estimate, nodes))
    }

    /// The same for one node.
    pub(super) fn may_start_on(
        &self,
        machine: MachineId,
        need: &Amounts,
        estimate: f64,
        nodes: &Nodes,
        view: &View<'_>,
    ) -> bool {
        self.each.is_empty() || self.node(machine, nodes, view).lasts(need, Self::end(view.now(), estimate, nodes))
    }

    /// Where a job can run from `start` on without meeting a reservation.
    pub(super) fn place(
        &self,
        task: TaskId,
        start: f64,
        is_exclusive: bool,
        nodes: &Nodes,
        view: &View<'_>,
    ) -> Option<Placement> {
        let (internals, end) = (Internals::of(view), Self::end(start, view.task(task).estimate(), nodes));
        let rooms = if start == view.now() { internals.rooms(Prefer::First) } else { internals.empty() };
        nodes.place(internals.demand(task), rooms, |machine| {
            Nodes::usable(self.node(machine, nodes, view).least(start, end), machine, is_exclusive, view)
        })
    }

    /// False if surely no reservation for `task` could begin on `placement` while a job of this estimate runs there from now.
    pub(super) fn may_meet(
        &self,
        task: &Waiting,
        placement: &Placement,
        estimate: f64,
        nodes: &Nodes,
        view: &View<'_>,
    ) -> bool {
        let (internals, end) = (Internals::of(view), Self::end(view.now(), estimate, nodes));
        let demand = internals.demand(task.task());

        placement.machines().filter(|&machine| internals.allows(demand.scope, machine)).any(|machine| {
            self.node(machine, nodes, view)
                .earliest(view.now()..end, &demand.slice, task.need.estimate / nodes.speed)
                .is_some()
        })
    }

    /// Notes a job that is about to start.
    pub(super) fn start(
        &mut self,
        task: TaskId,
        placement: &Placement,
        is_exclusive: bool,
        nodes: &Nodes,
        view: &View<'_>,
    ) {
        let (now, demand) = (view.now(), Internals::of(view).demand(task));
        let end = nodes.resolution.floor(Self::end(now, view.task(task).estimate(), nodes)).max(now.next_up());
        for (machine, share) in demand.shares(placement) {
            if is_exclusive || self.each.is_empty() {
                self.take(machine, &share, now, end, nodes, view);
            } else if let Some(node) = self.each[machine.index()].get_mut() {
                node.book(&share, now, end);
            }
        }
    }

    /// Whether the last job that was to get a reservation was just the same.
    fn repeats(&self, demand: &Demand, estimate: f64) -> bool {
        self.found.last().is_some_and(|(other, length, _)| *length == estimate && other == demand)
    }

    /// Whether the job is sure not to start now, since the one before it was the same and did not.
    pub(super) fn is_too_late(&self, task: TaskId, estimate: f64, view: &View<'_>) -> bool {
        self.found.last().is_some_and(|found| found.2 > view.now())
            && self.repeats(Internals::of(view).demand(task), estimate)
    }

    /// A time, `from` one on, before which too few nodes have room for so many seconds.
    fn soonest(&self, demand: &Demand, from: f64, seconds: f64, nodes: &Nodes, view: &View<'_>) -> f64 {
        if self.each.is_empty() {
            return from;
        }
        let profile = |machine| Some((self.node(machine, nodes, view), seconds));
        soonest(demand, from..self.horizon.next_up(), Internals::of(view).empty(), profile)
    }

    /// Reserves the earliest time at which the job fits. Returns false if there is none within the window.
    pub(super) fn reserve(&mut self, task: TaskId, is_exclusive: bool, nodes: &Nodes, view: &View<'_>) -> bool {
        let (demand, estimate) = (Internals::of(view).demand(task), view.task(task).estimate());
        if !self.repeats(demand, estimate) {
            let is_easier = |(other, length, _): &&(Demand, f64, f64)| {
                *length <= estimate && (self.each.is_empty() && demand.total.covers(&other.total) || other == demand)
            };
            let soonest = self.found.iter().filter(is_easier).map(|found| found.2).fold(view.now(), f64::max);
            self.found.push((*demand, estimate, soonest));
        }
        let last = self.found.len() - 1;
        let place = |start| match self.each.is_empty() {
            true => Some(MachineId::from_index(0).into()),
            false => self.place(task, start, is_exclusive, nodes, view),
        };
        let soonest = self.soonest(demand, self.found[last].2, estimate / nodes.speed, nodes, view);
        let times = self.total.starts_within(soonest..=self.horizon, &demand.total, estimate / nodes.speed);
        let found = { times }.find_map(|start| Some((start, place(start)?)));
        self.found[last].2 = found.as_ref().map_or(f64::INFINITY, |found| found.0);
        let Some((start, placement)) = found else { return false };
        let end = nodes.resolution.floor(Self::end(start, estimate, nodes)).max(start.next_up());
        demand.shares(&placement).for_each(|(machine, share)| self.take(machine, &share, start, end, nodes, view));
        true
    }
}
