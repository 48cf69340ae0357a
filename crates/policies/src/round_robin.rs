//! Round robin: the machines take turns, whatever their load. This is what CloudSim's plain broker does.

use std::collections::BTreeMap;

use loadloom_core::{Demand, Internals, MachineId, Scope, TaskId, View};

use crate::Entry;
use crate::parts::dispatch::{Chooser, InOrder, WithSpanning, no_machine};

pub(crate) const ENTRY: Entry = Entry {
    relevant_on: crate::registry::offers_choice,
    ..Entry::new("round-robin", "Each task to the next machine that can hold it", |spec, _| {
        WithSpanning::boxed(spec, InOrder::new(RoundRobin::default()))
    })
};

#[derive(Default)]
struct RoundRobin {
    last: Option<MachineId>,
    /// Tasks that may use only some machines take turns among themselves, or the first of those would get them all.
    last_in: BTreeMap<Scope, Option<MachineId>>,
}

impl Chooser for RoundRobin {
    fn choose(&mut self, task: TaskId, view: &View<'_>) -> Result<MachineId, String> {
        let internals = Internals::of(view);
        let (machines, Demand { total, scope, .. }) = (internals.empty(), internals.demand(task));
        let last = if *scope == Scope::ANYWHERE { &mut self.last } else { self.last_in.entry(*scope).or_default() };
        let after = |machine: &MachineId| machines.first_after(*machine, total);
        let mut next = last.as_ref().and_then(after);
        while let Some(barred) = next.filter(|&machine| !internals.allows(*scope, machine)) {
            next = after(&barred);
        }
        *last = next.or_else(|| machines.first_in(*scope, total));
        last.ok_or_else(no_machine)
    }
}
