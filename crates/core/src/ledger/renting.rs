//! Machines that are rented, released and evicted. One that is not rented is down and off.

use std::collections::{BTreeSet, HashMap};

use super::decisions::Checked;
use super::{DecisionError, Effect, Ledger};
use crate::{Event, Lease, MachineId, PowerState, RentedType};

#[derive(Clone, Copy, Debug)]
struct Slot {
    kind: u32,
    /// The position of its present lease in the history.
    lease: Option<usize>,
    /// Whether it has failed or left, and so cannot be rented.
    is_out: bool,
}

/// Empty if no machine is for rent.
#[derive(Clone, Debug, Default)]
pub(crate) struct Renting {
    pub(crate) types: Vec<RentedType>,
    /// By machine; none for one that is owned.
    slots: Vec<Option<Slot>>,
}

impl Ledger {
    pub(super) fn begin_renting(&mut self) {
        if !self.rules.rents {
            return;
        }
        let (cluster, mut kinds, mut renting) = (self.cluster.clone(), HashMap::new(), Renting::default());
        for machine in cluster.ids() {
            renting.slots.push(cluster.spec(machine).rental.map(|_| {
                let key = (cluster.spec_index(machine), cluster.attributes(machine), self.run_times.type_of(machine));
                let kind = *kinds.entry(key).or_insert_with(|| {
                    renting.types.push(RentedType { sample: machine, free: BTreeSet::new() });
                    renting.types.len() - 1
                });
                renting.types[kind].free.insert(machine);
                self.set_presence(machine, false);
                self.switch(machine, PowerState::Off);
                Slot { kind: kind as u32, lease: None, is_out: false }
            }));
        }
        self.renting = renting;
    }

    #[inline]
    fn slot(&self, machine: MachineId) -> Option<Slot> {
        *self.renting.slots.get(machine.index())?
    }

    /// The position of the machine's type, if it is for rent.
    #[inline]
    pub(crate) fn rented_type(&self, machine: MachineId) -> Option<usize> {
        self.slot(machine).map(|slot| slot.kind as usize)
    }

    /// The position of its lease among all of the run, while it is rented.
    #[inline]
    pub(super) fn lease_number(&self, machine: MachineId) -> Option<usize> {
        self.slot(machine)?.lease
    }

    /// That lease.
    #[inline]
    pub(crate) fn lease(&self, machine: MachineId) -> Option<&Lease> {
        self.lease_number(machine).map(|at| &self.history.leases[at])
    }

    /// Why the machine cannot be rented now, if so.
    #[inline]
    pub(crate) fn bar_to_renting(&self, machine: MachineId) -> Option<&'static str> {
        let state = self.machines.state(machine);
        match (self.slot(machine), self.lease(machine)) {
            (None, _) => Some("it is not for rent"),
            (Some(slot), _) if slot.is_out => Some("it has failed or left"),
            (_, Some(lease)) if lease.eviction.is_some() => Some("it is being evicted"),
            (_, Some(_)) if state.up || state.power == PowerState::Booting => Some("it is rented already"),
            _ => None,
        }
    }

    pub(super) fn rent(&mut self, machine: MachineId) -> Checked {
        self.check_machine(machine)?;
        if let Some(why) = self.bar_to_renting(machine) {
            return Err(
                DecisionError::NoLease { did: "rented", machine: self.cluster.name(machine).to_owned(), why }.into()
            );
        }
        self.begin_lease(machine);
        Ok(())
    }

    /// For a machine that can be rented.
    pub(super) fn begin_lease(&mut self, machine: MachineId) {
        let Some(slot) = &mut self.renting.slots[machine.index()] else { return };
        if slot.lease.is_some() {
            return self.hand_over(machine);
        }
        slot.lease = Some(self.history.leases.len());
        self.renting.types[slot.kind as usize].free.remove(&machine);
        self.history.leases.push(Lease { machine, from: self.now, until: f64::INFINITY, eviction: None });
        self.events.push_back(Event::Rented(machine));
        self.effects.push_back(Effect::Rented(machine));
        self.switch(machine, PowerState::Booting);
        if self.rules.books_booting {
            self.hand_over(machine);
        }
        self.begin_boot(machine);
    }

    /// Lets a rented machine take tasks.
    pub(super) fn hand_over(&mut self, machine: MachineId) {
        if self.lease_number(machine).is_some() && !self.machines.state(machine).up {
            self.set_presence(machine, true);
            self.pending.freed.push(machine);
            self.pending.is_unsettled = true;
        }
    }

    pub(super) fn release_machine(&mut self, machine: MachineId) -> Checked {
        self.check_machine(machine)?;
        if self.lease_number(machine).is_none() {
            let machine = self.cluster.name(machine).to_owned();
            return Err(DecisionError::NoLease { did: "released", machine, why: "it is not rented" }.into());
        }
        self.close_machine(machine, false);
        Ok(())
    }

    /// For a machine that has gone off.
    pub(super) fn end_lease(&mut self, machine: MachineId) {
        let slot = self.renting.slots.get_mut(machine.index()).and_then(Option::as_mut);
        if let Some(lease) = slot.and_then(|slot| slot.lease.take()) {
            self.history.leases[lease].until = self.now;
            self.offer(machine);
        }
    }

    /// Puts a machine up for rent again. Tasks that have been sent to it rent it at once.
    fn offer(&mut self, machine: MachineId) {
        let Some(slot) = self.slot(machine).filter(|slot| !slot.is_out && slot.lease.is_none()) else { return };
        self.renting.types[slot.kind as usize].free.insert(machine);
        self.events.push_back(Event::Released(machine));
        self.note_for_pods(machine);
        if self.machines.state(machine).task_count() > 0 {
            self.begin_lease(machine);
        }
    }

    /// Notes that a machine for rent has failed or left, or else is back.
    pub(super) fn set_out(&mut self, machine: MachineId, is_out: bool) {
        let Some(Some(slot)) = self.renting.slots.get_mut(machine.index()) else { return };
        if is_out {
            self.renting.types[slot.kind as usize].free.remove(&machine);
        }
        if std::mem::replace(&mut slot.is_out, is_out) {
            self.offer(machine);
        }
    }

    /// The lease for which this was due may be over.
    pub(super) fn give_notice(&mut self, machine: MachineId) {
        let (Some(at), Some(terms)) = (self.lease_number(machine), self.cluster.spec(machine).rental) else { return };
        let time = self.now + terms.eviction_notice;
        self.history.leases[at].eviction = Some(time);
        self.effects.push_back(Effect::Evict(machine, time));
        self.close_machine(machine, false);
    }

    pub(super) fn evict(&mut self, machine: MachineId) {
        if self.lease(machine).is_some_and(|lease| lease.eviction.is_some()) {
            self.close_machine(machine, true);
        }
    }
}
