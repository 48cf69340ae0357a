//! A cap on how full a machine may get, and the tasks that exceed it everywhere and so run alone.

use loadloom_core::index::Rooms;
use loadloom_core::{Amounts, Event, Internals, MachineId, Resource, Scope, View};

use super::ranking::affected_machines;
use crate::{Kind, Param};

pub(crate) const CAP: Param = Param {
    name: "cap",
    kind: Kind::Number { least: 0.01, most: 1.0 },
    default: "1",
    help: "The share of a machine's cores and memory that may be in use after a task is placed",
};

/// `capacity` with its cores and memory cut to the cap.
pub(crate) fn capped(capacity: &Amounts, cap: f64) -> Amounts {
    let mut limit = *capacity;
    for resource in
        [Resource::Cores, Resource::Memory].into_iter().filter(|&resource| capacity[resource] != Amounts::UNLIMITED)
    {
        limit[resource] = (capacity[resource] as f64 * cap).round() as u64;
    }
    limit
}

/// The idle machines, and those on which a task runs alone.
pub(crate) struct ExclusiveUse {
    idle: Rooms,
    locked: Vec<bool>,
    running: usize,
}

impl ExclusiveUse {
    /// For a cluster on which nothing runs yet.
    pub(crate) fn new(view: &View<'_>) -> Self {
        Self { idle: Internals::of(view).empty().clone(), locked: vec![false; view.machines().len()], running: 0 }
    }

    pub(crate) fn observe(&mut self, event: Event, view: &View<'_>) {
        self.running += usize::from(matches!(event, Event::Started(_)));
        self.running -= usize::from(matches!(event, Event::Ended(_)));
        affected_machines(event, view, |machine| {
            let is_idle = view.machine(machine).running() == 0;
            self.locked[machine.index()] &= !is_idle;
            self.idle.set(machine, if is_idle { Internals::of(view).bookable(machine) } else { &Amounts::ZERO });
        });
    }

    /// The first idle machine of `scope` that can hold `want`.
    pub(crate) fn idle(&self, scope: Scope, want: &Amounts) -> Option<MachineId> {
        self.idle.first_in(scope, want)
    }

    /// What the idle machines offer.
    pub(crate) fn idle_machines(&self) -> &Rooms {
        &self.idle
    }

    /// Whether nothing runs. A task that the cap still holds back then would wait for ever, and so runs alone.
    pub(crate) fn all_idle(&self) -> bool {
        self.running == 0
    }

    /// Keeps a machine for the task that is about to start on it.
    pub(crate) fn lock(&mut self, machine: MachineId) {
        self.locked[machine.index()] = true;
    }

    /// Whether a task runs alone on the machine.
    pub(crate) fn has(&self, machine: MachineId) -> bool {
        self.locked[machine.index()]
    }
}
