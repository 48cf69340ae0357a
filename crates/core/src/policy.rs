//! The contract between a policy and whatever drives it.

use crate::{Findings, HostId, MachineId, Placement, Sharing, TaskId, View, Wish};

/// A scheduling policy.
///
/// At each instant at which something happens, the engine first applies all ends and arrivals, then passes their
/// events to [`observe`](Self::observe), and then calls [`decide`](Self::decide) until it returns `None`. Each
/// decision is applied, and its events observed, before the next call, so the view is always up to date.
///
/// A policy cannot tell a simulation from real machines, and never sees how long a task really takes until it ends.
pub trait Policy {
    /// Takes note of something that happened.
    fn observe(&mut self, event: Event, view: &View<'_>);

    /// The next thing to do at this instant, or `None` to wait for the next event.
    fn decide(&mut self, view: &View<'_>) -> Option<Decision>;

    /// What a built-in policy has to tell once the run is over. No part of the promised API.
    #[doc(hidden)]
    fn findings(&self) -> Findings {
        Findings::default()
    }

    /// Why a built-in policy, which has just decided nothing more, leaves `task` waiting although there is room for it.
    /// No part of the promised API.
    #[doc(hidden)]
    fn hold(&self, _task: TaskId, _view: &View<'_>) -> Option<Hold> {
        None
    }

    /// Whether a built-in policy keeps to the cluster's limits and reservations by itself. No part of the promised API.
    #[doc(hidden)]
    fn heeds_rules(&self) -> bool {
        false
    }

    /// Whether a built-in policy puts pods where they really were. No part of the promised API.
    #[doc(hidden)]
    fn keeps_pins(&self) -> bool {
        false
    }

    /// Slurm's reason for a waiting task, from a policy that stands for Slurm. No part of the promised API.
    #[doc(hidden)]
    fn pending_reason(&self, _task: TaskId, _view: &View<'_>) -> Option<&'static str> {
        None
    }

    /// Whether a built-in policy rents and releases machines by itself for now, so that no autoscaler does. No part of the promised API.
    #[doc(hidden)]
    fn rents(&self) -> bool {
        false
    }

    /// How a built-in policy would have the autoscaler rent machines for tasks like this one. No part of the promised API.
    #[doc(hidden)]
    fn wish(&self, _task: TaskId, _view: &View<'_>) -> Option<Wish> {
        None
    }

    /// The name that results and errors carry.
    fn name(&self) -> String {
        let path = std::any::type_name::<Self>().split('<').next().unwrap_or_default();
        path.rsplit("::").next().unwrap_or_default().to_owned()
    }
}

/// Why a policy does not start a task that has room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hold {
    /// It may not pass this task, which does not fit.
    Behind(TaskId),
    /// It might delay this task's reservation.
    Reservation(TaskId),
    /// For this reason, which ends the words "there was room, but".
    Rule(&'static str),
}

/// Something that happened.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// The task is now known, though its parents may not have ended. A task that fits no machine is dropped instead.
    Submitted(TaskId),
    /// The task can be placed. Tasks that become ready together are announced in file order. A task is ready again
    /// when it is to be retried, when it has been preempted, when the machine on which it waited has gone down, or when a
    /// reservation has come to rule out the machine that it was given.
    Ready(TaskId),
    /// A limit or a reservation of the cluster keeps the task from starting, and it will be ready when that is over. This
    /// also answers a decision to start a task whose limit others have used up since it was ready, or a pod that no machine
    /// takes now. A pod that is held may start without another decision: with its gang, or on a machine that is rented for it.
    Held(TaskId),
    /// The data of an enqueued task has arrived, and the task now waits for room on its machine.
    Queued(TaskId),
    /// The task has taken its place on its machines, through a decision or from a machine's queue. It begins to run
    /// as soon as its parents' data is there and its machines have booted.
    Started(TaskId),
    /// A task that had to wait on its machines has begun to run, and so can be preempted. This occurs only where the
    /// cluster allows preemption.
    Running(TaskId),
    /// The task has left its machines: it has finished or failed or, if it has no state yet, will be ready again.
    Ended(TaskId),
    /// The task will not be run: it or an ancestor was rejected, an ancestor failed, or no machine is left for it. It may
    /// not have been announced yet.
    Dropped(TaskId),
    /// The machine takes no tasks from now on.
    MachineDown(MachineId),
    /// The machine has joined or returned, a reservation of it has ended, or its usable cores have changed.
    MachineUp(MachineId),
    /// The machine has reported a new load. Without periodic reports, loads are always fresh, and this occurs only when
    /// the use of a running task changes.
    Reported(MachineId),
    /// The VM has arrived on the host to which it was migrated.
    Migrated(MachineId),
    /// The host's last VM has left it. It stays on until it is turned off.
    HostEmpty(HostId),
    /// The machine has been rented, and is up once it has booted.
    Rented(MachineId),
    /// The machine can be rented again. It went down before this, when it was released or had notice of its eviction.
    Released(MachineId),
    /// A time given to [`Decision::WakeAt`] has come.
    Woken,
}

/// What a policy wants done. An impossible decision ends the run with an error that says why.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Decision {
    /// Start a ready task now. A space-shared machine must have room for it; a time-shared one, enough free GPUs
    /// and named resources. A pod goes to another machine if this one does not [suit](crate::MachineView::suits) it.
    Start(TaskId, Placement),
    /// Stop a running task, as [`View::preemption`] says. It ends, and is then ready again.
    Preempt(TaskId),
    /// Start a preempted task again where it last ran. [`Start`](Self::Start) does so anywhere, unless it is suspended.
    Resume(TaskId),
    /// Preempt a running task, and start it at once where there is room for it beside what it holds now.
    Move(TaskId, Placement),
    /// Send a ready task to a machine, where it starts as soon as its data is there and it fits. For a pod it is the same
    /// as [`Start`](Self::Start), since nodes have no queues.
    Enqueue(TaskId, MachineId),
    /// Send the data of a task's parents to this machine, as each of them finishes, ahead of placing the task there.
    /// The task need not be ready.
    Prefetch(TaskId, MachineId),
    /// Give up on a ready task, and so on its descendants, for this reason.
    Reject(TaskId, String),
    /// Ask again at this later time, on the clock of [`View::now`].
    WakeAt(f64),
    /// Change the sharing of an idle machine that the cluster marks `either`.
    SetSharing(MachineId, Sharing),
    /// Turn off an idle machine. It boots again when a task is placed on it.
    PowerOff(MachineId),
    /// Boot a machine that is off, ahead of need.
    PowerOn(MachineId),
    /// Rent a machine, or keep one that was released and still runs tasks. [`Enqueue`](Self::Enqueue) rents one too. From a
    /// policy's first such decision on, the autoscaler leaves the machines to it.
    Rent(MachineId),
    /// Give up a rented machine. It takes no more tasks, those that wait on it are ready again, and it goes with its last.
    Release(MachineId),
    /// Move a VM, with its tasks, to a host that has room for it. A host that is off boots first.
    Migrate(MachineId, HostId),
    /// Turn off a host that has no VM. It boots again when a VM comes.
    PowerOffHost(HostId),
    /// Boot a host that is off, ahead of need.
    PowerOnHost(HostId),
    /// Run a machine at one of its [speeds](crate::MachineView::speeds), given by its position there.
    SetLevel(MachineId, usize),
    /// Run a host at one of its [speeds](crate::HostView::speeds), given by its position there.
    SetHostLevel(HostId, usize),
}

impl Decision {
    /// Whether it gives a task a place, or gives up on one.
    #[doc(hidden)]
    #[inline]
    pub fn places(&self) -> bool {
        matches!(self, Self::Start(..) | Self::Enqueue(..) | Self::Reject(..) | Self::Resume(_) | Self::Move(..))
    }
}
