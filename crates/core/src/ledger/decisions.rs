//! Checks a policy's decisions, and applies those that are possible.

use super::Ledger;
use crate::records::Stage;
use crate::{Amounts, Decision, Event, MachineId, Placement, Reason, Resource, Sharing, Span, TaskId};

/// Why a decision is impossible. It reads as what the policy did.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum DecisionError {
    #[error("named a task or a machine that is not in this run")]
    Unknown,
    #[error("decided on task `{task}`, which {stage}")]
    NotReady { task: String, stage: &'static str },
    #[error(
        "started task `{task}` on `{machine}`, where it needs {} and {free} are free",
        Amounts::describe(*resource, *asked)
    )]
    NoRoom { task: String, machine: String, resource: Resource, asked: f64, free: f64 },
    #[error(
        "sent task `{task}` to `{machine}`, where it can never run: it needs {} and the machine has {has}",
        Amounts::describe(*resource, *asked)
    )]
    NeverFits { task: String, machine: String, resource: Resource, asked: f64, has: f64 },
    #[error("gave task `{task}` a placement that does not match its `nodes`; take one from `View::place`")]
    WrongSpread { task: String },
    #[error("asked at {now} s to be woken at {time} s, which is not a later, finite time")]
    BadWake { time: f64, now: f64 },
    #[error("set the sharing of `{machine}`, which {why}")]
    FixedSharing { machine: String, why: &'static str },
    #[error("put more on `{machine}` than can be counted: over 18 times the largest request allowed")]
    Uncountable { machine: String },
}

impl Ledger<'_> {
    /// Applies a decision. For [`Decision::WakeAt`] it only checks the time: the engine keeps the alarm.
    #[inline]
    pub fn apply(&mut self, decision: Decision) -> Result<(), DecisionError> {
        match decision {
            Decision::Start(task, placement) => {
                self.check_start(task, &placement)?;
                self.start(task, placement)
            }
            Decision::Enqueue(task, machine) => self.enqueue(task, machine),
            Decision::Reject(task, reason) => {
                self.check_ready(task).map(|()| self.give_up(task, Reason::Policy(reason)))
            }
            Decision::WakeAt(time) if time > self.now && time.is_finite() => Ok(()),
            Decision::WakeAt(time) => Err(DecisionError::BadWake { time, now: self.now }),
            Decision::SetSharing(machine, sharing) => self.set_sharing(machine, sharing),
        }
    }

    #[inline]
    fn check_ready(&self, task: TaskId) -> Result<(), DecisionError> {
        if task.index() >= self.workload.count() {
            return Err(DecisionError::Unknown);
        }
        let stage = match self.records.get(task).stage {
            Stage::Ready => return Ok(()),
            Stage::Unsubmitted => "has not been submitted",
            Stage::AwaitingParents => "still waits for its parents",
            Stage::Queued => "is already in a machine's queue",
            Stage::Running => "is already running",
            Stage::Over(_) => "is already over",
        };
        Err(DecisionError::NotReady { task: self.workload.name(task).to_owned(), stage })
    }

    #[inline]
    fn check_machine(&self, machine: MachineId) -> Result<(), DecisionError> {
        if machine.index() < self.cluster.count() { Ok(()) } else { Err(DecisionError::Unknown) }
    }

    #[inline]
    fn check_spread(&self, task: TaskId, placement: &Placement) -> Result<(), DecisionError> {
        let demand = self.demand(task);
        let matches = match placement.layout() {
            (Some(_), _) => demand.may_be_whole(),
            (None, parts) => {
                demand.span != Span::One
                    && parts.iter().all(|part| part.slices <= demand.per_machine())
                    && parts.iter().map(|part| part.slices).sum::<u32>() == demand.slices
            }
        };
        if matches { Ok(()) } else { Err(DecisionError::WrongSpread { task: self.workload.name(task).to_owned() }) }
    }

    #[inline]
    fn check_start(&self, task: TaskId, placement: &Placement) -> Result<(), DecisionError> {
        self.check_ready(task)?;
        self.check_spread(task, placement)?;
        for (machine, share) in self.demand(task).shares(placement) {
            self.check_machine(machine)?;
            if !self.machines.admits(machine).covers(&share) {
                return Err(self.shortage(task, machine, &share));
            }
        }
        Ok(())
    }

    /// The error for a share that `machine` does not admit.
    #[cold]
    fn shortage(&self, task: TaskId, machine: MachineId, share: &Amounts) -> DecisionError {
        let (bookable, admitted) = (self.machines.bookable(machine), self.machines.admits(machine));
        let (task, machine) = (self.workload.name(task).to_owned(), self.cluster.name(machine).to_owned());
        if let Some(resource) = bookable.shortage(share) {
            let (asked, has) = (share.get(resource), bookable.get(resource));
            return DecisionError::NeverFits { task, machine, resource, asked, has };
        }
        let resource = admitted.shortage(share).unwrap_or(Resource::Cores);
        DecisionError::NoRoom { task, machine, resource, asked: share.get(resource), free: admitted.get(resource) }
    }

    #[inline]
    fn enqueue(&mut self, task: TaskId, machine: MachineId) -> Result<(), DecisionError> {
        self.check_ready(task)?;
        self.check_machine(machine)?;
        self.check_spread(task, &machine.into())?;
        let demand = &self.demands[self.workload.shape_index(task)].0;
        if self.machines.admits(machine).covers(&demand.total) {
            return self.start(task, machine.into());
        }
        if !self.machines.bookable(machine).covers(&demand.total) {
            return Err(self.shortage(task, machine, &demand.total));
        }
        let slot = self.machines.slot_mut(machine);
        slot.queue.get_or_insert_default().push(task, demand);
        slot.queued += 1;
        self.records.get_mut(task).stage = Stage::Queued;
        self.records.set_placement(task, machine.into());
        Ok(())
    }

    /// Starts a task that is known to be admitted.
    #[inline]
    pub(super) fn start(&mut self, task: TaskId, placement: Placement) -> Result<(), DecisionError> {
        let mut time_shared = false;
        for (machine, share) in self.demands[self.workload.shape_index(task)].0.shares(&placement) {
            if !self.machines.take(machine, share) {
                return Err(DecisionError::Uncountable { machine: self.cluster.name(machine).to_owned() });
            }
            time_shared |= self.machines.slot(machine).sharing == Sharing::Time;
        }
        let record = self.records.get_mut(task);
        (record.stage, record.start, record.time_shared) = (Stage::Running, self.now, time_shared);
        self.records.set_placement(task, placement);
        self.events.push_back(Event::Started(task));
        Ok(())
    }

    fn set_sharing(&mut self, machine: MachineId, sharing: Sharing) -> Result<(), DecisionError> {
        self.check_machine(machine)?;
        let slot = self.machines.slot(machine);
        let why = if slot.sharing == sharing {
            return Ok(());
        } else if !self.cluster.spec(machine).switchable {
            "the cluster does not mark `either`"
        } else if slot.running + slot.queued > 0 {
            "is not idle"
        } else {
            self.machines.set_sharing(machine, sharing);
            self.records.switches.entry(machine).or_default().push((self.now, sharing));
            return Ok(());
        };
        Err(DecisionError::FixedSharing { machine: self.cluster.name(machine).to_owned(), why })
    }
}
