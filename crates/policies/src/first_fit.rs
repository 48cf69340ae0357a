//! First fit: fills the machines in file order. A wide task can starve behind a stream of small ones.
//!
//! With a `cap` of 0.8 it is the baseline of the k-means paper, which calls it "random".

use loadloom_core::index::{Backlog, Need, Rooms, Waiting};
use loadloom_core::{Amounts, Decision, Event, Internals, MachineId, Policy, Prefer, Span, TaskId, View, Wish};

use crate::Entry;
use crate::parts::cap::{CAP, ExclusiveUse, capped};
use crate::parts::dispatch::must_span;
use crate::parts::queue::{Backfill, ORDER, PRIORITY, Queueing};
use crate::parts::ranking::affected_machines;

pub(crate) const ENTRY: Entry = Entry {
    params: &[ORDER, PRIORITY, CAP],
    holds_back: Some("it would have taken a machine past the cap"),
    takes_over: true,
    ..Entry::new("first-fit", "Each task that fits starts, on the first machine with room", |spec, _| {
        let queueing = Queueing { backfill: Backfill::Greedy, prefer: Prefer::First, ..Queueing::from_spec(spec) };
        match spec.number(&CAP) {
            1.0 => queueing.build(spec),
            cap => spec.boxed(Capped { queueing, cap, waiting: Backlog::default(), machines: None }),
        }
    })
};

/// In a waiting task's `estimate`: whether it keeps to the cap. The least of these tells a search if any does not.
const UNDER_CAP: f64 = 1.0;
const EXEMPT: f64 = 0.0;

struct Machines {
    /// The room under the cap: with no task, and now.
    limits: Rooms,
    rooms: Rooms,
    exclusive: ExclusiveUse,
}

struct Capped {
    queueing: Queueing,
    cap: f64,
    waiting: Backlog,
    machines: Option<Machines>,
}

impl Policy for Capped {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        let internals = Internals::of(view);
        let limit = |machine: MachineId| capped(internals.bookable(machine), self.cap);
        let Machines { limits, rooms, exclusive } = self.machines.get_or_insert_with(|| {
            let limits = internals.index(internals.cluster().ids().collect(), limit);
            Machines { rooms: limits.clone(), limits, exclusive: ExclusiveUse::new(view) }
        });
        exclusive.observe(event, view);
        affected_machines(event, view, |machine| {
            let held = internals.bookable(machine).less(&internals.room(machine));
            limits.set(machine, &limit(machine));
            rooms.set(machine, &if exclusive.has(machine) { Amounts::ZERO } else { limit(machine).less(&held) });
        });
        if let Event::Ready(task) = event {
            let mut waiting = self.queueing.waiting(task, view);
            let over_cap = limits.first_in(waiting.scope(), &waiting.need.amounts).is_none();
            waiting.need.estimate = if must_span(task, view) || over_cap { EXEMPT } else { UNDER_CAP };
            self.waiting.insert(waiting);
        }
    }

    fn wish(&self, _: TaskId, _: &View<'_>) -> Option<Wish> {
        Some(Wish { types: Vec::new(), cap: self.cap })
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        let (Machines { rooms, exclusive, .. }, internals) = (self.machines.as_mut()?, Internals::of(view));
        let exempt = |need: &Need| need.estimate == EXEMPT || exclusive.all_idle();
        let possible = |need: &Need, span, scope| {
            rooms.first_in(scope, &need.amounts).is_some()
                || exempt(need) && (span != Span::One || exclusive.idle(scope, &need.amounts).is_some())
        };
        let place = |waiting: &Waiting| {
            let (task, want) = (Some(waiting.task()).filter(|&task| internals.is_ready(task))?, &waiting.need.amounts);
            if must_span(task, view) {
                return Some((view.place(task, Prefer::First)?, false));
            }
            // The end of a reservation may have widened it since.
            let scope = internals.demand(task).scope;
            let alone =
                || exclusive.idle(scope, want).filter(|_| exempt(&waiting.need)).map(|machine| (machine.into(), true));
            rooms.first_in(scope, want).map(|machine| (machine.into(), false)).or_else(alone)
        };
        let (waiting, (placement, alone)) = self.waiting.find_on(internals.rooms(Prefer::First), possible, place)?;
        self.waiting.remove(&waiting);
        if alone {
            exclusive.lock(placement.first());
        }
        Some(Decision::Start(waiting.task(), placement))
    }
}
