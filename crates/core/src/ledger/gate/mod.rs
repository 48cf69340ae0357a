//! Holds every policy to the cluster's rules, without its having to know them.
//!
//! A task that the rules keep from starting is held, and is ready when they let it. One that they keep from some
//! machines is ready with a narrower scope. The rules may change for a task that is already in a policy's queue, as when
//! another takes the last of their quota. If the policy then starts it, the start is turned away, and the task is held
//! or narrowed in the same way.

mod calendar;
mod usage;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use calendar::Reserved;

use self::calendar::Calendar;
use self::usage::Usage;
use super::{Effect, Ledger};
use crate::tasks::Stage;
use crate::{
    Amounts, CarriedOver, Cluster, Event, MachineId, Members, Placement, Quota, Quotas, Reason, TaskId, Time, Timeline,
    Workload,
};

/// Slurm's reason for a job that waits for its own reservation.
pub const OWN_RESERVATION: &str = "Reservation";

/// Its reason for one whose nodes are down, or reserved for others.
pub const NODES_UNAVAILABLE: &str = "ReqNodeNotAvail";

/// Ours for one that waits out the delay that calibration has inferred.
pub const START_DELAY: &str = "InferredStartDelay";

#[derive(Clone, Debug)]
pub(crate) struct Gate {
    usage: Usage,
    calendar: Calendar,
    /// The held tasks, each with its reason.
    held: BTreeMap<TaskId, &'static str>,
    /// Those of them that wait for a time.
    timed: BTreeSet<(Time, TaskId)>,
    /// The tasks that a policy has sent where it was told that they may not go.
    misplaced: BTreeSet<TaskId>,
    /// The time of the earliest [`Effect::Review`] that is out.
    review: f64,
    /// Whether the policy keeps to limits and reservations by itself, and so hears of all tasks.
    is_heeded: bool,
}

impl Gate {
    /// `None` if there is nothing to keep to.
    pub(super) fn new(workload: &Workload, cluster: &Cluster, timeline: &Timeline) -> Option<Box<Self>> {
        (cluster.rules().bind() || workload.carried_over_count() > 0).then(|| {
            Box::new(Self {
                usage: Usage::new(Arc::new(Quotas::new(workload, cluster)), workload.count()),
                calendar: Calendar::new(workload, cluster, timeline),
                held: BTreeMap::new(),
                timed: BTreeSet::new(),
                misplaced: BTreeSet::new(),
                review: timeline.start(),
                is_heeded: false,
            })
        })
    }
}

impl Ledger {
    /// Says, before the first input, that the policy keeps to limits and reservations by itself.
    pub fn trust_policy(&mut self) {
        self.gate.iter_mut().for_each(|gate| gate.is_heeded = true);
    }

    /// When [`Input::Review`](super::Input) is next due; infinite if it never is.
    #[inline]
    pub fn next_review(&self) -> f64 {
        self.gate.as_ref().map_or(f64::INFINITY, |gate| gate.review)
    }

    /// The latest time that a driver may mean by now.
    fn horizon(&self) -> f64 {
        self.now * (1.0 + 128.0 * f64::EPSILON)
    }

    /// Rejects a task that arrives, or starts it because it was running already. Returns false if it does neither.
    #[cold]
    pub(super) fn intercept(&mut self, task: TaskId) -> bool {
        let (Some(gate), workload) = (&self.gate, Arc::clone(&self.workload)) else { return false };
        if let Some(CarriedOver::Running(names)) = workload.carried_over(task) {
            let (rooms, own) =
                (self.machines.first(), BTreeSet::from_iter(names.iter().flat_map(|it| self.cluster.find(it))));
            let usable = |machine| if own.contains(&machine) { rooms.get(machine) } else { Amounts::ZERO };
            let demand = self.demand(task);
            let Some(placement) = rooms.place_within(demand, usable).or_else(|| rooms.place(demand)) else {
                return false;
            };
            self.count(task, true);
            self.adopt(task, placement);
            return true;
        }
        // That a log has the task start shows that the limit was then another, or was lifted for it.
        let refusal = gate.usage.quotas.refusal(task, &workload, self.cluster.rules());
        let refusal = refusal.filter(|_| workload.logged_wait(task).is_none());
        refusal.map(|reason| self.drop_task(task, Reason::Limit(reason))).is_some()
    }

    /// Whether the rules let any policy preempt the task.
    #[inline]
    pub(super) fn rules_allow_preempting(&self, task: TaskId) -> bool {
        self.gate.as_ref().is_none_or(|gate| gate.usage.quotas.is_preemptible(task))
    }

    /// The limit that keeps the task from starting now. One on the number of jobs goes first.
    pub(crate) fn limit_in_way(&self, task: TaskId) -> Option<Quota> {
        self.gate.as_ref()?.usage.in_way(task, &self.workload, self.cluster.rules())
    }

    /// At least the largest request that the limits allow a task like this one now.
    pub(crate) fn headroom(&self, task: TaskId) -> Amounts {
        self.gate.as_ref().map_or(Amounts::EVERYTHING, |gate| gate.usage.headroom(task))
    }

    /// Why the task is held, if it is.
    pub(crate) fn held_for(&self, task: TaskId) -> Option<&'static str> {
        self.gate.as_ref()?.held.get(&task).copied()
    }

    /// Counts the task against its limits while it `holds` its request or is suspended.
    #[inline]
    pub(super) fn count(&mut self, task: TaskId, holds: bool) {
        if let Some(gate) = &mut self.gate {
            gate.usage.count(task, holds, &self.workload, self.cluster.rules());
            self.requests.narrow(&self.workload, task, None);
            self.pending.is_unsettled |= !holds;
        }
    }

    /// Whether the rules forbid starting the task on `placement` now. The caller then makes it ready again.
    pub(super) fn turns_away(&mut self, task: TaskId, placement: &Placement) -> bool {
        if self.gate.as_ref().is_none_or(|gate| gate.usage.is_counted(task)) {
            return false;
        }
        let is_barred = placement.machines().any(|machine| self.is_reserved_against(task, machine));
        if !is_barred && self.limit_in_way(task).is_none() {
            return false;
        }
        let scope = self.demand(task).scope;
        let was_told = !placement.machines().all(|machine| self.machines.scopes.allows(scope, machine));
        if let Some(gate) = self.gate.as_mut().filter(|gate| is_barred && (was_told || gate.is_heeded)) {
            gate.misplaced.insert(task);
        }
        self.pending.is_unsettled = true;
        true
    }

    /// Whether a task that is about to be announced as ready is held instead.
    #[cold]
    pub(super) fn holds_back(&mut self, task: TaskId) -> bool {
        let (reserved, limit) = (self.reserved_until(task), self.limit_in_way(task));
        let delay = self.cluster.rules().inferred.as_ref().map_or(0.0, |inferred| inferred.start_delay);
        let delayed = self.view().task(task).ready().map(|ready| ready + delay).filter(|&time| time > self.horizon());
        let Some(gate) = self.gate.as_mut().filter(|gate| !gate.usage.is_counted(task)) else { return false };
        let is_misplaced = gate.misplaced.remove(&task) || self.workload.pins().symbol(task).is_some();
        let (time, reason) = match (delayed, limit, reserved) {
            (Some(time), ..) => (Some(time), START_DELAY),
            (_, Some(quota), _) if !gate.is_heeded => {
                gate.usage.wait(task, &quota);
                (None, quota.reason)
            }
            (.., Some((time, reason))) if is_misplaced => (Some(time), reason),
            (.., Some((time, reason))) if !gate.is_heeded => match self.narrow(task) {
                true => return false,
                false => (Some(time), reason),
            },
            _ => return false,
        };
        self.hold(task, time, reason);
        true
    }

    /// Lets the task use only the machines that reservations leave it now, if those can take it.
    fn narrow(&mut self, task: TaskId) -> bool {
        let scope = self.demand(task).scope;
        let is_open = |machine: MachineId| {
            self.machines.scopes.allows(scope, machine) && !self.is_reserved_against(task, machine)
        };
        let members = Members::of(self.cluster.ids().map(is_open));
        let scope = self.machines.scopes.intern(members, self.cluster.count());
        let fits = self.machines.empty().place(&self.demand(task).within(scope)).is_some();
        self.requests.narrow(&self.workload, task, fits.then_some(scope));
        self.forget_reservations();
        fits
    }

    fn hold(&mut self, task: TaskId, until: Option<f64>, reason: &'static str) {
        let Some(gate) = &mut self.gate else { return };
        gate.held.insert(task, reason);
        gate.timed.extend(until.map(|time| (Time::new(time), task)));
        gate.usage.pass_on(task);
        self.tasks.set_stage(task, Stage::Held);
        self.events.push_back(Event::Held(task));
        self.ask_for_review();
    }

    /// Has the held tasks announced for which a limit now has room. Returns whether there are any.
    #[cold]
    pub(super) fn release(&mut self) -> bool {
        let Some(gate) = &mut self.gate else { return false };
        let released = gate.usage.release(&self.workload, self.cluster.rules());
        released.iter().for_each(|&task| self.let_go(task));
        !released.is_empty()
    }

    /// A task that is over will not use the room that it may have been released for.
    pub(super) fn forget_held(&mut self, task: TaskId) {
        if let Some(gate) = &mut self.gate {
            gate.held.remove(&task);
            gate.usage.pass_on(task);
            self.pending.is_unsettled = true;
        }
    }

    fn let_go(&mut self, task: TaskId) {
        let Some(gate) = &mut self.gate else { return };
        match gate.held.remove(&task) {
            Some(_) => self.pending.newly_ready.push(task),
            None => gate.usage.pass_on(task),
        }
    }

    /// Does what is due by the clock.
    pub(super) fn review(&mut self) {
        let horizon = self.horizon();
        while let Some(change) = self.gate.as_mut().and_then(|gate| gate.calendar.take_due(horizon)) {
            self.carry_out(change);
        }
        while let Some(gate) = &mut self.gate {
            gate.review = f64::INFINITY;
            let Some(&(time, task)) = gate.timed.first().filter(|(time, _)| time.seconds() <= horizon) else { break };
            gate.timed.remove(&(time, task));
            self.let_go(task);
        }
        self.ask_for_review();
    }

    fn ask_for_review(&mut self) {
        let Some(gate) = &mut self.gate else { return };
        let next = gate.timed.first().map_or(f64::INFINITY, |(time, _)| time.seconds()).min(gate.calendar.next_time());
        if next < gate.review {
            gate.review = next;
            self.effects.push_back(Effect::Review(next));
        }
    }
}
