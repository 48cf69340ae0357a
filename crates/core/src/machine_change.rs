//! Machines that join, leave and fail at stated times.

use crate::MachineId;

/// What happens to a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// It joins or returns. A machine whose first change is this is absent until then.
    Up,
    /// It takes no more tasks, and finishes those that run.
    Leave,
    /// It stops at once, and the tasks that run on it are lost.
    Fail,
}

/// A change to a machine at a time on the workload's clock.
#[derive(Clone, Copy, Debug, PartialEq)]
#[expect(missing_docs, reason = "the names say it")]
pub struct MachineChange {
    pub time: f64,
    pub machine: MachineId,
    pub change: Change,
}
