//! Checks a policy's decisions, and applies those that are possible.

use super::Ledger;
use super::monitor::Load;
use crate::records::Stage;
use crate::{Amounts, Decision, Event, MachineId, Placement, PowerState, Reason, Resource, Sharing, Span, TaskId};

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
    #[error("sent task `{task}` to `{machine}`, which its partition, selectors or tolerations rule out")]
    NotAllowed { task: String, machine: String },
    #[error("gave task `{task}` a placement that does not match its `nodes`; take one from `View::place`")]
    WrongSpread { task: String },
    #[error("asked at {now} s to be woken at {time} s, which is not a later, finite time")]
    BadWake { time: f64, now: f64 },
    #[error("set the sharing of `{machine}`, which {why}")]
    FixedSharing { machine: String, why: &'static str },
    #[error("used `{machine}`, which is down")]
    Down { machine: String },
    #[error("turned off `{machine}`, which has tasks or is booting")]
    Busy { machine: String },
    #[error("put more on `{machine}` than can be counted: over 9 times the largest request allowed")]
    Uncountable { machine: String },
}

impl Ledger<'_> {
    /// Applies a decision. An error must end the run. For [`Decision::WakeAt`] it only checks the time: the engine
    /// keeps the alarm.
    #[inline]
    pub fn apply(&mut self, decision: Decision) -> Result<(), Box<DecisionError>> {
        match decision {
            Decision::Start(task, placement) => match placement.single() {
                Some(machine) => self.send(task, machine, false),
                None => self.start_split(task, placement),
            },
            Decision::Enqueue(task, machine) => self.send(task, machine, true),
            Decision::Prefetch(task, machine) => self.prefetch(task, machine),
            Decision::Reject(task, reason) => {
                self.check_ready(task).map(|()| self.drop_task(task, Reason::Policy(reason)))
            }
            Decision::WakeAt(time) if time > self.now && time.is_finite() => Ok(()),
            Decision::WakeAt(time) => Err(DecisionError::BadWake { time, now: self.now }.into()),
            Decision::SetSharing(machine, sharing) => self.set_sharing(machine, sharing),
            Decision::PowerOff(machine) => self.set_power(machine, false),
            Decision::PowerOn(machine) => self.set_power(machine, true),
        }
    }

    #[inline]
    fn check_ready(&self, task: TaskId) -> Result<(), Box<DecisionError>> {
        let ready = task.index() < self.workload.count() && self.records.get(task).stage == Stage::Ready;
        if ready { Ok(()) } else { Err(self.not_ready(task)) }
    }

    #[cold]
    fn not_ready(&self, task: TaskId) -> Box<DecisionError> {
        if task.index() >= self.workload.count() {
            return DecisionError::Unknown.into();
        }
        let stage = match self.records.get(task).stage {
            Stage::Unsubmitted => "has not been submitted",
            Stage::AwaitingParents | Stage::Retrying => "still waits for its parents",
            Stage::Inbound | Stage::Queued => "is already in a machine's queue",
            Stage::Ready | Stage::Staging | Stage::Running => "is already running",
            Stage::Over(_) => "is already over",
        };
        DecisionError::NotReady { task: self.workload.name(task).to_owned(), stage }.into()
    }

    #[inline]
    fn check_machine(&self, machine: MachineId) -> Result<(), Box<DecisionError>> {
        if machine.index() < self.cluster.count() { Ok(()) } else { Err(DecisionError::Unknown.into()) }
    }

    #[cold]
    fn not_allowed(&self, task: TaskId, machine: MachineId) -> Box<DecisionError> {
        let (task, machine) = (self.workload.name(task).to_owned(), self.cluster.name(machine).to_owned());
        DecisionError::NotAllowed { task, machine }.into()
    }

    #[cold]
    fn wrong_spread(&self, task: TaskId) -> Box<DecisionError> {
        DecisionError::WrongSpread { task: self.workload.name(task).to_owned() }.into()
    }

    /// The error for a share that `machine` does not admit.
    #[cold]
    fn shortage(&self, task: TaskId, machine: MachineId, share: &Amounts) -> Box<DecisionError> {
        if !self.machines.slot(machine).up {
            return DecisionError::Down { machine: self.cluster.name(machine).to_owned() }.into();
        }
        let (bookable, admitted) = (self.machines.bookable(machine), self.machines.admits(machine));
        let (task, machine) = (self.workload.name(task).to_owned(), self.cluster.name(machine).to_owned());
        if let Some(resource) = bookable.shortage(share) {
            let (asked, has) = (share.get(resource), bookable.get(resource));
            return DecisionError::NeverFits { task, machine, resource, asked, has }.into();
        }
        let resource = admitted.shortage(share).unwrap_or(Resource::Cores);
        DecisionError::NoRoom { task, machine, resource, asked: share.get(resource), free: admitted.get(resource) }
            .into()
    }

    /// Starts the whole task on `machine`, or else puts it in the queue there if it `may_wait`.
    #[inline]
    fn send(&mut self, task: TaskId, machine: MachineId, may_wait: bool) -> Result<(), Box<DecisionError>> {
        self.check_ready(task)?;
        self.check_machine(machine)?;
        let demand = self.demand(task);
        if !demand.may_be_whole() {
            return Err(self.wrong_spread(task));
        }
        if !self.machines.scopes.allows(demand.scope, machine) {
            return Err(self.not_allowed(task, machine));
        }
        let fits = self.machines.can_start(machine, &demand.total);
        if !fits && (!may_wait || !self.lasting(machine).covers(&demand.total)) {
            return Err(self.shortage(task, machine, &demand.total));
        }
        self.records.set_machine(task, machine);
        self.admit(task, machine);
        self.note(task, Load::Sent);
        let awaits_data = self.fetch(task, machine);
        if awaits_data && may_wait {
            self.machines.slot_mut(machine).inbound += 1;
            self.records.get_mut(task).stage = Stage::Inbound;
        } else if fits {
            return self.start_whole(task, machine, awaits_data);
        } else {
            self.queue(task, machine);
        }
        Ok(())
    }

    fn prefetch(&mut self, task: TaskId, machine: MachineId) -> Result<(), Box<DecisionError>> {
        let unplaced = |stage| matches!(stage, Stage::Unsubmitted | Stage::AwaitingParents | Stage::Ready);
        if task.index() >= self.workload.count() || !unplaced(self.records.get(task).stage) {
            return Err(self.not_ready(task));
        }
        self.check_machine(machine)?;
        self.fetch(task, machine);
        Ok(())
    }

    /// For a task whose data is on `machine`.
    pub(super) fn start_or_queue(&mut self, task: TaskId, machine: MachineId) -> Result<(), Box<DecisionError>> {
        let total = self.demand(task).total;
        if self.machines.can_start(machine, &total) {
            return self.start_whole(task, machine, false);
        }
        self.queue(task, machine);
        self.events.push(Event::Queued(task));
        Ok(())
    }

    fn queue(&mut self, task: TaskId, machine: MachineId) {
        let demand = &self.demands[self.records.size(self.workload, task)].0;
        let slot = self.machines.slot_mut(machine);
        slot.queue.get_or_insert_default().push(task, demand);
        slot.queued += 1;
        self.records.get_mut(task).stage = Stage::Queued;
    }

    /// Starts a task on its machine, which is known to admit it.
    #[inline]
    pub(super) fn start_whole(
        &mut self,
        task: TaskId,
        machine: MachineId,
        awaits_data: bool,
    ) -> Result<(), Box<DecisionError>> {
        self.note(task, Load::Unsent);
        self.resize(task, Some(machine));
        let (time_shared, awaits_boot) = self.take(task, machine, self.demand(task).total)?;
        self.mark_started(task, time_shared, awaits_data || awaits_boot);
        Ok(())
    }

    fn start_split(&mut self, task: TaskId, placement: Placement) -> Result<(), Box<DecisionError>> {
        self.check_ready(task)?;
        let (demand, (_, parts)) = (*self.demand(task), placement.layout());
        let even = parts.iter().all(|part| part.slices <= demand.per_machine());
        if demand.span == Span::One || !even || parts.iter().map(|part| part.slices).sum::<u32>() != demand.slices {
            return Err(self.wrong_spread(task));
        }
        let (mut time_shared, mut must_wait) = (false, false);
        for (machine, share) in demand.shares(&placement) {
            self.check_machine(machine)?;
            if !self.machines.scopes.allows(demand.scope, machine) {
                return Err(self.not_allowed(task, machine));
            }
            if !self.machines.can_start(machine, &share) {
                return Err(self.shortage(task, machine, &share));
            }
            self.admit(task, machine);
            let (shared, awaits_boot) = self.take(task, machine, share)?;
            (time_shared, must_wait) = (time_shared || shared, must_wait || awaits_boot);
        }
        must_wait |= self.fetch(task, placement.first());
        self.records.set_split(task, placement);
        self.note(task, Load::Sent);
        self.note(task, Load::Unsent);
        self.mark_started(task, time_shared, must_wait);
        Ok(())
    }

    /// Books a share, and says whether the machine is time-shared, and whether the task must wait for it to boot.
    #[inline]
    fn take(&mut self, task: TaskId, machine: MachineId, share: Amounts) -> Result<(bool, bool), Box<DecisionError>> {
        if !self.machines.take(machine, share) {
            return Err(self.uncountable(machine));
        }
        let slot = self.machines.slot(machine);
        Ok((slot.sharing == Sharing::Time, slot.power != PowerState::On && self.power_on(machine, Some(task))))
    }

    #[cold]
    fn uncountable(&self, machine: MachineId) -> Box<DecisionError> {
        DecisionError::Uncountable { machine: self.cluster.name(machine).to_owned() }.into()
    }

    #[inline]
    fn mark_started(&mut self, task: TaskId, time_shared: bool, must_wait: bool) {
        let record = self.records.get_mut(task);
        (record.stage, record.start, record.time_shared) = (Stage::Running, self.now, time_shared);
        if must_wait {
            record.stage = Stage::Staging;
            self.records.set_staged(task, self.now);
        }
        self.note(task, Load::Entered);
        self.events.push(Event::Started(task));
    }

    fn set_power(&mut self, machine: MachineId, on: bool) -> Result<(), Box<DecisionError>> {
        self.check_machine(machine)?;
        if !self.machines.slot(machine).up {
            return Err(DecisionError::Down { machine: self.cluster.name(machine).to_owned() }.into());
        }
        if on {
            self.power_on(machine, None);
        } else if !self.power_off(machine) {
            return Err(DecisionError::Busy { machine: self.cluster.name(machine).to_owned() }.into());
        }
        Ok(())
    }

    fn set_sharing(&mut self, machine: MachineId, sharing: Sharing) -> Result<(), Box<DecisionError>> {
        self.check_machine(machine)?;
        let slot = self.machines.slot(machine);
        let why = if slot.sharing == sharing {
            return Ok(());
        } else if !self.cluster.spec(machine).switchable {
            "the cluster does not mark `either`"
        } else if !slot.is_idle() {
            "is not idle"
        } else {
            self.machines.set_mode(machine, sharing, slot.up);
            self.records.switches.entry(machine).or_default().push((self.now, sharing));
            return Ok(());
        };
        Err(DecisionError::FixedSharing { machine: self.cluster.name(machine).to_owned(), why }.into())
    }
}
