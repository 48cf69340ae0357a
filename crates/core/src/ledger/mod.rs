//! The one record of who runs where. Engines report what happened to it, and it checks every decision.

mod decisions;
mod estimates;
mod inputs;
mod lifecycle;
mod machines;
mod monitor;
mod open;
mod outages;
mod power;
mod queue;
mod real;
mod sizing;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

pub use decisions::DecisionError;
pub use estimates::{Estimates, MissingEstimates};
pub use inputs::Transfer;
pub use open::OpenLedger;
pub use power::PowerChange;

use crate::records::{Records, Stage};
use crate::{
    Amounts, Cluster, Demand, Event, MachineId, Outcome, Placement, Reason, Resource, RunTimes, Sharing, TaskId,
    Timeline, View, Workload,
};
use inputs::Inputs;
use machines::{Machines, misfit};
use monitor::Monitor;
use outages::Outages;
use real::Measurement;
use sizing::Sizer;

/// What the ledger does beyond placing tasks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    /// If machines can go down: how often a task that loses its machine is tried again. At most 100.
    pub retries: Option<u8>,
    /// Whether policies see loads only as of the last [`Ledger::report`].
    pub stale_loads: bool,
    /// Whether the engine is told of machines that become idle, to turn them off.
    pub watch_idle: bool,
    /// Whether the engine can turn machines off and boot them.
    pub switches_power: bool,
    /// Whether requests are lowered to what finished tasks used.
    pub right_size: bool,
}

/// The state of a run.
///
/// For each instant an engine calls, in this order: [`advance`](Self::advance), [`end`](Self::end) for each task that
/// ended, [`start_queued`](Self::start_queued), [`delivered`](Self::delivered) for each transfer that ended,
/// [`booted`](Self::booted), [`take_down`](Self::take_down) and the like for machines, [`submit`](Self::submit) for each
/// arrival, [`announce_ready`](Self::announce_ready), and then [`apply`](Self::apply) for each decision. Time never goes back.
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
    /// By number of request: its demand, and why it can never run, if so.
    demands: Vec<(Demand, Option<Box<Reason>>)>,
    /// By label: the machine that tasks are pinned to.
    pins: OnceCell<Vec<Option<MachineId>>>,
    /// By task: parents that have not finished. Empty if there are no dependencies.
    unmet: Vec<u32>,
    /// By task. Empty if no data can take time to move.
    inputs: Vec<Inputs>,
    transfers: Vec<Transfer>,
    /// The machines to which data is going that is no longer wanted.
    forsaken: Vec<MachineId>,
    pub(crate) rules: Rules,
    /// Kept from when a policy first asks for a load.
    monitor: OnceCell<Monitor>,
    outages: Option<Outages>,
    sizer: Option<Sizer>,
    /// Only in a real run: what tasks were measured to take, and the load of others on each machine.
    measured: BTreeMap<TaskId, Measurement>,
    foreign: BTreeMap<MachineId, Amounts>,
    /// The tasks that wait for each booting machine.
    booting: BTreeMap<MachineId, Vec<TaskId>>,
    power_changes: Vec<PowerChange>,
    newly_ready: Vec<TaskId>,
    /// Whether any of `newly_ready` has had a place before.
    retrying: bool,
    /// Whether an endless task has reached the end of the replay.
    is_over: bool,
    /// Machines with a queue on which a task has just ended.
    freed: Vec<MachineId>,
    events: Vec<Event>,
    /// How many of `events` have been taken.
    taken: usize,
    open: usize,
    /// How many tasks have been announced and are not over.
    pub(crate) known: usize,
}

/// The resources that requests count in.
pub(crate) fn limited(cluster: &Cluster) -> [bool; 4] {
    Amounts::RESOURCES.map(|resource| resource == Resource::Cores || cluster.limits(resource))
}

impl<'a> Ledger<'a> {
    /// A run in which nothing has been submitted yet.
    pub fn new(
        workload: &'a Arc<Workload>,
        cluster: &'a Arc<Cluster>,
        timeline: Timeline,
        estimates: Estimates,
    ) -> Self {
        Self::tracking(workload, cluster, timeline, estimates, [true, false, false, false])
    }

    /// The indexes cover the resources that are `wanted`, and those that the workload asks for.
    fn tracking(
        workload: &'a Arc<Workload>,
        cluster: &'a Arc<Cluster>,
        timeline: Timeline,
        estimates: Estimates,
        wanted: [bool; 4],
    ) -> Self {
        let limited = limited(cluster);
        let mut demands: Vec<Demand> = workload.shapes().iter().map(|shape| Demand::new(shape, limited)).collect();
        let asked = |&resource: &Resource| wanted[resource as usize] || demands.iter().any(|d| d.total[resource] > 0);
        let machines = Machines::new(cluster, Amounts::RESOURCES.into_iter().filter(asked).collect());
        if cluster.has_marks() {
            let scope = |constraint| machines.scopes.intern(cluster, |machine| cluster.admits(constraint, machine));
            let scopes: Vec<_> = workload.constraints().iter().map(scope).collect();
            demands
                .iter_mut()
                .enumerate()
                .for_each(|(at, demand)| demand.scope = scopes[workload.constraint_index(at)]);
        }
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
            demands: demands
                .into_iter()
                .map(|demand| (demand, misfit(machines.empty(), &demand).map(Box::new)))
                .collect(),
            machines,
            pins: OnceCell::new(),
            unmet: if dependencies { parents.collect() } else { Vec::new() },
            inputs: vec![
                Inputs::default();
                if cluster.has_network() && workload.has_data() { workload.count() } else { 0 }
            ],
            transfers: Vec::new(),
            forsaken: Vec::new(),
            newly_ready: Vec::new(),
            freed: Vec::new(),
            events: Vec::new(),
            taken: 0,
            open: workload.count(),
            known: 0,
            rules: Rules::default(),
            monitor: OnceCell::new(),
            outages: None,
            sizer: None,
            measured: BTreeMap::new(),
            foreign: BTreeMap::new(),
            booting: BTreeMap::new(),
            power_changes: Vec::new(),
            retrying: false,
            is_over: false,
        }
    }

    /// Sets the rules, before anything is submitted.
    #[must_use]
    pub fn with_rules(mut self, rules: Rules) -> Self {
        self.rules = rules;
        self.outages = rules.retries.map(|_| Outages::new(&self));
        if rules.stale_loads {
            self.monitor();
        }
        if rules.right_size {
            self.sizer = Some(Sizer::new(limited(self.cluster), self.workload));
            self.records.size_of = self.workload.ids().map(|task| self.workload.shape_index(task) as u32).collect();
        }
        if rules.watch_idle {
            self.power_changes.extend(self.cluster.ids().map(PowerChange::Idle));
        }
        self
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
        &self.demands[self.records.size(self.workload, task)].0
    }

    /// Why the task can never run, if so.
    #[inline]
    pub(crate) fn misfit(&self, task: TaskId) -> Option<&Reason> {
        self.demands[self.workload.shape_index(task)].1.as_deref()
    }

    /// The task's request, as right-sizing has left it.
    #[inline]
    pub fn request(&self, task: TaskId) -> &Amounts {
        &self.records.shape(self.workload, self.records.size(self.workload, task)).request
    }

    /// What the task truly uses under that request.
    #[inline]
    pub fn used(&self, task: TaskId) -> Amounts {
        self.records.use_under(self.workload, task, self.records.size(self.workload, task)).0
    }

    /// The factor by which the task is slowed for the cores that right-sizing took from it.
    #[inline]
    pub fn squeeze(&self, task: TaskId) -> f64 {
        if self.sizer.is_none() {
            1.0
        } else {
            self.records.use_under(self.workload, task, self.records.size(self.workload, task)).1
        }
    }

    /// How many attempts the task has had before its present one.
    #[inline]
    pub fn attempt(&self, task: TaskId) -> u8 {
        self.records.get(task).attempt
    }

    #[inline]
    pub(crate) fn pin(&self, task: TaskId) -> Option<MachineId> {
        let labels = self.workload.pins();
        let pins = self.pins.get_or_init(|| labels.symbols().iter().map(|name| self.cluster.find(name)).collect());
        pins[labels.symbol(task)?]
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
