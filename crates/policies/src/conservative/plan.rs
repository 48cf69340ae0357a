//! What will be free, by the estimates and the reservations.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use loadloom_core::index::{Need, Rooms};
use loadloom_core::{Amounts, Internals, MachineId, Placement, Prefer, Scope, Span, TaskId, View, steps};

use crate::parts::profile::{Profile, soonest};

/// Where and from when a task is to run.
pub(super) struct Slot {
    pub(super) task: TaskId,
    pub(super) placement: Placement,
    pub(super) start: f64,
}

pub(super) struct Plan {
    /// On all machines together, and on each that has a task or a reservation.
    total: Profile,
    each: Vec<Option<Profile>>,
    slowest: MachineId,
    /// The last task and speed that were asked about, with the seconds. A search asks about many machines that are alike.
    last_stay: Cell<Option<((TaskId, f64), f64)>>,
}

/// No task with this need takes less on a machine of this speed.
fn least_seconds(need: &Need, speed: f64, view: &View<'_>) -> f64 {
    if Internals::of(view).has_typed_times() { 0.0 } else { need.estimate / speed * (1.0 - 1e-9) }
}

impl Plan {
    pub(super) fn new(running: &BTreeSet<TaskId>, view: &View<'_>) -> Self {
        let (internals, mut ends) = (Internals::of(view), BTreeMap::<_, Vec<_>>::new());
        steps::count(running.len());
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
        let mut each = Vec::from_iter(view.machines().map(|_| None));
        for (machine, ends) in ends {
            each[machine.index()] = Some(Profile::new(view.now(), rooms.get(machine), ends));
        }
        let slowest = view.machines().min_by(|a, b| a.speed().total_cmp(&b.speed()));
        let slowest = slowest.map_or(MachineId::from_index(0), |machine| machine.id());
        Self { total, each, slowest, last_stay: Cell::new(None) }
    }

    fn on(&self, machine: MachineId) -> Option<&Profile> {
        self.each[machine.index()].as_ref()
    }

    #[inline]
    fn stay(&self, task: TaskId, machine: MachineId, view: &View<'_>) -> f64 {
        let asked = (task, view.machine(machine).speed());
        match self.last_stay.get() {
            Some((known, seconds)) if known == asked && !Internals::of(view).has_typed_times() => seconds,
            _ => {
                let pace = if Internals::of(view).demand(task).span == Span::One { machine } else { self.slowest };
                let seconds = view.task(task).stay_on(&pace.into());
                self.last_stay.set(Some((asked, seconds)));
                seconds
            }
        }
    }

    /// When the task would end on a machine. One of no length still needs its place.
    fn end(&self, task: TaskId, machine: MachineId, start: f64, view: &View<'_>) -> f64 {
        (start + self.stay(task, machine, view)).max(start.next_up())
    }

    /// Where in `rooms` the task could run from `start` to its end.
    pub(super) fn place(&self, task: TaskId, start: f64, rooms: &Rooms, view: &View<'_>) -> Option<Slot> {
        let usable = |machine| match self.on(machine) {
            Some(profile) => profile.least(start, self.end(task, machine, start, view)).least(&rooms.get(machine)),
            None => Internals::of(view).room(machine),
        };
        rooms.place_within(Internals::of(view).demand(task), usable).map(|placement| Slot { task, placement, start })
    }

    /// False if surely no task with this need can start now. No machine with room is faster than `top_speed`.
    pub(super) fn may_start(&self, need: &Need, span: Span, scope: Scope, top_speed: f64, view: &View<'_>) -> bool {
        let lasts =
            |profile: &Profile, speed| profile.lasts(&need.amounts, view.now() + least_seconds(need, speed, view));
        let takes = |machine| self.on(machine).is_none_or(|own| lasts(own, view.machine(machine).speed()));
        let rooms = Internals::of(view).rooms(Prefer::Fastest);
        match span {
            Span::One => rooms.has_several_that(scope, &need.amounts, 1, takes),
            Span::Exactly(count) => {
                rooms.has_several(scope, &need.amounts.part(count), count) && lasts(&self.total, top_speed)
            }
            Span::Any => lasts(&self.total, top_speed),
        }
    }

    /// False if surely no task with this need could begin on a machine of `slot` before that is over.
    pub(super) fn may_meet(&self, slot: &Slot, need: &Need, span: Span, scope: Scope, view: &View<'_>) -> bool {
        let part = match span {
            Span::Exactly(count) => need.amounts.part(count),
            Span::Any if view.machines().len() > 1 => Amounts::new([1, 0, 0, 0]),
            _ => need.amounts,
        };
        let internals = Internals::of(view);
        let mut shared = slot.placement.machines().filter(|&machine| internals.allows(scope, machine));
        shared.any(|machine| {
            let meets = |own: &Profile| {
                let times = view.now()..self.end(slot.task, machine, slot.start, view);
                own.earliest(times, &part, least_seconds(need, view.machine(machine).speed(), view)).is_some()
            };
            internals.bookable(machine).covers(&part) && self.on(machine).is_none_or(meets)
        })
    }

    pub(super) fn book(&mut self, &Slot { task, ref placement, start }: &Slot, view: &View<'_>) {
        let internals = Internals::of(view);
        for (machine, share) in internals.demand(task).shares(placement) {
            let untouched = || Profile::new(view.now(), internals.room(machine), Vec::new());
            let end = self.end(task, machine, start, view);
            self.each[machine.index()].get_or_insert_with(untouched).book(&share, start, end);
            self.total.book(&share, start, end);
        }
    }

    /// The earliest time at which the task fits on `machines`, unless those that it needs are down.
    pub(super) fn earliest(&self, task: TaskId, machines: &Rooms, view: &View<'_>) -> Option<Slot> {
        let internals = Internals::of(view);
        let (demand, fastest) = (internals.demand(task), machines.first(&Amounts::ZERO).unwrap_or(self.slowest));
        let profile = |machine| Some((self.on(machine)?, self.stay(task, machine, view)));
        let from = soonest(demand, view.now()..f64::INFINITY, machines, profile);
        // No machine has room unless all together do, for as long as the task takes on the fastest.
        let shortest = if internals.has_typed_times() { 0.0 } else { self.end(task, fastest, 0.0, view) };
        let at_once = (demand.span != Span::Any && from.is_finite()).then(|| self.place(task, from, machines, view));
        at_once.flatten().or_else(|| {
            let mut times = self.total.starts_within(from..=f64::INFINITY, &demand.total, shortest);
            times.find_map(|start| self.place(task, start, machines, view))
        })
    }
}
