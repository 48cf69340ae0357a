//! When a blocked task can start, if the running ones keep to their estimates.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Bound::{Excluded, Included, Unbounded};

use loadloom_core::index::Rooms;
use loadloom_core::{Amounts, Demand, Internals, MachineId, TaskId, View};

const FIRST_MACHINE: MachineId = MachineId::from_index(0);
const LAST_MACHINE: MachineId = MachineId::from_index(u32::MAX as usize);

/// The cluster as it is expected to be at some time ahead. That time moves little from one round to the next, so
/// only the ends that it passes are looked at, and not all running tasks.
pub(super) struct Reservation {
    /// What comes free, by the bits of the expected time and the machine.
    ends: BTreeMap<(u64, MachineId), Amounts>,
    /// The bits of the time that `then` shows: all ends up to it have happened.
    time: u64,
    then: Rooms,
    /// The task for which `time` is known to be the earliest.
    held_for: Option<TaskId>,
}

impl Reservation {
    /// For a cluster on which nothing runs yet.
    pub(super) fn new(view: &View<'_>) -> Self {
        Self { ends: BTreeMap::new(), time: 0, then: Internals::of(view).empty().clone(), held_for: None }
    }

    /// The reserved time.
    pub(super) fn time(&self) -> f64 {
        f64::from_bits(self.time)
    }

    /// The room at the reserved time.
    pub(super) fn then(&self) -> &Rooms {
        &self.then
    }

    /// Records that a task has started, or that it has ended.
    pub(super) fn record(&mut self, task: TaskId, running: bool, view: &View<'_>) {
        let (internals, known) = (Internals::of(view), view.task(task));
        let (Some(start), Some(placement)) = (known.start(), known.placement()) else { return };
        let end = (start + internals.estimate_across(task, &placement)).to_bits();
        for (machine, share) in internals.demand(task).shares(&placement) {
            if running {
                *self.ends.entry((end, machine)).or_default() += share;
            } else if let Entry::Occupied(mut entry) = self.ends.entry((end, machine)) {
                *entry.get_mut() -= share;
                if *entry.get() == Amounts::ZERO {
                    entry.remove();
                }
            }
            if end > self.time {
                adjust(&mut self.then, machine, share, !running);
            }
        }
        // An end before the reserved time was already counted on, and no time before that end has gained enough.
        let may_move = if running { end > self.time } else { end >= self.time };
        if may_move {
            self.held_for = None;
        }
    }

    /// Moves to the earliest time from `now` at which `task` fits. A task that is overdue is taken to end now.
    pub(super) fn hold(&mut self, task: TaskId, demand: &Demand, now: f64) {
        let now = now.to_bits();
        if self.held_for == Some(task) && self.time >= now {
            return;
        }
        self.held_for = Some(task);
        self.move_to(self.time.max(now));
        while self.time > now && self.then.place(demand).is_some() {
            let earlier = self.ends.range(..(self.time, FIRST_MACHINE)).next_back();
            self.move_to(earlier.map_or(now, |(&(end, _), _)| end.max(now)));
        }
        while self.then.place(demand).is_none()
            && let Some((&(end, _), _)) = self.ends.range((Excluded((self.time, LAST_MACHINE)), Unbounded)).next()
        {
            self.move_to(end);
        }
    }

    fn move_to(&mut self, time: u64) {
        if time != self.time {
            let passed = (Excluded((time.min(self.time), LAST_MACHINE)), Included((time.max(self.time), LAST_MACHINE)));
            for (&(_, machine), &share) in self.ends.range(passed) {
                adjust(&mut self.then, machine, share, time > self.time);
            }
            self.time = time;
        }
    }
}

#[inline]
fn adjust(rooms: &mut Rooms, machine: MachineId, share: Amounts, freed: bool) {
    let mut room = rooms.get(machine);
    if freed {
        room += share
    } else {
        room -= share
    }
    rooms.set(machine, &room);
}
