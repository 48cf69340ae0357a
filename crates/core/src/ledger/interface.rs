//! How a driver talks to the ledger: inputs go in, and events and effects come out.

use std::sync::Arc;

use super::{Ledger, Transfer};
use crate::pods::PodRules;
use crate::{Amounts, Event, HostId, MachineId, Reason, TaskId};

/// Something that has happened in the simulated or the real world.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    /// Only time has passed.
    Tick,
    /// The task has arrived.
    Submit(TaskId),
    /// The task was never submitted, and already runs on the machine. The policy hears only that it started. If the
    /// machine has no room for it, it stays out of the run.
    Adopt(TaskId, MachineId),
    /// The task, which has no place, is no longer wanted.
    Cancel(TaskId),
    /// The running task has done all its work.
    Finished(TaskId),
    /// The running task has ended for this reason, after this part of its work if that is known. It is tried again if
    /// its lowered request was too small, or if it lost its machine and has retries left.
    Failed(TaskId, Reason, Option<f64>),
    /// The task of an [`Effect::Preempt`] has stopped, after this part of its work since it last started.
    Preempted(TaskId, f64),
    /// The time of an [`Effect::Restore`] has come.
    Restored(TaskId),
    /// The running task has left its machines without a result or a segment, and is ready again.
    Withdrawn(TaskId),
    /// The running task now uses this much. GPUs and named resources are not measured.
    Sampled(TaskId, Amounts),
    /// The running task, which is about to finish, took this much work and used this much.
    Measured(TaskId, f64, Amounts),
    /// The running task has reached the next step of its use.
    NextStep(TaskId),
    /// The data of an [`Effect::Transfer`] has arrived.
    Delivered(Transfer),
    /// The machine takes no more tasks, and those that wait on it are ready again. [`Rules::retries`](super::Rules)
    /// must be set.
    Down {
        /// The machine.
        machine: MachineId,
        /// Whether its running tasks are lost, or else run on.
        failed: bool,
        /// Whether it will never return.
        for_good: bool,
    },
    /// The machine has joined or returned, booted, with this much of it allocated to others. If they leave it no core,
    /// it stays down.
    Up(MachineId, Amounts),
    /// The boot of an [`Effect::Boot`] is over.
    Booted(MachineId),
    /// The spot machine of an [`Effect::Rented`] has notice of its eviction.
    Notice(MachineId),
    /// The time of an [`Effect::Evict`] has come.
    Evicted(MachineId),
    /// The time of an [`Effect::BootHost`] has come.
    HostBooted(HostId),
    /// The time of an [`Effect::Migrate`] has come.
    Migrated(MachineId),
    /// A governor has set the physical machine to this level.
    Level(MachineId, usize),
    /// The machine of an [`Effect::Idle`] is to go off, unless it has got a task since.
    IdleTimeout(MachineId),
    /// Others now put this load on the machine, besides the background that the cluster states.
    ForeignLoad(MachineId, Amounts),
    /// A pod that is no task has come onto the machine.
    PodCame(Arc<PodRules>, MachineId),
    /// It has left.
    PodWent(Arc<PodRules>, MachineId),
    /// So many pods of the gang with this name have succeeded. It is for a driver that adds tasks to say so.
    GangSucceeded(String, u32),
    /// All machines report their load.
    Report,
    /// The time of an [`Effect::Wake`] has come.
    Wake,
    /// The time of the [next review](Ledger::next_review) has come.
    Review,
}

/// Something that the driver is to do.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Effect {
    /// Run the task, which holds its request, has its data, and is on machines that are on.
    Run(TaskId),
    /// End the task with [`Reason::MachineLost`]: one of its machines has failed.
    Stop(TaskId),
    /// Stop the task, and answer with [`Input::Preempted`] before the policy's next decision.
    Preempt(TaskId),
    /// Load the task's checkpoint, and answer with [`Input::Restored`] at this time.
    Restore(TaskId, f64),
    /// Move data, and answer with [`Input::Delivered`].
    Transfer(Transfer),
    /// Stop the transfers to the machine that the ledger no longer [wants](Ledger::wants).
    CancelTransfers(MachineId),
    /// Boot the machine, and answer with [`Input::Booted`].
    Boot(MachineId),
    /// The machine has been rented. If it can be evicted, answer with [`Input::Notice`] in place of any earlier one that is due.
    Rented(MachineId),
    /// Answer with [`Input::Evicted`] at this time.
    Evict(MachineId, f64),
    /// Answer with [`Input::HostBooted`] at this time.
    BootHost(HostId, f64),
    /// Copy the VM's memory, and answer with [`Input::Migrated`] at this time.
    Migrate(MachineId, f64),
    /// The VMs or the level of this [physical](crate::Cluster::physical) machine have changed.
    Repace(MachineId),
    /// The machine has no task from now on. To turn it off, answer with [`Input::IdleTimeout`].
    Idle(MachineId),
    /// A load has changed since the last [`Input::Report`].
    LoadChanged,
    /// Answer with [`Input::Wake`] at this time.
    Wake(f64),
    /// The [next review](Ledger::next_review) is now due at this time.
    Review(f64),
}

/// Inputs of one kind that follow each other happen at once: machines' queues move on only after the last of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Kind {
    TaskEnd,
    MachineChange,
    #[default]
    Other,
}

impl Input {
    #[inline(always)]
    fn kind(&self) -> Kind {
        match self {
            Self::Failed(_, Reason::MachineLost, _)
            | Self::Down { .. }
            | Self::Up(..)
            | Self::Booted(_)
            | Self::Notice(_)
            | Self::Evicted(_)
            | Self::HostBooted(_)
            | Self::Migrated(_)
            | Self::Report => Kind::MachineChange,
            Self::Finished(_)
            | Self::Failed(..)
            | Self::Preempted(..)
            | Self::Withdrawn(_)
            | Self::Measured(..)
            | Self::NextStep(_) => Kind::TaskEnd,
            _ => Kind::Other,
        }
    }
}

impl Ledger {
    /// Takes in what has happened at `now`. Time never goes back.
    #[inline(always)]
    pub fn handle(&mut self, now: f64, input: Input) {
        crate::steps::count(crate::steps::INPUT);
        self.now = now;
        if std::mem::replace(&mut self.pending.kind, input.kind()) != input.kind() {
            self.start_queued();
        }
        self.pending.is_unsettled = true;
        match input {
            Input::Tick => {}
            Input::Submit(task) => self.submit(task),
            Input::Adopt(task, machine) => self.adopt(task, machine.into()),
            Input::Finished(task) => self.finish(task),
            Input::Failed(task, reason, work_done) => self.fail(task, reason, work_done),
            Input::Preempted(task, done) => self.take_preempted(task, done),
            Input::Restored(task) => self.launch(task),
            Input::Withdrawn(task) => self.withdraw(task),
            Input::Sampled(task, used) => self.sample(task, used),
            Input::Measured(task, work, used) => self.measure(task, Some(work), used),
            Input::Delivered(transfer) => self.deliver(&transfer),
            Input::Down { machine, failed, for_good } => self.take_down(machine, failed, for_good),
            Input::Up(machine, taken) => self.bring_up(machine, &taken),
            Input::Booted(machine) => self.end_boot(machine),
            Input::Notice(machine) => self.give_notice(machine),
            Input::Evicted(machine) => self.evict(machine),
            Input::HostBooted(host) => self.end_host_boot(host),
            Input::Migrated(vm) => self.end_copy(vm),
            Input::Level(physical, level) => self.set_level(physical, level),
            Input::NextStep(task) => self.next_step(task),
            // It is for the autoscaler to release a rented machine, which waiting tasks may need.
            Input::IdleTimeout(machine) if self.rented_type(machine).is_some() && self.machines.state(machine).up => {}
            Input::IdleTimeout(machine) => self.power_off(machine),
            Input::ForeignLoad(machine, load) => self.set_foreign_load(machine, load),
            Input::Cancel(task) => self.cancel(task),
            Input::PodCame(pod, machine) => self.change_foreign_pod(&pod, machine, true),
            Input::PodWent(pod, machine) => self.change_foreign_pod(&pod, machine, false),
            Input::GangSucceeded(gang, count) => self.set_succeeded(gang, count),
            Input::Report => self.report(),
            Input::Wake => self.pending.is_woken = true,
            Input::Review => self.review(),
        }
    }

    /// The next event for the policy. Take them all before asking it for a decision.
    ///
    /// The first call after some inputs draws their consequences: it starts the queued tasks that now have room, and
    /// announces, in file order, the tasks that have become ready.
    #[inline]
    pub fn poll_event(&mut self) -> Option<Event> {
        if self.pending.is_unsettled {
            self.settle();
        }
        self.events.pop_front()
    }

    /// Whether there is an event or an effect to be taken.
    #[inline]
    pub fn has_news(&self) -> bool {
        !self.events.is_empty() || !self.effects.is_empty()
    }

    /// The next thing to do in the world.
    #[inline]
    pub fn poll_effect(&mut self) -> Option<Effect> {
        self.effects.pop_front()
    }

    #[inline]
    fn settle(&mut self) {
        self.start_queued();
        // A task that is ready again forgets where it was, so the policy must first hear that it left.
        if self.pending.has_retries && !self.events.is_empty() {
            return;
        }
        self.announce_ready();
        // A task that is released may be held by another limit, and so make way for the next.
        while self.gate.is_some() && self.release() || self.pods.is_some() && self.release_pods() {
            self.announce_ready();
        }
        if std::mem::take(&mut self.pending.is_woken) {
            self.events.push_back(Event::Woken);
        }
        self.pending.is_unsettled = false;
    }
}
