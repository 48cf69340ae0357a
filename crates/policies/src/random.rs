//! A machine at random: the baseline that any policy should beat.

use std::ops::ControlFlow;

use loadloom_core::{Internals, MachineId, Stream, TaskId, View, seeded};
use rand::Rng;
use rand_chacha::ChaCha8Rng;

use crate::Entry;
use crate::parts::dispatch::{Chooser, InOrder, WithSpanning, no_machine};

pub(crate) const ENTRY: Entry = Entry {
    relevant_on: crate::registry::offers_choice,
    ..Entry::new("random", "Each task to any machine that can hold it, by lot", |spec, seed| {
        WithSpanning::boxed(spec, InOrder::new(Random { rng: seeded(seed, Stream::Policy) }))
    })
};

struct Random {
    rng: ChaCha8Rng,
}

impl Chooser for Random {
    fn choose(&mut self, task: TaskId, view: &View<'_>) -> Result<MachineId, String> {
        // Draws find a machine quickly when many can hold the task, and listing them is quick when few can.
        let count = view.machines().len() as u32;
        for _ in 0..2 * count.isqrt() {
            let machine = MachineId::from_index(self.rng.random_range(0..count) as usize);
            if view.machine(machine).can_hold(task) {
                return Ok(machine);
            }
        }
        let (internals, mut able) = (Internals::of(view), Vec::new());
        internals.empty().scan_in::<()>(internals.demand(task).scope, &internals.demand(task).total, |machine| {
            able.push(machine);
            ControlFlow::Continue(())
        });
        able.get(self.rng.random_range(0..able.len().max(1) as u32) as usize).copied().ok_or_else(no_machine)
    }
}
