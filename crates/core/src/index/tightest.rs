//! Finds the machine that a request leaves the least room on.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Amounts, MachineId};

/// The machines grouped by their room, which orders by cores, then memory, I/O and GPUs.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tightest {
    groups: BTreeMap<Amounts, BTreeSet<MachineId>>,
}

impl Tightest {
    pub(crate) fn insert(&mut self, machine: MachineId, room: Amounts) {
        if room.0[0] > 0 {
            self.groups.entry(room).or_default().insert(machine);
        }
    }

    pub(crate) fn remove(&mut self, machine: MachineId, room: &Amounts) {
        if self.groups.get_mut(room).is_some_and(|group| group.remove(&machine) && group.is_empty()) {
            self.groups.remove(room);
        }
    }

    /// The machines with room for `want`, with their room, from the tightest up.
    pub(crate) fn fitting(&self, want: Amounts) -> impl Iterator<Item = (MachineId, &Amounts)> {
        let groups = self.groups.range(want..).filter(move |(room, _)| room.covers(&want));
        groups.flat_map(|(room, machines)| machines.iter().map(move |&machine| (machine, room)))
    }
}
