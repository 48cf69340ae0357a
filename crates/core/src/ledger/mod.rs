//! The one record of who runs where. Drivers tell it what happened, and it checks every decision.

mod availability;
mod cards;
mod decisions;
mod error;
mod estimates;
mod gate;
mod hosting;
mod interface;
mod lifecycle;
mod machines;
mod measured;
mod monitor;
mod outages;
mod pods;
mod power;
mod preempting;
mod queue;
mod renting;
mod requests;
mod sizing;
mod task_index;
mod transfers;

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;
use std::sync::Arc;

pub use availability::Availability;
pub use error::DecisionError;
pub use estimates::{Estimates, MissingEstimates};
pub use gate::{NODES_UNAVAILABLE, OWN_RESERVATION, Reserved, START_DELAY};
pub use interface::{Effect, Input};
pub use pods::Suiting;
pub use sizing::RightSizing;
pub use transfers::Transfer;

use crate::history::History;
use crate::index::Timetable;
use crate::tasks::{Stage, Tasks};
use crate::{
    Amounts, Cluster, Demand, Event, Interruptions, MachineId, Members, Outcome, Placement, Resource, RunTimes,
    Sharing, Tariffs, TaskId, TaskRow, Timeline, View, Workload, WorkloadError,
};
use cards::Cards;
use gate::Gate;
use hosting::Hosting;
use lifecycle::{Counts, Pending};
use machines::Machines;
use measured::Measured;
use monitor::Monitor;
use pods::Pods;
use preempting::Preempted;
use renting::Renting;
use requests::Requests;
use task_index::TaskIndex;
use transfers::Dependencies;

/// What the ledger does beyond placing tasks.
#[derive(Clone, Copy, Debug, Default)]
pub struct Rules {
    /// If machines can go down: how often a task that loses its machine is tried again.
    pub retries: Option<u32>,
    /// Whether policies see loads only as of the last [`Input::Report`].
    pub stale_loads: bool,
    /// Whether the driver turns off machines that stay idle, and so wants each [`Effect::Idle`].
    pub watch_idle: bool,
    /// Whether the driver can turn machines off and boot them.
    pub switches_power: bool,
    /// Whether requests are lowered to what finished tasks used, and in what steps.
    pub right_size: Option<RightSizing>,
    /// Whether the driver will [add pods](Ledger::add_task), which may ask for any resource.
    pub grows: bool,
    /// Whether tasks can be preempted, and what is left of their progress when they stop.
    pub interruptions: Interruptions,
    /// Whether the ledger holds policies to the [cluster's rules](Cluster::rules), which a real cluster does itself.
    pub binds: bool,
    /// Whether machines for rent exist only while they are rented, and not like any other. `retries` must then be set.
    pub rents: bool,
    /// Whether tasks can be started on a rented machine that still boots.
    pub books_booting: bool,
    /// Whether pods that are replicas of one owner may share a node as readily as any others.
    pub packs_replicas: bool,
}

/// The state of a run. It does no I/O and reads no clock; the simulator, the live controller and the Kubernetes
/// scheduler all drive it in the same way:
///
/// 1. [`handle`](Self::handle) each thing that has happened.
/// 2. Give the policy each event from [`poll_event`](Self::poll_event).
/// 3. [`apply`](Self::apply) the policy's next decision, and go back to 2 until it has none.
/// 4. Carry out each effect from [`poll_effect`](Self::poll_effect), here or after any of the steps.
///
/// A clone knows the true run times and the tasks to come, so a policy must never get one: it forks from its view.
#[derive(Clone, Debug)]
pub struct Ledger {
    pub(crate) workload: Arc<Workload>,
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) timeline: Timeline,
    pub(crate) run_times: RunTimes,
    pub(crate) rules: Rules,
    pub(crate) now: f64,

    pub(crate) tasks: Tasks,
    pub(crate) counts: Counts,
    pub(crate) requests: Requests,
    pub(crate) estimates: Estimates,
    dependencies: Dependencies,
    pub(crate) machines: Machines,
    pub(crate) hosting: Hosting,
    pub(crate) renting: Renting,
    pub(crate) tariffs: Tariffs,
    /// By physical machine: its level. Empty until one is lowered.
    levels: Vec<u8>,
    /// By task: the step of its use. Empty if no use varies.
    steps: Vec<u32>,
    measured: Measured,
    preempted: Preempted,
    pub(crate) history: History,
    gate: Option<Box<Gate>>,
    pods: Option<Box<Pods>>,
    /// Absent if no task takes a part of a card.
    cards: Option<Box<Cards>>,

    // Each of these is built when it is first asked for and kept up from then on, so a run pays only for those it uses.
    /// By label: the machine that tasks are pinned to.
    pins: OnceCell<Vec<Option<MachineId>>>,
    monitor: OnceCell<Box<Monitor>>,
    task_index: OnceCell<TaskIndex>,
    availability: RefCell<Vec<Availability>>,
    /// The tasks that hold their requests, by expected end. It is kept while there is any `availability`.
    expected_ends: RefCell<Timetable>,

    pending: Pending,
    events: VecDeque<Event>,
    effects: VecDeque<Effect>,
}

impl Ledger {
    /// A run in which nothing has been submitted yet.
    pub fn new(
        workload: Arc<Workload>,
        cluster: &Arc<Cluster>,
        timeline: Timeline,
        estimates: Estimates,
        rules: Rules,
    ) -> Self {
        let cluster = cluster.for_workload(&workload);
        let is_tracked = |&resource: &Resource| {
            let is_open = rules.grows && Amounts::RESOURCES.contains(&resource);
            let is_asked = || workload.shapes().iter().any(|shape| shape.request.ticks_of(resource) > 0);
            resource == Resource::Cores || cluster.limits(resource) && (is_open || is_asked())
        };
        let asks_no_cores =
            workload.has_pods() && workload.shapes().iter().any(|shape| shape.request[Resource::Cores] == 1);
        let spare = if rules.grows || asks_no_cores { pods::SPARE_TICKS } else { 0 };
        let mut machines = Machines::new(Arc::clone(&cluster), Resource::all().filter(is_tracked).collect(), spare);
        let requests = Requests::new(&workload, &cluster, &mut machines, rules.right_size);
        let mut ledger = Self {
            timeline,
            run_times: RunTimes::new(&workload, &cluster),
            rules,
            now: timeline.start(),
            tasks: Tasks::new(&workload, &cluster),
            counts: Counts { open: workload.count(), live: 0 },
            pods: Pods::new(&workload, &cluster, &rules),
            cards: requests.split_cards().then(Box::default),
            requests,
            estimates,
            dependencies: Dependencies::new(&workload, &cluster),
            machines,
            hosting: Hosting::new(&cluster),
            renting: Renting::default(),
            tariffs: Tariffs::default(),
            levels: Vec::new(),
            steps: vec![0; if workload.has_varying_use() { workload.count() } else { 0 }],
            measured: Measured::default(),
            preempted: Preempted::default(),
            history: History::default(),
            gate: rules.binds.then(|| Gate::new(&workload, &cluster, &timeline)).flatten(),
            pins: OnceCell::new(),
            monitor: OnceCell::new(),
            task_index: OnceCell::new(),
            availability: RefCell::default(),
            expected_ends: RefCell::default(),
            pending: Pending::default(),
            events: VecDeque::new(),
            effects: cluster.ids().take_while(|_| rules.watch_idle).map(Effect::Idle).collect(),
            workload,
            cluster,
        };
        if rules.stale_loads {
            ledger.monitor();
        }
        ledger.begin_on_demand();
        ledger.begin_renting();
        ledger
    }

    /// Adds a task without parents, which is then to be submitted or adopted. It may use the `allowed` machines, or else
    /// all, and is never rejected for its size. [`Rules::grows`] must be set.
    pub fn add_task(&mut self, row: &TaskRow<'_>, allowed: Option<Members>) -> Result<TaskId, WorkloadError> {
        let scope = allowed.map(|members| self.machines.scopes.intern(members, self.cluster.count()));
        let shape = self.requests.add(row.shape, scope.unwrap_or_default());
        let task = Arc::make_mut(&mut self.workload).extend(row, shape)?;
        self.tasks.add();
        self.estimates.grow(&self.workload);
        self.counts.open += 1;
        self.pins.take();
        Ok(task)
    }

    /// Lets policies see what electricity costs.
    pub fn set_tariffs(&mut self, tariffs: Tariffs) {
        self.tariffs = tariffs;
    }

    /// What a policy may see.
    #[inline]
    pub fn view(&self) -> View<'_> {
        View::new(self)
    }

    /// The tasks, with all that is true of them.
    #[inline]
    pub fn workload(&self) -> &Workload {
        &self.workload
    }

    /// The machines.
    #[inline]
    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    /// The run's clock.
    #[inline]
    pub fn timeline(&self) -> &Timeline {
        &self.timeline
    }

    /// How many tasks are not over yet.
    #[inline]
    pub fn open(&self) -> usize {
        self.counts.open
    }

    /// How many tasks and changes of machines it has recorded. It forgets none.
    pub fn size(&self) -> usize {
        self.workload.count() + self.history.presence.len()
    }

    /// The tasks that are ready and have not been placed. It looks at every task.
    pub fn unplaced(&self) -> impl Iterator<Item = TaskId> + '_ {
        self.tasks.at_stage(|stage| stage == Stage::Ready)
    }

    /// Whether some task could run, but for a place. It looks at every task.
    pub fn has_waiting_tasks(&self) -> bool {
        self.tasks.at_stage(|stage| matches!(stage, Stage::Ready | Stage::Queued)).next().is_some()
    }

    /// Whether the task is on its machines now.
    #[inline]
    pub fn is_running(&self, task: TaskId) -> bool {
        self.tasks.stage(task) == Stage::Running
    }

    /// Whether the task was started on a machine that is time-shared.
    #[inline]
    pub fn is_time_shared(&self, task: TaskId) -> bool {
        self.tasks.get(task).time_shared
    }

    /// Where the task was sent.
    #[inline]
    pub fn placement(&self, task: TaskId) -> Option<&Placement> {
        self.tasks.placement(task)
    }

    /// The task's machine, if it was sent to just one.
    #[inline]
    pub fn machine(&self, task: TaskId) -> Option<MachineId> {
        self.tasks.machine(task)
    }

    /// The seconds that the task truly takes alone on a machine.
    #[inline(always)]
    pub fn alone(&self, task: TaskId, machine: MachineId) -> f64 {
        self.run_times.on(&self.workload, &self.cluster, task, machine)
    }

    /// The same on the slowest machine of a placement.
    #[inline]
    pub fn alone_across(&self, task: TaskId, placement: &Placement) -> f64 {
        self.run_times.across(&self.workload, &self.cluster, task, placement)
    }

    /// How the machine is shared now.
    #[inline]
    pub fn sharing(&self, machine: MachineId) -> Sharing {
        self.machines.state(machine).sharing
    }

    /// What the task needs from the cluster.
    #[inline]
    pub fn demand(&self, task: TaskId) -> &Demand {
        self.requests.demand(&self.workload, task)
    }

    /// The task's request, as right-sizing has left it.
    #[inline]
    pub fn request(&self, task: TaskId) -> &Amounts {
        &self.requests.lowered.shape(&self.workload, task, self.requests.lowered.get(task)).request
    }

    /// What the task truly uses now under that request.
    #[inline]
    pub fn used(&self, task: TaskId) -> Amounts {
        self.use_under(task).0
    }

    /// The factor by which the task is slowed now for the cores that right-sizing took from it.
    #[inline]
    pub fn squeeze(&self, task: TaskId) -> f64 {
        self.requests.lowered.get(task).map_or(1.0, |_| self.use_under(task).1)
    }

    /// Whether it is slowed so during any of its steps.
    pub fn is_squeezed(&self, task: TaskId) -> bool {
        let lowered = &self.requests.lowered;
        lowered.use_under(&self.workload, task, lowered.get(task), self.workload.peak_use(task)).1 > 1.0
    }

    #[inline(always)]
    fn use_under(&self, task: TaskId) -> (Amounts, f64) {
        let (lowered, own) = (&self.requests.lowered, self.workload.used_in(task, self.step(task)));
        lowered.use_under(&self.workload, task, lowered.get(task), own)
    }

    #[inline]
    pub(crate) fn pin(&self, task: TaskId) -> Option<MachineId> {
        let labels = self.workload.pins();
        let pins = self.pins.get_or_init(|| labels.symbols().iter().map(|name| self.cluster.find(name)).collect());
        pins[labels.symbol(task)?]
    }

    /// The result. Every task must be over.
    pub fn into_outcome(self) -> Outcome {
        assert_eq!(self.open(), 0, "a run with open tasks has no outcome");
        let Self { workload, cluster, timeline, run_times, tasks, history, .. } = self;
        let (assumed_estimates, lowered) = (self.estimates.assumed(&workload), self.requests.lowered);
        Outcome { workload, cluster, timeline, run_times, tasks, lowered, history, assumed_estimates }
    }
}
