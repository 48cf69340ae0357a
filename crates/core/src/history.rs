//! What has happened in a run and no longer bears on it. The ledger adds to it, and the outcome reads it.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::tasks::TaskState;
use crate::{HostId, Lease, MachineId, PowerState, Progress, Reason, Residence, Seating, Sharing, TaskId};

/// How a segment ended that did not finish its task.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) reason: Reason,
    /// The part of the task's work that was done by then, where that is known.
    pub(crate) work_done: Option<f64>,
}

impl From<Reason> for Failure {
    fn from(reason: Reason) -> Self {
        Self { reason, work_done: None }
    }
}

/// A segment after which the task was tried again.
#[derive(Clone, Debug)]
pub(crate) struct EarlierSegment {
    pub(crate) state: TaskState,
    pub(crate) placed: f64,
    /// The position of its request among the lowered ones, if it was one.
    pub(crate) lowered: Option<u32>,
    pub(crate) failure: Failure,
    /// What the next segment begins with.
    pub(crate) after: Progress,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    pub(crate) earlier: HashMap<TaskId, Vec<EarlierSegment>>,
    /// For each task that is over and did not finish.
    pub(crate) failures: BTreeMap<TaskId, Failure>,
    /// Each change of a machine's power state, in order of time.
    pub(crate) power: Vec<(f64, MachineId, PowerState)>,
    /// Each time that a machine went down, or came up (true).
    pub(crate) presence: Vec<(f64, MachineId, bool)>,
    /// When a policy changed each machine's sharing, and to what.
    pub(crate) switches: BTreeMap<MachineId, Vec<(f64, Sharing)>>,
    /// The same as `power`, for hosts.
    pub(crate) host_power: Vec<(f64, HostId, PowerState)>,
    /// Each change of where a VM is, in order of time.
    pub(crate) residences: Vec<(f64, MachineId, Residence)>,
    /// Each change of a physical machine's level, in order of time.
    pub(crate) levels: Vec<(f64, MachineId, usize)>,
    /// By task: when it reached each step of its use. Empty if no use varies.
    pub(crate) steps: Vec<Vec<(f64, u32)>>,
    /// In order of their beginnings.
    pub(crate) leases: Vec<Lease>,
    /// In order.
    pub(crate) seatings: Vec<Seating>,
    /// By task, number of its segment, and machine: the card of which it had a part.
    pub(crate) cards: BTreeMap<(TaskId, usize, MachineId), usize>,
    /// When data was asked for and when it was there, for each task that joined a queue only after that.
    pub(crate) inbound: Vec<(TaskId, [f64; 2])>,
    /// The price of all data that was sent.
    pub(crate) data_cost: f64,
    /// When a task last left its machines.
    pub(crate) last_end: Option<f64>,
}

impl History {
    /// The task's segments before its last, oldest first.
    pub(crate) fn earlier(&self, task: TaskId) -> &[EarlierSegment] {
        self.earlier.get(&task).map_or(&[], Vec::as_slice)
    }

    /// What the task's last segment begins with.
    #[inline(never)]
    pub(crate) fn progress(&self, task: TaskId) -> Progress {
        self.earlier(task).last().map(|earlier| earlier.after).unwrap_or_default()
    }

    pub(crate) fn change_progress(&mut self, task: TaskId, change: impl FnOnce(Progress) -> Progress) {
        if let Some(last) = self.earlier.get_mut(&task).and_then(|earlier| earlier.last_mut()) {
            last.after = change(last.after);
        }
    }
}
