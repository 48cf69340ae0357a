//! Runs a policy unchanged, and notes at each instant why one task has not started.

use loadloom_core::{
    Amounts, Decision, Demand, Event, Findings, Hold, Internals, MachineId, MachineView, Policy, PowerState, Prefer,
    Resource, Sharing, TaskId, View, Wish,
};
use loadloom_policies::PolicySpec;

use super::Cause;

/// A stretch of the wait with one cause. Times are on the run's clock.
pub(super) struct Interval {
    pub(super) from: f64,
    pub(super) until: f64,
    pub(super) cause: Cause,
    pub(super) reason: Option<&'static str>,
    /// The task that was first in line and did not fit, where that is the cause.
    pub(super) ahead: Option<TaskId>,
}

pub(super) struct WaitTracer {
    policy: Box<dyn Policy>,
    task: TaskId,
    rule: Option<&'static str>,
    /// Known from when the task is ready.
    pub(super) demand: Option<Demand>,
    /// Present while the task waits.
    supply: Option<Supply>,
    queued_on: Option<MachineId>,
    /// Whether it has been ready more than once.
    pub(super) lost_a_place: bool,
    /// By segment: the seconds that it took to load its checkpoint.
    pub(super) restore_times: Vec<f64>,
    /// The same for the place that it has now.
    restore_time: f64,
    /// Whether the last of the intervals still goes on.
    interval_is_open: bool,
    pub(super) intervals: Vec<Interval>,
}

impl WaitTracer {
    pub(super) fn new(spec: &PolicySpec, seed: u64, task: TaskId) -> Self {
        Self {
            policy: spec.build(seed),
            task,
            rule: spec.entry().holds_back,
            demand: None,
            supply: None,
            queued_on: None,
            lost_a_place: false,
            restore_times: Vec::new(),
            restore_time: 0.0,
            interval_is_open: false,
            intervals: Vec::new(),
        }
    }

    /// Slurm's word for why the task waits now, if it does and there is one.
    fn reason(&self, view: &View<'_>) -> Option<&'static str> {
        self.supply.as_ref()?;
        Internals::of(view).held_for(self.task).or_else(|| self.policy.pending_reason(self.task, view))
    }

    /// Why the task waits now, with the task ahead of it if that is why; `None` if it does not wait.
    fn diagnose(&mut self, reason: Option<&str>, view: &View<'_>) -> Option<(Cause, Option<TaskId>)> {
        let (supply, demand) = (self.supply.as_mut()?, self.demand.as_ref()?);
        let fits = |task| view.place(task, Prefer::First).is_some();
        // Where it is for lack of room, the tasks that held that can be named.
        if reason.is_some_and(|reason| reason != "Resources" || fits(self.task)) {
            return Some((Cause::Pending, None));
        }
        if let Some(why) = Internals::of(view).pod_held_for(self.task).filter(|_| fits(self.task)) {
            return Some((Cause::PodRules(why), None));
        }
        if Internals::of(view).is_inbound(self.task) {
            return Some((Cause::Data, None));
        }
        if let Some(cause) = self
            .queued_on
            .map_or(!fits(self.task), |machine| !view.machine(machine).is_up())
            .then(|| for_rent(demand, self.queued_on, view))
            .flatten()
        {
            return Some((cause, None));
        }
        let absent = |machine| !view.machine(machine).is_up();
        if self.queued_on.map_or_else(|| Internals::of(view).empty().place(demand).is_none(), absent) {
            return Some((Cause::Down, None));
        }
        if let Some(machine) = self.queued_on {
            let room = Internals::of(view).rooms(Prefer::First).get(machine);
            let booked =
                |&r: &Resource| !r.can_be_oversubscribed() || view.machine(machine).sharing() == Sharing::Space;
            let is_short = |&r: &Resource| room.ticks_of(r) < demand.total.ticks_of(r);
            let short = demand.total.resources().filter(booked).filter(is_short).collect();
            return Some((Cause::Queued { machine, short, room_elsewhere: fits(self.task) }, None));
        }
        if !fits(self.task) && view.task(self.task).suspended_on().is_some() {
            return Some((Cause::Suspended, None));
        }
        if !fits(self.task) {
            return Some((Cause::NoRoom(supply.short(demand, view)), None));
        }
        Some(match self.policy.hold(self.task, view).or(self.rule.map(Hold::Rule)) {
            Some(Hold::Behind(first)) => (Cause::Behind, Some(first)),
            Some(Hold::Reservation(first)) => (Cause::Reservation, Some(first)),
            Some(Hold::Rule(rule)) => (Cause::Rule(rule), None),
            None => (Cause::Held, None),
        })
    }

    /// A pod goes where there is room, or is held; but not one that is put where it really was.
    fn is_queued_where_sent(&self, view: &View<'_>) -> bool {
        !Internals::of(view).has_pods() || self.policy.keeps_pins() && view.task(self.task).pinned().is_some()
    }

    fn extend_interval(&mut self, now: f64) {
        if let Some(interval) = self.intervals.last_mut().filter(|_| self.interval_is_open) {
            interval.until = now;
        }
    }

    fn end_wait(&mut self, now: f64) {
        self.extend_interval(now);
        (self.supply, self.interval_is_open) = (None, false);
    }
}

impl Policy for WaitTracer {
    fn observe(&mut self, event: Event, view: &View<'_>) {
        match event {
            Event::Started(task) if task == self.task => self.restore_time = Internals::of(view).restore_time(task),
            Event::Ended(task)
                if task == self.task && Internals::of(view).segment_count(task) > self.restore_times.len() =>
            {
                self.restore_times.push(self.restore_time);
            }
            _ => {}
        }
        match (event, &mut self.supply) {
            (Event::Ready(task) | Event::Held(task), _) if task == self.task => {
                self.lost_a_place |= self.demand.is_some() && self.supply.is_none() || self.queued_on.is_some();
                self.queued_on = None;
                self.demand = Some(*Internals::of(view).demand(task));
                self.supply = Some(Supply::new(view));
            }
            (Event::Started(task) | Event::Dropped(task), _) if task == self.task => self.end_wait(view.now()),
            (Event::MachineDown(machine) | Event::MachineUp(machine), Some(supply)) => supply.changed.push(machine),
            (Event::Started(task) | Event::Ended(task), Some(supply)) => {
                supply.changed.extend(view.task(task).placement().iter().flat_map(|placement| placement.machines()));
            }
            _ => {}
        }
        self.policy.observe(event, view);
    }

    fn decide(&mut self, view: &View<'_>) -> Option<Decision> {
        let (decision, now) = (self.policy.decide(view), view.now());
        match decision {
            Some(Decision::Enqueue(task, machine)) if task == self.task && self.is_queued_where_sent(view) => {
                self.queued_on = Some(machine)
            }
            Some(Decision::SetSharing(machine, _)) => self.supply.iter_mut().for_each(|s| s.changed.push(machine)),
            Some(_) => {}
            None => {
                self.extend_interval(now);
                let reason = self.reason(view);
                if let Some((cause, ahead)) = self.diagnose(reason, view)
                    && (!self.interval_is_open
                        || self
                            .intervals
                            .last()
                            .is_some_and(|it| (&it.cause, it.reason, it.ahead) != (&cause, reason, ahead)))
                {
                    self.interval_is_open = true;
                    self.intervals.push(Interval { from: now, until: now, cause, reason, ahead });
                }
            }
        }
        decision
    }

    fn rents(&self) -> bool {
        self.policy.rents()
    }

    fn wish(&self, task: TaskId, view: &View<'_>) -> Option<Wish> {
        self.policy.wish(task, view)
    }

    fn keeps_pins(&self) -> bool {
        self.policy.keeps_pins()
    }

    fn heeds_rules(&self) -> bool {
        self.policy.heeds_rules()
    }

    fn findings(&self) -> Findings {
        self.policy.findings()
    }

    fn name(&self) -> String {
        self.policy.name()
    }
}

/// Why a task that has no room waits, if that is for a machine which is for rent. It may have been sent to one.
fn for_rent(demand: &Demand, sent_to: Option<MachineId>, view: &View<'_>) -> Option<Cause> {
    let internals = Internals::of(view);
    let takes = |machine: &MachineView<'_>| {
        sent_to.is_none_or(|own| own == machine.id())
            && internals.allows(demand.scope, machine.id())
            && internals.capacity_when_up(machine.id()).covers(&demand.slice)
    };
    let mut booting = view
        .machines()
        .take_while(|_| !internals.rented_types().is_empty())
        .filter(|it| it.is_for_rent() && it.power() == PowerState::Booting);
    booting
        .any(|it| takes(&it))
        .then_some(Cause::Renting)
        .or_else(|| view.for_rent().any(|it| takes(&it)).then_some(Cause::Unrented))
}

/// For each resource on its own, how many slices of the task the machines have room for. A machine that could never
/// take a slice counts for nothing: free cores on a machine without GPUs are of no use to a task that needs one.
struct Supply {
    by_machine: Vec<Amounts>,
    /// By the index of the resource.
    total: Vec<u64>,
    /// The machines whose counts are out of date.
    changed: Vec<MachineId>,
}

impl Supply {
    fn new(view: &View<'_>) -> Self {
        let changed: Vec<_> = view.machines().map(|machine| machine.id()).collect();
        Self { by_machine: vec![Amounts::ZERO; changed.len()], total: vec![0; Resource::all().count()], changed }
    }

    fn short(&mut self, demand: &Demand, view: &View<'_>) -> Vec<Resource> {
        let internals = Internals::of(view);
        for machine in self.changed.drain(..) {
            let most = internals.bookable(machine).quotient(&demand.slice).min(demand.per_machine().into());
            let most = if internals.allows(demand.scope, machine) { most } else { 0 };
            let room = internals.rooms(Prefer::First).get(machine);
            let slices = room.zip(&demand.slice, |free, asked| free.checked_div(asked).unwrap_or(most).min(most));
            let before = std::mem::replace(&mut self.by_machine[machine.index()], slices);
            for resource in demand.slice.resources() {
                self.total[resource.index()] =
                    self.total[resource.index()] + slices.ticks_of(resource) - before.ticks_of(resource);
            }
        }
        demand.slice.resources().filter(|resource| self.total[resource.index()] < u64::from(demand.slices)).collect()
    }
}
