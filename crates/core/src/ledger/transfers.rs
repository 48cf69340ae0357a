//! The input and the parents' data that tasks wait for. The ledger says what must move, and the driver says when it has.

use super::{Effect, Ledger};
use crate::tasks::Stage;
use crate::{Cluster, Edge, Event, MachineId, Origin, PowerState, Preemption, State, TaskId, Workload};

/// How often in a row a task's machine may go down while its data is on the way. Data that takes much longer than a
/// machine lasts would otherwise be sent for ever.
const MAX_CUTS: u8 = 100;

/// Data to be moved for a task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Transfer {
    /// The task that needs it.
    pub task: TaskId,
    /// Where a parent ran, or where the task's input lies.
    pub from: Origin,
    /// Where the task is to run.
    pub to: MachineId,
    /// MiB.
    pub size: f64,
    /// Tells it from transfers to a machine that was chosen for the task earlier.
    choice: u32,
}

/// Where a task's data is going.
#[derive(Clone, Copy, Debug, Default)]
struct Inputs {
    to: Option<MachineId>,
    /// When that was chosen.
    since: f64,
    /// The lease of that machine, if it is rented. What was sent to an earlier one is gone.
    lease: Option<usize>,
    choice: u32,
    under_way: u32,
    /// How often in a row its machine has gone down before the data was there.
    cuts: u8,
}

#[derive(Clone, Debug)]
pub(super) struct Dependencies {
    /// By task: how many parents have not finished. Empty if there are no dependencies.
    pub(super) unmet: Vec<u32>,
    /// By task. Empty if no data can take time to move.
    inputs: Vec<Inputs>,
}

impl Dependencies {
    pub(super) fn new(workload: &Workload, cluster: &Cluster) -> Self {
        let tasks = workload.ids().take_while(|_| workload.edge_count() > 0);
        let moving = if cluster.has_network() && workload.needs_data() { workload.count() } else { 0 };
        let unmet = tasks.map(|task| workload.parents(task).len() as u32).collect();
        Self { unmet, inputs: vec![Inputs::default(); moving] }
    }
}

impl Ledger {
    /// Whether any data can take time to move in this run.
    #[inline]
    pub(crate) fn moves_data(&self) -> bool {
        !self.dependencies.inputs.is_empty()
    }

    /// Sends the data of the task's finished parents to `machine`, unless it is going there already. Returns whether
    /// any is under way.
    #[inline]
    pub(super) fn fetch(&mut self, task: TaskId, machine: MachineId) -> bool {
        let Some(inputs) = self.dependencies.inputs.get(task.index()) else { return false };
        let wanted = (Some(machine), self.lease_number(machine));
        if (inputs.to, inputs.lease) != wanted {
            self.forget_inputs(task);
            let inputs = &mut self.dependencies.inputs[task.index()];
            ((inputs.to, inputs.lease), inputs.since) = (wanted, self.now);
            self.transfer(task, self.input_origin(task), machine, self.workload.input_size(task));
            for at in 0..self.workload.parents(task).len() {
                let edge = self.workload.parents(task)[at];
                if self.tasks.stage(edge.task) == Stage::Over(State::Finished) {
                    self.forward(edge.task, &Edge { task, ..edge });
                }
            }
        }
        self.dependencies.inputs[task.index()].under_way > 0
    }

    /// Sends a finished parent's data along `edge`, if it is known where the child will run.
    #[inline]
    pub(super) fn forward(&mut self, parent: TaskId, edge: &Edge) {
        if let Some(&Inputs { to: Some(to), lease, .. }) = self.dependencies.inputs.get(edge.task.index())
            && lease == self.lease_number(to)
            && let Some(from) = self.sender(parent, to)
        {
            self.transfer(edge.task, Origin::Machine(from), to, edge.data);
        }
    }

    /// The machine from which a placed parent's data has to come, unless that is on `to` already.
    #[inline]
    pub(crate) fn sender(&self, parent: TaskId, to: MachineId) -> Option<MachineId> {
        let from = self.tasks.placement(parent)?.first();
        let is_same_lease = || {
            self.rented_type(to).is_none()
                || self.lease(to).is_some_and(|lease| lease.from <= self.tasks.placed(parent))
        };
        (from != to || !is_same_lease()).then_some(from)
    }

    /// Where the task's input lies.
    pub(crate) fn input_origin(&self, task: TaskId) -> Origin {
        Origin::Site(self.workload.input_sites().get(task).and_then(|name| self.cluster.sites().find(name)))
    }

    fn transfer(&mut self, task: TaskId, from: Origin, to: MachineId, size: f64) {
        let (way, inputs) = (self.cluster.way(from, to), &mut self.dependencies.inputs[task.index()]);
        self.history.data_cost += way.cost(size);
        if way.seconds(size) > 0.0 {
            inputs.under_way += 1;
            self.effects.push_back(Effect::Transfer(Transfer { task, from, to, size, choice: inputs.choice }));
        }
    }

    /// Whether the task is still to run where the transfer goes.
    #[inline]
    pub fn wants(&self, transfer: &Transfer) -> bool {
        self.dependencies.inputs[transfer.task.index()].choice == transfer.choice
    }

    pub(super) fn deliver(&mut self, transfer: &Transfer) {
        if !self.wants(transfer) {
            return;
        }
        let (task, inputs) = (transfer.task, &mut self.dependencies.inputs[transfer.task.index()]);
        inputs.under_way -= 1;
        if inputs.under_way == 0 && self.tasks.stage(task) == Stage::Inbound {
            self.history.inbound.push((task, [inputs.since, self.now]));
            self.machines.state_mut(transfer.to).inbound -= 1;
            return self.start_or_queue(task, transfer.to);
        }
        self.launch(task);
    }

    /// Sets going a task that holds its request, if its data and its checkpoint are there and its machines are on.
    pub(super) fn launch(&mut self, task: TaskId) {
        let is_on = |machine| self.machines.state(machine).power == PowerState::On;
        let can_run = self.tasks.stage(task) == Stage::Staging
            // A driver may take a time a few units in the last place earlier for the same instant.
            && self.tasks.placed(task) + self.restore_time(task) <= self.now * (1.0 + 128.0 * f64::EPSILON)
            && self.dependencies.inputs.get(task.index()).is_none_or(|inputs| inputs.under_way == 0)
            && self.placement(task).is_some_and(|placement| placement.machines().all(is_on));
        if can_run {
            let state = self.tasks.get_mut(task);
            (state.stage, state.start) = (Stage::Running, self.now);
            self.effects.push_back(Effect::Run(task));
            self.events
                .extend((self.rules.interruptions.preemption != Preemption::None).then_some(Event::Running(task)));
        }
    }

    /// Gives up the data that the task has or is getting. Wherever it goes next, it fetches anew.
    pub(super) fn forget_inputs(&mut self, task: TaskId) {
        if let Some(inputs) = self.dependencies.inputs.get_mut(task.index()) {
            self.effects.extend(inputs.to.filter(|_| inputs.under_way > 0).map(Effect::CancelTransfers));
            *inputs = Inputs { choice: inputs.choice.wrapping_add(1), cuts: inputs.cuts, ..Inputs::default() };
        }
    }

    /// Gives up the data of a task that has lost its place. Returns false if that has cut its data short too often.
    pub(super) fn cut_inputs(&mut self, task: TaskId) -> bool {
        let Some(inputs) = self.dependencies.inputs.get_mut(task.index()) else { return true };
        inputs.cuts = if inputs.under_way > 0 { inputs.cuts + 1 } else { 0 };
        self.forget_inputs(task);
        self.dependencies.inputs[task.index()].cuts < MAX_CUTS
    }
}
