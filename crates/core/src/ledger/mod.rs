//! The one record of who runs where. Engines report what happened to it, and it checks every decision.

mod decisions;
mod estimates;
mod inputs;
mod machines;
mod queue;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::sync::Arc;

pub use decisions::DecisionError;
pub use estimates::{Estimates, MissingEstimates};

pub use inputs::Transfer;

use crate::records::{Records, Stage};
use crate::{
    Amounts, Cluster, Demand, Event, MachineId, Outcome, Placement, Reason, Resource, RunTimes, Sharing, State, TaskId,
    Timeline, View, Workload,
};
use inputs::Inputs;
use machines::Machines;

/// The state of a run.
///
/// For each instant an engine calls, in this order: [`advance`](Self::advance), [`end`](Self::end) for each task that
/// ended, [`start_queued`](Self::start_queued), [`delivered`](Self::delivered) for each transfer that ended,
/// [`submit`](Self::submit) for each arrival,
/// [`announce_ready`](Self::announce_ready), and then [`apply`](Self::apply) for each decision. Time never goes back.
#[derive(Debug)]
pub struct Ledger<'a> {
    pub(crate) workload: &'a Workload,
    pub(crate) cluster: &'a Cluster,
    input: (&'a Arc<Workload>, &'a Arc<Cluster>),
    pub(crate) timeline: Timeline,
    pub(crate) run_times: RunTimes,
    pub(crate) now: f64,
    pub(crate) records: Records,
    pub(crate) machines: Machines<'a>,
    pub(crate) estimates: Estimates,
    /// By shape: its demand, and why it can never run, if so.
    demands: Vec<(Demand, Option<Box<Reason>>)>,
    /// By label: the machine that tasks are pinned to.
    pins: OnceCell<Vec<Option<MachineId>>>,
    /// By task: parents that have not finished. Empty if there are no dependencies.
    unmet: Vec<u32>,
    /// By task. Empty if no data can take time to move.
    inputs: Vec<Inputs>,
    transfers: Vec<Transfer>,
    newly_ready: Vec<TaskId>,
    /// Machines with a queue on which a task has just ended.
    freed: Vec<MachineId>,
    events: Vec<Event>,
    /// How many of `events` have been taken.
    taken: usize,
    open: usize,
}

impl<'a> Ledger<'a> {
    /// A run in which nothing has been submitted yet.
    pub fn new(
        workload: &'a Arc<Workload>,
        cluster: &'a Arc<Cluster>,
        timeline: Timeline,
        estimates: Estimates,
    ) -> Self {
        let limited = Amounts::RESOURCES.map(|resource| resource == Resource::Cores || cluster.limits(resource));
        let demands: Vec<Demand> = workload.shapes().iter().map(|shape| Demand::new(shape, limited)).collect();
        let asked = |&resource: &Resource| resource == Resource::Cores || demands.iter().any(|d| d.total[resource] > 0);
        let machines = Machines::new(cluster, Amounts::RESOURCES.into_iter().filter(asked).collect());
        let dependencies = workload.edge_count() > 0;
        let parents = workload.ids().map(|task| workload.parents(task).len() as u32);
        Self {
            workload,
            cluster,
            input: (workload, cluster),
            timeline,
            run_times: RunTimes::new(workload, cluster),
            now: timeline.start(),
            records: Records::new(workload.count(), dependencies),
            estimates,
            demands: demands.into_iter().map(|demand| (demand, machines.misfit(&demand).map(Box::new))).collect(),
            machines,
            pins: OnceCell::new(),
            unmet: if dependencies { parents.collect() } else { Vec::new() },
            inputs: vec![
                Inputs::default();
                if cluster.has_network() && workload.has_data() { workload.count() } else { 0 }
            ],
            transfers: Vec::new(),
            newly_ready: Vec::new(),
            freed: Vec::new(),
            events: Vec::new(),
            taken: 0,
            open: workload.count(),
        }
    }

    /// What a policy may see.
    #[inline]
    pub fn view(&self) -> View<'_> {
        View::new(self)
    }

    /// Moves the clock on.
    #[inline]
    pub fn advance(&mut self, now: f64) {
        self.now = now;
    }

    /// The oldest event that has not been taken yet.
    #[inline]
    pub fn next_event(&mut self) -> Option<Event> {
        let Some(&event) = self.events.get(self.taken) else {
            self.events.clear();
            self.taken = 0;
            return None;
        };
        self.taken += 1;
        Some(event)
    }

    /// Whether an event is waiting to be taken.
    #[inline]
    pub fn has_events(&self) -> bool {
        self.taken < self.events.len()
    }

    /// How many tasks are not over yet.
    #[inline]
    pub fn open(&self) -> usize {
        self.open
    }

    /// The tasks that are ready and have not been placed. It looks at every task.
    pub fn unplaced(&self) -> impl Iterator<Item = TaskId> + '_ {
        self.workload.ids().filter(|&task| self.records.get(task).stage == Stage::Ready)
    }

    /// Whether the task is on its machines now.
    #[inline]
    pub fn is_running(&self, task: TaskId) -> bool {
        self.records.get(task).stage == Stage::Running
    }

    /// Whether the task was started on a machine that is time-shared.
    #[inline]
    pub fn is_time_shared(&self, task: TaskId) -> bool {
        self.records.get(task).time_shared
    }

    /// Where the task was sent.
    #[inline]
    pub fn placement(&self, task: TaskId) -> Option<Cow<'_, Placement>> {
        self.records.placement(task)
    }

    /// The task's machine, if it was sent to just one.
    #[inline]
    pub fn machine(&self, task: TaskId) -> Option<MachineId> {
        self.records.machine(task)
    }

    /// The seconds that the task truly takes alone on a machine.
    #[inline]
    pub fn alone(&self, task: TaskId, machine: MachineId) -> f64 {
        self.run_times.on(self.workload, self.cluster, task, machine)
    }

    /// How the machine is shared now.
    #[inline]
    pub fn sharing(&self, machine: MachineId) -> Sharing {
        self.machines.slot(machine).sharing
    }

    /// What the task needs from the cluster.
    #[inline]
    pub fn demand(&self, task: TaskId) -> &Demand {
        &self.demands[self.workload.shape_index(task)].0
    }

    #[inline]
    pub(crate) fn pin(&self, task: TaskId) -> Option<MachineId> {
        let labels = self.workload.pins();
        let pins = self.pins.get_or_init(|| labels.symbols().iter().map(|name| self.cluster.find(name)).collect());
        pins[labels.symbol(task)?]
    }

    /// The task has arrived.
    #[inline]
    pub fn submit(&mut self, task: TaskId) {
        if !self.unmet.is_empty() && self.records.get(task).stage != Stage::Unsubmitted {
            return; // It went down with an ancestor.
        }
        if let Some(reason) = &self.demands[self.workload.shape_index(task)].1 {
            return self.give_up(task, Reason::clone(reason));
        }
        self.records.get_mut(task).stage = Stage::AwaitingParents;
        self.estimates.guess(self.workload, task);
        self.events.push(Event::Submitted(task));
        if self.unmet.get(task.index()).is_none_or(|&unmet| unmet == 0) {
            self.newly_ready.push(task);
        }
    }

    /// The running task has finished or, with a reason, failed.
    #[inline]
    pub fn end(&mut self, task: TaskId, failure: Option<Reason>) {
        let demand = &self.demands[self.workload.shape_index(task)].0;
        let mut vacate = |machine, share| {
            self.machines.give_back(machine, share);
            if self.machines.slot(machine).queued > 0 {
                self.freed.push(machine);
            }
        };
        if let Some(machine) = self.records.machine(task) {
            vacate(machine, demand.total);
        } else if let Some(placement) = self.records.placement(task) {
            demand.shares(&placement).for_each(|(machine, share)| vacate(machine, share));
        }
        self.records.get_mut(task).finish = self.now;
        self.events.push(Event::Ended(task));
        if let Some(reason) = failure {
            return self.give_up(task, reason);
        }
        self.records.get_mut(task).stage = Stage::Over(State::Finished);
        self.open -= 1;
        self.estimates.learn(self.workload, task);
        for edge in self.workload.children(task) {
            let child = edge.task;
            self.forward(task, edge);
            self.unmet[child.index()] -= 1;
            self.records.released[child.index()] = self.now;
            if self.unmet[child.index()] == 0 && self.records.get(child).stage == Stage::AwaitingParents {
                self.newly_ready.push(child);
            }
        }
    }

    /// Starts the queued tasks that the ends of this instant have made room for.
    #[inline]
    pub fn start_queued(&mut self) -> Result<(), Box<DecisionError>> {
        for at in 0..self.freed.len() {
            let machine = self.freed[at];
            while let Some(task) = self.dequeue(machine) {
                self.start_whole(task, machine, self.demand(task).total)?;
            }
        }
        self.freed.clear();
        Ok(())
    }

    fn dequeue(&mut self, machine: MachineId) -> Option<TaskId> {
        if self.machines.slot(machine).queued == 0 {
            return None;
        }
        let room = self.machines.admits(machine);
        let slot = self.machines.slot_mut(machine);
        let task = slot.queue.as_mut()?.pop_fitting(&room, |task| &self.demands[self.workload.shape_index(task)].0)?;
        slot.queued -= 1;
        Some(task)
    }

    /// Tells the policy, in file order, which tasks the ends and arrivals of this instant have made ready.
    #[inline]
    pub fn announce_ready(&mut self) {
        self.newly_ready.sort_unstable();
        for &task in &self.newly_ready {
            self.records.get_mut(task).stage = Stage::Ready;
            self.estimates.guess(self.workload, task);
            self.events.push(Event::Ready(task));
        }
        self.newly_ready.clear();
    }

    /// Tells the policy that a time it asked for has come.
    pub fn wake(&mut self) {
        self.events.push(Event::Woken);
    }

    /// Ends the task for `reason`, and with it all its descendants.
    fn give_up(&mut self, task: TaskId, reason: Reason) {
        let inherited = match reason.state() {
            State::Failed => Reason::AncestorFailed(task),
            _ => Reason::AncestorRejected(task),
        };
        self.close(task, reason);
        let mut stack = vec![task];
        while let Some(parent) = stack.pop() {
            for edge in self.workload.children(parent) {
                match self.records.get(edge.task).stage {
                    Stage::Over(_) => continue,
                    Stage::AwaitingParents => self.events.push(Event::Dropped(edge.task)),
                    _ => {}
                }
                self.close(edge.task, inherited.clone());
                stack.push(edge.task);
            }
        }
    }

    fn close(&mut self, task: TaskId, reason: Reason) {
        self.records.get_mut(task).stage = Stage::Over(reason.state());
        self.records.reasons.insert(task, reason);
        self.open -= 1;
    }

    /// The result. Every task must be over.
    pub fn into_outcome(self) -> Outcome {
        assert_eq!(self.open, 0, "a run with open tasks has no outcome");
        Outcome {
            workload: Arc::clone(self.input.0),
            cluster: Arc::clone(self.input.1),
            timeline: self.timeline,
            assumed_estimates: self.estimates.assumed(self.workload),
            records: self.records,
            run_times: self.run_times,
        }
    }
}
