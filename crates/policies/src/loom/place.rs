//! The choice among the machines that have room for a task.
//!
//! The cost of a machine is the time that the task would add there: its own until it ends, with booting, data and
//! slowdown, and the slowdown that it causes the others. Where costs tie, the machine on which it strands the least wins:
//! first of GPUs, if tasks take parts of those, and then of all resources.

use std::ops::ControlFlow;

use loadloom_core::{
    Amounts, Event, Internals, MachineId, Placement, PowerState, Prefer, Resource, Sharing, TaskId, View,
};

use super::fragments::Fragments;
use super::patience::worth_waiting_for;
use super::power::Meter;
use super::{Goal, Part, Settings};

/// The most machines that are weighed for a task, and the most that are once none can be cheaper.
const CANDIDATES: usize = 1024;
const TIES: usize = 32;

/// For energy, a task waits up to its own length for a machine on which it adds this many times fewer joules.
const SAVING: f64 = 2.0;

/// Costs this close, in proportion, are a tie.
const SAME_COST: f64 = 1e-9;

pub(super) struct Placer {
    settings: Settings,
    /// Prices machines in joules, in place of seconds.
    meter: Option<Meter>,
    /// The machines from the fastest on, or for energy from the thriftiest.
    best_first: Vec<MachineId>,
    fragments: Fragments,
}

impl Placer {
    pub(super) fn new(settings: Settings, view: &View<'_>) -> Self {
        let meter = (settings.goal == Goal::Energy && settings.has(Part::Power)).then(|| Meter::new(settings, view));
        let best_first =
            meter.as_ref().map_or_else(|| Internals::of(view).cluster().fastest_first(), |meter| meter.order.clone());
        Self { settings, meter, best_first, fragments: Fragments::default() }
    }

    #[inline]
    pub(super) fn observe(&mut self, event: Event, view: &View<'_>) {
        if let Some(meter) = &mut self.meter {
            meter.observe(event, view);
        }
        if self.settings.has(Part::Packing) {
            self.fragments.observe(event, view);
        }
    }

    /// The best of the `allowed` machines that have room for the whole task, or else `found`.
    pub(super) fn improve(
        &self,
        task: TaskId,
        found: Placement,
        allowed: impl Fn(MachineId) -> bool,
        view: &View<'_>,
    ) -> Placement {
        let internals = Internals::of(view);
        if found.single().is_none() || view.machines().len() == 1 || view.task(task).suspended_on().is_some() {
            return found;
        }
        let demand = internals.demand(task);
        let rooms = self.meter.as_ref().map_or(internals.rooms(Prefer::Fastest), Meter::thriftiest_first);
        let (mut best, mut weighed, mut ties, suiting) =
            (None::<(f64, (f64, f64), MachineId)>, 0, 0, internals.suiting(task));
        let growth = self.fragments.growth(&demand.total, view);
        rooms.scan_in(demand.scope, &demand.total, |machine| {
            if suiting.as_ref().is_some_and(|suiting| !suiting.has(machine)) {
                return ControlFlow::Continue(());
            }
            let is_owned = |machine| internals.rented_type(machine).is_none();
            if best.is_some_and(|best| is_owned(best.2)) && !is_owned(machine) {
                return ControlFlow::Break(());
            }
            let (floor, least) = (self.floor(task, machine, view), best.map_or(f64::INFINITY, |best| best.0));
            weighed += 1;
            ties += usize::from(floor >= least * (1.0 - SAME_COST));
            if floor > least * (1.0 + SAME_COST) || weighed > CANDIDATES || ties > TIES && !self.fragments.matter() {
                return ControlFlow::Break(());
            }
            let cost = self.cost(task, machine, view);
            if cost <= least * (1.0 + SAME_COST) {
                let (is_cheaper, fragments) = (cost < least * (1.0 - SAME_COST), growth(machine));
                let rival = best.filter(|_| !is_cheaper).map(|best| best.1);
                if rival.is_some_and(|rival| fragments > rival.0) {
                    return ControlFlow::Continue(());
                }
                let waste = if self.settings.has(Part::Packing) { waste(&demand.total, machine, view) } else { 0.0 };
                if rival.is_none_or(|rival| (fragments, waste) < rival) && allowed(machine) {
                    best = Some((cost, (fragments, waste), machine));
                }
            }
            ControlFlow::Continue(())
        });
        best.map_or(found, |(.., machine)| machine.into())
    }

    /// A full machine for which the task had better wait than start on `found`.
    pub(super) fn better_later(&self, task: TaskId, found: MachineId, view: &View<'_>) -> Option<MachineId> {
        let known = view.task(task);
        let Some(meter) = &self.meter else {
            let end = |machine, wait: f64| wait + known.transfer_time(machine) + known.estimate_on(machine);
            return worth_waiting_for(task, found, &self.best_first, end(found, 0.0), end, view);
        };
        let joules = |machine, wait: f64| match known.estimate_on(machine) {
            seconds if wait > seconds => f64::INFINITY,
            seconds => meter.joules(task, machine, wait, seconds, view),
        };
        worth_waiting_for(task, found, &self.best_first, self.cost(task, found, view) / SAVING, joules, view)
    }

    /// No machine from this one on costs less.
    #[inline]
    fn floor(&self, task: TaskId, machine: MachineId, view: &View<'_>) -> f64 {
        let goes_by_speed = self.meter.is_none() && !Internals::of(view).has_typed_times();
        if goes_by_speed { view.task(task).estimate_on(machine) } else { 0.0 }
    }

    fn cost(&self, task: TaskId, machine: MachineId, view: &View<'_>) -> f64 {
        let (known, there) = (view.task(task), view.machine(machine));
        let shares = there.sharing() == Sharing::Time && self.settings.has(Part::Slowdown);
        let (before, after) = if shares { slowdowns(task, machine, view) } else { (1.0, 1.0) };
        let boot =
            Internals::of(view).cluster().spec(machine).power.boot_time.filter(|_| there.power() != PowerState::On);
        let (delay, alone) = (known.transfer_time(machine).max(boot.unwrap_or(0.0)), known.estimate_on(machine));
        match &self.meter {
            Some(meter) => meter.joules(task, machine, delay, alone * after, view),
            None => delay + alone * (after + there.running() as f64 * (after - before)),
        }
    }
}

/// How many times as long a task like this one takes on a time-shared machine: as it is, and with this one added.
fn slowdowns(task: TaskId, machine: MachineId, view: &View<'_>) -> (f64, f64) {
    let (known, there) = (view.task(task), view.machine(machine));
    let used = Internals::of(view).tracked().iter().filter(|&&resource| known.request(resource) > 0.0);
    used.fold((1.0f64, 1.0f64), |(before, after), &resource| {
        let load = there.load(resource);
        (before.max(load), after.max(load + known.request(resource) / there.capacity(resource)))
    })
}

/// What it costs later tasks to put `request` on the machine: the room that it strands, and all that it leaves.
fn waste(request: &Amounts, machine: MachineId, view: &View<'_>) -> f64 {
    let internals = Internals::of(view);
    let (size, room) = (internals.bookable(machine), internals.room(machine));
    let limited =
        || internals.tracked().iter().copied().filter(|&at| (1..Amounts::UNLIMITED).contains(&size.ticks_of(at)));
    // Amounts count as parts of the whole cluster's, so that a scarce resource weighs much.
    let worth =
        |resource: Resource, ticks: f64| ticks * Amounts::value(resource, 1) / internals.cluster().total(resource);
    // Room is stranded as far as another resource of the machine runs out before it.
    let stranded = |room: &Amounts| {
        let usable = limited().map(|at| room.ticks_of(at) as f64 / size.ticks_of(at) as f64).fold(1.0, f64::min);
        limited().map(|at| worth(at, room.ticks_of(at) as f64 - usable * size.ticks_of(at) as f64)).sum::<f64>()
    };
    let left = room.less(request);
    stranded(&left) - stranded(&room) + limited().map(|at| worth(at, left.ticks_of(at) as f64)).sum::<f64>()
}
