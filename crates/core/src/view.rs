//! What a policy may know: only what a real cluster could tell it.

use std::borrow::Cow;

use crate::index::Rooms;
use crate::records::Stage;
use crate::{Amounts, Cluster, Demand, Ledger, MachineId, Placement, Resource, Sharing, State, TaskId};

/// Which machine to take when several have room. Ties go to the first in the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Prefer {
    /// The fastest.
    Fastest,
    /// The first in the file.
    First,
    /// The one with the fewest free cores, then the least free memory.
    Tightest,
}

/// The state of the run, read-only.
#[derive(Clone, Copy)]
pub struct View<'a> {
    ledger: &'a Ledger<'a>,
}

impl<'a> View<'a> {
    #[inline]
    pub(crate) fn new(ledger: &'a Ledger<'a>) -> Self {
        Self { ledger }
    }

    /// The time in seconds. The run's clock starts within a second of the first submit.
    #[inline]
    pub fn now(&self) -> f64 {
        self.ledger.now
    }

    /// A task that an event has named.
    #[inline]
    pub fn task(&self, id: TaskId) -> TaskView<'a> {
        TaskView { ledger: self.ledger, id }
    }

    /// A machine.
    #[inline]
    pub fn machine(&self, id: MachineId) -> MachineView<'a> {
        MachineView { ledger: self.ledger, id }
    }

    /// All machines, in file order.
    pub fn machines(&self) -> impl ExactSizeIterator<Item = MachineView<'a>> + Clone + use<'a> {
        let ledger = self.ledger;
        ledger.cluster.ids().map(move |id| MachineView { ledger, id })
    }

    /// Where the task's request is free right now, found through an index.
    ///
    /// A task that may span machines gets one machine if one has room for all of it.
    #[inline]
    pub fn place(&self, task: TaskId, prefer: Prefer) -> Option<Placement> {
        let (machines, demand) = (&self.ledger.machines, self.ledger.demand(task));
        let anywhere = Internals::of(self).rooms(prefer).place(demand)?;
        if prefer != Prefer::Tightest || anywhere.single().is_none() {
            return Some(anywhere);
        }
        machines.tightest().fitting(demand.total).next().map(|(machine, _)| machine.into())
    }
}

/// What is known of a task.
#[derive(Clone, Copy)]
pub struct TaskView<'a> {
    ledger: &'a Ledger<'a>,
    id: TaskId,
}

impl<'a> TaskView<'a> {
    /// Its id.
    #[inline]
    pub fn id(&self) -> TaskId {
        self.id
    }

    /// Its `id` in the workload.
    pub fn name(&self) -> &'a str {
        self.ledger.workload.name(self.id)
    }

    /// The job that it belongs to.
    pub fn job(&self) -> Option<&'a str> {
        self.ledger.workload.jobs().get(self.id)
    }

    /// Its kind. Tasks of one kind are alike.
    pub fn kind(&self) -> Option<&'a str> {
        self.ledger.workload.kinds().get(self.id)
    }

    /// Who submitted it.
    pub fn user(&self) -> Option<&'a str> {
        self.ledger.workload.users().get(self.id)
    }

    /// When it is submitted.
    #[inline]
    pub fn submit(&self) -> f64 {
        self.ledger.timeline.submit(self.ledger.workload.submit(self.id))
    }

    /// When it became ready, once it has.
    #[inline]
    pub fn ready(&self) -> Option<f64> {
        let ready = match self.stage() {
            Stage::Unsubmitted | Stage::AwaitingParents => false,
            Stage::Over(_) => self.placement().is_some(),
            _ => true,
        };
        ready.then(|| self.ledger.records.ready(self.id, self.submit()))
    }

    /// When it started, once it has.
    #[inline]
    pub fn start(&self) -> Option<f64> {
        let started = matches!(self.stage(), Stage::Running | Stage::Over(_)) && self.placement().is_some();
        started.then(|| self.ledger.records.get(self.id).start)
    }

    /// How it ended, once it has.
    #[inline]
    pub fn state(&self) -> Option<State> {
        if let Stage::Over(state) = self.stage() { Some(state) } else { None }
    }

    /// Its expected run time at speed 1. It does not change once the task is ready.
    #[inline]
    pub fn estimate(&self) -> f64 {
        self.ledger.estimates.of(self.ledger.workload, self.id)
    }

    /// Its expected run time, alone, on a machine.
    #[inline]
    pub fn estimate_on(&self, machine: MachineId) -> f64 {
        self.estimate() / self.ledger.cluster.spec(machine).speed
    }

    /// Its true run time at speed 1, once it has finished.
    pub fn work(&self) -> Option<f64> {
        (self.state() == Some(State::Finished)).then(|| self.ledger.workload.work(self.id))
    }

    /// What it asks for, over all its machines.
    #[inline]
    pub fn request(&self, resource: Resource) -> f64 {
        self.ledger.workload.shape(self.id).request.get(resource)
    }

    /// The time by which it should end.
    #[inline]
    pub fn deadline(&self) -> Option<f64> {
        self.ledger.workload.deadline(self.id).map(|allowed| self.submit() + allowed)
    }

    /// Higher goes first; 0 by default.
    #[inline]
    pub fn priority(&self) -> f64 {
        self.ledger.workload.priority(self.id)
    }

    /// The machine that its `machine` column names.
    #[inline]
    pub fn pinned(&self) -> Option<MachineId> {
        self.ledger.pin(self.id)
    }

    /// Where it is queued, runs or ran.
    #[inline]
    pub fn placement(&self) -> Option<Cow<'a, Placement>> {
        self.ledger.records.placement(self.id)
    }

    /// The tasks that it waits for, in file order.
    pub fn parents(&self) -> impl ExactSizeIterator<Item = TaskId> + use<'a> {
        self.ledger.workload.parents(self.id).iter().map(|edge| edge.task)
    }

    /// The tasks that wait for it, in file order.
    pub fn children(&self) -> impl ExactSizeIterator<Item = TaskId> + use<'a> {
        self.ledger.workload.children(self.id).iter().map(|edge| edge.task)
    }

    #[inline]
    fn stage(&self) -> Stage {
        self.ledger.records.get(self.id).stage
    }
}

/// What is known of a machine.
#[derive(Clone, Copy)]
pub struct MachineView<'a> {
    ledger: &'a Ledger<'a>,
    id: MachineId,
}

impl<'a> MachineView<'a> {
    /// Its id.
    #[inline]
    pub fn id(&self) -> MachineId {
        self.id
    }

    /// Its name in the cluster.
    pub fn name(&self) -> &'a str {
        self.ledger.cluster.name(self.id)
    }

    /// The work that it does per second.
    #[inline]
    pub fn speed(&self) -> f64 {
        self.ledger.cluster.spec(self.id).speed
    }

    /// How it is shared now.
    #[inline]
    pub fn sharing(&self) -> Sharing {
        self.ledger.sharing(self.id)
    }

    /// Whether a policy may set its sharing while it is idle.
    pub fn is_switchable(&self) -> bool {
        self.ledger.cluster.spec(self.id).switchable
    }

    /// How much it has; infinite if there is no limit.
    pub fn capacity(&self, resource: Resource) -> f64 {
        self.ledger.cluster.spec(self.id).capacity.get(resource)
    }

    /// How much no running task has asked for; infinite if there is no limit.
    pub fn free(&self, resource: Resource) -> f64 {
        let limited = self.capacity(resource).is_finite();
        if limited { self.ledger.machines.room(self.id).get(resource) } else { f64::INFINITY }
    }

    /// How many tasks run on it.
    #[inline]
    pub fn running(&self) -> usize {
        self.ledger.machines.slot(self.id).running as usize
    }

    /// How many tasks wait in its queue.
    #[inline]
    pub fn queued(&self) -> usize {
        self.ledger.machines.slot(self.id).queued as usize
    }

    /// Whether it could run the whole task if it had no other, and so may be given it by `Decision::Enqueue`.
    #[inline]
    pub fn can_hold(&self, task: TaskId) -> bool {
        let demand = self.ledger.demand(task);
        demand.may_be_whole() && self.ledger.machines.bookable(self.id).covers(&demand.total)
    }

    /// Whether the whole of the task's request is free on it now.
    #[inline]
    pub fn has_room(&self, task: TaskId) -> bool {
        let demand = self.ledger.demand(task);
        demand.may_be_whole() && self.ledger.machines.room(self.id).covers(&demand.total)
    }
}

/// The view in exact integers, with its indexes, for the built-in policies. It shows no more than [`View`] does, and
/// is no part of the promised API.
#[derive(Clone, Copy)]
pub struct Internals<'a> {
    ledger: &'a Ledger<'a>,
}

impl<'a> Internals<'a> {
    /// The internals of `view`.
    #[inline]
    pub fn of(view: &View<'a>) -> Self {
        Self { ledger: view.ledger }
    }

    /// The machines' descriptions.
    #[inline]
    pub fn cluster(&self) -> &'a Cluster {
        self.ledger.cluster
    }

    /// What the task needs.
    #[inline]
    pub fn demand(&self, task: TaskId) -> &'a Demand {
        self.ledger.demand(task)
    }

    /// The resources that can run short in this run.
    pub fn tracked(&self) -> &'a [Resource] {
        &self.ledger.machines.tracked
    }

    /// What the machine offers when it has no task.
    #[inline]
    pub fn bookable(&self, machine: MachineId) -> &'a Amounts {
        self.ledger.machines.bookable(machine)
    }

    /// The room on the machines now: fastest first if that is preferred, and otherwise in file order.
    #[inline]
    pub fn rooms(&self, prefer: Prefer) -> &'a Rooms {
        if prefer == Prefer::Fastest { self.ledger.machines.fastest() } else { self.ledger.machines.first() }
    }

    /// The room on the machines before any task, in file order.
    #[inline]
    pub fn empty(&self) -> &'a Rooms {
        self.ledger.machines.empty()
    }
}
