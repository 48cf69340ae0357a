//! A task, as a policy sees it.

use std::borrow::Cow;

use crate::tasks::Stage;
use crate::{Ledger, MachineId, Origin, Placement, Resource, State, TaskId, Way};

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

    /// When it last took its place on its machines, once it has.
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
        if self.ledger.run_times.follows_speed(&self.ledger.workload, self.id) {
            return self.estimate() / self.ledger.cluster.pace(placement);
        }
        placement.machines().map(|machine| self.estimate_on(machine)).fold(0.0, f64::max)
    }

    /// How long it is expected to hold a placement from its next or present start: its run time there, less what it has
    /// done before, and with the cost of resuming.
    #[inline]
    pub fn stay_on(&self, placement: &Placement) -> f64 {
        let whole = self.estimate_across(placement);
        if !self.ledger.tasks.get(self.id).retried {
            return whole;
        }
        let left = if self.estimate() > 0.0 { (1.0 - self.work_kept() / self.estimate()).max(0.0) } else { 1.0 };
        self.ledger.restore_time(self.id) + whole * left
    }

    /// The work at speed 1 of its earlier segments that it need not do again.
    #[inline]
    fn work_kept(&self) -> f64 {
        let part = self.ledger.progress(self.id).part;
        if part > 0.0 { part * self.ledger.workload.work(self.id) } else { 0.0 }
    }

    /// The seconds since it last began to run, if it runs.
    #[inline]
    fn running_for(&self) -> Option<f64> {
        (self.stage() == Stage::Running).then(|| self.ledger.now - self.ledger.tasks.get(self.id).start)
    }

    /// What is left of its estimate, at speed 1, if it has not been slowed since it last started. Never below 0.
    #[inline]
    pub fn estimate_left(&self) -> f64 {
        let since_start = self.running_for().filter(|&seconds| seconds > 0.0).zip(self.placement());
        let part = since_start.map_or(0.0, |(seconds, placement)| seconds / self.estimate_across(&placement));
        (self.estimate() * (1.0 - part.min(1.0)) - self.work_kept()).max(0.0)
    }

    /// The seconds that it has run so far, until it is over. Those that it has to do again count too.
    #[inline]
    pub fn time_run(&self) -> f64 {
        self.ledger.progress(self.id).ran + self.running_for().unwrap_or(0.0)
    }

    /// How often it has been preempted or moved.
    #[inline]
    pub fn preemptions(&self) -> u32 {
        self.ledger.progress(self.id).preemptions
    }

    /// Whether it may be preempted now: the cluster and the task allow it, and the task has begun to run.
    #[inline]
    pub fn can_be_preempted(&self) -> bool {
        self.ledger.bar_to_preemption(self.id).is_none()
    }

    /// Where it waits, while it is suspended.
    #[inline]
    pub fn suspended_on(&self) -> Option<Cow<'a, Placement>> {
        self.ledger.suspended_on(self.id).map(Cow::Borrowed)
    }

    /// While it holds its request: its start plus its expected [stay](Self::stay_on) there. That may be in the past.
    pub fn expected_end(&self) -> Option<f64> {
        let placement = self.placement().filter(|_| self.stage().holds_room())?;
        Some(self.start()? + self.stay_on(&placement))
    }

    /// The MiB that it gets from `parent`, if that is one of its parents.
    pub fn data_from(&self, parent: TaskId) -> Option<f64> {
        let edges = self.ledger.workload.parents(self.id);
        edges.binary_search_by_key(&parent, |edge| edge.task).ok().map(|at| edges[at].data)
    }

    /// The MiB that it reads from a site's storage before it starts.
    pub fn input_size(&self) -> f64 {
        self.ledger.workload.input_size(self.id)
    }

    /// The site at which that lies.
    pub fn input_site(&self) -> Option<&'a str> {
        self.ledger.workload.input_sites().get(self.id)
    }

    /// The way to a machine and the size of its input, and of the data of each placed parent.
    #[inline]
    fn data_for(&self, machine: MachineId) -> impl Iterator<Item = (Way, f64)> + use<'a> {
        let ledger = self.ledger;
        let parents = if ledger.moves_data() { ledger.workload.parents(self.id) } else { &[] };
        crate::steps::count(parents.len());
        let input = (self.input_size() > 0.0).then(|| (ledger.input_origin(self.id), self.input_size()));
        let sent = parents
            .iter()
            .filter_map(move |edge| Some((Origin::Machine(ledger.sender(edge.task, machine)?), edge.data)));
        sent.chain(input).map(move |(from, size)| (ledger.cluster.way(from, machine), size))
    }

    /// How long its input and the data of its placed parents would take to reach a machine, if other tasks' data were not in the way.
    #[inline]
    pub fn transfer_time(&self, machine: MachineId) -> f64 {
        let (slowest, total) = self
            .data_for(machine)
            .fold((0.0f64, 0.0), |(slowest, total), (way, size)| (slowest.max(way.seconds(size)), total + size));
        slowest.max(total / self.ledger.cluster.spec(machine).bandwidth)
    }

    /// What it would cost to send them there.
    pub fn transfer_cost(&self, machine: MachineId) -> f64 {
        self.data_for(machine).fold(0.0, |sum, (way, size)| sum + way.cost(size))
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

    /// The most that it truly used, once it has finished.
    pub fn used(&self, resource: Resource) -> Option<f64> {
        (self.state() == Some(State::Finished)).then(|| self.ledger.true_use(self.id).get(resource))
    }

    /// The time by which it should end.
    #[inline]
    pub fn deadline(&self) -> Option<f64> {
        self.ledger.workload.deadline(self.id).map(|allowed| self.submit() + allowed)
    }

    /// The money that its job may cost.
    pub fn budget(&self) -> Option<f64> {
        self.ledger.workload.budget(self.id)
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
        self.ledger.tasks.placement(self.id).map(Cow::Borrowed)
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
