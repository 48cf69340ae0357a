//! The room on the machines over time, if the running tasks keep to their estimates.

use std::cell::RefMut;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Bound::{Excluded, Included, Unbounded};

use super::Ledger;
use super::machines::Machines;
use crate::index::Rooms;
use crate::tasks::Stage;
use crate::{Amounts, Demand, MachineId, TaskId, Time, View};

const FIRST_MACHINE: MachineId = MachineId::from_index(0);
const LAST_MACHINE: MachineId = MachineId::from_index(u32::MAX as usize);

/// The expected ends of the running tasks, and the cluster as it will be at one time ahead: that of a reservation.
///
/// That time moves little from one decision to the next, so only the ends that it passes are looked at, and not all
/// running tasks. The ledger keeps it up to date.
#[derive(Clone, Debug)]
pub struct Availability {
    /// What comes free, by expected time and machine.
    ends: BTreeMap<(Time, MachineId), Amounts>,
    /// The time that `then` shows: all ends up to it have happened.
    time: Time,
    then: Then,
    /// Whether the task fits at no time, because machines are down.
    hopeless: bool,
    /// The task for which `time` is known to be the earliest, from this other time on.
    reserved_for: Option<(TaskId, Time)>,
}

#[derive(Clone, Debug)]
struct Then {
    rooms: Rooms,
    /// By machine: what is still held.
    held: Vec<Amounts>,
}

impl Then {
    #[inline]
    fn adjust(&mut self, machine: MachineId, share: Amounts, freed: bool, machines: &Machines) {
        let held = &mut self.held[machine.index()];
        if freed {
            *held -= share
        } else {
            *held += share
        }
        self.rooms.set(machine, &machines.bookable(machine).less(held));
    }
}

impl Availability {
    fn of(ledger: &Ledger) -> Self {
        let then = Then { rooms: ledger.machines.empty().clone(), held: vec![Amounts::ZERO; ledger.cluster.count()] };
        let mut availability =
            Self { ends: BTreeMap::new(), time: Time::ZERO, then, hopeless: false, reserved_for: None };
        ledger.tasks.at_stage(Stage::holds_room).for_each(|task| availability.record(task, true, ledger));
        for (task, placement) in ledger.suspended().filter_map(|task| Some((task, ledger.suspended_on(task)?))) {
            availability.hold(ledger.retained(task, &placement), Time::NEVER, true, ledger);
        }
        availability
    }

    /// The reserved time; infinity if there is none.
    pub fn time(&self) -> f64 {
        if self.hopeless { f64::INFINITY } else { self.time.seconds() }
    }

    /// The room at the reserved time.
    #[inline]
    pub fn then(&self) -> &Rooms {
        &self.then.rooms
    }

    /// Records that a task has started, or that it is ending.
    fn record(&mut self, task: TaskId, running: bool, ledger: &Ledger) {
        let Some(placement) = ledger.placement(task) else { return };
        let end = Time::new(ledger.tasks.placed(task) + ledger.view().task(task).stay_on(&placement));
        self.hold(ledger.demand(task).shares(&placement), end, running, ledger);
    }

    /// Records that these shares are held until `end`, or that they no longer are.
    #[inline]
    fn hold(
        &mut self,
        shares: impl IntoIterator<Item = (MachineId, Amounts)>,
        end: Time,
        running: bool,
        ledger: &Ledger,
    ) {
        for (machine, share) in shares {
            if running {
                *self.ends.entry((end, machine)).or_default() += share;
            } else if let Entry::Occupied(mut entry) = self.ends.entry((end, machine)) {
                *entry.get_mut() -= share;
                if *entry.get() == Amounts::ZERO {
                    entry.remove();
                }
            }
            if end > self.time {
                self.then.adjust(machine, share, !running, &ledger.machines);
            }
        }
        // An end before the reserved time was already counted on, and no time before that end has gained enough.
        let may_move = if running { end > self.time } else { end >= self.time };
        if may_move {
            self.reserved_for = None;
        }
    }

    /// Moves to the earliest time at which `task` fits, from now or `not_before` on. A task that is overdue is taken to
    /// end now.
    pub fn reserve(&mut self, task: TaskId, not_before: f64, view: &View<'_>) {
        let from = Time::new(view.now().max(not_before));
        if self.reserved_for.is_none_or(|(own, then)| own != task || from < then) || self.time < from {
            self.reserved_for = Some((task, from));
            self.seek(view.ledger.demand(task), from, &view.ledger.machines);
        }
    }

    fn seek(&mut self, demand: &Demand, from: Time, machines: &Machines) {
        self.move_to(self.time.max(from), machines);
        while self.time > from && self.then.rooms.place(demand).is_some() {
            let earlier = self.ends.range(..(self.time, FIRST_MACHINE)).next_back();
            self.move_to(earlier.map_or(from, |(&(end, _), _)| end.max(from)), machines);
        }
        self.hopeless = false;
        while !self.hopeless && self.then.rooms.place(demand).is_none() {
            match self.ends.range((Excluded((self.time, LAST_MACHINE)), Unbounded)).next() {
                Some((&(end, _), _)) => self.move_to(end, machines),
                None => self.hopeless = true,
            }
        }
    }

    fn move_to(&mut self, time: Time, machines: &Machines) {
        if time != self.time {
            let passed = (Excluded((time.min(self.time), LAST_MACHINE)), Included((time.max(self.time), LAST_MACHINE)));
            for (&(_, machine), &share) in self.ends.range(passed) {
                self.then.adjust(machine, share, time > self.time, machines);
            }
            self.time = time;
        }
    }
}

impl Ledger {
    /// At least `count` of them, one for each reservation that a policy holds at once.
    pub(crate) fn availability(&self, count: usize) -> RefMut<'_, [Availability]> {
        let mut all = self.availability.borrow_mut();
        while all.len() < count {
            let next = all.first().cloned().unwrap_or_else(|| Availability::of(self));
            all.push(next);
        }
        RefMut::map(all, Vec::as_mut_slice)
    }

    /// Notes that a task has started, or that it is ending.
    #[inline]
    pub(super) fn note_availability(&mut self, task: TaskId, running: bool) {
        if !self.availability.get_mut().is_empty() {
            self.availability.borrow_mut().iter_mut().for_each(|each| each.record(task, running, self));
        }
    }

    /// Notes what a suspended task `holds`, or no longer does. Nobody knows when it will end.
    pub(super) fn note_retained(&mut self, machine: MachineId, share: Amounts, holds: bool) {
        if share != Amounts::ZERO {
            let mut all = self.availability.borrow_mut();
            all.iter_mut().for_each(|each| each.hold([(machine, share)], Time::NEVER, holds, self));
        }
    }

    /// Notes that the machines which some task may use have changed.
    pub(super) fn forget_reservations(&mut self) {
        self.availability.get_mut().iter_mut().for_each(|each| each.reserved_for = None);
    }

    /// Notes that what a machine offers has changed.
    pub(super) fn note_capacity(&mut self, machine: MachineId) {
        for each in self.availability.get_mut() {
            each.then.adjust(machine, Amounts::ZERO, true, &self.machines);
            each.reserved_for = None;
        }
    }
}
