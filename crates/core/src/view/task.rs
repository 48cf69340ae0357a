//! A task, as a policy sees it.

use std::borrow::Cow;

use crate::tasks::Stage;
use crate::{Ledger, MachineId, Placement, Resource, State, TaskId};

/// What is known of a task.
#[derive(Clone, Copy)]
pub struct TaskView<'a> {
    pub(super) ledger: &'a Ledger,
    pub(super) id: TaskId,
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

    /// When it first became ready, once it has.
    #[inline]
    pub fn ready(&self) -> Option<f64> {
        let ready = match self.stage() {
            Stage::Unsubmitted | Stage::AwaitingParents => false,
            Stage::Over(_) => self.placement().is_some(),
            _ => true,
        };
        ready.then(|| self.ledger.tasks.ready(self.id, self.submit()))
    }

    /// When it took its place on its machines, once it has.
    #[inline]
    pub fn start(&self) -> Option<f64> {
        let started = matches!(self.stage(), Stage::Staging | Stage::Running | Stage::Retrying | Stage::Over(_))
            && self.placement().is_some();
        started.then(|| self.ledger.tasks.placed(self.id))
    }

    /// How it ended, once it has.
    #[inline]
    pub fn state(&self) -> Option<State> {
        if let Stage::Over(state) = self.stage() { Some(state) } else { None }
    }

    /// Its expected run time at speed 1. It does not change once the task is ready.
    #[inline]
    pub fn estimate(&self) -> f64 {
        self.ledger.estimates.of(&self.ledger.workload, self.id)
    }

    /// Its expected run time, alone, on a machine.
    #[inline]
    pub fn estimate_on(&self, machine: MachineId) -> f64 {
        let Ledger { workload, cluster, run_times, .. } = self.ledger;
        match run_times.stated(workload, self.id, machine) {
            // It is as wrong, in proportion, as the estimate of the work.
            Some(seconds) if workload.work(self.id) > 0.0 => seconds * (self.estimate() / workload.work(self.id)),
            Some(seconds) => seconds,
            None => self.estimate() / cluster.spec(machine).speed,
        }
    }

    /// Its expected run time, alone, on the slowest machine of a placement.
    #[inline]
    pub fn estimate_across(&self, placement: &Placement) -> f64 {
        placement.machines().map(|machine| self.estimate_on(machine)).fold(0.0, f64::max)
    }

    /// While it holds its request: its start plus its expected run time there. That may be in the past.
    pub fn expected_end(&self) -> Option<f64> {
        let placement = self.placement().filter(|_| self.stage().holds_room())?;
        Some(self.start()? + self.estimate_across(&placement))
    }

    /// The MiB that it gets from `parent`, if that is one of its parents.
    pub fn data_from(&self, parent: TaskId) -> Option<f64> {
        let edges = self.ledger.workload.parents(self.id);
        edges.binary_search_by_key(&parent, |edge| edge.task).ok().map(|at| edges[at].data)
    }

    /// How long the data of its placed parents would take to reach a machine, if other tasks' data were not in the way.
    #[inline]
    pub fn transfer_time(&self, machine: MachineId) -> f64 {
        let ledger = self.ledger;
        let parents = if ledger.moves_data() { ledger.workload.parents(self.id) } else { &[] };
        let sources = parents.iter().filter_map(|edge| Some((ledger.tasks.placement(edge.task)?.first(), edge.data)));
        let (mut slowest, mut total) = (0.0f64, 0.0);
        for (from, size) in sources.filter(|&(from, _)| from != machine) {
            slowest = slowest.max(ledger.cluster.transfer_time(from, machine, size));
            total += size;
        }
        slowest.max(total / ledger.cluster.spec(machine).bandwidth)
    }

    /// Its true run time at speed 1, once it has finished.
    pub fn work(&self) -> Option<f64> {
        (self.state() == Some(State::Finished)).then(|| self.ledger.true_work(self.id))
    }

    /// What it asks for, over all its machines, as right-sizing has left it.
    #[inline]
    pub fn request(&self, resource: Resource) -> f64 {
        self.ledger.request(self.id).get(resource)
    }

    /// What it truly used, once it has finished.
    pub fn used(&self, resource: Resource) -> Option<f64> {
        (self.state() == Some(State::Finished)).then(|| self.ledger.true_use(self.id).get(resource))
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
        self.ledger.tasks.placement(self.id)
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
        self.ledger.tasks.stage(self.id)
    }
}
