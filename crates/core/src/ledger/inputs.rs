//! The parents' data that tasks wait for. The ledger says what must move, and the engine says when it has.

use super::{DecisionError, Ledger};
use crate::records::Stage;
use crate::{Edge, MachineId, PowerState, State, TaskId};

/// How often in a row a task's machine may go down while its data is on the way. Data that takes much longer than a
/// machine lasts would otherwise be sent for ever.
const MAX_CUTS: u8 = 100;

/// Data to be moved for a task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transfer {
    /// The task that needs it.
    pub task: TaskId,
    /// Where a parent ran.
    pub from: MachineId,
    /// Where the task is to run.
    pub to: MachineId,
    /// MiB.
    pub size: f64,
    /// Tells it from transfers to a machine that was chosen for the task earlier.
    choice: u32,
}

/// Where a task's data is going.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Inputs {
    to: Option<MachineId>,
    choice: u32,
    under_way: u32,
    /// How often in a row its machine has gone down before the data was there.
    cuts: u8,
}

impl Ledger<'_> {
    /// Whether any data can take time to move in this run.
    #[inline]
    pub(crate) fn moves_data(&self) -> bool {
        !self.inputs.is_empty()
    }

    /// Sends the data of the task's finished parents to `machine`, unless it is going there already. Returns whether
    /// any is under way.
    #[inline]
    pub(super) fn fetch(&mut self, task: TaskId, machine: MachineId) -> bool {
        let Some(inputs) = self.inputs.get(task.index()) else { return false };
        if inputs.to != Some(machine) {
            self.forget_inputs(task);
            self.inputs[task.index()].to = Some(machine);
            for edge in self.workload.parents(task) {
                if self.records.get(edge.task).stage == Stage::Over(State::Finished) {
                    self.forward(edge.task, &Edge { task, ..*edge });
                }
            }
        }
        self.inputs[task.index()].under_way > 0
    }

    /// Sends a finished parent's data along `edge`, if it is known where the child will run.
    #[inline]
    pub(super) fn forward(&mut self, parent: TaskId, edge: &Edge) {
        if let Some(inputs) = self.inputs.get_mut(edge.task.index())
            && let (Some(to), Some(from)) =
                (inputs.to, self.records.placement(parent).map(|placement| placement.first()))
            && self.cluster.transfer_time(from, to, edge.data) > 0.0
        {
            inputs.under_way += 1;
            self.transfers.push(Transfer { task: edge.task, from, to, size: edge.data, choice: inputs.choice });
        }
    }

    /// A transfer that the engine has yet to begin.
    #[inline]
    pub fn next_transfer(&mut self) -> Option<Transfer> {
        self.transfers.pop()
    }

    /// The machines to which data is going that is no longer [wanted](Self::wants), and is to be stopped.
    #[inline]
    pub fn take_forsaken(&mut self) -> Vec<MachineId> {
        let mut machines = std::mem::take(&mut self.forsaken);
        machines.sort_unstable();
        machines.dedup();
        machines
    }

    /// Whether the task is still to run where the transfer goes.
    #[inline]
    pub fn wants(&self, transfer: &Transfer) -> bool {
        self.inputs[transfer.task.index()].choice == transfer.choice
    }

    /// The data has arrived. Returns whether that sets going a task that had already taken its place.
    pub fn delivered(&mut self, transfer: &Transfer) -> Result<bool, Box<DecisionError>> {
        if !self.wants(transfer) {
            return Ok(false);
        }
        let (task, inputs) = (transfer.task, &mut self.inputs[transfer.task.index()]);
        inputs.under_way -= 1;
        if inputs.under_way == 0 && self.records.get(task).stage == Stage::Inbound {
            self.machines.slot_mut(transfer.to).inbound -= 1;
            return self.start_or_queue(task, transfer.to).map(|()| false);
        }
        Ok(self.launch(task))
    }

    /// Sets going a task that holds its request, if its data is there and its machines are on. Returns whether it did.
    pub(super) fn launch(&mut self, task: TaskId) -> bool {
        let is_on = |machine| self.machines.slot(machine).power == PowerState::On;
        let can_run = self.records.get(task).stage == Stage::Staging
            && self.inputs.get(task.index()).is_none_or(|inputs| inputs.under_way == 0)
            && self.placement(task).is_some_and(|placement| placement.machines().all(is_on));
        if can_run {
            let record = self.records.get_mut(task);
            (record.stage, record.start) = (Stage::Running, self.now);
        }
        can_run
    }

    /// Gives up the data that the task has or is getting. Wherever it goes next, it fetches anew.
    pub(super) fn forget_inputs(&mut self, task: TaskId) {
        if let Some(inputs) = self.inputs.get_mut(task.index()) {
            self.forsaken.extend(inputs.to.filter(|_| inputs.under_way > 0));
            *inputs = Inputs { choice: inputs.choice.wrapping_add(1), cuts: inputs.cuts, ..Inputs::default() };
        }
    }

    /// The same for a task that has lost its place. Returns false if that has cut its data short too often.
    pub(super) fn cut_inputs(&mut self, task: TaskId) -> bool {
        let Some(inputs) = self.inputs.get_mut(task.index()) else { return true };
        inputs.cuts = if inputs.under_way > 0 { inputs.cuts + 1 } else { 0 };
        self.forget_inputs(task);
        self.inputs[task.index()].cuts < MAX_CUTS
    }
}
