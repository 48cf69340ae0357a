//! When a blocked task can start, if the running ones keep to their estimates.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Bound::{Excluded, Included, Unbounded};

use loadloom_core::index::Rooms;
use loadloom_core::{Amounts, Demand, Event, Internals, MachineId, TaskId, View};

const FIRST_MACHINE: MachineId = MachineId::from_index(0);
const LAST_MACHINE: MachineId = MachineId::from_index(u32::MAX as usize);

/// The cluster as it is expected to be at some time ahead. That time moves little from one round to the next, so
/// only the ends that it passes are looked at, and not all running tasks.
#[derive(Clone)]
pub(crate) struct Reservation {
    /// What comes free, by the bits of the expected time and the machine.
    ends: BTreeMap<(u64, MachineId), Amounts>,
    /// The bits of the time that `then` shows: all ends up to it have happened.
    time: u64,
    then: Rooms,
    /// By machine: what is still held then.
    held: Vec<Amounts>,
    /// Whether the task fits at no time, because machines are down.
    hopeless: bool,
    /// The task for which `time` is known to be the earliest.
    held_for: Option<TaskId>,
}

impl Reservation {
    /// For a cluster on which nothing runs yet.
    pub(crate) fn new(view: &View<'_>) -> Self {
        Self {
            ends: BTreeMap::new(),
            time: 0,
            then: Internals::of(view).empty().clone(),
            held: vec![Amounts::ZERO; view.machines().len()],
            hopeless: false,
            held_for: None,
        }
    }

    /// The reserved time; infinity if there is none.
    pub(crate) fn time(&self) -> f64 {
        if self.hopeless { f64::INFINITY } else { f64::from_bits(self.time) }
    }

    /// The room at the reserved time.
    pub(crate) fn then(&self) -> &Rooms {
        &self.then
    }

    /// Follows the starts and ends of tasks, and the machines that go down and come up.
    #[inline]
    pub(crate) fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Started(task) => self.record(task, true, view),
            Event::Ended(task) => self.record(task, false, view),
            Event::MachineDown(machine) | Event::MachineUp(machine) => self.refresh(machine, view),
            _ => {}
        }
    }

    /// Records that a task has started, or that it has ended.
    fn record(&mut self, task: TaskId, running: bool, view: &View<'_>) {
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
                adjust(&mut self.then, &mut self.held, machine, share, !running, view);
            }
        }
        // An end before the reserved time was already counted on, and no time before that end has gained enough.
        let may_move = if running { end > self.time } else { end >= self.time };
        if may_move {
            self.held_for = None;
        }
    }

    /// Records that a machine has gone down or come up.
    fn refresh(&mut self, machine: MachineId, view: &View<'_>) {
        adjust(&mut self.then, &mut self.held, machine, Amounts::ZERO, true, view);
        self.held_for = None;
    }

    /// Moves to the earliest time from `now` at which `task` fits. A task that is overdue is taken to end now.
    pub(crate) fn hold(&mut self, task: TaskId, demand: &Demand, view: &View<'_>) {
        self.hold_from(0.0, task, demand, view);
    }

    /// The same, but no earlier than `time`, which for one task never falls.
    pub(crate) fn hold_from(&mut self, time: f64, task: TaskId, demand: &Demand, view: &View<'_>) {
        let now = view.now().max(time).to_bits();
        if self.held_for == Some(task) && self.time >= now {
            return;
        }
        self.held_for = Some(task);
        self.move_to(self.time.max(now), view);
        while self.time > now && self.then.place(demand).is_some() {
            let earlier = self.ends.range(..(self.time, FIRST_MACHINE)).next_back();
            self.move_to(earlier.map_or(now, |(&(end, _), _)| end.max(now)), view);
        }
        self.hopeless = false;
        while !self.hopeless && self.then.place(demand).is_none() {
            match self.ends.range((Excluded((self.time, LAST_MACHINE)), Unbounded)).next() {
                Some((&(end, _), _)) => self.move_to(end, view),
                None => self.hopeless = true,
            }
        }
    }

    fn move_to(&mut self, time: u64, view: &View<'_>) {
        if time != self.time {
            let passed = (Excluded((time.min(self.time), LAST_MACHINE)), Included((time.max(self.time), LAST_MACHINE)));
            for (&(_, machine), &share) in self.ends.range(passed) {
                adjust(&mut self.then, &mut self.held, machine, share, time > self.time, view);
            }
            self.time = time;
        }
    }
}

#[inline]
fn adjust(then: &mut Rooms, held: &mut [Amounts], machine: MachineId, share: Amounts, freed: bool, view: &View<'_>) {
    let held = &mut held[machine.index()];
    if freed {
        *held -= share
    } else {
        *held += share
    }
    then.set(machine, &Internals::of(view).bookable(machine).less(held));
}
