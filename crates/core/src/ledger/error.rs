//! Why a decision is impossible.

use super::Ledger;
use crate::tasks::Stage;
use crate::{Amounts, MachineId, PowerState, Resource, Sharing, TaskId};

/// Why a decision is impossible. It reads as what the policy did.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum DecisionError {
    #[error("named a task or a machine that is not in this run")]
    Unknown,
    #[error("decided on task `{task}`, which {stage}")]
    NotReady { task: String, stage: &'static str },
    #[error("started task `{task}` on `{machine}`, where it needs {asked} and {free} are free")]
    NoRoom { task: String, machine: String, asked: String, free: f64 },
    #[error("sent task `{task}` to `{machine}`, where it can never run: it needs {asked} and the machine has {has}")]
    NeverFits { task: String, machine: String, asked: String, has: f64 },
    #[error("sent task `{task}` to `{machine}`, which its partition, selectors or tolerations rule out")]
    NotAllowed { task: String, machine: String },
    #[error("gave task `{task}` a placement that does not match its `nodes`; take one from `View::place`")]
    WrongSpread { task: String },
    #[error("{did} task `{task}`, but {why}")]
    NotPreemptible { did: &'static str, task: String, why: &'static str },
    #[error("resumed task `{task}`, which has not run before; start it")]
    NeverRan { task: String },
    #[error("placed task `{task}` anew, but it is suspended and can only be resumed where it is")]
    Suspended { task: String },
    #[error("goes round in circles: it keeps preempting and starting tasks, such as `{task}`, and none of them ends")]
    Circle { task: String },
    #[error("asked at {now} s to be woken at {time} s, which is not a later, finite time")]
    BadWake { time: f64, now: f64 },
    #[error("set the sharing of `{machine}`, which {why}")]
    FixedSharing { machine: String, why: &'static str },
    #[error("used `{machine}`, which is down")]
    Down { machine: String },
    #[error("turned off `{machine}`, which has tasks or is booting")]
    Busy { machine: String },
    #[error("{did} `{machine}`, but {why}")]
    NoLease { did: &'static str, machine: String, why: &'static str },
    #[error("started a task on `{machine}`, which is not rented or still boots; `Enqueue` rents it, and waits for it")]
    NotRented { machine: String },
    #[error("migrated `{vm}` to `{host}`, but {why}")]
    NoMigration { vm: String, host: String, why: &'static str },
    #[error("turned off the host `{host}`, which has VMs or is booting")]
    HostInUse { host: String },
    #[error("set `{machine}` to level {level}, and its last level is {last}")]
    NoLevel { machine: String, level: usize, last: usize },
    #[error("made a decision that only a simulation can carry out")]
    OnlySimulated,
    #[error("put more on `{machine}` than can be counted: over 9 times the largest request allowed")]
    Uncountable { machine: String },
}

impl Ledger {
    #[cold]
    pub(super) fn not_ready(&self, task: TaskId) -> Box<DecisionError> {
        if task.index() >= self.workload.count() {
            return DecisionError::Unknown.into();
        }
        let stage = match self.tasks.stage(task) {
            Stage::Unsubmitted => "has not been submitted",
            Stage::AwaitingParents | Stage::Retrying => "still waits for its parents",
            Stage::Held => "is held back by the cluster's limits or reservations, or by its rules as a pod",
            Stage::Inbound | Stage::Queued => "is already in a machine's queue",
            Stage::Ready | Stage::Staging | Stage::Running => "is already running",
            Stage::Over(_) => "is already over",
        };
        DecisionError::NotReady { task: self.workload.name(task).to_owned(), stage }.into()
    }

    #[cold]
    pub(super) fn not_allowed(&self, task: TaskId, machine: MachineId) -> Box<DecisionError> {
        let (task, machine) = (self.workload.name(task).to_owned(), self.cluster.name(machine).to_owned());
        DecisionError::NotAllowed { task, machine }.into()
    }

    #[cold]
    pub(super) fn wrong_spread(&self, task: TaskId) -> Box<DecisionError> {
        DecisionError::WrongSpread { task: self.workload.name(task).to_owned() }.into()
    }

    /// The error for a share that `machine` does not admit.
    #[cold]
    pub(super) fn shortage(&self, task: TaskId, machine: MachineId, share: &Amounts) -> Box<DecisionError> {
        let (state, bookable, admitted) =
            (self.machines.state(machine), self.machines.bookable(machine), self.machines.admits(machine));
        let is_for_rent = self.rented_type(machine).is_some();
        let (task, machine) = (self.workload.name(task).to_owned(), self.cluster.name(machine).to_owned());
        let asked = |resource| self.workload.resource_names().describe(resource, share.get(resource));
        let short = admitted.shortage(share).unwrap_or(Resource::Cores);
        Box::new(match bookable.shortage(share) {
            _ if !state.up && is_for_rent && state.power != PowerState::On => DecisionError::NotRented { machine },
            _ if !state.up => DecisionError::Down { machine },
            Some(short) => DecisionError::NeverFits { task, machine, asked: asked(short), has: bookable.get(short) },
            None if state.sharing == Sharing::Time && short.can_be_oversubscribed() => {
                DecisionError::Uncountable { machine }
            }
            None => DecisionError::NoRoom { task, machine, asked: asked(short), free: admitted.get(short) },
        })
    }
}
