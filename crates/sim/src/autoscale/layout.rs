//! A trial layout of tasks on the room that machines have, or will have once they have booted.

use std::ops::ControlFlow;

use foldhash::HashMap;
use loadloom_core::{Amounts, Internals, MachineId, MachineSpec, Prefer, Resource, View};

use super::fleet::Fleet;
use super::pending::Wanted;

#[derive(Clone)]
pub(super) struct Layout<'a> {
    internals: Internals<'a>,
    fleet: &'a Fleet,
    /// What has been laid out on each machine.
    taken: HashMap<MachineId, Amounts>,
    /// Those that are about to be rented.
    pub(super) added: Vec<MachineId>,
    /// How many machines have been looked at.
    pub(super) steps: usize,
}

/// How many slices a machine of this `capacity` takes beside what it has `taken`. An empty one takes one whatever the cap.
pub(super) fn takes(wanted: &Wanted, capacity: &Amounts, taken: &Amounts) -> u64 {
    let (slice, mut limit) = (&wanted.demand.slice, *capacity);
    if wanted.cap < 1.0 {
        for resource in [Resource::Cores, Resource::Memory].into_iter().filter(|&it| capacity[it] != Amounts::UNLIMITED)
        {
            limit[resource] = (capacity[resource] as f64 * wanted.cap).round() as u64;
        }
    }
    let alone = u64::from(*taken == Amounts::ZERO && capacity.covers(slice));
    limit.less(taken).quotient(slice).max(alone).min(wanted.each).min(wanted.slices).min(u32::MAX.into())
}

/// How many such slices an empty machine holds, if there are enough of them.
pub(super) fn holds(wanted: &Wanted, spec: &MachineSpec) -> f64 {
    takes(&Wanted { slices: u64::MAX, each: u64::MAX, ..wanted.clone() }, &spec.capacity, &Amounts::ZERO) as f64
}

impl<'a> Layout<'a> {
    pub(super) fn new(view: &View<'a>, fleet: &'a Fleet) -> Self {
        Self { internals: Internals::of(view), fleet, taken: HashMap::default(), added: Vec::new(), steps: 0 }
    }

    pub(super) fn uses(&self, machine: MachineId) -> bool {
        self.taken.contains_key(&machine)
    }

    /// Notes a machine that is about to be rented, with what is laid out on it.
    pub(super) fn add(&mut self, machine: MachineId, taken: Amounts) {
        self.taken.insert(machine, taken);
        self.added.push(machine);
    }

    /// Lays out as many slices as there is room for on the machines that are `allowed`: first on those that work, then on
    /// idle ones, and then on those that boot. Returns whether none is left.
    pub(super) fn place(&mut self, wanted: &mut Wanted, allowed: impl Fn(MachineId) -> bool) -> bool {
        let (internals, fleet, demand, mut idle) = (self.internals, self.fleet, wanted.demand, Vec::new());
        let mut fill = |machine: MachineId| {
            let mut taken = self.taken.get(&machine).copied().unwrap_or(Amounts::ZERO);
            let all = taken.zip(internals.held(machine), u64::saturating_add);
            let slices = takes(wanted, &internals.capacity_when_up(machine), &all);
            if slices > 0 && allowed(machine) {
                taken += demand.slice.times(slices as u32);
                self.taken.insert(machine, taken);
                wanted.slices -= slices;
            }
            self.steps += 1;
            if wanted.slices == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let working = |machine| {
            idle.extend(fleet.is_idle(machine).then_some(machine));
            if fleet.is_idle(machine) { ControlFlow::Continue(()) } else { fill(machine) }
        };
        if internals.rooms(Prefer::Fastest).scan_in(demand.scope, &demand.slice, working).is_some() {
            return true;
        }
        let coming = fleet.booting.iter().filter(|&&machine| internals.is_idle(machine)).chain(&self.added);
        idle.iter()
            .chain(coming.filter(|&&machine| internals.allows(demand.scope, machine)))
            .copied()
            .try_for_each(fill)
            .is_break()
    }
}
