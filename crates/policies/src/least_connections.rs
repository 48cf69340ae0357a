//! Least connections, as in load balancers: it counts tasks, and ignores their size and the machines' speed.

use loadloom_core::{Event, Internals, MachineId, TaskId, View};

use crate::Entry;
use crate::parts::dispatch::{Chooser, InOrder, WithSpanning, no_machine};
use crate::parts::ranking::Ranking;

pub(crate) const ENTRY: Entry =
    Entry::new("least-connections", "Each task to the machine with the fewest tasks, running or queued", |spec, _| {
        WithSpanning::boxed(spec, InOrder::new(LeastConnections { ranking: None }))
    });

struct LeastConnections {
    ranking: Option<Ranking>,
}

/// The machine's tasks plus `more` in the high half, and the machine in the low half.
#[inline]
fn key(machine: MachineId, more: usize, view: &View<'_>) -> u64 {
    let known = view.machine(machine);
    ((known.running() + known.queued() + more) as u64) << 32 | machine.index() as u64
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
        if let Event::Started(task) | Event::Ended(task) = event
            && let Some(placement) = view.task(task).placement()
        {
            placement.machines().for_each(|machine| self.ranking(view).set(machine, key(machine, 0, view)));
        }
    }

    #[inline]
    fn choose(&mut self, task: TaskId, view: &View<'_>) -> Result<MachineId, String> {
        let (ranking, want) = (self.ranking(view), &Internals::of(view).demand(task).total);
        let machine = match ranking.least_for(want) {
            Some(key) => MachineId::from_index(key as u32 as usize),
            None => ranking.best(view, want, |key, _| key, |machine| key(machine, 0, view)).ok_or_else(no_machine)?.1,
        };
        ranking.set(machine, key(machine, 1, view));
        Ok(machine)
    }
}
