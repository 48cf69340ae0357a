//! Round robin: the machines take turns, whatever their load. This is what CloudSim's plain broker does.

use loadloom_core::{Internals, MachineId, TaskId, View};

use crate::Entry;
use crate::parts::dispatch::{Chooser, InOrder, WithSpanning, no_machine};

pub(crate) const ENTRY: Entry =
    Entry::new("round-robin", "Each task to the next machine that can hold it", |spec, _| {
        WithSpanning::boxed(spec, InOrder::new(RoundRobin { last: None }))
    });

struct RoundRobin {
    last: Option<MachineId>,
}

impl Chooser for RoundRobin {
    fn choose(&mut self, task: TaskId, view: &View<'_>) -> Result<MachineId, String> {
        let internals = Internals::of(view);
        let (machines, want) = (internals.empty(), &internals.demand(task).total);
        self.last = self.last.and_then(|last| machines.first_after(last, want)).or_else(|| machines.first(want));
        self.last.ok_or_else(no_machine)
    }
}
