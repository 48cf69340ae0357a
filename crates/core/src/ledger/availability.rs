//! The room on the machines over time, if the running tasks keep to their estimates.

use std::cell::RefMut;

use std::ops::ControlFlow;

use super::Ledger;
use super::machines::Machines;
use crate::index::{Rooms, Timetable};
use crate::tasks::Stage;
use crate::{Amounts, Demand, MachineId, Placement, Resource, Scope, Sharing, Span, TaskId, Time, View, steps};

/// The cluster as it will be at one time ahead: that of a reservation.
///
/// That time moves little from one decision to the next, so only the ends that it passes are looked at, and not all
/// running tasks. The ledger keeps it up to date.
#[derive(Clone, Debug)]
pub struct Availability {
    /// The time that `rooms` shows: all ends up to it have happened.
    time: Time,
    rooms: Rooms,
    /// By machine: what is still held.
    held: Vec<Amounts>,
    /// The cores that come free at that very time, once that has been asked.
    last_freed: Option<u64>,
    /// Whether tasks never hold more than a machine offers, so that each end adds just its cores to the room.
    adds_up: bool,
    /// For the last task that had to span machines.
    slices: Option<Slices>,
    /// Whether the task fits at no time, because machines are down or suspended tasks hold them.
    hopeless: bool,
    claim: Option<Claim>,
}

/// The task for which the time was last found, from some time on.
#[derive(Clone, Copy, Debug)]
struct Claim {
    task: TaskId,
    from: Time,
    scope: Scope,
    /// Whether room that counts for it has been freed since, and whether any has been taken.
    may_be_earlier: bool,
    may_be_later: bool,
}

/// How many slices of one kind fit. To keep that up costs far less than to place a wide task again and again.
#[derive(Clone, Copy, Debug)]
struct Slices {
    kind: SliceKind,
    count: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct SliceKind {
    slice: Amounts,
    per_machine: u32,
    scope: Scope,
}

impl SliceKind {
    #[inline]
    fn of(demand: &Demand) -> Self {
        Self { slice: demand.slice, per_machine: if demand.may_be_whole() { u32::MAX } else { 1 }, scope: demand.scope }
    }

    #[inline(always)]
    fn within(&self, room: &Amounts) -> u64 {
        room.quotient(&self.slice).min(self.per_machine.into())
    }
}

impl Availability {
    fn of(ledger: &Ledger) -> Self {
        let is_exclusive = ledger.cluster.specs().iter().all(|spec| spec.sharing == Sharing::Space && !spec.switchable);
        let rooms = ledger.machines.empty().clone();
        let mut availability = Self {
            time: Time::ZERO,
            adds_up: is_exclusive
                && ledger.rules.retries.is_none()
                && rooms.total()[Resource::Cores] < Amounts::UNLIMITED,
            rooms,
            held: vec![Amounts::ZERO; ledger.cluster.count()],
            last_freed: None,
            slices: None,
            hopeless: false,
            claim: None,
        };
        for task in ledger.tasks.at_stage(Stage::holds_room) {
            ledger.record_end(task, true, std::slice::from_mut(&mut availability));
        }
        for (task, placement) in ledger.suspended().filter_map(|task| Some((task, ledger.suspended_on(task)?))) {
            for (machine, share) in ledger.retained(task, placement) {
                availability.adjust(machine, &share, false, &ledger.machines);
            }
        }
        availability
    }

    /// The reserved time; infinity if there is none.
    #[inline]
    pub fn time(&self) -> f64 {
        if self.hopeless { f64::INFINITY } else { self.time.seconds() }
    }

    /// The room at the reserved time.
    #[inline]
    pub fn then(&self) -> &Rooms {
        &self.rooms
    }

    /// The task for which it last reserved.
    #[inline]
    pub fn claimant(&self) -> Option<TaskId> {
        self.claim.map(|claim| claim.task)
    }

    #[inline(always)]
    fn adjust(&mut self, machine: MachineId, share: &Amounts, freed: bool, machines: &Machines) {
        steps::count(1);
        let (held, bookable) = (&mut self.held[machine.index()], machines.bookable(machine));
        let before = bookable.less(held);
        if freed {
            *held -= *share
        } else {
            *held += *share
        }
        let room = bookable.less(held);
        if let Some(Slices { kind, count }) =
            self.slices.as_mut().filter(|it| machines.scopes.allows(it.kind.scope, machine))
        {
            *count = *count + kind.within(&room) - kind.within(&before);
        }
        self.rooms.set(machine, &room);
    }

    /// Frees what a task holds, or takes it.
    #[inline]
    fn pass(&mut self, demand: &Demand, placement: &Placement, freed: bool, machines: &Machines) {
        let (whole, parts) = placement.layout();
        if let Some(machine) = whole {
            self.adjust(machine, &demand.total, freed, machines);
        }
        for part in parts {
            self.adjust(part.machine, &demand.slice.times(part.slices), freed, machines);
        }
    }

    fn pass_end(&mut self, task: TaskId, freed: bool, ledger: &Ledger) {
        if let Some(placement) = ledger.placement(task) {
            self.pass(ledger.demand(task), placement, freed, &ledger.machines);
        }
    }

    /// Records that a task which is expected to `end` then has started, or that it is ending.
    #[inline]
    fn record(&mut self, demand: &Demand, placement: &Placement, end: Time, running: bool, machines: &Machines) {
        // An end before the reserved time was already counted on, and no time before that end has gained enough.
        if end < self.time {
            return;
        }
        if end > self.time {
            self.pass(demand, placement, !running, machines);
        } else if let Some(freed) = &mut self.last_freed {
            let cores = demand.total[Resource::Cores];
            *freed = if running { *freed + cores } else { *freed - cores };
        }
        if let Some(claim) = &mut self.claim
            && placement.machines().any(|machine| machines.scopes.allows(claim.scope, machine))
        {
            claim.may_be_earlier |= !running;
            claim.may_be_later |= running && end > self.time;
        }
    }

    /// Moves to the earliest time at which `task` fits, from now or `not_before` on. A task that is overdue is taken to
    /// end now.
    #[inline]
    pub fn reserve(&mut self, task: TaskId, not_before: f64, view: &View<'_>) {
        let (from, claim) = (Time::new(view.now().max(not_before)), self.claim.filter(|claim| claim.task == task));
        let may_be_earlier = claim.is_none_or(|claim| claim.may_be_earlier || from < claim.from);
        if may_be_earlier || self.time < from || claim.is_some_and(|claim| claim.may_be_later) {
            let demand = view.ledger.demand(task);
            self.claim = Some(Claim { task, from, scope: demand.scope, may_be_earlier: false, may_be_later: false });
            self.seek(demand, from, may_be_earlier, view.ledger);
        }
    }

    #[inline]
    fn counts_slices(&self, demand: &Demand) -> bool {
        demand.span != Span::One && self.held.len() > 1
    }

    #[inline]
    fn fits(&self, demand: &Demand) -> bool {
        match self.slices.as_ref().filter(|_| self.counts_slices(demand)) {
            Some(slices) => slices.count >= demand.slices.into(),
            None => {
                self.rooms.total().covers(&demand.total) && self.rooms.first_in(demand.scope, &demand.total).is_some()
            }
        }
    }

    fn count_slices(&mut self, kind: SliceKind) {
        if self.slices.is_none_or(|slices| slices.kind != kind) {
            let mut count = 0;
            self.rooms.scan_in(kind.scope, &kind.slice, |machine| {
                count += kind.within(&self.rooms.get(machine));
                ControlFlow::<()>::Continue(())
            });
            self.slices = Some(Slices { kind, count });
        }
    }

    /// Whether there would surely be too few cores without those that come free at the very time.
    fn needs_last_ends(&mut self, demand: &Demand, ends: &Timetable, ledger: &Ledger) -> bool {
        let last = || ends.back_from(self.time).take_while(|&(end, _)| end == self.time).inspect(|_| steps::count(1));
        let cores = || last().map(|(_, task)| ledger.demand(task).total[Resource::Cores]).sum();
        self.adds_up
            && self.rooms.total()[Resource::Cores]
                < demand.total[Resource::Cores] + *self.last_freed.get_or_insert_with(cores)
    }

    fn seek(&mut self, demand: &Demand, from: Time, may_be_earlier: bool, ledger: &Ledger) {
        let ends = ledger.expected_ends.borrow();
        if self.counts_slices(demand) {
            self.count_slices(SliceKind::of(demand));
        }
        if may_be_earlier && self.time > from && self.fits(demand) && !self.needs_last_ends(demand, &ends, ledger) {
            let mut earlier = ends.back_from(self.time).peekable();
            while self.time > from && self.fits(demand) {
                while let Some((_, task)) = earlier.next_if(|&(end, _)| end == self.time) {
                    self.pass_end(task, false, ledger);
                }
                (self.time, self.last_freed) = (earlier.peek().map_or(from, |&(end, _)| end.max(from)), None);
            }
        }
        self.hopeless = false;
        if self.time >= from && self.fits(demand) {
            return;
        }
        let mut later = ends.after(self.time).peekable();
        while !self.hopeless && (self.time < from || !self.fits(demand)) {
            let next = if self.time < from { Some(from) } else { later.peek().map(|&(end, _)| end) };
            (self.time, self.last_freed, self.hopeless) = (next.unwrap_or(self.time), None, next.is_none());
            while let Some((_, task)) = later.next_if(|&(end, _)| end <= self.time) {
                self.pass_end(task, true, ledger);
            }
        }
    }

    /// If the `blocked` task, for which it has reserved, spans machines: how many more of its slices fit then than it has,
    /// and how many fewer would with a share of a machine taken.
    #[inline]
    pub fn slack<'a>(
        &'a self,
        blocked: &Demand,
        view: &View<'a>,
    ) -> Option<(u64, impl Fn(MachineId, &Amounts) -> u64 + use<'a>)> {
        let (Slices { kind, count }, scopes) =
            (self.slices.as_ref().filter(|_| self.counts_slices(blocked))?, &view.ledger.machines.scopes);
        let lost = |machine, share: &Amounts| {
            let room = self.rooms.get(machine);
            if scopes.allows(kind.scope, machine) { kind.within(&room) - kind.within(&room.less(share)) } else { 0 }
        };
        Some((count.saturating_sub(blocked.slices.into()), lost))
    }
}

impl Ledger {
    /// At least `count` of them, one for each reservation that a policy holds at once.
    #[inline]
    pub(crate) fn availability(&self, count: usize) -> RefMut<'_, [Availability]> {
        let mut all = self.availability.borrow_mut();
        while all.len() < count {
            let next = all.first().cloned().unwrap_or_else(|| Availability::of(self));
            all.push(next);
        }
        RefMut::map(all, Vec::as_mut_slice)
    }

    fn record_end(&self, task: TaskId, running: bool, all: &mut [Availability]) {
        let Some(placement) = self.placement(task) else { return };
        let end = Time::new(self.tasks.placed(task) + self.view().task(task).stay_on(placement));
        let mut ends = self.expected_ends.borrow_mut();
        if running {
            ends.insert(end, task)
        } else {
            ends.remove(end, task)
        }
        all.iter_mut().for_each(|each| each.record(self.demand(task), placement, end, running, &self.machines));
    }

    /// Notes that a task has started, or that it is ending.
    #[inline]
    pub(super) fn note_availability(&mut self, task: TaskId, running: bool) {
        if !self.availability.get_mut().is_empty() {
            self.record_end(task, running, &mut self.availability.borrow_mut());
        }
    }

    /// Notes what a suspended task `holds`, or no longer does. Nobody knows when it will end.
    pub(super) fn note_retained(&mut self, machine: MachineId, share: Amounts, holds: bool) {
        for each in self.availability.get_mut().iter_mut().filter(|_| share != Amounts::ZERO) {
            each.adjust(machine, &share, !holds, &self.machines);
            each.claim = None;
        }
    }

    /// Notes that the machines which some task may use have changed.
    pub(super) fn forget_reservations(&mut self) {
        self.availability.get_mut().iter_mut().for_each(|each| each.claim = None);
    }

    /// Notes that what a machine offers has changed.
    pub(super) fn note_capacity(&mut self, machine: MachineId) {
        for each in self.availability.get_mut() {
            (each.slices, each.claim) = (None, None);
            each.adjust(machine, &Amounts::ZERO, true, &self.machines);
        }
    }
}
