//! Least connections, as in load balancers: it counts tasks, and ignores their size and the machines' speed.

use loadloom_core::{Event, Internals, MachineId, TaskId, View};

use crate::Entry;
use crate::parts::dispatch::{Chooser, InOrder, WithSpanning, no_machine};
use crate::parts::ranking::{Ranking, affected_machines};

pub(crate) const ENTRY: Entry = Entry {
    relevant_on: crate::registry::offers_choice,
    ..Entry::new("least-connections", "Each task to the machine with the fewest tasks, running or queued", |spec, _| {
        WithSpanning::boxed(spec, InOrder::new(LeastConnections { ranking: None }))
    })
};

struct LeastConnections {
    ranking: Option<Ranking>,
}

/// The machine's tasks plus `more` in the high half, and the machine in the low half.
#[inline]
fn key(machine: MachineId, more: usize, view: &View<'_>) -> u64 {
    let known = view.machine(machine);
    ((known.connections() + more) as u64) << 32 | machine.index() as u64
}

impl LeastConnections {
    #[inline]
    fn ranking(&mut self, view: &View<'_>) -> &mut Ranking {
        self.ranking.get_or_insert_with(|| Ranking::new(view, false, |machine| key(machine, 0, view)))
    }
}

impl Chooser for LeastConnections {
    #[inline]
    fn observe(&mut self, event: Event, view: &View<'_>) {
        affected_machines(event, view, |machine| self.ranking(view).set(machine, key(machine, 0, view), view));
    }

    #[inline]
    fn choose(&mut self, task: TaskId, view: &View<'_>) -> Result<MachineId, String> {
        let (ranking, demand) = (self.ranking(view), Internals::of(view).demand(task));
        let named = ranking.least_key(demand).map(|key| MachineId::from_index(key as u32 as usize));
        let machine = named.or_else(|| ranking.least(view, demand)).ok_or_else(no_machine)?;
        ranking.set(machine, key(machine, 1, view), view);
        Ok(machine)
    }
}
